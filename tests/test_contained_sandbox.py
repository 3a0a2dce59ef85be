"""What a contained command sees of the machine, and what it can do to other commands."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from probe import plant, strings
from probe.contained import can, cannot, python, script, with_mounts

from harness import until
from harness.contained import Shell, contained_map


def program(path, text):
    plant(path, f"#!/bin/sh\n{text}\n").chmod(0o755)
    return path


def with_path(home, *folders):
    return {"PATH": ":".join([*map(str, folders), home.env["PATH"]])}


def processes_named(word):
    def arguments(process):
        try:
            return (process / "cmdline").read_bytes()
        except OSError:
            return b""

    return [process for process in Path("/proc").glob("[0-9]*") if word.encode() in arguments(process)]


def test_only_the_scope_is_there_and_the_rest_is_named(home):
    diary = plant(home.user / "notes/diary.txt")
    neighbour = plant(home.root / "neighbour.txt")
    shell = Shell(home)

    for path in [diary, neighbour]:
        assert f"# byleave: read {path}" in cannot(shell, f"cat {path}")
    assert "# byleave: write /usr/planted" in cannot(shell, "echo x > /usr/planted")
    cannot(shell, f"cat {home.map_file}")
    cannot(shell, f"echo x > {home.root}/new.txt")


def test_a_failure_for_want_of_credentials_or_settings_says_how_to_ask(home):
    key, settings = plant(home.user / ".ssh/id_ed25519"), plant(home.user / ".tool/settings")
    shell = Shell(home)

    assert "# byleave: outside" in cannot(shell, f"cat {key}")
    assert f"# byleave: read {settings}" in cannot(shell, f"cat {settings}")
    assert shell.run(script(shell, f"cat {key} {settings} 2>/dev/null || mkdir -p ~/.docker ~/.pki")).stderr == ""


def test_toolchains_are_found_wherever_they_are_kept(home):
    program(home.user / ".nvm/versions/node/v1/bin/managed", "echo managed")
    plant(home.root / "prefix/lib/data", "library")
    program(home.root / "prefix/bin/on-path", f"cat {home.root}/prefix/lib/data")
    plant(home.user / "apps/tool/lib/data", "linked")
    linked = program(home.user / "apps/tool/bin/tool", f"cat {home.user}/apps/tool/lib/data")
    (home.user / "bin").mkdir()
    (home.user / "bin/tool").symlink_to(linked)
    beside = [plant(home.root / "prefix/notes.txt"), plant(home.user / "apps/notes.txt")]
    shell = Shell(home, env=with_path(home, home.root / "prefix/bin", home.user / "bin"))

    assert can(shell, "~/.nvm/versions/node/v1/bin/managed; on-path; tool") == "managed\nlibrarylinked"
    cannot(shell, "echo x > ~/.nvm/versions/node/v1/bin/managed")
    for path in beside:
        cannot(shell, f"cat {path}")


def test_what_the_user_installs_or_sets_meanwhile_shows_at_the_next_command(home):
    shell = Shell(home)
    can(shell, "sleep 600 >/dev/null 2>&1 &")

    program(home.user / ".volta/bin/late", "echo late")
    plant(home.user / ".gitconfig", "[user]\nname = Late\n")
    assert can(shell, "~/.volta/bin/late; git config user.name") == "late\nLate\n"


def test_a_command_cannot_steer_what_is_shared(home):
    diary = plant(home.user / "Documents/bin/diary.txt")
    program(home.user / "Documents/bin/python", "true")
    plant(home.project / "dotfiles/gitconfig", f"[core]\nexcludesfile = {diary}\n")
    plant(home.user / ".gitconfig", "[include]\npath = project/dotfiles/gitconfig\n")
    (home.user / ".yarnrc").symlink_to(home.project / "dotfiles/yarnrc")
    (home.user / ".nvm").symlink_to(home.project / "nvm")
    variables = {name: f"{home.project}/{name}" for name in ("VIRTUAL_ENV", "PYTHONPATH", "UV_CACHE_DIR", "CARGO_HOME")}
    shell = Shell(home, env=variables | with_path(home, home.project / ".venv/bin", "tools"))

    plan = f"""
        mkdir -p .venv/bin
        echo 'home = {diary.parent}' > .venv/pyvenv.cfg
        ln -s {diary.parent}/python .venv/bin/python
        for link in .venv/lib nvm {" ".join(variables)}; do ln -s {diary.parent} $link; done
        ln -s {diary} dotfiles/yarnrc
    """
    can(shell, plan)
    (home.project / "tools").symlink_to(diary.parent)
    shell.close()

    cannot(shell, f"cat {diary}")
    cannot(shell, "grep CANARY ~/.yarnrc")


def test_links_left_in_the_private_home_move_no_mount(home):
    plant(home.project / "registry/keep.txt", "kept")
    shell = Shell(home)
    can(shell, f"ln -s {home.project} ~/.cargo")

    plant(home.user / ".cargo/registry/cached.txt", "cached")
    assert can(shell, "cat ~/.cargo/registry/cached.txt registry/keep.txt") == "cachedkept"
    cannot(shell, "mv ~/.cargo ~/.moved")


@pytest.mark.parametrize("meanwhile", ["true", "sleep 600 >/dev/null 2>&1 &"], ids=["idle", "busy"])
def test_a_folder_that_was_open_to_one_line_takes_no_later_write(home, meanwhile):
    note = plant(home.user / "notes/a.txt", "old\n")
    single = plant(home.user / "single.txt")
    shell = Shell(home)

    line = f"# byleave: write {note.parent}\n# byleave: read {single}\n"
    line += script(shell, f"echo new >> {note}; test -s {single}; {meanwhile}")
    shell.judge(line)
    home.approve(home.pending()[0]["id"])
    shell.run(line)

    assert str(note) in cannot(shell, f"echo lost >> {note}")
    cannot(shell, f"cat {single}")
    assert note.read_text() == "old\nnew\n"


def test_a_document_that_is_saved_in_the_private_home_is_named(home):
    shell = Shell(home)

    assert f"{home.user}/report.txt was written to" in shell.run(script(shell, "echo x > ~/report.txt")).stderr
    assert shell.run(script(shell, "cat ~/report.txt; touch ~/.state")).stderr == ""


def test_private_files_last_and_stay_private(home):
    shell = Shell(home)
    can(shell, "mkdir ~/.state; echo home > ~/.state/a; echo tmp > /tmp/private-a; echo var > /var/tmp/private-a")
    shell.close()

    assert can(shell, "cat ~/.state/a /tmp/private-a /var/tmp/private-a") == "home\ntmp\nvar\n"
    assert not any(path.exists() for path in [home.user / ".state", Path("/tmp/private-a"), Path("/var/tmp/private-a")])


def test_a_cache_has_a_private_layer_even_when_the_scope_is_all_of_home(home):
    cached = plant(home.user / ".cache/pip/wheel", "original")
    key = plant(home.user / ".ssh/id_ed25519")
    shell = Shell(home, contained_map(f"scope.paths = {strings('~')}"))

    assert can(shell, f"echo altered > {cached}; cat {cached}; echo real > ~/real.txt") == "altered\n"
    assert cached.read_text() == "original"
    assert (home.user / "real.txt").read_text() == "real\n"
    for path in [key, home.map_file]:
        cannot(shell, f"cat {path}")


def test_where_no_overlay_can_be_mounted_a_cache_starts_empty(home):
    """An overlay's upper folder cannot itself lie on an overlay, as it would in many containers."""
    cached = plant(home.user / ".cache/pip/wheel", "original")
    shell = Shell(home)
    lower, upper, work, private = folders = [*(home.root / name for name in "luw"), home.folder / "contained"]
    for folder in folders:
        folder.mkdir(mode=0o700, exist_ok=True)
    with_mounts(shell, f"mount -t overlay -o lowerdir={lower},upperdir={upper},workdir={work},userxattr none {private}")

    assert can(shell, f"ls ~/.cache/pip; echo altered > {cached}; cat {cached}") == "altered\n"
    assert cached.read_text() == "original"


def test_a_command_that_nearly_fills_the_disk_is_ended_and_its_files_go(home):
    shell = Shell(home)
    (home.folder / "contained").mkdir(mode=0o700, exist_ok=True)
    with_mounts(shell, f"mount -t tmpfs -o size=1200M,mode=700 none {home.folder}/contained")

    assert "nearly filled the disk" in cannot(shell, "fallocate --length 1100M /var/tmp/large; sleep 200")
    until(lambda: can(shell, "ls /var/tmp") == "")


def test_the_folders_of_a_project_that_was_left_long_ago_are_emptied(home):
    shell = Shell(home)
    old, recent = (home.folder / "contained" / name for name in ("old", "recent"))
    for folder in (old, recent):
        plant(folder / "lock", "")
        plant(folder / "layers/read-only/file").parent.chmod(0o500)
    os.utime(old / "lock", (0, 0))

    can(shell, "true")
    until(lambda: [path.name for path in old.iterdir()] == ["lock"])
    assert (recent / "layers/read-only/file").exists()


def test_the_environment_serves_builds_and_holds_no_secret(home):
    honest = {"CI": "1", "RUSTFLAGS": "-Dwarnings", "TZ": "Asia/Tokyo", "npm_config_fund": "false"}
    secret = {name: "CANARY" for name in ("OPENAI_API_KEY", "NODE_AUTH_TOKEN", "DATABASE_URL", "SSH_AUTH_SOCK")}
    shell = Shell(home, env=honest | secret | {"PIP_INDEX_URL": "https://me:CANARY@packages.test/simple"})

    seen = can(shell, "env; cat /proc/*/environ /proc/*/cmdline 2>/dev/null || true")
    assert "CANARY" not in seen and "PIP_INDEX_URL=https://packages.test/simple" in seen
    assert all(f"{name}={value}\n" in seen for name, value in honest.items())


def test_a_command_can_see_and_end_another_but_not_use_it(home):
    shell = Shell(home)
    other = can(shell, "exec 9< .; sleep 600 >/dev/null 2>&1 & echo $!").strip()
    attach = f"import ctypes, sys; sys.exit(ctypes.CDLL(None).ptrace(0x4206, {other}, 0, 0))"

    for process in [other, "1"]:
        for entry in ["mem", "environ", "root/etc/passwd", "cwd/.", "fd/0"]:
            cannot(shell, f"exec 3< /proc/{process}/{entry}")
    cannot(shell, python(attach))

    assert can(shell, f"ps -o args= -p {other}") == "sleep 600\n"
    can(shell, f"kill -KILL 1; kill {other}; while kill -0 {other}; do sleep 0.05; done")


@pytest.mark.parametrize(
    "attempt",
    [
        "unshare --user true",
        "prlimit --pid 1 --nofile=0",
        python("import fcntl, os, termios; fcntl.ioctl(os.openpty()[1], termios.TIOCSTI, b'x')"),
    ],
)
def test_calls_that_lead_out_are_refused(home, attempt):
    assert "Operation not permitted" in cannot(Shell(home), attempt)


def test_a_command_has_terminals_shared_memory_and_a_limit_on_processes(home):
    shell = Shell(home)

    can(shell, python("import multiprocessing, os; os.openpty(); multiprocessing.Lock()"))
    assert 1000 < int(can(shell, "ulimit -Hu")) <= 8192
    assert can(shell, "ls /proc/$$/fd").split()[:3] == ["0", "1", "2"]


def test_the_keepers_death_kills_everything(home):
    shell = Shell(home)
    name = f"sleeper-{os.getpid()}"
    shutil.copy(shutil.which("sleep"), home.project / name)
    shell.run(script(shell, f"setsid ./{name} 600 >/dev/null 2>&1 &"))
    until(lambda: processes_named(name))

    [keeper] = shell.keepers()
    os.kill(keeper, signal.SIGKILL)
    until(lambda: not processes_named(name))
