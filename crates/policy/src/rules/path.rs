//! A rule's path pattern: where it starts, and what it matches from there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Rule;
use super::glob::Glob;
use crate::kinds::path::lexical;
use crate::map::with_real_paths;
use crate::text::alike;
use crate::{Facts, Verdict};

pub(crate) struct FilePattern {
    /// Each is a literal start, and what must follow it.
    stems: Vec<(PathBuf, Glob)>,
    /// For a relative deny or ask: what matches at any depth, with the folders that it is relative to.
    floating: Option<(Vec<PathBuf>, Glob)>,
    exempt: Vec<FilePattern>,
}

/// A pattern whose literal parts are also known with their links resolved, as they are now.
pub(crate) struct Located<'a> {
    stems: Vec<(PathBuf, &'a Glob)>,
    floating: Option<(Vec<PathBuf>, &'a Glob)>,
    exempt: Vec<Located<'a>>,
}

impl FilePattern {
    /// `roots` are the folders of the tool's scope, which a relative pattern starts from as well as the working one.
    pub(super) fn new(text: &str, rule: &Rule, roots: &[PathBuf]) -> Self {
        let exempt = rule
            .exempt
            .iter()
            .map(|exempt| Self::one(exempt, rule, roots))
            .collect();
        Self {
            exempt,
            ..Self::one(text, rule, roots)
        }
    }

    fn one(text: &str, rule: &Rule, roots: &[PathBuf]) -> Self {
        let (folders, restricts) = (&rule.folders, rule.verdict != Verdict::Allow);
        let top = || {
            folders
                .working
                .ancestors()
                .last()
                .map(PathBuf::from)
                .unwrap_or_default()
        };
        let mut segments: Vec<&str> = text
            .split('/')
            .filter(|segment| !matches!(*segment, "" | "."))
            .collect();
        let is_relative = !text.starts_with('/') && segments.first() != Some(&"~");
        let mut starts = if text.starts_with("//") || (restricts && text.starts_with("**/")) {
            vec![top()]
        } else if text.starts_with('/') {
            // Claude Code starts this from the settings' own root. Most people mean the top of the file system.
            let also_absolute = restricts
                || (!rule.included && segments.first().is_some_and(|it| Glob::is_literal(it)));
            [folders.slash.clone()]
                .into_iter()
                .chain(also_absolute.then(top))
                .collect()
        } else if is_relative {
            let all = roots
                .iter()
                .chain([&folders.working])
                .chain(restricts.then_some(&folders.cwd));
            all.cloned().collect::<BTreeSet<_>>().into_iter().collect()
        } else {
            segments.remove(0);
            vec![folders.home.clone()]
        };
        let is_plain = is_relative
            && !text.starts_with("./")
            && !text.starts_with("../")
            && !text.starts_with("**/");
        let is_bare_name = is_plain && segments.len() == 1;
        // What names a folder covers all beneath it. In an allow rule, `notes/*` stays within one level.
        if restricts || segments.iter().all(|segment| Glob::is_literal(segment)) {
            segments.push("**");
        }
        let floating = (is_plain && restricts).then(|| {
            (
                starts.clone(),
                Glob::new(["**"].into_iter().chain(segments.clone())),
            )
        });
        if is_bare_name && !restricts {
            segments.insert(0, "**");
        }
        let (literal, rest) = segments.split_at(
            segments
                .iter()
                .take_while(|segment| Glob::is_literal(segment))
                .count(),
        );
        starts.iter_mut().for_each(|start| start.extend(literal));
        let glob = Glob::new(rest.iter().copied());
        Self {
            stems: starts
                .iter()
                .map(|start| (lexical(start), glob.clone()))
                .collect(),
            floating,
            exempt: Vec::new(),
        }
    }

    /// The pattern written out from each place where it starts.
    pub fn spellings(&self) -> impl Iterator<Item = PathBuf> {
        self.stems.iter().map(|(stem, glob)| stem.join(&glob.text))
    }

    pub fn locate(&self, facts: &dyn Facts) -> Located<'_> {
        Located {
            stems: self
                .stems
                .iter()
                .flat_map(|(stem, glob)| {
                    with_real_paths([stem], facts)
                        .into_iter()
                        .map(move |stem| (stem, glob))
                })
                .collect(),
            floating: self
                .floating
                .as_ref()
                .map(|(bases, glob)| (with_real_paths(bases, facts), glob)),
            exempt: self
                .exempt
                .iter()
                .map(|exempt| exempt.locate(facts))
                .collect(),
        }
    }
}

impl Located<'_> {
    pub fn matches(&self, path: &Path, ignore_case: bool) -> bool {
        let follows = |(stem, glob): &(PathBuf, &Glob)| {
            beneath(path, stem, ignore_case).is_some_and(|rest| glob.matches(rest, ignore_case))
        };
        let floats =
            |(bases, glob): &(Vec<PathBuf>, &Glob)| glob.matches(tail(path, bases), ignore_case);
        (self.stems.iter().any(follows) || self.floating.as_ref().is_some_and(floats))
            && !self.exempt.iter().any(|exempt| exempt.matches(path, false))
    }
}

/// The part of a path that a floating pattern sees, so that `src/**` does not match a project that is kept in `~/src`.
fn tail<'a>(path: &'a Path, bases: &[PathBuf]) -> &'a Path {
    match bases
        .iter()
        .filter_map(|base| path.strip_prefix(base).ok())
        .max_by_key(|rest| rest.as_os_str().len())
    {
        Some(rest) if rest.as_os_str().is_empty() => path.file_name().map_or(rest, Path::new),
        Some(rest) => rest,
        None => path,
    }
}

fn beneath<'a>(path: &'a Path, stem: &Path, ignore_case: bool) -> Option<&'a Path> {
    if !ignore_case {
        return path.strip_prefix(stem).ok();
    }
    let mut rest = path.iter();
    let same = stem.iter().all(|name| {
        rest.next()
            .is_some_and(|it| alike(&it.to_string_lossy(), &name.to_string_lossy()))
    });
    same.then_some(rest.as_path())
}
