//! Keeps each connection's listing for as long as the configuration stays the same.

use std::collections::HashMap;
use std::sync::Arc;

use byleave_gate::{Gate, View};
use byleave_wire::{Digest, RpcError};
use parking_lot::Mutex;

use crate::connection::Connection;
use crate::failure::Failure;
use crate::listing::Listing;

/// Past this many listings, all are dropped and built again on demand.
const MAX_LISTINGS: usize = 4096;

#[derive(Default)]
pub struct Listings(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    /// The configuration that they belong to.
    serial: u64,
    count: usize,
    /// A principal has a listing for each credential, narrowing and server that it connects with.
    by_principal: HashMap<Digest, Vec<Arc<Listing>>>,
}

impl Listings {
    /// The listing under the configuration that was loaded last, which may be out of date.
    pub fn cached(&self, gate: &Gate, connection: &Connection) -> Option<Arc<Listing>> {
        let view = gate.cached_view(&connection.client)?;
        self.under(&view, connection)
    }

    /// The listing under the configuration as it is now.
    pub async fn fresh(
        &self,
        gate: &Gate,
        connection: &Connection,
    ) -> Result<Arc<Listing>, Failure> {
        let view = gate.fresh_view(&connection.client).await?;

        self.under(&view, connection).ok_or_else(|| {
            let server = connection.server.as_deref().unwrap_or_default();
            RpcError::invalid_params(format!("Unknown server: {server}")).into()
        })
    }

    fn under(&self, view: &Arc<View>, connection: &Connection) -> Option<Arc<Listing>> {
        let mut kept = self.0.lock();

        let mut candidates = kept.by_principal.get(&view.principal).into_iter().flatten();
        if let Some(listing) = candidates.find(|listing| listing.is_for(view, connection)) {
            return Some(Arc::clone(listing));
        }

        let listing = Arc::new(Listing::new(Arc::clone(view), connection)?);
        kept.insert(&listing);

        Some(listing)
    }
}

impl Kept {
    fn insert(&mut self, listing: &Arc<Listing>) {
        let serial = listing.view.config.serial;
        if serial < self.serial {
            return;
        }

        if serial > self.serial || self.count >= MAX_LISTINGS {
            *self = Self {
                serial,
                ..Self::default()
            };
        }

        let listings = self.by_principal.entry(listing.view.principal).or_default();
        listings.push(Arc::clone(listing));
        self.count += 1;
    }
}
