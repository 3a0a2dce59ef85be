//! Where a call runs, and all that a contained command may use.

mod credentials;
mod placement;
pub mod places;
mod remembered;
mod surroundings;

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::placement::{Opened, Placement};
pub(crate) use self::surroundings::{Surroundings, credential_paths};
use crate::judge::CachedFacts;
use crate::kinds::path::add_new;
use crate::layer::Layer;
use crate::map::{Kind, Row, with_real_paths};
use crate::project::Project;
use crate::temporary::{TemporaryFiles, Viewer};
use crate::{BUILTIN, CONNECT, Caller, Facts, FileRules, Policy, Server, Verdict};

/// What one contained command may use, besides the [`places`] that every one may read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Containment {
    /// The folders and files that it may change. Their links are resolved, and some may be missing.
    pub write: Vec<PathBuf>,
    /// Those that it may only read. One of these may hold one of `write`.
    pub read: Vec<PathBuf>,
    /// The real folder that it sees as `/tmp`. [`make_temporary_folder`] makes it.
    ///
    /// [`make_temporary_folder`]: crate::make_temporary_folder
    pub temporary: PathBuf,
    /// The patterns of the hosts to which it may connect at once. Any other is a call of
    /// [`CONNECT`].
    pub hosts: Vec<String>,
    /// byleave's own files.
    pub never: Vec<PathBuf>,
    pub files: FileRules,
}

impl Policy {
    /// The sandbox for a line that was placed in it with `opened`. It fails if Git's settings cannot
    /// be read, as it is then unknown where the hooks are.
    pub fn containment(
        &self,
        caller: &Caller,
        opened: &Opened,
        facts: &dyn Facts,
    ) -> io::Result<Containment> {
        let facts = &CachedFacts::new(facts);
        let builtin = &self.map().builtin;
        let project = self.applied.project_of(builtin, facts);

        let mut write = self.applied.shell_roots(&project, facts);
        for layer in &self.edits {
            let edited = layer.project_of(&layer.map.builtin, facts);
            write = common_roots(&write, &layer.shell_roots(&edited, facts));
        }

        let surroundings = Surroundings::new(self.map(), facts);
        let mut read = surroundings.client_folders_of_project();
        read.extend_from_slice(&opened.read);

        // Git takes a file that it cannot see for a deleted one, and would commit that.
        if project.is_within(&write) {
            read.extend(project.top.clone());
            write.extend(project.git_folder.clone());
        }

        let remembered = self.remembered_folders(facts);
        read.extend(remembered.read);
        write.extend(remembered.write);

        write.extend_from_slice(&opened.write);
        let files = FileRules::build(
            self.layers(),
            caller,
            builtin,
            write.clone(),
            &project,
            facts,
        )?;

        if caller.narrowing.readonly {
            read.append(&mut write);
        }
        let write = outermost(write);
        read.retain(|path| !write.iter().any(|root| path.starts_with(root)));

        let own_files = self.layers().flat_map(|layer| &layer.map.own_files);
        Ok(Containment {
            write,
            read: outermost(read),
            temporary: self.temporary_folder(facts),
            hosts: self.hosts_reached_at_once(caller),
            never: outermost(with_real_paths(own_files, facts)),
            files: files.opening(opened),
        })
    }

    /// The real folder that this project's contained commands see as `/tmp`.
    pub fn temporary_folder(&self, facts: &dyn Facts) -> PathBuf {
        TemporaryFiles::new(self.map(), Viewer::Client, facts).folder
    }

    /// The `reach` that every layer has. It is empty if anything else could speak against one of
    /// those hosts, so that each connection is judged.
    fn hosts_reached_at_once(&self, caller: &Caller) -> Vec<String> {
        let mut hosts = self.map().builtin.reach.clone();

        for layer in self.layers() {
            let Ok(connect) = layer.visible_tool(caller, BUILTIN, CONNECT) else {
                return Vec::new();
            };

            let mut rules = connect.rules(&layer.map).iter();
            let has_rule = rules.any(|bound| bound.rule.restricts());
            let has_hook = !connect.hooks(&layer.map).is_empty();
            if has_rule || has_hook || connect.row.has_mode(Verdict::Ask) {
                return Vec::new();
            }

            hosts.retain(|host| layer.map.builtin.reach.contains(host));
        }
        hosts
    }
}

impl Layer {
    /// The project as it is on disk now. It is empty unless a scope of the server takes it in.
    pub(crate) fn project_of(&self, server: &Server, facts: &dyn Facts) -> Project {
        if !server.names_project && !server.is_run_by_client() {
            return Project::default();
        }

        let mut scopes = server.rows.values().flat_map(|row| &row.scopes);
        match scopes.find_map(|scope| scope.project.as_ref()) {
            Some(project) => Project::find(project, facts),
            None => Project::default(),
        }
    }

    /// The folders that are inside every scope of a client's shell.
    pub(crate) fn shell_roots(&self, project: &Project, facts: &dyn Facts) -> Vec<PathBuf> {
        let rows = self.map.builtin.rows.values();
        let shells = rows.filter(|row| row.has(Kind::Shell));

        shells
            .map(|row| row.roots(project, facts))
            .reduce(|common, roots| common_roots(&common, &roots))
            .unwrap_or_default()
    }
}

impl Row {
    /// The folders that are inside every one of its scopes.
    pub(crate) fn roots(&self, project: &Project, facts: &dyn Facts) -> Vec<PathBuf> {
        let scopes = self.scopes.iter();

        scopes
            .filter_map(|scope| scope.roots(project, facts))
            .reduce(|common, roots| common_roots(&common, &roots))
            .unwrap_or_default()
    }
}

/// The folders that are inside one of `these` and also inside one of `those`.
fn common_roots(these: &[PathBuf], those: &[PathBuf]) -> Vec<PathBuf> {
    let mut common = Vec::new();

    for one in these {
        for other in those {
            if one.starts_with(other) {
                add_new(&mut common, one.clone());
            } else if other.starts_with(one) {
                add_new(&mut common, other.clone());
            }
        }
    }
    common
}

/// Leaves out each path that is inside another, and keeps the order of the rest.
fn outermost(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut kept = Vec::new();

    for path in &paths {
        let is_inside = |other: &PathBuf| other != path && path.starts_with(other);
        if !paths.iter().any(is_inside) {
            add_new(&mut kept, path.clone());
        }
    }
    kept
}
