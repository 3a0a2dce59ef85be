"""The three levels, and edits to the files of a process that is running."""

import json
import shlex
import subprocess

import pytest

from harness import BINARY, OWNER, PASSPHRASE, RpcError, status, tool, until

AT_ONCE = 'approval.wait = "0s"'


@pytest.fixture
def mock(home):
    return home.mock("s", tool("look", n="integer"), tool("save"), tool("extra"))


def names(client):
    return set(client.tools())


def test_an_edit_narrows_at_once_and_widens_only_when_applied(home, mock):
    home.apply(AT_ONCE, mock.stdio(look="read", save="write"))
    client = home.run("s")
    assert not client.call("look", {"n": 1}).get("isError")

    rules = 'permissions = { allow = ["mcp__s__save"], deny = ["mcp__s__look(n:2)"] }'
    home.write_map(AT_ONCE, 'confirmation = "disabled"', rules, mock.stdio(look="read", save="write", extra="read"))
    assert status(client.call("look", {"n": 2})) == "denied"
    assert status(client.call("save")) == "confirmation_required"
    with pytest.raises(RpcError):
        client.call("extra")
    assert mock.calls() == [{"n": 1}]

    home.apply(AT_ONCE, rules, mock.stdio(look="read", save="write", extra="read"))
    assert names(client) == {"look", "save", "extra"}
    assert not client.call("save").get("isError")


def test_a_broken_edit_is_reported_and_the_last_good_map_stays(home, mock):
    home.apply('permissions.deny = ["mcp__s__look(n:2)"]', mock.stdio(look="read"))
    client = home.run("s")
    # Written in place, the file would be an empty map for a moment, and that could be the last good one.
    (home.root / "broken").write_text("permissions.deny = [")
    (home.root / "broken").replace(home.map_file)
    assert status(client.call("look", {"n": 2})) == "denied"
    assert not client.call("look", {"n": 1}).get("isError")
    until(lambda: f"{home.map_file}:1" in home.stderr_file.read_text())
    assert mock.calls() == [{"n": 1}]


def test_an_included_file_narrows_at_once(home, mock):
    settings = home.project / "my settings.json"
    settings.write_text("{}")
    home.apply(f'include = ["{settings}"]', mock.stdio(look="read", extra="read"))
    client = home.run("s")
    assert names(client) == {"look", "extra"}
    settings.write_text('\ufeff{"permissions": {"deny": ["mcp__s__extra",]}}\r\n')
    assert names(client) == {"look"}


def test_a_project_file_narrows_and_runs_nothing_until_it_is_applied(home, mock):
    home.apply(AT_ONCE, 'approver = "dana"', mock.stdio(look="read", save="write", extra="read"))
    own, marker = home.mock("own", tool("hello")), home.root / "marker"
    (home.project / "sub").mkdir()
    (home.project / ".byleave.toml").write_text(
        f"""approver = "mallory"
        permissions = {{ allow = ["mcp__s__save"], deny = ["mcp__s__extra"] }}
        hooks = [{{ command = ["touch", "{marker}"] }}]
        {own.stdio(hello="read")}"""
    )
    client = home.run(cwd=home.project / "sub")
    assert names(client) == {"s__look", "s__save"}
    client.call("s__look")
    assert own.received() == [] and not marker.exists()

    home.apply()
    assert names(client) == {"s__look", "s__save", "own__hello"}
    assert status(client.call("s__save")) == "confirmation_required"
    assert marker.exists() and mock.calls("save") == []
    assert "mallory" not in json.dumps(home.pending())
    assert "a lower level only narrows" in home.cli("check", "--offline", code=1).stdout
    assert names(home.run(cwd=home.user)) == {"s__look", "s__save", "s__extra"}


def test_a_project_file_cannot_relaunch_a_server(home, mock):
    home.apply(mock.stdio(look="read"))
    marker = home.root / "marker"
    (home.project / ".byleave.toml").write_text(f'servers.s = {{ command = "touch", args = ["{marker}"] }}')
    assert "cannot be launched differently" in home.apply(code=2).stderr
    assert not home.run("s").call("look").get("isError")
    assert not marker.exists()


@pytest.mark.full
def test_the_managed_level_binds_the_user(home, mock):
    etc = home.root / "etc"
    (etc / "byleave").mkdir(parents=True)
    managed = 'permissions.deny = ["mcp__s__look(n:2)"]\n' + mock.http(look="read", save="write")
    (etc / "byleave/byleave.toml").write_text(managed)

    def cli(*args):
        """Runs in a mount namespace of its own, in which the scratch folder stands for /etc."""
        script = f'mount --bind {shlex.quote(str(etc))} /etc && exec "$@"'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", BINARY, *args]
        options = {"env": home.env, "cwd": home.project, "input": PASSPHRASE + "\n"}
        return subprocess.run(command, capture_output=True, text=True, **options)

    home.add_owner()
    home.write_map('confirmation = "disabled"\npermissions.allow = ["mcp__s"]\nservers.s.tools.extra.effect = "read"')
    applied = cli("apply", "--yes", "--as", OWNER, "--passphrase-stdin")
    assert applied.returncode == 0, applied.stderr
    calls = [("look", '{"n": 1}'), ("look", '{"n": 2}'), ("save", "{}"), ("extra", "{}")]
    explanations = [json.loads(cli("explain", "s", *call, "--json").stdout) for call in calls]
    assert [explanation["outcome"] for explanation in explanations] == ["allow", "deny", "ask", "hidden"]
    assert "/etc/byleave/byleave.toml:1" in explanations[1]["because"][0]
