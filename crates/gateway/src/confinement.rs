//! From a server's entry in the map to what its sandbox lets it touch.

use std::path::{Path, PathBuf};

use byleave_policy::kinds::path;
use byleave_policy::{Connection, Dirs, Disk, Server, Subject};
use byleave_sandbox::Profile;
use byleave_wire::Digest;

use crate::maps;

/// `None` for a server that is not confined.
pub fn sandbox_profile(dirs: &Dirs, server: &Server, person: &str) -> Option<Profile> {
    if !is_confined(server) {
        return None;
    }
    let scope = server.scope_paths().to_vec();
    let (read, write) = if server.changes_data() {
        (Vec::new(), scope)
    } else {
        (scope, Vec::new())
    };
    let map_files = maps::candidates(dirs)
        .into_iter()
        .map(|(_, path)| path)
        .filter(|path| !path.starts_with(&dirs.byleave_home) && path.exists());
    // Namesakes in two projects must not share a private home. The user's own file is left out, so that it can move.
    let file = &server.origin.file;
    let file = (!file.starts_with(&dirs.byleave_home)).then(|| file.to_string_lossy());
    let identity = Digest::of_parts(
        [server.name.as_str(), person]
            .into_iter()
            .chain(file.as_deref()),
    );
    Some(Profile {
        read,
        write,
        hosts: server
            .scope_hosts()
            .into_iter()
            .chain(server.reach.clone())
            .collect(),
        admits_hosts: server.asks_outside_hosts(),
        never: std::iter::once(dirs.byleave_home.clone())
            .chain(map_files)
            .collect(),
        scratch: dirs
            .byleave_home
            .join("scratch")
            .join(format!("{identity:.16}")),
    })
}

/// What the sandbox must also let through for an approved call that reaches outside the server's scope.
#[derive(Default)]
pub struct Beyond {
    read: Vec<PathBuf>,
    write: Vec<PathBuf>,
}

impl Beyond {
    pub fn scope_of(server: &Server, subjects: &[Subject]) -> Option<Self> {
        if !cfg!(target_os = "linux") || !is_confined(server) {
            return None;
        }
        let roots = server
            .scope_paths()
            .iter()
            .filter_map(|root| path::exact(root, &Disk::default()).ok());
        let roots: Vec<_> = roots.flat_map(|readings| readings.resolved).collect();
        let mut beyond = Self::default();
        for subject in subjects {
            match subject {
                Subject::Path { resolved, .. }
                    if roots.iter().any(|root| resolved.starts_with(root)) => {}
                Subject::Path {
                    resolved,
                    changed: false,
                    ..
                } => beyond.read.push(resolved.clone()),
                // Making, replacing or removing a file changes the folder that holds it.
                Subject::Path {
                    resolved,
                    changed: true,
                    ..
                } => {
                    let folder = resolved.ancestors().skip(1).find(|folder| folder.is_dir());
                    beyond.write.extend(
                        folder
                            .filter(|folder| folder.parent().is_some())
                            .map(Path::to_owned),
                    );
                }
                Subject::Host(_) | Subject::Recipient(_) => {}
            }
        }
        (!beyond.read.is_empty() || !beyond.write.is_empty()).then_some(beyond)
    }

    pub fn added_to(self, mut profile: Profile) -> Profile {
        profile.read.extend(self.read);
        profile.write.extend(self.write);
        profile
    }
}

fn is_confined(server: &Server) -> bool {
    server.sandbox && matches!(server.connection, Connection::Command { .. })
}
