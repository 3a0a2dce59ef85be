"""A map whose calls ask, for the tests of what approvers see."""

from .clients import decision, status
from .mock import tool


def mail_map(home, keys="", wait="0s", expires="10m", more=""):
    """Applies a map with `send`, `write` and `look`, and returns its server. `keys` is TOML for the server."""
    tools = [
        tool("send", to="string", body="string", bcc="string", order="integer"),
        tool("write", path="string", content="string"),
        tool("look", topic="string"),
    ]
    server = home.mock("mail", *tools)
    rows = server.stdio(
        f'scope = {{ paths = ["~/project"], recipients = ["*@example.com"] }}\n{keys}',
        send='{ effect = "send", arguments = { to = "recipient" } }',
        write='{ effect = "write", arguments = { path = "path" } }',
        look='{ effect = "read", arguments = {} }',
    )
    home.apply(f'[approval]\nwait = "{wait}"\nexpires = "{expires}"', more, rows)
    return server


def ask(client, name="send", **arguments):
    """Makes a call that must come back asking, and returns its `id` and `url`."""
    result = client.call(name, {"to": "a@example.com"} | arguments if name == "send" else arguments)
    assert status(result) == "confirmation_required", result
    return decision(result)
