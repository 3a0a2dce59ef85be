//! Quoting words for a POSIX shell, and finding the last command of a line.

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

/// The text after the last operator that is outside quotes and has a command after it.
pub(crate) fn last_command(line: &str) -> &str {
    let line = line.trim_end_matches([' ', '\n', ';']);
    let mut start = 0;
    let mut open_quote = None;
    let mut previous = ' ';

    let mut characters = line.char_indices().peekable();
    while let Some((offset, character)) = characters.next() {
        let next = characters.peek().map(|(_, next)| *next);
        let is_redirection = matches!(previous, '>' | '<') || next == Some('>');

        match (open_quote, character) {
            (None | Some('"'), '\\') => _ = characters.next(),
            (None, '\'' | '"') => open_quote = Some(character),
            (Some(quote), _) if quote == character => open_quote = None,
            (None, '&') if is_redirection => {}
            (None, '&' | '|' | ';' | '\n') => start = offset + 1,
            _ => {}
        }
        previous = character;
    }

    &line[start..]
}
