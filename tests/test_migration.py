"""Opening a store of format 1 that holds every kind of entry.

fixtures/format-1-full is a real BYLEAVE_HOME that version 0.1.0 wrote, with throwaway keys. Its clock was set to the
year 2100, so nothing in it has expired. known.json has the ids and tokens that its clients were given. It must never
be made anew.
"""

import contextlib
import json
import shutil
import sqlite3
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import MODERN, ROOT, decision, format_1, status, text, until
from harness.oauth import OAuthClient, fetch, knock
from harness.postgres import psql
from harness.storage import sql

FIXTURE = ROOT / "tests/fixtures/format-1-full"
KNOWN = json.loads((FIXTURE / "known.json").read_text())
KINDS = {
    *("agent", "person", "guesses", "provider_subject", "passkey", "passkey_answered", "inbox_open", "inbox_session"),
    *("oauth_access", "oauth_voucher", "login", "login_challenge", "login_pending", "secret", "key_witness"),
    *("request", "request-waiting", "request-repeat", "extension", "familiar", "round", "plan-progress", "task"),
    *("doubt", "repeated", "map", "imported", "client-backup", "log checkpoint"),
}
# The stored sign-in to the wiki, and the gateway's own tokens and sessions, are bound to these ports.
WIKI_PORT, GATEWAY_PORT = 9731, 9732


def original():
    return contextlib.closing(sqlite3.connect(f"{(FIXTURE / 'home/byleave.db').as_uri()}?immutable=1", uri=True))


def literal(value):
    if isinstance(value, bytes):
        return f"'\\x{value.hex()}'"
    return "'" + str(value).replace("'", "''") + "'"


def copy_to_postgres(url):
    with original() as database:
        schema = database.execute("SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL").fetchall()
        statements = [definition.replace("BLOB", "BYTEA").replace("INTEGER", "BIGINT") for _, _, definition in schema]
        for table in (name for kind, name, _ in schema if kind == "table"):
            for row in database.execute(f"SELECT * FROM {table}"):
                statements.append(f"INSERT INTO {table} VALUES ({', '.join(map(literal, row))})")
    psql(url, ";\n".join(statements))


def column(home, query):
    """The values of a query that gives one column of text."""
    if url := home.env.get("BYLEAVE_STORE"):
        return psql(url, query).splitlines()
    with contextlib.closing(sqlite3.connect(home.folder / "byleave.db")) as database:
        return [value for (value,) in database.execute(query)]


def entries(home, kind):
    return [json.loads(value) for value in column(home, f"SELECT value FROM entries WHERE kind = '{kind}'")]


@pytest.fixture
def old(either_home):
    """A home with the old store, which nothing has opened yet, and its servers."""
    home = either_home
    shutil.copytree(FIXTURE / "home", home.folder)
    home.has_owner = True
    if url := home.env.get("BYLEAVE_STORE"):
        copy_to_postgres(url)
        (home.folder / "byleave.db").unlink()

    home.office, home.sheets = format_1.office(home), format_1.sheets(home)
    home.office.http(), home.sheets.http()
    home.env |= {"OFFICE_URL": home.office.url, "SHEETS_URL": home.sheets.url}
    return home


def coder(home, server="office"):
    return home.run(server, "--agent", "coder", revision=MODERN, capabilities=format_1.TASKS)


def test_the_fixture_has_format_1_and_every_kind_of_entry():
    with original() as database:
        assert database.execute("SELECT value FROM counters WHERE name = 'format'").fetchone() == (1,)
        assert {kind for (kind,) in database.execute("SELECT kind FROM entries")} == KINDS


def test_the_log_and_most_entries_are_unchanged_when_several_processes_migrate_at_once(old):
    log = "SELECT body FROM log ORDER BY seq"
    changing = "'doubt', 'repeated', 'person', 'request', 'extension', 'round'"
    others = f"SELECT value FROM entries WHERE kind NOT IN ({changing}) ORDER BY kind, key"
    before = column(old, log), column(old, others)

    verifiers = [old.spawn("log", "verify", "--json", stdout=subprocess.PIPE) for _ in range(4)]
    for verifier in verifiers:
        report = json.loads(verifier.communicate()[0])
        assert report["ok"] and report["signed_through"] == report["records"] == len(before[0])

    assert (column(old, log), column(old, others)) == before
    assert entries(old, "doubt") == entries(old, "repeated") == []
    reads = old.log("--tool", "read", patience=0)
    assert reads[-1]["arguments"] == {"data": {"$serde_json::private::RawValue": 1}}


def test_entries_gain_the_ids_of_the_people_who_had_those_names_then(old):
    old.pending()
    ids = {person["storage_name"]: person["id"] for person in entries(old, "person")}
    assert set(ids) == {"dana", "sam", "eli", "ada@example.com"}

    requests = {request["id"]: request for request in entries(old, "request")}
    assert {request["person_id"] for request in requests.values()} == {ids["dana"]}
    assert requests[KNOWN["approved"]]["state"]["approved"]["by_id"] == ids["sam"]
    assert requests[KNOWN["spent"]]["state"]["spent"]["approval"]["by_id"] == ids["dana"]
    # The eli who approved this was removed, and someone else has the name now.
    assert requests[KNOWN["approved_by_removed"]]["state"]["approved"]["by_id"] not in [None, *ids.values()]

    handshakes = [request for request in requests.values() if request["handshake"]]
    assert [request["steps"][0]["server"] for request in handshakes] == ["sheets", "sheets"]
    [confirmed] = [request["state"]["spent"] for request in handshakes if request["state"] != "pending"]
    assert confirmed["approval"]["by_id"] is None

    [extension], [further_round] = entries(old, "extension"), entries(old, "round")
    assert extension["person_id"] == extension["approval"]["by_id"] == further_round["approval"]["by_id"] == ids["dana"]


def test_requests_go_on_from_where_they_were(old):
    assert [request["id"] for request in old.pending()] == [KNOWN["pending"]]
    old.approve(KNOWN["pending"])
    client = coder(old)

    assert [status(client.resume(KNOWN[name])) for name in ("pending", "approved")] == [None, None]
    assert status(client.resume(KNOWN["rejected"])) == "rejected"
    for used in ("spent", "plan"):
        client.resume(KNOWN[used])
    assert old.office.calls() == [
        {"to": "a@example.com", "text": "pending", "order": 123456789012345678901234567890},
        {"to": "a@example.com", "text": "approved"},
    ]
    assert old.office.received("tools/call")[0]["headers"]["x-key"] == "example-token"

    assert (
        text(client.call("byleave_resume", {"id": KNOWN["round_request"]}, requestState=KNOWN["round_state"])) == "paid"
    )
    assert client.request("tasks/get", {"taskId": KNOWN["task"]})["status"] == "working"
    assert status(coder(old, "sheets").call("update", {"hours": 8, "confirmed": True})) is None
    assert old.sheets.calls() == [{"hours": 8}]

    client.close()
    old.cli("log", "verify")


def test_an_extension_is_honoured(old):
    client = coder(old)
    assert status(client.call("write", {"path": "/srv/home/project/c"})) is None
    assert old.office.calls() == [{"path": "/srv/home/project/c"}]
    assert old.log("--last", 1, patience=0)[0]["approver"] == "dana"


def test_an_approval_by_someone_who_was_removed_does_not_pass_to_their_namesake(old):
    assert status(coder(old).resume(KNOWN["approved_by_removed"])) is not None
    assert old.office.calls() == []


def test_a_change_whose_outcome_was_unknown_asks_once_before_it_is_repeated(old):
    client = coder(old)
    for label in ("finished", "killed and repeated"):
        assert status(client.call("save", {"label": label})) is None

    for label in ("dropped", "killed"):
        asked = client.call("save", {"label": label})
        assert status(asked) == "confirmation_required" and {"label": label} not in old.office.calls()

        old.approve(decision(asked)["id"])
        assert status(client.resume(decision(asked)["id"])) is None
        assert status(client.call("save", {"label": label})) is None
        assert old.office.calls().count({"label": label}) == 2


def serve_wiki(home):
    """Puts the wiki where it was, once no other test is using that port. Returns its mock."""
    wiki = format_1.wiki(home)
    wiki.http()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = fetch(wiki.url, body=message, headers={"Authorization": self.headers["Authorization"] or ""})
            self.send_response(reply.status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(reply.text.encode())

        def log_message(self, *_):
            pass

    def listen():
        with contextlib.suppress(OSError):
            return ThreadingHTTPServer(("127.0.0.1", WIKI_PORT), Handler)

    server = until(listen)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    home.cleanups.append(lambda: (server.shutdown(), server.server_close()))
    return wiki


def test_agents_tokens_sessions_and_sign_ins_still_work(old):
    wiki = serve_wiki(old)
    gateway = old.serve(port=GATEWAY_PORT)

    assert status(gateway.client(KNOWN["coder_secret"], "/mcp/wiki").call("look")) is None
    assert wiki.received("tools/call")[0]["headers"]["authorization"].startswith("Bearer access-")

    tokens = KNOWN["oauth"]
    assert knock(gateway, tokens["access_token"]).status == 200
    renewed = OAuthClient(gateway.url, client_id=tokens["client_id"]).refresh(tokens).json
    assert knock(gateway, renewed["access_token"]).status == 200

    account = fetch(f"{gateway.url}/account", headers={"Byleave-Session": KNOWN["inbox_session"]})
    assert "Laptop" in account.text, "the passkey is listed"


def test_a_damaged_store_still_opens_so_that_the_damage_can_be_found(old):
    sql(old, "UPDATE entries SET value = '{' WHERE kind = 'round'")
    sql(old, """UPDATE log SET body = '{' WHERE body LIKE '%"label": "killed"%'""")

    assert "edited" in json.loads(old.cli("log", "verify", "--json", code=1).stdout)["problem"]["cause"]
    assert len(old.pending()) == 1


def test_a_process_of_format_1_that_is_still_running_can_write_no_entry(old):
    end_of_every_such_write = (
        "INSERT INTO counters VALUES ('generation of request', 1) "
        "ON CONFLICT (name) DO UPDATE SET value = counters.value + 1"
    )
    sql(old, end_of_every_such_write)

    old.pending()
    with pytest.raises((sqlite3.OperationalError, subprocess.CalledProcessError)):
        sql(old, end_of_every_such_write)
