import json
import os
import pty
import subprocess

from harness import BINARY


def test_the_demo_finishes_by_itself_and_leaves_nothing(home):
    scratch = home.root / "tmp"
    scratch.mkdir()
    shown = home.cli("demo", env={"TMPDIR": str(scratch)}).stdout
    for expected in [
        "Water the plants.",
        "byleave denied",
        "Nothing has run yet",
        "Read the map.",
        "approved by owner",
        "agent runs   rm -rf recipes todo.txt",
        "~/notes holds 0 files",
        "put back  recipes/soup.txt",
        "Leeks, potatoes and salt.",
    ]:
        assert expected in shown
    assert "Not for agents" not in shown
    assert list(scratch.iterdir()) == [] and not home.folder.exists()


def test_with_json_the_demo_prints_its_log(home):
    done = home.cli("demo", "--json")
    calls = json.loads(done.stdout)["calls"]
    assert [call["verdict"] for call in calls] == ["allow", "deny", "ask", "ask", "allow"]
    assert (calls[3]["approver"], calls[3]["outcome"]) == ("owner", "ok") and "Water the plants." in done.stderr


def test_at_a_terminal_the_write_waits_for_a_yes(home):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"\n\n\nn\n\n")
    shown = subprocess.run(
        [BINARY, "demo"], stdin=terminal, capture_output=True, text=True, env=home.env, timeout=120
    ).stdout
    assert "owner rejected this" in shown
    assert "Read the map." not in shown.partition("todo.txt now holds")[2].partition("4.")[0]


def test_where_nothing_can_be_contained_the_demo_takes_an_edit_back(home):
    forbid = 'echo 0 > /proc/sys/user/max_user_namespaces && exec setpriv --bounding-set=-all "$0" demo'
    command = ["unshare", "--map-root-user", "sh", "-c", forbid, BINARY]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, env=home.env, timeout=120)

    assert done.returncode == 0, done.stderr
    assert "cannot contain" in done.stdout and "restore   recipes/soup.txt" in done.stdout
