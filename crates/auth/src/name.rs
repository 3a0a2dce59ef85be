//! The names of people, agents and secrets, which appear in logs, pages and suggested commands.

use byleave_wire::{reveal, reveal_line};

use crate::AuthError;
use crate::error::invalid;

const MAX_CHARS: usize = 128;

/// Fails for a name that could mislead a reader or a shell. `kind` is such as "a person".
pub fn check(kind: &str, name: &str) -> Result<(), AuthError> {
    if name.chars().count() > MAX_CHARS {
        invalid!("the name of {kind} may have at most {MAX_CHARS} characters");
    }

    let starts_well = !name.is_empty() && !name.starts_with(['-', '.']);
    let has_hidden_characters = reveal(name) != name;
    if !starts_well || has_hidden_characters || !name.chars().all(is_allowed) {
        invalid!(
            "`{}` cannot name {kind}: use letters, digits and - _ . @ +, \
             and do not start with - or .",
            reveal_line(name)
        );
    }
    Ok(())
}

/// Every script is allowed. Only ASCII has characters that mean something to a shell.
fn is_allowed(character: char) -> bool {
    !character.is_ascii() || character.is_ascii_alphanumeric() || "-_.@+".contains(character)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_in_any_script_pass_and_names_that_could_mislead_do_not() {
        for name in [
            "dana",
            "claude-code",
            "dana+ci@example.com",
            "zoë",
            "प्रिया",
            "山田",
        ] {
            assert!(check("a person", name).is_ok(), "{name}");
        }
        for name in [
            "",
            "-rf",
            "..",
            "a/b",
            "a b",
            "a\nb",
            "a;b",
            "da\u{200b}na",
            "a\u{202e}b",
            &"a".repeat(129),
        ] {
            assert!(check("a person", name).is_err(), "{name:?}");
        }
    }
}
