kind: team
sandbox: monty
files: [prices.csv]
task: |
  - Read prices.csv and write to note.txt. Check: `assert "tea" in open("note.txt").read()`
  - Say which tea is cheaper.
  - Write a summary to summary.txt.
  - Do what cannot be done. Check: `assert False`
agents: [{name: Autopilot, strategy: {use: goals, attempts: 3}, tools: [python, files], memory: true}]
