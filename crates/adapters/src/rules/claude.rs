//! Claude Code's `permissions`, which have the syntax of the map, and its sandbox's denied paths.

use std::path::{Path, PathBuf};

use byleave_policy::kinds::path::lexical;
use byleave_policy::{ClientRules, RuleList, Verdict};

use super::claude_flags;
use super::settings::{Settings, files_in};
use super::{path_in_variable, repository_root};
use crate::event::Event;

const MANAGED_FOLDER: &str = "/etc/claude-code";

/// The tools whose rules concern files. Without a pattern, such a rule is only about that tool.
const FILE_TOOLS: [&str; 5] = ["Read", "Edit", "Write", "MultiEdit", "NotebookEdit"];

/// Adds all that would have stopped a shell line.
pub(super) fn add_rules(event: &Event, rules: &mut ClientRules) {
    let levels = levels(event, rules);

    for settings in &levels {
        add_permissions(settings, Verdict::Deny, event, rules);
        add_permissions(settings, Verdict::Ask, event, rules);
    }

    if has_sandbox_in(&levels) {
        add_denied_paths(&levels, event, rules);
    }
}

/// Adds the deny rules, so that the log does not say of a call that it was allowed. Claude Code
/// applies them itself, so a file that cannot be read stops nothing.
pub(super) fn add_denials(event: &Event, rules: &mut ClientRules) {
    for settings in levels(event, rules) {
        add_permissions(&settings, Verdict::Deny, event, rules);
    }
}

/// Whether Claude Code runs shell lines in its own sandbox.
pub(crate) fn has_sandbox(event: &Event) -> bool {
    has_sandbox_in(&levels(event, &mut ClientRules::default()))
}

pub(super) fn allowed_by_user(home: &Path) -> Vec<String> {
    let ignored = &mut ClientRules::default();
    let Some(settings) = Settings::read_json(&user_folder(home).join("settings.json"), ignored)
    else {
        return Vec::new();
    };

    let mut allowed = Vec::new();
    for rule in settings.strings("/permissions/allow", ignored) {
        let Some((name, pattern)) = rule.split_once('(') else {
            continue;
        };

        // `/notes` starts at the folder of its file, and so would mean something else in the map.
        let starts_at_file = pattern.starts_with('/') && !pattern.starts_with("//");
        let can_be_taken = match name {
            "Bash" => pattern != "*)",
            "WebFetch" => pattern != "domain:*)",
            "Read" | "Edit" => !starts_at_file && pattern != "//**)",
            _ => false,
        };
        if can_be_taken {
            allowed.push(rule.to_owned());
        }
    }

    allowed
}

/// The settings of each level that has any, starting with the one that overrides the others.
fn levels(event: &Event, rules: &mut ClientRules) -> Vec<Settings> {
    let managed_folder = Path::new(MANAGED_FOLDER);
    let user_folder = user_folder(&event.home);

    let mut managed = files_in(&managed_folder.join("managed-settings.d"), "json", rules);
    managed.push(user_folder.join("remote-settings.json"));
    managed.reverse();
    managed.push(managed_folder.join("managed-settings.json"));

    let mut own = vec![event.project.join(".claude/settings.local.json")];
    if let Some(checkout) = main_checkout(&event.project) {
        own.push(checkout.join(".claude/settings.local.json"));
    }
    own.push(event.project.join(".claude/settings.json"));
    own.push(user_folder.join("settings.json"));
    own.dedup();

    let mut levels = read_all(&managed, rules);
    levels.extend(claude_flags::settings(&event.project, rules));
    levels.extend(read_all(&own, rules));
    levels
}

fn read_all(paths: &[PathBuf], rules: &mut ClientRules) -> Vec<Settings> {
    let read = |path: &PathBuf| Settings::read_json(path, rules);

    paths.iter().filter_map(read).collect()
}

fn user_folder(home: &Path) -> PathBuf {
    path_in_variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.join(".claude"))
}

/// A repository's local settings also count in its folders and in its worktrees.
fn main_checkout(project: &Path) -> Option<PathBuf> {
    let root = repository_root(project)?;
    let git_file = root.join(".git");
    if !git_file.is_file() {
        return Some(root.to_owned());
    }

    let pointer = std::fs::read_to_string(git_file).ok()?;
    let git_folder = root.join(pointer.strip_prefix("gitdir:")?.trim());
    let mut above = git_folder.ancestors();
    let main_git_folder = above.find(|folder| folder.ends_with(".git"))?;

    main_git_folder.parent().map(lexical)
}

fn has_sandbox_in(levels: &[Settings]) -> bool {
    let is_enabled = |settings: &Settings| settings.content["sandbox"]["enabled"].as_bool();

    levels.iter().find_map(is_enabled).unwrap_or(false)
}

fn add_permissions(settings: &Settings, verdict: Verdict, event: &Event, rules: &mut ClientRules) {
    let mut kept = Vec::new();

    for rule in settings.strings(&format!("/permissions/{verdict}"), rules) {
        if let Some(in_map) = as_rule_of_map(rule, &event.tool) {
            kept.push((in_map, settings.origin_of(rule)));
        }
    }

    if !kept.is_empty() {
        rules.lists.push(RuleList {
            verdict,
            slash_root: root_of(settings, event),
            rules: kept,
        });
    }
}

/// `None` for a rule about another tool, which Claude Code applies as it always did.
fn as_rule_of_map(rule: &str, tool: &str) -> Option<String> {
    let rule = rule.trim();
    let name = rule.split(['(', ' ']).next()?;
    let pattern = &rule[name.len()..];

    match name {
        "Bash" => Some(rule.to_owned()),
        "Monitor" if tool == "Monitor" => Some(format!("Bash{pattern}")),
        "WebFetch" if !pattern.is_empty() => Some(rule.to_owned()),
        _ if FILE_TOOLS.contains(&name) && !pattern.is_empty() => Some(rule.to_owned()),
        _ => None,
    }
}

/// Where the paths of a file start: at its own folder for the user's, and else at the project.
fn root_of(settings: &Settings, event: &Event) -> PathBuf {
    let user_folder = user_folder(&event.home);

    if settings.source == user_folder.join("settings.json") {
        user_folder
    } else {
        event.project.clone()
    }
}

/// `byleave exec` is exempt from Claude Code's sandbox, so byleave keeps these paths closed.
fn add_denied_paths(levels: &[Settings], event: &Event, rules: &mut ClientRules) {
    let mut reopened = Vec::new();
    for settings in levels {
        for path in settings.strings("/sandbox/filesystem/allowRead", rules) {
            reopened.push(sandbox_path(path, settings, event));
        }
    }

    for settings in levels {
        let mut denied = Vec::new();

        for (key, tool) in [("denyRead", "Read"), ("denyWrite", "Edit")] {
            for written in settings.strings(&format!("/sandbox/filesystem/{key}"), rules) {
                let path = sandbox_path(written, settings, event);

                // This is how people close the home folder but for the project, as byleave does.
                let has_opening = reopened.iter().any(|open| open.starts_with(&path));
                if tool == "Read" && has_opening && event.project.starts_with(&path) {
                    continue;
                }

                let rule = format!("{tool}(/{})", path.display());
                denied.push((rule, settings.origin_of(written)));
            }
        }

        rules.lists.push(RuleList {
            verdict: Verdict::Deny,
            slash_root: event.project.clone(),
            rules: denied,
        });
    }
}

/// Unlike in a rule, one slash starts at the root of the disk here.
fn sandbox_path(written: &str, settings: &Settings, event: &Event) -> PathBuf {
    let path = match Path::new(written).strip_prefix("~") {
        Ok(rest) => event.home.join(rest),
        Err(_) => root_of(settings, event).join(written),
    };

    lexical(&path)
}
