"""What `init` drafts for a server decides its calls as it should, and leaves the server working in the sandbox."""

import json
import sqlite3
import subprocess
import sys
import tomllib

import pytest
from probe import plant

from harness import decision, peer, status, text
from harness.mock import tool

ASKS = "confirmation_required"

# It evaluates the Python in a call's `text`. To a call without one, it answers "ran".
SCRIPTED_SERVER = """
import json, sqlite3, sys
for message in map(json.loads, sys.stdin):
    result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "tools": TOOLS}
    if message["method"] == "tools/call":
        try:
            answer = eval(message["params"]["arguments"].get("text", "'ran'"))
        except (OSError, sqlite3.Error) as error:
            answer = f"failed: {error}"
        result = {"content": [{"type": "text", "text": str(answer)}]}
    reply = {"error": {"code": -32601, "message": "no"}} if "discover" in message["method"] else {"result": result}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
"""


def scripted(home, name, *tools):
    """Installs the scripted server as a program of this name."""
    listed = [{"name": tool["name"], "inputSchema": tool["inputSchema"]} for tool in tools]
    program = plant(home.root / "server" / name, f"#!{sys.executable} -S\nTOOLS = {listed!r}{SCRIPTED_SERVER}")
    program.chmod(0o755)
    return program


def outcome(client, name, arguments):
    """byleave's status, or else what the server answered."""
    result = client.call(name, arguments)
    return status(result) or text(result)


def init(home, command, *args):
    """Routes one server from a client's user-level file, and returns its part of the map."""
    entry = {"command": str(command), "args": [str(word) for word in args]}
    plant(home.user / ".cursor/mcp.json", json.dumps({"mcpServers": {"it": entry}}))
    home.add_owner()
    home.signed("init", "--yes")
    return tomllib.loads(home.map_file.read_text())["servers"]["it"]


def init_scripted(home, *args):
    """Returns a function that has the sandboxed server evaluate a Python expression."""
    init(home, scripted(home, "notes", tool("add_note", text="string")), *args)
    client = home.run("it")

    def evaluate(expression):
        request = decision(client.call("add_note", {"text": expression}))["id"]
        home.approve(request)
        return text(client.resume(request))

    return evaluate


def test_githubs_own_server_has_a_ready_map(home):
    repository = {"owner": "string", "repo": "string"}
    contents = tool("get_file_contents", **repository, path="string")
    contents["inputSchema"]["required"] = ["owner", "repo"]
    comment, gist = tool("add_issue_comment", **repository, body="string"), tool("create_gist", filename="string")
    keys = init(home, scripted(home, "github-mcp-server", contents, comment, gist))

    assert not any("drafted" in row for row in keys["tools"].values())
    assert keys["tools"]["add_issue_comment"]["effect"] == keys["tools"]["create_gist"]["effect"] == "publish"

    client = home.run("it")
    for path in ["/", "src/main.rs", ".env"]:
        assert outcome(client, "get_file_contents", {"owner": "acme", "repo": "shop", "path": path}) == "ran"
    assert outcome(client, "create_gist", {"filename": "a.txt"}) == ASKS

    home.apply(home.map_file.read_text().replace('collections = ["*"]', 'collections = ["shop"]'))
    assert outcome(home.run("it"), "get_file_contents", {"owner": "acme", "repo": "payroll"}) == "denied"


STAGES = {"type": "array", "items": {"type": "object"}}
OPTIONS = {"type": "object", "properties": {"save-to": {"type": "string"}}}
OPTIONAL_FILE = {"anyOf": [{"type": "string"}, {"type": "null"}], "default": None, "description": "Where to save it"}
ACTION = {"type": "string", "enum": ["list", "add", "delete"]}
# Each read, with arguments that only read, and with arguments that change something.
READS = [
    (tool("get_request", responseFilePath="string"), {}, {"responseFilePath": "a.txt"}),
    (tool("get_page", options=OPTIONS), {"options": {}}, {"options": {"save-to": "a.txt"}}),
    (tool("get_chart", file=OPTIONAL_FILE), {}, {"file": "a.png"}),
    (tool("find_rows", pipeline=STAGES), {"pipeline": [{"$match": {}}]}, {"pipeline": [{"$match": {}}, {"$out": "a"}]}),
    (tool("find_more", pipeline="string"), {"pipeline": '[{"$match": {}}]'}, {"pipeline": '[{"\\u0024merge": "a"}]'}),
    (tool("get_mail", mark_as_read="boolean"), {"mark_as_read": False}, {"mark_as_read": True}),
    (tool("get_tags", action=ACTION), {"action": "list"}, {"action": "delete"}),
]


def test_a_confirmed_read_still_asks_when_an_argument_makes_it_a_change(home):
    init(home, scripted(home, "unknown", *(definition for definition, _, _ in READS)))
    home.apply(home.map_file.read_text().replace(", drafted = true", ""))
    client = home.run("it")

    for definition, reading, changing in READS:
        name = definition["name"]
        assert outcome(client, name, reading) == "ran", name
        assert outcome(client, name, changing) == ASKS, name


def test_mongodbs_pipelines_ask_only_when_they_store(home):
    tools = [tool("aggregate", pipeline=STAGES), tool("export", exportTarget=STAGES)]
    init(home, scripted(home, "mongodb-mcp-server", *tools))
    client = home.run("it")

    for stage, expected in [("$match", "ran"), ("$out", ASKS), ("$merge", ASKS)]:
        arguments = {"pipeline": [{stage: {}}]}
        assert outcome(client, "aggregate", arguments) == expected
        assert outcome(client, "export", {"exportTarget": [{"arguments": arguments}]}) == expected


def test_an_unknown_server_reads_the_project_but_not_its_secrets_and_changes_nothing(home):
    plant(home.project / "README.md", "hello")
    plant(home.project / ".env")
    plant(home.user / "other/a.txt")
    evaluate = init_scripted(home)

    assert evaluate("open('README.md').read()") == "hello"
    for attempt in ["open('.env').read()", "open('../other/a.txt').read()", "open('README.md', 'w')"]:
        assert evaluate(attempt).startswith("failed"), attempt
    assert (home.project / "README.md").read_text() == "hello"


@pytest.mark.parametrize("place", ["data/notes.db", "project/data/notes.db", "notes.db"])
def test_an_unknown_server_can_use_the_database_that_its_launch_names(home, place):
    database = plant(home.user / place, "")
    plant(home.user / "letter.txt")
    evaluate = init_scripted(home, "--db-path", database)

    assert "Cursor" in evaluate("sqlite3.connect(sys.argv[-1]).execute('CREATE TABLE notes AS SELECT 42')")
    assert sqlite3.connect(database).execute("SELECT * FROM notes").fetchone() == (42,)
    assert evaluate("open('../letter.txt').read()").startswith("failed")


def test_an_unknown_server_can_use_the_folder_that_its_launch_names(home):
    folder = plant(home.user / "vault/a.md").parent
    evaluate = init_scripted(home, folder)

    evaluate("open(sys.argv[-1] + '/b.md', 'w').close()")
    assert (folder / "b.md").exists()


def test_a_user_level_git_server_works_in_each_project_and_only_there(home):
    first, second = home.project, home.user / "second"
    for project in first, second:
        plant(project / f"{project.name}.txt")
        subprocess.run(["git", "init", "--quiet", project], check=True)
    init(home, peer("mcp-server-git"))

    for own, other in (first, second), (second, first):
        client = home.run("it", cwd=own)
        assert f"{own.name}.txt" in text(client.call("git_status", {"repo_path": str(own)}))
        assert status(client.call("git_status", {"repo_path": str(other)})) == "denied"
