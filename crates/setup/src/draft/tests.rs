//! Tests of drafting. Each draft is also loaded as a map, against the same tools.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use byleave_policy::{Dirs, Level, Map, Policy, Source};
use byleave_wire::Json;
use serde_json::{Value, json};
use toml_edit::DocumentMut;

use super::*;

/// Drafts a server, checks that the map is valid, and returns the server's keys.
fn drafted(home: &Path, command_line: &[&str], tools: &[Value]) -> Value {
    let args: Vec<_> = command_line[1..].iter().map(ToString::to_string).collect();
    let env = BTreeMap::new();
    let folder = home.join("project");
    let launch = ExpandedLaunch {
        name: "it",
        command: Some(command_line[0]),
        args: &args,
        env: &env,
        folder: &folder,
        home,
    };
    let catalog = Catalog {
        tools: tools.iter().map(Json::of).collect(),
        ..Catalog::default()
    };

    let mut map: DocumentMut = starter().parse().unwrap();
    map["servers"] = Item::Table(Table::from_iter([(
        "it",
        Item::Table(server(&launch, &catalog).table),
    )]));
    map["servers"]["it"]["command"] = value(command_line[0]);

    let dirs = Dirs {
        home: home.into(),
        cwd: folder.clone(),
        byleave_home: home.join("byleave"),
    };
    let source = Source {
        level: Level::User,
        path: home.join("byleave/byleave.toml"),
        text: map.to_string(),
        includes: BTreeMap::new(),
    };

    let errors = Policy::new(
        Map::load(&[source], &dirs).unwrap(),
        &[("it".to_owned(), catalog)].into(),
    )
    .errors();
    assert!(errors.is_none(), "{errors:?}\n{map}");
    toml::from_str::<Value>(&map.to_string()).unwrap()["servers"]["it"].take()
}

fn tool(name: &str, texts: &[&str]) -> Value {
    let properties: serde_json::Map<_, _> = texts
        .iter()
        .map(|&name| (name.into(), json!({ "type": "string" })))
        .collect();
    json!({ "name": name, "inputSchema": { "type": "object", "properties": properties } })
}

fn home() -> PathBuf {
    "/home/dana".into()
}

#[test]
fn effects_are_guessed_from_the_verb_before_the_hints() {
    let effect = |name, hints| guess::effect(name, &Json::of(&json!({ "annotations": hints })));
    assert_eq!(effect("getPost", json!({})), "read");
    assert_eq!(effect("mail-send", json!({})), "send");
    assert_eq!(effect("find_and_delete", json!({})), "delete");
    assert_eq!(
        effect("delete_note", json!({ "readOnlyHint": true })),
        "delete"
    );
    assert_eq!(effect("weather", json!({ "readOnlyHint": true })), "read");
    assert_eq!(effect("weather", json!({})), "write");
}

#[test]
fn an_unknown_server_gets_marked_rows_and_a_scope_for_each_kind() {
    let mut mail = tool("send_mail", &["to", "reply_to", "a.b_url"]);
    mail["inputSchema"]["properties"]["files"] =
        json!({ "type": "array", "items": tool("", &["path"])["inputSchema"] });
    let tools = [
        mail,
        tool("read_text_file", &["path"]),
        tool("odd\"\nname", &["sql"]),
    ];
    let keys = drafted(
        &home(),
        &["server", "--db=mysql://me:CANARY@db.example.com/a"],
        &tools,
    );

    let arguments = json!({ "to": "recipient", "a\\.b_url": "url", "files[].path": "path" });
    assert_eq!(
        keys["tools"]["send_mail"],
        json!({ "effect": "send", "arguments": arguments, "drafted": true })
    );
    assert_eq!(keys["tools"]["read_text_file"]["drafted"], true);

    let scope = json!({
        "paths": ["~/project"],
        "sql": "write",
        "hosts": [],
        "recipients": [],
        "outside": "ask",
    });
    assert_eq!(keys["scope"], scope);
    assert_eq!(keys["reach"], json!(["db.example.com:3306"]));
    assert_eq!(keys["dialect"], "mysql");
}

#[test]
fn a_ready_map_is_fitted_to_another_version() {
    let tools = [
        tool("browser_snapshot", &[]),
        tool("browser_click", &["save_path"]),
        tool("browser_install", &[]),
    ];
    let rows = &drafted(&home(), &["npx", "@playwright/mcp@0.0.1"], &tools)["tools"];

    let expected = json!({
        "browser_snapshot": { "effect": "read", "arguments": {} },
        "browser_click": {
            "effect": "execute",
            "arguments": { "save_path": "path" },
            "drafted": true,
        },
        "browser_install": { "effect": "write", "arguments": {}, "drafted": true },
    });
    assert_eq!(*rows, expected);
}

#[test]
fn the_scope_comes_from_the_command_line() {
    let files = |words: &[&str]| drafted(&home(), words, &[tool("read_text_file", &["path"])]);
    let named = files(&[
        "npx",
        "-y",
        "@modelcontextprotocol/server-filesystem",
        "/srv/a",
        "~/b",
        "./c",
    ]);
    assert_eq!(
        named["scope"]["paths"],
        json!(["/srv/a", "~/b", "~/project/c"])
    );
    assert_eq!(named["relative_to"], "/srv/a");
    assert_eq!(
        files(&["mcp-server-filesystem"])["may_request"],
        json!(["roots"])
    );
    assert_eq!(
        files(&["docker", "run", "-i", "mcp/filesystem", "/projects"])["sandbox"],
        false
    );
}

#[test]
fn the_memory_server_keeps_the_graph_that_it_has() {
    let home = tempfile::tempdir().unwrap();
    let folder = ".npm/_npx/1/node_modules/@modelcontextprotocol/server-memory/dist";
    let file = home.path().join(folder).join("memory.jsonl");
    std::fs::create_dir_all(home.path().join(folder)).unwrap();
    std::fs::write(&file, "").unwrap();

    let keys = drafted(
        home.path(),
        &["npx", "@modelcontextprotocol/server-memory"],
        &[tool("read_graph", &[])],
    );
    assert_eq!(keys["env"]["MEMORY_FILE_PATH"], json!(file));
    assert_eq!(keys["scope"]["paths"], json!([format!("~/{folder}")]));
}

#[test]
fn a_database_with_no_dialect_is_drafted_as_other() {
    let launch = ["server", "--dsn", "sqlserver://db.example.com/a"];
    let keys = drafted(&home(), &launch, &[tool("run", &["sql"])]);

    assert_eq!(keys["dialect"], "other");
}
