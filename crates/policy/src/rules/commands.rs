//! A rule's pattern for shell commands, such as the `git push *` of `Bash(git push *)`.

use super::command_shape::CommandShape;
use crate::kinds::shell::{Certainty, Command};
use crate::text::wildcard;

/// The spellings of one pattern, with the one that was written first. A command must fit any one.
pub(crate) struct CommandPattern {
    spellings: Vec<String>,
    shape: Option<CommandShape>,
}

impl CommandPattern {
    pub fn parse(text: &str) -> Self {
        // `git:*` is the older spelling of `git *`.
        let written = match text.strip_suffix(":*") {
            Some(start) => format!("{start} *"),
            None => text.to_owned(),
        };

        // Commands are matched with their words unquoted and one space between them.
        let unquoted = written.replace(['"', '\''], "");
        let words: Vec<&str> = unquoted.split_whitespace().collect();
        let normalised = words.join(" ");

        let mut spellings = vec![written, normalised.clone()];

        // `ls *` also matches `ls` with no arguments.
        if let Some(start) = normalised.strip_suffix(" *")
            && !start.contains('*')
        {
            spellings.push(start.to_owned());
        }

        spellings.dedup();
        Self {
            spellings,
            shape: CommandShape::parse(&words),
        }
    }

    pub fn spellings(&self) -> impl Iterator<Item = &str> {
        self.spellings.iter().map(String::as_str)
    }

    pub fn matches(&self, command: &str) -> bool {
        self.spellings().any(|pattern| wildcard(pattern, command))
    }

    /// For deny and ask rules: whether it matches, wherever and however the command spells its
    /// options.
    pub fn matches_in_any_spelling(&self, command: &Command) -> Certainty {
        let Some(shape) = &self.shape else {
            return Certainty::No;
        };

        let each = command
            .outlines
            .iter()
            .map(|outline| shape.matches(outline));
        each.max().unwrap_or(Certainty::No)
    }

    /// Whether words that are known only when the line runs could make the command match.
    pub fn may_match(&self, command: &Command) -> bool {
        for pattern in self.spellings() {
            // Any word at all could complete `*fork*bomb*`. That matters only if the command could
            // then do harm.
            if command.routine && pattern.starts_with('*') {
                return false;
            }

            if command
                .open_starts
                .iter()
                .any(|start| may_continue_as(start, pattern))
            {
                return true;
            }
        }

        self.matches_in_any_spelling(command) == Certainty::Perhaps
    }

    /// Whether it spells out this very line, and so stands for all the commands in it.
    pub fn is_exactly(&self, line: &str) -> bool {
        let written = self.spellings().next();
        written.is_some_and(|written| !written.contains('*') && written == line.trim())
    }
}

/// Whether some text that begins with `start` matches the pattern.
fn may_continue_as(start: &str, pattern: &str) -> bool {
    match pattern.split_once('*') {
        Some((literal, _)) => literal.starts_with(start) || start.starts_with(literal),
        None => pattern.starts_with(start),
    }
}
