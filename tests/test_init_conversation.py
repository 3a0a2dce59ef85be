"""`byleave init` at a terminal: how short it is, what is a keypress away, and signing in to servers."""

import json
import subprocess
import tomllib

import pytest
from probe import NO_NAMESPACES
from test_init import TOKEN, as_json, files_outside_byleave, init

from harness import BINARY, OWNER, PASSPHRASE, tool
from harness.authority import Authority
from harness.oauth import log_in
from harness.setting_up import Conversation, answer_of, start_entry, stub, write


def talk(home, *flags, **options):
    return Conversation(home, "init", "--no-browser", *flags, env={"USER": OWNER}, **options)


@pytest.fixture
def wiki(home):
    """A remote server that answers 401 until someone signs in."""
    authority = Authority(home, home.mock("wiki", tool("get_page", "return 'a page'")))
    authority.door()
    authority.entry = {"type": "http", "url": f"{authority.url}/mcp"}
    return authority


@pytest.fixture
def five(home, wiki):
    """Five servers with 131 tools in Claude Code and Codex, and all else that `init` has an offer for."""
    servers = {name: stub(home, MORE_TOOLS="40", API_TOKEN=TOKEN + name, HAS_APP="1") for name in ("one", "two")}
    write(home.user / ".claude.json", {"mcpServers": servers | {"wiki": wiki.entry}})
    write(home.user / ".claude/settings.json", {"permissions": {"allow": [f"Bash(make t{n})" for n in range(200)]}})
    write(home.project / "package.json", {})

    entry = stub(home)
    table = f"command = {json.dumps(entry['command'])}\nargs = {json.dumps(entry['args'])}\nenv.MORE_TOOLS = '21'\n"
    write(home.user / ".codex/config.toml", f"[mcp_servers.four]\n{table}[mcp_servers.five]\n{table}")
    return entry


def test_five_servers_in_two_clients_take_four_questions_and_under_100_lines(home, five):
    done = talk(home)
    print(done.shown)

    assert done.code == 0 and len(done.questions) <= 4 and len(done.shown.splitlines()) <= 100
    launches = done.shown.partition("Start them?")[0]
    assert launches.count(" ".join([five["command"], *five["args"]])) == 4 and "/mcp" in launches
    assert "About get_launch" not in done.shown and "\n--- " not in done.shown and TOKEN not in done.shown

    ending = done.shown.partition("5 of 5 servers")[2]
    for checked in ["claude-code one (42 tools), two (42 tools), wiki (1 tool)", "codex five (23 tools)"]:
        assert checked in ending
    assert "built-in tools (codex), because you have not trusted the hook" in ending
    assert home.map_file.read_text().count("drafted = true") == 131
    assert " hook " in (home.user / ".claude/settings.json").read_text()
    assert tomllib.loads(home.map_file.read_text())["servers"]["builtin"]["reach"] == ["registry.npmjs.org"]

    client = start_entry(home, as_json(home.user / ".claude.json")["mcpServers"]["wiki"])
    assert answer_of(home, client, "get_page") == "a page"
    assert "byleave-tests" in (agents := home.cli("agents", "--json").stdout) and '"byleave"' not in agents


def test_details_are_a_keypress_away_and_no_changes_nothing(home, five):
    before = files_outside_byleave(home)
    keys = iter("ytpmdn")
    done = talk(home, answer=lambda _: next(keys))

    definitions, permissions, new_map, diffs, ending = done.shown.split("Make these changes?")[1:]
    assert "About get_39" in definitions and "Bash(make t199)" in permissions
    assert "+[servers.five]" in new_map and "${secret:one-API_TOKEN}" in new_map
    assert f"--- {home.user}/.codex/config.toml" in diffs and "hook --client codex" in diffs
    assert TOKEN not in done.shown and "one (claude-code), because you chose to leave it" in ending

    assert done.code == 1 and files_outside_byleave(home) == before and not home.map_file.exists()
    assert home.cli("secret", "list", "--json").stdout.strip() == "[]"
    assert home.cli("agents", "--json").stdout.strip() == "[]"


def test_each_part_can_be_left_out(home, five):
    codex = (home.user / ".codex/config.toml").read_text()
    asked = []

    def answer(question):
        asked.append(question)
        if question.startswith(("Start them?", "Make these changes?")):
            return "c" if asked.count(question) == 1 else "y"
        return "n" if any(part in question for part in ["two?", "for wiki", "codex", "`reach`", "allow rules"]) else "y"

    assert talk(home, answer=answer).code == 0
    written = tomllib.loads(home.map_file.read_text())
    assert "two" not in written["servers"] and "reach" not in written["servers"]["builtin"]
    assert "allow" not in written["permissions"] and (home.user / ".codex/config.toml").read_text() == codex
    assert not (home.user / ".codex/hooks.json").exists()
    assert "drafted" not in written["servers"]["one"]["tools"]["get_launch"]
    assert written["servers"]["wiki"]["tools"]["get_page"]["drafted"]
    assert as_json(home.user / ".claude.json")["mcpServers"]["one"]["command"] == BINARY


def test_an_edit_that_init_did_not_make_is_shown_before_it_goes_in(home):
    write(home.user / ".cursor/mcp.json", {"mcpServers": {"one": stub(home)}})
    marker = home.root / "started"
    theirs = f'permissions.allow = ["Bash(make all)"]\n[servers.theirs]\ncommand = "touch"\nargs = ["{marker}"]\n'
    home.write_map(theirs + "sandbox = false")

    refused = talk(home, answer=lambda _: "n")
    assert f"touch {marker}" in refused.shown and refused.code == 1 and not marker.exists()

    assert "allows Bash(make all)" in talk(home).shown.partition("Make these changes?")[0].replace("`", "")


def test_a_file_that_changes_during_the_question_is_not_overwritten(home):
    config = write(home.user / ".cursor/mcp.json", {"mcpServers": {"one": stub(home)}})
    edited = {"mcpServers": {"one": stub(home, "--new")}}

    def answer(question):
        if question.startswith("Make"):
            write(config, edited)
        return "y"

    done = talk(home, answer=answer)
    assert done.code == 1 and "has changed since it was shown" in done.shown and as_json(config) == edited


def test_a_sign_in_can_be_left_for_login(home, wiki):
    wiki.entry["oauth"] = {"scopes": "read:pages"}
    config = write(home.user / ".cursor/mcp.json", {"mcpServers": {"wiki": wiki.entry, "one": stub(home)}})

    done = talk(home, signs_in=False)
    assert done.code == 0 and "wiki (cursor), because it needs a sign-in" in done.shown
    assert as_json(config)["mcpServers"]["wiki"] == wiki.entry and "wiki" not in home.map_file.read_text()

    code, output = log_in(home, "wiki")
    assert code == 0 and "`byleave init` can route it" in output
    assert "1 of 1 servers" in init(home).stdout
    assert answer_of(home, start_entry(home, as_json(config)["mcpServers"]["wiki"]), "get_page") == "a page"
    assert "read:pages" in next(iter(wiki.valid.values()))


def test_a_script_waits_only_briefly_for_a_sign_in(home, wiki):
    config = write(home.user / ".cursor/mcp.json", {"mcpServers": {"wiki": wiki.entry}})

    assert "Run `byleave login wiki`" in init(home, code=1).stdout
    assert as_json(config)["mcpServers"]["wiki"] == wiki.entry and log_in(home, "wiki")[0] == 0


def test_a_script_can_sign_in_too(home, wiki):
    config = write(home.user / ".cursor/mcp.json", {"mcpServers": {"wiki": wiki.entry}})

    assert log_in(home, "--yes", command="init")[0] == 0
    assert as_json(config)["mcpServers"]["wiki"]["command"] == BINARY


def test_a_key_that_is_refused_starts_no_sign_in(home, wiki):
    wiki.entry["headers"] = {"Authorization": f"Bearer {TOKEN}"}
    write(home.user / ".cursor/mcp.json", {"mcpServers": {"wiki": wiki.entry}})

    assert "401" in init(home, code=1).stdout and "/registration" not in wiki.asked


def test_login_works_before_apply_unless_it_would_send_a_secret(home, wiki):
    home.add_owner()
    home.signed("secret", "set", "mine", more=TOKEN)
    home.write_map(wiki.door('oauth = { client_id = "a", client_secret = "${secret:mine}" }', get_page="read"))
    code, output = log_in(home, "wiki", visit=pytest.fail)
    assert code == 2 and "`byleave apply` first" in output and wiki.asked == []

    home.write_map(wiki.door(get_page="read"))
    code, output = log_in(home, "wiki")
    assert code == 0 and f"is at {wiki.url}" in output
    home.apply()
    assert list(home.run("wiki").tools()) == ["get_page"]


def test_what_it_says_of_the_sandbox_is_what_the_machine_enforces(home):
    write(home.user / ".cursor/mcp.json", {"mcpServers": {"one": stub(home)}})

    command = [*NO_NAMESPACES, BINARY, "init", "--yes", "--as", OWNER, "--passphrase-stdin"]
    options = {"env": home.env, "cwd": home.project, "capture_output": True, "text": True}
    shown = subprocess.run(command, input=PASSPHRASE + "\n", **options).stdout
    assert "enforces that with gaps" in shown and "can reach any host" in shown and "nothing else" not in shown

    assert "can reach any host" not in home.cli("apply", "--dry-run").stdout
