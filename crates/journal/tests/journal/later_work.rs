//! An undo never goes over someone else's work, and writes nowhere but in its scope.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsFd;
use std::os::unix::fs::symlink;
use std::time::Duration;

use byleave_journal::{CallInfo, Obstacle};

use crate::site::{Site, children};

fn changed(name: &str) -> Vec<(String, Obstacle)> {
    vec![(name.to_owned(), Obstacle::ChangedSince)]
}

/// Lets the file system's clock move past what a call can have done.
fn wait_past_the_call() {
    std::thread::sleep(Duration::from_millis(300));
}

#[test]
fn a_later_edit_is_left_until_the_undo_is_forced_and_then_can_be_had_back() {
    let site = Site::with(&["a", "b"]);
    let command = site.command("1");
    command.write("a", "agent");
    command.write("b", "agent");
    command.finish();
    site.write("a", "the user's");

    assert_eq!(site.undo(&["1"]), changed("a"));
    assert_eq!(
        (site.read("a"), site.read("b")),
        ("the user's".into(), "b".into())
    );

    assert_eq!(site.undo_as("forced", &["1"], true), []);
    assert_eq!(site.read("a"), "a");

    assert_eq!(site.undo(&["forced"]), []);
    assert_eq!(site.read("a"), "the user's");
}

#[test]
fn an_edit_that_keeps_the_size_and_the_time_is_noticed() {
    let site = Site::with(&["a"]);
    let command = site.command("1");
    command.write("a", "agent");
    drop(command);

    let time = fs::metadata(site.path("a")).unwrap().modified().unwrap();
    site.write("a", "human");
    File::open(site.path("a"))
        .unwrap()
        .set_modified(time)
        .unwrap();

    assert_eq!(site.undo(&["1"]), changed("a"));
}

#[test]
fn an_edit_during_the_command_is_not_the_commands() {
    let site = Site::with(&["closed", "rewritten", "held", "only opened"]);
    let command = site.command("1");
    command.write("closed", "agent");
    command.write("rewritten", "agent");
    command.append("only opened", "");
    let mut held = command.open("held", File::options().append(true)).unwrap();
    held.write_all(b"agent").unwrap();

    for name in ["closed", "rewritten", "only opened", "saved"] {
        site.write(name, "the user's");
    }
    fs::rename(site.path("saved"), site.path("held")).unwrap();
    command.append("rewritten", ", and the agent's");
    command.finish();

    assert_eq!(
        site.undo(&["1"]),
        [changed("closed"), changed("held"), changed("rewritten")].concat()
    );
    for name in ["closed", "rewritten", "held", "only opened"] {
        assert_eq!(site.read(name), "the user's", "{name}");
    }
}

#[test]
fn a_killed_call_owns_what_it_wrote_and_not_what_came_later() {
    let site = Site::with(&["a", "b"]);
    let command = site.command("1");
    for name in ["a", "b"] {
        let mut file = command.open(name, File::options().append(true)).unwrap();
        file.write_all(b" agent").unwrap();
    }
    command.kill(&site);

    wait_past_the_call();
    site.write("b", "the user's");
    let later = site.command("2");
    later.write("a", "later");
    later.finish();

    assert_eq!(site.undo(&["2"]), []);
    assert_eq!(site.undo(&["1"]), changed("b"));
    assert_eq!(
        (site.read("a"), site.read("b")),
        ("a".into(), "the user's".into())
    );
}

#[test]
fn a_server_that_holds_a_file_open_does_not_own_another_calls_change_to_it() {
    let site = Site::with(&["log"]);
    let server = site.command("1");
    let mut log = server.open("log", File::options().append(true)).unwrap();
    let other = site.command("2");
    other.append("log", " other");
    other.finish();
    log.write_all(b" server").unwrap();
    server.finish();

    assert_eq!(site.undo(&["1"]), changed("log"));
    assert_eq!(site.undo(&["1", "2"]), []);
    assert_eq!(site.read("log"), "log");
}

#[test]
fn a_folder_stays_for_the_users_file_in_it() {
    let site = Site::new();
    let command = site.command("1");
    command.make_folder("draft");
    command.write("draft/a", "agent");
    command.rename("draft", "made");
    command.finish();
    site.write("made/mine", "the user's");

    assert_eq!(
        site.undo_as("undo", &["1"], true),
        [("made".into(), Obstacle::FolderInUse)]
    );
    assert_eq!(children(&site.project), [site.path("made")]);
    assert_eq!(children(&site.path("made")), [site.path("made/mine")]);
}

#[test]
fn a_renamed_folder_in_which_the_user_has_worked_moves_back_only_by_force() {
    let site = Site::with(&["old/a", "old/b"]);
    let command = site.command("1");
    command.write("old/a", "agent");
    command.rename("old", "new");
    command.finish();
    wait_past_the_call();
    site.write("new/b", "the user's");

    assert_eq!(
        site.undo(&["1"]),
        [changed("new"), changed("new/b")].concat()
    );
    assert_eq!(site.read("new/b"), "the user's");

    assert_eq!(site.undo_as("forced", &["1"], true), []);
    assert_eq!(
        (site.read("old/a"), site.read("old/b")),
        ("old/a".into(), "the user's".into())
    );
}

#[test]
fn no_link_is_followed_even_by_force() {
    let site = Site::with(&["folder/a", "b", "c"]);
    let command = site.command("1");
    command.remove("folder/a");
    command.write("b", "agent");
    command.write("c", "agent");
    command.finish();

    let outside = site.home.join("outside");
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("file"), "agent").unwrap();
    fs::remove_dir(site.path("folder")).unwrap();
    symlink(&outside, site.path("folder")).unwrap();
    fs::remove_file(site.path("b")).unwrap();
    symlink(outside.join("file"), site.path("b")).unwrap();
    fs::remove_file(site.path("c")).unwrap();
    fs::hard_link(outside.join("file"), site.path("c")).unwrap();

    assert_eq!(
        site.undo_as("undo", &["1"], true),
        [("folder/a".into(), Obstacle::NoWay)]
    );
    assert_eq!((site.read("b"), site.read("c")), ("b".into(), "c".into()));
    assert_eq!(children(&outside), [outside.join("file")]);
    assert_eq!(fs::read_to_string(outside.join("file")).unwrap(), "agent");
}

#[test]
fn nothing_is_written_outside_the_recorded_scope() {
    let site = Site::with(&["inside/a", "outside"]);
    let command = site.command_for(CallInfo {
        scope: vec![site.path("inside")],
        ..site.info("1")
    });
    command.remove("inside/a");
    command.remove("outside");
    command.finish();

    assert_eq!(
        site.undo_as("undo", &["1"], true),
        [("outside".into(), Obstacle::OutsideScope)]
    );
    assert_eq!(children(&site.project), [site.path("inside")]);
    assert_eq!(site.read("inside/a"), "inside/a");
}

#[test]
fn a_damaged_copy_is_not_put_back() {
    let site = Site::with(&["a"]);
    let command = site.command("1");
    command.write("a", "agent");
    command.finish();
    fs::write(&children(&site.home.join("journal/objects"))[0], "x").unwrap();

    assert_eq!(site.undo(&["1"]), [("a".into(), Obstacle::NoCopy)]);
    assert_eq!(children(&site.project), [site.path("a")]);
    assert_eq!(site.read("a"), "agent");
}

#[test]
fn a_file_that_is_written_to_under_two_names_at_once_is_the_calls_own() {
    for closing_order in [["a", "b"], ["b", "a"]] {
        let site = Site::with(&["a"]);
        fs::hard_link(site.path("a"), site.path("b")).unwrap();
        let first = site.tree();

        let command = site.command("1");
        let mut files = ["a", "b"].map(|name| {
            let mut file = command.open(name, File::options().append(true)).unwrap();
            file.write_all(b" agent").unwrap();
            file
        });
        for name in closing_order {
            files[0].write_all(b" more").unwrap();
            command.recorder.closed(&site.path(name));
        }
        command.finish();

        assert_eq!(site.undo(&["1"]), []);
        site.assert_tree(&first, "");
    }
}

#[test]
fn a_servers_log_is_restored_though_it_grew_after_another_call_removed_it() {
    let site = Site::with(&["logs/log"]);
    let first = site.tree();
    let server = site.command("1");
    let mut log = server
        .open("logs/log", File::options().append(true))
        .unwrap();
    log.write_all(b" started").unwrap();

    let other = site.command("2");
    other.rename("logs", "old");
    other.remove_all("old");
    log.write_all(b" still running").unwrap();
    other.finish();
    server.finish();

    assert_eq!(site.undo(&["1", "2"]), []);
    site.assert_tree(&first, "");
}

#[test]
fn what_a_call_does_under_a_second_name_is_taken_back_under_the_first() {
    let site = Site::with(&["removed", "open"]);
    let first = site.tree();
    let command = site.command("1");

    command.link("removed", "second");
    command.remove("removed");
    command
        .recorder
        .before_metadata_change(&site.path("second"))
        .unwrap();
    let second = File::open(site.path("second")).unwrap();
    second.set_modified(std::time::UNIX_EPOCH).unwrap();
    command.recorder.after(&site.path("second"));

    command.link("open", "writer");
    let mut file = command
        .open("writer", File::options().append(true))
        .unwrap();
    command.set_mode("open", 0o600);
    command.link("open", "brief");
    command.recorder.opened(&site.path("brief"), file.as_fd());
    command.remove("brief");
    command.rename("open", "renamed");
    file.write_all(b" agent").unwrap();
    command.finish();

    assert_eq!(site.undo(&["1"]), []);
    site.assert_tree(&first, "");
}
