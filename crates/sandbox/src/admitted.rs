//! Hosts that a person has just approved a call to. They are files in the scratch folder, out of the server's sight,
//! so that a supervisor learns of one with no message and a restarted one still knows it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use byleave_wire::Digest;

use crate::Profile;

/// Lets a confined server reach one more host for ten minutes. Call it before sending an approved call that names a
/// host outside the scope. `host` is written as in `scope.hosts`. It counts only with [`Profile::admits_hosts`].
pub fn admit(profile: &Profile, host: &str) -> io::Result<()> {
    let folder = folder(&profile.scratch);
    fs::create_dir_all(&folder)?;
    // Not truncated, because a supervisor may be reading the same text.
    let file = fs::File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .open(folder.join(Digest::of(host).to_string()));
    io::Write::write_all(&mut file?, host.as_bytes())
}

#[cfg(target_os = "linux")]
pub(crate) fn current(scratch: &Path) -> Vec<String> {
    const LASTS: std::time::Duration = std::time::Duration::from_secs(600);
    let fresh = |file: PathBuf| {
        if file
            .metadata()
            .ok()?
            .modified()
            .ok()?
            .elapsed()
            .unwrap_or_default()
            > LASTS
        {
            fs::remove_file(&file).ok()?;
        }
        fs::read_to_string(file).ok()
    };
    fs::read_dir(folder(scratch))
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| fresh(entry.path()))
        .collect()
}

fn folder(scratch: &Path) -> PathBuf {
    scratch.join("admitted")
}
