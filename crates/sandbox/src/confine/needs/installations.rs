//! Shares a folder of commands together with what was installed beside it: a virtual environment,
//! a conda prefix, or a version manager's runtimes.

use std::path::Path;

use super::Discovery;
use super::files::{name_of, read_start};
use crate::confine::folder_entries;

/// What is shared of every installation prefix.
const PREFIX_PARTS: [&str; 5] = ["bin", "lib", "lib64", "libexec", "pyvenv.cfg"];

/// What is also shared of a prefix that is one program's own. In `~/.local`, these hold data.
const OWN_PREFIX_PARTS: [&str; 7] = [
    "conda-meta",
    "conf",
    "etc",
    "include",
    "release",
    "share",
    "ssl",
];

/// The files from which a version manager's shim learns which runtime to start.
pub(super) const VERSION_FILES: [&str; 4] = [
    ".node-version",
    ".python-version",
    ".ruby-version",
    ".tool-versions",
];

impl Discovery<'_> {
    /// Shares a folder of commands, with the libraries that were installed beside it.
    pub(super) fn add_installation(&mut self, commands: &Path) {
        if let Some(modules) = outermost_node_modules(commands) {
            self.needs.read.insert(modules.to_owned());
        }

        let Some(prefix) = commands.parent() else {
            return;
        };

        if !self.visited.insert(commands.to_owned()) {
            return;
        }

        match name_of(commands) {
            "shims" => self.add_version_manager(prefix),
            "bin" => self.add_prefix(prefix),
            _ => {
                // An entry of `PATH` such as `.` is no reason to share the working directory.
                if !commands.starts_with(self.cwd) {
                    self.add_unless_data(commands.to_owned());
                }
            }
        }
    }

    fn add_version_manager(&mut self, root: &Path) {
        self.add_unless_data(root.to_owned());

        for folder in self.cwd.ancestors().chain([self.home]) {
            for name in VERSION_FILES {
                self.needs.read.insert(folder.join(name));
            }
        }
    }

    fn add_prefix(&mut self, prefix: &Path) {
        self.add_parts_of_prefix(prefix);

        if prefix.join("pyvenv.cfg").is_file() {
            self.add_virtual_environment(prefix);
        }
    }

    /// Shares those parts of an installation prefix that hold code.
    pub(super) fn add_parts_of_prefix(&mut self, prefix: &Path) {
        for part in PREFIX_PARTS {
            self.add_unless_data(prefix.join(part));
        }

        let is_one_programs_own = name_of(prefix) != ".local"
            && prefix.join("include").is_dir()
            && !self.holds_data(prefix);

        if is_one_programs_own {
            for part in OWN_PREFIX_PARTS {
                self.add_unless_data(prefix.join(part));
            }
        }
    }

    /// Follows a Python virtual environment to its base installation and its editable installs.
    fn add_virtual_environment(&mut self, prefix: &Path) {
        for line in read_start(&prefix.join("pyvenv.cfg")).lines() {
            if let Some(base_commands) = line.strip_prefix("home = ") {
                self.add_installation(Path::new(base_commands.trim()));
            }
        }

        self.add_if_program(&prefix.join("bin/python"));

        // A server that can write there could point an editable install at any folder.
        if self.is_writable(prefix) {
            return;
        }

        for version in folder_entries(&prefix.join("lib")) {
            for file in folder_entries(&version.join("site-packages")) {
                let name = name_of(&file);

                if name.ends_with(".pth") || name.starts_with("__editable__") {
                    self.add_editable_install(&file);
                }
            }
        }
    }

    /// An editable install leaves its code in its project. This file has the paths to it, as lines
    /// or as Python strings.
    fn add_editable_install(&mut self, pointer: &Path) {
        for piece in read_start(pointer).split(['\n', '\'']) {
            if piece.starts_with('/') {
                self.add_package(Path::new(piece.trim()));
            }
        }
    }
}

/// Whether a folder is named as one that holds only commands.
pub(super) fn is_folder_of_commands(folder: &Path) -> bool {
    matches!(name_of(folder), ".bin" | "bin" | "shims")
}

/// The highest `node_modules` folder that a path is or lies in.
pub(super) fn outermost_node_modules(path: &Path) -> Option<&Path> {
    path.ancestors()
        .filter(|folder| name_of(folder) == "node_modules")
        .last()
}
