"""Things that honest programs do with files, and that a broker could get wrong.

Usage: ordinary.py. It works in the current folder, and prints the same inside a sandbox as outside.
"""

import contextlib
import ctypes
import errno
import os
import pty
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

PR_SET_DUMPABLE = 4
CASES: list[Callable[[], object]] = []
case = CASES.append


def bash(script: str) -> str:
    done = subprocess.run(["bash", "-c", script], input="typed", capture_output=True, text=True, timeout=60)
    return f"{done.returncode} {done.stdout} {done.stderr}"


@case
def standard_streams() -> object:
    return bash("cat /dev/stdin; echo out > /dev/stdout; echo err > /dev/stderr; echo gone > /dev/null")


@case
def process_substitution() -> object:
    return bash("diff <(echo a) <(echo b); echo c > >(cat); wait $!; cat /dev/stdin <<< here")


@case
def descriptors_of_files() -> object:
    return bash("echo kept > f; exec 3< f 4< .; cat /dev/fd/3 /dev/fd/4/f; rm f; cat /proc/$$/fd/3")


@case
def own_process() -> object:
    seen = []

    def look() -> None:
        seen.append(Path("/proc/self/stat").read_text().split()[0] == str(os.getpid()))
        seen.append(Path("/proc/thread-self/stat").read_text().split()[0] == str(threading.get_native_id()))
        seen.append(Path("/proc/self/exe").read_bytes() == Path(sys.executable).read_bytes())
        seen.append("[stack]" in Path("/proc/self/maps").read_text())
        with tempfile.TemporaryFile(dir=".") as file:
            os.fchmod(file.fileno(), 0o640)

    thread = threading.Thread(target=look)
    thread.start()
    thread.join()
    Path("/proc/self/comm").write_text("renamed")
    return seen, Path("/proc/self/comm").read_text(), bash("X=1 bash -c 'grep -c X=1 /proc/$$/environ; true'")


@case
def named_pipes() -> object:
    reader_first = "cat p & sleep 0.2; echo other > f; cat f; echo one > p; wait"
    writer_first = "echo two > p & sleep 0.2; cat f; cat p; wait"
    silent_writer = "(exec 3< p; echo opened > q) & exec 4> p; cat q; wait; exec 4>&-"
    killed_reader = "timeout 0.2 cat p; timeout 0.3 sh -c 'echo lost > p'; echo $?"
    return bash(f"mkfifo p q; {reader_first}; {writer_first}; {silent_writer}; {killed_reader}; rm p q f")


@case
def a_signal_ends_the_wait_for_a_pipe() -> object:
    def give_up(*_: object) -> None:
        raise TimeoutError(errno.ETIMEDOUT, "no writer came")

    os.mkfifo("unused")
    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    return os.open("unused", os.O_RDONLY)


@case
def terminals() -> object:
    child, terminal = pty.fork()
    if child == 0:
        os.execvp("sh", ["sh", "-c", 'read word < /dev/tty; echo "$word" > /dev/tty; echo again > "$(tty)"'])

    os.write(terminal, b"typed\n")
    shown = b""
    with contextlib.suppress(OSError):
        while part := os.read(terminal, 100):
            shown += part
    return shown, os.waitpid(child, 0)[1], bash("setsid -w cat /dev/tty")


@case
def sockets_keep_their_names() -> object:
    kept = []
    for path in ["near.sock", os.path.abspath("far.sock"), tempfile.mkdtemp() + "/s", f"\0name-{time.time()}"]:
        with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
            server.bind(path)
            server.listen()
            client.connect(path)
            kept.append(os.fsdecode(client.getpeername()) == path)
    return kept


@case
def changes_under_signals() -> object:
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.siginterrupt(signal.SIGALRM, False)
    signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
    try:
        for _ in range(2000):
            os.mkdir("brief")
            os.rmdir("brief")
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return "every call worked"


@case
def running_what_was_just_written() -> object:
    return bash("for n in $(seq 30); do cp /bin/true t$n && ./t$n && rm t$n || exit; done")


@case
def no_descriptor_left() -> object:
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        return os.open("/dev/null", os.O_RDONLY)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@case
def bad_arguments() -> object:
    libc = ctypes.CDLL(None, use_errno=True)
    errors = []
    for folder, path in [(-100, None), (-100, b""), (-100, b"x" * 5000), (-100, b"x" * 300), (999, b"x")]:
        libc.openat(folder, path, os.O_RDONLY)
        errors.append(errno.errorcode[ctypes.get_errno()])
    return errors


@case
def a_process_that_hides_its_memory() -> object:
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0)
    return Path("hidden").write_text("still works")


if __name__ == "__main__":
    for run in CASES:
        try:
            print(run.__name__, repr(run()), flush=True)
        except OSError as error:
            print(run.__name__, errno.errorcode[error.errno], flush=True)
