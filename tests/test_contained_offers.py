"""Accepted offers under `work = "contained"`: folders, hosts, and commands that leave the sandbox."""

import json

import pytest
from probe.contained import UsersSite, can, cannot, get, script

from harness import until
from harness.contained import Shell, contained_map


def accept_offer(home):
    """Accepts the offer of the one request that waits, and returns it."""
    [request] = until(home.pending)
    home.approve(request["id"], "--always")
    return request["offer"]


def asks(home, answer):
    """Whether the hook's answer is a request, which is then rejected."""
    requests = home.pending()
    for request in requests:
        home.cli("reject", request["id"])
    return answer.returncode == 2 and len(requests) == 1


@pytest.fixture
def notes(home):
    folder = home.user / "notes"
    folder.mkdir()
    (folder / "a.txt").write_text("first\n")
    return folder


def test_a_folder_for_reading_opens_to_tools_and_lines_and_stays_unchanged(home, notes):
    shell = Shell(home)
    shell.hook("Read", {"file_path": str(notes / "a.txt")})
    assert accept_offer(home)["allow"] == [f"Read(/{notes}/**)"]

    assert shell.hook("Read", {"file_path": str(notes / "a.txt")}).returncode == 0
    assert shell.run("cat ~/notes/a.txt").stdout == "first\n"
    assert shell.run("ls ~/notes && awk 'BEGIN { system(\"true\") }'").stdout == "a.txt\n"

    # No word of these lines names the folder.
    assert can(shell, f"cat {notes}/a.txt") == "first\n"
    cannot(shell, f"echo second > {notes}/a.txt")

    assert asks(home, shell.judge("echo second > ~/notes/a.txt"))
    assert asks(home, shell.hook("Write", {"file_path": str(notes / "a.txt"), "content": ""}))
    assert (notes / "a.txt").read_text() == "first\n"


@pytest.mark.parametrize("first", ["tool", "line"])
def test_a_folder_for_writing_opens_to_tools_and_lines(home, notes, first):
    shell = Shell(home)
    write = {"file_path": str(notes / "b.txt"), "content": "new"}
    if first == "tool":
        shell.hook("Write", write)
    else:
        shell.judge("echo second > ~/notes/a.txt")
    assert accept_offer(home)["allow"] == [f"Read(/{notes}/**)", f"Edit(/{notes}/**)"]

    assert shell.hook("Write", write).returncode == 0
    shell.run("echo second > ~/notes/a.txt")
    can(shell, f"echo third >> {notes}/a.txt")
    shell.run("cd ~/notes && sh -c 'touch made'")
    assert (notes / "a.txt").read_text() == "second\nthird\n" and (notes / "made").exists()

    assert asks(home, shell.judge("echo x > ~/notes/.mcp.json"))
    cannot(shell, f"echo x > {notes}/.mcp.json")
    assert asks(home, shell.judge("echo x > ~/notes-old/a.txt"))


def test_changes_in_a_remembered_folder_can_be_taken_back(home, notes):
    shell = Shell(home)
    write = {"file_path": str(notes / "b.txt"), "content": "new"}
    shell.hook("Write", write)
    accept_offer(home)

    assert shell.hook("Write", write).returncode == 0
    (notes / "b.txt").write_text("new")
    can(shell, f"rm {notes}/a.txt")

    home.cli("undo", "--session", shell.session, "--yes")
    assert {file.name: file.read_text() for file in notes.iterdir()} == {"a.txt": "first\n"}


def test_a_host_is_remembered_with_its_port_while_the_connection_waits(home):
    shell = Shell(home, contained_map(wait="60s"))
    site, other_port = UsersSite(shell), UsersSite(shell)

    waiting = shell.start(script(shell, get(site.url)))
    offer = accept_offer(home)
    assert (offer["reach"], offer["allow"]) == ([site.host], [])
    assert "send anything" in offer["cautions"][0]
    assert waiting.communicate(timeout=120)[0] == "the user's page\n"

    assert can(shell, get(site.url)) == "the user's page\n"
    assert home.pending() == []

    refused = shell.start(script(shell, get(other_port.url)))
    home.cli("reject", until(home.pending)[0]["id"])
    assert refused.wait(120) != 0 and other_port.requests() == []


def test_accepting_an_offer_voids_no_ticket_and_ends_no_command(home, notes):
    shell = Shell(home)
    running = shell.start("touch started; until [ -e go ]; do sleep 0.1; done; echo running")
    until((home.project / "started").exists)
    ticket = shell.rewritten("touch go; echo later")

    shell.judge("cat ~/notes/a.txt")
    accept_offer(home)
    assert shell.run_outside("bash", "-c", ticket).stdout == "later\n"
    assert running.communicate(timeout=120)[0] == "running\n"


def test_a_folder_that_is_taken_back_closes_at_once(home, notes):
    shell = Shell(home)
    shell.judge("echo second > ~/notes/a.txt")
    accept_offer(home)
    can(shell, f"echo second > {notes}/a.txt")

    file = home.folder / "remembered.toml"
    file.write_text(file.read_text().replace(f'"Edit(/{notes}/**)",', ""))
    cannot(shell, f"echo third > {notes}/a.txt")
    assert can(shell, f"cat {notes}/a.txt") == "second\n"


def test_nothing_leaves_unasked_once_the_agent_may_write_to_a_folder_of_programs(home):
    (home.user / "bin").mkdir()
    shell = Shell(home, contained_map('unconfined = ["gh pr view *"]'), env={"PATH": f"{home.user}/bin:/usr/bin:/bin"})
    assert shell.judge("gh pr view 1").returncode == 0

    shell.judge("echo x > ~/bin/gh")
    assert "any code" in accept_offer(home)["cautions"][0]
    assert asks(home, shell.judge("gh pr view 1"))


def test_only_a_command_that_reads_is_offered_a_way_out(home):
    shell = Shell(home, env={"PATH": "/usr/bin:/bin"})
    shell.judge("gh pr view 12")
    assert accept_offer(home)["unconfined"] == ["gh pr view *"]

    answer = shell.judge("gh pr view 13 --json title")
    assert answer.returncode == 0 and "updatedInput" not in json.loads(answer.stdout)["hookSpecificOutput"]

    assert shell.judge("gh pr view 13 --json title --jq .title").returncode == 0
    for line in ["gh pr view 13 --json title --jq env", "gh pr view 13 --json title -qenv.GH_TOKEN"]:
        assert asks(home, shell.judge(line)), line

    shell.judge("tmux capture-pane -p")
    assert accept_offer(home)["unconfined"] == ["tmux capture-pane *"]
    for line in [r"tmux capture-pane -p \; new-window make", "tmux capture-pane -p ';' run-shell make"]:
        assert asks(home, shell.judge(line)), line

    for line in ["gh pr checkout 12", "gh pr merge 12", "gh auth token", "# byleave: outside\nmake"]:
        shell.judge(line)
        [request] = home.pending()
        assert request["offer"] is None, line
        home.cli("reject", request["id"])
