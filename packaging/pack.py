#!/usr/bin/env python3
"""Packs a built byleave binary as a wheel and as npm packages. It compiles nothing and needs only Python 3.11."""

import argparse
import base64
import gzip
import hashlib
import io
import json
import os
import platform
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = tomllib.loads((ROOT / "Cargo.toml").read_text(encoding="utf-8"))["workspace"]["package"]
VERSION, LICENSE = PACKAGE["version"], PACKAGE["license"]
SUMMARY = "A permissions gateway for the Model Context Protocol"


class Target(NamedTuple):
    os: str
    cpu: str
    wheel_tags: str


# A musl build is static, and so runs on every Linux. A glibc build promises only the machine that built it.
TARGETS = {
    "x86_64-unknown-linux-musl": Target("linux", "x64", "manylinux_2_17_x86_64.musllinux_1_1_x86_64"),
    "aarch64-unknown-linux-musl": Target("linux", "arm64", "manylinux_2_17_aarch64.musllinux_1_1_aarch64"),
    "x86_64-unknown-linux-gnu": Target("linux", "x64", "linux_x86_64"),
    "aarch64-unknown-linux-gnu": Target("linux", "arm64", "linux_aarch64"),
    "x86_64-apple-darwin": Target("darwin", "x64", "macosx_10_12_x86_64"),
    "aarch64-apple-darwin": Target("darwin", "arm64", "macosx_11_0_arm64"),
    "x86_64-pc-windows-msvc": Target("win32", "x64", "win_amd64"),
}


class File(NamedTuple):
    name: str
    data: bytes
    mode: int = 0o644


def this_machine() -> str:
    cpu = {"amd64": "x86_64", "arm64": "aarch64"}.get(platform.machine().lower(), platform.machine())
    system = {"darwin": "apple-darwin", "win32": "pc-windows-msvc"}.get(sys.platform, "unknown-linux-gnu")
    return f"{cpu}-{system}"


def licences(folder: str = "") -> list[File]:
    return [File(folder + path.name, path.read_bytes()) for path in sorted(ROOT.glob("LICENSE-*"))]


def write_wheel(binary: File, target: Target, readme: bytes, out: Path, level: int) -> Path:
    name = f"byleave-{VERSION}"
    metadata = (
        f"Metadata-Version: 2.4\nName: byleave\nVersion: {VERSION}\nSummary: {SUMMARY}\n"
        f"License-Expression: {LICENSE}\nDescription-Content-Type: text/markdown\n\n"
    )
    tags = "".join(f"Tag: py3-none-{tag}\n" for tag in target.wheel_tags.split("."))
    files = [
        binary._replace(name=f"{name}.data/scripts/{binary.name}"),
        File(f"{name}.dist-info/METADATA", metadata.encode() + readme),
        File(
            f"{name}.dist-info/WHEEL", f"Wheel-Version: 1.0\nGenerator: pack\nRoot-Is-Purelib: false\n{tags}".encode()
        ),
        *licences(f"{name}.dist-info/licenses/"),
    ]
    record = f"{name}.dist-info/RECORD"
    files.append(File(record, ("".join(map(record_line, files)) + f"{record},,\n").encode()))

    path = out / f"{name}-py3-none-{target.wheel_tags}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for file in files:
            entry = zipfile.ZipInfo(file.name)
            entry.create_system, entry.external_attr = 3, (0o100000 | file.mode) << 16  # Unix, and a regular file.
            wheel.writestr(entry, file.data, zipfile.ZIP_DEFLATED, level)
    return path


def record_line(file: File) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(file.data).digest()).rstrip(b"=").decode()
    return f"{file.name},sha256={digest},{len(file.data)}\n"


def write_npm_package(name: str, keys: dict[str, object], files: list[File], out: Path, level: int) -> Path:
    manifest = {"name": name, "version": VERSION, "description": SUMMARY, "license": LICENSE, **keys}
    path = out / f"{name}-{VERSION}.tgz"
    with gzip.GzipFile(path, "wb", level, mtime=0) as stream, tarfile.open(fileobj=stream, mode="w") as archive:
        for file in [File("package.json", json.dumps(manifest, indent=2).encode()), *files, *licences()]:
            entry = tarfile.TarInfo(f"package/{file.name}")
            entry.size, entry.mode = len(file.data), file.mode
            archive.addfile(entry, io.BytesIO(file.data))
    return path


def workflow_repository() -> str | None:
    """The repository that a GitHub workflow is running for. npm publishes from one only if the package names it."""
    server, name = os.environ.get("GITHUB_SERVER_URL", "https://github.com"), os.environ.get("GITHUB_REPOSITORY")
    return f"{server}/{name}" if name else None


def npm_repository(address: str | None) -> dict[str, object]:
    if not address:
        return {}
    address = address.removeprefix("git+").rstrip("/").removesuffix(".git")
    return {"repository": {"type": "git", "url": f"git+{address}.git"}}


def npm_name(target: Target) -> str:
    return f"byleave-{target.os}-{target.cpu}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="such as target/dist/byleave")
    parser.add_argument("--target", choices=TARGETS, default=this_machine(), help="what the binary was built for")
    parser.add_argument("--out", type=Path, default=ROOT / "dist", help="the folder to write to (default: dist)")
    parser.add_argument(
        "--repository",
        metavar="URL",
        default=workflow_repository() or PACKAGE.get("repository"),
        help="the source's address, for the npm packages (default: the GitHub workflow's, or Cargo.toml's)",
    )
    parser.add_argument("--compression", type=int, choices=range(10), default=9, metavar="0-9")
    options = parser.parse_args()
    if not options.binary.is_file():
        parser.error(f"{options.binary} is not a file; build it with `cargo build --profile dist`")
    if options.target not in TARGETS:
        parser.error(f"there is no package for {options.target}; install with cargo instead")

    target, out, level = TARGETS[options.target], options.out, options.compression
    out.mkdir(parents=True, exist_ok=True)
    binary = File("byleave.exe" if target.os == "win32" else "byleave", options.binary.read_bytes(), 0o755)
    readme = File("README.md", (ROOT / "README.md").read_bytes())
    launcher = File("launcher.js", (ROOT / "packaging/launcher.js").read_bytes(), 0o755)
    repository = npm_repository(options.repository)
    platform_keys = {**repository, "os": [target.os], "cpu": [target.cpu]}
    launcher_keys: dict[str, object] = {
        **repository,
        "bin": {"byleave": launcher.name},
        "engines": {"node": ">=18"},
        "optionalDependencies": {npm_name(each): VERSION for each in TARGETS.values()},
    }
    print(write_wheel(binary, target, readme.data, out, level))
    print(write_npm_package(npm_name(target), platform_keys, [binary], out, level))
    print(write_npm_package("byleave", launcher_keys, [launcher, readme], out, level))


if __name__ == "__main__":
    main()
