//! The map: what its files mean once they are pooled.

mod builtin;
pub(crate) mod error;
pub(crate) mod file;
mod hook;
mod include;
mod load;
mod narrow;
mod reader;
mod roles;
mod row;
mod scope;
mod server;
pub(crate) mod source;
pub(crate) mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use builtin::BUILTIN;
pub use error::{MapError, MapErrors};
pub use file::{Confirmation, Credential, json_schema};
pub(crate) use file::{Kind, ResultKind, SqlAccess};
pub use hook::{Hook, HookAction};
pub(crate) use narrow::fewer_approvers;
pub(crate) use roles::{Role, RoleTable};
pub(crate) use row::{RelativeTo, Row};
pub(crate) use scope::{Scope, real_paths, with_real_paths};
pub use server::{Connection, MayRequest, Server};
pub use source::{Dirs, Level, Origin, Source};
pub use values::{Period, Rate};

use crate::Example;
use crate::rules::{Condition, Rules};
use crate::settings::{LogSettings, NotifySettings, OAuthSettings};

pub struct Map {
    /// The servers that are launched and listed, which [`BUILTIN`] is not.
    pub servers: BTreeMap<String, Arc<Server>>,
    pub hooks: Vec<Hook>,
    pub approval: Approval,
    pub settings: Settings,
    /// What has no effect because its level may only narrow.
    pub ignored: Vec<MapError>,
    /// The `[[tests]]` of all files.
    pub examples: Vec<Example>,
    pub(crate) builtin: Arc<Server>,
    pub(crate) rules: Rules,
    /// One for each file.
    pub(crate) role_tables: Vec<RoleTable>,
    pub(crate) dirs: Dirs,
    /// byleave's folder and its map files.
    pub(crate) own_files: Vec<PathBuf>,
    /// What the map names that later runs or decides: scripts, and included settings.
    pub(crate) named_files: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Approval {
    pub wait: Duration,
    pub expires: Duration,
    /// For each agent.
    pub max_pending: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub oauth: OAuthSettings,
    pub notify: NotifySettings,
    pub log: LogSettings,
}

/// A file's place among the sources. A file with a greater rank only narrows what one with a lesser rank defines.
pub(crate) type Rank = usize;

impl Map {
    /// Everyone whom a row names as its approver.
    pub fn approvers(&self) -> BTreeSet<String> {
        self.all_servers()
            .flat_map(|server| server.rows.values())
            .flat_map(|row| row.approvers.clone())
            .collect()
    }

    pub fn count_rules(&self, verdict: crate::Verdict) -> usize {
        self.rules
            .iter()
            .filter(|rule| rule.verdict == verdict)
            .count()
    }

    /// Every `when` of a rule and `effect_when` of a row.
    pub(crate) fn conditions(&self) -> impl Iterator<Item = &Condition> {
        let of_rules = self.rules.iter().filter_map(|rule| rule.when.as_ref());
        let of_rows = self
            .all_servers()
            .flat_map(|server| server.rows.values())
            .flat_map(|row| &row.effect_when)
            .map(|(_, condition)| condition.as_ref());

        of_rules.chain(of_rows)
    }

    /// The servers that byleave connects to over MCP.
    pub fn proxied_servers(&self) -> impl Iterator<Item = &Arc<Server>> {
        self.servers.values().filter(|server| server.is_proxied())
    }

    /// The server of this name, which may be [`BUILTIN`].
    pub fn server(&self, name: &str) -> Option<&Arc<Server>> {
        if name == BUILTIN {
            Some(&self.builtin)
        } else {
            self.servers.get(name)
        }
    }

    pub(crate) fn all_servers(&self) -> impl Iterator<Item = &Arc<Server>> {
        self.servers.values().chain([&self.builtin])
    }
}

impl Default for Approval {
    fn default() -> Self {
        Self {
            wait: Duration::from_secs(45),
            expires: Duration::from_secs(600),
            max_pending: 50,
        }
    }
}
