//! What any program may need from the system, and from the variables that it is given.

use std::path::{Path, PathBuf};

use super::{Search, entries, name_of};
use crate::environment::{matches, words};

const FOLDERS: &[&str] = &[
    "/bin /lib /lib32 /lib64 /libx32 /sbin /usr",
    "/gnu/store /nix/store /run/current-system /home/linuxbrew/.linuxbrew /opt/google /opt/microsoft",
    "/var/cache/fontconfig /var/lib/ca-certificates",
    "/sys/devices/system/cpu /sys/fs/cgroup /sys/kernel/mm/transparent_hugepage",
];

/// The rest of /etc configures this machine's own services, and may hold their passwords.
const IN_ETC: &[&str] = &[
    "alternatives ld-musl* ld.so.* group passwd shells os-release lsb-release debian_version",
    "ca-certificates* crypto-policies gnutls pki ssl gai.conf host.conf protocols services",
    "fonts locale* localtime timezone magic mime.types terminfo inputrc",
    "bash.bashrc bashrc profile zsh chromium* gitconfig java* mono perl php* python* ImageMagick*",
];

/// Runtimes and browsers that tools install for one user.
const IN_HOME: &[(&str, &str)] = &[
    (".local/lib", "python*"),
    (".local/share/uv", "python"),
    (".cache/ms-playwright", "chromium* ffmpeg* firefox* webkit*"),
    (".cache/puppeteer", "chrome*"),
];

/// Variables that list folders of code or certificates.
const CODE_VARIABLES: &[&str] = &[
    "CLASSPATH GEM_HOME GEM_PATH LD_LIBRARY_PATH NODE_PATH PERL5LIB PYTHONHOME PYTHONPATH VIRTUAL_ENV",
    "DOTNET_ROOT JAVA_HOME PLAYWRIGHT_BROWSERS_PATH SSL_CERT_DIR UV_FIND_LINKS UV_PYTHON_INSTALL_DIR VOLTA_HOME",
];

/// Programs that servers start without naming them, and that may be links to an installation elsewhere.
const HELPERS: [&str; 4] = ["git", "node", "python", "python3"];

impl Search<'_> {
    pub(super) fn add_system(&mut self) {
        self.needs.read.extend(words(FOLDERS).map(PathBuf::from));
        self.add_matching(Path::new("/etc"), IN_ETC);
        for (folder, names) in IN_HOME {
            self.add_matching(&self.home.join(folder), &[names]);
        }
        for folder in self.paths_in("PATH") {
            self.add_installation(&folder);
        }
        for helper in HELPERS {
            self.add_command(helper);
        }
    }

    /// Any variable may name a file, such as a certificate or the server's settings.
    pub(super) fn add_variables(&mut self) {
        for path in words(CODE_VARIABLES)
            .flat_map(|name| self.paths_in(name))
            .collect::<Vec<_>>()
        {
            self.add_package(&path);
        }
        for file in self
            .env
            .values()
            .map(PathBuf::from)
            .filter(|path| path.is_absolute() && path.is_file())
        {
            self.add_if_program(&file);
            self.needs.read.insert(file);
        }
    }

    fn add_matching(&mut self, folder: &Path, patterns: &[&str]) {
        let found = entries(folder)
            .filter(|entry| words(patterns).any(|pattern| matches(pattern, name_of(entry))));
        self.needs.read.extend(found);
    }
}
