//! Whether a script in the small language of `sed`, `awk`, `jq` or `yq` keeps to its input and
//! output.

use std::iter::Peekable;
use std::str::Chars;

use crate::kinds::shell::catalog::{Language, Meaning};
use crate::kinds::shell::expansion::Arg;
use crate::kinds::shell::options::Arguments;

/// The characters of addresses and blocks, and the commands of `sed` that take no argument.
const PLAIN_SED_CHARACTERS: &str = "0123456789 \t\n;,$!~+{}=dDFgGhHlnNpPqQxz";

/// The delimiters that are recognised after the `s` and `y` of `sed`.
const SED_DELIMITERS: &str = "/|#,:@!%_";

/// The words with which `awk` runs a command, opens a file or reads the environment.
const OPAQUE_AWK_WORDS: [&str; 6] = ["system", "getline", "ARGV", "ENVIRON", "SYMTAB", "@"];

/// Whether a command's scripts run no command, and reach nothing but the files that it names.
pub fn keep_to_their_input(language: Language, scripts: &[&Arg], arguments: &Arguments) -> bool {
    let mut texts = scripts.iter().map(|script| script.text.as_str());

    match language {
        Language::Grep | Language::Ripgrep => true,
        Language::Sed => {
            // The suffix of a backup can put it in any folder.
            let mut suffixes = arguments.values(Meaning::InPlace);
            let has_plain_suffixes = suffixes.all(|suffix| !suffix.text.contains(['/', '*']));

            // `sed` puts a line break between the scripts of several `-e`.
            let script = texts.collect::<Vec<_>>().join("\n");
            has_plain_suffixes && is_plain_sed(&script)
        }
        Language::Awk => {
            // After the script, what looks like an option is the name of a file.
            let mut options = arguments.options.iter();
            options.all(|option| option.meaning.is_some() && !option.follows_operand)
                && texts.all(is_plain_awk)
        }
        Language::Jq => texts.all(is_plain_jq),
    }
}

/// Whether a `sed` script only selects, substitutes and prints. Its `e`, `r` and `w` commands run
/// programs and open files.
fn is_plain_sed(script: &str) -> bool {
    let mut rest = script;

    while !rest.is_empty() {
        match past_plain_sed_item(rest) {
            Some(after) => rest = after,
            None => return false,
        }
    }

    true
}

/// The script after its first address or command, if that is a plain one.
fn past_plain_sed_item(script: &str) -> Option<&str> {
    let mut characters = script.chars();
    let first = characters.next()?;
    let rest = characters.as_str();

    match first {
        '/' => Some(past_pattern(rest, '/')?.trim_start_matches('I')),
        's' | 'y' => past_substitution(rest),
        'a' | 'c' | 'i' => Some(past_text(rest)),
        ':' | 'b' | 't' | 'T' => past_label(rest),
        plain if PLAIN_SED_CHARACTERS.contains(plain) => Some(rest),
        _ => None,
    }
}

/// The script after the text that `a`, `c` or `i` adds. That text runs to the end of its line, and
/// on over any line break that has a backslash before it.
fn past_text(script: &str) -> &str {
    let mut is_escaped = false;

    for (offset, character) in script.char_indices() {
        // Implementations differ on a second backslash after the one that opens the text, so the
        // text is taken to end at any line break that two of them come before.
        if character == '\n' && (!is_escaped || script[..offset].ends_with("\\\\")) {
            return &script[offset..];
        }
        is_escaped = character == '\\';
    }

    ""
}

/// The script after a label, if that is a plain word.
fn past_label(script: &str) -> Option<&str> {
    let from_label = script.trim_start_matches(' ');
    let rest = from_label.trim_start_matches(|character: char| character.is_ascii_alphanumeric());

    if rest.is_empty() || rest.starts_with([';', '\n', '}']) {
        Some(rest)
    } else {
        None
    }
}

/// The text after `/pattern/replacement/flags`.
fn past_substitution(text: &str) -> Option<&str> {
    let mut characters = text.chars();
    let delimiter = characters.next()?;
    if !SED_DELIMITERS.contains(delimiter) {
        return None;
    }

    let from_replacement = past_pattern(characters.as_str(), delimiter)?;
    let (_, from_flags) = split_at_delimiter(from_replacement, delimiter)?;

    // Blanks may stand between flags, so the `i` of `s/a/b/ i` is a flag and not a command.
    let is_plain_flag = |flag: char| flag.is_ascii_digit() || " \tgiImMp".contains(flag);
    Some(from_flags.trim_start_matches(is_plain_flag))
}

/// The text after a pattern and its closing delimiter.
///
/// Implementations differ on a delimiter inside brackets, so the pattern must close every bracket
/// that it opens.
fn past_pattern(text: &str, delimiter: char) -> Option<&str> {
    let (pattern, rest) = split_at_delimiter(text, delimiter)?;

    let mut characters = pattern.chars().peekable();
    while let Some(character) = characters.next() {
        if character == '\\' {
            characters.next();
        } else if character == '[' && !skip_bracket_expression(&mut characters) {
            return None;
        }
    }

    Some(rest)
}

/// Skips what follows a `[`, and says whether it is closed and holds nothing unusual.
fn skip_bracket_expression(characters: &mut Peekable<Chars>) -> bool {
    // A `]` that comes first is a member, and does not close the brackets.
    characters.next_if_eq(&'^');
    characters.next_if_eq(&']');

    while let Some(character) = characters.next() {
        if character == ']' {
            return true;
        }

        // Of `[:alpha:]`, `[.a.]` and `[=a=]`, only the first is accepted.
        if character == '[' && characters.next_if(|next| ":.=".contains(*next)).is_some() {
            let inside: String = characters
                .by_ref()
                .take_while(|next| *next != ']')
                .collect();
            let class = inside.strip_suffix(':');
            if !class.is_some_and(|name| name.chars().all(char::is_alphabetic)) {
                return false;
            }
        }
    }

    false
}

/// Splits text at the first unescaped delimiter, if there is one on its first line.
fn split_at_delimiter(text: &str, delimiter: char) -> Option<(&str, &str)> {
    let mut is_escaped = false;

    for (offset, character) in text.char_indices() {
        if character == '\n' {
            return None;
        }
        if character == delimiter && !is_escaped {
            return Some((&text[..offset], &text[offset + delimiter.len_utf8()..]));
        }
        is_escaped = character == '\\' && !is_escaped;
    }

    None
}

/// Whether an `awk` script can start no command and open no file. Strings are not told from code,
/// so this errs towards no.
fn is_plain_awk(script: &str) -> bool {
    // Without `getline`, only the output of `print` can go to a file or a command.
    let may_redirect = match script.split_once("print") {
        Some((_, after_print)) => after_print.replace("||", "").contains(['>', '|']),
        None => false,
    };
    let has_opaque_word = OPAQUE_AWK_WORDS.iter().any(|word| script.contains(word));

    !may_redirect && !has_opaque_word
}

/// Whether a `jq` filter reads neither the environment nor modules.
pub fn is_plain_jq(filter: &str) -> bool {
    let is_separator =
        |character: char| !character.is_alphanumeric() && !matches!(character, '.' | '_');

    // `.env` is a field of the input, while `env.HOME` is the environment.
    for path in filter.split(is_separator) {
        let head = path.split('.').next();
        if matches!(head, Some("env" | "ENV" | "import" | "include")) {
            return false;
        }
    }

    true
}

/// Whether a `yq` expression only names a part of its input, as `.jobs[0].name` does. Its operators
/// can load any file.
pub fn is_yq_path(expression: &str) -> bool {
    let is_in_path =
        |character: char| character.is_ascii_alphanumeric() || "._-[]".contains(character);
    let has_only_indices = expression.split('[').skip(1).all(|after_bracket| {
        let rest = after_bracket.trim_start_matches(|digit: char| digit.is_ascii_digit());
        rest == "]" || rest.starts_with("].")
    });

    // For the `yq` that is built on `jq`, `.a-env.HOME` is a subtraction.
    expression.starts_with('.')
        && expression.chars().all(is_in_path)
        && has_only_indices
        && is_plain_jq(expression)
}
