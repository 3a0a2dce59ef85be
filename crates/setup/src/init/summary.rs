//! A plan in a few lines. What it says of verdicts and sandboxes comes from the judge and from this
//! machine.

use std::collections::BTreeSet;

use byleave_policy::review::counted;
use byleave_policy::{Connection, Policy, Server};
use byleave_wire::{Catalog, reveal_line};

use super::Init;
use super::drafting::DraftedServer;
use super::file_change::{Edit, FileChange};
use super::pairing::AgentChange;
use super::plan::Plan;
use crate::apply::launches::{describe_sandbox, field};
use crate::clients::Prompts;
use crate::error::Result;

/// How many of the copied allow rules are named. A person may have hundreds.
const NAMED_RULES: usize = 5;

const GUESSES_ASK: &str = "A guessed row asks every time, until you take `drafted = true` off it and run `byleave apply`.";

/// Says of each server that is to be routed what it offers, and how it is confined.
pub fn show_servers(init: &Init, plan: &Plan) -> Result<()> {
    let setup = init.setup;
    let names: BTreeSet<_> = plan.takeovers.iter().map(|each| &each.server).collect();

    let mut lines = Vec::new();
    let mut gaps = BTreeSet::new();
    for server in names
        .iter()
        .filter_map(|name| plan.policy.map().server(name))
    {
        let drafted = plan.servers.draft_of(&server.name);
        let mut text = describe_offer(plan, server, drafted);

        if let Connection::Command { env, .. } = &server.connection {
            let confinement = setup.checks.confinement(server);
            text += &field("sandbox", &describe_sandbox(confinement.as_ref()));
            gaps.extend(confinement.into_iter().flat_map(|each| each.gaps));

            let is_added =
                |name| drafted.is_some_and(|new| !new.server.launch.env.contains_key(name));
            for (name, value) in env.iter().filter(|(name, _)| is_added(*name)) {
                text += &field("adds", &format!("{name}={value}"));
            }
        }
        lines.push(text);
    }

    let mut drafted = plan.servers.drafted.iter();
    if drafted.any(|drafted| !drafted.guessed_rows().is_empty()) {
        lines.push(GUESSES_ASK.to_owned());
    }
    if !gaps.is_empty() {
        lines.push("The gaps on this machine:".to_owned());
        lines.extend(gaps.iter().map(|gap| format!("  {gap}")));
    }
    if lines.is_empty() {
        return Ok(());
    }
    setup.say(format!("\n{}", lines.join("\n")))
}

fn describe_offer(plan: &Plan, server: &Server, drafted: Option<&DraftedServer>) -> String {
    let name = &server.name;
    let none = Catalog::default();
    let catalog = plan.servers.pins.get(name).unwrap_or(&none);

    let source = match drafted {
        Some(drafted) if drafted.draft.is_from_ready_map => "a ready map (model-labelled)",
        Some(_) => "guessed rows",
        None => "the rows that your map has",
    };
    let tools = counted(catalog.tools.len(), "tool");
    let mut parts = vec![format!("{name}: {tools}, with {source}")];
    parts.extend(count_verdicts(&plan.policy, name));

    for (kind, is_exposed) in [
        ("prompts", server.exposes_prompts()),
        ("resources", server.exposes_resources()),
    ] {
        if catalog.capabilities.get(kind).is_some() {
            let fate = if is_exposed { "kept" } else { "hidden" };
            parts.push(format!("its {kind} are {fate}"));
        }
    }

    parts.join("; ")
}

/// How many tools have each verdict, for a call within its scope that no rule's pattern matches.
fn count_verdicts(policy: &Policy, server: &str) -> Vec<String> {
    let rows = policy.table_of(server);

    let mut counts = Vec::new();
    for verdict in ["allow", "ask", "deny"] {
        let count = rows
            .iter()
            .filter(|row| row.mode.starts_with(verdict))
            .count();
        if count > 0 {
            counts.push(format!("{verdict} {count}"));
        }
    }
    counts
}

/// Lists the changes, one to a line.
pub fn show_changes(init: &Init, plan: &Plan) -> Result<()> {
    let map = init.map_files.user_path.display();
    let mut lines = vec![format!("put the map {map} in force")];

    if !plan.secrets.is_empty() {
        let secrets = counted(plan.secrets.len(), "secret");
        lines.push(format!(
            "move {secrets} from your clients' files into its encrypted store"
        ));
    }
    lines.extend(plan.agents.iter().map(describe_pairing));
    lines.extend(plan.routing_changes(init)?.iter().map(describe_routing));
    if plan.prompts == Prompts::LeftToByleave {
        lines.push("tell the clients that can to leave the asking about them to byleave".into());
    }
    lines.extend(describe_built_in_tools(plan));

    init.setup.say("\nbyleave will:")?;
    for line in lines {
        init.setup.say(format!("  {}", reveal_line(&line)))?;
    }
    Ok(())
}

fn describe_pairing(change: &AgentChange) -> String {
    let mut rights = Vec::new();
    if !change.servers.is_empty() {
        rights.push(format!("read {}", change.servers.join(", ")));
    }
    if !change.grants.is_empty() {
        let grants: Vec<_> = change.grants.iter().map(ToString::to_string).collect();
        rights.push(format!("use {} as the map allows", grants.join(", ")));
    }

    let (agent, rights) = (change.agent, rights.join(", and "));
    if change.is_new {
        format!("pair {agent} as an agent that may {rights}")
    } else {
        format!("let {agent} {rights}")
    }
}

fn describe_routing(change: &FileChange) -> String {
    let path = change.file.path.display();
    let Edit::Route(routes) = &change.edit else {
        return format!("allow them in {path}");
    };

    let servers = counted(routes.len(), "server");
    let caution = match change.file.project {
        Some(_) => ". If others share that file, do not commit the change",
        None => "",
    };
    format!("point {servers} in {path} at `byleave run`{caution}")
}

fn describe_built_in_tools(plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();

    for FileChange { file, .. } in &plan.hooks {
        let (agent, path) = (file.client.agent(), file.path.display());
        lines.push(format!(
            "govern the shell, file and web tools of {agent}, by a hook in {path}"
        ));
    }
    for FileChange { file, .. } in &plan.exemptions {
        let (agent, path) = (file.client.agent(), file.path.display());
        lines.push(format!(
            "let `byleave exec` past the sandbox and prompts of {agent}, in {path}"
        ));
    }

    let work = &plan.work;
    if let Some(mode) = work.work {
        lines.push(format!("set work = \"{mode}\""));
    }
    if !work.reach.is_empty() {
        lines.push(format!("add {} to `reach`", work.reach.join(", ")));
    }
    if !work.allow.is_empty() {
        let rules = counted(work.allow.len(), "allow rule");
        let named = work.allow[..work.allow.len().min(NAMED_RULES)].join(", ");
        let more = if work.allow.len() > NAMED_RULES {
            ", …"
        } else {
            ""
        };

        lines.push(format!(
            "copy {rules} from your clients, for every client and project: {named}{more}"
        ));
    }

    lines
}
