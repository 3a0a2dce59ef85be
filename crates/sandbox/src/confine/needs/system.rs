//! What any program may need from the system, and from the variables that it is given.

use std::path::{Path, PathBuf};

use super::Discovery;
use super::files::name_of;
use crate::confine::folder_entries;
use crate::text::matches_any;

/// Folders that hold the system's programs, libraries and facts about the hardware.
const SYSTEM_FOLDERS: &[&str] = &[
    "/bin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/sbin",
    "/usr",
    "/gnu/store",
    "/nix/store",
    "/run/current-system",
    "/home/linuxbrew/.linuxbrew",
    "/opt/google",
    "/opt/microsoft",
    "/var/cache/fontconfig",
    "/var/lib/ca-certificates",
    "/sys/devices/system/cpu",
    "/sys/fs/cgroup",
    "/sys/kernel/mm/transparent_hugepage",
];

/// The entries of `/etc` that libraries read. The rest configures this machine's own services, and
/// may hold their passwords.
const IN_ETC: &[&str] = &[
    "alternatives",
    "ld-musl*",
    "ld.so.*",
    "group",
    "passwd",
    "shells",
    "os-release",
    "lsb-release",
    "debian_version",
    "ca-certificates*",
    "crypto-policies",
    "gnutls",
    "pki",
    "ssl",
    "gai.conf",
    "host.conf",
    "protocols",
    "services",
    "fonts",
    "locale*",
    "localtime",
    "timezone",
    "magic",
    "mime.types",
    "terminfo",
    "inputrc",
    "bash.bashrc",
    "bashrc",
    "profile",
    "zsh",
    "chromium*",
    "gitconfig",
    "java*",
    "mono",
    "perl",
    "php*",
    "python*",
    "ImageMagick*",
];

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
const CODE_VARIABLES: &[&str] = &[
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
        for folder in SYSTEM_FOLDERS {
            self.needs.read.insert(PathBuf::from(folder));
        }

        self.add_matching_entries(Path::new("/etc"), IN_ETC);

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

    fn add_matching_entries(&mut self, folder: &Path, patterns: &[&str]) {
        for entry in folder_entries(folder) {
            if matches_any(patterns, name_of(&entry)) {
                self.needs.read.insert(entry);
            }
        }
    }
}
