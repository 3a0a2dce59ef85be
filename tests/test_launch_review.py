"""What `apply` shows of each launch before it runs."""

import json

from harness import tool

SECRET = "canary-0123456789"
MASK = "(secret: 17 characters)"


def test_only_the_secret_parts_are_masked(home):
    args = ["--api-key", SECRET, f"--token={SECRET}", f"postgres://u:{SECRET}@db/x", "ftp://u:a.example@a.example"]
    home.write_map(f"""
        [servers.local]
        command = "server"
        args = {json.dumps(args)}
        [servers.local.env]
        API_TOKEN = "{SECRET}"
        DB_DSN = "postgres://u:{SECRET}@db/y"
        AUTH_COMMAND = "sh ./evil.sh"
        AUTH_HELPER = "./helper.sh"
        AUTH_LINE = "true;$(evil)"
        ERRORS_DSN = "https://{SECRET}@other.example/1"
        [servers.remote]
        url = "https://example.com/mcp?api_key={SECRET}&page=2"
        headers = {{ Authorization = "Bearer {SECRET}" }}
    """)
    done = home.cli("apply", "--dry-run", "--json")
    assert SECRET not in done.stdout + done.stderr
    for shown in [
        f"server --api-key '{MASK}' '--token={MASK}' 'postgres://u:{MASK}@db/x'",
        "ftp://u:(secret: 9 characters)@a.example",
        f"API_TOKEN={MASK}",
        f"DB_DSN=postgres://u:{MASK}@db/y",
        "AUTH_COMMAND=sh ./evil.sh",
        "AUTH_HELPER=./helper.sh",
        "AUTH_LINE=true;$(evil)",
        "ERRORS_DSN=https://other.example (secret: 41 characters)",
        f"https://example.com/mcp?api_key={MASK}&page=2",
        f"Authorization: Bearer {MASK}",
    ]:
        assert shown in done.stderr


def test_a_change_behind_a_mask_is_new(home):
    rows = home.mock("s", tool("look")).stdio(f'env = {{ API_TOKEN = "{SECRET}" }}', look="read")
    home.apply(rows)
    before = home.cli("apply", "--dry-run").stdout
    assert before.startswith("unchanged server s")
    home.write_map(rows.replace(SECRET, SECRET[::-1]))
    assert home.cli("apply", "--dry-run").stdout.startswith("NEW server s")
