//! Commands such as `npx` and `uvx`, which fetch a server before they run it. Their caches go in the private home,
//! because a server that could write to the user's own could plant code there.

use std::path::{Path, PathBuf};

use url::Url;

use super::{Search, name_of, value_of};

const NODE_LAUNCHERS: [&str; 7] = ["bunx", "npm", "npx", "pnpm", "pnpx", "yarn", "corepack"];
const PYTHON_LAUNCHERS: [&str; 3] = ["pipx", "uv", "uvx"];
const INTERPRETERS: [&str; 4] = ["bun", "deno", "node", "python"];

const NODE_REGISTRY: [&str; 1] = ["https://registry.npmjs.org"];
const PYTHON_REGISTRY: [&str; 2] = ["https://pypi.org", "https://files.pythonhosted.org"];

const SUBCOMMANDS: [&str; 6] = ["dlx", "exec", "run", "start", "tool", "x"];
/// Options whose value is a package or a folder of them.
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
const OTHER_OPTIONS: [&str; 9] = [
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

/// What a launcher is told, up to and including the thing to run. Later words are the server's own.
#[derive(Default)]
struct Request<'a> {
    packages: Vec<&'a str>,
    values: Vec<&'a str>,
    /// What Python is to find in the working directory.
    module: Option<&'a str>,
    /// Whether it runs something from the project that it is in.
    is_in_project: bool,
}

impl<'a> Request<'a> {
    fn parse(arguments: &'a [String]) -> Self {
        let (mut request, mut arguments) = (Self::default(), arguments.iter().map(String::as_str));
        let mut is_tool = false;
        while let Some(word) = arguments.next() {
            let option = word.split('=').next().unwrap_or_default();
            let mut value = || {
                if option == word {
                    arguments.next()
                } else {
                    Some(value_of(word))
                }
            };
            if PACKAGE_OPTIONS.contains(&option) {
                request.packages.extend(value());
            } else if OTHER_OPTIONS.contains(&option) {
                request.values.extend(value());
            } else if matches!(word, "-c" | "-e" | "-m") {
                request.module = arguments.next().filter(|_| word == "-m");
                break;
            } else if SUBCOMMANDS.contains(&word) {
                is_tool |= word == "tool";
                request.is_in_project |= !is_tool && matches!(word, "run" | "start");
            } else if word.starts_with('-') {
                request.values.push(value_of(word));
            } else {
                request.packages.push(word);
                break;
            }
        }
        request
    }
}

impl Search<'_> {
    /// The packages that the command line runs. Such a folder is code, unlike one that is passed to the server.
    pub(super) fn projects(&self, words: &[String]) -> Vec<PathBuf> {
        let runs_packages = |&(index, word): &(usize, &String)| {
            let name = name_of(Path::new(word))
                .trim_end_matches(|last: char| last.is_ascii_digit() || last == '.');
            [&NODE_LAUNCHERS[..], &PYTHON_LAUNCHERS, &INTERPRETERS]
                .concat()
                .contains(&name)
                && self.may_be_command(index, word)
        };
        let Some((launcher, _)) = words.iter().enumerate().find(runs_packages) else {
            return Vec::new();
        };
        let request = Request::parse(&words[launcher + 1..]);
        let named = request
            .packages
            .iter()
            .filter(|package| package.contains('/') || package.starts_with('.'));
        let module = request.module.and_then(|module| module.split('.').next());
        let module = module
            .into_iter()
            .flat_map(|top| [top.to_owned(), format!("{top}.py")]);
        named
            .map(|package| self.path(package))
            .chain(module.map(|top| self.cwd.join(top)))
            .collect()
    }

    /// A folder of data may well be called `python` or `node`.
    pub(super) fn may_be_command(&self, index: usize, word: &str) -> bool {
        index == 0 || !self.path(word).is_dir()
    }

    pub(super) fn add_launcher(&mut self, command: &str, arguments: &[String]) {
        let name = name_of(Path::new(command));
        let is_node = NODE_LAUNCHERS.contains(&name);
        if !is_node && !PYTHON_LAUNCHERS.contains(&name) {
            return;
        }
        self.add_command(command);
        let request = Request::parse(arguments);
        let folders = request.packages.iter().map(|package| self.path(package));
        let manifest = if is_node {
            "package.json"
        } else {
            "pyproject.toml"
        };
        let project = folders
            .chain([self.cwd.to_owned()])
            .find(|folder| folder.join(manifest).is_file());
        let project = project.filter(|_| request.is_in_project);
        project.iter().for_each(|project| self.add_package(project));

        let (registry, variables, settings) = if is_node {
            self.add_modules_above(self.cwd);
            self.set("npm_config_update_notifier", "false");
            self.set("npm_config_audit", "false");
            (
                &NODE_REGISTRY[..],
                ["NPM_CONFIG_", "YARN_"],
                self.add_npm_settings(),
            )
        } else {
            self.add_command("uv");
            self.prepare_uv(project.as_deref());
            (
                &PYTHON_REGISTRY[..],
                ["UV_", "PIP_"],
                self.add_uv_settings(),
            )
        };
        let is_its_own = |name: &str| {
            variables
                .iter()
                .any(|start| name.to_ascii_uppercase().starts_with(start))
        };
        let variables: Vec<_> = self
            .env
            .iter()
            .filter(|(name, _)| is_its_own(name))
            .collect();
        let caches = variables
            .iter()
            .filter(|(name, _)| name.to_ascii_uppercase().contains("_CACHE"));
        self.needs.write.extend(
            caches
                .map(|(_, folder)| PathBuf::from(folder))
                .filter(|folder| folder.is_absolute()),
        );

        let given = request
            .packages
            .iter()
            .chain(&request.values)
            .chain(registry)
            .copied();
        let texts = given
            .chain(variables.iter().map(|(_, value)| value.as_str()))
            .chain([settings.as_str()]);
        self.needs.hosts.extend(texts.flat_map(hosts_in));
    }

    /// uv must not try to update a project that it can only read.
    fn prepare_uv(&mut self, project: Option<&Path>) {
        let pythons = self.home.join(".local/share/uv/python");
        if pythons.is_dir() {
            self.set("UV_PYTHON_INSTALL_DIR", &pythons.to_string_lossy());
        }
        match project {
            Some(project) if project.join(".venv").is_dir() => self.set("UV_NO_SYNC", "1"),
            Some(project) if project.join("uv.lock").is_file() => {
                self.set("UV_FROZEN", "1");
                self.set("UV_PROJECT_ENVIRONMENT", "/tmp/venv");
            }
            _ => {}
        }
    }

    fn set(&mut self, variable: &str, value: &str) {
        self.needs.env.insert(variable.to_owned(), value.to_owned());
    }
}

/// The host and port of each web address in a text.
fn hosts_in(text: &str) -> impl Iterator<Item = String> {
    text.split([' ', '\n', '\r', '\t', '"', '\'', ','])
        .filter_map(|word| {
            let url = Url::parse(&word[word.find("https://").or(word.find("http://"))?..]).ok()?;
            let host = format!("{}:{}", url.host_str()?, url.port_or_known_default()?);
            byleave_policy::kinds::url::parse(&host)
                .is_ok()
                .then_some(host)
        })
}
