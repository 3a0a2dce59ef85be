"""What reaches a server when its arguments are SQL, split or forced, or its schema is imperfect."""

import pytest

from harness import OWNER, status, tool

QUERY = '{ effect = "read", arguments = { sql = "sql" } }'
NO_WAIT = "approval.wait = '0s'"


def database(home, keys, *more):
    mock = home.mock("db", tool("query", "return 'rows'", sql="string"))
    home.apply(NO_WAIT, *more, mock.stdio(f'scope.sql = "read"\n{keys}', query=QUERY))
    return mock, home.run("db")


def received(mock):
    return [call["sql"] for call in mock.calls("query")]


def test_sql_for_a_database_with_no_dialect_waits_for_a_person(home):
    mock, client = database(home, 'env.DSN = "sqlserver://db.test/app"')
    for sql in ["SELECT 1 DELETE FROM t", "SELECT 1"]:
        client.call("query", {"sql": sql})
    assert received(mock) == []
    assert len(home.pending()) == 2


def test_an_alias_that_another_database_would_run_waits_for_a_person(home):
    mock, client = database(home, "")
    for sql in ["SELECT 1 DELETE FROM t", "SELECT 1 one FROM t"]:
        client.call("query", {"sql": sql})
    assert received(mock) == ["SELECT 1 one FROM t"]
    assert len(home.pending()) == 1


def test_a_timeout_and_a_read_only_transaction_are_reads(home):
    mock, client = database(home, 'dialect = "postgresql"')
    honest = ["SET statement_timeout = 1000; SELECT 1", "BEGIN READ ONLY; SELECT 1; COMMIT"]
    for sql in honest:
        client.call("query", {"sql": sql})
    for sql in ["SET search_path = other; SELECT 1", "BEGIN READ ONLY; COMMIT; DELETE FROM t"]:
        assert status(client.call("query", {"sql": sql})) == "denied"
    assert received(mock) == honest


def test_a_hidden_column_does_not_come_back_in_a_whole_row(home):
    roles = f"roles.clerk = {{ tools = ['*'], hide = ['c_phone'] }}\npeople.{OWNER}.roles = ['clerk']"
    mock, client = database(home, 'dialect = "postgresql"', roles)
    for sql in ["select c::text from customer c", "select * from customer c"]:
        client.call("query", {"sql": sql})
    assert received(mock) == ["select * from customer c"]
    assert home.pending() == []


def test_null_is_sent_where_it_is_the_default(home):
    mock = home.mock("s", tool("find", optional={"type": "string", "default": None}, strict="string"))
    home.apply(mock.stdio(find="read"))
    client = home.run("s")
    client.call("find", {"optional": None})
    assert status(client.call("find", {"strict": None})) == "invalid"
    assert mock.calls("find") == [{"optional": None}]


@pytest.mark.parametrize("flawed", [{"type": "string", "pattern": r"^[\w-.]+$"}, {"$ref": "#/$defs/missing"}])
def test_a_flaw_in_one_property_spares_the_calls_without_it(home, flawed):
    mock = home.mock("s", tool("find", label=flawed, limit="integer"))
    home.apply(mock.stdio(find="read"))
    client = home.run("s")
    client.call("find", {"limit": 1})
    assert status(client.call("find", {"label": "two words"})) == "invalid"
    assert mock.calls("find") == [{"limit": 1}]


def test_check_names_a_flaw_in_a_schema(home):
    mock = home.mock("s", tool("find", label={"$ref": "#/$defs/missing"}))
    home.apply(mock.stdio(find="read"))
    assert "unusable at `/properties/label`" in home.cli("check").stdout


def test_each_part_of_a_split_value_is_judged(home):
    mock = home.mock("s", tool("attach", files="string"))
    row = '{ effect = "read", arguments = { "files[,]" = "path" } }'
    home.apply("permissions.deny = ['Read(**/.env)']", mock.stdio('scope.paths = ["~/project"]', attach=row))
    client = home.run("s")

    honest = f"{home.project}/a.pdf,{home.project}/b.pdf"
    client.call("attach", {"files": honest})
    assert status(client.call("attach", {"files": f"{home.project}/.env,{home.project}/a.pdf"})) == "denied"
    assert mock.calls("attach") == [{"files": honest}]


def test_a_forced_value_names_the_caller(home):
    mock = home.mock("s", tool("mine", text="string"))
    home.apply(mock.stdio(mine='{ effect = "read", force = { text = "${person}" } }'))
    home.run("s").call("mine", {"text": "someone else"})
    assert mock.calls("mine") == [{"text": OWNER}]


def test_check_names_a_forced_value_that_is_not_filled_in(home):
    mock = home.mock("s", tool("mine", text="string"))
    home.apply(mock.stdio(mine='{ effect = "read", force = { text = "${user}" } }'))
    assert "the forced `text`" in home.cli("check").stdout
