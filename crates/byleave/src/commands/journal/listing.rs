//! Changed files as lines for a person, and as JSON.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt::Write as _;
use std::path::{Path, PathBuf};

use byleave_journal::{Action, FileChange};
use byleave_wire::reveal_line;
use serde_json::{Value, json};

use super::diff::diff_of;

/// A folder in which more than this has changed gets one line.
const MAX_FILES_OF_FOLDER: usize = 30;

/// With more lines than this, the rest is only counted.
const MAX_LINES: usize = 100;

/// How to show the files.
#[derive(Clone, Copy)]
pub struct Listing<'a> {
    /// Paths inside it are shown relative to it.
    pub project: &'a Path,
    pub lists_all: bool,
    pub has_diffs: bool,
    /// The words for a file that is made, changed, removed, moved and exchanged.
    pub verbs: [&'static str; 5],
}

pub const PAST: [&str; 5] = ["made", "changed", "removed", "moved", "swapped"];
pub const FUTURE: [&str; 5] = ["put back", "restore", "remove", "move", "swap"];

impl Listing<'_> {
    /// One line for each file, and one for each folder that a build or an install has filled.
    pub fn lines(&self, files: &[FileChange]) -> Vec<String> {
        let mut groups: BTreeMap<PathBuf, Vec<&FileChange>> = BTreeMap::new();
        for file in files {
            groups
                .entry(self.top_of(&file.path))
                .or_default()
                .push(file);
        }

        let mut lines = Vec::new();
        let mut unlisted = Vec::new();
        let mut listed_count = 0;

        for group in groups.into_values() {
            if !self.lists_all && group.len() > MAX_FILES_OF_FOLDER {
                let folder = self.name(&common_folder(&group));
                lines.push(format!("  {:<8}  {folder}/: {}", "in", self.counts(&group)));
            } else if !self.lists_all && listed_count >= MAX_LINES {
                unlisted.extend(group);
            } else {
                listed_count += group.len();
                lines.extend(group.into_iter().flat_map(|file| self.lines_of(file)));
            }
        }

        if !unlisted.is_empty() {
            lines.push(format!(
                "  {:<8}  others: {}",
                "and",
                self.counts(&unlisted)
            ));
        }
        lines
    }

    pub fn json(&self, file: &FileChange) -> Value {
        let mut value = json!({
            "path": spelled(file.path.as_os_str()),
            "change": self.verb(&file.action),
            "folder": file.is_folder,
        });

        if let Action::MovedTo(to) | Action::ExchangedWith(to) = &file.action {
            value["to"] = json!(spelled(to.as_os_str()));
        } else if self.has_diffs {
            value["diff"] = json!(diff_of(file).join("\n"));
        }
        value
    }

    /// The path as one line of harmless text.
    pub fn name(&self, path: &Path) -> String {
        let short = match path.strip_prefix(self.project) {
            Ok(inside) if inside != "" => inside,
            _ => path,
        };
        reveal_line(&spelled(short.as_os_str())).into_owned()
    }

    fn lines_of(&self, file: &FileChange) -> Vec<String> {
        let (verb, name) = (self.verb(&file.action), self.name(&file.path));
        let ending = match &file.action {
            Action::MovedTo(to) => format!(" to {}", self.name(to)),
            Action::ExchangedWith(other) => format!(" with {}", self.name(other)),
            _ if file.is_folder => "/".to_owned(),
            _ => String::new(),
        };

        let mut lines = vec![format!("  {verb:<8}  {name}{ending}")];
        if self.has_diffs {
            lines.extend(diff_of(file).iter().map(|line| format!("    {line}")));
        }
        lines
    }

    fn verb(&self, action: &Action) -> &'static str {
        let [made, changed, removed, moved, exchanged] = self.verbs;

        match action {
            Action::Made => made,
            Action::Changed => changed,
            Action::Removed => removed,
            Action::MovedTo(_) => moved,
            Action::ExchangedWith(_) => exchanged,
        }
    }

    /// Such as `made 18204, removed 3`.
    fn counts(&self, files: &[&FileChange]) -> String {
        let counts = self.verbs.iter().filter_map(|verb| {
            let count = files
                .iter()
                .filter(|file| self.verb(&file.action) == *verb)
                .count();
            (count > 0).then(|| format!("{verb} {count}"))
        });
        counts.collect::<Vec<_>>().join(", ")
    }

    /// The entry of the project that holds a path. Outside the project, it is the path's folder.
    fn top_of(&self, path: &Path) -> PathBuf {
        match path.strip_prefix(self.project) {
            Ok(inside) => inside.iter().take(1).collect(),
            Err(_) => path.iter().take(4).collect(),
        }
    }
}

fn common_folder(files: &[&FileChange]) -> PathBuf {
    let first = files.first().map_or(Path::new(""), |file| &file.path);
    let holds_all = |folder: &&Path| files.iter().all(|file| file.path.starts_with(folder));
    first
        .ancestors()
        .find(holds_all)
        .unwrap_or(first)
        .to_owned()
}

/// A name as text, with `\xNN` for each byte that is not UTF-8.
pub fn spelled(name: &OsStr) -> String {
    let mut text = String::new();

    for chunk in name.as_encoded_bytes().utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text
}
