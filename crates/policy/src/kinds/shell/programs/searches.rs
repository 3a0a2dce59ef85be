//! What `grep -r` and `rg` leave out, so that a denied file that they skip causes no prompt.

use super::familiar::Usage;
use crate::kinds::shell::catalog::{Language, Operands};
use crate::kinds::shell::files::Extent;
use crate::kinds::shell::options::Arguments;
use crate::kinds::tree::{Candidates, Search, skipped_names, wanted_names};

/// The options with which `rg` may read more than its globs, types and ignore files say. So may
/// any option that starts with `--no-ignore`.
const RIPGREP_READS_MORE: &str = "-u --unrestricted --ignore-file --iglob --type-add \
    --glob-case-insensitive --ignore-file-case-insensitive --no-require-git";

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

/// What `grep -r` reads.
pub fn of_grep(arguments: &Arguments) -> Search {
    let mut search = Search::default();

    // Given both, which of them wins depends on their order.
    let is_mixed =
        arguments.has_named("--include") && arguments.has_named("--exclude --exclude-from");
    if !is_mixed {
        search.only_files = wanted_names(&values(arguments, "--include"));
        search.skipped_files = skipped_names(&values(arguments, "--exclude"));
    }

    if !arguments.has_named("--include-dir") {
        search.skipped_folders = skipped_names(&values(arguments, "--exclude-dir"));
    }

    search
}

/// What `rg` reads, or lists with `--files`.
pub fn of_ripgrep(arguments: &Arguments) -> Search {
    if arguments.has_named("--iglob --glob-case-insensitive --type-add") {
        return Search::default();
    }

    let mut options = arguments.options.iter();
    let reads_more = arguments.has_named(RIPGREP_READS_MORE)
        || options.any(|option| option.name.starts_with("--no-ignore"));

    let mut search = Search::default();
    if !reads_more {
        search.candidates = Candidates::NotIgnoredByRipgrep;
        search.skips_hidden = !arguments.has_named("-. --hidden");
    }

    search.with_ripgrep_filters(
        &values(arguments, "-g --glob"),
        &values(arguments, "-t --type"),
    )
}

/// The values of the options with these names.
fn values<'a>(arguments: &'a Arguments, names: &str) -> Vec<&'a str> {
    let options = arguments.options.iter();

    options
        .filter(|option| option.is_named(names))
        .filter_map(|option| option.value.as_ref())
        .map(|value| value.text.as_str())
        .collect()
}
