"""Applies seeded random file operations to the working directory, and prints how each one ended.

Usage: operations.py SEED COUNT [NUMBER...]. Two runs on equal trees print the same and leave equal trees.
To narrow down a failure, give the numbers of the only operations to apply.
"""

import ctypes
import errno
import os
import random
import socket
import stat
import sys
from collections.abc import Callable

LIBC = ctypes.CDLL(None, use_errno=True)
AT_FDCWD, AT_SYMLINK_NOFOLLOW, AT_SYMLINK_FOLLOW = -100, 0x100, 0x400
# These calls have one number on every architecture.
OPENAT2, FCHMODAT2, SETXATTRAT, REMOVEXATTRAT = 437, 452, 463, 466
RESOLVE_FLAGS = [0, 2, 4, 8, 16]
NAMES = ["a", "b", "c", "d d", "é"]
FILE_MODES = [0o600, 0o644, 0o755, 0o444, 0o666]
FOLDER_MODES = [0o700, 0o755, 0o777, 0o555]
ATTRIBUTES = ["user.one", "user.two"]
OPEN_FLAGS = [os.O_CREAT, os.O_CREAT, os.O_EXCL, os.O_TRUNC, os.O_APPEND, os.O_NOFOLLOW, os.O_DIRECTORY]


def checked(returned: int) -> int:
    if returned < 0:
        raise OSError(ctypes.get_errno(), "failed")
    return returned


def system_call(number: int, *arguments: object) -> int:
    words = [ctypes.c_long(argument) if isinstance(argument, int) else argument for argument in arguments]
    return checked(LIBC.syscall(ctypes.c_long(number), *words))


class Operations:
    """Each public method is one kind of operation. No path leads out of the working directory."""

    def __init__(self) -> None:
        self.random = random.Random()
        self.top = os.getcwd()
        self.top_descriptor = os.open(".", os.O_RDONLY | os.O_DIRECTORY)
        self.held: list[int] = []
        self.chosen: list[str] = []

    def _plain_path(self) -> str:
        depth = self.random.choice([1, 1, 1, 2, 2, 3])
        return "/".join(self.random.choice(NAMES) for _ in range(depth))

    def _path(self) -> str:
        spelling = self.random.choice(["{}"] * 10 + ["./{}", "{}/", "{}/.", "{top}/{}", "{top}//{}", "fixed/../{}"])
        plain = self._plain_path()
        self.chosen.append(spelling.format(plain, top="TOP"))
        return spelling.format(plain, top=self.top)

    def _base(self) -> int:
        return self.random.choice([AT_FDCWD, self.top_descriptor])

    def _flags(self) -> int:
        flags = self.random.choice([os.O_RDONLY, os.O_WRONLY, os.O_RDWR]) | os.O_NONBLOCK
        for flag in self.random.sample(OPEN_FLAGS, self.random.randrange(3)):
            flags |= flag
        # Kernels differ on this pair.
        return flags & ~os.O_DIRECTORY if flags & os.O_CREAT else flags

    def _mode_for(self, file: str | int) -> int:
        """Its owner can always list a folder and read a file, or no tree could be compared."""
        is_folder = stat.S_ISDIR(os.stat(file).st_mode)
        return self.random.choice(FOLDER_MODES if is_folder else FILE_MODES)

    def _use(self, descriptor: int) -> object:
        """Writes or reads, and sometimes keeps the file open for later."""
        try:
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                return "special"
            if self.random.random() < 0.2:
                self.held.append(os.dup(descriptor))
            if self.random.random() < 0.7:
                return os.write(descriptor, self.random.randbytes(self.random.choice([1, 50, 9000])))
            return os.read(descriptor, 8)
        finally:
            os.close(descriptor)

    def write(self) -> object:
        flags = os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK | self.random.choice([os.O_TRUNC, os.O_APPEND])
        return self._use(os.open(self._path(), flags, self.random.choice(FILE_MODES)))

    def open(self) -> object:
        return self._use(os.open(self._path(), self._flags(), 0o666, dir_fd=self._base()))

    def open_with_options(self) -> object:
        flags = self._flags()
        options = (ctypes.c_uint64 * 3)(flags, 0o640 if flags & os.O_CREAT else 0, self.random.choice(RESOLVE_FLAGS))
        return self._use(system_call(OPENAT2, self._base(), self._plain_path().encode(), options, 24))

    def link_unnamed_file(self) -> None:
        with open(os.open(".", os.O_TMPFILE | os.O_WRONLY, 0o666), "wb", buffering=0) as file:
            file.write(b"before")
            source = f"/proc/self/fd/{file.fileno()}".encode()
            checked(LIBC.linkat(AT_FDCWD, source, AT_FDCWD, self._path().encode(), AT_SYMLINK_FOLLOW))
            file.write(b" and after")
            os.fchmod(file.fileno(), 0o640)

    def close_a_held_file(self) -> None:
        if self.held:
            with open(self.held.pop(0), "wb", buffering=0) as file:
                file.write(b"late")

    def make_folder(self) -> None:
        os.mkdir(self._path(), self.random.choice(FOLDER_MODES[:3]), dir_fd=self._base())

    def make_node(self) -> None:
        os.mknod(self._path(), 0o666 | self.random.choice([stat.S_IFIFO, stat.S_IFREG]))

    def bind(self) -> object:
        path = self._plain_path()
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(path)
            name = listener.getsockname()
        os.unlink(path)
        return name

    def symlink(self) -> None:
        os.symlink(self._plain_path(), self._path(), dir_fd=self._base())

    def link(self) -> None:
        flags = self.random.choice([0, AT_SYMLINK_FOLLOW])
        checked(LIBC.linkat(self._base(), self._path().encode(), self._base(), self._path().encode(), flags))

    def unlink(self) -> None:
        os.unlink(self._path())

    def remove_folder(self) -> None:
        os.rmdir(self._path(), dir_fd=self._base())

    def rename(self) -> None:
        os.rename(self._path(), self._path())

    def rename_with_flags(self) -> None:
        flags = self.random.choice([1, 2, 2, 3])
        checked(LIBC.renameat2(self._base(), self._path().encode(), self._base(), self._path().encode(), flags))

    def truncate(self) -> None:
        os.truncate(self._path(), self.random.choice([0, 3, 20000]))

    def chmod(self) -> None:
        path = self._path()
        if self.random.random() < 0.5:
            os.chmod(path, self._mode_for(path))
        else:
            system_call(FCHMODAT2, self._base(), path.encode(), self._mode_for(path), AT_SYMLINK_NOFOLLOW)

    def chown(self) -> None:
        os.chown(self._path(), os.getuid(), -1, follow_symlinks=self.random.random() < 0.5)

    def set_times(self) -> object:
        path, follow = self._path(), self.random.random() < 0.5
        os.utime(path, ns=(1, self.random.randrange(10**18)), follow_symlinks=follow)
        return os.stat(path, follow_symlinks=follow).st_mtime_ns

    def set_attribute(self) -> None:
        name, value = self.random.choice(ATTRIBUTES), self.random.randbytes(self.random.randrange(5))
        os.setxattr(self._path(), name, value, self.random.choice([0, 0, 1, 2]), follow_symlinks=bool(len(value) % 2))

    def remove_attribute(self) -> None:
        os.removexattr(self._path(), self.random.choice(ATTRIBUTES))

    def change_attribute_at(self) -> None:
        path, name = self._path().encode(), self.random.choice(ATTRIBUTES).encode()
        value = ctypes.create_string_buffer(b"at")
        if self.random.random() < 0.7:
            options = (ctypes.c_uint64 * 2)(ctypes.addressof(value), 2)
            system_call(SETXATTRAT, self._base(), path, 0, name, options, 16)
        else:
            system_call(REMOVEXATTRAT, self._base(), path, 0, name)

    def change_through_descriptor(self) -> None:
        descriptor = os.open(self._path(), self.random.choice([os.O_RDONLY, os.O_RDONLY, os.O_PATH]) | os.O_NONBLOCK)
        try:
            os.fchmod(descriptor, self._mode_for(descriptor))
            os.fchown(descriptor, -1, os.getgid())
            os.utime(descriptor, (5, 6))
            os.setxattr(descriptor, ATTRIBUTES[0], b"by descriptor")
        finally:
            os.close(descriptor)

    def set_umask(self) -> None:
        os.umask(self.random.choice([0o022, 0o077, 0o002]))


def main() -> None:
    seed, count, *only = map(int, sys.argv[1:])
    os.umask(0o022)
    os.makedirs("fixed", exist_ok=True)
    operations = Operations()
    kinds = [name for name in vars(Operations) if not name.startswith("_")]
    kinds += ["write", "write", "make_folder", "make_folder", "rename", "unlink", "unlink"]

    for number in only or range(count):
        operations.random.seed(f"{seed} {number}")
        kind = operations.random.choice(kinds)
        operation: Callable[[], object] = getattr(operations, kind)
        operations.chosen = []
        try:
            outcome = f"ok {operation()}"
        except OSError as error:
            outcome = errno.errorcode[error.errno]
        print(number, kind, operations.chosen, outcome, flush=True)


if __name__ == "__main__":
    main()
