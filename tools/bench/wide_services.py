"""What byleave is set among: the mock's map, a web service, a certificate, an identity provider and PostgreSQL."""

import base64
import functools
import glob
import json
import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from rig import FILLER_NOUNS, FILLER_VERBS, PROGRAMS, Rig, Target, free_port

WORKING_TOOLS = 3
PROSE = 'Renée wrote from Zürich: "the delivery is two days late."\n\tlet path = "reports\\summary.txt"; // 東京\n'


def prose(size: int) -> str:
    """About `size` bytes, with escapes and non-ASCII."""
    return PROSE * (size // len(PROSE.encode()))


def fill(folder: Path, files: int) -> Path:
    """Makes that many files, twenty to a folder."""
    for n in range(files):
        (parent := folder / f"module{n // 20}").mkdir(parents=True, exist_ok=True)
        (parent / f"file{n}.txt").touch()
    return folder


def small_map(connection: str, top: str = "", server: str = "", echo: str = 'effect = "read"') -> str:
    """`echo` runs and `write_note` asks. The arguments are TOML for the top level, the server and the row of `echo`."""
    return f"""
        notify.desktop = false
        approval.max_pending = 100000
        {top}
        [servers.mock]
        {connection}
        rate = "100000000/min"
        {server}
        [servers.mock.tools]
        echo = {{ {echo} }}
        write_note = {{ effect = "write", arguments = {{}} }}
    """


@functools.cache
def mock_connection(rig: Rig, *options: object) -> str:
    return f'url = "{rig.mock(*options).url}"'


def large_map(rig: Rig, tools: int, project: str = "main") -> str:
    """A row for each of that many tools. Half of them write, and each of those has an allow rule."""
    fillers = [f"{FILLER_VERBS[n % 4]}_{FILLER_NOUNS[n % 5]}_{n}" for n in range(tools - WORKING_TOOLS)]
    effects = {name: "read" if name.startswith(("list", "search", "blob")) else "write" for name in ["blob", *fillers]}
    when = f"args.project == '{project}'"
    allowed = ", ".join(
        f'{{ tool = "mcp__mock__{name}", when = "{when}" }}' for name in fillers if effects[name] == "write"
    )
    start = small_map(mock_connection(rig, "--tools", len(fillers)), f"permissions.allow = [{allowed}]")
    return "\n".join([start, *(f'{name} = {{ effect = "{effect}" }}' for name, effect in effects.items())])


@functools.cache
def shared_gateway(rig: Rig, map_text: str) -> Target:
    """One gateway for each map, for the features that leave nothing behind but their log."""
    return rig.serve(rig.install(map_text))


def web_service(rig: Rig, answer: Callable[[str, bytes], object]) -> str:
    """Serves the JSON that `answer(path, body)` gives, and returns the address."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            body = json.dumps(answer(self.path, self.rfile.read(int(self.headers["Content-Length"] or 0)))).encode()
            self.send_response_only(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

    server = rig.stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    rig.stack.callback(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}"


def openssl(words: str, *more: str | Path, stdin: bytes = b"") -> bytes:
    return subprocess.run(["openssl", *words.split(), *more], input=stdin, capture_output=True, check=True).stdout


def certificate(rig: Rig) -> tuple[str, str]:
    """The files of a self-signed certificate for 127.0.0.1, and of its key."""
    chain, key = (str(rig.scratch() / name) for name in ("chain.pem", "key.pem"))
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench"
    extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    openssl(f"{request} {extensions}", "-out", chain, "-keyout", key)
    return chain, key


def base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Provider:
    """An identity provider that signs with RS256. `settings` is its part of a map."""

    AUDIENCE = "https://gateway.test/mcp"

    def __init__(self, rig: Rig) -> None:
        self.key = rig.scratch() / "key.pem"
        openssl("genrsa -out", self.key, "2048")
        self.modulus = bytes.fromhex(openssl("rsa -noout -modulus -in", self.key).decode().removeprefix("Modulus="))
        self.url = web_service(rig, self.document)
        self.settings = (
            f'oauth.provider = {{ issuer = "{self.url}", audience = "{self.AUDIENCE}", admit_groups = ["group0"] }}'
        )

    def document(self, path: str, _: bytes) -> object:
        if path == "/keys":
            return {"keys": [{"kty": "RSA", "n": base64url(self.modulus), "e": "AQAB"}]}
        endpoints = {f"{name}_endpoint": f"{self.url}/{name}" for name in ("authorization", "token")}
        return {"issuer": self.url, "jwks_uri": f"{self.url}/keys", **endpoints}

    def token(self, number: int, groups: int) -> str:
        claims = {"iss": self.url, "aud": self.AUDIENCE, "exp": int(time.time()) + 3600, "jti": str(number)}
        claims |= {"sub": "sam", "email": "sam@example.com", "email_verified": True, "client_id": "bench"}
        claims |= {"scope": "mock:read", "groups": [f"group{n}" for n in range(groups)]}
        signed = ".".join(base64url(json.dumps(part).encode()) for part in ({"alg": "RS256"}, claims))
        return f"{signed}.{base64url(openssl('dgst -sha256 -sign', self.key, stdin=signed.encode()))}"


@functools.cache
def postgres(rig: Rig) -> str:
    """Starts a server with its default durability, and returns its URL without a database."""
    folder, port = rig.stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-", dir=PROGRAMS)), free_port()
    path = os.pathsep.join([os.environ["PATH"], *glob.glob("/usr/lib/postgresql/*/bin")])
    options: dict[str, Any] = {"env": {"PATH": path}, "cwd": folder}
    # PostgreSQL refuses to run as root.
    if os.geteuid() == 0:
        shutil.chown(folder, "postgres")
        options |= {"user": "postgres", "group": "postgres", "extra_groups": []}
    create = ["initdb", "-D", "data", "-U", "byleave", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
    subprocess.run(create, check=True, stdout=subprocess.DEVNULL, **options)
    command = ["postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""]
    rig.listen(port, command, stderr=subprocess.DEVNULL, **options)
    url = f"postgres://byleave@127.0.0.1:{port}"
    while subprocess.run(["pg_isready", "-q", "-d", f"{url}/postgres"], check=False, **options).returncode == 1:
        time.sleep(0.05)
    return url


def database(rig: Rig, name: str) -> str:
    """The URL of a new database, for BYLEAVE_STORE."""
    subprocess.run(["psql", "-Xq", "-c", f"CREATE DATABASE {name}", f"{postgres(rig)}/postgres"], check=True)
    return f"{postgres(rig)}/{name}"
