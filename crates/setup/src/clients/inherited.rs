//! The variables that a server takes from the person's shell, without its entry setting them.
//!
//! byleave hands a server only an allowlist of its environment. So these go into the launch, where
//! the person sees them.

use std::collections::BTreeSet;
use std::env;
use std::path::Path;

use byleave_auth::{OWN_VARIABLES, looks_secret};

use super::references::{is_set, is_variable_name};
use super::{Client, Launch};

const CONTAINER_RUNNERS: [&str; 5] = ["container", "docker", "finch", "nerdctl", "podman"];

/// What a program needs to reach the machine or cluster on which it starts the server.
const NEEDED_BY_PROGRAM: [(&str, &str); 3] = [
    ("kubectl", "KUBECONFIG"),
    ("op", "OP_SERVICE_ACCOUNT_TOKEN"),
    ("ssh", "SSH_AUTH_SOCK"),
];

/// Besides credentials, these endings say which account or instance of a service is meant.
const ACCOUNT_ENDINGS: [&str; 8] = [
    "_EMAIL",
    "_HOST",
    "_PROFILE",
    "_REGION",
    "_URI",
    "_URL",
    "_USER",
    "_USERNAME",
];

/// Words of a server's name that name no service of its own, or name the client's.
const GENERAL_WORDS: &str = "ANTHROPIC API BYLEAVE CLAUDE GIT LOCAL MCP NPM PIP SERVER";

impl Launch {
    /// Adds a reference to each variable that the server `name` inherits from this client today.
    pub fn keep_inherited_variables(&mut self, client: Client, name: &str) {
        let Some(command) = &self.command else {
            return;
        };

        // A shell line holds a command line of its own.
        let all_words = [command].into_iter().chain(&self.args);
        let words: Vec<_> = all_words.flat_map(|word| word.split_whitespace()).collect();

        let mut inherited = passed_to_container(&words);
        if client.passes_on_its_environment() {
            let mut if_set = named_in(&words);
            if_set.extend(needed_by_programs(&words));
            if_set.extend(named_after(name));

            inherited.extend(if_set.into_iter().filter(|variable| is_set(variable)));
        }

        for variable in inherited {
            if !self.env.contains_key(&variable) && !OWN_VARIABLES.contains(&variable.as_str()) {
                // The server may well start without it, in a shell that lacks it.
                let reference = format!("${{env:{variable}:-}}");
                self.env.insert(variable.clone(), reference);
                self.variables.insert(variable);
            }
        }
    }
}

/// Each NAME of `docker run -e NAME`, which takes its value from the environment.
fn passed_to_container(words: &[&str]) -> BTreeSet<String> {
    let is_before_runner = |word: &&&str| !CONTAINER_RUNNERS.contains(&program_name(word));
    let from_runner: Vec<_> = words.iter().skip_while(is_before_runner).collect();

    let mut names = BTreeSet::new();
    for pair in from_runner.windows(2) {
        let name = match *pair[0] {
            "-e" | "--env" | "-ie" => Some(*pair[1]),
            word => word.strip_prefix("--env=").or(word.strip_prefix("-e")),
        };

        let name = name.map(|name| name.trim_start_matches('='));
        names.extend(name.filter(|name| is_variable_name(name)).map(String::from));
    }
    names
}

/// Each `$NAME` and `${NAME}` that the client leaves for a shell or for the server to fill in.
fn named_in(words: &[&str]) -> BTreeSet<String> {
    let mut names = BTreeSet::new();

    for after_sign in words.iter().flat_map(|word| word.split('$').skip(1)) {
        let is_end = |character: char| !character.is_ascii_alphanumeric() && character != '_';
        let name = after_sign.trim_start_matches('{').split(is_end).next();

        // byleave gives these their own values inside the sandbox.
        let name = name.filter(|name| !matches!(*name, "" | "HOME" | "PATH" | "PWD" | "TMPDIR"));
        names.extend(name.map(String::from));
    }
    names
}

fn needed_by_programs(words: &[&str]) -> Vec<String> {
    let mut names = Vec::new();

    for (program, variable) in NEEDED_BY_PROGRAM {
        if words.iter().any(|word| program_name(word) == program) {
            names.push(variable.to_owned());
        }
    }
    names
}

/// The credentials and accounts in the environment that start with a word of the server's name, as
/// `GITHUB_TOKEN` does for `github`.
fn named_after(server: &str) -> Vec<String> {
    let server = server.to_ascii_uppercase();
    let mut services: Vec<_> = server.split(['-', '_', ' ', '.', '/']).collect();
    services.retain(|word| word.len() > 2 && !GENERAL_WORDS.split(' ').any(|other| other == *word));

    let mut names = Vec::new();
    for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        let is_of_service = name
            .split_once('_')
            .is_some_and(|(first, _)| services.contains(&first));
        let names_account = ACCOUNT_ENDINGS.iter().any(|ending| name.ends_with(ending));

        if is_of_service && is_variable_name(&name) && (looks_secret(&name) || names_account) {
            names.push(name);
        }
    }
    names
}

fn program_name(word: &str) -> &str {
    let stem = Path::new(word).file_stem().and_then(|stem| stem.to_str());
    stem.unwrap_or_default()
}
