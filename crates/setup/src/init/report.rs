//! What `init` found and changed, and what stays ungoverned.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;

use byleave_policy::review::counted;
use byleave_wire::reveal_line;
use serde::Serialize;

use super::Options;
use super::discovery::{Discovery, FoundServer};
use super::hooks::Survey;
use super::naming::Takeover;
use crate::Setup;
use crate::clients::bundled::BundledServer;
use crate::clients::{ConfigFile, ServerEntry, skipped_hooks};
use crate::error::Result;

const BUILT_IN_TOOLS: &str = "built-in tools";

const WHAT_IS_NEXT: &str = "
Restart your clients. `byleave inbox` answers requests, and `byleave log` shows every call.
`byleave map` prints what each tool may do, and `byleave init --undo` goes back.";

/// What `init` found and changed.
#[derive(Default, Serialize)]
pub struct InitReport {
    /// Whether something was set up, or already had been, and nothing failed.
    #[serde(skip)]
    pub succeeded: bool,
    found: usize,
    already_routed: usize,
    routed: Vec<RoutedServer>,
    hooked: Vec<HookedClient>,
    ungoverned: Vec<Ungoverned>,
    /// For each agent, how many tools of each server `byleave run` has served it.
    #[serde(skip)]
    checks: BTreeMap<&'static str, BTreeMap<String, usize>>,
    #[serde(skip)]
    pub(super) is_map_applied: bool,
    #[serde(skip)]
    pub(super) any_exempted: bool,
    #[serde(skip)]
    any_failed: bool,
}

/// An entry of a client's file that now goes through byleave.
#[derive(Serialize)]
struct RoutedServer {
    file: PathBuf,
    agent: &'static str,
    /// Its name in the client's file.
    name: String,
    /// Its name in the map.
    server: String,
}

/// A client's file that now runs `byleave hook`.
#[derive(Serialize)]
struct HookedClient {
    file: PathBuf,
    agent: &'static str,
}

/// A server, or a client's built-in tools, whose calls do not pass through byleave.
#[derive(Clone, Serialize)]
pub struct Ungoverned {
    file: PathBuf,
    agent: &'static str,
    name: String,
    /// It completes "because …".
    reason: String,
}

impl Ungoverned {
    pub fn entry(file: &ConfigFile, entry: &ServerEntry, reason: impl Display) -> Self {
        Self::new(file, &entry.name, reason)
    }

    pub fn unreadable(file: &ConfigFile) -> Self {
        let reason = format!("{} cannot be read", file.path.display());
        Self::new(file, "any server", reason)
    }

    /// Only the first line of the reason is kept. The rest is what a server printed.
    fn new(file: &ConfigFile, name: &str, reason: impl Display) -> Self {
        let reason = reason.to_string();

        Self {
            file: file.path.clone(),
            agent: file.client.agent(),
            name: name.to_owned(),
            reason: reason.lines().next().unwrap_or_default().to_owned(),
        }
    }

    fn is(&self, file: &ConfigFile, name: &str) -> bool {
        self.file == file.path && self.name == name
    }
}

impl From<BundledServer> for Ungoverned {
    fn from(server: BundledServer) -> Self {
        Self {
            file: server.file,
            agent: server.agent,
            name: server.name,
            reason: server.why.to_string(),
        }
    }
}

impl InitReport {
    pub(super) fn new(discovery: &Discovery) -> Self {
        Self {
            found: discovery.servers.len(),
            already_routed: discovery.already_routed,
            ungoverned: discovery.ungoverned.clone(),
            ..Self::default()
        }
    }

    /// Notes an entry that would not work behind byleave.
    pub(super) fn leave(&mut self, found: &FoundServer, reason: impl Display) {
        let left = Ungoverned::entry(&found.file, &found.entry, reason);
        self.ungoverned.push(left);
    }

    pub(super) fn checked(&mut self, takeover: &Takeover, tools: usize) {
        let agent = takeover.found.file.client.agent();
        let of_agent = self.checks.entry(agent).or_default();

        of_agent.insert(takeover.server.clone(), tools);
    }

    pub(super) fn routed(&mut self, takeovers: &[Takeover]) {
        for Takeover { found, server } in takeovers {
            self.routed.push(RoutedServer {
                file: found.file.path.clone(),
                agent: found.file.client.agent(),
                name: found.entry.name.clone(),
                server: server.clone(),
            });
        }
    }

    pub(super) fn hooked(&mut self, file: &ConfigFile) {
        self.hooked.push(HookedClient {
            file: file.path.clone(),
            agent: file.client.agent(),
        });
    }

    pub(super) fn routing_failed(&mut self, setup: &Setup, left: &[Takeover], why: &dyn Display) {
        for Takeover { found, server } in left {
            self.fail(setup, format!("{server} stays as it is: {why}"));
            self.leave(found, why);
        }
    }

    pub(super) fn hook_failed(&mut self, setup: &Setup, file: &ConfigFile, why: &dyn Display) {
        let agent = file.client.agent();
        let failure = format!("the built-in tools of {agent} are not governed: {why}");

        self.fail(setup, failure);
        let left = Ungoverned::new(file, BUILT_IN_TOOLS, why);
        self.ungoverned.push(left);
    }

    /// Reports an error that does not stop the other changes.
    pub(super) fn fail(&mut self, setup: &Setup, failure: String) {
        setup.console.note(&format!("error: {failure}"));
        self.any_failed = true;
    }

    /// Says how it ended, and works out whether that is a success.
    pub(super) fn finish(
        &mut self,
        setup: &Setup,
        options: &Options,
        discovery: &Discovery,
        survey: &Survey,
    ) -> Result<()> {
        self.add_declined_servers(discovery);
        self.add_built_in_tools(options, survey);

        let has_changed = !self.routed.is_empty() || !self.hooked.is_empty() || self.any_exempted;
        if has_changed {
            self.say_what_changed(setup)?;
        } else {
            setup.say("\nNo client's file was changed.")?;
        }
        self.say_what_is_ungoverned(setup)?;
        if has_changed {
            setup.say(WHAT_IS_NEXT)?;
        }

        let had_wanted_hook = options.wants_hooks && !survey.with_hook.is_empty();
        let was_set_up = self.found == 0 && (self.already_routed > 0 || had_wanted_hook);
        let has_succeeded = match options.work {
            Some(_) => self.is_map_applied,
            None => has_changed || was_set_up,
        };
        self.succeeded = has_succeeded && !self.any_failed;
        Ok(())
    }

    /// An entry that was neither routed nor given a reason is one that the person declined.
    fn add_declined_servers(&mut self, discovery: &Discovery) {
        for found in &discovery.servers {
            let (file, name) = (&found.file, &found.entry.name);
            let is_it = |routed: &RoutedServer| routed.file == file.path && routed.name == *name;

            let has_reason = self.ungoverned.iter().any(|left| left.is(file, name));
            if !has_reason && !self.routed.iter().any(is_it) {
                self.leave(found, "you chose to leave it");
            }
        }
    }

    fn add_built_in_tools(&mut self, options: &Options, survey: &Survey) {
        for file in &survey.without_hook {
            let is_hooked = self.hooked.iter().any(|hooked| hooked.file == file.path);
            let mut ungoverned = self.ungoverned.iter();

            if !is_hooked && !ungoverned.any(|left| left.is(file, BUILT_IN_TOOLS)) {
                let reason = "it has no hook. `byleave init --hooks` adds one";
                let left = Ungoverned::new(file, BUILT_IN_TOOLS, reason);
                self.ungoverned.push(left);
            }
        }

        for skipped in skipped_hooks(options.folders) {
            let reason = format!("{}: {}", skipped.why, skipped.remedy);
            let left = Ungoverned::new(&skipped.file, BUILT_IN_TOOLS, reason);
            self.ungoverned.push(left);
        }
    }

    fn say_what_changed(&self, setup: &Setup) -> Result<()> {
        setup.say("")?;

        if self.found > 0 {
            let (routed, found) = (self.routed.len(), self.found);
            setup.say(format!(
                "{routed} of {found} servers now go through byleave."
            ))?;
        }
        for (agent, servers) in &self.checks {
            let served = servers
                .iter()
                .map(|(name, tools)| format!("{name} ({})", counted(*tools, "tool")));
            let served = served.collect::<Vec<_>>().join(", ");

            setup.say(format!("Checked: `byleave run` serves {agent} {served}."))?;
        }

        if !self.hooked.is_empty() {
            let agents: Vec<_> = self.hooked.iter().map(|hooked| hooked.agent).collect();
            setup.say(format!(
                "`byleave hook` is now in the settings of {}.",
                agents.join(" and ")
            ))?;
        }
        Ok(())
    }

    fn say_what_is_ungoverned(&self, setup: &Setup) -> Result<()> {
        if !self.ungoverned.is_empty() {
            setup.say("\nNot governed:")?;
        }

        for left in &self.ungoverned {
            let line = format!("{} ({}), because {}", left.name, left.agent, left.reason);
            setup.say(format!("  {}", reveal_line(&line)))?;
        }
        Ok(())
    }
}
