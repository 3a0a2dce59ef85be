//! The first question: showing every launch, and asking whether to start them.

use super::naming::NewServer;
use super::{tables, versions};
use crate::apply::launches::{self, Variables};
use crate::error::Result;
use crate::{Answer, Setup};

const PINNING: &str =
    "npx and uvx packages are pinned to today's versions, so that they cannot change unseen.";

/// Shows the launches of the new servers, and `from_map`, which are those of the map's files that
/// would run too. Returns the new servers that may be started, or `None` if nothing may be.
pub fn agree_to_start(
    setup: &Setup,
    mut servers: Vec<NewServer>,
    from_map: &[String],
) -> Result<Option<Vec<NewServer>>> {
    if servers.is_empty() && from_map.is_empty() {
        return Ok(Some(servers));
    }

    setup.say("\nTo read their tools, byleave will start these, at first as your clients do:")?;
    for server in &servers {
        let unconfined = tables::unconfined_server(setup.dirs, &server.name, &server.launch)?;
        setup.say(launches::describe_connection(
            &unconfined,
            Variables::OneLine,
        ))?;
    }
    for launch in from_map {
        setup.say(format!("From your map's files, {launch}"))?;
    }

    if any_unpinned(&servers) {
        setup.say(PINNING)?;
    }
    if setup.console.is_interactive() {
        setup.say("Type c to choose among them.")?;
    }

    let mut should_pin = true;
    match setup.confirm_or_key("Start them?", "c")? {
        Answer::Yes => {}
        Answer::No => return Ok(None),
        Answer::Key(_) => {
            if !from_map.is_empty() && !setup.confirm("Start those from your map's files?")? {
                return Ok(None);
            }
            servers = choose(setup, servers)?;
            should_pin = any_unpinned(&servers) && setup.confirm("Pin the packages' versions?")?;
        }
    }

    setup.console.note("Starting…");
    if should_pin {
        pin_versions(setup, &mut servers)?;
    }
    Ok(Some(servers))
}

fn choose(setup: &Setup, servers: Vec<NewServer>) -> Result<Vec<NewServer>> {
    let mut chosen = Vec::new();

    for server in servers {
        if setup.confirm(format!("Start {}?", server.name))? {
            chosen.push(server);
        }
    }
    Ok(chosen)
}

fn any_unpinned(servers: &[NewServer]) -> bool {
    servers
        .iter()
        .any(|server| versions::is_unpinned(&server.launch))
}

fn pin_versions(setup: &Setup, servers: &mut [NewServer]) -> Result<()> {
    let mut pinned = Vec::new();

    for NewServer { name, launch, .. } in servers {
        if !versions::is_unpinned(launch) {
            continue;
        }

        match versions::pin(launch) {
            Some(package) => pinned.push(format!("{name} is pinned to {package}")),
            None => setup.warn(format!(
                "the version of {name} could not be looked up, so it is not pinned"
            )),
        }
    }

    if pinned.is_empty() {
        return Ok(());
    }
    setup.say(format!("{}.", pinned.join("; ")))
}
