"""The manual's maps load, and its links and tests are real. test_docs_commands.py runs its commands."""

import re

import pytest

from harness import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "SECURITY.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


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
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_the_tests_that_hold_the_promises_exist():
    named = re.findall(r"^- `(\S+)`: `(\w+)`", (ROOT / "docs/security.md").read_text(), re.MULTILINE)
    assert len(named) >= 9
    for file, test in named:
        assert re.search(rf"(def|fn) {test}\(", (ROOT / file).read_text()), f"{file} has no {test}"
