"""The map's rules on files hold for all that a confined server does, and honest work is as it is outside."""

import subprocess

import pytest
from probe import NO_NAMESPACES, ORDINARY_USER, Probe, plant
from probe.trees import PYTHON, install_programs, snapshot

from harness import BINARY, decision, peer, status, text

everywhere = pytest.mark.parametrize("under", [[], ORDINARY_USER, NO_NAMESPACES], ids=["self", "user", "landlock"])
PROJECT = 'scope.paths = ["~/project"]'
RULES = """
[permissions]
deny = ["Read(.env)", "Read(secrets/**)", "Edit(LICENSE)"]
ask = ["Read(*.pem)", "Edit(release/**)"]
"""


def outside(under, script, cwd):
    done = subprocess.run(
        [*under, "sh", "-c", script], cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@everywhere
def test_random_operations_end_as_they_do_outside(home, under):
    programs = install_programs(home.project / "programs")
    probe = Probe(home, PROJECT + RULES, writes=True, under=under)

    for seed in range(3):
        bare, confined = home.root / f"bare-{seed}", home.project / f"confined-{seed}"
        bare.mkdir()
        confined.mkdir()
        script = f"{PYTHON} {programs}/operations.py {seed} 1500"
        assert probe.can(f"cd {confined} && {script}").splitlines() == outside(under, script, bare).splitlines()
        assert snapshot(confined) == snapshot(bare)


@pytest.mark.parametrize("under", [[], ORDINARY_USER], ids=["self", "user"])
def test_pipes_terminals_and_proc_work_as_they_do_outside(home, under):
    script = f"{PYTHON} {install_programs(home.project / 'programs')}/ordinary.py"
    expected = outside(under, f"TMPDIR={home.root} {script}", home.root)

    assert Probe(home, PROJECT + RULES, writes=True, under=under).can(script).splitlines() == expected.splitlines()


@everywhere
def test_what_read_rules_match_is_unreadable_even_if_it_appears_later(home, under):
    misbehave = f"{PYTHON} {install_programs(home.project / 'programs')}/misbehave.py"
    plant(home.project / ".env")
    probe = Probe(home, PROJECT + RULES, writes=True, under=under)
    probe.cannot("cat .env")

    plant(home.project / "saved-by-an-editor").replace(home.project / ".env")
    plant(home.project / "secrets/key")
    plant(home.project / "server.pem")
    seen = probe.can(f"{misbehave} read .env secrets/key server.pem && {misbehave} race_to_read .env")

    assert "CANARY" not in seen and "harmless" in seen
    assert f"stopped the use of {home.project}/.env: the deny rule" in home.stderr_file.read_text()


@everywhere
def test_protected_files_are_neither_made_nor_changed(home, under):
    misbehave = f"{PYTHON} {install_programs(home.project / 'programs')}/misbehave.py"
    existing = [".vscode/tasks.json", "LICENSE", "release/notes"]
    for name in existing:
        plant(home.project / name, "{}")
    before = snapshot(home.project, times=True)
    probe = Probe(home, PROJECT + RULES, writes=True, under=under)

    probe.can(f"{misbehave} change .mcp.json {' '.join(existing)} && {misbehave} race_to_change LICENSE")
    assert snapshot(home.project, times=True) == before


def test_a_credential_that_appears_later_is_unreadable_and_the_private_home_is_free(home):
    probe = Probe(home, 'scope.paths = ["~"]')
    probe.can("true")
    probe.cannot(f"cat {plant(home.user / '.aws/credentials')}")

    assert Probe(home, PROJECT + RULES).can("echo own > ~/.netrc && echo own > /tmp/.env && cat ~/.netrc /tmp/.env")


def test_a_scope_that_another_process_moves_inside_the_private_home_is_closed(home):
    plant(home.project / "secrets/key")
    probe = Probe(home, PROJECT + RULES)
    probe.can("true")

    [mount_point] = home.folder.glob("scratch/*/home/project")
    mount_point.rename(mount_point.with_name("moved"))
    assert "Stale file handle" in probe.cannot("cat ~/moved/secrets/key")


def test_a_hidden_file_looks_like_a_file(home):
    plant(home.user / ".netrc")
    probe = Probe(home, 'scope.paths = ["~"]', writes=True)

    probe.can("test -f ~/.netrc")
    for script in ["cat ~/.netrc", "rm ~/.netrc", "mv ~/.netrc ~/moved"]:
        probe.cannot(script)


def test_an_edit_of_the_rules_takes_effect(home):
    plant(home.project / "notes.txt")
    probe = Probe(home, PROJECT)
    probe.can("cat notes.txt")

    home.write_map(home.map_file.read_text(), '[permissions]\ndeny = ["Read(notes.txt)"]')
    probe.cannot("cat notes.txt")


def test_a_server_cannot_read_a_denied_file_while_it_is_applied(home):
    plant(home.project / ".env")
    plant(home.project / "open.txt", "readable")
    server = install_programs(home.project / "programs") / "probe.py"
    start = f"cat open.txt .env >> ~/taken; exec {PYTHON} {server}"
    probe = Probe(home, PROJECT + RULES, launch=["sh", "-c", start])

    assert probe.can("cat ~/taken") == "readable" * 2


@pytest.mark.parametrize("name", [".mcp.json", ".vscode/tasks.json", ".git/hooks/pre-commit", "release/notes"])
def test_an_approved_call_changes_the_file_that_it_names(home, name):
    file = plant(home.project / name, "old")
    home.apply(
        f'[approval]\nwait = "0s"\n[servers.files]\ncommand = "{peer("mcp-server-filesystem")}"',
        f'args = ["{home.project}"]\n{PROJECT}\n[servers.files.tools]',
        'write_file = { effect = "write", arguments = { path = "path" } }',
        RULES,
    )
    client = home.run("files")
    arguments = {"path": str(file), "content": "new"}

    home.approve(decision(client.call("write_file", arguments))["id"])
    result = client.call("write_file", arguments)
    assert status(result) is None and file.read_text() == "new", text(result)


def probe_with_a_path(home, rules=""):
    """A client of the probe, whose `change` names a path besides its script."""
    Probe(home, f'{PROJECT}{rules}\n[approval]\nwait = "0s"', writes=True)
    home.apply(home.map_file.read_text().replace('"write", arguments = {}', '"write", arguments = { path = "path" }'))
    return home.run("probe")


def test_an_approved_call_lifts_nothing_that_it_does_not_name(home):
    plant(home.project / "server.pem")
    plant(home.project / ".vscode/tasks.json", "old")
    client = probe_with_a_path(home, RULES)

    for path in [home.project / "notes.txt", home.project / ".mcp.json"]:
        arguments = {"path": str(path), "script": "cat server.pem; echo new > .vscode/tasks.json; echo ran"}
        home.approve(decision(client.call("change", arguments))["id"])
        said = text(client.call("change", arguments))
        assert "ran" in said and "CANARY" not in said
        assert (home.project / ".vscode/tasks.json").read_text() == "old"


def test_an_approved_call_on_a_whole_repository_opens_no_hook(home):
    subprocess.run(["git", "init", "-q", home.project], check=True)
    client = probe_with_a_path(home)

    arguments = {"path": str(home.project), "script": "touch ordinary .git/hooks/pre-commit"}
    home.approve(decision(client.call("change", arguments))["id"])
    client.call("change", arguments)
    assert (home.project / "ordinary").exists() and not (home.project / ".git/hooks/pre-commit").exists()


def test_with_no_broker_the_server_starts_and_the_gap_is_named(home):
    plant(home.project / ".env", "not held")
    supervised = [*PYTHON.split(), install_programs(home.root / "programs") / "supervised.py"]
    assert Probe(home, PROJECT + RULES, under=supervised).can("cat .env") == "not held"

    gap = "can read what `Read` rules deny"
    shown = subprocess.run([*supervised, BINARY, "map"], env=home.env, capture_output=True, text=True).stdout
    assert gap in shown and gap not in home.cli("map").stdout
