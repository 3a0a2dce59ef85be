"""Reading the log, and keeping the store."""

import csv
import io
import json
import shutil
import stat
import subprocess

import pytest

from harness import ROOT, decision, status, tool, until
from harness.notes import collector, notes_server
from harness.postgres import psql
from harness.storage import sql


def test_the_log_tells_each_calls_story(either_home):
    home = either_home
    notes_server(home)
    home.pair("coder", "notes", grants=["notes:send"])
    client = home.run("notes", "--agent", "coder")
    client.call("read", {"n": 123456789012345678901234567890})
    client.call("read", {"text": "secret"})
    request = decision(client.call("post", {"text": "hello"}))["id"]
    home.approve(request)
    assert status(client.resume(request)) is None
    client.close()

    read, denied, asked, ran = home.log()
    assert [(call["verdict"], call["outcome"], call["approver"]) for call in (read, denied, asked, ran)] == [
        ("allow", "ok", None),
        ("deny", "denied", None),
        ("ask", "confirmation_required", None),
        ("ask", "ok", "dana"),
    ]
    assert (read["agent"], read["person"], read["server"], read["tool"]) == ("coder", "dana", "notes", "read")
    assert read["arguments"] == {"n": 123456789012345678901234567890} and read["result"]
    assert asked["time"] < ran["approved_at"] < ran["time"]
    assert "byleave.toml:" in denied["because"][0]

    story = json.loads(home.cli("log", "show", ran["id"], "--json").stdout)
    assert [change["action"] for change in story["changes"]] == ["apply", "approve"]
    assert story["changes"][0]["details"]["version"] == ran["map"]
    assert story["related"] == [asked]
    assert "Approved  by dana at" in home.cli("log", "show", ran["id"]).stdout
    home.cli("log", "show", 1, code=1)

    assert home.log("--verdict", "ask", "--outcome", "ok") == home.log("--last", 1) == [ran]
    assert home.log("--tool", "read", "--agent", "coder", "--person", "dana", "--since", "1h") == [read, denied]
    assert home.log("--since", denied["time"], "--until", ran["time"]) == [denied, asked]
    assert home.log("--agent", "other") == home.log("--until", "2020-01-01") == []
    assert "apply" in [change["action"] for change in home.log("--changes", "--person", "dana")]


@pytest.mark.parametrize("flags", [("--since", "lately"), ("--verdict", "maybe"), ("--tool", "read", "verify")])
def test_a_mistaken_filter_is_a_usage_error(home, flags):
    home.cli("log", *flags, code=2)


def test_follow_prints_calls_as_they_end(either_home):
    notes_server(either_home)
    client = either_home.run("notes")
    client.call("read", {"n": 1})
    until(lambda: either_home.log("--outcome", "ok"))
    following = either_home.spawn("log", "--json", "--follow", "--tool", "read", stdout=subprocess.PIPE)
    assert json.loads(following.stdout.readline())["arguments"] == {"n": 1}
    client.call("save", {"n": 2})
    client.call("read", {"n": 3})
    line = json.loads(following.stdout.readline())
    assert (line["arguments"], line["outcome"]) == ({"n": 3}, "ok")


def test_an_agents_text_stays_text(either_home):
    home, hostile = either_home, 'a\0\n\x1b[2J\x9b\u202e"é,;'
    notes_server(home)
    client = home.run("notes")
    client.call("read", {"text": hostile})
    for name in ("=1+1", " @SUM(A1)", "\t-2"):
        assert client.start_call(name).exception()
    client.close()

    assert home.log()[0]["arguments"] == {"text": hostile}
    table = home.cli("log", "export", "--format", "csv").stdout
    for shown in (home.cli("log").stdout, home.cli("log", "--json").stdout, table.partition("\n")[2]):
        assert shown.count("\n") == 4 and shown.replace("\n", "").isprintable()
    rows = list(csv.DictReader(io.StringIO(table)))
    assert json.loads(rows[0]["arguments"]) == {"text": hostile}
    assert [row["tool"] for row in rows] == ["read", "'=1+1", "' @SUM(A1)", "\\t-2"]
    home.cli("log", "verify")


def test_checkpoints_reach_a_file_and_a_webhook_that_recovers(home):
    hook = collector(home)
    hook.status = 503
    home.env["SINK_KEY"] = "CANARY-SINK"
    settings = f"""
        [log]
        checkpoint_every = "1s"
        checkpoint_file = "~/checkpoints.jsonl"
        checkpoint_webhook = "{hook.url}/${{env:SINK_KEY}}"
        checkpoint_headers = {{ X-Key = "${{env:SINK_KEY}}" }}
    """
    notes_server(home, settings)
    client = home.run("notes")
    until(lambda: hook.posts)
    hook.status = 200
    until(lambda: len(hook.posts) > 1)
    assert hook.posts[0][2] == hook.posts[1][2]
    client.call("read")
    client.close()

    path, headers, last = max(hook.posts, key=lambda post: post[2]["seq"])
    assert (path, headers["X-Key"]) == ("/CANARY-SINK", "CANARY-SINK")
    kept = home.user / "checkpoints.jsonl"
    first, *later = map(json.loads, kept.read_text().splitlines())
    assert first == hook.posts[0][2] and last in later
    report = json.loads(home.cli("log", "verify", "--checkpoint", kept, "--json").stdout)
    assert report["signed_through"] == report["records"] == last["seq"]
    assert "503" in home.stderr_file.read_text() and "CANARY" not in home.stderr_file.read_text()


def test_pruning_needs_a_person_and_leaves_a_log_that_verifies(either_home):
    home = either_home
    notes_server(home)
    client = home.run("notes")
    for n in range(4):
        client.call("read", {"n": n})
    client.close()
    calls = home.log()
    home.cli("log", "prune", "--before", calls[2]["time"], code=2)
    assert home.log() == calls
    home.signed("log", "prune", "--before", calls[2]["time"])
    assert home.log() == calls[2:]
    assert json.loads(home.cli("log", "verify", "--json").stdout)["pruned_through"] == calls[2]["id"] - 1
    assert [(change["by"], change["action"]) for change in home.log("--changes")] == [("dana", "log.prune")]


def test_retention_counts_only_once_applied(home):
    notes_server(home, '[log]\ncheckpoint_every = "1s"')
    client = home.run("notes")
    client.call("read")
    home.map_file.write_text(home.map_file.read_text() + '\nretention = "1ms"')
    until(lambda: json.loads(home.cli("log", "verify", "--json").stdout)["signed_through"])
    assert len(home.log()) == 1
    home.apply()
    until(lambda: not home.log())
    home.cli("log", "verify")


def test_a_copy_of_a_stopped_home_works_at_another_path(home):
    mock = notes_server(home)
    home.pair("coder", "notes", grants=["notes:send"])
    client = home.run("notes", "--agent", "coder")
    request = decision(client.call("post", {"n": 1}))["id"]
    client.close()

    home.env["BYLEAVE_HOME"] = str(shutil.copytree(home.folder, home.root / "back up é"))
    shutil.rmtree(home.folder)
    home.approve(request)
    assert status(home.run("notes", "--agent", "coder").resume(request)) is None
    assert mock.calls() == [{"n": 1}] and len(home.log()) == 2
    home.cli("log", "verify")


def test_the_store_is_private_whatever_the_umask(home):
    home.folder.mkdir(parents=True, mode=0o755)
    notes_server(home)
    home.run("notes").call("read")
    home.cli("log", "checkpoint")
    files = [home.folder, *home.folder.glob("byleave.db*"), *home.folder.glob("log*")]
    assert len(files) == 6 and {stat.S_IMODE(file.stat().st_mode) & 0o077 for file in files} == {0}


def test_many_processes_create_one_store_at_once(either_home):
    starting = [either_home.spawn("log", "checkpoint", stdout=subprocess.DEVNULL) for _ in range(8)]
    assert [process.wait() for process in starting] == [0] * 8
    assert json.loads(either_home.cli("log", "verify", "--json").stdout)["records"] == 1


def test_a_newer_store_is_refused(either_home):
    either_home.add_owner()
    sql(either_home, "UPDATE counters SET value = 999 WHERE name = 'format'")
    for command in ("log", "run", "pending"):
        assert "upgrade byleave" in either_home.cli(command, code=2).stderr


@pytest.mark.parametrize(
    "url", ["mysql://u:CANARY@localhost/d", "postgres://u:CANARY@localhost:x/d", "postgres://u:CANARY@{}/missing"]
)
def test_a_bad_store_url_is_reported_without_its_password(home, postgres, url):
    said = home.cli("log", env={"BYLEAVE_STORE": url.format(f"127.0.0.1:{postgres.port}")}, code=2).stderr
    assert "store" in said.lower() and "CANARY" not in said
    assert not (home.folder / "byleave.db").exists()


def test_a_database_that_cannot_hold_all_text_is_refused(home, postgres):
    psql(postgres.url("postgres"), "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    assert "ENCODING 'UTF8'" in home.cli("log", env={"BYLEAVE_STORE": postgres.url("latin")}, code=2).stderr


def test_a_store_of_format_1_still_works(home):
    """The fixture is a real BYLEAVE_HOME, with throwaway keys. It must never be made anew."""
    shutil.copytree(ROOT / "tests/fixtures/format-1", home.folder)
    mock = home.mock("notes", tool("read", text="string"), tool("post", text="string"))
    mock.http()
    home.env["NOTES_URL"] = mock.url
    report = json.loads(home.cli("log", "verify", "--json").stdout)
    assert report["signed_through"] == report["records"]
    [approved] = home.log("--tool", "post", "--outcome", "ok")
    assert (approved["arguments"], approved["approver"]) == ({"text": "first"}, "dana")

    [request] = home.pending()
    home.approve(request["id"])
    client = home.run("notes", "--agent", "coder")
    assert status(client.resume(request["id"])) is None and status(client.call("read")) is None
    client.close()
    assert mock.calls() == [{"text": "second"}, {}]
    assert mock.received("tools/call")[0]["headers"]["x-key"] == "example-token"
    home.cli("log", "verify")
