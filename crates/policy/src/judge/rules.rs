//! Deny and ask rules against a call. Such a rule needs to match only one thing that it reaches.

use std::path::Path;

use super::analysis::{CallAnalysis, File};
use super::{LayerCall, any_denies, remark_about};
use crate::kinds::shell::{Access, Certainty};
use crate::kinds::{Problem, tree};
use crate::map::Kind;
use crate::rules::{CommandPattern, Family, LocatedPattern, Rule, Test};
use crate::selector::scalar_text;
use crate::text::wildcard;
use crate::{Cause, Matched, Quote, Reason, Remark, Verdict};

/// Objects for each deny or ask rule that matches, and for a row that is set to ask.
pub(super) fn check(call: LayerCall, analysis: &CallAnalysis, objections: &mut Vec<Reason>) {
    let mut file_rules = Vec::new();

    for bound in call.rules() {
        let rule = &bound.rule;
        if rule.verdict == Verdict::Allow {
            continue;
        }

        // A condition that fails to evaluate counts as holding.
        let failed_condition = match call.meets_condition(rule) {
            Ok(false) => continue,
            Ok(true) => None,
            Err(error) => {
                let why = remark_about(call.applied_tool, call.arguments, &error.to_string());
                Some(Box::new(why))
            }
        };

        for test in &bound.tests {
            let file_rule = FileRule::locate(rule, test, call, analysis);
            let matched = match &file_rule {
                Some(file_rule) => file_rule.find_match(analysis),
                None => find_match(test, call, analysis),
            };

            if let Some(matched) = matched {
                objections.push(rule_matches(rule, matched, failed_condition.clone()));
            } else if let Some(command) = find_possible_match(test, analysis) {
                objections.push(rule_may_match(rule, command));
            }

            if let Some(file_rule) = file_rule {
                file_rules.push(file_rule);
            }
        }
    }

    // Searching a tree is slow, and can only ask, so it is skipped for a call that is denied.
    if !any_denies(objections) {
        let trees = analysis.files.iter().filter(|file| file.is_tree);
        objections.extend(trees.filter_map(|tree| search_tree(tree, &file_rules, call)));
    }

    check_row(call, objections);
}

fn check_row(call: LayerCall, objections: &mut Vec<Reason>) {
    let row = &call.tool.row;

    for (mode, origin) in &row.modes {
        if *mode == Verdict::Ask {
            objections.push(Reason::ask(Cause::Mode(Verdict::Ask)).at(origin));
        }
    }
    if row.drafted {
        objections.push(Reason::ask(Cause::Drafted).at(&row.origin));
    }
}

fn rule_matches(rule: &Rule, matched: Matched, failed_condition: Option<Box<Remark>>) -> Reason {
    // `cp .env.example .env` reveals nothing of `.env`, so a person may let it run.
    let verdict = match matched {
        Matched::Overwritten(_) => Verdict::Ask,
        _ => rule.verdict,
    };

    let cause = Cause::RuleMatches {
        verdict: rule.verdict,
        rule: rule.to_string(),
        matched,
        failed_condition,
    };
    Reason::new(verdict, cause).at(&rule.origin)
}

fn rule_may_match(rule: &Rule, command: Quote) -> Reason {
    let cause = Cause::RuleMayMatch {
        rule: rule.to_string(),
        command,
    };
    Reason::ask(cause).at(&rule.origin)
}

/// What a test finds in the call. Tests on files are left to [`FileRule`].
fn find_match(test: &Test, call: LayerCall, analysis: &CallAnalysis) -> Option<Matched> {
    match test {
        Test::EveryCall => Some(Matched::WholeCall),
        Test::Files { .. } => None,
        Test::Commands(pattern) => find_command(pattern, analysis).map(Matched::Value),
        Test::Hosts(pattern) => {
            let mut addresses = analysis.addresses.iter();
            let address = addresses.find(|address| pattern.reaches(&address.value))?;
            Some(Matched::Value(address.quote()))
        }
        Test::Recipients(pattern) => {
            let mut recipients = analysis.recipients.iter();
            let recipient = recipients.find(|recipient| pattern.covers(&recipient.value))?;
            Some(Matched::Value(recipient.quote()))
        }
        Test::Text(kind, pattern) => find_text(*kind, pattern, analysis).map(Matched::Value),
        Test::Parameter(name, pattern) => {
            parameter_matches(call, name, pattern).then(|| Matched::Argument(name.clone()))
        }
    }
}

/// Tries every form of every command, and then each line as a whole.
fn find_command(pattern: &CommandPattern, analysis: &CallAnalysis) -> Option<Quote> {
    for command in &analysis.commands {
        let mut forms = command.value.forms.iter();
        if let Some(form) = forms.find(|form| pattern.matches(form)) {
            return Some(command.logging.quote(form));
        }
        if pattern.matches_in_any_spelling(&command.value) == Certainty::Yes {
            return Some(command.logging.quote(&command.value.written));
        }
    }

    for line in analysis.texts_of(Kind::Shell) {
        let text = line.value.trim();
        if pattern.matches(text) {
            return Some(line.logging.quote(text));
        }
    }
    None
}

/// Ignores case and surrounding space, as a server may.
fn find_text(kind: Kind, pattern: &str, analysis: &CallAnalysis) -> Option<Quote> {
    let pattern = pattern.to_lowercase();

    let mut values = analysis.single_values_of(kind).into_iter();
    let matching = values.find(|text| wildcard(&pattern, &text.value.trim().to_lowercase()))?;
    Some(matching.quote())
}

/// Whether a top-level argument fits the pattern as text, or is the same number.
fn parameter_matches(call: LayerCall, name: &str, pattern: &str) -> bool {
    let Some(value) = call.argument_or_default(name) else {
        return false;
    };
    let Some(text) = scalar_text(&value) else {
        return false;
    };

    let is_same_number = |number: f64| pattern.parse() == Ok(number);
    wildcard(pattern, &text) || value.as_f64().is_some_and(is_same_number)
}

/// A command that the test could match, depending on words that are known only when it runs.
fn find_possible_match(test: &Test, analysis: &CallAnalysis) -> Option<Quote> {
    let Test::Commands(pattern) = test else {
        return None;
    };

    for command in &analysis.commands {
        if pattern.may_match(&command.value) {
            return Some(command.logging.quote(&command.value.written));
        }
    }
    None
}

/// Asks when a deny or ask rule matches something beneath a folder that is used whole.
fn search_tree(folder: &File, rules: &[FileRule], call: LayerCall) -> Option<Reason> {
    let rules: Vec<&FileRule> = rules.iter().filter(|rule| rule.concerns(folder)).collect();
    if rules.is_empty() {
        return None;
    }

    let rule_for = |path: &Path| rules.iter().find(|rule| rule.matches(folder, path));
    let found = tree::find(&folder.readings, call.facts, |path| {
        rule_for(path).is_some()
    });

    let argument = folder.argument.to_string();
    match found {
        Ok(None) => None,
        Ok(Some(path)) => {
            let rule = rule_for(&path)?.rule;
            let cause = Cause::RuleMatchesInTree {
                argument,
                path: folder.quote(&path),
                verdict: rule.verdict,
                rule: rule.to_string(),
            };
            Some(Reason::ask(cause).at(&rule.origin))
        }
        Err(Problem::Refused(message) | Problem::CannotTell(message)) => {
            let problem = folder.logging.remark(&message);
            Some(Reason::ask(Cause::UnsearchableTree { argument, problem }))
        }
    }
}

/// A deny or ask rule on files, with the links in its pattern resolved for this call.
struct FileRule<'a> {
    rule: &'a Rule,
    pattern: LocatedPattern,
    only_changed: bool,
}

impl<'a> FileRule<'a> {
    /// `None` when the test is not on files, or the call names none.
    fn locate(
        rule: &'a Rule,
        test: &'a Test,
        call: LayerCall,
        analysis: &CallAnalysis,
    ) -> Option<Self> {
        let Test::Files {
            pattern,
            only_changed,
        } = test
        else {
            return None;
        };
        if analysis.files.is_empty() {
            return None;
        }

        Some(Self {
            rule,
            pattern: pattern.locate(call.facts).in_every_worktree(call.project),
            only_changed: *only_changed,
        })
    }

    fn concerns(&self, file: &File) -> bool {
        if self.only_changed {
            return file.may_be_changed();
        }

        // What a command may change, it also mentions if there is anything to read.
        file.access != Access::MayChange
    }

    /// Whether it matches `path`, which is one of the file's names or is beneath it.
    fn matches(&self, file: &File, path: &Path) -> bool {
        self.pattern.matches_on_disk(path, &file.readings)
    }

    fn find_match(&self, analysis: &CallAnalysis) -> Option<Matched> {
        let mut overwritten = None;

        for file in analysis.files.iter().filter(|file| self.concerns(file)) {
            let Some(name) = self.matching_name(file) else {
                continue;
            };

            let path = file.quote(name);
            match file.access {
                Access::MayChange => return Some(Matched::PossiblyChanged(path)),
                Access::Overwrite if self.rule.family() == Some(Family::Read) => {
                    overwritten = Some(Matched::Overwritten(path));
                }
                _ => return Some(Matched::Value(path)),
            }
        }

        overwritten
    }

    fn matching_name<'file>(&self, file: &'file File) -> Option<&'file Path> {
        let mut names = file.readings.names();

        // `ls .env` tells no more than `ls` does, so it is judged as a listing of the folder.
        if file.access == Access::Stat {
            return names
                .filter_map(Path::parent)
                .find(|folder| self.matches(file, folder));
        }

        names.find(|name| self.matches(file, name))
    }
}
