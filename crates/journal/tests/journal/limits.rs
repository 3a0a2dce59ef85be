//! The journal is private, stores each content once, and keeps to its limits.

use std::collections::HashMap;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use byleave_journal::{CallInfo, Journal, Limits};

use crate::site::{LIMITS, Site, walk};

const SIZE: usize = 100_000;
const DAY: Duration = Duration::from_hours(24);

/// A project with three large files, whose journal has room for two of them.
fn small_site() -> Site {
    let mut site = Site::new();
    for name in ["a", "b", "c"] {
        site.write(name, &name.repeat(SIZE));
    }
    site.journal = Journal::open(
        &site.home,
        Limits {
            bytes: 250_000,
            ..LIMITS
        },
    );
    site
}

fn overwrite_in_own_session(site: &Site, name: &str) {
    let command = site.command_for(CallInfo {
        session: name.to_owned(),
        ..site.info(name)
    });
    command.write(name, "agent");
    command.finish();
}

fn age_all_by(site: &Site, age: Duration) {
    for path in walk(&site.home) {
        let time: SystemTime = path.metadata().unwrap().modified().unwrap() - age;
        File::open(path).unwrap().set_modified(time).unwrap();
    }
}

fn calls(site: &Site) -> Vec<String> {
    let history = site.journal.history().unwrap();
    history
        .calls()
        .iter()
        .map(|call| call.info.call.clone())
        .collect()
}

fn bytes_in_journal(site: &Site) -> usize {
    let files = walk(&site.home)
        .into_iter()
        .map(|path| path.metadata().unwrap());
    let sizes: HashMap<u64, u64> = files
        .filter(|file| file.is_file())
        .map(|file| (file.ino(), file.len()))
        .collect();
    sizes.values().sum::<u64>() as usize
}

#[test]
fn a_call_that_changes_nothing_leaves_nothing() {
    let site = Site::with(&["a"]);

    site.journal.has_room_for(&[site.path("a")], false).unwrap();
    site.command("1").finish();
    assert!(!site.home.exists());

    let command = site.command("2");
    command.append("a", "");
    command.finish();
    assert_eq!(site.call_folders().len(), 0);
    assert!(bytes_in_journal(&site) < 100);
}

#[test]
fn a_content_is_stored_once_and_privately() {
    let site = Site::new();
    for name in ["a", "b", "c", "d"] {
        site.write(name, &"x".repeat(SIZE));
    }
    let first = site.tree();

    let command = site.command("1");
    command.remove("a");
    command.remove("b");
    command.finish();
    let command = site.command("2");
    command.write("c", "agent");
    command.remove("d");
    command.finish();

    assert!(bytes_in_journal(&site) < SIZE + SIZE / 10);
    for path in walk(&site.home) {
        assert_eq!(path.metadata().unwrap().mode() & 0o077, 0, "{path:?}");
    }
    assert_eq!(site.undo(&["1", "2"]), []);
    site.assert_tree(&first, "");
}

#[test]
fn a_full_journal_refuses_and_drops_no_live_session() {
    let site = small_site();
    overwrite_in_own_session(&site, "a");
    overwrite_in_own_session(&site, "b");

    let path = site.path("c");
    let recorder = site.command("c").recorder;
    assert!(
        site.journal
            .has_room_for(&[site.path("c")], false)
            .unwrap_err()
            .is_full()
    );
    assert!(recorder.before_write(&path).unwrap_err().is_full());
    assert!(recorder.before_remove(&path).unwrap_err().is_full());
    recorder.finish();

    assert_eq!(calls(&site), ["a", "b"]);
    assert_eq!(site.undo(&["a", "b"]), []);
    assert_eq!(site.read("a"), "a".repeat(SIZE));
}

#[test]
fn room_is_made_by_dropping_the_oldest_session_only() {
    let site = small_site();
    overwrite_in_own_session(&site, "a");
    age_all_by(&site, DAY);
    overwrite_in_own_session(&site, "b");
    age_all_by(&site, 2 * DAY);

    overwrite_in_own_session(&site, "c");

    assert_eq!(calls(&site), ["b", "c"]);
    assert!(bytes_in_journal(&site) < 250_000);
}

#[test]
fn an_old_session_expires_unless_it_is_still_running() {
    let site = small_site();
    overwrite_in_own_session(&site, "a");
    let server = site.command("server");
    server.write("b", "agent");
    server.append("b", "more");
    std::thread::sleep(Duration::from_millis(200));
    age_all_by(&site, 15 * DAY);

    site.journal.expire().unwrap();

    assert_eq!(calls(&site), ["server"]);
    assert!(bytes_in_journal(&site) < SIZE + SIZE / 10);
}

#[test]
fn moving_needs_no_room() {
    let site = small_site();
    fs::create_dir(site.path("folder")).unwrap();
    site.write("folder/large", &"x".repeat(2 << 20));
    let first = site.tree();

    let command = site.command("1");
    command.rename("folder", "moved");
    command.rename("moved/large", "large");
    command.set_mode("large", 0o755);
    command.finish();

    assert_eq!(site.undo(&["1"]), []);
    site.assert_tree(&first, "");
}

#[test]
fn many_recorders_at_once_agree_on_the_room_in_use() {
    let site = Site::new();
    let name = |call: usize, file: usize| format!("{call}-{file}");
    for (call, file) in (0..4).flat_map(|call| (0..20).map(move |file| (call, file))) {
        site.write(&name(call, file), &(file % 5).to_string().repeat(SIZE));
    }
    let first = site.tree();

    std::thread::scope(|scope| {
        for call in 0..4 {
            let command = site.command(&call.to_string());
            scope.spawn(move || {
                (0..10).for_each(|file| command.write(name(call, file), "agent"));
                (10..20).for_each(|file| command.remove(name(call, file)));
                command.finish();
            });
        }
    });

    let usage = fs::read_to_string(site.home.join("journal/usage")).unwrap();
    let (counted, used) = (
        usage.trim().parse::<usize>().unwrap(),
        bytes_in_journal(&site),
    );
    assert!(
        used <= counted && counted < used + SIZE,
        "{counted} for {used}"
    );

    assert_eq!(site.undo(&["0", "1", "2", "3"]), []);
    site.assert_tree(&first, "");
}
