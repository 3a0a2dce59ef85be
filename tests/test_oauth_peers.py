"""OAuth against others' implementations: the official clients, a real provider and the conformance suite."""

import json
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from harness import BINARY, PEERS, ROOT, free_port, peer, tool
from harness.agents import isolated
from harness.authority import Authority
from harness.browser import sign_in
from harness.oauth import OAuthClient, Visitor, fetch, log_in

HARNESS = ROOT / "tests/harness"
CLIENTS = {
    "typescript": ["node", HARNESS / "oauth_sdk_client.mjs", PEERS],
    "python": [sys.executable, "-P", HARNESS / "oauth_sdk_client.py"],
}


def start(home, *command):
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, env=home.env)
    home.cleanups.append(lambda: (process.kill(), process.wait()))
    return process


def issuer_of(gateway):
    return fetch(f"{gateway.url}/.well-known/oauth-authorization-server").json["issuer"]


@pytest.mark.parametrize("client", CLIENTS)
def test_an_official_client_connects_and_steps_up_through_a_real_provider(home, page, client):
    port, notes = free_port(), home.mock("notes", tool("look"), tool("write"))
    home.add_owner()
    home.signed("secret", "set", "oidc", more="the provider's secret")
    settings = f"""
        [oauth.provider]
        issuer = "http://127.0.0.1:{port}"
        client_id = "byleave"
        client_secret = "${{secret:oidc}}"
        admit_groups = ["staff"]
        [roles.staff]
        tools = ["mcp__notes"]
        groups = ["staff"]
    """
    home.apply(settings, notes.stdio(look="read", write='{ effect = "write", mode = "allow" }'))
    gateway = home.serve()
    provider = start(home, "node", HARNESS / "oidc_provider.mjs", PEERS, port, f"{issuer_of(gateway)}/oidc/callback")
    assert "ready\n" in provider.stdout
    lines = map(json.loads, start(home, *CLIENTS[client], f"{gateway.url}/mcp/notes").stdout)

    page.goto(next(lines)["open"])
    page.get_by_role("link", name="Sign in with your organisation").click()
    page.locator("[name=login]").fill("sam")
    page.locator("[name=password]").fill("any")
    page.get_by_role("button", name="Sign-in").click()
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_label("notes:write")).not_to_be_checked()
    page.get_by_role("button", name="Allow").click()
    assert not next(lines)["result"].get("isError")

    step_up = next(lines)["open"]
    assert len(notes.calls()) == 1
    page = page.context.new_page()
    page.goto(step_up)
    expect(page.get_by_label("notes:write")).to_be_checked()
    page.get_by_role("button", name="Allow").click()
    assert not next(lines)["result"].get("isError") and notes.calls("write") == [{}]
    assert {call["person"] for call in home.log()} == {"sam@example.com"}


def test_a_person_signs_in_to_a_server_from_the_inbox(home, page):
    wiki = Authority(home, home.mock("wiki", tool("look")))
    home.apply(wiki.door(look="read"), code=None)
    log_in(home, "wiki")
    home.apply()
    page.goto(f"{issuer_of(home.serve())}/servers")
    sign_in(page)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_text("not signed in")).to_be_visible()
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_text("signed in", exact=True)).to_be_visible()
    assert not home.run("wiki").call("look").get("isError") and len(wiki.token_requests) == 2


def test_the_conformance_suite_passes_byleave_as_an_authorization_server(home):
    home.apply(home.mock("notes", tool("look")).stdio(look="read"))
    issuer, port = issuer_of(home.serve()), free_port()
    client = OAuthClient(issuer, redirect=f"http://127.0.0.1:{port}/callback")
    flags = ["--url", issuer, "--client-id", client.id, "--port", port, "--resource", f"{issuer}/mcp"]
    suite, output = start(home, peer("conformance"), "authorization", *flags), ""
    for line in suite.stdout:
        output += line
        if line.startswith(f"{issuer}/authorize"):
            fetch(Visitor(issuer).allow(line.strip()))
    assert suite.wait() == 0 and re.search(r"Total: [2-9] passed, 0 failed", output), output


def test_the_conformance_suite_passes_byleave_as_a_client(home):
    driver = f"{sys.executable} -m harness.conformance_client"
    command = [
        peer("conformance"),
        "client",
        "--command",
        driver,
        "--requirements",
        "2026-07-28",
        "--timeout",
        "240000",
    ]
    env = home.env | {"PYTHONPATH": str(ROOT / "tests"), "BYLEAVE_BINARY": BINARY}
    # Its servers listen on every interface.
    done = subprocess.run(isolated(*command), env=env, cwd=home.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:]
