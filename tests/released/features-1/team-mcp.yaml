kind: team
task: Use every tool.
agents: [{name: Forecaster, tools: [{mcp: python3 mcp_server.py}]}]
