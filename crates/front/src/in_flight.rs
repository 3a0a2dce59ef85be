//! Requests in flight: how many an agent may have, and finding one to cancel it.

use std::collections::BTreeMap;
use std::sync::Arc;

use byleave_wire::rpc::REFUSED;
use byleave_wire::{Json, RpcError};
use bytes::Bytes;
use futures_util::future::{AbortHandle, Abortable};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// The most requests that one agent may have in flight in this process.
pub const MAX_IN_FLIGHT: usize = 10_000;
/// A request counts once more for each of these, which bounds an agent's requests to about 1 GiB.
const BYTES_PER_PERMIT: usize = 100 << 10;

/// One agent's limit on the number and size of its requests in flight.
#[derive(Clone)]
pub struct Quota(Arc<Semaphore>);

impl Default for Quota {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MAX_IN_FLIGHT)))
    }
}

impl Quota {
    /// Makes room for a request until the permit is dropped, or refuses it at once.
    pub fn reserve(&self, request_bytes: usize) -> Result<OwnedSemaphorePermit, RpcError> {
        let permits = u32::try_from(1 + request_bytes / BYTES_PER_PERMIT).unwrap_or(u32::MAX);

        let reserved = Arc::clone(&self.0).try_acquire_many_owned(permits);
        reserved.map_err(|_| {
            let message = format!(
                "Too much is in flight: the limit is {MAX_IN_FLIGHT} requests, or 1 GiB of them. \
                 Retry when one has ended."
            );
            RpcError::new(REFUSED, message)
        })
    }

    /// Whether a client or a request still holds this quota.
    pub fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

/// The running requests of one client, by the ids that it gave them.
#[derive(Default)]
pub struct InFlight(Mutex<Table>);

/// A request's id, and a serial number that keeps apart requests for which a client used one id.
type Key = (Bytes, u64);

#[derive(Default)]
struct Table {
    running: BTreeMap<Key, AbortHandle>,
    last_serial: u64,
}

/// Takes a request out of the table when it ends.
struct Registration {
    in_flight: Arc<InFlight>,
    key: Key,
}

impl InFlight {
    /// Makes a request cancellable, even before it is first polled. A cancelled one yields `None`.
    pub fn track<F: Future>(
        self: &Arc<Self>,
        id: &Json,
        request: F,
    ) -> impl Future<Output = Option<F::Output>> + use<F> {
        let (handle, abort_signal) = AbortHandle::new_pair();

        let mut table = self.0.lock();
        table.last_serial += 1;
        let key = (id.to_bytes(), table.last_serial);
        table.running.insert(key.clone(), handle);

        let registration = Registration {
            in_flight: Arc::clone(self),
            key,
        };
        async move {
            let _registration = registration;
            Abortable::new(request, abort_signal).await.ok()
        }
    }

    /// Cancels every running request that has this id.
    pub fn cancel(&self, id: &Json) {
        let keys = (id.to_bytes(), 0)..=(id.to_bytes(), u64::MAX);
        for (_, request) in self.0.lock().running.range(keys) {
            request.abort();
        }
    }

    /// Cancels every running request.
    pub fn cancel_all(&self) {
        for request in self.0.lock().running.values() {
            request.abort();
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.in_flight.0.lock().running.remove(&self.key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_limit_one_request_is_refused_and_the_next_works() {
        let quota = Quota::default();
        let mut held: Vec<_> = (0..MAX_IN_FLIGHT)
            .map(|_| quota.reserve(200).unwrap())
            .collect();
        assert_eq!(quota.reserve(200).unwrap_err().code, REFUSED);

        held.pop();
        assert!(quota.reserve(BYTES_PER_PERMIT).is_err());
        assert!(quota.reserve(200).is_ok());
    }
}
