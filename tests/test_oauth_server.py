"""byleave as the authorization server of its own clients."""

import json
import ssl
import subprocess

import pytest

from harness import MODERN, PASSPHRASE, Home, RpcError, decision, status, tool
from harness.authority import serve
from harness.oauth import OAuthClient, Visitor, fetch, knock, query

WRITE = '{ effect = "write", mode = "allow" }'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """One gateway for the tests that change nothing but their own clients."""
    home = Home(tmp_path_factory.mktemp("oauth"))
    home.add_person("sam")
    notes, mail = home.mock("notes", tool("look"), tool("write"), tool("burn")), home.mock("mail", tool("peek"))
    rules = '[permissions]\ndeny = [{ tool = "mcp__notes__burn", when = "true" }]'
    home.apply(rules, notes.stdio(look="read", write=WRITE, burn="delete"), mail.stdio(peek="read"))
    gateway = home.serve()
    gateway.home, gateway.dana, gateway.sam = home, Visitor(gateway.url), Visitor(gateway.url, "sam")
    yield gateway
    home.close()


def agent_named(site, prefix):
    [agent] = [
        each for each in json.loads(site.home.cli("agents", "--json").stdout) if each["agent"].startswith(prefix)
    ]
    return agent


@pytest.mark.parametrize("path", ["/mcp", "/mcp/notes/readonly"])
def test_a_client_finds_everything_from_the_url(site, path):
    refused = knock(site, None, path=path)
    assert refused.status == 401 and "error=" not in refused.headers["WWW-Authenticate"]
    assert 'error="invalid_token"' in knock(site, "byleave_access_0", path=path).headers["WWW-Authenticate"]
    resource = fetch(refused.headers["WWW-Authenticate"].partition('resource_metadata="')[2].partition('"')[0]).json
    assert resource["resource"] == site.url + path and "notes" not in json.dumps(resource.get("scopes_supported"))
    [issuer] = resource["authorization_servers"]
    metadata = fetch(f"{issuer}/.well-known/oauth-authorization-server").json
    assert metadata["issuer"] == issuer and metadata["code_challenge_methods_supported"] == ["S256"]

    answer = query(site.dana.allow(OAuthClient(site.url).address()))
    assert (answer["iss"], answer["state"]) == (issuer, "s 1&x")


def test_scopes_start_minimal_and_a_privileged_call_is_challenged(site):
    client = OAuthClient(site.url, "Stepper")
    assert site.sam.ticked(client.address(scope="notes:read notes:write")) == ["notes:read"]
    assert site.sam.ticked(client.address(resource=f"{site.url}/mcp/mail")) == ["mail:read"]
    tokens = client.connect(site.sam)
    assert tokens["scope"] == "mail:read notes:read"

    refused = knock(site, tokens["access_token"], "tools/call", {"name": "notes__write"})
    assert refused.status == 403
    assert 'error="insufficient_scope", scope="notes:read notes:write"' in refused.headers["WWW-Authenticate"]
    tokens = client.connect(site.sam, scope="notes:read notes:write")
    assert tokens["scope"] == "mail:read notes:read notes:write"
    assert status(site.client(tokens["access_token"]).call("notes__write")) is None
    assert site.home.log()[-1]["person"] == agent_named(site, "stepper")["person"] == "sam"


def test_a_rules_denial_is_no_reason_to_authorise_again(site):
    token = OAuthClient(site.url).connect(site.dana)["access_token"]
    assert status(site.client(token).call("notes__burn")) == "denied"


def test_a_second_client_cannot_ride_on_the_first_ones_consent(site):
    first, second = OAuthClient(site.url, "Twin"), OAuthClient(site.url, "Twin")
    second.verifier = first.verifier
    tokens = first.connect(site.dana, "notes:read", "notes:write")
    assert "notes:write" not in site.dana.ticked(second.address(scope="notes:write"))
    assert "notes:write" not in site.sam.ticked(first.address(scope="notes:write"))
    assert second.redeem(site.dana.allow(first.address())).json["error"] == "invalid_grant"
    assert second.refresh(tokens).json["error"] == "invalid_grant"
    assert first.refresh(tokens).status == 200


def test_consent_takes_a_session_and_our_own_page(site):
    address, form = OAuthClient(site.url).address(), {"answer": "allow", "notes:read": "on"}
    page = fetch(address)
    assert "Sign in" in page.text and not page.onward and "frame-ancestors 'none'" in str(page.headers)
    assert fetch(address, form).status == 401
    assert fetch(address, form, headers=site.dana.headers | {"Origin": "https://other.test"}).status == 403
    assert query(site.dana.open(address, {"answer": "refuse"}).onward)["error"] == "access_denied"
    assert site.dana.open(address, {"answer": "allow", "unoffered:write": "on"}).status == 400


@pytest.mark.parametrize("path", ["/token", "/register", "/authorize", "/.well-known/oauth-protected-resource", "/mcp"])
def test_a_web_page_cannot_reach_the_port(site, path):
    for headers in ({"Host": "other.test"}, {"Origin": "https://other.test"}):
        assert fetch(site.url + path, {}, headers=headers).status in (403, 421)


@pytest.mark.parametrize(
    "change",
    [
        {"redirect_uri": "http://127.0.0.1:9/callback/"},
        {"redirect_uri": "http://localhost:9/callback"},
        {"redirect_uri": "https://other.test/callback"},
        {"code_challenge_method": "plain"},
        {"code_challenge": ""},
        {"response_type": "token"},
        {"resource": "https://other.test/mcp"},
        {"client_id": "unknown"},
    ],
)
def test_an_unsound_request_sends_the_browser_nowhere(site, change):
    address = OAuthClient(site.url).address(**change)
    for reply in (site.dana.open(address), site.dana.open(address, {"answer": "allow", "notes:read": "on"})):
        assert reply.status == 400 and not reply.onward


@pytest.mark.parametrize(("asked", "port"), [("http://127.0.0.1:10/callback", 10), ("", 9)])
def test_a_local_client_may_use_any_port_or_leave_its_only_address_out(site, asked, port):
    client = OAuthClient(site.url)
    answer = site.dana.allow(client.address(redirect_uri=asked))
    assert answer.startswith(f"http://127.0.0.1:{port}/callback?")
    assert client.redeem(answer, redirect_uri=asked, resource="").status == 200


def test_only_the_resource_may_be_repeated(site):
    client = OAuthClient(site.url)
    address = client.address(resource=f"{site.url}/mcp/mail")
    assert site.dana.ticked(f"{address}&resource={site.url}/mcp/notes") == ["mail:read", "notes:read"]
    for more in ("resource=https://other.test/mcp", "state=again"):
        assert site.dana.open(f"{address}&{more}").status == 400
    for form in ([("grant_type", "refresh_token")] * 2, {"grant_type": "refresh_token", "client_id": client.id}, {}):
        assert fetch(f"{site.url}/token", form).json["error"] == "invalid_request"


def test_a_known_client_that_comes_for_another_server_is_offered_its_reads(site):
    client = OAuthClient(site.url)
    client.connect(site.dana, resource=f"{site.url}/mcp/notes")
    assert site.dana.ticked(client.address(resource=f"{site.url}/mcp/mail")) == ["mail:read", "notes:read"]


def test_unticking_a_grant_voids_what_was_approved_under_it(home):
    notes = home.mock("notes", tool("look"), tool("burn"))
    home.apply('[approval]\nwait = "0s"', notes.stdio(look="read", burn="delete"))
    gateway = home.serve()
    dana, client = Visitor(gateway.url), OAuthClient(gateway.url)
    agent = gateway.client(client.connect(dana, "notes:read", "notes:delete")["access_token"], revision=MODERN)
    home.approve(decision(agent.call("notes__burn"))["id"])
    client.connect(dana, "notes:read")
    client.connect(dana, "notes:read", "notes:delete")
    assert status(agent.call("notes__burn")) == "confirmation_required" and notes.calls() == []


@pytest.mark.parametrize("kind", ["access_token", "refresh_token"])
def test_a_client_that_revokes_one_token_ends_them_all(site, kind):
    endpoint = fetch(f"{site.url}/.well-known/oauth-authorization-server").json["revocation_endpoint"]
    client = OAuthClient(site.url)
    old = client.connect(site.dana)
    tokens = client.refresh(old).json
    for useless in ("unknown", old["refresh_token"]):
        assert fetch(endpoint, {"token": useless}).status == knock(site, tokens["access_token"]).status == 200
    assert fetch(endpoint, {"token": tokens[kind], "client_id": client.id}).status == 200
    assert knock(site, tokens["access_token"]).status == 401 and client.refresh(tokens).status == 400


def test_no_token_is_issued_over_plain_http_beyond_this_machine(site):
    plain = site.home.serve("--public-url", "http://gateway.test")
    page = Visitor(plain.url).open(OAuthClient(plain.url).address(resource=""))
    assert page.status == 400 and "unencrypted" in page.text


def test_a_public_url_with_a_path_is_refused(site):
    flags = "--listen", "127.0.0.1:0", "--public-url", "https://gateway.test/byleave"
    assert "no path" in site.home.cli("serve", *flags, code=2).stderr


def test_registration_takes_only_safe_redirects_and_names_stay_text(site):
    for redirect in ("http://other.test/cb", "javascript:alert(1)", "https://app.test/cb#x"):
        assert fetch(f"{site.url}/register", body={"redirect_uris": [redirect]}).json["error"] == "invalid_redirect_uri"
    assert fetch(f"{site.url}/register", body=[1]).json["error"] == "invalid_client_metadata"
    page = site.dana.open(OAuthClient(site.url, "<b>Bold\u202e</b>", "https://app.test/cb").address()).text
    assert "<b>" not in page and "\u202e" not in page and "Bold" in page and "https://app.test/cb" in page


def test_a_code_needs_its_verifier_and_works_once(site):
    client = OAuthClient(site.url)
    answer = site.dana.allow(client.address())
    for change in ({"code_verifier": "x" * 43}, {"code_verifier": ""}, {"redirect_uri": "http://127.0.0.1:9/other"}):
        assert client.redeem(answer, **change).json["error"] == "invalid_grant"
    assert client.redeem(answer, resource="https://other.test/mcp").json["error"] == "invalid_target"
    assert client.refresh({"refresh_token": query(answer)["code"]}).json["error"] == "invalid_grant"
    tokens = client.redeem(answer).json
    assert [knock(site, tokens[kind]).status for kind in ("access_token", "refresh_token")] == [200, 401]
    assert client.redeem(answer).json["error"] == "invalid_grant"
    assert knock(site, tokens["access_token"]).status == 401


def test_a_refresh_keeps_the_session_and_a_reused_token_ends_both(site):
    client = OAuthClient(site.url)
    old = client.connect(site.dana)
    session = site.client(old["access_token"])
    new = client.refresh(old).json
    session.headers["Authorization"] = f"Bearer {new['access_token']}"
    assert status(session.call("notes__look")) is None and new["refresh_token"] != old["refresh_token"]

    session.headers["Authorization"] = f"Bearer {OAuthClient(site.url).connect(site.dana)['access_token']}"
    with pytest.raises(RpcError):
        session.call("notes__look")

    assert client.refresh(old).status == client.refresh(new).status == 400
    assert knock(site, new["access_token"]).status == 401
    assert knock(site, client.connect(site.dana)["access_token"]).status == 200


def test_revoking_ends_the_tokens_for_good(site):
    client = OAuthClient(site.url, "Leaver")
    tokens = client.connect(site.dana)
    assert knock(site, tokens["access_token"]).status == 200
    site.home.cli("revoke", agent_named(site, "leaver")["agent"])
    client.connect(site.dana)
    assert knock(site, tokens["access_token"]).status == 401 and client.refresh(tokens).status == 400
    stored = b"".join(path.read_bytes() for path in site.home.folder.glob("*.db*"))
    assert tokens["access_token"].encode() not in stored and tokens["refresh_token"].encode() not in stored


def test_any_replica_serves_any_step(site):
    other, client = site.home.serve(), OAuthClient(site.url)
    answer = site.dana.allow(client.address())
    client.url = other.url
    assert knock(site, client.redeem(answer).json["access_token"]).status == 200


def test_where_an_agent_drives_a_browser_consent_takes_the_passphrase_again(home):
    home.apply(home.mock("browser", tool("look")).stdio("drives_screen = true", look="read"))
    gateway = home.serve()
    dana, address = Visitor(gateway.url), OAuthClient(gateway.url).address()
    assert not dana.open(address, {"answer": "allow", "browser:read": "on"}).onward
    assert "code" in query(dana.allow(address, passphrase=PASSPHRASE))


def test_a_metadata_document_is_fetched_only_from_where_the_map_allows(home):
    key, certificate = home.root / "key.pem", home.root / "certificate.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    extensions = ["-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=CA:FALSE"]
    subprocess.run([*make.split(), *extensions, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    asked, proof = [], {}

    def publish(request, _):
        asked.append(request.path)
        if request.path == "/moved.json":
            return 302, None, {"Location": "/client.json"}
        document = {"client_id": f"{origin}/client.json", "client_name": "Published", **proof}
        return 200, document | {"redirect_uris": ["http://127.0.0.1/callback"]}, {}

    origin = f"https://localhost:{serve(home, publish, tls)}"
    notes = home.mock("notes", tool("look")).stdio(look="read")
    home.apply(notes)
    gateway = home.serve(env={"SSL_CERT_FILE": str(certificate)})
    dana, client = Visitor(gateway.url), OAuthClient(gateway.url, client_id=f"{origin}/client.json")
    assert "private address" in dana.open(client.address()).text

    home.apply('[oauth]\nprivate_hosts = ["localhost"]', notes)
    fetch(client.address())
    assert dana.open(client.address(client_id=f"{origin}/moved.json")).status == 400
    assert asked == ["/moved.json"]
    assert "another client id" in dana.open(client.address(client_id=f"{origin}/impostor.json")).text
    assert knock(gateway, client.connect(dana)["access_token"]).status == 200

    proof["token_endpoint_auth_method"] = "private_key_jwt"
    assert "a secret or a key" in dana.open(client.address()).text
    proof["token_endpoint_auth_methods_supported"] = ["none", "private_key_jwt"]
    assert dana.open(client.address()).status == 200
