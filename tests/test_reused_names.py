"""A person is removed and their name is given to someone else, who inherits nothing."""

import pytest

from harness import PASSPHRASE, status, text, tool
from harness.asking import ask, mail_map
from harness.authority import Authority
from harness.oauth import OAuthClient, Visitor, fetch, knock, log_in, query, sign_in_at_provider

SAM_APPROVES = 'approver = ["sam"]'


def replace_sam(home):
    """The newcomer even has the same passphrase, so only the id tells the two apart."""
    home.signed("person", "remove", "sam")
    home.add_person("sam")


def agent_of_sam(home, server, *grants):
    home.signed("pair", "helper", "--server", server, person="sam")
    for capability in grants:
        home.signed("grant", "helper", capability, person="sam")
    return home.run(server, "--agent", "helper")


@pytest.fixture(autouse=True)
def sam(home):
    home.add_person("sam")


@pytest.fixture
def wiki(home):
    """A server that people sign in to. The owner has, so that its tools could be applied."""
    authority = Authority(home, home.mock("wiki", tool("look"), tool("burn")))
    home.apply(authority.door(look="read", burn="read"), code=None)
    assert log_in(home, "wiki")[0] == 0
    home.apply()
    return authority


def test_the_earlier_persons_calls_stay_out_of_the_newcomers_log(home):
    mail_map(home)
    gateway = home.serve()
    agent_of_sam(home, "mail").call("look", {"topic": "the earlier topic"})
    replace_sam(home)
    agent_of_sam(home, "mail").call("look", {"topic": "the later topic"})
    earlier, later = (f"{gateway.url}/log/{call['id']}" for call in home.log())

    newcomer = Visitor(gateway.url, "sam")
    listed = newcomer.open(f"{gateway.url}/log").text
    assert "the later topic" in listed
    assert "the earlier topic" not in listed
    assert newcomer.open(later).status == 200
    assert newcomer.open(earlier).status == 404
    assert "the earlier topic" in Visitor(gateway.url).open(earlier).text


def test_a_new_subject_with_an_old_address_reads_none_of_its_calls(home):
    provider = Authority(home)
    settings = f'[oauth.provider]\nissuer = "{provider.url}"\nclient_id = "byleave"\nadmit_groups = ["staff"]'
    mail_map(home, more=settings)
    gateway = home.serve()
    account = {"email": "kim@example.com", "email_verified": True, "groups": ["staff"]}

    first = Visitor(page=sign_in_at_provider(gateway, provider, account | {"sub": "first"}))
    token = OAuthClient(gateway.url).connect(first, "mail:read")["access_token"]
    gateway.client(token).call("mail__look", {"topic": "the earlier topic"})
    assert "the earlier topic" in first.open(f"{gateway.url}/log").text

    home.signed("person", "remove", "kim@example.com")
    second = Visitor(page=sign_in_at_provider(gateway, provider, account | {"sub": "second"}))
    assert "No call matches" in second.open(f"{gateway.url}/log").text
    assert sign_in_at_provider(gateway, provider, account | {"sub": "first"}).status == 403


def test_the_earlier_persons_own_requests_do_not_exist_for_the_newcomer(home):
    mail_map(home)
    gateway = home.serve()
    asked = ask(agent_of_sam(home, "mail", "mail:send"), body="a private note")
    page = f"{gateway.url}/requests/{asked['id']}"
    assert "a private note" in Visitor(gateway.url, "sam").open(page).text

    replace_sam(home)
    assert Visitor(gateway.url, "sam").open(page).status == 404


def test_the_newcomer_answers_only_requests_made_since_the_earlier_approver_left(home):
    server = mail_map(home, SAM_APPROVES)
    gateway = home.serve()
    client = home.run("mail")
    before = ask(client, body="put to the earlier one")
    home.signed("person", "remove", "sam")
    between = ask(client, body="put to whoever comes")
    home.add_person("sam")

    newcomer = Visitor(gateway.url, "sam")
    assert newcomer.open(f"{gateway.url}/requests/{before['id']}").status == 404
    assert newcomer.open(f"{gateway.url}/pulse").json["waiting"] == 1
    home.approve(before["id"], person="sam", code=1)
    home.approve(between["id"], person="sam")

    assert status(client.resume(before["id"])) == "confirmation_required"
    assert status(client.resume(between["id"])) is None
    assert [call["body"] for call in server.calls()] == ["put to whoever comes"]


def test_an_extension_that_the_earlier_person_gave_is_not_the_newcomers(home):
    mail_map(home, SAM_APPROVES)
    gateway = home.serve()
    asked = ask(home.run("mail"), "write", path=str(home.project / "notes.txt"), content="x")
    home.approve(asked["id"], "--extend", "15m", person="sam")
    assert "mail / write" in Visitor(gateway.url, "sam").open(f"{gateway.url}/extensions").text

    replace_sam(home)
    assert "mail / write" not in Visitor(gateway.url, "sam").open(f"{gateway.url}/extensions").text


def test_the_newcomer_is_warned_of_recipients_that_only_the_earlier_person_knew(home):
    mail_map(home, SAM_APPROVES)
    client = home.run("mail")

    def is_warned(body):
        shown = home.approve(ask(client, body=body)["id"], person="sam").stdout
        return "never approved the recipient" in shown

    assert is_warned("first")
    assert not is_warned("second")
    replace_sam(home)
    assert is_warned("third")


def test_the_earlier_persons_open_inbox_holds_no_call_for_the_newcomer(home):
    mail_map(home, SAM_APPROVES, wait="10m")
    gateway = home.serve()
    client = home.run("mail")
    assert Visitor(gateway.url, "sam").open(f"{gateway.url}/pulse").status == 200

    replace_sam(home)
    call = client.start_call("send", {"to": "a@example.com"})
    assert status(call.result(30)) == "confirmation_required"


def test_wrong_guesses_at_the_earlier_person_do_not_count_against_the_newcomer(home):
    mail_map(home)
    gateway = home.serve()

    def guess(passphrase):
        return fetch(f"{gateway.url}/sign-in", {"name": "sam", "passphrase": passphrase})

    for _ in range(4):
        assert "Wrong name or passphrase" in guess("a typo").text
    replace_sam(home)

    assert "Wrong name or passphrase" in guess("a typo").text
    assert guess(PASSPHRASE).status == 200


def test_sessions_and_consents_end_with_the_earlier_person(home):
    mail_map(home)
    gateway = home.serve()
    earlier = Visitor(gateway.url, "sam")
    client = OAuthClient(gateway.url)
    tokens = client.connect(earlier, "mail:read", "mail:send")
    assert knock(gateway, tokens["access_token"]).status == 200

    replace_sam(home)
    assert earlier.open(f"{gateway.url}/pulse").status == 401
    assert knock(gateway, tokens["access_token"]).status == 401
    assert client.refresh(tokens).json["error"] == "invalid_grant"
    assert Visitor(gateway.url, "sam").ticked(client.address()) == ["mail:read"]


def test_the_newcomer_has_neither_the_earlier_tokens_nor_the_scopes_that_they_lacked(home, wiki):
    wiki.needs = {"burn": "destroy"}
    assert log_in(home, "wiki", person="sam")[0] == 0
    assert "to allow more" in text(agent_of_sam(home, "wiki").call("burn"))

    replace_sam(home)
    assert "to sign in" in text(agent_of_sam(home, "wiki").call("look"))

    scopes = []

    def visit(address):
        scopes.append(query(address)["scope"])
        fetch(fetch(address).onward)

    assert log_in(home, "wiki", person="sam", visit=visit)[0] == 0
    assert scopes == ["basic"]


def test_a_sign_in_to_a_server_that_outlasts_its_person_is_not_stored(home, wiki):
    def visit(address):
        replace_sam(home)
        fetch(fetch(address).onward)

    code, output = log_in(home, "wiki", person="sam", visit=visit)

    assert "to sign in" in text(agent_of_sam(home, "wiki").call("look"))
    assert wiki.mock.calls() == []
    assert code == 1 and "this account was removed" in output
