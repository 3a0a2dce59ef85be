//! The file in which Claude Code keeps the user's aliases and shell functions.

use std::path::{Path, PathBuf};

/// The snapshot that the shell which started this process has read, if it is Claude Code's.
#[cfg(unix)]
pub fn of_parent() -> Option<PathBuf> {
    let parent = std::os::unix::process::parent_id();
    let command_line = std::fs::read(format!("/proc/{parent}/cmdline")).ok()?;

    named_in(&String::from_utf8_lossy(&command_line))
}

/// No line is contained on this platform.
#[cfg(not(unix))]
pub fn of_parent() -> Option<PathBuf> {
    None
}

/// Whether the snapshot was taken of this kind of shell. Another could not read it.
pub(crate) fn is_of(snapshot: &Path, shell: &Path) -> bool {
    let name = snapshot.file_name().unwrap_or_default().to_string_lossy();
    let shell = shell.file_name().unwrap_or_default().to_string_lossy();

    name.starts_with(&format!("snapshot-{shell}-"))
}

/// Claude Code's script begins with `source SNAPSHOT`.
#[cfg(unix)]
fn named_in(command_line: &str) -> Option<PathBuf> {
    let mut arguments = command_line.split('\0');
    let rest = arguments.find_map(|argument| argument.strip_prefix("source "))?;

    let path = match rest.strip_prefix('\'') {
        Some(quoted) => quoted.split('\'').next()?,
        None => rest.split(' ').next()?,
    };

    let path = PathBuf::from(path);
    let is_snapshot = path.is_absolute() && path.parent()?.ends_with("shell-snapshots");
    is_snapshot.then_some(path)
}
