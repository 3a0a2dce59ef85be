//! The last check before a request is written to a server.
//!
//! A caller can be revoked while its request waits in a queue, for a connection, or for a retry.
//! Each transport therefore asks the request's [`Permission`] just before it writes the first byte.

use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::timeout;

use crate::error::Fault;

/// A permission that has lapsed again after this many renewals is given up.
const MAX_RENEWALS: u32 = 10;
/// Later requests to a stdio server wait behind a renewal, so it must not last for ever.
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(10);

/// Says whether a caller's request may still be sent.
///
/// It is asked before every write that is made for the caller, so it can be asked several times:
/// after a redirect, before a retry, or for each resource of a subscription.
pub trait Permission: Send + Sync {
    /// Cheap and synchronous. True means that the first byte may be written right now, and the
    /// gate then counts the call as sent.
    fn try_begin(&self) -> bool;

    /// After `try_begin` said no: asks the store. True means try `try_begin` again; false means
    /// withdrawn for good.
    fn renew(&self) -> BoxFuture<'_, bool>;
}

/// For whom a message is sent.
#[derive(Clone)]
pub enum Origin {
    /// byleave's own message, such as a handshake or a cancellation. It needs no permission.
    Own,
    /// A message for a caller, which is written only while this permission holds.
    Caller(Arc<dyn Permission>),
}

/// The check of one write, which renews a lapsed permission a bounded number of times.
pub struct PermissionCheck {
    origin: Origin,
    renewal: Option<BoxFuture<'static, Result<(), Fault>>>,
    renewals: u32,
}

impl PermissionCheck {
    /// A check that has asked nothing yet.
    pub fn new(origin: Origin) -> Self {
        Self {
            origin,
            renewal: None,
            renewals: 0,
        }
    }

    /// Whether the write may begin right now, without a renewal.
    pub fn try_begin(&self) -> bool {
        match &self.origin {
            Origin::Own => true,
            Origin::Caller(permission) => permission.try_begin(),
        }
    }

    /// Ready with `Ok` when the write may begin right now.
    ///
    /// The writer must then write without waiting. If it has to wait, it polls this again.
    pub fn poll_begin(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Fault>> {
        let Origin::Caller(permission) = &self.origin else {
            return Poll::Ready(Ok(()));
        };

        loop {
            if let Some(renewal) = &mut self.renewal {
                let renewed = ready!(renewal.as_mut().poll(context));
                self.renewal = None;
                renewed?;
            }

            if permission.try_begin() {
                return Poll::Ready(Ok(()));
            }

            if self.renewals == MAX_RENEWALS {
                return Poll::Ready(Err(not_confirmed()));
            }
            self.renewals += 1;
            self.renewal = Some(Box::pin(renew(Arc::clone(permission))));
        }
    }
}

async fn renew(permission: Arc<dyn Permission>) -> Result<(), Fault> {
    match timeout(RENEWAL_TIMEOUT, permission.renew()).await {
        Ok(true) => Ok(()),
        Ok(false) => Err(Fault::Withdrawn),
        Err(_elapsed) => Err(not_confirmed()),
    }
}

fn not_confirmed() -> Fault {
    Fault::Refused("the store is too slow to confirm the caller's permission: try again".into())
}
