//! One file's change as a unified diff.

use std::time::Duration;

use byleave_journal::{Action, FileChange, Side};
use similar::TextDiff;

/// After this long a diff is made coarser, and no longer the shortest.
const MAX_DIFF_TIME: Duration = Duration::from_millis(500);

pub fn diff_of(file: &FileChange) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some((before, after)) = file.modes() {
        lines.push(format!("mode {before:o} to {after:o}"));
    }
    if file.is_folder || matches!(file.action, Action::MovedTo(_) | Action::ExchangedWith(_)) {
        return lines;
    }

    match file.sides() {
        (Side::Text(before), Side::Text(after)) => lines.extend(unified(&before, &after)),
        (Side::Opaque, _) | (_, Side::Opaque) => lines.push("(binary or large)".to_owned()),
        (Side::Unknown, _) if !lines.is_empty() => {}
        (Side::Unknown, _) => lines.push("(only its times or attributes)".to_owned()),
        (_, Side::Unknown) => lines.push("(something else has changed it since)".to_owned()),
    }
    lines
}

fn unified(before: &str, after: &str) -> Vec<String> {
    // Only a line feed ends a line, so that no text can pass for a line of the diff.
    let lines_of = |text| str::split_inclusive(text, '\n').collect::<Vec<_>>();
    let (old, new) = (lines_of(before), lines_of(after));
    let diff = TextDiff::configure()
        .timeout(MAX_DIFF_TIME)
        .diff_slices(&old, &new);

    // A carriage return is worth showing only where the call has changed the line endings.
    let is_crlf = |text: &str| text.is_empty() || text.contains("\r\n");
    let ending = if is_crlf(before) && is_crlf(after) {
        "\r\n"
    } else {
        "\n"
    };

    let mut lines = Vec::new();
    for hunk in diff.unified_diff().iter_hunks() {
        lines.push(hunk.header().to_string());
        for change in hunk.iter_changes() {
            let line = change.value();
            let line = line
                .strip_suffix(ending)
                .unwrap_or(line)
                .trim_end_matches('\n');
            lines.push(format!("{}{line}", change.tag()));
        }
    }
    lines
}
