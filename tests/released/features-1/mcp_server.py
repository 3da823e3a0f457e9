"""The least that an MCP server does: one read-only tool, on standard input and output."""

import json
import sys

TOOL = {
    "name": "weather",
    "description": "Say what the weather is.",
    "inputSchema": {"type": "object", "properties": {}},
    "annotations": {"readOnlyHint": True},
}
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "weather", "version": "1"},
    },
    "tools/list": {"tools": [TOOL]},
    "tools/call": {"content": [{"type": "text", "text": "It is raining."}]},
}

for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        if message["method"] in RESULTS:
            reply = {"result": RESULTS[message["method"]]}
        else:
            reply = {"error": {"code": -32601, "message": "Method not found"}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
