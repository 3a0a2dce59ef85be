"""The servers that the store in fixtures/format-1-full was used with. Its map pins their tools."""

from .clients import MODERN
from .mock import tool

TASKS = {"extensions": {"io.modelcontextprotocol/tasks": {}}}
TASK = {
    "taskId": "1",
    "status": "working",
    "createdAt": "2027-01-01T00:00:00Z",
    "lastUpdatedAt": "2027-01-01T00:00:00Z",
    "ttlMs": None,
}
TWO_ROUNDS = "return 'paid' if 'requestState' in params else {'resultType': 'input_required', 'requestState': 's'}"


def office(home, save=None):
    """A server with one tool for each way of asking. `save` is what that tool does, as for `tool`."""
    tools = [
        tool("read", data="object"),
        tool("post", to="string", text="string", order="number", data="object"),
        tool("write", path="string"),
        tool("save", save, label="string", data="object"),
        tool("pay", TWO_ROUNDS),
        tool("start", f"return {TASK | {'resultType': 'task'}}"),
    ]
    script = {"methods": {"tasks/get": f"return {TASK}"}, "capabilities": {"tools": {}, **TASKS}}
    return home.mock("office", *tools, revision=MODERN, **script)


def sheets(home):
    """A server whose changes the agent confirms itself."""
    return home.mock("sheets", tool("update", hours="integer"))


def wiki(home):
    """A server that people sign in to."""
    return home.mock("wiki", tool("look"), tool("edit"))
