"""A real PostgreSQL on loopback, and fixtures that put a `home` on it."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from .home import free_port, peer, until


class Postgres:
    """A server in a scratch folder of its own. `settings` are PostgreSQL's."""

    def __init__(self, **settings):
        self.folder = Path(tempfile.mkdtemp(prefix="byleave-postgres-"))
        self.data, self.port, self.process, self.numbers = self.folder / "data", free_port(), None, itertools.count(1)
        self.settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", "port": self.port} | settings
        # PostgreSQL refuses to run as root.
        self.user = {"user": "postgres", "group": "postgres", "extra_groups": []} if os.geteuid() == 0 else {}
        if self.user:
            shutil.chown(self.folder, "postgres")
        command = [peer("initdb"), "-D", self.data, "-U", "byleave", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=self.folder, **self.user)
        self.start()

    def start(self):
        command = [peer("postgres"), "-D", self.data, *(f"--{name}={value}" for name, value in self.settings.items())]
        with (self.folder / "log.txt").open("a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder, **self.user)

        def ready():
            assert self.process.poll() is None, (self.folder / "log.txt").read_text()
            return subprocess.run([peer("pg_isready"), "-q", "-d", self.url("postgres")]).returncode == 0

        until(ready)

    def stop(self):
        """Stops at once, as a crash would."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def url(self, database):
        return f"postgres://byleave@127.0.0.1:{self.port}/{database}"

    def database(self):
        """The URL of a fresh database, for BYLEAVE_STORE."""
        name = f"test{next(self.numbers)}"
        psql(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)


def psql(url, statements):
    """Runs SQL, and returns its output with `|` between columns."""
    command = [peer("psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", url]
    return subprocess.run(command, input=statements, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.close()


@pytest.fixture
def postgres_home(home, postgres):
    home.env["BYLEAVE_STORE"] = postgres.database()
    return home


@pytest.fixture(params=["home", pytest.param("postgres_home", marks=pytest.mark.full)], ids=["sqlite", "postgres"])
def either_home(request):
    """Runs a test once on each database."""
    return request.getfixturevalue(request.param)
