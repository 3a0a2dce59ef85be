"""The manual's maps load, its commands exist, and its links and tests are real."""

import re
import shlex
import subprocess

import pytest

from harness import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "SECURITY.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    for block in blocks(page, "sh"):
        for line in block.replace("\\\n", " ").splitlines():
            if found := re.search(r"(?:^|\| |\w+=\S+ )byleave (.*?)(?: [|>&<#].*)?$", line):
                yield shlex.split(found[1])


@each_page
def test_maps_load(home, page):
    for block in blocks(page, "toml"):
        for included in re.findall(r'"([^"]+\.json)"', "".join(re.findall(r"^include = .*", block, re.MULTILINE))):
            path = home.folder / included.replace("~", str(home.user))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("{}")
        home.write_map(block)
        home.cli("apply", "--dry-run")


@each_page
def test_commands_are_understood(home, page):
    for words in commands(page):
        # Asking for help, last, makes the real parser read every word before it and run nothing.
        home.cli(*words, "--help")


@each_page
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_the_tests_that_hold_the_promises_exist():
    named = re.findall(r"^- `(\S+)`: `(\w+)`", (ROOT / "docs/security.md").read_text(), re.MULTILINE)
    assert len(named) >= 9
    for file, test in named:
        assert re.search(rf"(def|fn) {test}\(", (ROOT / file).read_text()), f"{file} has no {test}"


def test_the_getting_started_commands_run(home):
    page = ROOT / "docs/getting-started.md"
    # The real server, without the fetch that `npx` would make.
    home.apply(
        blocks(page, "toml")[0]
        .replace('"npx"', '"mcp-server-filesystem"')
        .replace('"-y", "@modelcontextprotocol/server-filesystem", ', "")
    )
    for words in commands(page):
        if words[0] in ("map", "explain", "log", "check") or "--undo" in words:
            done = home.cli(*words, code=None)
            assert done.returncode < 2, subprocess.list2cmdline(words) + done.stderr
