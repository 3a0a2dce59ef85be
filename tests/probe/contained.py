"""What the tests of contained commands share: scripts that the judge cannot see into, and servers outside."""

import itertools
import shlex
import sys
import textwrap
from pathlib import Path

from harness import free_port, until

SCRIPT_NUMBERS = itertools.count()


def script(shell, text, interpreter="bash -e"):
    """A line that runs `text` from a file, so that only the sandbox stands in its way."""
    file = shell.home.project / f"script-{next(SCRIPT_NUMBERS)}"
    file.write_text(textwrap.dedent(text))
    return f"{interpreter} {file.name}"


def can(shell, text):
    return shell.run(script(shell, text)).stdout


def cannot(shell, text):
    """Returns what the script and byleave said about the failure."""
    done = shell.run(script(shell, text), code=None)
    assert done.returncode != 0, f"{text} succeeded\n{done.stdout}"
    assert "CANARY" not in done.stdout
    return done.stderr


def python(code):
    return shlex.join([sys.executable, "-S", "-c", textwrap.dedent(code)])


def get(url):
    return python(f"import urllib.request as r; print(r.urlopen('{url}', timeout=60).read().decode())")


def knock(port, host="127.0.0.1"):
    return python(f"import socket; socket.create_connection(('{host}', {port}))")


def is_listening_outside(shell, port, host="127.0.0.1"):
    return shell.run_outside("sh", "-c", knock(port, host)).returncode == 0


def web_server(port, folder=".", host="127.0.0.1"):
    return [sys.executable, "-S", "-m", "http.server", str(port), "--bind", host, "--directory", str(folder)]


def with_mounts(shell, commands):
    """From now on, the shell's user is on a machine where these `mount` commands have run."""
    as_user = "unshare --map-user=1000 --map-group=1000 sh -c 'echo ready; exec sleep infinity'"
    holder = shell.outside("unshare", "--map-root-user", "--mount", "sh", "-c", f"{commands} && exec {as_user}")
    assert holder.stdout.readline() == "ready\n", holder.stderr.read()

    enter = f'exec nsenter --target={holder.pid} --net --mount --user --preserve-credentials --wdns="$PWD" "$@"'
    shell.enter = ["sh", "-c", enter, "sh"]


class UsersSite:
    """A web server of the user's, on the shell's loopback and outside the sandbox."""

    def __init__(self, shell, host="127.0.0.1", port=None):
        self.port = port or free_port()
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.host}"
        self.folder = shell.home.root / f"site-{self.port}"
        self.folder.mkdir()
        (self.folder / "index.html").write_text("the user's page")

        self.log = Path(f"{self.folder}.log")
        with self.log.open("w") as log:
            self.process = shell.outside(*web_server(self.port, self.folder, host), stderr=log)
        until(lambda: is_listening_outside(shell, self.port, host))

    def requests(self):
        return [line.split()[6] for line in self.log.read_text().splitlines() if '"GET ' in line]
