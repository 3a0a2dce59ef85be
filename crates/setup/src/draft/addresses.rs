//! The services and databases that a server is given by address.

use std::path::PathBuf;

use byleave_policy::kinds::sql::Database;
use byleave_policy::kinds::url::HostPattern;
use toml_edit::value;
use url::Url;

use super::guess::words_of;
use super::launch::Setting;
use super::ready::Recipe;
use super::rows::Kinds;
use super::{Draft, ExpandedLaunch};

/// Lets the server reach each address in its arguments and variables, and sets the SQL dialect that
/// the first database implies, or `other` if any is unknown to byleave.
///
/// Returns the folders of SQLite databases, which it must write.
pub(super) fn add_to(
    draft: &mut Draft,
    launch: &ExpandedLaunch,
    recipe: &Recipe,
    kinds: &Kinds,
) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    let mut hosts = Vec::new();
    let mut dialect = None;

    let settings = launch.settings();
    for setting in settings.iter().filter(|setting| !is_proxy(setting)) {
        let text = setting.value;
        if Database::is_other_named_in(text) {
            dialect = Some("other");
        }

        if let Some(file) = sqlite_file(text) {
            folders.push(launch.place_of(&launch.resolve(file)));
            dialect = dialect.or(Some("sqlite"));
        } else if let Ok(url) = Url::parse(text)
            && url.has_authority()
        {
            hosts.extend(host_and_port(&url));
            dialect = dialect.or(dialect_of(url.scheme()));
        } else {
            hosts.extend(bare_host(setting, &settings));
        }
    }

    if hosts.is_empty() {
        hosts.clone_from(&recipe.default_reach);
    }
    for host in hosts {
        draft.add_reach(host);
    }

    if kinds.contains("sql")
        && let Some(dialect) = dialect
    {
        draft.table.entry("dialect").or_insert(value(dialect));
    }

    folders
}

/// A proxy is left out, since through it any host is in reach.
fn is_proxy(setting: &Setting) -> bool {
    let words = words_of(setting.name);
    words.iter().any(|word| word == "proxy")
}

/// The address in a setting such as `MYSQL_HOST` or `--host`. Its port is that of the matching
/// `MYSQL_PORT` or `--port`, or else the usual one of the database that the name starts with.
fn bare_host(setting: &Setting, all: &[Setting]) -> Option<String> {
    let name = setting.name.to_ascii_lowercase();
    let prefix = name
        .strip_suffix("host")
        .or(name.strip_suffix("hostname"))?;

    // These are where a server listens.
    if matches!(setting.value, "" | "0.0.0.0" | "::") {
        return None;
    }

    let port_name = format!("{prefix}port");
    let mut others = all.iter();
    let port = match others.find(|other| other.name.eq_ignore_ascii_case(&port_name)) {
        Some(port) => port.value.parse().ok(),
        None => words_of(prefix).iter().find_map(|word| database_port(word)),
    };

    match port {
        Some(port) if !setting.value.contains(':') => one_host(format!("{}:{port}", setting.value)),
        _ => one_host(setting.value.to_owned()),
    }
}

/// The path in a `sqlite://` address, unless the database is in memory.
fn sqlite_file(address: &str) -> Option<&str> {
    let path = address.strip_prefix("sqlite://")?;
    if path.contains(":memory:") {
        return None;
    }

    // In `sqlite:///./data.db` the third slash only ends the empty host.
    if path.starts_with("/./") || path.starts_with("/~") {
        return path.strip_prefix('/');
    }
    Some(path)
}

/// The address as `reach` writes it, if it names exactly one host.
fn host_and_port(url: &Url) -> Option<String> {
    let database_port = database_port(url.scheme());

    let host = match url.host_str() {
        Some(host) => host,
        // A database's client takes a missing host for this machine.
        None if database_port.is_some() => "localhost",
        None => return None,
    };
    let pattern = match url.port().or(database_port) {
        Some(port) => format!("{host}:{port}"),
        None => host.to_owned(),
    };

    one_host(pattern)
}

fn one_host(pattern: String) -> Option<String> {
    if pattern.contains('*') || HostPattern::parse(&pattern).is_err() {
        return None;
    }
    Some(pattern)
}

/// The usual port of the database that has this name or scheme.
fn database_port(scheme: &str) -> Option<u16> {
    match scheme {
        "postgres" | "postgresql" | "pg" => Some(5432),
        "mysql" | "mariadb" => Some(3306),
        "sqlserver" | "mssql" => Some(1433),
        "mongodb" | "mongo" => Some(27017),
        "redis" | "rediss" => Some(6379),
        _ => None,
    }
}

fn dialect_of(scheme: &str) -> Option<&'static str> {
    match scheme {
        "postgres" | "postgresql" => Some("postgres"),
        "mysql" | "mariadb" => Some("mysql"),
        _ => None,
    }
}
