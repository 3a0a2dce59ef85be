//! What the usual read-only commands print, for the substitution or the pipe that takes it.

use std::path::Path;
use std::rc::Rc;

use super::{find, searches};
use crate::kinds::git::Repository;
use crate::kinds::shell::analyser::Analyser;
use crate::kinds::shell::catalog::{self, Meaning};
use crate::kinds::shell::command::{Input, Invocation};
use crate::kinds::shell::expansion::{Arg, Content, Listing, Splitting, Value};
use crate::kinds::shell::options::{Arguments, GivenOption};
use crate::kinds::tree::{Candidates, Links, Search, wanted_names};
use crate::kinds::{Entry, lists, path};

/// Filters, each with the options under which it prints only whole lines of its input.
const LINE_FILTERS: &[(&str, &str)] = &[
    ("sort", "-f -n -r -u -V"),
    ("uniq", ""),
    ("head tail", "-n -0 -1 -2 -3 -4 -5 -6 -7 -8 -9"),
    ("grep egrep fgrep rg", "-e -E -F -i -v -w -x"),
];

/// The options with which `grep -l` and `rg -l` still print only the names of files that they read.
const PLAIN_SEARCH_OPTIONS: &str = "-e -E -F -g -i -I -l -r -s -S -t -w --exclude --exclude-dir \
    --files --files-with-matches --fixed-strings --glob --hidden --ignore-case --include --type";

impl Analyser<'_> {
    /// What a routine command prints, if anything is known of that.
    pub fn output_of(&self, invocation: Invocation) -> Option<Value> {
        let words: Option<Vec<&str>> = invocation.args().iter().map(Arg::value).collect();
        let words = words?;

        match (invocation.program(), words.as_slice()) {
            ("pwd", []) => known_path(invocation.folder),
            ("dirname", [name]) if is_plain_path(name) => {
                let folder = name.rsplit_once('/').map_or(".", |(folder, _)| folder);
                Some(Value::Known(folder.to_owned()))
            }
            ("basename", [name]) if is_plain_path(name) => {
                let last = name.rsplit('/').next()?;
                Some(Value::Known(last.to_owned()))
            }
            ("git", args) => self.output_of_git(args, invocation.folder),
            ("find", _) => find::printed_listing(invocation).map(paths),
            ("ls", names) => self.listing_of_ls(names, invocation.folder).map(paths),
            (name, _) => {
                let program = catalog::program(name)?;
                let arguments = Arguments::parse(program.options, invocation.args());

                filtered_input(invocation, &arguments)
                    .or_else(|| listing_of_search(invocation, &arguments).map(paths))
            }
        }
    }

    fn output_of_git(&self, args: &[&str], folder: &Path) -> Option<Value> {
        let is_operand = |word: &&str| !word.starts_with('-');

        match args {
            ["rev-parse", "--show-toplevel"] => known_path(&self.settled_repository(folder)?.top),
            ["branch", "--show-current"] | ["describe", "--tags", "--abbrev=0"] => {
                Some(Value::of(Content::Revision))
            }
            // `git rev-parse` repeats any word that is no revision, so only `HEAD` is accepted.
            ["rev-parse", "HEAD"] | ["rev-parse", "--abbrev-ref" | "--short", "HEAD"] => {
                Some(Value::of(Content::Revision))
            }
            ["merge-base", commits @ ..] if commits.iter().all(is_operand) => {
                Some(Value::of(Content::Revision))
            }
            ["ls-files", "-z", pathspecs @ ..] => {
                let mut listing = self.listing_of_tracked(pathspecs, folder)?;
                listing.is_nul_terminated = true;
                Some(paths(listing))
            }
            ["ls-files", pathspecs @ ..] => self.listing_of_tracked(pathspecs, folder).map(paths),
            ["grep", "-l" | "-il" | "-li", pattern, pathspecs @ ..] if is_operand(pattern) => {
                // Without `--`, a word after the pattern may be a revision, which is printed too.
                if pathspecs.first().is_some_and(|first| *first != "--") {
                    return None;
                }
                self.listing_of_tracked(pathspecs, folder).map(paths)
            }
            // Its paths start from the top of the working tree.
            ["diff", "--name-only"] => {
                Repository::at(folder, self.facts)?;
                self.listing_of_tracked(&[], folder).map(paths)
            }
            _ => None,
        }
    }

    /// The repository that holds a folder, unless the line may have made another or changed it.
    fn settled_repository(&self, folder: &Path) -> Option<Repository> {
        if self.history.changed_ignore_file || self.history.staged.is_some() {
            return None;
        }

        Repository::containing(&path::resolve(folder, self.facts).ok()?, self.facts)
    }

    /// What `git ls-files` prints for plain folders, or for patterns such as `*.py`.
    fn listing_of_tracked(&self, pathspecs: &[&str], folder: &Path) -> Option<Listing> {
        self.settled_repository(folder)?;

        let pathspecs = pathspecs.strip_prefix(&["--"]).unwrap_or(pathspecs);
        let mut listing = Listing {
            folder: folder.to_owned(),
            roots: vec![String::new()],
            search: Search::of(Candidates::Tracked),
            may_hold_folders: false,
            is_nul_terminated: false,
        };
        listing.search.links = Links::Filtered;

        let is_ending =
            |pathspec: &&str| pathspec.rfind('*') == Some(0) && !pathspec.contains(['/', '{']);
        let is_path = |pathspec: &&str| {
            !pathspec.starts_with(['-', ':', '/']) && !pathspec.contains(['*', '?', '[', '\\'])
        };

        if pathspecs.iter().all(is_ending) {
            listing.search.only_files = wanted_names(pathspecs);
        } else if pathspecs.iter().all(is_path) {
            listing.roots = pathspecs
                .iter()
                .map(|root| root.trim_start_matches("./").to_owned())
                .collect();
        } else {
            return None;
        }

        Some(listing)
    }

    /// `ls` repeats its operands if all of them are files, as in `ls src/*.py`.
    fn listing_of_ls(&self, names: &[&str], folder: &Path) -> Option<Listing> {
        let is_file = |name: &&str| {
            !name.starts_with('-') && self.entry(&folder.join(name)) == Some(Entry::File)
        };
        if names.is_empty() || !names.iter().all(is_file) {
            return None;
        }

        Some(Listing {
            folder: folder.to_owned(),
            roots: names.iter().map(|name| (*name).to_owned()).collect(),
            search: Search::default(),
            may_hold_folders: false,
            is_nul_terminated: false,
        })
    }
}

fn paths(listing: Listing) -> Value {
    Value::of(Content::Paths(Rc::new(listing), Splitting::AtBlanks))
}

fn known_path(path: &Path) -> Option<Value> {
    Some(Value::Known(path.to_str()?.to_owned()))
}

/// Whether `dirname` and `basename` just cut this path at its last slash.
fn is_plain_path(name: &str) -> bool {
    let is_at_root = name.rfind('/') == Some(0);

    !name.is_empty()
        && !name.starts_with('-')
        && !name.ends_with('/')
        && !name.contains("//")
        && !name.contains('\n')
        && !is_at_root
}

/// The listing on a command's input, if the command only selects and orders its lines.
fn filtered_input(invocation: Invocation, arguments: &Arguments) -> Option<Value> {
    let Input::Listing(listing) = invocation.input else {
        return None;
    };
    let program = invocation.program();
    let (_, plain_options) = LINE_FILTERS
        .iter()
        .find(|(names, _)| lists(names, program))?;

    let takes_pattern = lists("grep egrep fgrep rg", program) && !arguments.has(Meaning::Pattern);
    let names_no_file = arguments.operands.len() == usize::from(takes_pattern);
    let is_plain = arguments
        .options
        .iter()
        .all(|option| option.is_named(plain_options));

    if !names_no_file || !is_plain || listing.is_nul_terminated {
        return None;
    }
    Some(Value::of(Content::Paths(
        Rc::clone(listing),
        Splitting::AtBlanks,
    )))
}

/// What `grep -rl`, `rg -l` and `rg --files` print.
fn listing_of_search(invocation: Invocation, arguments: &Arguments) -> Option<Listing> {
    let program = invocation.program();

    // For `rg`, `-r` takes a replacement, and `-I` hides the names.
    let is_plain = |option: &GivenOption| {
        option.is_named(PLAIN_SEARCH_OPTIONS) && !(program == "rg" && option.is_named("-r -I"))
    };
    let prints_names = arguments.has_named("-l --files --files-with-matches");
    if !prints_names || !arguments.options.iter().all(is_plain) {
        return None;
    }

    let mut search = match program {
        "rg" => searches::of_ripgrep(arguments),
        "grep" if !arguments.has(Meaning::RecursiveThroughLinks) => searches::of_grep(arguments),
        _ => return None,
    };
    search.links = Links::Skipped;

    let has_no_pattern = arguments.has(Meaning::Pattern) || arguments.has(Meaning::NamesOnly);
    let files = arguments.operands.get(usize::from(!has_no_pattern)..)?;
    let mut roots: Vec<String> = files.iter().map(|file| file.text.clone()).collect();

    // With no file, it may search its input and print a name for that.
    if roots.is_empty() {
        let searches_folder = program == "rg" || arguments.has(Meaning::Recursive);
        if !searches_folder || !matches!(invocation.input, Input::Unknown) {
            return None;
        }
        roots.push(String::new());
    }

    Some(Listing {
        folder: invocation.folder.to_owned(),
        roots,
        search,
        may_hold_folders: false,
        is_nul_terminated: false,
    })
}
