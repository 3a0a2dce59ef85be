"""The web inbox, in real Chromium."""

import http.server
import json
import threading
import urllib.error
import urllib.parse
import urllib.request

from playwright.sync_api import expect

from harness import OWNER, PASSPHRASE, decision, status, text
from harness.asking import ask, mail_map
from harness.browser import sign_in


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def open_signed_in(page, url, name=OWNER):
    page.goto(url)
    sign_in(page, name)
    expect(page.locator("#person")).to_have_text(name)


def origin(asked):
    return asked["url"].split("/requests/")[0]


def token_of(page):
    return {"Byleave-Session": page.evaluate("localStorage['byleave-session']")}


def fetch(url, form=None, headers=None):
    try:
        return urllib.request.urlopen(urllib.request.Request(url, form, headers or {}), timeout=60)
    except urllib.error.HTTPError as refusal:
        return refusal


def add_passkey(page, base):
    authenticator = {"protocol": "ctap2", "transport": "internal", "hasUserVerification": True, "isUserVerified": True}
    devtools = page.context.new_cdp_session(page)
    devtools.send("WebAuthn.enable")
    devtools.send("WebAuthn.addVirtualAuthenticator", {"options": authenticator})
    page.goto(f"{base}/account")
    for passphrase in ["not the passphrase", PASSPHRASE]:
        page.get_by_label("Label").fill("Laptop")
        page.get_by_label("Passphrase").fill(passphrase)
        button(page, "Continue").click()
        expect(page.get_by_text("Wrong name or passphrase")).to_have_count(int(passphrase != PASSPHRASE))
    button(page, "Create the passkey").click()
    expect(button(page, "Remove")).to_be_visible()


def test_a_link_needs_a_sign_in_and_then_requests_are_answered_in_one_sitting(home, page):
    server, client = mail_map(home), home.run("mail")
    first, second = ask(client, body="first secret"), ask(client, body="second")

    page.goto(first["url"])
    sign_in(page, passphrase="not the passphrase")
    expect(page.get_by_text("Wrong name or passphrase")).to_be_visible()
    assert "first secret" not in page.content()
    sign_in(page)
    expect(page.locator("article")).to_contain_text("first secret")
    expect(page.locator("#answer")).to_contain_text("never approved the recipient a@example.com")
    button(page, "Approve").click()

    expect(page.locator("article")).to_contain_text("second")
    expect(page.locator("#answer")).not_to_contain_text("never approved")
    page.keyboard.press("r")
    page.keyboard.type("ask Sam first")
    expect(button(page, "Reject")).to_be_enabled()
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()

    assert server.calls() == []
    assert status(client.resume(first["id"])) is None
    rejected = client.resume(second["id"])
    assert status(rejected) == "rejected" and "ask Sam first" in text(rejected)
    assert server.calls() == [{"to": "a@example.com", "body": "first secret"}]


def test_an_open_inbox_updates_live_and_holds_the_call(home, page):
    server, client = mail_map(home, wait="10m"), home.run("mail")
    unseen = ask(client, body="nobody was looking")
    open_signed_in(page, unseen["url"])
    expect(page.locator("#waiting")).to_have_text("1")
    page.get_by_label("Reason").fill("half typed")

    held = client.start_call("send", {"to": "a@example.com", "body": "held"})
    expect(page.locator("#queue li")).to_have_count(2)
    expect(page.locator("article")).to_contain_text("nobody was looking")
    expect(page.get_by_label("Reason")).to_have_value("half typed")

    home.cli("reject", unseen["id"])
    expect(page.locator("#answer")).to_contain_text("Rejected")
    page.locator("#queue a").click()
    button(page, "Approve").click()
    assert status(held.result(60)) is None
    assert server.calls() == [{"to": "a@example.com", "body": "held"}]

    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    client.start_call("send", {"to": "a@example.com", "body": "fills the empty inbox"})
    expect(page.locator("article")).to_contain_text("fills the empty inbox")


def test_news_of_one_request_never_lands_on_the_page_of_the_next(home, page):
    mail_map(home)
    client = home.run("mail")
    first, second = ask(client, body="first"), ask(client, body="second")
    open_signed_in(page, first["url"])
    expect(page.locator("#waiting")).to_have_text("2")
    # The next page is slow to come, and meanwhile this one changes.
    held = []
    page.route(second["url"], lambda route: held.append(route))
    page.locator("#queue a").last.click()
    home.cli("reject", first["id"])
    for _ in range(3):
        page.wait_for_event("response", lambda response: "/pulse" in response.url)
    assert "Rejected" not in page.locator("#answer").inner_text()
    held[0].continue_()
    expect(page.locator("#approve")).to_have_attribute("action", f"/requests/{second['id']}/approve")


def test_every_argument_is_shown_in_full_and_stays_text(home, page):
    server, client = mail_map(home), home.run("mail")
    markup = "</div><img src=x onerror=alert(1)><button>Approve</button>"
    long = {"to": "a@example.com", "body": "x" * 5000, "bcc": "x@other.test", "order": 1234567890123456789}
    asked = ask(client, **long)
    hostile = ask(client, body=f"{markup}\nright\u202eleft\u200b\x1b[2J typed \\u{{202e}} café")

    page.set_viewport_size({"width": 375, "height": 700})
    open_signed_in(page, asked["url"])
    assert page.locator(".lines").all_text_contents() == [str(value) for value in long.values()]
    overflows = "e => e.scrollWidth > e.clientWidth || (e.matches('.lines') && e.scrollHeight > e.clientHeight)"
    assert page.evaluate(f"[...document.querySelectorAll('html, .lines')].some({overflows})") is False
    button(page, "Approve").click()

    expect(page).to_have_url(f"{hostile['url']}?answered={asked['id']}")
    expect(page.locator(".lines div").nth(1)).to_have_text(markup)
    assert page.locator(".lines :not(div, mark)").count() == 0
    assert page.locator("mark").all_text_contents() == [r"\u{202e}", r"\u{200b}\u{1b}"]
    expect(page.locator(".lines div").last).to_contain_text(r"typed \u{202e} café")
    client.resume(asked["id"])
    assert server.calls() == [long]


def test_a_write_shows_its_diff_and_can_be_extended_and_the_extension_revoked(home, page):
    server, client = mail_map(home), home.run("mail")
    notes = home.project / "notes.txt"
    notes.write_text("kept\nold\n")
    (home.project / "link").symlink_to(notes)
    asked = ask(client, "write", path=str(home.project / "link"), content="kept\nnew\n")

    open_signed_in(page, asked["url"])
    expect(page.locator(".facts")).to_contain_text(str(notes))
    assert page.locator(".removed, .added").all_text_contents() == ["old", "new"]
    page.get_by_label("Covers").select_option("15")
    button(page, "Approve").click()
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    covered = {"path": str(home.project / "other.txt"), "content": "covered"}
    assert status(client.call("write", covered)) is None

    page.get_by_role("link", name="Extensions").click()
    expect(page.locator("table")).to_contain_text(str(home.project))
    button(page, "Revoke").click()
    expect(page.get_by_text("No extension is in force")).to_be_visible()
    ask(client, "write", **covered)
    assert server.calls() == [covered]


def test_revoking_an_extension_leaves_the_others(home, page):
    server, client = mail_map(home), home.run("mail")
    for folder in (home.project / "a", home.project / "b"):
        folder.mkdir()
        asked = ask(client, "write", path=str(folder / "first"), content="")
        home.approve(asked["id"], "--extend", "15m")
    open_signed_in(page, asked["url"])
    page.get_by_role("link", name="Extensions").click()
    expect(button(page, "Revoke")).to_have_count(2)
    last = page.locator("tr").last
    revoked, kept = ("a", "b") if str(home.project / "a") in last.inner_text() else ("b", "a")
    button(last, "Revoke").click()
    expect(button(page, "Revoke")).to_have_count(1)
    ask(client, "write", path=str(home.project / revoked / "later"), content="")
    covered = {"path": str(home.project / kept / "later"), "content": ""}
    assert status(client.call("write", covered)) is None and server.calls() == [covered]


def test_a_plan_shows_each_step_and_what_cannot_be_taken_back(home, page):
    mail_map(home)
    calls = [
        {"name": "send", "arguments": {"to": "a@example.com", "body": "hello"}},
        {"name": "write", "arguments": {"path": str(home.project / "a.txt"), "content": "text"}},
    ]
    asked = decision(home.run("mail").call("byleave_plan", {"reason": "tidy up", "calls": calls}))
    open_signed_in(page, asked["url"])
    assert page.locator("article h2").all_inner_texts() == ["Step 1: mail / send send", "Step 2: mail / write write"]
    expect(page.locator("#answer")).to_contain_text("Step 1 cannot be taken back")
    on_page = page.locator(".lines div, dd code").all_text_contents()
    printed = home.approve(asked["id"]).stdout
    assert "tidy up" in on_page and all(line in printed for line in on_page)


def test_a_passkey_signs_in_once_for_each_challenge_and_ends_when_removed(home, page):
    mail_map(home)
    asked = ask(home.run("mail"))
    open_signed_in(page, asked["url"])
    add_passkey(page, origin(asked))
    old_session = token_of(page)
    button(page, "Sign out").click()
    expect(page.get_by_label("Name")).to_be_visible()
    page.goto(asked["url"])
    page.get_by_label("Name").fill(OWNER)
    assert fetch(f"{origin(asked)}/pulse", headers=old_session).status == 401

    # A stranger's challenges crowd out nobody.
    assert {fetch(f"{origin(asked)}/passkeys/challenge", b"name=dana").status for _ in range(501)} == {200}
    with page.expect_request("**/sign-in") as sent:
        button(page, "Use a passkey").click()
    expect(button(page, "Approve")).to_be_visible()
    assert fetch(sent.value.url, sent.value.post_data_buffer).status == 403

    page.locator("#person").click()
    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Remove").click()
    expect(page.get_by_text("None yet")).to_be_visible()
    assert fetch(f"{origin(asked)}/passkeys/challenge", b"name=dana").status == 403


def test_where_a_server_drives_the_screen_each_approval_needs_fresh_proof(home, page):
    mail_map(home, "drives_screen = true")
    client = home.run("mail")
    first, _ = ask(client, body="first"), ask(client, body="second")
    open_signed_in(page, first["url"])
    assert fetch(f"{first['url']}/approve", b"extend=", token_of(page)).status == 403
    assert len(home.pending()) == 2

    add_passkey(page, origin(first))
    page.goto(first["url"])
    page.get_by_label("Passphrase").fill(PASSPHRASE)
    button(page, "Approve").click()
    expect(page.locator("article")).to_contain_text("second")
    button(page, "Use a passkey").click()
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    assert status(client.resume(first["id"])) is None


def test_a_page_on_another_port_learns_nothing_and_can_do_nothing(home, page):
    mail_map(home)
    asked, overheard = ask(home.run("mail")), []

    class Stranger(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            overheard.append(self.headers)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(f'<form method=post action="{asked["url"]}/approve"><button>Win</button></form>'.encode())

    stranger = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Stranger)
    threading.Thread(target=stranger.serve_forever, daemon=True).start()
    home.cleanups.append(stranger.shutdown)
    elsewhere = f"http://localhost:{stranger.server_port}"
    open_signed_in(page, asked["url"])
    session = token_of(page)

    page.goto(elsewhere)
    assert page.evaluate("localStorage.length") == 0
    assert overheard and not any("Cookie" in headers for headers in overheard)
    with page.expect_response("**/approve") as posted:
        button(page, "Win").click()
    assert posted.value.status == 403

    approve = f"{asked['url']}/approve"
    assert fetch(approve, b"").status == 401
    for foreign in [{"Origin": elsewhere}, {"Origin": "null"}, {"Host": "other.test"}]:
        assert fetch(approve, b"", session | foreign).status in (403, 421)
    assert len(home.pending()) == 1
    headers = fetch(asked["url"]).headers
    assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(headers["Content-Security-Policy"].split("; "))
    for target in [elsewhere, "//other.test", "/\\other.test"]:
        form = urllib.parse.urlencode({"name": OWNER, "passphrase": PASSPHRASE, "next": target}).encode()
        assert b'data-next="/"' in fetch(f"{origin(asked)}/sign-in", form).read()


def test_only_approvers_answer_and_others_see_only_their_own(home, page):
    for name in ["sam", "kim"]:
        home.add_person(name)
    mail_map(home, 'approver = "sam"')
    home.pair("coder", "mail", grants=["mail:send"])
    asked = ask(home.run("mail", "--agent", "coder"), body="private")
    base = origin(asked)

    open_signed_in(page, asked["url"])
    expect(page.locator("#answer")).to_contain_text("Waiting for sam")
    for answer in ["approve", "reject"]:
        assert fetch(f"{asked['url']}/{answer}", b"", token_of(page)).status == 403
    page.get_by_role("link", name="Log").click()
    call = page.locator("td a").get_attribute("href")

    page.evaluate("localStorage.clear()")
    open_signed_in(page, base, "kim")
    kim = token_of(page)
    for path in [f"/requests/{asked['id']}", "/log", call, "/agents", "/map"]:
        shown = fetch(base + path, headers=kim).read()
        assert b"private" not in shown and b"coder" not in shown and b"example.com" not in shown
    assert fetch(f"{base}/agents/revoke", b"agent=coder", kim).status == 404
    assert len(home.pending()) == 1
    home.signed("person", "remove", "kim")
    expect(button(page, "Sign in")).to_be_visible()


def test_the_map_the_log_and_revoking_an_agent(home, page):
    server = mail_map(home)
    home.pair("coder", "mail", grants=["mail:send"])
    client = home.run("mail", "--agent", "coder")
    for number in range(52):
        client.call("look", {"topic": f"topic {number}"})
    client.call("send", {"to": "x@other.test"})
    asked = ask(client)
    open_signed_in(page, f"{origin(asked)}/map")
    expect(page.get_by_role("row").filter(has_text="send")).to_contain_text("*@example.com")

    page.get_by_role("link", name="Log").click()
    page.get_by_label("Tool").fill("look")
    button(page, "Filter").click()
    expect(page.locator("tbody tr").first).to_contain_text("topic 51")
    button(page, "Older calls").click()
    expect(page.locator("tbody tr")).to_have_count(2)
    page.get_by_label("Tool").fill("")
    page.get_by_label("Verdict").select_option("deny")
    button(page, "Filter").click()
    page.get_by_role("link", name="mail / send").click()
    expect(page.locator(".lines")).to_have_text("x@other.test")

    page.get_by_role("link", name="Agents").click()
    button(page, "Revoke mail:send").click()
    expect(button(page, "Revoke mail:send")).to_have_count(0)
    assert status(client.call("send", {"to": "b@example.com"})) == "denied"
    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Revoke the agent").click()
    expect(page.get_by_text("No agent is paired")).to_be_visible()
    assert json.loads(home.cli("agents", "--json").stdout) == [] and server.calls("send") == []


def test_an_open_page_carries_on_when_another_process_takes_over(home, page):
    server = mail_map(home)
    host = home.run("mail")
    asked = ask(host)
    successor = home.run("mail")
    open_signed_in(page, asked["url"])
    host.process.kill()
    ask(successor, body="after the take-over")
    expect(page.locator("#queue li")).to_have_count(2)
    button(page, "Approve").click()
    expect(page.locator("article")).to_contain_text("after the take-over")
    assert status(successor.resume(asked["id"])) is None and len(server.calls()) == 1


def test_an_admin_can_approve_always_and_a_member_cannot(home, page):
    home.add_person("sam")
    server, client = mail_map(home, f"approver = ['sam', '{OWNER}']"), home.run("mail")
    folder = home.project / "<b>notes"
    folder.mkdir()
    asked = ask(client, "write", path=str(folder / "a.txt"), content="one")

    open_signed_in(page, asked["url"], "sam")
    expect(page.get_by_label("Covers")).not_to_contain_text("always")
    expect(page.locator("#offer")).to_have_count(0)
    forged = fetch(f"{asked['url']}/approve", b"extend=always", token_of(page) | {"Origin": origin(asked)})
    assert forged.status == 403 and b"Only the owner or an admin" in forged.read()
    assert len(home.pending()) == 1

    page.evaluate("localStorage.clear()")
    open_signed_in(page, asked["url"])
    expect(page.locator("#offer")).to_contain_text(f"mcp__mail__write(/{folder}/**)")
    page.get_by_label("Covers").select_option(label="calls like this, always")
    button(page, "Approve").click()
    expect(page.get_by_role("status")).to_contain_text(f"Approved by {OWNER}, always")

    assert status(client.call("write", {"path": str(folder / "b.txt"), "content": "two"})) is None
    ask(client, "write", path=str(home.project / "c.txt"), content="outside the folder")
    assert [call["content"] for call in server.calls()] == ["two"]
