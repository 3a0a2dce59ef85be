//! Showing a person what a change to the map means, and putting it in force.
//!
//! The review has two stages. Commands and addresses are shown before anything is started. Then the
//! servers are started, and their tools and the effects of the rules are shown before anything is
//! saved.

mod definitions;
pub(crate) mod launches;

use byleave_auth::SignedIn;
use byleave_gate::maps::Applied;
use byleave_policy::{Map, Pins, Policy, Source};
use serde::Serialize;

use self::launches::ShownLaunch;
use crate::Setup;
use crate::error::Result;

/// What the person was shown, and whether the map was then applied.
#[derive(Default, Serialize)]
pub struct Review {
    pub applied: bool,
    launches: Vec<String>,
    newly_allowed: Vec<String>,
    decided_differently: Vec<String>,
    warnings: Vec<String>,
}

/// The map's files as they are now, beside what is in force.
pub struct MapChange<'a> {
    setup: &'a Setup<'a>,
    sources: Vec<Source>,
    map: Map,
    /// The applied policy, unless it no longer loads. Then everything is shown as new.
    before: Option<Policy>,
    pins_before: Pins,
    review: Review,
}

impl<'a> MapChange<'a> {
    /// Loads these files, and what was last applied.
    pub fn new(setup: &'a Setup<'a>, sources: Vec<Source>) -> Result<Self> {
        let map = Map::load(&sources, setup.dirs)?;

        let applied = setup.store.read(|tx| Applied::load(tx, setup.dirs))?;
        let applied = applied.unwrap_or_default();
        let map_before = Map::load(&applied.sources, setup.dirs).ok();

        Ok(Self {
            setup,
            sources,
            map,
            before: map_before.map(|map| Policy::new(map, &applied.pins)),
            pins_before: applied.pins,
            review: Review::default(),
        })
    }

    /// Shows what would change. It starts no server and saves nothing.
    pub fn preview(mut self) -> Result<Review> {
        self.show_launches()?;

        let policy = self.proposed_policy(&self.pins_before)?;
        self.show_effects(&policy)?;

        Ok(self.review)
    }

    /// Takes the person through both stages, and saves the map if they agree at each.
    pub fn review_and_apply(mut self, admin: &SignedIn) -> Result<Review> {
        let has_new_launches = self.show_launches()? > 0;
        let question = "Start the servers, to read their tools?";

        if !has_new_launches || self.setup.confirm(question)? {
            self.start_and_apply(admin)?;
        }
        Ok(self.review)
    }

    /// The first stage: shows every command and address, and returns how many of them are new.
    fn show_launches(&mut self) -> Result<usize> {
        let new = self.new_launches();

        for launch in launches::all(&self.map, self.setup.checks) {
            let status = if new.contains(&launch) {
                "NEW"
            } else {
                "unchanged"
            };

            self.setup.say(format!("{status} {}", launch.shown))?;
            self.review.launches.push(launch.shown);
        }

        Ok(new.len())
    }

    /// The commands and addresses that are not in force as they are.
    pub(crate) fn new_launches(&self) -> Vec<ShownLaunch> {
        let checks = self.setup.checks;
        let mut new = launches::all(&self.map, checks);

        if let Some(before) = &self.before {
            let applied = launches::all(before.map(), checks);
            new.retain(|launch| !applied.contains(launch));
        }
        new
    }

    /// The second stage: starts the servers, shows what the change means, and saves it if the
    /// person agrees.
    fn start_and_apply(&mut self, admin: &SignedIn) -> Result<()> {
        let pins = self.read_catalogs(admin)?;
        let policy = self.proposed_policy(&pins)?;

        self.show_effects(&policy)?;
        self.show_definitions(&policy, &pins)?;
        self.show_warnings(policy.map())?;

        if !self.setup.confirm("Put this map in force?")? {
            return Ok(());
        }

        self.save(&pins, admin)?;
        self.review.applied = true;
        self.setup.say("\nThe map is in force.")
    }

    /// Puts the files in force, with these definitions.
    pub(crate) fn save(&self, pins: &Pins, admin: &SignedIn) -> Result<()> {
        let Setup { store, dirs, .. } = self.setup;

        Applied::save(store, dirs, &self.sources, &self.map, pins, admin)?;
        Ok(())
    }

    /// A server that does not start keeps the pins that it had, so that it holds no other up.
    fn read_catalogs(&mut self, admin: &SignedIn) -> Result<Pins> {
        let servers: Vec<_> = self.map.proxied_servers().cloned().collect();
        let unpinned = Policy::new(Map::load(&self.sources, self.setup.dirs)?, &Pins::new());
        let inspections = self
            .setup
            .checks
            .inspect(Some(&unpinned), &servers, admin.name())?;

        let mut pins = Pins::new();
        for (server, inspection) in servers.iter().zip(inspections) {
            let name = &server.name;
            let why = match inspection {
                Ok(catalog) => {
                    pins.insert(name.clone(), catalog);
                    continue;
                }
                Err(why) => why,
            };

            let consequence = match self.pins_before.get(name) {
                Some(catalog) => {
                    pins.insert(name.clone(), catalog.clone());
                    "Its tools stay pinned as they were"
                }
                None => "It has no tools until you apply again",
            };
            let warning = format!("cannot read the tools of {name}: {why}\n{consequence}.");
            self.review.warnings.push(warning);
        }

        Ok(pins)
    }

    /// Fails if a row does not fit its tool's definition.
    pub(crate) fn proposed_policy(&self, pins: &Pins) -> Result<Policy> {
        let map = Map::load(&self.sources, self.setup.dirs)?;
        let policy = Policy::new(map, pins);

        match policy.errors() {
            Some(errors) => Err(errors.into()),
            None => Ok(policy),
        }
    }

    /// Shows what the policy newly allows, and the recent calls that it decides differently.
    pub(crate) fn show_effects(&mut self, policy: &Policy) -> Result<()> {
        let before = self.before.as_ref();
        self.review.newly_allowed = policy.newly_allowed(before);
        self.review.decided_differently = self.setup.checks.replay(before, policy)?;

        self.show_list("Newly allowed", &self.review.newly_allowed)?;
        self.show_list(
            "Recent calls that it would have decided differently",
            &self.review.decided_differently,
        )
    }

    fn show_list(&self, title: &str, items: &[String]) -> Result<()> {
        if items.is_empty() {
            return self.setup.say(format!("\n{title}: none"));
        }

        self.setup.say(format!("\n{title}:"))?;
        for item in items {
            self.setup.say(format!("  {item}"))?;
        }
        Ok(())
    }

    /// Shows each definition that is new or has changed.
    pub(crate) fn show_definitions(&self, policy: &Policy, pins: &Pins) -> Result<()> {
        let reviewed = match &self.before {
            Some(before) => definitions::exposed(before, &self.pins_before),
            None => Vec::new(),
        };
        let proposed = definitions::exposed(policy, pins);

        for text in definitions::describe_changes(&reviewed, &proposed) {
            self.setup.say(text)?;
        }
        Ok(())
    }

    /// Warns of what is valid in the map but probably not meant.
    pub(crate) fn show_warnings(&mut self, map: &Map) -> Result<()> {
        let warnings = &mut self.review.warnings;
        warnings.extend(self.setup.checks.warnings(map)?);
        warnings.extend(map.ignored.iter().map(ToString::to_string));

        for warning in warnings {
            self.setup.warn(warning);
        }
        Ok(())
    }
}
