//! A server as the map's text.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use byleave_gateway::maps;
use byleave_policy::{Dirs, Level, Map, Server, Source};
use byleave_setup::clients::Launch;
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, value};

/// The server alone, with no scope yet and so no sandbox.
pub fn unconfined(dirs: &Dirs, name: &str, launch: &Launch) -> Result<Arc<Server>> {
    let keys = Table::from_iter(launch.command.as_ref().map(|_| ("sandbox", false)));
    let text = section(name, table_of(launch, keys));
    let source = Source {
        level: Level::User,
        path: dirs.byleave_home.join(maps::MAP_FILE),
        text,
        includes: BTreeMap::new(),
    };
    Map::load(&[source], dirs)?
        .servers
        .remove(name)
        .context("the drafted map lost its server")
}

/// How it is launched, and then the drafted keys.
pub fn table_of(launch: &Launch, mut keys: Table) -> Table {
    let named = |values: &BTreeMap<String, String>| InlineTable::from_iter(values.iter());
    let mut env = keys
        .remove("env")
        .and_then(|env| env.into_value().ok()?.as_inline_table().cloned())
        .unwrap_or_default();
    env.extend(&launch.env);
    let mut table = Table::new();
    table.extend(
        launch
            .command
            .as_ref()
            .map(|command| ("command", value(command))),
    );
    table
        .extend((!launch.args.is_empty()).then(|| ("args", value(Array::from_iter(&launch.args)))));
    table.extend((!env.is_empty()).then(|| ("env", value(env))));
    table.extend(
        launch
            .cwd
            .as_ref()
            .map(|cwd| ("cwd", value(cwd.to_string_lossy().as_ref()))),
    );
    table.extend(launch.url.as_ref().map(|url| ("url", value(url))));
    table.extend((!launch.headers.is_empty()).then(|| ("headers", value(named(&launch.headers)))));
    for (key, item) in keys.iter().filter_map(|(key, _)| keys.get_key_value(key)) {
        if !table.contains_key(key) {
            table.insert_formatted(key, item.clone());
        }
    }
    table
}

pub fn section(name: &str, table: Table) -> String {
    let mut servers = Table::from_iter([(name, Item::Table(table))]);
    servers.set_implicit(true);
    DocumentMut::from(Table::from_iter([("servers", Item::Table(servers))])).to_string()
}

/// The wanted name in the letters that names may have, with a number if it is taken.
pub fn free_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let words: Vec<_> = wanted
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .flat_map(|word| word.split("__"))
        .collect();
    let plain: String = words
        .iter()
        .filter(|word| !word.is_empty())
        .copied()
        .collect::<Vec<_>>()
        .join("-")
        .chars()
        .take(48)
        .collect();
    let plain = Some(plain.trim_matches(['_', '-']))
        .filter(|plain| !plain.is_empty())
        .unwrap_or("server");
    let numbered = (2..).map(|number| format!("{plain}-{number}"));
    std::iter::once(plain.to_owned())
        .chain(numbered)
        .find(|name| !is_taken(name))
        .unwrap_or_default()
}
