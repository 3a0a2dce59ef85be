//! `byleave apply`: a signed-in person reviews the map's files and puts them in force.

mod replay;

use std::sync::Arc;

use anyhow::Result;
use byleave_auth::Directory;
use byleave_gate::maps;
use byleave_policy::{Dirs, Map, Policy, Server};
use byleave_setup::apply::MapChange;
use byleave_setup::{CheckError, Inspection, MapChecks, Setup};
use byleave_store::Store;
use futures_util::StreamExt;

use super::check::{containment_finding, unknown_approvers};
use super::view::no_map;
use crate::context::{Context, Finding, block_on};
use crate::sign_in::SignIn;
use crate::terminal::{self, Prompter, print_json};

/// How many servers are started at once.
const CONCURRENT_STARTS: usize = 6;

#[derive(clap::Args)]
pub struct Args {
    /// Agree without being asked. Everything is still printed
    #[arg(long)]
    yes: bool,
    /// Print what would change. It needs no person, starts no server and saves nothing
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    /// Print the review on stderr, and the result as JSON on stdout
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sign_in: SignIn,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    if args.json {
        terminal::reserve_stdout_for_json();
    }

    let store = &context.store()?;
    let dirs = &context.dirs();
    let setup = Setup {
        dirs,
        store,
        console: &Prompter { yes: args.yes },
        checks: &Checks { dirs, store },
    };

    let sources = maps::read_files(dirs)?;
    if sources.is_empty() {
        return Err(no_map(dirs));
    }
    let change = MapChange::new(&setup, sources)?;

    let review = if args.dry_run {
        change.preview()?
    } else {
        let admin = args.sign_in.admin(store, "apply maps")?;
        change.review_and_apply(&admin)?
    };

    if args.json {
        print_json(&review)?;
    }
    Ok(Finding::fine_if(review.applied || args.dry_run))
}

/// Starts each server for this person, and returns its catalog or why it did not start.
pub fn inspect_all<'a>(
    dirs: &Dirs,
    store: &Store,
    policy: Option<&Policy>,
    servers: impl Iterator<Item = &'a Arc<Server>>,
    person: &str,
) -> Result<Vec<Inspection>> {
    let inspections = servers.map(async |server| {
        note!("Starting {}…", server.name);
        let inspected = byleave_proxy::inspect(store, dirs, policy, server, person).await;
        inspected.map_err(|error| error.to_string())
    });

    let results = futures_util::stream::iter(inspections).buffered(CONCURRENT_STARTS);
    block_on(async { Ok(results.collect().await) })
}

/// The checks that `apply` and `init` run on a map, against real servers and the real log.
pub struct Checks<'a> {
    pub dirs: &'a Dirs,
    pub store: &'a Store,
}

impl MapChecks for Checks<'_> {
    fn inspect(
        &self,
        policy: Option<&Policy>,
        servers: &[Arc<Server>],
        person: &str,
    ) -> Result<Vec<Inspection>, CheckError> {
        Ok(inspect_all(
            self.dirs,
            self.store,
            policy,
            servers.iter(),
            person,
        )?)
    }

    fn replay(&self, before: Option<&Policy>, after: &Policy) -> Result<Vec<String>, CheckError> {
        Ok(replay::decided_differently(
            self.store, self.dirs, before, after,
        )?)
    }

    fn warnings(&self, map: &Map) -> Result<Vec<String>, CheckError> {
        let people = self.store.read(Directory::load)?;

        let mut cautions = unknown_approvers(map, &people);
        cautions.extend(containment_finding(map));

        let mut warnings = Vec::new();
        for caution in cautions {
            warnings.push(format!("{}: {}", caution.text, caution.suggestion));
        }
        Ok(warnings)
    }
}
