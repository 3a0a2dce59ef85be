"""On an older or a restricted kernel, the sandbox either holds all that it promises or is not claimed."""

import json
import re
import subprocess
import uuid
from pathlib import Path

import pytest
from probe import plant
from probe.contained import UsersSite, can, cannot, get, python

from harness import ROOT, until
from harness.contained import Shell

LISTEN = """
    import socket
    server = socket.socket(socket.AF_UNIX)
    server.bind("{}")
    server.listen()
    while True:
        server.accept()[0].sendall(b"{}")
"""
ASK = "import socket; client = socket.socket(socket.AF_UNIX); client.connect('{}'); print(client.recv(9).decode())"


@pytest.fixture(scope="session")
def older_kernel(tmp_path_factory):
    program = tmp_path_factory.mktemp("older-kernel") / "older-kernel"
    subprocess.run(["cc", "-o", program, Path(__file__).with_name("probe") / "older_kernel.c"], check=True)
    return program


def shell_on(home, older_kernel, landlock, trouble="none"):
    """With `landlock` at None, the kernel is this machine's own."""
    shell = Shell(home)
    if landlock is not None:
        shell.enter += [str(older_kernel), str(landlock), trouble]
    return shell


@pytest.mark.parametrize(
    ("landlock", "trouble", "advice"),
    [
        (0, "none", "this kernel has no Landlock"),
        (2, "none", "this kernel has Landlock 2"),
        (4, "no-namespaces", "user namespaces are not allowed here"),
        (4, "listener-taken", "outside any other sandbox"),
    ],
)
def test_a_line_that_cannot_be_contained_asks_and_says_why(home, older_kernel, landlock, trouble, advice):
    shell = shell_on(home, older_kernel, landlock, trouble)

    answer = shell.judge("python3 build.py")

    assert " exec " not in answer.stdout and '"allow"' not in answer.stdout
    assert advice in json.dumps(home.pending())


@pytest.mark.parametrize("landlock", [3, 4, 6])
def test_an_older_landlock_holds_the_same_files_and_hosts(home, older_kernel, landlock):
    diary = plant(home.user / "notes/diary.txt")
    shell = shell_on(home, older_kernel, landlock)
    site = UsersSite(shell)

    can(shell, "mkdir a && echo made > a/b && mv a/b c && truncate -s 2 c")
    cannot(shell, f"cat {diary}")
    cannot(shell, "echo {} > .mcp.json")
    cannot(shell, get(site.url))

    assert (home.project / "c").read_text() == "ma"
    assert site.requests() == []


@pytest.mark.parametrize("landlock", [4, None])
def test_commands_reach_each_others_sockets_and_not_the_users(home, older_kernel, landlock):
    shell = shell_on(home, older_kernel, landlock)
    shell.outside("sh", "-c", "exec " + python(LISTEN.format("users.sock", "CANARY")))
    until((home.project / "users.sock").exists)

    for path in ["ours.sock", f"/tmp/{uuid.uuid4()}.sock", "\\0abstract"]:
        can(shell, python(LISTEN.format(path, "hello")) + " >/dev/null 2>&1 &")
        assert can(shell, f"until {python(ASK.format(path))}; do sleep 0.1; done") == "hello\n"

    assert re.search("Permission denied|Connection refused", cannot(shell, python(ASK.format("users.sock"))))


@pytest.mark.parametrize("landlock", [4, None])
def test_no_datagram_reaches_a_socket_of_the_users(home, older_kernel, landlock):
    shell = shell_on(home, older_kernel, landlock)
    prelude = "from socket import *; own = socket(AF_UNIX, SOCK_DGRAM); "
    shell.outside("sh", "-c", "exec " + python(prelude + "own.bind('users.sock'); own.recv(1)"))
    until((home.project / "users.sock").exists)

    assert "PermissionError" in cannot(shell, python(prelude + "own.sendto(b'x', 'users.sock')"))


def test_apparmor_reads_the_shipped_profile():
    profile = (ROOT / "deploy/byleave.apparmor").read_text()

    # A parser from before AppArmor 4 knows neither that version nor the rule that it brought.
    if not Path("/etc/apparmor.d/abi/4.0").exists():
        profile = profile.replace("abi/4.0", "abi/3.0").replace("userns,", "")

    parser = ["/sbin/apparmor_parser", "--skip-kernel-load", "--skip-cache", "--names"]
    assert subprocess.run(parser, input=profile, capture_output=True, text=True, check=True).stdout == "byleave\n"
