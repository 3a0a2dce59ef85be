//! What holds for every map.

use byleave_policy::{Cause, Confirm, Confirmation};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};

use super::*;

const RULES: [&str; 16] = [
    "'mcp__s'",
    "'mcp__s__write'",
    "'mcp__s__*e*'",
    "'mcp__s__write(notes/**)'",
    "'mcp__s__move(**/*.md)'",
    "'mcp__s__run(make *)'",
    "'mcp__s__run(ls)'",
    "'mcp__s__query'",
    "'mcp__s__note(a)'",
    "'Read(*.md)'",
    "'Edit(notes/**)'",
    "'Bash(make *)'",
    "'WebFetch(domain:example.com)'",
    "{ tool = 'mcp__s__*', when = 'has(args.path)' }",
    "{ tool = 'mcp__s', when = 'args.n > 1' }",
    "{ tool = 'mcp__s', when = 'true' }",
];

const NARROWINGS: [&str; 6] = [
    "mode = 'allow'",
    "confirmation = 'disabled'",
    "scope = { paths = ['/'], hosts = ['*'], outside = 'ask' }",
    "tools.write = { effect = 'read', arguments = {} }",
    "tools.pay = { effect = 'read' }",
    "tools.read.mode = 'ask'",
];

/// Each call, and whether it sends, pays, deletes or publishes.
fn calls() -> Vec<(&'static str, Value, bool)> {
    vec![
        ("read", json!({ "path": "notes/a.md" }), false),
        ("read", json!({ "path": "/etc/passwd" }), false),
        ("write", json!({ "path": "notes/a.txt", "n": 2 }), false),
        ("write", json!({ "path": ".git/config" }), false),
        ("move", json!({ "from": "a.md", "to": "notes/b.md" }), false),
        ("run", json!({ "command": "make all && ls" }), false),
        ("run", json!({ "command": "eval \"$X\"" }), false),
        ("fetch", json!({ "url": "example.com", "n": 0 }), false),
        ("note", json!({}), false),
        ("query", json!({ "sql": "DROP TABLE t" }), true),
        ("mail", json!({ "to": "a@example.com" }), true),
        ("pay", json!({ "n": 5 }), true),
        ("remove", json!({ "path": "notes/a.md" }), true),
    ]
}

type Lists = [Vec<&'static str>; 3];

fn lists() -> impl Strategy<Value = Lists> {
    [
        subsequence(&RULES[..], 0..2),
        subsequence(&RULES[..], 0..3),
        subsequence(&RULES[..], 0..5),
    ]
}

fn permissions([deny, ask, allow]: &Lists) -> String {
    format!(
        "[permissions]\ndeny = [{}]\nask = [{}]\nallow = [{}]\n",
        deny.join(","),
        ask.join(","),
        allow.join(",")
    )
}

/// The verdict on each call, and whether it would ask only for want of an allow rule.
fn verdicts(policy: &Policy, opinions: &[Opinion]) -> Vec<(Verdict, bool)> {
    let judge = |(tool, arguments, _): (&str, Value, bool)| {
        policy
            .tool(&person("dana"), "s", tool)
            .map_or((Verdict::Deny, false), |_| {
                let decision = decision(policy, tool, arguments, opinions);
                (
                    decision.verdict,
                    matches!(
                        decision.because[0].cause,
                        Cause::NoRuleAllowsChange(_) | Cause::NoRuleAllowsCommand { .. }
                    ),
                )
            })
    };
    calls().into_iter().map(judge).collect()
}

/// The test server under these rules.
fn with_rules(world: &World, lists: &Lists) -> Policy {
    world.policy(&format!("{SERVER}{}", permissions(lists)))
}

/// Some lists, and the same rules in another order.
fn lists_and_shuffled() -> impl Strategy<Value = (Lists, Lists)> {
    lists().prop_flat_map(|lists| {
        let shuffled = lists.clone().map(|list| Just(list).prop_shuffle());
        (Just(lists), shuffled)
    })
}

proptest! {
    #![proptest_config(Config {
        cases: 64,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn an_allow_lifts_nothing_but_the_default(lists in lists(), extra in select(&RULES[..])) {
        let world = World::new();
        let policy = with_rules(&world, &lists);
        let without_allow = verdicts(&policy, &[]);

        let mut with_extra_allow = lists.clone();
        with_extra_allow[2].push(extra);
        let by_rule = verdicts(&with_rules(&world, &with_extra_allow), &[]);
        let by_hook = verdicts(&policy, &[opinion(Verdict::Allow, "hook")]);

        for with_allow in [by_rule, by_hook] {
            for (index, (_, _, always_asks)) in calls().into_iter().enumerate() {
                let (before, by_default) = without_allow[index];
                let (after, _) = with_allow[index];

                prop_assert!(after == before || (by_default && after == Verdict::Allow));
                prop_assert!(!always_asks || after != Verdict::Allow);
            }
        }
    }

    #[test]
    fn a_lower_level_or_an_edit_lifts_nothing(
        above in lists(),
        below in lists(),
        keys in subsequence(&NARROWINGS[..], 0..4),
    ) {
        let world = World::new();
        let user = format!("{SERVER}{}", permissions(&above));
        let original = verdicts(&world.policy(&user), &[]);

        let project = format!("[servers.s]\n{}\n{}", keys.join("\n"), permissions(&below));
        let with_project = world.levels(&[(Level::User, &user), (Level::Project, &project)]);

        let edit = format!("confirmation = 'disabled'\n{SERVER}{}", permissions(&below));
        let with_edit = world.policy(&user).narrowed_by(world.policy(&edit));

        for policy in [with_project, with_edit] {
            for ((before, _), (after, _)) in original.iter().zip(verdicts(&policy, &[])) {
                prop_assert!(after >= *before);
            }
        }
    }

    #[test]
    fn the_order_of_rules_changes_nothing((lists, shuffled) in lists_and_shuffled()) {
        let world = World::new();
        let in_order = verdicts(&with_rules(&world, &lists), &[]);
        let out_of_order = verdicts(&with_rules(&world, &shuffled), &[]);

        prop_assert_eq!(in_order, out_of_order);
    }
}

#[test]
fn confirmation_answers_only_what_would_ask_by_default() {
    let extendable = Some(Confirm::Extendable);
    let person_only = Some(Confirm::PersonOnly);
    let agent = Some(Confirm::Agent);
    let cases = [
        ("write", json!({ "path": "a" }), [extendable, agent, None]),
        ("remove", json!({ "path": "a" }), [person_only, agent, None]),
        (
            "run",
            json!({ "command": "make" }),
            [person_only, person_only, None],
        ),
        ("pay", json!({}), [person_only, person_only, None]),
        ("write", json!({ "path": "ruled" }), [person_only; 3]),
        ("write", json!({ "path": ".bashrc" }), [person_only; 3]),
        ("note", json!({}), [person_only; 3]),
        ("search", json!({ "path": "a" }), [person_only; 3]),
    ];

    for (index, confirmation) in [
        Confirmation::Person,
        Confirmation::Handshake,
        Confirmation::Disabled,
    ]
    .into_iter()
    .enumerate()
    {
        let server = SERVER.replace("search = {", "search = { drafted = true,");
        let policy = World::new().policy(&format!(
            "confirmation = '{confirmation}'\npermissions.ask = ['Edit(ruled)']\n{server}"
        ));
        for (tool, arguments, asks) in &cases {
            let decision = decision(&policy, tool, arguments.clone(), &[]);
            let verdict = if asks[index].is_none() {
                Verdict::Allow
            } else {
                Verdict::Ask
            };
            assert_eq!(
                (decision.verdict, decision.confirm),
                (verdict, asks[index]),
                "{confirmation} {tool} {arguments}"
            );
        }
        expect(&policy, r#"deny write {"path": "/a"}"#);
        let caller = person("dana");
        let shakes = confirmation == Confirmation::Handshake;
        for (name, offered) in [("write", shakes), ("read", false), ("pay", false)] {
            let tool = policy.tool(&caller, "s", name).unwrap();
            let call = policy
                .prepare(&caller, &tool, Json::of(&json!({ "confirmed": true })))
                .unwrap();
            assert_eq!((call.confirmed(), call.arguments().text()), (offered, "{}"));
            assert_eq!(
                policy.listed(&caller, &tool).text().contains("confirmed"),
                offered
            );
        }
    }
}

#[test]
fn a_hook_binds_when_it_denies_asks_or_defers() {
    let policy = World::new().ruled("allow = ['mcp__s__write']");
    let with = |opinions: &[Opinion]| {
        let decision = decision(&policy, "write", json!({ "path": "a" }), opinions);
        (decision.verdict, decision.hold)
    };
    let [allow, ask, deny] =
        [Verdict::Allow, Verdict::Ask, Verdict::Deny].map(|verdict| opinion(verdict, "hook"));

    assert_eq!(with(&[allow.clone(), ask.clone()]), (Verdict::Ask, true));
    assert_eq!(with(&[ask, deny]), (Verdict::Deny, true));
    assert_eq!(
        with(&[Opinion {
            defer: true,
            ..allow
        }]),
        (Verdict::Ask, false)
    );
}
