"""What a person approved is void once they are removed, and a new person of the same name inherits none of it."""

import pytest

from harness import status, text, tool
from harness.asking import ask

WRITE = '{ effect = "write", arguments = { path = "path" } }'


@pytest.fixture
def disk(home):
    disk = home.mock("disk", tool("write", path="string"))
    home.add_person("eli")
    home.apply(
        'approver = ["dana", "eli"]\napproval.wait = "0s"', disk.stdio('scope.paths = ["~/project"]', write=WRITE)
    )
    return disk


@pytest.fixture(params=["removed", "added again"])
def remove_eli(request, home):
    def remove():
        home.signed("person", "remove", "eli")
        if request.param == "added again":
            home.add_person("eli")

    return remove


def note(home, name):
    return {"path": str(home.project / name)}


def assert_void(result):
    assert status(result) == "denied", result
    assert "void" in text(result)


def test_an_approval_is_void_and_the_same_call_asks_afresh(home, disk, remove_eli):
    client = home.run("disk")
    request = ask(client, "write", **note(home, "a"))["id"]
    home.approve(request, person="eli")

    remove_eli()

    assert_void(client.resume(request))
    afresh = ask(client, "write", **note(home, "a"))["id"]
    assert afresh != request
    assert disk.calls() == []

    home.approve(afresh)
    assert status(client.resume(afresh)) is None
    assert disk.calls() == [note(home, "a")]


def test_repeating_the_call_does_not_spend_a_void_approval(home, disk, remove_eli):
    request = ask(home.run("disk"), "write", **note(home, "a"))["id"]
    home.approve(request, person="eli")

    remove_eli()

    assert ask(home.run("disk"), "write", **note(home, "a"))["id"] != request
    assert disk.calls() == []


def test_an_extension_ends_with_the_person_who_gave_it(home, disk, remove_eli):
    client = home.run("disk")
    request = ask(client, "write", **note(home, "a"))["id"]
    home.approve(request, "--extend", "10m", person="eli")
    assert status(client.call("write", note(home, "b"))) is None

    remove_eli()

    ask(client, "write", **note(home, "c"))
    assert_void(client.resume(request))
    assert disk.calls() == [note(home, "b")]


def test_an_approved_plan_is_void_and_the_same_plan_asks_afresh(home, disk, remove_eli):
    client = home.run("disk")
    plan = {"reason": "a test", "calls": [{"name": "write", "arguments": note(home, name)} for name in "ab"]}
    request = ask(client, "byleave_plan", **plan)["id"]
    home.approve(request, person="eli")

    remove_eli()

    assert_void(client.resume(request))
    assert ask(client, "byleave_plan", **plan)["id"] != request
    assert disk.calls() == []


def test_another_persons_approval_and_extension_stand(home, disk, remove_eli):
    client = home.run("disk")
    request = ask(client, "write", **note(home, "a"))["id"]
    home.approve(request, "--extend", "10m")

    remove_eli()

    assert status(client.resume(request)) is None
    assert status(client.call("write", note(home, "b"))) is None
    assert disk.calls() == [note(home, "a"), note(home, "b")]
