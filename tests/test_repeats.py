"""An identical repeat of an allowed change asks while the first is running or was cut off, in every process."""

import json

import pytest

from harness import MODERN, decision, status, text, tool, until

# Only the first call with this number waits, so a repeat that wrongly gets through is answered at once.
HOLD_THE_FIRST = """\
if args['n'] == 1 and not state.get('held'):
    state['held'] = True
    while not os.path.exists(FOLDER + '/go'): time.sleep(0.01)
return 'ok'"""


@pytest.fixture
def mock(either_home):
    """One server that every process shares. Its first `change` of 1 lasts until the file `go` exists."""
    mock = either_home.mock("m", tool("change", HOLD_THE_FIRST, n="integer"))
    either_home.apply('approval.wait = "0s"', mock.http(change='{ effect = "write", mode = "allow" }'))
    return mock


def begin_change(client, mock):
    running = client.start_call("change", {"n": 1})
    until(lambda: {"n": 1} in mock.calls())
    return running


def times_received(mock):
    return mock.calls().count({"n": 1})


def test_a_replica_that_was_running_all_along_asks_before_it_repeats_a_killed_ones_change(either_home, mock):
    secret = either_home.pair("coder", "m", grants=["m:write"])
    replicas = [either_home.serve(), either_home.serve()]
    killed, survivor = (replica.client(secret, "/mcp/m", revision=MODERN) for replica in replicas)
    assert text(survivor.call("change", {"n": 0})) == "ok"

    begin_change(killed, mock)
    replicas[0].kill()
    replicas[0].wait()

    asked = survivor.call("change", {"n": 1})
    assert status(asked) == "confirmation_required"
    assert times_received(mock) == 1
    assert text(survivor.call("change", {"n": 2})) == "ok"

    either_home.approve(decision(asked)["id"])
    assert text(survivor.resume(decision(asked)["id"])) == "ok"
    assert times_received(mock) == 2


def test_an_older_process_asks_before_it_repeats_a_change_that_the_server_finished_for_a_killed_one(either_home, mock):
    survivor = either_home.run("m")
    assert text(survivor.call("change", {"n": 0})) == "ok"

    killed = either_home.run("m")
    begin_change(killed, mock)
    killed.process.kill()
    killed.process.wait()
    (mock.folder / "go").touch()

    assert [status(survivor.call("change", {"n": 1})) for _ in range(2)] == ["confirmation_required"] * 2
    assert times_received(mock) == 1


@pytest.mark.parametrize("repeater", ["same", "older", "newer"])
def test_a_repeat_of_a_running_change_asks_and_says_why_until_that_is_answered(either_home, mock, repeater):
    clients = {"older": either_home.run("m"), "same": either_home.run("m")}
    running = begin_change(clients["same"], mock)
    clients["newer"] = either_home.run("m")

    assert status(clients[repeater].call("change", {"n": 1})) == "confirmation_required"
    assert times_received(mock) == 1

    [line] = either_home.log("--outcome", "confirmation_required", patience=0)
    [request] = either_home.pending()
    for reasons in (json.dumps(line["because"]), json.dumps(request["because"])):
        assert "is still running" in reasons
        assert "unknown" not in reasons

    (mock.folder / "go").touch()
    assert text(running.result(60)) == "ok"
    assert text(clients[repeater].call("change", {"n": 1})) == "ok"
    assert times_received(mock) == 2


def test_a_change_that_has_been_answered_is_repeated_at_once_by_any_process(either_home, mock):
    clients = [either_home.run("m"), either_home.run("m")]

    for client in clients * 15:
        assert text(client.call("change", {"n": 0})) == "ok"

    assert mock.calls() == [{"n": 0}] * 30


def test_of_identical_changes_that_race_only_one_is_sent(either_home, mock):
    clients = [either_home.run("m") for _ in range(3)]
    racing = [client.start_call("change", {"n": 1}) for client in clients * 2]

    until(lambda: mock.calls() and sum(call.done() for call in racing) == 5)
    assert times_received(mock) == 1

    (mock.folder / "go").touch()
    statuses = [status(call.result(60)) for call in racing]
    assert (statuses.count(None), statuses.count("confirmation_required")) == (1, 5)


def test_a_change_that_is_given_up_after_its_approved_repeat_has_run_still_makes_the_next_ask(either_home, mock):
    client = either_home.run("m")
    running = begin_change(client, mock)
    request = decision(client.call("change", {"n": 1}))["id"]
    either_home.approve(request)
    assert text(client.resume(request)) == "ok"

    client.notify("notifications/cancelled", {"requestId": running.id})
    until(lambda: either_home.log(patience=0)[0]["outcome"] == "cancelled")

    assert status(client.call("change", {"n": 1})) == "confirmation_required"
    assert times_received(mock) == 2


def test_an_approval_of_one_repeat_does_not_answer_for_a_later_unknown_outcome(home):
    does = HOLD_THE_FIRST.replace("return 'ok'", "    return 'ok'\nreturn {'content': 7}")
    mock = home.mock("m", tool("change", does, n="integer"))
    home.apply('approval.wait = "0s"', mock.http(change='{ effect = "write", mode = "allow" }'))
    client = home.run("m")
    running = begin_change(client, mock)
    home.approve(decision(client.call("change", {"n": 1}))["id"])
    (mock.folder / "go").touch()
    assert text(running.result(60)) == "ok"
    assert status(client.call("change", {"n": 1})) == "outcome_unknown"

    assert [status(client.call("change", {"n": 1})) for _ in range(2)] == ["conflict", "confirmation_required"]
    assert times_received(mock) == 2


def test_a_round_is_not_sent_once_an_identical_change_has_an_unknown_outcome(home):
    form = {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}}
    asks = {"resultType": "input_required", "inputRequests": {"q": {"method": "elicitation/create", "params": form}}}
    does = f"return {{'content': 7}} if 'inputResponses' in params else {asks}"
    mock = home.mock("m", tool("change", does), revision=MODERN)
    home.apply('approval.wait = "0s"', mock.stdio(change='{ effect = "write", mode = "allow" }'))
    client = home.run("m", revision=MODERN, capabilities={"elicitation": {"form": {}}})
    states = [client.call("change")["requestState"] for _ in range(2)]

    answers = [
        client.call("change", requestState=state, inputResponses={"q": {"action": "accept"}}) for state in states
    ]

    assert [status(answer) for answer in answers] == ["outcome_unknown", "conflict"]
    assert len(mock.calls()) == 3
