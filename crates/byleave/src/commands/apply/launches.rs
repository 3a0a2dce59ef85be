//! Everything that a map runs or contacts, written out in full.

use std::collections::BTreeMap;

use byleave_auth::looks_secret;
use byleave_policy::{Connection, HookAction, Map, Server};
use byleave_wire::{Digest, reveal_line};

pub fn all(map: &Map) -> Vec<String> {
    let hooks = map.hooks.iter().map(|hook| match &hook.action {
        HookAction::Command(words) => {
            format!("hook, in {}\n  runs     {}", line(&hook.folder.to_string_lossy()), command_line(words))
        }
        HookAction::Url { url, headers } => format!("hook\n  posts to {}{}", line(url), named("header", ": ", headers)),
    });
    map.servers.values().map(|server| of_server(server)).chain(hooks).collect()
}

fn of_server(server: &Server) -> String {
    let confinement = match &server.connection {
        Connection::Url { .. } => String::new(),
        _ if !server.sandbox => "\n  sandbox  off: it can reach whatever you can".to_owned(),
        _ => {
            let paths = server.scope_paths().iter().map(|path| path.to_string_lossy().into_owned());
            let reach: Vec<_> = paths.chain(server.scope_hosts()).chain(server.reach.clone()).collect();
            format!(
                "\n  sandbox  {}",
                if reach.is_empty() { "no folder and no host".to_owned() } else { line(&reach.join(", ")) }
            )
        }
    };
    format!("server {}{}{confinement}", server.name, of_connection(&server.connection))
}

pub fn of_connection(connection: &Connection) -> String {
    match connection {
        Connection::Url { url, headers, .. } => format!("\n  reaches  {}{}", line(url), named("header", ": ", headers)),
        Connection::Command { command, args, env, cwd } => {
            let folder =
                cwd.as_ref().map(|cwd| format!("\n  in       {}", line(&cwd.to_string_lossy()))).unwrap_or_default();
            format!(
                "\n  runs     {}{folder}{}",
                command_line(std::iter::once(command).chain(args)),
                named("env", "=", env)
            )
        }
    }
}

/// Quoted as for a shell, so that it is plain where each word ends.
fn command_line<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    let is_plain =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "@%+=:,./_-".contains(c));
    let quoted =
        |word: &String| if is_plain(word) { line(word) } else { format!("'{}'", line(word).replace('\'', r"'\''")) };
    words.into_iter().map(quoted).collect::<Vec<_>>().join(" ")
}

/// A secret written into the map is shown by its length and a short digest, so that a change still shows.
fn named(label: &str, separator: &str, values: &BTreeMap<String, String>) -> String {
    let entry = |(name, value): (&String, &String)| {
        let is_literal_secret = looks_secret(name) && !value.contains("${");
        let shown = if is_literal_secret {
            format!("(secret: {} characters, {:.4})", value.chars().count(), Digest::of(value))
        } else {
            line(value)
        };
        format!("\n  {label:<8} {}{separator}{shown}", line(name))
    };
    values.iter().map(entry).collect()
}

fn line(text: &str) -> String {
    reveal_line(text).into_owned()
}
