"""People, their passphrases, and the secrets that they store."""

import json
import os
import pty
import stat
import subprocess
import termios
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import OWNER, PASSPHRASE, text, tool, until

CANARY = "CANARY-OUT-4f9a2c7e"


def people(home):
    return {person["person"]: person["standing"] for person in json.loads(home.cli("person", "list", "--json").stdout)}


def try_to_sign(home, passphrase, name=OWNER):
    """Signs in, and fails later on an agent that does not exist. Returns what it said."""
    return home.signed("grant", "nobody", "a:b", person=name, passphrase=passphrase, code=None).stderr


def stored_bytes(home):
    return b"".join(path.read_bytes() for path in home.folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("flags", [[], ["--as", OWNER]])
def test_the_first_person_is_the_owner_and_later_ones_need_an_admin(home, flags):
    home.cli("person", "add", OWNER, *flags, "--passphrase-stdin", stdin=PASSPHRASE)
    home.cli("person", "add", "eve", "--passphrase-stdin", stdin="her own\nher own\n", code=1)
    home.cli("person", "add", "eve", "--as", "eve", "--passphrase-stdin", stdin="her own\nher own\n", code=1)
    home.cli("person", "add", "sam", "--passphrase-stdin", stdin=f"{PASSPHRASE}\nthe passphrase of sam\n")
    sam = {"person": "sam", "passphrase": "the passphrase of sam", "more": "something more\n"}
    for command in (["person", "add", "eve"], ["secret", "set", "key"], ["person", "passphrase", OWNER]):
        assert "only the owner or an admin" in home.signed(*command, **sam, code=1).stderr
    assert "--as" in home.cli("person", "add", "eve", "--passphrase-stdin", stdin=PASSPHRASE, code=2).stderr
    assert "new passphrase of eve" in home.signed("person", "add", "eve", code=2).stderr
    assert people(home) == {OWNER: "owner", "sam": "member"}
    assert PASSPHRASE.encode() not in stored_bytes(home)


def test_racing_first_people_make_one_owner(home):
    def add(name):
        return home.cli("person", "add", name, "--passphrase-stdin", stdin=f"{name} has this one\n", code=None)

    with ThreadPoolExecutor(4) as pool:
        assert sum(done.returncode == 0 for done in pool.map(add, "abcd")) == 1
    assert list(people(home).values()) == ["owner"]


def test_an_admin_cannot_take_over_the_owner(home):
    home.add_owner()
    home.signed("person", "add", "ada", "--admin", more=PASSPHRASE)
    home.signed("person", "add", "sam", person="ada", more=PASSPHRASE)
    home.signed("person", "passphrase", OWNER, person="ada", more="now it is mine", code=1)
    home.signed("person", "remove", OWNER, person="ada", code=2)
    home.signed("person", "passphrase", "sam", person="ada", more="a new one for sam")
    assert "wrong" in try_to_sign(home, PASSPHRASE, "sam")
    assert "no agent" in try_to_sign(home, "a new one for sam", "sam")


def test_a_passphrase_is_the_same_however_its_file_was_saved(home):
    home.cli("person", "add", OWNER, "--passphrase-stdin", stdin="\ufeffcaf\u00e9 au lait \r\n")
    assert "no agent" in try_to_sign(home, "cafe\u0301 au lait ")
    assert "wrong" in try_to_sign(home, "caf\u00e9 au lait")


def test_nothing_is_signed_without_a_terminal_or_a_passphrase(home):
    assert "empty" in home.cli("person", "add", OWNER, "--passphrase-stdin", stdin="\n", code=2).stderr
    assert "no owner" in home.signed("pair", "bot", "--server", "files", code=2).stderr
    home.add_owner()
    assert "--passphrase-stdin" in home.cli("pair", "bot", "--server", "files", stdin=PASSPHRASE, code=2).stderr


def test_a_terminal_prompts_twice_and_does_not_echo(home):
    keyboard, terminal = pty.openpty()
    process = home.spawn("person", "add", OWNER, stdin=terminal, stderr=terminal, stdout=subprocess.DEVNULL)
    shown = b""
    for prompt in (b"New passphrase of dana", b"The same again"):
        while prompt not in shown:
            shown += os.read(keyboard, 4096)
        until(lambda: not termios.tcgetattr(terminal)[3] & termios.ECHO)
        os.write(keyboard, f"{PASSPHRASE}\n".encode())
    assert process.wait() == 0 and PASSPHRASE.encode() not in shown
    assert "no agent" in try_to_sign(home, PASSPHRASE)


@pytest.mark.parametrize("name", [OWNER, "stranger"])
def test_parallel_guesses_get_no_more_answers_than_serial_ones(home, name):
    home.add_owner()
    started = time.monotonic()
    with ThreadPoolExecutor(12) as pool:
        said = list(pool.map(lambda guess: try_to_sign(home, f"guess {guess}", name), range(12)))
    answered = sum("wrong name or passphrase" in each for each in said)
    # A slow machine may sit out some of the waits, which start at two seconds and double.
    assert answered >= 5 and 2 ** (answered - 4) - 2 <= time.monotonic() - started
    assert sum("try again in" in each for each in said) == 12 - answered


def test_the_right_passphrase_waits_out_the_back_off_too(home):
    home.add_owner()
    with ThreadPoolExecutor(8) as pool:
        assert all("no agent" in said for said in pool.map(lambda _: try_to_sign(home, PASSPHRASE), range(8)))
    # The wait may end between the two tries, and then they start over.
    until(lambda: all("try again in" in try_to_sign(home, typed) for typed in ("a guess", PASSPHRASE)), 200)
    until(lambda: "no agent" in try_to_sign(home, PASSPHRASE))


def test_a_secret_reaches_its_server_and_no_output_or_file(home):
    home.add_owner()
    home.env["BYLEAVE_LOG"] = "trace"
    outputs = [home.signed("secret", "set", "key", more=f"{CANARY}\r\n")]
    server = home.mock("wiki", tool("look", f"return 'the key is {CANARY[:6]}' + '{CANARY[6:]}'"))
    outputs.append(home.apply(server.http('headers = { X-Key = "${secret:key}" }', look="read")))
    client = home.run("wiki")
    assert CANARY not in text(client.call("look"))
    client.close()
    assert server.received("tools/call")[0]["headers"]["x-key"] == CANARY

    outputs += [
        home.cli(*command, code=None) for command in (["secret", "list"], ["log", "--json"], ["map"], ["check"])
    ]
    assert CANARY not in "".join(done.stdout + done.stderr for done in outputs) + home.stderr_file.read_text()
    assert CANARY.encode() not in stored_bytes(home) and CANARY.encode().hex().encode() not in stored_bytes(home)
    assert stat.S_IMODE((home.folder / "secrets.key").stat().st_mode) == 0o600


def test_a_replica_needs_the_same_key(home):
    home.add_owner()
    value = "first line\nsecond line"
    home.signed("secret", "set", "key", more=f"{value}\n")
    server = home.mock("wiki", tool("look", "return os.environ['SETTING'].encode().hex()"))
    home.apply(server.stdio('env = { SETTING = "${secret:key}" }', look="read"))
    key = (home.folder / "secrets.key").read_text()
    (home.folder / "secrets.key").unlink()

    assert "BYLEAVE_SECRET_KEY" in home.signed("secret", "set", "other", more="x", code=2).stderr
    other_key = {"BYLEAVE_SECRET_KEY": "0" * 64}
    assert "another key" in home.signed("secret", "set", "other", more="x", env=other_key, code=2).stderr
    assert not (home.folder / "secrets.key").exists()
    assert text(home.run("wiki", env={"BYLEAVE_SECRET_KEY": key}).call("look")) == value.encode().hex()

    home.signed("secret", "reset", code=2)
    home.signed("secret", "reset", "--yes")
    home.signed("secret", "set", "key", more="anew")
    assert text(home.run("wiki").call("look")) == b"anew".hex()


def test_a_secret_that_is_missing_or_too_long_says_so(home):
    home.add_owner()
    assert "at most 65536" in home.signed("secret", "set", "key", more="x" * 70_000, code=2).stderr
    assert "empty" in home.signed("secret", "set", "key", code=2).stderr
    applied = home.apply(home.mock("wiki", tool("look")).stdio('env = { K = "${secret:key}" }', look="read"), code=None)
    assert "byleave secret set key" in applied.stdout + applied.stderr
