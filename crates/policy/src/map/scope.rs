//! The bounds of a server's or a row's arguments.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file::ScopeFile;
use super::reader::Reader;
use super::values::Spanned;
use super::words::{Kind, Outside, SqlAccess};
use super::{Origin, PROJECT};
use crate::Verdict;
use crate::kinds::url::HostPattern;
use crate::kinds::{Facts, InvalidPattern, path, recipient};
use crate::project::{Project, ProjectFolder};

/// One `scope` table. A key that is `None` bounds nothing here, though another scope of the same
/// row may have it.
#[derive(Clone, Debug)]
pub(crate) struct Scope {
    pub paths: Option<Vec<PathBuf>>,
    /// The project, if `${project}` put its folder among the `paths`.
    pub project: Option<ProjectFolder>,
    /// Whether it is written with `${project}`, also where there is no project.
    pub names_project: bool,
    /// Each pattern comes with the text that it was read from.
    pub hosts: Option<Vec<(String, HostPattern)>>,
    pub sql: Option<SqlAccess>,
    pub tables: Option<Vec<String>>,
    /// Each pattern comes with the text that it was read from.
    pub recipients: Option<Vec<(String, recipient::Pattern)>>,
    pub collections: Option<Vec<String>>,
    /// The verdict on a call that is outside it.
    pub outside: Verdict,
    /// Whether a path that an allow rule names counts as inside, as it does in the clients
    /// themselves for their built-in tools.
    pub extends_to_allowed_paths: bool,
    pub origin: Origin,
}

impl Scope {
    /// Whether it has the key by which arguments of this kind are judged.
    pub fn bounds(&self, kind: Kind) -> bool {
        match kind {
            Kind::Path | Kind::Tree | Kind::Shell => self.paths.is_some(),
            Kind::Url => self.hosts.is_some(),
            Kind::Sql => self.sql.is_some(),
            Kind::Recipient => self.recipients.is_some(),
            Kind::Collection => self.collections.is_some(),
            Kind::Owner | Kind::Word => false,
        }
    }

    /// Where its `paths` lead now, with the worktrees that `${project}` takes in.
    pub fn roots(&self, project: &Project, facts: &dyn Facts) -> Option<Vec<PathBuf>> {
        let mut roots = Vec::new();

        for path in self.paths.as_ref()? {
            if self.project.as_ref().is_some_and(|own| own.folder == *path) {
                roots.extend(project.worktrees().cloned());
            } else {
                roots.extend(real_paths(path, facts));
            }
        }
        Some(roots)
    }

    /// Its `hosts`, as they were written.
    pub fn host_texts(&self) -> Option<Vec<String>> {
        self.hosts.as_deref().map(written_texts)
    }

    /// The keys that it has, each with its entries as a person would write them.
    pub fn entries(&self) -> Vec<(&'static str, Vec<String>)> {
        let as_texts = |paths: &Vec<PathBuf>| {
            let displayed = paths.iter().map(|path| path.display().to_string());
            displayed.collect()
        };
        let keys = [
            ("paths", self.paths.as_ref().map(as_texts)),
            ("hosts", self.host_texts()),
            ("sql", self.sql.map(|access| vec![access.to_string()])),
            ("tables", self.tables.clone()),
            ("recipients", self.recipients.as_deref().map(written_texts)),
            ("collections", self.collections.clone()),
        ];

        keys.into_iter()
            .filter_map(|(key, entries)| Some((key, entries?)))
            .collect()
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();

        for (key, entries) in self.entries() {
            if entries.is_empty() {
                parts.push(format!("{key}: none"));
            } else {
                parts.push(format!("{key}: {}", entries.join(", ")));
            }
        }
        if self.outside == Verdict::Ask {
            parts.push("outside: ask".into());
        }

        formatter.write_str(&parts.join("; "))
    }
}

fn written_texts<T>(patterns: &[(String, T)]) -> Vec<String> {
    patterns.iter().map(|(text, _)| text.clone()).collect()
}

/// Where a path of the map leads now. A path that cannot be followed leads nowhere.
///
/// There may be several answers, because an editor may have saved the path's accents in another
/// Unicode form than the disk has.
pub(crate) fn real_paths(written: &Path, facts: &dyn Facts) -> Vec<PathBuf> {
    let resolved = if written.as_os_str().is_ascii() {
        path::resolve(written, facts).map(|real| vec![real])
    } else {
        path::exact(written, facts).map(|readings| readings.resolved)
    };

    resolved.unwrap_or_default()
}

/// The paths as they are written, and where they lead.
pub(crate) fn with_real_paths<'a>(
    written: impl IntoIterator<Item = &'a PathBuf>,
    facts: &dyn Facts,
) -> Vec<PathBuf> {
    let mut paths = Vec::new();

    for path in written {
        let real = real_paths(path, facts).into_iter();
        paths.extend(real.filter(|real| real != path));
        paths.push(path.clone());
    }
    paths
}

impl Kind {
    /// The scope key without which a row cannot use this kind, and an example of its value.
    pub(super) fn scope_key(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Path | Self::Tree => Some(("paths", r#"["~/project"]"#)),
            Self::Url => Some(("hosts", r#"["example.com"]"#)),
            Self::Sql => Some(("sql", r#""read""#)),
            Self::Recipient => Some(("recipients", r#"["example.com"]"#)),
            Self::Collection => Some(("collections", r#"["notes"]"#)),
            Self::Shell | Self::Owner | Self::Word => None,
        }
    }
}

impl Reader<'_> {
    /// `default_outside` is the verdict outside the scope when its table does not give one.
    pub(super) fn scope(&self, table: &Spanned<ScopeFile>, default_outside: Verdict) -> Scope {
        let file = &table.value;
        let outside = match file.outside {
            Some(Outside::Ask) => Verdict::Ask,
            Some(Outside::Deny) => Verdict::Deny,
            None => default_outside,
        };

        let mut paths = file.paths.iter().flatten();
        let has_project = paths.any(|path| path.value.trim_end_matches('/') == PROJECT);

        Scope {
            paths: file.paths.as_ref().map(|paths| self.scope_paths(paths)),
            project: self.project.clone().filter(|_| has_project),
            names_project: file.names_project(),
            hosts: file.hosts.as_ref().map(|hosts| self.hosts(hosts)),
            sql: file.sql,
            tables: file.tables.clone(),
            recipients: file.recipients.as_ref().map(|list| self.recipients(list)),
            collections: file.collections.clone(),
            outside,
            extends_to_allowed_paths: false,
            origin: self.origin(table),
        }
    }

    /// Adds a scope within `scopes`, if one is written. Unless it says otherwise, it treats what is
    /// outside it as the scope around it does.
    pub(super) fn add_inner_scope(
        &self,
        table: Option<&Spanned<ScopeFile>>,
        scopes: &mut Vec<Arc<Scope>>,
    ) {
        let Some(table) = table else {
            return;
        };

        let outside = scopes.last().map_or(Verdict::Deny, |outer| outer.outside);
        scopes.push(Arc::new(self.scope(table, outside)));
    }

    pub(super) fn hosts(&self, entries: &[Spanned<String>]) -> Vec<(String, HostPattern)> {
        self.patterns(entries, HostPattern::parse)
    }

    fn recipients(&self, entries: &[Spanned<String>]) -> Vec<(String, recipient::Pattern)> {
        self.patterns(entries, recipient::Pattern::parse)
    }

    /// Each entry that parses, with its text.
    fn patterns<T>(
        &self,
        entries: &[Spanned<String>],
        parse: impl Fn(&str) -> Result<T, InvalidPattern>,
    ) -> Vec<(String, T)> {
        let mut patterns = Vec::new();

        for entry in entries {
            match parse(&entry.value) {
                Ok(pattern) => patterns.push((entry.value.clone(), pattern)),
                Err(invalid) => self.error(entry, invalid.cause, invalid.suggestion),
            }
        }
        patterns
    }

    pub(super) fn scope_paths(&self, entries: &[Spanned<String>]) -> Vec<PathBuf> {
        let mut paths = Vec::new();

        for entry in entries {
            let text = &entry.value;
            let in_project = text.strip_prefix(PROJECT);
            let plain = in_project.unwrap_or(text);
            let has_variable = plain.starts_with('$') || plain.contains("${");

            if text.is_empty() || text.contains('*') || has_variable {
                let cause = format!("`{text}` is not a plain path");
                self.error(entry, cause, "name a folder, which covers all beneath it");
            } else if let Some(rest) = in_project {
                paths.extend(self.path_in_project(entry, rest));
            } else {
                paths.push(self.path(text));
            }
        }
        paths
    }
}
