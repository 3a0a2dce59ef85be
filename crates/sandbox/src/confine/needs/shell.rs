//! What a project's shell lines need: every toolchain that the user has, wherever it is kept.
//!
//! A server's needs follow from its launch. A shell's cannot, and must not follow from the project,
//! since its commands write there. So no script or manifest is read here.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use byleave_policy::places::{CLIENT_FOLDERS, SHELL_IN_ETC, SHELL_SYSTEM, TOOLCHAINS};

use super::files::{is_executable, name_of};
use super::installations::{VERSION_FILES, is_folder_of_commands, outermost_node_modules};
use super::system::CODE_VARIABLES;
use super::{Discovery, RuntimeNeeds, real_paths};
use crate::confine::folder_entries;
use crate::confine::layout::{Resolved, lies_in};
use crate::environment::Environment;

/// A relative path in a variable means a place in the project, and so must lead nowhere here.
const NO_FOLDER: &str = "/nonexistent";

/// Variables that list where toolchains, libraries or certificates are, besides those of servers.
#[rustfmt::skip]
const TOOLCHAIN_VARIABLES: &[&str] = &[
    "ANDROID_HOME", "ANDROID_NDK_HOME", "ANDROID_SDK_ROOT", "ASDF_DATA_DIR", "ASDF_DIR",
    "CMAKE_PREFIX_PATH", "CONDA_PREFIX", "CPATH", "CPLUS_INCLUDE_PATH", "CUDA_HOME",
    "C_INCLUDE_PATH", "FLUTTER_ROOT", "FNM_DIR", "GOROOT", "GRADLE_HOME", "HOMEBREW_PREFIX",
    "LIBCLANG_PATH", "LIBRARY_PATH", "M2_HOME", "MAVEN_HOME", "MISE_DATA_DIR", "NVM_DIR",
    "OPENSSL_DIR", "PIP_FIND_LINKS", "PKG_CONFIG_PATH", "PYENV_ROOT", "RBENV_ROOT", "RUSTUP_HOME",
    "SDKMAN_DIR", "UV_TOOL_DIR", "VCPKG_ROOT", "WORKON_HOME",
    "CARGO_HTTP_CAINFO", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NIX_SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS", "PIP_CERT", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE",
];

/// The file by which Go's installation is known, all of which its compiler needs.
const GO_SETTINGS: &str = "go.env";

impl RuntimeNeeds {
    /// `scope` is where this command writes, and `untrusted` where any command may have written.
    pub fn of_shell(
        env: &Environment,
        home: &Path,
        scope: &[PathBuf],
        untrusted: &[PathBuf],
    ) -> Self {
        let mut data_paths = real_paths(&[home.to_owned(), "/tmp".into(), "/var/tmp".into()]);
        data_paths.extend_from_slice(scope);

        let mut discovery = Discovery {
            env,
            cwd: Path::new(NO_FOLDER),
            home,
            data_paths,
            writable_paths: scope.to_vec(),
            visited: BTreeSet::new(),
            needs: Self::default(),
        };

        for folder in discovery.paths_in("PATH") {
            discovery.add_folder_on_path(&folder, untrusted);
        }

        for variable in TOOLCHAIN_VARIABLES.iter().chain(CODE_VARIABLES) {
            for path in discovery.paths_in(variable) {
                discovery.add_unless_data(path);
            }
        }

        discovery.needs.read.retain(|path| keeps_its_name(path));
        discovery.add_usual_places(scope);
        discovery.add_git_settings_of_shell(untrusted);

        discovery.needs
    }
}

impl Discovery<'_> {
    fn add_usual_places(&mut self, scope: &[PathBuf]) {
        self.add_system_folders();

        // Where projects or homes are kept in /opt, it is not part of the system.
        for folder in SHELL_SYSTEM {
            self.add_unless_data(folder.into());
        }

        self.add_matching_entries(Path::new("/etc"), SHELL_IN_ETC);

        for name in TOOLCHAINS
            .iter()
            .chain(CLIENT_FOLDERS)
            .chain(&VERSION_FILES)
        {
            self.needs.read.insert(self.home.join(name));
        }

        // Node looks for packages in every folder above the project.
        for folder in scope.iter().flat_map(|root| root.ancestors().skip(1)) {
            let modules = folder.join("node_modules");

            if modules.is_dir() && !modules.is_symlink() {
                self.needs.read.insert(modules);
            }
        }
    }

    /// Shares a folder of `PATH`, its installation, and those of the programs that it links to.
    fn add_folder_on_path(&mut self, folder: &Path, untrusted: &[PathBuf]) {
        let Some(resolved) = Resolved::of(folder) else {
            return self.add_unless_data(folder.to_owned());
        };

        if resolved.passes_through(untrusted) {
            return;
        }

        self.add_unless_data(folder.to_owned());
        self.add_installation_of(folder);
        self.add_installation_of(&resolved.path);

        // These hold thousands of links, all to the system's own files.
        if lies_in(
            &resolved.path,
            &["/usr/bin", "/usr/sbin", "/nix"].map(PathBuf::from),
        ) {
            return;
        }

        for entry in folder_entries(folder) {
            if entry.is_symlink() {
                self.add_linked_program(&entry, untrusted);
            }
        }
    }

    fn add_linked_program(&mut self, link: &Path, untrusted: &[PathBuf]) {
        let Some(program) = Resolved::of(link) else {
            return;
        };

        if program.passes_through(untrusted) || !is_executable(&program.path) {
            return;
        }

        if let Some(folder) = program.path.parent() {
            self.add_installation_of(folder);
        }
        self.needs.read.insert(link.to_owned());
    }

    /// Shares what was installed together with a folder of commands.
    fn add_installation_of(&mut self, commands: &Path) {
        if !self.visited.insert(commands.to_owned()) {
            return;
        }

        if let Some(modules) = outermost_node_modules(commands) {
            self.add_unless_data(modules.to_owned());
        }

        let Some(prefix) = commands
            .parent()
            .filter(|_| is_folder_of_commands(commands))
        else {
            return;
        };

        if name_of(commands) == "shims" || prefix.join(GO_SETTINGS).is_file() {
            self.add_unless_data(prefix.to_owned());
        } else {
            self.add_parts_of_prefix(prefix);
        }
    }
}

/// Whether a path is no link, or is one of the kind that installers make.
///
/// The client's variables may name another project's virtual environment, in which that project's
/// commands could have made `lib` a link to any folder.
fn keeps_its_name(path: &Path) -> bool {
    let Ok(target) = path.canonicalize() else {
        return true;
    };

    let own_folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    let stays_in_its_folder = own_folder.is_some_and(|folder| target.starts_with(folder));

    target.file_name() == path.file_name() || stays_in_its_folder || is_executable(&target)
}
