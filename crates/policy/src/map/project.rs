//! `${project}` in a scope or a launch.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf, is_separator};

use super::file::{ScopeFile, ServerFile};
use super::reader::Reader;
use super::values::Spanned;
use super::{Dirs, Level, Source};
use crate::kinds::path::lexical;
use crate::project::ProjectFolder;

/// How a map writes the project of the client that is calling.
pub const PROJECT: &str = "${project}";

/// What a launch gets where there is no project. The server then serves no client, but `apply` must
/// still start it to read its tools. Every sandbox shows this folder, and only for reading.
const STAND_IN: &str = "/usr/share";

/// The folder of the innermost project file, or else the working folder. Neither counts if it is
/// the home folder or above it.
pub(super) fn folder(sources: &[&Source], dirs: &Dirs) -> Option<ProjectFolder> {
    let mut files = sources.iter();
    let innermost = files.rfind(|source| source.level == Level::Project);

    let mut candidates = Vec::from_iter(innermost.map(|source| source.folder()));
    candidates.push(&dirs.cwd);

    let mut candidates = candidates.into_iter().map(lexical);
    let folder = candidates.find(|folder| !dirs.home.starts_with(folder))?;
    Some(ProjectFolder {
        folder,
        home: dirs.home.clone(),
    })
}

impl Reader<'_> {
    /// A part of a launch, with the project's folder in the place of each `${project}`.
    pub(super) fn with_project(&self, text: &str) -> String {
        let folder = self.project_for_launch().unwrap_or(STAND_IN);
        text.replace(PROJECT, folder)
    }

    /// `${secret:…}` is filled in later, so a folder with such a name must not get into a launch.
    pub(super) fn project_for_launch(&self) -> Option<&str> {
        let folder = self.project.as_ref()?.folder.to_str()?;
        (!folder.contains("${")).then_some(folder)
    }

    /// The entry of a scope that has `rest` after `${project}`. Without a project it names nothing.
    pub(super) fn path_in_project(&self, entry: &Spanned<String>, rest: &str) -> Option<PathBuf> {
        let inside = Path::new(rest.trim_start_matches(is_separator));
        let climbs = inside.components().any(|part| part == Component::ParentDir);
        let runs_on = !rest.is_empty() && !rest.starts_with(is_separator);

        if climbs || runs_on {
            let cause = format!("`{}` is not inside the project", entry.value);
            self.error(entry, cause, "write `${project}` or `${project}/folder`");
            return None;
        }

        let project = self.project.as_ref()?;
        Some(lexical(&project.folder.join(inside)))
    }
}

impl ServerFile {
    /// Whether its launch, its `reads` or any of its scopes is written with `${project}`.
    pub(super) fn names_project(&self) -> bool {
        let of_rows = self.tools.values().flat_map(|row| &row.value.scope);
        let mut scopes = self.scope.iter().chain(of_rows);
        let mut reads = self.reads.iter().flatten();

        self.launches_in_project()
            || scopes.any(|scope| scope.value.names_project())
            || reads.any(|path| path.value.contains(PROJECT))
    }

    /// Whether its launch is written with `${project}`.
    pub(super) fn launches_in_project(&self) -> bool {
        let words = self.args.iter().flatten();
        let variables = self.env.iter().flat_map(BTreeMap::values);
        let mut launch = words.chain(variables).chain(&self.command).chain(&self.cwd);

        launch.any(|text| text.contains(PROJECT))
    }
}

impl ScopeFile {
    pub(super) fn names_project(&self) -> bool {
        let mut paths = self.paths.iter().flatten();
        paths.any(|path| path.value.contains(PROJECT))
    }
}
