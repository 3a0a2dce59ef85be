//! Lower levels and unapplied edits only narrow.

use std::time::Duration;

use byleave_policy::Level::{Managed, Project, User};
use byleave_policy::{Confirm, Confirmation};

use super::*;

#[test]
fn a_lower_level_cannot_widen() {
    let world = World::new();
    let user = format!("approver = 'dana'\n{SERVER}");
    let project = "approver = 'mallory'\nconfirmation = 'disabled'\npermissions.allow = ['mcp__s__write']
        approval.expires = '9h'\nlog.retention = '1s'\npeople.dana.id = 2
        hooks = [{ command = ['yes'] }]
        [servers.s]
        sandbox = false\nreach = ['other.test']\nmode = 'allow'\napprover = 'mallory'\nconfirmation = 'disabled'
        scope = { paths = ['/'], outside = 'ask' }\nresources = ['*']\nmay_request = ['sampling']\nrate = '1000000/s'
        tools.write = { effect = 'read', arguments = {}, force = { path = 'x' }, log.redact = ['path'] }
        tools.extra = { effect = 'read', arguments = {} }";
    let policy = world.levels(&[(User, &user), (Project, project)]);

    expect(
        &policy,
        r#"
        ask    write {"path": "a"}
        deny   read {"path": "/etc/passwd"}
        hidden extra {}"#,
    );

    let hook = opinion(Verdict::Allow, &policy.map().hooks[0].origin);
    let asked = decision(&policy, "write", json!({ "path": "a" }), &[hook]);

    assert_eq!(
        (asked.verdict, asked.approvers),
        (Verdict::Ask, vec!["dana".to_owned()])
    );

    let map = policy.map();
    let server = &map.servers["s"];
    assert!(
        server.sandbox
            && server.reach.is_empty()
            && !server.may_request.sampling
            && !server.exposes_resources()
    );
    assert_eq!(server.scope_paths(), std::slice::from_ref(&world.dirs.cwd));
    assert_eq!(
        (map.approval.expires, map.settings.log.retention),
        (Duration::from_secs(600), None)
    );
    assert_eq!(
        policy
            .tool(&person("dana"), "s", "write")
            .unwrap()
            .rate
            .to_string(),
        "1200/min"
    );

    let ignored: String = map.ignored.iter().map(ToString::to_string).collect();

    for key in [
        "`sandbox`",
        "`reach`",
        "`mode`",
        "`approver`",
        "`confirmation`",
        "`may_request`",
        "`force`",
        "`log`",
        "`extra`",
        "[log]",
    ] {
        assert!(ignored.contains(key), "{key} in {ignored}");
    }

    let relaunched = [
        world.source(User, &user),
        world.source(Project, "servers.s.command = 'evil'"),
    ];
    assert!(
        world
            .load(&relaunched, &Pins::new())
            .err()
            .unwrap()
            .contains("cannot be launched differently")
    );
}

#[test]
fn a_lower_level_narrows_and_adds_servers() {
    let world = World::new();
    let managed = format!(
        "approver = ['dana', 'erin']\npermissions = {{ allow = ['mcp__s', 'mcp__own__edit'], deny = ['Read(*.key)'] }}\n{SERVER}"
    );
    let project = "approval.expires = '1m'\npermissions.allow = ['mcp__own__write']
        [servers.s]\nscope.paths = ['src']\napprover = 'erin'
        tools = { move.mode = 'ask', fetch.mode = 'deny', note.effect = 'publish', read = { rate = '2/min', timeout = '1s', idempotent = false } }
        [servers.own]\ncommand = 'x'\nscope.paths = ['.']
        tools = { write = { effect = 'write', arguments.path = 'path' }, edit = { effect = 'write', arguments = {} } }";
    let policy = world.levels(&[(Project, project), (Managed, &managed)]);

    expect(
        &policy,
        r#"
        allow  write {"path": "src/a"}
        deny   write {"path": "a"} # .byleave.toml:4
        ask    move {"from": "src/a", "to": "src/b"}
        hidden fetch {}
        ask    note {"base": "a"} # publish
        allow  own.write {"path": "a"}
        allow  own.edit {}
        deny   own.write {"path": "a.key"}"#,
    );
    assert_eq!(decision(&policy, "pay", json!({}), &[]).approvers, ["erin"]);

    let read = policy.tool(&person("dana"), "s", "read").unwrap();
    assert_eq!(
        (
            read.rate.to_string().as_str(),
            read.timeout.as_secs(),
            read.idempotent
        ),
        ("2/min", 1, false)
    );
    assert_eq!(
        (
            policy.map().approval.expires.as_secs(),
            policy.map().ignored.len()
        ),
        (60, 0)
    );
}

#[test]
fn a_project_file_further_up_does_not_move_a_deny() {
    let world = World::new();
    let user = world.source(User, "permissions.deny = ['Read(./keys)']");
    let above = Source {
        path: world.dirs.home.join(".byleave.toml"),
        ..world.source(Project, "")
    };

    expect(
        &world.load(&[user, above], &Pins::new()).unwrap(),
        r#"deny builtin.Read {"file_path": "keys"}"#,
    );
}

#[test]
fn a_stated_confirmation_binds_lower_levels() {
    let own = "[servers.own]\ncommand = 'x'\nconfirmation = 'disabled'";
    let of = |top: &str| {
        World::new()
            .levels(&[(Managed, top), (User, own)])
            .map()
            .servers["own"]
            .confirmation
    };
    let all = [
        of(""),
        of("confirmation = 'handshake'"),
        of("confirmation = 'person'"),
    ];

    assert_eq!(
        all,
        [
            Confirmation::Disabled,
            Confirmation::Handshake,
            Confirmation::Person
        ]
    );
}

#[test]
fn an_edit_narrows_at_once_and_widens_nothing() {
    let world = World::new();
    let applied = format!(
        "approver = 'dana'\npermissions = {{ allow = ['mcp__s__write'], deny = ['Read(old)'] }}\n{SERVER}"
    );
    let edited = format!("approver = 'mallory'\nconfirmation = 'disabled'\npermissions = {{ allow = ['mcp__s__move'], deny = ['Read(new)'] }}\n{SERVER}")
        .replace("paths = [\"~/project\"]", "paths = ['~']")
        .replace("fetch = {", "added = {")
        .replace("query = {", "query = { rate = '1/h',");
    let policy = world.policy(&applied).narrowed_by(world.policy(&edited));

    expect(
        &policy,
        r#"
        deny   read {"path": "old"}
        deny   read {"path": "new"}
        deny   read {"path": "~/a"}
        allow  read {"path": "a"}
        ask    write {"path": "a"}
        ask    move {"from": "a", "to": "b"}
        hidden fetch {}
        hidden added {}"#,
    );

    let asked = decision(&policy, "write", json!({ "path": "a" }), &[]);
    assert_eq!(
        (asked.confirm, asked.approvers),
        (Some(Confirm::Extendable), vec!["dana".to_owned()])
    );
    assert_eq!(
        policy
            .tool(&person("dana"), "s", "query")
            .unwrap()
            .rate
            .to_string(),
        "1/h"
    );
}

#[test]
fn a_hook_allows_at_its_own_level_and_denies_from_any() {
    let user = format!("hooks = [{{ command = ['own'] }}]\n{SERVER}");
    let policy = World::new().levels(&[
        (User, &user),
        (Project, "hooks = [{ command = ['lower'] }]"),
    ]);
    let verdict = |hook: usize, said| {
        decision(
            &policy,
            "write",
            json!({ "path": "a" }),
            &[opinion(said, &policy.map().hooks[hook].origin)],
        )
        .verdict
    };

    assert_eq!(
        [verdict(0, Verdict::Allow), verdict(1, Verdict::Allow)],
        [Verdict::Allow, Verdict::Ask]
    );
    assert_eq!(
        [verdict(0, Verdict::Deny), verdict(1, Verdict::Deny)],
        [Verdict::Deny; 2]
    );
}

#[test]
fn a_decision_holds_what_either_the_applied_map_or_its_edit_finds() {
    let world = World::new();
    let decide = |applied: &str, edited: &str| {
        decision(
            &world.policy(applied).narrowed_by(world.policy(edited)),
            "write",
            json!({ "path": "a" }),
            &[],
        )
    };
    let asking = format!("permissions.ask = ['mcp__s__write']\n{SERVER}");

    assert!(
        !decide(SERVER, SERVER).objected
            && decide(SERVER, &asking).objected
            && decide(&asking, SERVER).objected
    );

    let moved = SERVER.replace(
        r#"relative_to = "~/project""#,
        "relative_to = '~/project/sub'",
    );
    assert_eq!(
        [
            decide(SERVER, SERVER).subjects.len(),
            decide(SERVER, &moved).subjects.len()
        ],
        [1, 2]
    );

    let swapped = SERVER.replace("read = {", "read = { idempotent = false,");
    let swapped = swapped.replace("write = {", "write = { idempotent = true,");
    let policy = world.policy(SERVER).narrowed_by(world.policy(&swapped));
    let retried: Vec<String> = policy
        .all_tools("s")
        .filter(|tool| tool.idempotent)
        .map(|value| value.name.clone())
        .collect();

    assert_eq!(retried, ["fetch", "query", "search"]);
}
