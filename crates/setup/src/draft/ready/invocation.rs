//! What a launch really runs, behind its shell, its runner and any bridge to a remote server.

use url::Url;

use super::runners::{Operand, RUNNERS, Request};
use crate::draft::ExpandedLaunch;

/// How many shells and runners may stand before the server.
const MAX_WRAPPERS: usize = 6;

/// A shell line with one of these does more than run one command.
const SHELL_SIGNS: [char; 9] = [';', '&', '|', '`', '(', '<', '>', '\n', '#'];

/// The server that a launch runs, and the arguments that it is given.
pub(in crate::draft) struct Invocation {
    pub target: Target,
    pub arguments: Vec<String>,
}

/// Registries are kept apart, because one name can have different owners on npm and on PyPI.
#[derive(Debug, PartialEq, Eq)]
pub(in crate::draft) enum Target {
    Npm(String),
    /// The name is in PyPI's normal form.
    Pypi(String),
    /// A Python package straight from Git, as `HOST/PATH`.
    Repository(String),
    PythonModule(String),
    /// Without its tag, and without Docker Hub's host.
    Image(String),
    Url(Url),
    /// An installed program, by the name of its file.
    Program(String),
}

impl Invocation {
    /// `None` if it cannot be told what the launch runs.
    pub fn of(launch: &ExpandedLaunch) -> Option<Self> {
        if let Some(url) = launch.url {
            return Some(Self::new(Target::Url(Url::parse(url).ok()?), &[]));
        }

        let words: Vec<_> = launch.words().map(str::to_owned).collect();
        let local = Self::of_words(&words, MAX_WRAPPERS)?;
        Some(local.bridged().unwrap_or(local))
    }

    fn new(target: Target, arguments: &[String]) -> Self {
        Self {
            target,
            arguments: arguments.to_vec(),
        }
    }

    fn of_words(words: &[String], wrappers_left: usize) -> Option<Self> {
        let wrappers_left = wrappers_left.checked_sub(1)?;
        let (command, rest) = words.split_first()?;
        let program = program_name(command);

        for runner in &RUNNERS {
            if let Some(after_name) = runner.strip_name(program, rest) {
                let request = runner.read(after_name)?;
                return Self::of_request(runner.operand, &request, wrappers_left);
            }
        }

        match (program, rest) {
            ("env" | "exec", _) => {
                let start = rest.iter().position(|word| !word.contains('='))?;
                Self::of_words(&rest[start..], wrappers_left)
            }
            ("sh" | "bash" | "zsh", [option, line]) if option == "-c" || option == "-lc" => {
                Self::of_line(line, wrappers_left)
            }
            ("node" | "bun", [script, arguments @ ..]) => {
                Some(Self::new(installed_package(script)?, arguments))
            }
            (_, [option, module, arguments @ ..]) if is_python(program) && option == "-m" => {
                Some(Self::new(Target::PythonModule(module.clone()), arguments))
            }
            _ => Some(Self::new(Target::Program(program.to_owned()), rest)),
        }
    }

    fn of_line(line: &str, wrappers_left: usize) -> Option<Self> {
        if line.contains(SHELL_SIGNS) {
            return None;
        }

        Self::of_words(&shell_words::split(line).ok()?, wrappers_left)
    }

    fn of_request(operand: Operand, request: &Request, wrappers_left: usize) -> Option<Self> {
        let package = request.package.unwrap_or(request.operand);

        let target = match operand {
            Operand::NpmPackage => npm_package(package)?,
            Operand::PythonPackage => python_package(package)?,
            Operand::Image => image(package),
            // `cmd /c` also takes its whole command as one word.
            Operand::Command if request.arguments.is_empty() => {
                return Self::of_line(request.operand, wrappers_left);
            }
            Operand::Command => {
                let words = [&[request.operand.to_owned()], request.arguments].concat();
                return Self::of_words(&words, wrappers_left);
            }
        };

        // `npx -p PACKAGE node other.js` runs something else with the package at hand.
        let runs_an_interpreter = is_python(request.operand)
            || matches!(request.operand, "node" | "sh" | "bash")
            || request.operand.contains(['/', '\\']);
        if request.package.is_some() && runs_an_interpreter {
            return None;
        }

        Some(Self::new(target, request.arguments))
    }

    /// The remote server, if this program only passes messages on to one.
    fn bridged(&self) -> Option<Self> {
        let is_bridge = match &self.target {
            Target::Npm(name) | Target::Program(name) => name == "mcp-remote",
            _ => false,
        };
        if !is_bridge {
            return None;
        }

        let url = Url::parse(self.arguments.first()?).ok()?;
        Some(Self::new(Target::Url(url), &[]))
    }
}

/// The last part of a path as any system writes it, without a Windows program's ending.
pub(super) fn program_name(path: &str) -> &str {
    let file = path.rsplit(['/', '\\']).next().unwrap_or(path);

    let mut endings = [".exe", ".cmd", ".bat"].into_iter();
    let stem = endings.find_map(|ending| file.strip_suffix(ending));
    stem.unwrap_or(file)
}

fn is_python(program: &str) -> bool {
    let name = program.trim_end_matches(|sign: char| sign.is_ascii_digit() || sign == '.');
    name == "python" || name == "py"
}

/// What follows `@` must be a version or a tag. An alias, a file or an address there would run
/// other code under the package's name.
fn npm_package(word: &str) -> Option<Target> {
    let (name, version) = match word.rsplit_once('@') {
        Some((name, version)) if !name.is_empty() => (name, version),
        _ => (word, ""),
    };

    let is_elsewhere = version.contains([':', '/', '\\'])
        || version.starts_with('.')
        || version.ends_with(".tgz")
        || version.contains(".tar");
    (!is_elsewhere).then(|| Target::Npm(name.to_owned()))
}

/// The package that holds a script, if the script is in a `node_modules` folder.
fn installed_package(script: &str) -> Option<Target> {
    let path = format!("/{}", script.replace('\\', "/"));
    let (_, inside) = path.rsplit_once("/node_modules/")?;

    let parts: Vec<_> = inside.split('/').collect();
    match parts[..] {
        _ if parts.contains(&"..") => None,
        [".bin", program] => Some(Target::Program(program.to_owned())),
        [scope, name, ..] if scope.starts_with('@') => Some(Target::Npm(format!("{scope}/{name}"))),
        [name, ..] => Some(Target::Npm(name.to_owned())),
        [] => None,
    }
}

fn python_package(word: &str) -> Option<Target> {
    if let Some(address) = word.strip_prefix("git+https://") {
        let (repository, revision) = address.split_once('@').unwrap_or((address, ""));
        // With a slash, what stands before `@` may be a user's name, and the host may follow it.
        if revision.contains('/') {
            return None;
        }
        return Some(Target::Repository(
            repository.trim_end_matches(".git").to_owned(),
        ));
    }

    let names_a_file = word.contains([':', '/', '\\']) || word.ends_with(".whl");
    if names_a_file {
        return None;
    }

    let name = word
        .split(['@', '=', '<', '>', '~', '!', '[', ' '])
        .next()?;
    let normal = name.to_ascii_lowercase().replace(['_', '.'], "-");
    Some(Target::Pypi(normal))
}

fn image(word: &str) -> Target {
    let without_digest = word.split_once('@').map_or(word, |(name, _)| name);

    // A colon before a slash belongs to a registry's port.
    let name = match without_digest.rsplit_once(':') {
        Some((name, tag)) if !tag.contains('/') => name,
        _ => without_digest,
    };
    Target::Image(name.strip_prefix("docker.io/").unwrap_or(name).to_owned())
}
