"""The shape of the code: what depends on what."""

import graphlib
import subprocess

import pytest

from harness import ROOT
from harness.imports import import_graph

SERVER_RUNNING_CRATES = {"byleave-sandbox", "byleave-proxy", "byleave-upstream"}


def find_circle(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


@pytest.mark.parametrize("crate", ["gate", "proxy"])
def test_no_files_import_each_other_in_a_circle(crate):
    source = ROOT / "crates" / crate / "src"
    graph = import_graph(source)

    assert set(graph) == {file.relative_to(source).as_posix() for file in source.rglob("*.rs")}
    circle = find_circle(graph)
    assert not circle, " is imported by ".join(circle)


def made_up_crate(folder, last_file):
    """first.rs imports second.rs, which imports nested/last.rs."""
    files = {
        "lib.rs": "mod first; mod second; mod nested; pub use first::First as Renamed; pub use first::*;",
        "first.rs": "use crate::second::Second; pub struct First; pub fn make() {}",
        "second.rs": "use crate::nested::Last; pub struct Second;",
        "nested/mod.rs": "mod last; pub use last::Last; pub(crate) use crate::first::make;",
        "nested/last.rs": f"pub struct Last; {last_file}",
    }
    (folder / "nested").mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    return import_graph(folder)


@pytest.mark.parametrize(
    "way_back",
    [
        "use crate::first::First;",
        "use super::super::first::First;",
        "use crate::{first::{self as other, make}};",
        "use crate::first::*;",
        "use crate::Renamed;",
        "use crate::make;",
        "use super::make;",
        "fn inline() { crate::first::make(); }",
        "fn inline() -> Vec<crate::Renamed> { let quote = '\"'; super::make::<u8>(); }",
        "mod inner { use super::super::make; }",
    ],
)
def test_a_made_up_circle_is_found(tmp_path, way_back):
    circle = find_circle(made_up_crate(tmp_path, way_back))

    assert set(circle) == {"first.rs", "second.rs", "nested/last.rs"}


def test_comments_strings_and_other_crates_are_not_imports(tmp_path):
    harmless = """
        /// See [`crate::first::First`].
        use other::first::First;
        const TEXT: &str = r#"" crate::first::make() "#;
        mod tests { use super::*; }
    """
    graph = made_up_crate(tmp_path, harmless)

    assert graph["nested/last.rs"] == set()
    assert graph["second.rs"] == {"nested/last.rs"}
    assert find_circle(graph) is None


def dependencies(package):
    """The crates that building this package alone compiles."""
    command = ["cargo", "tree", "--frozen", "--package", package, "--edges", "normal,build", "--prefix", "none"]
    tree = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert tree.returncode == 0, tree.stderr
    return {line.split()[0] for line in tree.stdout.splitlines()}


def test_the_gate_brings_neither_the_proxy_nor_passkeys():
    unwanted = SERVER_RUNNING_CRATES | {"webauthn-rs"}

    assert unwanted <= dependencies("byleave")
    assert unwanted.isdisjoint(dependencies("byleave-gate"))


def test_the_embedded_example_brings_neither_the_proxy_nor_the_sandbox():
    crates = dependencies("ledger")

    assert "byleave-gate" in crates
    assert SERVER_RUNNING_CRATES.isdisjoint(crates)
