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
    ]:
        assert expected in shown
    assert "Not for agents" not in shown
    assert list(scratch.iterdir()) == [] and not home.folder.exists()


def test_with_json_the_demo_prints_its_log(home):
    done = home.cli("demo", "--json")
    calls = json.loads(done.stdout)["calls"]
    assert [call["verdict"] for call in calls] == ["allow", "deny", "ask", "ask"]
    assert (calls[-1]["approver"], calls[-1]["outcome"]) == ("owner", "ok") and "Water the plants." in done.stderr


def test_at_a_terminal_the_write_waits_for_a_yes(home):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"\n\n\nn\n\n")
    shown = subprocess.run(
        [BINARY, "demo"], stdin=terminal, capture_output=True, text=True, env=home.env, timeout=120
    ).stdout
    assert "owner rejected this" in shown
    assert "Read the map." not in shown.partition("todo.txt now holds")[2].partition("4.")[0]
