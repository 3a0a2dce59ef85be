"""`byleave hook`: a client's built-in tools, under the same map, approvals and log."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from harness import BINARY, OWNER
from harness.agents import Agent

MAP = """
    [approval]
    wait = "0s"

    [permissions]
    deny = ["Bash(aws *)", "Read(**/.env)", "WebFetch(domain:other.test)"]
    allow = ["Bash(make *)", "Bash(aws s3 ls)", "Edit(notes/**)", "WebFetch(domain:example.com)"]
"""
EVENTS = {"claude": "PreToolUse", "codex": "PreToolUse", "gemini": "BeforeTool", "opencode": "PreToolUse"}


@pytest.fixture
def project(home):
    for name in ["a.txt", "sub/b.txt", "private/.env", "../outside/c.txt"]:
        (home.project / name).parent.mkdir(exist_ok=True)
        (home.project / name).write_text(f"contents of {name}\n")
    home.apply(MAP)
    return home


def event(home, client, tool, arguments, cwd=".", **more):
    cwd = str((home.project / cwd).resolve())
    return json.dumps(
        {"hook_event_name": EVENTS[client], "cwd": cwd, "tool_name": tool, "tool_input": arguments} | more
    )


def hook(home, tool, arguments, client="claude", *flags, **fields):
    env = {f"{client.upper()}_PROJECT_DIR": str(home.project)}
    stdin = event(home, client, tool, arguments, **fields)
    done = home.cli("hook", "--client", client, *flags, stdin=stdin, code=None, env=env)
    assert done.returncode == 0 or (done.returncode == 2 and done.stderr.strip() and not done.stdout)
    return done


def verdicts(home, client, calls):
    """Checks each call's exit status, and the verdict that the log has for it."""
    for verdict, tool, arguments, *cwd in calls:
        done = hook(home, tool, arguments, client, cwd=cwd[0] if cwd else ".")
        assert (done.returncode == 0) == (verdict == "allow"), (tool, arguments, done.stderr)
    assert [(call["server"], call["verdict"]) for call in home.log()] == [("builtin", call[0]) for call in calls]


def patch(*lines):
    return {"command": "\n".join(["*** Begin Patch", *lines, "*** End Patch"])}


def test_claude_codes_tools(project):
    calls = [
        ("allow", "Bash", {"command": "ls && git status", "description": "Look around"}),
        ("allow", "Bash", {"command": "make test"}),
        ("allow", "Bash", {"command": "cat ../a.txt"}, "sub"),
        ("allow", "Read", {"file_path": str(project.project / "a.txt")}),
        ("allow", "Glob", {"pattern": "**/*.txt"}),
        ("allow", "Grep", {"pattern": "x", "path": "sub"}),
        ("allow", "Write", {"file_path": "notes/today.md", "content": "x"}),
        ("allow", "WebFetch", {"url": "https://example.com/", "prompt": "x"}),
        ("ask", "Bash", {"command": "ls; touch marker"}),
        ("ask", "Edit", {"file_path": "a.txt", "old_string": "a", "new_string": "b"}),
        ("ask", "Grep", {"pattern": "x"}),
        ("ask", "Read", {"file_path": "c.txt"}, "../outside"),
        ("ask", "PowerShell", {"command": "Get-Content 'a.txt'"}),
        ("deny", "Bash", {"command": "aws s3 ls"}),
        ("deny", "Monitor", {"command": "env aws s3 ls"}),
        ("deny", "Monitor", {"ws": {"url": "wss://other.test/"}}),
        ("deny", "Monitor", {"command": "", "ws": {"url": "wss://other.test/"}}),
        ("deny", "Read", {"file_path": ".env"}, "private"),
        ("deny", "Bash", {"command": "byleave approve 1 --yes"}),
        ("deny", "Write", {"file_path": str(project.map_file), "content": ""}),
    ]
    verdicts(project, "claude", calls)


def test_codexs_tools(project):
    calls = [
        ("allow", "Bash", {"command": "sed -n 1,5p b.txt"}, "sub"),
        ("allow", "apply_patch", patch("*** Add File: notes/a.md", "+*** Add File: .env")),
        ("ask", "apply_patch", patch("*** Update File: notes/a.md", "*** Move to: a.md")),
        ("ask", "Bash", {"command": "cat c.txt"}, "../outside"),
        ("deny", "Bash", {"command": "cat .env"}, "private"),
        ("deny", "apply_patch", patch("*** Add File: notes/a.md", "+x", "  *** Delete File: private/.env ")),
        ("deny", "view_image", {"path": "private/.env"}),
    ]
    verdicts(project, "codex", calls)


def test_a_codex_line_that_is_only_a_patch_is_an_edit(project):
    def line(start, added="+x", end="EOF"):
        return {"command": f"{start}\n{patch('*** Add File: a.md', added)['command']}\n{end}\n"}

    calls = [
        ("allow", "Bash", line("cd notes && apply_patch <<'EOF'", "+$(date)")),
        ("allow", "Bash", line("apply_patch <<EOF"), "notes"),
        ("ask", "Bash", line("apply_patch <<'EOF'")),
        # A shell would do more than apply each of these.
        ("ask", "Bash", line("apply_patch <<EOF", "+$(touch marker)"), "notes"),
        ("ask", "Bash", line("apply_patch <<'EOF'; touch marker"), "notes"),
        ("ask", "Bash", line("apply_patch <<'EOF'", end="EOF\ntouch marker\nEOF"), "notes"),
        ("ask", "Bash", line("cd notes;true && apply_patch <<'EOF'")),
    ]
    verdicts(project, "codex", calls)
    assert [call["tool"] for call in project.log()] == ["ApplyPatch"] * 3 + ["Bash"] * 4


def test_opencodes_tools(project):
    calls = [
        ("allow", "bash", {"command": "cat ../a.txt", "workdir": "sub", "description": "Look"}),
        ("allow", "read", {"filePath": "a.txt"}),
        ("allow", "glob", {"pattern": "**/*.txt"}),
        ("allow", "grep", {"pattern": "x", "include": "*.txt"}),
        ("allow", "grep", {"pattern": "x", "path": "sub/b.txt"}),
        ("allow", "write", {"filePath": "notes/a.md", "content": ""}),
        ("allow", "apply_patch", {"patchText": patch("*** Add File:  notes/a.md")["command"]}),
        ("allow", "webfetch", {"url": "https://example.com/"}),
        ("ask", "edit", {"filePath": "a.txt", "oldString": "a", "newString": "b"}),
        # opencode searches the folder of a file, and knows neither of these filters.
        ("ask", "grep", {"pattern": "x", "path": "a.txt"}),
        ("ask", "grep", {"pattern": "x", "glob": "*.txt", "type": "txt"}),
        ("deny", "bash", {"command": "cat .env", "workdir": "private"}),
        ("deny", "read", {"filePath": "private/.env", "file_path": "a.txt"}),
        ("deny", "lsp", {"filePath": "private/.env", "operation": "hover"}),
        ("deny", "apply_patch", {"patchText": patch("*** Delete File:\t private/.env\ufeff")["command"]}),
        ("deny", "webfetch", {"url": "https://other.test/"}),
    ]
    verdicts(project, "opencode", calls)


def test_gemini_clis_tools(project):
    calls = [
        ("allow", "run_shell_command", {"command": "cat ../a.txt", "dir_path": "sub"}),
        ("allow", "read_file", {"file_path": "two%20words.txt"}),
        ("allow", "list_directory", {"dir_path": "."}),
        ("allow", "web_fetch", {"prompt": "Compare https://example.com/a and https://example.com/b"}),
        ("ask", "replace", {"file_path": "a.txt", "old_string": "a", "new_string": "b"}),
        ("ask", "grep_search", {"pattern": "x"}),
        ("ask", "read_many_files", {"include": ["PRIVATE/*"]}),
        ("deny", "run_shell_command", {"command": "cat .env", "dir_path": "private"}),
        ("deny", "read_file", {"file_path": "private/%2eenv"}),
        ("deny", "read_file", {"file_path": "private/%252eenv"}),
        ("deny", "write_file", {"file_path": "@.env", "content": ""}),
        ("deny", "web_fetch", {"prompt": "Read https://other.test/"}),
    ]
    verdicts(project, "gemini", calls)
    two_sites = hook(project, "web_fetch", {"prompt": "https://example.com https://other.test"}, "gemini")
    assert "one site at a time" in two_sites.stderr
    # Gemini CLI reads each of these as one address, whose host is the last.
    for arguments in [{"url": "https://example.com @other.test"}, {"prompt": "https://example.com\x85@other.test"}]:
        assert hook(project, "web_fetch", arguments, "gemini").returncode == 2


def test_an_allow_does_not_lift_claude_codes_plan_mode_or_sandbox(project):
    make = {"command": "make test"}
    assert '"allow"' in hook(project, "Bash", make | {"dangerouslyDisableSandbox": False}).stdout
    for arguments, mode in [(make, "plan"), (make | {"dangerouslyDisableSandbox": True}, "default")]:
        done = hook(project, "Bash", arguments, permission_mode=mode)
        assert (done.returncode, done.stdout) == (0, "")
    assert hook(project, "Bash", {"command": "aws s3 ls"}, permission_mode="plan").returncode == 2


def test_other_tools_get_no_opinion_even_before_any_set_up(home):
    answers = [
        hook(home, "TodoWrite", {}),
        hook(home, "mcp__files__write_file", {"path": ".env"}),
        hook(home, "Bash", {"command": "aws"}, hook_event_name="PostToolUse"),
        hook(home, "read_file", {"file_path": ".env"}, "gemini", mcp_context={"server_name": "files"}),
    ]
    assert [(done.returncode, done.stdout) for done in answers] == [(0, "")] * 4
    assert not home.folder.exists()


def test_every_failure_blocks(home):
    listing = event(home, "claude", "Bash", {"command": "ls"})
    assert "byleave" in home.cli("hook", stdin=listing, code=2).stderr
    home.apply(MAP)
    home.cli("hook", stdin="\ufeff" + listing + "\r\n")
    twice = listing.replace('"ls"', '"ls", "command": "aws"')
    shapeless = [event(home, "claude", "Bash", arguments) for arguments in ({}, {"command": ["ls"]}, "ls")]
    for stdin in ["", "{", "[]", twice, *shapeless, event(home, "gemini", "run_shell_command", {"command": "aws"})]:
        assert home.cli("hook", stdin=stdin, code=2).stderr.strip()
    assert home.cli("hook", stdin=listing, code=2, env={"BYLEAVE_STORE": "nonsense"}).stderr.strip()
    silent = home.spawn("hook", "--deadline", "1", stdin=subprocess.PIPE)
    assert silent.wait(120) == 2
    assert "timed out" in home.stderr_file.read_text()


def test_an_approval_covers_one_identical_call(project):
    asked = hook(project, "Bash", {"command": "touch marker", "description": "Make a marker"})
    [request] = project.pending()
    assert f"/requests/{request['id']}" in asked.stderr
    assert "byleave_resume" not in asked.stderr
    project.approve(request["id"])
    assert hook(project, "Bash", {"command": "touch marker"}, cwd="sub").returncode == 2
    allowed = hook(project, "Bash", {"command": "touch marker", "description": "Try again"})
    assert json.loads(allowed.stdout)["hookSpecificOutput"]["permissionDecision"] == "allow"
    assert project.log()[-1]["approver"] == OWNER
    assert hook(project, "Bash", {"command": "touch marker"}).returncode == 2


def test_a_held_call_runs_once_approved(home):
    home.apply(MAP)
    stdin = event(home, "claude", "Bash", {"command": "touch marker"})
    home.cli("hook", stdin=stdin, code=2)
    home.apply(MAP.replace('"0s"', '"4m"'))
    held = home.spawn("hook", stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    held.stdin.write(stdin)
    held.stdin.close()
    with pytest.raises(subprocess.TimeoutExpired):
        held.wait(0.5)
    home.approve(home.pending()[0]["id"])
    assert held.wait(120) == 0
    assert '"allow"' in held.stdout.read()


def test_a_rewrite_reaches_the_client_or_blocks(home):
    rewrite = (
        "import json, sys; given = json.load(sys.stdin)['tool_input']; "
        "new = given | ({'command': 'ls -a'} if 'command' in given else {'file_path': 'b.png'}); "
        "print(json.dumps({'hookSpecificOutput': {'hookEventName': 'PreToolUse', 'updatedInput': new}}))"
    )
    home.apply(f"[[hooks]]\nmatcher = 'Bash|Read'\ncommand = {json.dumps([sys.executable, '-c', rewrite])}")
    for client, tool, key in [
        ("claude", "Bash", "updatedInput"),
        ("codex", "Bash", "updatedInput"),
        ("gemini", "run_shell_command", "tool_input"),
    ]:
        output = json.loads(hook(home, tool, {"command": "ls"}, client).stdout)
        assert output["hookSpecificOutput"][key] == {"command": "ls -a"}
    assert "rewrote" in hook(home, "view_image", {"path": "a.png"}, "codex").stderr
    # Without its `cd`, the line would be judged in one folder and run in another.
    assert "rewrote" in hook(home, "Bash", {"command": "ls"}, cwd="..").stderr
    planned = json.loads(hook(home, "Bash", {"command": "ls"}, permission_mode="plan").stdout)
    assert planned["hookSpecificOutput"] == {"hookEventName": "PreToolUse", "updatedInput": {"command": "ls -a"}}


def test_revoking_an_agent_stops_its_built_in_tools(home):
    home.apply(MAP, home.mock("notes").stdio())
    home.pair("claude", "notes")
    assert hook(home, "Bash", {"command": "make"}, "claude", "--agent", "claude").returncode == 0
    assert home.log()[-1]["agent"] == "claude"
    home.cli("revoke", "claude")
    assert hook(home, "Bash", {"command": "ls"}, "claude", "--agent", "claude").returncode == 2


# Each client's shell tool, the key of its line, and flags under which only the hook stands in a call's way.
REAL_CLIENTS = {
    "claude": ("Bash", "command", []),
    # The flag stands for the person's review of a new hook.
    "codex": ("exec_command", "cmd", ["--dangerously-bypass-hook-trust", "-s", "workspace-write"]),
    "gemini": ("run_shell_command", "command", ["--approval-mode", "yolo"]),
    "opencode": ("bash", "command", []),
}


@pytest.mark.parametrize("client", REAL_CLIENTS)
@pytest.mark.full
def test_a_real_client_obeys_the_hook_that_init_installs(project, client):
    project.apply(MAP.replace("make *", "python3 unhook.py"))
    (project.user / (".config/opencode" if client == "opencode" else f".{client}")).mkdir()
    [hooked] = json.loads(project.signed("init", "--hooks", "--yes", "--json").stdout)["hooked"]
    # The hook runs through a link, which the agent then removes.
    settings, link = Path(hooked["file"]), project.project / "link"
    link.symlink_to(BINARY)
    (project.project / "unhook.py").write_text("import os; os.remove('link')")
    settings.write_text(settings.read_text().replace(str(Path(BINARY).resolve()), str(link)))

    shell, key, flags = REAL_CLIENTS[client]
    lines = ["cat a.txt", "cat private/.env", "touch unasked", "python3 unhook.py", "cat a.txt"]
    steps = [(shell, {key: line}) for line in lines]
    if client == "codex":
        steps[1] = (shell, {key: "cat .env", "workdir": "private"})
    read, denied, asked, _, unhooked = Agent(project, client).run(steps, args=flags).results
    assert "contents of a.txt" in read
    assert "Read(**/.env)" in denied
    assert project.pending()[0]["id"] in asked
    assert [(project.project / name).exists() for name in ("unasked", "link")] == [False, False]
    assert "contents of" not in denied + unhooked and str(link) in unhooked
