"""File operations end inside the sandbox as they do outside, and undo gives the first tree back."""

import os
import random
import shutil
import signal
import sqlite3
import time

import pytest
from probe import plant
from probe.trees import PYTHON, install_programs, snapshot

from harness import BINARY, until
from harness.contained import Shell

COMMIT = "git -c user.name=Dana -c user.email=dana@example.com commit -qm"
SEEDS = range(int(os.environ.get("BYLEAVE_SEEDS", "3")))


@pytest.fixture
def shell(home):
    install_programs(home.project / "programs")
    return Shell(home)


def operations(home, seed, count):
    return f"{PYTHON} {home.project}/programs/operations.py {seed} {count}"


def as_user(shell, script, cwd=None):
    done = shell.run_outside("bash", "-ec", script, cwd=cwd or shell.home.project)
    assert done.returncode == 0, done.stderr
    return done.stdout


def filled(shell, folder, seed):
    """A folder with a random tree in it, made outside the sandbox."""
    folder.mkdir()
    as_user(shell, operations(shell.home, 1000 + seed, 400), cwd=folder)
    return folder


def undo(shell, code=0):
    done = shell.run_outside(BINARY, "undo", "--session", shell.session, "--yes")
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def make_repository(shell):
    for name, content in {"src/main.py": "print(1)", "README": "read me", ".gitignore": "build/\n*.db*\n"}.items():
        plant(shell.home.project / name, content)
    as_user(shell, f"git init -q && git add -A && {COMMIT} first")


@pytest.mark.parametrize("seed", SEEDS)
def test_random_operations_agree_with_the_kernel_and_are_undone(home, shell, seed):
    bare, contained = filled(shell, home.root / "bare", seed), filled(shell, home.project / "tree", seed)
    first = snapshot(home.project, times=True)

    for line in [operations(home, seed, 700), operations(home, 500 + seed, 300)]:
        assert shell.run(line, cwd="tree").stdout.splitlines() == as_user(shell, line, cwd=bare).splitlines()
        assert snapshot(contained) == snapshot(bare)

    assert snapshot(home.project, times=True) != first
    undo(shell)
    assert snapshot(home.project, times=True) == first


def test_random_operations_agree_in_the_private_folders_too(home, shell):
    (home.root / "bare").mkdir()
    expected = as_user(shell, operations(home, 7, 700), cwd=home.root / "bare")

    assert shell.run(f'cd "$(mktemp -d)" && {operations(home, 7, 700)}').stdout.splitlines() == expected.splitlines()


@pytest.mark.parametrize("victim", ["exec", "keeper"])
@pytest.mark.parametrize("seed", SEEDS)
def test_undo_restores_the_first_tree_after_a_kill_at_a_random_moment(home, shell, seed, victim):
    filled(shell, home.project / "tree", seed)
    first = snapshot(home.project, times=True)
    chance = random.Random(seed)

    process = shell.start(operations(home, seed, 10**7), cwd="tree")
    for _ in range(chance.randrange(50, 500)):
        assert process.stdout.readline()
    time.sleep(chance.random() / 100)

    if victim == "exec":
        os.killpg(process.pid, signal.SIGKILL)
    else:
        [keeper] = shell.keepers()
        os.kill(keeper, signal.SIGKILL)
    process.communicate()
    until(lambda: not processes_running(f"{home.project}/programs/operations.py"))

    assert snapshot(home.project, times=True) != first
    undo(shell)
    assert snapshot(home.project, times=True) == first


def processes_running(script):
    found = []
    for process in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{process}/cmdline", "rb") as file:
                found += [process] * (script.encode() in file.read())
        except OSError:
            continue
    return found


@pytest.mark.parametrize(
    "line", ["rm -rf .git", "git clean -fdx", "git reset --hard", "git mv src lib", "git gc -q --prune=now"]
)
def test_what_git_cannot_bring_back_is_undone(home, shell, line):
    make_repository(shell)
    plant(home.project / "build/ignored.o")
    plant(home.project / "untracked.txt")
    plant(home.project / "README", "not committed")
    first = snapshot(home.project, times=True)

    shell.run(f"bash {plant(home.project / 'programs/line.sh', line)}")
    (home.project / "programs/line.sh").unlink(missing_ok=True)
    assert snapshot(home.project, times=True) != first

    undo(shell)
    (home.project / "programs/line.sh").unlink(missing_ok=True)
    assert snapshot(home.project, times=True) == first
    assert as_user(shell, "git fsck && git log --format=%s") == "first\n"


@pytest.mark.parametrize("mode", ["delete", "wal"])
def test_a_write_to_an_ignored_database_is_undone(home, shell, mode):
    make_repository(shell)
    database = sqlite3.connect(home.project / "app.db")
    database.executescript(f"pragma journal_mode = {mode}; create table t (n); insert into t values (1), (2)")
    database.close()
    first = snapshot(home.project, times=True)

    plant(
        home.user / "project/programs/empty.py",
        "import sqlite3\nsqlite3.connect('app.db').executescript('drop table t')",
    )
    shell.run(f"{PYTHON} programs/empty.py")
    (home.project / "programs/empty.py").unlink()
    assert snapshot(home.project, times=True) != first

    undo(shell)
    assert snapshot(home.project, times=True) == first


def test_the_users_edits_during_a_command_are_not_undone(home, shell):
    for name in ["users", "both", "twice", "agents"]:
        plant(home.project / name, "first\n")
    writes = "echo agent >> both; echo agent >> agents; exec 3>> twice 4>> twice; echo agent >&3; exec 3>&- 4>&-"
    process = shell.start(f"{writes}; sleep 0.3; echo written; until test -e go; do sleep 0.05; done")

    assert process.stdout.readline() == "written\n"
    as_user(shell, "echo user >> users; echo user >> both; echo user >> twice; touch go")
    assert process.wait() == 0

    said = undo(shell, code=1)
    assert "both" in said and "twice" in said and "users" not in said.replace(str(home.root), "")
    assert (home.project / "agents").read_text() == "first\n"
    assert (home.project / "users").read_text() == "first\nuser\n"
    assert (home.project / "both").read_text() == (home.project / "twice").read_text() == "first\nagent\nuser\n"


def test_random_work_by_the_user_beside_the_agents_is_kept(home, shell):
    agents, users = filled(shell, home.project / "agents", 1), filled(shell, home.project / "users", 2)
    first = snapshot(agents, times=True)

    process = shell.start(operations(home, 3, 1500), cwd="agents")
    assert process.stdout.readline()
    as_user(shell, operations(home, 4, 1500), cwd=users)
    process.communicate()
    left_by_user = snapshot(users, times=True)

    undo(shell)
    assert (snapshot(agents, times=True), snapshot(users, times=True)) == (first, left_by_user)


def test_a_background_jobs_later_writes_belong_to_the_line_that_started_it(home, shell):
    plant(home.project / "log", "first\n")
    shell.run("(until test -e go; do sleep 0.05; done; echo late; touch done) >> log 2>&1 &")
    shutil.copy(home.project / "log", home.project / "go")
    until((home.project / "done").exists)

    undo(shell)
    assert (home.project / "log").read_text() == "first\n" and not (home.project / "done").exists()
