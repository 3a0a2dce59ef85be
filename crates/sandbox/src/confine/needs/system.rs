//! What any program may need from the system, and from the variables that it is given.

use std::path::{Path, PathBuf};

use byleave_policy::places::{IN_ETC, SYSTEM};

use super::Discovery;
use super::files::name_of;
use crate::confine::folder_entries;
use crate::text::matches_any;

/// Runtimes and browsers that tools install for one user: a folder in the home folder, and the
/// patterns of its entries.
const IN_HOME: [(&str, &[&str]); 4] = [
    (".local/lib", &["python*"]),
    (".local/share/uv", &["python"]),
    (
        ".cache/ms-playwright",
        &["chromium*", "ffmpeg*", "firefox*", "webkit*"],
    ),
    (".cache/puppeteer", &["chrome*"]),
];

/// Variables that list folders of code or certificates.
pub(super) const CODE_VARIABLES: &[&str] = &[
    "CLASSPATH",
    "GEM_HOME",
    "GEM_PATH",
    "LD_LIBRARY_PATH",
    "NODE_PATH",
    "PERL5LIB",
    "PYTHONHOME",
    "PYTHONPATH",
    "VIRTUAL_ENV",
    "DOTNET_ROOT",
    "JAVA_HOME",
    "PLAYWRIGHT_BROWSERS_PATH",
    "SSL_CERT_DIR",
    "UV_FIND_LINKS",
    "UV_PYTHON_INSTALL_DIR",
    "VOLTA_HOME",
];

/// Programs that servers start without naming them in their launch. Each may be a link to an
/// installation elsewhere.
const COMMON_HELPERS: [&str; 4] = ["git", "node", "python", "python3"];

impl Discovery<'_> {
    /// Adds what every server gets, however it is launched.
    pub(super) fn add_system(&mut self) {
        self.add_system_folders();

        for (folder, patterns) in IN_HOME {
            self.add_matching_entries(&self.home.join(folder), patterns);
        }

        for folder in self.paths_in("PATH") {
            self.add_installation(&folder);
        }

        for helper in COMMON_HELPERS {
            self.add_command(helper);
        }
    }

    pub(super) fn add_system_folders(&mut self) {
        for folder in SYSTEM {
            self.needs.read.insert(PathBuf::from(folder));
        }

        self.add_matching_entries(Path::new("/etc"), IN_ETC);
    }

    /// Adds the folders that [`CODE_VARIABLES`] list, and the file that any variable names, such
    /// as a certificate or the server's settings.
    pub(super) fn add_paths_in_variables(&mut self) {
        for variable in CODE_VARIABLES {
            for path in self.paths_in(variable) {
                self.add_package(&path);
            }
        }

        for value in self.env.values() {
            let path = PathBuf::from(value);

            if path.is_absolute() && path.is_file() {
                self.add_if_program(&path);
                self.needs.read.insert(path);
            }
        }
    }

    pub(super) fn add_matching_entries(&mut self, folder: &Path, patterns: &[&str]) {
        for entry in folder_entries(folder) {
            if matches_any(patterns, name_of(&entry)) {
                self.needs.read.insert(entry);
            }
        }
    }
}
