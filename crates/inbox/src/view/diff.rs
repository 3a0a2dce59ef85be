//! What a write would do to a file.
//!
//! Only the server knows for certain. So a diff is an aid beside the arguments, and says what it
//! assumes about the tool.

use std::borrow::Cow;
use std::time::Duration;

use byleave_gate::approvals::Step;
use byleave_wire::Json;
use similar::{ChangeTag, TextDiff};

use super::{Line, LineKind, Quote};

/// The names that tools give to the argument with a file's new content.
const CONTENT_ARGUMENTS: [&str; 4] = ["content", "contents", "file_text", "text"];

/// The names that tools give to the text to replace, and to its replacement.
const REPLACEMENT_ARGUMENTS: [(&str, &str); 3] = [
    ("oldText", "newText"),
    ("old_string", "new_string"),
    ("old_str", "new_str"),
];

const MAX_EDITS: usize = 100;
const CONTEXT_LINES: usize = 3;

/// A diff that takes longer is still correct, but may mark more lines than it must.
const DIFF_TIMEOUT: Duration = Duration::from_millis(500);

/// A file's content after a call, if the tool works as assumed.
struct Prediction {
    content: String,
    assumption: String,
}

/// The diff of a call that changes one text file, in a way that its arguments make plain.
pub(super) fn predict(step: &Step) -> Option<Quote> {
    // A write through a link is bound to both the link and its target.
    let files: Vec<_> = step
        .files
        .iter()
        .filter(|file| !file.path.is_symlink())
        .collect();
    let [file] = files.as_slice() else {
        return None;
    };

    let before = String::from_utf8(file.content()?).ok()?;
    let after = predict_content(step, &before)?;
    Some(Quote {
        name: "Change to the file".to_owned(),
        note: after.assumption,
        lines: diff_lines(&before, &after.content),
    })
}

fn predict_content(step: &Step, before: &str) -> Option<Prediction> {
    let Some((name, content)) = content_argument(&step.arguments) else {
        return Some(Prediction {
            content: apply_edits(before, &step.arguments)?,
            assumption: "if each edit replaces its exact match".to_owned(),
        });
    };

    let mode = step.arguments.get_str("mode");
    if step.tool.contains("append") || mode.as_deref() == Some("append") {
        return Some(Prediction {
            content: format!("{before}{content}"),
            assumption: format!("if {name} is added to the end of the file"),
        });
    }

    Some(Prediction {
        content: content.into_owned(),
        assumption: format!("if {name} becomes the whole file"),
    })
}

/// The name and the value of the argument with the file's new content, if there is one.
fn content_argument(arguments: &Json) -> Option<(&'static str, Cow<'_, str>)> {
    for name in CONTENT_ARGUMENTS {
        if let Some(content) = arguments.get_str(name) {
            return Some((name, content));
        }
    }
    None
}

/// Applies the list in the argument `edits`, or else the one edit that the arguments are.
fn apply_edits(before: &str, arguments: &Json) -> Option<String> {
    let edits: Vec<Json> = match arguments.get("edits") {
        Some(edits) => edits.items().collect(),
        None => vec![arguments.clone()],
    };
    if edits.len() > MAX_EDITS {
        return None;
    }

    let mut text = before.to_owned();
    for edit in &edits {
        let (old, new) = replacement_in(edit)?;

        // Servers disagree on what to do when there is no match, or there are several.
        if text.matches(&*old).count() != 1 {
            return None;
        }
        text = text.replacen(&*old, &new, 1);
    }
    Some(text)
}

fn replacement_in(edit: &Json) -> Option<(Cow<'_, str>, Cow<'_, str>)> {
    for (old_name, new_name) in REPLACEMENT_ARGUMENTS {
        if let Some(old) = edit.get_str(old_name)
            && let Some(new) = edit.get_str(new_name)
        {
            return Some((old, new));
        }
    }
    None
}

fn diff_lines(before: &str, after: &str) -> Vec<Line> {
    let diff = TextDiff::configure()
        .timeout(DIFF_TIMEOUT)
        .diff_lines(before, after);
    let mut lines = Vec::new();

    for hunk in diff.grouped_ops(CONTEXT_LINES) {
        let lines_above = hunk
            .first()
            .map_or(0, |operation| operation.old_range().start);
        if lines_above > 0 {
            lines.push(Line::new(
                LineKind::Remark,
                format!("from line {}", lines_above + 1),
            ));
        }

        for change in hunk
            .iter()
            .flat_map(|operation| diff.iter_changes(operation))
        {
            let kind = match change.tag() {
                ChangeTag::Equal => LineKind::Kept,
                ChangeTag::Insert => LineKind::Added,
                ChangeTag::Delete => LineKind::Removed,
            };
            let text: &str = change.value();
            lines.push(Line::new(kind, text.strip_suffix('\n').unwrap_or(text)));

            if change.missing_newline() && kind != LineKind::Kept {
                lines.push(Line::new(LineKind::Remark, "no line break at the end"));
            }
        }
    }

    if lines.is_empty() {
        lines.push(Line::new(LineKind::Remark, "nothing changes"));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_apply_in_order_and_only_to_a_single_match() {
        let edit = |arguments: &str| apply_edits("a b b", &arguments.parse().unwrap());
        let chain = r#"{"edits":[{"oldText":"a","newText":"c"},{"oldText":"c b","newText":"d"}]}"#;
        assert_eq!(edit(chain).as_deref(), Some("d b"));
        assert_eq!(edit(r#"{"old_string":"b","new_string":"c"}"#), None);
        assert_eq!(edit(r#"{"old_string":"z","new_string":"c"}"#), None);
    }

    #[test]
    fn a_changed_line_ending_is_a_change() {
        let shown: Vec<_> = diff_lines("a\r\n", "a\n")
            .into_iter()
            .map(|line| (line.kind, line.text))
            .collect();
        assert_eq!(
            shown,
            [
                (LineKind::Removed, "a\r".to_owned()),
                (LineKind::Added, "a".to_owned())
            ]
        );
    }
}
