//! Edit tools and contained commands share their files in `/tmp`, and nobody else's.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use byleave_policy::make_temporary_folder;
use byleave_wire::object;

use super::{Desk, Judge, outcome};

/// A name that is free in `/tmp`, and the project's temporary folder. Both go when it is dropped.
struct Names {
    free: PathBuf,
    folder: PathBuf,
}

impl Names {
    fn new(judge: &Judge) -> Self {
        let folder = judge.policy.temporary_folder(&judge.facts);
        let free = folder.with_extension("py");
        Self { free, folder }
    }

    fn in_sandbox(&self) -> PathBuf {
        self.folder.join(self.free.file_name().unwrap())
    }
}

impl Drop for Names {
    fn drop(&mut self) {
        // A test may have made neither.
        let _ = fs::remove_file(&self.free);
        let _ = fs::remove_dir_all(&self.folder);
    }
}

#[test]
fn what_an_edit_tool_writes_a_command_finds() {
    let desk = Desk::new();
    let judge = desk.contained("");
    let names = Names::new(&judge);

    let write = judge.file("Write", &names.free);
    assert_eq!(outcome(&write), "allow direct");
    write.temporary.link().unwrap();
    fs::write(&names.free, "print(1)").unwrap();

    assert_eq!(fs::read_to_string(names.in_sandbox()).unwrap(), "print(1)");
    assert_eq!(outcome(&judge.file("Edit", &names.free)), "allow direct");

    let line = format!(
        "cat {0} && rm {0}; cd /tmp && ls && make",
        names.free.display()
    );
    judge.lines("allow contained", &[&line]);
    assert!(judge.opened(&line).is_empty());
}

#[test]
fn what_a_command_writes_a_read_tool_and_an_outside_line_find() {
    let desk = Desk::new();
    let judge = desk.contained("");
    let names = Names::new(&judge);
    make_temporary_folder(&names.folder).unwrap();
    fs::write(names.in_sandbox(), "a body").unwrap();

    let line = format!("gh pr create --body-file {}", names.free.display());
    for decision in [judge.file("Read", &names.free), judge.line(&line)] {
        decision.temporary.link().unwrap();
        assert_eq!(fs::read_to_string(&names.free).unwrap(), "a body");
        fs::remove_file(&names.free).unwrap();
    }
}

#[test]
fn the_users_own_files_there_ask() {
    let desk = Desk::new();
    let judge = desk.contained("");
    let names = Names::new(&judge);
    fs::write(&names.free, "private").unwrap();

    assert_eq!(outcome(&judge.file("Read", &names.free)), "ask direct");
    assert_eq!(outcome(&judge.file("Write", &names.free)), "ask direct");

    let line = format!("cat {}", names.free.display());
    judge.lines("ask contained", &[&line]);
    assert_eq!(judge.opened(&line).read, std::slice::from_ref(&names.free));
}

#[test]
fn a_link_that_a_command_leaves_there_is_followed() {
    let desk = Desk::new();
    let judge = desk.contained("");
    let names = Names::new(&judge);
    make_temporary_folder(&names.folder).unwrap();
    symlink(desk.home.join("other/notes.md"), names.in_sandbox()).unwrap();

    assert_eq!(outcome(&judge.file("Write", &names.free)), "ask direct");
    assert_eq!(outcome(&judge.file("Read", &names.free)), "ask direct");
}

#[test]
fn a_name_that_is_taken_after_the_verdict_refuses_the_call() {
    let desk = Desk::new();
    let judge = desk.contained("");
    let names = Names::new(&judge);

    let write = judge.file("Write", &names.free);
    fs::write(&names.free, "private").unwrap();

    assert!(write.temporary.link().is_err());
    assert_eq!(fs::read_to_string(&names.free).unwrap(), "private");
}

#[test]
fn a_link_of_another_project_is_not_followed() {
    let desks = [Desk::new(), Desk::new()];
    let [first, second] = desks.each_ref().map(|desk| desk.contained(""));
    let names = Names::new(&first);
    let _second_folder = Names::new(&second);

    first.file("Write", &names.free).temporary.link().unwrap();
    fs::write(&names.free, "private").unwrap();
    assert_eq!(
        outcome(&second.file("Read", names.in_sandbox())),
        "ask direct"
    );

    second.file("Read", &names.free).temporary.link().unwrap();
    assert!(fs::read_to_string(&names.free).is_err());
}

#[test]
fn a_project_beneath_tmp_is_searched_like_any_other() {
    let desk = Desk::new();
    desk.write("project/.gitignore", ".env\n");
    desk.write("project/.env", "");
    let judge = desk.contained("[permissions]\ndeny = ['Read(.env)']");

    let search = judge.call("Grep", object! { "pattern" => "a" });
    assert_eq!(outcome(&search), "allow direct");
}
