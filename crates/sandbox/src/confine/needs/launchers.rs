//! Commands such as `npx` and `uvx`, which fetch a server before they run it.
//!
//! Their caches go in the private home, because a server that could write to the user's own cache
//! could plant code there.

use std::path::{Path, PathBuf};

use url::Url;

use super::Discovery;
use super::command_line::value_of;
use super::files::name_of;

const NODE_LAUNCHERS: [&str; 7] = ["bunx", "npm", "npx", "pnpm", "pnpx", "yarn", "corepack"];
const PYTHON_LAUNCHERS: [&str; 3] = ["pipx", "uv", "uvx"];
const INTERPRETERS: [&str; 4] = ["bun", "deno", "node", "python"];

const NODE_REGISTRY: [&str; 1] = ["https://registry.npmjs.org"];
const PYTHON_REGISTRY: [&str; 2] = ["https://pypi.org", "https://files.pythonhosted.org"];

const NODE_VARIABLE_PREFIXES: [&str; 2] = ["NPM_CONFIG_", "YARN_"];
const PYTHON_VARIABLE_PREFIXES: [&str; 2] = ["UV_", "PIP_"];

const SUBCOMMANDS: [&str; 6] = ["dlx", "exec", "run", "start", "tool", "x"];

/// Options whose value is a package, or a folder of them.
const PACKAGE_OPTIONS: [&str; 9] = [
    "--directory",
    "--find-links",
    "--from",
    "--package",
    "--prefix",
    "--project",
    "--with",
    "--with-editable",
    "-p",
];

/// The other options that take a value.
const VALUE_OPTIONS: [&str; 9] = [
    "--default-index",
    "--env-file",
    "--extra-index-url",
    "--index",
    "--index-url",
    "--python",
    "--registry",
    "-i",
    "-r",
];

/// What a launcher or an interpreter is told, up to and including the thing to run. Later words
/// are the server's own arguments.
#[derive(Default)]
struct Invocation<'a> {
    /// Packages, each by its name, path or URL.
    packages: Vec<&'a str>,
    /// The values of other options, among which a registry's URL may be.
    option_values: Vec<&'a str>,
    /// The module of `python -m`.
    module: Option<&'a str>,
    /// Whether it runs something of the project that it is in, as `npm start` and `uv run` do.
    runs_in_project: bool,
}

impl<'a> Invocation<'a> {
    fn parse(arguments: &'a [String]) -> Self {
        let mut invocation = Self::default();
        let mut words = arguments.iter().map(String::as_str);
        let mut is_uv_tool = false;

        while let Some(word) = words.next() {
            let (option, _) = word.split_once('=').unwrap_or((word, ""));

            if PACKAGE_OPTIONS.contains(&option) {
                if let Some(package) = option_value(word, &mut words) {
                    invocation.packages.push(package);
                }
            } else if VALUE_OPTIONS.contains(&option) {
                if let Some(value) = option_value(word, &mut words) {
                    invocation.option_values.push(value);
                }
            } else if word == "-m" {
                invocation.module = words.next();
                break;
            } else if word == "-c" || word == "-e" {
                // The program's text follows.
                break;
            } else if SUBCOMMANDS.contains(&word) {
                // `uv tool run` is `uvx`, and ignores the project.
                is_uv_tool |= word == "tool";
                invocation.runs_in_project |= matches!(word, "run" | "start") && !is_uv_tool;
            } else if word.starts_with('-') {
                invocation.option_values.push(value_of(word));
            } else {
                invocation.packages.push(word);
                break;
            }
        }

        invocation
    }
}

/// The value that is attached to an option with `=`, or else the next word.
fn option_value<'a>(word: &'a str, words: &mut impl Iterator<Item = &'a str>) -> Option<&'a str> {
    match word.split_once('=') {
        Some((_, value)) => Some(value),
        None => words.next(),
    }
}

impl Discovery<'_> {
    /// The local packages that the command line runs. Such a folder is code, unlike one that is
    /// passed to the server.
    pub(super) fn projects_run_by(&self, words: &[String]) -> Vec<PathBuf> {
        for (index, word) in words.iter().enumerate() {
            if runs_packages(word) && self.may_be_command(index, word) {
                return self.local_packages(&Invocation::parse(&words[index + 1..]));
            }
        }

        Vec::new()
    }

    /// Adds what a command needs if it is a launcher.
    pub(super) fn add_launcher(&mut self, command: &str, arguments: &[String]) {
        let name = name_of(Path::new(command));

        if NODE_LAUNCHERS.contains(&name) {
            self.add_command(command);
            self.add_node_launcher(&Invocation::parse(arguments));
        } else if PYTHON_LAUNCHERS.contains(&name) {
            self.add_command(command);
            self.add_python_launcher(&Invocation::parse(arguments));
        }
    }

    fn local_packages(&self, invocation: &Invocation) -> Vec<PathBuf> {
        let mut paths = Vec::new();

        for package in &invocation.packages {
            if package.contains('/') || package.starts_with('.') {
                paths.push(self.as_path(package));
            }
        }

        // Python looks for the module in the working directory.
        if let Some(module) = invocation.module {
            let (top_level, _) = module.split_once('.').unwrap_or((module, ""));

            paths.push(self.cwd.join(top_level));
            paths.push(self.cwd.join(format!("{top_level}.py")));
        }

        paths
    }

    fn add_node_launcher(&mut self, invocation: &Invocation) {
        if let Some(project) = self.project_of(invocation, "package.json") {
            self.add_package(&project);
        }
        self.add_node_modules_above(self.cwd);

        // Neither is of use to a server, and both would delay its start.
        self.set_variable("npm_config_update_notifier", "false");
        self.set_variable("npm_config_audit", "false");

        let settings = self.npm_settings();
        self.add_hosts_in(&settings.text);
        self.needs.settings.push(settings);

        self.add_registries(invocation, &NODE_REGISTRY);
        self.add_launcher_variables(&NODE_VARIABLE_PREFIXES);
    }

    fn add_python_launcher(&mut self, invocation: &Invocation) {
        if let Some(project) = self.project_of(invocation, "pyproject.toml") {
            self.add_package(&project);
            self.keep_uv_from_updating(&project);
        }
        self.add_command("uv");

        let installed_pythons = self.home.join(".local/share/uv/python");
        if installed_pythons.is_dir() {
            let folder = installed_pythons.to_string_lossy();
            self.set_variable("UV_PYTHON_INSTALL_DIR", &folder);
        }

        let settings = self.uv_settings();
        self.add_hosts_in(&settings.text);
        self.needs.settings.push(settings);

        self.add_registries(invocation, &PYTHON_REGISTRY);
        self.add_launcher_variables(&PYTHON_VARIABLE_PREFIXES);
    }

    /// The project that the launcher works in: the first folder with this manifest among those
    /// that it names and the working directory.
    fn project_of(&self, invocation: &Invocation, manifest: &str) -> Option<PathBuf> {
        if !invocation.runs_in_project {
            return None;
        }

        let named = invocation.packages.iter().map(|name| self.as_path(name));
        let mut candidates = named.chain([self.cwd.to_owned()]);

        candidates.find(|folder| folder.join(manifest).is_file())
    }

    /// uv must not try to write to a project that it can only read.
    fn keep_uv_from_updating(&mut self, project: &Path) {
        if project.join(".venv").is_dir() {
            self.set_variable("UV_NO_SYNC", "1");
        } else if project.join("uv.lock").is_file() {
            self.set_variable("UV_FROZEN", "1");
            self.set_variable("UV_PROJECT_ENVIRONMENT", "/tmp/venv");
        }
    }

    /// Allows the default registry, and each host that the launcher's own arguments name.
    fn add_registries(&mut self, invocation: &Invocation, default_registry: &[&str]) {
        let arguments = invocation.packages.iter().chain(&invocation.option_values);

        for text in arguments.chain(default_registry) {
            self.add_hosts_in(text);
        }
    }

    /// Allows the hosts and cache folders that the variables with these prefixes name.
    fn add_launcher_variables(&mut self, prefixes: &[&str]) {
        for (name, value) in self.env {
            let name = name.to_ascii_uppercase();

            if !prefixes.iter().any(|prefix| name.starts_with(prefix)) {
                continue;
            }

            if name.contains("_CACHE") && Path::new(value).is_absolute() {
                self.needs.write.insert(PathBuf::from(value));
            }

            self.add_hosts_in(value);
        }
    }

    fn add_hosts_in(&mut self, text: &str) {
        let words = text.split([' ', '\n', '\r', '\t', '"', '\'', ',']);

        self.needs.hosts.extend(words.filter_map(host_in_word));
    }

    fn set_variable(&mut self, name: &str, value: &str) {
        self.needs.env.insert(name.to_owned(), value.to_owned());
    }
}

/// Whether a command is a launcher or an interpreter. It may have a version, as `python3.12` has.
fn runs_packages(command: &str) -> bool {
    let is_version_part = |character: char| character.is_ascii_digit() || character == '.';
    let name = name_of(Path::new(command)).trim_end_matches(is_version_part);

    NODE_LAUNCHERS.contains(&name)
        || PYTHON_LAUNCHERS.contains(&name)
        || INTERPRETERS.contains(&name)
}

/// The `host:port` of the URL that a word ends in, as `registry=https://example.com/npm` does.
fn host_in_word(word: &str) -> Option<String> {
    let start = word.find("https://").or_else(|| word.find("http://"))?;
    let url = Url::parse(&word[start..]).ok()?;
    let host = format!("{}:{}", url.host_str()?, url.port_or_known_default()?);

    // The result is used as a pattern, so a host with a wildcard in it must not pass.
    if byleave_policy::kinds::url::parse(&host).is_err() {
        return None;
    }

    Some(host)
}
