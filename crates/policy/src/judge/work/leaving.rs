//! Whether a shell line can do its work in the sandbox, and the decision on one that cannot.

use std::path::Path;

use super::{Route, Sandbox, allowed, unconfined};
use crate::judge::analysis::{CallAnalysis, File};
use crate::judge::{LayerCall, allow, unopposed};
use crate::kinds::path::{self, Readings, add_new};
use crate::kinds::shell::{self, Access};
use crate::map::Kind;
use crate::reason::Logging;
use crate::{Cause, Decision, Placement, Quote, Reason};

/// A line that does not run in the sandbox.
#[derive(Default)]
pub(in crate::judge) struct Leaving {
    /// Why it cannot, or is not to.
    pub(super) causes: Vec<Cause>,
    /// Whether it only reads, and stays out only because there is no sandbox for it.
    is_plain_read: bool,
    is_unconfined: bool,
    /// The project's hooks and scripts that it would run.
    code: Vec<Quote>,
    pub(super) destinations: Vec<Quote>,
}

/// The text of a shell line, and whether the log may quote it.
pub(super) struct Line {
    pub text: String,
    pub logging: Logging,
}

impl<'a> Sandbox<'a> {
    pub fn route_line(&self, analysis: &mut CallAnalysis<'a>) -> Route {
        let texts: Vec<_> = analysis.texts_of(Kind::Shell).collect();
        let [first] = texts.as_slice() else {
            let why = "the call does not have one shell line".into();
            return Route::Leaving(Leaving {
                causes: vec![Cause::CannotContain { why }],
                ..Leaving::default()
            });
        };
        let line = Line {
            text: first.value.clone(),
            logging: first.logging,
        };

        let mut leaving = Leaving::default();
        self.add_requests(&line, analysis, &mut leaving);
        let uses_own_repository = self.add_needs(&line, analysis, &mut leaving);
        let is_asked_for = !leaving.causes.is_empty();

        let is_matched = unconfined::matches(self, &line.text, analysis) && !uses_own_repository;
        if is_matched || is_asked_for {
            leaving.code = self.project_code(&line, analysis);
        }
        leaving.is_unconfined = is_matched && leaving.code.is_empty();

        if !is_asked_for && !leaving.is_unconfined {
            match self.contain(&line, analysis) {
                Ok(route) => return route,
                Err(cause) => leaving.causes.push(cause),
            }

            let mut commands = analysis.commands.iter();
            leaving.is_plain_read = commands.all(|command| command.value.routine);
            leaving.code = self.project_code(&line, analysis);
        }

        self.exempt_outside_sandbox(analysis);
        Route::Leaving(leaving)
    }

    /// The error says why the line cannot run in the sandbox.
    fn contain(&self, line: &Line, analysis: &mut CallAnalysis<'a>) -> Result<Route, Cause> {
        let machine = self.call.facts.machine();
        machine
            .can_contain()
            .map_err(|why| Cause::CannotContain { why })?;

        self.add_working_folders(line, analysis)?;
        let mut opened = self.other_folders(analysis)?;

        if self.has_own_processes(line, analysis) {
            self.excuse_requests_to_own_servers(analysis);
        }

        self.leave_to_kernel(analysis);
        self.open_guarded_files(analysis, &mut opened);
        Ok(Route::Contained(opened))
    }

    /// A program works on the folder that it runs in, whether or not the line names that.
    fn add_working_folders(
        &self,
        line: &Line,
        analysis: &mut CallAnalysis<'a>,
    ) -> Result<(), Cause> {
        let start = &self.call.layer.map.dirs.cwd;
        let mut folders = Vec::new();

        for command in analysis.commands.iter().map(|command| &command.value) {
            // A bare assignment starts no program, and so has no folder.
            let starts_program = !command.outlines.is_empty();

            if starts_program && !command.routine && !command.only_edits {
                add_new(&mut folders, command.folder.clone());
            }
        }

        // A scope may leave out the client's own folder, and the sandbox then lacks it.
        let real_start = path::resolve(start, self.call.facts).unwrap_or_else(|_| start.clone());
        if !self.is_in_roots(&real_start) && !folders.contains(start) {
            return Err(Cause::CannotOpen(line.logging.quote_path(start)));
        }

        for folder in folders {
            let Ok(readings) = path::exact(&folder, self.call.facts) else {
                continue;
            };
            let is_usable = |path: &Path| {
                self.is_in_roots(path)
                    || self.temporary.is_shared_folder(path)
                    || self.temporary.holds(path)
                    || self.is_in_repository(path)
                    || self.surroundings.is_readable(path)
            };

            if !readings.reached(false).all(is_usable) {
                self.add_file(readings, Access::Write, line, analysis);
            }
        }
        Ok(())
    }

    /// The hooks, and the scripts that an agent can write, that the line would run.
    fn project_code(&self, line: &Line, analysis: &CallAnalysis) -> Vec<Quote> {
        let (home, facts) = (&self.call.layer.map.dirs.home, self.call.facts);
        let mut quotes = Vec::new();

        for command in &analysis.commands {
            for code in shell::project_code(&command.value, home, facts) {
                let real = path::resolve(&code.file, facts).unwrap_or_else(|_| code.file.clone());
                if !self.is_writable(&real) && !self.is_writable(&code.file) {
                    continue;
                }

                let mut roots = self.roots.iter();
                let short = roots.find_map(|root| code.file.strip_prefix(root).ok());
                let file = short.unwrap_or(&code.file).display();
                let name = match &code.script {
                    Some(script) => format!("{file}: {script}"),
                    None => file.to_string(),
                };
                add_new(&mut quotes, line.logging.quote(name));
            }
        }
        quotes
    }

    /// Whether the path is in a place where contained commands write.
    pub fn is_writable(&self, path: &Path) -> bool {
        let mut git_folder = self.call.project.git_folder.iter();

        self.is_in_roots(path)
            || self.temporary.holds(path)
            || git_folder.any(|folder| path.starts_with(folder))
            || self.surroundings.is_client_workspace(path)
            || allow::edits_path(self.call, path)
    }

    /// Has the checks judge a path that the line uses without naming it as a command's file.
    pub(super) fn add_file(
        &self,
        readings: Readings,
        access: Access,
        line: &Line,
        analysis: &mut CallAnalysis<'a>,
    ) {
        for argument in self.call.tool.row.selectors(Kind::Shell) {
            let file = File::new(argument, line.logging, readings.clone(), access);
            analysis.files.push(File {
                is_in_shell: true,
                ..file
            });
        }
    }
}

impl Leaving {
    /// Nothing holds the line outside, so every objection stands. No allow rule is looked at.
    pub fn decide(
        self,
        call: LayerCall,
        analysis: &CallAnalysis,
        objections: Vec<Reason>,
    ) -> Decision {
        let mut effects = analysis.effects.iter().copied();
        let always_asks = effects.rfind(|effect| effect.always_asks());

        if objections.is_empty() && self.is_plain_read && !analysis.changes_a_file() {
            return unopposed::decide(call, analysis, None);
        }
        if objections.is_empty() && self.is_unconfined && always_asks.is_none() {
            return allowed(Cause::Unconfined, analysis).placed(Placement::Outside);
        }

        let mut causes = Vec::from_iter(always_asks.map(Cause::AlwaysAsks));
        if self.causes.is_empty() {
            causes.push(Cause::Unconfined);
        }
        causes.extend(self.causes);
        if !self.destinations.is_empty() {
            causes.push(Cause::PushesTo(self.destinations));
        }
        if !self.code.is_empty() {
            causes.push(Cause::RunsProjectCode(self.code));
        }

        let mut because: Vec<Reason> = causes.into_iter().map(Reason::ask).collect();
        because.extend(objections);
        Decision::from_objections(because, &analysis.worst_effects()).placed(Placement::Outside)
    }
}
