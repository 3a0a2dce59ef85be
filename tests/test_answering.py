"""Answering at the command line: pending, approve, reject and the terminal inbox."""

import fcntl
import json
import os
import pty
import re
import select
import struct
import termios

from harness import OWNER, PASSPHRASE, decision, status, text, until
from harness.asking import ask, mail_map

COLUMNS = 60


class Terminal:
    """A command in a pseudo-terminal of its own."""

    def __init__(self, home, *args):
        self.keyboard, screen = pty.openpty()
        fcntl.ioctl(screen, termios.TIOCSWINSZ, struct.pack("4H", 24, COLUMNS, 0, 0))
        self.process = home.spawn(*args, stdin=screen, stdout=screen, stderr=screen, start_new_session=True)
        self.unread = b""
        home.cleanups.append(lambda: (os.close(screen), os.close(self.keyboard)))

    def read_until(self, words):
        while words.encode() not in self.unread:
            assert select.select([self.keyboard], [], [], 60)[0], self.unread
            self.unread += os.read(self.keyboard, 65536)
        before, _, self.unread = self.unread.partition(words.encode())
        return before.decode()

    def type(self, line):
        os.write(self.keyboard, f"{line}\n".encode())

    def give_passphrase(self, passphrase=PASSPHRASE):
        self.read_until("assphrase")
        until(lambda: not termios.tcgetattr(self.keyboard)[3] & termios.ECHO)
        self.type(passphrase)


def open_inbox(home, name=OWNER):
    terminal = Terminal(home, "inbox", "--as", name)
    terminal.give_passphrase()
    return terminal


def test_pending_and_approve_show_exactly_what_is_sent(home):
    server, client = mail_map(home), home.run("mail")
    assert home.pending() == []
    arguments = {"to": "a@example.com", "body": "x" * 5000, "bcc": "x@other.test", "order": 1234567890123456789}
    asked = ask(client, **arguments)

    [listed] = home.pending()
    expected = {"agent": None, "person": OWNER, "server": "mail", "tool": "send", "arguments": arguments}
    assert listed | expected | {"id": asked["id"], "url": asked["url"]} == listed
    assert asked["id"][:8] in home.cli("pending").stdout
    printed = home.approve(asked["id"][:8]).stdout
    assert re.findall(r"^  │ (.*)$", printed, re.MULTILINE) == [str(value) for value in arguments.values()]
    assert "never approved the recipient a@example.com" in printed
    client.resume(asked["id"])
    assert server.calls() == [arguments]


def test_exit_statuses(home):
    home.add_person("sam")
    server, client = mail_map(home), home.run("mail")
    request = ask(client)["id"]
    home.approve(request, person="sam", code=1)
    home.approve(request, passphrase="not the passphrase", code=1)
    for usage in [["approve", request], ["approve", request, "--yes", "--extend", "2h"], ["approve", "zz", "--yes"]]:
        home.signed(*usage, code=2)
    home.approve(request, "--extend", "5m", code=2)
    home.cli("reject", "", code=2)
    home.cli("inbox", code=2)
    assert len(home.pending()) == 1

    home.cli("reject", request[:6], "--reason", "not today")
    assert "not today" in text(client.resume(request))
    home.approve(request, code=1)
    home.cli("reject", request, code=1)
    assert server.calls() == []


def test_answers_are_reported_as_json(home):
    mail_map(home)
    client = home.run("mail")
    first, second = ask(client, body="first")["id"], ask(client, body="second")["id"]
    approved = home.approve(first[:8], "--json")
    assert json.loads(approved.stdout) == {"id": first, "approved": True}
    assert "│ first" in approved.stderr
    assert json.loads(home.cli("reject", second, "--json").stdout) == {"id": second, "rejected": True}
    assert json.loads(home.approve(second, "--json", code=1).stdout) == {"id": second, "approved": False}


def test_an_expired_request_cannot_be_answered(home):
    mail_map(home, expires="1s")
    request = ask(home.run("mail"))["id"]
    until(lambda: not home.pending())
    assert "Expired" in home.approve(request, code=1).stderr
    home.cli("reject", request, code=1)


def test_no_argument_can_pass_for_a_line_of_byleave(home):
    mail_map(home)
    client, forged = home.run("mail"), "Approver   FORGED"
    breaks = "".join(f"{mark}{forged}" for mark in ["\n", "\r", "\u2028", "\x85", "\x0b", "\x1b[1G", "\x08" * 9])
    padded = "".join(f"\n{filler * width}{forged}" for filler in " 漢\t" for width in range(20, COLUMNS))
    asked = ask(client, "write", path=f"{home.project}/a\n{forged}", content=f"\u202e{breaks}{padded}")
    for surface in [home.cli("pending", "--json").stdout, home.cli("pending").stdout]:
        assert all(line.isprintable() for line in surface.split("\n"))

    shown = open_inbox(home).read_until("[a]pprove")
    rows = shown[shown.index("Request") :].split("\r\n")
    assert all(len(row.expandtabs()) + row.count("漢") <= COLUMNS for row in rows)
    for lines in [rows, home.approve(asked["id"]).stdout.split("\n")]:
        assert all(line.replace("\t", "").isprintable() for line in lines)
        assert [line for line in lines if line.startswith("Approver")] == [f"Approver   {OWNER}"]
        assert any(r"\u{202e}" in line for line in lines)


def test_a_plan_is_listed_with_every_step(home):
    mail_map(home)
    calls = [{"name": "send", "arguments": {"to": f"{name}@example.com"}} for name in "ab"]
    asked = decision(home.run("mail").call("byleave_plan", {"reason": "both", "calls": calls}))
    [listed] = home.pending()
    assert (listed["id"], listed["tool"], listed["arguments"]["reason"]) == (asked["id"], "byleave_plan", "both")
    assert [step["arguments"] for step in listed["arguments"]["calls"]] == [call["arguments"] for call in calls]


def test_the_terminal_inbox_unlocks_once_and_answers_as_requests_arrive(home):
    server, client = mail_map(home, wait="10m"), home.run("mail")
    terminal = open_inbox(home)
    terminal.read_until("Waiting for requests")
    terminal.type("a")
    terminal.read_until("a\r\n")

    def answer(name, arguments, *lines):
        held = client.start_call(name, arguments)
        terminal.read_until("[q]uit:")
        for line in lines:
            terminal.type(line)
        return held

    rejected = answer("send", {"to": "a@example.com"}, "r", "typed too soon").result(60)
    assert status(rejected) == "rejected" and "typed too soon" in text(rejected)
    assert status(answer("send", {"to": "b@example.com"}, "a").result(60)) is None
    write = {"path": str(home.project / "a.txt"), "content": "one"}
    assert status(answer("write", write, "e", "y").result(60)) is None
    assert status(client.call("write", write | {"content": "two"})) is None
    answer("send", {"to": "c@example.com"}, "s")
    answer("send", {"to": "d@example.com"}, "q")
    assert terminal.process.wait(60) == 0
    assert server.calls() == [{"to": "b@example.com"}, write, write | {"content": "two"}]
    assert len(home.pending()) == 2


def test_the_terminal_inbox_asks_afresh_where_a_server_drives_the_screen(home):
    mail_map(home, "drives_screen = true")
    ask(home.run("mail"))
    terminal = open_inbox(home)
    for passphrase, outcome, waiting in [("not the passphrase", "Not approved", 1), (PASSPHRASE, "Approved by", 0)]:
        terminal.read_until("[q]uit:")
        terminal.type("a")
        terminal.give_passphrase(passphrase)
        terminal.read_until(outcome)
        assert len(home.pending()) == waiting


def test_the_open_inbox_of_someone_else_holds_nothing(home):
    home.add_person("sam")
    mail_map(home, wait="10m")
    open_inbox(home, "sam").read_until("Waiting for requests")
    ask(home.run("mail"))


def test_the_terminal_inbox_puts_an_offer_in_force(home):
    server, client = mail_map(home, wait="10m"), home.run("mail")
    terminal = open_inbox(home)
    terminal.read_until("Waiting for requests")
    write = {"path": str(home.project / "a.txt"), "content": "one"}

    held = client.start_call("write", write)
    shown = terminal.read_until("[q]uit:")
    assert "mcp__mail__write(" in shown and "a[l]ways" in shown
    terminal.type("l")
    terminal.read_until("put the offer in force?")
    terminal.type("y")
    assert status(held.result(60)) is None
    assert status(client.call("write", write | {"content": "two"})) is None
    assert server.calls() == [write, write | {"content": "two"}]

    client.start_call("send", {"to": "a@example.com"})
    terminal.read_until("mail / send")
    assert "a[l]ways" not in terminal.read_until("[q]uit:")


def test_an_offer_that_is_accepted_during_a_review_outlasts_that_apply(home):
    mail_map(home)
    client = home.run("mail")
    write = {"path": str(home.project / "a.txt"), "content": "one"}
    asked = ask(client, "write", **write)

    applying = Terminal(home, "apply", "--as", OWNER)
    applying.give_passphrase()
    applying.read_until("Put this map in force?")
    home.approve(asked["id"], "--always")
    applying.type("y")
    assert applying.process.wait(60) == 0

    assert status(client.call("write", write | {"content": "two"})) is None
