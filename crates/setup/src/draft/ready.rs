//! The ready maps of well-known servers. Each file holds a server's keys and rows, and a `[draft]`
//! table that says how to fit them to one launch.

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

/// The map of one well-known server.
#[derive(Default)]
pub(super) struct ReadyMap {
    /// The keys of the server's table, apart from its rows.
    pub keys: Table,
    pub rows: Table,
    pub recipe: Recipe,
}

/// The `[draft]` table: how to recognise the server, and how to fit its map to a launch.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Recipe {
    /// The names of its package, command, module and image.
    pub packages: Vec<String>,
    pub paths: PathSources,
    /// Keys to add when the command line names no path.
    pub without_paths: BTreeMap<String, Vec<String>>,
    #[serde(rename = "store")]
    pub data_file: Option<DataFile>,
    /// Selectors that look as if they had a kind, and have none.
    pub plain: Vec<String>,
    /// Sentences for the person who reviews the draft.
    pub notes: Vec<String>,
}

/// Where the scope's paths come from.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PathSources {
    /// Whether the project is always in scope.
    pub project: bool,
    /// Whether the project is in scope when the command line names no path.
    pub project_if_none: bool,
    /// Whether the server's arguments that are not options are folders.
    pub operands: bool,
    /// Options whose value is a folder.
    pub options: Vec<String>,
    /// Options whose value is a file, of which the server needs the folder.
    pub beside: Vec<String>,
    /// Whether the server reads relative paths against the first one.
    pub first_is_base: bool,
}

/// The file in which a server saves its own data.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DataFile {
    /// The environment variable that names the file.
    pub variable: String,
    /// Its place beneath `node_modules` when the variable is not set.
    pub in_package: String,
}

impl ReadyMap {
    /// Finds the server's ready map by what is launched, since any server can borrow another's tool
    /// names. The map must also know at least one of its tools.
    pub(super) fn recognise(launch: &ExpandedLaunch, catalog: &Catalog) -> Option<Self> {
        MAPS.into_iter().filter_map(Self::parse).find(|map| {
            let is_launched = map.recipe.package_position(launch).is_some();
            is_launched && map.knows_a_tool_of(catalog)
        })
    }

    fn knows_a_tool_of(&self, catalog: &Catalog) -> bool {
        let mut names = catalog.tools.iter().filter_map(|tool| tool.get_str("name"));
        names.any(|name| self.rows.contains_key(&name))
    }

    /// A test checks that this succeeds for every ready map.
    fn parse(text: &str) -> Option<Self> {
        let mut plain_table: toml::Table = toml::from_str(text).ok()?;
        let recipe = plain_table.remove("draft")?.try_into().ok()?;

        // The keys and rows come from the other parser, which keeps their comments.
        let mut keys = text.parse::<DocumentMut>().ok()?.into_table();
        keys.remove("draft");
        let rows = keys.remove("tools")?.into_table().ok()?;

        Some(Self { keys, rows, recipe })
    }
}

impl Recipe {
    /// The position of the word that names this server in the command line, if one does.
    pub(super) fn package_position(&self, launch: &ExpandedLaunch) -> Option<usize> {
        launch.words().position(|word| {
            let word = word.replace('\\', "/");
            let mut packages = self.packages.iter();
            packages.any(|package| names_package(&word, package))
        })
    }
}

/// Whether a word is the package, with or without a version, or a path to it or into it.
fn names_package(word: &str, package: &str) -> bool {
    word.match_indices(package).any(|(start, _)| {
        let before = &word[..start];
        let after = &word[start + package.len()..];

        let is_whole_name =
            matches!(after, "" | ".cmd" | ".exe") || after.starts_with(['@', '=', ':', '<', '>']);
        let is_inside_package = before.ends_with("node_modules/") && after.starts_with('/');

        can_precede_package(before) && (is_whole_name || is_inside_package)
    })
}

/// A package's name starts the word or follows a folder. After a scope such as `@other/`, it names
/// someone else's package.
fn can_precede_package(before: &str) -> bool {
    let Some(path) = before.strip_suffix('/') else {
        return before.is_empty();
    };

    let folder = path.rsplit('/').next().unwrap_or(path);
    !folder.starts_with('@')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_ready_map_parses() {
        for text in MAPS {
            assert!(ReadyMap::parse(text).is_some(), "{text}");
        }
    }

    #[test]
    fn a_package_is_known_by_its_whole_name() {
        for word in [
            "mcp-server-git",
            "mcp-server-git==1.0",
            "mcp-server-git@latest",
            "/v/bin/mcp-server-git",
        ] {
            assert!(names_package(word, "mcp-server-git"), "{word}");
        }

        for word in [
            "mcp-server-github",
            "my-mcp-server-git",
            "@other/mcp-server-git",
            "/mcp-server-git/other.py",
        ] {
            assert!(!names_package(word, "mcp-server-git"), "{word}");
        }

        let script = "/x/node_modules/@playwright/mcp/cli.js";
        assert!(names_package(script, "@playwright/mcp"));
    }
}
