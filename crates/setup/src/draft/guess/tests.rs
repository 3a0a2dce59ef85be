//! Tests of guessed rows. What their conditions decide is tested end to end.

use serde_json::{Value, json};

use crate::draft::tests::{drafted, home, tool};

/// The row that an unknown local server gets for its only tool.
fn row(definition: Value) -> Value {
    let name = definition["name"].as_str().unwrap().to_owned();
    drafted(&home(), &["server"], &[definition])["tools"][name].take()
}

fn effect(name: &str, description: &str, read_only_hint: Option<bool>) -> Value {
    let mut definition = tool(name, &[]);
    definition["description"] = json!(description);
    definition["annotations"] = json!({ "readOnlyHint": read_only_hint });

    row(definition)["effect"].take()
}

#[test]
fn a_name_is_read_by_its_verb_and_its_object() {
    for (name, expected) in [
        ("getPost", "read"),
        ("pipeline_run_get", "read"),
        ("list_merge_requests", "read"),
        ("cluster_status", "read"),
        ("list_add_item", "write"),
        ("create_draft_email", "write"),
        ("weather", "write"),
        ("run_tests", "execute"),
        ("mail-send", "send"),
        ("create_refund", "pay"),
        ("find_and_delete", "delete"),
        ("add_comment", "publish"),
    ] {
        assert_eq!(effect(name, "", None), expected, "{name}");
    }
}

#[test]
fn a_description_settles_what_a_name_leaves_open() {
    for (name, description, expected) in [
        ("weather", "Returns the forecast.", "read"),
        ("seen", "Flag it as read.", "write"),
        ("check_task", "Check the task and save its score.", "write"),
        ("get_files", "Get files and edits.", "read"),
        ("weather", "Use this tool to list forecasts.", "read"),
        ("labels", "List, add or remove labels.", "delete"),
        ("get_link", "Creates a link that anyone can open.", "write"),
        (
            "get_note",
            "Gets a note. Use delete_note to remove it.",
            "read",
        ),
        (
            "close_account",
            "Permanently deletes the account.",
            "delete",
        ),
    ] {
        assert_eq!(effect(name, description, None), expected, "{description}");
    }
}

#[test]
fn an_annotation_alone_never_outweighs_a_plain_verb() {
    assert_eq!(effect("delete_note", "", Some(true)), "delete");
    assert_eq!(effect("save_note", "", Some(true)), "write");
    assert_eq!(effect("tidy", "Removes old notes.", Some(true)), "delete");
    assert_eq!(effect("search", "Search by title.", Some(false)), "read");
    assert_eq!(effect("weather", "", Some(true)), "read");
}

#[test]
fn changes_on_a_service_for_teams_are_published() {
    let effect_beside = |other| {
        let tools = [tool("update_sprint", &[]), tool(other, &[])];
        drafted(&home(), &["server"], &tools)["tools"]["update_sprint"]["effect"].take()
    };

    assert_eq!(effect_beside("create_issue"), "publish");
    assert_eq!(effect_beside("create_file"), "write");
}

#[test]
fn a_path_in_a_repository_is_not_a_local_one() {
    let remote = row(tool(
        "get_contents",
        &["owner", "repo", "path", "output_path"],
    ));
    assert_eq!(remote["arguments"], json!({ "output_path": "path" }));

    let local = row(tool("get_contents", &["repo_path", "path"]));
    assert_eq!(local["arguments"]["path"], "path");
    assert_eq!(local["effect_when"], Value::Null);
}

#[test]
fn a_read_that_must_be_given_an_output_file_is_a_write() {
    let mut report = tool("get_report", &["outputPath"]);
    assert_eq!(row(report.clone())["effect"], "read");

    report["inputSchema"]["required"] = json!(["outputPath"]);
    assert_eq!(row(report)["effect"], "write");
}

#[test]
fn any_name_in_a_schema_makes_a_condition_that_loads() {
    let mut nested = tool("", &["out\"put' file", "in.output_file"])["inputSchema"].take();

    for _ in 0..4 {
        let mut definition = tool("get_page", &[]);
        definition["inputSchema"] = nested.clone();
        assert!(row(definition)["effect_when"]["write"].is_string());

        nested = json!({ "properties": { "in": { "type": "array", "items": nested } } });
    }
}
