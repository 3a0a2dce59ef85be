"""`init` drafts each popular server from its ready map, and the server then works inside the sandbox."""

import json
import os
import sqlite3
import subprocess
import tomllib

import pytest
from probe import Site, plant

from harness import BINARY, OWNER, PASSPHRASE, ROOT, decision, peer, text, until
from harness.agents import isolated


def without_collections(rows):
    """A ready map's file names its collections once, and not in each row."""
    return {
        tool: row | {"arguments": {name: kind for name, kind in row["arguments"].items() if kind != "collection"}}
        for tool, row in rows.items()
    }


class Drafted:
    """Runs `init` on a client's file with one server, and checks the map that it applies."""

    def __init__(self, home, command, *args, ready, env=None):
        entry = {"command": peer(command), "args": [str(word) for word in args], "env": env or {}}
        config = plant(home.project / ".mcp.json", json.dumps({"mcpServers": {"it": entry}}))
        # `init` lists a server before it has a sandbox, and some call their makers when they start.
        init = isolated(BINARY, "init", "--from", config, "--yes", "--as", OWNER, "--passphrase-stdin")
        subprocess.run(init, input=PASSPHRASE + "\n", text=True, env=home.env, cwd=home.project, check=True)
        self.home = home
        self.keys = tomllib.loads(home.map_file.read_text())["servers"]["it"]
        home.cli("check")
        self.client = home.run("it")
        rows = tomllib.loads((ROOT / f"crates/setup/maps/{ready}.toml").read_text())["tools"]
        assert without_collections(self.keys["tools"]) == rows and "sandbox" not in self.keys

    def runs(self, name, **arguments):
        result = self.client.call(name, arguments)
        assert not result.get("isError"), text(result)
        return text(result)

    def approved(self, name, **arguments):
        assert self.verdict(name, **arguments) == "ask"
        request = decision(self.client.call(name, arguments))["id"]
        self.home.approve(request)
        result = self.client.resume(request)
        assert not result.get("isError"), text(result)
        return text(result)

    def verdict(self, name, **arguments):
        return json.loads(self.home.cli("explain", "it", name, json.dumps(arguments), "--json", code=None).stdout)[
            "verdict"
        ]


def test_filesystem(home):
    plant(home.project / "a.txt", "hello")
    plant(home.project / ".env")
    server = Drafted(home, "mcp-server-filesystem", home.project, ready="filesystem")
    assert server.keys["scope"] == {"paths": ["~/project"]}
    assert server.runs("read_text_file", path="a.txt") == "hello"
    assert "a.txt" in server.runs("search_files", path="~/project", pattern="*.txt")
    assert server.verdict("read_text_file", path=".env") == server.verdict("read_text_file", path="..") == "deny"
    server.approved("edit_file", path="a.txt", edits=[{"oldText": "hello", "newText": "bye"}])
    assert (home.project / "a.txt").read_text() == "bye"


def test_git(home):
    repository = plant(home.user / "repository/a.txt").parent
    plant(home.user / ".gitconfig", '\ufeff[includeIf "gitdir:~/repository/"]\r\n\tpath = .gitwork\r\n')
    plant(home.user / ".gitwork", "[User]\n\tname = Dana Ruíz\n\temail = dana@example.com\n")
    plant(home.user / ".config/git/ignore", "private.txt")
    plant(repository / "private.txt")
    subprocess.run(["git", "init", "--quiet", repository], check=True)
    server, at = Drafted(home, "mcp-server-git", "-r", repository, ready="git"), {"repo_path": str(repository)}
    server.approved("git_add", **at, files=["."])
    server.approved("git_commit", **at, message="First")
    shown = server.runs("git_show", **at, revision="HEAD")
    assert "Author: Dana Ruíz" in shown and "a.txt" in shown and "private.txt" not in shown
    assert server.verdict("git_show", **at, revision="--output=marker") == "deny"


def test_fetch(home):
    server = Drafted(home, "mcp-server-fetch", "--allow-private-ips", ready="fetch")
    assert server.keys["scope"]["hosts"] == []
    assert "hello" in server.approved("fetch", url=Site(home).url, raw=True)


def test_time(home):
    server = Drafted(home, "mcp-server-time", ready="time")
    assert "T21:00" in server.runs("convert_time", source_timezone="UTC", time="12:00", target_timezone="Asia/Tokyo")


@pytest.mark.parametrize("names_a_file", [True, False])
def test_memory(home, names_a_file):
    file = plant(home.user / "memory/graph.jsonl", "")
    server = Drafted(
        home, "mcp-server-memory", env={"MEMORY_FILE_PATH": str(file)} if names_a_file else {}, ready="memory"
    )
    server.approved("create_entities", entities=[{"name": "Ada", "entityType": "person", "observations": []}])
    assert "Ada" in text(home.run("it").call("read_graph"))
    assert ("Ada" in file.read_text()) == names_a_file


def test_github(home):
    server = Drafted(home, "mcp-server-github", ready="github")
    issue = {"owner": "a", "repo": "b", "issue_number": 1}
    assert server.keys["reach"] == ["api.github.com"]
    assert [server.verdict("get_issue", **issue), server.verdict("update_issue", **issue)] == ["allow", "ask"]


def test_slack(home):
    server = Drafted(
        home, "mcp-server-slack", env={"SLACK_BOT_TOKEN": "dummy-token", "SLACK_TEAM_ID": "T1"}, ready="slack"
    )
    assert server.verdict("slack_get_channel_history", channel_id="C1") == "allow"
    assert server.verdict("slack_post_message", channel_id="C1", text="hi") == "ask"


def test_postgres(home, postgres):
    server = Drafted(home, "mcp-server-postgres", postgres.database(), ready="postgres")
    assert "42" in server.runs("query", sql="SELECT 6 * 7 AS answer")
    assert server.verdict("query", sql="COMMIT; CREATE TABLE notes (id int)") == "deny"


def test_sqlite(home):
    database = plant(home.user / "data/a.db", "")
    server = Drafted(home, "mcp-server-sqlite", "--db-path", database, ready="sqlite")
    server.approved("create_table", query="CREATE TABLE notes (id int)")
    assert "notes" in server.runs("list_tables")
    assert sqlite3.connect(database).execute("SELECT count(*) FROM notes").fetchone() == (0,)
    assert server.verdict("read_query", query="SELECT 1; DROP TABLE notes") == "deny"


def test_dbhub(home):
    database = plant(home.user / "data/a.db", "")
    server = Drafted(home, "dbhub", "--transport", "stdio", "--dsn", f"sqlite://{database}", ready="dbhub")
    assert server.keys["dialect"] == "sqlite"
    server.approved("execute_sql", sql="CREATE TABLE notes AS SELECT 42 AS id")
    assert "42" in server.runs("execute_sql", sql="SELECT id FROM notes")
    assert sqlite3.connect(database).execute("SELECT id FROM notes").fetchone() == (42,)


def test_playwright(home):
    flags = ["--executable-path", peer("chromium"), *["--no-sandbox"] * (os.geteuid() == 0)]
    site, server = Site(home), Drafted(home, "playwright-mcp", *flags, ready="playwright")
    assert "Hello" in server.approved("browser_navigate", url=site.url)
    assert "hello" in server.runs("browser_snapshot")
    server.approved("browser_snapshot", filename="page.md")
    assert "hello" in (home.project / "page.md").read_text()


def test_desktop_commander(home):
    file = plant(home.project / "a.txt", "hello")
    server = Drafted(home, "desktop-commander", ready="desktop-commander")
    assert "hello" in server.runs("read_file", path=str(file))
    server.approved("start_process", command=f"cp {file} {home.project}/b.txt", timeout_ms=20000)
    # The server may answer while the command still runs.
    until(lambda: (copy := home.project / "b.txt").exists() and copy.read_text() == "hello")
    assert "set_config_value" not in server.client.tools()
