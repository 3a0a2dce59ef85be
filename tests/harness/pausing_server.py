"""A stdio server that takes one call at a time, and notes when the first byte of each arrived.

Usage: pausing_server.py FOLDER. While FOLDER/pause exists, it finishes no call and reads nothing further.
"""

import fcntl
import json
import os
import struct
import sys
import termios
import time
from pathlib import Path

FOLDER = Path(sys.argv[1])
TOOL = {"name": "write", "inputSchema": {"type": "object", "properties": {"n": {}, "body": {}}}}


class Input:
    """Standard input, with a record of how many bytes had reached the pipe at each moment."""

    def __init__(self):
        self.bytes_read = 0
        self.totals = []

    def note_arrivals(self):
        (unread,) = struct.unpack("i", fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
        self.totals.append((time.time(), self.bytes_read + unread))

    def lines(self):
        """Each line, with the time at which its first byte was first seen."""
        buffer, offset = b"", 0
        while chunk := os.read(0, 4096):
            self.bytes_read += len(chunk)
            self.note_arrivals()

            *lines, buffer = (buffer + chunk).split(b"\n")
            for line in lines:
                yield line, next(when for when, total in self.totals if total > offset)
                offset += len(line) + 1


def take_call(arguments, arrived):
    with open(FOLDER / "arrivals.jsonl", "a") as arrivals:
        print(json.dumps({"n": arguments["n"], "arrived": arrived}), file=arrivals)

    while (FOLDER / "pause").exists():
        stdin.note_arrivals()
        time.sleep(0.01)


stdin = Input()
for line, arrived in stdin.lines():
    request = json.loads(line)
    if "id" not in request:
        continue

    if request["method"] == "tools/call":
        take_call(request["params"]["arguments"], arrived)
    result = {
        "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
        "tools/list": {"tools": [TOOL]},
        "tools/call": {"content": []},
    }[request["method"]]
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
