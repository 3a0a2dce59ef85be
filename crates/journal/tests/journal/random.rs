//! Random changes through a recorder. Undo gives the first tree, and undoing that gives the second.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use fastrand::Rng;

use crate::site::{Command, Site, Tree, walk};

const NAMES: [&[u8]; 4] = [b"a", b"b", b"c\n\x1b", b"\xff\xfe"];

/// `JOURNAL_SEEDS` asks for a longer search.
fn seeds() -> std::ops::Range<u64> {
    let count = std::env::var("JOURNAL_SEEDS").map_or(25, |count| count.parse().unwrap());
    0..count
}

/// A project with files in it that no call of its journal has made.
fn random_site(rng: &mut Rng) -> Site {
    let site = Site::new();

    let command = site.command("setting up");
    for _ in 0..40 {
        let kind = rng.u8(..10);
        change(&site, &command, rng, kind);
    }
    drop(command);

    std::fs::remove_dir_all(&site.home).unwrap();
    site
}

fn run(site: &Site, call: &str, rng: &mut Rng) -> Command {
    println!("call {call}");
    let command = site.command(call);
    for _ in 0..rng.usize(1..25) {
        let kind = rng.u8(..20);
        change(site, &command, rng, kind);
    }

    // A call that leaves no file changed is not kept, and nor are the times of its folders.
    command.write(format!("made by {call}"), call);
    command
}

fn change(site: &Site, command: &Command, rng: &mut Rng, kind: u8) {
    let all = walk(&site.project);
    let folders: Vec<&PathBuf> = all
        .iter()
        .filter(|path| path.is_dir() && !path.is_symlink())
        .collect();

    let mut any_name = || {
        let folder = rng.choice(&folders).unwrap();
        folder.join(OsStr::from_bytes(rng.choice(NAMES).unwrap()))
    };
    let name = any_name();
    let fallback = any_name();
    let existing = rng.choice(&all[1..]).unwrap_or(&fallback);
    let text = rng.u32(..).to_string();

    // This is shown if the test fails.
    let short = |path: &PathBuf| path.strip_prefix(&site.project).unwrap().to_owned();
    let inode = existing
        .symlink_metadata()
        .map(|found| (found.ino(), found.nlink()))
        .ok();
    println!(
        "{kind}: {:?} {inode:?}, {:?}",
        short(existing),
        short(&name)
    );

    match kind {
        0..=2 => command.make_folder(&name),
        3 | 4 => command.write(&name, text),
        5 if rng.u8(..4) == 0 => command.write(&name, text.repeat(150_000)),
        5 => command.symlink(&text, &name),
        6 if existing.is_file() => command.link(existing, &name),
        6 | 7 => command.append(existing, text),
        8 => command.set_attribute(existing, text.as_bytes()),
        9 => command.set_mode(existing, 0o700 | rng.u32(..0o100)),
        10 | 11 => command.remove(existing),
        12 if existing.symlink_metadata().is_ok() => command.remove_all(existing),
        13 => command.exchange(existing, &name),
        14 => command.write(existing, text),
        _ => command.rename(existing, &name),
    }
}

/// Runs three calls, and returns the tree before each, and the last.
fn run_three(site: &Site, rng: &mut Rng) -> Vec<Tree> {
    let mut trees = vec![site.tree()];

    for call in ["1", "2", "3"] {
        let command = run(site, call, rng);
        if rng.bool() {
            command.finish();
        } else {
            drop(command);
        }
        trees.push(site.tree());
    }
    trees
}

#[test]
fn undo_gives_the_first_tree_and_undoing_that_the_second() {
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        let site = random_site(&mut rng);
        let trees = run_three(&site, &mut rng);

        assert_eq!(
            site.undo_as("undo", &["1", "2", "3"], false),
            [],
            "seed {seed}"
        );
        site.assert_tree(&trees[0], &format!("undo, seed {seed}"));

        assert_eq!(site.undo_as("redo", &["undo"], false), [], "seed {seed}");
        site.assert_tree(&trees[3], &format!("redo, seed {seed}"));

        assert_eq!(
            site.undo_as("again", &["1", "2", "3"], false),
            [],
            "seed {seed}"
        );
        site.assert_tree(&trees[0], &format!("second undo, seed {seed}"));
    }
}

#[test]
fn calls_can_be_taken_back_one_by_one() {
    for seed in seeds() {
        let mut rng = Rng::with_seed(1_000_000 + seed);
        let site = random_site(&mut rng);
        let trees = run_three(&site, &mut rng);

        for (call, tree) in [("3", &trees[2]), ("2", &trees[1]), ("1", &trees[0])] {
            assert_eq!(site.undo(&[call]), [], "call {call}, seed {seed}");
            site.assert_tree(tree, &format!("call {call}, seed {seed}"));
        }

        assert_eq!(site.undo(&["1", "2", "3"]), [], "seed {seed}");
        site.assert_tree(&trees[0], &format!("nothing is left to undo, seed {seed}"));
    }
}

#[test]
fn a_killed_call_is_taken_back_whole() {
    for seed in seeds() {
        let mut rng = Rng::with_seed(2_000_000 + seed);
        let site = random_site(&mut rng);
        let first = site.tree();

        run(&site, "1", &mut rng).kill(&site);

        assert_eq!(site.undo(&["1"]), [], "seed {seed}");
        site.assert_tree(&first, &format!("seed {seed}"));
    }
}

#[test]
fn calls_that_run_side_by_side_are_taken_back_together() {
    for seed in seeds() {
        let mut rng = Rng::with_seed(3_000_000 + seed);
        let site = random_site(&mut rng);
        let first = site.tree();

        println!("call 1");
        let commands = [site.command("1"), site.command("2")];
        for _ in 0..30 {
            let (command, kind) = (&commands[rng.usize(..2)], rng.u8(..20));
            change(&site, command, &mut rng, kind);
        }
        for (number, command) in commands.into_iter().enumerate() {
            command.write(format!("made by {number}"), "");
        }

        assert_eq!(site.undo(&["1", "2"]), [], "seed {seed}");
        site.assert_tree(&first, &format!("seed {seed}"));
    }
}
