//! opencode's `permission`, in which the last entry that matches decides.

use std::path::Path;

use byleave_policy::{ClientRules, LinePattern, OrderedRule, RuleList, Verdict};

use super::opencode_config::{Entry, configured, entries_at, of_user};
use super::repository_root;
use super::settings::{Settings, origin};
use crate::event::Event;

/// Adds all that would have stopped a shell line, and what the file tools may not touch.
pub fn add_rules(event: &Event, rules: &mut ClientRules) {
    // The plugin sends what opencode loaded as it started. That has what no file here shows, such
    // as an organisation's settings. The files have what was added since.
    let sent = event.message.without(&["tool_input"]).to_value();
    let sent = Settings::from_value(Path::new("opencode's settings"), sent);
    let of_agent = entries_at(&sent, "/agent_permission", rules);
    let loaded = entries_at(&sent, "/permission", rules);

    for mut entries in [configured(event, rules), loaded] {
        entries.extend(of_agent.iter().cloned());

        rules.ordered.push(command_rules(&entries));
        rules.ordered.push(folder_rules(&entries, event));
        add_file_rules(&entries, event, rules);
    }
}

pub fn allowed_by_user(home: &Path) -> Vec<String> {
    let mut allowed = Vec::new();

    for entry in of_user(home) {
        if entry.permission == "bash" && entry.verdict == Verdict::Allow && entry.pattern != "*" {
            allowed.push(format!("Bash({})", entry.pattern));
        }
    }

    allowed
}

fn command_rules(entries: &[Entry]) -> Vec<OrderedRule> {
    // opencode does not match `cd` against these.
    let mut ordered = vec![allow(LinePattern::Prefix("cd".to_owned()))];

    for entry in of_permission(entries, "bash").rev() {
        let pattern = match entry.pattern.as_str() {
            "*" => LinePattern::Any,
            _ => LinePattern::Wildcard(wildcard_of(entry)),
        };
        ordered.push(ordered_rule(entry, pattern));
    }

    ordered
}

/// The rules on the folders that a line uses outside the repository.
fn folder_rules(entries: &[Entry], event: &Event) -> Vec<OrderedRule> {
    let root = repository_root(&event.project).unwrap_or(&event.project);

    let mut ordered = Vec::new();
    for folder in [root, Path::new("/dev")] {
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        ordered.push(allow(LinePattern::Folder(format!(
            "{}/*",
            folder.display()
        ))));
    }

    for entry in of_permission(entries, "external_directory").rev() {
        let pattern = expand_home(&wildcard_of(entry), &event.home);
        ordered.push(ordered_rule(entry, LinePattern::Folder(pattern)));
    }

    ordered
}

/// Adds each entry that keeps the file tools from some files. One for all files is about the tool,
/// and says nothing of the shell.
fn add_file_rules(entries: &[Entry], event: &Event, rules: &mut ClientRules) {
    let root = repository_root(&event.project).unwrap_or(&event.project);

    for (permission, tool) in [("read", "Read"), ("edit", "Edit")] {
        let entries: Vec<&Entry> = of_permission(entries, permission).collect();

        for (position, entry) in entries.iter().enumerate() {
            if entry.verdict == Verdict::Allow || entry.pattern == "*" {
                continue;
            }

            let pattern = path_pattern(&entry.pattern, root, event);
            let mut list = vec![(format!("{tool}({pattern})"), entry.origin.clone())];

            for later in &entries[position..] {
                if later.verdict < entry.verdict {
                    let exception = path_pattern(&later.pattern, root, event);
                    list.push((format!("{tool}(!{exception})"), later.origin.clone()));
                }
            }

            rules.lists.push(RuleList {
                verdict: entry.verdict,
                slash_root: root.to_owned(),
                rules: list,
            });
        }
    }
}

/// A path pattern in the syntax of the map. In opencode's, `*` also crosses folders, and a relative
/// one starts at the root of the repository.
fn path_pattern(pattern: &str, root: &Path, event: &Event) -> String {
    let pattern = expand_home(pattern, &event.home);

    let mut segments = Vec::new();
    for segment in pattern.split('/') {
        if segment.starts_with('*') && segment != "**" && !segments.is_empty() {
            segments.push("**");
        }
        segments.push(segment);
    }
    let pattern = segments.join("/");

    if pattern.starts_with('/') {
        format!("/{pattern}")
    } else if pattern.starts_with('*') {
        pattern
    } else if root == event.project {
        format!("./{pattern}")
    } else {
        format!("/{pattern}")
    }
}

/// The entries whose name is this permission's, or is a start of it and then `*`.
fn of_permission<'a>(
    entries: &'a [Entry],
    name: &str,
) -> impl DoubleEndedIterator<Item = &'a Entry> {
    entries
        .iter()
        .filter(move |entry| match entry.permission.split_once('*') {
            Some((start, end)) => name.starts_with(start) && name.ends_with(end),
            None => entry.permission == name,
        })
}

/// `?` stands for one character. A deny or ask may match more than it says, and an allow less.
fn wildcard_of(entry: &Entry) -> String {
    if entry.verdict == Verdict::Allow {
        return entry.pattern.clone();
    }

    entry.pattern.replace('?', "*")
}

fn expand_home(pattern: &str, home: &Path) -> String {
    match pattern
        .strip_prefix("~/")
        .or(pattern.strip_prefix("$HOME/"))
    {
        Some(rest) => format!("{}/{rest}", home.display()),
        None => pattern.to_owned(),
    }
}

fn ordered_rule(entry: &Entry, pattern: LinePattern) -> OrderedRule {
    OrderedRule {
        verdict: entry.verdict,
        pattern,
        text: format!("{}: {}", entry.permission, entry.pattern),
        origin: entry.origin.clone(),
    }
}

/// An exception that opencode makes by itself. No reason ever shows an allow.
fn allow(pattern: LinePattern) -> OrderedRule {
    OrderedRule {
        verdict: Verdict::Allow,
        pattern,
        text: String::new(),
        origin: origin(Path::new("opencode"), 0),
    }
}
