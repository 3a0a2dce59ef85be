//! The same decision, told to the agent and to the log.

use byleave_policy::{Audience, CallTemplate, Grants};

use super::*;

/// [`SERVER`] with every judged argument redacted.
fn redacting(world: &World, rules: &str) -> Policy {
    let log = "log.redact = ['path', 'url', 'sql', 'command', 'to', 'base']\n[servers.s.tools]";
    let server = SERVER.replace("[servers.s.tools]", log);
    world.policy(&format!("{server}[permissions]\n{rules}"))
}

#[test]
fn the_agent_is_told_each_value_that_the_log_is_not() {
    let world = World::new();
    world.files(&["project/canary/.env"]);
    let policy = redacting(&world, "deny = ['Read(**/.env)', 'Bash(aws s3 *)']");

    for (tool, arguments) in [
        ("read", json!({ "path": "/canary" })),
        ("read", json!({ "path": "canary/.env" })),
        ("read", json!({ "path": "ftp://canary" })),
        ("write", json!({ "path": "canary/.bashrc" })),
        ("write", json!({ "path": "~/.config/byleave/canary" })),
        ("search", json!({ "path": "canary" })),
        ("fetch", json!({ "url": "https://canary.test" })),
        ("fetch", json!({ "url": "ftp://canary.test" })),
        ("mail", json!({ "to": "canary@other.test" })),
        ("note", json!({ "base": "canary" })),
        ("query", json!({ "sql": "SELECT canary(1)" })),
        ("query", json!({ "sql": "canary ` nonsense" })),
        ("run", json!({ "command": "aws s3 canary" })),
        ("run", json!({ "command": "aws $canary" })),
        ("run", json!({ "command": "cat $canary" })),
        ("run", json!({ "command": "ls; cat /canary" })),
    ] {
        let decision = decision(&policy, tool, arguments.clone(), &[]);
        let told = decision.reasons(Audience::Agent).join("\n");
        let logged = decision.reasons(Audience::Log).join("\n");

        assert!(told.contains("canary"), "{arguments}: {told}");
        assert!(!logged.contains("canary"), "{arguments}: {logged}");
    }
}

#[test]
fn the_command_that_gives_a_grant_does_not_log_a_redacted_collection() {
    let policy = redacting(&World::new(), "");
    let caller = Caller {
        grants: Some(Grants {
            servers: ["s".into()].into(),
            collections: Some(["a".into()].into()),
            ..Grants::default()
        }),
        ..person("dana")
    };

    let Trial::Judged(denied) = trial(&policy, &caller, "note", json!({ "base": "b" })) else {
        panic!("the call was not judged");
    };
    assert!(denied.reasons(Audience::Agent)[0].ends_with("--collection b`"));
    assert!(denied.reasons(Audience::Log)[0].ends_with("--collection NAME`"));
}

#[test]
fn a_path_does_not_log_the_redacted_folder_that_it_is_relative_to() {
    let row = "add = { effect = 'write', arguments = { repo = 'path', file = 'path' }, \
               relative_to = '${args.repo}', log.redact = ['repo'] }";
    let policy = World::new().policy(&format!("{SERVER}{row}"));

    let arguments = json!({ "repo": "~/project/canary", "file": ".bashrc" });
    let asked = decision(&policy, "add", arguments, &[]);
    assert!(asked.reasons(Audience::Agent)[0].contains("canary/.bashrc"));
    assert!(asked.reasons(Audience::Log)[0].starts_with("[redacted] later runs as code"));
}

#[test]
fn other_peoples_words_lose_what_they_share_with_a_redacted_value() {
    let policy = redacting(&World::new(), "");
    let tool = policy.tool(&person("dana"), "s", "read").unwrap();
    let arguments = Json::of(&json!({ "path": "Canary/é7.txt", "note": "plain" }));

    for (text, logged) in [
        ("no Canary/é7.txt, plain", "no [redacted], plain"),
        ("/srv/CANARY is full", "/srv/[redacted] is full"),
        ("`cana…` and é7", "`[redacted]…` and [redacted]"),
        ("nothing of it", "nothing of it"),
    ] {
        assert_eq!(tool.text_for_log(&arguments, text), logged);
    }

    let objection = Opinion {
        reason: "canary is closed".into(),
        ..opinion(Verdict::Deny, "hook")
    };
    let denied = decision(&policy, "read", json!({ "path": "canary" }), &[objection]);
    assert_eq!(
        denied.reasons(Audience::Log),
        ["a hook says deny: [redacted] is closed (hook)"]
    );
}

#[test]
fn a_template_uses_the_result_however_that_is_spelled() {
    let uses_result = |arguments: &str| {
        let template = CallTemplate {
            tool: "undo".into(),
            arguments: arguments.parse().unwrap(),
        };
        template.uses_result()
    };

    assert!(uses_result(r#"{"id": "${result.id}"}"#));
    assert!(uses_result(r#"{"id": "${\\result.id}"}"#));
    assert!(!uses_result(r#"{"${result": "${args.result}"}"#));
}
