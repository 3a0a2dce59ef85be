//! Pinning what `npx` and `uvx` fetch, so that a new release cannot change a server unseen.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::clients::Launch;

const PRINT_PYTHON_VERSION: &str =
    "import importlib.metadata, sys; print(importlib.metadata.version(sys.argv[1]))";

/// The runners' flags that take no value. After any other, the next word may not be the package.
const SWITCHES: [&str; 4] = ["-y", "--yes", "-q", "--quiet"];

/// Whether the launch runs a registry's package without naming an exact version.
pub fn is_unpinned(launch: &Launch) -> bool {
    UnpinnedPackage::find(launch).is_some()
}

/// Writes today's version into the launch, and returns the package with that version. Returns
/// `None` if the runner's tools cannot say which it is.
pub fn pin(launch: &mut Launch) -> Option<String> {
    let package = UnpinnedPackage::find(launch)?;
    let pinned = format!("{}@{}", package.name, package.look_up_version()?);

    let position = package.position;
    launch.args[position] = pinned.clone();
    Some(pinned)
}

enum Runner {
    Npx,
    Uvx,
}

struct UnpinnedPackage<'a> {
    runner: Runner,
    runner_path: &'a Path,
    name: &'a str,
    /// Its position among the launch's arguments.
    position: usize,
}

impl<'a> UnpinnedPackage<'a> {
    fn find(launch: &'a Launch) -> Option<Self> {
        let runner_path = Path::new(launch.command.as_ref()?);
        let runner = match runner_path.file_stem()?.to_str()? {
            "npx" => Runner::Npx,
            "uvx" => Runner::Uvx,
            _ => return None,
        };

        let is_switch = |word: &String| SWITCHES.contains(&word.as_str());
        let position = launch.args.iter().position(|word| !is_switch(word))?;
        let word = &launch.args[position];

        let name = word.strip_suffix("@latest").unwrap_or(word);
        if !is_package_name(name) {
            return None;
        }

        Some(Self {
            runner,
            runner_path,
            name,
            position,
        })
    }

    /// Asks the runner's own tools, so that the user's registry settings apply.
    fn look_up_version(&self) -> Option<String> {
        let output = self.version_command().stdin(Stdio::null()).output().ok()?;
        if !output.status.success() {
            return None;
        }

        let version = str::from_utf8(&output.stdout).ok()?.trim();
        if version.is_empty() || !is_alphanumeric_or(version, ".-+!") {
            return None;
        }
        Some(version.to_owned())
    }

    fn version_command(&self) -> Command {
        match self.runner {
            Runner::Npx => {
                let mut npm = Command::new(self.runner_path.with_file_name("npm"));
                npm.args(["view", "--fetch-retries=0", "--fetch-timeout=20000"]);
                npm.args([self.name, "version"]);
                npm
            }
            Runner::Uvx => {
                let mut uvx = Command::new(self.runner_path);
                uvx.args(["--from", self.name]);
                uvx.args(["python", "-c", PRINT_PYTHON_VERSION, self.name]);
                uvx
            }
        }
    }
}

/// Whether the word names a package in a registry, and not a version, a file or an address.
fn is_package_name(word: &str) -> bool {
    if word.ends_with(".tgz") || word.ends_with(".whl") {
        return false;
    }

    let unscoped = match word.split_once('/') {
        Some((scope, name)) if scope.starts_with('@') => name,
        _ => word,
    };
    let starts_well = unscoped.starts_with(|first: char| first.is_ascii_alphanumeric());

    starts_well && is_alphanumeric_or(unscoped, "-_.")
}

fn is_alphanumeric_or(text: &str, others: &str) -> bool {
    text.chars()
        .all(|character| character.is_ascii_alphanumeric() || others.contains(character))
}
