//! When a keeper ends.

use std::time::Duration;

use byleave_auth::Credential;
use byleave_auth::agents::REVOKE_GRACE;
use byleave_gate::IdentifyError;
use tokio::time::{Instant, sleep};

use super::keeper::Keeper;

pub const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// A keeper with nothing to do waits this long for another line.
const IDLE_TIMEOUT: Duration = Duration::from_mins(5);

/// This leaves time to kill an agent's processes before `revoke` returns.
const REVOCATION_INTERVAL: Duration = REVOKE_GRACE.saturating_sub(Duration::from_millis(150));

/// An agent's processes may run for this long while nobody can tell whether it has been revoked.
const MAX_TIME_UNCHECKED: Duration = Duration::from_secs(30);

/// Returns when the keeper must stop. `socket` is the inode of the socket on which it listens.
pub async fn end_of(keeper: &Keeper, socket: Option<u64>) {
    tokio::select! {
        () = keeper.stopping.cancelled() => {}
        () = keeper.sandbox.ended() => {}
        () = no_longer_needed(keeper, socket) => {}
        () = revoked(keeper) => {}
    }
}

async fn no_longer_needed(keeper: &Keeper, socket: Option<u64>) {
    loop {
        sleep(CHECK_INTERVAL).await;
        keeper.tickets.drop_lapsed();

        // byleave's folder has been removed, and the journal with it.
        if keeper.address.inode() != socket {
            return;
        }

        if !keeper.tasks.is_empty() {
            keeper.note_use();
        }
        if keeper.time_since_use() > IDLE_TIMEOUT {
            return;
        }
    }
}

/// Returns when the keeper's agent has lost any grant. Its running commands may rest on that one.
async fn revoked(keeper: &Keeper) {
    if keeper.credential == Credential::Owner {
        return std::future::pending().await;
    }

    let client = keeper.client();
    let mut first_generation = None;
    let mut checked_at = Instant::now();

    while checked_at.elapsed() < MAX_TIME_UNCHECKED {
        match keeper.gates.latest().fresh_view(&client).await {
            Ok(view) => {
                let generation = &view.identity.grant_generation;
                if first_generation.get_or_insert_with(|| generation.clone()) != generation {
                    return;
                }

                checked_at = Instant::now();
            }
            Err(IdentifyError::Unauthenticated) => return,
            Err(IdentifyError::Config(_)) => {}
        }

        sleep(REVOCATION_INTERVAL).await;
    }

    tracing::error!("the configuration cannot be loaded, so this agent's commands are ended");
}
