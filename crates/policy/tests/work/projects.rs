//! What `${project}` takes in.

use byleave_policy::{Connection, Opened};
use byleave_wire::object;

use super::{CLIENT, CONTAINED, Desk, outcome};

const SERVER: &str = r#"
[servers.files]
command = "files"
args = ["--root=${project}"]
scope.paths = ["${project}"]
tools.read = { effect = "read", arguments = { path = "path" } }
"#;

#[test]
fn it_takes_in_the_worktrees_that_point_back() {
    let mut desk = Desk::new();
    desk.git("worktree add -q ../linked");
    let linked = desk.home.join("linked");

    // An agent can write such a record, but not the `.git` that would confirm it.
    let claimed = desk.home.join("other/.git");
    desk.write(
        "project/.git/worktrees/claimed/gitdir",
        claimed.to_str().unwrap(),
    );

    let judge = desk.contained("[permissions]\ndeny = ['Edit(./locked)']");
    assert_eq!(
        outcome(&judge.file("Write", linked.join("a"))),
        "allow direct"
    );
    assert_eq!(
        outcome(&judge.file("Write", linked.join(".git"))),
        "ask direct"
    );
    assert_eq!(outcome(&judge.file("Write", linked.join("locked"))), "deny");
    assert_eq!(outcome(&judge.file("Write", "../other/a")), "ask direct");

    let containment = judge.containment(&Opened::default());
    assert_eq!(containment.write, [desk.project.clone(), linked.clone()]);
    assert!(containment.files.may_write(&linked.join("locked")).is_err());

    desk.cwd = linked.clone();
    let from_linked = desk.contained("").containment(&Opened::default());
    assert_eq!(from_linked.write, [linked, desk.project.clone()]);
}

#[test]
fn a_dot_git_file_alone_takes_in_nothing() {
    let mut desk = Desk::new();
    desk.git("worktree add -q ../linked");
    desk.cwd = desk.home.join("other");

    for target in [".git", ".git/worktrees/linked"] {
        desk.write("other/.git", &format!("gitdir: ../project/{target}\n"));

        let containment = desk.contained("").containment(&Opened::default());
        assert_eq!(containment.write, std::slice::from_ref(&desk.cwd));
    }
}

#[test]
fn in_a_subfolder_git_still_sees_the_whole_tree() {
    let mut desk = Desk::new();
    desk.cwd = desk.project.join("src");
    let judge = desk.contained("");

    let containment = judge.containment(&Opened::default());
    assert_eq!(
        containment.write,
        [desk.cwd.clone(), desk.project.join(".git")]
    );
    assert!(containment.read.contains(&desk.project));
    assert!(
        containment
            .files
            .may_write(&desk.project.join(".git/hooks/a"))
            .is_err()
    );

    judge.lines(
        "allow contained",
        &["git status", "git diff", "git commit -am a", "ls .."],
    );
    assert_eq!(outcome(&judge.file("Write", "../a")), "ask direct");
}

#[test]
fn it_is_never_the_home_folder_or_above() {
    let mut desk = Desk::new();
    let link = desk.home.join("link");
    std::os::unix::fs::symlink(&desk.home, &link).unwrap();

    for cwd in [desk.home.clone(), desk.home.parent().unwrap().into(), link] {
        desk.cwd = cwd;

        let narrowed = desk
            .policy(CLIENT, None)
            .narrowed_by(desk.policy(CONTAINED, None));
        for judge in [desk.contained(""), desk.judge_by(narrowed)] {
            assert!(judge.containment(&Opened::default()).write.is_empty());
            assert_eq!(
                outcome(&judge.file("Write", desk.home.join("a"))),
                "ask direct"
            );
            judge.lines("ask outside", &["make", "touch a"]);
        }
    }
}

#[test]
fn a_server_gets_the_callers_project_and_none_over_http() {
    let mut desk = Desk::new();
    let verdict = |desk: &Desk, is_remote, name: &str| {
        let mut judge = desk.judge_by(desk.policy(SERVER, None));
        judge.caller.narrowing.is_remote = is_remote;

        let arguments = object! { "path" => desk.home.join(name).to_str().unwrap() };
        let trial = judge
            .policy
            .trial(&judge.caller, "files", "read", arguments, &judge.facts);
        trial.outcome().to_string()
    };

    assert_eq!(verdict(&desk, false, "project/a"), "allow");
    assert_eq!(verdict(&desk, false, "other/a"), "deny");
    assert_eq!(verdict(&desk, true, "project/a"), "hidden");

    desk.cwd = desk.home.join("other");
    assert_eq!(verdict(&desk, false, "other/a"), "allow");
    let map = desk.load(SERVER, None).unwrap();
    let Connection::Command { args, .. } = &map.servers["files"].connection else {
        panic!("not a command");
    };
    assert_eq!(*args, [format!("--root={}", desk.cwd.display())]);

    for cwd in [desk.home.clone(), desk.home.join("${secret:TOKEN}")] {
        desk.cwd = cwd;
        assert_eq!(verdict(&desk, false, "other/a"), "hidden");
    }
}
