//! The services and databases that a server is given by address.

use std::path::PathBuf;

use byleave_policy::kinds::sql::Database;
use byleave_policy::kinds::url::HostPattern;
use toml_edit::value;
use url::Url;

use super::launch::folder_of;
use super::scope::Kinds;
use super::{Draft, ExpandedLaunch};

/// Lets the server reach each address in its arguments and variables, and sets the SQL dialect that
/// the first database implies, or `other` if any is unknown to byleave.
///
/// Returns the folders of SQLite databases, which it must write.
pub(super) fn add_to(draft: &mut Draft, launch: &ExpandedLaunch, kinds: &Kinds) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    let mut dialect = None;

    for text in candidates(launch) {
        if Database::is_other_named_in(text) {
            dialect = Some("other");
        }

        if let Some(file) = sqlite_file(text) {
            if let Some(folder) = folder_of(&launch.resolve(file)) {
                folders.push(folder);
            }
            dialect = dialect.or(Some("sqlite"));
        } else if let Ok(url) = Url::parse(text)
            && url.has_authority()
        {
            if let Some(host) = host_and_port(&url) {
                draft.add_reach(host);
            }
            dialect = dialect.or(dialect_of(url.scheme()));
        }
    }

    if kinds.contains("sql")
        && let Some(dialect) = dialect
    {
        draft.table.entry("dialect").or_insert(value(dialect));
    }

    folders
}

/// The values that may be addresses. A proxy is left out, since through it any host is in reach.
fn candidates<'a>(launch: &'a ExpandedLaunch) -> Vec<&'a str> {
    let mut values: Vec<_> = launch.argument_values().collect();

    for (name, value) in launch.env {
        if !name.to_ascii_lowercase().ends_with("_proxy") {
            values.push(value);
        }
    }

    values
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

    if pattern.contains('*') || HostPattern::parse(&pattern).is_err() {
        return None;
    }
    Some(pattern)
}

/// The usual port of the database that has this scheme.
fn database_port(scheme: &str) -> Option<u16> {
    match scheme {
        "postgres" | "postgresql" => Some(5432),
        "mysql" | "mariadb" => Some(3306),
        "sqlserver" => Some(1433),
        "mongodb" => Some(27017),
        "redis" => Some(6379),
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
