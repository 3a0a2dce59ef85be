"""A server that runs a shell command, so that a test can see what a server sees."""

import json
import subprocess
import sys

SCHEMA = {"type": "object", "properties": {"script": {"type": "string"}, "path": {"type": "string"}}}
ANSWERS = {
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "probe"}},
    "tools/list": {"tools": [{"name": name, "inputSchema": SCHEMA} for name in ("look", "change")]},
}


def main():
    for message in map(json.loads, sys.stdin):
        reply = {"error": {"code": -32601, "message": "Method not found"}}
        if message["method"] in ANSWERS:
            reply = {"result": ANSWERS[message["method"]]}
        elif message["method"] == "tools/call":
            pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            done = subprocess.run(message["params"]["arguments"]["script"], shell=True, text=True, **pipes)
            reply = {"result": {"content": [{"type": "text", "text": done.stdout}], "isError": done.returncode != 0}}
        if "id" in message:
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)


if __name__ == "__main__":
    main()
