//! From a server's entry in the map to what its sandbox lets it touch.

use byleave_policy::kinds::path;
use byleave_policy::{Connection, Disk, Place, Server, Subject};
use byleave_sandbox::Profile;
use byleave_wire::Digest;

use crate::maps;

/// `None` for a server that is not confined.
pub fn sandbox_profile(place: &Place, server: &Server, person: &str) -> Option<Profile> {
    if !is_confined(server) {
        return None;
    }
    let scope = server.scope_paths().to_vec();
    let (read, write) = if server.changes_data() { (Vec::new(), scope) } else { (scope, Vec::new()) };
    let map_files = maps::candidates(place)
        .into_iter()
        .map(|(_, path)| path)
        .filter(|path| !path.starts_with(&place.byleave_home) && path.exists());
    // Namesakes in two projects must not share a private home. The user's own file is left out, so that it can move.
    let file = &server.origin.file;
    let file = (!file.starts_with(&place.byleave_home)).then(|| file.to_string_lossy());
    let identity = Digest::of_parts([server.name.as_str(), person].into_iter().chain(file.as_deref()));
    Some(Profile {
        read,
        write,
        hosts: server.scope_hosts().into_iter().chain(server.reach.clone()).collect(),
        admits_hosts: server.asks_outside_hosts(),
        never: std::iter::once(place.byleave_home.clone()).chain(map_files).collect(),
        scratch: place.byleave_home.join("scratch").join(format!("{identity:.16}")),
    })
}

/// Why no approval can make a call work. A running sandbox takes no further folder, and what the server wrote to one
/// that it lacks could land in its private home and be lost.
pub fn beyond_sandbox(server: &Server, subjects: &[Subject]) -> Option<String> {
    if !holds_paths(server) {
        return None;
    }
    let roots = server.scope_paths().iter().filter_map(|root| path::exact(root, &Disk::default()).ok());
    let roots: Vec<_> = roots.flat_map(|readings| readings.resolved).collect();
    subjects.iter().find_map(|subject| match subject {
        Subject::Path { resolved, .. } if !roots.iter().any(|root| resolved.starts_with(root)) => Some(format!(
            "{} is outside the scope, so the sandbox keeps {} from it even with an approval. Add its folder to \
             `scope.paths` or set `sandbox = false`, and run `byleave apply`",
            resolved.display(),
            server.name
        )),
        _ => None,
    })
}

/// Whether the server is meant to be confined, on a platform that has the sandbox.
pub fn holds_paths(server: &Server) -> bool {
    cfg!(target_os = "linux") && is_confined(server)
}

fn is_confined(server: &Server) -> bool {
    server.sandbox && matches!(server.connection, Connection::Command { .. })
}
