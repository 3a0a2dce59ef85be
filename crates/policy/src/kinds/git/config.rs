//! Reads Git's settings files.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::str::Chars;

use super::Repository;
use crate::kinds::Facts;
use crate::kinds::facts::MAX_TEXT_BYTES;
use crate::kinds::path::lexical;

/// How many settings files are read, counting those that others include.
const MAX_FILES: usize = 64;

/// Every setting that may be in force for a repository.
///
/// Every included file counts, whatever its condition, and a later value does not replace an
/// earlier one. So the values are those that Git uses, and perhaps some more.
#[derive(Default)]
pub struct Config {
    /// The files that were looked for, whether or not they exist.
    pub files: Vec<PathBuf>,
    /// Keys such as `core.hookspath`, in lower case and without any subsection, with their values.
    settings: Vec<(String, String)>,
}

impl Config {
    /// Reads the system's settings, the user's, and those of the repository if there is one.
    pub fn read(
        repository: Option<&Repository>,
        home: &Path,
        facts: &dyn Facts,
    ) -> io::Result<Self> {
        let mut config = Self::default();
        config.files.push("/etc/gitconfig".into());
        config.files.push(home.join(".config/git/config"));
        config.files.push(home.join(".gitconfig"));

        if let Some(repository) = repository {
            config
                .files
                .push(repository.common_folder(facts).join("config"));
            config
                .files
                .push(repository.git_folder(facts).join("config.worktree"));
        }

        // Reading a file appends those that it includes.
        let mut next = 0;
        while let Some(file) = config.files.get(next).cloned() {
            if next == MAX_FILES {
                return Err(io::Error::other("they include too many files"));
            }
            config.add_file(&file, home, facts)?;
            next += 1;
        }

        Ok(config)
    }

    /// The values of a key, which must be given in lower case.
    pub fn values(&self, key: &str) -> Vec<&str> {
        let matching = self.settings.iter().filter(|(name, _)| name == key);

        matching.map(|(_, value)| value.as_str()).collect()
    }

    /// The values of a key as paths. A relative one starts from `base`.
    pub fn paths(&self, key: &str, base: &Path, home: &Path) -> Vec<PathBuf> {
        let values = self
            .values(key)
            .into_iter()
            .filter(|value| !value.is_empty());

        values.map(|value| as_path(value, base, home)).collect()
    }

    fn add_file(&mut self, file: &Path, home: &Path, facts: &dyn Facts) -> io::Result<()> {
        if matches!(facts.entry(file), Ok(None)) {
            return Ok(());
        }

        let bytes = match facts.read(file, MAX_TEXT_BYTES) {
            Ok(bytes) => bytes,
            Err(error) if is_absent_for_git(&error) => return Ok(()),
            Err(error) => return Err(error),
        };

        for (key, value) in parse(&String::from_utf8_lossy(&bytes)) {
            if matches!(key.as_str(), "include.path" | "includeif.path") {
                let included = as_path(&value, file.parent().unwrap_or(file), home);
                if !self.files.contains(&included) {
                    self.files.push(included);
                }
            }
            self.settings.push((key, value));
        }

        Ok(())
    }
}

/// Git runs as the same user, so it takes no settings from such a file either.
fn is_absent_for_git(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::PermissionDenied
    )
}

fn as_path(value: &str, base: &Path, home: &Path) -> PathBuf {
    match value.strip_prefix("~/") {
        Some(in_home) => lexical(&home.join(in_home)),
        None => lexical(&base.join(value)),
    }
}

/// The keys and values of one file.
fn parse(text: &str) -> Vec<(String, String)> {
    let text = text.replace("\r\n", "\n");
    let mut characters = text.chars();

    let mut settings = Vec::new();
    let mut section = String::new();
    let mut name = String::new();

    while let Some(character) = characters.next() {
        match character {
            '[' => section = read_section(&mut characters),
            '=' => {
                let key = format!("{section}.{}", std::mem::take(&mut name));
                settings.push((key, read_value(&mut characters)));
            }
            '#' | ';' => {
                skip_line(&mut characters);
                name.clear();
            }
            '\n' => name.clear(),
            ' ' | '\t' | '\u{feff}' => {}
            other => name.push(other.to_ascii_lowercase()),
        }
    }

    settings
}

/// Reads up to the `]` of `[section "subsection"]`, and returns the section's name.
fn read_section(characters: &mut Chars) -> String {
    let mut name = String::new();
    let mut is_quoted = false;

    while let Some(character) = characters.next() {
        match (character, is_quoted) {
            ('"', _) => is_quoted = !is_quoted,
            ('\\', true) => {
                characters.next();
            }
            (']', false) => break,
            (' ' | '\t', _) | (_, true) => {}
            (other, false) => name.push(other.to_ascii_lowercase()),
        }
    }

    name
}

/// Reads the rest of a line, and any lines that backslashes join to it.
fn read_value(characters: &mut Chars) -> String {
    let mut value = String::new();
    let mut is_quoted = false;

    while let Some(character) = characters.next() {
        match (character, is_quoted) {
            ('\n', _) => break,
            ('"', _) => is_quoted = !is_quoted,
            ('#' | ';', false) => {
                skip_line(characters);
                break;
            }
            ('\\', _) => match characters.next() {
                None | Some('\n') => {}
                Some('n') => value.push('\n'),
                Some('t') => value.push('\t'),
                Some(escaped) => value.push(escaped),
            },
            (other, _) => value.push(other),
        }
    }

    value.trim().to_owned()
}

fn skip_line(characters: &mut Chars) {
    characters.find(|character| *character == '\n');
}
