//! A client's settings file, and the place of each rule in it.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use byleave_policy::{ClientRules, Origin, UnreadableRules};
use serde_json::Value;

/// No settings file is this large, and the hook reads each one for every call.
const MAX_FILE_BYTES: u64 = 4 << 20;

/// Each rule's line is found by a search of its file, which in a larger one would take too long.
const MAX_SEARCHED_BYTES: usize = 128 << 10;

/// A file in JSON or TOML, or settings that a flag or a variable holds.
pub struct Settings {
    /// The file's path, or the name of the flag or variable.
    pub source: PathBuf,
    pub content: Value,
    /// It is empty unless the source is a file.
    text: String,
}

impl Settings {
    /// Reads JSON, which may have comments. `None` if there is no such file, or it is unreadable.
    pub fn read_json(path: &Path, rules: &mut ClientRules) -> Option<Self> {
        let text = read_text(path, rules)?;
        let settings = Self::from_json(path, &text, rules)?;

        Some(Self { text, ..settings })
    }

    /// As [`Self::read_json`], for text that is in no file.
    pub fn from_json(source: &Path, text: &str, rules: &mut ClientRules) -> Option<Self> {
        let parsed =
            match jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default()) {
                Ok(parsed) => parsed,
                Err(error) => {
                    let problem = format!("it is not JSON: {}", error.kind());
                    note_unreadable(origin(source, error.line_display()), problem, rules);
                    return None;
                }
            };

        let content = parsed.value.map(Value::from).unwrap_or_default();
        if !content.is_object() && !content.is_null() {
            note_unreadable(origin(source, 0), "it is not a JSON object", rules);
            return None;
        }

        Some(Self::from_value(source, content))
    }

    pub fn from_value(source: &Path, content: Value) -> Self {
        Self {
            source: source.to_owned(),
            content,
            text: String::new(),
        }
    }

    /// As [`Self::read_json`], for TOML.
    pub fn read_toml(path: &Path, rules: &mut ClientRules) -> Option<Self> {
        let text = read_text(path, rules)?;

        match toml::from_str(&text) {
            Ok(content) => Some(Self {
                source: path.to_owned(),
                content,
                text,
            }),
            Err(error) => {
                let line = error.span().map_or(0, |span| line_at(&text, span.start));
                let problem = format!("it is not TOML: {}", error.message());
                note_unreadable(origin(path, line), problem, rules);
                None
            }
        }
    }

    /// The first line on which this string stands in quotes, or else the whole source.
    pub fn origin_of(&self, string: &str) -> Origin {
        if self.text.len() > MAX_SEARCHED_BYTES {
            return origin(&self.source, 0);
        }

        let spellings = [Value::from(string).to_string(), format!("'{string}'")];
        let offset = spellings.iter().find_map(|quoted| self.text.find(quoted));

        let line = offset.map_or(0, |offset| line_at(&self.text, offset));
        origin(&self.source, line)
    }

    /// The strings of the list at a JSON pointer. Anything else in its place is noted.
    pub fn strings(&self, pointer: &str, rules: &mut ClientRules) -> Vec<&str> {
        let mut strings = Vec::new();

        for item in self.items(pointer, rules) {
            match item.as_str() {
                Some(string) => strings.push(string),
                None => self.note_misshapen(pointer, "a list of strings", rules),
            }
        }

        strings
    }

    /// The items of the list at a JSON pointer. Anything else in its place is noted.
    pub fn items(&self, pointer: &str, rules: &mut ClientRules) -> &[Value] {
        match self.content.pointer(pointer) {
            None | Some(Value::Null) => &[],
            Some(Value::Array(items)) => items,
            Some(_) => {
                self.note_misshapen(pointer, "a list", rules);
                &[]
            }
        }
    }

    /// Notes that the value at a JSON pointer is not what it should be.
    pub fn note_misshapen(&self, pointer: &str, expected: &str, rules: &mut ClientRules) {
        let keys: Vec<&str> = pointer.split('/').skip(1).collect();
        let origin = self.origin_of(keys.last().unwrap_or(&""));

        let problem = format!("`{}` is not {expected}", keys.join("."));
        note_unreadable(origin, problem, rules);
    }
}

/// A file's text without its byte-order mark. `None` if there is no such file, or it is unreadable.
pub fn read_text(path: &Path, rules: &mut ClientRules) -> Option<String> {
    match read_regular_file(path) {
        Ok(text) => Some(text.trim_start_matches('\u{feff}').to_owned()),
        Err(error) => {
            note_unless_missing(path, &error, rules);
            None
        }
    }
}

fn read_regular_file(path: &Path) -> io::Result<String> {
    let metadata = std::fs::metadata(path)?;
    if metadata.len() > MAX_FILE_BYTES {
        return Err(io::Error::other("it is larger than 4 MiB"));
    }

    // People switch a file off with a link to /dev/null, and opening a named pipe would hang.
    if !metadata.is_file() {
        return Ok(String::new());
    }

    let bytes = std::fs::read(path)?;
    match String::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => Ok(text),
        _ => Err(io::Error::other("it is not saved as UTF-8")),
    }
}

/// The paths in a folder, sorted by name.
pub fn paths_in(folder: &Path, rules: &mut ClientRules) -> Vec<PathBuf> {
    let list = || -> io::Result<Vec<PathBuf>> {
        let entries = std::fs::read_dir(folder)?;
        entries.map(|entry| Ok(entry?.path())).collect()
    };

    let mut paths = list().unwrap_or_else(|error| {
        note_unless_missing(folder, &error, rules);
        Vec::new()
    });
    paths.sort();
    paths
}

/// As [`paths_in`], for the names with this extension.
pub fn files_in(folder: &Path, extension: &str, rules: &mut ClientRules) -> Vec<PathBuf> {
    let mut paths = paths_in(folder, rules);

    paths.retain(|path| path.extension().is_some_and(|own| own == extension));
    paths
}

fn note_unless_missing(path: &Path, error: &io::Error, rules: &mut ClientRules) {
    if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) {
        note_unreadable(origin(path, 0), error.to_string(), rules);
    }
}

pub fn note_unreadable(origin: Origin, problem: impl Into<String>, rules: &mut ClientRules) {
    let problem = problem.into();
    rules.unreadable.push(UnreadableRules { origin, problem });
}

/// Line 0 stands for the whole source.
pub fn origin(source: &Path, line: usize) -> Origin {
    let file = source.into();
    Origin { file, line }
}

/// The number of the line that holds a byte.
fn line_at(text: &str, offset: usize) -> usize {
    let before = text.as_bytes().get(..offset).unwrap_or_default();

    memchr::memchr_iter(b'\n', before).count() + 1
}
