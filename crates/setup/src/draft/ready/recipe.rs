//! A ready map's `[draft]` table: how to recognise the server, and how to fit its map to a launch.

use std::collections::BTreeMap;

use serde::Deserialize;
use url::Url;

use super::invocation::{Invocation, Target, program_name};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(in crate::draft) struct Recipe {
    pub npm: Vec<String>,
    /// In lower case, with `-` for each `_` and `.`.
    pub pypi: Vec<String>,
    /// Git repositories, as `HOST/PATH`.
    pub repositories: Vec<String>,
    /// What `python -m` runs.
    pub modules: Vec<String>,
    pub images: Vec<String>,
    /// Addresses, each of which also covers the paths beneath it.
    pub urls: Vec<String>,
    /// Installed programs, each with any arguments that must come first.
    pub programs: Vec<String>,

    pub paths: PathSources,
    /// Keys to add when the command line names no path.
    pub without_paths: BTreeMap<String, Vec<String>>,
    /// The hosts that the server connects to when its launch names none.
    pub default_reach: Vec<String>,
    #[serde(rename = "store")]
    pub data_file: Option<DataFile>,
    pub unconfined: Option<Unconfined>,
    /// Arguments that name a collection, in each tool that requires one of them.
    pub collections: Vec<String>,
    /// Selectors that look as if they had a kind, and have none.
    pub plain: Vec<String>,
    /// Sentences for the person who reviews the draft.
    pub notes: Vec<String>,
}

/// Where the scope's paths come from.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(in crate::draft) struct PathSources {
    /// Whether the project is always in scope.
    pub project: bool,
    /// Whether the project is in scope when the command line names no path.
    pub project_if_none: bool,
    /// Whether the server's arguments that are not options are folders.
    pub operands: bool,
    /// Options and variables whose value is a folder.
    pub options: Vec<String>,
    /// Options and variables whose value is a file, of which the server needs the folder.
    pub beside: Vec<String>,
    /// Whether the server reads relative paths against the first one.
    pub first_is_base: bool,
}

/// The file in which a server saves its own data.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::draft) struct DataFile {
    /// The environment variable that names the file.
    pub variable: String,
    /// Its place beneath `node_modules` when the variable is not set.
    pub in_package: String,
}

/// Why a server cannot work in the sandbox.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::draft) struct Unconfined {
    /// A clause that completes "It runs outside the sandbox, because".
    pub because: String,
    /// Options, with any of which it can work there after all.
    #[serde(default)]
    pub unless: Vec<String>,
}

impl Recipe {
    /// Whether this is the recipe of the server that is run.
    pub(super) fn describes(&self, invocation: &Invocation) -> bool {
        match &invocation.target {
            Target::Npm(name) => self.npm.contains(name),
            Target::Pypi(name) => self.pypi.contains(name),
            Target::Repository(name) => self.repositories.contains(name),
            Target::PythonModule(name) => self.modules.contains(name),
            Target::Image(name) => self.images.contains(name),
            Target::Url(url) => self.urls.iter().any(|known| is_beneath(url, known)),
            Target::Program(name) => {
                let mut commands = self.programs.iter();
                commands.any(|command| starts_as(name, &invocation.arguments, command))
            }
        }
    }
}

/// Whether the address has the known one's scheme, host and port, and a path at or beneath its.
fn is_beneath(url: &Url, known: &str) -> bool {
    let Ok(known) = Url::parse(known) else {
        return false;
    };

    let rest = url.path().strip_prefix(known.path().trim_end_matches('/'));
    let is_within = rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    url.origin() == known.origin() && is_within
}

/// Whether a command line starts with the words of `command`. Any of them may be a path.
fn starts_as(program: &str, arguments: &[String], command: &str) -> bool {
    let names = arguments.iter().map(|word| program_name(word));
    let mut written = std::iter::once(program).chain(names);

    command.split(' ').all(|word| written.next() == Some(word))
}
