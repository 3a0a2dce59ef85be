//! Reads each of a call's arguments according to its kind.

use std::path::{Path, PathBuf};

use byleave_wire::{Json, Kind as JsonKind};

use super::analysis::{CallAnalysis, File, FromArgument};
use super::base_folders::{self, UnknownBase};
use super::{LayerCall, client_search};
use crate::kinds::path::{self, Base};
use crate::kinds::shell::{self, Access};
use crate::kinds::sql::{self, Dialect};
use crate::kinds::{MAX_DOUBTS, Message, Problem, recipient, url, word};
use crate::map::{Kind, RelativeTo};
use crate::reason::Logging;
use crate::selector::{Met, Selector, Step, scalar_text};
use crate::text::alike;
use crate::{ArgumentProblem, Cause, Effect, Reason};

/// Works out all that the call would reach and do.
pub(super) fn analyse(call: LayerCall<'_>) -> CallAnalysis<'_> {
    let row = &call.tool.row;
    let mut analysis = CallAnalysis {
        effects: row.effects.clone(),
        ..CallAnalysis::default()
    };

    for argument in call.tool.inspected(&call.layer.map) {
        ArgumentReader::new(call, argument, &mut analysis).refuse_shadows(0, call.arguments);
    }

    for (effect, condition) in &row.effect_when {
        // A condition that fails to evaluate counts as holding.
        if condition.holds(call.caller, call.tool, call.arguments) != Ok(false) {
            analysis.effects.insert(*effect);
        }
    }

    analysis.declared_effects = analysis.effects.clone();

    let path_access = path_access(call, &analysis);
    for (argument, kind) in &row.arguments {
        // An owner is forced rather than judged.
        if *kind != Kind::Owner {
            ArgumentReader::new(call, argument, &mut analysis).read(*kind, path_access);
        }
    }

    analysis
}

/// What the call does to the files that its path arguments name. A program may change them, but
/// the path beside a shell line only says where that line starts.
fn path_access(call: LayerCall, analysis: &CallAnalysis) -> Access {
    let has = |effect| analysis.effects.contains(&effect);
    let runs_a_program = has(Effect::Execute) && !call.tool.row.has(Kind::Shell);

    if has(Effect::Write) || has(Effect::Delete) || runs_a_program {
        Access::Write
    } else {
        Access::Read
    }
}

/// Adds what one argument means to the analysis of its call.
struct ArgumentReader<'call, 'analysis> {
    call: LayerCall<'call>,
    argument: &'call Selector,
    logging: Logging,
    analysis: &'analysis mut CallAnalysis<'call>,
}

impl<'call, 'analysis> ArgumentReader<'call, 'analysis> {
    fn new(
        call: LayerCall<'call>,
        argument: &'call Selector,
        analysis: &'analysis mut CallAnalysis<'call>,
    ) -> Self {
        Self {
            call,
            argument,
            logging: call.logging_of(argument),
            analysis,
        }
    }

    /// Refuses an undeclared name that differs from a judged one only in case. A server that
    /// ignores case could read `PATH` where `path` was judged.
    ///
    /// `value` is what the first `depth` steps of the selector lead to.
    fn refuse_shadows(&mut self, depth: usize, value: &Json) {
        let steps = &self.argument.0;

        match steps.get(depth) {
            None | Some(Step::Split(_)) => {}
            Some(Step::Each) if value.is_object() => self.refuse_shadows(depth + 1, value),
            Some(Step::Each) => {
                for item in value.items() {
                    self.refuse_shadows(depth + 1, &item);
                }
            }
            Some(Step::Key(key)) => {
                let schema = &self.call.tool.schema;
                let is_declared = |name: &str| schema.names_at(&steps[..depth]).contains(name);

                for (name, member) in value.members() {
                    if name == *key {
                        self.refuse_shadows(depth + 1, &member);
                    } else if alike(&name, key) && !is_declared(&name) {
                        self.refuse(ArgumentProblem::ShadowedBy(self.logging.quote(name)));
                    }
                }
            }
        }
    }

    fn read(&mut self, kind: Kind, path_access: Access) {
        for text in self.texts(kind) {
            let outcome = match kind {
                Kind::Path | Kind::Tree => self.read_path(&text, kind, path_access),
                Kind::Shell => self.read_shell(&text),
                Kind::Url => self.read_url(&text),
                Kind::Recipient => self.read_recipients(&text),
                Kind::Word => word::check(&text),
                Kind::Sql => {
                    self.read_sql(&text);
                    Ok(())
                }
                Kind::Collection | Kind::Owner => Ok(()),
            };
            if let Err(problem) = outcome {
                self.report(&problem);
            }

            self.analysis.texts.push((kind, self.found(text)));
        }
    }

    /// The argument's values as text. The schema's default stands in for an omitted one.
    fn texts(&mut self, kind: Kind) -> Vec<String> {
        let schema = &self.call.tool.schema;
        let default_at = |depth: usize| schema.default_at(&self.argument.0[..depth]);

        let mut texts = Vec::new();
        let mut is_omitted = false;
        for met in self.argument.select(self.call.arguments, &default_at) {
            match met {
                Met::Value(list) if list.kind() == JsonKind::Array => {
                    is_omitted |= list.items().next().is_none();
                    for item in list.items() {
                        self.add_text(&item, kind, &mut texts);
                    }
                }
                Met::Value(value) => self.add_text(&value, kind, &mut texts),
                Met::Misshapen => self.wrong_shape(kind),
                Met::Omitted => is_omitted = true,
            }
        }

        if kind == Kind::Collection {
            let has_blank = texts.iter().any(|name| name.trim().is_empty());
            if is_omitted || texts.is_empty() || has_blank {
                self.cannot_tell(ArgumentProblem::CollectionOmitted);
            }
        }

        // A search that names no folder starts where relative paths do.
        if kind == Kind::Tree && is_omitted {
            texts.push(".".into());
        }
        texts
    }

    fn add_text(&mut self, value: &Json, kind: Kind, texts: &mut Vec<String>) {
        let Some(text) = scalar_text(value) else {
            self.wrong_shape(kind);
            return;
        };

        // Half of a surrogate pair is decoded here as U+FFFD, but the server would get the half.
        if text.contains(char::REPLACEMENT_CHARACTER) && self.call.arguments.has_lone_surrogate() {
            self.refuse(ArgumentProblem::LoneSurrogate);
            return;
        }

        // A space after a separator is no part of the value. A path is read with and without it.
        if self.argument.splits() && !matches!(kind, Kind::Path | Kind::Tree) {
            texts.push(text.trim().to_owned());
        } else {
            texts.push(text.into_owned());
        }
    }

    fn read_path(&mut self, text: &str, kind: Kind, access: Access) -> Result<(), Problem> {
        let folders = base_folders::of_path(self.call, self.argument, text);

        for folder in self.known_or_likeliest(folders) {
            let mut readings = path::readings(text, &self.base(&folder), self.call.facts)?;
            readings.search = client_search::search_of(self.call);

            self.add_file(File {
                is_tree: kind == Kind::Tree,
                ..File::new(self.argument, self.logging, readings, access)
            });
        }
        Ok(())
    }

    fn read_url(&mut self, text: &str) -> Result<(), Problem> {
        let address = url::parse(text)?;
        self.analysis.addresses.push(self.found(address));
        Ok(())
    }

    fn read_recipients(&mut self, text: &str) -> Result<(), Problem> {
        for recipient in recipient::parse(text)? {
            self.analysis.recipients.push(self.found(recipient));
        }
        Ok(())
    }

    fn read_shell(&mut self, line: &str) -> Result<(), Problem> {
        let folders = base_folders::of_shell(self.call);

        for folder in self.known_or_likeliest(folders) {
            let parsed = match self.analyse_line(line, &folder) {
                Ok(parsed) => parsed,
                Err(problem) => {
                    // A line that cannot be read may run anything.
                    self.analysis.effects.insert(Effect::Execute);
                    self.analysis.has_doubts = true;
                    self.analysis.may_hide_commands = true;
                    return Err(problem);
                }
            };

            let start_is_unknown = matches!(self.call.tool.row.relative_to, RelativeTo::Unknown);
            if start_is_unknown && self.depends_on_start(line, &folder, &parsed) {
                self.cannot_tell(ArgumentProblem::UnknownBaseFolder);
            }
            self.note_doubts(line, &parsed.unanalysable);
            self.add_line(parsed);
        }
        Ok(())
    }

    /// What the line does when it starts in `folder`.
    fn analyse_line(&self, line: &str, folder: &Path) -> Result<shell::Analysis, Problem> {
        let mut parsed = shell::analyse(line, &self.base(folder), self.call.facts)?;

        // `ls` looks at wherever the shell starts. When the map does not say where that is, the
        // look is no reason to refuse the line.
        let relative_to = &self.call.tool.row.relative_to;
        if matches!(relative_to, RelativeTo::Either { .. } | RelativeTo::Unknown) {
            let start = [path::resolve(folder, self.call.facts)?];
            parsed.files.retain(|file| {
                file.tree || file.access.is_change() || file.readings.resolved != start
            });
        }
        Ok(parsed)
    }

    /// Whether the line touches other files when it starts somewhere else.
    fn depends_on_start(&self, line: &str, folder: &Path, parsed: &shell::Analysis) -> bool {
        fn touched(line: &shell::Analysis) -> impl Iterator<Item = &Vec<PathBuf>> {
            let files = line.files.iter();
            let used = files.filter(|file| file.access.is_certain());
            used.map(|file| &file.readings.resolved)
        }

        // The other folder is too deep for `..` to climb back from.
        let elsewhere = folder.join("elsewhere/".repeat(64));
        match self.analyse_line(line, &elsewhere) {
            Ok(moved) => !touched(&moved).eq(touched(parsed)),
            Err(_) => true,
        }
    }

    fn note_doubts(&mut self, line: &str, doubts: &[shell::Unanalysable]) {
        // A full list may have had no room for the doubt that matters.
        let is_full = doubts.len() >= MAX_DOUBTS;
        let may_hide = doubts.iter().any(|doubt| doubt.may_hide_command(line));

        self.analysis.has_doubts |= !doubts.is_empty();
        self.analysis.may_hide_commands |= is_full || may_hide;
    }

    fn add_line(&mut self, line: shell::Analysis) {
        let is_routine = line.commands.iter().all(|command| command.routine);
        if !is_routine || !line.unanalysable.is_empty() {
            self.analysis.effects.insert(Effect::Execute);
        }
        self.report_unknowns(&line.unanalysable);

        self.analysis.typed_commands.extend(line.typed_commands);
        for command in line.commands {
            self.analysis.effects.extend(&command.effects);
            self.analysis.commands.push(self.found(command));
        }

        for file in line.files {
            if file.access.is_change() {
                self.analysis.effects.insert(Effect::Write);
            }
            self.add_file(File {
                is_tree: file.tree,
                is_in_shell: true,
                ..File::new(self.argument, self.logging, file.readings, file.access)
            });
        }
    }

    fn read_sql(&mut self, text: &str) {
        match sql::analyse_for(text, self.call.tool.server_config.dialect) {
            Ok(analyses) => {
                for (dialect, statements) in analyses {
                    self.add_statements(dialect, statements);
                }
            }
            Err(problem) => {
                self.analysis.may_write = true;
                self.report(&problem);
            }
        }
    }

    fn add_statements(&mut self, dialect: Dialect, statements: sql::Analysis) {
        if statements.writes {
            self.analysis.effects.insert(Effect::Write);
        }
        if statements.deletes {
            self.analysis.effects.insert(Effect::Delete);
        }
        if !statements.unknown.is_empty() {
            self.analysis.may_write = true;
        }
        self.report_unknowns(&statements.unknown);

        let statements = self.found(statements);
        self.analysis.statements.push((dialect, statements));
    }

    fn add_file(&mut self, file: File<'call>) {
        self.report_unknowns(&file.readings.unknown);
        self.analysis.files.push(file);
    }

    /// When the base folder is unknown, the call asks. It is still judged from the likeliest
    /// folder, so that a deny wins.
    fn known_or_likeliest(&mut self, folders: Result<Vec<PathBuf>, UnknownBase>) -> Vec<PathBuf> {
        match folders {
            Ok(folders) => folders,
            Err(unknown) => {
                self.cannot_tell(unknown.problem);
                vec![unknown.likeliest]
            }
        }
    }

    fn base<'a>(&self, folder: &'a Path) -> Base<'a>
    where
        'call: 'a,
    {
        let home = &self.call.layer.map.dirs.home;
        Base { home, folder }
    }

    fn found<T>(&self, value: T) -> FromArgument<T> {
        FromArgument {
            value,
            logging: self.logging,
        }
    }

    /// Notes a problem that the reader of a kind found.
    fn report(&mut self, problem: &Problem) {
        let (Problem::Refused(message) | Problem::CannotTell(message)) = problem;
        let described = ArgumentProblem::OfKind(self.logging.remark(message));

        match problem {
            Problem::Refused(_) => self.refuse(described),
            Problem::CannotTell(_) => self.cannot_tell(described),
        }
    }

    /// Notes each thing that the reader of a kind could not work out.
    fn report_unknowns(&mut self, unknowns: &[impl Clone + Into<Message>]) {
        for unknown in unknowns {
            self.report(&Problem::CannotTell(unknown.clone().into()));
        }
    }

    fn wrong_shape(&mut self, kind: Kind) {
        let kind = kind.to_string();
        self.cannot_tell(ArgumentProblem::WrongShape { kind });
    }

    fn refuse(&mut self, problem: ArgumentProblem) {
        let argument = self.argument.to_string();
        let cause = Cause::RefusedArgument { argument, problem };
        self.analysis.problems.push(Reason::deny(cause));
    }

    fn cannot_tell(&mut self, problem: ArgumentProblem) {
        let argument = self.argument.to_string();
        let cause = Cause::UnanalysableArgument { argument, problem };
        self.analysis.problems.push(Reason::ask(cause));
    }
}
