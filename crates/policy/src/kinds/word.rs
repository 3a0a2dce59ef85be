//! A value that a server hands to a program as one argument, such as a Git revision.

use super::{Message, Problem};

/// Refuses a value that a program could take for an option, also after a server has trimmed it or
/// split it into lines.
pub fn check(text: &str) -> Result<(), Problem> {
    let refuse = |why| Err(Problem::Refused(Message::new().quote(text).say(why)));

    if text.trim_start().starts_with('-') {
        return refuse(" starts with `-`, so a program would read an option");
    }

    if text.contains(['\0', '\n', '\r']) {
        return refuse(" is not one line of text");
    }

    Ok(())
}
