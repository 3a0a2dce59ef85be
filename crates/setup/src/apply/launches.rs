//! Everything that a map runs or contacts, written out in full except for its secrets.

use std::collections::BTreeMap;

use byleave_adapters::shell;
use byleave_auth::flagged;
use byleave_policy::{Connection, Hook, HookAction, Map, Server};
use byleave_wire::reveal_line;

use crate::masking::mask;

/// How one server or hook is started or reached.
#[derive(PartialEq)]
pub struct ShownLaunch {
    /// The text for the person.
    pub shown: String,
    /// Compared as well, so that a change behind a mask still counts as a change.
    unmasked: Unmasked,
}

#[derive(PartialEq)]
enum Unmasked {
    Server(Connection),
    Hook(HookAction),
}

/// The launches of the map's servers, and then those of its hooks.
pub fn all(map: &Map) -> Vec<ShownLaunch> {
    let mut launches = Vec::new();

    for server in map.proxied_servers() {
        launches.push(ShownLaunch {
            shown: describe_server(server),
            unmasked: Unmasked::Server(server.connection.clone()),
        });
    }
    for hook in map.hooks.iter() {
        launches.push(ShownLaunch {
            shown: describe_hook(hook),
            unmasked: Unmasked::Hook(hook.action.clone()),
        });
    }

    launches
}

/// The server's name and how it is started or reached, without its sandbox.
pub fn describe_connection(server: &Server) -> String {
    let mut text = format!("server {}", server.name);

    match &server.connection {
        Connection::Client | Connection::Embedded => {}
        Connection::Url { url, headers, .. } => {
            text += &field("reaches", &shown_value("", url));
            text += &header_fields(headers);
        }
        Connection::Command {
            command,
            args,
            env,
            cwd,
        } => {
            let words = std::iter::once(command).chain(args);
            text += &field("runs", &command_line(words));

            if let Some(folder) = cwd {
                text += &field("in", &folder.to_string_lossy());
            }
            for (name, value) in env {
                text += &field("env", &format!("{name}={}", shown_value(name, value)));
            }
        }
    }

    if server.names_project {
        text += &field(
            "project",
            "`${project}` is shown as it is here; each client gets its own",
        );
    }
    text
}

fn describe_server(server: &Server) -> String {
    let connection = describe_connection(server);

    match server.connection {
        Connection::Url { .. } | Connection::Client | Connection::Embedded => connection,
        Connection::Command { .. } => connection + &field("sandbox", &describe_sandbox(server)),
    }
}

fn describe_sandbox(server: &Server) -> String {
    if !server.sandbox {
        return "off: it can reach whatever you can".to_owned();
    }

    let mut reachable = Vec::new();
    for path in server.scope_paths().iter() {
        reachable.push(path.to_string_lossy().into_owned());
    }
    reachable.extend(server.scope_hosts());
    reachable.extend(server.reach.iter().cloned());

    if reachable.is_empty() {
        return "no folder and no host".to_owned();
    }
    reachable.join(", ")
}

fn describe_hook(hook: &Hook) -> String {
    match &hook.action {
        HookAction::Command(words) => {
            let folder = hook.folder.to_string_lossy();
            let runs = field("runs", &command_line(words));
            format!("hook, in {}{runs}", reveal_line(&folder))
        }
        HookAction::Url { url, headers } => {
            let posts_to = field("posts to", &shown_value("", url));
            format!("hook{posts_to}{}", header_fields(headers))
        }
    }
}

/// One labelled line. Line breaks in the value are escaped, so that it cannot forge another line.
fn field(label: &str, value: &str) -> String {
    format!("\n  {label:<8} {}", reveal_line(value))
}

/// Quotes the words as for a shell, so that it is plain where each one ends.
fn command_line<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    let mut quoted = Vec::new();

    for (flag, word) in flagged(words) {
        let shown = shown_value(flag, word);
        quoted.push(shell::quote(&reveal_line(&shown)));
    }

    quoted.join(" ")
}

/// No shell reads a header, so its token is masked even after a word such as `Bearer`.
fn header_fields(headers: &BTreeMap<String, String>) -> String {
    headers
        .iter()
        .map(|(name, value)| field("header", &format!("{name}: {}", mask(name, value))))
        .collect()
}

/// A value of several words is never masked. It may be a command, whatever its name suggests.
fn shown_value(name: &str, value: &str) -> String {
    if value.contains(char::is_whitespace) {
        return value.to_owned();
    }

    mask(name, value)
}
