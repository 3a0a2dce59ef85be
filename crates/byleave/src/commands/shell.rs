//! Words as a POSIX shell reads them.

/// The text as one word, with quotes only if it needs them.
pub fn word(text: &str) -> String {
    if is_plain(text) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

pub fn is_plain(text: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || "@%+=:,./_-".contains(c))
}
