//! What a shell line asks for beyond the sandbox: in so many words, or by what its commands need.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::Sandbox;
use super::leaving::{Leaving, Line};
use crate::judge::analysis::CallAnalysis;
use crate::kinds::Problem;
use crate::kinds::git::Repository;
use crate::kinds::path::{self, Base, add_new};
use crate::kinds::shell::{self, Access, Checkout, CheckoutKind, Marker, Need};
use crate::protected::is_well_known;
use crate::{ArgumentProblem, Cause, Facts, Reason};

/// The argument by which an agent asks to leave Claude Code's own sandbox.
const LEAVES_CLIENTS_SANDBOX: &str = "dangerouslyDisableSandbox";

/// A request names this many of the commands that must leave, and leaves room for other reasons.
const MAX_NAMED_COMMANDS: usize = 3;

impl<'a> Sandbox<'a> {
    /// Adds what the agent asks for in so many words.
    pub(super) fn add_requests(
        &self,
        line: &Line,
        analysis: &mut CallAnalysis<'a>,
        leaving: &mut Leaving,
    ) {
        let flag = self.call.arguments.get(LEAVES_CLIENTS_SANDBOX);
        if flag.is_some_and(|flag| !flag.is_null() && flag.as_bool() != Some(false)) {
            leaving.causes.push(Cause::AsksToLeave);
        }

        if let Err(Problem::Refused(why) | Problem::CannotTell(why)) =
            self.add_markers(line, analysis, leaving)
        {
            analysis.problems.push(Reason::deny(Cause::RefusedArgument {
                argument: "command".into(),
                problem: ArgumentProblem::OfKind(line.logging.remark(&why)),
            }));
        }
    }

    fn add_markers(
        &self,
        line: &Line,
        analysis: &mut CallAnalysis<'a>,
        leaving: &mut Leaving,
    ) -> Result<(), Problem> {
        // A line that a client runs in another folder is judged with a `cd` before it.
        let mut commands = analysis.commands.iter().map(|command| &command.value);
        let first = commands.find(|command| !command.text.starts_with("cd "));
        let dirs = &self.call.layer.map.dirs;
        let folder = first.map_or(&dirs.cwd, |command| &command.folder).clone();
        let base = Base {
            home: &dirs.home,
            folder: &folder,
        };

        for marker in shell::markers(&line.text)? {
            let (text, access) = match marker {
                Marker::Read(text) => (text, Access::Read),
                Marker::Write(text) => (text, Access::Write),
                Marker::Outside => {
                    add_new(&mut leaving.causes, Cause::AsksToLeave);
                    continue;
                }
            };

            let named = base.folder.join(dirs.expand_home(&text));
            let readings = path::exact(&named, self.call.facts)?;
            self.add_file(readings, access, line, analysis);
        }
        Ok(())
    }

    /// Adds what the commands need. Returns whether one talks to a repository that an agent can
    /// write, and so can give hooks and settings of its own.
    pub(super) fn add_needs(
        &self,
        line: &Line,
        analysis: &mut CallAnalysis<'a>,
        leaving: &mut Leaving,
    ) -> bool {
        let home = &self.call.layer.map.dirs.home;
        let mut checkouts = Vec::new();
        let mut repositories: Vec<(PathBuf, bool)> = Vec::new();

        for command in &analysis.commands {
            let needs = command.value.needs(home, self.call.facts);

            if let Some(need) = needs.outside
                && !(need == Need::Processes && self.has_own_processes(line, analysis))
                && leaving.causes.len() < MAX_NAMED_COMMANDS
            {
                let command = line.logging.quote(&command.value.written);
                add_new(&mut leaving.causes, Cause::MustLeave { command, need });
            }

            for checkout in needs.checkouts {
                checkouts.push((checkout, command.value.repository(self.call.facts)));
            }

            let is_push = !needs.destinations.is_empty();
            repositories.extend(needs.repositories.into_iter().map(|path| (path, is_push)));
            for destination in needs.destinations {
                add_new(&mut leaving.destinations, line.logging.quote(destination));
            }
        }

        for (checkout, repository) in checkouts {
            self.add_checkout(&checkout, repository, line, analysis, leaving);
        }

        let mut uses_own_repository = false;
        for (repository, is_push) in repositories {
            if self.is_in_roots(&repository) || self.temporary.holds(&repository) {
                uses_own_repository = true;
            } else if is_push {
                // Its hooks are the user's own, and expect the user's surroundings.
                let quote = line.logging.quote_path(&repository);
                leaving.causes.push(Cause::CannotOpen(quote));
            } else if let Ok(readings) = path::exact(&repository, self.call.facts) {
                self.add_file(readings, Access::Read, line, analysis);
            }
        }
        uses_own_repository
    }

    /// Process ids in the sandbox are its own. So once it has processes, a line means those.
    pub(super) fn has_own_processes(&self, line: &Line, analysis: &CallAnalysis) -> bool {
        let mut commands = analysis.commands.iter();

        commands.any(|command| command.value.starts_processes())
            || shell::starts_background_job(&line.text)
            || self.call.facts.machine().has_contained_processes()
    }

    /// Adds the folder of a working tree, and the protected files that Git would make or remove in
    /// it. Without those, the command would go into the sandbox only to fail.
    fn add_checkout(
        &self,
        checkout: &Checkout,
        repository: Option<Repository>,
        line: &Line,
        analysis: &mut CallAnalysis<'a>,
        leaving: &mut Leaving,
    ) {
        let Ok(folder) = path::resolve(&checkout.folder, self.call.facts) else {
            return;
        };
        if self.temporary.holds(&folder) {
            return;
        }

        // The sandbox shows each root by itself, so no command can take one away.
        let is_root =
            self.is_in_roots(&folder) && !self.is_in_roots(folder.parent().unwrap_or(&folder));
        if checkout.kind == CheckoutKind::Removed && is_root {
            leaving
                .causes
                .push(Cause::CannotOpen(line.logging.quote_path(&folder)));
            return;
        }

        let mut paths = BTreeSet::new();
        if !self.is_in_roots(&folder) {
            paths.insert(folder.clone());
        }
        if checkout.kind != CheckoutKind::Repository
            && let Some(repository) = repository
        {
            let protected = tracked_protected_names(&repository, self.call.facts);
            paths.extend(protected.iter().map(|name| folder.join(name)));
        }

        for path in paths {
            if let Ok(readings) = path::exact(&path, self.call.facts) {
                self.add_file(readings, Access::Overwrite, line, analysis);
            }
        }
    }
}

/// The outermost protected name on the way to each protected file that the repository tracks.
fn tracked_protected_names(repository: &Repository, facts: &dyn Facts) -> BTreeSet<PathBuf> {
    let mut names = BTreeSet::new();

    for file in repository.tracked_files(facts).unwrap_or_default() {
        if let Ok(name) = file.path.strip_prefix(&repository.top)
            && is_well_known(name)
        {
            let protected = name.ancestors().filter(|up| is_well_known(up));
            names.extend(protected.last().map(PathBuf::from));
        }
    }
    names
}
