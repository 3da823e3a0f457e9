kind: team
task: Use every tool.
agents: [{name: Chemist, tools: [chemistry]}]
