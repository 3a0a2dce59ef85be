"""Whatever is done to the log behind byleave's back, `log verify` names the first bad record."""

import hashlib
import json
import random

import pytest

from harness import Home
from harness.notes import notes_server
from harness.storage import length, sql

# Enough to seal the first block of the index.
CALLS = 560
SWAP = "UPDATE log SET seq = -1 WHERE seq = {n}; UPDATE log SET seq = {n} WHERE seq = {n} + 1;"
ALTERATIONS = {
    "edited": 'UPDATE log SET body = replace(body, \'"time":"2\', \'"time":"1\') WHERE seq = {n}',
    "deleted": "DELETE FROM log WHERE seq = {n}",
    "reordered": SWAP + "UPDATE log SET seq = {n} + 1 WHERE seq = -1",
    "given another hash": "UPDATE log SET hash = (SELECT hash FROM log WHERE seq = {n} + 1) WHERE seq = {n}",
    "hidden from filters": "UPDATE log SET tag = 0 WHERE seq = {n}",
    "moved in time": "UPDATE log SET time = 0 WHERE seq = {n}",
    "cut off": "DELETE FROM log WHERE seq >= {n}",
}
RESTORE = """
    DELETE FROM log; INSERT INTO log SELECT * FROM log_copy;
    DELETE FROM log_blocks; INSERT INTO log_blocks SELECT * FROM blocks_copy;
"""


def fill(home, calls):
    notes_server(home)
    client = home.run("notes")
    for call in [client.start_call("read", {"text": "secret" if n else "é"}) for n in range(2 * calls)]:
        call.result()
    client.close()
    home.cli("log", "checkpoint")


def first_bad(home, *args):
    report = json.loads(home.cli("log", "verify", "--json", *args, code=1).stdout)
    assert not report["ok"]
    return report["problem"]["record"]


def forget_checkpoints(home):
    sql(home, "DELETE FROM entries WHERE kind = 'log checkpoint'")
    for file in home.folder.glob("log-checkpoint-*"):
        file.unlink()


def test_any_alteration_is_named(either_home):
    home, dice = either_home, random.Random(8)
    fill(home, CALLS)
    sql(home, "CREATE TABLE log_copy AS SELECT * FROM log; CREATE TABLE blocks_copy AS SELECT * FROM log_blocks")
    for _ in range(length(1, 50)):
        for name, statements in ALTERATIONS.items():
            n = dice.randrange(1, 2 * CALLS)
            sql(home, statements.format(n=n))
            assert first_bad(home) == n, name
            sql(home, RESTORE)
    for statements in [
        "DELETE FROM log_blocks",
        "UPDATE log_blocks SET latest = 0",
        "UPDATE log_blocks SET tags = substr(tags, 1, 8)",
        "INSERT INTO log SELECT 0, time, tag, hash, body FROM log WHERE seq = 9",
    ]:
        sql(home, statements)
        assert first_bad(home) == 1, statements
        sql(home, RESTORE)
    home.cli("log", "verify")


def test_a_cut_tail_needs_only_an_outside_checkpoint(either_home):
    home, kept = either_home, either_home.root / "kept.json"
    fill(home, 3)
    kept.write_text(home.cli("log", "checkpoint").stdout)
    home.cli("log", "verify", "--checkpoint", kept)
    sql(home, "DELETE FROM log WHERE seq > 5")
    assert "altered" in home.cli("log", "checkpoint", code=1).stderr
    forget_checkpoints(home)
    home.cli("log", "verify")
    assert first_bad(home, "--checkpoint", kept) == 6


def test_a_chain_hashed_anew_is_neither_passed_nor_signed_nor_pruned(either_home):
    home = either_home
    fill(home, 3)
    *records, _ = home.cli("log", "export").stdout.splitlines()
    previous = bytes(32)
    for seq, line in enumerate(records, 1):
        body = "{" + line.split(",", 2)[2].replace('"text": "secret"', '"text": "benign"')
        parts = previous, seq.to_bytes(8), body.encode()
        previous = hashlib.sha256(b"".join(len(part).to_bytes(8) + part for part in parts)).digest()
        stored = f"'\\x{previous.hex()}'" if "BYLEAVE_STORE" in home.env else f"x'{previous.hex()}'"
        sql(home, f"""UPDATE log SET hash = {stored}, body = '{body.replace("'", "''")}' WHERE seq = {seq}""")
    sql(home, "DELETE FROM entries WHERE kind = 'log checkpoint'")

    assert "not the ones that were signed" in home.cli("log", "verify", code=1).stdout
    assert '"type":"checkpoint"' not in home.cli("log", "export", code=1).stdout
    home.cli("log", "checkpoint", code=1)
    home.signed("log", "prune", "--before", "0s", code=1)
    assert len(home.log()) == 6


def test_pruning_cannot_be_forged(home):
    fill(home, 3)
    home.signed("log", "prune", "--before", home.log()[0]["time"])
    start = json.loads(home.cli("log", "verify", "--json").stdout)["pruned_through"]
    sql(home, f"DELETE FROM log WHERE seq = {start + 1}")
    assert first_bad(home) == start + 1
    sql(home, f"""UPDATE entries SET value = replace(value, '"seq":{start},', '"seq":{start + 1},')""")
    assert "false signature" in home.cli("log", "verify", code=1).stdout


def test_pruning_with_a_strangers_key_is_not_trusted(postgres_home):
    home, stranger = postgres_home, {"BYLEAVE_HOME": str(postgres_home.root / "stranger")}
    fill(home, 3)
    home.signed("log", "prune", "--before", "0s", env=stranger)
    assert first_bad(home) == 1
    home.cli("log", "checkpoint", code=1)
    keys = [home.cli("log", "key", env=env).stdout.strip() for env in ({}, stranger)]
    home.cli("log", "verify", "--key", keys[0], "--key", keys[1])


@pytest.mark.parametrize("pruned", [False, True])
def test_an_export_verifies_offline_with_the_public_key_alone(home, tmp_path, pruned):
    fill(home, 3)
    if pruned:
        home.signed("log", "prune", "--before", home.log()[0]["time"])
    key, export = home.cli("log", "key").stdout.strip(), tmp_path / "export.jsonl"
    home.cli("log", "export", "--output", export)
    lines = export.read_text().splitlines(keepends=True)
    numbers = [json.loads(line)["seq"] for line in lines]
    auditor = Home(tmp_path / "auditor")

    def check(*parts):
        export.write_text("".join(parts))
        return first_bad(auditor, export, "--key", key)

    auditor.cli("log", "verify", export, "--key", key)
    assert "--key" in auditor.cli("log", "verify", export, code=2).stderr
    first_bad(auditor, export, "--key", "ab" * 32)
    export.write_text("\ufeff" + "".join(lines), newline="\r\n")
    auditor.cli("log", "verify", export, "--key", key)

    assert check(*lines[:4], lines[4].replace('"time":"2', '"time":"1'), *lines[5:]) == numbers[4]
    assert check(*lines[:4], *lines[5:]) == numbers[4]
    assert check(*lines[:4], lines[5], lines[4], *lines[6:]) == numbers[4]
    assert check(*lines[:4], lines[-1]) == numbers[4]
    check(*lines[:4])
    check(*lines[1:])
    check()
    assert not auditor.folder.exists()
