//! `find`, whose arguments are a small language of their own.

use std::path::Path;
use std::rc::Rc;

use super::find_filter::Filter;
use super::wrappers;
use crate::kinds::lists;
use crate::kinds::shell::analyser::Analyser;
use crate::kinds::shell::command::{Behaviour, Input, Invocation};
use crate::kinds::shell::expansion::{Arg, Content, Dynamic, Listing, Splitting};
use crate::kinds::shell::files::Extent;
use crate::kinds::shell::{Access, Unanalysable};
use crate::kinds::tree::{Links, Search};

/// The options that come before the folders to search.
const LEADING_OPTIONS: &str = "-H -L -P -E -X -d -s -x --";

/// The primaries that take a command.
const RUNNING: &str = "-exec -execdir -ok -okdir";

/// The primaries that take a file to write.
const WRITING: &str = "-fls -fprint -fprint0 -fprintf";

/// The other primaries that take a value, besides the family of `-newer`.
const WITH_VALUE: &str = "-amin -anewer -atime -cmin -cnewer -ctime -fstype -gid -group -ilname \
    -iname -inum -ipath -iregex -iwholename -links -lname -maxdepth -mindepth -mmin -mtime -name \
    -path -perm -printf -regex -regextype -samefile -size -type -uid -user -wholename -xtype";

/// The arguments of `find`, in their three parts.
struct Find<'a> {
    options: &'a [Arg],
    roots: &'a [Arg],
    expression: &'a [Arg],
}

impl Analyser<'_> {
    /// Records where `find` looks, what it writes, and the commands that it runs.
    pub(super) fn follow_find(&mut self, invocation: Invocation) -> Behaviour {
        let find = Find::parse(invocation.args());
        let deletes = find.has("-delete");

        let is_dynamic = find.has("-files0-from -f")
            || (deletes && find.follows_links())
            || invocation.args().iter().any(Arg::is_dynamic);
        if is_dynamic {
            self.report(Unanalysable::DynamicFind);
        }
        if find.has("-execdir -okdir") {
            self.report(Unanalysable::FindRunsInEachFolder);
        }

        for root in find.all_roots() {
            if deletes {
                self.record_file(&root, invocation.folder, Access::Write, Extent::Tree);
            } else {
                self.record_file(&root, invocation.folder, Access::List, Extent::Itself);
            }

            if find.follows_links() {
                self.record_link_targets(&invocation.folder.join(&root.text));
            }
        }

        let position = self.analysis.commands.len();
        self.follow_find_actions(&find, invocation);

        let does_more = deletes || find.has("-ok") || find.has(WRITING);
        Behaviour::only_reads_if(!is_dynamic && !does_more && self.all_are_routine_from(position))
    }

    /// Every word is tried as a primary, even one that seems to be a value, since `find`s differ.
    fn follow_find_actions(&mut self, find: &Find, invocation: Invocation) {
        for (position, primary) in find.expression.iter().enumerate() {
            let after = &find.expression[position + 1..];

            if lists(RUNNING, &primary.text) && self.spend(after.len()) {
                let names = find.names_given_at(position, invocation.folder);
                let words = wrappers::with_names_in_place_of("{}", command_of_exec(after), &names);
                let command = Invocation {
                    words: &words,
                    input: &Input::Unknown,
                    ..invocation
                };
                let follow = |analyser: &mut Self| analyser.follow_command(command);
                self.concurrently(|analyser| analyser.conditionally(follow));
            }

            if lists(WRITING, &primary.text)
                && let Some(file) = after.first()
            {
                self.record_file(file, invocation.folder, Access::Write, Extent::Itself);
            }
        }
    }
}

/// The paths that a `find` prints, if it prints nothing else.
pub fn printed_listing(invocation: Invocation) -> Option<Listing> {
    let find = Find::parse(invocation.args());
    if find.has(RUNNING) || find.has("-ls -printf -help --help -version --version") {
        return None;
    }

    let is_print = |arg: &Arg| arg.is_one_of(&["-print", "-print0"]);
    if find.expression.iter().filter(|arg| is_print(arg)).count() > 1 {
        return None;
    }

    let filter = match find.expression.iter().position(is_print) {
        Some(position) => Filter::before_action(&find.expression[..position]),
        None => Filter::of(find.expression),
    };
    let mut listing = find.listing(filter, invocation.folder)?;
    listing.is_nul_terminated = find.has("-print0");
    Some(listing)
}

impl<'a> Find<'a> {
    fn parse(args: &'a [Arg]) -> Self {
        let is_option = |arg: &&Arg| lists(LEADING_OPTIONS, &arg.text);
        let (options, rest) = args.split_at(args.iter().take_while(is_option).count());

        let is_root = |arg: &&Arg| !is_primary(arg) && !lists("( !", &arg.text);
        let (roots, expression) = rest.split_at(rest.iter().take_while(is_root).count());

        Self {
            options,
            roots,
            expression,
        }
    }

    /// Whether the expression holds one of these primaries.
    fn has(&self, primaries: &str) -> bool {
        self.expression
            .iter()
            .any(|arg| lists(primaries, &arg.text))
    }

    fn follows_links(&self) -> bool {
        self.has("-follow -L") || self.options.iter().any(|option| option.is("-L"))
    }

    /// What `{}` stands for in the action at this position of the expression.
    fn names_given_at(&self, position: usize, folder: &Path) -> Dynamic {
        let filter = Filter::before_action(&self.expression[..position]);

        match self.listing(filter, folder) {
            Some(listing) => Dynamic {
                content: Content::Paths(Rc::new(listing), Splitting::Exact),
                ..Dynamic::default()
            },
            None => Dynamic {
                may_split: true,
                ..Dynamic::default()
            },
        }
    }

    fn listing(&self, filter: Filter, folder: &Path) -> Option<Listing> {
        // After an option such as `-D tree`, the expression itself holds the roots.
        let starts_oddly = self.roots.is_empty() && self.has("-D -f -O0 -O1 -O2 -O3");
        let has_unusual_option =
            starts_oddly || !self.options.is_empty() || self.has("-files0-from");
        if has_unusual_option || self.follows_links() {
            return None;
        }

        let roots = self.all_roots();
        let roots: Option<Vec<&str>> = roots.iter().map(Arg::value).collect();
        let links = if filter.only_regular_files {
            Links::Skipped
        } else {
            Links::Filtered
        };

        Some(Listing {
            folder: folder.to_owned(),
            roots: roots?.into_iter().map(str::to_owned).collect(),
            search: Search {
                only_files: filter.names,
                ignores_case: filter.ignores_case,
                skipped_files: filter.excluded_names,
                links,
                ..Search::default()
            },
            may_hold_folders: !filter.only_regular_files,
            is_nul_terminated: false,
        })
    }

    /// Every folder that some `find` would search.
    fn all_roots(&self) -> Vec<Arg> {
        let mut roots = self.roots.to_vec();
        if roots.is_empty() {
            roots.push(Arg::literal("."));
        }

        // Some `find`s also search the words that no primary takes. All do after an option such as
        // `-O3`.
        let mut rest = self.expression;
        while let [word, after @ ..] = rest {
            if !is_primary(word) && !lists("( ) ! ,", &word.text) {
                roots.push(word.clone());
            }
            rest = after.get(words_taken(word, after)..).unwrap_or_default();
        }

        roots
    }
}

fn is_primary(arg: &Arg) -> bool {
    arg.text.starts_with('-') && arg.text != "-"
}

/// How many of the words after a primary belong to it.
pub fn words_taken(primary: &Arg, after: &[Arg]) -> usize {
    let name = primary.text.as_str();

    if lists(RUNNING, name) {
        command_of_exec(after).len() + 1
    } else if name == "-fprintf" {
        2
    } else if lists(WITH_VALUE, name) || lists(WRITING, name) || name.starts_with("-newer") {
        1
    } else {
        0
    }
}

/// The words after `-exec`, up to the `;` or the `+` of `{} +`.
fn command_of_exec(after: &[Arg]) -> &[Arg] {
    let mut follows_placeholder = false;

    for (position, word) in after.iter().enumerate() {
        if word.is(";") || (word.is("+") && follows_placeholder) {
            return &after[..position];
        }
        follows_placeholder = word.is("{}");
    }

    after
}
