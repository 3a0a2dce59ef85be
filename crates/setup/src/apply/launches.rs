//! Everything that a map runs or contacts, written out in full except for its secrets.

use std::collections::BTreeMap;
use std::path::PathBuf;

use byleave_adapters::shell;
use byleave_policy::{Connection, Hook, HookAction, Map, Server};
use byleave_wire::reveal_line;

use crate::masking::Value;
use crate::{Confinement, MapChecks};

/// How one server or hook is started or reached.
#[derive(PartialEq)]
pub struct ShownLaunch {
    /// The server's name, unless it is a hook.
    pub server: Option<String>,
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
pub fn all(map: &Map, checks: &dyn MapChecks) -> Vec<ShownLaunch> {
    let mut launches = Vec::new();

    for server in map.proxied_servers() {
        launches.push(ShownLaunch {
            server: Some(server.name.clone()),
            shown: describe_server(server, checks),
            unmasked: Unmasked::Server(server.connection.clone()),
        });
    }
    for hook in map.hooks.iter() {
        launches.push(ShownLaunch {
            server: None,
            shown: describe_hook(hook),
            unmasked: Unmasked::Hook(hook.action.clone()),
        });
    }

    launches
}

/// How a launch's variables are laid out.
#[derive(Clone, Copy)]
pub enum Variables {
    LineEach,
    /// With quotes as for a shell, so that it is plain where each one ends.
    OneLine,
}

/// The server's name and how it is started or reached, without its sandbox.
pub fn describe_connection(server: &Server, layout: Variables) -> String {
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
            text += &variable_fields(env, layout);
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

fn describe_server(server: &Server, checks: &dyn MapChecks) -> String {
    let mut text = describe_connection(server, Variables::LineEach);
    if !matches!(server.connection, Connection::Command { .. }) {
        return text;
    }

    let confinement = checks.confinement(server);
    text += &field("sandbox", &describe_sandbox(confinement.as_ref()));
    for gap in confinement.iter().flat_map(|confinement| &confinement.gaps) {
        text += &field("gap", gap);
    }
    text
}

/// What a local server may use. Where this machine leaves gaps, that is only what was asked for.
pub fn describe_sandbox(confinement: Option<&Confinement>) -> String {
    let Some(confinement) = confinement else {
        return "off: it can reach whatever you can".to_owned();
    };

    let paths = |paths: &[PathBuf]| {
        paths
            .iter()
            .map(|path| path.display().to_string())
            .collect()
    };
    let lists: [(&str, Vec<String>); 3] = [
        ("reads", paths(&confinement.read)),
        ("writes", paths(&confinement.write)),
        ("reaches", confinement.hosts.clone()),
    ];

    let mut uses = vec!["uses what its runtime needs".to_owned()];
    for (verb, items) in lists {
        if !items.is_empty() {
            uses.push(format!("{verb} {}", items.join(", ")));
        }
    }

    let uses = uses.join("; ");
    if confinement.gaps.is_empty() {
        format!("{uses}; nothing else")
    } else {
        format!("{uses}; this machine enforces that with gaps")
    }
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
pub fn field(label: &str, value: &str) -> String {
    format!("\n  {label:<8} {}", reveal_line(value))
}

/// Quotes the words as for a shell, so that it is plain where each one ends.
fn command_line<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    let mut quoted = Vec::new();

    for word in Value::words(words) {
        quoted.push(shell::quote(&reveal_line(&word.masked())));
    }

    quoted.join(" ")
}

fn variable_fields(env: &BTreeMap<String, String>, layout: Variables) -> String {
    let settings = env
        .iter()
        .map(|(name, value)| format!("{name}={}", shown_value(name, value)));

    match layout {
        Variables::OneLine if env.len() > 1 => {
            let quoted: Vec<_> = settings.map(|setting| shell::quote(&setting)).collect();
            field("env", &quoted.join(" "))
        }
        _ => settings.map(|setting| field("env", &setting)).collect(),
    }
}

fn header_fields(headers: &BTreeMap<String, String>) -> String {
    headers
        .iter()
        .map(|(name, value)| field("header", &format!("{name}: {}", shown_value(name, value))))
        .collect()
}

fn shown_value(name: &str, value: &str) -> String {
    Value::named(name, value).masked()
}
