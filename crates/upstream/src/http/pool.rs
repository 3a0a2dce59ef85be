//! Connections that are kept between requests.

use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::FutureExt;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use parking_lot::Mutex;

use super::connection::{Connection, SendError};
use super::dial::Dialler;
use crate::error::Fault;
use crate::permission::Origin;

const MAX_IDLE_CONNECTIONS: usize = 128;
const MAX_IDLE_TIME: Duration = Duration::from_secs(60);
/// A request that meets a connection just as the server closes it has an unknown outcome.
/// Common servers keep theirs for two seconds or more, so one this young is safe to use.
const SAFE_IDLE_TIME: Duration = Duration::from_millis(1500);

/// Whether a request can be sent again if its connection breaks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Resend {
    Allowed,
    Never,
}

/// The connections to one server.
pub struct Pool {
    pub dialler: Dialler,
    /// Oldest first.
    idle: Mutex<Vec<IdleConnection>>,
}

struct IdleConnection {
    connection: Connection,
    /// The body of the last response. An event stream may end a little after its answer, and
    /// dropping it before then would close the connection.
    body: Incoming,
    since: Instant,
}

impl Pool {
    /// A pool with no connections yet.
    pub fn new(dialler: Dialler) -> Self {
        Self {
            dialler,
            idle: Mutex::default(),
        }
    }

    /// Sends the request that `build` makes, on an idle connection or else on a new one.
    ///
    /// An idle connection that turns out to be closed before the first byte is passed over.
    pub async fn send(
        &self,
        build: impl Fn() -> Result<Request<Full<Bytes>>, Fault>,
        origin: &Origin,
        resend: Resend,
    ) -> Result<(Response<Incoming>, Connection), Fault> {
        let max_idle_time = match resend {
            Resend::Allowed => MAX_IDLE_TIME,
            Resend::Never => SAFE_IDLE_TIME,
        };

        loop {
            let request = build()?;
            let idle = self.take(max_idle_time);
            let is_new = idle.is_none();
            let mut connection = match idle {
                Some(connection) => connection,
                None => Box::pin(self.dialler.dial()).await?,
            };

            match connection.send(request, origin).await {
                Ok(response) => return Ok((response, connection)),
                Err(SendError::Failed(fault)) => return Err(fault),
                Err(SendError::ClosedBeforeWriting) => {}
            }

            if is_new {
                let why = "the server closed the connection at once";
                return Err(Fault::Unreachable(why.into()));
            }
        }
    }

    /// Keeps a connection for a later request. `body` is that of its last response.
    pub fn keep(&self, connection: Connection, body: Incoming) {
        let mut idle = self.idle.lock();
        if idle.len() == MAX_IDLE_CONNECTIONS {
            idle.remove(0);
        }

        idle.push(IdleConnection {
            connection,
            body,
            since: Instant::now(),
        });
    }

    /// The youngest connection that is ready. Those met on the way that are of no use are closed.
    fn take(&self, max_idle_time: Duration) -> Option<Connection> {
        let now = Instant::now();
        let mut idle = self.idle.lock();

        for position in (0..idle.len()).rev() {
            let candidate = &mut idle[position];
            let idle_time = now.saturating_duration_since(candidate.since);
            if idle_time < max_idle_time && candidate.connection.is_ready() {
                return Some(idle.remove(position).connection);
            }

            if idle_time >= SAFE_IDLE_TIME || candidate.connection.is_closed() {
                idle.remove(position);
            } else {
                // Reading the end of its last response makes it ready for a later request.
                candidate.body.frame().now_or_never();
            }
        }
        None
    }
}
