//! Findings, the table, and what a change newly allows.

use byleave_policy::Confirm;
use byleave_policy::review::Topic;

use super::*;

fn topics(policy: &Policy, pins: &Pins) -> Vec<Topic> {
    policy
        .findings(pins, &Disk::default())
        .into_iter()
        .map(|finding| finding.topic)
        .collect()
}

#[test]
fn dead_and_shadowed_rules_are_found_and_live_ones_are_not() {
    use Topic::{DeadRule, ShadowedRule};
    let cases: [(&str, &[Topic]); 13] = [
        ("deny = ['mcp__s__wirte']", &[DeadRule]),
        ("deny = ['mcp__s__pay(~/a)']", &[DeadRule]),
        (
            "deny = ['Bash(aws *)']\nallow = ['Bash(aws s3 ls)']",
            &[ShadowedRule],
        ),
        ("deny = ['Bash(aws s3 *)']\nallow = ['Bash(aws *)']", &[]),
        (
            "deny = ['mcp__s__write']\nallow = ['mcp__s__write(a)']",
            &[ShadowedRule],
        ),
        (
            "deny = ['Read(~/project/a/**)']\nallow = ['mcp__s__write(a/b/*.md)']",
            &[ShadowedRule],
        ),
        (
            "ask = ['Edit(*.md)']\nallow = ['mcp__s__write(a/*.md)']",
            &[ShadowedRule],
        ),
        (
            "deny = ['Read(**/.env)']\nallow = ['mcp__s__write(a/**)']",
            &[],
        ),
        ("deny = ['Edit(*.pem)']\nask = ['Read(*.pem)']", &[]),
        (
            "deny = ['WebFetch(domain:*.example.com)']\nask = ['WebFetch(domain:*.a.example.com)']",
            &[ShadowedRule],
        ),
        (
            "deny = ['WebFetch(domain:a.example.com)']\nask = ['WebFetch(domain:*.example.com)']",
            &[],
        ),
        (
            "deny = [{ tool = 'mcp__s__write', when = 'args.a' }]\nallow = ['mcp__s__write']",
            &[],
        ),
        (
            "[[hooks]]\nmatcher = 'mcp__s'\ncommand = ['x']",
            &[DeadRule],
        ),
    ];

    for (rules, expected) in cases {
        assert_eq!(
            topics(&World::new().ruled(rules), &Pins::new()),
            expected,
            "{rules}"
        );
    }
}

#[test]
fn weak_spots_are_found() {
    use Topic::*;
    let map = "permissions.deny = [{ tool = 'mcp__s__open', when = 'args.pth == 1' }]
        [servers.s]\ncommand = 'x'\ncredential = 'borrowed'\nscope = { paths = ['~'], hosts = ['*'] }
        tools.open = { effect = 'read', arguments = {}, drafted = true }
        tools.gone = { effect = 'read', arguments = {} }";
    let tools = json!([
        definition("open", json!({ "path": {} })),
        definition("new", json!({}))
    ]);
    let mut found = topics(
        &World::new().pinned(map, tools.clone()).unwrap(),
        &pins(tools),
    );
    found.sort();

    assert_eq!(
        found,
        [
            EmptyCell,
            Drafted,
            ToolWithoutRow,
            RowWithoutTool,
            DeadRule,
            WideScope,
            WideScope,
            BorrowedCredential
        ]
    );
}

#[test]
fn the_table_fills_every_cell() {
    let table = World::new()
        .ruled("allow = ['mcp__s__write(notes/**)']\ndeny = ['mcp__s__fetch']")
        .table();
    let row = |name: &str| table.iter().find(|row| row.tool == name).unwrap();
    let modes = ["read", "write", "query", "pay"].map(|name| row(name).mode.as_str());

    assert_eq!(
        modes,
        [
            "allow",
            "ask\nallow `mcp__s__write(notes/**)`",
            "allow reads, ask otherwise",
            "ask, always"
        ]
    );
    assert!(
        row("fetch").hidden && row("write").unasked.len() == 1 && row("pay").unasked.is_empty()
    );
    assert_eq!(
        row("write").failure,
        "timeout 5min, never retried, rate 1200/min"
    );
    assert!(
        table
            .iter()
            .flat_map(|row| [&row.scope, &row.approver, &row.log])
            .all(|cell| !cell.is_empty())
    );
}

#[test]
fn only_what_widens_is_newly_allowed() {
    let world = World::new();
    let before = format!("permissions.deny = ['Read(.env)']\n{SERVER}");
    let after = |old: &str, new: &str| {
        world
            .policy(&before.replace(old, new))
            .newly_allowed(Some(&world.policy(&before)))
    };
    let narrowing = [
        ("permissions", "\n\npermissions"),
        ("paths = [\"~/project\"]", "paths = ['~/project/src']"),
        ("'Read(.env)'", "'Read(.env)', 'mcp__s__pay'"),
        ("read = {", "read = { mode = 'ask', rate = '1/min',"),
    ];

    for (old, new) in narrowing {
        assert_eq!(after(old, new), [""; 0], "{new}");
    }

    let widening = [
        (
            "'Read(.env)'",
            "",
            "the map no longer has the deny rule `Read(.env)`",
        ),
        (
            "paths = [\"~/project\"]",
            "paths = ['/srv']",
            "s may reach /srv",
        ),
        (
            "write = {",
            "write = { mode = 'allow',",
            "s.write may write without asking",
        ),
        (
            "read = {",
            "read = { rate = '9000/min',",
            "s.read may be called 9000/min",
        ),
        (
            "effect = \"pay\"",
            "effect = 'read'",
            "s.pay may read without asking",
        ),
        (
            "{ url = \"url\" }",
            "{}",
            "s.fetch no longer has `url` judged as a url",
        ),
        (
            "permissions.",
            "confirmation = 'handshake'\npermissions.",
            "WARNING: s has confirmation = \"handshake\"",
        ),
        (
            "permissions.",
            "approver = 'mallory'\npermissions.",
            "when mallory approves",
        ),
        (
            "permissions.",
            "log.retention = '1d'\npermissions.",
            "deletes log records older than 1d",
        ),
    ];

    for (old, new, sentence) in widening {
        assert!(
            after(old, new).iter().any(|said| said.contains(sentence)),
            "{new}: {:?}",
            after(old, new)
        );
    }
}

/// Every way to write one row `t` and a rule on it, as a map. Some of them are mistakes.
fn maps_of_one_row() -> Vec<String> {
    let effects = ["read", "write", "execute", "send", "delete"];
    let keys = ["", ", mode = 'allow'", ", mode = 'ask'", ", drafted = true"];
    let rules = ["", "allow = ['mcp__s__t']", "ask = ['mcp__s']"];

    let mut maps = Vec::new();

    for confirmation in ["person", "handshake", "disabled"] {
        for effect in effects {
            for key in keys {
                for rule in rules {
                    maps.push(format!(
                        "confirmation = '{confirmation}'\n[permissions]\n{rule}\n\
                         [servers.s]\ncommand = 'x'\ntools.t = {{ effect = '{effect}'{key} }}"
                    ));
                }
            }
        }
    }
    maps
}

#[test]
fn the_table_says_what_the_judge_decides() {
    let world = World::new();
    let mut compared = 0;

    for map in maps_of_one_row() {
        let Ok(policy) = world.load(&[world.source(Level::User, &map)], &Pins::new()) else {
            continue;
        };
        let row = &policy.table()[0];
        let decision = decision(&policy, "t", json!({}), &[]);
        let is_handshake = decision.confirm == Some(Confirm::Agent);
        let needs_no_person = decision.verdict == Verdict::Allow || is_handshake;

        assert!(row.mode.starts_with(decision.verdict.as_str()), "{map}");
        assert_eq!(row.mode.contains("handshake"), is_handshake, "{map}");
        assert_eq!(
            !row.unasked.is_empty(),
            decision.changes_data() && needs_no_person,
            "{map}"
        );
        compared += 1;
    }

    assert!(compared > 100, "only {compared} maps loaded");
}

#[test]
fn a_pattern_that_does_not_mean_what_it_seems_to_is_found() {
    let findings = |list: &str, rule: &str| {
        let policy = World::new().policy(&format!("permissions.{list} = ['{rule}']"));
        policy.findings(&Pins::new(), &Disk::default())
    };

    let misleading = [
        "Read(a[bc)",
        "Read(*.{pem,key)",
        "Read([[:punct:]])",
        "Read($HOME/.ssh/**)",
        "Read(*.@(pem|key))",
        r"Read(.*\.pem)",
        "Read(*.pem, *.key)",
        "Read(log{1..9})",
        "Read(~dana/keys)",
        "Read({~/a,~/b}/**)",
        "Bash(git {push,pull} *)",
        "Bash(git (push|pull) *)",
        "Bash(git:* --force)",
        "Bash(^rm)",
    ];
    for rule in misleading {
        assert_eq!(findings("deny", rule).len(), 1, "{rule}");
    }

    let plain = [
        "Read(**/*.{pem,key})",
        "Read({*.pem,*.key})",
        "Read(log[[:digit:]])",
        "Read(app/(shop)/[id]/**)",
        "Read(routes/$id.tsx)",
        "Bash(curl * | sh)",
        "Bash(git push:*)",
    ];
    for rule in plain {
        assert_eq!(findings("deny", rule), [], "{rule}");
    }

    for rule in ["Bash(rm *)", "Bash(git push:*)", "Bash(sudo npm publish)"] {
        let found = findings("allow", rule);
        assert_eq!(
            found[0].severity,
            byleave_policy::review::Severity::Warning,
            "{rule}"
        );
        assert!(found[0].text.contains("always asks"), "{rule}");
    }
    for rule in ["Bash(git *)", "Bash(curl *)", "Bash(git push --dry-run *)"] {
        assert_eq!(findings("allow", rule), [], "{rule}");
    }
}
