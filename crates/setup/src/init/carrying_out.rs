//! Making the changes of a plan.
//!
//! Clients' files come last, and an entry is changed only once `byleave run` has served it. So a
//! failure on the way leaves every client working.

use std::collections::HashSet;

use super::naming::{self, Takeover};
use super::plan::Plan;
use super::{Init, InitReport, reading, routing};
use crate::error::{Result, SetupError};
use crate::{Inspection, files};

pub fn carry_out(init: &Init, plan: &Plan, report: &mut InitReport) -> Result<()> {
    put_map_in_force(init, plan)?;
    report.is_map_applied = true;

    for change in &plan.agents {
        change.make(init)?;
    }

    let served = check_through_byleave(init, plan, report)?;
    for same_file in routing::by_file(&served) {
        route_file(init, plan, same_file, report)?;
    }

    install_hooks(init, plan, report);
    Ok(())
}

fn put_map_in_force(init: &Init, plan: &Plan) -> Result<()> {
    let Init { setup, admin, .. } = init;
    let path = &init.map_files.user_path;

    let before = init.map_files.user_text();
    if files::read(path)?.as_deref() != before {
        return Err(SetupError::MapEditedMeanwhile(path.clone()));
    }

    for (name, value) in &plan.secrets {
        setup.vault().set(admin, name, value)?;
    }

    files::replace(path, Some(&plan.map_text))?;
    if let Err(error) = plan.map_change.save(&plan.servers.pins, admin) {
        files::replace(path, before)?;
        return Err(error);
    }

    let new_servers = plan.servers.drafted.iter().map(|drafted| &drafted.server);
    for server in new_servers.clone() {
        reading::forget_for_login(setup, &server.name)?;
    }
    naming::remember(setup, new_servers)
}

/// Starts `byleave run` for each entry as its client will. Returns the entries that it serves.
fn check_through_byleave<'a>(
    init: &Init,
    plan: &Plan<'a>,
    report: &mut InitReport,
) -> Result<Vec<Takeover<'a>>> {
    let Init { setup, admin, .. } = init;

    let mut runs = Vec::new();
    for takeover in &plan.takeovers {
        runs.push(routing::as_client_starts_it(init, takeover)?);
    }
    let inspections = setup.checks.inspect(None, &runs, admin.name())?;

    let mut served = Vec::new();
    for (takeover, inspection) in plan.takeovers.iter().zip(inspections) {
        match served_tools(plan, takeover, inspection) {
            Ok(count) => {
                report.checked(takeover, count);
                served.push(takeover.clone());
            }
            Err(why) => report.routing_failed(setup, std::slice::from_ref(takeover), &why),
        }
    }
    Ok(served)
}

fn served_tools(
    plan: &Plan,
    takeover: &Takeover,
    inspection: Inspection,
) -> std::result::Result<usize, String> {
    let catalog = inspection.map_err(|why| format!("`byleave run` does not serve it: {why}"))?;

    // byleave lists tools of its own as well.
    let rows = plan.policy.table_of(&takeover.server);
    let listed = catalog.tools.iter().filter_map(|tool| tool.get_str("name"));
    let listed: HashSet<_> = listed.collect();
    let count = rows
        .iter()
        .filter(|row| listed.contains(row.tool.as_str()))
        .count();

    // A tool that changes data may lack its grant by the person's choice.
    let has_reads = rows.iter().any(|row| !row.hidden && !row.changes_data);
    if has_reads && count == 0 {
        return Err("`byleave run` lists none of its tools: see the map's roles".to_owned());
    }

    Ok(count)
}

fn route_file(
    init: &Init,
    plan: &Plan,
    same_file: &[Takeover],
    report: &mut InitReport,
) -> Result<()> {
    let setup = init.setup;

    if let Err(error) = routing::route(init, same_file, plan.prompts)?.make(setup) {
        report.routing_failed(setup, same_file, &error);
        return Ok(());
    }
    report.routed(same_file);

    for change in routing::allow_rules(init, same_file, plan.prompts) {
        if let Err(error) = change.make(setup) {
            setup.warn(format!("Claude Code will ask as well as byleave: {error}"));
        }
    }
    Ok(())
}

/// One client's failure does not stop the others.
fn install_hooks(init: &Init, plan: &Plan, report: &mut InitReport) {
    let setup = init.setup;

    for change in &plan.hooks {
        match change.make(setup) {
            Ok(()) => report.hooked(&change.file),
            Err(error) => report.hook_failed(setup, &change.file, &error),
        }
    }

    for change in &plan.exemptions {
        match change.make(setup) {
            Ok(()) => report.any_exempted = true,
            Err(error) => {
                let agent = change.file.client.agent();
                report.fail(setup, format!("{agent} may stop contained lines: {error}"));
            }
        }
    }
}
