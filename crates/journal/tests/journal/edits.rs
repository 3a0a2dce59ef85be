//! What an edit tool leaves is taken for the call's, and anything else for someone's later work.

use std::fs;
use std::path::Path;

use byleave_journal::{Obstacle, results_of_edit};
use byleave_wire::Json;
use serde_json::{Value, json};

use crate::site::Site;

/// Journals an edit of a file that holds `before`, leaves `after` there, and undoes it.
fn obstacle(tool: &str, mut arguments: Value, before: &[u8], after: &[u8]) -> Option<Obstacle> {
    let site = Site::new();
    let path = site.path("file");
    fs::write(&path, before).unwrap();

    arguments["file_path"] = json!(path);
    arguments["notebook_path"] = json!(path);
    arguments["paths"] = json!([path]);
    let arguments = Json::parse(arguments.to_string()).unwrap();
    let results = results_of_edit(tool, &arguments, &Path::to_owned);
    site.command("1").recorder.record_edit(results).unwrap();
    fs::write(&path, after).unwrap();

    let left = site.undo(&["1"]).pop().map(|(_, obstacle)| obstacle);
    assert_eq!(
        fs::read(&path).unwrap(),
        if left.is_some() { after } else { before }
    );
    left
}

fn edit(old: &str, new: &str, before: &str, after: &str) -> Option<Obstacle> {
    let arguments = json!({ "old_string": old, "new_string": new });
    obstacle("Edit", arguments, before.as_bytes(), after.as_bytes())
}

fn patch(hunks: &str, before: &str, after: &str) -> Option<Obstacle> {
    let patch = format!("*** Begin Patch\n*** Update File: file\n{hunks}\n*** End Patch");
    obstacle(
        "ApplyPatch",
        json!({ "patch": patch }),
        before.as_bytes(),
        after.as_bytes(),
    )
}

const CHANGED: Option<Obstacle> = Some(Obstacle::ChangedSince);
const UNKNOWN: Option<Obstacle> = Some(Obstacle::ResultUnknown);

#[test]
#[rustfmt::skip]
fn replacements() {
    assert_eq!(edit("b", "B", "a\nb\n", "a\nB\n"), None);
    assert_eq!(edit("b", "B", "a\nb\n", "a\nB\nmine\n"), CHANGED);
    assert_eq!(edit("b", "B", "a\nb\n", "a\n  B\n"), CHANGED);
    assert_eq!(edit("b", "B", "a\nb\n", "a\r\nB\r\n"), CHANGED);
    assert_eq!(edit("a\nb", "A\nB", "a\r\nb\r\n", "A\r\nB\r\n"), None);
    assert_eq!(edit("a\nb", "A\nB", "\u{feff}a\r\nb\r\n", "\u{feff}A\r\nB\r\n"), None);
    assert_eq!(edit("b", "", "a\nb\nc\n", "a\nc\n"), None);
    assert_eq!(edit("", "new", "", "new"), None);
    assert_eq!(edit("if a:\n b", "if a:\n c", "  if a:\n    b\n", "  if a:\n   c\n"), None);
    assert_eq!(edit("if a:\n b", "if a:\n c", "  if a:\n    b\n", "  if a:\n   d\n"), CHANGED);
    assert_eq!(edit("absent", "x", "a\n", "x\n"), UNKNOWN);
    assert_eq!(edit("a", "x", "a a", "x x"), UNKNOWN);
}

#[test]
fn several_replacements_and_other_encodings() {
    let edits = json!({ "edits": [
        { "old_string": "a", "new_string": "b", "replace_all": true },
        { "old_string": "b b", "new_string": "c" },
    ] });
    assert_eq!(obstacle("MultiEdit", edits, b"a a.", b"c."), None);

    let one = json!({ "old_string": "a", "new_string": "b" });
    assert_eq!(
        obstacle("Edit", one.clone(), b"\xff\xfea\0", b"\xff\xfeb\0"),
        None
    );
    assert_eq!(
        obstacle("Edit", one, b"a\xe9", "b\u{fffd}".as_bytes()),
        None
    );

    let content = json!({ "content": "x\ny\n" });
    assert_eq!(
        obstacle("Write", content.clone(), b"a\r\n", b"x\r\ny\r\n"),
        None
    );
    assert_eq!(
        obstacle("Write", content.clone(), b"a\r\n", b"x\ny\n"),
        None
    );
    assert_eq!(obstacle("Write", content, b"a\n", b"x;\ny;\n"), CHANGED);
}

#[test]
#[rustfmt::skip]
fn patches() {
    assert_eq!(patch("@@\n a\n-b\n+B", "a\nb\nc", "a\nB\nc\n"), None);
    assert_eq!(patch("@@\n a\n-b\n+B", "a\nb\nc", "a\nB\n c\n"), CHANGED);
    assert_eq!(patch("@@ two\n-x\n+y", "one\nx\ntwo\nx\n", "one\nx\ntwo\ny\n"), None);
    assert_eq!(patch("@@\n-x\n+y\n*** End of File", "x\nx\n", "x\ny\n"), None);
    assert_eq!(patch("@@\n-a\n+A\n@@\n+z", "a\nb\n", "A\nb\nz\n"), None);
    assert_eq!(patch("@@\n a\n-b\n+B", "a\r\nb\r\nc\r\n", "a\nB\nc\r\n"), None);
    assert_eq!(patch("@@\n a\n-b\n+B", "a\r\nb\r\nc\r\n", "a\r\nB\r\nc\r\n"), None);
    assert_eq!(patch("@@\n a\n-b\n+B", "  a\n  b\n", "  a\nB\n"), None);
    assert_eq!(patch("@@\n-absent\n+B", "a\n", "B\n"), UNKNOWN);
}

#[test]
fn notebooks() {
    let notebook = |cells: Value| json!({ "cells": cells }).to_string().into_bytes();
    let first = json!({ "id": "a", "cell_type": "code", "source": ["x\n", "y"], "outputs": [] });
    let before = notebook(json!([first]));
    let with_second = |outputs: Value| {
        let second = json!({ "id": "r", "cell_type": "code", "source": "z", "outputs": outputs });
        notebook(json!([first, second]))
    };

    let insert = json!({ "edit_mode": "insert", "cell_id": "cell-0", "new_source": "z" });
    assert_eq!(
        obstacle(
            "NotebookEdit",
            insert.clone(),
            &before,
            &with_second(json!([]))
        ),
        None
    );
    assert_eq!(
        obstacle(
            "NotebookEdit",
            insert,
            &before,
            &with_second(json!(["ran"]))
        ),
        CHANGED
    );

    let replace = json!({ "cell_id": "a", "new_source": "z" });
    let after = notebook(json!([{ "cell_type": "code", "source": "z" }]));
    assert_eq!(obstacle("NotebookEdit", replace, &before, &after), None);
}
