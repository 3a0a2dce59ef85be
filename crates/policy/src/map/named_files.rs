//! Finds the files that launch and hook commands may run, so that a change to one can always ask.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;
use std::path::{Path, PathBuf};

use super::{Connection, Dirs, Hook, HookAction, Server};
use crate::kinds::path::lexical;

/// Every word of a launch or hook command that could name a file, as an absolute path.
pub(super) fn in_commands(
    servers: &BTreeMap<String, Server>,
    hooks: &[Hook],
    dirs: &Dirs,
) -> Vec<PathBuf> {
    let mut paths = BTreeSet::new();

    for server in servers.values() {
        if let Connection::Command {
            command, args, cwd, ..
        } = &server.connection
        {
            let folder = cwd.as_ref().unwrap_or(&dirs.cwd);
            for word in iter::once(command).chain(args) {
                paths.extend(in_word(word, folder, dirs));
            }
        }
    }

    for hook in hooks {
        if let HookAction::Command(words) = &hook.action {
            for word in words {
                paths.extend(in_word(word, &hook.folder, dirs));
            }
        }
    }

    // A file server is given its scope on its command line, to work in and not to run.
    for root in servers.values().flat_map(Server::scope_paths) {
        paths.remove(root);
    }
    paths.into_iter().collect()
}

/// The word itself as a path, and each piece of it. The pieces find the files in `sh -c "…"` and
/// `--require=./setup.js`.
fn in_word(word: &str, folder: &Path, dirs: &Dirs) -> impl Iterator<Item = PathBuf> {
    let pieces = word.split([' ', '=', ';', '\n', '"', '\'']);

    // An option or an npm package is no file.
    let could_be_file = |piece: &&str| !piece.is_empty() && !piece.starts_with(['-', '@']);

    pieces
        .chain([word])
        .filter(could_be_file)
        .map(|piece| lexical(&folder.join(dirs.expand_home(piece))))
}
