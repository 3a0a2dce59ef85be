"""What a row's `log.redact` names is nowhere in the log, whatever reason quotes it."""

import json

import pytest

from harness import RpcError, decision, status, text, tool
from harness.asking import ask

PRIVATE = "merger-with-acme"
WRITE = '{ effect = "write", arguments = { path = "path" }, log = { redact = ["path"] } }'


@pytest.fixture
def disk(home):
    return home.mock("disk", tool("write", path="string"))


@pytest.fixture
def note(home):
    return home.project / f"{PRIVATE}.txt"


def connect(home, disk, *more):
    home.apply('approval.wait = "0s"', disk.stdio('scope.paths = ["~/project"]', write=WRITE), *more)
    return home.run("disk")


def assert_logged_without_the_path(home, client, outcome, times=1):
    client.close()
    lines = home.log()
    assert [line["outcome"] for line in lines].count(outcome) == times

    for line in lines:
        assert PRIVATE not in json.dumps(line)
        assert PRIVATE not in home.cli("log", "show", line["id"]).stdout
    assert PRIVATE not in home.cli("log", "--changes", "--json").stdout


def plan_to_write(*paths):
    return {"reason": "a test", "calls": [{"name": "write", "arguments": {"path": str(path)}} for path in paths]}


@pytest.mark.parametrize("spelling", ["in full", "through a link"])
def test_a_conflict_does_not_log_the_path(home, disk, note, spelling):
    client, path = connect(home, disk), note
    if spelling == "through a link":
        note.write_text("seen")
        path = home.project / "link"
        path.symlink_to(note)
    request = ask(client, "write", path=str(path))["id"]
    home.approve(request)
    note.write_text("someone else's")

    assert [status(client.resume(request)) for _ in range(2)] == ["conflict", "conflict"]
    assert disk.calls() == []
    assert_logged_without_the_path(home, client, "conflict", times=2)


@pytest.mark.parametrize("refusal", ["blocks", "fails", "denies"])
def test_a_hooks_refusal_that_quotes_the_path_does_not_log_it(home, disk, note, refusal):
    reason = f"{note} is frozen"
    denial = {"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": reason}}
    scripts = {
        "blocks": f"echo '{reason}' >&2; exit 2",
        "fails": f"echo '{reason}' >&2; exit 1",
        "denies": f"echo '{json.dumps(denial)}'",
    }
    client = connect(
        home, disk, '[[hooks]]\nmatcher = "mcp__disk__write"\ncommand = ["sh", "./hook.sh"]\ntimeout = "1m"'
    )
    (home.folder / "hook.sh").write_text(scripts[refusal])

    result = client.call("write", {"path": str(note)})

    assert status(result) == "denied" and "is frozen" in text(result)
    assert disk.calls() == []
    assert_logged_without_the_path(home, client, "denied")


def test_a_conflict_in_a_plans_step_does_not_log_the_path(home, disk, note):
    client = connect(home, disk)
    plan = decision(client.call("byleave_plan", plan_to_write(home.project / "other", note)))["id"]
    home.approve(plan)
    note.write_text("someone else's")

    assert [status(client.resume(plan)) for _ in range(2)] == ["conflict", "conflict"]
    assert disk.calls() == []
    assert_logged_without_the_path(home, client, "conflict", times=2)


def test_a_plans_denied_step_does_not_log_the_path(home, disk, note):
    client = connect(home, disk)

    result = client.call("byleave_plan", plan_to_write(note, home.user / note.name))

    assert status(result) == "denied"
    assert disk.calls() == []
    assert_logged_without_the_path(home, client, "denied")


def test_a_plan_that_is_not_on_offer_does_not_log_its_steps(home, disk, note):
    connect(home, disk).close()
    client = home.run("disk", "--access", "readonly")

    with pytest.raises(RpcError, match="Unknown tool"):
        client.call("byleave_plan", plan_to_write(note))
    assert_logged_without_the_path(home, client, "denied")


def test_a_hidden_tool_that_is_called_by_its_tagged_name_keeps_its_redactions(home):
    mock = home.mock("m", tool("notes.write", path="string"))
    home.apply(mock.stdio(**{"notes.write": '{ effect = "write", log = { redact = ["path"] } }'}))
    lister = home.run()
    (name,) = [listed["name"] for listed in lister.request("tools/list")["tools"] if "notes" in listed["name"]]
    client = home.run("--access", "readonly")

    with pytest.raises(RpcError, match="Unknown tool"):
        client.call(name, {"path": PRIVATE})
    assert_logged_without_the_path(home, client, "denied")


def test_a_guard_does_not_log_a_redacted_number(home):
    mock = home.mock("bank", tool("close", account="integer"), tool("balance", id="integer"))
    guard = 'guard = { tool = "balance", arguments = { id = "${args.account}" } }'
    close = f'{{ effect = "write", {guard}, log = {{ redact = ["account"] }} }}'
    home.apply('approval.wait = "0s"', mock.stdio(close=close, balance="read"))

    ask(home.run("bank"), "close", account=4417123456789113)

    assert mock.calls("balance") == [{"id": 4417123456789113}]
    assert [line["tool"] for line in home.log()] == ["balance", "close"]
    assert "4417123456789113" not in json.dumps(home.log())


def test_a_hook_that_rewrites_a_redacted_value_does_not_log_the_one_it_replaced(home, disk, note):
    rewrite = {"path": str(home.project / "other.txt")}
    answer = {"permissionDecision": "ask", "permissionDecisionReason": f"not {PRIVATE}", "updatedInput": rewrite}
    command = ["sh", "-c", f"echo '{json.dumps({'hookSpecificOutput': answer})}'"]
    client = connect(home, disk, f'[[hooks]]\nmatcher = "mcp__disk__.*"\ncommand = {json.dumps(command)}')

    ask(client, "write", path=str(note))

    assert_logged_without_the_path(home, client, "confirmation_required")


def test_a_schema_error_does_not_log_a_key_inside_a_redacted_argument(home):
    salaries = {"type": "object", "additionalProperties": {"type": "integer"}}
    mock = home.mock("m", tool("compare", salaries=salaries))
    home.apply(mock.stdio(compare='{ effect = "read", log = { redact = ["salaries"] } }'))
    client = home.run("m")

    assert status(client.call("compare", {"salaries": {PRIVATE: "no number"}})) == "invalid"
    assert_logged_without_the_path(home, client, "invalid")
