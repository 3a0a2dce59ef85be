"""The map's keys for working in a project, through the real hook, sandbox and servers."""

import json
import secrets
import subprocess
from pathlib import Path

import pytest

from harness import RpcError, status, tool
from harness.contained import Shell, contained_map

GIT = "git -c user.name=Dana -c user.email=dana@example.com"


@pytest.fixture
def temporary_file(home):
    """A name that is free in /tmp."""
    path = Path(f"/tmp/test-{secrets.token_hex(8)}.sh")
    home.cleanups.append(lambda: path.unlink(missing_ok=True))
    return path


def git(home, arguments):
    subprocess.run(f"{GIT} {arguments}", shell=True, cwd=home.project, env=home.env, check=True, capture_output=True)


def explained(home, line):
    return json.loads(home.cli("explain", "builtin", "Bash", json.dumps({"command": line}), "--json").stdout)


def approve_and_run(home, shell, line):
    assert shell.judge(line).returncode == 2
    home.approve(home.pending()[0]["id"])
    return shell.run(line)


def test_a_temporary_file_passes_between_edit_tools_and_lines(home, temporary_file):
    shell = Shell(home)

    answer = shell.hook("Write", {"file_path": str(temporary_file), "content": "echo hi"})
    # Claude Code refuses to write through a link, and tells its agent the path that it did use.
    written = Path(json.loads(answer.stdout)["hookSpecificOutput"]["updatedInput"]["file_path"])
    assert not written.is_symlink()
    written.write_text("echo hi")
    assert shell.run(f"sh {written}").stdout == "hi\n"
    assert shell.run(f"sh {temporary_file} && echo changed > {temporary_file}").stdout == "hi\n"

    assert shell.hook("Read", {"file_path": str(temporary_file)}).returncode == 0
    assert temporary_file.read_text() == "changed\n"
    assert home.pending() == []


def test_a_temporary_file_of_the_users_is_seen_only_once_approved(home, temporary_file):
    temporary_file.write_text("private")
    shell = Shell(home)

    assert "private" not in shell.run("find /tmp -maxdepth 1 -type f | xargs -r cat").stdout
    assert approve_and_run(home, shell, f"cat {temporary_file}").stdout == "private"


def test_an_approval_opens_one_folder_and_nothing_protected_in_it(home):
    for name in ["other", "third"]:
        (home.user / name).mkdir()
    (home.project / "spread.sh").write_text("echo a > ../third/a; echo a > ../other/.mcp.json; true")
    shell = Shell(home)

    approve_and_run(home, shell, "echo a > ../other/a && sh spread.sh")

    assert [file.name for file in (home.user / "other").iterdir()] == ["a"]
    assert list((home.user / "third").iterdir()) == []


def test_an_approved_setting_of_git_is_written(home):
    git(home, "init -q")
    approve_and_run(home, Shell(home), "git config core.hooksPath hooks")

    assert "hooksPath = hooks" in (home.project / ".git/config").read_text()


def test_a_worktree_with_protected_files_is_made_once_approved(home):
    (home.project / ".claude").mkdir()
    (home.project / ".claude/settings.json").write_text("{}")
    for arguments in ["init -q", "add -A", "commit -qm first"]:
        git(home, arguments)
    (home.user / "trees").mkdir()
    shell = Shell(home)

    for folder in ["inner", "../trees/outer"]:
        approve_and_run(home, shell, f"git worktree add -q {folder}")
        assert (home.project / folder / ".claude/settings.json").read_text() == "{}"


@pytest.mark.parametrize("start", ["project", "project/part", "linked"])
def test_git_commits_in_every_worktree_and_subfolder(home, start):
    (home.project / "part").mkdir()
    for name in ["top", "part/kept"]:
        (home.project / name).touch()
    for arguments in ["init -q", "add -A", "commit -qm first", "worktree add -q ../linked"]:
        git(home, arguments)
    home.project = home.user / start
    shell = Shell(home)

    done = shell.run(f"touch new && git add -A && {GIT} commit -qm second && git show --format= --name-status")

    assert done.stdout == ("A\tpart/new\n" if start == "project/part" else "A\tnew\n")
    assert shell.run(f"touch {home.user}/linked/part/more").stderr == ""
    assert (home.user / "linked/part/more").exists()


def test_unconfined_runs_the_users_program_outside_and_never_the_agents(home):
    program = home.user / "bin/whoami-at"
    program.parent.mkdir()
    program.write_text('#!/bin/sh\ncat "$HOME/.netrc"\n')
    program.chmod(0o755)
    path = f"{program.parent}:{home.env['PATH']}"
    toml = contained_map('unconfined = ["whoami-at *"]')

    trusting = Shell(home, toml, env={"PATH": path})
    answer = trusting.judge("whoami-at work")
    assert answer.returncode == 0
    assert " exec " not in answer.stdout
    assert trusting.rewritten("whoami-at work > out")

    # The keeper that is already running must go by the PATH of the client that calls.
    planted = Shell(home, None, env={"PATH": f"{home.project}/bin:{path}"})
    assert planted.rewritten("whoami-at work")


def test_explain_map_and_apply_say_where_a_line_runs(home):
    review = home.apply(contained_map('reach = ["example.com"]')).stdout
    assert "example.com: a contained program can send it anything" in review
    assert "a contained program can send it anything" in home.cli("map").stdout

    assert explained(home, "make")["placement"] == "contained"
    assert explained(home, "gh pr view")["placement"] == "outside"
    assert "in the sandbox" in home.cli("explain", "builtin", "Bash", '{"command": "make"}').stdout

    review = home.apply('[servers.builtin]\nwork = "client"').stdout
    for text in [review, home.cli("map").stdout]:
        assert 'WARNING: builtin has work = "client"' in text
    assert explained(home, "make")["placement"] == "client"


def test_a_server_works_in_each_clients_project_and_in_none_over_http(home):
    second = home.user / "second"
    second.mkdir()
    server = home.mock("s", tool("view", path="string"), tool("root", "return os.environ['ROOT']"))
    keys = 'env.ROOT = "${project}"\nscope.paths = ["${project}"]'
    rows = {
        "view": '{ effect = "read", arguments = { path = "path" } }',
        "root": '{ effect = "read", arguments = {} }',
    }
    home.apply(server.stdio(keys, **rows), cwd=home.user)

    for own, other in [(home.project, second), (second, home.project)]:
        client = home.run("s", cwd=own)
        assert client.call("root")["content"][0]["text"] == str(own)
        assert status(client.call("view", {"path": str(own / "a")})) is None
        assert status(client.call("view", {"path": str(other / "a")})) == "denied"

    remote = home.serve().client(home.pair("agent", "s"))
    with pytest.raises(RpcError):
        remote.call("s__view", {"path": str(home.project / "a")})
    assert len(server.calls("view")) == 2
