# Write code, test it, reflect on what failed and try again, and see whether that helps.
kind: team
title: Learning from failed tests

tasks: problems.jsonl
prompt: "Write this function:\n```python\n{function}\n```"
score: tests  # By each task's `tests`, which the coder never sees.

agents:
  - name: Coder
    role: You write correct Python, with its imports. Leave out docstrings, comments and examples.
    writes: python
    temperature: 0
    max_tokens: 400
    strategy:
      use: reflexion
      check: tests  # The examples in the task. Or a sentence for the model, or a function.
      attempts: 5
