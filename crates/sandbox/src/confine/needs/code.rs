//! Follows a program to its interpreter, its installation and its package.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{SHELLS, Search, entries, name_of, read_start, shell_words, value_of};
use crate::environment::words;

/// The extensions of code, and the files that mark the root of a package of it. The last marks a browser's folder.
const LANGUAGES: [(&[&str], &[&str]); 5] = [
    (
        &[
            "cjs", "cts", "js", "jsx", "mjs", "mts", "node", "ts", "tsx", "wasm",
        ],
        &["package.json", "deno.json"],
    ),
    (&["py", "pyc", "pyz"], &["pyproject.toml", "setup.py"]),
    (&["rb"], &["Gemfile"]),
    (&["php"], &["composer.json"]),
    (&["dll", "jar", "sh", "so"], &["icudtl.dat"]),
];

/// What is shared of a package whose folder also holds data, besides its code files and Python packages.
const PACKAGE_PARTS: &[&str] = &[
    ".venv build dist lib node_modules src vendor venv",
    ".python-version Gemfile.lock tsconfig.json uv.lock",
];

const INSTALLATION_PARTS: &[&str] = &["bin lib lib64 libexec pyvenv.cfg"];
/// Only in a prefix that is one program's own, unlike ~/.local.
const OWN_PREFIX_PARTS: &[&str] = &["conda-meta conf etc include release share ssl"];

/// Each costs a mount.
const MAX_LOOSE_FILES: usize = 200;

impl Search<'_> {
    /// Follows the command, and every word after it that names a program.
    pub(super) fn add_command_line(&mut self, words: &[String]) {
        for (index, word) in words.iter().enumerate() {
            let before = index
                .checked_sub(1)
                .map(|before| name_of(Path::new(&words[before])));
            if matches!(before, None | Some("env" | "exec")) {
                self.add_command(word);
            }
            self.add_if_program(&self.path(value_of(word)));
            if self.may_be_command(index, word) {
                self.add_launcher(word, &words[index + 1..]);
            }
        }
    }

    pub(super) fn add_command(&mut self, command: &str) {
        let candidates = if command.contains('/') {
            vec![self.path(command)]
        } else {
            self.paths_in("PATH")
                .iter()
                .map(|folder| folder.join(command))
                .collect()
        };
        if let Some(file) = candidates.iter().find(|file| is_executable(file)) {
            self.add_program(file);
        }
    }

    pub(super) fn add_if_program(&mut self, file: &Path) {
        if is_executable(file) || (file.is_file() && manifests_for(file).is_some()) {
            self.add_program(file);
        }
    }

    fn add_program(&mut self, file: &Path) {
        let Ok(real) = file.canonicalize() else {
            return;
        };
        if !self.seen.insert(file.to_owned()) {
            return;
        }
        self.needs.read.insert(file.to_owned());
        let text = read_start(&real);
        let shebang = text
            .strip_prefix("#!")
            .and_then(|rest| rest.lines().next())
            .unwrap_or_default();
        let interpreter: Vec<_> = shebang
            .split_whitespace()
            .filter(|word| !word.starts_with('-'))
            .map(String::from)
            .collect();
        self.add_command_line(&interpreter);
        // The system's own programs are shared already, and its scripts name much that they never run.
        if !real.starts_with("/usr") || real.starts_with("/usr/local") {
            if interpreter
                .iter()
                .map(Path::new)
                .chain([file])
                .any(is_shell)
            {
                self.add_wrapped(&shell_words(&text));
            }
            self.add_surroundings(&real, shebang);
        }
        // A venv's python is a link, and both ends have their own installation.
        for folder in [file, &real]
            .into_iter()
            .filter_map(Path::parent)
            .filter(|folder| is_for_commands(folder))
        {
            self.add_installation(folder);
        }
    }

    fn add_wrapped(&mut self, words: &[String]) {
        for (index, word) in words.iter().enumerate() {
            if value_of(word).starts_with(['/', '~', '$']) {
                self.add_if_program(&self.path(value_of(word)));
            }
            self.add_launcher(word, &words[index + 1..]);
        }
    }

    /// The package that a script belongs to, or else the code beside it.
    fn add_surroundings(&mut self, script: &Path, shebang: &str) {
        let Some(folder) = script.parent() else {
            return;
        };
        if let Some(modules) = outermost_modules(folder) {
            self.needs.read.insert(modules.to_owned());
            return self.add_modules_above(modules);
        }
        let by_shebang = || {
            Path::new(if shebang.contains("node") {
                "x.js"
            } else {
                "x.sh"
            })
        };
        let manifests = manifests_for(script)
            .or_else(|| manifests_for(by_shebang()))
            .unwrap_or_default();
        let root = folder
            .ancestors()
            .find(|folder| manifests.iter().any(|name| folder.join(name).is_file()));
        if let Some(root) = root {
            self.add_package(root);
        }
        // With no manifest, a folder such as ~/Downloads may hold anything.
        if !is_for_commands(folder) {
            self.add_loose_code(folder);
        }
        if manifests.contains(&"package.json") {
            self.add_modules_above(folder);
        }
    }

    pub(super) fn add_package(&mut self, root: &Path) {
        if !self.add(root.to_owned()) {
            self.add_loose_code(root);
        }
        self.add_if_program(&root.join(".venv/bin/python"));
        // A Python package imports its neighbours.
        let holds_python =
            entries(root).any(|entry| entry.extension().is_some_and(|ending| ending == "py"));
        let is_project = LANGUAGES
            .iter()
            .flat_map(|(_, manifests)| *manifests)
            .any(|name| root.join(name).is_file());
        if let Some(folder) = root
            .parent()
            .filter(|_| root.join("__main__.py").is_file() || (holds_python && !is_project))
        {
            self.add_loose_code(folder);
        }
    }

    fn add_loose_code(&mut self, folder: &Path) {
        let is_code = |entry: &PathBuf| {
            let name = name_of(entry);
            (entry.is_file() && manifests_for(entry).is_some())
                || LANGUAGES
                    .iter()
                    .any(|(_, manifests)| manifests.contains(&name))
                || words(PACKAGE_PARTS).any(|part| part == name)
                || entry.join("__init__.py").is_file()
        };
        // A link could lead anywhere, and a server may have been able to plant it.
        let stays_code = |entry: &PathBuf| entry.canonicalize().is_ok_and(|real| is_code(&real));
        for entry in entries(folder)
            .filter(is_code)
            .filter(stays_code)
            .take(MAX_LOOSE_FILES)
        {
            self.add(entry);
        }
    }

    /// Node looks for modules, and for their type, in every folder on the way up.
    pub(super) fn add_modules_above(&mut self, folder: &Path) {
        for folder in folder.ancestors() {
            self.add(folder.join("node_modules"));
            self.add(folder.join("package.json"));
        }
    }

    /// Shares a folder of commands, with the libraries that were installed beside it.
    pub(super) fn add_installation(&mut self, commands: &Path) {
        if let Some(modules) = outermost_modules(commands) {
            self.needs.read.insert(modules.to_owned());
        }
        let Some(prefix) = commands
            .parent()
            .filter(|_| self.seen.insert(commands.to_owned()))
        else {
            return;
        };
        match name_of(commands) {
            "shims" => {
                self.add(prefix.to_owned());
                for name in [
                    ".node-version",
                    ".python-version",
                    ".ruby-version",
                    ".tool-versions",
                ] {
                    self.needs.read.extend(
                        self.cwd
                            .ancestors()
                            .chain([self.home])
                            .map(|folder| folder.join(name)),
                    );
                }
            }
            "bin" => self.add_prefix(prefix),
            _ if commands.starts_with(self.cwd) => {}
            _ => drop(self.add(commands.to_owned())),
        }
    }

    fn add_prefix(&mut self, prefix: &Path) {
        let is_own = name_of(prefix) != ".local"
            && prefix.join("include").is_dir()
            && !self.holds_data(prefix);
        for part in words(INSTALLATION_PARTS).chain(words(OWN_PREFIX_PARTS).filter(|_| is_own)) {
            self.add(prefix.join(part));
        }
        if !prefix.join("pyvenv.cfg").is_file() {
            return;
        }
        for line in read_start(&prefix.join("pyvenv.cfg")).lines() {
            if let Some(commands) = line.strip_prefix("home = ") {
                self.add_installation(Path::new(commands.trim()));
            }
        }
        self.add_if_program(&prefix.join("bin/python"));
        if !self.is_writable(prefix) {
            self.add_editable_installs(prefix);
        }
    }

    /// An editable install leaves its code in its project, and points there.
    fn add_editable_installs(&mut self, prefix: &Path) {
        let installed = entries(&prefix.join("lib"))
            .flat_map(|version| entries(&version.join("site-packages")));
        for pointer in installed.filter(|file| {
            name_of(file).ends_with(".pth") || name_of(file).starts_with("__editable__")
        }) {
            let text = read_start(&pointer);
            for path in text
                .split(['\n', '\''])
                .filter(|word| word.starts_with('/'))
            {
                self.add_package(Path::new(path.trim()));
            }
        }
    }
}

/// For a file that is named as code, the manifests of its language.
fn manifests_for(file: &Path) -> Option<&'static [&'static str]> {
    let extension = file.extension()?.to_str()?;
    LANGUAGES
        .iter()
        .find(|(extensions, _)| extensions.contains(&extension))
        .map(|(_, manifests)| *manifests)
}

pub(super) fn is_executable(file: &Path) -> bool {
    file.metadata()
        .is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

fn is_shell(program: &Path) -> bool {
    SHELLS.contains(&name_of(program)) || name_of(program).ends_with(".sh")
}

fn is_for_commands(folder: &Path) -> bool {
    matches!(name_of(folder), ".bin" | "bin" | "shims")
}

fn outermost_modules(path: &Path) -> Option<&Path> {
    path.ancestors()
        .filter(|folder| name_of(folder) == "node_modules")
        .last()
}
