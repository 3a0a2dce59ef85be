"""`changes` and `undo`, for edit tools and local servers' tools."""

import json
import os
import re
import subprocess
import time

import pytest

from harness import BINARY, decision, status, tool, until
from harness.contained import Shell, contained_map

EDITS_ALLOWED = """
[approval]
wait = "0s"
[permissions]
allow = ["Edit(./**)", "mcp__disk"]
"""


def tree(folder):
    """All that an undo restores."""

    def facts(path):
        stat = path.lstat()
        content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        return stat.st_mode, stat.st_mtime_ns, content

    return {path: facts(path) for path in folder.rglob("*")}


def hook(home, name, arguments, session="one", client="claude", code=0):
    event = {"hook_event_name": "PreToolUse", "session_id": session, "cwd": str(home.project)}
    event |= {"tool_name": name, "tool_input": arguments}
    return home.cli("hook", "--client", client, stdin=json.dumps(event), code=code)


def write(home, name, content, **options):
    """Acts as a client that runs `Write`, and returns the call's number."""
    path = home.project / name
    hook(home, "Write", {"file_path": str(path), "content": content}, **options)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    return str(home.log(patience=0)[-1]["id"])


def changes(home, *flags, **options):
    return [json.loads(line) for line in home.cli("changes", "--json", *flags, **options).stdout.splitlines()]


def files_of(home, call):
    return [(file["change"], os.path.relpath(file["path"], home.project)) for file in call["files"]]


@pytest.fixture
def project(home):
    home.apply(EDITS_ALLOWED)
    (home.project / "a.txt").write_text("one\ntwo\n")
    (home.project / "a.txt").chmod(0o640)
    return home.project


def test_a_session_is_listed_by_call_and_taken_back_and_the_undo_can_be_undone(home, project):
    first = tree(project)
    calls = [write(home, "a.txt", "one\n2\n"), write(home, "new/deep/b.txt", "b\n"), write(home, "a.txt", "1\n2\n")]
    second = tree(project)

    listed = changes(home)
    assert [(str(call["call"]), call["session"]) for call in listed] == [(call, "one") for call in calls]
    assert files_of(home, listed[1]) == [("made", "new"), ("made", "new/deep"), ("made", "new/deep/b.txt")]
    shown = home.cli("changes", "--diff").stdout
    assert "    -two\n    +2\n" in shown and "    -one\n    +1\n" in shown

    done = home.cli("undo", "--session", "one", "--yes")
    assert "restore   a.txt" in done.stdout and tree(project) == first
    assert [call["undone"] for call in changes(home)] == [True, True, True, False]
    assert "Nothing" in home.cli("undo", "--session", "one", "--yes").stdout

    undo = re.search(r"`byleave undo (\d+)`", done.stdout)[1]
    assert re.search(rf"{undo} .* undo .*{calls[0]}", home.cli("log", "--changes").stdout)
    home.cli("undo", undo, "--yes")
    assert tree(project) == second


def test_undo_shows_first_and_changes_nothing_without_a_yes(home, project):
    call = write(home, "a.txt", "agent")

    refused = home.cli("undo", call, code=2)

    assert "a.txt" in refused.stdout and "--yes" in refused.stderr
    assert (project / "a.txt").read_text() == "agent"


def test_a_file_changed_since_is_left_and_named_unless_forced(home, project):
    write(home, "a.txt", "agent")
    write(home, "b.txt", "agent")
    (project / "a.txt").write_text("the user's")

    left = home.cli("undo", "--session", "one", "--yes", code=1)
    assert "a.txt: something else has changed it since" in left.stdout
    assert (project / "a.txt").read_text() == "the user's" and not (project / "b.txt").exists()

    home.cli("undo", "--session", "one", "--yes", "--force")
    assert (project / "a.txt").read_text() == "one\ntwo\n"


def test_an_edit_that_never_ran_is_no_change_and_owns_no_later_one(home, project):
    hook(home, "Write", {"file_path": str(project / "a.txt"), "content": "agent"})
    assert changes(home) == []
    home.cli("undo", "--session", "one", "--yes")

    (project / "a.txt").write_text("the user's")
    home.cli("undo", "--session", "one", "--yes", code=1)
    assert (project / "a.txt").read_text() == "the user's"


def test_sessions_times_and_projects_choose_the_calls(home, project):
    write(home, "a.txt", "first", session="one")
    time.sleep(1.1)
    since = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    write(home, "sub/b.txt", "second", session="two")
    elsewhere = home.root / "elsewhere"
    elsewhere.mkdir()

    assert [call["session"] for call in changes(home, "--session", "one")] == ["one"]
    assert [call["session"] for call in changes(home, "--since", since, cwd=project / "sub")] == ["two"]
    assert changes(home, cwd=elsewhere) == []

    home.cli("undo", "--since", "1h", "--yes", cwd=elsewhere)
    home.cli("undo", "--session", "nobody's", "--yes", code=1)
    home.cli("undo", "9999", "--yes", code=1)
    home.cli("undo", "--since", since, "--yes")
    assert [path.read_text() for path in project.iterdir()] == ["first"]


def test_a_patch_is_taken_back(home, project):
    (project / "gone").write_text("gone\n")
    first = tree(project)
    patch = (
        "*** Begin Patch\n*** Delete File: gone\n*** Add File: c.txt\n+c\n"
        "*** Update File: a.txt\n*** Move to: lib/a.txt\n@@\n one\n-two\n+2\n*** End Patch"
    )
    hook(home, "apply_patch", {"command": patch}, client="codex")
    (project / "lib").mkdir()
    (project / "lib/a.txt").write_text("one\n2\n")
    (project / "c.txt").write_text("c\n")
    (project / "gone").unlink()
    (project / "a.txt").unlink()

    home.cli("undo", "--session", "one", "--yes")
    assert tree(project) == first


def test_an_edit_through_a_link_restores_its_target(home, project):
    (project / "link").symlink_to("a.txt")
    first = tree(project)

    home.cli("undo", write(home, "link", "agent"), "--yes")

    assert tree(project) == first


def test_names_and_contents_stay_text_in_the_terminal(home, project):
    call = write(home, "x\x1b[2J\nmade  forged", "\x1b]0;title\x07\rhidden\n", session="s\x1b[1m")

    for shown in home.cli("changes", "--diff").stdout, home.cli("undo", call, "--yes").stdout:
        assert "forged" in shown and "\nmade  forged" not in shown and not set("\x1b\x07\r") & set(shown)


def test_a_full_journal_asks_and_the_approved_edit_runs_unjournalled(home):
    home.apply(EDITS_ALLOWED, '[journal]\nsize = "100kB"')
    for name in "ab":
        (home.project / name).write_text(name * 60_000)
    kept = write(home, "a", "agent")

    hook(home, "Write", {"file_path": str(home.project / "b"), "content": "agent"}, code=2)
    [request] = home.pending()
    assert "cannot be undone" in json.dumps(request) and request["offer"] is None
    home.approve(request["id"])
    unjournalled = write(home, "b", "agent")

    assert "unjournalled" in home.cli("log", "show", unjournalled).stdout
    home.cli("undo", unjournalled, "--yes", code=1)
    home.cli("undo", kept, "--yes")
    assert (home.project / "a").read_text() == "a" * 60_000


def test_a_read_costs_the_journal_nothing(home, project):
    hook(home, "Read", {"file_path": str(project / "a.txt")})
    assert "no such changes" in home.cli("changes").stdout
    assert not (home.folder / "journal").exists()


@pytest.mark.parametrize("line", ["byleave undo 1 --yes", "byleave changes --diff"])
def test_an_agent_may_not_undo_or_list(home, project, line):
    assert "only a person" in hook(home, "Bash", {"command": line}, code=2).stderr


def test_a_member_sees_and_undoes_only_their_own(home, project):
    owners = write(home, "a.txt", "agent")
    home.add_person("sam")
    sam = {"person": "sam"}

    assert home.signed("changes", "--json", **sam).stdout == ""
    home.signed("undo", owners, "--yes", code=1, **sam)
    home.signed("undo", "--session", "one", "--yes", code=1, **sam)
    home.cli("undo", owners, "--yes", code=2)
    assert (project / "a.txt").read_text() == "agent"

    home.signed("undo", owners, "--yes")
    assert (project / "a.txt").read_text() == "one\ntwo\n"


@pytest.fixture
def disk(home):
    fill = "os.makedirs(args['path'])\nfor n in range(500): open(f\"{args['path']}/{n}\", 'w').close()\nreturn 'ok'"
    tools = [
        tool("write", "open(args['path'], 'w').write('new'); return 'ok'", path="string"),
        tool("fill", fill, path="string"),
        tool("move", "os.rename(args['path'], args['to']); return 'ok'", path="string", to="string"),
        tool("remove", "import shutil; shutil.rmtree(args['path']); return 'ok'", path="string"),
        tool("hang", "open(args['path'], 'w').write('new'); time.sleep(600)", path="string"),
    ]
    row = '{ effect = "write", arguments = { path = "path" } }'
    rows = {
        "move": '{ effect = "write", arguments = { path = "tree", to = "path" } }',
        "remove": '{ effect = "delete", arguments = { path = "tree" } }',
    }
    scope = f'scope = {{ paths = ["{home.project}"] }}'
    home.apply(EDITS_ALLOWED, home.mock("disk", *tools).stdio(scope, write=row, fill=row, hang=row, **rows))

    (home.project / "src/inner").mkdir(parents=True)
    (home.project / "src/inner/a").write_text("old")
    (home.project / "src/link").symlink_to("inner/a")
    (home.project / os.fsdecode(b"src/\xff")).write_text("not UTF-8")
    return home.run("disk")


def remove_folder(home, client, name):
    request = decision(client.call("remove", {"path": str(home.project / name)}))["id"]
    home.approve(request)
    assert status(client.resume(request)) is None


def test_a_servers_calls_are_one_session_that_can_be_taken_back(home, disk):
    first = tree(home.project)
    disk.call("write", {"path": str(home.project / "src/inner/a")})
    disk.call("move", {"path": str(home.project / "src"), "to": str(home.project / "lib")})
    disk.call("fill", {"path": str(home.project / "build/out")})
    remove_folder(home, disk, "lib")

    listed = changes(home)
    assert [call["tool"] for call in listed] == ["disk/write", "disk/move", "disk/fill", "disk/remove"]
    assert [call["call"] for call in listed] == [call["id"] for call in home.log() if call["outcome"] == "ok"]
    shown = home.cli("changes").stdout
    assert "moved     src to lib" in shown and "removed   lib/\\xff" in shown
    assert "build/: made 502" in shown and len(shown.splitlines()) < 30

    home.cli("undo", "--session", listed[0]["session"], "--yes")
    assert tree(home.project) == first


def test_a_servers_change_is_taken_back_after_a_kill(home, disk):
    path = home.project / "src/inner/a"
    disk.start_call("hang", {"path": str(path)})
    until(lambda: path.read_text() == "new")
    disk.process.kill()
    disk.process.wait()

    [call] = changes(home)
    assert call["status"] == "cut_off"
    home.cli("undo", call["call"], "--yes")
    assert path.read_text() == "old"


@pytest.mark.parametrize("restored_count", [1, 150, 400])
def test_an_undo_that_is_killed_half_way_can_be_run_again(home, disk, restored_count):
    folder = home.project / "src/inner"
    for number in range(500):
        (folder / str(number)).write_text(str(number))
    first = tree(home.project)
    remove_folder(home, disk, "src")

    undoing = subprocess.Popen(
        [BINARY, "undo", "--since", "1h", "--yes"], env=home.env, cwd=home.project, stdout=subprocess.DEVNULL
    )
    while undoing.poll() is None and not (folder.exists() and len(os.listdir(folder)) >= restored_count):
        time.sleep(0.001)
    undoing.kill()
    undoing.wait()

    home.cli("undo", "--since", "1h", "--yes")
    assert tree(home.project) == first


@pytest.mark.full
def test_an_ordinary_user_can_take_back_a_command_that_locks_its_files(home):
    shell = Shell(home)
    setup = """
        mkdir -p cache/module closed && echo old > cache/module/a && echo old > closed/b && echo old > private
        ln private twin && mkfifo pipe
        chmod 444 cache/module/a && chmod 555 cache/module cache && chmod 200 private
    """
    shell.run_outside("sh", "-c", setup)
    first = tree(home.project)

    shell.run("chmod -R u+w cache && rm -r cache pipe && echo new >> private && echo new > closed/b && chmod 0 closed")
    shell.run("mkdir -p made/deep && echo new > made/deep/c && chmod -R a-w made")
    second = tree(home.project)

    done = shell.run_outside(BINARY, "undo", "--session", shell.session, "--yes")
    assert done.returncode == 0 and tree(home.project) == first, done.stdout

    for undo in reversed(re.findall(r"`byleave undo (\d+)`", done.stdout)):
        shell.run_outside(BINARY, "undo", undo, "--yes")
    assert tree(home.project) == second


@pytest.mark.full
def test_a_contained_line_asks_when_the_journal_is_full(home):
    shell = Shell(home, contained_map(more='[journal]\nsize = "100kB"'))
    (home.project / "large").write_text("x" * 200_000)

    (home.project / "clean.sh").write_text("rm large")
    assert "no room" in shell.run("sh clean.sh", code=1).stderr
    assert shell.judge("rm large").returncode == 2 and (home.project / "large").exists()
    shell.run("ls")

    [request] = home.pending()
    home.approve(request["id"])
    shell.run("rm large")
    assert not (home.project / "large").exists() and changes(home) == []
