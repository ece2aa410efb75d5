name: default-workflow
description: One agent does the task, and the gate judges it.
expect: changes
steps:
  - id: work
    prompt: "{{task_description}}"
