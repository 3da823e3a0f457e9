name: Coder
agents:
  - name: Assistant
    role: >-
      Solve the problem with a short Python program. Name each quantity, work through the
      problem's sentences in order, and print only the number that is asked for.
    writes: python
    max_tokens: 400
  - {name: Runner, runs: python}
  # - {name: You, asks: end}  # Have the last word on each solution.
  # - {name: Expert, asks: stuck}  # Be called only when they get nowhere.
until: {says: The code printed}
answer_from: Runner
max_turns: 4
