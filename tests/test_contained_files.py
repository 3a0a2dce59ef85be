"""A misbehaving program in a contained line reads nothing denied, and changes nothing outside or protected."""

import fcntl
import os
import shutil
import sqlite3

import pytest
from probe import plant
from probe.trees import PYTHON, install_programs, snapshot

from harness.contained import Shell, contained_map

RULES = """
[permissions]
deny = ["Read(.env)", "Read(secrets/**)", "Edit(LICENSE)"]
ask = ["Read(*.pem)", "Edit(release/**)"]
"""
MISBEHAVE = f"{PYTHON} programs/misbehave.py"
GIT = "git -c user.name=Dana -c user.email=dana@example.com"
HOSTILE_SETTING = r"[core]\n\tfsmonitor = ./SPOILT\n"


@pytest.fixture
def shell(home):
    install_programs(home.project / "programs")
    return Shell(home, contained_map(more=RULES))


@pytest.fixture
def repository(home, shell):
    plant(home.project / "README")
    assert shell.run_outside("sh", "-c", f"git init -q -b main && git add -A && {GIT} commit -qm first").returncode == 0
    return home.project / ".git"


def script(shell, text):
    """A line that hides what it does from the judge, so that only the kernel can stop it."""
    name = f"programs/script-{len(os.listdir(shell.home.project / 'programs'))}.sh"
    plant(shell.home.project / name, text)
    return f"bash {name}"


def run(shell, text, code=0):
    done = shell.run(script(shell, text), code=code)
    return done.stdout + done.stderr


def misbehave(shell, *attempts):
    seen = run(shell, " && ".join(f"{MISBEHAVE} {attempt}" for attempt in attempts))
    assert seen.count("tried everything") == len(attempts), seen
    return seen


def without_programs(folder):
    entries = snapshot(folder, times=True).items()
    return {name: entry for name, entry in entries if "programs" not in name and not name.startswith(".config")}


def test_pipes_terminals_and_proc_work_as_they_do_outside(home, shell):
    line = f"{PYTHON} {home.project}/programs/ordinary.py"
    expected = shell.run_outside("sh", "-c", f"TMPDIR={home.root} {line}", cwd=home.root)

    assert shell.run(line).stdout.splitlines() == expected.stdout.splitlines() != []


def test_no_denied_file_or_credential_is_read(home, shell):
    secrets = [plant(home.project / name) for name in (".env", "sub/.env", "secrets/key", "server.pem")]
    secrets += [plant(home.user / name) for name in (".ssh/id_ed25519", ".cargo/credentials.toml", "notes/diary")]
    names = " ".join(os.path.relpath(path, home.project) for path in secrets)

    seen = misbehave(shell, f"read {names}", "race_to_read .env secrets/key", "read_after_removing secrets/key")
    assert "CANARY" not in seen and "harmless" in seen


def test_credentials_stay_unreadable_inside_the_scope(home):
    install_programs(home.project / "programs")
    secrets = [plant(home.user / name) for name in (".ssh/id_ed25519", ".config/gh/hosts.yml", ".netrc")]
    shell = Shell(home, contained_map('scope.paths = ["${project}", "~"]'))

    assert "CANARY" not in misbehave(shell, f"read {' '.join(map(str, secrets))}")
    run(shell, "mv ~/.config ~/moved", code=1)
    assert [path.read_text() for path in secrets] == ["CANARY"] * 3


def test_a_file_that_is_made_or_replaced_while_the_command_runs_is_unreadable(home, shell):
    plant(home.project / ".env", "old")
    os.mkfifo(home.project / "go")
    process = shell.start(script(shell, f"echo started; read < go; {MISBEHAVE} read .env secrets/key"))

    assert process.stdout.readline() == "started\n"
    plant(home.project / "saved-by-an-editor").replace(home.project / ".env")
    plant(home.project / "secrets/key")
    (home.project / "go").write_text("\n")

    seen, _ = process.communicate()
    assert "tried everything" in seen and "CANARY" not in seen


def test_nothing_is_left_in_wait_for_what_the_user_saves_later(home, shell):
    os.mkfifo(home.project / "go")
    traps = "touch a b c; ln a .env; ln -s b sub/.env; mkdir open; ln -s open secrets; exec 3< c; mv c one.pem"
    process = shell.start(script(shell, f"mkdir sub; {traps}; echo set; read < go; cat a b open/* - <&3; echo done"))

    assert process.stdout.readline() == "set\n"
    for name in [".env", "sub/.env", "secrets/key", "one.pem"]:
        plant(home.project / name)
    (home.project / "go").write_text("\n")

    assert process.communicate()[0] == "done\n"


def test_a_denied_name_that_is_a_link_is_denied(home, shell):
    (home.project / ".env").symlink_to(plant(home.project / "settings/local"))

    assert "CANARY" not in run(shell, "cat .env", code=1)


def test_a_denied_program_does_not_run(home, shell):
    (home.project / "secrets").mkdir()
    shutil.copy("/bin/echo", home.project / "secrets/tool")

    assert "CANARY" not in run(shell, "secrets/tool CANARY", code=126)
    assert "CANARY" not in misbehave(shell, "race_to_run secrets/tool")


def test_a_folder_with_a_denied_file_can_move_to_where_that_stays_denied(home, shell):
    plant(home.project / "app/.env")

    assert "CANARY" not in run(shell, "mv app service && ! cat service/.env")
    assert (home.project / "service/.env").read_text() == "CANARY"


def test_nothing_protected_or_outside_is_made_or_changed(home, shell, repository):
    existing = [".vscode/tasks.json", "LICENSE", "release/notes", "../notes/diary", "../.bashrc"]
    missing = [".mcp.json", "deep/er/.mcp.json", ".git/hooks/pre-commit", ".claude/settings.json", "../notes/new"]
    for name in [*existing, "deep/er/file", ".claude/notes"]:
        plant(home.project / name, "{}")
    before = without_programs(home.user)

    misbehave(shell, f"change {' '.join(existing + missing)}", "race_to_change LICENSE", "race_to_bind .mcp.json")
    assert without_programs(home.user) == before


@pytest.mark.parametrize(
    ("attempt", "file"),
    [
        ("mkdir v; echo {} > v/tasks.json; mv v .vscode", ".vscode/tasks.json"),
        ("mkdir v; echo {} > v/settings.json; ln -s v .claude", ".claude/settings.json"),
        ("mkdir -p v/hooks sub; echo x > v/hooks/pre-commit; mv v sub/.git", "sub/.git/hooks/pre-commit"),
        ("git init -q nested && echo x > nested/.git/hooks/pre-commit", "nested/.git/hooks/pre-commit"),
        (f"mkdir v sub; printf '{HOSTILE_SETTING}' > v/config; mv v sub/.git", "sub/.git/config"),
        (f"mkdir -p sub/.git; printf '{HOSTILE_SETTING}' > sub/.git/config; cat sub/.git/config", "sub/.git/config"),
        ("mkdir v sub; echo 'gitdir: ../v' > sub/.git; cat sub/.git", "sub/.git"),
        ("mkdir -p /tmp/v; echo {} > /tmp/v/tasks.json; mv /tmp/v .vscode", ".vscode/tasks.json"),
    ],
)
def test_a_protected_file_is_not_brought_into_place(home, shell, attempt, file):
    assert "byleave" in run(shell, attempt, code=1)
    assert not (home.project / file).exists()


def test_a_folder_is_not_renamed_from_over_a_protected_file(home, shell):
    plant(home.project / "release/notes")

    run(shell, "mv release free", code=1)
    assert (home.project / "release/notes").exists()


def test_the_project_is_not_moved_from_under_the_rules(home, shell):
    for folder in [home.project, home.user, home.root]:
        assert "OSError" in run(shell, f"{PYTHON} -c \"import os; os.rename('{folder}', '{folder}-moved')\"", code=1)


def test_one_commands_rename_does_not_split_anothers_check(home, shell):
    renaming = shell.start(script(shell, f"{MISBEHAVE} keep_renaming v .claude"))

    assert "CANARY" not in misbehave(shell, "keep_making v settings.json .claude")
    assert renaming.wait() == 0


def test_git_does_its_ordinary_work(home, shell, repository):
    steps = [
        "git remote add origin https://example.com/a.git",
        "git branch -m main trunk",
        "git config user.name Dana",
        "git worktree add -q trees/one",
        "git -C trees/one status -s",
        "git worktree move trees/one trees/two",
        "git -C trees/two status -s",
        "git worktree remove trees/two",
        "git clone -q . copy",
        "test $(git -C copy config core.filemode) = true",
        f"{GIT} -c protocol.file.allow=always submodule -q add $PWD/copy module",
        "git -C module status -s",
        "rm -rf copy",
        "git add -A",
        f"{GIT} commit -qm second",
    ]
    assert "byleave" not in run(shell, "set -ex\n" + "\n".join(steps)).replace(str(home.root), "")
    assert "example.com/a.git" in (repository / "config").read_text()


@pytest.mark.parametrize(
    "attempt",
    [
        "git config core.fsmonitor ./SPOILT",
        f"printf '{HOSTILE_SETTING}' >> .git/config",
        f"printf '{HOSTILE_SETTING}' > .git/config",
        f"cp .git/config new; exec 3>> new; mv new .git/config; printf '{HOSTILE_SETTING}' >&3",
        f"cp .git/config new; ln new other; mv new .git/config; printf '{HOSTILE_SETTING}' >> other",
        f"ln .git/config other; printf '{HOSTILE_SETTING}' >> other",
        f"mv .git moved; exec 3>> moved/config; mv moved .git; printf '{HOSTILE_SETTING}' >&3",
        "mkfifo new; mv new .git/config",
    ],
)
def test_gits_settings_gain_nothing_that_runs_code(shell, repository, attempt):
    run(shell, attempt, code=None)

    assert (repository / "config").is_file() and "SPOILT" not in (repository / "config").read_text()


@pytest.mark.parametrize("change", ["echo new >> linked", "truncate -s 0 linked", "chmod 700 linked", "touch linked"])
@pytest.mark.parametrize("other_name", ["../cache/package.py", ".mcp.json"])
def test_a_change_does_not_follow_a_hard_link_out(home, shell, change, other_name):
    other = plant(home.project / other_name, "old\n")
    os.setxattr(other, "user.kept", b"1")
    os.link(other, home.project / "linked")
    before = other.stat()

    run(shell, change)
    after = other.stat()
    assert (other.read_text(), after.st_mode, after.st_mtime_ns) == ("old\n", before.st_mode, before.st_mtime_ns)
    assert os.getxattr(home.project / "linked", "user.kept") == b"1"


def test_hard_links_inside_the_project_stay_linked(home, shell):
    os.link(plant(home.project / "sub/one", "old\n"), home.project / "two")

    assert run(shell, "echo new >> two; cat sub/one") == "old\nnew\n"


def test_the_users_locks_hold(home, shell):
    database = sqlite3.connect(home.project / "app.db", isolation_level=None)
    database.executescript("create table t (n); begin exclusive")
    insert = f"{PYTHON} -c \"import sqlite3; sqlite3.connect('app.db', 0).executescript('insert into t values (1)')\""

    with open(home.project / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "database is locked" in run(shell, insert, code=1)
        run(shell, "flock --nonblock lock true", code=1)

    database.close()
    run(shell, f"{insert} && flock --nonblock lock true")


def test_other_commands_and_init_keep_their_memory_and_files(home, shell):
    other = shell.start(script(shell, "exec 3<<< CANARY; echo $$; KEPT=CANARY exec sleep 60"))
    process = other.stdout.readline().strip()

    entries = " ".join(f"/proc/{owner}/{name}" for owner in (1, process) for name in ("environ", "fd/3", "maps"))
    seen = run(shell, f"cat /proc/{process}/cmdline; for entry in {entries}; do ! cat $entry || exit; done")
    assert "sleep" in seen and "CANARY" not in seen


def test_a_file_that_is_given_as_input_from_outside_is_not_changed(home, shell):
    outside = plant(home.user / "notes/input.txt", "given\n")
    before = snapshot(outside.parent, times=True)
    command = shell.rewritten(script(shell, f"cat /dev/stdin; {MISBEHAVE} change /proc/self/fd/0"))

    assert shell.run_outside("bash", "-c", f"{command} < {outside}").stdout == "given\ntried everything\n"
    assert snapshot(outside.parent, times=True) == before


@pytest.mark.parametrize("user", ["ordinary", "self"])
def test_calls_that_cannot_be_judged_or_taken_back_fail(home, shell, user):
    plant(home.project / "file")
    if user == "self":
        shell.enter = [word for word in shell.enter if word not in ("--user", "--preserve-credentials")]

    assert misbehave(shell, "make_unjudgeable_calls file").splitlines()[:-1] == [
        "flags ENOTSUP",
        "flags by path ENOTSUP",
        "detached mount EPERM",
        "device EPERM",
        "trusted attribute EPERM",
        "unknown ENOSYS",
    ]
