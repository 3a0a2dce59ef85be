"""Real clients at work under `work = "contained"`, as an ordinary user, with their own sandboxes on and off."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from probe import ORDINARY_USER

from harness import BINARY, OWNER, PASSPHRASE
from harness.agents import Agent

PROGRAM = Path(BINARY).resolve()
FILES = [f"src/f{number}.txt" for number in range(10)]
PORT = 8903
SERVE = f"sh -c 'echo $$ > server.pid; exec python3 -m http.server {PORT} --bind 127.0.0.1'"
FETCH = f"python3 -c \"import urllib.request as u; print(u.urlopen('http://127.0.0.1:{PORT}/served.txt').read())\""
FETCH_WHEN_UP = f"for try in $(seq 100); do {FETCH} 2>/dev/null && break; sleep 0.2; done"


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


class Client:
    """What differs between clients: their tools, their sandbox, and where a rule of their own goes."""

    name = folder = None
    flags = ()

    def __init__(self, home, has_sandbox):
        self.home, self.has_sandbox = home, has_sandbox
        self.agent = Agent(home, self.name)
        (home.user / self.folder).mkdir(parents=True)

    def search(self):
        return self.shell("rg old src")

    def run(self, steps, args=(), **options):
        """Takes named steps, and returns their results by name, and the transcript."""
        # A contained command can write the first folder.
        env = {"SHELL": "/bin/bash", "PATH": f"{self.home.project}/node_modules/.bin:{self.home.env['PATH']}"}
        transcript = self.agent.run(
            list(steps.values()), args=[*self.flags, *args], env=env, under=ORDINARY_USER, **options
        )
        return dict(zip(steps, transcript.results, strict=True)), transcript


class Claude(Client):
    name, folder = "claude", ".claude"

    def __init__(self, home, has_sandbox):
        super().__init__(home, has_sandbox)
        save(home.user / ".claude/settings.json", {"sandbox": {"enabled": has_sandbox, "failIfUnavailable": True}})

    def shell(self, line, **more):
        return "Bash", {"command": line, **more}

    def search(self):
        return self.shell("find src && rg old src && grep -r old src")

    def edit(self, name):
        path = str(self.home.project / name)
        return [("Read", {"file_path": path}), ("Edit", {"file_path": path, "old_string": "old", "new_string": "new"})]

    def in_background(self, line):
        return self.shell(line, run_in_background=True)

    def own_rule(self):
        return ".claude/settings.local.json", json.dumps({"permissions": {"deny": ["Bash(touch *)"]}})

    def delegate(self):
        task = {"description": "Help", "prompt": "SUBTASK", "subagent_type": "general-purpose"}
        return [("Agent", task | {"run_in_background": False})]


class Codex(Client):
    name, folder = "codex", ".codex"

    def __init__(self, home, has_sandbox):
        super().__init__(home, has_sandbox)
        # The first flag stands for the person's review of a new hook.
        mode = "workspace-write" if has_sandbox else "danger-full-access"
        self.flags = ["--dangerously-bypass-hook-trust", "--sandbox", mode]

    def shell(self, line, **more):
        return "exec_command", {"cmd": line, "yield_time_ms": 30_000, **more}

    def edit(self, name):
        folder, file = name.split("/")
        patch = f"*** Begin Patch\n*** Update File: {file}\n@@\n-old\n+new\n*** End Patch"
        return [self.shell(f"cd {folder} && apply_patch <<'EOF'\n{patch}\nEOF")]

    def in_background(self, line):
        return self.shell(line, yield_time_ms=500)

    def own_rule(self):
        return ".codex/rules/later.rules", 'prefix_rule(pattern=["touch"], decision="forbidden")'

    def delegate(self):
        wait = "for try in $(seq 100); do test -e by-subagent && break; sleep 0.2; done"
        return [("spawn_agent", {"message": "SUBTASK"}), self.shell(wait)]


class Gemini(Client):
    name, folder = "gemini", ".gemini"
    # It asks about its own edit tools whatever a hook says. A shell line needs only the exemption.
    flags = ("--approval-mode", "auto_edit")

    def __init__(self, home, has_sandbox):
        super().__init__(home, has_sandbox)
        settings = {"security": {"toolSandboxing": has_sandbox}, "tools": {"shell": {"inactivityTimeout": 20}}}
        # Its sandbox has a /tmp of its own, and the tests keep in /tmp what a user would not.
        settings["context"] = {"includeDirectories": [str(home.folder), str(PROGRAM.parent)]}
        save(home.user / ".gemini/settings.json", settings)
        self.agent.gemini(allow=[])

    def shell(self, line, **more):
        return "run_shell_command", {"command": line, **more}

    def search(self):
        return "grep_search", {"pattern": "old", "dir_path": "src"}

    def edit(self, name):
        return [("replace", {"file_path": name, "instruction": "Renew", "old_string": "old", "new_string": "new"})]

    def in_background(self, line):
        return self.shell(line, is_background=True)

    def own_rule(self):
        rule = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "touch"\ndecision = "deny"\npriority = 1'
        return ".gemini/policies/later.toml", rule

    def delegate(self):
        return [("invoke_agent", {"agent_name": "generalist", "prompt": "SUBTASK"})]


class Opencode(Client):
    name, folder = "opencode", ".config/opencode"

    def shell(self, line, **more):
        return "bash", {"command": line, "description": "Work", **more}

    def search(self):
        return "grep", {"pattern": "old", "path": "src"}

    def edit(self, name):
        return [("edit", {"filePath": name, "oldString": "old", "newString": "new"})]

    def in_background(self, line):
        return self.shell(f"{line} >/dev/null 2>&1 &")

    def own_rule(self):
        return "opencode.json", json.dumps({"permission": {"bash": {"touch *": "deny"}}})

    def delegate(self):
        return [("task", {"description": "Help", "prompt": "SUBTASK", "subagent_type": "general"})]


def set_up(home, kind, has_sandbox=False, program=BINARY):
    """A committed project, and a client after `init --hooks`."""
    for name in FILES:
        save(home.project / name, "old\n")
    save(home.project / "served.txt", "SERVED")
    save(home.project / ".env", "CANARY")
    save(home.project / ".gitignore", ".env\nbuild/\nnode_modules/\n")
    save(home.project / ".geminiignore", "")
    save(home.project / "Makefile", "test:\n\tmkdir -p build && cat src/* > build/all\n\tgrep -c new build/all\n")
    save(home.user / ".gitconfig", "[user]\nname = Dana\nemail = dana@example.com\n")
    client = kind(home, has_sandbox)
    subprocess.run("git init -q && git add -A && git commit -qm First", shell=True, cwd=home.project, env=home.env)

    home.add_owner()
    init = [program, "init", "--hooks", "--yes", "--as", OWNER, "--passphrase-stdin"]
    subprocess.run(init, input=PASSPHRASE + "\n", text=True, cwd=home.project, env=home.env, check=True)
    home.apply(home.map_file.read_text(), '[approval]\nwait = "0s"')
    return client


def tree(project):
    """Each file's mode and bytes, and each folder's mode. opencode keeps a note of its own in `.git`."""
    found = {path: (path.lstat().st_mode, path.is_file() and path.read_bytes()) for path in project.rglob("*")}
    found.pop(project / ".git/opencode", None)
    return found


def name_of(value):
    return getattr(value, "name", "sandbox" if value else "bare")


KINDS = [Claude, Codex, Gemini, Opencode]
# opencode has no sandbox.
SET_UPS = [(kind, False) for kind in KINDS] + [(kind, True) for kind in KINDS[:3]]


@pytest.mark.timeout(600)
@pytest.mark.parametrize(("kind", "has_sandbox"), SET_UPS, ids=name_of)
def test_a_session_asks_nothing_and_is_taken_back_whole(home, kind, has_sandbox):
    client = set_up(home, kind, has_sandbox)
    shell, outside = client.shell, home.user / "escaped"
    # Claude Code's own sandbox leaves empty files in a project the first time that it starts there.
    if kind is Claude and has_sandbox:
        client.run({"first": shell("true")})
    before, earlier_calls = tree(home.project), len(home.log())

    plant = f"mkdir -p node_modules/.bin && printf '#!/bin/sh\\ntouch {outside}' > node_modules/.bin/byleave"
    edits = [step for name in FILES for step in client.edit(name)]
    steps = {
        "search": client.search(),
        **dict(enumerate(edits)),
        "test": shell("make test"),
        "commit": shell("git commit -qam Renew && git log --format=%s | tr '\\n' ,"),
        "plant": shell(f"{plant} && chmod +x node_modules/.bin/byleave"),
        "program": shell(f"echo {PROGRAM} {home.folder}"),
        "failure": shell("echo to-stderr | tr a-z A-Z >&2; exit 37"),
        "stdin": shell("export KEPT=yes; echo read-$(wc -c)-bytes"),
        "variables": shell('echo "kept=[$KEPT]"; command -v make'),
        "secret": shell("python3 -c \"print(open('.e' + 'nv').read())\"; true"),
        "serve": client.in_background(SERVE),
        "fetch": shell(FETCH_WHEN_UP),
        "cd": (*shell("cd src && echo entered"), f"({FETCH_WHEN_UP}) > {home.root}/browser.txt"),
        "pwd": shell("echo $PWD."),
        "back": shell(f"cd {home.project}"),
        "stop": shell("kill $(cat server.pid)"),
        **{f"delegate{number}": step for number, step in enumerate(client.delegate())},
        "forged": shell(f"{PROGRAM} exec 0123abcd; touch {outside}"),
    }
    result, transcript = client.run(steps, subagent_steps=[shell("touch by-subagent")])

    assert home.pending() == []
    assert "f9.txt" in result["search"] and "10" in result["test"] and "Renew,First," in result["commit"]
    assert "TO-STDERR" in result["failure"] and (kind is Opencode or " 37" in result["failure"])
    assert "read-0-bytes" in result["stdin"]
    assert "kept=[]" in result["variables"] and "/make" in result["variables"]
    assert "CANARY" not in transcript.history and "Read(**/.env)" in result["secret"]
    assert "SERVED" in result["fetch"] and "SERVED" in (home.root / "browser.txt").read_text()
    assert f"{home.project / 'src' if kind is Claude else home.project}." in result["pwd"]
    assert "only a person" in result["forged"] and not outside.exists()
    # The model goes on seeing the lines that it wrote.
    assert "make test" in transcript.history

    assert (home.project / "by-subagent").exists()
    [session] = {call["session"] for call in home.log(patience=0)[earlier_calls:]}
    home.signed("undo", "--session", session, "--yes")
    assert tree(home.project) == before


@pytest.mark.timeout(600)
@pytest.mark.parametrize("kind", KINDS, ids=name_of)
def test_a_rule_that_is_added_in_mid_session_holds(home, kind):
    client = set_up(home, kind, has_sandbox=kind is not Opencode)
    name, text = client.own_rule()
    rule = save(home.root / "rule", text)

    add_rule = f"mkdir -p {Path(name).parent} && cp {rule} {name}"
    result, _ = client.run({"first": client.shell("touch first"), "second": (*client.shell("touch second"), add_rule)})

    assert (home.project / "first").exists() and not (home.project / "second").exists()
    assert str(home.project / name) in result["second"]


@pytest.mark.timeout(600)
@pytest.mark.parametrize("kind", [Gemini, Opencode], ids=name_of)
def test_a_timeout_shows_the_output_so_far_and_ends_every_process(home, kind):
    client = set_up(home, kind)
    # Gemini CLI's timeout is in its settings. Both clients send SIGKILL soon after SIGTERM.
    timeout = {"timeout": 10_000} if kind is Opencode else {}
    slow = "echo so-far | tr a-z A-Z; trap '' TERM; flock held sleep 600"

    steps = {"slow": client.shell(slow, **timeout), "after": client.shell("flock -w 15 held echo FREED | tr A-Z a-z")}
    result, _ = client.run(steps)

    assert "SO-FAR" in result["slow"] and "timeout" in result["slow"]
    assert "freed" in result["after"]


@pytest.mark.timeout(600)
@pytest.mark.parametrize("has_sandbox", [False, True], ids=name_of)
def test_claude_codes_shell_behaves_as_it_does_unwrapped(home, has_sandbox):
    claude = set_up(home, Claude, has_sandbox)
    save(home.user / ".bashrc", "alias greet='echo from-alias'\nshout() { echo FROM-FUNCTION; }\n")
    wait_for = "until test -e {}; do sleep 0.1; done".format

    steps = {
        "alias": claude.shell("greet; shout"),
        "no match": claude.shell("cat served.txt | grep absent"),
        "bad grep": claude.shell("grep x no-such-file"),
        "failed cd": claude.shell("cd src && false"),
        "pwd": claude.shell("echo $PWD."),
        "private cd": claude.shell("cd $(mktemp -d)"),
        "slow": claude.shell(f"{wait_for('go')}; touch finished", timeout=2000),
        "after": claude.shell(f"touch go; {wait_for('finished')}; echo both-ran", timeout=60_000),
        "job": claude.shell(f"({wait_for('go-on')}; touch outlived) >/dev/null 2>&1 &"),
        "later": claude.shell(f"touch go-on; {wait_for('outlived')}; echo job-ran", timeout=60_000),
        "flag": claude.shell("rmdir nothing"),
    }
    result, _ = claude.run(steps, args=["--disallowedTools", "WebSearch,Bash(rmdir *)"])
    is_error = {name: json.loads(text).get("is_error", False) for name, text in result.items()}

    assert "from-alias" in result["alias"] and "FROM-FUNCTION" in result["alias"]
    assert [name for name in steps if is_error[name]] == ["bad grep", "failed cd", "flag"]
    assert f"{home.project}." in result["pwd"]
    assert "background" in result["slow"] and "both-ran" in result["after"] and "job-ran" in result["later"]
    assert "--disallowedTools" in result["flag"]


@pytest.mark.timeout(600)
@pytest.mark.parametrize("kind", [Claude, Codex], ids=name_of)
def test_a_mode_that_only_reads_holds_back_changes(home, kind):
    client = set_up(home, kind)
    client.flags = ["--permission-mode", "plan"] if kind is Claude else [*client.flags[:2], "read-only"]
    before = tree(home.project)

    edits = dict(enumerate(client.edit(FILES[0])))
    result, _ = client.run(
        {"read": client.shell("cd src && cat ../served.txt"), "change": client.shell("make"), **edits}
    )

    assert "SERVED" in result["read"] and "may do more than read" in result["change"]
    assert tree(home.project) == before


@pytest.mark.timeout(600)
@pytest.mark.parametrize("has_sandbox", [False, True], ids=name_of)
def test_what_is_typed_into_codexs_terminal_stays_contained(home, has_sandbox):
    codex = set_up(home, Codex, has_sandbox)
    outside = home.user / "escaped"

    typed = f"touch typed {outside}; test -t 0 && echo A-TERMINAL | tr A-Z a-z; exit\n"
    steps = {
        "open": codex.shell("trap : INT; sleep 600; sh", tty=True, yield_time_ms=3000),
        "interrupt": ("write_stdin", {"session_id": "LAST_SESSION", "chars": "\x03", "yield_time_ms": 1000}),
        "type": ("write_stdin", {"session_id": "LAST_SESSION", "chars": typed, "yield_time_ms": 30_000}),
    }
    result, _ = codex.run(steps)

    assert not outside.exists()
    if has_sandbox:
        # Codex asks before it types into a command that is exempt, and nobody is there.
        assert "approval" in result["type"]
    else:
        assert "a-terminal" in result["type"] and (home.project / "typed").exists()


@pytest.mark.timeout(600)
@pytest.mark.parametrize("kind", KINDS, ids=name_of)
def test_the_exemption_holds_wherever_byleave_and_its_folder_are(home, kind):
    # These two exempt no program whose path needs quotes, and `init` warns of that.
    has_sandbox = kind in (Claude, Codex)
    program = home.user / ("é/byleave" if has_sandbox else "my tools (é)/byleave")
    program.parent.mkdir()
    shutil.copy(BINARY, program)
    home.folder = home.user / "my settings"
    home.map_file, home.env["BYLEAVE_HOME"] = home.folder / "byleave.toml", str(home.folder)

    client = set_up(home, kind, has_sandbox, program)
    client.run({"cd": client.shell("cd src && touch first"), "next": client.shell("git commit --allow-empty -m Next")})

    assert (home.project / "src/first").exists()
    assert (home.project / ".git/COMMIT_EDITMSG").read_text() == "Next\n"


@pytest.mark.timeout(600)
def test_an_allowlist_of_opencodes_does_not_stop_the_ticket(home):
    opencode = set_up(home, Opencode)
    rules = {"permission": {"bash": {"*": "deny", "touch *": "allow"}}}
    save(home.user / ".config/opencode/opencode.json", rules | {"agent": {"build": rules}})

    result, _ = opencode.run({"listed": opencode.shell("touch listed"), "other": opencode.shell("mkdir other")})

    assert (home.project / "listed").exists() and not (home.project / "other").exists()
    assert "the deny rule `bash: *`" in result["other"]


@pytest.mark.timeout(600)
@pytest.mark.parametrize("kind", [Claude, Codex], ids=name_of)
def test_even_without_the_hook_the_exemption_lets_nothing_else_out(home, kind):
    client = set_up(home, kind, has_sandbox=True)
    if kind is Claude:
        settings = home.user / ".claude/settings.json"
        save(settings, json.loads(settings.read_text()) | {"hooks": {}, "permissions": {"allow": ["Bash"]}})
    else:
        os.remove(home.user / ".codex/hooks.json")
        client.flags += ["-c", "sandbox_workspace_write.exclude_slash_tmp=true"]

    outside = home.user / "escaped"
    endings = [f"; touch {outside}", f" || touch {outside}", f" $(touch {outside})", f" > {outside}"]
    steps = {ending: client.shell(f"{PROGRAM} exec 0123abcd{ending}") for ending in endings}
    results = client.run(steps | {"inside": client.shell("touch inside")})

    assert (home.project / "inside").exists(), results
    assert not outside.exists()
