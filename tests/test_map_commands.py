"""check, map, explain, test and schema."""

import json

from harness import tool

FILES = """
[servers.files]
command = "no-such-program"
scope = { paths = ["~/project"] }

[servers.files.tools]
read = { effect = "read", arguments = { path = "path" } }
write = { effect = "write", arguments = { path = "path" }, log = { redact = ["text"] } }

[permissions]
deny = ["Read(**/.env)"]
"""


def report(home, *args, code=0):
    return json.loads(home.cli(*args, "--json", code=code).stdout)


def explain(home, *args, **arguments):
    done = home.cli("explain", *args, json.dumps(arguments), "--json", code=None)
    explanation = json.loads(done.stdout)
    assert done.returncode == (explanation["verdict"] == "deny")
    return explanation


def topics(checked):
    return {finding["topic"]: finding for finding in checked["findings"]}


def test_a_project_map_is_tried_with_nothing_set_up(home):
    example = '[[tests]]\nserver = "files"\ntool = "{}"\narguments = {{ path = "~/project/{}" }}\nexpect = "{}"\n'
    (home.project / ".byleave.toml").write_text(FILES + example.format("read", "a", "allow"))
    beside = home.project / ".byleave.tests.toml"
    beside.write_text("\ufeff" + example.format("write", ".env", "deny").replace("\n", "\r\n"))
    assert report(home, "test")["passed"] == 2
    assert "deny\n  because  the deny rule `Read(**/.env)`" in (
        home.cli("explain", "files", "read", '{"path": "~/project/.env"}', code=1).stdout
    )
    assert explain(home, "files", "read", path="~/project/.env")["because"][0].endswith(".byleave.toml:11)")
    assert list(topics(report(home, "check"))) == ["not_applied"]
    home.cli("check", "--strict", code=1)

    beside.write_text(example.format("write", "a", "allow") + example.format("wirte", "a", "deny"))
    failures = home.cli("test", code=1).stdout
    assert ".byleave.tests.toml:1: expected allow, got ask" in failures
    assert "expected deny, got hidden" in failures
    (home.project / "other.toml").write_text(FILES)
    assert report(home, "test", "--map", "other.toml", beside, code=1)["failed"] == 2
    assert "no examples" in home.cli("test", "--map", "other.toml", code=1).stderr
    assert report(home, "test", "--map", "other.toml", code=1) == {"passed": 0, "failed": 0, "tests": []}
    assert not home.folder.exists()


def test_a_mistake_is_a_map_error_for_every_command(home):
    assert "byleave init" in home.cli("check", code=2).stderr
    home.write_map(FILES.replace("scope", 'env = { KEY = "CANARY" }\nscoep'))
    for command in (["check"], ["map"], ["test"], ["explain", "files", "read"]):
        said = home.cli(*command, code=2).stderr
        assert f"{home.map_file}:5: unknown key `scoep`\n  help: did you mean `scope`?" in said
        assert "CANARY" not in said
    assert report(home, "check", code=2)["errors"][0]["line"] == 5


def test_map_prints_every_cell_as_text(home):
    hostile = '"<b>|\\u001b[2J" = { effect = "pay", arguments = {} }\n[permissions]'
    home.write_map('approver = "dana"\nconfirmation = "handshake"', FILES.replace("[permissions]", hostile))
    printed = report(home, "map")
    write = next(row for row in printed["tools"] if row["tool"] == "write")
    assert write["scope"] == f"path: path\npaths: {home.project}"
    assert write["mode"] == "ask (handshake)\ndeny `Read(**/.env)`"
    assert "dana" in write["approver"] and "redacts text" in write["log"] and "never retried" in write["failure"]
    assert "handshake" in printed["warnings"][0]
    table, markdown = home.cli("map").stdout, home.cli("map", "--markdown").stdout
    assert "On failure" in table and "WARNING" in table and "\x1b" not in table + markdown
    assert "| \\<b\\>\\|" in markdown
    assert "Bash" in {row["tool"] for row in report(home, "map", "builtin")["tools"]}
    home.cli("map", "nothing", code=2)


def test_map_prints_a_long_list_of_rules_once(home):
    rules = ", ".join(f'"Read(**/key{number})"' for number in range(6))
    home.write_map(FILES.replace('"Read(**/.env)"', rules))
    table = home.cli("map").stdout
    assert table.count("the rules of list 1") > 1 and table.count("deny `Read(**/key5)`") == 1


def test_check_reads_live_servers_and_runs_only_what_was_applied(home):
    mock = home.mock("s", tool("read", name_="string"), tool("gone"), tool("changed"))
    rows = {"read": "read", "gone": "read", "changed": "read"}
    home.apply(mock.stdio(**rows))
    assert report(home, "check")["applied"]

    mock.update(tools=[tool("read", name_="string"), tool("changed", more="string"), tool("added")])
    found = topics(report(home, "check", code=1))
    assert "`changed`" in found["changed_definition"]["text"] and "`read`" not in found["changed_definition"]["text"]
    assert "`gone`" in found["row_without_tool"]["text"]
    assert "`added`" in found["tool_without_row"]["text"]
    home.cli("check", "--offline")

    home.write_map(mock.stdio(read='{ effect = "read", arguments = { nome_ = "word" } }'))
    assert "did you mean `name_`?" in home.cli("check", code=2).stderr

    marker = home.root / "marker"
    launch = f'command = "touch"\nargs = ["{marker}"]\nsandbox = false\ntools.read.effect = "read"'
    home.write_map(f"[servers.s]\n{launch}\n[servers.new]\n{launch}")
    assert "not_applied" in topics(report(home, "check"))
    assert not marker.exists()


def test_check_names_a_server_that_does_not_start(home):
    home.apply(FILES, code=None)
    assert "no-such-program" in topics(report(home, "check", code=1))["broken_server"]["text"]


def test_explain_judges_as_the_caller_and_runs_nothing(home):
    mock = home.mock("s", tool("save", text="string"))
    hook = f'[[hooks]]\ncommand = ["touch", "{home.root}/marker"]'
    home.apply(mock.stdio(save="write"), hook)
    home.pair("bot", "s")
    asked = explain(home, "s", "save", text="a")
    assert (asked["verdict"], asked["approvers"], len(asked["hooks"])) == ("ask", ["dana"], 1)
    assert "byleave grant bot s:write" in explain(home, "--agent", "bot", "s", "save")["because"][0]
    assert explain(home, "--access", "readonly", "s", "save")["outcome"] == "hidden"
    assert explain(home, "s", "save", text=1)["outcome"] == "invalid"

    home.write_map(mock.stdio('mode = "allow"', save="write"))
    edited = explain(home, "s", "save")
    assert (edited["verdict"], edited["once_applied"]) == ("ask", "allow")
    assert mock.calls() == [] and not (home.root / "marker").exists()


def test_apply_says_what_it_newly_allows_and_would_have_decided_differently(home):
    mock = home.mock("s", tool("save", text="string"), tool("look"))
    home.apply('approval.wait = "0s"', mock.stdio(save="write", look="read"))
    client = home.run("s")
    for text in "ab":
        client.call("save", {"text": text})
    client.call("look")
    home.write_map('permissions.allow = ["mcp__s__save"]', mock.stdio(save="write", look="read"))
    review = report(home, "apply", "--dry-run")
    assert review["newly_allowed"] == ["the map allows `mcp__s__save`"]
    [different] = review["decided_differently"]
    assert different.startswith("s.save: was ask, now allow (2 calls")


def test_ship_answers_eight_questions(home):
    mock = home.mock("s", tool("save"), tool("guess"))
    home.apply(mock.http('credential = "dedicated"', save="write"))
    questions = report(home, "check", "--ship")["questions"]
    assert len(questions) == 8 and all(question["evidence"] for question in questions)
    assert [question["answer"] for question in questions[:2]] == ["needs_a_person", "pass"]

    keys = 'credential = "borrowed"\nconfirmation = "disabled"'
    home.apply(mock.stdio(keys, save="write", guess='{ effect = "read", drafted = true }'))
    questions = report(home, "check", "--ship", code=1)["questions"]
    assert [number for number, question in enumerate(questions, 1) if question["against"]] == [1, 2, 3, 5, 6, 7]
    assert "Does deny win at every level? [pass]" in home.cli("check", "--ship", code=1).stdout


def test_the_schema_describes_the_map(home):
    schema = json.loads(home.cli("schema").stdout)
    assert schema["additionalProperties"] is False
    assert "effect_when" in schema["definitions"]["Row"]["properties"]


def test_a_misspelled_redaction_is_not_applied(home):
    mock = home.mock("m", tool("enter", password="string"), tool("leave", user="string"))
    home.apply(mock.stdio('log.redact = ["password"]', enter="read", leave="read"))
    refused = home.apply(mock.stdio('log.redact = ["pasword"]', enter="read", leave="read"), code=2)
    assert "did you mean `password`" in refused.stderr
