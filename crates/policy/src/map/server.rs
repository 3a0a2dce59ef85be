//! A server of the map.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::words::ClientFeature;
use super::{Confirmation, Connection, Credential, Level, Origin, Rank, Row, Scope, Work};
use crate::kinds::sql::Database;
use crate::project::Project;
use crate::text::joined;
use crate::{Facts, Verdict};

/// A tool with one of these words in its name probably drives a browser or a desktop.
const SCREEN_WORDS: [&str; 9] = [
    "browser",
    "puppeteer",
    "playwright",
    "click",
    "mouse",
    "keyboard",
    "computer",
    "navigate",
    "screenshot",
];

/// A `[servers.NAME]` table, with its defaults filled in and lower levels' narrowing applied.
#[derive(Clone)]
pub struct Server {
    pub name: String,
    /// The level of the file that defines it.
    pub level: Level,
    /// Where that file defines it.
    pub origin: Origin,
    /// Who runs its tools, and how they are reached.
    pub connection: Connection,
    /// Whether the kernel confines it, if it is a command.
    pub sandbox: bool,
    /// The hosts that the server itself needs.
    pub reach: Vec<String>,
    /// The folders and files that the server itself may read, beside its scope.
    pub reads: Vec<PathBuf>,
    /// The patterns of the commands that leave the sandbox unasked. Only `builtin` has any.
    pub unconfined: Vec<String>,
    pub may_request: MayRequest,
    pub confirmation: Confirmation,
    /// Whose credential it holds, if the map says.
    pub credential: Option<Credential>,
    pub(crate) rank: Rank,
    /// The `work` of its own file, and each stricter one of a lower level. A call is judged under
    /// every one, so that a lower level's `ask` takes no line out of the sandbox.
    pub(crate) works: Vec<Work>,
    /// Whether its launch or a scope of it is written with `${project}`.
    pub names_project: bool,
    /// Whether its launch needs a project, and the client has none.
    pub(crate) lacks_project: bool,
    /// Its own scope, and then those of lower levels.
    pub(crate) scopes: Vec<Arc<Scope>>,
    /// The collections that nobody sees.
    pub(crate) hidden: Vec<String>,
    /// A list of patterns from each level. An exposed resource fits one pattern of every list.
    pub(crate) resources: Vec<Vec<String>>,
    /// The same as `resources`, for prompts.
    pub(crate) prompts: Vec<Vec<String>>,
    pub(crate) dialect: Option<Database>,
    pub(crate) rows: BTreeMap<String, Arc<Row>>,
    pub(super) drives_screen: bool,
    pub(super) paths: Vec<PathBuf>,
    pub(super) hosts: Vec<String>,
}

/// What a server may ask of the client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MayRequest {
    pub sampling: bool,
    pub elicitation: bool,
    pub roots: bool,
}

impl Server {
    /// Whether byleave connects to it over MCP, and so launches, pins and lists it.
    pub fn is_proxied(&self) -> bool {
        matches!(
            self.connection,
            Connection::Command { .. } | Connection::Url { .. }
        )
    }

    /// Whether the client runs these tools itself, under its own names for them.
    pub fn is_run_by_client(&self) -> bool {
        matches!(self.connection, Connection::Client)
    }

    /// Whether byleave starts it as a process, and leaves that process outside the sandbox.
    pub fn is_launched_unconfined(&self) -> bool {
        matches!(self.connection, Connection::Command { .. }) && !self.sandbox
    }

    /// All that its arguments may reach on disk: its own `paths`, or those of its rows when it has
    /// none.
    pub fn scope_paths(&self) -> &[PathBuf] {
        &self.paths
    }

    /// As [`scope_paths`](Self::scope_paths), with the worktrees that `${project}` takes in now.
    pub fn scope_roots(&self, facts: &dyn Facts) -> Vec<PathBuf> {
        let mut scopes = self.rows.values().flat_map(|row| &row.scopes);
        let mut roots = self.paths.clone();

        if let Some(project) = scopes.find_map(|scope| scope.project.as_ref())
            && roots.contains(&project.folder)
        {
            roots.extend(Project::find(project, facts).other_worktrees);
        }
        roots
    }

    /// How a client's own tools are governed: the strictest `work` of any level.
    pub fn work(&self) -> Work {
        self.works.iter().copied().max().unwrap_or_default()
    }

    /// All the hosts that its arguments may name: its own `hosts`, or those of its rows when it has
    /// none.
    pub fn scope_hosts(&self) -> Vec<String> {
        self.hosts.clone()
    }

    /// Whether a person may approve a call to a host that the scope does not list.
    pub fn asks_outside_hosts(&self) -> bool {
        let mut scopes = self.rows.values().flat_map(|row| &row.scopes);
        scopes.any(|scope| scope.hosts.is_some() && scope.outside == Verdict::Ask)
    }

    /// Its scopes, for a person to read.
    pub fn scope_in_words(&self) -> String {
        if self.scopes.is_empty() {
            "none".into()
        } else {
            joined(&self.scopes, ", narrowed to ")
        }
    }

    /// Whose credential it holds, for a person to read.
    pub fn credential_in_words(&self) -> String {
        match self.credential {
            Some(credential) => credential.to_string(),
            None => "not stated".into(),
        }
    }

    /// Whether one of its usable tools can do more than read.
    pub fn changes_data(&self) -> bool {
        self.usable_rows().any(Row::may_change_data)
    }

    /// Whether an agent could use it to click on an approval.
    pub fn drives_screen(&self) -> bool {
        let is_screen_word = |word: &str| {
            SCREEN_WORDS
                .iter()
                .any(|known| word.eq_ignore_ascii_case(known))
        };
        let mut words = self
            .row_names()
            .flat_map(|name| name.split(['_', '-', '.']));

        self.drives_screen || words.any(is_screen_word)
    }

    /// Whether every level exposes some of its resources.
    pub fn exposes_resources(&self) -> bool {
        self.resources.iter().all(|patterns| !patterns.is_empty())
    }

    /// Whether every level exposes some of its prompts.
    pub fn exposes_prompts(&self) -> bool {
        self.prompts.iter().all(|patterns| !patterns.is_empty())
    }

    /// The grants that its rows can need, each as `server:name`.
    pub fn capabilities(&self) -> BTreeSet<String> {
        self.usable_rows()
            .flat_map(|row| row.capabilities(&self.name))
            .collect()
    }

    /// The names of the tools that have a row.
    pub fn row_names(&self) -> impl Iterator<Item = &str> {
        self.rows.keys().map(String::as_str)
    }

    /// Whether an agent must be paired with it and hold grants on it. A client has its own tools
    /// whatever byleave grants.
    pub(crate) fn needs_pairing(&self) -> bool {
        !self.is_run_by_client()
    }

    /// Whether its results pass through byleave, which masks the secrets in them.
    pub(crate) fn has_masked_results(&self) -> bool {
        !self.is_run_by_client()
    }

    fn usable_rows(&self) -> impl Iterator<Item = &Row> {
        let rows = self.rows.values().map(Arc::as_ref);
        rows.filter(|row| !row.is_denied())
    }
}

/// Leaves out the connection, which may hold a secret.
impl fmt::Debug for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Server")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

impl MayRequest {
    pub(crate) const EVERYTHING: Self = Self {
        sampling: true,
        elicitation: true,
        roots: true,
    };

    pub(crate) const NOTHING: Self = Self {
        sampling: false,
        elicitation: false,
        roots: false,
    };

    pub(super) fn of(features: &[ClientFeature]) -> Self {
        Self {
            sampling: features.contains(&ClientFeature::Sampling),
            elicitation: features.contains(&ClientFeature::Elicitation),
            roots: features.contains(&ClientFeature::Roots),
        }
    }

    /// What both permit.
    pub(crate) fn intersection(self, other: Self) -> Self {
        Self {
            sampling: self.sampling && other.sampling,
            elicitation: self.elicitation && other.elicitation,
            roots: self.roots && other.roots,
        }
    }
}
