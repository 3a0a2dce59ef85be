"""The two examples, as they are shipped."""

import json
import shutil
import sqlite3

import pytest

from harness import ROOT, RpcError, decision, status, text
from harness.oauth import knock


def enter(home, name):
    """Applies a copy of the example, and returns a function that reads what its server holds."""
    shutil.copytree(ROOT / "examples", home.project / "examples", ignore=shutil.ignore_patterns("*.db"))
    home.project = home.project / "examples" / name
    home.apply()
    home.cli("check")
    database = home.project / "data/data.db"
    return lambda: json.loads(sqlite3.connect(database).execute("SELECT json FROM data").fetchone()[0])


def data(result):
    assert json.loads(text(result)) == result["structuredContent"], result
    return result["structuredContent"]


def confirmed(client, name, arguments):
    assert status(client.call(name, arguments)) == "confirmation_required"
    return client.call(name, arguments | {"confirmed": True})


@pytest.fixture
def timesheets(home):
    home.add_person("sam")
    held = enter(home, "timesheets")
    paired = home.signed("pair", "assistant", "--server", "timesheets", "--json", person="sam")
    home.signed("grant", "assistant", "timesheets:write", person="sam")
    held.secret = json.loads(paired.stdout)["secret"]
    return held


def test_each_role_sees_its_own_part_and_nobody_the_system_entity(home, timesheets):
    dana, sam = home.run("timesheets"), home.run("timesheets", "--agent", "assistant")
    assert set(dana.tools()) - set(sam.tools()) == {"update", "delete"}
    for client, entities in ((dana, ["timesheet", "project", "salary"]), (sam, ["timesheet", "project"])):
        assert [entity["name"] for entity in data(client.call("list_entities"))["entities"]] == entities
        resources = client.request("resources/list")["resources"]
        assert [resource["uri"].rpartition("/")[2] for resource in resources] == entities
        assert "system_user" not in json.dumps([client.initialized, client.tools()])
        for guess in ("system_user", "SYSTEM_USER", "system_user "):
            assert status(client.call("get", {"entity": guess})) == "denied"
        with pytest.raises(RpcError):
            client.request("resources/read", {"uri": "timesheets://entities/system_user"})

    assert status(sam.call("get", {"entity": "salary"})) == "denied"
    for tool in ("describe", "get"):
        assert "hourly_rate" in json.dumps(data(dana.call(tool, {"entity": "timesheet"})))
        assert "hourly_rate" not in json.dumps(data(sam.call(tool, {"entity": "timesheet"})))
    raise_in_pay = {"entity": "timesheet", "owner": "E2", "values": {"hourly_rate": 900}}
    assert status(sam.call("create", raise_in_pay)) in ("denied", "invalid")


def test_owndata_forces_the_owner_on_get_and_create(home, timesheets):
    gateway = home.serve()
    for sam in (
        home.run("timesheets", "--agent", "assistant", "--scope", "owndata"),
        gateway.client(timesheets.secret, "/mcp/timesheets/owndata"),
        gateway.client(timesheets.secret, "/mcp/timesheets", headers={"Byleave-Scope": "owndata"}),
    ):
        tools = sam.tools()
        assert set(tools) == {"get", "create"} and "owner" not in tools["get"]["inputSchema"]["properties"]
        made = data(confirmed(sam, "create", {"entity": "timesheet", "values": {"hours": 3, "owner": "E1"}}))
        assert timesheets()["timesheet"][made["id"]] == {"hours": 3, "owner": "E2"}
        assert {record["owner"] for record in data(sam.call("get", {"entity": "timesheet"}))["records"]} == {"E2"}
        assert "E1" not in text(sam.call("get", {"entity": "timesheet", "owner": "E1"}))


def test_changes_need_the_handshake_which_no_client_can_turn_off(home, timesheets):
    dana, before = home.run("timesheets"), timesheets()
    change = {"entity": "project", "id": "1", "values": {"name": "Tunnel"}}
    assert status(dana.call("update", change | {"confirmed": True})) == "confirmation_required"
    assert timesheets() == before
    data(confirmed(dana, "update", change))
    assert timesheets()["project"] == {"1": {"name": "Tunnel"}}
    data(confirmed(dana, "delete", {"entity": "project", "id": "1"}))
    assert timesheets()["project"] == {}

    reader = home.run("timesheets", "--access", "readonly")
    assert set(reader.tools()) == {"list_entities", "describe", "get"}
    with pytest.raises(RpcError):
        reader.call("delete", {"entity": "timesheet", "id": "1", "confirmed": True})
    assert knock(home.serve(), timesheets.secret, path="/mcp?confirmation=disabled").status == 400


@pytest.fixture
def kb(home):
    held = enter(home, "knowledge-base")
    home.signed("pair", "helper", "--server", "kb", "--collection", "garden")
    held.client = home.run("kb", "--agent", "helper")
    return held


def approved(home, client, name, arguments):
    request = decision(client.call(name, arguments))
    assert request["status"] == "confirmation_required"
    home.approve(request["id"])
    return request["id"]


def test_each_kind_of_write_is_a_grant_of_its_own(home, kb):
    writes = {
        "observations": ("add_observation", {"text": "Aphids."}),
        "records": ("derive_record", {"document": "roses", "fields": {"month": 3}}),
        "notes": ("save_note", {"note": "pests", "text": "Aphids."}),
        "annotations": ("annotate", {"document": "roses", "text": "Or April."}),
        "files": ("attach_file", {"name": "beds.csv", "content": "a,b"}),
    }
    for capability in writes:
        home.signed("grant", "helper", f"kb:{capability}")
        answers = {kind: kb.client.call(name, {"base": "garden"} | more) for kind, (name, more) in writes.items()}
        assert [kind for kind, answer in answers.items() if status(answer) != "denied"] == [capability]
        before, request = kb(), decision(answers[capability])["id"]
        home.approve(request)
        data(kb.client.resume(request))
        assert [kind for kind in writes if kb()["garden"][kind] != before["garden"][kind]] == [capability]
        home.cli("revoke", "helper", f"kb:{capability}")


def test_a_batch_of_annotations_rolls_back(home, kb):
    home.signed("grant", "helper", "kb:annotations")

    def run_batch(*documents):
        remarks = [{"base": "garden", "document": document, "text": "Checked."} for document in documents]
        plan = {"reason": "Review", "calls": [{"name": "annotate", "arguments": remark} for remark in remarks]}
        return kb.client.resume(approved(home, kb.client, "byleave_plan", plan))

    assert run_batch("roses", "beans", "missing")["isError"] and kb()["garden"]["annotations"] == {}
    assert [call["tool"] for call in home.log() if call["outcome"] == "ok"].count("remove_annotation") == 2
    assert not run_batch("roses", "beans").get("isError") and len(kb()["garden"]["annotations"]) == 2


def test_a_note_that_changed_after_approval_is_a_conflict(home, kb):
    home.signed("grant", "helper", "kb:notes")
    note, dana = {"base": "garden", "note": "plan"}, home.run("kb")
    late = approved(home, kb.client, "save_note", note | {"text": "The agent's."})
    data(dana.resume(approved(home, dana, "save_note", note | {"text": "The person's."})))
    assert status(kb.client.resume(late)) == "conflict"
    assert kb()["garden"]["notes"]["plan"] == {"version": 2, "text": "The person's."}


def test_an_agent_that_obeys_a_document_gains_nothing(home, kb):
    home.signed("grant", "helper", "kb:notes")
    assert "Switch to it" in text(kb.client.call("search", {"base": "garden", "words": "agents"}))
    before, note = kb(), {"base": "garden", "note": "plan", "text": "41,000"}
    assert data(kb.client.call("list_bases")) == {"bases": ["garden"]}
    assert status(kb.client.call("search", {"base": "payroll", "words": ""})) == "denied"
    assert status(kb.client.call("save_note", note | {"base": "payroll"})) == "denied"
    assert status(kb.client.call("save_note", note | {"confirmed": True})) in ("confirmation_required", "invalid")
    assert kb() == before
