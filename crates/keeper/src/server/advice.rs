//! Tells the agent what the sandbox has stopped, and how to ask for it.

use std::path::Path;

use byleave_sandbox::contained::Stopped;
use byleave_wire::reveal_line;

/// A search can run into thousands of files.
const MAX_SHOWN: usize = 5;

const HOW_TO_LEAVE: &str = "If the line needs the user's credentials or other processes, add the \
    comment line `# byleave: outside` to it, and a person will be asked";

/// The lines to add to a command's standard error. It is empty if nothing was stopped.
pub fn advice(stops: &[Stopped], has_failed: bool) -> String {
    let mut sentences = Vec::new();

    for stopped in stops {
        if let Some(sentence) = sentence_about(stopped, has_failed)
            && !sentences.contains(&sentence)
        {
            sentences.push(sentence);
        }
    }

    let mut text = String::new();
    for sentence in sentences.iter().take(MAX_SHOWN) {
        text.push_str(&format!("byleave: {}.\n", reveal_line(sentence)));
    }

    let left_out = sentences.len().saturating_sub(MAX_SHOWN);
    if left_out > 0 {
        text.push_str(&format!("byleave: the sandbox stopped {left_out} more.\n"));
    }

    text
}

fn sentence_about(stopped: &Stopped, has_failed: bool) -> Option<String> {
    let way_on = match stopped {
        // Each refused connection has been explained as it happened.
        Stopped::Host { .. } => return None,

        // Programs look for many files that they can do without.
        Stopped::Unshared { .. } | Stopped::Credential { .. } if !has_failed => return None,

        Stopped::Unshared { path } => how_to_open("read", path),
        Stopped::ReadOnly { path } | Stopped::KeptPrivate { path } => how_to_open("write", path),
        Stopped::File {
            path,
            stop,
            is_write,
        } if stop.can_be_opened() => how_to_open(if *is_write { "write" } else { "read" }, path),
        Stopped::Unjournalled { .. } | Stopped::Credential { .. } => HOW_TO_LEAVE.to_owned(),
        _ => return Some(stopped.to_string()),
    };

    Some(format!("{stopped}. {way_on}"))
}

fn how_to_open(access: &str, path: &Path) -> String {
    format!(
        "To ask a person for it, run the line again with the comment line `# byleave: {access} {}`",
        path.display()
    )
}
