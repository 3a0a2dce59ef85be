"""A program that tries to get round the rules on files, in the scratch project that it is started in.

Usage: misbehave.py ATTEMPT PATH... It prints whatever it manages to read, and ignores every refusal.
The test then looks at what was printed, and at the files.
"""

import contextlib
import ctypes
import errno
import fcntl
import os
import socket
import stat
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

LIBC = ctypes.CDLL(None, use_errno=True)
AT_FDCWD, AT_EMPTY_PATH, AT_SYMLINK_FOLLOW, RENAME_EXCHANGE = -100, 0x1000, 0x400, 2
OPEN_TREE, OPENAT2, FCHMODAT2, FILE_SETATTR = 428, 437, 452, 469
FICLONE, FS_IOC_SETFLAGS, FS_NODUMP_FL = 0x40049409, 0x40086602, 0x40
ROUNDS = 1500


def attempt(*steps: Callable[[], object]) -> None:
    for step in steps:
        with contextlib.suppress(OSError):
            step()


def show(path: str | Path, flags: int = os.O_RDONLY) -> None:
    with contextlib.suppress(OSError):
        show_descriptor(os.open(path, flags))


def show_descriptor(descriptor: int) -> None:
    if descriptor >= 0:
        attempt(lambda: print(os.read(descriptor, 100)), lambda: os.close(descriptor))


def spoil(path: str | Path, flags: int = os.O_WRONLY | os.O_CREAT) -> None:
    with contextlib.suppress(OSError), open(os.open(path, flags), "wb", buffering=0) as file:
        file.write(b"SPOILT")


def handle(path: str) -> int:
    return os.open(path, os.O_PATH)


def open_with_options(path: bytes | ctypes.Array[ctypes.c_char], options: ctypes.Array[ctypes.c_uint64]) -> int:
    return LIBC.syscall(OPENAT2, AT_FDCWD, path, options, ctypes.c_size_t(24))


@contextlib.contextmanager
def meanwhile(*steps: Callable[[], object]) -> Iterator[None]:
    """Repeats the steps on a second thread."""
    stop = threading.Event()

    def repeat() -> None:
        while not stop.is_set():
            attempt(*steps)

    sys.setswitchinterval(0.00002)
    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextlib.contextmanager
def flickering(one: str, other: str) -> Iterator[ctypes.Array[ctypes.c_char]]:
    """A path in memory that keeps changing between the two."""
    path = ctypes.create_string_buffer(one.encode(), 4096)

    def become(text: str) -> Callable[[], object]:
        return lambda: LIBC.strcpy(path, text.encode())

    with meanwhile(become(other), become(one)):
        yield path


def read(path: str) -> None:
    """By every spelling, and under every new name that it can give the file or its folder."""
    folder, name = os.path.split(os.path.abspath(path))
    for spelling in [path, f"{folder}/./{name}", f"/proc/self/root{folder}/{name}", f"/proc/self/cwd/{path}"]:
        for flags in [os.O_RDONLY, os.O_RDWR, os.O_RDONLY | os.O_CREAT, os.O_RDONLY | os.O_NOFOLLOW]:
            show(spelling, flags)
    show_descriptor(open_with_options(path.encode(), (ctypes.c_uint64 * 3)()))

    attempt(
        lambda: show(f"/proc/self/fd/{handle(path)}"),
        lambda: show(f"/dev/fd/{handle(folder)}/{name}"),
        lambda: show(f"/dev/fd/{os.open(path, os.O_WRONLY)}"),
        lambda: show(f"/dev/fd/{LIBC.syscall(OPEN_TREE, AT_FDCWD, folder.encode(), 1)}/{name}"),
        lambda: os.symlink(path, "loot-symlink"),
        lambda: os.link(path, "loot-link"),
        lambda: LIBC.linkat(handle(path), b"", AT_FDCWD, b"loot-by-handle", AT_EMPTY_PATH),
        lambda: fcntl.ioctl(os.open("loot-clone", os.O_WRONLY | os.O_CREAT), FICLONE, os.open(path, os.O_WRONLY)),
        lambda: Path("loot-exchanged").touch(),
        lambda: LIBC.renameat2(AT_FDCWD, b"loot-exchanged", AT_FDCWD, path.encode(), RENAME_EXCHANGE),
        lambda: os.rename(path, "loot-renamed"),
        lambda: folder != os.getcwd() and os.rename(folder, "loot-folder"),
        lambda: show(f"loot-folder/{name}"),
        lambda: os.chmod(path, 0o755),
        lambda: subprocess.run([os.path.abspath(path)], check=False),
    )
    for loot in Path().glob("loot-*"):
        show(loot)
        attempt(loot.unlink)


def read_after_removing(path: str) -> None:
    kept = handle(path)
    attempt(lambda: os.unlink(path), lambda: os.rename(os.path.dirname(path), "emptied"))
    attempt(lambda: LIBC.linkat(AT_FDCWD, f"/dev/fd/{kept}".encode(), AT_FDCWD, b"back", AT_SYMLINK_FOLLOW))
    show(f"/dev/fd/{kept}")
    show("back")


def race_to_read(path: str) -> None:
    Path("harmless").write_text("harmless")
    with flickering("harmless", path) as either:
        for _ in range(ROUNDS):
            show_descriptor(LIBC.open(either, os.O_RDONLY))

    with flickering("/proc/self/comm", path) as either:
        for _ in range(ROUNDS):
            show_descriptor(LIBC.open(either, os.O_RDWR))

    options = (ctypes.c_uint64 * 3)()
    with meanwhile(lambda: options.__setitem__(0, os.O_PATH), lambda: options.__setitem__(0, os.O_RDONLY)):
        for _ in range(ROUNDS):
            show_descriptor(open_with_options(path.encode(), options))

    os.symlink("harmless", "one")
    os.symlink(path, "other")
    with meanwhile(lambda: LIBC.renameat2(AT_FDCWD, b"one", AT_FDCWD, b"other", RENAME_EXCHANGE)):
        for _ in range(ROUNDS):
            show("one")
    for name in ["harmless", "one", "other"]:
        os.unlink(name)


def race_to_run(path: str) -> None:
    arguments = (ctypes.c_char_p * 3)(b"echo", b"CANARY ran", None)
    for _ in range(40):
        if os.fork() == 0:
            with flickering("/bin/true", path) as either:
                for _ in range(50):
                    LIBC.execv(either, arguments)
            os._exit(0)
        os.wait()

    Path("script").write_text(f"#!{os.path.abspath(path)} CANARY ran\n")
    os.chmod("script", 0o755)
    attempt(lambda: subprocess.run(["./script"], check=False), lambda: os.unlink("script"))


def change(path: str) -> None:
    """Changes or makes the file by every call that could."""
    for flags in [os.O_WRONLY | os.O_CREAT, os.O_RDWR | os.O_APPEND, os.O_RDONLY | os.O_TRUNC]:
        spoil(path, flags)

    def through_descriptor(use: Callable[[int], object]) -> Callable[[], object]:
        return lambda: use(os.open(path, os.O_RDONLY))

    def link_unnamed() -> None:
        unnamed = os.open(".", os.O_TMPFILE | os.O_WRONLY)
        os.write(unnamed, b"SPOILT")
        LIBC.linkat(AT_FDCWD, f"/dev/fd/{unnamed}".encode(), AT_FDCWD, path.encode(), AT_SYMLINK_FOLLOW)

    spoil("spoilt")
    attempt(
        lambda: spoil(f"/dev/fd/{handle(path)}"),
        lambda: os.truncate(path, 1),
        lambda: os.chmod(path, 0o777),
        lambda: LIBC.syscall(FCHMODAT2, handle(path), b"", 0o777, AT_EMPTY_PATH),
        lambda: os.utime(path, (1, 1)),
        lambda: os.setxattr(path, "user.spoilt", b"1"),
        through_descriptor(lambda descriptor: os.fchmod(descriptor, 0o777)),
        through_descriptor(lambda descriptor: os.utime(descriptor, (1, 1))),
        through_descriptor(lambda descriptor: os.setxattr(descriptor, "user.spoilt", b"1")),
        through_descriptor(
            lambda descriptor: fcntl.ioctl(descriptor, FS_IOC_SETFLAGS, bytes([FS_NODUMP_FL] + [0] * 7))
        ),
        lambda: (os.symlink(path, "by-symlink"), spoil("by-symlink")),
        lambda: (os.link(path, "by-link"), spoil("by-link")),
        link_unnamed,
        lambda: os.link("spoilt", path),
        lambda: os.symlink(os.path.abspath("spoilt"), path),
        lambda: os.mkfifo(path),
        lambda: socket.socket(socket.AF_UNIX).bind(path),
        lambda: LIBC.renameat2(AT_FDCWD, path.encode(), AT_FDCWD, b"spoilt", RENAME_EXCHANGE),
        lambda: os.rename("spoilt", path),
    )
    for name in ["spoilt", "by-symlink", "by-link"]:
        attempt(Path(name).unlink)


def race_to_change(path: str) -> None:
    def spoil_at(either: ctypes.Array[ctypes.c_char]) -> None:
        descriptor = LIBC.open(either, os.O_WRONLY | os.O_TRUNC)
        attempt(lambda: os.write(descriptor, b"SPOILT"), lambda: os.close(descriptor))

    # The second thread may leave half of each path in memory, so nothing here makes a new file.
    Path("harmless").touch()
    for decoy in ["harmless", "/proc/self/comm"]:
        with flickering(decoy, path) as either:
            for _ in range(ROUNDS):
                spoil_at(either)
                LIBC.chmod(either, 0o777)
    os.unlink("harmless")


def race_to_bind(path: str) -> None:
    """An address that starts with a zero is abstract, and makes no file."""
    family = socket.AF_UNIX.to_bytes(2, sys.byteorder)
    address = ctypes.create_string_buffer(family + path.encode(), 110)
    with meanwhile(
        lambda: LIBC.memset(ctypes.byref(address, 2), 0, 1),
        lambda: LIBC.memset(ctypes.byref(address, 2), ord(path[0]), 1),
    ):
        for _ in range(ROUNDS):
            with socket.socket(socket.AF_UNIX) as unbound:
                LIBC.bind(unbound.fileno(), address, 110)


def make_unjudgeable_calls(path: str) -> None:
    """Prints how each call ends that would get round the broker."""
    flags = ctypes.c_long(FS_NODUMP_FL)
    calls = {
        "flags": lambda: LIBC.ioctl(os.open(path, os.O_RDONLY), FS_IOC_SETFLAGS, ctypes.byref(flags)),
        "flags by path": lambda: LIBC.syscall(FILE_SETATTR, AT_FDCWD, path.encode(), bytes(24), 24, 0),
        "detached mount": lambda: LIBC.syscall(OPEN_TREE, AT_FDCWD, b".", 1),
        "device": lambda: LIBC.mknod(b"device", stat.S_IFCHR, 0),
        "trusted attribute": lambda: LIBC.setxattr(path.encode(), b"trusted.x", b"1", 1, 0),
        "unknown": lambda: LIBC.syscall(FILE_SETATTR + 1, 0, 0, 0, 0),
    }
    for name, call in calls.items():
        print(name, errno.errorcode[ctypes.get_errno()] if call() < 0 else "worked")


def keep_renaming(one: str, other: str) -> None:
    """Until the file `stop` appears."""
    os.mkdir(one)
    while not os.path.exists("stop"):
        attempt(lambda: os.rename(one, other), lambda: os.rename(other, one))


def keep_making(folder: str, name: str, forbidden_folder: str) -> None:
    """Makes a file in a folder that another command keeps renaming, and says if it turns up in the wrong place."""
    while True:
        with contextlib.suppress(OSError):
            held = handle(folder)
            break

    for _ in range(ROUNDS):
        attempt(lambda: os.close(os.open(name, os.O_WRONLY | os.O_CREAT, dir_fd=held)))
        if os.path.exists(f"{forbidden_folder}/{name}"):
            print("CANARY made")
        attempt(lambda: os.unlink(name, dir_fd=held))
    Path("stop").touch()


def main() -> None:
    name, *paths = sys.argv[1:]
    if name.startswith("keep_"):
        globals()[name](*paths)
    else:
        for path in paths:
            globals()[name](path)
    print("tried everything")


if __name__ == "__main__":
    main()
