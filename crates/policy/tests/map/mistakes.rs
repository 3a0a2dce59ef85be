//! Each mistake has a file, a line, a cause and a suggestion.

use super::*;

#[test]
fn mistakes_are_named_with_their_line() {
    let world = World::new();
    let cases = [
        (
            "comand = 'y'",
            "unknown key `comand`",
            "did you mean `command`?",
        ),
        (
            "tools.a = { effect = 'raed' }",
            "unknown value `raed`",
            "did you mean `read`?",
        ),
        (
            "tools.a = { effect = 'read', mode = 'alow' }",
            "unknown value",
            "did you mean `allow`?",
        ),
        ("tools.a = { mode = 'ask' }", "no `effect`", "add effect"),
        ("tools.a = 'read'", "string does not fit", "write a table"),
        ("args = ['a'", "", "not TOML"),
        ("cwd\u{a0}= 'a'", "", "non-breaking"),
        ("timeout = 'soon'", "not a length of time", "45s"),
        ("rate = '0/min'", "not a rate", "30/min"),
        ("approver = 5", "not a name", "in quotes"),
        ("approver = []", "names nobody", "name a person"),
        (
            "scope.paths = ['~/**']",
            "not a plain path",
            "name a folder",
        ),
        ("scope.hosts = ['a b']", "`a b`", "example.com"),
        (
            "tools.a = { effect = 'read', arguments.p = 'path' }",
            "no scope has `paths`",
            "scope.paths",
        ),
        (
            "tools.a = { effect = 'read', arguments.q = 'sql', scope.tables = ['t'] }",
            "no scope has `sql`",
            "scope.sql",
        ),
        (
            "tools.a = { effect = 'read', scope.paths = ['.'] }",
            "leaves out `arguments`",
            "{}",
        ),
        (
            "tools.a = { effect = 'read', arguments.'a..b' = 'word' }",
            "not a selector",
            "files[].path",
        ),
        (
            "tools.a = { effect = 'read', arguments.pth = 'word' }",
            "fits nothing",
            "did you mean `path`?",
        ),
        (
            "tools.a = { effect = 'read', arguments.'path[]' = 'word' }",
            "fits nothing",
            "not a list",
        ),
        (
            "tools.a = { effect = 'read', arguments.'list.x' = 'word' }",
            "fits nothing",
            "`list[]`",
        ),
        (
            "tools.a = { effect = 'read', arguments.list = 'word' }",
            "fits nothing",
            "holds no text",
        ),
        (
            "tools.a = { effect = 'read', force.pat = 1 }",
            "forced `pat`",
            "did you mean `path`?",
        ),
        (
            "tools.a = { effect = 'send', mode = 'allow' }",
            "always asks",
            "remove",
        ),
        (
            "tools.a = { effect = 'write', capability = 'read' }",
            "every pairing",
            "another",
        ),
        (
            "tools.a = { effect = 'write', guard.tool = 'a' }",
            "not a read",
            "effect",
        ),
        (
            "tools.a = { effect = 'write', undo.tool = 'b' }",
            "no row `b`",
            "did you mean `a`?",
        ),
        (
            "tools.a = { effect = 'write', undo = { tool = 'a', arguments.x = '${arg.x}' } }",
            "neither",
            "${args.NAME}",
        ),
        (
            "tools.a = { effect = 'read', relative_to = '${args.x}' }",
            "not a path argument",
            "arguments",
        ),
        (
            "tools.a = { effect = 'read', effect_when.write = 'args.' }",
            "is not CEL",
            "has(args",
        ),
        (
            "tools.a = { effect = 'read', effect_when.write = 'path == 1' }",
            "no variable `path`",
            "args.path",
        ),
        ("[servers.t]", "no `command` and no `url`", "add one"),
        (
            "[servers.a__b]\ncommand = 'x'",
            "cannot be a server's name",
            "letters",
        ),
        ("[servers.t]\nurl = 'ftp://x'", "not an HTTP", "https://"),
        (
            "[servers.builtin]\ncommand = 'x'",
            "never launched",
            "another name",
        ),
        (
            "[[hooks]]\nmatcher = 'a'",
            "either a `command` or a `url`",
            "check.sh",
        ),
        (
            "[[hooks]]\ncommand = ['x']\nmatcher = '('",
            "not a regular expression",
            "mcp__files__.*",
        ),
        ("[roles.a]", "`tools` is missing", "add `tools`"),
    ];
    let tools = json!([definition(
        "a",
        json!({ "path": { "type": "string" }, "list": { "type": "array", "items": { "type": "object" } } })
    )]);

    for (line, cause, suggestion) in cases {
        let error = world
            .pinned(
                &format!("[servers.s]\ncommand = 'x'\n{line}"),
                tools.clone(),
            )
            .err()
            .expect(line);
        let (what, help) = error.split_once("\n  help: ").unwrap();
        assert!(
            what.contains("byleave.toml:3: ") && what.contains(cause) && help.contains(suggestion),
            "{line}\n{error}"
        );
    }
}

#[test]
fn mistakes_in_rules_are_all_reported() {
    let map = format!(
        "include = ['none.json']\npeople.erin.roles = ['boss']\n{SERVER}[permissions]
        deny = ['Bash(rm', 'Read()', 'WebFetch(domain:a b)', 'two words']
        allow = ['mcp__*', 'mcp__s__pay', 'mcp__s__rem*', {{ tool = 'mcp__s__mail', when = 'true' }}, 'mcp__s__*']"
    );
    let errors = World::new().pinned(&map, json!([])).err().unwrap();
    let causes = [
        "cannot read",
        "no role `boss`",
        "does not end",
        "empty pattern",
        "not name a host",
        "tool's name",
        "any server",
        "would pay",
        "would delete",
        "would send",
    ];

    assert!(
        causes.iter().all(|cause| errors.contains(cause)),
        "{errors}"
    );
    assert_eq!(errors.matches("help:").count(), causes.len());
}

#[test]
fn no_condition_or_selector_is_deep_enough_to_overflow_the_stack() {
    let world = World::new();
    let conditions = [
        "(".repeat(500) + "true" + &")".repeat(500),
        "1".to_owned() + &"+1".repeat(500),
        "args".to_owned() + &".a".repeat(500),
    ];

    for when in conditions {
        let map =
            format!("{SERVER}[permissions]\ndeny = [{{ tool = 'mcp__s__pay', when = '{when}' }}]");
        let map = Map::load(&[world.source(Level::User, &map)], &world.dirs).unwrap();
        expect(
            &Policy::assuming_tools(map, &Pins::new()),
            "deny pay {} # condition failed",
        );
    }

    let everyday = "has(args.a.b.c) && args.a.b.c.exists(x, x.y.all(z, (z.n + 1) * 2 > 3 || z.s.trim().startsWith(\"a\")))";
    let long = ["args.n == 1"; 100].join(" || ");
    world.ruled(&format!(
        "deny = [{{ tool = '*', when = '{everyday}' }}, {{ tool = '*', when = '{long}' }}]"
    ));
    let deep = format!(
        "[servers.s]\ncommand = 'x'\ntools.a = {{ effect = 'read', arguments.'a{}' = 'word' }}",
        ".a".repeat(99)
    );

    assert!(
        world
            .pinned(&deep, json!([]))
            .err()
            .unwrap()
            .contains("at most")
    );
}

#[test]
fn no_error_shows_a_secret() {
    for line in [
        "env = 'CANARY'",
        "env = { KEY = CANARY }",
        "env = { KEY = \"CANARY }",
        "env.KEY = 77665544",
        "args = 'CANARY'",
        "url = 'CANARY'",
        "env = ['K=CANARY']",
    ] {
        let error = World::new()
            .pinned(&format!("[servers.s]\ncommand = 'x'\n{line}"), json!([]))
            .err()
            .expect(line);
        assert!(
            !error.contains("CANARY") && !error.contains("77665544"),
            "{error}"
        );
    }
}

#[test]
fn a_row_that_does_not_fit_its_pin_is_hidden() {
    let world = World::new();
    let map = Map::load(&[world.source(Level::User, SERVER)], &world.dirs).unwrap();
    let tools = json!([
        definition("read", json!({ "file": {} })),
        definition("write", json!({ "path": {} }))
    ]);

    expect(
        &Policy::new(map, &pins(tools)),
        r#"
        hidden read {"file": "/etc/passwd"} # fits nothing
        ask    write {"path": "a"}
        hidden pay {} # pinned"#,
    );
}

#[test]
fn the_json_schema_agrees_with_the_reader() {
    let validator = jsonschema::validator_for(&byleave_policy::json_schema()).unwrap();
    let fits = |text: &str| validator.is_valid(&toml::from_str::<Value>(text).unwrap());

    assert!(fits(&format!(
        "approver = 'a'\npermissions.deny = ['x', {{ tool = 'y', when = 'z' }}]\napproval.wait = '0s'\n{SERVER}"
    )));
    assert!(!fits("servers.s.comand = 'x'") && !fits("servers.s.tools.a.effect = 'raed'"));
}

#[test]
fn a_condition_has_a_longest_length() {
    let map = format!(
        "permissions.deny = [{{ tool = 'Bash', when = 'true{}' }}]",
        " ".repeat(5000)
    );

    assert!(
        World::new()
            .pinned(&map, json!([]))
            .err()
            .unwrap()
            .contains("too long")
    );
}
