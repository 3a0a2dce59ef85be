"""What `byleave init` makes of the entries that people really have: it keeps them working, or leaves them alone."""

import json
import shlex
import subprocess
import tomllib

import pytest
from test_init import TOKEN, as_json, files_outside_byleave, init

from harness import BINARY, peer
from harness.agents import isolated
from harness.setting_up import answer_of, launch_of, start_entry, stub, write

KEY = "q7Vx2LmP9zRt4KbW8nYc3HdF6sJa"
GITHUB_TOKEN = "ghp_" + "a1B2" * 9


def route(home, entry, name="it", file=".claude.json", **options):
    """Returns the entry afterwards, and all that was printed."""
    config = write(home.user / file, {"mcpServers": {name: entry}})
    done = init(home, **options)
    return as_json(config)["mcpServers"][name], done.stdout + done.stderr


def outcome(home, **options):
    """The names of the routed servers, and the reason for each that was left."""
    report = json.loads(init(home, "--json", code=None, **options).stdout)
    left = {each["name"]: each["reason"] for each in report["ungoverned"] if each["name"] != "built-in tools"}
    return {each["name"] for each in report["routed"]}, left


@pytest.mark.parametrize("word", ["postgres", "password", "shopfloor"])
def test_a_password_that_is_a_word_changes_only_in_its_place(home, word):
    address = f"postgresql://{word}:{word}@localhost/app"
    prose = f"The {word} database is at {address}"
    entry = stub(home, f"@acme/server-{word}", address, PROSE_ID=prose.encode().hex())
    routed, shown = route(home, entry)

    args = tomllib.loads(home.map_file.read_text())["servers"]["it"]["args"]
    assert args[2:] == [f"@acme/server-{word}", f"postgresql://{word}:${{secret:it-key}}@localhost/app"]
    assert f"@acme/server-{word}" in shown and f":{word}@" not in shown
    assert launch_of(home, routed)["args"] == entry["args"][2:]

    masked = prose.replace(f":{word}@", ":[masked by byleave]@")
    assert answer_of(home, start_entry(home, routed), "get_prose") == masked


def test_any_other_password_is_masked_in_prose_too(home):
    entry = stub(home, "postgresql://app:xkqzvwpl@localhost/app", PROSE_ID=b"it is xkqzvwpl".hex())
    routed, _ = route(home, entry)

    assert answer_of(home, start_entry(home, routed), "get_prose") == "it is [masked by byleave]"


def test_keys_are_moved_and_masked_wherever_they_stand(home):
    keys = [f"{TOKEN}-{letter}" for letter in "abcdef"] + [KEY, KEY[::-1], GITHUB_TOKEN]
    settings = ["--project-ref", "a1b2c3d4e5f6g7h8i9j0", "--model", "text-embedding-3-large", "LEVEL=verbose-mode"]
    entry = stub(
        home,
        *["--config", json.dumps({"apiKey": keys[0], "region": "eu-west-1"})],
        *["-e", f"API_KEY={keys[1]}"],
        *["--header", f"Authorization: Bearer {keys[2]}"],
        json.dumps(json.dumps({"token": keys[3]})),
        KEY,
        f"https://hooks.example.com/s/{KEY[::-1]}/mcp",
        *settings,
        OPENAPI_MCP_HEADERS=json.dumps({"Authorization": f"Bearer {keys[4]}", "Notion-Version": "2022-06-28"}),
        CONNECTION=f"Server=db;Password={keys[5]};Database=app",
        GH=GITHUB_TOKEN,
    )
    off = {"command": "x", "args": ["--token", f"{TOKEN}-off"], "disabled": True}
    config = write(home.user / ".cursor/mcp.json", json.dumps({"mcpServers": {"it": entry, "off": off}}))

    done = init(home)
    printed, written = done.stdout + done.stderr, home.map_file.read_text()
    assert [key for key in keys if key in printed + written + config.read_text()] == [] and TOKEN not in printed
    for setting in [*settings, "eu-west-1", "2022-06-28", "hooks.example.com"]:
        assert setting in written and setting in printed.partition("guessed rows")[0]

    launch = launch_of(home, as_json(config)["mcpServers"]["it"])
    assert launch["args"] == entry["args"][2:] and entry["env"].items() <= launch["env"].items()


def test_a_server_that_fails_does_not_print_its_key(home):
    _, shown = route(home, {"command": "sh", "args": ["-c", 'echo "bad argument: $1" >&2', "server.js", KEY]}, code=1)

    assert "bad argument: " in shown and KEY not in shown


def test_prompts_and_apps_are_kept_and_only_where_there_are_any(home):
    config = write(home.user / ".cursor/mcp.json", {"mcpServers": {"app": stub(home, HAS_APP="1"), "it": stub(home)}})
    assert init(home).stdout.count("its prompts are kept; its resources are kept") == 1
    assert not {"prompts", "resources"} & set(tomllib.loads(home.map_file.read_text())["servers"]["it"])

    client = start_entry(home, as_json(config)["mcpServers"]["app"])
    page = client.tools()["get_launch"]["_meta"]["ui"]["resourceUri"]
    assert client.request("resources/read", {"uri": page})["contents"][0]["text"] == "<p>app</p>"
    assert client.request("prompts/get", {"name": "greet"})["messages"][0]["content"]["text"] == "hello"


SWITCHES = [
    ("project/.mcp.json", "project/.claude/settings.local.json", {"disabledMcpjsonServers": ["off"]}),
    ("project/.mcp.json", ".claude/settings.json", {"deniedMcpServers": [{"serverName": "off"}]}),
    ("project/.mcp.json", ".claude/settings.json", {"allowedMcpServers": [{"serverName": "on"}]}),
    ("project/.mcp.json", ".claude.json", {"projects": {"PROJECT": {"disabledMcpjsonServers": ["off"]}}}),
    ("project/.mcp.json", ".claude.json", {"projects": {"PROJECT": {"disabledMcpServers": ["off"]}}}),
    (".gemini/settings.json", "project/.gemini/settings.json", {"mcp": {"excluded": ["off"]}}),
    (".gemini/settings.json", "project/.gemini/settings.json", {"mcp": {"allowed": ["on"]}}),
    (".gemini/settings.json", ".gemini/mcp-server-enablement.json", {"off": {"enabled": False}}),
    (".copilot/mcp-config.json", ".copilot/settings.json", {"disabledMcpServers": ["off"]}),
]


@pytest.mark.parametrize(("servers", "settings", "switch"), SWITCHES)
def test_a_server_that_the_client_has_switched_off_is_not_started(home, servers, settings, switch):
    marker = home.root / "started"
    write(home.user / servers, {"mcpServers": {"on": stub(home), "off": {"command": "touch", "args": [str(marker)]}}})
    write(home.user / settings, json.dumps(switch).replace("PROJECT", str(home.project)))

    assert outcome(home) == ({"on"}, {"off": f"it is switched off in {home.user / settings}"})
    assert not marker.exists()


def test_a_switch_for_another_project_or_file_changes_nothing(home):
    elsewhere = {"projects": {str(home.root): {"disabledMcpServers": ["it"]}}}
    write(home.user / ".claude.json", {"mcpServers": {"it": stub(home)}} | elsewhere)
    write(home.user / ".claude/settings.json", {"disabledMcpjsonServers": ["it"]})

    assert outcome(home) == ({"it"}, {})


def test_docker_keeps_the_shells_token_and_settings(home):
    server = stub(home)
    docker = write(home.root / "bin/docker", f"#!/bin/sh\nexec {shlex.join([server['command'], *server['args']])}\n")
    docker.chmod(0o755)
    kept = {
        "ONE": TOKEN,
        "TWO": "2",
        "DOCKER_CONFIG": "/opt/docker",
        "DOCKER_TLS_VERIFY": "1",
        "DOCKER_CERT_PATH": "/c",
    }
    entry = {"command": str(docker), "args": ["run", "-i", "-e", "ONE", "--env=TWO", "-e", "UNSET", "image"]}

    routed, shown = route(home, entry, env=kept)
    env = launch_of(home, routed, **kept, UNRELATED_TOKEN="x")["env"]
    assert kept.items() <= env.items() and "UNRELATED_TOKEN" not in env
    assert TOKEN not in shown + home.map_file.read_text()


def test_a_server_keeps_the_variables_that_it_names_or_is_named_after(home):
    kept = {"TRACKER_API_TOKEN": TOKEN, "TRACKER_URL": "u", "IN_LINE": "1"}
    shell = kept | {"OTHER_API_TOKEN": "x", "TRACKER_COLOUR": "red"}

    routed, _ = route(home, stub(home, "echo $IN_LINE"), name="tracker-mcp", env=shell)
    env = launch_of(home, routed, **shell)["env"]
    assert {name: env[name] for name in shell if name in env} == kept


@pytest.mark.parametrize("file", [".claude.json", ".cursor/mcp.json", ".gemini/settings.json"])
def test_a_reference_to_the_entrys_own_variable_is_left_for_the_server(home, file):
    routed, _ = route(home, stub(home, "--header", "Authorization:${AUTH}", AUTH=f"Bearer {TOKEN}"), file=file)

    launch = launch_of(home, routed)
    assert launch["args"] == ["--header", "Authorization:${AUTH}"] and launch["env"]["AUTH"] == f"Bearer {TOKEN}"


def test_what_would_not_work_behind_byleave_is_left_alone_with_the_reason(home):
    remote = {"type": "http", "url": "http://127.0.0.1:1/mcp"}
    outside = write(home.user / "elsewhere/state", "")
    servers = {
        "helper": remote | {"headersHelper": "get-token"},
        "registered": remote | {"oauth": {"clientId": "for-claude"}},
        "placeholder": {"url": "<your address>"},
        "unset": stub(home, "${NOWHERE}"),
        "writes": stub(home, MUST_WRITE=str(outside)[::-1]),
        "shrinks": stub(home, HIDES_A_TOOL_WITHOUT=str(outside)[::-1]),
        "works": stub(home),
    }
    config = write(home.user / ".claude.json", {"mcpServers": servers})

    routed, left = outcome(home)
    reasons = [
        "headersHelper",
        "oauth.client_id",
        "cannot hold its launch",
        "NOWHERE",
        "--no-sandbox writes",
        "1 of its 2",
    ]
    assert routed == {"works"} and all(part in left[name] for name, part in zip(servers, reasons, strict=False)), left
    assert all(as_json(config)["mcpServers"][name] == servers[name] for name in left)
    assert list(tomllib.loads(home.map_file.read_text())["servers"]) == ["works"]

    assert "sandbox  off" in init(home, "--no-sandbox", "writes").stdout
    assert start_entry(home, as_json(config)["mcpServers"]["writes"]).tools()


def test_a_file_that_names_a_server_twice_stays_and_holds_no_other_up(home):
    entry = json.dumps(stub(home))
    twice = write(home.project / ".mcp.json", f'{{"mcpServers": {{"twice": {entry}, "twice": {entry}}}}}')
    write(home.user / ".cursor/mcp.json", {"mcpServers": {"it": stub(home)}})

    routed, left = outcome(home)
    assert routed == {"it"} and "Remove one of them" in left["twice"] and BINARY not in twice.read_text()


def test_codex_is_asked_for_the_variables_that_it_strips(home):
    entry = stub(home)
    table = f"command = {json.dumps(entry['command'])}\nargs = {json.dumps(entry['args'])}\nenv_vars = ['UNSET']"
    config = write(home.user / ".codex/config.toml", f"[mcp_servers.it]\n{table}\n")
    init(home, env={"BYLEAVE_SECRET_KEY": "ab" * 32, "OTHER_TOKEN": TOKEN})

    asked = set(tomllib.loads(config.read_text())["mcp_servers"]["it"]["env_vars"])
    assert {"UNSET", "HTTPS_PROXY", "no_proxy", "DISPLAY", "DBUS_SESSION_BUS_ADDRESS", "BYLEAVE_SECRET_KEY"} <= asked
    assert "OTHER_TOKEN" not in asked and "abab" not in config.read_text()


def test_servers_are_found_in_every_place(home):
    entry, moved = stub(home), home.user / "moved"
    listed = {"type": "local", "command": [entry["command"], *entry["args"]]}
    places = {
        home.user / ".copilot/mcp-config.json": {"mcpServers": {"copilot": entry | {"type": "local", "tools": ["*"]}}},
        home.user / ".config/devin/mcp_config.json": {"mcpServers": {"devin": entry}},
        home.project / ".devin/config.json": {"mcpServers": {"devin-project": entry}},
        home.project / ".opencode/opencode.json": {"mcp": {"opencode": listed}},
        moved / "opencode/opencode.json": {"mcp": {"opencode-moved": listed}},
        moved / "zed/settings.json": {"context_servers": {"zed": entry}},
        moved / "Code/User/profiles/a1/mcp.json": {"servers": {"profile": entry}},
        home.project / ".mcp.json": {"mcpServers": {"above": entry}},
    }
    for path, content in places.items():
        write(path, content)
    write(home.project / ".git/HEAD", "")
    write(home.project / "package/README", "")
    before = files_outside_byleave(home)

    routed, left = outcome(home, env={"XDG_CONFIG_HOME": str(moved)}, cwd=home.project / "package")
    assert len(routed) == len(places) and not left and all(BINARY in path.read_text() for path in places)
    home.cli("init", "--undo")
    assert files_outside_byleave(home) == before


def test_the_servers_of_plugins_and_extensions_are_named(home):
    plugins, extensions, entry = home.user / ".claude/plugins", home.user / ".gemini/extensions", {"command": "never"}
    write(plugins / "cache/m/a/1/.mcp.json", {"bare": entry})
    write(plugins / "cache/m/b/1/.claude-plugin/plugin.json", {"mcpServers": {"inline": entry}})
    write(plugins / "cache/m/c/1/.mcp.json", {"mcpServers": {"plugin-off": entry}})
    write(plugins / "marketplaces/m/d/.mcp.json", {"mcpServers": {"not-installed": entry}})
    installed = {f"{name}@m": [{"installPath": str(plugins / f"cache/m/{name}/1")}] for name in "abc"}
    write(plugins / "installed_plugins.json", {"version": 2, "plugins": installed})
    write(home.user / ".claude/settings.json", {"enabledPlugins": {"a@m": True, "b@m": True, "c@m": False}})
    for name in ("extension", "extension-off"):
        write(extensions / name / "gemini-extension.json", {"name": name, "mcpServers": {name: entry}})
    write(extensions / "extension-enablement.json", {"extension-off": {"overrides": [f"!{home.user}/*"]}})
    write(home.project / ".kiro/settings/mcp.json", {"mcpServers": {"kiro": entry}})
    before = files_outside_byleave(home)

    routed, left = outcome(home)
    assert not routed and set(left) == {"bare", "inline", "extension", "kiro"} and "plugin" in left["bare"]
    assert files_outside_byleave(home) == before


def hook_as_codex_sees_it(home):
    hello = {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}}
    messages = [hello, {"method": "initialized"}, {"id": 2, "method": "hooks/list", "params": {}}]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    with subprocess.Popen(isolated(peer("codex"), "app-server"), env=home.env, cwd=home.project, **pipes) as codex:
        print(*map(json.dumps, messages), sep="\n", file=codex.stdin, flush=True)
        reply = next(reply for reply in map(json.loads, codex.stdout) if reply.get("id") == 2)
        codex.kill()
    return reply["result"]["data"][0]["hooks"][0]


@pytest.mark.full
def test_check_says_whether_codex_runs_the_hook(home):
    config = write(home.user / ".codex/config.toml", "")
    assert "you have not trusted the hook" in init(home, "--hooks").stdout
    assert "codex skips `byleave hook`" in home.cli("check", "--strict", code=1).stdout

    hook = hook_as_codex_sees_it(home)
    trust = f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n'
    config.write_text(trust)
    assert hook_as_codex_sees_it(home)["trustStatus"] == "trusted" and "skips" not in home.cli("check").stdout

    config.write_text(trust + "enabled = false")
    assert "switched off" in home.cli("check").stdout

    config.write_text(trust)
    hooks = home.user / ".codex/hooks.json"
    hooks.write_text(hooks.read_text().replace("exit 2", "exit  2"))
    assert "changed since you trusted it" in home.cli("check").stdout
