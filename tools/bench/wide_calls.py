"""Calls that run without a person: kinds of argument, large messages, tokens, TLS, hooks and replicas."""

import functools
import json
import ssl
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from rig import Installation, Rig, Target, mock_map
from wide_clients import Agent, expect_text, receipt
from wide_services import (
    Provider,
    certificate,
    database,
    fill,
    mock_connection,
    prose,
    shared_gateway,
    small_map,
    web_service,
)
from wide_timing import Feature, Stopwatch

DENIED = ["Read(**/.env)", "Read(**/*.pem)", "Bash(git push --force*)", "WebFetch(domain:bad.example)"]
HOOK_ALLOWS = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}
CONNECTIONS = 12


def time_echoes(agent: Agent, watch: Stopwatch, value: Callable[[int], str]) -> None:
    for n in watch.rounds():
        text = value(n)
        agent.time_call(watch, "echo", text, text)


def kind_map(rig: Rig, kind: str, server: str, effect: str = "read", allowed: Sequence[str] = ()) -> str:
    rules = f"permissions = {{ deny = {json.dumps(DENIED)}, allow = {json.dumps(allowed)} }}"
    return small_map(mock_connection(rig), rules, server, f'effect = "{effect}", arguments = {{ text = "{kind}" }}')


def time_kind(rig: Rig, watch: Stopwatch, kind: str, server: str, value: Callable[[int], str]) -> None:
    time_echoes(Agent(shared_gateway(rig, kind_map(rig, kind, server))), watch, value)


def files_scope(rig: Rig) -> str:
    return f'scope.paths = ["{rig.folder}"]'


def path(rig: Rig, size: int, watch: Stopwatch) -> None:
    (folder := rig.scratch().joinpath(*["src"] * size)).mkdir(parents=True)
    time_kind(rig, watch, "path", files_scope(rig), lambda n: f"{folder}/note{n}.txt")


def tree(rig: Rig, size: int, watch: Stopwatch) -> None:
    folder = fill(rig.scratch(), size)
    time_kind(rig, watch, "tree", files_scope(rig), lambda _: str(folder))


def url(rig: Rig, size: int, watch: Stopwatch) -> None:
    query = "&".join(f"key{n}=a%20value" for n in range(size))
    time_kind(rig, watch, "url", 'scope.hosts = ["*.example.com"]', lambda n: f"https://a.example.com/{n}?{query}")


def sql(rig: Rig, size: int, watch: Stopwatch) -> None:
    query = "SELECT n.id, count(*) FROM notes n JOIN tags t ON t.note = n.id WHERE t.name = 'tag {}' GROUP BY n.id"
    scope = 'scope = { sql = "read", tables = ["notes", "tags"] }'
    time_kind(rig, watch, "sql", scope, lambda n: ";\n".join(query.format(n + more) for more in range(size)))


def shell(rig: Rig, size: int, watch: Stopwatch) -> None:
    allowed = [f"mcp__mock__echo({command} *)" for command in ("cargo test", "grep", "tail")]
    home = rig.install(kind_map(rig, "shell", f'{files_scope(rig)}\nrelative_to = "{rig.folder}"', "execute", allowed))
    home.signed("grant", "bench", "mock:execute")
    line = "cargo test case_{0} 2>&1 | grep -v warning; tail -n 5 'logs/run {0}.log'"
    time_echoes(Agent(rig.serve(home)), watch, lambda n: "\n".join(line.format(n + more) for more in range(size)))


def recipient(rig: Rig, size: int, watch: Stopwatch) -> None:
    people = ", ".join(f"Person {n} <person{n}@example.com>" for n in range(size - 1))
    time_kind(rig, watch, "recipient", 'scope.recipients = ["example.com"]', lambda n: f"{people}, {n}@example.com")


def collection(rig: Rig, size: int, watch: Stopwatch) -> None:
    scope = f"scope.collections = {json.dumps([f'team{n}_*' for n in range(size)])}"
    time_kind(rig, watch, "collection", scope, lambda n: f"team{size - 1}_{n}")


def word(rig: Rig, size: int, watch: Stopwatch) -> None:
    time_kind(rig, watch, "word", "", lambda n: str(n).ljust(size, "w"))


def large_argument(rig: Rig, size: int, watch: Stopwatch) -> None:
    agent = Agent(shared_gateway(rig, mock_map(mock_connection(rig))))
    for n in watch.rounds():
        note = f"{n} {prose(size * 1000)}"
        agent.time_call(watch, "write_note", note, receipt(note))


def sse_reply(rig: Rig, size: int, watch: Stopwatch) -> None:
    agent = Agent(shared_gateway(rig, small_map(mock_connection(rig, "--sse"))))
    time_echoes(agent, watch, lambda _: prose(size * 1000))


def jwt(is_new: bool, rig: Rig, size: int, watch: Stopwatch) -> None:
    provider = Provider(rig)
    roles = 'roles.reader = { tools = ["echo"], groups = ["group0"] }'
    agent = Agent(shared_gateway(rig, small_map(mock_connection(rig), f"{provider.settings}\n{roles}")))
    for n in watch.rounds():
        if is_new or n == 0:
            agent.headers["Authorization"] = f"Bearer {provider.token(n, size)}"
        agent.time_call(watch, "echo", "hello", "hello")


@functools.cache
def tls_gateway(rig: Rig) -> tuple[Target, str]:
    """A gateway that serves HTTPS, and the file of its certificate."""
    chain, key = certificate(rig)
    gateway = rig.serve(rig.install(small_map(mock_connection(rig))), "--tls-certificate", chain, "--tls-key", key)
    return replace(gateway, url=gateway.url.replace("http:", "https:")), chain


def tls_agent(rig: Rig) -> Agent:
    gateway, chain = tls_gateway(rig)
    return Agent(gateway, ssl.create_default_context(cafile=chain))


def tls_from_agent(rig: Rig, size: int, watch: Stopwatch) -> None:
    time_echoes(tls_agent(rig), watch, lambda _: prose(size * 1000))


def tls_handshakes(rig: Rig, size: int, watch: Stopwatch) -> None:
    agent = tls_agent(rig)
    for _ in watch.rounds():
        with watch.timing(agent.gateway):
            for _ in range(size):
                expect_text(agent.call("echo", {"text": "hello"}), "hello")
                agent.connection.close()


def tls_to_server(rig: Rig, size: int, watch: Stopwatch) -> None:
    server, chain = tls_gateway(rig)
    connection = f'url = "{server.url}"\nheaders.Authorization = "{Agent(server).headers["Authorization"]}"'
    gateway = rig.serve(rig.install(small_map(connection), {"SSL_CERT_FILE": chain}))
    time_echoes(Agent(gateway), watch, lambda _: prose(size * 1000))


def time_hook(rig: Rig, size: int, watch: Stopwatch, action: str) -> None:
    """The write would ask, so its reply shows that the hook was heard."""
    hooks = f'[[hooks]]\nmatcher = "mcp__mock__write_note"\n{action}'
    agent, note = Agent(shared_gateway(rig, small_map(mock_connection(rig), hooks))), prose(size * 1000)
    for _ in watch.rounds():
        agent.time_call(watch, "write_note", note, receipt(note))


def command_hook(rig: Rig, size: int, watch: Stopwatch) -> None:
    command = ["sh", "-c", f"cat > /dev/null; echo '{json.dumps(HOOK_ALLOWS)}'"]
    time_hook(rig, size, watch, f"command = {json.dumps(command)}")


def http_hook(rig: Rig, size: int, watch: Stopwatch) -> None:
    time_hook(rig, size, watch, f'url = "{web_service(rig, lambda *_: HOOK_ALLOWS)}"')


def replicas(count: int, rig: Rig, size: int, watch: Stopwatch) -> None:
    # With its store elsewhere, byleave does not make the folder that the map goes in.
    ((folder := rig.scratch()) / "byleave").mkdir(mode=0o700)
    home = Installation(folder, mock_map(mock_connection(rig)), {"BYLEAVE_STORE": database(rig, f"bench_{size}")})
    gateways = [rig.serve(home) for _ in range(count)]
    load = ("--tool", "write_note", "--warmup", 0, "--count", size // count, "--connections", CONNECTIONS // count)
    with ThreadPoolExecutor(count) as pool:
        for _ in watch.rounds():
            with watch.timing(*gateways):
                list(pool.map(lambda gateway: gateway.drive(*load, "--revision", "2026-07-28"), gateways))


CALLS = [
    Feature("`path`, {} folders deep", 10, path),
    Feature("`tree` of {} files", 1000, tree),
    Feature("`url` with {} parameters", 50, url),
    Feature("`sql` of {} statements", 10, sql),
    Feature("`shell` of {} lines", 10, shell),
    Feature("`recipient` with {} addresses", 100, recipient),
    Feature("`collection` in a scope of {}", 100, collection),
    Feature("`word` of {} bytes", 1000, word),
    Feature("A write with an argument of {} kB", 400, large_argument),
    Feature("An echo of {} kB, as an SSE reply", 100, sse_reply),
    Feature("A known JWT with {} groups", 20, partial(jwt, False)),
    Feature("A new JWT with {} groups", 20, partial(jwt, True)),
    Feature("An echo of {} kB, with TLS from the agent", 100, tls_from_agent),
    Feature("An echo of {} kB, with TLS to the server", 100, tls_to_server),
    Feature("{} TLS handshakes, each with a call", 10, tls_handshakes),
    Feature("A command hook on a write of {} kB", 10, command_hook),
    Feature("An HTTP hook on a write of {} kB", 10, http_hook),
    Feature(f"PostgreSQL, one replica, {{}} writes on {CONNECTIONS} connections", 300, partial(replicas, 1)),
    Feature(f"PostgreSQL, three replicas, {{}} writes on {CONNECTIONS} connections", 300, partial(replicas, 3)),
]
