//! The bounds of a server's or a row's arguments.

use std::path::{Path, PathBuf};

use super::Origin;
use super::file::{Kind, Outside, ScopeFile, SqlAccess};
use super::reader::Reader;
use super::values::At;
use crate::Verdict;
use crate::kinds::url::HostPattern;
use crate::kinds::{Facts, path, recipient};

/// A key that is `None` bounds nothing here. A call must be inside every scope that applies to its row.
#[derive(Clone, Debug)]
pub(crate) struct Scope {
    pub paths: Option<Vec<PathBuf>>,
    /// Each with the text that it was read from.
    pub hosts: Option<Vec<(String, HostPattern)>>,
    pub sql: Option<SqlAccess>,
    pub tables: Option<Vec<String>>,
    pub recipients: Option<Vec<(String, recipient::Pattern)>>,
    pub collections: Option<Vec<String>>,
    pub outside: Verdict,
    /// Whether an allow rule's own path counts as inside, as it does for a client's built-in tools.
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

    /// The keys that it has, each with its entries as a person would write them.
    pub fn entries(&self) -> Vec<(&'static str, Vec<String>)> {
        fn texts<T>(entries: &[(String, T)]) -> Vec<String> {
            entries.iter().map(|entry| entry.0.clone()).collect()
        }
        let keys = [
            (
                "paths",
                self.paths
                    .as_ref()
                    .map(|paths| paths.iter().map(|it| it.display().to_string()).collect()),
            ),
            ("hosts", self.hosts.as_deref().map(texts)),
            ("sql", self.sql.map(|access| vec![access.to_string()])),
            ("tables", self.tables.clone()),
            ("recipients", self.recipients.as_deref().map(texts)),
            ("collections", self.collections.clone()),
        ];
        keys.into_iter()
            .filter_map(|(key, entries)| Some((key, entries?)))
            .collect()
    }
}

/// Where a path of the map leads now. An editor may have saved its accents in another form than the disk has.
pub(crate) fn real_paths(written: &Path, facts: &dyn Facts) -> Vec<PathBuf> {
    if written.as_os_str().is_ascii() {
        return Vec::from_iter(path::resolve(written, facts));
    }
    path::exact(written, facts)
        .map(|readings| readings.resolved)
        .unwrap_or_default()
}

/// The paths as written, and where they lead.
pub(crate) fn with_real_paths<'a>(
    written: impl IntoIterator<Item = &'a PathBuf>,
    facts: &dyn Facts,
) -> Vec<PathBuf> {
    let both = |path: &'a PathBuf| {
        real_paths(path, facts)
            .into_iter()
            .filter(move |real| real != path)
            .chain([path.clone()])
    };
    written.into_iter().flat_map(both).collect()
}

impl std::fmt::Display for Scope {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let list = |entries: Vec<String>| {
            if entries.is_empty() {
                "none".into()
            } else {
                entries.join(", ")
            }
        };
        let keys = self
            .entries()
            .into_iter()
            .map(|(key, entries)| format!("{key}: {}", list(entries)));
        let outside = (self.outside == Verdict::Ask).then(|| "outside: ask".into());
        formatter.write_str(&crate::text::joined(keys.chain(outside), "; "))
    }
}

impl Kind {
    /// The scope key without which a row cannot use this kind, with an example.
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
    pub(super) fn scope(&self, at: &At<ScopeFile>, outside: Verdict) -> Scope {
        let scope = &at.value;
        let path = |text: &str| {
            if text.is_empty() || text.contains('*') || text.contains("${") || text.starts_with('$')
            {
                return Err(format!(
                    "`{text}` is not a plain path; name a folder, which covers all beneath it"
                ));
            }
            Ok(self.path(text))
        };
        Scope {
            paths: scope.paths.as_ref().map(|paths| self.each(paths, path)),
            hosts: scope.hosts.as_ref().map(|hosts| self.hosts(hosts)),
            sql: scope.sql,
            tables: scope.tables.clone(),
            recipients: (scope.recipients.as_ref()).map(|names| {
                self.each(names, |text| {
                    Ok((text.into(), recipient::Pattern::parse(text)?))
                })
            }),
            collections: scope.collections.clone(),
            outside: match scope.outside {
                Some(Outside::Ask) => Verdict::Ask,
                Some(Outside::Deny) => Verdict::Deny,
                None => outside,
            },
            extends_to_allowed_paths: false,
            origin: self.origin(at),
        }
    }

    pub(super) fn hosts(&self, hosts: &[At<String>]) -> Vec<(String, HostPattern)> {
        self.each(hosts, |text| Ok((text.into(), HostPattern::parse(text)?)))
    }
}
