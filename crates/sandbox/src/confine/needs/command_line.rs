//! Splits a launch into the words that may name programs and files.
//!
//! The splitting is rough, which is safe: a wrong word only names a file that is not there.

use std::path::Path;

use super::files::name_of;
use crate::supervisor::Launch;

const SHELLS: [&str; 5] = ["ash", "bash", "dash", "sh", "zsh"];

/// The command and its arguments, with the text of a shell's `-c` split up.
pub(super) fn words_of(launch: &Launch) -> Vec<String> {
    let mut words = vec![launch.command.clone()];

    for argument in &launch.args {
        if expects_script(&words) {
            words.extend(words_of_script(argument));
        } else {
            words.push(argument.clone());
        }
    }

    words
}

/// The words of a shell script, without its comment lines.
pub(super) fn words_of_script(script: &str) -> Vec<String> {
    let mut words = Vec::new();

    for line in script.lines() {
        if line.trim_start().starts_with('#') {
            continue;
        }

        for (index, part) in line.split(['"', '\'']).enumerate() {
            let is_in_quotes = index % 2 == 1;

            // A quoted path may hold spaces.
            if is_in_quotes && part.starts_with('/') {
                words.push(part.to_owned());
            } else {
                let separators = [' ', '\t', ';', '&', '|', '(', ')'];
                words.extend(part.split(separators).map(String::from));
            }
        }
    }

    words.retain(|word| !word.is_empty());
    words
}

/// The value in `--option=value` or `NAME=value`, or else the whole word.
pub(super) fn value_of(word: &str) -> &str {
    match word.split_once('=') {
        Some((name, value)) if !name.contains('/') => value,
        _ => word,
    }
}

/// Whether a program is a shell, by its name.
pub(super) fn is_shell(program: &Path) -> bool {
    SHELLS.contains(&name_of(program))
}

/// Whether the words hold a shell, and end in an option such as `-c` or `-lc`.
fn expects_script(words: &[String]) -> bool {
    let ends_in_option = words
        .last()
        .is_some_and(|word| word.starts_with('-') && word.ends_with('c'));

    ends_in_option && words.iter().any(|word| is_shell(Path::new(word)))
}
