"""`byleave init` on clients' files as people really save them, and the way back."""

import json
import os
import re
import subprocess
import sys
import tomllib

import pytest

from harness import BINARY, StdioClient, peer, status, text, tool, until
from harness.agents import Agent

BOM = "\ufeff"
TOKEN = "canary-0123456789abcdef"


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode())
    return path


def files_outside_byleave(home):
    return {
        path: path.read_bytes() for path in home.user.rglob("*") if path.is_file() and home.folder not in path.parents
    }


def init(home, *flags, **options):
    return home.signed("init", "--yes", *flags, **options)


def as_json(path):
    """Enough of a reader for the comments and commas that these tests write."""
    without_comments = re.sub(r"(?m)(^|\s)//.*$|/\*.*?\*/", "", path.read_text().removeprefix(BOM))
    return json.loads(re.sub(r",(\s*[}\]])", r"\1", without_comments))


@pytest.mark.timeout(900)
@pytest.mark.full
def test_three_real_clients_read_write_and_go_back(home):
    server, note = peer("mcp-server-filesystem"), home.project / "notes é.txt"
    note.write_text("hello from the project")
    claude = {
        "numStartups": 3,
        "mcpServers": {"files": {"type": "stdio", "command": server, "args": [str(home.project)]}},
    }
    save(home.user / ".claude.json", json.dumps(claude, indent=2))
    codex = (
        f'# Настройки\r\n[mcp_servers.files]\r\ncommand = "{server}" # the usual one\r\nargs = ["{home.project}"]\r\n'
    )
    save(home.user / ".codex/config.toml", codex)
    gemini = f'{{\n\t// 設定\n\t"mcpServers": {{\n\t\t"files": {{"command": "{server}", "args": ["{home.project}"]}}\n\t}}\n}}\n'
    save(home.user / ".gemini/settings.json", gemini)
    before = files_outside_byleave(home)

    shown = init(home).stdout
    assert shown.index(f"runs     {server}") < shown.index("with a ready map") < shown.index("--- ")
    assert list(tomllib.loads(home.map_file.read_text())["servers"]) == ["files"]
    home.cli("check")
    for name in ("claude", "codex", "gemini"):
        # Without a terminal, Gemini CLI offers the model no tool that is named write_file.
        path = save(home.project / f"{name}.txt", "draft")
        edit = ("edit_file", {"path": str(path), "edits": [{"oldText": "draft", "newText": "approved"}]})
        agent = Agent(home, name)
        agent.start([("read_text_file", {"path": str(note)}), edit, edit])
        home.approve(until(home.pending, 240)[0]["id"])
        assert "hello from the project" in agent.finish().results[0]
        assert path.read_text() == "approved"
    assert {line["agent"] for line in home.log() if line["approver"]} == {"claude-code", "codex", "gemini"}

    home.cli("init", "--undo")
    assert json.loads((home.user / ".claude.json").read_text())["mcpServers"] == claude["mcpServers"]
    for path in (home.user / ".codex/config.toml", home.user / ".gemini/settings.json"):
        assert path.read_bytes() == before[path]
    assert not (home.user / ".claude/settings.json").exists()


NOTES_SERVER = """
import json, os, sys
results = {
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "notes"}},
    "tools/list": {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("get_note", "delete_note")]},
    "tools/call": {"content": [{"type": "text", "text": os.environ.get("API_TOKEN", "")[::-1]}]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        known = request["method"] in results
        answer = {"result": results[request["method"]]} if known else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


@pytest.fixture
def notes(home):
    """The command and script, as JSON, of a server that writes nothing and so runs in the sandbox."""
    return json.dumps(sys.executable), json.dumps(str(save(home.root / "notes/server.py", NOTES_SERVER)))


LAYOUTS = {
    "project/.mcp.json": '{"mcpServers":{"my notes":{"command":COMMAND,"args":[SCRIPT],"env":{"API_TOKEN":"${TOKEN}"}}}}',
    ".config/Claude/claude_desktop_config.json": BOM + '{\r\n  "mcpServers": {\r\n    "my notes": {\r\n      "command": COMMAND,\r\n      "args": [SCRIPT]\r\n    }\r\n  },\r\n  "globalShortcut": "Ctrl+é"\r\n}',
    ".cursor/mcp.json": '{\n  "mcpServers": {\n    "my notes": {\n      "command": COMMAND, // python\n      "args": [\n        SCRIPT, // القيم\n      ],\n      "env": {"API_TOKEN": "${env:TOKEN}"},\n    },\n  },\n}\n',
    "project/.vscode/mcp.json": '/* team file */\n{\n\t"inputs": [],\n\t"servers": {\n\t\t"my notes": {"type": "stdio", "command": COMMAND, "args": [SCRIPT], "cwd": "${workspaceFolder}"}\n\t}\n}\n',
    ".codex/config.toml": BOM + 'model = "m" # 模型\r\n\r\n[mcp_servers."my notes"]\r\ncommand = COMMAND\r\nargs = [\r\n  SCRIPT, # the script\r\n]\r\n\r\n[mcp_servers."my notes".env]\r\n# the level\r\nLEVEL = "3"\r\n\r\n[tui]\r\nx = 1\r\n',
    ".gemini/settings.json": '{\n  // mine\n  "theme": "dark",\n  "mcpServers": {"my notes": {"command": COMMAND, "args": [SCRIPT], "env": {"API_TOKEN": "$TOKEN"}}}\n}',
    ".config/opencode/opencode.jsonc": '{\n  "$schema": "x",\n  "mcp": {\n    "my notes": {"type": "local", "command": [COMMAND, SCRIPT], "environment": {"API_TOKEN": "{env:TOKEN}"},},\n  },\n}\n',
    ".codeium/windsurf/mcp_config.json": '{\n    "mcpServers": {\n        "my notes": {\n            "command": COMMAND,\n            "args": [SCRIPT],\n            "env": {"PORT": 8080}\n        },\n        "off": {"command": "never-run", "disabled": true}\n    }\n}\n',
    ".config/zed/settings.json": '// Zed settings\n{\n  "context_servers": {\n    "my notes": {"command": {"path": COMMAND, "args": [SCRIPT]}},\n  },\n}\n',
}  # fmt: skip


def test_every_clients_file_keeps_its_comments_and_references_and_comes_back_byte_for_byte(home, notes):
    for name, layout in LAYOUTS.items():
        save(home.user / name, layout.replace("COMMAND", notes[0]).replace("SCRIPT", notes[1]))
    before = files_outside_byleave(home)
    assert "9 of 9 servers" in init(home, env={"TOKEN": TOKEN}).stdout
    for name in LAYOUTS:
        path = home.user / name
        old, new = before[path].decode(), path.read_bytes().decode()
        assert BINARY in new and notes[1] not in new and "my notes" in new, new
        for kept in re.findall(
            r"(?://|#) [^\r\n]*|/\*.*?\*/|\$?\{[a-z:]*TOKEN\}|\$TOKEN|^\ufeff|Ctrl\+é|never-run", old
        ):
            assert kept in new, f"{name} lost {kept}"
        assert ("\r\n" in old) == ("\r\n" in new) and not ("\r\n" in new and re.search(r"[^\r]\n", new)), name
        tomllib.loads(new.removeprefix(BOM)) if name.endswith(".toml") else as_json(path)
    assert TOKEN not in home.map_file.read_text()
    assert "already goes through" in init(home).stdout
    home.cli("init", "--undo")
    assert files_outside_byleave(home) == before


def start_as_client(home, entry, env=None):
    client = StdioClient(
        [entry["command"], *entry["args"]], env={"PATH": os.environ["PATH"], **entry["env"], **(env or {})}
    )
    home.cleanups.append(client.close)
    return client.open()


def test_a_literal_secret_moves_to_the_store_and_guessed_rows_ask(home, notes):
    entry = {"command": json.loads(notes[0]), "args": [json.loads(notes[1])], "env": {"API_TOKEN": TOKEN}}
    config = save(home.root / "some.json", json.dumps({"mcpServers": {"notes": entry}}))
    done = init(home, "--from", config)
    assert TOKEN not in done.stdout + done.stderr + config.read_text()
    assert not [path for path in home.folder.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]
    client = start_as_client(home, as_json(config)["mcpServers"]["notes"])
    assert list(client.tools()) == ["get_note", "delete_note"]
    asked = client.call("get_note")
    assert status(asked) == "confirmation_required"
    home.approve(home.pending()[0]["id"])
    assert text(client.call("get_note")) == TOKEN[::-1]
    home.cli("init", "--undo")
    assert as_json(config)["mcpServers"]["notes"] == entry


def test_running_again_picks_up_new_servers_and_undo_keeps_other_changes(home, notes):
    remote = home.mock("remote", tool("search"))
    remote.http()
    local = {"command": json.loads(notes[0]), "args": [json.loads(notes[1])]}
    added = {"type": "http", "url": remote.url, "headers": {"Authorization": f"Bearer {TOKEN}"}}
    config = save(home.user / ".cursor/mcp.json", json.dumps({"mcpServers": {"notes": local}}, indent=2))
    init(home)
    edited = as_json(config)
    edited["mcpServers"] |= {"remote": added, "broken": {"command": "no-such-program"}}
    config.write_text(json.dumps(edited, indent=2))
    assert "broken stays as it is" in init(home).stderr
    routed = as_json(config)["mcpServers"]
    assert routed["broken"] == {"command": "no-such-program"} and "url" not in routed["remote"]
    assert list(start_as_client(home, routed["remote"]).tools()) == ["search"]
    assert remote.received()[-1]["headers"]["authorization"] == f"Bearer {TOKEN}"
    config.write_text(json.dumps(as_json(config) | {"theme": "dark"}, indent=2))
    home.cli("init", "--undo")
    servers = {"notes": local, "remote": added, "broken": {"command": "no-such-program"}}
    assert as_json(config) == {"mcpServers": servers, "theme": "dark"}


def test_nothing_is_started_or_changed_without_a_yes(home):
    marker = home.root / "started"
    config = save(
        home.project / ".mcp.json", json.dumps({"mcpServers": {"x": {"command": "touch", "args": [str(marker)]}}})
    )
    before = config.read_bytes()
    assert f"touch {marker}" in home.signed("init", code=2).stdout
    assert not marker.exists() and config.read_bytes() == before and not home.map_file.exists()


def test_a_broken_file_is_named_with_its_line(home):
    config = save(home.root / "broken.json", '{\n  "mcpServers": {\n    "x": [}\n}')
    message = init(home, "--from", config, code=2).stderr
    assert "broken.json" in message and "line 3" in message


def test_npx_packages_are_pinned(home, notes):
    save(home.root / "bin/npm", "#!/bin/sh\necho 1.2.3\n").chmod(0o755)
    npx = save(home.root / "bin/npx", f"#!/bin/sh\nexec {notes[0]} {notes[1]}\n")
    npx.chmod(0o755)
    config = save(
        home.root / "some.json",
        json.dumps(
            {"mcpServers": {"notes": {"command": str(npx), "args": ["-y", "@acme/notes@latest", notes[1][1:-1]]}}}
        ),
    )
    init(home, "--from", config, code=None)
    assert tomllib.loads(home.map_file.read_text())["servers"]["notes"]["args"][:2] == ["-y", "@acme/notes@1.2.3"]


def entry_of(notes):
    return {"command": json.loads(notes[0]), "args": [json.loads(notes[1])]}


def test_undoing_one_file_takes_back_the_rules_that_were_added_for_it(home, notes):
    config = save(home.project / ".mcp.json", json.dumps({"mcpServers": {"s": entry_of(notes)}}))
    private = {"projects": {str(home.project): {"mcpServers": {"other": entry_of(notes)}}}}
    user = save(home.user / ".claude.json", json.dumps(private))
    settings = save(home.project / ".claude/settings.local.json", '{"permissions": {"allow": ["Bash(ls)"]}}')
    before = files_outside_byleave(home)
    routed = json.loads(init(home, "--json").stdout)["routed"]
    assert routed[1] == {"file": str(config), "agent": "claude-code", "name": "s", "server": "s"}
    assert as_json(settings)["permissions"]["allow"] == ["Bash(ls)", "mcp__other", "mcp__s"]

    home.cli("init", "--from", "../project/.mcp.json", "--undo")
    assert config.read_bytes() == before[config] and BINARY in user.read_text()
    assert as_json(settings)["permissions"]["allow"] == ["Bash(ls)", "mcp__other"]
    undone = json.loads(home.cli("init", "--from", user, "--undo", "--json").stdout)
    assert undone == {"restored": [str(settings), str(user)], "failed": []}
    assert files_outside_byleave(home) == before


def test_a_namesakes_rule_does_not_cover_a_server_that_is_direct_again(home, notes):
    for path in (home.user / ".claude.json", home.project / ".mcp.json"):
        save(path, json.dumps({"mcpServers": {"s": entry_of(notes)}}))
    init(home)
    assert len(list(home.user.rglob("settings*.json"))) == 2
    home.cli("init", "--from", ".mcp.json", "--undo")
    assert not list(home.user.rglob("settings*.json"))


@pytest.mark.parametrize("only", [[], ["--from", ".mcp.json"]])
def test_servers_stay_routed_while_their_rule_cannot_be_removed(home, notes, only):
    config = save(home.project / ".mcp.json", json.dumps({"mcpServers": {"s": entry_of(notes)}}))
    before, settings = files_outside_byleave(home), home.project / ".claude/settings.local.json"
    init(home, *only)
    written = settings.read_text()
    settings.write_text(written + "]")
    assert "would run unasked" in home.cli("init", "--undo", *only, code=1).stderr
    assert BINARY in config.read_text()
    settings.write_text(written)
    home.cli("init", "--undo", *only)
    assert files_outside_byleave(home) == before


@pytest.mark.full
def test_relative_paths_still_mean_the_project(home):
    save(home.project / "bin/mcp-server-filesystem", f'#!/bin/sh\nexec {peer("mcp-server-filesystem")} "$@"\n').chmod(
        0o755
    )
    entry = {"command": "bin/mcp-server-filesystem", "args": [".", "./docs"]}
    save(home.project / "docs/a.txt", "in the project")
    save(home.project / ".mcp.json", json.dumps({"mcpServers": {"files": entry}}))
    assert (
        f"runs     {home.project}/bin/mcp-server-filesystem {home.project} {home.project}/docs\n" in init(home).stdout
    )
    assert text(home.run("files").call("read_text_file", {"path": "docs/a.txt"})) == "in the project"


def test_an_entry_without_a_command_stays_and_holds_no_other_up(home, notes):
    servers = {"null": {"command": None, "args": ["a"]}, "empty": {"command": ""}, "missing": {"args": ["a"]}}
    config = save(home.root / "some.json", json.dumps({"mcpServers": servers | {"notes": entry_of(notes)}}))
    shown = init(home, "--from", config).stdout
    assert shown.count("it names no command") == 3 and "1 of 1 servers" in shown


def test_only_the_password_of_a_database_address_moves_to_the_store(home, notes):
    address = f"postgres://u:{TOKEN}@127.0.0.1/db"
    config = f'[mcp_servers.db]\ncommand = {notes[0]}\nargs = [{notes[1]}, "--dsn", "{address}"]\n'
    init(home, "--from", save(home.root / "CONFIG.TOML", config))
    assert address.replace(TOKEN, "${secret:db-dsn}") in home.map_file.read_text()
    assert len(json.loads(home.cli("secret", "list", "--json").stdout)) == 1


OWN_HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "./mine.sh"}]}


@pytest.fixture
def hookable(home, notes):
    """Claude Code and Gemini CLI with a server each, and Codex with none. Returns their files of hooks."""
    servers = json.dumps({"s": entry_of(notes)})
    save(home.user / ".claude.json", f'{{"mcpServers": {servers}}}')
    return [
        save(home.user / ".claude/settings.json", json.dumps({"hooks": {"PreToolUse": [OWN_HOOK]}}, indent=2)),
        save(home.user / ".codex/config.toml", "").with_name("hooks.json"),
        save(home.user / ".gemini/settings.json", f'{BOM}{{\r\n  // é\r\n  "mcpServers": {servers},\r\n}}\r\n'),
    ]


def hook_lines(path):
    groups = [group for event in as_json(path).get("hooks", {}).values() for group in event]
    return [handler["command"] for group in groups for handler in group["hooks"]]


def test_hooks_need_their_own_flag_and_go_with_undo(home, hookable):
    before = files_outside_byleave(home)
    assert "byleave init --hooks" in init(home).stdout
    assert not [text for text in files_outside_byleave(home).values() if b" hook " in text]

    shown = init(home, "--hooks").stdout
    claude, codex, gemini = map(hook_lines, hookable)
    assert claude[0] == "./mine.sh" and "--agent claude-code" in claude[1] and "--agent" not in codex[0]
    for [line] in (claude[1:], codex, gemini):
        assert json.dumps(line) in shown
    listing = json.dumps({"tool_name": "Bash", "tool_input": {"command": "ls"}, "cwd": str(home.project)})
    subprocess.run(["/bin/sh", "-c", claude[1]], input=listing, text=True, env={}, cwd=home.project, check=True)
    assert home.log()[-1]["agent"] == "claude-code"

    assert json.loads(init(home, "--hooks", "--json").stdout)["hooked"] == []
    home.cli("init", "--undo")
    assert files_outside_byleave(home) == before


def test_undo_takes_only_the_hook_from_a_file_that_has_changed(home, hookable):
    init(home, "--hooks")
    home.cli("init", "--undo", "--from", home.user / ".claude.json")
    assert len(hook_lines(hookable[0])) == 2 and "mcp__s" not in hookable[0].read_text()
    for path in hookable:
        path.write_text(json.dumps(as_json(path) | {"theme": "dark"}))
    home.cli("init", "--undo")
    assert list(map(hook_lines, hookable)) == [["./mine.sh"], [], []]
    assert all(as_json(path)["theme"] == "dark" and BINARY not in path.read_text() for path in hookable)


def test_hooks_need_no_server_and_follow_a_client_that_was_moved(home):
    moved = save(home.root / "it's moved/config.toml", "").parent
    broken = save(home.user / ".claude/settings.json", "{]")
    assert "claude-code are not governed" in init(home, "--hooks", env={"CODEX_HOME": str(moved)}, code=1).stderr
    assert len(hook_lines(moved / "hooks.json")) == 1 and broken.read_text() == "{]"
    assert "deny" in home.cli("explain", "builtin", "Read", '{"file_path": ".env"}', code=1).stdout
    broken.write_text('{"disableAllHooks": true}')
    assert "switches every hook off" in init(home, "--hooks", code=1).stderr
    broken.write_text("")
    init(home, "--hooks")
    assert "claude-code already runs" in init(home, "--hooks").stdout
