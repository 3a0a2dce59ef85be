//! Writing a server as the TOML of a map.

use std::collections::BTreeMap;
use std::sync::Arc;

use byleave_gate::maps;
use byleave_policy::{Dirs, Level, Map, Server, Source};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, value};

use crate::clients::Launch;
use crate::error::{Result, SetupError};

/// How much of a wanted name is kept, which leaves room for a number after it.
const MAX_NAME_LENGTH: usize = 48;

/// The server as its client starts it. It has no scope yet, and so no sandbox.
pub fn unconfined_server(dirs: &Dirs, name: &str, launch: &Launch) -> Result<Arc<Server>> {
    let mut keys = Table::new();
    if launch.command.is_some() {
        keys.insert("sandbox", value(false));
    }

    server_in(dirs, name, server_section(name, launch, keys))
}

/// The server of this name in a map that has only this text.
pub fn server_in(dirs: &Dirs, name: &str, text: String) -> Result<Arc<Server>> {
    let server = map_of(dirs, text)?.servers.remove(name);

    server.ok_or(SetupError::DraftWithoutServer)
}

/// The map whose only file is the user's, with this text.
pub fn map_of(dirs: &Dirs, text: String) -> Result<Map> {
    let source = Source {
        level: Level::User,
        path: dirs.byleave_home.join(maps::MAP_FILE),
        text,
        includes: BTreeMap::new(),
    };

    Ok(Map::load(&[source], dirs)?)
}

/// The text of `[servers.NAME]`: first how the server is launched, and then the drafted keys.
pub fn server_section(name: &str, launch: &Launch, mut drafted: Table) -> String {
    let drafted_env = drafted.remove("env");
    let mut table = launch_table(launch, drafted_env);

    for (key, _) in drafted.iter() {
        // Going by the whole key keeps the comments above it.
        if let Some((key, item)) = drafted.get_key_value(key)
            && !table.contains_key(key)
        {
            table.insert_formatted(key, item.clone());
        }
    }

    let mut servers = Table::new();
    servers.set_implicit(true);
    servers.insert(name, Item::Table(table));

    let mut document = DocumentMut::new();
    document.insert("servers", Item::Table(servers));
    document.to_string()
}

/// The keys that say how the server is started or reached. The launch's own variables win over
/// those of the draft.
fn launch_table(launch: &Launch, drafted_env: Option<Item>) -> Table {
    let drafted_env = drafted_env.as_ref().and_then(Item::as_inline_table);
    let mut env = drafted_env.cloned().unwrap_or_default();
    env.extend(&launch.env);

    let mut table = Table::new();
    if let Some(command) = &launch.command {
        table.insert("command", value(command));
    }
    if !launch.args.is_empty() {
        table.insert("args", value(Array::from_iter(&launch.args)));
    }
    if !env.is_empty() {
        table.insert("env", value(env));
    }
    if let Some(cwd) = &launch.cwd {
        table.insert("cwd", value(cwd.to_string_lossy().as_ref()));
    }
    if let Some(url) = &launch.url {
        table.insert("url", value(url));
    }
    if !launch.headers.is_empty() {
        table.insert("headers", value(InlineTable::from_iter(&launch.headers)));
    }

    if !launch.scopes.is_empty() {
        let scopes = [("scopes", Array::from_iter(&launch.scopes))];
        table.insert("oauth", value(InlineTable::from_iter(scopes)));
    }

    table
}

/// The wanted name in the characters that a name may have, with a number after it if it is taken.
pub fn free_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let base = valid_name(wanted);

    let mut name = base.clone();
    let mut number = 1;
    while is_taken(&name) {
        number += 1;
        name = format!("{base}-{number}");
    }

    name
}

fn valid_name(wanted: &str) -> String {
    // Two underscores separate a server's name from a tool's, so they cannot be part of a name.
    let spaced = wanted.replace("__", " ");
    let words: Vec<_> = spaced
        .split(|character: char| !character.is_ascii_alphanumeric() && character != '_')
        .filter(|word| !word.is_empty())
        .collect();

    let mut name = words.join("-");
    name.truncate(MAX_NAME_LENGTH);

    match name.trim_matches(['_', '-']) {
        "" => "server".to_owned(),
        trimmed => trimmed.to_owned(),
    }
}
