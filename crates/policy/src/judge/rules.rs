//! Rules against a call. A deny or ask needs to match one thing that the call reaches; an allow must cover them all.

use std::path::{Path, PathBuf};

use super::Case;
use super::survey::{File, Survey, shown};
use crate::kinds::url::Address;
use crate::kinds::{shell, tree};
use crate::map::Kind;
use crate::rules::{Bound, Located, Rule, Test};
use crate::selector::{Selector, scalar_text};
use crate::text::{quoted, wildcard};
use crate::{Reason, Verdict};

pub(super) fn object(case: Case, survey: &Survey, objections: &mut Vec<Reason>) {
    let row = &case.tool.row;
    let mut file_rules = Vec::new();
    for Bound { rule, tests } in case
        .rules()
        .filter(|bound| bound.rule.verdict != Verdict::Allow)
    {
        // A condition that fails to evaluate counts as matching.
        let failure = match case.condition(rule) {
            Ok(false) => continue,
            Ok(true) => String::new(),
            Err(why) => format!(", because its condition failed: {why}"),
        };
        for test in tests {
            let files = (!survey.files.is_empty())
                .then(|| FileRule::new(rule, test, case))
                .flatten();
            if let Some(what) = files
                .as_ref()
                .map_or_else(|| matched(test, survey, case), |it| it.matched(survey))
            {
                let text = format!("the {} rule {rule} matches {what}{failure}", rule.verdict);
                objections.push(Reason::new(rule.verdict, text).at(&rule.origin));
            } else if let Some(command) = survey
                .commands
                .iter()
                .find(|command| could_dodge(test, command))
            {
                let text = format!(
                    "cannot tell whether {} is what the rule {rule} matches",
                    quoted(&command.written)
                );
                objections.push(Reason::new(Verdict::Ask, text).at(&rule.origin));
            }
            file_rules.extend(files);
        }
    }
    if objections
        .iter()
        .all(|reason| reason.verdict != Verdict::Deny)
    {
        objections.extend(
            survey
                .files
                .iter()
                .filter(|file| file.tree)
                .filter_map(|file| beneath(file, &file_rules, case)),
        );
    }
    let asking = row.modes.iter().filter(|(mode, _)| *mode == Verdict::Ask);
    objections.extend(
        asking.map(|(_, origin)| Reason::new(Verdict::Ask, "its mode is `ask`").at(origin)),
    );
    if row.drafted {
        let text = "its row is a draft, which asks until a person checks it and removes `drafted`";
        objections.push(Reason::new(Verdict::Ask, text).at(&row.origin));
    }
}

/// The reasons for which the call may run unasked, if the allow rules cover it.
pub(super) fn allowance(case: Case, survey: &Survey) -> Option<Vec<Reason>> {
    if let Some((_, origin)) = case
        .tool
        .row
        .modes
        .iter()
        .find(|(mode, _)| *mode == Verdict::Allow)
    {
        return Some(vec![
            Reason::new(Verdict::Allow, "its mode is `allow`").at(origin),
        ]);
    }
    let reason = |rule: &Rule| {
        Reason::new(Verdict::Allow, format!("the allow rule {rule} covers it")).at(&rule.origin)
    };
    let allows: Vec<(&Rule, &Test)> = case.allows().collect();
    if let Some((rule, _)) = allows.iter().find(|(_, test)| covers(test, survey, case)) {
        return Some(vec![reason(rule)]);
    }
    // Each command of a line may have a rule of its own. A routine one needs none while the line changes no file.
    let is_free = |command: &shell::Command| {
        command.routine && case.tool.row.only_reads() && !survey.files.iter().any(File::is_changed)
    };
    let rule_for = |command: &shell::Command| {
        allows.iter().find(|(_, test)| matches!(test, Test::Commands(pattern) if pattern.matches(&command.text) || pattern.matches(&command.written)))
    };
    let needing = survey.commands.iter().filter(|command| !is_free(command));
    let reasons: Vec<Reason> = needing
        .map(|command| Some(reason(rule_for(command)?.0)))
        .collect::<Option<_>>()?;
    (!reasons.is_empty()).then_some(reasons)
}

/// Whether an allow rule names this path itself, for the tool whose argument it is.
pub(super) fn allows_path(case: Case, file: &File, path: &Path) -> bool {
    let covers = |test: &Test| matches!(test, Test::Files { pattern, .. } if pattern.locate(case.facts).matches(path, false));
    !file.in_shell && case.allows().any(|(_, test)| covers(test))
}

pub(super) fn allows_address(case: Case, address: &Address) -> bool {
    case.allows()
        .any(|(_, test)| matches!(test, Test::Hosts(hosts) if hosts.covers(address)))
}

/// What a deny or ask test, other than one of files, finds in the call.
fn matched(test: &Test, survey: &Survey, case: Case) -> Option<String> {
    match test {
        Test::Call => Some("this call".into()),
        Test::Files { .. } => None,
        Test::Commands(pattern) => {
            let forms = survey
                .commands
                .iter()
                .flat_map(|command| &command.forms)
                .map(String::as_str);
            forms
                .chain(survey.texts_of(Kind::Shell).map(str::trim))
                .find(|form| pattern.matches(form))
                .map(quoted)
        }
        Test::Hosts(hosts) => survey
            .addresses
            .iter()
            .find(|it| hosts.reaches(it))
            .map(|it| format!("`{it}`")),
        Test::Recipients(pattern) => survey
            .recipients
            .iter()
            .find(|it| pattern.covers(it))
            .map(|it| quoted(&it.to_string())),
        Test::Text(kind, pattern) => {
            let pattern = pattern.to_lowercase();
            texts(*kind, survey)
                .find(|text| wildcard(&pattern, &text.trim().to_lowercase()))
                .map(|text| quoted(&text))
        }
        Test::Parameter(name, pattern) => {
            let given = case.arguments.get(name).filter(|value| !value.is_null());
            let value = given.or_else(|| case.tool.schema.default_at(&Selector::key(name).0))?;
            let same_number = || {
                value
                    .as_f64()
                    .is_some_and(|number| pattern.parse() == Ok(number))
            };
            (wildcard(pattern, &scalar_text(&value)?) || same_number()).then(|| format!("`{name}`"))
        }
    }
}

/// Whether words that are known only at run time could make the command one that the test matches.
fn could_dodge(test: &Test, command: &shell::Command) -> bool {
    matches!(test, Test::Commands(pattern) if command.open_starts.iter().any(|start| pattern.may_match(start)))
}

/// Whether an allow test covers every value of its kind, of which there must be one.
fn covers(test: &Test, survey: &Survey, case: Case) -> bool {
    fn all<T>(values: impl Iterator<Item = T>, covered: impl FnMut(T) -> bool) -> bool {
        let mut values = values.peekable();
        values.peek().is_some() && values.all(covered)
    }
    match test {
        Test::Call => true,
        Test::Files { pattern, .. } => {
            let located = pattern.locate(case.facts);
            // A server that leaves `~` alone would make a folder of that name. The scope bounds that; rules need not.
            let exists = |path: &&PathBuf| !matches!(case.facts.entry(path), Ok(None));
            let links = survey
                .files
                .iter()
                .filter(|it| it.is_changed())
                .flat_map(|it| &it.readings.when_changed);
            let reached = survey
                .files
                .iter()
                .flat_map(|file| &file.readings.resolved)
                .chain(links.filter(exists));
            all(reached, |path| located.matches(path, false))
        }
        Test::Commands(pattern) => all(survey.texts_of(Kind::Shell), |line| pattern.spells(line)),
        Test::Hosts(hosts) => all(survey.addresses.iter(), |address| hosts.covers(address)),
        Test::Recipients(pattern) => all(survey.recipients.iter(), |recipient| {
            pattern.covers(recipient)
        }),
        Test::Text(kind, pattern) => all(texts(*kind, survey), |text| wildcard(pattern, &text)),
        Test::Parameter(..) => false,
    }
}

/// The values of a kind, with a list of recipients taken apart.
fn texts<'a>(kind: Kind, survey: &'a Survey) -> impl Iterator<Item = String> + 'a {
    let recipients = survey
        .recipients
        .iter()
        .filter(move |_| kind == Kind::Recipient)
        .map(ToString::to_string);
    recipients.chain(
        survey
            .texts_of(kind)
            .filter(move |_| kind != Kind::Recipient)
            .map(String::from),
    )
}

/// A tree asks when a deny or ask rule matches something in it.
fn beneath(file: &File, rules: &[FileRule], case: Case) -> Option<Reason> {
    let rule_for = |path: &Path| {
        rules
            .iter()
            .find(|it| it.concerns(file) && it.pattern.matches(path, file.readings.ignores_case))
    };
    if !rules.iter().any(|rule| rule.concerns(file)) {
        return None;
    }
    match tree::find(&file.readings, case.facts, |path| rule_for(path).is_some()) {
        Ok(found) => {
            let (path, rule) =
                found.and_then(|path| Some((shown(&path), rule_for(&path)?.rule)))?;
            let text = format!(
                "`{}` takes in {path}, which the {} rule {rule} matches",
                file.argument, rule.verdict
            );
            Some(Reason::new(Verdict::Ask, text).at(&rule.origin))
        }
        Err(problem) => Some(Reason::new(
            Verdict::Ask,
            format!("cannot tell what `{}` takes in: {problem}", file.argument),
        )),
    }
}

/// A deny or ask rule on files, located for this call.
struct FileRule<'a> {
    rule: &'a Rule,
    pattern: Located<'a>,
    only_changed: bool,
}

impl<'a> FileRule<'a> {
    fn new(rule: &'a Rule, test: &'a Test, case: Case) -> Option<Self> {
        let Test::Files {
            pattern,
            only_changed,
        } = test
        else {
            return None;
        };
        Some(Self {
            rule,
            pattern: pattern.locate(case.facts),
            only_changed: *only_changed,
        })
    }

    fn concerns(&self, file: &File) -> bool {
        !self.only_changed || file.is_changed()
    }

    fn matched(&self, survey: &Survey) -> Option<String> {
        let mut files = survey.files.iter().filter(|file| self.concerns(file));
        files
            .find_map(|file| {
                file.readings
                    .names()
                    .find(|name| self.pattern.matches(name, file.readings.ignores_case))
            })
            .map(shown)
    }
}

impl<'a> Case<'a> {
    fn rules(self) -> impl Iterator<Item = &'a Bound> {
        self.tool.rules(&self.layer.map).iter()
    }

    /// The allow rules whose condition holds.
    fn allows(self) -> impl Iterator<Item = (&'a Rule, &'a Test)> {
        let holding = self.rules().filter(move |it| {
            it.rule.verdict == Verdict::Allow && self.condition(&it.rule) == Ok(true)
        });
        holding.flat_map(|bound| bound.tests.iter().map(|test| (bound.rule.as_ref(), test)))
    }

    fn condition(self, rule: &Rule) -> Result<bool, String> {
        rule.when.as_ref().map_or(Ok(true), |when| {
            when.holds(self.caller, self.tool, self.arguments)
        })
    }
}
