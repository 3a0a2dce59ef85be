"""Keys to which byleave's JSON and TOML libraries give a meaning of their own are data like any other."""

import csv
import io
import json

import pytest

from harness import decision, status, tool
from harness.oauth import Visitor, knock

RAW_VALUE = "$serde_json::private::RawValue"
# A library goes by an object's first key, and takes a string under it for the real value.
DATA = {
    "a": {RAW_VALUE: 1},
    "b": {RAW_VALUE: "true"},
    "c": {"$serde_json::private::Number": "1"},
    "d": {"$__toml_private_datetime": "2027-01-01"},
}
AT_ONCE = '[approval]\nwait = "0s"'


def as_toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{json.dumps(key)} = {as_toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value)


@pytest.fixture
def mock(home):
    echo = "return {'content': [], 'structuredContent': args}"
    return home.mock("s", tool("look", echo, data="object"), tool("send", data="object"))


def test_in_arguments_they_reach_the_server_and_every_view_of_the_log(either_home, mock):
    home = either_home
    home.apply(mock.stdio(look="read"))
    client = home.run("s")
    assert client.call("look", {"data": DATA})["structuredContent"] == {"data": DATA}
    assert status(client.call("look", {RAW_VALUE: 1})) == "invalid"
    client.close()
    assert mock.calls() == [{"data": DATA}]

    sent = [{"data": DATA}, {RAW_VALUE: 1}]
    calls = home.log()
    assert [call["arguments"] for call in calls] == sent
    assert json.loads(home.cli("log", "show", calls[0]["id"], "--json").stdout)["arguments"] == sent[0]
    assert "look" in home.cli("log").stdout and RAW_VALUE in home.cli("log", "show", calls[0]["id"]).stdout

    rows = csv.DictReader(io.StringIO(home.cli("log", "export", "--format", "csv").stdout))
    assert [json.loads(row["arguments"]) for row in rows] == sent
    export = home.root / "log.jsonl"
    home.cli("log", "export", "--output", export)
    home.cli("log", "verify")
    home.cli("log", "verify", export)

    gateway = home.serve()
    visitor = Visitor(gateway.url)
    assert visitor.open(f"{gateway.url}/log").status == 200
    assert RAW_VALUE in visitor.open(f"{gateway.url}/log/{calls[0]['id']}").text
    home.apply(mock.stdio(look="read", send="send"))


def test_in_a_request_they_are_shown_and_sent(home, mock):
    home.apply(AT_ONCE, mock.stdio(send="send"))
    client = home.run("s")
    asked = decision(client.call("send", {"data": DATA}))
    assert asked["status"] == "confirmation_required"

    assert json.dumps(DATA) in json.dumps(home.pending())
    assert RAW_VALUE in Visitor(asked["url"].split("/requests/")[0]).open(asked["url"]).text
    home.approve(asked["id"])
    assert status(client.resume(asked["id"])) is None
    assert mock.calls() == [{"data": DATA}]


def test_in_a_definition_they_are_pinned_and_validated(home):
    look = tool("look", data={"const": DATA}) | {"_meta": DATA}
    mock = home.mock("s", look)
    home.apply(mock.stdio(look="read"))
    client = home.run("s")

    assert client.tools()["look"]["_meta"] == DATA
    assert status(client.call("look", {"data": DATA | {"b": True}})) == "invalid"
    assert status(client.call("look", {"data": DATA})) is None
    assert mock.calls() == [{"data": DATA}]
    home.cli("map", "--json")


def test_in_a_map_they_are_forced_as_written(home, mock):
    home.apply(mock.stdio(look=f'{{ effect = "read", force = {as_toml({"data": DATA})} }}'))

    assert status(home.run("s").call("look")) is None
    assert mock.calls() == [{"data": DATA}]
    assert home.log()[0]["arguments"] == {"data": DATA}


def test_a_real_date_in_a_map_is_forced_as_text(home, mock):
    force = "{ data = { day = 2027-01-01, list = [1, 2.5, true, 'x', {}] } }"
    home.apply(mock.stdio(look=f'{{ effect = "read", force = {force} }}'))

    assert status(home.run("s").call("look")) is None
    assert mock.calls() == [{"data": {"day": "2027-01-01", "list": [1, 2.5, True, "x", {}]}}]


def test_a_maps_hook_reads_and_writes_them(home, mock):
    seen = home.root / "seen.json"
    rewritten = {"data": {"again": DATA}}
    answer = home.root / "answer.json"
    answer.write_text(json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": rewritten}}))
    hook = f'[[hooks]]\nmatcher = "mcp__s__look"\ncommand = ["sh", "-c", "cat > {seen}; cat {answer}"]'
    home.apply(mock.stdio(look="read"), hook)

    assert status(home.run("s").call("look", {"data": DATA})) is None
    assert json.loads(seen.read_text())["tool_input"] == {"data": DATA}
    assert mock.calls() == [rewritten] == [call["arguments"] for call in home.log()]


def test_in_a_clients_hook_event_they_are_judged_and_logged(home):
    home.apply(AT_ONCE, '[permissions]\ndeny = ["Bash(aws *)"]')
    arguments = {"command": "aws s3 ls", "data": DATA}
    event = {"hook_event_name": "PreToolUse", "cwd": str(home.project), "tool_name": "Bash", "tool_input": arguments}

    home.cli("hook", stdin=json.dumps(event), code=None)
    [call] = home.log()
    assert (call["verdict"], call["arguments"]) == ("deny", arguments)


@pytest.mark.full
def test_in_a_providers_token_they_are_not_taken_for_another_value(home, mock):
    # The quick tier lacks the packages that this imports.
    from harness.authority import Authority

    provider, audience = Authority(home), "https://gateway.test/mcp"
    settings = f'[oauth.provider]\nissuer = "{provider.url}"\nadmit_groups = ["staff"]\naudience = "{audience}"'
    home.apply(settings, mock.stdio(look="read"))
    gateway = home.serve()
    usual = {"aud": audience, "scope": "s:read", "client_id": "editor", "groups": ["staff"]}

    unverified = provider.sign(**usual, sub="u1", email="eve@example.com", email_verified={RAW_VALUE: "true"})
    assert knock(gateway, unverified).status != 200
    with_profile = provider.sign(**usual, sub="u2", email="sam@example.com", email_verified=True, profile=DATA)
    assert knock(gateway, with_profile).status == 200


def test_in_a_clients_settings_they_do_not_stop_init(home, mock):
    mock.http()
    settings = home.user / ".codex/config.toml"
    settings.parent.mkdir()
    kept = f"notes = {as_toml({RAW_VALUE: 1})}\n"
    settings.write_text(f'{kept}[mcp_servers.s]\nurl = "{mock.url}"\n')

    home.add_owner()
    home.signed("init", "--yes")
    assert "[servers.s]" in home.map_file.read_text() and kept in settings.read_text()
