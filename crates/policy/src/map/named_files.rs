//! Finds the files that launch and hook commands may run, so that a change to one can always ask.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;
use std::path::{Path, PathBuf};

use super::{Connection, Dirs, Hook, HookAction, Server};
use crate::kinds::path::lexical;

const CODE_EXTENSIONS: [&str; 14] = [
    "bash", "cjs", "dll", "jar", "js", "mjs", "mts", "php", "pl", "py", "rb", "sh", "toml", "ts",
];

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

/// The files that a server's arguments name for it to work on, such as its database. They are the
/// ones that do not look like code, and that no hook names.
pub(crate) fn data_of(server: &Server, hooks: &[Hook], dirs: &Dirs) -> Vec<PathBuf> {
    let Connection::Command { args, cwd, .. } = &server.connection else {
        return Vec::new();
    };

    let folder = cwd.as_ref().unwrap_or(&dirs.cwd);
    let named_by_hooks = in_commands(&BTreeMap::new(), hooks, dirs);

    let looks_like_code = |path: &PathBuf| {
        let extension = path.extension().unwrap_or_default();
        CODE_EXTENSIONS.iter().any(|code| extension == *code)
    };

    args.iter()
        .flat_map(|word| in_word(word, folder, dirs))
        .filter(|path| !looks_like_code(path) && !named_by_hooks.contains(path))
        .collect()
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
