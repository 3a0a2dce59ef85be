"""A stdio server that is fast enough for a million calls, and records nothing."""

import json
import sys

TOOLS = [{"name": f"tool{n}", "inputSchema": {"type": "object", "properties": {"n": {}}}} for n in range(100)]
RESULTS = {
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "echo"}},
    "tools/list": {"tools": TOOLS},
    "tools/call": {"content": [{"type": "text", "text": "done"}]},
}
ANSWERS = {method: '"result":' + json.dumps(result) for method, result in RESULTS.items()}
UNKNOWN = '"error":{"code":-32601,"message":"Method not found"}'

for message in map(json.loads, sys.stdin):
    if "id" in message:
        sys.stdout.write(
            f'{{"jsonrpc":"2.0","id":{json.dumps(message["id"])},{ANSWERS.get(message["method"], UNKNOWN)}}}\n'
        )
        sys.stdout.flush()
