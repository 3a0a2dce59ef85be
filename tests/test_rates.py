"""A row's `rate` counts an agent's calls in all processes together. The windows here outlast any test."""

import json

import pytest

from harness import MODERN, decision, status, tool


@pytest.fixture
def mock(either_home):
    mock = either_home.mock("s", tool("look", n="integer"), tool("save", n="integer"))
    rows = {"look": '{ effect = "read", rate = "3/h" }', "save": '{ effect = "write", mode = "allow", rate = "3/h" }'}
    either_home.apply(mock.http(**rows))
    return mock


def hook(home, name, arguments):
    event = {"hook_event_name": "PreToolUse", "cwd": str(home.project), "tool_name": name, "tool_input": arguments}
    return home.cli("hook", stdin=json.dumps(event), code=None)


def test_a_rate_limits_a_built_in_tool_though_each_call_is_a_new_process(home):
    home.apply('[servers.builtin.tools]\nBash = { rate = "2/h" }')

    answers = [hook(home, "Bash", {"command": "ls"}) for _ in range(6)]

    assert [answer.returncode for answer in answers] == [0, 0, 2, 2, 2, 2]
    assert "Retry in" in answers[-1].stderr
    assert len(home.log("--outcome", "rate_limited")) == 4
    assert hook(home, "Read", {"file_path": "notes.txt"}).returncode == 0


def test_processes_share_a_rate_and_a_new_one_does_not_start_afresh(either_home, mock):
    clients = [either_home.run("s"), either_home.run("s")]

    statuses = [status(client.call("look")) for client in clients * 3]
    assert statuses == [None] * 3 + ["rate_limited"] * 3

    for client in clients:
        client.close()
    limited = either_home.run("s").call("look")
    assert status(limited) == "rate_limited"
    assert 3000 < decision(limited)["retry_after_ms"] // 1000 <= 3600
    assert len(mock.calls()) == 3


@pytest.mark.parametrize("name", ["look", "save"])
def test_calls_that_race_on_two_replicas_get_one_rate_for_each_agent(either_home, mock, name):
    busy, quiet = (either_home.pair(agent, "s", grants=["s:write"]) for agent in ("busy", "quiet"))
    replicas = [either_home.serve(), either_home.serve()]
    clients = [replica.client(busy, "/mcp/s", revision=MODERN) for replica in replicas]

    racing = [client.start_call(name, {"n": n}) for n, client in enumerate(clients * 6)]
    statuses = [status(call.result(60)) for call in racing]

    assert len(mock.calls()) == 3
    assert (statuses.count(None), statuses.count("rate_limited")) == (3, 9)

    assert status(replicas[0].client(quiet, "/mcp/s", revision=MODERN).call(name, {"n": -1})) is None
    assert mock.calls()[3:] == [{"n": -1}]
