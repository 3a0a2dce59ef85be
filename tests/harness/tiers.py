"""The quick tier: the end-to-end tests that `tests/run --quick` runs, with only the binary and Python.

A test is in it if its file is listed here, unless it is marked `full` or takes a fixture that starts a peer.
A quick test is kept from the peers in the full run too, so that it cannot come to depend on what is installed.
"""

import os
import sys

import pytest

from . import home

QUICK_FILES = {
    "test_architecture.py",
    "test_asking.py",
    "test_binding.py",
    "test_cancelling.py",
    "test_docs.py",
    "test_durability.py",
    "test_embedded.py",
    "test_examples.py",
    "test_hook.py",
    "test_http.py",
    "test_init.py",
    "test_init_entries.py",
    "test_interruptions.py",
    "test_levels.py",
    "test_log.py",
    "test_map_commands.py",
    "test_map_hooks.py",
    "test_migration.py",
    "test_offers.py",
    "test_other_methods.py",
    "test_pairing.py",
    "test_passing_faults.py",
    "test_people.py",
    "test_plans.py",
    "test_rates.py",
    "test_redaction.py",
    "test_reloading.py",
    "test_repeats.py",
    "test_replicas.py",
    "test_reserved_keys.py",
    "test_sanitising.py",
    "test_stdio.py",
    "test_tampering.py",
    "test_undo.py",
    "test_void_approvals.py",
}
PEER_FIXTURES = {"browser", "postgres"}
QUICK_PROGRAMS = {home.BINARY, home.EMBEDDED_EXAMPLE, "cargo", sys.executable, "sh", "/bin/sh"}


def is_quick(item):
    if item.path.name not in QUICK_FILES or item.get_closest_marker("full"):
        return False

    return PEER_FIXTURES.isdisjoint(item.fixturenames)


def check_program(event, arguments):
    """Python calls this for each audited event, among them the start of any process."""
    if event != "subprocess.Popen":
        return

    program = os.fsdecode(arguments[0])
    if program not in QUICK_PROGRAMS:
        home.refuse_in_quick_test(program)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run only the tests that need no peer and little time")


def pytest_configure():
    for name in QUICK_FILES:
        if not (home.ROOT / "tests" / name).exists():
            raise pytest.UsageError(f"tests/harness/tiers.py lists {name}, which does not exist")

    sys.addaudithook(check_program)


def pytest_ignore_collect(collection_path, config):
    """The other files are not even imported, since they may import packages that the quick tier does not install."""
    if config.getoption("quick") and collection_path.match("test_*.py") and collection_path.name not in QUICK_FILES:
        return True

    return None


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if not is_quick(item)])
        items[:] = [item for item in items if is_quick(item)]


@pytest.fixture(autouse=True)
def tier(request, monkeypatch):
    """Tells the harness whether the test that is running is in the quick tier."""
    monkeypatch.setattr(home, "in_quick_test", is_quick(request.node))
