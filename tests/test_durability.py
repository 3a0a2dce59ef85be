"""No record, no call: through kills, a full disk and a stopped database."""

import collections
import contextlib
import itertools
import os
import random
import shlex
import shutil
import signal
import threading
import time
import urllib.error
import urllib.request

import pytest

import harness.home
from harness import MODERN, RpcError, decision, status, until
from harness.notes import notes_server
from harness.postgres import Postgres, psql
from harness.storage import SmallDisk, children, length


def ran(client, tool, arguments):
    try:
        return status(client.call(tool, arguments)) is None
    except RpcError:
        return False


def assert_all_recorded(home, mock):
    sent = collections.Counter(call["n"] for call in mock.calls())
    left = ("ok", "outcome_unknown")
    recorded = collections.Counter(
        call["arguments"].get("n") for call in home.log(patience=0) if call["outcome"] in left
    )
    assert sent and not sent - recorded
    assert max(sent.values()) == 1
    home.cli("log", "verify")


@pytest.mark.timeout(length(300, 3600))
def test_kills_at_random_moments_lose_no_record_and_repeat_no_call(either_home):
    home, numbers, dice = either_home, itertools.count(), random.Random(8)
    mock = notes_server(home)
    survivor = home.run("notes")

    def load(client, tool):
        with contextlib.suppress(EOFError, OSError, ValueError):
            while True:
                call = client.start_call(tool, {"n": next(numbers)})
                while not call.done():
                    if client.process.poll() is not None:
                        return
                    with contextlib.suppress(TimeoutError):
                        call.result(0.05)

    for _ in range(length(10, 1000)):
        request = decision(survivor.call("post", {"n": next(numbers)}))["id"]
        home.approve(request)
        victim = home.run("notes")
        assert ran(victim, "read", {"n": next(numbers)})
        callers = [threading.Thread(target=load, args=(victim, tool)) for tool in ("read", "save") * 2]
        for caller in callers:
            caller.start()
        time.sleep(dice.uniform(0, 0.02))
        victim.start_call("byleave_resume", {"id": request})
        time.sleep(dice.uniform(0, 0.1) ** 2)
        victim.process.kill()
        for caller in callers:
            caller.join()
        victim.close()
        survivor.resume(request)
    # By chance, none of those kills may have met a running call.
    survivor.start_call("slow", {"n": next(numbers), "seconds": 600})
    until(lambda: mock.calls("slow"))
    survivor.process.kill()
    survivor.close()

    assert_all_recorded(home, mock)
    unknown = home.log("--outcome", "outcome_unknown", patience=0)
    assert unknown and all(call["finished_at"] is None for call in unknown)
    print(f"{len(mock.calls())} calls received, {len(mock.calls('post'))} approved, {len(unknown)} of unknown outcome")


@pytest.fixture
def own_postgres():
    server = Postgres()
    yield server
    server.close()


def put_sqlite_on_a_small_disk(home, monkeypatch):
    folder, wrapper = home.root / "small", home.root / "inside"
    folder.mkdir()
    disk = SmallDisk(folder, 4)
    shutil.copytree(home.folder, disk.outside, dirs_exist_ok=True)
    wrapper.write_text(f'#!/bin/sh\nexec {shlex.join([*disk.enter, harness.home.BINARY])} "$@"\n')
    wrapper.chmod(0o700)
    monkeypatch.setattr(harness.home, "BINARY", str(wrapper))
    home.env["BYLEAVE_HOME"] = str(folder)
    return disk


def put_postgres_on_a_small_disk(home, postgres):
    (postgres.folder / "small").mkdir()
    disk = SmallDisk(postgres.folder / "small", 4, **postgres.user)
    moves = [f"ALTER TABLE {table} SET TABLESPACE small;" for table in ("log", "log_blocks", "entries")]
    psql(home.env["BYLEAVE_STORE"], f"CREATE TABLESPACE small LOCATION '{disk.outside}';" + "".join(moves))
    return disk


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
@pytest.mark.full
def test_a_full_disk_refuses_calls_until_there_is_room(home, database, request, monkeypatch):
    if database == "postgres":
        postgres = request.getfixturevalue("own_postgres")
        home.env["BYLEAVE_STORE"] = postgres.database()
    mock, numbers = notes_server(home), itertools.count()
    if database == "postgres":
        disk = put_postgres_on_a_small_disk(home, postgres)
    else:
        disk = put_sqlite_on_a_small_disk(home, monkeypatch)
    request.addfinalizer(disk.close)
    client, served = home.run("notes"), []

    def call(tool):
        n = next(numbers)
        served.extend([n] if ran(client, tool, {"n": n, "text": os.urandom(500).hex()}) else [])
        return served[-1:] == [n]

    for _ in range(length(1, 10)):
        assert call("read") and call("save")
        disk.fill()
        # What the database has already allocated lasts for a while.
        assert not all(call("read") for _ in range(5000))
        assert False in [call(tool) for tool in ("read", "save") * 5]
        assert [call["n"] for call in mock.calls()] == served
        disk.free()
    assert call("read") and call("save")
    client.close()
    assert [call["arguments"]["n"] for call in home.log("--outcome", "ok")] == served
    assert_all_recorded(home, mock)


@pytest.mark.parametrize("file", ["byleave.db", "byleave.db-shm"])
def test_a_deleted_store_refuses_calls(home, file):
    mock, client = notes_server(home), home.run("notes")
    assert ran(client, "read", {"n": 1})
    (home.folder / file).unlink()
    assert not ran(client, "read", {"n": 2}) and not ran(client, "save", {"n": 3})
    assert mock.calls() == [{"n": 1}]


def test_a_map_that_links_to_the_store_does_not_cost_the_gateway_its_locks(home):
    """Without them, the next process to close the store would delete the files that the gateway writes to."""
    mock, client = notes_server(home), home.run("notes")
    link = home.project / ".byleave.toml"
    for n, file in enumerate(["byleave.db", "byleave.db-shm"]):
        link.symlink_to(home.folder / file)
        assert ran(client, "read", {"n": n})
        link.unlink()
    home.log()
    assert ran(client, "save", {"n": 2})
    assert_all_recorded(home, mock)


def readiness(server):
    assert urllib.request.urlopen(f"{server.url}/healthz").status == 200
    try:
        return urllib.request.urlopen(f"{server.url}/readyz").status
    except urllib.error.HTTPError as error:
        return error.code


@contextlib.contextmanager
def stopped(postgres):
    postgres.stop()
    yield
    postgres.start()


@contextlib.contextmanager
def frozen(postgres):
    processes = [postgres.process.pid, *map(int, children(postgres.process))]
    for pid in processes:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in processes:
            os.kill(pid, signal.SIGCONT)


@pytest.mark.full
def test_a_stopped_database_refuses_calls_until_it_is_back(home, own_postgres):
    home.env["BYLEAVE_STORE"] = own_postgres.database()
    mock, numbers = notes_server(home), itertools.count()
    server = home.serve()
    client = server.client(home.pair("coder", "notes", grants=["notes:write"]), "/mcp/notes", revision=MODERN)
    # Giving up on a frozen server takes ten seconds a call.
    for outage in length([stopped], [stopped] * 10 + [frozen]):
        until(lambda: readiness(server) == 200)
        assert ran(client, "save", {"n": next(numbers)})
        before = mock.calls()
        with outage(own_postgres):
            assert not ran(client, "read", {"n": -1}) and not ran(client, "save", {"n": -1})
            assert readiness(server) == 503
        until(lambda: readiness(server) == 200)
        assert mock.calls() == before and ran(client, "read", {"n": next(numbers)})
    assert_all_recorded(home, mock)
