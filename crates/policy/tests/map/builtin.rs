//! Clients' own tools.

use super::*;

#[test]
fn routine_work_in_the_project_does_not_ask() {
    let world = World::new();
    let policy = world.levels(&[]);

    assert!(policy.map().servers.is_empty());
    expect(
        &policy,
        r#"
        allow builtin.Read {"file_path": "src/a.rs", "limit": 5}
        allow builtin.Grep {"pattern": "x"}
        allow builtin.Glob {"pattern": "**/*.rs"}
        allow builtin.Bash {"command": "ls -l && git status | grep x"}
        ask   builtin.Read {"file_path": "../a"} # outside
        ask   builtin.Glob {"pattern": "/etc/*"}
        ask   builtin.Bash {"command": "cat /etc/passwd"}
        ask   builtin.Bash {"command": "ls > a"}
        ask   builtin.Bash {"command": "make"}
        ask   builtin.Edit {"file_path": "a"}
        ask   builtin.WebFetch {"url": "https://example.com"}
        deny  builtin.Read {"file_path": "~/.config/byleave/log.key"}"#,
    );
}

#[test]
fn a_fetch_that_no_rule_allows_asks_firmly() {
    let asked = trial(
        &World::new().levels(&[]),
        &person("dana"),
        "builtin.WebFetch",
        json!({ "url": "example.com" }),
    );

    assert!(
        matches!(asked, Trial::Judged(decision) if decision.confirm == Some(byleave_policy::Confirm::PersonOnly))
    );
}

#[test]
fn allow_rules_work_as_in_claude_code() {
    let world = World::new();
    let rules = "[permissions]\nallow = ['Bash(npm test:*)', 'Edit(src/**)', 'Read(~/docs/**)', 'Read(**/*.md)',
        'WebFetch(domain:example.com)', 'WebFetch(domain:localhost:3000)']";

    expect(
        &world.levels(&[(Level::User, ""), (Level::Project, rules)]),
        r#"
        allow builtin.Bash {"command": "npm test -- x | grep ok"}
        ask   builtin.Bash {"command": "npm test && npm publish"}
        ask   builtin.Bash {"command": "npm test > ~/docs/a"}
        allow builtin.Write {"file_path": "src/a.rs"}
        allow builtin.NotebookEdit {"notebook_path": "src/a.ipynb"}
        ask   builtin.ApplyPatch {"paths": ["src/a.rs", "lib/src/a.rs"]}
        allow builtin.Read {"file_path": "~/docs/a"}
        ask   builtin.Read {"file_path": "~/other/a.md"}
        ask   builtin.Write {"file_path": "~/docs/a"}
        allow builtin.WebFetch {"url": "https://example.com/a"}
        allow builtin.WebFetch {"url": "http://localhost:3000/"}
        ask   builtin.WebFetch {"url": "https://other.test"}"#,
    );
    expect(
        &world.policy("permissions.allow = ['Edit', 'WebFetch']"),
        r#"
        allow builtin.Edit {"file_path": "a"}
        ask   builtin.Edit {"file_path": "../a"}
        allow builtin.WebFetch {"url": "https://other.test"}
        ask   builtin.WebFetch {"url": "http://10.0.0.1"} # private"#,
    );
}

#[test]
fn a_map_adjusts_them_and_lower_levels_then_only_narrow() {
    let world = World::new();
    let adjusted = "[servers.builtin]\nscope = { paths = ['~/work'], hosts = ['example.com'], outside = 'deny' }
        tools = { Glob.mode = 'deny', WebSearch.effect = 'read' }";
    let policy = world.levels(&[
        (Level::Managed, adjusted),
        (Level::User, "permissions.allow = ['Bash', 'Read(~/**)']"),
    ]);

    expect(
        &policy,
        r#"
        allow builtin.Read {"file_path": "~/work/a"}
        deny  builtin.Read {"file_path": "~/project/a"}
        allow builtin.WebFetch {"url": "example.com"}
        deny  builtin.WebFetch {"url": "other.test"}
        allow builtin.WebSearch {"query": "x"}
        ask   builtin.Bash {"command": "make"}"#,
    );
    // A client takes no answer for no objection, so a denied tool is still found and judged.
    let caller = person("dana");
    let call = policy
        .prepare(
            &caller,
            &policy.tool(&caller, "builtin", "Glob").unwrap(),
            Json::default(),
        )
        .unwrap();

    assert_eq!(
        policy
            .judge(&caller, &call, &[], &Disk::default())
            .unwrap()
            .verdict,
        Verdict::Deny
    );
}

#[test]
fn a_family_allows_only_the_tools_of_its_kind() {
    let others = r#"
        ask builtin.Bash {"command": "make"}
        ask builtin.WebFetch {"url": "example.com"}"#;
    let reading = World::new().policy("permissions.allow = ['Read']");

    expect(&reading, others);
    expect(&reading, r#"ask builtin.Write {"file_path": "a"}"#);

    let editing = World::new().policy("permissions.allow = ['Edit', 'Edit(~/docs/**)']");
    expect(&editing, others);
    expect(&editing, r#"ask builtin.Read {"file_path": "~/docs/a"}"#);
}

#[test]
fn an_allow_reaches_no_further_than_its_tool_and_pattern() {
    let rules = "permissions.allow = ['Write(src/**)', 'WebFetch(domain:cdn-*.example.com)',
        'WebFetch(https://docs.test/guide/*)', 'WebFetch(https://api.test*)']";

    expect(
        &World::new().policy(rules),
        r#"
        allow builtin.Write {"file_path": "src/a"}
        ask   builtin.Edit {"file_path": "src/a"}
        allow builtin.WebFetch {"url": "cdn-1.example.com"}
        ask   builtin.WebFetch {"url": "www.example.com"}
        allow builtin.WebFetch {"url": "https://docs.test/guide/a"}
        ask   builtin.WebFetch {"url": "https://docs.test/other"}
        ask   builtin.WebFetch {"url": "https://api.test.other.test/"}"#,
    );
}

#[test]
fn a_relative_allow_starts_only_from_the_project_and_a_deny_from_the_scope_too() {
    let map = "servers.builtin.scope.paths = ['~/work']\npermissions = { allow = ['Edit(src/**)'], deny = ['Read(./key)'] }";

    expect(
        &World::new().policy(map),
        r#"
        ask  builtin.Write {"file_path": "~/work/src/a"}
        deny builtin.Read {"file_path": "~/work/key"}"#,
    );
}
