//! What a write would do to a file.
//!
//! Only the server knows for certain, so a diff is an aid beside the arguments and says what it assumes.

use std::time::Duration;

use byleave_gateway::approvals::Step;
use byleave_wire::Json;
use similar::{ChangeTag, TextDiff};

use super::{Line, Quote, Role};

const WHOLE_CONTENT: [&str; 4] = ["content", "contents", "file_text", "text"];
const REPLACEMENTS: [(&str, &str); 3] = [
    ("oldText", "newText"),
    ("old_string", "new_string"),
    ("old_str", "new_str"),
];
const MAX_EDITS: usize = 100;
const CONTEXT_LINES: usize = 3;
/// After this the diff is still right, but coarser.
const PATIENCE: Duration = Duration::from_millis(500);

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
    let (after, assumption) = match WHOLE_CONTENT
        .iter()
        .find_map(|key| Some((key, step.arguments.get_str(key)?)))
    {
        Some((key, content))
            if step.tool.contains("append")
                || step.arguments.get_str("mode").as_deref() == Some("append") =>
        {
            (
                format!("{before}{content}"),
                format!("if {key} is added to the end of the file"),
            )
        }
        Some((key, content)) => (
            content.into_owned(),
            format!("if {key} becomes the whole file"),
        ),
        None => (
            edited(&before, &step.arguments)?,
            "if each edit replaces its exact match".to_owned(),
        ),
    };
    Some(Quote {
        name: "Change to the file".to_owned(),
        note: assumption,
        lines: lines(&before, &after),
    })
}

fn edited(before: &str, arguments: &Json) -> Option<String> {
    let edits: Vec<Json> = arguments
        .get("edits")
        .map_or_else(|| vec![arguments.clone()], |edits| edits.items().collect());
    if edits.len() > MAX_EDITS {
        return None;
    }
    edits.iter().try_fold(before.to_owned(), |text, edit| {
        let (old, new) = REPLACEMENTS
            .iter()
            .find_map(|(old, new)| edit.get_str(old).zip(edit.get_str(new)))?;
        // Servers disagree on what to do with no match, or several.
        (text.matches(&*old).count() == 1).then(|| text.replacen(&*old, &new, 1))
    })
}

fn lines(before: &str, after: &str) -> Vec<Line> {
    let gap = |text: String| Line {
        role: Role::Gap,
        text,
    };
    let diff = TextDiff::configure()
        .timeout(PATIENCE)
        .diff_lines(before, after);
    let mut lines = Vec::new();
    for hunk in diff.grouped_ops(CONTEXT_LINES) {
        let start = hunk
            .first()
            .map_or(0, |operation| operation.old_range().start);
        lines.extend((start > 0).then(|| gap(format!("from line {}", start + 1))));
        for change in hunk
            .iter()
            .flat_map(|operation| diff.iter_changes(operation))
        {
            let role = match change.tag() {
                ChangeTag::Equal => Role::Kept,
                ChangeTag::Insert => Role::Added,
                ChangeTag::Delete => Role::Removed,
            };
            let text: &str = change.value();
            lines.push(Line {
                role,
                text: text.strip_suffix('\n').unwrap_or(text).to_owned(),
            });
            lines.extend(
                (change.missing_newline() && role != Role::Kept)
                    .then(|| gap("no line break at the end".into())),
            );
        }
    }
    if lines.is_empty() {
        vec![gap("nothing changes".into())]
    } else {
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_apply_in_order_and_only_to_a_single_match() {
        let edit = |arguments: &str| edited("a b b", &arguments.parse().unwrap());
        let chain = r#"{"edits":[{"oldText":"a","newText":"c"},{"oldText":"c b","newText":"d"}]}"#;
        assert_eq!(edit(chain).as_deref(), Some("d b"));
        assert_eq!(edit(r#"{"old_string":"b","new_string":"c"}"#), None);
        assert_eq!(edit(r#"{"old_string":"z","new_string":"c"}"#), None);
    }

    #[test]
    fn a_changed_line_ending_is_a_change() {
        let shown: Vec<_> = lines("a\r\n", "a\n")
            .into_iter()
            .map(|line| (line.role, line.text))
            .collect();
        assert_eq!(
            shown,
            [
                (Role::Removed, "a\r".to_owned()),
                (Role::Added, "a".to_owned())
            ]
        );
    }
}
