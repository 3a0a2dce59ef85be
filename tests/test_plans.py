"""Several calls under one approval, and taking them back."""

import json
import os
import re
from pathlib import Path

import pytest

from harness import decision, peer, status, text, tool, until

AT_ONCE = '[approval]\nwait = "0s"\n'


def submit(client, *calls):
    return client.call(
        "byleave_plan",
        {"reason": "a test", "calls": [{"name": name, "arguments": arguments} for name, arguments in calls]},
    )


def approved(home, client, *calls):
    reply = submit(client, *calls)
    assert status(reply) == "confirmation_required", reply
    home.approve(decision(reply)["id"])
    return decision(reply)["id"]


def standings(reply):
    return [step["status"] for step in reply["_meta"]["byleave/plan"]["steps"]]


def tree(folder):
    return {path: (path.stat().st_mode, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


@pytest.fixture
def files(home):
    home.apply(
        AT_ONCE,
        f"""
        [servers.files]
        command = "{peer("mcp-server-filesystem")}"
        args = ["{home.project}"]
        scope = {{ paths = ["{home.project}"] }}
        [servers.files.tools]
        write_file = {{ effect = "write", arguments = {{ path = "path" }} }}
        edit_file = {{ effect = "write", arguments = {{ path = "path" }} }}
        create_directory = {{ effect = "write", arguments = {{ path = "path" }} }}
        move_file = {{ effect = "write", arguments = {{ source = "path", destination = "path" }} }}
        """,
    )
    for name, content in {"a": b"\xff\xfebinary\r\n", "b": b"second\n", "d": b"fourth\n", "e": b"fifth\n"}.items():
        (home.project / name).write_bytes(content)
    (home.project / "a").chmod(0o751)
    return home.run("files")


def write(home, name):
    return ("write_file", {"path": str(home.project / name), "content": "new"})


def failing_edit(home):
    return ("edit_file", {"path": str(home.project / "d"), "edits": [{"oldText": "not there", "newText": "x"}]})


@pytest.mark.full
def test_a_five_file_plan_whose_fourth_step_fails_leaves_every_file_as_it_was(home, files):
    before = tree(home.project)
    plan = approved(
        home, files, write(home, "a"), write(home, "b"), write(home, "c"), failing_edit(home), write(home, "e")
    )
    assert tree(home.project) == before, "neither submitting nor approving runs anything"
    reply = files.resume(plan)
    assert status(reply) == "failed" and standings(reply) == ["undone", "undone", "undone", "failed", "not_run"]
    assert tree(home.project) == before
    assert status(files.resume(plan)) == "expired"


@pytest.mark.full
def test_folders_moves_and_repeated_writes_are_taken_back(home, files):
    before = tree(home.project)
    move = ("move_file", {"source": str(home.project / "b"), "destination": str(home.project / "x/y/b")})
    folder = ("create_directory", {"path": str(home.project / "x/y")})
    reply = files.resume(
        approved(
            home, files, folder, move, write(home, "x/y/b"), write(home, "a"), write(home, "a"), failing_edit(home)
        )
    )
    assert standings(reply) == ["undone"] * 5 + ["failed"], text(reply)
    assert tree(home.project) == before


@pytest.mark.full
def test_a_plan_runs_whole_and_once_unless_a_file_has_changed(home, files):
    plan = approved(home, files, write(home, "a"), write(home, "b"))
    (home.project / "b").write_text("someone else's")
    assert status(files.resume(plan)) == "conflict"
    assert (home.project / "a").read_bytes() != b"new"
    reply = files.resume(approved(home, files, write(home, "a"), write(home, "b")))
    assert not reply["isError"] and standings(reply) == ["ran", "ran"]
    assert [(home.project / name).read_text() for name in "ab"] == ["new", "new"]


@pytest.mark.full
def test_one_bad_step_refuses_the_whole_plan(home, files):
    steps = {"denied": write(home, "../outside"), "invalid": ("write_file", {"path": 7})}
    for expected, step in [*steps.items(), ("invalid", ("read_text_file", {})), ("invalid", ("byleave_plan", {}))]:
        reply = submit(files, write(home, "a"), step)
        assert status(reply) == expected and "step 2" in text(reply)
    assert home.pending() == []


@pytest.mark.full
def test_a_declared_undo_takes_a_batch_back_on_the_real_memory_server(home):
    graph = home.project / "graph.jsonl"
    home.apply(
        AT_ONCE,
        f"""
        [servers.memory]
        command = "{peer("mcp-server-memory")}"
        env = {{ MEMORY_FILE_PATH = "{graph}" }}
        scope = {{ paths = ["{home.project}"] }}
        [servers.memory.tools]
        add_observations = {{ effect = "write", arguments = {{}} }}
        delete_entities = {{ effect = "delete", arguments = {{}} }}
        [servers.memory.tools.create_entities]
        effect = "write"
        arguments = {{}}
        undo = {{ tool = "delete_entities", arguments = {{ entityNames = "${{result.structuredContent.entities[].name}}" }} }}
        """,
    )
    kept = {"type": "entity", "name": "kept", "entityType": "t", "observations": []}
    graph.write_text(json.dumps(kept))
    client = home.run("memory")
    batch = {"entities": [{"name": name, "entityType": "t", "observations": []} for name in ("a", "b", "kept")]}
    reply = submit(
        client,
        ("create_entities", batch),
        ("add_observations", {"observations": [{"entityName": "nobody", "contents": ["x"]}]}),
    )
    assert "delete_entities" in home.approve(decision(reply)["id"]).stdout
    assert standings(client.resume(decision(reply)["id"])) == ["undone", "failed"]
    assert [json.loads(line) for line in graph.read_text().splitlines()] == [kept]
    undo = next(line for line in home.log() if line["tool"] == "delete_entities")
    assert (undo["arguments"], undo["approver"]) == ({"entityNames": ["a", "b"]}, "dana")


@pytest.fixture
def office(home):
    waits = "while not os.path.exists(args['until']): time.sleep(0.02)\nreturn 'done'"
    server = home.mock(
        "office",
        tool("mail"),
        tool("fail", "return {'isError': True, 'content': []}"),
        tool("slow", waits, until="string"),
    )
    home.apply(AT_ONCE, server.stdio(mail="send", fail="write", slow="write"))
    return server


def test_what_cannot_be_taken_back_is_marked_before_and_accounted_for_after(home, office):
    client = home.run("office")
    plan = decision(submit(client, ("mail", {}), ("fail", {})))["id"]
    assert "cannot be taken back" in home.approve(plan).stdout.lower()
    reply = client.resume(plan)
    assert standings(reply) == ["stands", "failed"] and "Step 1 (mail) ran, and stands." in text(reply)


def test_a_plan_cut_off_by_a_crash_is_reported_and_never_resumed(home, office):
    client = home.run("office")
    plan = approved(home, client, ("mail", {}), ("slow", {"until": "/never"}), ("mail", {}))
    client.start_call("byleave_resume", {"id": plan})
    until(lambda: office.calls("slow"))
    client.process.kill()
    reply = home.run("office").resume(plan)
    assert status(reply) == "outcome_unknown" and standings(reply) == ["ran", "unknown", "not_run"]
    assert len(office.calls()) == 2


def test_revoking_stops_a_plan_between_steps(home, office):
    home.pair("one", "office", grants=["office:write", "office:send"])
    client, signal = home.run("office", "--agent", "one"), home.root / "go"
    running = client.start_call(
        "byleave_resume", {"id": approved(home, client, ("slow", {"until": str(signal)}), ("mail", {}))}
    )
    until(lambda: office.calls("slow"))
    home.cli("revoke", "one", "office:send")
    signal.touch()
    assert standings(running.result(60)) == ["stands", "not_run"] and office.calls("mail") == []


def test_readonly_keeps_only_resume(home, office):
    listed = home.run("office", "--access", "readonly").request("tools/list")["tools"]
    assert [entry["name"] for entry in listed] == ["byleave_resume"]


@pytest.fixture
def disk(home):
    wait = (
        "open(args['path'] + '.begun', 'w').close()\nwhile not os.path.exists(args['path'] + '.go'): time.sleep(0.02)\n"
    )
    tools = [
        tool("write", "open(args['path'], 'w').write('new'); return 'ok'", path="string"),
        tool("append", "open(args['path'], 'a').write('new'); return 'ok'", path="string"),
        tool("swap", "os.remove(args['path']); open(args['path'], 'w').write('new'); return 'ok'", path="string"),
        tool("slow", wait + "return {'isError': 'fail' in args['path'], 'content': []}", path="string"),
        tool("make", f"return {{'content': [], 'structuredContent': {{'made': '{home.project}/.bashrc'}}}}"),
        tool("fail", "return {'isError': True, 'content': []}"),
    ]
    server, row = home.mock("disk", *tools), '{ effect = "write", arguments = { path = "path" } }'
    undo = '{ tool = "write", arguments = { path = "${result.structuredContent.made}" } }'
    rows = {
        "append": row,
        "swap": row,
        "make": f'{{ effect = "write", arguments = {{}}, undo = {undo} }}',
        "fail": '{ effect = "write", arguments = {} }',
    }
    home.apply(AT_ONCE, server.stdio(f'scope = {{ paths = ["{home.project}"] }}', write=row, slow=row, **rows))
    return server


@pytest.mark.parametrize(("slow", "edited"), [("a", "b"), ("fail", "fail")])
def test_what_a_person_saves_while_a_plan_runs_is_not_lost(home, disk, slow, edited):
    client = home.run("disk")
    plan = approved(
        home, client, ("slow", {"path": str(home.project / slow)}), ("write", {"path": str(home.project / "b")})
    )
    running = client.start_call("byleave_resume", {"id": plan})
    until((home.project / f"{slow}.begun").exists)
    (home.project / edited).write_text("a person's work")
    (home.project / f"{slow}.go").touch()
    reply = running.result(60)
    assert status(reply) == "failed" and disk.calls("write") == []

    if slow == edited:
        home.cli("undo", re.search(r"`byleave undo (\d+)`", text(reply))[1], "--yes")
    assert (home.project / edited).read_text() == "a person's work"


def test_a_failed_plan_restores_hard_links_owners_and_attributes(home, disk):
    names = ["linked", "replaced", "owned"]
    for name in names:
        (home.project / name).write_text(f"old {name}")
        os.setxattr(home.project / name, "user.note", name.encode())
    for name in names[:2]:
        os.link(home.project / name, home.project / f"{name} too")
    if os.geteuid() == 0:
        os.chown(home.project / "owned", 1234, 5678)
        (home.project / "owned").chmod(0o666)

    def facts():
        return {
            path.name: (path.read_text(), os.getxattr(path, "user.note"), path.stat()[3:6], path.stat().st_mtime_ns)
            for path in home.project.iterdir()
        }

    before, client = facts(), home.run("disk")
    steps = [
        (how, {"path": str(home.project / name)}) for how, name in zip(["write", "swap", "swap"], names, strict=True)
    ]
    reply = client.resume(approved(home, client, *steps, ("fail", {})))

    assert standings(reply) == ["undone", "undone", "undone", "failed"] and facts() == before
    assert (home.project / "replaced").samefile(home.project / "replaced too")


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_client_that_quits_during_a_slow_step_loses_no_file(home, disk, is_killed):
    paths = [home.project / name for name in "abcd"]
    for path in paths:
        path.write_text("old")
    client = home.run("disk")
    steps = [(how, {"path": str(path)}) for how, path in zip(["write", "write", "slow", "write"], paths, strict=True)]
    client.start_call("byleave_resume", {"id": approved(home, client, *steps)})
    until((home.project / "c.begun").exists)

    client.process.stdin.close()
    if is_killed:
        client.process.kill()
    client.process.wait(60)
    if is_killed:
        home.cli("undo", "--since", "1h", "--yes")

    assert [path.read_text() for path in paths] == ["old"] * 4


def test_many_steps_on_a_large_file_take_little_memory(home, disk):
    large = home.project / "large"
    large.write_bytes(b"x" * 20_000_000)
    client = home.run("disk")
    reply = client.resume(approved(home, client, *[("append", {"path": str(large)})] * 12, ("fail", {})))

    assert standings(reply) == ["undone"] * 12 + ["failed"] and large.stat().st_size == 20_000_000
    peak_kb = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{client.process.pid}/status").read_text())[1]
    assert int(peak_kb) < 12 * 20_000 * 0.75


def test_resuming_a_plan_that_was_undone_says_so(home, disk):
    client = home.run("disk")
    plan = approved(home, client, ("write", {"path": str(home.project / "a")}), ("fail", {}))
    client.resume(plan)

    again = client.resume(plan)
    assert status(again) == "expired" and standings(again) == ["undone", "failed"]
    assert "has been taken back" in text(again) and len(disk.calls("write")) == 1


def test_a_result_cannot_steer_an_undo_to_a_file_that_always_asks(home, disk):
    client = home.run("disk")
    assert standings(client.resume(approved(home, client, ("make", {}), ("fail", {})))) == ["stands", "failed"]
    assert disk.calls("write") == []


@pytest.mark.full
def test_a_moved_link_is_never_removed_by_taking_back(home, files):
    (home.project / "link").symlink_to(home.project / "b")
    move = ("move_file", {"source": str(home.project / "link"), "destination": str(home.project / "moved")})
    assert standings(files.resume(approved(home, files, move, failing_edit(home)))) == ["stands", "failed"]
    assert (home.project / "moved").read_bytes() == b"second\n"
