//! The results of `ApplyPatch`, in the format that Codex and opencode use.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::text::{Edited, Outcome};
use super::without_last_link;
use crate::expected::Expected;

/// How many lines are compared at most for one hunk, so that no patch can hold up the hook.
const MAX_COMPARISONS: usize = 20_000_000;

/// One file's part of a patch.
struct Section<'a> {
    action: Action,
    path: &'a Path,
    moves_to: Option<&'a Path>,
    lines: Vec<&'a str>,
}

#[derive(Clone, Copy)]
enum Action {
    Add,
    Update,
    Delete,
}

#[derive(Default)]
struct Hunk<'a> {
    /// A line after which to look.
    heading: Option<&'a str>,
    old: Vec<&'a str>,
    new: Vec<&'a str>,
    is_at_end: bool,
}

/// `paths` has one path for each header, in order. `None` if the two do not fit.
pub fn results(
    patch: &str,
    paths: &[PathBuf],
    resolve: &dyn Fn(&Path) -> PathBuf,
) -> Option<BTreeMap<PathBuf, Expected>> {
    // `None` is a file that the patch has removed.
    let mut files: BTreeMap<PathBuf, Option<Outcome>> = BTreeMap::new();

    for section in sections(patch, paths)? {
        let real = resolve(section.path);
        let before = match files.get(&real) {
            Some(earlier) => earlier.clone().unwrap_or_default(),
            None => Outcome::of_file(&real),
        };

        let after = match section.action {
            Action::Delete => None,
            Action::Add => {
                let added = section
                    .lines
                    .iter()
                    .filter_map(|line| line.strip_prefix('+'));
                let content: String = added.flat_map(|line| [line, "\n"]).collect();

                // opencode leaves out the last line break.
                let mut added = before.overwritten(&content);
                added
                    .texts
                    .extend(content.strip_suffix('\n').map(String::from));
                Some(added)
            }
            Action::Update => {
                let hunks = hunks(&section.lines);
                Some(before.edited(|text| Vec::from_iter(apply(text, &hunks))))
            }
        };

        if after.is_none() || section.moves_to.is_some() {
            files.insert(without_last_link(section.path, resolve), None);
        }
        if after.is_some() {
            files.insert(section.moves_to.map_or(real, resolve), after);
        }
    }

    let expected = |file: Option<Outcome>| file.map_or(Expected::Absent, Outcome::into_expected);
    Some(
        files
            .into_iter()
            .map(|(path, file)| (path, expected(file)))
            .collect(),
    )
}

fn sections<'a>(patch: &'a str, paths: &'a [PathBuf]) -> Option<Vec<Section<'a>>> {
    let mut paths = paths.iter();
    let mut sections: Vec<Section> = Vec::new();

    for line in patch.lines() {
        let header = line.trim().split_once(':').map(|(header, _)| header);
        let action = match header {
            Some("*** Add File") => Action::Add,
            Some("*** Update File") => Action::Update,
            Some("*** Delete File") => Action::Delete,
            Some("*** Move to") => {
                sections.last_mut()?.moves_to = Some(paths.next()?);
                continue;
            }
            _ if line.trim() == "*** End Patch" => break,
            _ => {
                if let Some(section) = sections.last_mut() {
                    section.lines.push(line);
                }
                continue;
            }
        };

        sections.push(Section {
            action,
            path: paths.next()?,
            moves_to: None,
            lines: Vec::new(),
        });
    }

    paths.next().is_none().then_some(sections)
}

fn hunks<'a>(lines: &[&'a str]) -> Vec<Hunk<'a>> {
    let mut hunks = Vec::new();
    let mut hunk = Hunk::default();

    for line in lines {
        if let Some(heading) = line.strip_prefix("@@") {
            hunks.push(std::mem::take(&mut hunk));
            hunk.heading = Some(heading.trim()).filter(|heading| !heading.is_empty());
        } else if line.trim() == "*** End of File" {
            hunk.is_at_end = true;
        } else if let Some(added) = line.strip_prefix('+') {
            hunk.new.push(added);
        } else if let Some(removed) = line.strip_prefix('-') {
            hunk.old.push(removed);
        } else {
            let context = line.strip_prefix(' ').unwrap_or(line);
            hunk.old.push(context);
            hunk.new.push(context);
        }
    }

    hunks.push(hunk);
    hunks
}

/// `None` if a hunk is not found.
fn apply(text: &str, hunks: &[Hunk]) -> Option<Edited> {
    let lines: Vec<&str> = text.split_terminator('\n').collect();
    let mut result: Vec<&str> = Vec::new();
    let mut appended = Vec::new();
    let (mut copied, mut position) = (0, 0);
    let mut is_loose = false;

    for hunk in hunks {
        if let Some(heading) = hunk.heading {
            let mut rest = lines[position..].iter();
            position += rest.position(|line| line.trim() == heading)? + 1;
        }
        if hunk.old.is_empty() {
            appended.extend(&hunk.new);
            continue;
        }

        // A hunk's last, empty line may stand for the end of the file.
        let (mut old, mut new) = (&hunk.old[..], &hunk.new[..]);
        let mut found = seek(&lines, old, position, hunk.is_at_end);
        if found.is_none() {
            old = old.strip_suffix(&[""])?;
            new = new.strip_suffix(&[""]).unwrap_or(new);
            found = seek(&lines, old, position, hunk.is_at_end);
        }
        let start = found?;

        position = start + old.len();
        is_loose |= lines[start..position] != *old;
        result.extend(&lines[copied..start]);
        result.extend(new);
        copied = position;
    }

    result.extend(&lines[copied..]);
    result.append(&mut appended);
    if result.last() != Some(&"") {
        result.push("");
    }
    Some(Edited {
        text: result.join("\n"),
        is_loose,
    })
}

/// Where `wanted` first is from `start` on: exactly, or else with less and less care for spaces.
fn seek(lines: &[&str], wanted: &[&str], start: usize, is_at_end: bool) -> Option<usize> {
    let last_start = lines.len().checked_sub(wanted.len())?;
    let first_start = if is_at_end {
        last_start.max(start)
    } else {
        start
    };

    let readings: [fn(&str) -> &str; 3] = [|line| line, str::trim_end, str::trim];
    let mut comparisons = 0;

    readings.into_iter().find_map(|read| {
        (first_start..=last_start).find(|&at| {
            lines[at..].iter().zip(wanted).all(|(line, wanted)| {
                comparisons += 1;
                comparisons < MAX_COMPARISONS && read(line) == read(wanted)
            })
        })
    })
}
