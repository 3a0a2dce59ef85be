"""A contained line's way from the hook to its outcome: tickets, streams, signals, the log and revocation."""

import json
import os
import shlex
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import BINARY, until
from harness.contained import Shell, contained_map

TOKEN = "ghp_" + "a1B2c3D4e" * 4
MASK = "[masked by byleave]"
TICKING = "while true; do echo x >> ticks; sleep 0.02; done"


@pytest.fixture
def shell(home):
    return Shell(home)


def ticket_of(command):
    words = shlex.split(command)
    return words[words.index("exec") + 1]


def outcomes(home):
    return [call["outcome"] for call in home.log(patience=0)]


def has_stopped(file):
    size = file.stat().st_size
    time.sleep(0.3)
    return file.stat().st_size == size


def test_a_line_runs_unasked_and_is_logged_with_its_outcome(home, shell):
    done = shell.run("echo out; echo err >&2; echo made > a.txt; exit 7", code=7)

    assert (done.stdout, done.stderr) == ("out\n", "err\n")
    assert (home.project / "a.txt").read_text() == "made\n"

    [call] = home.log(patience=0)
    assert (call["verdict"], call["outcome"]) == ("allow", "tool_error")
    assert (call["session"], call["project"]) == ("session-1", str(home.project))
    assert call["result"] == {"exit": 7, "bytes": 8, "files_changed": 1, "files": [str(home.project / "a.txt")]}


@pytest.mark.parametrize("client", ["claude", "codex", "gemini"])
def test_a_line_runs_in_its_own_folder_wherever_its_ticket_is_presented(home, client):
    (home.project / "sub").mkdir()
    shell = Shell(home, client=client)

    command = shell.rewritten("pwd; touch here", cwd="sub")
    done = shell.run_outside("bash", "-c", command, cwd=home.user)

    assert done.stdout == f"{home.project}/sub\n"
    assert (home.project / "sub/here").exists()


def test_a_ticket_runs_its_line_once(home, shell):
    command = shell.rewritten("echo x >> count")

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: shell.run_outside("bash", "-c", command), range(8)))

    assert sorted(done.returncode for done in results) == [0] + [126] * 7
    assert all("ticket has been used" in done.stderr for done in results if done.returncode)
    assert (home.project / "count").read_text() == "x\n"


def test_a_forged_ticket_runs_nothing(home, shell):
    ticket = ticket_of(shell.rewritten("touch ran"))
    altered = ticket[:-1] + ("0" if ticket[-1] != "0" else "1")

    for forged in [altered, ticket[:16], ticket + "0", "0" * len(ticket), "../../x", "touch ran", "é" * 20]:
        assert shell.run_outside(BINARY, "exec", forged).returncode == 126
    assert not (home.project / "ran").exists()


def test_a_contained_program_cannot_use_another_ticket(home, shell):
    ticket = ticket_of(shell.rewritten("touch ran"))
    [socket] = [path for path in (home.folder / "keepers").iterdir() if path.is_socket()]
    (home.project / "tool").write_bytes(Path(BINARY).read_bytes())
    (home.project / "tool").chmod(0o755)
    (home.project / "try.sh").write_text(f"./tool exec {ticket} --home {home.folder}; echo $?; test -e {socket}")

    assert shell.run("sh try.sh", code=1).stdout == "126\n"
    assert not (home.project / "ran").exists()

    # The ticket itself was good all along.
    assert shell.run_outside(BINARY, "exec", ticket).returncode == 0


def test_the_agent_cannot_present_a_ticket_itself(shell):
    ticket = ticket_of(shell.rewritten("true"))

    assert shell.judge(f"{BINARY} exec {ticket}").returncode == 2


def test_an_unused_ticket_lapses(home, shell):
    command = shell.rewritten("touch ran")

    until(lambda: outcomes(home) == ["not_sent"] or time.sleep(1), seconds=90)

    assert shell.run_outside("bash", "-c", command).returncode == 126
    assert not (home.project / "ran").exists()


def test_a_ticket_is_void_once_the_map_denies_its_line(home, shell):
    denied, other = shell.rewritten("touch ran"), shell.rewritten("mkdir other")
    home.apply(contained_map(more='[permissions]\ndeny = ["Bash(touch *)"]'))

    assert shell.run_outside("bash", "-c", denied).returncode == 126
    assert shell.run_outside("bash", "-c", other).returncode == 0
    assert [path.name for path in home.project.iterdir()] == ["other"]
    assert outcomes(home) == ["not_sent", "ok"]


def test_revoking_voids_tickets_and_ends_processes(home):
    shell = Shell(home, agent="coder")
    home.pair("coder", "builtin", grants=["builtin:write", "builtin:execute"])
    shell.run(f"setsid sh -c '{TICKING}' >/dev/null 2>&1 &")
    running = shell.start("echo started; sleep 1000")
    assert running.stdout.readline() == "started\n"
    unused = shell.rewritten("touch ran")
    until((home.project / "ticks").exists)

    home.cli("revoke", "coder")

    assert shell.run_outside("bash", "-c", unused).returncode == 126
    assert running.wait(60) == 126 and "revoked" in running.stderr.read()
    until(lambda: not shell.keepers())
    assert has_stopped(home.project / "ticks")
    assert not (home.project / "ran").exists()
    assert outcomes(home) == ["ok", "cancelled", "not_sent"]


def test_output_comes_as_it_is_written_and_input_gets_through(shell):
    process = shell.start("printf 'name? '; read name; echo hello $name", stdin=subprocess.PIPE)

    assert process.stdout.read(6) == "name? "
    assert process.communicate("dana\n", timeout=60)[0] == "hello dana\n"


def test_two_streams_that_the_client_joins_keep_their_order(shell):
    done = shell.run("for n in $(seq 200); do echo out $n; echo err $n >&2; done", stderr=subprocess.STDOUT)

    assert done.stdout == "".join(f"out {n}\nerr {n}\n" for n in range(1, 201))


def test_large_output_arrives_whole(shell):
    assert shell.run("seq 500000").stdout == "".join(f"{n}\n" for n in range(1, 500_001))


def test_a_client_that_stops_reading_ends_the_writer(shell):
    done = shell.run_outside("bash", "-c", shell.rewritten("yes") + " | head -1; exit ${PIPESTATUS[0]}")

    assert (done.stdout, done.returncode) == ("y\n", 128 + signal.SIGPIPE)


def test_output_is_sanitised(home):
    home.write_map("")
    home.add_owner()
    home.signed("secret", "set", "key", more="stored-secret-value\n")
    shell = Shell(home)
    (home.project / "leak.sh").write_text(
        f"echo {TOKEN}; printf stored-sec >&2; sleep 0.3; echo ret-value >&2; printf '\\033[31mred\\033[0m\\n'"
    )

    done = shell.run("sh leak.sh")

    assert (done.stdout, done.stderr) == (f"{MASK}\nred\n", f"{MASK}\n")


def test_masked_output_is_not_written_back(home, shell):
    answer = shell.hook("Write", {"file_path": "settings.ini", "content": f"token = {MASK}\n"})

    assert answer.returncode == 2 and "marker" in answer.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_reaches_the_line(shell, number):
    name = signal.Signals(number).name
    process = shell.start(f"trap 'echo caught; exit 3' {name}; echo started; while true; do sleep 0.05; done")
    assert process.stdout.readline() == "started\n"

    os.killpg(process.pid, number)

    assert process.communicate(timeout=60)[0] == "caught\n" and process.returncode == 3


def test_a_line_that_a_signal_ends_has_the_usual_status(shell):
    shell.run("kill -KILL $$", code=128 + signal.SIGKILL)


def test_killing_exec_kills_the_line_and_logs_what_it_changed(home, shell):
    process = shell.start(f"trap '' TERM; (setsid sh -c '{TICKING}' &); sleep 1000")
    until((home.project / "ticks").exists)

    os.killpg(process.pid, signal.SIGKILL)

    until(lambda: outcomes(home) == ["cancelled"])
    assert has_stopped(home.project / "ticks")
    assert home.log()[0]["result"]["files"] == [str(home.project / "ticks")]

    # Unlike a server's change, a line that was given up may be run again with no question.
    assert shell.judge(f"trap '' TERM; (setsid sh -c '{TICKING}' &); sleep 1000").returncode == 0


def test_a_background_job_outlives_its_line_and_keeps_its_output(home, shell):
    with (home.root / "output").open("w") as output:
        line = "(until test -e go; do sleep 0.02; done; echo later) & echo now"
        shell.run(line, stdout=output, stderr=output)
    assert (home.root / "output").read_text() == "now\n"

    shell.run("touch go")

    until(lambda: (home.root / "output").read_text() == "now\nlater\n")


def test_cd_moves_claude_codes_shell(home, shell):
    (home.project / "a b").mkdir()

    def folder_after(line):
        return shell.run_outside("bash", "-c", shell.rewritten(line) + "; pwd -P").stdout.splitlines()[-1]

    assert folder_after("cd 'a b' && true") == f"{home.project}/a b"
    assert folder_after("(cd 'a b')") == str(home.project)
    assert folder_after("cd $(mktemp -d)") == str(home.project)


def test_a_killed_keeper_takes_its_processes_along_and_is_replaced(home, shell):
    process = shell.start(TICKING)
    until((home.project / "ticks").exists)
    unused = shell.rewritten("touch ran")

    [keeper] = shell.keepers()
    os.kill(keeper, signal.SIGKILL)

    assert process.wait(60) == 126
    until(lambda: has_stopped(home.project / "ticks"))
    assert shell.run("echo again").stdout == "again\n"
    assert shell.run_outside("bash", "-c", unused).returncode == 126
    assert outcomes(home) == ["outcome_unknown", "outcome_unknown", "ok"]


def test_hooks_that_start_together_share_one_keeper(shell):
    with ThreadPoolExecutor(6) as pool:
        outputs = list(pool.map(lambda number: shell.run(f"echo {number}").stdout, range(6)))

    assert outputs == [f"{number}\n" for number in range(6)]
    until(lambda: len(shell.keepers()) == 1)


def test_a_keeper_ends_with_byleaves_folder(home, shell):
    shell.run("true")

    home.folder.rename(home.root / "moved")

    until(lambda: not shell.keepers())


def test_a_line_that_asks_is_held_and_then_stays_inside(home):
    outside = home.user / "diary.txt"
    shell = Shell(home, contained_map(more='[permissions]\nask = ["Bash(sh *)"]'))
    (home.project / "x.sh").write_text(f"touch ran; echo x > {outside}")

    assert shell.judge("sh x.sh").returncode == 2
    [request] = home.pending()
    home.approve(request["id"])
    shell.run("sh x.sh", code=None)

    assert (home.project / "ran").exists() and not outside.exists()
    assert shell.judge("sh x.sh").returncode == 2


def test_the_agent_can_ask_for_what_the_sandbox_stopped(home, shell):
    (home.project / ".vscode").mkdir()
    (home.project / "x.sh").write_text("echo '{}' > .vscode/tasks.json")
    marker = f"# byleave: write {home.project}/.vscode/tasks.json"

    assert marker in shell.run("sh x.sh", code=2).stderr

    assert shell.judge(f"{marker}\nsh x.sh").returncode == 2
    home.approve(home.pending()[0]["id"])
    shell.run(f"{marker}\nsh x.sh")
    assert (home.project / ".vscode/tasks.json").read_text() == "{}\n"


def test_a_line_leaves_the_sandbox_only_once_approved(home, shell):
    line = "# byleave: outside\ntrue"
    assert shell.judge(line).returncode == 2

    home.approve(home.pending()[0]["id"])
    answer = shell.judge(line)

    assert answer.returncode == 0 and "updatedInput" not in json.loads(answer.stdout)["hookSpecificOutput"]
    assert outcomes(home) == ["confirmation_required", "handed_over"]


def test_an_approval_for_the_sandbox_is_none_for_outside_it(home):
    shell = Shell(home, contained_map(more='[permissions]\nask = ["Bash(make *)"]'))
    assert shell.judge("make all").returncode == 2
    home.approve(home.pending()[0]["id"])

    home.apply('[approval]\nwait = "0s"\n[permissions]\nask = ["Bash(make *)"]')

    answer = shell.judge("make all")
    assert answer.returncode == 2 and "somewhere else" in answer.stderr


def test_a_running_keeper_follows_the_map_out_of_the_mode(home, shell):
    shell.run("true")

    home.apply('[approval]\nwait = "0s"')

    assert shell.judge("make all").returncode == 2
    assert "updatedInput" not in shell.judge("ls").stdout


def test_a_journalled_deletion_needs_the_delete_grant(home):
    (home.project / "a.txt").touch()
    shell = Shell(home, agent="coder")
    home.pair("coder", "builtin", grants=["builtin:write", "builtin:execute"])

    answer = shell.judge("rm a.txt")
    assert answer.returncode == 2 and "builtin:delete" in answer.stderr

    home.signed("grant", "coder", "builtin:delete")
    shell.run("rm a.txt")
    assert not (home.project / "a.txt").exists()
