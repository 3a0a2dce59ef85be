"""The organisation's identity provider: its JWTs as bearer tokens, and signing in there."""

import json
import time

import jwt
import pytest

from harness import status, tool, until
from harness.authority import Authority
from harness.oauth import OAuthClient, Visitor, fetch, knock, sign_in_at_provider
from harness.storage import sql

AUDIENCE = "https://gateway.test/mcp"
SAM = {"sub": "u1", "email": "sam@example.com", "email_verified": True, "groups": ["staff"]}
ROLES = """
    [roles.reader]
    tools = ["look"]
    groups = ["staff"]
    [roles.editor]
    tools = ["write"]
    groups = ["editors"]
"""


@pytest.fixture
def provider(home):
    provider = Authority(home)
    provider.notes = home.mock("notes", tool("look"), tool("write"))
    provider.rows = provider.notes.stdio(look="read", write='{ effect = "write", mode = "allow" }')
    provider.table = f'[oauth.provider]\nissuer = "{provider.url}"\nadmit_groups = ["staff"]\n'
    usual = SAM | {"aud": AUDIENCE, "scope": "openid notes:read", "client_id": "editor"}
    provider.token = lambda **claims: provider.sign(**usual | claims)
    return provider


@pytest.fixture
def gateway(home, provider):
    home.apply(provider.table + f'audience = "{AUDIENCE}"', ROLES, provider.rows)
    return home.serve()


def test_only_a_token_for_this_gateway_is_taken(home, provider, gateway):
    resource = fetch(f"{gateway.url}/.well-known/oauth-protected-resource/mcp").json
    assert (resource["authorization_servers"], resource["scopes_supported"]) == ([provider.url], ["notes:read"])
    good, now = provider.token(), int(time.time())
    claims = jwt.decode(good, options={"verify_signature": False})
    forger = Authority(home)
    forger.key_id = provider.key_id
    bad = {
        "another audience": provider.token(aud="https://other.test/mcp"),
        "no audience": provider.token(aud=None),
        "an empty audience": provider.token(aud=[]),
        "an audience that is no text": provider.token(aud=7),
        "another issuer": provider.token(iss=forger.url),
        "no issuer": provider.token(iss=None),
        "expired": provider.token(exp=now - 5),
        "no expiry": provider.token(exp=None),
        "not yet valid": provider.token(nbf=now + 600),
        "no subject": provider.token(sub=None),
        "bound to a key": provider.token(cnf={"jkt": "x"}),
        "an ID token": provider.token(scope=None, nonce="n"),
        "a logout token": provider.token(typ="logout+jwt"),
        "another key": forger.sign(**claims),
        "unsigned": jwt.encode(claims, None, "none"),
        "a shared key": jwt.encode(claims, "k" * 32, "HS256", headers={"kid": provider.key_id}),
        "outside the admitted groups": provider.token(sub="u2", email="eve@example.com", groups=["guests"]),
        "an unverified address": provider.token(sub="u3", email="ada@example.com", email_verified=False),
        "the name of a local account": provider.token(sub="u4", email="dana"),
        "not a JWT": "a.b.c",
    }
    assert knock(gateway, good).status == knock(gateway, provider.token(aud=["x", AUDIENCE])).status == 200
    assert knock(gateway, provider.token(typ="at+jwt")).status == 200
    bad["the name of another subject"] = provider.token(sub="u5")
    call = ("tools/call", {"name": "notes__look"})
    assert {why: knock(gateway, token, *call).status for why, token in bad.items()} == dict.fromkeys(bad, 401)
    assert provider.notes.calls() == [] and provider.asked.count("/keys") <= 2 and forger.asked == []
    assert not any(token in home.stderr_file.read_text() for token in bad.values())


def test_groups_give_roles_and_scopes_give_grants(home, provider, gateway):
    assert set(gateway.client(provider.token()).tools()) == {"notes__look"}
    editor = {"groups": ["staff", "editors"]}
    reading, writing = provider.token(**editor), provider.token(**editor, scope=None, scp=["notes:read", "notes:write"])
    assert status(gateway.client(writing).call("notes__write")) is None
    refused = knock(gateway, reading, "tools/call", {"name": "notes__write"})
    assert refused.status == 403 and "notes:write" in refused.headers["WWW-Authenticate"]
    assert len(provider.notes.calls()) == 1 and home.log()[0]["person"] == "sam@example.com"


def test_keys_are_cached_and_rotate(provider, gateway):
    assert {knock(gateway, provider.token(jti=str(n))).status for n in range(5)} == {200}
    assert provider.asked.count("/keys") == 1
    old = provider.token()
    provider.rotate_key()
    until(lambda: knock(gateway, provider.token()).status == 200)
    assert knock(gateway, old).status == 401


def test_a_cached_token_still_expires(provider, gateway):
    # On a slow machine the shorter ones may expire before their first use.
    tokens = (provider.token(exp=int(time.time()) + seconds) for seconds in (2, 8, 40))
    short = next(token for token in tokens if knock(gateway, token).status == 200)
    until(lambda: knock(gateway, short).status == 401)


def test_a_key_signs_only_by_its_own_algorithm(provider, gateway):
    provider.jwk = {"alg": "ES384"}
    assert knock(gateway, provider.token()).status == 401


def test_while_the_provider_is_down_clients_are_not_told_to_discard_their_tokens(provider, gateway):
    provider.outage, token = 500, provider.token()
    assert [knock(gateway, token).status for _ in range(2)] == [503, 503]
    provider.outage = None
    until(lambda: knock(gateway, token).status == 200)


def test_revoking_holds_against_new_tokens_until_a_person_grants_again(home, provider, gateway):
    token = provider.token()
    assert knock(gateway, token).status == 200
    [agent] = json.loads(home.cli("agents", "--json").stdout)
    home.cli("revoke", agent["agent"])
    assert knock(gateway, token).status == knock(gateway, provider.token(jti="new")).status == 401
    home.signed("grant", agent["agent"], "notes:read")
    assert knock(gateway, token).status == 200

    home.apply(ROLES, provider.rows)
    assert knock(gateway, token).status == 401


def test_signing_in_takes_the_same_browser_and_an_admitted_account(home, provider):
    home.apply(provider.table + 'client_id = "byleave"', provider.rows)
    gateway = home.serve()
    assert 'data-next="/agents"' in sign_in_at_provider(gateway, provider, SAM).text
    guest = {"sub": "u2", "email": "eve@example.com", "email_verified": True}
    refused = [
        sign_in_at_provider(gateway, provider, SAM, cookie=gateway.cookie),
        sign_in_at_provider(gateway, provider, SAM, cookie=""),
        sign_in_at_provider(gateway, provider, SAM | {"nonce": "another"}),
        sign_in_at_provider(gateway, provider, SAM | {"aud": "another client"}),
        sign_in_at_provider(gateway, provider, SAM | {"aud": ["byleave", "another client"]}),
        sign_in_at_provider(gateway, provider, SAM | {"groups": []}),
        sign_in_at_provider(gateway, provider, guest),
    ]
    assert [(reply.status, "data-session" in reply.text) for reply in refused] == [(403, False)] * 7
    assert "byleave person add eve@example.com --oidc" in refused[-1].text

    home.signed("person", "add", "eve@example.com", "--oidc")
    assert "data-session" in sign_in_at_provider(gateway, provider, guest).text
    assert sign_in_at_provider(gateway, provider, guest | {"sub": "u3"}).status == 403
    assert fetch(f"{gateway.url}/sign-in", {"name": "eve@example.com", "passphrase": ""}).status == 403


@pytest.fixture
def sams_client(home, provider):
    """Sam signs in at the provider, and consents. Gives the gateway, the client and its tokens."""
    home.apply(provider.table + 'client_id = "byleave"', provider.rows)
    gateway = home.serve()
    client = OAuthClient(gateway.url)
    return gateway, client, client.connect(Visitor(page=sign_in_at_provider(gateway, provider, SAM)))


def test_a_persons_tokens_work_only_while_their_group_is_admitted(home, provider, sams_client):
    gateway, _, tokens = sams_client
    for groups, expected in [([], 401), (["staff"], 200)]:
        sign_in_at_provider(gateway, provider, SAM | {"groups": groups})
        assert knock(gateway, tokens["access_token"]).status == expected
    home.apply(provider.table.replace("staff", "board") + 'client_id = "byleave"', provider.rows)
    assert knock(gateway, tokens["access_token"]).status == 401


def test_refreshing_does_not_put_off_the_next_sign_in_at_the_provider(home, sams_client):
    _, client, tokens = sams_client
    tokens = client.refresh(tokens).json
    a_week_and_a_day = 8 * 24 * 3600 * 10**6
    sql(home, f"UPDATE entries SET expires = expires - {a_week_and_a_day} WHERE kind = 'oauth_voucher'")
    assert client.refresh(tokens).json["error"] == "invalid_grant"


def test_settings_that_cannot_be_read_do_not_make_byleave_the_issuer(home, provider, gateway):
    metadata = f"{gateway.url}/.well-known/oauth-protected-resource/mcp"
    assert fetch(metadata).json["authorization_servers"] == [provider.url]

    sql(home, "UPDATE entries SET value = replace(value, 'admit_groups', 'no_such_key') WHERE kind = 'map'")
    sql(home, "UPDATE counters SET value = value + 1 WHERE name = 'epoch'")
    assert fetch(metadata).status == 500
