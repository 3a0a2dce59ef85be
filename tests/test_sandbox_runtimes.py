"""Servers start in the sandbox with no setting, however they are installed, and the data beside them stays out."""

import io
import json
import subprocess
import sys
import tarfile
import zipfile

import pytest
from probe import NO_NAMESPACES, NODE_PROBE, PYTHON_PROBE, Probe, Site, plant, strings

with_or_without_namespaces = pytest.mark.parametrize("under", [[], NO_NAMESPACES], ids=["namespaces", "landlock"])
MANIFEST = {"name": "probe-server", "version": "1.0.0", "bin": {"probe-server": "probe.js"}}
WHEEL = "probe_server-1.0-py3-none-any.whl"


def program(path, content):
    plant(path, content).chmod(0o755)
    return path


def tarball():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, data in [("package.json", json.dumps(MANIFEST).encode()), ("probe.js", NODE_PROBE.read_bytes())]:
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def wheel():
    buffer, info = io.BytesIO(), "probe_server-1.0.dist-info"
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.write(PYTHON_PROBE, "probe.py")
        archive.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: probe-server\nVersion: 1.0\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/entry_points.txt", "[console_scripts]\nprobe-server = probe:main\n")
        archive.writestr(f"{info}/RECORD", "")
    return buffer.getvalue()


def test_a_loose_script_gets_its_modules_but_not_the_data_beside_it(home):
    folder = home.user / "Downloads"
    plant(folder / "helper.py", PYTHON_PROBE.read_text())
    script, settings = plant(folder / "server.py", "import helper; helper.main()"), plant(folder / "a.ini", "given")
    private = [plant(folder / "tax.pdf"), plant(folder / "data/a.txt")]
    probe = Probe(home, launch=["python3", script, f"--settings={settings}", folder / "data"])
    assert probe.can(f"cat {settings}") == "given"
    for path in private:
        probe.cannot(f"cat {path}")


def test_a_data_folder_named_like_an_interpreter_opens_nothing(home):
    files = [plant(home.user / name / "a.txt") for name in ("python", "other")]
    server = program(home.root / "server", f"#!{sys.executable} -S\n{PYTHON_PROBE.read_text()}")
    probe = Probe(home, launch=[server, *(file.parent for file in files)])
    for file in files:
        probe.cannot(f"cat {file}")


def test_a_script_gets_its_package_and_the_modules_above_it(home):
    package = home.user / "code/packages/server"
    plant(package / "package.json", "{}")
    plant(package / "assets/name.json", '"dependency"')
    plant(home.user / "code/node_modules/dependency/index.js", NODE_PROBE.read_text())
    program(package / "dist/main.js", "#!/usr/bin/env node\nrequire(require('../assets/name.json'))")
    (home.user / "link").symlink_to(package / "dist/main.js")
    Probe(home, launch=[home.user / "link"]).cannot(f"cat {plant(home.user / 'code/other/a.txt')}")


def test_a_package_that_holds_the_scope_is_not_shared_whole(home):
    plant(home.project / "package.json", "{}")
    script, private = plant(home.project / "server.js", NODE_PROBE.read_text()), plant(home.project / "secrets.txt")
    plant(home.project / "data/a.txt", "hello")
    probe = Probe(home, 'scope.paths = ["~/project/data"]', launch=["node", script.name, "."])
    assert probe.can("cat data/a.txt") == "hello"
    probe.cannot(f"cat {private}")


def test_a_wrapper_leads_to_a_venv_and_its_editable_install(home):
    venv = home.user / "my envs/server"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    source = plant(home.user / "code/src/probe.py", PYTHON_PROBE.read_text()).parent
    plant(next(venv.glob("lib/*/site-packages")) / "probe.pth", f"{source}\n")
    wrapper = program(home.user / "start.sh", f'#!/bin/sh\nexec "{venv}/bin/python" -m probe\n')
    Probe(home, launch=[wrapper], env={"PATH": "/usr/bin:/bin"}).can("true")


def test_a_shell_line_finds_a_module_in_the_working_directory(home):
    plant(home.project / "server/__main__.py", PYTHON_PROBE.read_text())
    asset, private = plant(home.project / "server/page.html"), plant(home.project / "secrets.txt")
    probe = Probe(home, launch=["sh", "-c", "exec python3 -m server"])
    probe.can(f"cat {asset}")
    probe.cannot(f"cat {private}")


@with_or_without_namespaces
def test_npx_fetches_from_the_users_registry(home, under):
    registry = Site(home)
    release = MANIFEST | {"dist": {"tarball": f"{registry.url}/probe.tgz"}}
    listing = {"name": "probe-server", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": release}}
    registry.pages = {"/probe-server": json.dumps(listing).encode(), "/probe.tgz": tarball()}
    # As an editor on Windows saves it.
    plant(home.user / ".npmrc", f"\ufeffregistry = {registry.url}/\r\n//{registry.host}/:_authToken=CANARY\r\n")
    probe = Probe(home, launch=["npx", "-y", "probe-server"], under=under)
    assert "CANARY" not in probe.can('cat "$npm_config_userconfig"')
    assert "/probe.tgz" in registry.requests and not (home.user / ".npm").exists()


@with_or_without_namespaces
def test_uvx_fetches_from_the_users_registry(home, under):
    registry = Site(home, {"/probe-server/": f'<a href="/{WHEEL}">{WHEEL}</a>'.encode(), f"/{WHEEL}": wheel()})
    plant(home.user / ".config/uv/uv.toml", f'[[index]]\nurl = "http://me:CANARY@{registry.host}"\ndefault = true\n')
    probe = Probe(home, launch=["uvx", "probe-server"], under=under)
    assert "CANARY" not in probe.can('cat "$UV_CONFIG_FILE"')
    assert f"/{WHEEL}" in registry.requests and not (home.user / ".cache").exists()


@pytest.mark.parametrize(
    "launcher, name, build",
    [(["npx", "--offline", "-y", "--package"], "probe.tgz", tarball), (["uvx", "--offline", "--from"], WHEEL, wheel)],
    ids=["npx", "uvx"],
)
def test_a_launcher_runs_a_local_file_for_a_read_only_home(home, launcher, name, build):
    (home.root / name).write_bytes(build())
    Probe(home, f"scope.paths = {strings(home.user)}", launch=[*launcher, home.root / name, "probe-server"]).can("true")


def test_uv_runs_a_project_that_it_cannot_write(home):
    project = home.user / "code/server"
    plant(project / "pyproject.toml", '[project]\nname = "server"\nversion = "1"\n')
    plant(project / "main.py", PYTHON_PROBE.read_text())
    subprocess.run(["uv", "sync", "--offline"], cwd=project, env=home.env, check=True)
    Probe(home, launch=["uv", "--offline", "--directory", project, "run", "main.py"]).cannot("touch new")
