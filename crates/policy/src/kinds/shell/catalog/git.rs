//! The options and subcommands of Git.

use super::Meaning::{Opaque, OutputFile, Switch, Value, WorkingFolder};
use super::OptionTable;

/// The options that come before the subcommand.
pub const GLOBAL_OPTIONS: OptionTable = &[
    ("-P --no-pager --no-optional-locks --version", Switch),
    ("-C", WorkingFolder),
    ("-c --config-env --git-dir --work-tree --namespace", Value),
];

/// Settings for `git -c` that name no command, whatever follows these beginnings.
pub const HARMLESS_SETTING_PREFIXES: &str = "advice. color. core.quotepath= user.email= user.name=";

/// Settings for `git -c` that are harmless with exactly this value.
pub const HARMLESS_SETTINGS: &str = "commit.gpgsign=false core.pager=cat";

/// The sections whose settings `git config` may show unasked. Others can hold a credential.
pub const PUBLIC_SECTIONS: &str = "branch commit core diff init merge pull push remote user";

/// The options of the subcommands that read. Those that take a value are too many to list, so any
/// value is taken for a file if one of that name exists.
pub const READING_OPTIONS: OptionTable = &[
    ("--output", OutputFile),
    ("--ext-diff --textconv --filters", Opaque),
    ("--open-files-in-pager --show-signature --help", Opaque),
    ("--text --filter", Switch),
];

/// Common options that are known to take no separate value, so that an operand after one is a path.
pub const COMMON_SWITCHES: &str = "-a -c -E -F -h -H -i -l -n -p -P -q -r -u -v -w --all --cached \
    --color --count --decorate --exit-code --files-with-matches --follow --graph --ignore-case \
    --line-number --name-only --name-status --no-color --no-patch --numstat --oneline --patch \
    --quiet --shortstat --staged --stat --summary --word-diff";

/// The subcommands that only read, whatever their operands.
pub const READING_SUBCOMMANDS: &str = "blame cat-file check-attr check-ignore cherry count-objects \
    describe diff diff-files diff-index diff-tree for-each-ref grep log ls-files ls-tree \
    merge-base name-rev range-diff rev-list rev-parse shortlog show show-branch show-ref status \
    version whatchanged";

/// Those of them that may be given a revision which another command prints.
pub const TAKING_REVISIONS: &str = "describe diff log ls-tree merge-base rev-list shortlog show";

/// The subcommands that show the contents of tracked files, unless an option asks only for names.
pub const SHOWING_CONTENTS: &str = "diff diff-files range-diff show";

/// The subcommands that show or export the contents of tracked files, whatever their options.
pub const ALWAYS_SHOWING_CONTENTS: &str =
    "archive cat-file checkout-index difftool fast-export format-patch grep";

/// The subcommands that show the contents of tracked files with one of [`CONTENT_OPTIONS`].
pub const MAY_SHOW_CONTENTS: &str =
    "add checkout diff-index diff-tree log reflog reset restore shortlog stash whatchanged";

/// Those of all these that show only the paths which they are given. `git status -v` does not.
pub const LIMITED_BY_PATHS: &str =
    "add archive checkout diff diff-files diff-index diff-tree grep log restore show whatchanged";

/// The options that print lines of files, or that select commits by what those lines say.
pub const CONTENT_OPTIONS: &str = "-c -G -L -p -S -u -U -W --binary --cc --check --color-words \
    --dd --diff-merges --function-context --patch* --remerge-diff --unified --word-diff*";

/// The options with which a diff shows only names and counts.
pub const NAME_OPTIONS: &str = "-s --compact-summary --dirstat --name-only --name-status \
    --no-patch --numstat --quiet --raw --shortstat --stat --summary";

/// The options that make the operands of `git branch` and `git tag` select what is listed.
pub const SELECTING_OPTIONS: &str = "-l --list --contains --merged --no-merged --points-at";

/// The other options with which `git branch` and `git tag` still only list.
pub const LISTING_OPTIONS: &str =
    "-a -r -v -n --all --remotes --verbose --show-current --color --no-color";

/// The subcommands that change only the repository's own data, and no file that they name.
pub const KEEPING_FILES: &str = "add branch commit fetch gc ls-remote notes push reflog remote \
    stage symbolic-ref tag update-index update-ref";

/// The subcommands that may rewrite any tracked file.
pub const CHANGING_TRACKED_FILES: &str = "am bisect checkout checkout-index cherry-pick merge pull \
    read-tree rebase revert sparse-checkout switch";

/// The subcommands that can make Git track a file.
pub const STAGING: &str = "add stage stash update-index";

/// The commands that rewrite the repository's settings or hooks, besides `git config`.
pub const CHANGING_SETTINGS: &[&str] = &[
    "git remote add|set-url|rename|remove|rm",
    "git submodule add|set-url",
    "git lfs install|uninstall|update",
    "git maintenance start|register",
];

/// Commands, each with the options that make it run a program of the line's choice.
pub const RUNNING_OPTIONS: &[(&str, &str)] = &[
    ("git rebase", "--exec"),
    ("git difftool|mergetool", "-x --extcmd"),
    ("git fetch|pull|ls-remote", "--upload-pack"),
    ("git push|archive", "--receive-pack --exec"),
    ("git clone", "-c -u --config --upload-pack"),
    ("git clone|init", "--template --separate-git-dir"),
];
