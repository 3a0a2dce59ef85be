"""What happens to a call that is overtaken: while it waits for a hook or its server, or after it has left."""

import contextlib
import sqlite3

import pytest

from harness import decision, status, text, tool, until

WAIT = "until [ -e {0}/go ]; do sleep 0.02; done"


@pytest.fixture(params=["hook", "server"])
def waiting(request, home):
    """A client, its call that goes on once the file `go` exists, and the server."""
    mock, go = home.mock("m", tool("look", n="integer")), home.root / "go"
    server, wait = mock.stdio(look="read"), WAIT.format(home.root)
    if request.param == "hook":
        server += f'[[hooks]]\nmatcher = "mcp__m__.*"\ncommand = ["sh", "-c", "{wait}"]\ntimeout = "60s"'
    else:
        server = server.replace("command = ", f'command = "sh"\nargs = ["-c", \'{wait}; exec "$0" "$@"\', ')
        server = server.replace('\nargs = ["-S"', ', "-S"')
    go.touch()
    home.apply(server)
    go.unlink()
    client = home.run("m")
    call = client.start_call("look", {"n": 1})
    # Requests are taken up in order, and this one passes the gateway too.
    client.tools()
    yield client, call, mock
    go.touch()


def test_an_edit_that_narrows_stops_it(home, waiting):
    _, call, mock = waiting
    home.write_map('permissions.deny = ["mcp__m(n:1)"]', home.map_file.read_text())
    (home.root / "go").touch()
    assert status(call.result(60)) == "denied"
    assert mock.calls() == []


def test_its_cancellation_is_logged(home, waiting):
    client, call, mock = waiting
    client.notify("notifications/cancelled", {"requestId": call.id})
    (line,) = until(home.log)
    assert (line["tool"], line["arguments"], line["outcome"]) == ("look", {"n": 1}, "cancelled")
    (home.root / "go").touch()
    client.call("look", {"n": 2})
    assert mock.calls() == [{"n": 2}]


def test_an_unknown_outcome_makes_the_repeat_ask_even_if_the_store_cannot_keep_it(home):
    mock = home.mock("m", tool("change", "return 'ok' if args['n'] else {'content': 7}", n="integer"))
    home.apply('approval.wait = "0s"', mock.stdio(change='{ effect = "write", mode = "allow" }'))
    with contextlib.closing(sqlite3.connect(home.folder / "byleave.db")) as store:
        failing = "WHEN new.is_unknown BEGIN SELECT raise(ABORT, 'no room'); END"
        store.execute(f"CREATE TRIGGER failing BEFORE INSERT ON changes_in_flight {failing}")
        client = home.run("m")
        assert status(client.call("change", {"n": 0})) == "outcome_unknown"
        client.process.kill()
        client.process.wait()
        store.execute("DROP TRIGGER failing")
    client = home.run("m")
    assert status(client.call("change", {"n": 0})) == "confirmation_required"
    assert text(client.call("change", {"n": 1})) == "ok"
    assert mock.calls() == [{"n": 0}, {"n": 1}]
    assert "no room" in home.stderr_file.read_text()


@pytest.fixture
def changing(either_home):
    """A client whose change has reached the server, and ends once the file `go` exists."""
    does = "while args['n'] == 1 and not os.path.exists(FOLDER + '/go'): time.sleep(0.01)\nreturn 'ok'"
    mock = either_home.mock("m", tool("change", does, n="integer", password="string"))
    row = '{ effect = "write", mode = "allow", log = { redact = ["password"] } }'
    either_home.apply('approval.wait = "0s"', mock.stdio(change=row))
    client = either_home.run("m")
    call = client.start_call("change", {"n": 1, "password": "p"})
    until(mock.calls)
    return client, call, mock


def test_a_change_during_which_byleave_was_killed_asks_once_before_it_is_repeated(either_home, changing):
    home, (killed, _, mock), repeat = either_home, changing, {"password": "p", "n": 1}
    killed.process.kill()
    killed.process.wait()
    (mock.folder / "go").touch()
    client = home.run("m")
    assert text(client.call("change", {"n": 2})) == "ok"
    asked = client.call("change", repeat)
    assert status(asked) == "confirmation_required"
    assert status(home.run("m").call("change", repeat)) == "confirmation_required"
    assert [call["n"] for call in mock.calls()] == [1, 2]
    home.approve(decision(asked)["id"])
    assert text(client.call("change", repeat)) == "ok"
    client.close()
    assert text(home.run("m").call("change", repeat)) == "ok"
    assert home.log(patience=0)[0]["outcome"] == "outcome_unknown"


def test_a_change_that_an_earlier_process_is_running_is_a_reason_to_ask_until_it_ends(either_home, changing):
    _, call, mock = changing
    later = either_home.run("m")
    assert status(later.call("change", {"n": 1, "password": "p"})) == "confirmation_required"
    (mock.folder / "go").touch()
    assert text(call.result(60)) == "ok"
    assert [call["outcome"] for call in either_home.log()] == ["ok", "confirmation_required"]
    assert text(later.call("change", {"n": 1, "password": "p"})) == "ok"
