//! What a decision says about the paths of its call.

use std::path::Path;

use crate::{Decision, Subject};

/// The real paths that the call uses.
pub(super) fn paths_of(decision: &Decision) -> impl Iterator<Item = &Path> {
    decision
        .subjects
        .iter()
        .filter_map(|subject| match subject {
            Subject::Path { resolved, .. } => Some(resolved.as_path()),
            Subject::Host(_) | Subject::Recipient(_) => None,
        })
}

/// Whether the call is known to change the path.
pub(super) fn is_changed(decision: &Decision, path: &Path) -> bool {
    decision.subjects.iter().any(|subject| match subject {
        Subject::Path {
            resolved, changed, ..
        } => *changed && resolved == path,
        Subject::Host(_) | Subject::Recipient(_) => false,
    })
}
