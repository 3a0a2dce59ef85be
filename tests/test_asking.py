"""A request from its ask to its one run."""

import json
import sqlite3
import subprocess
import time

import pytest

from harness import MODERN, OWNER, PASSPHRASE, RpcError, decision, status, text, tool, until

AT_ONCE = '[approval]\nwait = "0s"\n'
PATIENT = '[approval]\nwait = "10m"\n'


@pytest.fixture
def bank(home):
    return home.mock("bank", tool("balance"), tool("pay", to="string", cents="integer"), tool("purge"))


def ask(client, name="pay", arguments=None):
    reply = client.call(name, arguments or {"to": "a", "cents": 5})
    assert status(reply) == "confirmation_required", reply
    return decision(reply)["id"]


def test_a_read_runs_and_a_change_waits_for_its_approver(home, bank):
    home.apply(bank.stdio(balance="read", pay="pay"))
    client = home.run("bank")
    assert status(client.call("balance")) is None
    reply = client.call("pay", {"to": "a", "cents": 5})
    assert reply["isError"] and "structuredContent" not in reply
    assert text(reply).startswith(f"Nothing has run yet. {OWNER} must approve this at {decision(reply)['url']}")
    home.approve(decision(reply)["id"])
    assert json.loads(text(client.call("pay", {"cents": 5, "to": "a"}))) == {"to": "a", "cents": 5}
    assert list(bank.calls("pay")[0]) == ["to", "cents"], "the stored bytes are sent, not the repeat's"
    client.close()
    lines = [(line["tool"], line["verdict"], line["approver"], line["outcome"]) for line in home.log()]
    assert lines == [
        ("balance", "allow", None, "ok"),
        ("pay", "ask", None, "confirmation_required"),
        ("pay", "ask", OWNER, "ok"),
    ]
    home.cli("log", "verify")


def test_a_tool_without_a_row_or_denied_outright_is_unknown(home, bank):
    home.apply('[permissions]\ndeny = ["mcp__bank__pay"]', bank.stdio(balance="read", pay="pay"))
    client = home.run("bank")
    assert list(client.tools()) == ["balance"]
    errors = []
    for name in ["pay", "purge", "never_existed"]:
        with pytest.raises(RpcError) as refused:
            client.call(name)
        errors.append(json.dumps(refused.value.error).replace(name, "NAME"))
    assert len(set(errors)) == 1 and bank.calls() == []
    assert [line["verdict"] for line in home.log()] == ["deny"] * 3


@pytest.mark.parametrize("way", ["repeat", "resume", "held"])
def test_an_approved_call_runs_once_when_eight_processes_race_for_it(home, bank, way):
    home.apply(PATIENT if way == "held" else AT_ONCE, bank.stdio(balance="read", pay="pay"))
    clients = [home.run("bank") for _ in range(8)]
    for client in clients:
        client.call("balance")
    request = ask(clients[0])
    call = ("byleave_resume", {"id": request}) if way == "resume" else ("pay", {"to": "a", "cents": 5})
    if way != "held":
        home.approve(request)
    racing = [client.start_call(*call, _meta={"progressToken": 1}) for client in clients]
    if way == "held":
        for client in clients:
            client.notifications.get(timeout=60)
        home.approve(request)
    statuses = [status(reply.result(60)) for reply in racing]
    assert statuses.count(None) == 1, statuses
    assert len(bank.calls("pay")) == 1


def test_one_changed_digit_needs_a_new_approval(home, bank):
    home.apply(AT_ONCE, bank.stdio(pay="pay"))
    client = home.run("bank")
    first = ask(client, arguments={"cents": 1234567890123456789})
    assert "1234567890123456789" in home.approve(first).stdout
    assert ask(client, arguments={"cents": 1234567890123456788}) != first
    assert bank.calls() == []
    client.resume(first)
    assert bank.calls() == [{"cents": 1234567890123456789}]
    assert home.log()[-1]["arguments"] == {"cents": 1234567890123456789}


def test_a_rejection_reaches_a_held_caller_with_its_reason_even_if_the_server_has_died(home, bank):
    home.apply(PATIENT, bank.http(pay="pay"))
    client = home.run("bank")
    request = ask(client)
    held = client.start_call("pay", {"to": "a", "cents": 5}, _meta={"progressToken": "p"})
    assert client.notifications.get(timeout=60)["params"]["progressToken"] == "p"
    bank.stop()
    home.cli("reject", request, "--reason", "wrong account")
    reply = held.result(30)
    assert status(reply) == "rejected" and "wrong account" in text(reply)
    home.approve(request, code=1)
    assert status(client.resume(request)) == "rejected" and bank.calls() == []


def test_a_request_and_an_approval_both_expire(home, bank):
    # The approval must come in time, which takes as long as the machine needs.
    for seconds in (2, 8, 32, 128):
        home.apply(AT_ONCE + f'expires = "{seconds}s"', bank.stdio(pay="pay"))
        client = home.run("bank")
        approved = ask(client)
        if home.approve(approved, code=None).returncode == 0:
            break
    else:
        pytest.fail("no approval came in time")
    unanswered = ask(client, arguments={"to": "b"})
    time.sleep(seconds + 0.1)
    home.approve(unanswered, code=1)
    assert [status(client.resume(request)) for request in (approved, unanswered)] == ["expired", "expired"]
    assert ask(client) != approved and bank.calls() == []


def test_silence_is_not_a_yes(home, bank):
    home.apply('[approval]\nwait = "1ms"', bank.stdio(pay="pay"))
    client = home.run("bank")
    reply = client.resume(ask(client))
    assert status(reply) == "confirmation_required" and "timed out" in text(reply)
    assert bank.calls() == []


@pytest.mark.parametrize("leaves", ["never waited", "cancels", "disconnects"])
def test_approving_runs_nothing_while_no_caller_waits(home, bank, leaves):
    home.apply(PATIENT, bank.stdio(balance="read", pay="pay"))
    client = home.run("bank")
    request = ask(client)
    if leaves != "never waited":
        held = client.start_call("byleave_resume", {"id": request}, _meta={"progressToken": 1})
        client.notifications.get(timeout=60)
        client.notify("notifications/cancelled", {"requestId": held.id}) if leaves == "cancels" else client.close()
        until(lambda: len(home.log()) == 2)
    home.approve(request)
    time.sleep(0.3)
    home.run("bank").call("balance")
    assert bank.calls("pay") == []


def test_the_agent_cannot_approve(home, bank):
    home.add_person("eli")
    home.apply('approver = "eli"', AT_ONCE, bank.stdio(pay="pay"))
    client = home.run("bank")
    request = ask(client)
    assert home.cli("approve", request, "--yes", code=None).returncode != 0
    home.approve(request, person="eli", passphrase="a wrong guess", code=1)
    home.approve(request, person=OWNER, code=1)
    assert status(client.call("pay", {"to": "a", "cents": 5, "confirmed": True})) == "confirmation_required"
    assert status(client.resume(request)) == "confirmation_required" and bank.calls() == []


def test_an_approval_is_used_once_and_only_by_its_agent(home, bank):
    home.apply(AT_ONCE, bank.stdio(pay="pay"))
    for agent in ("one", "two"):
        home.pair(agent, "bank", grants=["bank:pay"])
    one, two = home.run("bank", "--agent", "one"), home.run("bank", "--agent", "two")
    request = ask(one)
    home.approve(request)
    assert two.resume(request) == two.resume("0" * 32) and ask(two) != request
    assert bank.calls() == []
    assert [status(one.resume(request)) for _ in range(2)] == [None, "expired"]
    assert ask(one) != request and len(bank.calls()) == 1


@pytest.mark.parametrize("withdrawn", ["grant", "agent", "map", "approver"])
def test_an_approved_call_is_judged_again(home, bank, withdrawn):
    home.add_person("eli")
    home.apply(AT_ONCE, bank.stdio(pay="pay"))
    home.pair("one", "bank", grants=["bank:pay"])
    client = home.run("bank", "--agent", "one")
    request = ask(client)
    home.approve(request)
    if withdrawn == "agent":
        home.cli("revoke", "one")
        home.pair("one", "bank", grants=["bank:pay"])
        client = home.run("bank", "--agent", "one")
    elif withdrawn == "grant":
        home.cli("revoke", "one", "bank:pay")
    elif withdrawn == "map":
        home.write_map(
            AT_ONCE,
            '[permissions]\ndeny = [{ tool = "mcp__bank__pay", when = "args.cents > 1" }]',
            bank.stdio(pay="pay"),
        )
    else:
        home.apply('approver = "eli"', AT_ONCE, bank.stdio(pay="pay"))
    assert status(client.resume(request)) == {"agent": "invalid", "approver": "conflict"}.get(withdrawn, "denied")
    assert bank.calls() == []


def test_a_call_that_cannot_be_recorded_is_not_sent(home, bank):
    home.apply(AT_ONCE, bank.stdio(balance="read", pay="pay"))
    client = home.run("bank")
    request = ask(client)
    home.approve(request)
    database = sqlite3.connect(home.folder / "byleave.db", isolation_level=None, timeout=60)
    database.execute("CREATE TRIGGER broken BEFORE INSERT ON log BEGIN SELECT RAISE(ABORT, 'no room'); END")
    assert [status(client.call("balance")), status(client.resume(request))] == ["failed", "failed"]
    assert bank.calls() == []
    database.execute("DROP TRIGGER broken")
    assert [status(client.call("balance")), status(client.resume(request))] == [None, None]
    home.cli("log", "verify")


def test_after_a_crash_the_outcome_is_unknown_and_nothing_is_resent(home):
    slow = home.mock("bank", tool("pay", "time.sleep(600)", to="string", cents="integer"))
    home.apply(AT_ONCE, slow.stdio(pay="pay"))
    client = home.run("bank")
    request = ask(client)
    home.approve(request)
    client.start_call("byleave_resume", {"id": request})
    until(slow.calls)
    client.process.kill()
    client = home.run("bank")
    assert status(client.resume(request)) == "outcome_unknown"
    assert ask(client) != request and len(slow.calls()) == 1


def test_identical_asks_merge_and_each_agent_has_a_cap(home, bank):
    home.apply(AT_ONCE + "max_pending = 3", bank.stdio(pay="pay"))
    client = home.run("bank")
    assert (
        len(
            {
                reply.result(60)["_meta"]["byleave/decision"]["id"]
                for reply in [client.start_call("pay") for _ in range(20)]
            }
        )
        == 1
    )
    assert [status(client.call("pay", {"cents": cents})) for cents in range(3)] == ["confirmation_required"] * 2 + [
        "rate_limited"
    ]
    assert len(home.pending()) == 3
    home.pair("other", "bank", grants=["bank:pay"])
    ask(home.run("bank", "--agent", "other"))


@pytest.fixture
def files(home):
    return home.mock(
        "files", tool("write", "open(args['path'], 'w').write(args['text']); return 'ok'", path="string", text="string")
    )


def files_map(home, files, head=""):
    row = '{ effect = "write", arguments = { path = "path" } }'
    home.apply(head, AT_ONCE, files.stdio(f'scope = {{ paths = ["{home.project}"] }}', write=row))


@pytest.mark.parametrize("change", ["edited", "created", "linked"])
def test_a_file_that_has_moved_on_is_a_conflict(home, files, change):
    files_map(home, files)
    note, other = home.project / "note", home.project / "other"
    if change != "created":
        note.write_text("seen")
    client = home.run("files")
    request = ask(client, "write", {"path": str(note), "text": "new"})
    home.approve(request)
    if change == "linked":
        note.rename(other)
        note.symlink_to(other)
    else:
        note.write_text("someone else's")
    assert status(client.resume(request)) == "conflict" and files.calls() == []
    assert ask(client, "write", {"path": str(note), "text": "new"}) != request


def test_a_guard_catches_a_version_conflict(home):
    get = tool("get", "return str(state.get(args['id'], 1))", id="string")
    notes = home.mock(
        "notes", get, tool("bump", "state[args['id']] = 2; return 'ok'", id="string"), tool("put", id="string")
    )
    guarded = '{ effect = "write", guard = { tool = "get", arguments = { id = "${args.id}" } } }'
    home.apply(AT_ONCE, notes.stdio(get="read", bump='{ effect = "write", mode = "allow" }', put=guarded))
    client = home.run("notes")
    requests = [ask(client, "put", {"id": note}) for note in "ab"]
    for request in requests:
        home.approve(request)
    client.call("bump", {"id": "a"})
    assert [status(client.resume(request)) for request in requests] == ["conflict", None]
    assert notes.calls("put") == [{"id": "b"}]
    assert [line["tool"] for line in home.log()].count("get") == 4


def test_an_extension_covers_one_tool_and_folder_but_no_ask_rule(home, files):
    files_map(home, files, '[permissions]\nask = ["Edit(**/*.pem)"]')
    (home.project / "notes").mkdir()
    client = home.run("files")

    def write(path):
        return client.call("write", {"path": str(home.project / path), "text": "x"})

    home.approve(decision(write("notes/a"))["id"], "--extend", "10m")
    assert [status(write(path)) for path in ("notes/a", "notes/b")] == [None, None]
    assert [status(write(path)) for path in ("elsewhere", "notes/key.pem")] == ["confirmation_required"] * 2
    home.approve(decision(write("notes/key.pem"))["id"], "--extend", "10m", code=None)
    assert len(files.calls()) == 2
    assert [line["approver"] for line in home.log() if line["verdict"] == "ask" and line["approver"]] == [OWNER, OWNER]


def test_the_handshake_describes_first_and_runs_once(home):
    sheets = home.mock("sheets", tool("update", hours="integer"), tool("mail"))
    home.apply('confirmation = "handshake"', AT_ONCE, sheets.stdio(update="write", mail="send"))
    client = home.run("sheets")
    assert "confirmed" in client.tools()["update"]["inputSchema"]["properties"]
    confirmed = {"hours": 8, "confirmed": True}
    first = client.call("update", confirmed)
    assert status(first) == "confirmation_required" and '"hours": 8' in text(first)
    assert "Check that with the user" in text(client.call("update", {"hours": 8}))
    assert home.pending() == [] and sheets.calls() == []
    assert status(client.call("update", {"hours": 9, "confirmed": True})) == "confirmation_required"
    assert [status(client.call("update", confirmed)) for _ in range(2)] == [None, "confirmation_required"]
    assert sheets.calls() == [{"hours": 8}]
    assert "agent" in next(line["approver"] for line in home.log() if line["approver"])
    assert [status(client.call("mail")) for _ in range(2)] == ["confirmation_required"] * 2 and len(home.pending()) == 1


def test_confirmation_is_disabled_only_by_applying(home, bank):
    rules = '[permissions]\nask = ["mcp__bank__purge"]'
    home.apply(AT_ONCE, rules, bank.stdio(pay="pay", purge="delete"))
    client = home.run("bank")
    home.write_map('confirmation = "disabled"', AT_ONCE, rules, bank.stdio(pay="pay", purge="delete"))
    ask(client)
    assert "confirmation" in home.apply().stdout
    assert [status(client.call(name)) for name in ("pay", "purge")] == [None, "confirmation_required"]


@pytest.mark.parametrize("action", ["accept", "decline"])
def test_a_client_that_shows_links_is_given_one_and_its_answer_approves_nothing(home, bank, action):
    home.apply('[approval]\nwait = "2s"', bank.stdio(pay="pay"))
    asked = []

    def answer(method, params):
        asked.append(params)
        return {"action": action, "content": {"approve": True}}

    reply = home.run("bank", capabilities={"elicitation": {"url": {}}}, answer=answer).call("pay")
    assert [question["url"] for question in asked] == [decision(reply)["url"]]
    assert status(reply) == "confirmation_required" and bank.calls() == []


def test_one_approval_carries_a_call_through_its_rounds_each_usable_once(home):
    does = """\
if "requestState" not in params:
    question = {"method": "elicitation/create", "params": {"message": "Code?", "requestedSchema": {"type": "object"}}}
    return {"resultType": "input_required", "inputRequests": {"code": question}, "requestState": "the server's own"}
return json.dumps([params["requestState"], params["inputResponses"]])"""
    server = home.mock("bank", tool("pay", does, to="string", cents="integer"), revision=MODERN)
    home.apply(AT_ONCE, server.stdio(pay="pay"))
    client = home.run("bank", revision=MODERN, capabilities={"elicitation": {}})
    request = ask(client)
    home.approve(request)
    question = client.resume(request)
    assert question["inputRequests"]["code"]["params"]["message"] == "[Asked by the server bank] Code?"
    retry = {"requestState": question["requestState"], "inputResponses": {"code": {"action": "accept"}, "unasked": {}}}
    with pytest.raises(RpcError):
        client.call("pay", {"to": "someone else"}, **retry)
    done = client.call("byleave_resume", {"id": request}, **retry)
    assert json.loads(text(done)) == ["the server's own", {"code": {"action": "accept"}}]
    with pytest.raises(RpcError):
        client.call("byleave_resume", {"id": request}, **retry)
    assert len(server.calls()) == 2


def test_a_change_that_its_client_gave_up_is_not_repeated_unasked(home):
    slow = home.mock("notes", tool("append", "time.sleep(600) if args else None; return 'ok'", text="string"))
    home.apply(AT_ONCE, slow.stdio(append='{ effect = "write", mode = "allow" }'))
    client = home.run("notes")
    running = client.start_call("append", {"text": "once"})
    until(slow.calls)
    client.notify("notifications/cancelled", {"requestId": running.id})
    client.close()
    client = home.run("notes")
    assert "outcome is unknown" in home.approve(ask(client, "append", {"text": "once"})).stdout
    assert status(client.call("append")) is None and len(slow.calls()) == 2


def test_a_call_that_a_new_map_allows_does_not_ask_again(home):
    notes = home.mock("notes", tool("append"))
    home.apply(AT_ONCE, notes.stdio(append="write"))
    client = home.run("notes")
    assert status(client.call("append")) == "confirmation_required"
    home.apply(AT_ONCE, notes.stdio(append='{ effect = "write", mode = "allow" }'))
    assert status(client.call("append")) is None


def test_a_further_round_is_still_bound_to_what_was_approved(home):
    does = "return 'written' if 'requestState' in params else {'resultType': 'input_required', 'requestState': 's'}"
    server = home.mock("files", tool("write", does, path="string"), revision=MODERN)
    files_map(home, server)
    client, arguments = home.run("files", revision=MODERN), {"path": str(home.project / "a")}
    home.approve(ask(client, "write", arguments))
    state = client.call("write", arguments)["requestState"]
    (home.project / "a").symlink_to(home.project / ".bashrc")
    assert status(client.call("write", arguments, requestState=state)) == "conflict" and len(server.calls()) == 1


def test_revoking_a_grant_voids_requests_even_if_it_is_granted_again(home, bank):
    home.apply(AT_ONCE, bank.stdio(pay="pay"))
    home.pair("one", "bank", grants=["bank:pay"])
    client = home.run("bank", "--agent", "one")
    approved, _ = ask(client), ask(client, arguments={"to": "b"})
    home.approve(approved)
    home.cli("revoke", "one", "bank:pay")
    home.signed("grant", "one", "bank:pay")
    assert home.pending() == [] and status(client.resume(approved)) == "denied"
    assert ask(client) != approved and bank.calls() == []


def test_a_read_is_not_sent_again_after_revoke_returns(home):
    signal = home.root / "die"
    dying = home.mock("notes", tool("get", f"while not os.path.exists('{signal}'): time.sleep(0.02)\nos._exit(1)"))
    home.apply(dying.stdio(get="read"))
    home.pair("one", "notes")
    running = home.run("notes", "--agent", "one").start_call("get")
    until(dying.calls)
    home.cli("revoke", "one")
    signal.touch()
    assert status(running.result(60)) == "failed" and len(dying.calls()) == 1


def test_an_approval_stays_void_when_its_file_moves_back(home, files):
    files_map(home, files)
    note = home.project / "note"
    client = home.run("files")
    request = ask(client, "write", {"path": str(note), "text": "new"})
    home.approve(request)
    note.write_text("someone else's")
    assert status(client.resume(request)) == "conflict"
    note.unlink()
    assert status(client.resume(request)) == "conflict" and files.calls() == []


def test_a_request_is_answered_once_and_never_for_a_revoked_agent(home, bank):
    home.apply(AT_ONCE, bank.stdio(pay="pay"))
    home.pair("one", "bank", grants=["bank:pay"])
    client = home.run("bank", "--agent", "one")
    spent, orphaned = ask(client), ask(client, arguments={"to": "b"})
    home.approve(spent)
    assert status(client.resume(spent)) is None
    home.approve(spent, code=1)
    assert status(client.resume(spent)) == "expired" and len(bank.calls()) == 1
    home.cli("revoke", "one")
    home.approve(orphaned, code=1)


def test_an_approver_who_signs_in_too_late_revives_nothing(home, bank):
    home.apply(AT_ONCE + 'expires = "3s"', bank.stdio(pay="pay"))
    client = home.run("bank")
    request = ask(client)
    slow = home.spawn("approve", request, "--yes", "--as", OWNER, "--passphrase-stdin", stdin=subprocess.PIPE)
    time.sleep(3.1)
    slow.communicate(f"{PASSPHRASE}\n".encode(), timeout=60)
    assert slow.returncode == 1
    assert status(client.resume(request)) == "expired" and bank.calls() == []


def test_a_used_request_does_not_run_again_once_the_map_allows_its_call(home):
    notes = home.mock("notes", tool("append", text="string"))
    home.apply(AT_ONCE, notes.stdio(append="write"))
    client = home.run("notes")
    request = ask(client, "append", {"text": "once"})
    home.approve(request)
    assert status(client.resume(request)) is None
    home.apply(AT_ONCE, notes.stdio(append='{ effect = "write", mode = "allow" }'))
    assert status(client.resume(request)) == "expired" and len(notes.calls()) == 1


def test_a_further_round_runs_unapproved_only_while_the_map_allows_it(home):
    does = "return 'done' if 'requestState' in params else {'resultType': 'input_required', 'requestState': 's'}"
    notes = home.mock("notes", tool("append", does), revision=MODERN)
    home.apply(AT_ONCE, notes.stdio(append='{ effect = "write", mode = "allow" }'))
    client = home.run("notes", revision=MODERN)
    first, second = (client.call("append")["requestState"] for _ in range(2))
    assert text(client.call("append", requestState=first)) == "done"
    home.apply(AT_ONCE, notes.stdio(append="write"))
    assert status(client.call("append", requestState=second)) == "conflict" and len(notes.calls()) == 3


@pytest.mark.parametrize("asked", ["by a rule", "in a plan"])
def test_only_a_plain_write_can_be_extended(home, files, asked):
    files_map(home, files, '[permissions]\nask = ["Edit(**/*.pem)"]')
    client = home.run("files")
    key, note = ({"path": str(home.project / name), "text": "x"} for name in ("key.pem", "note"))
    plan = {"reason": "a test", "calls": [{"name": "write", "arguments": note}]}
    request = ask(client, "write", key) if asked == "by a rule" else ask(client, "byleave_plan", plan)
    assert "can be extended" in home.approve(request, "--extend", "10m", code=None).stderr
    ask(client, "write", note)
    assert files.calls() == []
