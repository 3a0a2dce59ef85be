//! A value that a server hands to a program, such as a revision.

use super::{Problem, excerpt};

/// Refuses what a program could take for an option, also after a server has trimmed it or split it into lines.
pub fn check(text: &str) -> Result<(), Problem> {
    if text.trim_start().starts_with('-') {
        return Err(Problem::Refused(format!(
            "{} starts with `-`, so a program would read an option",
            excerpt(text)
        )));
    }
    if text.contains(['\0', '\n', '\r']) {
        return Err(Problem::Refused(format!(
            "{} is not one line of text",
            excerpt(text)
        )));
    }
    Ok(())
}
