//! What `grep -r` and `rg` leave out, so that a denied file which they would not read causes no prompt.

use super::options::Parsed;
use crate::kinds::lists;
use crate::kinds::tree::Search;

pub fn of(program: &str, parsed: &Parsed) -> Search {
    let values = |names: &str| -> Vec<&str> {
        let flags = parsed.flags.iter().filter(|flag| lists(names, &flag.name));
        flags
            .map(|flag| flag.value.as_ref().map_or("*", |value| &value.text))
            .collect()
    };
    let has = |names: &str| !values(names).is_empty();
    match program {
        "rg" if !has("--iglob --glob-case-insensitive") => {
            let globs = values("-g --glob");
            let (left_out, wanted): (Vec<&str>, Vec<&str>) =
                globs.into_iter().partition(|glob| glob.starts_with('!'));
            let left_out = left_out
                .into_iter()
                .filter_map(|glob| glob.strip_prefix('!'))
                .filter(|_| wanted.is_empty());
            let skipped = certain(left_out);
            Search {
                only_files: all_or_none(&wanted),
                skipped_files: skipped.clone(),
                skipped_folders: skipped,
                skips_hidden: wanted.is_empty()
                    && !has("-. --hidden -u --unrestricted -t --type --ignore-file"),
            }
        }
        "grep" | "egrep" | "fgrep" => {
            // Given both, which of them wins depends on their order.
            let is_mixed = has("--include") && has("--exclude --exclude-from");
            Search {
                only_files: if is_mixed {
                    Vec::new()
                } else {
                    all_or_none(&values("--include"))
                },
                skipped_files: certain(values("--exclude").into_iter().filter(|_| !is_mixed)),
                skipped_folders: certain(
                    values("--exclude-dir")
                        .into_iter()
                        .filter(|_| !has("--include-dir")),
                ),
                skips_hidden: false,
            }
        }
        _ => Search::default(),
    }
}

fn certain<'a>(globs: impl Iterator<Item = &'a str>) -> Vec<String> {
    globs
        .filter(|glob| is_simple(glob))
        .map(String::from)
        .collect()
}

/// One glob that cannot be read could match anything.
fn all_or_none(globs: &[&str]) -> Vec<String> {
    let names: Vec<String> = globs
        .iter()
        .flat_map(|glob| alternatives(glob.trim_start_matches("**/")))
        .collect();
    if names.iter().all(|name| is_simple(name)) {
        names
    } else {
        Vec::new()
    }
}

/// `*.{ts,tsx}`.
fn alternatives(glob: &str) -> Vec<String> {
    match glob.strip_suffix('}').and_then(|glob| glob.split_once('{')) {
        Some((start, endings)) => endings
            .split(',')
            .map(|ending| format!("{start}{ending}"))
            .collect(),
        None => vec![glob.to_owned()],
    }
}

fn is_simple(glob: &str) -> bool {
    !glob.is_empty()
        && glob
            .chars()
            .all(|character| character.is_alphanumeric() || "*._-".contains(character))
}
