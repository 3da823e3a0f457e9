# A group chat in which the model chooses who speaks, until the critic is satisfied.
kind: team
title: Leap years

task: >-
  Write a Python function is_leap(year), and check it on 1900, 2000, 2023 and 2024.

speaker: model  # Or turn, random, user, or a function.
transitions:  # Who may follow whom. Leave it out to let anyone.
  Planner: [Engineer]
  Engineer: [Runner]
  Runner: [Engineer, Critic]
  Critic: [Planner, Engineer]
agents:
  - name: Planner
    about: Speaks first, and states the requirements.
    role: State the requirements in two sentences. Write no code.
  - name: Engineer
    about: Writes the code, and mends it when it fails.
    role: Write one short program that does the whole task and prints its results.
    writes: python
  - {name: Runner, runs: python}
  - name: Critic
    about: Reviews the results once the code has run without an error.
    role: >-
      Check what the code printed against the task, in one or two sentences. If it is right, end
      with the word APPROVED.
until: {says: APPROVED}  # Or a sentence for the model to judge, like: The critic is satisfied.
answer_from: Engineer
max_turns: 8
