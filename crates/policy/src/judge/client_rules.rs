//! A shell line against those of a client's rules that the map's syntax cannot spell.

use std::path::Path;

use byleave_wire::Json;
use regex::Regex;

use super::LayerCall;
use super::analysis::{CallAnalysis, FromArgument};
use crate::kinds::shell::Access;
use crate::map::Kind;
use crate::text::wildcard;
use crate::{Cause, LinePattern, Matched, OrderedRule, Quote, Reason, Verdict};

/// Objects to a line that the client would have stopped, or might have.
pub(super) fn check(call: LayerCall, analysis: &CallAnalysis, objections: &mut Vec<Reason>) {
    let client_rules = &call.layer.map.client_rules;
    let Some(line) = analysis.texts_of(Kind::Shell).next() else {
        return;
    };

    for unreadable in &client_rules.unreadable {
        let problem = unreadable.problem.clone();
        objections
            .push(Reason::ask(Cause::UnreadableClientRules { problem }).at(&unreadable.origin));
    }

    if let Some(mode) = &client_rules.read_only_mode
        && !only_reads(analysis)
    {
        objections.push(Reason::ask(Cause::ClientOnlyReads { mode: mode.clone() }));
    }

    for rules in &client_rules.ordered {
        let list = OrderedList::compile(rules, call.arguments, objections);

        list.check_commands(line, analysis, objections);
        list.check_folders(analysis, objections);
    }
}

fn only_reads(analysis: &CallAnalysis) -> bool {
    let mut commands = analysis.commands.iter();
    let are_routine = commands.all(|command| command.value.routine);

    are_routine && !analysis.commands.is_empty() && !analysis.changes_a_file()
}

/// Rules of which the first that matches decides, ready to be matched against one call.
struct OrderedList<'a> {
    rules: Vec<CompiledRule<'a>>,
}

struct CompiledRule<'a> {
    rule: &'a OrderedRule,
    regex: Option<Regex>,
    arguments: &'a Json,
}

impl<'a> OrderedList<'a> {
    /// A deny or ask rule that does not compile becomes an objection.
    fn compile(
        rules: &'a [OrderedRule],
        arguments: &'a Json,
        objections: &mut Vec<Reason>,
    ) -> Self {
        let mut compiled = Vec::new();

        for rule in rules {
            let mut regex = None;
            if let LinePattern::Arguments(expression) = &rule.pattern {
                regex = Regex::new(expression).ok();

                if regex.is_none() && rule.verdict != Verdict::Allow {
                    let problem = format!("`{}` is not a regular expression of RE2", rule.text);
                    let cause = Cause::UnreadableClientRules { problem };
                    objections.push(Reason::ask(cause).at(&rule.origin));
                }
            }

            compiled.push(CompiledRule {
                rule,
                regex,
                arguments,
            });
        }

        Self { rules: compiled }
    }

    fn check_commands(
        &self,
        line: &FromArgument<String>,
        analysis: &CallAnalysis,
        objections: &mut Vec<Reason>,
    ) {
        let mut object = |rule: &CompiledRule, text: &str| {
            objections.push(rule.objection(line.logging.quote(text)));
        };

        for typed in &analysis.typed_commands {
            if let Some(rule) = self.restriction_on(typed) {
                object(rule, typed);
            }
        }

        // The client does not see other spellings, such as what a wrapper runs. So those count only
        // for a rule that names them.
        for form in analysis
            .commands
            .iter()
            .flat_map(|command| &command.value.forms)
        {
            if let Some(rule) = self.restriction_on(form)
                && rule.rule.pattern != LinePattern::Any
            {
                object(rule, form);
            }
        }

        // Some rules are about a pipe or a redirection, which no single command shows.
        let text = line.value.trim();
        let mut typed_commands = analysis.typed_commands.iter();
        if let Some(rule) = self.restriction_on(text)
            && !typed_commands.any(|typed| rule.matches_command(typed))
        {
            object(rule, text);
        }
    }

    /// The first rule that matches the command, unless it is an allow.
    fn restriction_on(&self, command: &str) -> Option<&CompiledRule<'a>> {
        let first = self.rules.iter().find(|rule| rule.matches_command(command));

        first.filter(|first| first.rule.verdict != Verdict::Allow)
    }

    fn check_folders(&self, analysis: &CallAnalysis, objections: &mut Vec<Reason>) {
        for file in analysis.used_files() {
            let is_folder = file.is_tree || file.access == Access::List;

            for path in file.reached() {
                let folder = if is_folder { Some(path) } else { path.parent() };
                let folder = folder.unwrap_or(path);

                if let Some(first) = self.rules.iter().find(|rule| rule.matches_folder(folder))
                    && first.rule.verdict != Verdict::Allow
                {
                    objections.push(first.objection(file.quote(path)));
                }
            }
        }
    }
}

impl CompiledRule<'_> {
    fn matches_command(&self, command: &str) -> bool {
        match &self.rule.pattern {
            LinePattern::Any => true,
            LinePattern::Prefix(prefix) => match command.strip_prefix(prefix.as_str()) {
                Some(rest) => rest.is_empty() || rest.starts_with(char::is_whitespace),
                None => false,
            },
            LinePattern::Wildcard(pattern) => {
                let without_rest = pattern.strip_suffix(" *").unwrap_or(pattern);
                wildcard(pattern, command) || wildcard(without_rest, command)
            }
            LinePattern::Arguments(_) => {
                let spelled = spell_arguments(&self.arguments.with("command", command));
                let regex = self.regex.as_ref();
                regex.is_some_and(|regex| regex.is_match(&spelled))
            }
            LinePattern::Folder(_) => false,
        }
    }

    fn matches_folder(&self, folder: &Path) -> bool {
        let LinePattern::Folder(pattern) = &self.rule.pattern else {
            return false;
        };

        wildcard(pattern, &folder.join("*").to_string_lossy())
    }

    fn objection(&self, matched: Quote) -> Reason {
        let cause = Cause::RuleMatches {
            verdict: self.rule.verdict,
            rule: format!("`{}`", self.rule.text),
            matched: Matched::Value(matched),
            failed_condition: None,
        };

        Reason::new(self.rule.verdict, cause).at(&self.rule.origin)
    }
}

/// JSON with its keys sorted, and a NUL on each side of every top-level member.
fn spell_arguments(arguments: &Json) -> String {
    let sorted = arguments.canonical();

    let mut members = Vec::new();
    for (key, value) in sorted.members() {
        members.push(format!("\0{}:{value}\0", Json::of(key.as_ref())));
    }

    format!("{{{}}}", members.join(","))
}
