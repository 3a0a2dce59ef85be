//! Quoting words for a POSIX shell.

/// The text as one shell word, with quotes only if it needs them.
pub fn quote(text: &str) -> String {
    if is_plain(text) {
        return text.to_owned();
    }

    let escaped = text.replace('\'', r"'\''");
    format!("'{escaped}'")
}

/// Whether a shell reads the text, unquoted, as one word with no special meaning.
pub fn is_plain(text: &str) -> bool {
    let is_safe = |character: char| character.is_alphanumeric() || "@%+=:,./_-".contains(character);

    !text.is_empty() && text.chars().all(is_safe)
}
