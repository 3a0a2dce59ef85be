"""Answers that last: what a request offers, and what `approve --always` does with it."""

import json
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import OWNER, decision, status
from harness.asking import ask, mail_map

NO_WAIT = "[approval]\nwait = '0s'"


@pytest.fixture
def other_project(home):
    folder = home.user / "other"
    folder.mkdir()
    return folder


def runs(home, line, project=None):
    """Whether the hook lets a shell line run."""
    project = project or home.project
    event = {"hook_event_name": "PreToolUse", "cwd": str(project), "tool_name": "Bash", "tool_input": {"command": line}}
    env = {"CLAUDE_PROJECT_DIR": str(project)}
    return home.cli("hook", stdin=json.dumps(event), code=None, env=env, cwd=project).returncode == 0


def request_for(home, line, project=None):
    assert not runs(home, line, project)
    return home.pending()[-1]


def remember(home, line, project=None):
    return home.approve(request_for(home, line, project)["id"], "--always", cwd=home.user)


def remembered(home):
    return home.folder / "remembered.toml"


def rewrite(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def newly_allowed(home):
    return json.loads(home.cli("apply", "--dry-run", "--json").stdout)["newly_allowed"]


def test_what_is_shown_is_put_in_force_for_one_project(home, other_project):
    home.apply(NO_WAIT)
    map_before = home.map_file.read_text()
    request = request_for(home, "npm test -- a")
    offer = request["offer"]
    assert (offer["project"], offer["allow"]) == (str(home.project), ["Bash(npm test *)"])

    listed = home.cli("pending").stdout
    shown = home.approve(request["id"], "--always", cwd=other_project).stdout
    for surface in [listed, shown]:
        assert "Bash(npm test *)" in surface and str(home.project) in surface and "any code" in surface

    assert not runs(home, "npm test -- a", other_project)
    assert runs(home, "npm test -- a") and runs(home, "npm test -- b")
    assert not runs(home, "npm install")
    assert tomllib.loads(remembered(home).read_text()) == {"projects": {str(home.project): {"allow": offer["allow"]}}}
    assert home.map_file.read_text() == map_before


def test_a_plain_approval_remembers_nothing_and_stays_in_its_project(home, other_project):
    home.apply(NO_WAIT)
    home.approve(request_for(home, "npm test")["id"])

    assert not runs(home, "npm test", other_project)
    assert runs(home, "npm test") and not runs(home, "npm test")
    assert not remembered(home).exists()


def test_it_is_logged_as_a_change(home):
    home.apply(NO_WAIT)
    remember(home, "make test")

    records = [json.loads(line) for line in home.cli("log", "--changes", "--json").stdout.splitlines()]
    [change] = [record for record in records if record["action"] == "remember"]
    assert change["by"] == OWNER
    assert (change["details"]["project"], change["details"]["allow"]) == (str(home.project), ["Bash(make test *)"])
    home.cli("log", "verify")


def test_no_other_edit_is_applied_with_it(home, other_project):
    home.apply(NO_WAIT)
    remember(home, "make test")
    home.write_map(NO_WAIT, "[permissions]\nallow = ['Bash(cargo *)']")
    rewrite(remembered(home), '"Bash(make test *)",', '"Bash(make test *)", # mine\n    "Bash(go *)",')
    with remembered(home).open("a") as file:
        file.write(f"[projects.'{other_project}']\nallow = ['Bash(just *)']\n")

    remember(home, "make lint")
    assert runs(home, "make test") and runs(home, "make lint")
    assert not runs(home, "cargo test") and not runs(home, "go test") and not runs(home, "just a", other_project)
    assert "# mine" in remembered(home).read_text()

    assert sorted(newly_allowed(home)) == [
        "the map allows `Bash(cargo *)`",
        "the map allows `Bash(go *)`",
        f"the map allows `Bash(just *)` in {other_project}",
    ]
    home.apply()
    assert runs(home, "go test") and runs(home, "just a", other_project)


def test_a_later_apply_neither_loses_it_nor_shows_it(home, other_project):
    home.apply(NO_WAIT)
    remember(home, "make test")
    remember(home, "make lint", other_project)

    assert newly_allowed(home) == []
    assert json.loads(home.cli("check", "--json").stdout) == {"ok": True, "applied": True, "findings": []}
    home.apply(NO_WAIT, "expires = '10m'", cwd=other_project)
    assert runs(home, "make test") and runs(home, "make lint", other_project)


def test_offers_that_are_accepted_at_once_all_hold(home):
    home.apply(NO_WAIT)
    lines = [f"make target{number}" for number in range(4)]
    requests = [request_for(home, line) for line in lines]

    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda request: home.approve(request["id"], "--always"), requests))
    assert all(runs(home, f"{line} more") for line in lines)


def test_deleting_its_line_or_the_file_takes_it_back(home):
    home.apply(NO_WAIT)
    remember(home, "make test")
    remember(home, "make lint")

    rewrite(remembered(home), '    "Bash(make test *)",\n', "")
    assert not runs(home, "make test") and runs(home, "make lint")
    taken_back = home.pending()[-1]

    remember(home, "make docs")
    assert not runs(home, "make test all")
    home.approve(taken_back["id"], "--always")
    assert runs(home, "make test all")

    remembered(home).unlink()
    assert not runs(home, "make lint")
    remember(home, "make clean")
    assert runs(home, "make clean") and not runs(home, "make docs")


@pytest.mark.parametrize("mistake", ["allow = [", "alow = []"])
def test_a_broken_file_approves_nothing_and_brings_no_rule_back(home, mistake):
    home.apply(NO_WAIT)
    remember(home, "make test")
    rewrite(remembered(home), '    "Bash(make test *)",\n', "")
    request = request_for(home, "make lint")
    broken = remembered(home).read_text() + mistake
    remembered(home).write_text(broken)

    assert "remembered.toml" in home.approve(request["id"], "--always", code=2).stderr
    assert remembered(home).read_text() == broken
    assert not runs(home, "make lint") and not runs(home, "make test")


def test_without_an_offer_nothing_is_approved(home):
    home.apply(NO_WAIT, "[permissions]\nask = ['Bash(make *)']")

    for line in ["git push", "make test", "echo x > .mcp.json"]:
        request = request_for(home, line)
        assert request["offer"] is None
        assert "offers no rule" in home.approve(request["id"], "--always", code=1).stderr
        assert not runs(home, line)
    assert not remembered(home).exists()


def test_only_someone_who_may_apply_gets_an_offer(home):
    home.add_person("sam")
    home.apply("approver = 'sam'", NO_WAIT)
    assert request_for(home, "make lint")["offer"] is None

    home.apply(f"approver = ['sam', '{OWNER}']", NO_WAIT)
    request = request_for(home, "make test")
    assert request["offer"]
    assert "admin" in home.approve(request["id"], "--always", person="sam", code=1).stderr
    assert "Bash(make test *)" not in home.approve(request["id"], person="sam").stdout
    assert runs(home, "make test") and not runs(home, "make test")


def test_a_secret_is_never_offered(home):
    home.env["THE_KEY"] = "CANARY-123456"
    mail_map(home, 'env = { KEY = "${env:THE_KEY}" }')

    assert request_for(home, "KEY=CANARY-123456 make test")["offer"] is None
    assert request_for(home, "KEY=public make test")["offer"]


def test_a_running_process_follows_at_once_and_restarts_no_server(home, other_project):
    server, client = mail_map(home), home.run("mail")
    notes = home.project / "notes"
    notes.mkdir()
    write = {"path": str(notes / "a.txt"), "content": "one"}
    asked = ask(client, "write", **write)
    client.call("look", {"topic": "starts the server"})
    process_id = server.received()[-1]["pid"]

    home.approve(asked["id"], "--always")
    assert status(client.resume(asked["id"])) is None
    assert status(client.call("write", {"path": str(notes / "b.txt"), "content": "two"})) is None
    assert [call["content"] for call in server.calls("write")] == ["one", "two"]
    assert server.received()[-1]["pid"] == process_id

    ask(client, "write", path=str(home.project / "a.txt"), content="outside the folder")
    ask(home.run("mail", cwd=other_project), "write", **write)
    assert len(server.calls("write")) == 2


def test_a_plan_a_message_and_a_call_over_http_have_no_offer(home):
    mail_map(home)
    client = home.run("mail")
    write = {"path": str(home.project / "a.txt"), "content": "one"}

    ask(client)
    assert decision(client.call("byleave_plan", {"reason": "one", "calls": [{"name": "write", "arguments": write}]}))
    secret = home.pair("remote", "mail", grants=["mail:write"])
    ask(home.serve().client(secret, "/mcp/mail"), "write", **write)

    assert [request["offer"] for request in home.pending()] == [None] * 3
