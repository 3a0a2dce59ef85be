//! Wakes held calls when their request is answered. One poll serves every call that this process holds.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use byleave_store::{Store, StoreError};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Request;
use super::ledger::{self, Waiting};

const POLL: Duration = Duration::from_millis(10);

type Waiter = (String, oneshot::Sender<()>);

pub struct Waiters {
    store: Store,
    /// Those that the poll has not taken over yet. `None` while no poll runs.
    arrivals: Mutex<Option<Vec<Waiter>>>,
}

impl Waiters {
    pub fn new(store: &Store) -> Arc<Self> {
        Arc::new(Self {
            store: store.clone(),
            arrivals: Mutex::default(),
        })
    }

    /// Returns once the request no longer waits, or the store cannot tell.
    pub async fn answered(self: &Arc<Self>, request: &Request) {
        let (wake, woken) = oneshot::channel();
        let start_poll = || {
            tokio::spawn(Arc::clone(self).poll());
            Vec::new()
        };
        self.arrivals
            .lock()
            .get_or_insert_with(start_poll)
            .push((ledger::waiting_key(request), wake));
        // Dropping the sender is the signal.
        let _ = woken.await;
    }

    async fn poll(self: Arc<Self>) {
        let (mut waiters, mut seen) = (Vec::<Waiter>::new(), None);
        loop {
            tokio::time::sleep(POLL).await;
            waiters.retain(|(_, wake)| !wake.is_closed());
            {
                let mut arrivals = self.arrivals.lock();
                if let Some(arrived) = arrivals.as_mut().filter(|arrived| !arrived.is_empty()) {
                    waiters.append(arrived);
                    seen = None;
                } else if waiters.is_empty() {
                    *arrivals = None;
                    return;
                }
            }
            match self.waiting_if_changed(seen).await {
                Ok(None) => {}
                Ok(Some((generation, waiting))) => {
                    seen = Some(generation);
                    waiters.retain(|(key, _)| waiting.contains(key));
                }
                Err(_) => waiters.clear(),
            }
        }
    }

    async fn waiting_if_changed(
        &self,
        seen: Option<i64>,
    ) -> Result<Option<(i64, HashSet<String>)>, StoreError> {
        self.store
            .read_async(move |tx| {
                let generation = tx.generation::<Waiting>()?;
                if seen == Some(generation) {
                    return Ok(None);
                }
                Ok(Some((
                    generation,
                    tx.keys::<Waiting>("")?.into_iter().collect(),
                )))
            })
            .await
    }
}
