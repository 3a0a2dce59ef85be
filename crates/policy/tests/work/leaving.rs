//! The lines that leave the sandbox, by approval or by `unconfined`.

use std::os::unix::fs::symlink;

use byleave_wire::object;

use super::{Desk, because, outcome};

const UNCONFINED: &str = "unconfined = ['gh pr *', 'git fetch *', 'bash *']";

#[test]
fn a_line_that_needs_the_users_things_asks_to_leave_whatever_the_rules() {
    let desk = Desk::new();
    desk.git("remote add origin git@example.com:a/b.git");

    desk.contained("[permissions]\nallow = ['Bash']").lines(
        "ask outside",
        &[
            "git push",
            "git add -A && git commit -m a && git push -u origin HEAD",
            "git fetch origin main:main",
            "git pull --rebase",
            "git clone git@example.com:a/b.git",
            "git commit -S -m a",
            "gh pr view 1 | head",
            "timeout 5 ssh host uptime",
            "sh -c 'docker ps'",
            "uv run aws s3 ls",
            "kubectl get pods",
            "sudo make install",
            "xdg-open index.html",
            "npm publish",
            "ps aux | grep node",
            "kill 1234",
            "cat ~/.ssh/id",
            "ls ~",
            "echo a >> ~/.bashrc",
            "# byleave: outside\nmake",
        ],
    );

    let flagged = object! { "command" => "ls", "dangerouslyDisableSandbox" => true };
    assert_eq!(
        outcome(&desk.contained("").call("Bash", flagged)),
        "ask outside"
    );
}

#[test]
fn git_leaves_only_where_its_settings_call_for_credentials() {
    let desk = Desk::new();
    desk.git("remote add origin https://example.com/a/b.git");
    desk.git("remote add own ./mirror.git");

    desk.contained("")
        .lines("allow contained", &["git fetch origin", "git commit -m a"]);
    desk.contained("")
        .lines("ask outside", &["git push origin", "git push ../other"]);
    // Outside, the hooks of a repository that an agent made would run.
    desk.contained("").lines(
        "ask contained",
        &["git push own", "git clone ../other copy"],
    );

    desk.git("config credential.helper store");
    desk.git("config commit.gpgsign true");
    desk.contained("")
        .lines("ask outside", &["git fetch origin", "git commit -m a"]);
    desk.contained("")
        .lines("allow contained", &["git commit --no-gpg-sign -m a"]);
}

#[test]
fn process_tools_mean_the_sandboxs_own_processes_once_it_has_some() {
    let mut desk = Desk::new();
    let lines = ["ps aux", "pkill -f vite", "lsof -i :3000", "kill 12"];

    desk.contained("").lines("ask outside", &lines);
    desk.machine.has_processes = true;
    desk.contained("").lines("allow contained", &lines);
}

#[test]
fn without_a_sandbox_only_plain_reads_run() {
    let mut desk = Desk::new();
    desk.write("project/.env", "");
    desk.machine.can_contain = Err("the kernel is too old".into());
    let judge = desk.contained("[permissions]\nallow = ['Bash(make)']\ndeny = ['Read(.env)']");

    judge.lines("allow direct", &["ls", "git status", "cat src/main.rs"]);
    judge.lines(
        "ask outside",
        &["make", "echo a > b", "cat $X", "grep -r a .", "ls /tmp"],
    );
    assert!(because(&judge.line("make")).contains("the kernel is too old"));
    assert_eq!(outcome(&judge.file("Edit", "src/main.rs")), "allow direct");
}

#[test]
fn a_request_to_leave_names_the_hooks_and_scripts_that_would_run() {
    let desk = Desk::new();
    desk.git("remote add origin https://dana:hunter2@example.com/a/b.git");
    desk.write("project/.git/hooks/pre-push", "");
    desk.write("project/.git/hooks/pre-commit", "");
    desk.write("project/deploy.sh", "");
    desk.write(
        "project/package.json",
        r#"{"scripts": {"prepack": "a", "test": "b"}}"#,
    );
    let why = |line| because(&desk.contained("").line(line));

    assert!(why("git push").contains("`.git/hooks/pre-push`"));
    assert!(!why("git push").contains("pre-commit"));
    assert!(why("git push").contains("`https://example.com/a/b.git`"));
    assert!(why("git commit -m a && git push").contains("`.git/hooks/pre-commit`"));
    assert!(why("npm publish").contains("`package.json: prepack`"));
    assert!(why("npm test && gh pr view").contains("`package.json: test`"));
    assert!(why("sudo sh deploy.sh").contains("`deploy.sh`"));
    assert!(why("./deploy.sh # byleave: outside").contains("`deploy.sh`"));
}

#[test]
fn unconfined_takes_out_only_plain_lines_that_it_matches_whole() {
    let desk = Desk::new();
    desk.write("project/deploy.sh", "");
    let judge = desk.contained(UNCONFINED);

    judge.lines(
        "allow outside",
        &[
            "gh pr view 1",
            "gh pr view 1 --jq '.[] | .title' 2>&1 && gh pr list",
            &format!("cd {} && gh pr view", desk.project.display()),
        ],
    );
    judge.lines(
        "ask outside",
        &[
            "gh pr view 1; make",
            "GH_PAGER=./x gh pr view 1",
            "env PATH=. gh pr view 1",
            "gh pr view $(cat a)",
            "gh pr view $N",
            "gh pr view *",
            "gh pr view 1 > out",
            "gh pr view 1 &",
            "cd src && gh pr view 1",
            "./gh pr view 1",
            "gh pr merge 1",
            "git fetch --upload-pack=./x origin",
        ],
    );
    judge.lines(
        "allow contained",
        &["bash deploy.sh", "git fetch ./mirror.git"],
    );
}

#[test]
fn unconfined_runs_no_program_that_an_agent_can_write() {
    let mut desk = Desk::new();
    let trusted = desk.machine.search_path.clone();
    symlink(desk.project.join("bin"), desk.home.join("linked")).unwrap();

    for folder in [
        desk.project.join(".venv/bin"),
        desk.home.join("linked"),
        "".into(),
    ] {
        desk.machine.search_path = [vec![folder], trusted.clone()].concat();
        desk.contained(UNCONFINED)
            .lines("ask outside", &["gh pr view 1"]);
    }

    desk.machine.search_path = trusted;
    std::fs::remove_file(desk.home.join("bin/gh")).unwrap();
    symlink(desk.project.join("src/main.rs"), desk.home.join("bin/gh")).unwrap();
    desk.contained(UNCONFINED)
        .lines("ask outside", &["gh pr view 1"]);
}
