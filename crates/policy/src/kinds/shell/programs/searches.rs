//! What `grep -r` and `rg` leave out, so that a denied file that they skip causes no prompt.

use super::familiar::Usage;
use crate::kinds::shell::catalog::{Language, Operands};
use crate::kinds::shell::files::Extent;
use crate::kinds::shell::options::Arguments;
use crate::kinds::tree::Search;

/// The options with which `rg` may read hidden files.
const RIPGREP_READS_HIDDEN: &str = "-. --hidden -u --unrestricted -t --type --ignore-file";

/// What a command leaves out of the folders that it searches. `None` if it is no such search.
pub fn search_of(usage: &Usage) -> Option<Search> {
    if usage.extent() != Extent::Tree {
        return None;
    }

    match usage.program.operands {
        Operands::PatternThenRead(Language::Grep) => Some(of_grep(&usage.arguments)),
        Operands::PatternThenRead(Language::Ripgrep) => Some(of_ripgrep(&usage.arguments)),
        _ => None,
    }
}

fn of_grep(arguments: &Arguments) -> Search {
    let mut search = Search::default();

    // Given both, which of them wins depends on their order.
    let is_mixed =
        arguments.has_named("--include") && arguments.has_named("--exclude --exclude-from");
    if !is_mixed {
        search.only_files = wanted_names(&globs(arguments, "--include"));
        search.skipped_files = skipped_names(&globs(arguments, "--exclude"));
    }

    if !arguments.has_named("--include-dir") {
        search.skipped_folders = skipped_names(&globs(arguments, "--exclude-dir"));
    }

    search
}

fn of_ripgrep(arguments: &Arguments) -> Search {
    let mut search = Search::default();
    if arguments.has_named("--iglob --glob-case-insensitive") {
        return search;
    }

    let mut wanted = Vec::new();
    let mut skipped = Vec::new();
    for glob in globs(arguments, "-g --glob") {
        match glob.strip_prefix('!') {
            Some(negated) => skipped.push(negated),
            None => wanted.push(glob),
        }
    }

    // A file that a glob asks for is read even if it is hidden, or an earlier glob left it out.
    if wanted.is_empty() {
        search.skipped_files = skipped_names(&skipped);
        search.skipped_folders = skipped_names(&skipped);
        search.skips_hidden = !arguments.has_named(RIPGREP_READS_HIDDEN);
    } else {
        search.only_files = wanted_names(&wanted);
    }

    search
}

/// The values of the options with these names.
fn globs<'a>(arguments: &'a Arguments, names: &str) -> Vec<&'a str> {
    let options = arguments.options.iter();

    options
        .filter(|option| option.is_named(names))
        .filter_map(|option| option.value.as_ref())
        .map(|value| value.text.as_str())
        .collect()
}

/// The patterns that certainly leave a name out. A glob that is not understood leaves out nothing.
fn skipped_names(globs: &[&str]) -> Vec<String> {
    let simple = globs.iter().filter(|glob| is_simple(glob));

    simple.map(|glob| glob.to_string()).collect()
}

/// The patterns of which a file must match one. A glob that is not understood could match any file,
/// so then there are none.
fn wanted_names(globs: &[&str]) -> Vec<String> {
    let mut names = Vec::new();
    for glob in globs {
        names.extend(expand_final_braces(glob.trim_start_matches("**/")));
    }

    if !names.iter().all(|name| is_simple(name)) {
        return Vec::new();
    }
    names
}

/// Turns `*.{ts,tsx}` into `*.ts` and `*.tsx`.
fn expand_final_braces(glob: &str) -> Vec<String> {
    let Some((start, endings)) = glob.strip_suffix('}').and_then(|glob| glob.split_once('{'))
    else {
        return vec![glob.to_owned()];
    };

    let endings = endings.split(',');
    endings.map(|ending| format!("{start}{ending}")).collect()
}

/// Whether a glob is for one name, and has no wildcard but `*`.
fn is_simple(glob: &str) -> bool {
    let is_plain = |character: char| character.is_alphanumeric() || "*._-".contains(character);

    !glob.is_empty() && glob.chars().all(is_plain)
}
