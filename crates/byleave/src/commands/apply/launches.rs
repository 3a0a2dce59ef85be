//! Everything that a map runs or contacts, written out in full but for its secrets.

use std::collections::BTreeMap;

use byleave_auth::flagged;
use byleave_policy::{Connection, HookAction, Map, Server};
use byleave_wire::{Secret, reveal_line};
use url::Url;

use crate::commands::shell;

pub struct Launch {
    pub shown: String,
    real: Real,
}

/// The values that the shown text may have masked.
#[derive(PartialEq)]
enum Real {
    Server(Connection),
    Hook(HookAction),
}

impl Launch {
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.real == other.real && self.shown == other.shown
    }
}

pub fn all(map: &Map) -> Vec<Launch> {
    let hooks = map.hooks.iter().map(|hook| {
        let shown = match &hook.action {
            HookAction::Command(words) => {
                format!(
                    "hook, in {}\n  runs     {}",
                    line(&hook.folder.to_string_lossy()),
                    command_line(words)
                )
            }
            HookAction::Url { url, headers } => {
                format!("hook\n  posts to {}", address(url, headers))
            }
        };
        Launch {
            shown,
            real: Real::Hook(hook.action.clone()),
        }
    });
    let servers = map.proxied_servers().map(|server| Launch {
        shown: of_server(server),
        real: Real::Server(server.connection.clone()),
    });
    servers.chain(hooks).collect()
}

fn of_server(server: &Server) -> String {
    let confinement = match &server.connection {
        Connection::Url { .. } => String::new(),
        _ if !server.sandbox => "\n  sandbox  off: it can reach whatever you can".to_owned(),
        _ => {
            let paths = server
                .scope_paths()
                .iter()
                .map(|path| path.to_string_lossy().into_owned());
            let reach: Vec<_> = paths
                .chain(server.scope_hosts())
                .chain(server.reach.clone())
                .collect();
            format!(
                "\n  sandbox  {}",
                if reach.is_empty() {
                    "no folder and no host".to_owned()
                } else {
                    line(&reach.join(", "))
                }
            )
        }
    };
    format!(
        "server {}{}{confinement}",
        server.name,
        of_connection(&server.connection)
    )
}

pub fn of_connection(connection: &Connection) -> String {
    match connection {
        Connection::Client | Connection::Embedded => String::new(),
        Connection::Url { url, headers, .. } => format!("\n  reaches  {}", address(url, headers)),
        Connection::Command {
            command,
            args,
            env,
            cwd,
        } => {
            let folder = cwd
                .as_ref()
                .map(|cwd| format!("\n  in       {}", line(&cwd.to_string_lossy())))
                .unwrap_or_default();
            let words = std::iter::once(command).chain(args);
            let variables = env
                .iter()
                .map(|(name, value)| format!("\n  env      {}={}", line(name), shown(name, value)));
            format!(
                "\n  runs     {}{folder}{}",
                command_line(words),
                variables.collect::<String>()
            )
        }
    }
}

/// Quoted as for a shell, so that it is plain where each word ends.
fn command_line<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    flagged(words)
        .map(|(flag, word)| shell::word(&shown(flag, word)))
        .collect::<Vec<_>>()
        .join(" ")
}

/// No shell reads a header, so its token is masked after a scheme such as `Bearer` too.
fn address(url: &str, headers: &BTreeMap<String, String>) -> String {
    let header = |(name, value): (&String, &String)| {
        format!(
            "\n  header   {}: {}",
            line(name),
            line(&masked(name, value))
        )
    };
    shown("", url) + &headers.iter().map(header).collect::<String>()
}

/// A value of several words may be a command, whatever its name suggests.
fn shown(name: &str, value: &str) -> String {
    if value.contains(char::is_whitespace) {
        line(value)
    } else {
        line(&masked(name, value))
    }
}

/// The secrets that are written out in a value. Of an address with a password, that is the password alone.
pub fn secret_parts(name: &str, value: &str) -> Vec<Secret> {
    let mut found = byleave_auth::literal_secrets(name, value);
    found.retain(|secret| !secret.expose().contains("${") && value.contains(secret.expose()));
    let holds_another = |outer: &&Secret| {
        found
            .iter()
            .any(|inner| inner != *outer && outer.expose().contains(inner.expose()))
    };
    found
        .iter()
        .filter(|secret| !holds_another(secret))
        .cloned()
        .collect()
}

/// A mask must hide nothing that runs or is contacted: shell text, a path or a host.
fn mask_for(secret: &str) -> Option<String> {
    if !shell::is_plain(secret) || secret.starts_with(['.', '/']) {
        return None;
    }
    let mask = format!("(secret: {} characters)", secret.chars().count());
    if !secret.contains("://") {
        return Some(mask);
    }
    let url = Url::parse(secret).ok().filter(Url::has_host)?;
    Some(format!(
        "{}://{} {mask}",
        url.scheme(),
        &url[url::Position::BeforeHost..url::Position::AfterPort]
    ))
}

fn masked(name: &str, value: &str) -> String {
    let mut text = value.to_owned();
    for secret in secret_parts(name, value) {
        let secret = secret.expose();
        let Some(mask) = mask_for(secret) else {
            continue;
        };
        // The same letters may also spell the host.
        let stands_alone = |start: &usize| {
            text[..*start]
                .chars()
                .next_back()
                .is_none_or(|before| ":= ".contains(before))
                && text[start + secret.len()..]
                    .chars()
                    .next()
                    .is_none_or(|after| "@&#".contains(after))
        };
        if let Some(start) = text
            .match_indices(secret)
            .map(|(start, _)| start)
            .find(stands_alone)
        {
            text.replace_range(start..start + secret.len(), &mask);
        }
    }
    text
}

fn line(text: &str) -> String {
    reveal_line(text).into_owned()
}
