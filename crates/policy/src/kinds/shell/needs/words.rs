//! What can be told of a line from its tokens alone.

use crate::kinds::shell::syntax::{Piece, Redirect, Token, Word, tokenize};

/// The words of each command, if the line has nothing else: no assignment, substitution, wildcard,
/// group or background job, and no redirection to a file. The shell then runs just these words.
pub fn plain_commands(line: &str) -> Option<Vec<Vec<String>>> {
    let (tokens, doubts) = tokenize(line);
    if !doubts.is_empty() {
        return None;
    }

    let mut commands = Vec::new();
    let mut words = Vec::new();
    for token in &tokens {
        match token {
            Token::Word(word) if words.is_empty() && word.assigned_name().is_some() => return None,
            Token::Word(word) => words.push(plain_text(word)?),
            Token::Redirect(redirect) if uses_no_file(redirect) => {}
            Token::Operator("&&" | "||" | ";" | "|" | "\n") => {
                commands.push(std::mem::take(&mut words));
            }
            Token::Redirect(_) | Token::Operator(_) => return None,
        }
    }

    commands.push(words);
    commands.retain(|words| !words.is_empty());
    Some(commands)
}

/// Whether the line has a `&` of its own.
pub fn starts_background_job(line: &str) -> bool {
    let (tokens, _) = tokenize(line);

    tokens
        .iter()
        .any(|token| matches!(token, Token::Operator("&")))
}

/// The word without its quotes, if the shell expands nothing in it.
fn plain_text(word: &Word) -> Option<String> {
    let text = word.fixed_text()?;
    let offers_choice = text.contains(',') || text.contains("..");

    for piece in &word.pieces {
        if let Piece::Bare(bare) = piece
            && (bare.contains(['*', '?', '[']) || (offers_choice && bare.contains('{')))
        {
            return None;
        }
    }
    Some(text)
}

/// Whether it is one such as `2>&1` or `2>/dev/null`.
fn uses_no_file(redirect: &Redirect) -> bool {
    matches!(
        (redirect.operator, redirect.target.bare_text()),
        (">&", Some("1" | "2")) | (">" | "<", Some("/dev/null"))
    )
}
