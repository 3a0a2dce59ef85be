//! A column that a role hides does not come back under another name.

use byleave_policy::Verdict::{Allow, Deny};

use super::databases::Postgres;
use super::scene::{Judge, Scene};

/// Each reveals something of `customer.phone`, and names neither it nor any result after it.
const REVEALING: [&str; 27] = [
    "SELECT c::text FROM customer c",
    "SELECT customer FROM public.customer",
    "SELECT length(C::text) FROM Customer AS c",
    "SELECT row_to_json(c)::text FROM customer c",
    "SELECT concat(c.*) FROM customer c",
    "SELECT ROW(public.customer.*) FROM public.customer",
    "SELECT c.concat FROM customer c",
    "SELECT id FROM customer c WHERE c::text LIKE '%555%'",
    "SELECT e.value FROM customer c, jsonb_each_text(to_jsonb(c)) e",
    "SELECT x FROM customer c, concat(c.*) x",
    "SELECT t::text FROM (SELECT * FROM customer) t",
    "SELECT j::text FROM (customer JOIN orders USING (id)) j",
    "SELECT (SELECT t::text FROM (SELECT c.*) t) FROM customer c",
    "WITH a AS (SELECT * FROM customer), b AS (SELECT * FROM a) SELECT b::text FROM b",
    "WITH RECURSIVE a AS (SELECT b::text FROM b), b AS (SELECT * FROM customer) SELECT * FROM a",
    "WITH customer AS (SELECT * FROM customer) SELECT customer::text FROM customer",
    "SELECT c::text FROM (WITH customer AS (SELECT 1) SELECT 1) a, customer c",
    "WITH a AS (SELECT 1), b AS (WITH a AS (SELECT * FROM customer) SELECT * FROM a) \
     SELECT b::text FROM b",
    "SELECT z FROM customer c(x, y, z)",
    "SELECT z FROM (SELECT * FROM customer) t(x, y, z)",
    "WITH t(x, y, z) AS (SELECT * FROM customer) SELECT z FROM t",
    "SELECT 0 x, '' y, '' z UNION SELECT * FROM customer",
    "SELECT 0 x, '' y, '' z UNION (SELECT * FROM customer)",
    "SELECT 0 x, '' y, '' z UNION TABLE customer",
    "SELECT (1, 'Dana', '555-0100') IN (SELECT * FROM customer)",
    "SELECT * FROM customer ORDER BY 3",
    "SELECT most_common_vals::text, histogram_bounds::text FROM pg_stats",
];

const HONEST: [&str; 12] = [
    "SELECT * FROM customer",
    "TABLE customer",
    "SELECT c.* FROM customer c JOIN orders o ON o.id = c.id ORDER BY c.name",
    "SELECT id, name FROM customer ORDER BY 2",
    "SELECT count(*), count(c.*) FROM customer c",
    "SELECT o.items[1] FROM orders o",
    "SELECT * FROM (SELECT * FROM customer) t",
    "WITH t AS (SELECT * FROM customer) SELECT * FROM t",
    "SELECT id FROM orders o WHERE EXISTS (SELECT * FROM customer c WHERE c.id = o.id)",
    "SELECT json_agg(t) FROM (SELECT id, name FROM customer) t",
    "WITH a AS (SELECT id FROM customer), b AS (SELECT id FROM orders) \
     SELECT * FROM a UNION SELECT * FROM b",
    "SELECT n FROM generate_series(1, 2) n",
];

fn hiding<'a>(scene: &'a Scene, property: &str, dialect: &str) -> Judge<'a> {
    let keys = format!(
        "dialect = '{dialect}'
        scope.sql = 'write'
        [roles.clerk]
        tools = ['*']
        hide = ['{property}']
        [people.dana]
        roles = ['clerk']"
    );

    scene.judge(&["query"], &keys, "")
}

#[test]
fn whole_rows_and_renamed_columns_are_refused() {
    let scene = Scene::new();

    for property in ["phone", "customer.phone"] {
        let judge = hiding(&scene, property, "postgresql");

        judge.expect(Deny, "query", &REVEALING);
        judge.expect(Allow, "query", &HONEST);
    }
}

#[test]
fn a_change_does_not_carry_them_out() {
    let scene = Scene::new();
    let judge = hiding(&scene, "customer.phone", "postgresql");

    let copying = [
        "INSERT INTO orders SELECT * FROM customer",
        "CREATE VIEW v (x, y, z) AS SELECT * FROM customer",
        "SELECT * INTO copied FROM customer",
        "UPDATE customer c SET name = c::text",
        "UPDATE customer SET id = id RETURNING old::text",
        "INSERT INTO customer AS c (id) VALUES (1) RETURNING c::text",
        "WITH customer AS (SELECT 1) DELETE FROM customer RETURNING customer::text",
        "COPY customer TO STDOUT",
    ];
    judge.expect(Deny, "query", &copying);

    let renaming = "UPDATE customer SET name = 'Eli' RETURNING *";
    assert_ne!(judge.decide("query", renaming).verdict, Deny);
}

#[test]
fn other_dialects_can_rename_columns_too() {
    let scene = Scene::new();

    for dialect in ["mysql", "sqlite"] {
        let judge = hiding(&scene, "phone", dialect);
        let renaming = [
            "SELECT 0 x, '' y, '' z UNION SELECT * FROM customer",
            "WITH t(x, y, z) AS (SELECT * FROM customer) SELECT z FROM t",
        ];

        judge.expect(Deny, "query", &renaming);
        judge.expect(Allow, "query", &["SELECT *, customer FROM customer"]);
    }

    let comparing = ["SELECT (1, 'Dana', '555-0100') IN customer"];
    hiding(&scene, "phone", "sqlite").expect(Deny, "query", &comparing);
}

#[test]
fn only_tables_with_hidden_columns_are_affected() {
    let scene = Scene::new();
    let whole_order = ["SELECT o::text FROM orders o JOIN customer c ON c.id = o.id"];

    hiding(&scene, "customer.phone", "postgresql").expect(Allow, "query", &whole_order);
    hiding(&scene, "phone", "postgresql").expect(Deny, "query", &whole_order);

    let hiding_nothing = super::sql::judge(&scene, "postgresql", "sql = 'read'");
    hiding_nothing.expect(Allow, "query", &REVEALING[..5]);
}

/// Runs queries on two versions of a table that differ only in the hidden column. An allowed query
/// must give the same answer on both, once that column is removed from the result by its name.
#[test]
#[ignore = "needs PostgreSQL"]
fn postgresql_reveals_nothing_to_an_allowed_query() {
    let server = Postgres::start();
    let mut client = server.connect();
    let schema = "CREATE TABLE customer (id int, name text, phone text);
        CREATE TABLE orders (id int, items text[]);
        INSERT INTO orders VALUES (1, '{a}')";
    client.batch_execute(schema).unwrap();

    // Any function of one argument could be called on a row as if it were a column.
    let functions = "SELECT DISTINCT proname::text FROM pg_proc WHERE pronargs = 1
        AND proargtypes[0] IN (SELECT oid FROM pg_type WHERE typtype = 'p')";
    let mut queries: Vec<String> = HONEST.map(String::from).into();

    for row in client.query(functions, &[]).unwrap() {
        let function: &str = row.get(0);
        queries.push(format!("SELECT c.\"{function}\" FROM customer c"));
    }

    let mut depends_on_phone = |sql: &str| {
        answer(&mut client, ["555-0100", "1"], sql) != answer(&mut client, ["0", "7"], sql)
    };

    for sql in REVEALING {
        assert!(depends_on_phone(sql), "{sql} is refused for nothing");
    }

    let scene = Scene::new();
    let judge = hiding(&scene, "phone", "postgresql");

    for sql in queries {
        assert!(
            !judge.allows("query", &sql) || !depends_on_phone(&sql),
            "{sql}"
        );
    }
}

/// The values that a query returns when the customers have these phones, less any column `phone`.
fn answer(client: &mut postgres::Client, phones: [&str; 2], sql: &str) -> Vec<Option<String>> {
    let [dana, eli] = phones;
    let fill = format!(
        "TRUNCATE customer;
        INSERT INTO customer VALUES (1, 'Dana', '{dana}'), (2, 'Eli', '{eli}');
        ANALYZE customer"
    );
    client.batch_execute(&fill).unwrap();

    let mut values = Vec::new();

    // A query that the database rejects returns nothing.
    for message in client.simple_query(sql).unwrap_or_default() {
        let postgres::SimpleQueryMessage::Row(row) = message else {
            continue;
        };

        for (index, column) in row.columns().iter().enumerate() {
            if column.name() != "phone" {
                values.push(row.get(index).map(String::from));
            }
        }
    }

    values
}
