"""The wheel and the npm packages, installed outside the checkout; completions and manual pages."""

import json
import os
import re
import subprocess
import sys
import tarfile

import pytest

from harness import BINARY, ROOT, peer


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    pack = [sys.executable, ROOT / "packaging/pack.py", BINARY, "--out", folder, "--compression", "0"]
    workflow = {"GITHUB_SERVER_URL": "https://github.com", "GITHUB_REPOSITORY": "acme/byleave"}
    subprocess.run(pack, env=os.environ | workflow, check=True)
    return folder


def shell(home, *command, code=0):
    options = {"env": home.env, "cwd": home.project, "stdin": subprocess.DEVNULL}
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == code, done.stdout + done.stderr
    return done


def test_the_demo_runs_from_the_wheel(home, dist):
    (wheel,) = dist.glob("*.whl")
    uvx = [peer("uvx"), "--offline", "--python", sys.executable, "--from", wheel, "byleave"]
    assert "approve" in shell(home, *uvx, "demo").stdout


def test_the_demo_runs_from_the_npm_packages(home, dist):
    (home.project / "package.json").write_text("{}")
    install, npx = [peer("npm"), "install", "--offline", "--no-audit"], [peer("npx"), "--offline", "byleave"]
    shell(home, *install, *dist.glob("byleave-[0-9]*.tgz"))
    assert "is not installed" in shell(home, *npx, "demo", code=2).stderr

    shell(home, *install, *dist.glob("*.tgz"))
    assert "approve" in shell(home, *npx, "demo").stdout
    # Older versions of Node cannot replace their own process.
    launch = "delete process.execve; process.argv.splice(1, 0, 'byleave'); require('byleave/launcher.js')"
    assert "no-such-command" in shell(home, peer("node"), "-e", launch, "no-such-command", code=2).stderr


def test_the_manuals_npm_lines_work_as_they_are_written(home, dist):
    (home.project / "dist").symlink_to(dist)
    home.env |= {"npm_config_offline": "true", "npm_config_audit": "false", "npm_config_prefix": str(home.user)}
    locally, globally = re.findall(r"`(npm install [^`]*)`", (ROOT / "docs/install.md").read_text())

    shell(home, "sh", "-c", f"{locally} && npx byleave --version")
    shell(home, "sh", "-c", f"{globally} && ~/bin/byleave --version")


def test_the_launcher_passes_the_environment_on(home, dist):
    (home.project / "package.json").write_text("{}")
    shell(home, peer("npm"), "install", "--offline", "--no-audit", *dist.glob("*.tgz"))
    home.env["BYLEAVE_HOME"] = str(home.root / "chosen")

    # As in Node 22.17 and 24.4, which pass on nothing unless they are given it.
    forgetful = "const run = process.execve; process.execve = (file, args, env = {}) => run(file, args, env)"
    launch = f"{forgetful}; process.argv.splice(1, 0, 'byleave'); require('byleave/launcher.js')"
    assert str(home.root / "chosen") in shell(home, peer("node"), "-e", launch, "apply", code=2).stderr


def test_npm_packages_name_the_workflows_repository(dist):
    repositories = []
    for package in dist.glob("*.tgz"):
        with tarfile.open(package) as archive:
            repositories.append(json.load(archive.extractfile("package/package.json"))["repository"])

    assert repositories == [{"type": "git", "url": "git+https://github.com/acme/byleave.git"}] * 2


def test_bash_completes_a_command(home):
    script = home.cli("completions", "bash").stdout
    complete = 'COMP_WORDS=(byleave appr); COMP_CWORD=1; _byleave byleave appr byleave; echo "${COMPREPLY[@]}"'
    (home.project / "complete.bash").write_text(f"{script}\n{complete}")
    assert shell(home, "bash", "complete.bash").stdout == "approve\n"


def test_every_command_has_a_manual_page(home):
    assert "byleave\\-apply(1)" in home.cli("manual").stdout
    home.cli("manual", "--into", "man/man1")
    assert "\\-\\-passphrase\\-stdin" in (home.project / "man/man1/byleave-apply.1").read_text()
    assert (home.project / "man/man1/byleave-log-verify.1").exists()
