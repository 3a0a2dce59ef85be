//! Requests in flight: how many an agent may have, and finding one to cancel it.

use std::collections::BTreeMap;
use std::sync::Arc;

use byleave_wire::rpc::REFUSED;
use byleave_wire::{Json, RpcError};
use bytes::Bytes;
use futures_util::future::{AbortHandle, Abortable};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub const MAX_IN_FLIGHT: usize = 10_000;
/// A request counts once more for each of these, which bounds an agent's requests to about 1 GiB.
const BYTES_PER_COUNT: usize = 100 << 10;

/// One agent's share of this process.
#[derive(Clone)]
pub struct Allowance(Arc<Semaphore>);

impl Default for Allowance {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MAX_IN_FLIGHT)))
    }
}

impl Allowance {
    pub fn reserve(&self, request_bytes: usize) -> Result<OwnedSemaphorePermit, RpcError> {
        let count = u32::try_from(1 + request_bytes / BYTES_PER_COUNT).unwrap_or(u32::MAX);
        Arc::clone(&self.0)
            .try_acquire_many_owned(count)
            .map_err(|_| {
                let limit = format!("{MAX_IN_FLIGHT} requests, or 1 GiB of them");
                RpcError::new(
                    REFUSED,
                    format!(
                        "Too much is in flight: the limit is {limit}. Retry when one has ended."
                    ),
                )
            })
    }

    pub fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

/// The requests of one client, by the ids that it gave them.
#[derive(Default)]
pub struct Calls(Mutex<Table>);

#[derive(Default)]
struct Table {
    /// The number keeps apart requests for which a careless client used one id.
    running: BTreeMap<(Bytes, u64), AbortHandle>,
    started: u64,
}

struct Entry {
    calls: Arc<Calls>,
    key: (Bytes, u64),
}

impl Calls {
    /// The request can be cancelled from now on, even before it is first polled. It then yields `None`.
    pub fn track<F: Future>(
        self: &Arc<Self>,
        id: &Json,
        call: F,
    ) -> impl Future<Output = Option<F::Output>> + use<F> {
        let (handle, registration) = AbortHandle::new_pair();
        let mut table = self.0.lock();
        table.started += 1;
        let entry = Entry {
            calls: Arc::clone(self),
            key: (id.to_bytes(), table.started),
        };
        table.running.insert(entry.key.clone(), handle);
        async move {
            let _entry = entry;
            Abortable::new(call, registration).await.ok()
        }
    }

    pub fn cancel(&self, id: &Json) {
        let table = self.0.lock();
        table
            .running
            .range((id.to_bytes(), 0)..=(id.to_bytes(), u64::MAX))
            .for_each(|(_, call)| call.abort());
    }

    pub fn cancel_all(&self) {
        self.0.lock().running.values().for_each(AbortHandle::abort);
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.calls.0.lock().running.remove(&self.key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_limit_one_request_is_refused_and_the_next_works() {
        let allowance = Allowance::default();
        let mut held: Vec<_> = (0..MAX_IN_FLIGHT)
            .map(|_| allowance.reserve(200).unwrap())
            .collect();
        assert_eq!(allowance.reserve(200).unwrap_err().code, REFUSED);
        held.pop();
        assert!(allowance.reserve(BYTES_PER_COUNT).is_err());
        assert!(allowance.reserve(200).is_ok());
    }
}
