"""Real servers give the same results directly and through the gateway."""

import json
import socket
import subprocess

import pytest

from harness import MODERN, RpcError, StdioClient, free_port, peer, until

CAPABILITIES = {"elicitation": {"form": {}, "url": {}}, "sampling": {}}
ANSWERS = {
    "elicitation/create": {"action": "accept", "content": {"name": "Ada", "interpretation": "programming"}},
    "sampling/createMessage": {"role": "assistant", "model": "scripted", "content": {"type": "text", "text": "Hi"}},
}
OPEN = 'resources = ["*"]\nprompts = ["*"]\nmay_request = ["elicitation", "sampling"]'
DOCUMENT = "demo://resource/static/document/architecture.md"


def call(tool, **arguments):
    return "tools/call", {"name": tool, "arguments": arguments}


EVERYTHING = [
    call("echo", message='héllo "wörld" 世界 👩‍👩‍👧\n'),
    call("get-sum", a=1.5, b=2),
    call("get-tiny-image"),
    call("get-annotated-message", messageType="error", includeImage=True),
    call("get-structured-content", location="Chicago"),
    call("trigger-long-running-operation", duration=0.1, steps=2),
    call("trigger-sampling-request", prompt="Say hi"),
    call("trigger-elicitation-request"),
    ("prompts/list", {}),
    ("prompts/get", {"name": "args-prompt", "arguments": {"city": "Zürich"}}),
    ("resources/list", {}),
    ("resources/templates/list", {}),
    ("resources/read", {"uri": DOCUMENT}),
    (
        "completion/complete",
        {"ref": {"type": "ref/prompt", "name": "completable-prompt"}, "argument": {"name": "department", "value": "E"}},
    ),
]
MEMORY = [
    call("create_entities", entities=[{"name": "Zoë", "entityType": "person", "observations": ["likes tea"]}]),
    call("add_observations", observations=[{"entityName": "nobody", "contents": ["x"]}]),
    call("search_nodes", query="tea"),
    call("read_graph"),
]


def outcomes(client, requests):
    """Each result or error, less the facts that are rightly the gateway's own."""
    found = []
    for method, params in requests:
        try:
            result = client.request(method, params)
            result.get("_meta", {}).pop("io.modelcontextprotocol/serverInfo", None)
            found.append({key: value for key, value in result.items() if (key, value) != ("_meta", {})})
        except RpcError as error:
            found.append(error.error)
    return found


def compare(home, launch, direct, requests, keys=""):
    """`direct` is a client of the server itself, and `launch` is how the map reaches another such server."""
    names = {params["name"] for method, params in requests if method == "tools/call"}
    rows = [f'"{name}" = {{ effect = "read" }}' for name in names]
    home.apply("\n".join(["[servers.real]", launch, keys, "[servers.real.tools]", *rows]))
    through = home.run("real", revision=direct.revision, capabilities=direct.capabilities, answer=direct.answer)
    expected = outcomes(direct, requests)
    assert outcomes(through, requests) == expected
    # The gateway waits for a tool's task itself, so it lists no way of execution.
    listed = {name: tool | {"execution": None} for name, tool in direct.tools().items() if name in names}
    assert {name: tool | {"execution": None} for name, tool in through.tools().items()} == listed
    return expected


def compare_processes(home, program, requests, keys="", env=lambda side: {}, **options):
    direct = StdioClient([peer(program)], env=home.env | env("direct"), stderr=subprocess.DEVNULL, **options)
    home.cleanups.append(direct.close)
    variables = ", ".join(f'{name} = "{value}"' for name, value in env("through").items())
    launch = f'command = "{peer(program)}"\nenv = {{ {variables} }}\nsandbox = false'
    return compare(home, launch, direct.open(), requests, keys)


def answering():
    return {"capabilities": CAPABILITIES, "answer": lambda method, _: ANSWERS[method]}


def test_everything_over_stdio(home):
    results = compare_processes(home, "mcp-server-everything", EVERYTHING, OPEN, **answering())
    assert not any(result.get("isError") or "code" in result for result in results)


@pytest.mark.parametrize(("mode", "path"), [("streamableHttp", "/mcp"), ("sse", "/sse")])
def test_everything_over_http(home, mode, path):
    # It has no setting for the address that it listens on.
    preload, port = home.root / "loopback.cjs", free_port()
    preload.write_text(
        "const server = require('net').Server.prototype, listen = server.listen;"
        "server.listen = function (port, ready) { return listen.call(this, +port, '127.0.0.1', ready) }"
    )
    env = home.env | {"PORT": str(port), "NODE_OPTIONS": f"--require {preload}"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    server = subprocess.Popen([peer("mcp-server-everything"), mode], env=env, **quiet)
    home.cleanups += [server.wait, server.kill]
    direct = StdioClient([peer("mcp-server-everything")], env=home.env, stderr=subprocess.DEVNULL, **answering())
    home.cleanups.append(direct.close)

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    until(listening)
    compare(home, f'url = "http://127.0.0.1:{port}{path}"', direct.open(), EVERYTHING, OPEN)


def test_a_real_tool_that_requires_a_task(home):
    launch = f'command = "{peer("mcp-server-everything")}"\nsandbox = false'
    home.apply(f'[servers.real]\n{launch}\ntools.simulate-research-query = {{ effect = "read" }}')
    result = home.run("real", **answering()).call("simulate-research-query", {"topic": "python", "ambiguous": True})
    assert "Research Report: python (programming)" in json.dumps(result)


def test_memory(home):
    files = lambda side: {"MEMORY_FILE_PATH": str(home.root / f"{side}.jsonl")}
    results = compare_processes(home, "mcp-server-memory", MEMORY, env=files)
    assert [result.get("isError", False) for result in results] == [False, True, False, False]
    assert (home.root / "through.jsonl").read_text() == (home.root / "direct.jsonl").read_text()


@pytest.mark.parametrize("revision", ["2025-11-25", MODERN])
def test_git(home, revision):
    (home.project / "naïve.txt").write_text("one\n")
    for command in "init -q", "add .", "-c user.name=A -c user.email=a@example.com commit -qm First":
        subprocess.run(["git", *command.split()], cwd=home.project, env=home.env, check=True)
    (home.project / "naïve.txt").write_text("two\n")
    here = {"repo_path": str(home.project)}
    requests = [call(name, **here) for name in ("git_status", "git_diff_unstaged", "git_log")]
    requests.append(call("git_show", revision="nowhere", **here))
    assert "+two" in json.dumps(compare_processes(home, "mcp-server-git", requests, revision=revision))


def test_a_server_of_the_first_revision(home, postgres):
    url = postgres.database()
    direct = StdioClient([peer("mcp-server-postgres"), url], env=home.env, revision="2024-11-05")
    home.cleanups.append(direct.close)
    launch = f'command = "{peer("mcp-server-postgres")}"\nargs = ["{url}"]\nsandbox = false'
    requests = [call("query", sql="SELECT 1234567890123456789 AS n, 'é' AS e"), call("query", sql="SELECT nothing")]
    found, failed = compare(home, launch, direct.open(), requests)
    assert ("1234567890123456789" in json.dumps(found), "nothing" in failed["message"]) == (True, True)
