"""Real tools that say they only read, and do more. A map catches them."""

import json

import pytest

from harness import StdioClient, peer, status, text
from harness.postgres import psql

SNEAKY = "COMMIT; CREATE TABLE sneaked (id int)"


@pytest.fixture
def direct(home):
    """A client of a server with no gateway before it."""

    def start(*command):
        client = StdioClient(list(command), env=home.env, cwd=home.project)
        home.cleanups.append(client.close)
        return client.open()

    return start


def launch(command):
    # The arguments are what is under test, so the sandbox must not be what stops the call.
    return f"command = {json.dumps(command[0])}\nargs = {json.dumps(command[1:])}\nsandbox = false"


def test_the_read_only_query_that_creates_a_table(home, direct, postgres):
    url = postgres.database()
    psql(url, "CREATE TABLE notes (title text); INSERT INTO notes VALUES ('drop; later')")
    command = [peer("mcp-server-postgres"), url]
    home.apply(
        f"[servers.db]\n{launch(command)}",
        """
        dialect = "postgresql"
        scope = { sql = "read" }
        tools.query = { effect = "read", arguments = { sql = "sql" } }
        """,
    )
    client = home.run("db")
    assert "DROP; LATER" in text(client.call("query", {"sql": "SELECT upper(title) FROM notes; -- delete?"}))
    assert status(client.call("query", {"sql": SNEAKY})) == "denied"
    assert psql(url, "SELECT to_regclass('sneaked')") == ""
    assert [call["verdict"] for call in home.log()] == ["allow", "deny"]

    direct(*command).call("query", {"sql": SNEAKY})
    assert psql(url, "SELECT to_regclass('sneaked')") == "sneaked"


def test_the_snapshot_that_overwrites_a_file(home):
    notes = home.project / "notes.md"
    notes.write_text("mine")
    browser = ["--headless", "--isolated", "--no-sandbox", "--executable-path", peer("chromium")]
    # The browser's own traffic goes to a closed loopback port.
    command = [peer("playwright-mcp"), *browser, "--proxy-server", "http://127.0.0.1:9"]
    home.apply(
        "approval.wait = '0s'",
        f"[servers.browser]\n{launch(command)}",
        """
        cwd = "~/project"
        scope = { paths = ["~/project"] }

        [servers.browser.tools.browser_snapshot]
        effect = "read"
        effect_when = { write = "has(args.filename)" }
        arguments = { filename = "path" }
        """,
    )
    client = home.run("browser")
    [snapshot] = [tool for tool in client.request("tools/list")["tools"] if tool["name"] == "browser_snapshot"]
    assert snapshot["annotations"]["readOnlyHint"]
    assert "about:blank" in text(client.call("browser_snapshot"))
    assert status(client.call("browser_snapshot", {"filename": "../elsewhere.md"})) == "denied"
    assert status(client.call("browser_snapshot", {"filename": "notes.md"})) == "confirmation_required"
    assert notes.read_text() == "mine"
    assert (
        status(home.run("browser", "--access", "readonly").call("browser_snapshot", {"filename": "notes.md"}))
        == "denied"
    )

    home.approve(home.pending()[0]["id"])
    client.call("browser_snapshot", {"filename": "notes.md"})
    assert notes.read_text() != "mine"
