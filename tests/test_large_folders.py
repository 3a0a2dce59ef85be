"""The approval to delete a folder is bound to everything in it, however much that is."""

import os
import shutil

import pytest

from harness import status, tool
from harness.asking import ask

# File systems limit the links to one file, ext4 to 65,000.
FILES, LINKS_TO_EACH = 11, 10_000


@pytest.fixture
def folder(home):
    """It holds over 100,000 entries, and beneath those one more file. Hard links are the cheapest entries to make."""
    folder = home.project / "large"
    (folder / "inner/deeper").mkdir(parents=True)
    (folder / "inner/deeper/note").write_text("seen")

    for number in range(FILES):
        original = folder / str(number)
        original.touch()
        for link in range(LINKS_TO_EACH):
            os.link(original, f"{original}-{link}")

    yield folder
    shutil.rmtree(folder)


def test_a_change_anywhere_in_a_folder_of_over_100_000_entries_is_a_conflict(home, folder):
    disk = home.mock("disk", tool("remove", path="string"))
    row = '{ effect = "delete", arguments = { path = "path" } }'
    home.apply('approval.wait = "0s"', disk.stdio('scope.paths = ["~/project"]', remove=row))
    client = home.run("disk")

    def approved_request():
        request = ask(client, "remove", path=str(folder))["id"]
        home.approve(request)
        return request

    for changed in ("inner/deeper/added", "inner/deeper/note", "added"):
        request = approved_request()
        (folder / changed).write_text("someone else's")
        assert status(client.resume(request)) == "conflict", changed
    assert disk.calls() == []

    assert status(client.resume(approved_request())) is None
    assert disk.calls() == [{"path": str(folder)}]
