name: reviewed-workflow
description: One agent does the task, and a second, which can only read, has to approve the diff.
expect: changes
steps:
  - id: work
    prompt: "{{task_description}}"
  - id: review
    approves: true
    prompt: |
      Review another agent's change. Approve it only if it does the task below, correctly and completely, with nothing
      unrelated. Otherwise say in your comments exactly what has to change.

      The task:
      {{task_description}}
