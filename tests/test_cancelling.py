"""A cancelled call has one line in the log, and costs other calls nothing."""

import collections
import json
import random
import time

import pytest

from harness import decision, status, text, tool, until

AT_ONCE = 'approval.wait = "0s"'
ALLOWED_WRITE = '{ effect = "write", mode = "allow" }'


def cancel(client, call):
    client.notify("notifications/cancelled", {"requestId": call.id})


def wait_until_taken_up(client):
    """Requests are taken up in order, and this one passes the gate too."""
    client.tools()


def cancel_a_write(home, client, mock, n):
    call = client.start_call("hang", {"n": n})
    until(lambda: {"n": n} in mock.calls("hang"))
    cancel(client, call)
    until(lambda: len(mock.received("notifications/cancelled")) > n)


def lose_an_outcome(home, client, mock, n):
    assert status(client.call("garble", {"n": n})) == "outcome_unknown"


def run_an_approved_write(home, client, mock, n):
    request = decision(client.call("save", {"n": n}))["id"]
    home.approve(request)
    assert status(client.resume(request)) is None


@pytest.mark.parametrize("disturb", [cancel_a_write, lose_an_outcome, run_an_approved_write])
def test_a_hook_runs_once_whatever_another_agents_changes_do_meanwhile(home, disturb):
    tools = [
        tool("look"),
        tool("hang", "time.sleep(600)", n="integer"),
        tool("garble", "return {'content': 7}", n="integer"),
        tool("save", n="integer"),
    ]
    mock = home.mock("m", *tools)
    runs, go = home.root / "runs", home.root / "go"
    script = f"echo run >> {runs}; until [ -e {go} ]; do sleep 0.02; done"
    hook = f'[[hooks]]\nmatcher = "mcp__m__look"\ncommand = {json.dumps(["sh", "-c", script])}\ntimeout = "4m"'
    home.apply(AT_ONCE, mock.stdio(look="read", hang=ALLOWED_WRITE, garble=ALLOWED_WRITE, save="write"), hook)
    home.pair("reader", "m")
    home.pair("writer", "m", grants=["m:write"])
    reader, writer = home.run("m", "--agent", "reader"), home.run("m", "--agent", "writer")

    hooked = reader.start_call("look")
    until(runs.exists)
    for n in range(3):
        disturb(home, writer, mock, n)
    go.touch()

    assert status(hooked.result(60)) is None
    assert mock.calls("look") == [{}]
    assert runs.read_text() == "run\n"


def test_the_cancelled_repeat_of_a_change_that_was_cut_off_is_logged(home):
    mock = home.mock("m", tool("change", "time.sleep(600)"))
    home.apply(AT_ONCE, mock.stdio(change=ALLOWED_WRITE))
    killed = home.run("m")
    killed.start_call("change")
    until(mock.calls)
    killed.process.kill()
    killed.process.wait()

    client = home.run("m")
    client.tools()
    repeat = client.start_call("change")
    wait_until_taken_up(client)
    cancel(client, repeat)
    client.close()

    outcomes = [line["outcome"] for line in home.log(patience=0)]
    assert outcomes in (["outcome_unknown", "cancelled"], ["outcome_unknown", "confirmation_required"])
    assert mock.calls() == [{}]


def test_each_call_that_is_cancelled_early_has_exactly_one_line(home):
    rows = {"look": "read", "save": ALLOWED_WRITE, "post": "send", "hooked": "read", "refused": "read"}
    mock = home.mock("m", *(tool(name, "time.sleep(0.01)\nreturn 'ok'", n="integer") for name in rows))
    rules = 'permissions.deny = [{ tool = "mcp__m__refused", when = "args.n >= 0" }]\napproval.max_pending = 200'
    hook = '[[hooks]]\nmatcher = "mcp__m__hooked"\ncommand = ["sh", "-c", "sleep 0.01"]\ntimeout = "4m"'
    home.apply(AT_ONCE, rules, mock.stdio(**rows), hook)
    client, dice, taken_up = home.run("m"), random.Random(13), set()

    for first in range(0, 200, 5):
        numbers = range(first, first + 5)
        calls = [client.start_call(dice.choice(list(rows)), {"n": n}) for n in numbers]
        # The others may be cancelled before the gate has seen them, and then they need no line.
        if dice.random() < 0.7:
            wait_until_taken_up(client)
            taken_up.update(numbers)

        for call in calls:
            time.sleep(dice.uniform(0, 0.05) ** 2)
            cancel(client, call)

    assert text(client.call("look", {"n": -1})) == "ok"
    client.close()

    lines = collections.Counter(line["arguments"]["n"] for line in home.log(patience=0))
    received = {call["n"] for call in mock.calls()}
    assert (taken_up | received) - lines.keys() == set()
    assert [n for n, count in lines.items() if count > 1] == []
    home.cli("log", "verify")
