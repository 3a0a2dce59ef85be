"""An MCP server that lists the tools in a JSON file, and runs none. It ignores any further arguments."""

import json
import sys
from pathlib import Path


def main() -> None:
    listing = json.loads(Path(sys.argv[1]).read_text())
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "stub", "version": "1"},
        },
        "tools/list": {"tools": listing["tools"]},
    }

    for line in sys.stdin:
        message = json.loads(line)
        if "id" not in message:
            continue

        reply = {"jsonrpc": "2.0", "id": message["id"]}
        if message["method"] in results:
            reply["result"] = results[message["method"]]
        else:
            reply["error"] = {"code": -32601, "message": "Method not found"}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
