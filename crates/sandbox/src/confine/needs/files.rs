//! Small questions about files. A file that cannot be read simply leads to no further needs.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// How much of a script or a settings file is examined.
const MAX_BYTES_READ: u64 = 32 * 1024;

/// The last component of a path. Empty if there is none, or it is not UTF-8.
pub(super) fn name_of(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or("")
}

pub(super) fn is_executable(file: &Path) -> bool {
    let Ok(metadata) = file.metadata() else {
        return false;
    };

    metadata.is_file() && metadata.permissions().mode() & 0o111 != 0
}

/// The start of a regular file as text. Empty for anything else, since opening a pipe could block.
pub(crate) fn read_start(path: &Path) -> String {
    let mut bytes = Vec::new();

    if path.is_file()
        && let Ok(file) = File::open(path)
    {
        let _ = file.take(MAX_BYTES_READ).read_to_end(&mut bytes);
    }

    let text = String::from_utf8_lossy(&bytes);
    text.trim_start_matches('\u{feff}').to_owned()
}
