"""What an approval, or an extension of one, covers and what it does not."""

import os

import pytest

from harness import decision, status, tool, until
from harness.asking import ask

AT_ONCE = 'approval.wait = "0s"'
SCOPE = 'scope = { paths = ["~/project"] }'
WRITE = '{ effect = "write", arguments = { path = "path", also = "path" } }'


@pytest.fixture
def disk(home):
    tools = [tool(name, path="string", also="string") for name in ("write", "append", "remove")]
    return home.mock("disk", *tools, tool("fail", "return {'isError': True, 'content': []}"))


def test_a_folder_is_bound_to_what_it_holds_only_when_it_is_deleted(home, disk):
    home.apply(AT_ONCE, disk.stdio(SCOPE, write=WRITE, remove=WRITE.replace("write", "delete")))
    folder = home.project / "folder"
    (folder / "inner").mkdir(parents=True)
    (folder / "inner/note").write_text("seen")
    client = home.run("disk")
    requests = [ask(client, name, path=str(folder))["id"] for name in ("write", "remove")]
    for request in requests:
        home.approve(request)
    (folder / "inner/note").write_text("someone else's")
    assert [status(client.resume(request)) for request in requests] == [None, "conflict"]
    assert disk.calls("remove") == []


def test_a_file_is_bound_to_its_content_and_a_pipe_is_not_read(home, disk):
    home.apply(AT_ONCE, disk.stdio(SCOPE, write=WRITE))
    note, pipe = home.project / "note", home.project / "pipe"
    note.write_text("seen")
    os.mkfifo(pipe)
    client = home.run("disk")
    request = ask(client, "write", path=str(note), also=str(pipe))["id"]
    home.approve(request)
    os.utime(note, (0, 0))
    assert status(client.resume(request)) is None
    assert status(client.call("write", {"path": str(home.project / ("x" * 300))})) == "failed"


def test_a_request_that_the_map_now_allows_needs_no_particular_approver(home, disk):
    home.add_person("eli")
    home.apply(AT_ONCE, disk.stdio(write="write"))
    request = ask(home.run("disk"), "write")["id"]
    home.approve(request)
    home.apply(AT_ONCE, 'approver = "eli"', disk.stdio(write='{ effect = "write", mode = "allow" }'))
    assert status(home.run("disk").resume(request)) is None and disk.calls() == [{}]


def test_an_extension_covers_no_other_tool_server_or_approver(home, disk):
    home.add_person("eli")
    twin = home.mock("twin", tool("write", path="string", also="string"))
    servers = [disk.stdio(SCOPE, write=WRITE, append=WRITE), twin.stdio(SCOPE, write=WRITE)]
    home.apply(AT_ONCE, *servers)
    first, inside, outside = (str(home.project / name) for name in ("notes/a", "notes/b", "c"))
    client = home.run()
    home.approve(ask(client, "disk__write", path=first)["id"], "--extend", "10m")
    assert status(client.call("disk__write", {"path": inside})) is None
    ask(client, "disk__append", path=inside)
    ask(client, "twin__write", path=inside)
    ask(client, "disk__write", path=inside, also=outside)
    ask(client, "disk__write")
    home.apply(AT_ONCE, 'approver = "eli"', *servers)
    ask(client, "disk__write", path=inside)
    assert len(disk.calls()) == 1 and twin.calls() == []


def test_an_extension_ends_with_the_grant_that_it_was_given_under(home, disk):
    home.apply(AT_ONCE, disk.stdio(SCOPE, write=WRITE))
    home.pair("one", "disk", grants=["disk:write"])
    client = home.run("disk", "--agent", "one")
    home.approve(ask(client, "write", path=str(home.project / "a"))["id"], "--extend", "10m")
    home.cli("revoke", "one", "disk:write")
    home.signed("grant", "one", "disk:write")
    ask(client, "write", path=str(home.project / "b"))
    assert disk.calls() == []


@pytest.mark.parametrize(("approver", "standing"), [("dana", "undone"), ("eli", "stands")])
def test_an_undo_runs_only_while_the_plans_approver_answers_for_it(home, disk, approver, standing):
    def apply(undo_approver):
        undo = '{ tool = "remove", arguments = { path = "${args.path}" } }'
        rows = {
            "write": f'{{ effect = "write", arguments = {{ path = "path" }}, undo = {undo} }}',
            "remove": f'{{ effect = "delete", arguments = {{ path = "path" }}, approver = "{undo_approver}" }}',
            "fail": '{ effect = "write", arguments = {} }',
        }
        home.apply(AT_ONCE, disk.stdio(SCOPE, **rows))

    home.add_person("eli")
    apply("dana")
    calls = [{"name": "write", "arguments": {"path": str(home.project / "a")}}, {"name": "fail"}]
    plan = ask(home.run("disk"), "byleave_plan", reason="a test", calls=calls)["id"]
    home.approve(plan)
    apply(approver)
    steps = decision(home.run("disk").resume(plan))["steps"]
    assert [step["status"] for step in steps] == [standing, "failed"]
    assert len(disk.calls("remove")) == (standing == "undone")


def test_an_approval_that_comes_while_a_call_is_checked_runs_nothing_once_its_caller_has_left(home, disk):
    stall, begun = home.root / "stall", home.root / "begun"
    script = f"test -e {stall} || exit 0; touch {begun}; while test -e {stall}; do sleep 0.02; done"
    hook = f'hooks = [{{ matcher = "write$", command = ["sh", "-c", "{script}"], timeout = "10m" }}]'
    home.apply('approval.wait = "10m"', hook, disk.stdio(write="write", append="write"))
    client = home.run("disk")
    request, other = (ask(client, name)["id"] for name in ("write", "append"))
    stall.touch()
    client.start_call("write")
    until(begun.exists)
    # A held call ends when the gateway sees that its client has left.
    held = client.start_call("byleave_resume", {"id": other})
    home.approve(request)
    client.process.stdin.close()
    held.exception(60)
    stall.unlink()
    client.process.wait(60)
    assert disk.calls() == []
