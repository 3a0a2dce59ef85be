//! What a local server may do in a process that serves one approved call.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{FileRules, Stop};
use crate::rules::Family;
use crate::{Policy, Server, Verdict};

impl FileRules {
    /// Lifts the ask rules and the protections for the paths of a call that a person has approved,
    /// with all that they hold. Nothing lifts a deny rule.
    #[must_use]
    pub fn approving(mut self, paths: &[PathBuf]) -> Self {
        self.approved.extend_from_slice(paths);
        self
    }

    /// Whether reading a file or folder takes a person's approval.
    pub fn reading_needs_approval(&self, path: &Path) -> bool {
        self.may_read(path).is_err_and(|stop| stop.can_be_opened())
    }

    /// Whether changing a file or folder takes a person's approval. What a folder holds is not
    /// considered.
    pub fn changing_needs_approval(&self, path: &Path, is_folder: bool) -> bool {
        let answer = if is_folder {
            self.may_write_folder(path)
        } else if self.is_judged_by_content(path) {
            Err(Stop::Protected)
        } else {
            self.may_write(path).and(self.may_remove(path))
        };

        answer.is_err_and(|stop| stop.can_be_opened())
    }

    pub(super) fn is_approved(&self, path: &Path) -> bool {
        self.approved.iter().any(|approved| {
            let is_on_the_way = approved.starts_with(path);

            path.starts_with(approved) || is_on_the_way || is_temporary_for(path, approved)
        })
    }
}

impl Policy {
    /// What the map contributes to a server's [`FileRules`]. Unlike the rules themselves, it stays
    /// the same when the disk or another server changes.
    pub fn file_rule_sources(&self, server: &Server) -> BTreeSet<String> {
        let is_in_scope = |file: &&PathBuf| {
            server
                .scope_paths()
                .iter()
                .any(|root| file.starts_with(root))
        };
        let mut sources = BTreeSet::new();

        for layer in self.layers() {
            for rule in layer.map.rules.iter() {
                let is_on_files = matches!(rule.family(), Some(Family::Read | Family::Edit));

                if is_on_files && rule.verdict != Verdict::Allow {
                    sources.insert(format!("{:?} {rule}", rule.verdict));
                }
            }

            let named = layer.map.named_files.iter().filter(is_in_scope);
            sources.extend(named.map(|file| file.display().to_string()));
        }

        sources
    }
}

/// A server often writes a temporary file beside the one that it changes, and then renames it.
fn is_temporary_for(path: &Path, file: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let looks_temporary = name.contains("tmp") || name.ends_with(".lock");

    path.parent() == file.parent() && looks_temporary
}
