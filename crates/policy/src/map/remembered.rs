//! The file of answers that last, which `approve --always` adds to.
//!
//! It has a table for each project. The table of the client's project counts as a part of the
//! user's map, and the others count for nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;

use super::error::parse_toml;
use super::reader::Reader;
use super::source::without_mark;
use super::values::Spanned;
use super::{Dirs, Level, MapError, Server, Source, project};
use crate::Verdict;
use crate::kinds::path::lexical;
use crate::rules::{Rule, RuleEntry, RuleFileContext};

/// The file as it is typed.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RememberedFile {
    projects: BTreeMap<String, ProjectFile>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ProjectFile {
    allow: Vec<Spanned<String>>,
    reach: Vec<Spanned<String>>,
    unconfined: Vec<Spanned<String>>,
}

/// What the file means for one client.
#[derive(Default)]
pub(super) struct Remembered {
    /// The folder whose table counts.
    pub project: PathBuf,
    pub rules: Vec<Rule>,
    reach: Vec<String>,
    unconfined: Vec<String>,
    /// What it permits in other projects. `apply` puts that in force too, and so must show it.
    pub elsewhere: Vec<String>,
}

impl Remembered {
    /// Reads the file, if there is one, for the client of the map that `levels` make. The errors
    /// are its mistakes.
    pub fn read(source: Option<&Source>, levels: &[&Source], dirs: &Dirs) -> (Self, Vec<MapError>) {
        let project = match project::folder(levels, dirs) {
            Some(project) => project.folder,
            None => lexical(&dirs.cwd),
        };
        let mut remembered = Self {
            project,
            ..Self::default()
        };
        let Some(source) = source else {
            return (remembered, Vec::new());
        };

        // It has the rank of the user's map, whether or not there is one.
        let managed = levels.iter().filter(|file| file.level == Level::Managed);
        let reader = Reader::new(source, managed.count(), dirs, None);

        match parse_toml(without_mark(&source.text), &reader.lines) {
            Ok(file) => reader.add_answers(&file, &mut remembered),
            Err(error) => reader.errors.borrow_mut().push(error),
        }
        (remembered, reader.errors.take())
    }

    /// Adds the hosts and commands to the built-in server, as if its own table listed them.
    pub fn widen(&self, builtin: &mut Server) {
        builtin.reach.extend_from_slice(&self.reach);
        builtin.unconfined.extend_from_slice(&self.unconfined);
    }
}

impl Reader<'_> {
    /// Every table is checked, so that applying in one project cannot break another's map.
    fn add_answers(&self, file: &RememberedFile, remembered: &mut Remembered) {
        for (name, table) in &file.projects {
            let folder = self.path(name);
            let rules = self.remembered_rules(&table.allow, &folder);
            let hosts = self.hosts(&table.reach).into_iter();
            for pattern in &table.unconfined {
                self.check_unconfined(pattern);
            }

            if folder != remembered.project {
                remembered.elsewhere.extend(table.in_words(&folder));
                continue;
            }

            let patterns = table.unconfined.iter();
            remembered.rules.extend(rules);
            remembered.reach.extend(hosts.map(|(text, _)| text));
            remembered
                .unconfined
                .extend(patterns.map(|pattern| pattern.value.clone()));
        }
    }

    fn remembered_rules(&self, list: &[Spanned<String>], project: &Path) -> Vec<Rule> {
        let context = RuleFileContext {
            rank: self.rank,
            included: false,
            anchors: Arc::new(self.anchors(project)),
        };
        let entries = list.iter().map(|entry| RuleEntry {
            text: &entry.value,
            when: None,
            origin: self.origin(entry),
        });

        let mut errors = self.errors.borrow_mut();
        let mut rules = context.read_list(Verdict::Allow, entries.collect(), &mut errors);
        for rule in &mut rules {
            rule.is_remembered = true;
        }
        rules
    }
}

impl ProjectFile {
    /// For each entry, the rest of a sentence that starts with "the map".
    fn in_words(&self, project: &Path) -> Vec<String> {
        let project = project.display();
        let mut predicates = Vec::new();

        for Spanned { value: rule, .. } in &self.allow {
            predicates.push(format!("allows `{rule}` in {project}"));
        }
        for Spanned { value: host, .. } in &self.reach {
            predicates.push(format!(
                "lets contained programs in {project} send anything to {host}"
            ));
        }
        for Spanned { value: command, .. } in &self.unconfined {
            predicates.push(format!("runs `{command}` outside the sandbox in {project}"));
        }
        predicates
    }
}
