//! Wakes held calls when their requests are answered.
//!
//! An answer may come from any process, so the store is polled. One poll serves every call that
//! this process holds, and it runs only while there is one.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use byleave_store::{Store, StoreError};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::ledger::{self, Waiting};
use super::request::Request;

const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub struct Waiters {
    store: Store,
    /// The waiters that the poll has not taken over yet. It is `None` while no poll runs.
    arrivals: Mutex<Option<Vec<Waiter>>>,
}

struct Waiter {
    key: String,
    /// Dropping this wakes the held call.
    wake: oneshot::Sender<()>,
}

/// The requests that waited for a person at one moment.
struct WaitingList {
    generation: i64,
    keys: HashSet<String>,
}

impl Waiters {
    pub fn new(store: &Store) -> Arc<Self> {
        Arc::new(Self {
            store: store.clone(),
            arrivals: Mutex::default(),
        })
    }

    /// Returns once the request no longer waits, or once the store cannot tell whether it does.
    pub async fn answered(self: &Arc<Self>, request: &Request) {
        let (wake, woken) = oneshot::channel();
        self.add(Waiter {
            key: ledger::principal_key(request),
            wake,
        });

        // Nothing is ever sent, so this returns an error when the sender is dropped.
        let _ = woken.await;
    }

    fn add(self: &Arc<Self>, waiter: Waiter) {
        let mut arrivals = self.arrivals.lock();

        if arrivals.is_none() {
            tokio::spawn(Arc::clone(self).poll());
        }
        arrivals.get_or_insert_default().push(waiter);
    }

    async fn poll(self: Arc<Self>) {
        let mut waiters: Vec<Waiter> = Vec::new();
        let mut seen_generation = None;

        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            waiters.retain(|waiter| !waiter.wake.is_closed());

            let Some(arrived) = self.take_arrivals_or_stop(&waiters) else {
                return;
            };
            if !arrived.is_empty() {
                // A newcomer's request may have been answered before the last read.
                seen_generation = None;
                waiters.extend(arrived);
            }

            match self.read_if_changed(seen_generation).await {
                Ok(None) => {}
                Ok(Some(list)) => {
                    seen_generation = Some(list.generation);
                    waiters.retain(|waiter| list.keys.contains(&waiter.key));
                }
                Err(_) => waiters.clear(),
            }
        }
    }

    /// `None` when nobody waits any more. The next waiter then starts a new poll.
    fn take_arrivals_or_stop(&self, waiters: &[Waiter]) -> Option<Vec<Waiter>> {
        let mut arrivals = self.arrivals.lock();
        let arrived = arrivals.take()?;

        if arrived.is_empty() && waiters.is_empty() {
            return None;
        }

        *arrivals = Some(Vec::new());
        Some(arrived)
    }

    async fn read_if_changed(&self, seen: Option<i64>) -> Result<Option<WaitingList>, StoreError> {
        let reading = self.store.read_async(move |tx| {
            let generation = tx.generation::<Waiting>()?;
            if seen == Some(generation) {
                return Ok(None);
            }

            let keys = tx.keys::<Waiting>("")?.into_iter().collect();
            Ok(Some(WaitingList { generation, keys }))
        });

        reading.await
    }
}
