"""After `init --yes`, a real server lists the same tools and gives the same answer as it does directly."""

import json
import os
import subprocess
import sys
import tomllib

import pytest

from harness import BINARY, ROOT
from harness.agents import isolated
from harness.real_server import LAUNCHES

CASES = tomllib.loads(LAUNCHES.read_text())
# A guessed row asks, and so does a host that is not in scope yet.
ASKING = {"everything", "fetch"}
# Fetching takes each server several times as long, so the others run as they are installed, unless FETCH_ALL is set.
FETCHABLE = {name for name, case in CASES.items() if "fetched" in case}
FETCHED = FETCHABLE if os.environ.get("FETCH_ALL") else {"sequential-thinking", "time"}


@pytest.mark.parametrize("name", CASES)
def test_a_real_server_works_as_before(name, tmp_path):
    way = "fetched" if name in FETCHED else "installed"
    case = CASES[name]
    command = isolated(sys.executable, "-m", "harness.real_server", name, way, tmp_path)
    env = {"PATH": os.environ["PATH"], "BYLEAVE_BINARY": BINARY}
    seen = json.loads(subprocess.check_output(command, env=env, cwd=ROOT / "tests", stdin=subprocess.DEVNULL))
    direct, routed, keys = seen["direct"], seen["routed"], seen["keys"]

    assert direct["tools"]
    assert routed["tools"] == [tool for tool in direct["tools"] if tool not in case.get("hidden", [])]
    assert keys.get("sandbox", True) == case.get("sandbox", True)

    guessed = [tool for tool, row in keys["tools"].items() if row.get("drafted")]
    assert sorted(guessed) == ([] if case.get("map", name) else direct["tools"])

    if "call" in case:
        assert case["shows"] in json.dumps(direct["answer"]) and not direct["failed"]
        assert routed["answer"] == direct["answer"] and not routed["failed"]
        assert routed["asked"] == (name in ASKING)
