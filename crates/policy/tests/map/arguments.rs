//! Selectors, schemas, scopes and what no scope opens.

use byleave_policy::{Audience, CallTemplate, Effect, Subject};

use super::*;

#[test]
fn each_kind_faces_its_scope() {
    let world = World::new();

    expect(
        &world.ruled(""),
        r#"
        allow read {"path": "~/project"}
        deny  read {"path": "~/project-old/a"} # outside the scope
        allow read {"path": ["a", "b"]}
        deny  read {"path": ["a", "../b"]}
        ask   read {"path": {"a": 1}} # cannot tell
        deny  read {"path": "a", "PATH": "/etc/passwd"}
        deny  read {"path": "a\ud800"}
        allow fetch {"url": "EXAMPLE.com/@x"}
        deny  fetch {"url": "https://example.com.other.test"}
        allow query {"sql": "SELECT 2;"}
        ask   query {"sql": "UPDATE t SET a = 1"} # would write
        ask   query {"sql": "DELETE FROM t"} # always asks
        ask   query {"sql": "SELECT mystery()"} # cannot tell
        deny  mail {"to": ["a@example.com", "b@other.test"]}
        deny  note {"base": "c"}
        ask   note {} # any collection
        ask   note {"base": []} # any collection
        ask   note {"base": ""} # any collection"#,
    );

    let narrow = SERVER.replace(r#"sql = "write""#, r#"sql = "read", tables = ["t"]"#);
    expect(
        &world.policy(&narrow),
        r#"
        allow query {"sql": "SELECT a FROM t"}
        deny  query {"sql": "SELECT a FROM u"} # table
        deny  query {"sql": "SELECT 2; COMMIT; DELETE FROM t"} # only reading"#,
    );

    let asking = SERVER.replace(r#"sql = "write""#, r#"sql = "read", outside = "ask""#)
        + "[permissions]\nallow = ['mcp__s']";
    expect(
        &world.policy(&asking),
        r#"
        allow write {"path": "a"}
        ask   write {"path": "../a"} # outside the scope
        ask   query {"sql": "UPDATE t SET a = 1"}
        deny  read {"path": "~/.config/byleave/byleave.db"} # own files
        deny  fetch {"url": "http://localhost:7777/"} # own address"#,
    );
}

#[test]
fn without_a_dialect_sql_must_be_harmless_in_each() {
    let policy = World::new().policy(&SERVER.replace("dialect = \"postgresql\"", ""));

    expect(
        &policy,
        r#"
        allow query {"sql": "SELECT count(*) FROM t"}
        ask   query {"sql": "SELECT 'a\\', 1; DELETE FROM t; -- '"}
        ask   query {"sql": "SELECT 1 /*! ; DELETE FROM t */"}"#,
    );
}

#[test]
fn relative_paths_start_where_the_server_may_start_them() {
    let world = World::new();
    let map = |keys: &str| {
        format!("[servers.s]\n{keys}\nscope.paths = ['~/project/repo']\n[servers.s.tools]
            read = {{ effect = 'read', arguments = {{ path = 'path' }} }}
            write = {{ effect = 'write', arguments = {{ path = 'path' }} }}
            run = {{ effect = 'execute', mode = 'allow', arguments = {{ line = 'shell' }} }}
            add = {{ effect = 'read', relative_to = '${{args.repo}}', arguments = {{ repo = 'path', 'files[]' = 'path' }} }}")
    };

    expect(
        &world.policy(&map("command = 'x'")),
        r#"
        deny  read {"path": "a"} # give it in full
        allow read {"path": "~/project/repo/a"}
        deny  write {"path": "~/project/repo/a"} # project/~/project
        deny  run {"line": "echo > a"}
        deny  run {"line": "grep -r x"}
        allow run {"line": "pwd && ls"}
        deny  run {"line": "touch ."}
        allow add {"repo": "~/project/repo/sub", "files": ["../a"]}
        deny  add {"repo": "~/project/repo", "files": ["../a"]}
        ask   add {"repo": "sub"} # absolute
        ask   add {"files": ["a"]}"#,
    );
    expect(
        &world.policy(&map("command = 'x'\ncwd = '~/project/repo'")),
        r#"
        allow read {"path": "a"}
        allow run {"line": "echo > a"}"#,
    );
    expect(
        &world.policy(&map("url = 'https://example.com/mcp'")),
        r#"
        ask   read {"path": "a"} # absolute
        deny  read {"path": "/etc/passwd"}
        ask   run {"line": "echo > a"}
        allow run {"line": "ls && echo > ~/project/repo/a"}
        allow read {"path": "~/project/repo/a"}"#,
    );

    let remote = world.policy(&map("url = 'https://example.com/mcp'"));
    expect(
        &remote,
        &format!(
            "allow read {}",
            json!({ "path": world.dirs.cwd.join("repo/a") })
        ),
    );
}

#[test]
fn a_change_to_what_later_runs_always_asks() {
    let world = World::new();
    let map = format!(
        "{SERVER}[permissions]\nallow = ['mcp__s']\n[[hooks]]\ncommand = ['sh', '-c', 'python3 ~/project/ci/hook.py']"
    );
    let policy = world.levels(&[
        (
            Level::User,
            &map.replace("\"server\"", "'~/project/bin/server'"),
        ),
        (Level::Project, ""),
    ]);
    world.files(&["project/bin/other"]);

    expect(
        &policy,
        r#"
        ask   write {"path": ".git/hooks/pre-commit"} # runs as code
        ask   write {"path": "sub/.GIT/config"}
        ask   move {"from": "x", "to": ".git"}
        ask   write {"path": ".mcp.json"}
        ask   write {"path": ".claude/settings.local.json"}
        ask   write {"path": ".bashrc"}
        ask   write {"path": "bin/server"}
        ask   write {"path": "ci/hook.py"}
        ask   move {"from": "x", "to": "ci"}
        ask   write {"path": "sub/.byleave.toml"}
        deny  write {"path": ".byleave.toml"} # own files
        allow read {"path": ".git/config"}
        allow write {"path": ".gitignore"}
        allow write {"path": ".claude/notes.md"}
        allow write {"path": "etc"}
        allow write {"path": "bin"}
        allow write {"path": "bin/other"}
        allow write {"path": "~/project"}"#,
    );
    expect(
        &world.policy(&SERVER.replace("paths = [\"~/project\"]", "paths = ['~']")),
        r#"
        ask   search {"path": "~"} # holds byleave's own
        ask   move {"from": "~/.config", "to": "x"} # holds byleave's own
        allow read {"path": "~"}"#,
    );
}

#[cfg(unix)]
#[test]
fn what_runs_as_code_is_known_by_its_target_too() {
    let world = World::new();
    world.files(&[
        "project/.git/HEAD",
        "project/dotfiles/bashrc",
        "project/githooks/a",
    ]);
    std::os::unix::fs::symlink("project/dotfiles/bashrc", world.dirs.home.join(".bashrc")).unwrap();
    std::os::unix::fs::symlink("../githooks", world.dirs.cwd.join(".git/hooks")).unwrap();

    expect(
        &world.ruled("allow = ['mcp__s']"),
        r#"
        ask   write {"path": "dotfiles/bashrc"} # runs as code
        ask   write {"path": "githooks/pre-push"}
        allow write {"path": "dotfiles/notes"}"#,
    );
}

#[test]
fn selectors_reach_into_lists_and_defaults() {
    let map = "[servers.s]\ncommand = 'x'\nrelative_to = '~/project'\nscope = { paths = ['~/project'], collections = ['a'] }
        [servers.s.tools]
        nested = { effect = 'read', arguments = { 'files[].path' = 'path', 'options.out' = 'path', rev = 'word' } }
        defaulted = { effect = 'read', arguments = { path = 'path', base = 'collection' }, effect_when.write = 'args.save' }";
    let mut nested = definition(
        "nested",
        json!({ "files": { "type": "array", "items": { "$ref": "#/$defs/File" } }, "options": { "type": "object" }, "rev": {} }),
    );
    nested["inputSchema"]["$defs"] = json!({ "File": { "anyOf": [{ "properties": { "path": { "type": "string" } } }, { "type": "string" }] } });
    let defaulted = definition(
        "defaulted",
        json!({ "path": { "default": "/etc" }, "base": { "default": "a" }, "save": { "default": false } }),
    );

    expect(
        &World::new()
            .pinned(map, json!([nested, defaulted]))
            .unwrap(),
        r#"
        allow nested {"files": [{"path": "a"}, {}], "options": {"out": "b"}, "rev": "HEAD~2"}
        deny  nested {"files": [{"path": "a"}, {"path": "../b"}]}
        deny  nested {"files": [{"path": "a", "Path": "../b"}]}
        deny  nested {"options": {"out": "/b"}}
        ask   nested {"files": ["{\"path\": \"/etc\"}"]} # cannot tell
        deny  nested {"rev": "--output=marker"}
        deny  defaulted {} # `/etc`
        deny  defaulted {"path": null}
        allow defaulted {"path": "a"}
        ask   defaulted {"path": "a", "save": true} # would write
        ask   defaulted {"path": "a", "save": "yes"}"#,
    );
}

#[test]
fn a_twin_is_refused_in_an_object_that_stands_for_a_list() {
    let map =
        format!("{SERVER}each = {{ effect = 'read', arguments = {{ 'files[].path' = 'path' }} }}");

    expect(
        &World::new().policy(&map),
        r#"deny each {"files": {"path": "a", "Path": "../b"}} # may read"#,
    );
}

#[test]
fn one_item_without_its_collection_may_reach_any() {
    let map = format!(
        "{SERVER}each = {{ effect = 'read', arguments = {{ 'items[].base' = 'collection' }} }}"
    );

    expect(
        &World::new().policy(&map),
        r#"
        allow each {"items": [{"base": "a"}]}
        ask   each {"items": [{"base": "a"}, {}]} # any collection
        ask   each {"items": [{"base": {}}]}"#,
    );
}

#[test]
fn arguments_fit_the_pinned_schema_in_any_dialect() {
    let schemas = [
        (
            "four",
            json!({ "$schema": "http://json-schema.org/draft-04/schema#", "properties": { "n": { "minimum": 1, "exclusiveMinimum": true } } }),
        ),
        (
            "seven",
            json!({ "$schema": "http://json-schema.org/draft-07/schema#", "properties": { "n": { "format": "int32", "type": "integer" } } }),
        ),
        (
            "undeclared",
            json!({ "properties": { "n": { "items": [{ "type": "integer" }] } }, "patternProperties": { "^x-": {} } }),
        ),
        (
            "recursive",
            json!({ "type": "object", "properties": { "child": { "$ref": "#" } }, "allOf": [{ "properties": { "n": { "enum": [1] } } }] }),
        ),
        (
            "open",
            json!({ "additionalProperties": { "type": "string" } }),
        ),
        (
            "remote",
            json!({ "properties": { "n": { "$ref": "https://example.com/n.json" } } }),
        ),
        ("endless", json!({ "$ref": "#" })),
    ];
    let rows: String = schemas
        .iter()
        .map(|(name, _)| format!("tools.{name}.effect = 'read'\n"))
        .collect();
    let tools = schemas.map(|(name, schema)| json!({ "name": name, "inputSchema": schema }));
    let policy = World::new()
        .pinned(&format!("[servers.s]\ncommand = 'x'\n{rows}"), json!(tools))
        .unwrap();

    expect(
        &policy,
        r#"
        allow   four {"n": 2}
        invalid four {"n": 1}
        allow   seven {"n": 12345678901234567890123}
        invalid seven {"n": "1"} # `n`
        invalid seven {"m": 1} # did you mean `n`?
        invalid seven [] # object
        allow   seven null
        allow   undeclared {"n": [1], "x-a": 1}
        invalid undeclared {"n": ["a"]}
        invalid undeclared {"y-a": 1}
        allow   recursive {"child": {"child": {}}, "n": 1}
        invalid recursive {"child": {"child": 1}}
        invalid recursive {"n": 2} # not one of
        allow   open {"any": "thing"}
        invalid open {"any": 1}
        allow   remote {}
        invalid remote {"n": 1} # unusable
        invalid endless {"a": 1}
        allow   endless {}"#,
    );
}

#[test]
fn preparing_keeps_the_bytes_and_forces_what_the_row_says() {
    let map = "[servers.s]\ncommand = 'x'\ntools.plain = { effect = 'read', log.redact = ['a.secret', 'keys[]'] }
        tools.forced = { effect = 'read', force = { dry = true } }";
    let mut forced = definition("forced", json!({ "dry": { "type": "boolean" }, "n": {} }));
    forced["inputSchema"]["required"] = json!(["dry", "n"]);
    let policy = World::new()
        .pinned(
            map,
            json!([
                definition("plain", json!({ "n": {}, "a": {}, "keys": {} })),
                forced
            ]),
        )
        .unwrap();
    let caller = person("dana");
    let tool = |name| policy.tool(&caller, "s", name).unwrap();
    let sent = |name, text: &str| {
        policy
            .prepare(&caller, &tool(name), text.parse().unwrap())
            .unwrap()
            .arguments()
            .to_string()
    };

    assert_eq!(sent("plain", r#"{ "n" : 1.50 }"#), r#"{ "n" : 1.50 }"#);
    assert_eq!(
        sent("plain", r#"{"n":1.50,"confirmed":true}"#),
        r#"{"n":1.50}"#
    );
    assert_eq!(
        sent("forced", r#"{"dry":false,"n":1e3}"#),
        r#"{"dry":true,"n":1e3}"#
    );
    assert_eq!(
        policy.listed(&caller, &tool("plain")).bytes(),
        tool("plain").definition.bytes()
    );

    let listed = policy.listed(&caller, &tool("forced")).to_value();
    assert_eq!(
        listed["inputSchema"],
        json!({ "type": "object", "properties": { "n": {} }, "required": ["n"] })
    );

    let logged = |text: &str| tool("plain").redacted(&text.parse().unwrap()).to_string();
    assert_eq!(
        logged(r#"{"a":{"secret":1,"b":2},"keys":["x"]}"#),
        r#"{"a":{"secret":"[redacted]","b":2},"keys":["[redacted]"]}"#
    );
    assert_eq!(logged(r#"{"n":1}"#), r#"{"n":1}"#);
    assert_eq!(logged(r#"{"keys":"x"}"#), r#"{"keys":"[redacted]"}"#);
    assert_eq!(logged(r#"{"keys":null}"#), r#"{"keys":null}"#);
    assert_eq!(
        logged(r#"{"a":"{'secret':1}","key":"x"}"#),
        r#"{"a":"[redacted]","key":"[redacted]"}"#
    );
}

#[test]
fn a_decision_says_what_the_call_reaches_and_not_what_is_redacted() {
    let world = World::new();
    let policy = world.policy(&SERVER.replace(
        r#"{ to = "recipient" }"#,
        r#"{ to = "recipient" }, log.redact = ["to"]"#,
    ));
    let line = decision(&policy, "run", json!({ "command": "make > out" }), &[]);

    assert_eq!(line.effects, [Effect::Write, Effect::Execute].into());
    assert_eq!(
        line.subjects,
        [Subject::Path {
            argument: "command".into(),
            resolved: world.dirs.cwd.join("out"),
            changed: true
        }]
    );

    let hosts = ["example.com", "http://example.com:81"]
        .map(|url| decision(&policy, "fetch", json!({ "url": url }), &[]).subjects);
    assert_eq!(
        hosts,
        [
            [Subject::Host("example.com".into())],
            [Subject::Host("http://example.com:81".into())]
        ]
    );

    let with_port = decision(
        &policy,
        "fetch",
        json!({ "url": "https://example.com:81" }),
        &[],
    );
    assert_eq!(
        with_port.subjects,
        [Subject::Host("https://example.com:81".into())]
    );

    let refused = decision(&policy, "mail", json!({ "to": "patient@other.test" }), &[]);
    assert_eq!(
        refused.because[0].cause.render(Audience::Log),
        "[redacted] is not among the recipients of the scope"
    );
}

#[test]
fn templates_keep_the_bytes_of_what_they_fill_in() {
    let fill = |arguments: Value| {
        let template = CallTemplate {
            tool: "undo".into(),
            arguments: Json::of(&arguments),
        };
        let result = r#"{"rows": [{"id": 1}, {"id": 2}]}"#.parse().unwrap();
        template
            .fill(
                &r#"{"id": 12345678901234567890123}"#.parse().unwrap(),
                Some(&result),
            )
            .map(|value| value.to_string())
    };
    let filled = fill(
        json!({ "a": "${args.id}", "b": ["n-${args.id}!", true], "c": "${result.rows[].id}" }),
    );

    assert_eq!(
        filled.unwrap(),
        r#"{"a":12345678901234567890123,"b":["n-12345678901234567890123!",true],"c":[1,2]}"#
    );
    assert!(fill(json!({ "a": "${args.missing}" })).is_err());
    assert!(fill(json!({ "a": "x${result.rows}" })).is_err());
}

#[test]
fn no_part_of_a_redacted_value_is_quoted() {
    let map = SERVER.replace(r#""sql" } }"#, r#""sql" }, log.redact = ["sql"] }"#);
    let map = map.replace(r#""shell" } }"#, r#""shell" }, log.redact = ["command"] }"#);
    let policy = World::new().policy(&format!("{map}[permissions]\ndeny = ['Bash(aws *)']"));
    let reasons = |tool, arguments| {
        let decision = decision(&policy, tool, arguments, &[]);
        decision.reasons(Audience::Log).join("\n")
    };
    let statement = reasons(
        "query",
        json!({ "sql": "SELECT 1; alter role x password 'Canary'" }),
    );

    assert!(
        statement.contains("[redacted] does more than") && !statement.contains("Canary"),
        "{statement}"
    );

    let file = reasons("run", json!({ "command": "cat ../Canary" }));
    assert!(
        file.contains("[redacted] is outside the scope") && !file.contains("Canary"),
        "{file}"
    );
    assert!(file.contains("/project`"), "{file}");

    for line in [
        "ls; aws login Canary",
        "ls; aws '`' Canary '`'",
        "ls; aws ../Canary; cat ../Canary",
    ] {
        let said = reasons("run", json!({ "command": line }));
        assert!(
            said.contains("the deny rule `Bash(aws *)` matches [redacted]")
                && !said.contains("Canary"),
            "{said}"
        );
    }
}

#[test]
fn a_program_changes_its_paths_and_a_shell_only_starts_in_its_own() {
    let rows = "start = { effect = 'execute', mode = 'allow', arguments = { path = 'path' } }
        line = { effect = 'execute', mode = 'allow', arguments = { path = 'path', command = 'shell' } }";

    expect(
        &World::new().policy(&format!(
            "{SERVER}{rows}\n[permissions]\ndeny = ['Edit(a)']"
        )),
        r#"
        deny  start {"path": "a"}
        allow line {"path": "a", "command": "make"}
        allow read {"path": "a"}
        allow read {"path": "b\ufffd"}"#,
    );
}

#[test]
fn what_runs_as_code_need_not_be_hidden_or_new() {
    let world = World::new();
    world.files(&["project/check.sh", "project/tools/a"]);
    let head = "hooks = [{ command = ['~/project/check.sh', '~/project/tools'] }]\npermissions.allow = ['mcp__s__write']";

    expect(
        &world.policy(&format!("{head}\n{SERVER}")),
        r#"
        ask   write {"path": "check.sh"} # runs as code
        allow write {"path": "tools/a"}
        ask   write {"path": "opencode.json"} # runs as code
        ask   write {"path": "etc/profile"} # runs as code
        allow write {"path": "etc"}"#,
    );
}

#[test]
fn a_selector_is_read_exactly_and_takes_one_value_for_a_list() {
    let world = World::new();
    let load = |selector: &str| {
        let row = format!("odd = {{ effect = 'read', arguments = {{ '{selector}' = 'word' }} }}");
        world.load(
            &[world.source(Level::User, &format!("{SERVER}{row}"))],
            &Pins::new(),
        )
    };

    expect(&load(r"a\.b").unwrap(), r#"deny odd {"a.b": "-x"}"#);
    expect(
        &load("a[]").unwrap(),
        "deny odd {\"a\": \"-x\"}\nallow odd {\"a\": \"x\"}",
    );

    for malformed in [".a", "a.", "a[]b"] {
        assert!(
            load(malformed).is_err_and(|error| error.contains("is not a selector")),
            "{malformed}"
        );
    }
}

#[test]
fn a_twin_is_refused_in_any_folding_and_for_any_rule() {
    expect(
        &World::new().ruled("deny = ['mcp__s__pay(force:true)']"),
        r#"
        deny  query {"sql": "SELECT 1", "ſql": "DROP TABLE t"}
        allow query {"sql": "SELECT 1", "año": 1}
        deny  pay {"FORCE": true} # in its place"#,
    );
}

#[test]
fn only_a_change_that_the_agent_may_confirm_is_confirmed() {
    let policy = World::new().policy(&format!("confirmation = 'handshake'\n{SERVER}"));
    let is_confirmed = |name| {
        let tool = policy.tool(&person("dana"), "s", name).unwrap();
        policy
            .prepare(
                &person("dana"),
                &tool,
                Json::of(&json!({ "confirmed": true })),
            )
            .unwrap()
            .confirmed()
    };

    assert_eq!(
        ["write", "read", "pay"].map(is_confirmed),
        [true, false, false]
    );
}

#[test]
fn a_selector_can_split_a_string_as_its_server_does() {
    let rows = r#"
        attach = { effect = "read", arguments = { "files[,]" = "path" } }
        open = { effect = "read", arguments = { "pages[].urls[ ]" = "url" } }
        count = { effect = "read", arguments = { "bases[;]" = "collection" } }
        [permissions]
        deny = ["Read(**/.env)"]"#;
    let policy = World::new().policy(&format!("{SERVER}{rows}"));

    expect(
        &policy,
        r#"
        allow attach {"files": "a.pdf, b.pdf"}
        allow attach {}
        deny  attach {"files": ".env,a.pdf"} # Read(**/.env)
        deny  attach {"files": "a.pdf, .env"} # Read(**/.env)
        deny  attach {"files": ["a.pdf", "b.pdf,/etc/hosts"]} # outside
        ask   attach {"files": {"name": "a.pdf"}}
        allow read {"path": ".env,a.pdf"}
        allow open {"pages": [{"urls": "example.com/a example.com/b"}]}
        deny  open {"pages": [{"urls": "example.com/a other.test"}]}
        allow count {"bases": "a; b"}
        deny  count {"bases": "a;c"}
        ask   count {"bases": "a;"}
        ask   count {"bases": []}"#,
    );
}

#[test]
fn only_a_sign_at_the_end_of_a_selector_splits() {
    let tools = json!([definition("t", json!({ "a": { "type": "string" } }))]);
    let load = |selector: &str| {
        let row =
            format!("tools.t = {{ effect = 'read', arguments = {{ '{selector}' = 'word' }} }}");
        World::new().pinned(&format!("[servers.s]\ncommand = 'x'\n{row}"), tools.clone())
    };

    assert!(load("a[,]").is_ok());

    for selector in ["a[0]", "a[*]", "a[,;]", "a[,].b", "a[,][]", "a[,", "b[,]"] {
        assert!(load(selector).is_err(), "{selector}");
    }

    let row = "tools.t = { effect = 'read', results = { 'a[,]' = 'collection' } }";
    let in_results = World::new().pinned(&format!("[servers.s]\ncommand = 'x'\n{row}"), tools);
    assert!(in_results.is_err_and(|why| why.contains("splits a string")));
}

#[test]
fn placeholders_in_forced_values_stand_for_the_caller() {
    let map = r#"
        people.dana.id = 7
        [servers.s]
        command = "x"
        [servers.s.tools.t]
        effect = "read"
        force.by = "${person} (${person.id}) through ${agent}"
        force.filter = { users = ["${person.id}"], home = "${HOME}" }"#;
    let policy = World::new().policy(map);
    let tool = policy.tool(&person("dana"), "s", "t").unwrap();

    let sent_for = |name: &str, agent: Option<&str>| {
        let caller = Caller {
            agent: agent.map(String::from),
            ..person(name)
        };
        let given = r#"{"by": "eli"}"#.parse().unwrap();

        match policy.prepare(&caller, &tool, given) {
            Ok(call) => call.arguments().to_value(),
            Err(invalid) => json!(invalid.to_string()),
        }
    };

    assert_eq!(
        sent_for("dana", Some("${person}")),
        json!({
            "by": "dana (7) through ${person}",
            "filter": { "users": [7], "home": "${HOME}" },
        })
    );
    assert!(sent_for("dana", None).to_string().contains("no agent"));
    assert!(sent_for("eli", Some("bot")).to_string().contains("no `id`"));
}
