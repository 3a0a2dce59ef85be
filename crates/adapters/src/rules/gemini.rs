//! Gemini CLI's policy files and lists of tools. The rule with the highest priority decides.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use byleave_policy::{ClientRules, LinePattern, OrderedRule, Verdict};

use super::gemini_policy::{RankedRule, SHELL_TOOL_NAMES, Tier, read_policies};
use super::settings::{Settings, origin, paths_in};
use super::{path_in_variable, rule_for_prefix};
use crate::call::BuiltinCall;
use crate::event::Event;

const SYSTEM_FOLDER: &str = "/etc/gemini-cli";

/// Each list of `tools` that stops commands, with its verdict and its priority in the user's tier.
const RESTRICTING_LISTS: [(&str, Verdict, u32); 2] = [
    ("/tools/exclude", Verdict::Deny, 400),
    ("/tools/confirmationRequired", Verdict::Ask, 350),
];

/// Each list of `tools` that denies the commands which it lacks, with the priority of that denial.
const ALLOWLISTS: [(&str, u32); 2] = [("/tools/allowed", 290), ("/tools/core", 240)];

/// Adds all that would have stopped a shell line.
pub fn add_rules(event: &Event, call: &BuiltinCall, rules: &mut ClientRules) {
    let levels = levels(event, rules);

    let mut ranked = policies(event, &levels, rules);
    for settings in &levels {
        ranked.extend(listed_restrictions(settings, rules));
    }
    ranked.extend(call.added_cd().map(allow_added_cd));

    // Among rules of one priority, the strictest is tried first.
    ranked.sort_by_key(|ranked| Reverse((ranked.rank, ranked.rule.verdict)));

    for (pointer, priority) in ALLOWLISTS {
        let has_list = |settings: &&Settings| settings.content.pointer(pointer).is_some();
        let Some(settings) = levels.iter().find(has_list) else {
            continue;
        };

        let listed = allowlist(settings, pointer, rules);
        if !listed.is_empty() {
            let higher = ranked
                .iter()
                .filter(|ranked| ranked.rank > (Tier::User, priority));
            let higher = higher.map(|ranked| ranked.rule.clone());
            rules.ordered.push(higher.chain(listed).collect());
        }
    }

    let in_order = ranked.into_iter().map(|ranked| ranked.rule);
    rules.ordered.push(in_order.collect());
}

pub fn allowed_by_user(home: &Path) -> Vec<String> {
    let ignored = &mut ClientRules::default();
    let folder = user_folder(home);

    let policies = read_policies(&folder.join("policies"), Tier::User, ignored);
    let mut candidates: Vec<_> = policies.into_iter().map(|ranked| ranked.rule).collect();
    if let Some(settings) = Settings::read_json(&folder.join("settings.json"), ignored) {
        candidates.extend(allowlist(&settings, "/tools/allowed", ignored));
    }

    let mut allowed = Vec::new();
    for rule in candidates {
        if let (Verdict::Allow, LinePattern::Prefix(prefix)) = (rule.verdict, &rule.pattern) {
            allowed.extend(rule_for_prefix(prefix));
        }
    }

    allowed
}

fn user_folder(home: &Path) -> PathBuf {
    let home = path_in_variable("GEMINI_CLI_HOME").unwrap_or_else(|| home.to_owned());

    home.join(".gemini")
}

/// The settings of each level that has any, starting with the one that overrides the others.
fn levels(event: &Event, rules: &mut ClientRules) -> Vec<Settings> {
    let system = path_in_variable("GEMINI_CLI_SYSTEM_SETTINGS_PATH");
    let system = system.unwrap_or_else(|| Path::new(SYSTEM_FOLDER).join("settings.json"));
    let defaults = path_in_variable("GEMINI_CLI_SYSTEM_DEFAULTS_PATH");
    let defaults = defaults.unwrap_or_else(|| system.with_file_name("system-defaults.json"));

    let paths = [
        system,
        event.project.join(".gemini/settings.json"),
        user_folder(&event.home).join("settings.json"),
        defaults,
    ];
    let read = |path: &PathBuf| Settings::read_json(path, rules);
    paths.iter().filter_map(read).collect()
}

/// The rules of every policy file.
fn policies(event: &Event, levels: &[Settings], rules: &mut ClientRules) -> Vec<RankedRule> {
    let user_folder = user_folder(&event.home);
    let mut places = vec![
        (Path::new(SYSTEM_FOLDER).join("policies"), Tier::Admin),
        (user_folder.join("policies"), Tier::User),
        (event.project.join(".gemini/policies"), Tier::Project),
    ];

    for extension in paths_in(&user_folder.join("extensions"), rules) {
        places.push((extension.join("policies"), Tier::Extension));
    }

    for settings in levels {
        // A project that may not be trusted gets no say over the user's rules.
        let is_of_project = settings.source.starts_with(event.project.join(".gemini"));

        for (pointer, tier) in [
            ("/adminPolicyPaths", Tier::Admin),
            ("/policyPaths", Tier::User),
        ] {
            for written in settings.strings(pointer, rules) {
                let path = match Path::new(written).strip_prefix("~") {
                    Ok(rest) => event.home.join(rest),
                    Err(_) => event.project.join(written),
                };
                places.push((path, if is_of_project { Tier::Project } else { tier }));
            }
        }
    }

    let read = |(path, tier): (PathBuf, Tier)| read_policies(&path, tier, rules);
    places.into_iter().flat_map(read).collect()
}

fn listed_restrictions(settings: &Settings, rules: &mut ClientRules) -> Vec<RankedRule> {
    let mut restrictions = Vec::new();

    for (pointer, verdict, priority) in RESTRICTING_LISTS {
        for rule in shell_entries(settings, pointer, verdict, rules) {
            let rank = (Tier::User, priority);
            restrictions.push(RankedRule { rank, rule });
        }
    }

    restrictions
}

/// The list's entries for the shell, and then the denial of other commands if it names some.
fn allowlist(settings: &Settings, pointer: &str, rules: &mut ClientRules) -> Vec<OrderedRule> {
    let mut entries = shell_entries(settings, pointer, Verdict::Allow, rules);

    if let Some(first) = entries.first() {
        entries.push(OrderedRule {
            verdict: Verdict::Deny,
            pattern: LinePattern::Any,
            text: format!("all that is not in {}", pointer[1..].replace('/', ".")),
            origin: first.origin.clone(),
        });
    }

    entries
}

/// The entries `run_shell_command` and `run_shell_command(PREFIX)` of a list.
fn shell_entries(
    settings: &Settings,
    pointer: &str,
    verdict: Verdict,
    rules: &mut ClientRules,
) -> Vec<OrderedRule> {
    let mut entries = Vec::new();

    for entry in settings.strings(pointer, rules) {
        let (tool, pattern) = match entry.split_once('(') {
            Some((tool, rest)) => {
                let prefix = rest.strip_suffix(')').unwrap_or(rest);
                (tool, LinePattern::Prefix(prefix.to_owned()))
            }
            None => (entry, LinePattern::Any),
        };

        if SHELL_TOOL_NAMES.contains(&tool) {
            entries.push(OrderedRule {
                verdict,
                pattern,
                text: entry.to_owned(),
                origin: settings.origin_of(entry),
            });
        }
    }

    entries
}

/// Gemini CLI never saw the `cd` that stands for a call's folder.
fn allow_added_cd(cd: &str) -> RankedRule {
    RankedRule {
        rank: (Tier::Admin, u32::MAX),
        rule: OrderedRule {
            verdict: Verdict::Allow,
            pattern: LinePattern::Prefix(cd.to_owned()),
            text: cd.to_owned(),
            origin: origin(Path::new("byleave"), 0),
        },
    }
}
