//! What one proxy owns, and every request shares.

use std::sync::atomic::AtomicBool;

use byleave_gate::Gate;
use tokio_util::task::TaskTracker;

use crate::listings::Listings;
use crate::servers::pool::ServerPool;

pub struct Shared {
    pub gate: Gate,
    pub servers: ServerPool,
    pub listings: Listings,
    /// Work that outlives its caller, such as a plan that is being taken back.
    pub background_tasks: TaskTracker,
    /// Whether its client only tries it out, and so is not to be taken for the agent's own.
    pub is_trial: AtomicBool,
}
