//! Proposing how clients work inside a project: the mode, the registries, and their allow rules.

use byleave_adapters::allowed_by_user;
use byleave_auth::SignedIn;
use byleave_gate::maps;
use byleave_policy::{BUILTIN, Level, Map, Source, Work};

use super::hooks::Survey;
use super::work_table::WorkChange;
use super::{Options, command, mapping};
use crate::error::Result;
use crate::{Setup, draft, files};

/// A file that shows a toolchain in use, and the hosts from which that toolchain downloads.
const REGISTRIES: [(&str, &[&str]); 6] = [
    ("Cargo.toml", &["index.crates.io", "static.crates.io"]),
    ("go.mod", &["proxy.golang.org", "sum.golang.org"]),
    ("package.json", &["registry.npmjs.org"]),
    ("pyproject.toml", &["pypi.org", "files.pythonhosted.org"]),
    ("requirements.txt", &["pypi.org", "files.pythonhosted.org"]),
    ("yarn.lock", &["registry.yarnpkg.com"]),
];

/// Whether the person has a map, applied or not. Its mode is then theirs to change.
pub fn has_map(setup: &Setup) -> Result<bool> {
    Ok(mapping::user_map(setup).exists() || mapping::load_applied(setup)?.is_some())
}

/// Writes the mode and what goes with it into the user's map, and has that reviewed. Returns
/// whether a map is in force afterwards, with the mode that the person named if they did.
pub fn offer(setup: &Setup, options: &Options, admin: &SignedIn, survey: &Survey) -> Result<bool> {
    let existing = Map::load(&maps::read_files(setup.dirs)?, setup.dirs)?;
    let current = existing.server(BUILTIN).map(|builtin| builtin.work());
    let current = current.filter(|_| survey.had_map);

    let path = mapping::user_map(setup);
    let before = files::read(&path)?;
    let text = before.as_deref().unwrap_or(draft::starter());

    let mut change = WorkChange {
        work: choose_mode(setup, options, current)?,
        ..WorkChange::default()
    };
    if change.work == Some(Work::Contained) {
        change.reach = offer_registries(setup)?;
    }
    change.allow = offer_allow_rules(setup, survey, text)?;

    let changed = change.apply_to(text, &path)?;
    if changed == text && mapping::load_applied(setup)?.is_some() {
        return Ok(true);
    }
    if mapping::replace_and_apply(setup, admin, &changed, 0)? {
        return Ok(true);
    }

    // The hook is still of use under the map that was in force.
    Ok(options.work.is_none() && mapping::load_applied(setup)?.is_some())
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

    if current.is_some() && !setup.console.is_interactive() {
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
fn offer_registries(setup: &Setup) -> Result<Vec<String>> {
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
        "\nThis project's tools download from {}. A contained program can send what it likes to a \
         host in `reach`, from any project. Any other host asks when it is first used.",
        hosts.join(", ")
    ))?;

    if !setup.console.is_interactive() || !setup.confirm("Add them to `reach`?")? {
        hosts.clear();
    }
    Ok(hosts)
}

/// The allow rules to copy from the clients that are getting the hook.
fn offer_allow_rules(setup: &Setup, survey: &Survey, map_text: &str) -> Result<Vec<String>> {
    let mut agreed = Vec::new();

    for file in &survey.without_hook {
        let Some(adapter) = file.client.adapter() else {
            continue;
        };

        let mut rules = allowed_by_user(adapter, &setup.dirs.home);
        rules.retain(|rule| can_be_copied(setup, rule) && !agreed.contains(rule));
        rules = WorkChange::lacking(map_text, rules);
        if rules.is_empty() {
            continue;
        }

        setup.say(format!(
            "\nYour settings for {} allow:",
            file.client.agent()
        ))?;
        for rule in &rules {
            setup.say(format!("  {rule}"))?;
        }
        if setup.confirm("Allow these in the map too, for every client and project?")? {
            agreed.extend(rules);
        }
    }

    Ok(agreed)
}

/// A client skips a malformed rule, while a map with one does not load.
fn can_be_copied(setup: &Setup, rule: &str) -> bool {
    let is_exemption = rule.contains("byleave") && rule.contains(" exec");

    let trial = Source {
        level: Level::User,
        path: mapping::user_map(setup),
        text: format!("permissions.allow = [{}]", toml::Value::from(rule)),
        includes: Default::default(),
    };
    !is_exemption && Map::load(&[trial], setup.dirs).is_ok()
}
