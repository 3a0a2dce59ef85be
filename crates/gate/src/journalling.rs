//! Which calls are journalled, and what the journal is told of them.

use std::fs;
use std::path::{Path, PathBuf};

use byleave_journal::{
    CallInfo, EDIT_TOOLS, Expected, Journal, JournalError, Limits, ToolCall, results_of_edit,
};
use byleave_policy::kinds::path::resolve;
use byleave_policy::settings::JournalSettings;
use byleave_policy::{BUILTIN, Connection, Dirs, Disk, Effect, Placement, Unjournalled};
use tokio::task::spawn_blocking;

use crate::authorized::Authorized;
use crate::judged::JudgedCall;
use crate::session::Session;

/// How a call's changes reach the journal.
#[derive(Clone, Copy, PartialEq)]
enum Journalled {
    /// Its result is worked out before the client runs it.
    EditTool,
    /// The sandbox reports each change.
    ContainedLine,
    /// Its paths are looked at before and after a local server runs it.
    ServerTool,
}

/// The journal in byleave's folder, with the map's limits.
pub fn open_journal(dirs: &Dirs, settings: &JournalSettings) -> Journal {
    let limits = Limits {
        age: settings.retention.0,
        bytes: settings.size.0,
    };
    Journal::open(&dirs.byleave_home, limits)
}

/// Makes a change ask if the journal could not hold it. Once approved, it runs unjournalled.
pub(crate) async fn ask_if_no_room(dirs: &Dirs, judged: &mut JudgedCall) {
    let Some(how) = judged.how_journalled() else {
        return;
    };

    // What a line does to a folder shows only when it runs.
    let deletes = how == Journalled::ServerTool && judged.deletes();
    let paths = judged.owned_changed_paths();
    let journal = judged.journal(dirs);

    match blocking(move || journal.has_room_for(&paths, deletes)).await {
        Ok(()) => {}
        Err(error) if error.is_full() => judged.ask_about_journal(Unjournalled::Full),
        Err(error) => {
            tracing::warn!("{error}");
            judged.ask_about_journal(Unjournalled::Failing);
        }
    }
}

impl JudgedCall {
    fn how_journalled(&self) -> Option<Journalled> {
        if !self.decision.changes_data() {
            return None;
        }
        if matches!(self.decision.placement, Placement::Contained { .. }) {
            return Some(Journalled::ContainedLine);
        }
        if self.call.server == BUILTIN {
            let is_edit = EDIT_TOOLS.contains(&self.call.name.as_str());
            return is_edit.then_some(Journalled::EditTool);
        }

        let server = self.view.policy().map().servers.get(&self.call.server)?;
        let is_local = matches!(server.connection, Connection::Command { .. });
        (is_local && !self.changed_paths().is_empty()).then_some(Journalled::ServerTool)
    }

    fn deletes(&self) -> bool {
        self.decision.effects.contains(&Effect::Delete)
    }

    fn owned_changed_paths(&self) -> Vec<PathBuf> {
        self.changed_paths()
            .into_iter()
            .map(PathBuf::from)
            .collect()
    }

    fn journal(&self, dirs: &Dirs) -> Journal {
        open_journal(dirs, &self.view.policy().map().settings.journal)
    }
}

impl<H> Authorized<H> {
    /// The journal, with the limits of the map that judged this call.
    pub fn journal(&self) -> Journal {
        self.judged().journal(self.dirs())
    }

    /// What the journal is told of this call. Its summary and scope are left empty.
    pub fn call_info(&self, session: &Session) -> CallInfo {
        let (identity, call) = (&self.judged().view.identity, self.judged().call());
        let real = |folder: &Path| fs::canonicalize(folder).unwrap_or_else(|_| folder.to_owned());

        let tool = if call.server == BUILTIN {
            call.name.clone()
        } else {
            format!("{}/{}", call.server, call.name)
        };

        CallInfo {
            call: self.id().0.to_string(),
            session: session.id.as_deref().unwrap_or_default().to_owned(),
            project: session.project.as_deref().map(real),
            person_id: identity.person_id.as_str().to_owned(),
            agent: identity.agent.clone().unwrap_or_default(),
            tool,
            ..CallInfo::default()
        }
    }

    fn is_journalled_as(&self, how: Journalled) -> bool {
        self.judged().unjournalled.is_none() && self.judged().how_journalled() == Some(how)
    }

    /// If this is an edit tool's call, keeps its files and notes how it will leave them.
    pub(crate) fn journal_edit(
        &self,
        session: &Session,
        facts: Disk,
    ) -> Option<impl Future<Output = Result<(), JournalError>> + use<H>> {
        if !self.is_journalled_as(Journalled::EditTool) {
            return None;
        }

        let (journal, info) = (self.journal(), self.call_info(session));
        let dirs = self.dirs().clone();
        let call = self.judged().call();
        let (tool, arguments) = (call.name.clone(), call.arguments.clone());
        let judged_paths = self.judged().owned_changed_paths();

        Some(blocking(move || {
            let mut results =
                results_of_edit(&tool, &arguments, &|path| real_path(path, &dirs, &facts));

            // The policy knows of more ways in which a client might read an odd path.
            for path in judged_paths.into_iter().filter(|path| !path.is_dir()) {
                results.entry(path).or_insert(Expected::File(Vec::new()));
            }

            let info = with_scope(info, results.keys(), &dirs.home);
            journal.begin(info).record_edit(results)
        }))
    }

    /// If this is a local server's call that changes files, keeps those files.
    pub fn journal_server_call(
        &self,
        session: &Session,
    ) -> Option<impl Future<Output = Result<ToolCall, JournalError>> + use<H>> {
        if !self.is_journalled_as(Journalled::ServerTool) {
            return None;
        }

        let (journal, info) = (self.journal(), self.call_info(session));
        let home = self.dirs().home.clone();
        let (paths, deletes) = (self.judged().owned_changed_paths(), self.judged().deletes());

        Some(blocking(move || {
            let info = with_scope(info, paths.iter(), &home);
            journal.begin(info).before_tool(&paths, deletes)
        }))
    }
}

/// Where a client's edit tool arrives from this path.
fn real_path(path: &Path, dirs: &Dirs, facts: &Disk) -> PathBuf {
    let absolute = match path.strip_prefix("~") {
        Ok(rest) => dirs.home.join(rest),
        Err(_) => dirs.cwd.join(path),
    };
    resolve(&absolute, facts).unwrap_or(absolute)
}

/// A tool's scope is its project, and for a path outside that, no more than the tool can change.
fn with_scope<'a>(
    mut info: CallInfo,
    paths: impl Iterator<Item = &'a PathBuf>,
    home: &Path,
) -> CallInfo {
    let project = info
        .project
        .as_deref()
        .filter(|project| !home.starts_with(project));

    for path in paths {
        let is_missing = |folder: &&Path| folder.symlink_metadata().is_err();
        let outermost_new = path.ancestors().take_while(is_missing).last();

        let root = project.filter(|project| path.starts_with(project));
        info.scope
            .push(root.or(outermost_new).unwrap_or(path).to_owned());
    }

    info.scope.dedup();
    info
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, JournalError> + Send + 'static,
) -> Result<T, JournalError> {
    spawn_blocking(work).await.map_err(std::io::Error::other)?
}
