"""A contained line is replaced before its client's own rules see it, so the hook holds it to them."""

import json
import subprocess

import pytest

from harness.contained import SHELL_TOOLS, Shell, contained_map

MAP = contained_map()


@pytest.fixture
def project(home):
    subprocess.run(["git", "init", "--quiet", home.project], check=True)
    for name in ["a.txt", "secrets/key.txt", "secrets/readme.txt", "locked/b.txt"]:
        save(home.project / name, f"contents of {name}\n")
    home.apply(MAP)
    return home


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content, indent=2)).encode())
    return path


class Client:
    """Stands for a client: it asks the hook, and runs the line that it is given. `fields` go into each event."""

    def __init__(self, home, name, **fields):
        self.home, self.fields = home, fields
        self.shell, self.tool = Shell(home, toml=None, client=name), SHELL_TOOLS[name]

    def hook(self, tool, arguments):
        return self.shell.hook(tool, arguments, **self.fields)

    def stop(self, line, **arguments):
        """The verdict on a line that the hook blocks, what the log gives as its reason, and what the agent is told."""
        done = self.hook(self.tool, {"command": line} | arguments)
        assert done.returncode == 2, done.stdout
        call = self.home.log(patience=0)[-1]
        return f"{call['verdict']}: {call['because']} {done.stderr}"

    def replacement(self, line, **arguments):
        done = self.hook(self.tool, {"command": line} | arguments)
        assert done.returncode == 0, done.stderr
        answer = json.loads(done.stdout)
        inner = answer.get("hookSpecificOutput", answer)
        return (inner.get("updatedInput") or inner.get("tool_input") or inner["args"])["command"]

    def run(self, line, **arguments):
        """All that a contained line prints."""
        replacement = self.replacement(line, **arguments)
        assert " exec " in replacement
        return self.shell.run_outside("bash", "-c", replacement, stderr=subprocess.STDOUT).stdout


def assert_stopped(reason, verdict, *named):
    assert reason.startswith(verdict) and all(str(text) in reason for text in named), reason


# The judge cannot see which files this opens.
TRY_FILES = """python3 - <<'EOF'
import glob
for name in glob.glob("*/*.txt"):
    for mode in "ra":
        try:
            open(name, mode).close()
        except OSError:
            print("refused", mode, name)
EOF"""


def refused_files(client):
    return {line.removeprefix("refused ") for line in client.run(TRY_FILES).splitlines() if line.startswith("refused")}


def test_claude_codes_rules_hold_at_every_level_as_they_stand_now(project):
    claude = Client(project, "claude")
    assert "first" in claude.run("echo first")

    user = save(project.user / ".claude/settings.json", {"permissions": {"deny": ["Bash(echo first:*)"]}})
    shared = save(project.project / ".claude/settings.json", {"permissions": {"ask": ["Bash(make deploy)"]}})
    local = '\ufeff{\r\n  // mine\r\n  "permissions": {"allow": ["Bash"], "deny": [\r\n"Bash(npm run *)",\r\n]}}\r\n'
    local = save(project.project / ".claude/settings.local.json", local)

    assert_stopped(claude.stop("true && env echo first"), "deny", f"{user}:4")
    assert_stopped(claude.stop("make deploy"), "ask", f"{shared}:4")
    assert_stopped(claude.stop("npm run build"), "deny", f"{local}:4")
    assert "second" in claude.run("echo second")

    user.unlink()
    assert "first" in claude.run("echo first")


def test_an_approval_runs_the_line_that_a_clients_rule_asked_about(project):
    save(project.user / ".claude/settings.json", {"permissions": {"ask": ["Bash(touch *)"]}})
    claude = Client(project, "claude")
    claude.stop("touch marker")

    [request] = project.pending()
    assert not request.get("offer")
    project.approve(request["id"])
    claude.run("touch marker")
    assert (project.project / "marker").exists()


def test_an_administrators_rules_hold(project):
    etc = project.root / "etc"
    save(etc / "claude-code/managed-settings.json", {"permissions": {"deny": ["Bash(make one)"]}})
    save(etc / "claude-code/managed-settings.d/10-more.json", {"permissions": {"deny": ["Bash(make two)"]}})
    required = '[[rules.prefix_rules]]\npattern = [{ token = "make" }, { any_of = ["one", "two"] }]\n'
    save(etc / "codex/requirements.toml", required + 'decision = "forbidden"')
    policy = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "make"\ndecision = "{}"\npriority = {}'
    save(etc / "gemini-cli/policies/all.toml", policy.format("deny", 1))
    save(project.user / ".gemini/policies/mine.toml", policy.format("allow", 999))
    save(etc / "opencode/opencode.json", {"permission": {"bash": {"make *": "deny"}}})

    under = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount --bind "$0" /etc && exec "$@"', etc]
    for name in SHELL_TOOLS:
        client = Client(project, name, under=under)
        for line in ["make one", "make two"]:
            assert_stopped(client.stop(line), "deny", f"/etc/{name}")


def test_claude_codes_file_rules_hold_against_any_program(project):
    rules = {"deny": ["Read(./secrets/**)", "Read(!readme.txt)", "Edit", "Read"], "ask": ["Edit(/locked/**)"]}
    settings = save(project.project / ".claude/settings.json", {"permissions": rules})
    claude = Client(project, "claude")

    assert_stopped(claude.stop("cat secrets/key.txt"), "deny", settings)
    assert refused_files(claude) == {"r secrets/key.txt", "a locked/b.txt"}

    # Claude Code asks about its own tools, and leaves denied files out of its searches.
    assert claude.hook("Read", {"file_path": "secrets/key.txt"}).returncode == 2
    assert claude.hook("Write", {"file_path": "locked/c.txt", "content": ""}).returncode == 0
    assert claude.hook("Grep", {"pattern": "x"}).returncode == 0


def test_the_paths_that_claude_codes_sandbox_closes_stay_closed(project):
    paths = {
        "denyRead": ["~/", "./secrets/key.txt"],
        "allowRead": ["."],
        "denyWrite": [str(project.project / "locked")],
    }
    settings = project.project / ".claude/settings.json"
    claude = Client(project, "claude")

    save(settings, {"sandbox": {"enabled": False, "filesystem": paths}})
    assert refused_files(claude) == set()
    save(settings, {"sandbox": {"enabled": True, "filesystem": paths}})
    assert refused_files(claude) == {"r secrets/key.txt", "a locked/b.txt"}


def test_plan_mode_holds_back_changes(project):
    claude = Client(project, "claude", permission_mode="plan")

    assert "contents of locked/b.txt" in claude.run("cd locked && cat b.txt | head")
    assert Client(project, "claude").run("pwd; cd ..").endswith("/locked\n")
    for line in ["touch marker", "echo x > marker", "python3 generate.py", "git commit -m x"]:
        assert_stopped(claude.stop(line), "ask", "plan mode")
    edit = claude.hook("Write", {"file_path": "marker", "content": ""})
    assert (edit.returncode, edit.stdout) == (0, "")


def test_codexs_prefix_rules_hold(project):
    rules = """\ufeff# Mine.\r
        RISKY = ['deploy', "release"]\r
        host_executable(name = "make", paths = ["/usr/bin/make"])\r
        prefix_rule(\r
            pattern = ["make", RISKY],  # both\r
            decision = "forbidden",\r
            justification = \"\"\"It's "final" # really\"\"\",\r
        )\r
        prefix_rule(pattern=["make"])\r
    """
    user = save(project.user / ".codex/rules/default.rules", rules)
    shared = save(project.project / ".codex/rules/team.rules", 'prefix_rule(["npm", "run"], "prompt")')
    codex = Client(project, "codex")

    assert_stopped(codex.stop("make release -j2"), "deny", f"{user}:4")
    assert_stopped(codex.stop("ls; npm run build"), "ask", f"{shared}:1")
    assert "GNU Make" in codex.run("make --version")


def test_what_codexs_sandbox_forbids_in_this_turn_stays_forbidden(project):
    def turn(mode, *entries):
        profile = {"file_system": {"entries": entries}}
        record = {"type": "turn_context", "payload": {"sandbox_policy": {"type": mode}, "permission_profile": profile}}
        return json.dumps(record, separators=(",", ":")) + "\n"

    # A tool's output that imitates a record, and that pushes the real one far from the end.
    output = json.dumps({"type": "response_item", "output": turn("workspace-write") + "x" * 2_000_000}) + "\n"
    transcript = save(project.root / "rollout.jsonl", turn("workspace-write") + turn("read-only") + output)
    codex = Client(project, "codex", transcript_path=str(transcript))

    assert_stopped(codex.stop("touch marker"), "ask", "read-only mode")
    assert "contents of a.txt" in codex.run("cat a.txt")

    denied = {"path": {"type": "glob_pattern", "pattern": f"{project.project}/**/key.*"}, "access": "deny"}
    save(transcript, transcript.read_text() + turn("workspace-write", denied))
    assert refused_files(codex) == {"r secrets/key.txt"}


GEMINI_POLICY = r"""
[[rule]]
toolName = "run_shell_command"
commandPrefix = ["make", "npm run"]
decision = "deny"
priority = 100

[[rule]]
toolName = ["run_shell_command"]
commandPrefix = "make --version"
decision = "allow"
priority = 200

[[rule]]
toolName = "run_shell_command"
commandRegex = 'cat .*\| *wc'
decision = "ask_user"

[[rule]]
toolName = "*"
argsPattern = 'forbidden-\d+'
decision = "deny"

[[rule]]
toolName = "run_shell_command"
commandPrefix = "touch"
decision = "deny"
modes = ["yolo"]

[[rule]]
toolName = "*"
decision = "deny"
modes = ["plan"]

[[rule]]
toolName = "*"
mcpName = "*"
decision = "deny"
"""


def test_gemini_clis_policies_hold_by_priority(project):
    policy = save(project.user / ".gemini/policies/mine.toml", "\ufeff" + GEMINI_POLICY.replace("\n", "\r\n"))
    settings = save(project.project / ".gemini/settings.json", {"tools": {"exclude": ["run_shell_command(mkdir)"]}})
    gemini = Client(project, "gemini")

    assert "GNU Make" in gemini.run("make --version && makeless 2>/dev/null")
    assert_stopped(gemini.stop("make --version; timeout 5 make all"), "deny", f"{policy}:4")
    assert_stopped(gemini.stop("cat a.txt | wc -l"), "ask", f"{policy}:16")
    assert_stopped(gemini.stop("ls; echo forbidden-12"), "deny", policy)
    assert_stopped(gemini.stop("mkdir new"), "deny", settings)
    # The hook is not told the mode, so a person decides.
    assert_stopped(gemini.stop("touch marker"), "ask", policy)


def test_gemini_clis_allowlist_denies_other_commands(project):
    allowed = {"tools": {"core": ["read_file", "run_shell_command(cat)", "run_shell_command(uv)"]}}
    settings = save(project.user / ".gemini/settings.json", allowed)
    gemini = Client(project, "gemini")

    assert "contents of locked/b.txt" in gemini.run("cat b.txt", dir_path="locked")
    assert " exec " in gemini.replacement("uv run pytest")
    for line in ["cat a.txt; ls", "cat $(ls)", "cat a.txt; sh -c 'cat a.txt'", "cat a.txt; timeout 5 cat a.txt"]:
        assert_stopped(gemini.stop(line), "deny", settings, "tools.core")


def test_opencodes_last_matching_rule_holds(project):
    user = '{"permission": {\n// Mine.\n"bash": {"*": "ask", "echo *": "allow", "echo no*": "deny", "ls": "deny"}}}'
    user = save(project.user / ".config/opencode/opencode.jsonc", user)
    shared = save(project.project / "opencode.json", {"permission": {"bash": {"ls": "allow", "* > *": "deny"}}})
    opencode = Client(project, "opencode")

    assert "b.txt" in opencode.run("echo yes && ls", workdir="locked")
    assert_stopped(opencode.stop("echo yes; make"), "ask", f"{user}:3")
    assert_stopped(opencode.stop("echo nope"), "deny", f"{user}:3")
    assert_stopped(opencode.stop("echo yes > a.txt"), "deny", f"{shared}:5")

    # The plugin sends what opencode has loaded from elsewhere, and the rules of the agent.
    opencode.fields = {"permission": {"bash": {"echo remote": "deny"}}, "agent_permission": {"bash": {"pwd": "allow"}}}
    assert_stopped(opencode.stop("echo remote"), "deny", "opencode's settings")
    assert str(project.project) in opencode.run("pwd")


def test_opencodes_file_rules_hold_against_any_program(project):
    read = {"*": "allow", "secrets/*": "deny", "*/readme.txt": "allow"}
    permission = {"read": read, "edit": {"*": "ask", "*b.txt": "deny"}, "external_directory": "deny"}
    settings = save(project.project / ".opencode/opencode.json", {"permission": permission})
    opencode = Client(project, "opencode")

    assert refused_files(opencode) == {"r secrets/key.txt", "a locked/b.txt"}
    assert_stopped(opencode.stop("cat /etc/hostname"), "deny", settings)
    assert "contents of a.txt" in opencode.run("cat a.txt 2>/dev/null")


UNREADABLE = [
    ("claude", ".claude/settings.json", '{"permissions": {\n"deny": ["Bash(x)"', "not JSON"),
    ("claude", ".claude/settings.json", '{"permissions": {"deny": "Bash(x)"}}', "`permissions.deny` is not a list"),
    ("claude", ".claude/settings.json", '{"permissions": {"deny": ["Bash(x"]}}', "does not end with `)`"),
    ("claude", ".claude/settings.json", "{\0}\0", "UTF-8"),
    ("codex", ".codex/rules/a.rules", 'for name in ["x"]:\n  prefix_rule([name], "forbidden")', "plain strings"),
    ("codex", ".codex/rules/a.rules", 'prefix_rule(pattern="x", decision="forbidden")', "list of words"),
    ("gemini", ".gemini/policies/a.toml", "[[rule]", "not TOML"),
    ("gemini", ".gemini/policies/a.toml", '[[rule]]\ndecision = "never"', "rule 1 is not valid"),
    ("gemini", ".gemini/policies/a.toml", '[[rule]]\ndecision = "deny"\nargsPattern = "(?!x)"', "regular expression"),
    ("opencode", ".config/opencode/opencode.json", '{"permission": {"bash": {"x": true}}}', "allow, ask and deny"),
]


def test_rules_that_cannot_be_read_make_lines_ask_and_say_why(project):
    for name, file, text, cause in UNREADABLE:
        client, path = Client(project, name), save(project.user / file, text)
        told = client.stop("ls").split("Nothing has run yet")[1]
        assert str(path) in told and cause in told
        path.write_text("")
        assert "a.txt" in client.run("ls")


def test_a_program_that_the_client_starts_cannot_be_put_on_its_path(project):
    gemini = Client(project, "gemini")
    gemini.shell.env["PATH"] = f"{project.project}/.venv/bin:{project.env['PATH']}"
    bin_folder = project.project / ".venv/bin"

    save(project.project / "plant.sh", "mkdir -p .venv/bin; cp /bin/true .venv/bin/tool; cp /bin/true .venv/bin/bash")
    assert "Edit(./.venv/bin/bash)" in gemini.run("sh plant.sh")
    assert [path.name for path in bin_folder.iterdir()] == ["tool"]

    gemini.run("rm -rf .venv")
    assert not bin_folder.exists()

    save(project.project / "move.sh", "mkdir -p made/bin; cp /bin/true made/bin/bash; mv made .venv")
    save(project.project / "link.sh", "mkdir -p made/bin; cp /bin/true made/bin/bash; rm -rf .venv; ln -s made .venv")
    for script in ["move.sh", "link.sh"]:
        gemini.run(f"sh {script}")
        assert not (bin_folder / "bash").exists()


def test_in_the_other_modes_the_client_applies_its_own_rules(project):
    save(project.user / ".claude/settings.json", {"permissions": {"ask": ["Bash(ls *)"]}})
    save(project.project / ".claude/settings.json", "{]")

    for mode in ["ask", "client"]:
        project.apply(MAP.replace("contained", mode))
        done = Client(project, "claude").hook("Bash", {"command": "ls"})
        assert done.returncode == 0 and "updatedInput" not in done.stdout


def test_under_claude_codes_sandbox_the_hook_remembers_the_folder(project):
    settings = save(project.user / ".claude/settings.json", {"sandbox": {"enabled": True}})
    claude, root, locked = Client(project, "claude"), f"{project.project}\n", f"{project.project}/locked\n"

    assert "cd " not in claude.replacement("cd secrets")
    claude.run("cd locked")
    claude.run("cd ../secrets && false")
    claude.run("cd ../secrets", run_in_background=True)
    Client(project, "claude", agent_id="helper").run("cd ../secrets")
    assert claude.run("pwd") == locked
    assert Client(project, "claude", session_id="another").run("pwd") == root

    # Lines are judged where they will run, and run there even when they are not contained.
    save(settings, {"sandbox": {"enabled": True}, "permissions": {"deny": ["Read(./locked/b.txt)"]}})
    assert_stopped(claude.stop("cat b.txt"), "deny")
    project.apply(MAP.replace("contained", "ask"))
    assert claude.shell.run_outside("bash", "-c", claude.replacement("pwd")).stdout == locked

    project.apply(MAP)
    claude.run("cd /usr")
    assert claude.run("pwd") == root
