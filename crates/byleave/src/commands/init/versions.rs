//! Pinning what `npx` and `uvx` fetch, so that a new release cannot change a server unseen.

use std::path::Path;
use std::process::{Command, Stdio};

use byleave_setup::clients::Launch;

const PYTHON_VERSION_OF: &str =
    "import importlib.metadata, sys; print(importlib.metadata.version(sys.argv[1]))";

/// The position among the arguments of a registry package that names no exact version, and its name.
pub fn unpinned(launch: &Launch) -> Option<(usize, &str)> {
    runner(launch)?;
    // After any other flag, the next word may be that flag's value.
    let position = launch
        .args
        .iter()
        .position(|word| !matches!(word.as_str(), "-y" | "--yes" | "-q" | "--quiet"))?;
    let word = &launch.args[position];
    let name = word.strip_suffix("@latest").unwrap_or(word);
    let unscoped = name
        .strip_prefix('@')
        .and_then(|scoped| scoped.split_once('/'))
        .map_or(name, |(_, name)| name);
    let is_name = unscoped.starts_with(|c: char| c.is_ascii_alphanumeric())
        && unscoped
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    (is_name && !name.ends_with(".tgz") && !name.ends_with(".whl")).then_some((position, name))
}

/// Asks the runner's own tools which version it would fetch today. `None` if they cannot say.
pub fn pin(launch: &mut Launch) -> Option<String> {
    let ((position, name), program) = (unpinned(launch)?, Path::new(launch.command.as_ref()?));
    let (program, args) = match runner(launch)? {
        "npx" => (
            program.with_file_name("npm"),
            vec![
                "view",
                "--fetch-retries=0",
                "--fetch-timeout=20000",
                name,
                "version",
            ],
        ),
        _ => (
            program.to_owned(),
            vec!["--from", name, "python", "-c", PYTHON_VERSION_OF, name],
        ),
    };
    let output = Command::new(program)
        .args(args)
        .stdin(Stdio::null())
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    let version = String::from_utf8(output.stdout).ok()?.trim().to_owned();
    let is_version = !version.is_empty()
        && version
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || ".-+!".contains(c));
    launch.args[position] = is_version.then(|| format!("{name}@{version}"))?;
    Some(launch.args[position].clone())
}

fn runner(launch: &Launch) -> Option<&str> {
    Path::new(launch.command.as_ref()?)
        .file_stem()?
        .to_str()
        .filter(|name| matches!(*name, "npx" | "uvx"))
}
