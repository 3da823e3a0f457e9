kind: team
task: What is 6 times 7?
agents: [{name: Adder, tools: [calculator]}]
