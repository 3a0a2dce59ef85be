"""A person and an OAuth client, each reduced to the HTTP requests that they make."""

import base64
import hashlib
import html
import http.client
import json
import re
import secrets
import subprocess
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode, urlsplit

from .home import OWNER, PASSPHRASE


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def onward(self):
        return self.headers["Location"] or self.headers["Byleave-Location"]


def fetch(url, form=None, body=None, headers=None):
    """One request to loopback. It follows no redirect. `body` is sent as JSON."""
    parts, headers, data = urlsplit(url), dict(headers or {}), None
    assert parts.hostname in ("127.0.0.1", "localhost"), url
    if form is not None:
        data, headers["Content-Type"] = urlencode(form), "application/x-www-form-urlencoded"
    if body is not None:
        data, headers["Content-Type"] = json.dumps(body), "application/json"
    connection = http.client.HTTPConnection(parts.netloc, timeout=60)
    connection.request("GET" if data is None else "POST", f"{parts.path}?{parts.query}".rstrip("?"), data, headers)
    response = connection.getresponse()
    reply = Reply(response.status, response.headers, response.read().decode())
    connection.close()
    return reply


def query(url):
    return dict(parse_qsl(urlsplit(url).query))


def challenge_of(verifier):
    return base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")


def knock(gateway, token, method="tools/list", params=None, path="/mcp"):
    """The raw reply to one stateless request."""
    client = gateway.client(token, path, revision="2026-07-28")
    response = client.post(client.message(method, params))
    return Reply(response.status, response.headers, response.read().decode())


def log_in(home, server, *flags, command="login", person=OWNER, visit=lambda address: fetch(fetch(address).onward)):
    """Runs `byleave login`, with `visit` for the browser. Returns the exit status and all that it printed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    process = home.spawn(command, server, "--no-browser", "--as", person, "--passphrase-stdin", *flags, **pipes)
    print(PASSPHRASE, file=process.stdin, flush=True)
    output = ""
    for line in process.stdout:
        output += line
        if line.startswith("  http") and isinstance(typed := visit(line.strip()), str):
            print(typed, file=process.stdin, flush=True)
    return process.wait(), output


def sign_in_at_provider(gateway, provider, claims, cookie=None):
    """Goes through the provider, and returns byleave's last reply."""
    provider.claims = claims
    start = fetch(f"{gateway.url}/oidc/start?next=/agents")
    if not start.headers["Set-Cookie"]:
        start = fetch(start.onward)
    assert "HttpOnly; SameSite=Lax" in start.headers["Set-Cookie"]
    gateway.cookie = start.headers["Set-Cookie"].partition(";")[0]
    return fetch(fetch(start.onward).onward, headers={"Cookie": gateway.cookie if cookie is None else cookie})


class Visitor:
    """A person with a session in the inbox: from their passphrase, or from the `page` that ended a sign-in."""

    def __init__(self, url=None, name=OWNER, page=None):
        page = page or fetch(f"{url}/sign-in", {"name": name, "passphrase": PASSPHRASE})
        self.headers = {"Byleave-Session": re.search('data-session="(.+?)"', page.text)[1]}

    def open(self, url, form=None):
        return fetch(url, form, headers=self.headers)

    def ticked(self, url):
        """The boxes that a consent page ticks by itself."""
        page = self.open(url)
        assert page.status == 200 and not page.onward, page.text
        return [html.unescape(name) for name in re.findall('type="checkbox" name="([^"]+)" checked', page.text)]

    def allow(self, url, *capabilities, **fields):
        """Consents, by default to what the page ticks, and returns the address that the browser is sent to."""
        boxes = dict.fromkeys(capabilities or self.ticked(url), "on")
        reply = self.open(url, {"answer": "allow", **boxes, **fields})
        assert reply.onward, reply.text
        return reply.onward


class OAuthClient:
    """A public client of byleave's own authorization server. Nothing listens at its redirect address."""

    def __init__(self, url, name="Test client", redirect="http://127.0.0.1:9/callback", client_id=None):
        self.url, self.redirect, self.verifier = url, redirect, secrets.token_urlsafe(32)
        description = {"client_name": name, "redirect_uris": [redirect]}
        self.id = client_id or fetch(f"{url}/register", body=description).json["client_id"]

    def address(self, **changes):
        parameters = {
            "response_type": "code",
            "client_id": self.id,
            "redirect_uri": self.redirect,
            "code_challenge": challenge_of(self.verifier),
            "code_challenge_method": "S256",
            "state": "s 1&x",
            "resource": f"{self.url}/mcp",
        }
        return f"{self.url}/authorize?{urlencode(parameters | changes)}"

    def redeem(self, answer, **changes):
        grant = {"code": query(answer)["code"], "code_verifier": self.verifier, "redirect_uri": self.redirect}
        return fetch(f"{self.url}/token", {"grant_type": "authorization_code", "client_id": self.id} | grant | changes)

    def refresh(self, tokens):
        form = {"grant_type": "refresh_token", "client_id": self.id, "refresh_token": tokens["refresh_token"]}
        return fetch(f"{self.url}/token", form)

    def connect(self, visitor, *capabilities, **changes):
        """Goes through the whole flow, and returns the tokens."""
        return self.redeem(visitor.allow(self.address(**changes), *capabilities)).json
