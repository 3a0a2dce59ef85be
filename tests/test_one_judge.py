"""`explain`, `test`, `apply --dry-run` and `map` say what becomes of the live call."""

import json

import pytest

from harness import status, tool, until
from harness.authority import Authority
from harness.oauth import knock

MASK = "[masked by byleave]"
AUDIENCE = "https://gateway.test/mcp"
SAM = "sam@example.com"
ALLOWED_WRITE = '{ effect = "write", mode = "allow" }'


def report(home, *args):
    return json.loads(home.cli(*args, "--json", code=None).stdout)


def explain(home, *args, **arguments):
    return report(home, "explain", *args, json.dumps(arguments))


def outcome_in_test(home, server, name, keys):
    """How `byleave test` says that an example with these further keys comes out."""
    examples = home.root / "examples.toml"
    examples.write_text(f'[[tests]]\nserver = "{server}"\ntool = "{name}"\nexpect = "allow"\n{keys}')
    return report(home, "test", examples)["tests"][0]["outcome"]


def replayed(home, *new_map):
    home.write_map(*new_map)
    return [line.split(" (")[0] for line in report(home, "apply", "--dry-run")["decided_differently"]]


def test_a_write_that_holds_the_mask_is_invalid_everywhere(home):
    mock = home.mock("s", tool("save", text="string"), tool("look", text="string"))
    home.apply(mock.stdio(save=ALLOWED_WRITE, look="read"))
    assert status(home.run("s").call("save", {"text": MASK})) == "invalid"
    assert mock.calls() == []

    assert explain(home, "s", "save", text=MASK)["outcome"] == "invalid"
    assert outcome_in_test(home, "s", "save", f'arguments.text = "{MASK}"') == "invalid"
    assert explain(home, "s", "look", text=MASK)["outcome"] == "allow"
    assert replayed(home, mock.stdio(save="write", look="read")) == []


def test_a_secret_that_only_the_log_masked_does_not_hide_a_difference(home):
    mock = home.mock("s", tool("save", text="string"))
    home.apply(mock.stdio(save=ALLOWED_WRITE))
    home.signed("secret", "set", "key", more="a-long-stored-secret\n")
    assert status(home.run("s").call("save", {"text": "a-long-stored-secret"})) is None
    assert home.log()[0]["arguments"] == {"text": MASK}

    assert replayed(home, mock.stdio(save="write")) == ["s.save: was allow, now ask"]


def test_byleaves_own_port_is_denied_everywhere(home):
    mock = home.mock("s", tool("fetch", url="string"))
    row = '{ effect = "read", arguments = { url = "url" } }'
    home.apply(mock.stdio('scope.hosts = ["example.com"]', fetch=row))
    gateway = home.serve()
    in_scope = mock.stdio(f'scope.hosts = ["127.0.0.1:{gateway.port}"]', fetch=row)
    home.apply(in_scope)
    client = gateway.client(home.pair("bot", "s"))
    assert status(client.call("s__fetch", {"url": gateway.url})) == "denied"
    assert mock.calls() == []

    explained = explain(home, "s", "fetch", url=gateway.url)
    assert (explained["verdict"], explained["because"]) == ("deny", home.log()[0]["because"])
    assert explain(home, "--map", home.map_file, "s", "fetch", url=gateway.url)["verdict"] == "deny"
    assert outcome_in_test(home, "s", "fetch", f'arguments.url = "{gateway.url}"') == "deny"
    assert replayed(home, 'permissions.ask = ["mcp__s__fetch"]', in_scope) == []


@pytest.fixture
def organisation(home):
    """Sam is in `staff`, whose role may look. The role of `editors` may save."""
    provider = Authority(home)
    mock = home.mock("s", tool("look"), tool("save"))
    provider.map = "\n".join(
        [
            f'[oauth.provider]\nissuer = "{provider.url}"\nadmit_groups = ["staff"]\naudience = "{AUDIENCE}"',
            '[roles.reader]\ntools = ["look"]\ngroups = ["staff"]',
            '[roles.editor]\ntools = ["save"]\ngroups = ["editors"]',
            mock.stdio(look="read", save=ALLOWED_WRITE),
        ]
    )
    home.apply(provider.map)
    gateway = home.serve()

    def call(name, groups):
        claims = {"sub": "u1", "email": SAM, "email_verified": True, "groups": groups}
        token = provider.sign(**claims, aud=AUDIENCE, scope="s:read s:write", client_id="editor")
        assert knock(gateway, token, "tools/call", {"name": f"s__{name}"}).status == 200
        until(lambda: mock.calls(name))

    provider.call = call
    call("look", ["staff"])
    return provider


def test_explain_finds_a_role_that_comes_from_groups(home, organisation):
    assert explain(home, "--person", SAM, "s", "look")["outcome"] == "allow"
    assert explain(home, "--person", SAM, "--map", home.map_file, "s", "look")["outcome"] == "allow"
    assert explain(home, "--person", SAM, "s", "save")["outcome"] == "hidden"

    assert "stored groups (staff)" in home.cli("explain", "--person", SAM, "s", "save", code=1).stderr
    assert explain(home, "--person", SAM, "--group", "editors", "s", "save")["outcome"] == "allow"


def test_an_example_finds_a_role_that_comes_from_groups(home, organisation):
    assert outcome_in_test(home, "s", "look", f'person = "{SAM}"') == "allow"
    assert outcome_in_test(home, "s", "look", f'person = "{SAM}"\ngroups = []') == "hidden"
    assert outcome_in_test(home, "s", "save", 'groups = ["editors"]') == "allow"


def test_the_replay_finds_a_role_that_comes_from_groups(home, organisation):
    assert replayed(home, 'permissions.ask = ["mcp__s__look"]', organisation.map) == ["s.look: was allow, now ask"]


def test_the_replay_finds_a_role_from_a_group_that_only_a_token_had(home, organisation):
    organisation.call("save", ["staff", "editors"])
    without_editors = organisation.map.replace('groups = ["editors"]', 'groups = ["others"]')
    assert replayed(home, without_editors) == ["s.save: was allow, now hidden"]


def test_the_replay_counts_an_agents_grants(home):
    mock = home.mock("s", tool("save"))
    home.apply(mock.stdio(save=ALLOWED_WRITE))
    secret = home.pair("bot", "s", grants=["s:write"])
    assert status(home.serve().client(secret).call("s__save")) is None

    needs_another_grant = mock.stdio('capability = "notes"', save=ALLOWED_WRITE)
    assert replayed(home, needs_another_grant) == ["s.save: was allow, now deny"]


def test_map_names_the_approver_and_the_ask_that_an_unapplied_edit_brings(home):
    mock = home.mock("s", tool("save"))
    home.apply('approver = ["dana", "erin"]', mock.stdio(save=ALLOWED_WRITE))
    home.write_map('approver = "erin"', mock.stdio(save="write"))
    assert explain(home, "s", "save")["approvers"] == ["erin"]

    [row] = report(home, "map")["tools"]
    assert (row["approver"], row["unasked"]) == ("erin", [])


def test_an_embedded_server_is_judged_and_never_started_or_served(home):
    applied = home.apply('[servers.ledger]\nembedded = true\ntools.pay = { effect = "pay" }')
    assert "Starting" not in applied.stderr and "ledger is embedded in a program" in applied.stdout
    assert report(home, "check") == {"ok": True, "applied": True, "findings": []}
    assert "embedded in a program" in home.cli("map").stdout

    assert explain(home, "ledger", "pay", cents=1)["verdict"] == "ask"
    home.pair("bot", "ledger")
    assert "ledger:pay" in explain(home, "--agent", "bot", "ledger", "pay")["because"][0]
    assert "ledger__pay" not in home.run().tools()
