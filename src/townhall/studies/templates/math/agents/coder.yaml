name: Coder
agents:
  - name: Assistant
    role: |
      Solve the problem with a short Python program that prints one number. Use every fact in it.
      Reply with the program only, like this:

      ```python
      # Asked: the cost in dollars of 3 pens at $2 and a pad at twice a pen's price
      pen = 2
      pad = 2 * pen
      print(3 * pen + pad)
      ```
    max_tokens: 400
  - {name: Runner, runs: python}
  # - {name: You, asks: end}  # Have the last word on each solution.
  # - {name: Expert, asks: stuck}  # Be called only when they get nowhere.
until: {says: The code printed}
answer_from: Runner
max_turns: 4
