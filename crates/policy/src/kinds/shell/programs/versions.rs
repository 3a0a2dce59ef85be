//! Commands that only print a program's version.

use std::path::Path;

use crate::kinds::lists;
use crate::kinds::shell::analyser::Analyser;
use crate::kinds::shell::catalog::tools::{TOOLCHAIN_FILES, VERSION_QUERIES};
use crate::kinds::shell::command::Invocation;

impl Analyser<'_> {
    /// Whether the command is one such as `node --version`, and runs nothing of the project's.
    pub(super) fn only_prints_version(&self, invocation: Invocation) -> bool {
        let [arg] = invocation.args() else {
            return false;
        };

        let is_query = |(query, programs): &(&str, &str)| {
            arg.is(query) && lists(programs, invocation.program())
        };
        VERSION_QUERIES.iter().any(is_query) && !self.may_use_own_toolchain(invocation.folder)
    }

    /// A project's files can tell a version manager to start a program from any folder.
    fn may_use_own_toolchain(&self, folder: &Path) -> bool {
        if self.history.wrote_file {
            return true;
        }

        for ancestor in folder.ancestors() {
            for name in TOOLCHAIN_FILES.split_ascii_whitespace() {
                let file = ancestor.join(name);
                if self.exists(&file) && !self.facts.read_text(&file).is_ok_and(names_only_versions)
                {
                    return true;
                }
            }
        }

        false
    }
}

fn names_only_versions(text: String) -> bool {
    let mut settings = text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));

    !settings.any(|line| line.contains(['/', '\\']) || line.contains("path"))
}
