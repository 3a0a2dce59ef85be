//! The rules on Claude Code's command line: `--disallowedTools` and `--settings`.

use std::path::Path;

use byleave_policy::ClientRules;
use serde_json::json;

use super::settings::Settings;

/// The settings that the flags stand for. Claude Code tells its hooks its process id.
pub fn settings(project: &Path, rules: &mut ClientRules) -> Vec<Settings> {
    let Some(words) = command_line() else {
        return Vec::new();
    };

    let mut levels = Vec::new();
    let mut denied = Vec::new();

    for (flag, values) in flags(&words) {
        match (flag, values.first()) {
            ("--disallowedTools" | "--disallowed-tools", _) => {
                denied.extend(values.into_iter().flat_map(split_rules));
            }
            ("--settings", Some(json)) if json.trim_start().starts_with('{') => {
                levels.extend(Settings::from_json(Path::new(flag), json, rules));
            }
            ("--settings", Some(file)) => {
                levels.extend(Settings::read_json(&project.join(file), rules));
            }
            _ => {}
        }
    }

    let content = json!({ "permissions": { "deny": denied } });
    levels.push(Settings::from_value(
        Path::new("--disallowedTools"),
        content,
    ));
    levels
}

fn command_line() -> Option<Vec<String>> {
    let process: u32 = std::env::var("CLAUDE_PID").ok()?.parse().ok()?;
    let bytes = std::fs::read(format!("/proc/{process}/cmdline")).ok()?;

    let text = String::from_utf8_lossy(&bytes);
    Some(text.split('\0').map(String::from).collect())
}

/// Each flag, with the words up to the next one.
fn flags(words: &[String]) -> Vec<(&str, Vec<&str>)> {
    let mut flags: Vec<(&str, Vec<&str>)> = Vec::new();

    for word in words {
        if !word.starts_with('-') {
            if let Some((_, values)) = flags.last_mut() {
                values.push(word);
            }
            continue;
        }

        match word.split_once('=') {
            Some((flag, value)) => flags.push((flag, vec![value])),
            None => flags.push((word, Vec::new())),
        }
    }

    flags
}

/// Commas and spaces part rules, except inside parentheses.
fn split_rules(text: &str) -> Vec<&str> {
    let mut is_inside = false;
    let is_between_rules = |character: char| {
        match character {
            '(' => is_inside = true,
            ')' => is_inside = false,
            _ => {}
        }
        !is_inside && matches!(character, ',' | ' ')
    };

    text.split(is_between_rules).collect()
}
