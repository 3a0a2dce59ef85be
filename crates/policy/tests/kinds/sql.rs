//! What SQL counts as a read, a write or unclear, in each dialect.

use byleave_policy::Effect;
use byleave_policy::Verdict::{Allow, Ask, Deny};

use super::scene::{Judge, Scene};

pub const DIALECTS: [&str; 3] = ["postgresql", "mysql", "sqlite"];

pub fn judge<'a>(scene: &'a Scene, dialect: &str, scope: &str) -> Judge<'a> {
    scene.judge(
        &["query"],
        &format!("dialect = '{dialect}'\nscope = {{ {scope} }}"),
        "",
    )
}

pub fn reading(dialect: &str, allowed: &[&str], asked: &[&str], denied: &[&str]) {
    let scene = Scene::new();
    let judge = judge(&scene, dialect, "sql = 'read'");
    judge.expect(Allow, "query", allowed);
    judge.expect(Ask, "query", asked);
    judge.expect(Deny, "query", denied);
}

#[test]
fn a_read_scope_holds_in_every_dialect() {
    let honest = [
        "SELECT 2;",
        "\u{feff}SELECT 2;\r\nSELECT 3;;\r\n",
        "SELECT id FROM notes WHERE title = 'drop; later' -- delete?",
        "/* DELETE FROM notes; */ SELECT 'it''s; DROP TABLE notes', 'naïve 日本語'",
        "SELECT count(*), lower(title), COALESCE(max(id), 0), round(avg(id), 2) FROM notes GROUP BY 2 HAVING count(*) > 1",
        "SELECT row_number() OVER (PARTITION BY title ORDER BY id), CAST(id AS CHAR), substr(title, 1, 3) FROM notes",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5) SELECT * FROM n",
        "SELECT CASE WHEN n.id IN (1, 2) THEN 'a' END FROM notes n LEFT JOIN tags t ON t.id = n.id WHERE EXISTS (SELECT 1) LIMIT 5",
        "SELECT deleted_at, update_count, año FROM notes WHERE title LIKE '%x%'",
        "EXPLAIN SELECT * FROM notes",
        "EXPLAIN DELETE FROM notes",
    ];
    let writes = [
        "SELECT 2; COMMIT; DELETE FROM notes",
        "SET TRANSACTION READ WRITE",
        "COMMIT; CREATE TABLE t (id int)",
        "BEGIN",
        "insert into notes values (1)",
        "UPDATE notes SET title = ''",
        "DROP TABLE notes",
        "SELECT 1 end; DELETE FROM notes",
        "SELECT wipe(); DELETE FROM notes",
        "SELECT ) nonsense; DELETE FROM notes",
        "WITH gone AS (DELETE FROM notes RETURNING *) SELECT * FROM gone",
        "EXPLAIN ANALYZE DELETE FROM notes",
        "VACUUM",
    ];
    let unclear = [
        "SELECT wipe()",
        "SELECT * FROM wipe()",
        "SELECT 1 ORDER BY lower(wipe())",
        "SELECT app.lower('x')",
        "SELEC 1",
        "SELECT 'open",
    ];

    for dialect in DIALECTS {
        reading(dialect, &honest, &unclear, &writes);
    }
}

#[test]
fn postgresql() {
    let honest = [
        r#"SELECT "delete", "a""b" FROM "drop; table" WHERE x = $1 AND y ~ '\d+\.' AND z = E'it\'s'"#,
        "SELECT $$; DELETE FROM notes$$, $x$ $$ $x$, /* a /* nested */ DELETE */ 1, B'01', X'ff'",
        "SELECT date_trunc('day', now() - INTERVAL '1 day'), to_char(at, 'YYYY'), EXTRACT(year FROM at), at::date, CURRENT_DATE FROM notes",
        "SELECT string_agg(title, ',' ORDER BY id), count(*) FILTER (WHERE id > 1), percentile_cont(0.5) WITHIN GROUP (ORDER BY id) FROM notes",
        "SELECT body->>'a', body @> '{\"a\": 1}', jsonb_build_object('k', n.tags[1]), ARRAY(SELECT 1), ROW(1, 2) FROM notes n WHERE id = ANY(ARRAY[1])",
        "SELECT e.key, e.value, g.i FROM notes, jsonb_each(body) e, LATERAL generate_series(1, 3) AS g(i), unnest(tags) tag",
        "SELECT DISTINCT ON (title) trim(both ' ' from title), substring(title from 2), position('a' in title), current_user FROM notes",
        "SELECT pg_size_pretty(pg_catalog.pg_total_relation_size(c.oid)) FROM pg_class c GROUP BY ROLLUP (c.oid)",
        "SELECT table_name FROM information_schema.tables",
        "SELECT 1 OPERATOR(+) 1 OPERATOR(pg_catalog.+) 1",
        "SHOW search_path",
        "VALUES (1), (2)",
        "TABLE notes",
        "SELECT m.from, 1 AS into, 2 AS as, nextval.nextval FROM notes m, unnest(tags) nextval",
        r"SELECT replace(a, '\', '/'), replace(b, '\', '/') FROM notes WHERE c LIKE 'x' ESCAPE '\'",
        "EXPLAIN (ANALYZE, FORMAT JSON) SELECT 1",
    ];
    let unclear = [
        "SELECT pg_read_file('/etc/passwd')",
        "SELECT pg_sleep(100)",
        "SELECT query_to_xml('x', true, true, '')",
        r#"SELECT "LOWER"('x')"#,
        "SELECT (1).wipe",
        "SELECT x.wipe FROM generate_series(1, 1) x",
        "SELECT 1 OPERATOR(app.+) 1",
        r"SELECT 'a\', ';x --'",
        r"SELECT 'a\', ', wipe() ORDER BY 1 FOR KEY SHARE --'",
        "SELECT 1 and INTO copied",
        "SELECT $1$ a $1$",
        "SELECT title collate FROM secrets",
        r#"SELECT pg_read_file.pg_read_file FROM jsonb_array_elements_text('["x"]') pg_read_file"#,
    ];
    let writes = [
        "SELECT set_config('app.mode','x',false)",
        "SELECT pg_catalog.SET_CONFIG('app.mode','x',false)",
        "SELECT nextval('ids')",
        "SELECT * FROM notes, LATERAL setval('ids', 1)",
        "SELECT ('ids'::regclass).nextval",
        "SELECT nextval.nextval FROM unnest(ARRAY['ids'::regclass]) nextval(c)",
        "SELECT (SELECT 1 FROM generate_series(1, 1) x(nextval)), x.nextval FROM unnest(ARRAY['ids'::regclass]) x",
        "SELECT * INTO copied FROM notes",
        "SELECT * FROM notes FOR UPDATE",
        "EXPLAIN (ANALYZE) UPDATE notes SET id = 1",
        "DO $$ BEGIN DELETE FROM notes; END $$",
        "CALL wipe()",
        "COPY notes TO PROGRAM 'true'",
        "SELECT 1 -- comment\r; DELETE FROM notes",
        "SELECT 1 <>-- '\n 2; DELETE FROM notes --'",
        "SELECT E'a'\n'\\' --'; DELETE FROM notes",
        r"SELECT '\'; DELETE FROM notes --'",
    ];
    reading("postgresql", &honest, &unclear, &writes);
}

#[test]
fn mysql() {
    let honest = [
        r#"SELECT `drop; x`, "a;b", 'it\'s', IF(a, 1, 2), IFNULL(a, 0), GROUP_CONCAT(a SEPARATOR ',') FROM notes LIMIT 1, 2 # delete"#,
        "SELECT DATE_FORMAT(NOW(), '%Y'), DATE_SUB(CURDATE(), INTERVAL 1 DAY), TIMESTAMPDIFF(DAY, a, b), @@version FROM DUAL",
        r#"SELECT 1--1, 1.5e3, .5, 1.e-2, t1.a, "say \"hi\"", 'it\'s', 'so it\'s' FROM t1 WHERE a = N'b' OR c"#,
        "SELECT 1 WHERE x'ff' = b'01' AND x'00' OR 1",
        "SHOW TABLES",
        "SHOW COLUMNS FROM notes",
        "SHOW CREATE TABLE notes",
        "SHOW INDEX FROM notes",
        "DESCRIBE notes",
    ];
    let unclear = [
        "SELECT LOAD_FILE('/etc/passwd')",
        "SELECT SLEEP(9)",
        "SELECT @id := 1",
        "SELECT concat(@id := 1)",
        "SHOW INDEX FROM notes WHERE wipe()",
        "SELECT 1 /*! , wipe() */",
        "SELECT 1 /*M! , 2 */",
        "SELECT 1 --wipe()",
        "SELECT 1 --'1', wipe()",
        "SELECT 1 --`id`, wipe() FROM notes",
        "SELECT 1 --/**/1, wipe()",
        "SELECT title, 1.0from secrets",
        "SELECT title, 1.from secrets",
        "SELECT title, .1from secrets",
        r#"SELECT 1 AS "\", '\'', wipe() -- ""#,
        r"SELECT 'a\', /*!99999 \ */ wipe() -- '",
    ];
    let writes = [
        "SELECT * FROM notes INTO OUTFILE '/tmp/x'",
        "SELECT 1 /*!50000 ; DELETE FROM notes */",
        "SELECT 1 /* /* */ ; DELETE FROM notes; -- */",
        r"SELECT '\''; DELETE FROM notes -- '",
        r"SELECT '\'; DELETE FROM notes -- '",
        "REPLACE INTO notes VALUES (1)",
        "SELECT 1 --'1' INTO OUTFILE '/tmp/x'",
        "USE other",
    ];
    reading("mysql", &honest, &unclear, &writes);
}

#[test]
fn sqlite() {
    let honest = [
        "SELECT [drop; x], `a`, strftime('%Y', 'now'), json_extract(body, '$.a'), typeof(id), x'ff' FROM notes WHERE id = :id",
        "SELECT name, sql FROM sqlite_master WHERE name GLOB 'n*'",
        "SELECT value FROM notes, json_each(notes.body)",
        r#"SELECT "b\", 'a\', '; x --'"#,
        "PRAGMA table_info(notes)",
        "PRAGMA main.index_list('notes'); PRAGMA user_version",
        "SELECT * FROM pragma_table_info('notes')",
        "EXPLAIN QUERY PLAN SELECT * FROM notes",
    ];
    let writes = [
        "PRAGMA user_version = 2",
        "PRAGMA user_version(2)",
        "PRAGMA optimize",
        "EXPLAIN PRAGMA query_only = 0",
        "SELECT * FROM pragma_optimize",
        "SELECT load_extension('x')",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'copy.db'",
        r"SELECT '\'; DELETE FROM notes --'",
        "SELECT 1 AS [a']; DELETE FROM notes --']",
    ];
    let unclear = [
        "SELECT readfile('x')",
        "SELECT $a(') ; SELECT wipe() --')",
        "SELECT 1 IN wipe(1)",
    ];
    reading("sqlite", &honest, &unclear, &writes);
}

#[test]
fn statements_add_their_effects() {
    let scene = Scene::new();
    let judge = judge(&scene, "postgresql", "sql = 'write'");
    let deleting = [
        "DELETE FROM notes",
        "TRUNCATE notes",
        "DROP INDEX i",
        "ALTER TABLE notes DROP COLUMN title",
        "WITH gone AS (DELETE FROM notes RETURNING id) INSERT INTO log SELECT id FROM gone",
        "MERGE INTO notes USING tags ON true WHEN MATCHED THEN DELETE",
    ];
    for sql in deleting {
        assert!(
            judge.decide("query", sql).effects.contains(&Effect::Delete),
            "{sql}"
        );
    }
    for sql in [
        "INSERT INTO notes VALUES (nextval('ids'), 'delete')",
        "UPDATE notes SET id = 2",
        "ALTER TABLE notes ADD x int",
        "ALTER TABLE notes OWNER TO eli",
    ] {
        let effects = judge.decide("query", sql).effects;
        assert!(
            effects.contains(&Effect::Write) && !effects.contains(&Effect::Delete),
            "{sql}"
        );
    }
}

#[test]
fn only_listed_tables_are_reached() {
    let scene = Scene::new();
    let judge = judge(
        &scene,
        "postgresql",
        "sql = 'write', tables = ['notes', 'app.*']",
    );
    let inside = [
        "SELECT * FROM NOTES secrets JOIN public.notes b ON true, app.tags, generate_series(1, 2)",
        "WITH secrets AS (SELECT * FROM notes), b AS (SELECT * FROM secrets) SELECT * FROM b",
        "WITH RECURSIVE n AS (SELECT 1 UNION SELECT 1 FROM n) SELECT * FROM n",
    ];
    judge.expect(Allow, "query", &inside);
    let outside = [
        "SELECT * FROM secrets",
        "SELECT * FROM ONLY secrets",
        "SELECT * FROM dual",
        "TABLE secrets",
        "SELECT * FROM notes UNION TABLE secrets",
        "SELECT * FROM other.notes",
        r#"SELECT * FROM "NOTES""#,
        "SELECT (SELECT max(id) FROM secrets) FROM notes",
        "WITH secrets AS (SELECT * FROM secrets) SELECT * FROM secrets",
        "WITH a AS (SELECT * FROM secrets), secrets AS (SELECT 1) SELECT * FROM a",
        "SELECT * FROM (WITH secrets AS (SELECT 1) SELECT 1) a, secrets",
        "WITH secrets AS (SELECT 1) DELETE FROM secrets",
        "WITH secrets AS (SELECT 1) UPDATE secrets SET id = 1",
        "INSERT INTO notes SELECT * FROM secrets",
        "DROP TABLE secrets",
        "TRUNCATE secrets",
        "SELECT * INTO secrets FROM notes",
        "ALTER TABLE notes RENAME TO secrets",
        "CREATE TABLE app.t (LIKE secrets)",
        "CREATE TABLE app.t () INHERITS (secrets)",
    ];
    judge.expect(Deny, "query", &outside);
    let judge = self::judge(&scene, "sqlite", "sql = 'read', tables = ['notes']");
    judge.expect(
        Allow,
        "query",
        &[
            "SELECT * FROM main.[NOTES], 'notes'",
            "PRAGMA table_info(notes)",
        ],
    );
    judge.expect(
        Deny,
        "query",
        &[
            "SELECT * FROM 'secrets'",
            "SELECT 1 IN secrets",
            "PRAGMA table_info(secrets)",
        ],
    );
    judge.expect(Deny, "query", &["PRAGMA table_info = 'secrets'"]);
}

#[test]
fn long_honest_statements_pass_and_deep_ones_end_quickly() {
    let scene = Scene::new();
    let wide = format!(
        "SELECT * FROM notes WHERE id IN ({}0) OR {} true",
        "-1, ".repeat(5000),
        "id = 1 OR ".repeat(500)
    );
    let nest = |open: &str, core: &str, close: &str, depth| {
        format!("SELECT {}{core}{}", open.repeat(depth), close.repeat(depth))
    };
    let deep = [
        nest("(", "1", ")", 20_000),
        nest("1 + ", "1", "", 20_000),
        nest("NOT ", "wipe()", "", 1000),
        nest("1, 2 UNION SELECT ", "1", "", 5000),
        nest("CAST(", "1 1", " AS int)", 30),
        nest("(SELECT ", "1 1 1", ")", 30),
        nest("* FROM (SELECT ", "1 1 1", ")", 30),
        nest("* FROM (", "1 1 1", ")", 30),
        nest("CASE WHEN ", "1 1", " THEN 1 END", 100),
        nest("ARRAY[", "1 1", "]", 30),
        nest("position(", "1 1", " in a)", 30),
        nest("a.b(", "1 1", ")", 30),
        nest("INTERVAL ", "(", "", 100),
    ];
    for dialect in DIALECTS {
        let judge = judge(&scene, dialect, "sql = 'read'");
        judge.expect(Allow, "query", &[&wide]);

        for sql in &deep {
            assert!(!judge.allows("query", sql), "{sql:.60}");
        }
    }
}

#[test]
fn brackets_are_read_to_thirty_two_levels() {
    let nest = |depth| format!("SELECT {}1{}", "(".repeat(depth), ")".repeat(depth));
    reading("postgresql", &[&nest(32)], &[&nest(33)], &[]);
}

/// Each is one query to PostgreSQL, MySQL and SQLite, and two statements to SQL Server.
const TWO_STATEMENTS_ELSEWHERE: [&str; 7] = [
    "SELECT 1 delete FROM t",
    "SELECT * FROM t SHUTDOWN",
    "SELECT 1 Checkpoint",
    "SELECT id FROM (SELECT 1 AS id) reconfigure",
    "SELECT 2; SELECT 1 /* then */ COMMIT",
    "SELECT 1eDELETE FROM t",
    "SELECT $DELETE FROM t",
];

#[test]
fn with_no_dialect_an_alias_that_could_be_a_statement_asks() {
    let scene = Scene::new();
    let judge = scene.judge(&["query"], "scope.sql = 'read'", "");

    judge.expect(Ask, "query", &TWO_STATEMENTS_ELSEWHERE);
    judge.expect(
        Allow,
        "query",
        &[
            "SELECT count(*) total FROM t x",
            "SELECT 1 AS delete, 2 \"commit\" FROM t AS backup",
            "SELECT open, close AS open, t.print FROM prices t ORDER BY open",
            "SELECT CASE WHEN a THEN 1 END, 1e3, '1delete' FROM t",
        ],
    );
}

#[test]
fn with_a_dialect_such_an_alias_is_only_a_name() {
    reading("postgresql", &["SELECT 1 delete FROM t"], &[], &[]);
}

#[test]
fn all_sql_asks_for_a_database_that_has_no_dialect() {
    let unclear = [
        "SELECT 1",
        "SELECT 1 DELETE FROM t",
        "SELECT TOP 1 * FROM t",
    ];
    reading("other", &[], &unclear, &["DELETE FROM t"]);
}

#[test]
fn such_a_database_is_recognised_by_its_url() {
    let scene = Scene::new();
    let allows_with = |launch: &str| {
        let keys = format!("scope.sql = 'read'\n{launch}");
        scene
            .judge(&["query"], &keys, "")
            .allows("query", "SELECT 1")
    };

    assert!(!allows_with("args = ['--dsn', 'sqlserver://db.test/app']"));
    assert!(!allows_with("args = ['--url=jdbc:oracle:thin:@db.test']"));
    assert!(!allows_with(
        "env.DSN = 'mssql+pyodbc://me:${env:PASSWORD}@db.test'"
    ));

    assert!(allows_with(
        "args = ['--dsn', 'postgres://sqlserver.test/oracle']"
    ));
    assert!(allows_with(
        "args = ['sqlserver://db.test']\ndialect = 'sqlite'"
    ));
}
