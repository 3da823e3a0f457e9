kind: team
tasks: [What is the price of green tea?, What is the price of black tea?]
sandbox: monty
agents: [{name: Clerk, tools: [python], memory: true, skills: true}]
