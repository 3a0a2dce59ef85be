//! The map: what its files mean once those of all levels are put together.
//!
//! `file` has the files as they are typed, and `load` puts them together. A `Reader` turns one
//! file's tables into servers, rows, rules and roles, and notes each mistake on the way.

mod builtin;
mod connection;
mod data;
pub(crate) mod error;
pub(crate) mod file;
mod hook;
mod include;
mod load;
pub(crate) mod named_files;
mod narrow;
mod period;
mod project;
mod reader;
mod remembered;
mod roles;
mod row;
mod row_reader;
mod scope;
mod server;
mod server_reader;
pub(crate) mod source;
pub(crate) mod values;
mod words;
mod work;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use builtin::{BUILTIN, CONNECT};
pub use connection::Connection;
pub use error::{MapError, MapErrors};
pub use file::json_schema;
pub use hook::{Hook, HookAction};
pub(crate) use narrow::fewer_approvers;
pub use period::{Period, Rate};
pub use project::PROJECT;
pub(crate) use roles::{Role, RoleTable};
pub(crate) use row::{RelativeTo, Row};
pub(crate) use scope::{Scope, real_paths, with_real_paths};
pub use server::{MayRequest, Server};
pub use source::{Dirs, Level, Origin, Source};
pub use words::{Confirmation, Credential, Work};
pub(crate) use words::{Kind, ResultKind, SqlAccess};

use crate::project::ProjectFolder;
use crate::rules::{Condition, Rules};
use crate::settings::{JournalSettings, LogSettings, NotifySettings, OAuthSettings};
use crate::{ClientRules, Example, Verdict};

/// The servers, rules, roles and settings of all the map's files. [`Map::load`] makes one.
pub struct Map {
    /// Every server but [`BUILTIN`], by name.
    pub servers: BTreeMap<String, Arc<Server>>,
    /// The hooks of all files, starting with those of the highest.
    pub hooks: Vec<Hook>,
    pub approval: Approval,
    pub settings: Settings,
    /// What was written but has no effect, because its level may only narrow.
    pub ignored: Vec<MapError>,
    /// The `[[tests]]` of all files.
    pub examples: Vec<Example>,
    pub(crate) builtin: Arc<Server>,
    pub(crate) rules: Rules,
    /// Those of the calling client's own rules that are not among `rules`.
    pub(crate) client_rules: ClientRules,
    /// There is one for each file.
    pub(crate) role_tables: Vec<RoleTable>,
    pub(crate) dirs: Dirs,
    /// What `${project}` stands for, if the client has a project.
    pub(crate) project: Option<ProjectFolder>,
    /// The files that it was read from.
    pub(crate) sources: Vec<Source>,
    /// The folder whose remembered answers count: the project, or else the working folder.
    pub(crate) remembered_project: PathBuf,
    /// What is remembered for other projects, each as the rest of a sentence about the map.
    pub(crate) remembered_elsewhere: Vec<String>,
    /// byleave's folder and its map files.
    pub(crate) own_files: Vec<PathBuf>,
    /// The files that the map names and that later run or decide: scripts and included settings.
    pub(crate) named_files: Vec<PathBuf>,
}

/// The `[approval]` table: the limits on requests that wait for a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Approval {
    /// How long a call is held open for an answer.
    pub wait: Duration,
    /// How long a request may wait, and then how long its approval lasts.
    pub expires: Duration,
    /// How many requests of one agent may wait at a time.
    pub max_pending: usize,
}

/// The tables that configure byleave itself, and take no part in a verdict.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub oauth: OAuthSettings,
    pub notify: NotifySettings,
    pub log: LogSettings,
    pub journal: JournalSettings,
}

/// A file's position among the sources, where 0 is the highest file. A file with a greater rank
/// can only narrow what one with a lesser rank defines.
pub(crate) type Rank = usize;

impl Map {
    /// The server of this name, which may be [`BUILTIN`].
    pub fn server(&self, name: &str) -> Option<&Arc<Server>> {
        if name == BUILTIN {
            Some(&self.builtin)
        } else {
            self.servers.get(name)
        }
    }

    /// The servers that byleave connects to over MCP.
    pub fn proxied_servers(&self) -> impl Iterator<Item = &Arc<Server>> {
        self.servers.values().filter(|server| server.is_proxied())
    }

    /// Everyone whom some row names as its approver.
    pub fn approvers(&self) -> BTreeSet<String> {
        let approvers = self.all_rows().flat_map(|row| &row.approvers);
        approvers.cloned().collect()
    }

    /// Whether some role goes to the members of a group.
    pub fn gives_roles_to_groups(&self) -> bool {
        self.all_roles().any(|role| !role.groups.is_empty())
    }

    /// How many rules give this verdict.
    pub fn count_rules(&self, verdict: Verdict) -> usize {
        let rules = self.rules.iter();
        rules.filter(|rule| rule.verdict == verdict).count()
    }

    /// Every `when` of a rule, and every `effect_when` of a row.
    pub(crate) fn conditions(&self) -> impl Iterator<Item = &Condition> {
        let of_rules = self.rules.iter().filter_map(|rule| rule.when.as_ref());
        let of_rows = self
            .all_rows()
            .flat_map(|row| &row.effect_when)
            .map(|(_, condition)| condition.as_ref());

        of_rules.chain(of_rows)
    }

    /// Every server, and [`BUILTIN`] last.
    pub(crate) fn all_servers(&self) -> impl Iterator<Item = &Arc<Server>> {
        self.servers.values().chain([&self.builtin])
    }

    pub(crate) fn all_roles(&self) -> impl Iterator<Item = &Role> {
        let tables = self.role_tables.iter();
        tables.flat_map(|table| table.roles.values())
    }

    fn all_rows(&self) -> impl Iterator<Item = &Arc<Row>> {
        self.all_servers().flat_map(|server| server.rows.values())
    }
}

impl Default for Approval {
    fn default() -> Self {
        Self {
            wait: Duration::from_secs(45),
            expires: Duration::from_mins(10),
            max_pending: 50,
        }
    }
}
