"""Everything about a folder's content that a change could alter, and the programs that try to."""

import os
import shutil
import stat
from pathlib import Path

PROGRAMS = ["misbehave.py", "operations.py", "ordinary.py", "probe.py", "supervised.py"]

# Debian's own, which every sandbox can see.
PYTHON = "/usr/bin/python3 -I"


def install_programs(folder: Path) -> Path:
    """Copies the test programs to where a sandbox can read them."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in PROGRAMS:
        shutil.copy(Path(__file__).with_name(name), folder)
    return folder


def snapshot(top: Path, times: bool = False) -> dict[str, dict[str, object]]:
    """By relative path. With `times`, it also has when each file was modified."""
    paths = [Path(folder, name) for folder, folders, files in os.walk(top) for name in folders + files]
    first_names: dict[int, str] = {}
    entries = {}

    for path in sorted(paths):
        name, status = str(path.relative_to(top)), path.lstat()
        attributes = os.listxattr(path, follow_symlinks=False)
        entry: dict[str, object] = {
            "mode": stat.filemode(status.st_mode),
            "owner": (status.st_uid, status.st_gid),
            "attributes": {key: os.getxattr(path, key, follow_symlinks=False) for key in attributes},
        }
        if stat.S_ISLNK(status.st_mode):
            entry["target"] = os.readlink(path)
        if stat.S_ISREG(status.st_mode):
            entry["content"] = path.read_bytes()
            entry["same_file_as"] = first_names.setdefault(status.st_ino, name)
            entry["modified"] = status.st_mtime_ns if times else None
        entries[name] = entry

    return entries
