"""The gate as a library: the example server, with the real commands beside it."""

import json
import shutil
import subprocess

import pytest

from harness import MODERN, OWNER, ROOT, RpcError, StdioClient, decision, status, text, tool, until
from harness.home import EMBEDDED_EXAMPLE

RENT = {"account": "office", "to": "landlord", "cents": 90_000}
LEDGER = """
    [servers.ledger]
    embedded = true
    scope.collections = ["*"]
"""


@pytest.fixture
def shipped(home):
    """The example's own map is applied, and the agent `clerk` may pay."""
    shutil.copy(ROOT / "examples/embedded/.byleave.toml", home.project)
    home.apply()
    home.pair("clerk", "ledger", grants=["ledger:pay"])


def start(home, *args, **options):
    with home.stderr_file.open("a") as stderr:
        client = StdioClient([EMBEDDED_EXAMPLE, *args], env=home.env, cwd=home.project, stderr=stderr, **options)
    home.cleanups.append(client.close)
    return client.open()


def failure_to_start(home, *args):
    options = {"env": home.env, "cwd": home.project, "capture_output": True, "text": True, "timeout": 60}
    done = subprocess.run([EMBEDDED_EXAMPLE, *args], input="", check=False, **options)
    assert done.returncode != 0 and not done.stdout
    return done.stderr


def payments(home):
    """What the example's functions have really written."""
    file = home.project / "payments.jsonl"
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def record_payments(home, *earlier):
    (home.project / "payments.jsonl").write_text("".join(json.dumps(payment) + "\n" for payment in earlier))


def outcomes(home, name):
    return [call["outcome"] for call in home.log() if call["tool"] == name]


def ask(client):
    result = client.call("pay", RENT)
    assert status(result) == "confirmation_required", result
    return decision(result)["id"]


def hold(client):
    """The id of a request, and a repeat of its call, which waits for the answer."""
    request_id = ask(client)
    held = client.start_call("pay", RENT)
    with pytest.raises(TimeoutError):
        held.result(1)
    return request_id, held


@pytest.mark.parametrize("revision", ["2025-11-25", MODERN])
def test_a_read_runs_and_is_logged(home, shipped, revision):
    record_payments(home, RENT, RENT | {"account": "travel"})
    client = start(home, "clerk", revision=revision)

    assert set(client.tools()) == {"statement", "pay"}
    assert client.call("statement", {"account": "office"})["structuredContent"] == {"payments": [RENT]}

    client.close()
    assert client.process.returncode == 0
    (call,) = home.log()
    assert (call["agent"], call["server"], call["tool"], call["outcome"]) == ("clerk", "ledger", "statement", "ok")
    home.cli("log", "verify")


def test_a_payment_runs_once_after_its_approval(home, shipped):
    client = start(home, "clerk")
    request_id = ask(client)
    assert [request["id"] for request in home.pending()] == [request_id]
    assert payments(home) == []

    home.approve(request_id)
    assert client.call("pay", RENT)["structuredContent"] == {"paid": RENT}
    assert ask(client) != request_id

    assert payments(home) == [RENT]
    assert outcomes(home, "pay") == ["confirmation_required", "ok", "confirmation_required"]


def test_a_held_payment_runs_when_it_is_approved(home, shipped):
    request_id, held = hold(start(home, "clerk"))
    assert payments(home) == []

    home.approve(request_id)

    assert held.result(20)["structuredContent"] == {"paid": RENT}
    assert payments(home) == [RENT]


def test_a_held_payment_hears_of_a_revocation(home, shipped):
    client = start(home, "clerk")
    _, held = hold(client)

    home.cli("revoke", "clerk")

    assert status(held.result(10)) == "denied"
    assert status(client.call("statement", {"account": "office"})) == "denied"
    with pytest.raises(RpcError, match="revoked"):
        client.tools()
    assert payments(home) == []
    assert "not paired" in failure_to_start(home, "clerk")


@pytest.mark.parametrize("leaving", ["cancels", "closes"])
def test_a_held_payment_never_runs_after_its_client_has_left(home, shipped, leaving):
    client = start(home, "clerk")
    request_id, held = hold(client)

    if leaving == "cancels":
        client.notify("notifications/cancelled", {"requestId": held.id})
        client.request("ping")
    else:
        client.process.stdin.close()
    home.approve(request_id)

    until(lambda: len(outcomes(home, "pay")) == 2)
    client.close()
    assert payments(home) == []


def test_a_guard_voids_the_approval_when_the_statement_has_changed(home, shipped):
    client = start(home, "clerk")
    home.approve(ask(client))
    paid_meanwhile = RENT | {"cents": 89_000}
    record_payments(home, paid_meanwhile)

    assert status(client.call("pay", RENT)) == "conflict"
    assert payments(home) == [paid_meanwhile]
    assert outcomes(home, "statement") == ["ok", "ok"]


def test_a_hidden_tool_is_answered_as_an_unknown_one(home, shipped):
    record_payments(home, RENT)
    client = start(home, "clerk")

    for name in ("erase", "absent"):
        with pytest.raises(RpcError) as raised:
            client.call(name)
        assert raised.value.error == {"code": -32602, "message": f"Unknown tool: {name}"}
        assert outcomes(home, name) == ["denied"]

    assert payments(home) == [RENT]


def test_refused_calls_reach_no_function(home, shipped):
    home.pair("reader", "ledger")
    clerk = start(home, "clerk")

    assert status(clerk.call("pay", RENT | {"account": "payroll"})) == "denied"
    assert status(clerk.call("pay", RENT | {"cents": -1})) == "invalid"
    assert status(clerk.call("pay", RENT | {"undeclared": 1})) == "invalid"
    assert status(start(home, "reader").call("pay", RENT)) == "denied"

    assert not (home.project / "payments.jsonl").exists()
    assert home.pending() == []


def test_the_function_gets_the_arguments_that_were_judged(home):
    home.apply(LEDGER, 'tools.pay = { effect = "pay", arguments = {}, force = { account = "${person}" } }')
    client = start(home)
    assert set(client.tools()["pay"]["inputSchema"]["properties"]) == {"to", "cents"}
    arguments = {"to": "landlord", "cents": 2**53 + 1}

    home.approve(decision(client.call("pay", arguments))["id"])
    client.call("pay", arguments)

    assert payments(home) == [arguments | {"account": OWNER}]


def test_results_are_filtered_and_masked(home):
    secret = "a-long-and-secret-value"
    home.add_owner()
    home.signed("secret", "set", "bank", more=secret + "\n")
    row = 'tools.statement = { effect = "read", arguments = {}, results = { "payments[].to" = "collection" } }'
    home.apply(LEDGER, 'hidden = ["payroll"]', row)
    record_payments(home, RENT | {"memo": secret}, RENT | {"to": "payroll"})

    result = start(home).call("statement", {"account": "office"})

    assert [payment["to"] for payment in result["structuredContent"]["payments"]] == ["landlord"]
    assert "landlord" in text(result)
    assert secret not in json.dumps(result) and "payroll" not in json.dumps(result)


def test_an_error_in_a_function_is_a_tool_error(home, shipped):
    (home.project / "payments.jsonl").write_text("damaged\n")

    result = start(home, "clerk").call("statement", {"account": "office"})

    assert result["isError"] and status(result) is None and "expected value" in text(result)
    assert outcomes(home, "statement") == ["tool_error"]


def test_only_a_server_that_the_map_calls_embedded_is_served(home):
    home.apply(LEDGER, 'tools.statement = { effect = "read", arguments = {} }')
    running = start(home)
    assert set(running.tools()) == {"statement"}

    home.apply(home.mock("ledger", tool("statement")).stdio(statement="read"))

    assert "`embedded = true`" in failure_to_start(home)
    assert running.tools() == {}
    with pytest.raises(RpcError, match="Unknown tool"):
        running.call("statement", {})
    assert not (home.project / "payments.jsonl").exists()


def test_an_agent_of_another_server_is_turned_away(home):
    home.apply(LEDGER, "[servers.other]\nembedded = true")
    home.pair("stranger", "other")

    assert "may not use ledger" in failure_to_start(home, "stranger")
