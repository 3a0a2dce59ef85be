//! Deciding whether a local server can work in the sandbox.

use std::path::Path;

use super::ExpandedLaunch;
use super::ready::Recipe;

/// These hand the work to a daemon, a desktop or another machine. They do so through sockets and
/// keys that the sandbox withholds.
const UNCONFINABLE: [&str; 10] = [
    "--extension",
    "docker",
    "docker-compose",
    "flatpak",
    "kubectl",
    "mcp-remote",
    "nerdctl",
    "podman",
    "sail",
    "ssh",
];

/// A clause that says why the server cannot work in the sandbox, if it cannot.
pub(super) fn obstacle(launch: &ExpandedLaunch, recipe: &Recipe) -> Option<String> {
    if let Some(word) = unconfinable_word(launch) {
        return Some(format!("`{word}` cannot work there"));
    }

    let mut values = launch.settings().into_iter().map(|setting| setting.value);
    if values.any(|value| value.starts_with("mongodb+srv://")) {
        return Some("a `mongodb+srv` address needs DNS records that it does not give".to_owned());
    }

    let unconfined = recipe.unconfined.as_ref()?;
    let is_avoided = launch.args.iter().any(|word| {
        let (option, value) = word.split_once('=').unwrap_or((word, ""));
        value != "false" && unconfined.unless.iter().any(|listed| listed == option)
    });
    (!is_avoided).then(|| unconfined.because.clone())
}

/// The program, package or flag that keeps the server out of the sandbox, if there is one.
fn unconfinable_word<'a>(launch: &ExpandedLaunch<'a>) -> Option<&'a str> {
    let mut names = Vec::new();

    let stem = Path::new(launch.command?).file_stem();
    if let Some(program) = stem.and_then(|stem| stem.to_str()) {
        names.push(program);
    }
    for word in launch.args {
        names.push(match word.split_once('@') {
            Some((package, _version)) => package,
            None => word,
        });
    }

    names.into_iter().find(|name| UNCONFINABLE.contains(name))
}
