//! Shares the package that a script belongs to, without any data that lies beside the code.

use std::path::Path;

use super::Discovery;
use super::files::name_of;
use super::installations::{is_folder_of_commands, outermost_node_modules};
use crate::confine::folder_entries;

/// How the code of one language is recognised.
#[derive(PartialEq)]
struct Language {
    extensions: &'static [&'static str],
    /// The files of which one marks the root of a package.
    manifests: &'static [&'static str],
}

const JAVASCRIPT: Language = Language {
    extensions: &[
        "cjs", "cts", "js", "jsx", "mjs", "mts", "node", "ts", "tsx", "wasm",
    ],
    manifests: &["package.json", "deno.json"],
};

const PYTHON: Language = Language {
    extensions: &["py", "pyc", "pyz"],
    manifests: &["pyproject.toml", "setup.py"],
};

const RUBY: Language = Language {
    extensions: &["rb"],
    manifests: &["Gemfile"],
};

const PHP: Language = Language {
    extensions: &["php"],
    manifests: &["composer.json"],
};

/// Compiled programs and shell scripts. The one package that is known of them is a Chromium
/// browser's folder.
const OTHER: Language = Language {
    extensions: &["dll", "jar", "sh", "so"],
    manifests: &["icudtl.dat"],
};

const LANGUAGES: [&Language; 5] = [&JAVASCRIPT, &PYTHON, &RUBY, &PHP, &OTHER];

/// The entries of a package's folder that count as code, besides source files and manifests.
const PACKAGE_PARTS: [&str; 12] = [
    ".python-version",
    ".venv",
    "Gemfile.lock",
    "build",
    "dist",
    "lib",
    "node_modules",
    "src",
    "tsconfig.json",
    "uv.lock",
    "vendor",
    "venv",
];

/// How many entries of one folder are shared singly. Each costs a mount.
const MAX_SINGLE_ENTRIES: usize = 200;

impl Discovery<'_> {
    /// Shares the package that a script belongs to, and the code beside the script.
    pub(super) fn add_code_around(&mut self, script: &Path, shebang: &str) {
        let Some(folder) = script.parent() else {
            return;
        };

        if let Some(modules) = outermost_node_modules(folder) {
            self.needs.read.insert(modules.to_owned());
            self.add_node_modules_above(modules);
            return;
        }

        let language = match Language::of_file(script) {
            Some(language) => language,
            None if shebang.contains("node") => &JAVASCRIPT,
            None => &OTHER,
        };

        if let Some(root) = folder.ancestors().find(|above| language.has_root_at(above)) {
            self.add_package(root);
        }

        // The folder is not shared whole, since one such as ~/Downloads may hold anything.
        if !is_folder_of_commands(folder) {
            self.add_only_code_in(folder);
        }

        if *language == JAVASCRIPT {
            self.add_node_modules_above(folder);
        }
    }

    /// Shares a package's folder, or only the code in it if it also holds data.
    pub(super) fn add_package(&mut self, root: &Path) {
        if self.holds_data(root) {
            self.add_only_code_in(root);
        } else {
            self.needs.read.insert(root.to_owned());
        }

        self.add_if_program(&root.join(".venv/bin/python"));

        // A Python package imports its neighbours.
        if is_importable_python_package(root)
            && let Some(parent) = root.parent()
        {
            self.add_only_code_in(parent);
        }
    }

    /// Node looks for modules, and for their type, in every folder on the way up.
    pub(super) fn add_node_modules_above(&mut self, folder: &Path) {
        for above in folder.ancestors() {
            self.add_unless_data(above.join("node_modules"));
            self.add_unless_data(above.join("package.json"));
        }
    }

    fn add_only_code_in(&mut self, folder: &Path) {
        let code = folder_entries(folder)
            .into_iter()
            .filter(|entry| is_code(entry) && leads_to_code(entry));

        for entry in code.take(MAX_SINGLE_ENTRIES) {
            self.add_unless_data(entry);
        }
    }
}

impl Language {
    /// The language that a file's extension belongs to.
    fn of_file(file: &Path) -> Option<&'static Self> {
        let extension = file.extension()?.to_str()?;

        LANGUAGES
            .into_iter()
            .find(|language| language.extensions.contains(&extension))
    }

    fn has_root_at(&self, folder: &Path) -> bool {
        self.manifests
            .iter()
            .any(|manifest| folder.join(manifest).is_file())
    }
}

/// Whether this is a regular file whose extension marks it as code.
pub(super) fn is_code_file(path: &Path) -> bool {
    Language::of_file(path).is_some() && path.is_file()
}

/// Whether an entry of a folder is code, or belongs with code.
fn is_code(entry: &Path) -> bool {
    let name = name_of(entry);
    let is_manifest = LANGUAGES
        .iter()
        .any(|language| language.manifests.contains(&name));

    is_manifest
        || PACKAGE_PARTS.contains(&name)
        || is_code_file(entry)
        || entry.join("__init__.py").is_file()
}

/// A link could lead anywhere, and a server may have been able to plant it.
fn leads_to_code(entry: &Path) -> bool {
    entry.canonicalize().is_ok_and(|target| is_code(&target))
}

/// Whether a folder is a package that Python imports by name, as opposed to a project's root.
fn is_importable_python_package(folder: &Path) -> bool {
    if folder.join("__main__.py").is_file() {
        return true;
    }

    let holds_python = folder_entries(folder)
        .iter()
        .any(|entry| entry.extension().is_some_and(|extension| extension == "py"));

    holds_python
        && !LANGUAGES
            .iter()
            .any(|language| language.has_root_at(folder))
}
