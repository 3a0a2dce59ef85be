"""Another party's authorization server on loopback, with a protected door to a mock server."""

import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from .oauth import challenge_of, fetch, query


def serve(home, answer, tls=None):
    """Serves `answer(request, body) -> (status, JSON, headers)` until the test ends, and returns the port."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, headers = answer(self, self.rfile.read(int(self.headers["Content-Length"] or 0)).decode())
            data = b"" if body is None else json.dumps(body).encode()
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

        do_POST = do_DELETE = do_GET

        def log_message(self, *_):
            pass

    ThreadingHTTPServer.request_queue_size = 256
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    home.cleanups.append(lambda: (server.shutdown(), server.server_close()))
    return server.server_port


class Authority:
    """It consents at once, and each of its refresh tokens works once.

    `metadata`, `resource` and `jwk` override fields of its documents. `valid` maps each live access token to its
    scopes. While `outage` is a status, it answers with that for tokens and keys. `asked` has every request's path.
    """

    def __init__(self, home, mock=None):
        self.mock, self.metadata, self.resource, self.jwk, self.needs = mock, {}, {}, {}, {}
        self.valid, self.grants, self.token_requests, self.asked = {}, {}, [], []
        self.outage, self.lifetime, self.token_delay, self.claims = None, 3600, 0, {}
        self.rotate_key()
        self.url = f"http://127.0.0.1:{serve(home, self.answer)}"

    def rotate_key(self):
        self.key, self.key_id = ec.generate_private_key(ec.SECP256R1()), secrets.token_hex(4)

    def sign(self, typ="JWT", **claims):
        """A JWT. A claim that is None is left out."""
        claims = {"iss": self.url, "exp": int(time.time()) + 600, **claims}
        present = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(present, self.key, "ES256", headers={"kid": self.key_id, "typ": typ})

    def door(self, keys="", **rows):
        """The map's table for the mock, reached through this server."""
        return self.mock.http(keys, **rows).replace(self.mock.url, f"{self.url}/mcp")

    def refreshes(self):
        return [form for form in self.token_requests if form["grant_type"] == "refresh_token"]

    def answer(self, request, body):
        path = request.path.partition("?")[0]
        self.asked.append(path)
        if path in ("/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"):
            names = "authorization", "token", "registration", "revocation"
            endpoints = {f"{name}_endpoint": f"{self.url}/{name}" for name in names}
            about = {"issuer": self.url, "jwks_uri": f"{self.url}/keys", "code_challenge_methods_supported": ["S256"]}
            return 200, about | endpoints | self.metadata, {}
        if path == "/.well-known/oauth-protected-resource/mcp":
            return 200, {"resource": f"{self.url}/mcp", "authorization_servers": [self.url]} | self.resource, {}
        if path == "/keys":
            key = jwt.algorithms.ECAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
            return self.outage or 200, {"keys": [{"kty": "future"}, key | {"kid": self.key_id} | self.jwk]}, {}
        if path == "/revocation":
            self.grants.pop(dict(parse_qsl(body))["token"])
            return self.outage or 200, None, {}
        if path == "/registration":
            return 201, {"client_id": "registered", "token_endpoint_auth_method": "none"}, {}
        if path == "/authorization":
            asked, code = query(request.path), secrets.token_hex(8)
            self.grants[code] = asked
            back = urlencode({"code": code, "state": asked["state"], "iss": self.url})
            return 302, None, {"Location": f"{asked['redirect_uri']}?{back}"}
        if path == "/token":
            return self.issue(dict(parse_qsl(body), authorization=request.headers["Authorization"]))
        return self.guard(request, body) if path == "/mcp" and body else (404, None, {})

    def issue(self, form):
        self.token_requests.append(form)
        time.sleep(self.token_delay)
        if self.outage:
            return self.outage, None, {}
        is_service = form["grant_type"] == "client_credentials"
        grant = form if is_service else self.grants.pop(form.get("code") or form.get("refresh_token"), None)
        if grant is None or ("code" in form and challenge_of(form["code_verifier"]) != grant["code_challenge"]):
            return 400, {"error": "invalid_grant"}, {}
        tokens = {"access_token": f"access-{secrets.token_hex(8)}", "token_type": "Bearer", "expires_in": self.lifetime}
        self.valid[tokens["access_token"]] = grant.get("scope", "").split()
        if not is_service:
            tokens["refresh_token"] = f"refresh-{secrets.token_hex(8)}"
            self.grants[tokens["refresh_token"]] = grant
        if "nonce" in grant:
            tokens["id_token"] = self.sign(**{"aud": grant["client_id"], "nonce": grant["nonce"]} | self.claims)
        return 200, tokens, {}

    def guard(self, request, body):
        """`needs` maps a tool to the scope that calling it takes."""
        message = json.loads(body)
        scopes = self.valid.get((request.headers["Authorization"] or "").removeprefix("Bearer "))
        needed = self.needs.get(message.get("params", {}).get("name"))
        if scopes is None:
            return 401, None, {"WWW-Authenticate": 'Bearer scope="basic"'}
        if needed and needed not in scopes:
            return 403, None, {"WWW-Authenticate": f'Bearer error="insufficient_scope", scope="{needed}"'}
        reply = fetch(self.mock.url, body=message, headers={"Authorization": request.headers["Authorization"]})
        return reply.status, reply.json if reply.text else None, {}
