//! A rule's pattern for shell commands, such as the `git push *` of `Bash(git push *)`.

use crate::text::wildcard;

/// The spellings of one pattern, with the one that was written first. A command must fit any one.
pub(crate) struct CommandPattern {
    spellings: Vec<String>,
}

impl CommandPattern {
    pub(super) fn parse(text: &str) -> Self {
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
        Self { spellings }
    }

    pub fn spellings(&self) -> impl Iterator<Item = &str> {
        self.spellings.iter().map(String::as_str)
    }

    pub fn matches(&self, command: &str) -> bool {
        self.spellings().any(|pattern| wildcard(pattern, command))
    }

    /// Whether it could match a command of which only the start is known.
    pub fn may_match(&self, start: &str) -> bool {
        self.spellings()
            .any(|pattern| match pattern.split_once('*') {
                Some((literal, _)) => literal.starts_with(start) || start.starts_with(literal),
                None => pattern.starts_with(start),
            })
    }

    /// Whether it spells out this very line, and so stands for all the commands in it.
    pub fn is_exactly(&self, line: &str) -> bool {
        let written = self.spellings().next();
        written.is_some_and(|written| !written.contains('*') && written == line.trim())
    }
}
