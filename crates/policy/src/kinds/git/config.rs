//! Reads Git's settings files.

use std::io::{self, ErrorKind};
use std::mem;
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
    settings: Vec<Setting>,
}

/// One line of a settings file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    /// A key such as `core.hookspath`, in lower case and without any subsection.
    pub key: String,
    /// The `origin` of `[remote "origin"]`. It is empty if there is none.
    pub subsection: String,
    pub value: String,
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
        let matching = self.settings.iter().filter(|setting| setting.key == key);

        matching.map(|setting| setting.value.as_str()).collect()
    }

    /// Every setting, in the order in which they were read.
    pub fn settings(&self) -> &[Setting] {
        &self.settings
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

        for setting in parse_settings(&String::from_utf8_lossy(&bytes)) {
            if matches!(setting.key.as_str(), "include.path" | "includeif.path") {
                let included = as_path(&setting.value, file.parent().unwrap_or(file), home);
                if !self.files.contains(&included) {
                    self.files.push(included);
                }
            }
            self.settings.push(setting);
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

/// The settings of one file.
pub fn parse_settings(text: &str) -> Vec<Setting> {
    // The last line ends like any other.
    let text = text.replace("\r\n", "\n") + "\n";
    let mut characters = text.chars();

    let mut settings = Vec::new();
    let mut section = Section::default();
    let mut name = String::new();

    while let Some(character) = characters.next() {
        match character {
            '[' => section = read_section(&mut characters),
            '=' => {
                let value = read_value(&mut characters);
                settings.push(section.setting(&mem::take(&mut name), value));
            }
            '#' | ';' | '\n' => {
                if character != '\n' {
                    skip_line(&mut characters);
                }
                // A name that stands alone is set to true.
                if !name.is_empty() {
                    settings.push(section.setting(&mem::take(&mut name), "true".into()));
                }
            }
            ' ' | '\t' | '\r' | '\u{feff}' => {}
            other => name.push(other.to_ascii_lowercase()),
        }
    }

    settings
}

/// A heading such as `[remote "origin"]`.
#[derive(Default)]
struct Section {
    name: String,
    subsection: String,
}

impl Section {
    fn setting(&self, name: &str, value: String) -> Setting {
        Setting {
            key: format!("{}.{name}", self.name),
            subsection: self.subsection.clone(),
            value,
        }
    }
}

/// Reads up to the `]` of a heading.
fn read_section(characters: &mut Chars) -> Section {
    let mut section = Section::default();
    let mut is_quoted = false;

    while let Some(character) = characters.next() {
        match (character, is_quoted) {
            ('"', _) => is_quoted = !is_quoted,
            ('\\', true) => section.subsection.extend(characters.next()),
            (other, true) => section.subsection.push(other),
            (']', false) => break,
            (' ' | '\t' | '\r', false) => {}
            (other, false) => section.name.push(other.to_ascii_lowercase()),
        }
    }

    section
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
