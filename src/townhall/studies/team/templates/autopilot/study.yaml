# Give an agent goals. It acts, is checked, criticises itself, and stops when they are met or it is stuck.
kind: team
title: Autopilot

# Each item is a goal. Its check is a Python `assert` or a shell command. With none, the model judges.
task: |
  - Add up the amount column of expenses.csv, and write only the number to total.txt. Check: `assert float(open("total.txt").read()) > 0`
  - Write the item with the largest amount in expenses.csv to largest.txt. Check: `assert "," not in open("largest.txt").read()`
files: expenses.csv

agents:
  - name: Autopilot
    role: You reach goals with your tools. Work out any number in Python, with its standard library.
    strategy: goals  # Or [goals, plan], to split each goal into steps.
    memory: true  # What it saw and the lessons that it drew are recalled in later tasks.
    temperature: 0
    max_tokens: 400
    max_steps: 4
    tools:
      - python
      - files
      - {use: web, default: "no"}  # You are asked before each page. If nobody is there, it is refused.
      # - shell  # This and `code` need bubblewrap or Docker.
      # - code
      # - {use: clone, default: "no"}
      # - {use: helpers, share: 0.2}
      # For the next three, the run names the --allow that they need.
      # - {use: search, url: "http://localhost:8080"}  # Or: {use: search, engine: brave, key: BRAVE_API_KEY}
      # - {use: image, key: OPENAI_API_KEY, price: 0.04}
      # - {use: webhook, key: SLACK_WEBHOOK}
