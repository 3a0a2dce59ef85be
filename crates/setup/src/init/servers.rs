//! Finding out which servers work behind byleave, before anything is written.
//!
//! A new server is started twice: as its client starts it, to draft its rows, and then under that
//! draft. So `init` knows whether it is the sandbox that stops one.

use std::collections::BTreeSet;
use std::sync::Arc;

use byleave_policy::{Map, Pins, Policy, Sanitiser};
use byleave_wire::Catalog;

use super::drafting::{self, DraftedServer};
use super::naming::{self, NewServer, Takeover};
use super::{Init, InitReport, reading, starting, tables};
use crate::apply::{MapChange, launches};
use crate::error::Result;

/// The servers that work behind byleave.
pub struct Servers<'a> {
    /// The entries that can be routed.
    pub takeovers: Vec<Takeover<'a>>,
    /// Those of their servers that the map lacks.
    pub drafted: Vec<DraftedServer>,
    /// The definitions of all the map's servers, and of the drafted ones.
    pub pins: Pins,
}

/// The servers while they are tried. One that fails is taken out, and its reason reported.
struct Trial<'a, 'run> {
    init: &'run Init<'a>,
    report: &'run mut InitReport,
    servers: Servers<'a>,
}

/// Returns `None` if the person will not have the launches of the map's own files started, so that
/// those files cannot be applied.
pub fn try_out<'a>(init: &Init<'a>, report: &mut InitReport) -> Result<Option<Servers<'a>>> {
    let (takeovers, mut new_servers) = naming::choose(init)?;
    warn_of_unknown_names(init, &new_servers);

    let applied = init.map_files.applied.as_ref();
    let servers = Servers {
        takeovers,
        drafted: Vec::new(),
        pins: applied
            .map(|applied| applied.pins.clone())
            .unwrap_or_default(),
    };
    let mut trial = Trial {
        init,
        report,
        servers,
    };

    new_servers.retain(|server| trial.accepts_launch(server));

    let unapplied = MapChange::new(init.setup, init.map_files.sources.clone())?.new_launches();
    let mut from_map = launches::all(&init.map_files.map, init.setup.checks);
    from_map.retain(|launch| {
        let is_taken_over = trial.servers.takes_over(launch.server.as_deref());
        is_taken_over || unapplied.contains(launch)
    });

    let shown: Vec<_> = from_map.iter().map(|launch| launch.shown.clone()).collect();
    let Some(agreed) = starting::agree_to_start(init.setup, new_servers, &shown)? else {
        trial.servers.takeovers.clear();
        return Ok(unapplied.is_empty().then_some(trial.servers));
    };

    let existing = from_map.into_iter().filter_map(|launch| launch.server);
    let existing: BTreeSet<String> = existing.collect();
    trial.servers.takeovers.retain(|takeover| {
        let is_agreed = agreed.iter().any(|server| server.name == takeover.server);
        is_agreed || existing.contains(&takeover.server)
    });

    trial.draft(agreed)?;
    trial.start_under_map(existing)?;
    Ok(Some(trial.servers))
}

fn warn_of_unknown_names(init: &Init, new_servers: &[NewServer]) {
    for name in init.options.unconfined {
        if !new_servers.iter().any(|server| server.name == *name) {
            init.setup.warn(format!(
                "--no-sandbox changes nothing for {name}, which is no new server. For one that \
                 your map has, set `sandbox = false` there"
            ));
        }
    }
}

impl Servers<'_> {
    fn takes_over(&self, server: Option<&str>) -> bool {
        let mut takeovers = self.takeovers.iter();
        takeovers.any(|takeover| Some(takeover.server.as_str()) == server)
    }

    /// The draft of the server with this name, unless the map had it before.
    pub fn draft_of(&self, name: &str) -> Option<&DraftedServer> {
        let mut drafted = self.drafted.iter();
        drafted.find(|drafted| drafted.server.name == name)
    }
}

impl Trial<'_, '_> {
    /// Whether a map can hold the launch at all. An address may be a placeholder, for instance.
    fn accepts_launch(&mut self, server: &NewServer) -> bool {
        let dirs = self.init.setup.dirs;
        let Err(error) = tables::unconfined_server(dirs, &server.name, &server.launch) else {
            return true;
        };

        let why = format!("a map cannot hold its launch: {}", error.without_place());
        self.leave(&server.name, &why);
        false
    }

    fn draft(&mut self, new_servers: Vec<NewServer>) -> Result<()> {
        let setup = self.init.setup;

        let mut unconfined = Vec::new();
        for NewServer { name, launch, .. } in &new_servers {
            unconfined.push(tables::unconfined_server(setup.dirs, name, launch)?);
        }
        let inspections = reading::read_catalogs(self.init, None, &unconfined)?;

        for (server, inspection) in new_servers.into_iter().zip(inspections) {
            let name = server.name.clone();

            match inspection {
                Ok(catalog) => match drafting::draft(self.init, server, catalog) {
                    Ok(drafted) => self.servers.drafted.push(drafted),
                    Err(error) => {
                        let why = format!("its draft is not valid: {}", error.without_place());
                        self.leave(&name, &why);
                    }
                },
                Err(not_read) if not_read.wants_sign_in => {
                    reading::keep_for_login(setup, &server)?;
                    self.leave(&name, &not_read.why);
                }
                Err(not_read) => {
                    self.leave(&name, &format!("its tools cannot be read: {not_read}"))
                }
            }
        }
        Ok(())
    }

    /// Starts the drafted servers and these others as the map would, and pins what they offer.
    fn start_under_map(&mut self, mut names: BTreeSet<String>) -> Result<()> {
        let Init {
            setup, map_files, ..
        } = self.init;
        let drafted = &self.servers.drafted;
        names.extend(drafted.iter().map(|drafted| drafted.server.name.clone()));

        let text = map_files.text_with(drafted.iter().map(DraftedServer::section));
        let map = Map::load(&map_files.sources_with(&text), setup.dirs)?;
        let policy = Policy::new(map, &Pins::new());

        let to_start = policy.map().proxied_servers();
        let to_start = to_start.filter(|server| names.contains(&server.name));
        let to_start: Vec<_> = to_start.map(Arc::clone).collect();
        let inspections = reading::read_catalogs(self.init, Some(&policy), &to_start)?;

        for (server, inspection) in to_start.iter().zip(inspections) {
            let name = &server.name;
            let drafted = self.servers.draft_of(name);
            let direct = drafted.map(|drafted| &drafted.catalog);

            let checked = match inspection {
                Ok(catalog) => check_offers_as_much(catalog, direct),
                Err(not_read) => Err(not_read.why),
            };
            let is_sandbox_at_fault =
                drafted.is_some() && setup.checks.confinement(server).is_some();

            match checked {
                Ok(catalog) => drop(self.servers.pins.insert(name.clone(), catalog)),
                Err(why) if is_sandbox_at_fault => self.leave(name, &fails_in_sandbox(name, &why)),
                Err(why) => self.leave(name, &format!("its tools cannot be read: {why}")),
            }
        }
        Ok(())
    }

    fn leave(&mut self, name: &str, why: &str) {
        // A server that fails may print its arguments.
        let why = Sanitiser::new(&self.init.discovery.secrets).text(why);

        let warning = format!("{name} stays as it is, because {why}");
        self.init.setup.warn(warning);

        let Servers {
            takeovers, drafted, ..
        } = &mut self.servers;
        for takeover in takeovers.extract_if(.., |takeover| takeover.server == name) {
            self.report.leave(takeover.found, &why);
        }
        drafted.retain(|drafted| drafted.server.name != name);
    }
}

/// A server that cannot reach its files or its service may start all the same, with fewer tools.
fn check_offers_as_much(
    catalog: Catalog,
    direct: Option<&Catalog>,
) -> std::result::Result<Catalog, String> {
    let (offered, usual) = match direct {
        Some(direct) => (catalog.tools.len(), direct.tools.len()),
        None => return Ok(catalog),
    };

    if offered < usual {
        return Err(format!("it offers only {offered} of its {usual} tools"));
    }
    Ok(catalog)
}

fn fails_in_sandbox(name: &str, why: &str) -> String {
    format!(
        "it does not work in the sandbox (`byleave init --no-sandbox {name}` routes it without \
         one): {why}"
    )
}
