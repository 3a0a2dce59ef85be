"""A deny rule that has been saved but not applied outlasts a mistake in its file, and an editor's way of saving."""

import concurrent.futures
import contextlib
import itertools
import json
import subprocess
import time

import pytest

from harness import status, tool, until

DENY_RULES = 'deny = ["Bash(make deploy)", "mcp__s__look(n:2)"]\n'
MISTAKES = {
    "syntax": b"ask = [\n",
    "unknown key": b"dney = []\n",
    "encoding": b"# caf\xe9\n",
}
# byleave waits for a second after a map has got shorter or gone. A save that takes longer than this proves nothing.
LONGEST_SAVE = 0.8


@pytest.fixture
def mock(home):
    """The applied map allows every call that these tests make, and ends in its `[permissions]` table."""
    mock = home.mock("s", tool("look", n="integer", attempt="integer"))
    home.apply('approval.wait = "0s"', mock.stdio(look="read"), '[permissions]\nallow = ["Bash(make *)"]\n')
    return mock


def save(file, content):
    """Replaces the file in one step."""
    draft = file.with_name("draft")
    draft.write_bytes(content)
    draft.replace(file)


def save_deny_rules(home):
    content = home.map_file.read_bytes() + DENY_RULES.encode()
    save(home.map_file, content)
    return content


def shell_event(home, line):
    event = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": line}}
    return json.dumps(event | {"cwd": str(home.project)})


def hook_verdict(home, line="make deploy"):
    done = home.cli("hook", stdin=shell_event(home, line), code=None)
    if done.returncode == 0:
        return json.loads(done.stdout)["hookSpecificOutput"]["permissionDecision"]

    assert "Bash(make deploy)" in done.stderr
    return "deny"


def explain_verdict(home):
    return json.loads(home.cli("explain", "s", "look", '{"n": 2}', "--json", code=None).stdout)["outcome"]


def run_verdict(home, n=2):
    client = home.run("s")
    result = client.call("look", {"n": n})
    client.close()
    return {None: "allow", "denied": "deny"}[status(result)]


each_process = pytest.mark.parametrize(
    "verdict", [hook_verdict, explain_verdict, run_verdict], ids=["hook", "explain", "run"]
)


@each_process
def test_a_rule_that_any_process_has_seen_outlasts_a_toml_error(home, mock, verdict):
    narrowed = save_deny_rules(home)
    assert verdict(home) == "deny"

    save(home.map_file, narrowed + MISTAKES["syntax"])

    assert (hook_verdict(home), run_verdict(home)) == ("deny", "deny")
    assert (hook_verdict(home, "make test"), run_verdict(home, n=1)) == ("allow", "allow")
    assert mock.calls() == [{"n": 1}]


@pytest.mark.parametrize("mistake", ["unknown key", "encoding"])
def test_a_rule_in_a_projects_file_outlasts_any_mistake(home, mock, mistake):
    file, narrowed = home.project / ".byleave.toml", f"[permissions]\n{DENY_RULES}".encode()
    save(file, narrowed)
    assert hook_verdict(home) == "deny"

    save(file, narrowed + MISTAKES[mistake])

    assert (hook_verdict(home), run_verdict(home)) == ("deny", "deny")
    assert mock.calls() == []


@each_process
def test_a_rule_that_was_taken_out_again_does_not_come_back_with_a_toml_error(home, mock, verdict):
    applied = home.map_file.read_bytes()
    save_deny_rules(home)
    assert verdict(home) == "deny"
    save(home.map_file, applied)
    assert verdict(home) == "allow"

    save(home.map_file, applied + MISTAKES["syntax"])

    received_before = len(mock.calls())
    assert (hook_verdict(home), run_verdict(home)) == ("allow", "allow")
    assert mock.calls()[received_before:] == [{"n": 2}]


def truncate(file):
    file.write_bytes(b"")


def rename_away(file):
    file.replace(file.with_name("byleave.toml~"))


def write_half(file):
    """What has been written so far is a good map, without its rules."""
    file.write_text(file.read_text().split("[permissions]")[0])


each_editor = pytest.mark.parametrize("begin_save", [truncate, rename_away, write_half])


def during_a_save(home, begin_save, act):
    """Calls `act` in the middle of a save, and returns its result, or None if a busy machine made the save too slow."""
    content, began = home.map_file.read_bytes(), time.monotonic()
    begin_save(home.map_file)
    result = act()
    home.map_file.write_bytes(content)

    return result if time.monotonic() - began < LONGEST_SAVE else None


@each_editor
def test_calls_go_on_and_a_rule_holds_while_an_editor_saves_the_map(home, mock, begin_save):
    save_deny_rules(home)
    client, attempts = home.run("s"), itertools.count()
    assert status(client.call("look", {"n": 1})) is None

    def make_calls():
        attempt = next(attempts)
        calls = [client.start_call("look", {"n": n, "attempt": attempt}) for n in (1, 2)]
        concurrent.futures.wait(calls, timeout=0.3)
        return attempt, calls

    attempt, calls = until(lambda: during_a_save(home, begin_save, make_calls))

    assert [status(call.result(60)) for call in calls] == [None, "denied"]
    assert [call["n"] for call in mock.calls() if call.get("attempt") == attempt] == [1]


@each_editor
def test_a_rule_holds_for_a_hook_that_starts_while_an_editor_saves_the_map(home, mock, begin_save):
    save_deny_rules(home)
    assert hook_verdict(home) == "deny"

    def start_hook():
        hook = home.spawn("hook", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        hook.stdin.write(shell_event(home, "make deploy"))
        hook.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            hook.wait(0.4)
        return hook

    hook = until(lambda: during_a_save(home, begin_save, start_hook))

    assert hook.wait(60) == 2
    assert "Bash(make deploy)" in hook.stderr.read()
