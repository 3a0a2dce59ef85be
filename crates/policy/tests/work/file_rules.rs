//! What the sandbox is told about each file.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use byleave_policy::{FileRules, Opened, Stop};

use super::Desk;

/// The rules of a contained command, after the trip to the process that asks them.
fn rules(desk: &Desk, more: &str) -> FileRules {
    let files = desk.contained(more).containment(&Opened::default()).files;
    serde_json::from_str(&serde_json::to_string(&files).unwrap()).unwrap()
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();

    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_in(&path));
        } else {
            files.push(path);
        }
    }
    files
}

#[test]
fn rules_hold_for_files_that_do_not_exist_yet() {
    let desk = Desk::new();
    let rules = rules(
        &desk,
        "[permissions]\nask = ['Edit(*.lock)', 'Read(.env*)']\n\
         deny = ['Read(.env)', { tool = 'Edit(db/**)', when = 'args.file_path == \"x\"' }]",
    );
    let at = |name| desk.project.join(name);

    assert!(matches!(
        rules.may_read(&at("a/b/.env")),
        Err(Stop::Denied { .. })
    ));
    assert!(matches!(
        rules.may_read(&at(".env.local")),
        Err(Stop::Asks { .. })
    ));
    assert!(matches!(
        rules.may_write(&at("Cargo.lock")),
        Err(Stop::Asks { .. })
    ));
    assert!(matches!(
        rules.may_remove(&at("db/a")),
        Err(Stop::Denied { .. })
    ));
    assert_eq!(
        rules.may_read(&desk.home.join(".ssh/id")),
        Err(Stop::Credential)
    );
    assert_eq!(
        rules.may_read(&desk.home.join("byleave/key")),
        Err(Stop::OwnFile)
    );

    assert_eq!(rules.may_read(&at("Cargo.lock")), Ok(()));
    assert_eq!(rules.may_write(&at("node_modules/a/.env")), Ok(()));
    assert_eq!(rules.may_write(Path::new("/tmp/a/Cargo.lock")), Ok(()));
}

#[test]
fn opening_lifts_no_deny_and_nothing_within_a_folder() {
    let desk = Desk::new();
    let other = desk.home.join("other");
    let opened = Opened {
        read: vec![desk.project.join(".env")],
        write: vec![other.clone()],
    };
    let rules = rules(
        &desk,
        "[permissions]\ndeny = ['Read(.env)']\nask = ['Edit(*.lock)']",
    );
    let rules = rules.opening(&opened);

    assert!(rules.may_read(&desk.project.join(".env")).is_err());
    assert!(rules.may_write(&other.join("a.lock")).is_err());
    assert!(
        rules
            .may_write(&other.join(".git/hooks/pre-commit"))
            .is_err()
    );
    assert_eq!(rules.may_write(&other.join("a")), Ok(()));
}

#[test]
fn a_readonly_connection_changes_nothing() {
    let desk = Desk::new();
    let mut judge = desk.contained("");
    judge.caller.narrowing.readonly = true;

    let containment = judge.containment(&Opened::default());
    assert!(containment.write.is_empty());
    assert!(containment.read.contains(&desk.project));
    assert_eq!(
        containment.files.may_write(&desk.project.join("a")),
        Err(Stop::Readonly)
    );
}

#[test]
fn protected_files_cannot_be_made_removed_or_redirected() {
    let desk = Desk::new();
    desk.git("config core.hooksPath tools/hooks");
    desk.write("project/scripts/check.sh", "");
    fs::create_dir_all(desk.project.join(".git/hooks")).unwrap();
    symlink(
        "../../scripts/check.sh",
        desk.project.join(".git/hooks/pre-push"),
    )
    .unwrap();
    let server = "[servers.a]\ncommand = 'node'\nargs = ['test', '~/project/mcp/a.js']";
    let rules = rules(&desk, server);
    let at = |name| desk.project.join(name);

    for name in [
        ".mcp.json",
        "a/b/c/d/.claude/settings.json",
        ".VSCode/Tasks.json",
        "vendor/a/.husky/pre-commit",
        "tools/hooks/pre-commit",
        "scripts/check.sh",
        "mcp/a.js",
        "HEAD",
    ] {
        assert_eq!(rules.may_write(&at(name)), Err(Stop::Protected), "{name}");
        assert_eq!(rules.may_remove(&at(name)), Err(Stop::Protected), "{name}");
    }
    for name in [
        ".git/hooks/a",
        "a/.git/modules/b/c/hooks/d",
        "node_modules/a/.git/hooks/b",
    ] {
        assert_eq!(rules.may_write(&at(name)), Err(Stop::Protected), "{name}");
        assert_eq!(rules.may_remove(&at(name)), Ok(()), "{name}");
    }

    for name in [
        ".claude",
        ".git",
        ".git/hooks",
        ".git/modules/a",
        "tools",
        "mcp",
    ] {
        assert!(
            rules.may_write_link(&at(name), Path::new("a")).is_err(),
            "{name}"
        );
        assert_eq!(rules.may_write_folder(&at(name)), Ok(()), "{name}");
    }

    for name in [
        "node_modules/a/.vscode/settings.json",
        "node_modules/a/.husky/pre-commit",
        ".venv/lib/python3.12/site-packages/a/.claude/settings.json",
        ".github/workflows/ci.yml",
        ".git/refs/heads/config",
        ".git/modules/a/refs/heads/hooks/b",
        "test/a.js",
    ] {
        assert_eq!(rules.may_write(&at(name)), Ok(()), "{name}");
        assert!(!rules.is_judged_by_content(&at(name)), "{name}");
    }
}

#[test]
fn all_that_real_git_writes_is_accepted() {
    let desk = Desk::new();
    let rules = rules(&desk, "");

    desk.git("clone -q . copy");
    desk.git("remote add origin git@example.com:a/b.git");
    desk.git("worktree add -q trees/one");
    let copy = desk.project.join("copy");
    let add = "-c protocol.file.allow=always submodule add -q";
    desk.git(&format!("{add} {} libs/a", copy.display()));
    desk.git("-C copy branch -m renamed");
    desk.git("-C copy sparse-checkout set src");

    let mut judged = 0;
    for path in files_in(&desk.project) {
        let content = fs::read(&path).unwrap();
        judged += usize::from(rules.is_judged_by_content(&path));

        assert_eq!(rules.may_replace(&path, None, &content), Ok(()), "{path:?}");
        assert_eq!(rules.may_remove(&path), Ok(()), "{path:?}");
        assert_eq!(
            rules.may_write_folder(path.parent().unwrap()),
            Ok(()),
            "{path:?}"
        );
    }
    assert!(judged >= 7, "only {judged} files were judged by content");
}

#[test]
fn gits_settings_may_gain_no_key_that_runs_code() {
    let desk = Desk::new();
    let rules = rules(&desk, "");
    let old = "[filter \"lfs\"]\n\tclean = git-lfs clean\n";
    let replace = |name: &str, more: &str| {
        let new = format!("{old}{more}");
        rules.may_replace(
            &desk.project.join(name),
            Some(old.as_bytes()),
            new.as_bytes(),
        )
    };

    for name in [".git/config", "a/.git/modules/b/config"] {
        assert_eq!(
            replace(name, "[user]\nname = Dana\n[branch \"a\"]\nremote = ."),
            Ok(())
        );

        for more in [
            "[core]\nfsmonitor = ./x",
            "[CORE] HooksPath=x",
            "[core]\nfsmonitor",
            "[core]\nworktree = ../../../../..",
            "[user]\nname = a # \\\n[core]\npager = x",
            "[alias]\nst = !x",
            "[include]\npath = ../x",
            "[filter \"other\"]\nclean = git-lfs clean",
            "[remote \"a\"]\nurl = ext::sh -c x",
            "[remote \"a\"]\nuploadpack = x",
            "[submodule \"a\"]\nupdate = !x",
        ] {
            assert!(
                matches!(replace(name, more), Err(Stop::GitSetting { .. })),
                "{more}"
            );
        }
    }
}

#[test]
fn git_cannot_be_pointed_at_a_folder_that_is_not_protected() {
    let desk = Desk::new();
    let rules = rules(&desk, "");

    for (name, content) in [
        ("a/.git", "gitdir: ../mine"),
        ("a/.git", "gitdir: ../link/.git/modules/a"),
        ("a/.git", "gitdir: ../link/../.git/modules/a"),
        ("a/.git", "gitdir: ../.git/objects/a"),
        ("a/.git", "gitdir: ../.git/modules/a/refs/heads"),
        ("a/.git", "gitdir: /tmp/.git/modules/a"),
        (".git/commondir", "../mine"),
        (".git/worktrees/a/commondir", "../../../mine"),
        (".git/worktrees/a/gitdir", "/srv/data/.git"),
    ] {
        let answer = rules.may_replace(&desk.project.join(name), None, content.as_bytes());
        assert_eq!(answer, Err(Stop::GitPointer), "{name}: {content}");
    }
}
