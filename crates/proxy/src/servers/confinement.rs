//! From a server's entry in the map to what its sandbox lets it touch.

use std::io;
use std::path::{Path, PathBuf};

use byleave_gate::{JudgedCall, maps};
use byleave_policy::kinds::path;
use byleave_policy::{
    Caller, Cause, Connection, Dirs, Disk, FileRules, Opened, Policy, Server, Subject, Verdict,
};
use byleave_sandbox::{Profile, RulesOnFiles};
use byleave_wire::Digest;

/// The sandbox of a server that runs for the person with this storage name.
///
/// It is `None` for a server that is not confined. It has no rules on files yet.
pub fn sandbox_profile(dirs: &Dirs, server: &Server, storage_name: &str) -> Option<Profile> {
    if !is_confined(server) {
        return None;
    }

    let mut hosts = server.scope_hosts();
    hosts.extend(server.reach.iter().cloned());

    let mut profile = Profile {
        read: Vec::new(),
        write: Vec::new(),
        hosts,
        admits_hosts: server.asks_outside_hosts(),
        never: own_files(dirs),
        scratch: private_home(dirs, server, storage_name),
        files: None,
    };

    let roots = server.scope_roots(&Disk::default());

    if server.changes_data() {
        profile.write = roots;
    } else {
        profile.read = roots;
    }

    profile.read.extend_from_slice(&server.reads);

    Some(profile)
}

/// Makes the map's rules on files hold for all that the server does in its scope.
pub fn add_file_rules(
    profile: &mut Profile,
    dirs: &Dirs,
    policy: &Policy,
    server: &Server,
) -> io::Result<()> {
    profile.files = Some(Box::new(RulesOnFiles {
        rules: file_rules(policy, server)?,
        byleave_home: dirs.byleave_home.clone(),
    }));

    Ok(())
}

/// One process serves all of a person's agents, so its rules depend on no caller.
fn file_rules(policy: &Policy, server: &Server) -> io::Result<FileRules> {
    policy.file_rules(&Caller::default(), &server.name, &Disk::default())
}

/// Lets the hosts of an approved call through its server's sandbox, which would stop them.
pub fn admit_hosts(dirs: &Dirs, judged: &JudgedCall) {
    let Some(server) = server_of(judged) else {
        return;
    };
    let Some(profile) = sandbox_profile(dirs, server, &judged.view().identity.storage_name) else {
        return;
    };
    if !profile.admits_hosts {
        return;
    }

    for subject in &judged.decision().subjects {
        if let Subject::Host(host) = subject
            && let Err(error) = byleave_sandbox::admit(&profile, host)
        {
            tracing::warn!("cannot let an approved host through the sandbox: {error}");
        }
    }
}

/// The paths that a sandbox must let through for one approved call.
#[derive(Default)]
pub struct SandboxExtension {
    /// What lies outside the scope.
    outside: Opened,
    /// The call's own paths, if one of them is protected or matches an ask rule.
    approved: Vec<PathBuf>,
}

impl SandboxExtension {
    /// `None` if the server's usual sandbox is enough for the call.
    pub fn needed_by(judged: &JudgedCall) -> Option<Self> {
        // Only a call that has been asked about can leave its scope.
        if judged.decision().verdict != Verdict::Ask {
            return None;
        }

        let server = server_of(judged)?;
        if !cfg!(target_os = "linux") || !is_confined(server) {
            return None;
        }

        let roots = resolved_scope(server);
        let mut extension = Self {
            approved: paths_to_approve(judged, server),
            ..Self::default()
        };

        for subject in &judged.decision().subjects {
            let Subject::Path {
                resolved, changed, ..
            } = subject
            else {
                continue;
            };
            if roots.iter().any(|root| resolved.starts_with(root)) {
                continue;
            }

            if !changed {
                extension.outside.read.push(resolved.clone());
            } else if let Some(folder) = folder_to_change(resolved) {
                extension.outside.write.push(folder.to_owned());
            }
        }

        if extension.outside.is_empty() && extension.approved.is_empty() {
            return None;
        }

        Some(extension)
    }

    pub fn add_to(self, profile: &mut Profile) {
        if let Some(files) = &mut profile.files {
            let rules = std::mem::take(&mut files.rules);
            files.rules = rules.opening(&self.outside).approving(&self.approved);
        }

        profile.read.extend(self.outside.read);
        profile.write.extend(self.outside.write);
    }
}

/// All the paths of a call, if the server's usual rules on files would stop it. Otherwise none.
fn paths_to_approve(judged: &JudgedCall, server: &Server) -> Vec<PathBuf> {
    let decision = judged.decision();
    let rules = file_rules(judged.view().policy(), server).unwrap_or_default();

    let mut is_stopped = decision.because.iter().any(|reason| {
        matches!(
            reason.cause,
            Cause::RunsAsCode(_) | Cause::RuleMatchesInTree { .. }
        )
    });
    let mut paths = Vec::new();

    for subject in &decision.subjects {
        if let Subject::Path {
            resolved, changed, ..
        } = subject
        {
            is_stopped |= rules.reading_needs_approval(resolved);
            is_stopped |= *changed && rules.changing_needs_approval(resolved, resolved.is_dir());
            paths.push(resolved.clone());
        }
    }

    if is_stopped { paths } else { Vec::new() }
}

fn is_confined(server: &Server) -> bool {
    server.sandbox && matches!(server.connection, Connection::Command { .. })
}

fn server_of(judged: &JudgedCall) -> Option<&Server> {
    let servers = &judged.view().policy().map().servers;
    servers.get(&judged.call().server).map(AsRef::as_ref)
}

/// byleave's folder, and the map files outside it.
fn own_files(dirs: &Dirs) -> Vec<PathBuf> {
    let mut files = vec![dirs.byleave_home.clone()];

    for (_, path) in maps::candidates(dirs) {
        if !path.starts_with(&dirs.byleave_home) && path.exists() {
            files.push(path);
        }
    }

    files
}

fn private_home(dirs: &Dirs, server: &Server, storage_name: &str) -> PathBuf {
    let mut parts = vec![server.name.clone(), storage_name.to_owned()];

    // Servers of one name in two projects must not share a home. The user's own file is left out
    // of the name, so that byleave's folder can move.
    let file = &server.origin.file;
    if !file.starts_with(&dirs.byleave_home) {
        parts.push(file.to_string_lossy().into_owned());
    }

    let name = format!("{:.16}", Digest::of_parts(parts));
    dirs.byleave_home.join("scratch").join(name)
}

fn resolved_scope(server: &Server) -> Vec<PathBuf> {
    let mut roots = Vec::new();

    for root in server.scope_roots(&Disk::default()) {
        if let Ok(readings) = path::exact(&root, &Disk::default()) {
            roots.extend(readings.resolved);
        }
    }

    roots
}

/// Making, replacing or removing a file changes the nearest folder above it. The root is never
/// opened for that.
fn folder_to_change(file: &Path) -> Option<&Path> {
    let folder = file.ancestors().skip(1).find(|folder| folder.is_dir())?;
    let is_root = folder.parent().is_none();

    if is_root { None } else { Some(folder) }
}
