//! Whether a program in the small languages of `sed`, `awk` and `jq` keeps to its input and output.

/// Whether a `sed` script only selects, substitutes and prints. Its `e`, `r` and `w` run commands and open files.
pub fn is_plain_sed(script: &str) -> bool {
    let mut rest = script;
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        let next = match first {
            '/' => past_pattern(after, '/').map(|rest| rest.trim_start_matches('I')),
            's' | 'y' => past_substitution(after),
            _ if first.is_ascii_digit() || " \t\n;,$!~+{}=dDgGhHnNpPqQx".contains(first) => {
                Some(after)
            }
            _ => None,
        };
        match next {
            Some(next) => rest = next,
            None => return false,
        }
    }
    true
}

fn past_substitution(text: &str) -> Option<&str> {
    let delimiter = text
        .chars()
        .next()
        .filter(|delimiter| "/|#,:@!%_".contains(*delimiter))?;
    let replacement = past_pattern(text.get(1..)?, delimiter)?;
    let flags = replacement.get(position_of(replacement, delimiter)? + 1..)?;
    Some(flags.trim_start_matches(|flag: char| flag.is_ascii_digit() || "giIp".contains(flag)))
}

/// Implementations differ on a delimiter inside brackets, so a pattern must close all that it opens.
fn past_pattern(text: &str, delimiter: char) -> Option<&str> {
    let (pattern, rest) = text.split_at(position_of(text, delimiter)?);
    let mut characters = pattern.chars().peekable();
    while let Some(character) = characters.next() {
        if character == '\\' {
            characters.next();
        } else if character == '[' {
            characters.next_if_eq(&'^');
            characters.next_if_eq(&']');
            loop {
                match characters.next()? {
                    ']' => break,
                    '[' if characters.next_if(|mark| ":.=".contains(*mark)).is_some() => {
                        let name: String = characters
                            .by_ref()
                            .take_while(|next| *next != ']')
                            .collect();
                        name.strip_suffix(':')
                            .filter(|name| name.chars().all(char::is_alphabetic))?;
                    }
                    _ => {}
                }
            }
        }
    }
    rest.get(1..)
}

fn position_of(text: &str, delimiter: char) -> Option<usize> {
    let mut escaped = false;
    text.find(|character| {
        let found = !escaped && character == delimiter;
        escaped = !escaped && character == '\\';
        found
    })
    .filter(|&at| !text[..at].contains('\n'))
}

/// Whether an `awk` program can start no command and open no file. Strings are not told from code, so it errs
/// towards no.
pub fn is_plain_awk(program: &str) -> bool {
    let may_redirect = program
        .split_once("print")
        .is_some_and(|(_, after)| after.contains('>'));
    let has_pipe = program.replace("||", "").contains('|');
    !may_redirect
        && !has_pipe
        && !["system", "getline", "ARGV", "ENVIRON", "SYMTAB", "@"]
            .iter()
            .any(|it| program.contains(it))
}

/// Whether a `jq` filter reads neither the environment nor modules.
pub fn is_plain_jq(filter: &str) -> bool {
    let mut words = filter
        .split(|character: char| !character.is_alphanumeric() && !matches!(character, '.' | '_'));
    !words.any(|word| {
        matches!(
            word.split('.').next(),
            Some("env" | "ENV" | "import" | "include")
        )
    })
}
