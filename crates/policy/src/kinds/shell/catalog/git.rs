//! The options and subcommands of Git.

use super::Meaning::{Opaque, OutputFile, Switch, Value, WorkingFolder};
use super::OptionTable;

/// The options that come before the subcommand.
pub const GLOBAL_OPTIONS: OptionTable = &[
    ("-P --no-pager --no-optional-locks --version", Switch),
    ("-C", WorkingFolder),
    ("-c --config-env --git-dir --work-tree --namespace", Value),
];

/// The options of the subcommands that read. Those that take a value are too many to list, so any
/// value is taken for a file if one of that name exists.
pub const READING_OPTIONS: OptionTable = &[
    ("--output", OutputFile),
    ("--ext-diff --textconv --filters", Opaque),
    ("--open-files-in-pager --show-signature --help", Opaque),
    ("--text --filter", Switch),
];

/// The subcommands that only read, whatever their operands.
pub const READING_SUBCOMMANDS: &str = "blame cat-file check-ignore count-objects describe diff \
    diff-tree for-each-ref grep log ls-files ls-tree merge-base name-rev rev-list rev-parse \
    shortlog show show-ref status version";

/// The options that make the operands of `git branch` and `git tag` select what is listed.
pub const SELECTING_OPTIONS: &str = "-l --list --contains --merged --no-merged --points-at";

/// The other options with which `git branch` and `git tag` still only list.
pub const LISTING_OPTIONS: &str =
    "-a -r -v -n --all --remotes --verbose --show-current --color --no-color";

/// Settings for `git -c` that name no command, whatever follows these beginnings.
pub const HARMLESS_SETTING_PREFIXES: &str = "advice. color. core.quotepath= user.email= user.name=";

/// Settings for `git -c` that are harmless with exactly this value.
pub const HARMLESS_SETTINGS: &str = "commit.gpgsign=false core.pager=cat";
