//! `byleave init`: from a working MCP set-up to the same set-up behind a map.
//!
//! [`run`] finds the clients' servers, drafts them into the map, applies it, and then points each
//! client at byleave. Every change is shown first, and [`undo`] takes back those to clients' files.

mod backups;
mod command;
mod discovery;
mod drafting;
mod editor;
mod exemptions;
mod hooks;
mod mapping;
mod routing;
mod secrets;
mod tables;
mod undo;
mod versions;
mod work;
mod work_table;

use std::path::PathBuf;

use byleave_auth::SignedIn;
use byleave_policy::Work;
use serde::Serialize;

use self::discovery::Discovery;
use self::editor::Editor;
use self::hooks::Survey;
pub use self::undo::{UndoReport, undo};
use crate::clients::Folders;
use crate::error::Result;
use crate::{Setup, SetupError};

/// What the person asked `init` to do.
pub struct Options<'a> {
    /// Where clients keep their settings.
    pub folders: &'a Folders,
    /// The clients' files to read. If there are none, the usual places are searched.
    pub named_files: &'a [PathBuf],
    /// Whether the hook for built-in tools was asked for. In a conversation it is offered anyway.
    pub wants_hooks: bool,
    /// The mode that the person named for built-in tools, in place of the one that `init` proposes.
    pub work: Option<Work>,
    /// Tries whether this machine can contain shell lines. The error says why not, and what to do.
    pub probe_sandbox: fn() -> std::result::Result<(), String>,
}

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

/// Sets byleave up. `sign_in` must give an admin, and is called only if there is something to do.
pub fn run<E: From<SetupError>>(
    setup: &Setup,
    options: &Options,
    sign_in: impl FnOnce() -> std::result::Result<SignedIn, E>,
) -> std::result::Result<InitReport, E> {
    let mut init = Init::discover(setup, options)?;

    if init.has_servers() || init.offers_hooks() {
        let admin = sign_in()?;
        init.make_changes(&admin)?;
    }

    Ok(init.finish()?)
}

/// One run of `init`.
struct Init<'a> {
    setup: &'a Setup<'a>,
    options: &'a Options<'a>,
    discovery: Discovery,
    hooks: Survey,
    any_exempted: bool,
    any_hook_failed: bool,
    report: InitReport,
}

impl<'a> Init<'a> {
    /// Reads the clients' files, and says what is in them.
    fn discover(setup: &'a Setup<'a>, options: &'a Options<'a>) -> Result<Self> {
        let discovery = discovery::discover(setup, options)?;

        let hooks = Survey::take(setup, options, &discovery)?;
        for file in &hooks.with_hook {
            let agent = file.client.agent();
            setup.say(format!("{agent} already runs `byleave hook`."))?;
        }

        if discovery.servers.is_empty() {
            setup.say(if discovery.already_routed > 0 {
                "Every server that byleave can take over already goes through it."
            } else {
                "No MCP servers were found. Name a client's file with --from, or write the map by \
                 hand and run `byleave apply`."
            })?;
        }

        let report = InitReport {
            found: discovery.servers.len(),
            already_routed: discovery.already_routed,
            ..InitReport::default()
        };
        Ok(Self {
            setup,
            options,
            discovery,
            hooks,
            any_exempted: false,
            any_hook_failed: false,
            report,
        })
    }

    fn has_servers(&self) -> bool {
        !self.discovery.servers.is_empty()
    }

    fn offers_hooks(&self) -> bool {
        let is_interactive = self.setup.console.is_interactive();
        let may_offer = self.options.wants_hooks || is_interactive;
        let lacks_something = !self.hooks.without_hook.is_empty() || self.hooks.lacks_exemption;

        // Someone who has the hook already may want another mode.
        let has_hook = !self.hooks.with_hook.is_empty();
        let may_offer_mode = self.options.wants_hooks && is_interactive && has_hook;

        (may_offer && lacks_something) || may_offer_mode || self.options.work.is_some()
    }

    fn make_changes(&mut self, admin: &SignedIn) -> Result<()> {
        let setup = self.setup;
        let servers = &self.discovery.servers;
        let editor = Editor::new(setup, servers);

        if self.has_servers() {
            let mapped = mapping::add_servers(setup, admin, servers)?;
            let router = routing::Router {
                setup,
                admin,
                editor: &editor,
                folders: self.options.folders,
            };
            self.report.routed = router.route_clients(servers, &mapped)?;
        }

        if self.offers_hooks() {
            let installed = hooks::offer(setup, self.options, admin, &editor, &self.hooks)?;
            self.any_exempted = installed.any_exempted;
            self.report.hooked = installed.clients;
            self.any_hook_failed = installed.any_failed;
        }

        Ok(())
    }

    fn finish(mut self) -> Result<InitReport> {
        let has_changed =
            !self.report.routed.is_empty() || !self.report.hooked.is_empty() || self.any_exempted;
        if has_changed {
            self.say_what_changed()?;
            self.say_what_is_next()?;
        } else {
            self.setup.say("\nNo client's file was changed.")?;
        }

        let had_wanted_hook = self.options.wants_hooks && !self.hooks.with_hook.is_empty();
        let has_set_mode = self.options.work.is_some();
        let was_set_up = !self.has_servers() && (self.report.already_routed > 0 || had_wanted_hook);
        self.report.succeeded =
            !self.any_hook_failed && (has_changed || was_set_up || has_set_mode);

        Ok(self.report)
    }

    fn say_what_changed(&self) -> Result<()> {
        let setup = self.setup;
        setup.say("")?;

        let found = self.report.found;
        let routed = self.report.routed.len();
        if found > 0 {
            setup.say(format!(
                "{routed} of {found} servers now go through byleave."
            ))?;
        }

        for HookedClient { agent, .. } in &self.report.hooked {
            setup.say(format!(
                "{agent} now runs `byleave hook` before its built-in tools."
            ))?;
        }
        Ok(())
    }

    fn say_what_is_next(&self) -> Result<()> {
        let setup = self.setup;

        setup.say("Restart your clients.")?;
        setup.say("  byleave inbox         answers requests as they arrive")?;
        setup.say("  byleave map           prints what each tool may do")?;
        setup.say("  byleave log           shows every call")?;
        if !self.hooks.without_hook.is_empty() && !self.offers_hooks() {
            setup.say("  byleave init --hooks  governs the clients' built-in tools too")?;
        }
        setup.say("  byleave init --undo   goes back")
    }
}
