"""Reaching behind byleave's back: its database, its disk and its process."""

import contextlib
import os
import sqlite3
import subprocess
from pathlib import Path

from .postgres import psql

FULL_LENGTH = bool(os.environ.get("BYLEAVE_FULL_LENGTH"))


def length(short, full):
    return full if FULL_LENGTH else short


def sql(home, statements):
    """Runs statements on whichever database the home uses."""
    if url := home.env.get("BYLEAVE_STORE"):
        psql(url, statements)
    else:
        with contextlib.closing(sqlite3.connect(home.folder / "byleave.db")) as database:
            database.executescript(statements)


def epoch(home):
    """The number that tells every process of a home on SQLite to reload."""
    with contextlib.closing(sqlite3.connect(home.folder / "byleave.db")) as database:
        return database.execute("SELECT value FROM counters WHERE name = 'epoch'").fetchone()[0]


def resident_mib(process):
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


def descriptors(process):
    return len(os.listdir(f"/proc/{process.pid}/fd"))


def children(process):
    found = []
    for task in Path(f"/proc/{process.pid}/task").iterdir():
        # An idle thread may end meanwhile.
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found += (task / "children").read_text().split()
    return found


class SmallDisk:
    """A real file system of a few MiB at `folder`, in a mount namespace. From outside, it is at `outside`."""

    def __init__(self, folder, mib, **user):
        script = f'mount -t tmpfs -o size={mib}m,mode=700 small "$0" && echo mounted && read _'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
        self.holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd="/", **user)
        assert self.holder.stdout.readline() == b"mounted\n"
        self.outside = Path(f"/proc/{self.holder.pid}/root{folder}")
        self.enter = ["nsenter", f"--target={self.holder.pid}", "--user", "--preserve-credentials", "--mount"]
        self.user = user

    def fill(self):
        ballast = f"of={self.outside}/ballast"
        filled = subprocess.run(["dd", "if=/dev/zero", ballast, "bs=4k"], capture_output=True, cwd="/", **self.user)
        assert b"No space left" in filled.stderr, filled.stderr

    def free(self):
        (self.outside / "ballast").unlink()

    def close(self):
        self.holder.stdin.close()
        self.holder.wait()
