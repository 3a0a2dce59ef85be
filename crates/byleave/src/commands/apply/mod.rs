//! `byleave apply`: a signed-in person reviews the map's files and puts them in force.

mod definitions;
pub mod launches;
mod replay;

use std::sync::Arc;

use anyhow::Result;
use byleave_auth::{Directory, SignedIn, Vault};
use byleave_gateway::maps::{self, Applied};
use byleave_policy::{Dirs, Map, Pins, Policy, Server};
use byleave_store::Store;
use byleave_wire::Catalog;
use futures_util::StreamExt;
use serde::Serialize;

use super::check::cautions;
use super::view::no_map;
use crate::context::{Context, Finding, block_on};
use crate::sign_in::SignIn;
use crate::terminal::{confirm, keep_stdout_for_json, print_json};

/// How many servers are started at once.
const AT_ONCE: usize = 6;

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

#[derive(Default, Serialize)]
pub struct Review {
    pub applied: bool,
    launches: Vec<String>,
    newly_allowed: Vec<String>,
    decided_differently: Vec<String>,
    warnings: Vec<String>,
}

/// The files as they are now, beside what is in force.
pub struct Change<'a> {
    context: &'a Context,
    store: &'a Store,
    sources: Vec<byleave_policy::Source>,
    map: Map,
    before: Option<Policy>,
    pins_before: Pins,
    review: Review,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    keep_stdout_for_json(args.json);
    let store = context.store()?;
    let mut change = Change::read(context, &store)?;
    if args.dry_run {
        change.show_launches()?;
        change.show_effects(&change.pins_before.clone())?;
    } else {
        let person = args.sign_in.admin(&store, "apply maps")?;
        if change.show_launches()? == 0
            || confirm("Start the servers, to read their tools?", args.yes)?
        {
            change.apply(&person, args.yes)?;
        }
    }
    if args.json {
        print_json(&change.review)?;
    }
    Ok(if change.review.applied || args.dry_run {
        Finding::Fine
    } else {
        Finding::Negative
    })
}

/// Each server's catalog, or why it did not start.
pub fn inspect_all<'a>(
    dirs: &Dirs,
    store: &Store,
    servers: impl Iterator<Item = &'a Arc<Server>>,
    person: &str,
) -> Result<Vec<Result<Catalog, String>>> {
    let vault = Vault::new(store, &dirs.byleave_home);
    let inspections = servers.map(async |server| {
        note!("Starting {}…", server.name);
        byleave_gateway::inspect(&vault, dirs, server, person).await
    });
    block_on(async {
        Ok(futures_util::stream::iter(inspections)
            .buffered(AT_ONCE)
            .collect()
            .await)
    })
}

impl<'a> Change<'a> {
    pub fn read(context: &'a Context, store: &'a Store) -> Result<Self> {
        let dirs = context.dirs();
        let sources = maps::read_files(&dirs)?;
        if sources.is_empty() {
            return Err(no_map(&dirs));
        }
        let map = Map::load(&sources, &dirs)?;
        let applied = store
            .read(|tx| Applied::load(tx, &dirs))?
            .unwrap_or_default();
        let before = Map::load(&applied.sources, &dirs)
            .ok()
            .map(|map| Policy::new(map, &applied.pins));
        Ok(Self {
            context,
            store,
            sources,
            map,
            before,
            pins_before: applied.pins,
            review: Review::default(),
        })
    }

    /// Prints every command and address. Returns how many of them have not been applied as they are.
    pub fn show_launches(&mut self) -> Result<usize> {
        let known = self
            .before
            .as_ref()
            .map(|before| launches::all(before.map()))
            .unwrap_or_default();
        let mut new = 0;
        for launch in launches::all(&self.map) {
            let is_known = known.iter().any(|known| known.is_same_as(&launch));
            say!(
                "{} {}",
                if is_known { "unchanged" } else { "NEW" },
                launch.shown
            );
            new += usize::from(!is_known);
            self.review.launches.push(launch.shown);
        }
        Ok(new)
    }

    /// Starts the servers, shows what the change means, and saves it if the person agrees.
    pub fn apply(&mut self, person: &SignedIn, yes: bool) -> Result<bool> {
        let pins = self.read_catalogs(person)?;
        let policy = self.show_effects(&pins)?;
        for text in definitions::to_review(&policy, &pins, self.before.as_ref(), &self.pins_before)
        {
            say!("{text}");
        }
        let cautions = cautions(policy.map(), Some(&self.store.read(Directory::load)?));
        self.review.warnings.extend(
            cautions
                .iter()
                .map(|it| format!("{}: {}", it.text, it.suggestion)),
        );
        self.review
            .warnings
            .extend(policy.map().ignored.iter().map(ToString::to_string));
        self.review
            .warnings
            .iter()
            .for_each(|warning| note!("warning: {warning}"));
        if confirm("Put this map in force?", yes)? {
            Applied::save(
                self.store,
                &self.context.dirs(),
                &self.sources,
                policy.map(),
                &pins,
                person,
            )?;
            self.review.applied = true;
            say!("\nThe map is in force.");
        }
        Ok(self.review.applied)
    }

    /// A server that does not start keeps the pins it had, so that it does not hold the others up.
    fn read_catalogs(&mut self, person: &SignedIn) -> Result<Pins> {
        let catalogs = inspect_all(
            &self.context.dirs(),
            self.store,
            self.map.proxied_servers(),
            person.name(),
        )?;
        let mut pins = Pins::new();
        let names = self.map.proxied_servers().map(|server| server.name.clone());
        for (name, catalog) in names.zip(catalogs) {
            let kept = self.pins_before.get(&name).cloned();
            let what_now = if kept.is_some() {
                "Its tools stay pinned as they were"
            } else {
                "It has no tools until you apply again"
            };
            let warn = |why: &String| {
                self.review.warnings.push(format!(
                    "cannot read the tools of {name}: {why}\n{what_now}."
                ))
            };
            pins.extend(
                catalog
                    .inspect_err(warn)
                    .ok()
                    .or(kept)
                    .map(|catalog| (name, catalog)),
            );
        }
        Ok(pins)
    }

    fn show_effects(&mut self, pins: &Pins) -> Result<Policy> {
        let policy = Policy::new(Map::load(&self.sources, &self.context.dirs())?, pins);
        if let Some(errors) = policy.errors() {
            return Err(errors.into());
        }
        self.review.newly_allowed = policy.newly_allowed(self.before.as_ref());
        self.review.decided_differently =
            replay::decided_differently(self.store, self.before.as_ref(), &policy)?;
        show_list("Newly allowed", &self.review.newly_allowed)?;
        show_list(
            "Recent calls that it would have decided differently",
            &self.review.decided_differently,
        )?;
        Ok(policy)
    }
}

fn show_list(title: &str, items: &[String]) -> Result<()> {
    say!("\n{title}:{}", if items.is_empty() { " none" } else { "" });
    for item in items {
        say!("  {item}");
    }
    Ok(())
}
