"""What agents can use: functions, a workspace, the sandbox and MCP servers."""
