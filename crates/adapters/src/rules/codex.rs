//! Codex's prefix rules, of which the strictest that matches decides.

use std::path::{Path, PathBuf};

use byleave_policy::{ClientRules, Origin, RuleList, Verdict};
use serde_json::Value;

use super::settings::{Settings, files_in, note_unreadable, origin, read_text};
use super::{codex_turn, folders_down_to, path_in_variable, rule_for_prefix, starlark};
use crate::event::Event;

const SYSTEM_FOLDER: &str = "/etc/codex";

/// How many prefixes the alternatives of one rule may spell.
const MAX_PREFIXES: usize = 1000;

/// A `prefix_rule`, with its alternatives spelled out.
struct PrefixRule {
    verdict: Verdict,
    prefixes: Vec<String>,
    origin: Origin,
}

/// Adds all that would have stopped a shell line.
pub fn add_rules(event: &Event, rules: &mut ClientRules) {
    let mut folders = vec![PathBuf::from(SYSTEM_FOLDER), user_folder(&event.home)];
    for folder in folders_down_to(&event.project) {
        folders.push(folder.join(".codex"));
    }

    let mut prefix_rules = required_rules(rules);
    for folder in folders {
        prefix_rules.extend(rules_in(&folder, rules));
    }

    for rule in prefix_rules {
        if rule.verdict == Verdict::Allow {
            continue;
        }

        let in_map = |prefix: &String| (format!("Bash({prefix} *)"), rule.origin.clone());
        rules.lists.push(RuleList {
            verdict: rule.verdict,
            slash_root: event.project.clone(),
            rules: rule.prefixes.iter().map(in_map).collect(),
        });
    }

    codex_turn::add_limits(event, rules);
}

pub fn allowed_by_user(home: &Path) -> Vec<String> {
    let mut allowed = Vec::new();

    for rule in rules_in(&user_folder(home), &mut ClientRules::default()) {
        if rule.verdict == Verdict::Allow {
            allowed.extend(
                rule.prefixes
                    .iter()
                    .filter_map(|prefix| rule_for_prefix(prefix)),
            );
        }
    }

    allowed
}

fn user_folder(home: &Path) -> PathBuf {
    path_in_variable("CODEX_HOME").unwrap_or_else(|| home.join(".codex"))
}

/// The rules in the files of one level.
fn rules_in(folder: &Path, rules: &mut ClientRules) -> Vec<PrefixRule> {
    let mut found = Vec::new();

    for path in files_in(&folder.join("rules"), "rules", rules) {
        let text = read_text(&path, rules).unwrap_or_default();

        let mut calls = Vec::new();
        if let Err(unsupported) = starlark::read_calls(&text, &mut calls) {
            let problem = "byleave reads only calls whose arguments are plain strings and lists";
            note_unreadable(origin(&path, unsupported.line), problem, rules);
        }

        for call in calls.iter().filter(|call| call.function == "prefix_rule") {
            let argument =
                |name, position| call.arguments.get(name).or(call.arguments.get(position));
            let pattern = argument("pattern", "0");
            let decision = argument("decision", "1");

            found.extend(PrefixRule::new(
                pattern,
                decision,
                origin(&path, call.line),
                rules,
            ));
        }
    }

    found
}

/// The rules that an administrator requires.
fn required_rules(rules: &mut ClientRules) -> Vec<PrefixRule> {
    let path = Path::new(SYSTEM_FOLDER).join("requirements.toml");
    let Some(settings) = Settings::read_toml(&path, rules) else {
        return Vec::new();
    };

    let mut found = Vec::new();
    for rule in settings.items("/rules/prefix_rules", rules) {
        let (pattern, decision) = (rule.get("pattern"), rule.get("decision"));
        found.extend(PrefixRule::new(pattern, decision, origin(&path, 0), rules));
    }

    found
}

impl PrefixRule {
    fn new(
        pattern: Option<&Value>,
        decision: Option<&Value>,
        origin: Origin,
        rules: &mut ClientRules,
    ) -> Option<Self> {
        let verdict = match decision.map(Value::as_str) {
            None | Some(Some("allow")) => Verdict::Allow,
            Some(Some("forbidden")) => Verdict::Deny,
            Some(_) => Verdict::Ask,
        };

        let Some(prefixes) = pattern.and_then(spell_out) else {
            if verdict != Verdict::Allow {
                let problem = format!(
                    "`pattern` must be a list of words that spells at most {MAX_PREFIXES} commands"
                );
                note_unreadable(origin, problem, rules);
            }
            return None;
        };

        Some(Self {
            verdict,
            prefixes,
            origin,
        })
    }
}

/// Every prefix that a pattern stands for.
fn spell_out(pattern: &Value) -> Option<Vec<String>> {
    let (first, rest) = pattern.as_array()?.split_first()?;
    let mut prefixes: Vec<String> = alternatives(first)?.into_iter().map(String::from).collect();

    for place in rest {
        let words = alternatives(place)?;
        if prefixes.len() * words.len() > MAX_PREFIXES {
            return None;
        }

        let mut longer = Vec::new();
        for prefix in &prefixes {
            longer.extend(words.iter().map(|word| format!("{prefix} {word}")));
        }
        prefixes = longer;
    }

    Some(prefixes)
}

/// The words that may stand in one place. The requirements file wraps them in a table.
fn alternatives(place: &Value) -> Option<Vec<&str>> {
    let unwrapped = place.get("token").or(place.get("any_of")).unwrap_or(place);

    match unwrapped {
        Value::String(word) => Some(vec![word]),
        Value::Array(words) => words.iter().map(Value::as_str).collect(),
        _ => None,
    }
}
