name: investigation-workflow
description: One agent looks into a question, and its answer is the result.
expect: answer
steps:
  - id: investigate
    prompt: "{{task_description}}"
