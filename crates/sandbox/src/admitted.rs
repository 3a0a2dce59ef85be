//! Hosts that a person has just approved a call to.
//!
//! Each is a file in the scratch folder, out of the server's sight. A supervisor therefore learns
//! of one without a message, and one that is restarted still knows it.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use byleave_wire::Digest;

use crate::Profile;

/// Lets a confined server reach one more host for ten minutes.
///
/// Call it before sending an approved call that names a host outside the scope. `host` is written
/// as in `scope.hosts`. It has no effect without [`Profile::admits_hosts`].
pub fn admit(profile: &Profile, host: &str) -> io::Result<()> {
    let folder = folder(&profile.scratch);
    fs::create_dir_all(&folder)?;

    // An existing file is not truncated, because a supervisor may be reading the same text.
    let mut file = fs::File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .open(folder.join(Digest::of(host).to_string()))?;

    file.write_all(host.as_bytes())
}

/// The hosts that are admitted now. A file that cannot be read admits nothing.
#[cfg(target_os = "linux")]
pub(crate) fn current(scratch: &Path) -> Vec<String> {
    let Ok(entries) = fs::read_dir(folder(scratch)) else {
        return Vec::new();
    };

    entries
        .flatten()
        .filter_map(|entry| read_unless_expired(&entry.path()))
        .collect()
}

/// An expired file is removed.
#[cfg(target_os = "linux")]
fn read_unless_expired(file: &Path) -> Option<String> {
    const LIFETIME: std::time::Duration = std::time::Duration::from_secs(600);

    let written = file.metadata().ok()?.modified().ok()?;

    // If the clock was set back, the file seems to come from the future. It must still expire.
    let age = match written.elapsed() {
        Ok(age) => age,
        Err(ahead) => ahead.duration(),
    };

    if age > LIFETIME {
        let _ = fs::remove_file(file);
        return None;
    }

    fs::read_to_string(file).ok()
}

fn folder(scratch: &Path) -> PathBuf {
    scratch.join("admitted")
}
