//! Reads a call's arguments by their kinds, and lists all that the call would reach and do.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use byleave_wire::Json;

use super::Case;
use super::starts::{self, Guess};
use crate::kinds::path::{self, Base, Readings};
use crate::kinds::recipient::{self, Recipient};
use crate::kinds::shell::{self, Access};
use crate::kinds::sql::{self, Dialect};
use crate::kinds::url::{self, Address};
use crate::kinds::{Message, Problem, word};
use crate::map::{Kind, RelativeTo};
use crate::selector::{Met, Selector, Step, scalar_text};
use crate::text::{alike, quoted};
use crate::{Effect, Reason, Subject, Verdict};

#[derive(Default)]
pub(super) struct Survey<'a> {
    pub effects: BTreeSet<Effect>,
    /// Whether SQL that could not be understood may write. That needs no grant, since a person decides.
    pub may_write: bool,
    /// Every judged value, as text.
    pub values: Vec<(&'a Selector, Kind, String)>,
    pub files: Vec<File<'a>>,
    pub commands: Vec<shell::Command>,
    pub addresses: Vec<Address>,
    pub recipients: Vec<Recipient>,
    pub statements: Vec<(Dialect, sql::Analysis)>,
    /// The values that are refused outright, or whose meaning cannot be told.
    pub doubts: Vec<Reason>,
}

pub(super) struct File<'a> {
    pub argument: &'a Selector,
    pub readings: Readings,
    pub access: Access,
    pub tree: bool,
    pub in_shell: bool,
}

impl<'a> Survey<'a> {
    pub fn of(case: Case<'a>) -> Self {
        let row = &case.tool.row;
        let mut survey = Self {
            effects: row.effects.clone(),
            ..Self::default()
        };
        for selector in case.tool.inspected(&case.layer.map) {
            survey.refuse_twins(case, selector, 0, case.arguments);
        }
        // A condition that fails counts as holding.
        let holding = row
            .effect_when
            .iter()
            .filter(|(_, it)| it.holds(case.caller, case.tool, case.arguments) != Ok(false));
        survey.effects.extend(holding.map(|(effect, _)| effect));

        let changes_paths = survey.effects.contains(&Effect::Write)
            || survey.effects.contains(&Effect::Delete)
            || (survey.effects.contains(&Effect::Execute) && !row.has(Kind::Shell));
        for (selector, kind) in row
            .arguments
            .iter()
            .filter(|(_, kind)| *kind != Kind::Owner)
        {
            for text in survey.texts(case, selector, *kind) {
                if let Err(problem) = survey.read(case, selector, *kind, &text, changes_paths) {
                    survey.doubt(selector, &problem);
                }
                survey.values.push((selector, *kind, text));
            }
        }
        survey
    }

    /// All that it does or may do. The gateway syncs the record of a change, and never retries it.
    pub fn worst_effects(&self) -> impl Iterator<Item = Effect> {
        self.effects
            .iter()
            .copied()
            .chain(self.may_write.then_some(Effect::Write))
    }

    pub fn texts_of(&self, kind: Kind) -> impl Iterator<Item = &str> {
        self.values
            .iter()
            .filter(move |value| value.1 == kind)
            .map(|value| value.2.as_str())
    }

    /// Whether it names an address that no `hosts` bounds, which only a client's built-in tool can.
    pub fn leaves_every_scope(&self, case: Case) -> bool {
        !self.addresses.is_empty()
            && !case
                .tool
                .row
                .scopes
                .iter()
                .any(|scope| scope.bounds(Kind::Url))
    }

    pub fn subjects(&self) -> Vec<Subject> {
        let paths = self
            .files
            .iter()
            .filter(|file| file.access != Access::Mention)
            .flat_map(|file| {
                let subject = |resolved: &Path| Subject::Path {
                    argument: file.argument.to_string(),
                    resolved: resolved.to_owned(),
                    changed: file.is_changed(),
                };
                file.reached().map(subject)
            });
        let hosts = self
            .addresses
            .iter()
            .map(|address| Subject::Host(as_in_a_scope(address)));
        paths
            .chain(hosts)
            .chain(
                self.recipients
                    .iter()
                    .map(|it| Subject::Recipient(it.to_string())),
            )
            .collect()
    }

    /// A server that ignores case in names could read `PATH` where `path` was judged.
    fn refuse_twins(&mut self, case: Case, selector: &Selector, depth: usize, value: &Json) {
        match selector.0.get(depth) {
            None => {}
            Some(Step::Each) if value.is_object() => {
                self.refuse_twins(case, selector, depth + 1, value)
            }
            Some(Step::Each) => value
                .items()
                .for_each(|item| self.refuse_twins(case, selector, depth + 1, &item)),
            Some(Step::Key(key)) => {
                for (name, member) in value.members().filter(|(name, _)| alike(name, key)) {
                    if name == *key {
                        self.refuse_twins(case, selector, depth + 1, &member);
                    } else if !case
                        .tool
                        .schema
                        .names_at(&selector.0[..depth])
                        .contains(name.as_ref())
                    {
                        self.doubt(
                            selector,
                            &Problem::Refused(
                                Message::new()
                                    .say("a server may read ")
                                    .quote(&name)
                                    .say(" in its place"),
                            ),
                        );
                    }
                }
            }
        }
    }

    /// The values at a selector, with the schema's default for an omitted one.
    fn texts(&mut self, case: Case, selector: &Selector, kind: Kind) -> Vec<String> {
        let default = |depth: usize| case.tool.schema.default_at(&selector.0[..depth]);
        let (mut texts, mut omitted) = (Vec::new(), false);
        for met in selector.select(case.arguments, &default) {
            let values = match met {
                Met::Value(list) if list.kind() == byleave_wire::Kind::Array => {
                    list.items().map(Some).collect()
                }
                Met::Value(value) => vec![Some(value)],
                Met::Misshapen => vec![None],
                Met::Omitted => Vec::new(),
            };
            omitted |= values.is_empty();
            for value in values {
                match value.as_ref().and_then(scalar_text) {
                    Some(text)
                        if text.contains('\u{fffd}') && case.arguments.has_lone_surrogate() =>
                    {
                        self.doubt(
                            selector,
                            &Problem::Refused("it holds half of a surrogate pair".into()),
                        );
                    }
                    Some(text) => texts.push(text.into_owned()),
                    None => self.doubt(
                        selector,
                        &Problem::CannotTell(
                            format!("it does not have the shape of a {kind}").into(),
                        ),
                    ),
                }
            }
        }
        match kind {
            Kind::Collection
                if omitted
                    || texts.is_empty()
                    || texts.iter().any(|name| name.trim().is_empty()) =>
            {
                self.doubt(
                    selector,
                    &Problem::CannotTell(
                        "it is omitted, so the call may reach any collection".into(),
                    ),
                );
            }
            // A search that names no folder starts where relative paths do.
            Kind::Tree if omitted => texts.push(".".into()),
            _ => {}
        }
        texts
    }

    fn read(
        &mut self,
        case: Case,
        argument: &'a Selector,
        kind: Kind,
        text: &str,
        changes: bool,
    ) -> Result<(), Problem> {
        let home = &case.layer.map.dirs.home;
        match kind {
            Kind::Path | Kind::Tree => {
                for folder in starts::of_path(case, argument, text)
                    .unwrap_or_else(|guess| self.guess(argument, guess))
                {
                    let readings = path::readings(
                        text,
                        &Base {
                            home,
                            folder: &folder,
                        },
                        case.facts,
                    )?;
                    let access = if changes { Access::Write } else { Access::Read };
                    self.add_file(File {
                        argument,
                        readings,
                        access,
                        tree: kind == Kind::Tree,
                        in_shell: false,
                    });
                }
            }
            Kind::Shell => self.read_shell(case, argument, text)?,
            Kind::Sql => self.read_sql(case, argument, text),
            Kind::Url => self.addresses.push(url::parse(text)?),
            Kind::Recipient => self.recipients.extend(recipient::parse(text)?),
            Kind::Word => word::check(text)?,
            Kind::Collection | Kind::Owner => {}
        }
        Ok(())
    }

    fn read_shell(
        &mut self,
        case: Case,
        argument: &'a Selector,
        line: &str,
    ) -> Result<(), Problem> {
        let (home, relative_to) = (&case.layer.map.dirs.home, &case.tool.row.relative_to);
        let analyse = |folder: &Path| {
            let mut analysis = shell::analyse(line, &Base { home, folder }, case.facts)?;
            // `ls` looks at wherever the shell starts. When the map does not say where, that is no reason to refuse it.
            if matches!(relative_to, RelativeTo::Either { .. } | RelativeTo::Unknown) {
                let start = [path::resolve(folder, case.facts)?];
                analysis.files.retain(|it| {
                    it.tree || it.access == Access::Write || it.readings.resolved != start
                });
            }
            Ok(analysis)
        };
        for folder in starts::of_shell(case).unwrap_or_else(|guess| self.guess(argument, guess)) {
            let analysis = analyse(&folder).inspect_err(|_: &Problem| {
                self.effects.insert(Effect::Execute);
            })?;
            if !analysis.unknown.is_empty()
                || analysis.commands.iter().any(|command| !command.routine)
            {
                self.effects.insert(Effect::Execute);
            }
            if matches!(relative_to, RelativeTo::Unknown)
                && !starts::is_immaterial(&analysis, &folder, analyse)
            {
                self.cannot_tell(argument, &[starts::UNKNOWN]);
            }
            self.cannot_tell(argument, &analysis.unknown);
            self.commands.extend(analysis.commands);
            for shell::File {
                readings,
                access,
                tree,
            } in analysis.files
            {
                self.effects
                    .extend((access == Access::Write).then_some(Effect::Write));
                self.add_file(File {
                    argument,
                    readings,
                    access,
                    tree,
                    in_shell: true,
                });
            }
        }
        Ok(())
    }

    /// With no `dialect`, the text must be harmless in each.
    fn read_sql(&mut self, case: Case, argument: &Selector, text: &str) {
        let all = [Dialect::PostgreSql, Dialect::MySql, Dialect::Sqlite];
        for dialect in all
            .into_iter()
            .filter(|&it| case.tool.home.dialect.is_none_or(|declared| declared == it))
        {
            match sql::analyse(text, dialect) {
                Ok(analysis) => {
                    self.effects
                        .extend(analysis.writes.then_some(Effect::Write));
                    self.effects
                        .extend(analysis.deletes.then_some(Effect::Delete));
                    self.may_write |= !analysis.unknown.is_empty();
                    self.cannot_tell(argument, &analysis.unknown);
                    self.statements.push((dialect, analysis));
                }
                Err(problem) => {
                    self.may_write = true;
                    self.doubt(argument, &problem);
                }
            }
        }
    }

    /// The call asks, and is still judged from the likeliest folder, so that a deny wins.
    fn guess(&mut self, argument: &Selector, guess: Guess) -> Vec<PathBuf> {
        self.cannot_tell(argument, &[guess.why]);
        vec![guess.folder]
    }

    fn add_file(&mut self, file: File<'a>) {
        self.cannot_tell(file.argument, &file.readings.unknown);
        self.files.push(file);
    }

    fn cannot_tell(&mut self, argument: &Selector, reasons: &[impl Clone + Into<Message>]) {
        reasons
            .iter()
            .for_each(|why| self.doubt(argument, &Problem::CannotTell(why.clone().into())));
    }

    fn doubt(&mut self, argument: &Selector, problem: &Problem) {
        self.doubts.push(match problem {
            Problem::Refused(why) => Reason::new(Verdict::Deny, format!("`{argument}`: {why}")),
            Problem::CannotTell(why) => Reason::new(
                Verdict::Ask,
                format!("cannot tell what `{argument}` does: {why}"),
            ),
        });
    }
}

impl File<'_> {
    pub fn is_changed(&self) -> bool {
        self.access == Access::Write
    }

    pub fn reached(&self) -> impl Iterator<Item = &Path> {
        self.readings.reached(self.is_changed())
    }
}

/// The host alone for plain HTTPS, and otherwise with its scheme and port.
fn as_in_a_scope(address: &Address) -> String {
    let url = address.url();
    if url.scheme() == "https" && url.port().is_none() {
        address.host()
    } else {
        address.to_string()
    }
}

pub(super) fn shown(path: &Path) -> String {
    quoted(&path.to_string_lossy())
}
