"""byleave as the OAuth client of its servers."""

import base64
import json
import textwrap
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from harness import OWNER, status, text, tool, until
from harness.authority import Authority
from harness.oauth import Visitor, fetch, log_in, query

ROWS = {"look": "read", "write": '{ effect = "write", mode = "allow" }', "echo": "read"}
ECHO = "return open(f'{FOLDER}/received.jsonl').read().rpartition('Bearer ')[2][:23]"


@pytest.fixture
def wiki(home):
    """A protected server that is in the map, and not yet signed in to."""
    authority = Authority(home, home.mock("wiki", tool("look"), tool("write"), tool("echo", ECHO)))
    home.apply(authority.door(**ROWS), code=None)
    return authority


def connect(home, **options):
    code, output = log_in(home, "wiki", **options)
    assert code == 0, output
    home.apply()
    return home.run("wiki")


def tokens_used(wiki):
    return [call["headers"]["authorization"].removeprefix("Bearer ") for call in wiki.mock.received("tools/call")]


def test_login_lets_calls_through_and_shows_no_token(home, wiki):
    applied = home.apply(code=None)
    assert "byleave login wiki" in applied.stdout + applied.stderr
    home.env["BYLEAVE_LOG"] = "trace"
    client = connect(home)
    echoed = client.call("echo")
    [token], [request] = tokens_used(wiki), wiki.token_requests
    assert request["resource"] == f"{wiki.url}/mcp" and wiki.valid[token] == ["basic"]

    stored = b"".join(path.read_bytes() for path in home.folder.glob("*.db*")).decode("latin-1")
    for secret in (token, *wiki.grants):
        assert secret not in stored + home.stderr_file.read_text() + json.dumps(echoed)

    home.signed("login", "wiki", "--forget")
    assert wiki.grants == {}
    assert "byleave login wiki" in until(lambda: (result := client.call("look")).get("isError") and text(result))


def test_tokens_are_forgotten_even_if_their_issuer_cannot_revoke_them(home, wiki):
    connect(home)
    wiki.outage = 503
    assert "may still be valid" in home.signed("login", "wiki", "--forget").stderr
    assert "byleave login wiki" in text(home.run("wiki").call("look"))


def test_a_registered_client_id_does_not_follow_a_server_to_another_issuer(home, wiki):
    home.apply(wiki.door('oauth = { client_id = "ours" }', **ROWS), code=None)
    assert log_in(home, "wiki")[0] == 0
    wiki.resource = {"authorization_servers": [Authority(home).url]}
    code, output = log_in(home, "wiki", visit=pytest.fail)
    assert code == 2 and "oauth.issuer" in output


def test_an_edit_that_was_not_applied_does_not_steer_the_sign_in(home, wiki):
    other = Authority(home, wiki.mock)
    home.write_map(other.door(**ROWS))
    assert log_in(home, "wiki")[0] == 0 and other.asked == []


def test_each_person_has_their_own_token(home, wiki):
    connect(home).call("look")
    home.add_person("sam")
    home.signed("pair", "bot", "--server", "wiki", person="sam")
    client = home.run("wiki", "--agent", "bot")
    assert "needs sam to sign in" in text(client.call("look"))
    assert log_in(home, "wiki", person="sam")[0] == 0
    until(lambda: status(client.call("look")) is None)
    assert len(set(tokens_used(wiki))) == 2


@pytest.mark.parametrize("noticed_by", ["the clock", "a 401"])
def test_ten_calls_in_three_processes_refresh_once(home, wiki, noticed_by):
    clients = [connect(home), home.run("wiki"), home.run("wiki")]
    assert [status(client.call("look")) for client in clients] == [None] * 3
    if noticed_by == "the clock":
        wiki.lifetime = 0
        assert log_in(home, "wiki")[0] == 0
        wiki.lifetime = 3600
        time.sleep(1.1)
    wiki.valid.clear()
    wiki.token_delay = 0.3
    calls = [clients[number % 3].start_call("write") for number in range(10)]
    assert [status(call.result(60)) for call in calls] == [None] * 10
    assert len(wiki.refreshes()) == 1 and len(wiki.mock.calls("write")) == 10


def test_a_passing_failure_keeps_the_sign_in_and_a_final_one_asks_for_another(home, wiki):
    client = connect(home)
    client.call("look")
    wiki.valid.clear()
    wiki.outage = 503
    assert "If that lasts, run `byleave login wiki`" in text(client.call("write"))
    wiki.outage = None
    assert status(client.call("write")) is None

    wiki.valid.clear()
    wiki.grants.clear()
    assert "byleave login wiki" in text(client.call("write"))
    assert len(wiki.mock.calls("write")) == 1


def test_a_cancelled_call_does_not_lose_the_new_tokens(home, wiki):
    client = connect(home)
    client.call("look")
    wiki.valid.clear()
    wiki.token_delay = 0.5
    call = client.start_call("look")
    until(wiki.refreshes)
    client.notify("notifications/cancelled", {"requestId": call.id})
    assert status(home.run("wiki").call("look")) is None and len(wiki.refreshes()) == 1


def test_a_scope_that_a_call_lacked_is_asked_for_at_the_next_login(home, wiki):
    wiki.needs = {"write": "edit"}
    client = connect(home)
    assert "byleave login wiki" in text(client.call("write"))
    assert log_in(home, "wiki")[0] == 0
    assert status(client.call("write")) is None
    assert wiki.valid[tokens_used(wiki)[-1]] == ["basic", "edit"] and wiki.refreshes() == []


def test_a_server_that_takes_over_the_name_gets_no_token(home, wiki):
    connect(home)
    home.apply(wiki.mock.http(**ROWS))
    home.run("wiki").call("look")
    assert "authorization" not in wiki.mock.received("tools/call")[0]["headers"]


@pytest.mark.parametrize(
    ("metadata", "resource", "cause"),
    [
        ({"authorization_endpoint": "demo:$(echo hi)"}, {}, "not an HTTPS"),
        ({"authorization_endpoint": "http://other.test/authorize"}, {}, "not an HTTPS"),
        ({"code_challenge_methods_supported": ["plain"]}, {}, "PKCE"),
        ({"issuer": "https://other.test"}, {}, "another issuer"),
        ({"registration_endpoint": None}, {}, "oauth.client_id"),
        ({}, {"resource": "https://other.test/mcp"}, "another resource"),
        ({}, {"authorization_servers": []}, "no authorization server"),
    ],
)
def test_unsound_metadata_stops_the_sign_in(home, wiki, metadata, resource, cause):
    wiki.metadata, wiki.resource = metadata, resource
    code, output = log_in(home, "wiki", visit=pytest.fail)
    assert code == 2 and cause in output and "/registration" not in wiki.asked


def test_a_stray_request_does_not_end_the_sign_in_and_a_pasted_address_finishes_it(home, wiki):
    def visit(address):
        assert fetch(query(address)["redirect_uri"] + "?code=stolen&state=guessed").status == 404
        return fetch(address).onward

    assert status(connect(home, visit=visit).call("look")) is None


def test_the_inbox_signs_in_only_the_person_who_began(home, wiki):
    connect(home)
    home.add_person("sam")
    gateway = home.serve()
    base = fetch(f"{gateway.url}/.well-known/oauth-authorization-server").json["issuer"]
    dana, sam = Visitor(base, OWNER), Visitor(base, "sam")
    assert "not signed in" in sam.open(f"{base}/servers").text
    back = fetch(sam.open(f"{base}/servers/sign-in", {"server": "wiki"}).onward).onward
    assert "Sign in" in fetch(back).text and dana.open(back).status == 403 and len(wiki.token_requests) == 1
    assert sam.open(back).onward == "/servers" and sam.open(back).status == 403
    assert "Sign out" in sam.open(f"{base}/servers").text
    sam.open(f"{base}/servers/sign-out", {"server": "wiki"})
    assert "not signed in" in sam.open(f"{base}/servers").text


def test_a_service_account_needs_nobody_and_gives_its_secret_only_to_the_named_issuer(home, wiki):
    home.signed("secret", "set", "wiki", more="s3cret value")
    account = 'grant = "client_credentials", client_id = "robot", client_secret = "${secret:wiki}"'
    applied = home.apply(wiki.door(f"oauth = {{ {account} }}", **ROWS), code=None)
    assert "oauth.issuer" in applied.stdout + applied.stderr and wiki.token_requests == []

    home.apply(wiki.door(f'oauth = {{ {account}, issuer = "{wiki.url}" }}', **ROWS))
    client = home.run("wiki")
    assert status(client.call("look")) is None
    wiki.valid.clear()
    assert status(client.call("look")) is None
    basic = "Basic " + base64.b64encode(b"robot:s3cret+value").decode()
    assert [request["authorization"] for request in wiki.token_requests] == [basic] * 2


@pytest.mark.parametrize("form", [PrivateFormat.PKCS8, PrivateFormat.TraditionalOpenSSL])
@pytest.mark.parametrize("algorithm", ["ES256", "RS256"])
def test_a_service_account_proves_itself_with_a_key(home, wiki, algorithm, form):
    key = ec.generate_private_key(ec.SECP256R1()) if algorithm == "ES256" else rsa.generate_private_key(65537, 2048)
    pem = "Bag Attributes\n" + textwrap.indent(key.private_bytes(Encoding.PEM, form, NoEncryption()).decode(), "  ")
    home.signed("secret", "set", "wiki", more=pem.replace("\n", "\r\n"))
    account = 'grant = "client_credentials", client_id = "robot", private_key = "${secret:wiki}"'
    home.apply(wiki.door(f'oauth = {{ {account}, issuer = "{wiki.url}" }}', **ROWS))
    [request] = wiki.token_requests
    assert jwt.decode(request["client_assertion"], key.public_key(), [algorithm], audience=wiki.url)["sub"] == "robot"
