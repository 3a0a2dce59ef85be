//! The checks that `apply` and `init` run on a map, against real servers and the real log.

use std::sync::Arc;

use anyhow::Result;
use byleave_auth::Directory;
use byleave_policy::{Dirs, Map, Policy, Server};
use byleave_setup::{CheckError, Confinement, Inspection, MapChecks, NotRead};
use byleave_store::Store;
use futures_util::StreamExt;

use super::replay;
use crate::commands::check::{containment_finding, unknown_approvers};
use crate::context::block_on;

/// How many servers are started at once.
const CONCURRENT_STARTS: usize = 6;

/// What the checks work with.
pub struct Checks<'a> {
    pub dirs: &'a Dirs,
    pub store: &'a Store,
    /// Whether the caller reports progress and gives advice by itself, as `init` does.
    pub is_quiet: bool,
}

impl Checks<'_> {
    /// Starts each server for this person, and returns its catalog or why it did not start.
    pub fn inspect_all(
        &self,
        policy: Option<&Policy>,
        servers: &[Arc<Server>],
        person: &str,
    ) -> Result<Vec<Inspection>> {
        let inspections = servers.iter().map(async |server| {
            if !self.is_quiet {
                note!("Starting {}…", server.name);
            }

            let inspected = byleave_proxy::inspect(self.store, self.dirs, policy, server, person);
            inspected.await.map_err(|error| NotRead {
                why: self.worded(error.to_string()),
                wants_sign_in: error.wants_sign_in,
            })
        });

        let results = futures_util::stream::iter(inspections).buffered(CONCURRENT_STARTS);
        block_on(async { Ok(results.collect().await) })
    }

    /// The advice is to edit the map, which does not have the server yet while `init` tries it.
    fn worded(&self, why: String) -> String {
        if self.is_quiet {
            why.replace(&format!(". {}", byleave_sandbox::ADVICE), "")
        } else {
            why
        }
    }
}

impl MapChecks for Checks<'_> {
    fn inspect(
        &self,
        policy: Option<&Policy>,
        servers: &[Arc<Server>],
        person: &str,
    ) -> Result<Vec<Inspection>, CheckError> {
        Ok(self.inspect_all(policy, servers, person)?)
    }

    fn confinement(&self, server: &Server) -> Option<Confinement> {
        let profile = byleave_proxy::sandbox_profile(self.dirs, server, "")?;

        Some(Confinement {
            gaps: byleave_sandbox::gaps(&profile),
            read: profile.read,
            write: profile.write,
            hosts: profile.hosts,
        })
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
