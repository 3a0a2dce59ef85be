//! Proposing how clients work inside a project: the mode, the registries, and their allow rules.

use byleave_adapters::allowed_by_user;
use byleave_policy::{BUILTIN, Work};

use super::work_table::WorkChange;
use super::{Init, Options, command, tables};
use crate::Setup;
use crate::error::Result;

/// A file that shows a toolchain in use, and the hosts from which that toolchain downloads.
const REGISTRIES: [(&str, &[&str]); 6] = [
    ("Cargo.toml", &["index.crates.io", "static.crates.io"]),
    ("go.mod", &["proxy.golang.org", "sum.golang.org"]),
    ("package.json", &["registry.npmjs.org"]),
    ("pyproject.toml", &["pypi.org", "files.pythonhosted.org"]),
    ("requirements.txt", &["pypi.org", "files.pythonhosted.org"]),
    ("yarn.lock", &["registry.yarnpkg.com"]),
];

/// What `init` proposes to add to the user's map. It says why, and asks before it proposes to change
/// the mode of a map that the person already had.
pub fn propose(init: &Init) -> Result<WorkChange> {
    let map_files = &init.map_files;
    let current = map_files.map.server(BUILTIN).map(|builtin| builtin.work());
    let current = current.filter(|_| map_files.person_has_map());

    let mut change = WorkChange {
        work: choose_mode(init.setup, init.options, current)?,
        allow: clients_allow_rules(init),
        ..WorkChange::default()
    };
    if change.work == Some(Work::Contained) {
        change.reach = propose_registries(init.setup)?;
    }

    Ok(change)
}

/// The mode to write, if any. `current` is that of the map which the person already had.
fn choose_mode(setup: &Setup, options: &Options, current: Option<Work>) -> Result<Option<Work>> {
    if let Some(named) = options.work {
        setup.say(format!("\n{}", describe(named)))?;
        return Ok(Some(named));
    }

    let obstacle = obstacle_to_containing(setup, options)?;
    let proposed = match obstacle {
        None => Work::Contained,
        Some(_) => Work::Client,
    };

    if let Some(current) = current {
        setup.say(format!("\nYour map stays as it is. {}", describe(current)))?;
        if current == proposed || current == Work::Contained {
            return Ok(None);
        }
    }

    match obstacle {
        None => setup.say("\nThis machine can hold shell lines in a sandbox.")?,
        Some(why) => setup.say(format!("\nShell lines cannot be contained here: {why}"))?,
    }
    setup.say(describe(proposed))?;

    if current.is_none() {
        return Ok(Some(proposed));
    }
    if !setup.console.is_interactive() {
        setup.say(format!("`byleave init --work {proposed}` changes to that."))?;
        return Ok(None);
    }

    let is_agreed = setup.confirm(format!("Use work = \"{proposed}\"?"))?;
    Ok(is_agreed.then_some(proposed))
}

/// Why `contained` should not be proposed, and what to do about it.
fn obstacle_to_containing(setup: &Setup, options: &Options) -> Result<Option<String>> {
    let advice = "where a contained command could replace it. Install byleave for your user, and \
                  run this again.";

    if command::is_from_package_runner()? {
        let why = format!("a package runner looks for byleave in the project first, {advice}");
        return Ok(Some(why));
    }

    let project = &setup.dirs.cwd;
    if command::own_path()?.starts_with(project) && !setup.dirs.home.starts_with(project) {
        return Ok(Some(format!("byleave is inside this project, {advice}")));
    }

    Ok((options.probe_sandbox)().err())
}

fn describe(work: Work) -> String {
    let meaning = match work {
        Work::Ask => "reads in the project run, and the rest asks until a rule allows it",
        Work::Contained => {
            "edits in the project run unasked, shell lines run unasked inside that sandbox, and \
             `byleave undo` takes both back"
        }
        Work::Client => {
            "deny and ask rules hold, calls are logged, and `byleave undo` takes edits back. The \
             rest is left to the client's own prompts and sandbox"
        }
    };

    format!("With work = \"{work}\", {meaning}.")
}

/// The hosts to add to `reach`. They are a way out for data, so `--yes` does not agree to them.
fn propose_registries(setup: &Setup) -> Result<Vec<String>> {
    let mut hosts = Vec::new();
    for (file, registry) in REGISTRIES {
        if setup.dirs.cwd.join(file).exists() {
            hosts.extend(registry.iter().map(|host| host.to_string()));
        }
    }
    hosts.sort();
    hosts.dedup();

    if hosts.is_empty() {
        return Ok(hosts);
    }
    setup.say(format!(
        "This project's tools download from {}. A contained program can send what it likes to a \
         host in `reach`, from any project. Any other host asks when it is first used.",
        hosts.join(", ")
    ))?;

    if !setup.console.is_interactive() {
        hosts.clear();
    }
    Ok(hosts)
}

/// The allow rules that can be copied from the clients that lack the hook.
fn clients_allow_rules(init: &Init) -> Vec<String> {
    let setup = init.setup;
    let without_hook = init.survey.without_hook.iter();

    let mut rules = Vec::new();
    for adapter in without_hook.filter_map(|file| file.client.adapter()) {
        rules.extend(allowed_by_user(adapter, &setup.dirs.home));
    }
    rules.retain(|rule| can_be_copied(setup, rule));

    WorkChange::lacking(init.map_files.user_text().unwrap_or_default(), rules)
}

/// A client skips a malformed rule, while a map with one does not load.
fn can_be_copied(setup: &Setup, rule: &str) -> bool {
    let is_exemption = rule.contains("byleave") && rule.contains(" exec");
    let trial = format!("permissions.allow = [{}]", toml::Value::from(rule));

    !is_exemption && tables::map_of(setup.dirs, trial).is_ok()
}
