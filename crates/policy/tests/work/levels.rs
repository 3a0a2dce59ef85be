//! The keys in the map, and what lower levels and unapplied edits can do to them.

use byleave_policy::{Opened, Work};

use super::{CLIENT, CONTAINED, Desk};

const LOOSER: &str = "reach = ['example.com']\nunconfined = ['make *']";

#[test]
fn a_projects_file_loosens_nothing() {
    let desk = Desk::new();

    for user in ["", "[servers.builtin]", "[servers.builtin]\nwork = 'ask'"] {
        for work in [CONTAINED, CLIENT] {
            let policy = desk.policy(user, Some(&format!("{work}{LOOSER}")));
            assert_eq!(policy.work(), Work::Ask);
            assert_eq!(policy.map().ignored.len(), 3);
            desk.judge_by(policy).lines("ask direct", &["make"]);
        }
    }

    let judge = desk.judge_by(desk.policy(CONTAINED, Some(&format!("{CLIENT}{LOOSER}"))));
    judge.lines("allow contained", &["make"]);
    assert!(judge.containment(&Opened::default()).hosts.is_empty());
}

#[test]
fn an_unapplied_edit_loosens_nothing() {
    let desk = Desk::new();
    let edited = |applied: &str, edit: &str| {
        desk.judge_by(
            desk.policy(applied, None)
                .narrowed_by(desk.policy(edit, None)),
        )
    };
    let looser = format!("{CONTAINED}{LOOSER}");

    edited("", CONTAINED).lines("ask direct", &["make"]);
    edited("", CLIENT).lines("ask direct", &["make"]);
    edited(CONTAINED, CLIENT).lines("allow contained", &["make"]);
    edited(CLIENT, &looser).lines("allow client", &["make"]);

    for judge in [edited(CONTAINED, &looser), edited(&looser, CONTAINED)] {
        judge.lines("allow contained", &["make"]);
        assert!(judge.containment(&Opened::default()).hosts.is_empty());
    }

    let wider = format!("{CONTAINED}scope.paths = ['${{project}}', '~/other']");
    let containment = edited(CONTAINED, &wider).containment(&Opened::default());
    assert_eq!(containment.write, std::slice::from_ref(&desk.project));
}

#[test]
fn narrowing_to_ask_takes_no_allowed_line_out_of_the_sandbox() {
    let desk = Desk::new();
    let user = format!("{CONTAINED}[permissions]\nallow = ['Bash(make)']");
    let ask = "[servers.builtin]\nwork = 'ask'";

    let by_project = desk.policy(&user, Some(ask));
    let edit = desk.policy(&user.replace("contained", "ask"), None);
    let by_edit = desk.policy(&user, None).narrowed_by(edit);

    for policy in [by_project, by_edit] {
        assert_eq!(policy.work(), Work::Ask);

        let judge = desk.judge_by(policy);
        judge.lines("allow contained", &["make"]);
        judge.lines("ask contained", &["cargo test"]);
        judge.lines("ask outside", &["gh pr view"]);
    }
}

#[test]
fn mistakes_say_what_to_do() {
    let desk = Desk::new();

    for (text, expected) in [
        ("[servers.builtin]\nwork = 'sandboxed'", "contained"),
        (
            "[servers.a]\ncommand = 'a'\nwork = 'ask'",
            "[servers.builtin]",
        ),
        (
            "[servers.a]\ncommand = 'a'\nunconfined = ['a']",
            "[servers.builtin]",
        ),
        ("[servers.builtin]\nunconfined = ['*']", "name of a program"),
        (
            "[servers.builtin]\nunconfined = ['Bash(gh *)']",
            "`gh pr view *`",
        ),
        (
            "[servers.builtin]\nunconfined = ['./deploy']",
            "relative path",
        ),
        (
            "[servers.builtin]\nreach = ['example.com/a']",
            "`example.com`",
        ),
        (
            "[servers.builtin]\nscope.paths = ['${project}/..']",
            "not inside",
        ),
        (
            "[servers.builtin]\nscope.paths = ['${project}-old']",
            "not inside",
        ),
        (
            "[servers.a]\nurl = 'https://a.test/${project}'",
            "is remote",
        ),
    ] {
        let errors = desk.load(text, None).err().unwrap().to_string();
        assert!(errors.contains(expected), "{text}: {errors}");
    }
}

#[test]
fn a_review_says_what_each_key_permits() {
    let desk = Desk::new();
    let before = desk.policy("", None);
    let review = |text: &str| {
        desk.policy(text, None)
            .newly_allowed(Some(&before))
            .join("\n")
    };

    assert!(review(CLIENT).contains("WARNING: builtin has work = \"client\""));

    let contained = review(&format!("{CONTAINED}{LOOSER}"));
    for expected in [
        "work = \"contained\"",
        "can send it anything",
        "`make *`",
        "${project}",
    ] {
        assert!(contained.contains(expected), "{contained}");
    }
}
