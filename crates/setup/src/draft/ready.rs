//! The ready maps. Each file holds a server's keys and rows, and a `[draft]` table that says how to fit them.

use std::collections::BTreeMap;

use byleave_wire::Catalog;
use serde::Deserialize;
use toml_edit::{DocumentMut, Table};

use super::ExpandedLaunch;

const MAPS: [&str; 12] = [
    include_str!("../../maps/dbhub.toml"),
    include_str!("../../maps/desktop-commander.toml"),
    include_str!("../../maps/fetch.toml"),
    include_str!("../../maps/filesystem.toml"),
    include_str!("../../maps/git.toml"),
    include_str!("../../maps/github.toml"),
    include_str!("../../maps/memory.toml"),
    include_str!("../../maps/playwright.toml"),
    include_str!("../../maps/postgres.toml"),
    include_str!("../../maps/slack.toml"),
    include_str!("../../maps/sqlite.toml"),
    include_str!("../../maps/time.toml"),
];

#[derive(Default)]
pub(super) struct Ready {
    pub keys: Table,
    pub rows: Table,
    pub recipe: Recipe,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Recipe {
    /// The names of its package, command, module and image.
    pub packages: Vec<String>,
    pub paths: Paths,
    /// Keys to add when the command line names no path.
    pub without_paths: BTreeMap<String, Vec<String>>,
    pub store: Option<Store>,
    /// Selectors that look as if they had a kind, and have none.
    pub plain: Vec<String>,
    pub notes: Vec<String>,
}

/// Where the scope's paths come from.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Paths {
    pub project: bool,
    pub project_if_none: bool,
    /// The server's arguments that are not options.
    pub operands: bool,
    /// Options whose value is a folder.
    pub options: Vec<String>,
    /// Options whose value is a file, of which the server needs the folder.
    pub beside: Vec<String>,
    /// Whether the server reads relative paths against the first one.
    pub first_is_base: bool,
}

/// A file of the server's own data.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Store {
    pub variable: String,
    /// Its place beneath `node_modules` when the variable is not set.
    pub in_package: String,
}

impl Ready {
    /// Goes by what is launched, since any server can borrow another's tool names.
    pub(super) fn recognise(launch: &ExpandedLaunch, catalog: &Catalog) -> Option<Self> {
        let lists_a_row = |ready: &Self| {
            catalog
                .tools
                .iter()
                .filter_map(|tool| tool.get_str("name"))
                .any(|name| ready.rows.contains_key(&name))
        };
        MAPS.into_iter()
            .filter_map(Self::parse)
            .find(|ready| ready.recipe.position(launch).is_some() && lists_a_row(ready))
    }

    fn parse(text: &str) -> Option<Self> {
        let mut keys = text.parse::<DocumentMut>().ok()?.into_table();
        let recipe = toml::from_str::<toml::Table>(text)
            .ok()?
            .remove("draft")?
            .try_into()
            .ok()?;
        keys.remove("draft");
        let rows = keys.remove("tools")?.into_table().ok()?;
        Some(Self { keys, rows, recipe })
    }
}

impl Recipe {
    /// Which word of the command line names the server.
    pub(super) fn position(&self, launch: &ExpandedLaunch) -> Option<usize> {
        launch.words().position(|word| {
            self.packages
                .iter()
                .any(|package| names(&word.replace('\\', "/"), package))
        })
    }
}

/// Whether a word is the package, with or without a version, or a path into it. A namesake under another's scope is not.
fn names(word: &str, package: &str) -> bool {
    word.match_indices(package).any(|(at, _)| {
        let (before, after) = (&word[..at], &word[at + package.len()..]);
        let in_folder = before
            .strip_suffix('/')
            .and_then(|path| path.rsplit('/').next());
        let starts = before.is_empty() || in_folder.is_some_and(|folder| !folder.starts_with('@'));
        let is_installed = before.ends_with("node_modules/") && after.starts_with('/');
        starts
            && (is_installed
                || matches!(after, "" | ".cmd" | ".exe")
                || after.starts_with(['@', '=', ':', '<', '>']))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_ready_map_parses() {
        assert_eq!(
            MAPS.into_iter().filter_map(Ready::parse).count(),
            MAPS.len()
        );
    }

    #[test]
    fn a_package_is_known_by_its_whole_name() {
        for word in [
            "mcp-server-git",
            "mcp-server-git==1.0",
            "mcp-server-git@latest",
            "/v/bin/mcp-server-git",
        ] {
            assert!(names(word, "mcp-server-git"), "{word}");
        }
        for word in [
            "mcp-server-github",
            "my-mcp-server-git",
            "@other/mcp-server-git",
            "/mcp-server-git/other.py",
        ] {
            assert!(!names(word, "mcp-server-git"), "{word}");
        }
        assert!(names(
            "/x/node_modules/@playwright/mcp/cli.js",
            "@playwright/mcp"
        ));
    }
}
