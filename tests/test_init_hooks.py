"""`byleave init --hooks`: the mode that it proposes, the rules that it takes over, and each client's exemption."""

import json
import shutil
import subprocess
import tomllib
from pathlib import Path

from probe import NO_NAMESPACES
from test_init import BOM, as_json, files_outside_byleave, init, save

from harness import BINARY, OWNER, PASSPHRASE
from harness.setting_up import Conversation

PROGRAM = str(Path(BINARY).resolve())
SIGN_IN = ["--as", OWNER, "--passphrase-stdin"]


def map_of(home):
    return tomllib.loads(home.map_file.read_text().removeprefix(BOM))


def run(home, *command):
    options = {"env": home.env, "cwd": home.project, "capture_output": True, "text": True, "timeout": 120}
    return subprocess.run(command, input=PASSPHRASE + "\n", **options)


def init_at_terminal(home, answers):
    """Agrees to every question but those that `answers` has a part of. Returns all that was shown."""

    def answer(question):
        return next((answer for part, answer in answers.items() if part in question), "y")

    done = Conversation(home, "init", "--hooks", answer=answer)
    assert done.code == 0, done.shown
    return done.shown


def test_a_new_map_is_contained_where_the_machine_can_hold_it(home):
    (home.user / ".claude").mkdir()
    save(home.project / "package.json", "{}")

    shown = init(home, "--hooks").stdout
    assert 'With work = "contained"' in shown and "can send what it likes" in shown
    assert map_of(home)["servers"]["builtin"] == {"work": "contained", "scope": {"paths": ["${project}"]}}
    assert "cannot be held" not in home.cli("check").stdout

    elsewhere = run(home, *NO_NAMESPACES, BINARY, "check")
    assert '`work = "contained"` cannot be held on this machine' in elsewhere.stdout


def test_elsewhere_it_is_left_to_the_client_and_init_says_why(home):
    (home.user / ".claude").mkdir()

    done = run(home, *NO_NAMESPACES, BINARY, "init", "--hooks", "--yes", *SIGN_IN)
    assert done.returncode == 0 and "cannot be contained here" in done.stdout and "namespace" in done.stdout
    assert map_of(home)["servers"]["builtin"]["work"] == "client"


def test_a_binary_that_a_contained_command_could_replace_is_not_trusted_to_contain(home):
    (home.user / ".claude").mkdir()
    copy = home.project / "node_modules/.bin/byleave"
    copy.parent.mkdir(parents=True)
    shutil.copy(BINARY, copy)

    assert "byleave is inside this project" in run(home, copy, "init", "--hooks", "--yes", *SIGN_IN).stdout
    assert map_of(home)["servers"]["builtin"]["work"] == "client"


def test_a_path_that_no_client_would_exempt_is_warned_of(home):
    (home.user / ".codex").mkdir()
    copy = shutil.copy(BINARY, home.user / "my byleave")

    assert "path needs quotes" in run(home, copy, "init", "--hooks", "--yes", *SIGN_IN).stderr


def test_an_existing_maps_mode_changes_only_when_it_is_named(home):
    (home.user / ".claude").mkdir()
    typed = f'{BOM}# é\r\n[servers.builtin]\r\nwork = "ask"  # for now\r\nscope = {{ paths = ["~/project"] }}\r\n'
    save(home.map_file, typed)
    home.apply()

    assert "byleave init --work contained" in init(home, "--hooks").stdout
    assert home.map_file.read_bytes().decode() == typed

    init(home, "--work", "client")
    assert home.map_file.read_bytes().decode() == typed.replace('"ask"', '"client"')
    assert json.loads(home.cli("check", "--json").stdout)["applied"]


def test_a_person_is_offered_another_mode_and_the_projects_registries(home):
    (home.user / ".claude").mkdir()
    save(home.project / "Cargo.toml", "")
    home.apply("servers = {}")

    init_at_terminal(home, {"Use work": "n"})
    assert home.map_file.read_text() == "servers = {}"

    assert "can send what it likes" in init_at_terminal(home, {})
    builtin = map_of(home)["servers"]["builtin"]
    assert (builtin["work"], builtin["reach"]) == ("contained", ["index.crates.io", "static.crates.io"])


def test_the_users_allow_rules_are_taken_over(home):
    kept = ["Bash(npm test:*)", "WebFetch(domain:docs.rs)", "Read(~/notes/**)"]
    left = ["Bash", "Bash(*)", "Read", "Read(/here)", "Bash(broken", "mcp__files", "WebSearch"]
    save(home.user / ".claude/settings.json", json.dumps({"permissions": {"allow": kept + left}}))
    save(home.project / ".claude/settings.json", json.dumps({"permissions": {"allow": ["Bash(from-project)"]}}))
    save(home.user / ".codex/rules/default.rules", 'prefix_rule(["go", ["vet", "test"]])\nprefix_rule(["x"], "prompt")')
    save(home.user / ".gemini/settings.json", json.dumps({"tools": {"allowed": ["run_shell_command(go vet)"]}}))
    opencode = {"permission": {"bash": {"*": "allow", "make *": "allow", "y": "ask"}}}
    save(home.user / ".config/opencode/opencode.json", json.dumps(opencode))

    init(home, "--work", "ask")
    assert map_of(home)["permissions"]["allow"] == [*kept, "Bash(go vet *)", "Bash(go test *)", "Bash(make *)"]
    home.cli("explain", "builtin", "Bash", '{"command": "go test ./..."}')


def test_each_client_gets_its_exemption_and_undo_leaves_no_trace(home):
    settings = save(home.user / ".claude/settings.json", '{"sandbox": {"excludedCommands": ["docker *"]}}')
    for folder in [".codex", ".gemini", ".config/opencode"]:
        (home.user / folder).mkdir(parents=True)
    before = files_outside_byleave(home)

    hooked = json.loads(init(home, "--hooks", "--json").stdout)["hooked"]
    assert [client["agent"] for client in hooked] == ["claude-code", "codex", "gemini", "opencode"]
    assert as_json(settings)["sandbox"] == {"excludedCommands": ["docker *", f"{PROGRAM} exec *"]}
    own_files = [".codex/rules/byleave.rules", ".gemini/policies/byleave.toml", ".config/opencode/plugins/byleave.js"]
    assert all(PROGRAM in (home.user / name).read_text() for name in own_files)
    assert "No client's file was changed" in init(home, "--hooks").stdout

    home.cli("init", "--undo")
    assert files_outside_byleave(home) == before
    assert not any((home.user / name).parent.exists() for name in own_files)


def test_someone_who_has_the_hook_gets_the_exemption_and_keeps_later_edits(home):
    hook = {"hooks": [{"type": "command", "command": f"{PROGRAM} hook || exit 2"}]}
    settings = save(home.user / ".claude/settings.json", json.dumps({"hooks": {"PreToolUse": [hook]}}))
    (home.user / ".codex").mkdir()
    init(home, "--hooks")

    save(settings, json.dumps(as_json(settings) | {"theme": "dark"}))
    rules = home.user / ".codex/rules/byleave.rules"
    save(rules, rules.read_text() + 'prefix_rule(["mine"])\n')

    assert "remove it yourself" in home.cli("init", "--undo", code=1).stderr
    emptied = {"sandbox": {"excludedCommands": []}, "permissions": {"allow": []}}
    assert as_json(settings) == {"hooks": {"PreToolUse": [hook]}, "theme": "dark"} | emptied
    assert "mine" in rules.read_text()
