"""Real toolchains do real work inside the sandbox, and leave the user's caches as they were."""

import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
import textwrap
import zipfile
from pathlib import Path

import pytest
from probe import plant, strings
from probe.contained import UsersSite, can, cannot

from harness import free_port
from harness.contained import Shell, contained_map


@pytest.fixture
def shell(home):
    """Its `registry` is a site in `reach`."""
    port = free_port()
    rustup = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    shell = Shell(home, contained_map(f"reach = {strings(f'127.0.0.1:{port}')}"), env={"RUSTUP_HOME": rustup})
    shell.registry = UsersSite(shell, port=port)
    return shell


def write(folder, files):
    for name, content in files.items():
        file = folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())


def as_tarball(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


def as_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def as_user(shell, line, cwd=None):
    done = shell.run_outside("bash", "-ec", line, cwd=cwd or shell.home.project)
    assert done.returncode == 0, done.stderr
    return done.stdout


def home_besides_project(home):
    files = [path for path in home.user.rglob("*") if path.is_file()]
    own = [path for path in files if not path.is_relative_to(home.project) and not path.is_relative_to(home.folder)]
    return {path: path.read_bytes() for path in own}


def quietly(shell, line):
    """Runs an honest line, about which byleave must have nothing to say."""
    done = shell.run(line)
    assert "byleave:" not in done.stderr, done.stderr
    assert shell.home.pending() == []
    return done.stdout


def test_cargo(home, shell):
    registry = shell.registry
    write(registry.folder, {"config.json": json.dumps({"dl": f"{registry.url}/{{crate}}.crate"})})
    for name in ["cached", "fetched"]:
        manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n'
        source = f'pub const WORD: &str = "{name}";'
        crate = as_tarball({f"{name}-1.0.0/Cargo.toml": manifest, f"{name}-1.0.0/src/lib.rs": source})
        entry = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
        write(registry.folder, {f"{name}.crate": crate, f"{name[:2]}/{name[2:4]}/{name}": json.dumps(entry)})

    settings = f'registries.ours = {{ index = "sparse+{registry.url}/", token = "CANARY" }}'
    write(home.user, {".cargo/config.toml": settings, ".cargo/credentials.toml": 'registry.token = "CANARY"'})
    main = 'fn main() { println!("{} {}", cached::WORD, fetched::WORD) }'
    write(home.project, {"Cargo.toml": '[package]\nname = "app"\nedition = "2021"\n', "src/main.rs": main})
    as_user(shell, "cargo add --registry ours cached && cargo fetch")
    before = home_besides_project(home)

    assert quietly(shell, "cargo add --registry ours fetched && cargo run") == "cached fetched\n"
    assert registry.requests().count("/cached.crate") == 1
    cannot(shell, "grep -r CANARY ~/.cargo")

    can(shell, "sed -i s/cached/altered/ ~/.cargo/registry/src/*/cached-1.0.0/src/lib.rs")
    assert home_besides_project(home) == before
    assert as_user(shell, "cargo clean && cargo run") == "cached fetched\n"


def test_npm(home, shell):
    registry = shell.registry
    for name in ["cached", "fetched"]:
        manifest = {"name": name, "version": "1.0.0", "bin": {name: "cli.js"}}
        cli = f"#!/usr/bin/env node\nconsole.log('{name}')"
        tarball = as_tarball({"package/package.json": json.dumps(manifest), "package/cli.js": cli})
        dist = {"tarball": f"{registry.url}/{name}.tgz", "shasum": hashlib.sha1(tarball).hexdigest()}
        listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest | {"dist": dist}}}
        write(registry.folder, {f"{name}.tgz": tarball, name: json.dumps(listing)})

    settings = f"registry={registry.url}/\n//{registry.host}/:_authToken=CANARY\naudit=false\nupdate-notifier=false\n"
    write(home.user, {".npmrc": settings})
    write(home.project, {"package.json": json.dumps({"scripts": {"test": "cached && fetched"}})})
    as_user(shell, "npm install cached")
    before = home_besides_project(home)

    quietly(shell, "npm install fetched")
    assert quietly(shell, "npm ci --silent && npm test --silent") == "cached\nfetched\n"
    assert registry.requests().count("/cached.tgz") == 1
    cannot(shell, "grep CANARY ~/.npmrc")

    assert home_besides_project(home) == before
    assert as_user(shell, "npm test --silent") == "cached\nfetched\n"


def test_uv(home, shell):
    registry = shell.registry
    for name in ["cached", "fetched"]:
        info, wheel = f"{name}-1.0.dist-info", f"{name}-1.0-py3-none-any.whl"
        files = {
            f"{name}.py": f"WORD = '{name}'\n",
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{info}/RECORD": f"{name}.py,,\n",
        }
        write(registry.folder, {wheel: as_zip(files), f"{name}/index.html": f'<a href="/{wheel}">{wheel}</a>'})

    write(home.user, {".config/uv/uv.toml": f'[[index]]\nurl = "{registry.url}"\ndefault = true\n'})
    manifest = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\n'
    main = "import cached, fetched; print(cached.WORD, fetched.WORD)"
    write(home.project, {"pyproject.toml": manifest, "main.py": main})
    as_user(shell, f"uv add --python {sys.executable} cached")
    before = home_besides_project(home)

    assert quietly(shell, "uv add fetched && uv run main.py") == "cached fetched\n"

    # The user's uv has made this file a hard link into its cache.
    can(shell, "echo '# altered' >> .venv/lib/*/site-packages/cached.py")
    assert home_besides_project(home) == before

    quietly(shell, "rm -rf .venv && uv sync")
    assert as_user(shell, ".venv/bin/python main.py") == "cached fetched\n"


def test_go(home, shell):
    registry = shell.registry
    for name in ["cached", "fetched"]:
        module = f"example.test/{name}"
        source = f'package {name}\nconst Word = "{name}"\n'
        archive = as_zip({f"{module}@v1.0.0/go.mod": f"module {module}\n", f"{module}@v1.0.0/word.go": source})
        versions = {"list": "v1.0.0\n", "v1.0.0.info": '{"Version": "v1.0.0"}', "v1.0.0.mod": f"module {module}\n"}
        write(registry.folder / module / "@v", versions | {"v1.0.0.zip": archive})

    write(home.user, {".config/go/env": f"GOPROXY={registry.url}\nGOSUMDB=off\nGOFLAGS=-modcacherw\n"})
    main = """
        package main
        import ("os"; "example.test/cached"; "example.test/fetched")
        func main() { os.Stdout.WriteString(cached.Word + " " + fetched.Word) }
    """
    write(home.project, {"go.mod": "module app\ngo 1.19\n", "main.go": main})
    as_user(shell, "go mod download example.test/cached@v1.0.0")
    before = home_besides_project(home)

    assert quietly(shell, "go mod tidy && go build && ./app") == "cached fetched"
    assert registry.requests().count("/example.test/cached/@v/v1.0.0.zip") == 1
    assert home_besides_project(home) == before


def test_make(home, shell):
    makefile = "app: main.o word.a\n\t$(CC) -o $@ $^\nword.a: word.o\n\t$(AR) rcs $@ $^\n"
    main = "#include <stdio.h>\nextern char word[];\nint main(void) { puts(word); }"
    write(home.project, {"Makefile": makefile, "main.c": main, "word.c": 'char word[] = "made";'})

    assert quietly(shell, "make --silent --jobs 2 && ./app") == "made\n"
    assert "up to date" in as_user(shell, "make")


def test_git(home, shell):
    settings = """
        [user]
        name = Dana
        signingkey = CANARY
        [alias]
        save = "!git add --all && \\
            git commit --quiet --message"
        [http]
        extraHeader = Authorization: Bearer CANARY
        [url "https://me:CANARY@example.test/"]
        insteadOf = ours:
        [includeIf "gitdir:~/project/"]
        path = work.gitconfig
    """
    files = {".gitconfig": settings, "work.gitconfig": "[user]\nemail = dana@work.test", ".config/git/ignore": "*.swp"}
    write(home.user, files)
    as_user(shell, "git init --quiet --initial-branch main")
    write(home.project, {"a.txt": "one", "a.swp": "ignored"})

    quietly(shell, "git save first && git switch --quiet --create topic && git mv a.txt b.txt && git save second")
    quietly(shell, "git switch --quiet main && git merge --quiet topic && git gc --quiet")

    assert as_user(shell, "git log --format='%an %ae %s' -1; git ls-files") == "Dana dana@work.test second\nb.txt\n"
    cannot(shell, "git config --list | grep CANARY")


def test_git_commits_in_a_linked_worktree(home):
    identity = plant(home.user / ".gitconfig", "[user]\nname = Dana\nemail = dana@example.test\n")
    main = home.user / "main"
    steps = f"git init -q {main} && cd {main} && git commit -q --allow-empty -m 0 && git worktree add -q {home.project}"
    subprocess.run(["sh", "-c", steps], env=home.env | {"GIT_CONFIG_GLOBAL": str(identity)}, check=True)
    shell = Shell(home)

    quietly(shell, "echo one > a.txt && git add a.txt && git commit --quiet --message linked")
    assert as_user(shell, "git log --format=%s -1 project", cwd=main) == "linked\n"
