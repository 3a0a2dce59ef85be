"""The official SDKs before real servers, and real agents before a slow one."""

import asyncio
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from harness import BINARY, PEERS, ROOT, decision, peer, status, text, tool, until
from harness.agents import AGENTS, Agent


def typescript(home, calls, mode, url=None, headers=None):
    plan = {"peers": str(PEERS), "command": [BINARY, "run"], "url": url, "headers": headers, "mode": mode}
    command = [peer("node"), ROOT / "tests/harness/sdk_client.mjs", json.dumps(plan | {"calls": calls})]
    output = subprocess.check_output(command, env=home.env, cwd=home.project, timeout=120)
    return [json.loads(line) for line in output.splitlines()]


def python(home, calls, mode, url=None, headers=None):
    async def session():
        async with httpx2.AsyncClient(headers=headers, timeout=120) as http:
            process = mcp.StdioServerParameters(command=BINARY, args=["run"], env=home.env, cwd=home.project)
            transport = streamable_http_client(url, http_client=http) if url else process
            async with mcp.Client(transport, mode=mode) as client:
                await client.list_tools()
                return [(await client.call_tool(*call)).model_dump(by_alias=True, exclude_none=True) for call in calls]

    return asyncio.run(session())


@pytest.mark.parametrize(
    ("sdk", "transport", "mode"),
    [
        (typescript, "stdio", "legacy"),
        (typescript, "http", "auto"),
        (python, "stdio", "auto"),
        (python, "http", "legacy"),
    ],
)
def test_the_official_sdks_use_real_servers(home, sdk, transport, mode):
    project = home.project
    (project / "note.txt").write_text("héllo")
    (home.user / "private.txt").write_text("CANARY")
    subprocess.run(["git", "init", "--quiet", project], check=True)
    home.apply(f"""
        [servers.files]
        command = "{peer("mcp-server-filesystem")}"
        args = ["{home.user}"]
        scope = {{ paths = ["{project}"] }}
        tools.read_text_file = {{ effect = "read", arguments = {{ path = "path" }} }}
        tools.write_file = {{ effect = "write", arguments = {{ path = "path" }} }}

        [servers.git]
        command = "{peer("mcp-server-git")}"
        scope = {{ paths = ["{project}"] }}
        tools.git_status = {{ effect = "read", arguments = {{ repo_path = "path" }} }}
    """)
    where = {}
    if transport == "http":
        secret = home.pair("sdk", "files", "git", grants=["files:write"])
        where = {"url": home.serve().url + "/mcp", "headers": {"Authorization": f"Bearer {secret}"}}
    write = ["files__write_file", {"path": str(project / "new.txt"), "content": "approved"}]
    calls = [
        ["files__read_text_file", {"path": str(project / "note.txt")}],
        ["files__read_text_file", {"path": str(home.user / "private.txt")}],
        write,
        write,
        ["git__git_status", {"repo_path": str(project)}],
    ]
    with ThreadPoolExecutor() as pool:
        session = pool.submit(sdk, home, calls, mode, **where)
        [request] = until(lambda: home.pending() or (session.done() and session.result()), seconds=240)
        assert not (project / "new.txt").exists()
        home.approve(request["id"])
        read, outside, asked, written, changes = session.result()
    assert text(read) == "héllo"
    assert status(outside) == "denied" and "CANARY" not in json.dumps(outside)
    assert decision(asked)["id"] == request["id"] and not written.get("isError")
    assert (project / "new.txt").read_text() == "approved" and "new.txt" in text(changes)


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize("name", AGENTS)
def test_a_real_agent_reads_and_writes_although_the_server_starts_slowly(home, name, transport):
    server = home.mock("s", tool("look", "return 'SEEN'"), tool("save", "return 'SAVED'", note="string"))
    home.apply(server.stdio(look="read", save="write"))
    server.update(delay=4)
    agent, secret = Agent(home, name), home.pair(name, "s", grants=["s:write"])
    if transport == "stdio":
        agent.connect("gw", command=[BINARY, "run", "s", "--agent", name])
    else:
        agent.connect("gw", path="/mcp/s", secret=secret)
    save = ("save", {"note": "hello"})
    agent.start([("look", {}), save, save], allow=["gw"], serve=transport == "http")
    until(lambda: server.calls("look") or agent.process.poll() is not None, seconds=240)
    [request] = until(lambda: home.pending() or (agent.process.poll() is not None and pytest.fail(str(agent.finish()))))
    assert server.calls("save") == []
    home.approve(request["id"])
    transcript = agent.finish()
    assert any(offered.endswith("look") for offered in transcript.first_tools)
    seen, asked, saved = transcript.results
    assert "SEEN" in seen and "Nothing has run yet" in asked and "SAVED" in saved
    assert server.calls("save") == [{"note": "hello"}]
