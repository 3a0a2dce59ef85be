//! The second question: showing the plan in short, with its details a keypress away.

use byleave_auth::agents;

use super::choices::Choices;
use super::plan::{Offer, Plan};
use super::servers::Servers;
use super::{Init, InitReport, diffs, exemptions, hooks, routing, summary, work};
use crate::Answer;
use crate::apply::MapChange;
use crate::clients::Prompts;
use crate::error::Result;

const QUESTION: &str = "Make these changes?";

const KEYS: &str = "\nType t for the tools' definitions, p for every permission, m for the map, \
                    d for the diffs, or c to choose.";

/// Returns `None` if there is nothing to change, or the person will not have it.
pub fn agree_on_plan<'a>(
    init: &Init<'a>,
    servers: &'a Servers<'a>,
    report: &mut InitReport,
) -> Result<Option<Plan<'a>>> {
    let setup = init.setup;
    let mut offer = what_can_change(init, servers, report)?;
    let mut choices = Choices::default();

    let mut plan = Plan::new(init, &offer, &mut choices)?;
    summary::show_servers(init, &plan)?;

    // The proposal explains itself, and reads best after the servers.
    if init.survey.has_offer {
        offer.work = work::propose(init)?;
        plan = Plan::new(init, &offer, &mut choices)?;
    }
    if plan.is_empty() {
        return Ok(None);
    }

    show_other_edits(init, &plan)?;
    plan.map_change.show_warnings(plan.policy.map())?;
    for exemption in &plan.exemptions {
        exemptions::warn_if_path_needs_quotes(setup, exemption)?;
    }

    if !setup.console.is_interactive() {
        // Nobody is there to press a key.
        show_permissions(init, &mut plan)?;
        show_definitions(&plan)?;
        show_diffs(init, &plan)?;
    }
    summary::show_changes(init, &plan)?;

    loop {
        if setup.console.is_interactive() {
            setup.say(KEYS)?;
        }

        match setup.confirm_or_key(QUESTION, "tpmdc")? {
            Answer::Yes => return Ok(Some(plan)),
            Answer::No => return Ok(None),
            Answer::Key('t') => show_definitions(&plan)?,
            Answer::Key('p') => show_permissions(init, &mut plan)?,
            Answer::Key('m') => show_map(init, &plan)?,
            Answer::Key('d') => show_diffs(init, &plan)?,
            Answer::Key(_) => {
                choices.ask(setup)?;
                plan = Plan::new(init, &offer, &mut choices)?;
                if plan.is_empty() {
                    return Ok(None);
                }

                summary::show_servers(init, &plan)?;
                summary::show_changes(init, &plan)?;
            }
        }
    }
}

/// Tries each change on its file. One file's fault does not stop the others.
fn what_can_change<'a>(
    init: &Init,
    servers: &'a Servers<'a>,
    report: &mut InitReport,
) -> Result<Offer<'a>> {
    let mut offer = Offer {
        servers,
        takeovers: Vec::new(),
        hook_files: Vec::new(),
        work: Default::default(),
    };

    for same_file in routing::by_file(&servers.takeovers) {
        match routing::route(init, same_file, Prompts::LeftToByleave)?.check() {
            Ok(()) => offer.takeovers.extend_from_slice(same_file),
            Err(error) => report.routing_failed(init.setup, same_file, &error),
        }
    }

    let without_hook = init.survey.without_hook.iter();
    for file in without_hook.filter(|_| init.survey.has_offer) {
        match hooks::installation(init.setup, file, false)?.check() {
            Ok(()) => offer.hook_files.push(file.clone()),
            Err(error) => report.hook_failed(init.setup, file, &error),
        }
    }

    Ok(offer)
}

/// What `init` did not draft is shown in full, since the summary says nothing of it.
fn show_other_edits(init: &Init, plan: &Plan) -> Result<()> {
    let Init {
        setup, map_files, ..
    } = init;
    let pins = &plan.servers.pins;

    let pins_before = map_files.applied.iter().flat_map(|applied| &applied.pins);
    let mut changed = pins_before.filter(|(name, before)| pins.get(*name) != Some(before));
    if !map_files.has_unapplied_edits() && changed.next().is_none() {
        return Ok(());
    }

    setup.say("\nYour map's files or servers differ from what is in force. This goes in too:")?;
    let mut change = MapChange::new(setup, map_files.sources.clone())?;
    let policy = change.proposed_policy(pins)?;

    change.show_effects(&policy)?;
    change.show_definitions(&policy, pins)
}

fn show_definitions(plan: &Plan) -> Result<()> {
    let pins = &plan.servers.pins;

    plan.map_change.show_definitions(&plan.policy, pins)
}

fn show_permissions(init: &Init, plan: &mut Plan) -> Result<()> {
    let setup = init.setup;
    plan.map_change.show_effects(&plan.policy)?;

    for drafted in &plan.servers.drafted {
        for note in &drafted.draft.notes {
            setup.say(format!("{}: {note}", drafted.server.name))?;
        }
    }

    if plan.agents.iter().any(|change| change.is_new) {
        setup.say("\nBefore you pair a client, ask yourself:")?;
        for question in agents::BEFORE_PAIRING {
            setup.say(format!("  {question}"))?;
        }
    }
    Ok(())
}

fn show_map(init: &Init, plan: &Plan) -> Result<()> {
    let map_files = &init.map_files;
    let before = map_files.user_text().unwrap_or_default();

    diffs::show(init, &map_files.user_path, before, &plan.map_text)
}

fn show_diffs(init: &Init, plan: &Plan) -> Result<()> {
    let routing = plan.routing_changes(init)?;
    let changes = routing.iter().chain(&plan.hooks).chain(&plan.exemptions);

    diffs::show_changes(init, &changes.collect::<Vec<_>>())
}
