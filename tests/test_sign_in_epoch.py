"""Signing in changes no configuration, so it makes no process reload or judge a call again."""

from harness import status, tool
from harness.asking import mail_map
from harness.authority import Authority
from harness.oauth import OAuthClient, Visitor, log_in, sign_in_at_provider
from harness.storage import epoch


def test_only_a_consent_that_changes_a_grant_moves_the_epoch(home):
    mail_map(home)
    gateway = home.serve()
    client = OAuthClient(gateway.url)
    client.connect(Visitor(gateway.url), "mail:read")
    before = epoch(home)

    visitor = Visitor(gateway.url)
    tokens = client.connect(visitor, "mail:read")
    assert client.refresh(tokens).status == 200
    assert epoch(home) == before

    client.connect(visitor, "mail:read", "mail:send")
    assert epoch(home) > before


def test_only_a_sign_in_with_other_groups_moves_the_epoch(home):
    provider = Authority(home)
    settings = f'[oauth.provider]\nissuer = "{provider.url}"\nclient_id = "byleave"\nadmit_groups = ["staff"]'
    mail_map(home, more=settings)
    gateway = home.serve()

    def sign_in(*groups):
        claims = {"sub": "u1", "email": "kim@example.com", "email_verified": True, "groups": groups}
        assert sign_in_at_provider(gateway, provider, claims).status == 200
        return epoch(home)

    before = sign_in("staff", "editors")
    assert sign_in("editors", "staff") == before
    assert sign_in("staff") > before


def test_signing_in_to_a_server_renewing_and_signing_out_leave_the_epoch(home):
    wiki = Authority(home, home.mock("wiki", tool("look")))
    home.apply(wiki.door(look="read"), code=None)
    assert log_in(home, "wiki")[0] == 0
    home.apply()
    before = epoch(home)

    assert log_in(home, "wiki")[0] == 0
    wiki.valid.clear()
    assert status(home.run("wiki").call("look")) is None
    assert len(wiki.refreshes()) == 1
    home.signed("login", "wiki", "--forget")
    assert epoch(home) == before
