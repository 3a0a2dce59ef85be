"""Pairing, grants and revocation."""

import json

import pytest

from harness import MODERN, RpcError, StdioClient, decision, status, text, tool, until
from harness.oauth import knock


@pytest.fixture
def notes(home):
    tools = [tool("look", late="boolean"), tool("write", body="string"), tool("erase")]
    server, other = home.mock("notes", *tools), home.mock("other", tool("peek"))
    write = '{ effect = "write", mode = "allow" }'
    home.apply(
        '[approval]\nwait = "0s"', server.http(look="read", write=write, erase="delete"), other.stdio(peek="read")
    )
    return server


def agents(home):
    return {agent["agent"]: agent for agent in json.loads(home.cli("agents", "--json").stdout)}


def credentials(home):
    return list((home.folder / "credentials").iterdir())


def test_pairing_shows_a_working_configuration_and_a_secret_that_is_kept_nowhere(home, notes):
    shown = home.signed("pair", "bot", "--server", "notes").stdout
    for reminder in ("model provider", "train", "logs", "policy", "collections"):
        assert reminder in shown
    secret = shown.partition("Bearer ")[2].split()[0]
    assert not any(secret.encode() in path.read_bytes() for path in home.folder.rglob("*") if path.is_file())
    assert secret not in home.cli("agents", "--json").stdout

    launch = json.JSONDecoder().raw_decode(shown[shown.index("{") :])[0]["mcpServers"]["notes"]
    client = StdioClient([launch["command"], *launch["args"]], env=launch["env"], cwd=home.project)
    home.cleanups.append(client.close)
    assert status(client.open().call("look")) is None

    gateway = home.serve()
    assert knock(gateway, secret).status == 200
    assert knock(gateway, credentials(home)[0].read_text().strip()).status == 401


def test_an_agent_starts_read_only_and_no_grant_implies_another(home, notes):
    home.pair("bot", "notes")
    client = home.run("--agent", "bot")
    assert set(client.tools()) == {"notes__look", "notes__write", "notes__erase"}
    refused = client.call("notes__write", {"body": "a"})
    assert status(refused) == "denied" and "byleave grant bot notes:write" in text(refused)

    home.signed("grant", "bot", "notes:write")
    assert status(client.call("notes__write", {"body": "b"})) is None
    assert status(client.call("notes__erase")) == "denied"
    assert "not paired with the server other" in home.signed("grant", "bot", "other:write", code=2).stderr

    home.cli("revoke", "bot", "notes:write")
    assert status(client.call("notes__write", {"body": "c"})) == "denied"
    assert notes.calls() == [{"body": "b"}]
    assert "nothing was revoked" in home.cli("revoke", "bot", "notes:wirte", code=2).stderr


def test_the_last_grant_takes_the_credential_with_it(home, notes):
    secret = home.pair("bot", "notes")
    assert len(credentials(home)) == 1
    home.cli("revoke", "bot", "notes:read")
    assert credentials(home) == [] and agents(home) == {}
    assert home.pair("bot", "notes") != secret
    assert home.cli("run", "--agent", "bot", env={"BYLEAVE_AGENT_SECRET": secret}, code=None).returncode != 0


def test_a_secret_proves_only_its_own_agent(home, notes):
    weak = home.pair("weak", "notes")
    home.pair("strong", "notes", grants=["notes:write"])
    assert home.cli("run", "--agent", "strong", env={"BYLEAVE_AGENT_SECRET": weak}, code=None).returncode != 0
    assert "paired already" in home.signed("pair", "strong", "--server", "notes", code=2).stderr


def test_a_member_manages_only_their_own_agents_and_takes_them_along(home, notes):
    home.add_person("sam")
    home.pair("bot", "notes")
    home.signed("pair", "mine", "--server", "notes", "--person", "dana", person="sam", code=1)
    home.signed("grant", "bot", "notes:write", person="sam", code=1)
    paired = home.signed("pair", "mine", "--server", "notes", "--json", person="sam")
    home.signed("grant", "mine", "notes:write", person="sam")
    assert agents(home)["mine"]["person"] == "sam"

    gateway, secret = home.serve(), json.loads(paired.stdout)["secret"]
    assert knock(gateway, secret).status == 200
    home.signed("person", "remove", "sam")
    home.add_person("sam")
    assert knock(gateway, secret).status == 401 and list(agents(home)) == ["bot"]


def test_another_agents_session_or_request_gives_nothing(home, notes):
    secrets = [home.pair(name, "notes", grants=["notes:delete"]) for name in ("first", "second")]
    gateway = home.serve()
    first, second = (gateway.client(secret, "/mcp/notes") for secret in secrets)
    request = decision(first.call("erase"))["id"]
    home.approve(request)
    assert second.resume(request)["isError"] and status(second.call("erase")) == "confirmation_required"
    second.headers["Mcp-Session-Id"] = first.headers["Mcp-Session-Id"]
    with pytest.raises(RpcError) as refusal:
        second.resume(request)
    assert refusal.value.http_status in (403, 404) and notes.calls() == []
    assert status(first.resume(request)) is None and notes.calls() == [{}]


def test_an_approval_does_not_outlive_its_pairing(home, notes):
    home.pair("bot", "notes", grants=["notes:delete"])
    request = decision(home.run("notes", "--agent", "bot").call("erase"))["id"]
    home.approve(request)
    home.cli("revoke", "bot")
    home.pair("bot", "notes", grants=["notes:delete"])
    client = home.run("notes", "--agent", "bot")
    assert client.resume(request)["isError"] and status(client.call("erase")) == "confirmation_required"
    assert notes.calls() == []


def test_a_clients_token_never_reaches_a_server(home, notes):
    secret = home.pair("bot", "notes")
    headers = {"Cookie": "CANARY-IN", "X-Api-Key": "CANARY-IN", "Proxy-Authorization": "Bearer CANARY-IN"}
    assert status(home.serve().client(secret, "/mcp/notes", headers=headers).call("look")) is None
    received = json.dumps(notes.received())
    assert secret not in received and "CANARY-IN" not in received and "authorization" not in received

    passing_on = notes.http('headers = { Authorization = "Bearer ${env:BYLEAVE_AGENT_SECRET}" }', look="read")
    applied = home.apply(passing_on, env={"BYLEAVE_AGENT_SECRET": secret}, code=None)
    assert "never handed to a server" in applied.stdout + applied.stderr
    assert secret not in json.dumps(notes.received())


def test_another_client_with_the_same_credential_trips_the_fingerprint(home, notes):
    secret, gateway = home.pair("bot", "notes"), home.serve()
    client = gateway.client(secret, "/mcp/notes", revision=MODERN)
    client.call("look")
    assert "byleave-tests" in until(lambda: agents(home)["bot"]["fingerprint"])
    client.info = {"name": "another\x1b[2J", "version": "1"}
    assert status(client.call("look")) is None
    assert "another" in until(lambda: agents(home)["bot"]["changed_fingerprint"])
    assert "\x1b" not in home.cli("agents").stdout + home.stderr_file.read_text()


def test_a_misspelled_grant_is_pointed_out(home):
    home.apply(home.mock("notes", tool("save")).stdio(save="write"))
    home.pair("helper", "notes")
    assert "Its tools need: notes:write" in home.signed("grant", "helper", "notes:wirte").stderr
    assert not home.signed("grant", "helper", "notes:write").stderr
