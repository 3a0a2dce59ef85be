"""Just enough of an MCP server for the examples, with nothing to install. It checks no permissions."""

import inspect
import json
import sqlite3
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

Object = dict[str, Any]
Tool = TypeVar("Tool", bound=Callable[..., Object])
TYPES: dict[object, str] = {str: "string", int: "integer", Object: "object"}


class Server:
    """Tools change `data`, which is kept in `data/` beside the script and shared by every running copy."""

    def __init__(self, script: str, instructions: str, data: Object) -> None:
        self.folder, self.instructions, self.data = Path(script).parent, instructions, data
        self.tools: dict[str, Callable[..., Object]] = {}
        self.resources: dict[str, Object] = {}

    def tool(self, function: Tool) -> Tool:
        self.tools[function.__name__] = function
        return function

    def run(self) -> None:
        database = sqlite3.connect(self.folder / "data/data.db", isolation_level=None)
        database.execute("CREATE TABLE IF NOT EXISTS data (id PRIMARY KEY, json)")
        database.execute("INSERT OR IGNORE INTO data VALUES (1, ?)", [json.dumps(self.data)])
        for request in map(json.loads, sys.stdin.buffer):
            if "id" in request:
                result = self.answer(database, request["method"], request.get("params", {}))
                error = {"code": -32601, "message": "Method not found"}
                reply = {"error": error} if result is None else {"result": result}
                print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)

    def answer(self, database: sqlite3.Connection, method: str, params: Object) -> Object | None:
        if method == "initialize":
            return {
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}} | ({"resources": {}} if self.resources else {}),
                "serverInfo": {"name": self.folder.name, "version": "1"},
                "instructions": self.instructions,
            }
        if method == "tools/list":
            return {"tools": [definition(function) for function in self.tools.values()]}
        if method == "tools/call":
            return self.call(database, params["name"], params.get("arguments", {}))
        if method == "resources/list":
            return {"resources": [{"uri": uri, "name": uri} for uri in self.resources]}
        if method == "resources/read" and params["uri"] in self.resources:
            return {"contents": [{"uri": params["uri"], "text": json.dumps(self.resources[params["uri"]])}]}
        return None

    def call(self, database: sqlite3.Connection, name: str, arguments: Object) -> Object:
        database.execute("BEGIN IMMEDIATE")
        try:
            with database:
                self.data = json.loads(database.execute("SELECT json FROM data").fetchone()[0])
                result = self.tools[name](**arguments)
                database.execute("UPDATE data SET json = ?", [json.dumps(self.data)])
        except (KeyError, ValueError) as error:
            cause = f"Not found: {error}" if isinstance(error, KeyError) else str(error)
            return {"isError": True, "content": [{"type": "text", "text": cause}]}
        return {"structuredContent": result, "content": [{"type": "text", "text": json.dumps(result)}]}


def definition(function: Callable[..., Object]) -> Object:
    parameters = inspect.signature(function).parameters.values()
    schema = {
        "type": "object",
        "properties": {each.name: {"type": TYPES[each.annotation]} for each in parameters},
        "required": [each.name for each in parameters if each.default is each.empty],
    }
    return {"name": function.__name__, "description": function.__doc__, "inputSchema": schema}
