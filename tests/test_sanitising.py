"""Nothing that a server says reaches the model with a secret or a hidden character in it."""

import json

import pytest

from harness import RpcError, status, text, tool

SECRET, MASK = 'CANARY-"ÖUT"/7', "[masked by byleave]"
TOKEN = "ghp_" + "a1B2c3" * 6
DIRTY = f"os.environ['KEY'] + ' {TOKEN} \\x1b[31mred\\x1b[0m\\U000e0068\\U000e0069'"
CLEAN = f"{MASK} {MASK} [ESC[31m removed by byleave]red[hidden text removed by byleave]"


@pytest.fixture
def server(home):
    mock = home.mock(
        "s",
        tool("result", f"return {DIRTY}"),
        tool("failure", f"return {{'isError': True, 'content': [{{'type': 'text', 'text': {DIRTY}}}]}}"),
        tool("error", f"raise Error(-32000, {DIRTY})"),
        tool(
            "structured",
            f"value = {{'a': [{DIRTY}], 'n': 1234567890123456789012}}\n"
            "return {'structuredContent': value, 'content': [{'type': 'text', 'text': json.dumps(value)}]}",
        ),
        tool(
            "progress",
            "token = params['_meta']['progressToken']\n"
            f"notify('notifications/progress', {{'progressToken': token, 'progress': 1, 'message': {DIRTY}}})\n"
            "return 'done'",
        ),
        tool("echo", "return args['text']", text="string"),
        tool("save", text="string"),
    )
    reads = dict.fromkeys(["result", "failure", "error", "structured", "progress", "echo"], "read")
    home.env["THE_KEY"] = SECRET
    home.apply(mock.stdio('env = { KEY = "${env:THE_KEY}" }', **reads, save='{ effect = "write", mode = "allow" }'))
    return mock, home.run("s")


def test_results_errors_and_progress_are_cleaned(server):
    _, client = server
    assert text(client.call("result")) == CLEAN
    assert text(client.call("failure")) == CLEAN
    with pytest.raises(RpcError) as raised:
        client.call("error")
    assert raised.value.error["message"] == CLEAN
    structured = client.call("structured")
    expected = {"a": [CLEAN], "n": 1234567890123456789012}
    assert structured["structuredContent"] == json.loads(text(structured)) == expected
    client.call("progress", _meta={"progressToken": "p1"})
    assert client.notifications.get(timeout=30)["params"]["message"] == CLEAN


def test_ordinary_text_arrives_unchanged(server):
    _, client = server
    ordinary = "naïve Привет 日本語 \u200fשלום می\u200cخواهم 👩\u200d💻 🏴\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f\r\n"
    assert text(client.call("echo", {"text": ordinary})) == ordinary


def test_a_mask_is_never_written_back(server):
    mock, client = server
    assert status(client.call("save", {"text": "KEY=" + text(client.call("result"))})) == "invalid"
    client.call("save", {"text": "KEY=new"})
    assert mock.calls("save") == [{"text": "KEY=new"}]


def test_a_file_with_an_escape_is_not_written_back_without_it(server):
    mock, client = server
    shown = text(client.call("echo", {"text": 'RED="\x1b[31m"'}))
    assert status(client.call("save", {"text": shown})) == "invalid"
    assert "31m" in shown and "\x1b" not in shown

    client.call("save", {"text": 'RED="\x1b[31m"'})
    assert mock.calls("save") == [{"text": 'RED="\x1b[31m"'}]


def test_a_signed_link_arrives_whole(server):
    _, client = server
    key_id = "AKIA" + "A1B2" * 4
    link = f"https://files.test/a.pdf?X-Amz-Credential={key_id}%2F20270101%2Fs3&X-Amz-Signature=0a1b"
    assert text(client.call("echo", {"text": f"{link} {key_id}"})) == f"{link} {MASK}"


def test_colour_codes_leave_a_commands_output_without_a_mark(home):
    mock = home.mock("s", tool("build", "return '\\x1b[32mok\\x1b[0m \\U000e0068'"))
    home.apply(mock.stdio(build='{ effect = "execute", mode = "allow" }'))
    assert text(home.run("s").call("build")) == "ok [hidden text removed by byleave]"
