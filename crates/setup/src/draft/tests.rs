//! Tests of drafting. Each draft is also loaded as a map, against the same tools.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use byleave_policy::{Dirs, Level, Map, Policy, Source};
use byleave_wire::Json;
use serde_json::{Value, json};
use toml_edit::DocumentMut;

use super::*;

/// Drafts a server, checks that the map is valid, and returns the server's keys. As in a shell, the
/// line may start with variables. One that is only an address stands for a remote server.
pub(super) fn drafted(home: &Path, line: &[&str], tools: &[Value]) -> Value {
    let url = Some(line[0]).filter(|word| word.starts_with("http"));
    let variables = line.iter().map_while(|word| word.split_once('='));
    let env: BTreeMap<_, _> = variables
        .filter(|_| url.is_none())
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect();

    let command_line = &line[env.len()..];
    let args: Vec<_> = command_line[1..].iter().map(ToString::to_string).collect();
    let folder = home.join("project");
    let launch = ExpandedLaunch {
        name: "it",
        command: url.is_none().then_some(command_line[0]),
        args: &args,
        env: &env,
        url,
        folder: &folder,
        follows_project: true,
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
    let key = if url.is_some() { "url" } else { "command" };
    map["servers"]["it"][key] = value(command_line[0]);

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

pub(super) fn tool(name: &str, texts: &[&str]) -> Value {
    let properties: serde_json::Map<_, _> = texts
        .iter()
        .map(|&name| (name.into(), json!({ "type": "string" })))
        .collect();
    json!({ "name": name, "inputSchema": { "type": "object", "properties": properties } })
}

pub(super) fn home() -> PathBuf {
    "/home/dana".into()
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
        "paths": ["${project}"],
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

#[test]
fn a_server_that_works_on_the_project_follows_it() {
    let status = [tool("git_status", &["repo_path"])];
    let git = drafted(&home(), &["uvx", "mcp-server-git"], &status);
    assert_eq!(git["scope"], json!({ "paths": ["${project}"] }));

    let read = [tool("read_text_file", &["path"])];
    let files = drafted(&home(), &["mcp-server-filesystem"], &read);
    assert_eq!(files["scope"], json!({ "paths": ["${project}"] }));
    assert_eq!(files["relative_to"], Value::Null);
}

#[test]
fn an_unknown_server_reads_the_project_and_cannot_change_it() {
    let tools = [tool("add_note", &["text"])];

    let local = drafted(&home(), &["notes"], &tools);
    assert_eq!(local["reads"], json!(["${project}"]));
    assert_eq!(local["scope"], Value::Null);

    let remote = drafted(&home(), &["https://notes.example.com"], &tools);
    assert_eq!(remote["reads"], Value::Null);
}

#[test]
fn an_unknown_server_gets_the_places_that_its_launch_names() {
    let home = tempfile::tempdir().unwrap();
    for folder in ["data", "project/db", "certificates"] {
        std::fs::create_dir_all(home.path().join(folder)).unwrap();
    }
    let paths = |line: &[&str]| {
        let mut keys = drafted(home.path(), line, &[tool("add_note", &["text"])]);
        keys["scope"]["paths"].take()
    };

    for line in [
        &["notes", "~/data"][..],
        &["notes", "--db-path", "~/data/new.db"],
        &["notes", "--store=~/data/notes.json"],
        &["notes", "sqlite:///~/data/a"],
        &["DATA_DIR=~/data", "notes"],
        &["MEMORY_FILE_PATH=~/data/memory", "notes"],
    ] {
        assert_eq!(paths(line), json!(["~/data"]), "{line:?}");
    }
    assert_eq!(paths(&["notes", "db/a.sqlite"]), json!(["~/project/db"]));
    assert_eq!(paths(&["notes", "--db", "~/a.db"]), json!(["~/a.db"]));

    for line in [
        &["DB_SSL_CA=~/certificates/ca.pem", "notes"][..],
        &["PYTHONPATH=~/data", "notes"],
        &["XDG_DATA_HOME=~/data", "notes"],
        &["DATA_DIR=", "notes"],
        &["notes", "--database", "db"],
        &["notes", "https://example.com/a.db"],
    ] {
        assert_eq!(paths(line), Value::Null, "{line:?}");
    }
}

#[test]
fn a_server_reaches_the_hosts_that_its_launch_names() {
    let reach = |line: &[&str]| drafted(&home(), line, &[tool("ping", &[])])["reach"].take();

    for (line, host) in [
        (&["API_URL=https://api.test/v1", "it"][..], "api.test"),
        (&["MYSQL_HOST=db.test", "it"], "db.test:3306"),
        (&["PGHOST=db.test", "PGPORT=6000", "it"], "db.test:6000"),
        (&["it", "--host", "db.test", "--port=7"], "db.test:7"),
        (&["uvx", "mysql-mcp-server"], "localhost:3306"),
    ] {
        assert_eq!(reach(line), json!([host]), "{line:?}");
    }

    for variable in ["HTTPS_PROXY=http://a.test", "HOST=0.0.0.0", "HOST=*"] {
        assert_eq!(reach(&[variable, "it"]), Value::Null, "{variable}");
    }
}

#[test]
fn a_known_read_that_no_longer_has_its_statement_asks() {
    let renamed = [tool("mysql_query", &["text"])];
    let keys = drafted(&home(), &["mcp-server-mysql"], &renamed);

    let expected = json!({ "effect": "execute", "arguments": {}, "drafted": true });
    assert_eq!(keys["tools"]["mysql_query"], expected);
}

#[test]
fn only_a_required_argument_becomes_a_collection() {
    let mut contents = tool("get_file_contents", &["repo", "path"]);
    contents["inputSchema"]["required"] = json!(["repo"]);
    let tools = [contents, tool("search_issues", &["repo"])];

    let keys = drafted(&home(), &["github-mcp-server", "stdio"], &tools);
    let arguments = |name: &str| &keys["tools"][name]["arguments"];
    assert_eq!(
        *arguments("get_file_contents"),
        json!({ "repo": "collection" })
    );
    assert_eq!(*arguments("search_issues"), json!({}));
    assert_eq!(keys["scope"], json!({ "collections": ["*"] }));
}

#[test]
fn a_browser_with_a_window_stays_outside_the_sandbox() {
    let tools = [tool("list_pages", &[])];
    let sandbox =
        |option| drafted(&home(), &["chrome-devtools-mcp", option], &tools)["sandbox"].take();

    assert_eq!(sandbox("--isolated"), false);
    assert_eq!(sandbox("--headless=false"), false);
    assert_eq!(sandbox("--headless"), Value::Null);
}
