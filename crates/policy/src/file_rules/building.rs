//! Works out a server's [`FileRules`] from the map and the disk.

use std::io;
use std::path::{Path, PathBuf};

use super::git_files::GitFile;
use super::{FileRules, PathRule, Stop};
use crate::access::grants;
use crate::contained::credential_paths;
use crate::judge::CachedFacts;
use crate::kinds::Entry;
use crate::layer::Layer;
use crate::map::{named_files, with_real_paths};
use crate::project::Project;
use crate::rules::Family;
use crate::{Caller, Facts, Policy, Server, Verdict, protected};

impl Policy {
    /// The rules for the process of a local server. It fails if Git's settings cannot be read, as
    /// it is then unknown where the hooks are.
    pub fn file_rules(
        &self,
        caller: &Caller,
        server: &str,
        facts: &dyn Facts,
    ) -> io::Result<FileRules> {
        let facts = CachedFacts::new(facts);
        let Some(config) = self.map().server(server) else {
            return Err(io::Error::other(format!(
                "the map has no server `{server}`"
            )));
        };

        let mut roots = config.scope_roots(&facts);
        roots.extend_from_slice(&config.reads);
        let roots = with_real_paths(&roots, &facts);
        let project = self.applied.project_of(config, &facts);
        let mut rules = FileRules::build(self.layers(), caller, config, roots, &project, &facts)?;

        let data = named_files::data_of(config, &self.map().hooks, &self.map().dirs);
        let data = with_real_paths(&data, &facts);
        rules.named_files.retain(|file| !data.contains(file));

        Ok(rules)
    }
}

impl FileRules {
    /// The rules of all the layers, for a program that works in `roots`.
    pub(crate) fn build<'a>(
        layers: impl Iterator<Item = &'a Layer>,
        caller: &Caller,
        server: &Server,
        roots: Vec<PathBuf>,
        project: &Project,
        facts: &dyn Facts,
    ) -> io::Result<Self> {
        let mut rules = Self {
            ignores_case: roots.iter().any(|root| facts.ignores_case(root)),
            roots,
            git_folders: Vec::from_iter(project.git_folder.clone()),
            no_changes: why_no_changes(caller, server),
            ..Self::default()
        };

        for (position, layer) in layers.enumerate() {
            if position == 0 {
                rules.add_machine(&layer.map.dirs.home, facts)?;
            }
            rules.add_named_files(layer, facts);
            rules.add_rules(layer, server, project, facts);
        }

        for list in [&mut rules.read_rules, &mut rules.edit_rules] {
            list.sort_by_key(|rule| rule.stop.can_be_opened());
        }
        Ok(rules)
    }

    /// Adds what does not depend on the map: credentials, and what Git and links make into code.
    fn add_machine(&mut self, home: &Path, facts: &dyn Facts) -> io::Result<()> {
        self.credentials = credential_paths(home, facts).into_iter().collect();

        let is_folder = |path: &&PathBuf| matches!(facts.entry(path), Ok(Some(Entry::Folder)));
        let folders = self.roots.iter().filter(is_folder);
        let folders: Vec<&Path> = folders.map(PathBuf::as_path).collect();

        let mut code = protected::at_the_top_of(&folders, home, facts);
        code.extend(protected::hooks_and_settings(&folders, home, facts)?);

        // Git's usual files have finer rules, under which Git can still do its work.
        code.retain(|path| {
            let is_usual = matches!(
                self.git_file(path),
                Some(GitFile::Settings | GitFile::Sample)
            );
            !is_usual
        });
        code.sort();
        code.dedup();

        self.code = code;
        self.named_files.extend(facts.own_program());
        Ok(())
    }

    fn add_named_files(&mut self, layer: &Layer, facts: &dyn Facts) {
        let own_files = with_real_paths(&layer.map.own_files, facts);
        self.own_files.extend(own_files);

        for path in with_real_paths(&layer.map.named_files, facts) {
            let is_folder = matches!(facts.entry(&path), Ok(Some(Entry::Folder)));
            if !is_folder && !self.named_files.contains(&path) {
                self.named_files.push(path);
            }
        }
    }

    /// A rule's `when` is about a call, and one open is not a call. So such a rule always holds.
    fn add_rules(&mut self, layer: &Layer, server: &Server, project: &Project, facts: &dyn Facts) {
        let folders = [server.scope_paths(), &server.reads].concat();

        for rule in layer.map.rules.iter() {
            let list = match rule.family() {
                Some(Family::Read) => &mut self.read_rules,
                Some(Family::Edit) => &mut self.edit_rules,
                _ => continue,
            };

            let shown = rule.to_string();
            let stop = match rule.verdict {
                Verdict::Allow => continue,
                Verdict::Ask => Stop::Asks { rule: shown },
                Verdict::Deny => Stop::Denied { rule: shown },
            };

            let pattern = rule.pattern.as_ref().map(|_| {
                let pattern = rule.file_pattern(&folders);
                pattern.locate(facts).in_every_worktree(project)
            });
            let path_rule = PathRule { pattern, stop };
            if !list.contains(&path_rule) {
                list.push(path_rule);
            }
        }
    }
}

/// A server writes and removes files of its own in the course of any change. So it is stopped only
/// when the caller may make no change at all.
fn why_no_changes(caller: &Caller, server: &Server) -> Option<Stop> {
    if caller.narrowing.readonly {
        return Some(Stop::Readonly);
    }

    let grants = grants(caller, server)?;
    let read = format!("{}:read", server.name);
    let mut capabilities = server.capabilities().into_iter();

    let may_change = capabilities.any(|name| name != read && grants.cover(&name, None));
    (!may_change).then_some(Stop::NoGrant)
}
