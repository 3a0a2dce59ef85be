"""Reaching an approver: the link in a reply, who hosts it, webhooks and the desktop."""

import base64
import hmac
import http.server
import json
import queue
import shutil
import socket
import threading
import urllib.parse
import urllib.request

import pytest

from harness import OWNER, PEER_PATH, Home, status, until
from harness.asking import ask, mail_map


@pytest.fixture
def receiver():
    """Puts each post on `posts`. It answers with the next of `statuses`, and then 200."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.put((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.statuses.pop(0) if server.statuses else 200)
            self.send_header("Location", "/redirected")
            self.end_headers()

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.posts, server.statuses, server.url = queue.Queue(), [], f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()


def loopbacks():
    """Each address that `localhost` can mean on this machine."""
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return [(socket.AF_INET, "127.0.0.1")]
    return [(socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")]


def port_of(asked):
    return urllib.parse.urlsplit(asked["url"]).port


def answers(url):
    try:
        return b"Sign in" in urllib.request.urlopen(url, timeout=60).read()
    except OSError:
        return False


def desktop(home, exit_status):
    """An environment whose notifier writes its arguments to the returned file."""
    folder, shown = home.root / "desktop", home.root / "shown.txt"
    folder.mkdir()
    for name in ["notify-send", "osascript"]:
        (folder / name).write_text(f"#!/bin/sh\necho noise\nprintf '%s\\n' \"$@\" >> {shown}\nexit {exit_status}\n")
        (folder / name).chmod(0o755)
    return {"PATH": f"{folder}:{PEER_PATH}"}, shown


def test_a_link_outlives_the_process_that_hosted_it(home):
    mail_map(home)
    host = home.run("mail")
    asked = ask(host)
    assert asked["url"] == f"http://localhost:{port_of(asked)}/requests/{asked['id']}" and answers(asked["url"])
    for end in [lambda client: client.process.kill(), lambda client: client.close()]:
        successor = home.run("mail")
        end(host)
        host.process.wait()
        until(lambda: answers(asked["url"]))
        host = successor
    host.close()
    assert home.pending()[0]["url"] is None
    assert ask(home.run("mail"))["url"] == asked["url"]


@pytest.mark.parametrize(("family", "address"), loopbacks())
def test_nobody_is_sent_to_a_port_that_a_stranger_holds(home, family, address):
    mail_map(home)
    first = home.run("mail")
    port = port_of(ask(first))
    with pytest.raises(OSError):
        socket.create_server((address, port), family=family)
    first.close()
    with socket.create_server((address, port), family=family):
        asked = ask(home.run("mail"))
        assert port_of(asked) != port and answers(asked["url"])


def test_two_homes_keep_apart_even_if_one_is_a_copy(home, tmp_path):
    mail_map(home)
    port = port_of(ask(home.run("mail")))
    other = Home(tmp_path / "other")
    home.cleanups.append(other.close)
    mail_map(other)
    shutil.copytree(home.folder / "inbox", other.folder / "inbox", dirs_exist_ok=True)
    assert port_of(ask(other.run("mail"))) != port


def test_a_live_serve_is_the_inbox_until_it_ends(home):
    mail_map(home)
    serve = home.serve()
    until(lambda: answers(serve.url))
    client = home.run("mail")
    assert port_of(ask(client)) == serve.port
    serve.kill()
    serve.wait()
    asked = ask(client, body="later")
    assert port_of(asked) != serve.port and answers(asked["url"])


def test_webhooks_carry_the_link_and_no_arguments(home, receiver):
    key = b"0123456789abcdef01234567"
    home.env |= {"KEY": "whsec_" + base64.b64encode(key).decode(), "CHAT": f"{receiver.url}/chat"}
    home.add_person("sam")
    settings = f"""
        [notify]
        webhooks = [{{ url = "{receiver.url}/signed", secret = "${{env:KEY}}" }}]
        slack = [{{ url = "${{env:CHAT}}" }}, {{ url = "{receiver.url}/sam", approvers = ["sam"] }}]
    """
    mail_map(home, wait="10m", more=settings)
    home.map_file.write_text(home.map_file.read_text().replace("/signed", "/not-applied"))
    client = home.run("mail")
    asked = ask(client, body="CANARY")

    posts = {path: (headers, body) for path, headers, body in (receiver.posts.get(timeout=60) for _ in range(2))}
    headers, body = posts["/signed"]
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    assert headers["webhook-signature"] == "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
    event = json.loads(body)["data"]
    assert (event["url"], event["approvers"]) == (asked["url"], [OWNER])
    assert event["calls"] == [{"server": "mail", "tool": "send"}]
    assert asked["url"] in json.loads(posts["/chat"][1])["text"]
    assert not any(b"CANARY" in body or b"example.com" in body for _, body in posts.values())
    assert receiver.posts.empty()


def test_a_webhook_is_retried_but_not_redirected_and_its_address_stays_secret(home, receiver):
    receiver.statuses += [503, 307]
    home.env["CHAT"] = f"{receiver.url}/CANARY"
    mail_map(home, more='[notify]\nslack = [{ url = "${env:CHAT}" }]')
    ask(home.run("mail"))
    until(lambda: "notify.slack[0] was not told" in home.stderr_file.read_text())
    assert [path for path, _, _ in receiver.posts.queue] == ["/CANARY", "/CANARY"]
    assert "CANARY" not in home.stderr_file.read_text()


def test_a_desktop_notification_that_was_shown_holds_the_call(home):
    server = mail_map(home, wait="10m")
    env, shown = desktop(home, 0)
    held = home.run("mail", env=env).start_call("send", {"to": "a@example.com", "body": "CANARY"})
    [request] = until(home.pending)
    until(lambda: shown.exists() and f"/requests/{request['id']}" in shown.read_text())
    assert "CANARY" not in shown.read_text()
    home.approve(request["id"])
    assert status(held.result(60)) is None and len(server.calls()) == 1


@pytest.mark.parametrize(
    ("exit_status", "keys", "more", "tried"),
    [(1, "", "", True), (0, "", "[notify]\ndesktop = false", False), (0, 'approver = "sam"', "", False)],
)
def test_a_notification_that_no_approver_saw_holds_nothing(home, exit_status, keys, more, tried):
    home.add_person("sam")
    mail_map(home, keys, wait="10m", more=more)
    env, shown = desktop(home, exit_status)
    ask(home.run("mail", env=env))
    assert shown.exists() == tried
