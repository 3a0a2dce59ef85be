//! The working trees that a `git` command makes or removes.

use std::path::{Path, PathBuf};

use super::is_any_of;
use crate::kinds::shell::Outline;

/// The options of these subcommands whose value could be taken for the folder.
const VALUE_OPTIONS: &str = "-C -c -b -B -o -j --branch --initial-branch --origin --depth --filter \
    --jobs --reason --reference --template";

/// A working tree that a command makes or removes.
pub struct Checkout {
    pub folder: PathBuf,
    pub kind: CheckoutKind,
}

/// What becomes of a working tree.
#[derive(Clone, Copy, PartialEq)]
pub enum CheckoutKind {
    /// It is made for another repository.
    Repository,
    /// It is made as a worktree of the repository that the command runs in.
    Added,
    /// It is such a worktree, and is removed or moved.
    Removed,
}

/// Each usage, with how many operands stand before the folder.
const USAGES: [(&str, usize, CheckoutKind); 4] = [
    ("git init", 1, CheckoutKind::Repository),
    ("git clone", 2, CheckoutKind::Repository),
    ("git worktree add", 2, CheckoutKind::Added),
    ("git worktree remove|move", 2, CheckoutKind::Removed),
];

/// The working tree that the command names, if it runs in `folder`.
pub(super) fn named_by(git: &Outline, folder: &Path) -> Option<Checkout> {
    let (_, position, kind) = USAGES.iter().find(|(usage, ..)| is_any_of(git, &[usage]))?;

    let operands = git.operands_given(VALUE_OPTIONS);
    let named = operands.get(*position).filter(|named| !named.is_dynamic)?;
    Some(Checkout {
        folder: folder.join(named.text),
        kind: *kind,
    })
}
