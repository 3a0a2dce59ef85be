//! `byleave init`: from a working MCP set-up to the same set-up behind a map.
//!
//! [`run`] asks two questions. The first is whether to start the servers that it has found. It then
//! works out every change in memory, and the second is whether to make them. [`undo`] takes back
//! those to clients' files.

mod backups;
mod carrying_out;
mod choices;
mod command;
mod diffs;
mod discovery;
mod drafting;
mod exemptions;
mod file_change;
mod hooks;
mod map_files;
mod naming;
mod pairing;
mod plan;
mod reading;
mod report;
mod review;
mod routing;
mod secrets;
mod servers;
mod starting;
mod summary;
mod tables;
mod undo;
mod versions;
mod work;
mod work_table;

use std::path::PathBuf;

use byleave_auth::SignedIn;
use byleave_policy::{Server, Work};

use self::discovery::Discovery;
use self::hooks::Survey;
use self::map_files::MapFiles;
pub use self::reading::server_awaiting_sign_in;
pub use self::report::InitReport;
pub use self::undo::{UndoReport, undo};
use crate::clients::Folders;
use crate::error::Result;
use crate::{CheckError, Setup, SetupError};

/// Takes a person through signing in to a remote server.
pub type SignInToServer<'a> = &'a dyn Fn(&Server, &SignedIn) -> std::result::Result<(), CheckError>;

/// What the person asked `init` to do.
pub struct Options<'a> {
    /// Where clients keep their settings.
    pub folders: &'a Folders,
    /// The clients' files to read. If there are none, the usual places are searched.
    pub named_files: &'a [PathBuf],
    /// The servers that are to have no sandbox, by their names in the map.
    pub unconfined: &'a [String],
    /// Whether the hook for built-in tools was asked for. In a conversation it is offered anyway.
    pub wants_hooks: bool,
    /// The mode that the person named for built-in tools, in place of the one that `init` proposes.
    pub work: Option<Work>,
    /// Tries whether this machine can contain shell lines. The error says why not, and what to do.
    pub probe_sandbox: fn() -> std::result::Result<(), String>,
    pub sign_in_to: SignInToServer<'a>,
}

/// What every step of one run works with.
struct Init<'a> {
    setup: &'a Setup<'a>,
    options: &'a Options<'a>,
    admin: &'a SignedIn,
    discovery: &'a Discovery,
    survey: &'a Survey,
    map_files: MapFiles,
}

/// Sets byleave up. `sign_in` must give an admin, and is called only if there is something to do.
pub fn run<E: From<SetupError>>(
    setup: &Setup,
    options: &Options,
    sign_in: impl FnOnce() -> std::result::Result<SignedIn, E>,
) -> std::result::Result<InitReport, E> {
    let discovery = discovery::discover(setup, options)?;
    let survey = Survey::take(setup, options, &discovery)?;
    let mut report = InitReport::new(&discovery);

    if !discovery.servers.is_empty() || survey.has_offer {
        let init = Init {
            setup,
            options,
            admin: &sign_in()?,
            discovery: &discovery,
            survey: &survey,
            map_files: MapFiles::read(setup)?,
        };
        make_changes(&init, &mut report)?;
    }

    report.finish(setup, options, &discovery, &survey)?;
    Ok(report)
}

fn make_changes(init: &Init, report: &mut InitReport) -> Result<()> {
    let Some(servers) = servers::try_out(init, report)? else {
        return Ok(());
    };

    match review::agree_on_plan(init, &servers, report)? {
        Some(plan) => carrying_out::carry_out(init, &plan, report),
        None => Ok(()),
    }
}
