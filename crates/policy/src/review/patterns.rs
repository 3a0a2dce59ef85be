//! Finds patterns that do not mean what their author would expect.

use super::{Finding, Topic};
use crate::kinds::path::Base;
use crate::kinds::shell;
use crate::rules::{Rule, Test, glob_syntax_error};
use crate::{Facts, Map};

/// Something that people write in a pattern, and that means nothing special there.
struct Misconception {
    /// Each of these texts gives it away.
    signs: &'static [&'static str],
    /// What the pattern is wrongly taken to be able to do.
    belief: &'static str,
    advice: &'static str,
}

const ABOUT_PATHS: &[Misconception] = &[
    Misconception {
        signs: &["$HOME", "${", "$PWD", "$XDG_", "$CLAUDE_", "%USERPROFILE%"],
        belief: "expand a variable",
        advice: "write `~/` for the home folder, or a relative path for the project",
    },
    Misconception {
        signs: &["@(", "!(", "+(", "?(", "|"],
        belief: "use extended globs or `|`",
        advice: "write `{a,b}` for a choice, and a later `Read(!pattern)` for an exception",
    },
    Misconception {
        signs: &["\\.", "\\d", "\\w", ".+"],
        belief: "be a regular expression, or use backslashes between folders",
        advice: "write a glob with `/`, such as `**/*.pem`",
    },
    Misconception {
        signs: &[", ", ",*."],
        belief: "be a list",
        advice: "write one rule for each path, or `*.{pem,key}` with no spaces",
    },
    Misconception {
        signs: &["{/", ",/", "{~", ",~"],
        belief: "choose its starting folder inside braces",
        advice: "write one rule for each folder",
    },
];

const ABOUT_COMMANDS: &[Misconception] = &[
    Misconception {
        signs: &[":* "],
        belief: "use `:*` before its end",
        advice: "write ` *`",
    },
    Misconception {
        signs: &["\\s", "\\b", ".+"],
        belief: "be a regular expression",
        advice: "write `*` for any text, as in `Bash(git push *)`",
    },
];

/// Reports what is surprising about a rule's pattern, when it is read by this test.
pub(super) fn check(rule: &Rule, test: &Test, map: &Map, facts: &dyn Facts) -> Option<Finding> {
    let pattern = rule.pattern.as_deref()?;

    match test {
        Test::Files { .. } => check_path(rule, pattern),
        // An allow that matches too little only asks, and may well spell out odd text.
        Test::Commands(_) if rule.restricts() => check_command(rule, pattern),
        Test::Commands(_) => check_standing_yes(rule, pattern, map, facts),
        _ => None,
    }
}

fn check_path(rule: &Rule, pattern: &str) -> Option<Finding> {
    if let Some(error) = glob_syntax_error(pattern) {
        let text = format!("the {} rule {rule} is no valid glob: {error}", rule.verdict);
        let advice = "mend it, or put a backslash before a bracket or brace that is part of a name";
        return Some(Finding::problem(
            Topic::DeadRule,
            Some(&rule.origin),
            text,
            advice,
        ));
    }

    if braced_texts(pattern).any(|inside| inside.contains("..") && !inside.contains(',')) {
        return Some(finding(
            rule,
            "count in braces",
            "write a class such as `[0-9]`",
        ));
    }
    if pattern.starts_with('~') && pattern.split('/').next() != Some("~") && pattern.contains('/') {
        return Some(finding(
            rule,
            "name another user's home folder",
            "write it in full, after `//`",
        ));
    }

    // Inside braces, `{*.pem,*.key}` is a proper list.
    let is_in_braces = braced_texts(pattern).any(|inside| inside.contains(",*."));
    let pattern = if is_in_braces {
        pattern.replace(",*.", ",")
    } else {
        pattern.to_owned()
    };
    find_misconception(rule, &pattern, ABOUT_PATHS)
}

fn check_command(rule: &Rule, pattern: &str) -> Option<Finding> {
    let has_choice = braced_texts(pattern).any(|inside| inside.contains(','))
        || (pattern.contains('(') && pattern.contains('|') && !pattern.contains(['$', '{']));
    if has_choice {
        return Some(finding(
            rule,
            "offer a choice of words",
            "write one rule for each",
        ));
    }
    if pattern.starts_with('^') {
        return Some(finding(
            rule,
            "be a regular expression",
            "leave out the `^`",
        ));
    }

    find_misconception(rule, pattern, ABOUT_COMMANDS)
}

/// Reports an allow rule for a command that deletes, publishes or sends.
fn check_standing_yes(rule: &Rule, pattern: &str, map: &Map, facts: &dyn Facts) -> Option<Finding> {
    let before_wildcard = pattern.split('*').next()?.trim_end_matches(':');
    let base = Base {
        home: &map.dirs.home,
        folder: &map.dirs.cwd,
    };

    let analysis = shell::analyse(before_wildcard, &base, facts).ok()?;
    let effect = analysis
        .commands
        .iter()
        .find_map(|command| command.effects.first())?;

    let text =
        format!("the allow rule {rule} has no force: a command that would {effect} always asks");
    let advice = "remove it; only the server's `confirmation` changes who answers";
    Some(Finding::warning(
        Topic::ShadowedRule,
        Some(&rule.origin),
        text,
        advice,
    ))
}

fn find_misconception(rule: &Rule, pattern: &str, known: &[Misconception]) -> Option<Finding> {
    let is_shown = |misconception: &&Misconception| {
        misconception
            .signs
            .iter()
            .any(|sign| pattern.contains(sign))
    };
    let misconception = known.iter().find(is_shown)?;

    Some(finding(rule, misconception.belief, misconception.advice))
}

/// A name can really hold such text, so this is only a warning.
fn finding(rule: &Rule, belief: &str, advice: &str) -> Finding {
    let text = format!(
        "the {} rule {rule} may not match what is meant: a pattern cannot {belief}",
        rule.verdict
    );

    Finding::warning(Topic::DeadRule, Some(&rule.origin), text, advice)
}

/// What stands between each `{` and the next `}`.
fn braced_texts(pattern: &str) -> impl Iterator<Item = &str> {
    let after_each_brace = pattern.split('{').skip(1);

    after_each_brace.filter_map(|rest| Some(rest.split_once('}')?.0))
}
