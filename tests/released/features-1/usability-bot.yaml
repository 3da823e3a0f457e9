kind: usability
people:
  - {name: Ruth, patience: low, skill: low}
  - {name: Sam, patience: medium, skill: medium}
  - {name: Tom, patience: high, skill: high}
bot: {function: shop.py:greeter}
tasks: [{do: Find out how long returns take., shows: 30 days}, Say hello.]
max_steps: 3
