//! Allow rules against a call. Such a rule must cover everything of its kind that the call reaches.

use std::path::Path;

use super::LayerCall;
use super::analysis::{CallAnalysis, File};
use crate::kinds::shell::{self, Access};
use crate::kinds::url::Address;
use crate::map::Kind;
use crate::rules::{FilePattern, Rule, Test};
use crate::text::wildcard;
use crate::{Cause, Quote, Reason, Verdict};

/// Why the call may run unasked, if its row's mode or the allow rules say that it may.
pub(super) fn reasons(call: LayerCall, analysis: &CallAnalysis) -> Option<Vec<Reason>> {
    if let Some(origin) = call.tool.row.mode_origin(Verdict::Allow) {
        return Some(vec![Reason::allow(Cause::Mode(Verdict::Allow)).at(origin)]);
    }

    let rules = applicable_rules(call);
    for (rule, test) in &rules {
        // A rule on files says nothing of the commands that a line runs.
        let is_only_for_files = rule.is_on_files() && call.tool.row.has(Kind::Shell);

        if !is_only_for_files && covers_call(test, call, analysis) {
            return Some(vec![allowed_by(rule)]);
        }
    }

    reasons_for_each_command(&rules, call, analysis)
}

/// The first command of a shell line that is not routine, and that no allow rule covers.
pub(super) fn command_without_rule(call: LayerCall, analysis: &CallAnalysis) -> Option<Quote> {
    let rules = applicable_rules(call);

    for command in &analysis.commands {
        let has_rule = rules
            .iter()
            .any(|(_, test)| covers_command(test, &command.value));
        if !has_rule && !command.value.routine {
            return Some(command.logging.quote(&command.value.written));
        }
    }
    None
}

/// Whether an allow rule names this very path, for the tool whose argument it is.
pub(super) fn names_path(
    call: LayerCall,
    analysis: &CallAnalysis,
    file: &File,
    path: &Path,
) -> bool {
    let rules = applicable_rules(call);

    if !file.is_in_shell {
        return rules.iter().any(|(_, test)| match test {
            Test::Files { pattern, .. } => pattern.locate(call.facts).matches(path),
            _ => false,
        });
    }

    // Leave to read a folder is no leave to `cd` there and run a program. In the sandbox, the
    // folder in which a program runs is judged as one that it changes.
    let is_routine = analysis
        .commands
        .iter()
        .all(|command| command.value.routine);
    if file.access == Access::List && !is_routine && !analysis.is_contained {
        return false;
    }

    // A bare `Read` or `Edit` names no path, and so reaches only as far as the scope.
    rules.iter().any(|(rule, test)| {
        rule.pattern.is_some() && covers_shell_file(rule, test, call, file, path)
    })
}

/// Whether a `Read` rule covers a path that a shell line reads, or an `Edit` rule one that it
/// changes.
fn covers_shell_file(rule: &Rule, test: &Test, call: LayerCall, file: &File, path: &Path) -> bool {
    let Test::Files {
        pattern,
        only_changed,
    } = test
    else {
        return false;
    };
    if !rule.is_on_files() || *only_changed != file.is_changed() {
        return false;
    }

    // `src/*` matches the folder `src/a`, but not all that is in it.
    let pattern = pattern.locate(call.facts);
    pattern.matches(path) && (!file.is_tree || pattern.matches(&path.join("any/depth")))
}

/// The `Edit` rules that cover the files which a shell line changes. `None` if one has no rule.
fn reasons_for_changed_files(
    rules: &[(&Rule, &Test)],
    call: LayerCall,
    analysis: &CallAnalysis,
) -> Option<Vec<Reason>> {
    let mut reasons = Vec::new();

    for file in analysis.files.iter().filter(|file| file.is_changed()) {
        for path in file.reached() {
            let mut candidates = rules.iter();
            let (rule, _) =
                candidates.find(|(rule, test)| covers_shell_file(rule, test, call, file, path))?;
            reasons.push(allowed_by(rule));
        }
    }

    Some(reasons)
}

/// Whether an `Edit` rule covers all that is beneath the folder.
pub(super) fn edits_whole_folder(call: LayerCall, folder: &Path) -> bool {
    edits_path(call, &folder.join("any/depth"))
}

/// Whether an `Edit` rule with a pattern covers the path.
pub(super) fn edits_path(call: LayerCall, path: &Path) -> bool {
    applicable_rules(call)
        .iter()
        .any(|(rule, test)| match test {
            Test::Files {
                pattern,
                only_changed: true,
            } if rule.pattern.is_some() => pattern.locate(call.facts).matches(path),
            _ => false,
        })
}

/// Whether an allow rule covers this address.
pub(super) fn names_address(call: LayerCall, address: &Address) -> bool {
    applicable_rules(call).iter().any(|(_, test)| match test {
        Test::Hosts(pattern) => pattern.covers(address),
        _ => false,
    })
}

/// The allow rules whose condition holds, each with its test.
fn applicable_rules(call: LayerCall<'_>) -> Vec<(&Rule, &Test)> {
    let mut rules = Vec::new();

    for bound in call.rules() {
        let rule = bound.rule.as_ref();
        if rule.verdict == Verdict::Allow && call.meets_condition(rule) == Ok(true) {
            rules.extend(bound.tests.iter().map(|test| (rule, test)));
        }
    }
    rules
}

fn allowed_by(rule: &Rule) -> Reason {
    let cause = Cause::AllowedByRule {
        rule: rule.to_string(),
    };
    Reason::allow(cause).at(&rule.origin)
}

/// Each command of a shell line may be covered by a rule of its own.
fn reasons_for_each_command(
    rules: &[(&Rule, &Test)],
    call: LayerCall,
    analysis: &CallAnalysis,
) -> Option<Vec<Reason>> {
    // A command that only reads or edits files needs no rule of its own, as long as `Edit` rules
    // cover all that the line changes.
    let mut for_files = None;
    if call.tool.row.only_reads() {
        for_files = reasons_for_changed_files(rules, call, analysis);
    }

    let mut reasons = Vec::new();
    for command in &analysis.commands {
        let command = &command.value;
        let only_uses_files = command.routine || (command.only_edits && analysis.changes_a_file());
        if only_uses_files && for_files.is_some() {
            continue;
        }

        let (rule, _) = rules
            .iter()
            .find(|(_, test)| covers_command(test, command))?;
        reasons.push(allowed_by(rule));
    }
    reasons.extend(for_files.into_iter().flatten());

    if reasons.is_empty() {
        return None;
    }
    Some(reasons)
}

fn covers_command(test: &Test, command: &shell::Command) -> bool {
    let Test::Commands(pattern) = test else {
        return false;
    };

    pattern.matches(&command.text) || pattern.matches(&command.written)
}

/// Whether the test covers every value of its kind. There must be at least one.
fn covers_call(test: &Test, call: LayerCall, analysis: &CallAnalysis) -> bool {
    match test {
        Test::EveryCall => true,
        Test::Files { pattern, .. } => covers_files(pattern, call, analysis),
        Test::Commands(pattern) => {
            let lines = analysis.texts_of(Kind::Shell);
            some_and_all(lines, |line| pattern.is_exactly(&line.value))
        }
        Test::Hosts(pattern) => {
            some_and_all(&analysis.addresses, |host| pattern.covers(&host.value))
        }
        Test::Recipients(pattern) => {
            some_and_all(&analysis.recipients, |to| pattern.covers(&to.value))
        }
        Test::Text(kind, pattern) => {
            let texts = analysis.single_values_of(*kind);
            some_and_all(texts, |text| wildcard(pattern, &text.value))
        }
        Test::Parameter(..) => false,
    }
}

fn covers_files(pattern: &FilePattern, call: LayerCall, analysis: &CallAnalysis) -> bool {
    let mut paths = Vec::new();

    for file in &analysis.files {
        paths.extend(&file.readings.resolved);

        // A server that does not expand `~` would create a folder of that name. The scope bounds
        // that, so a rule has to cover such a reading only once it exists.
        if file.is_changed() {
            let readings = file.readings.when_changed.iter();
            paths.extend(readings.filter(|path| !matches!(call.facts.entry(path), Ok(None))));
        }
    }

    let pattern = pattern.locate(call.facts);
    some_and_all(paths, |path| pattern.matches(path))
}

/// Whether there is at least one value, and all of them are covered.
fn some_and_all<T>(values: impl IntoIterator<Item = T>, is_covered: impl FnMut(T) -> bool) -> bool {
    let mut values = values.into_iter().peekable();
    values.peek().is_some() && values.all(is_covered)
}
