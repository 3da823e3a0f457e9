kind: team
task: Refund my tea.
agents: [{name: Clerk, tools: [shop.py:refund]}]
