//! Connections that are kept between requests.

use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::FutureExt;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use parking_lot::Mutex;

use super::dial::{Dialler, Sender};
use crate::error::{Fault, root_cause};

const MOST_IDLE: usize = 128;
const LONGEST_IDLE: Duration = Duration::from_secs(60);
/// A request that meets a connection just as the server closes it has an unknown outcome.
/// Common servers keep theirs for two seconds or more.
const SURELY_OPEN: Duration = Duration::from_millis(1500);

pub struct Pool {
    pub dialler: Dialler,
    /// Oldest first.
    idle: Mutex<Vec<Idle>>,
}

struct Idle {
    sender: Sender,
    /// The last reply. An event stream may end a little after its answer, and dropping it would close the connection.
    body: Incoming,
    since: Instant,
}

impl Pool {
    pub fn new(dialler: Dialler) -> Self {
        Self {
            dialler,
            idle: Mutex::default(),
        }
    }

    pub async fn send(
        &self,
        mut request: Request<Full<Bytes>>,
        repeatable: bool,
    ) -> Result<(Response<Incoming>, Sender), Fault> {
        loop {
            let (mut sender, is_new) = match self.take(if repeatable {
                LONGEST_IDLE
            } else {
                SURELY_OPEN
            }) {
                Some(sender) => (sender, false),
                None => (Box::pin(self.dialler.dial()).await?, true),
            };
            let mut error = match sender.try_send_request(request).await {
                Ok(response) => return Ok((response, sender)),
                Err(error) => error,
            };
            request = match error.take_message() {
                Some(unsent) if !is_new => unsent,
                Some(_) => {
                    return Err(Fault::Unreachable(
                        "the server closed the connection at once".into(),
                    ));
                }
                None => return Err(broken(&error.into_error())),
            };
        }
    }

    pub fn keep(&self, sender: Sender, body: Incoming) {
        let mut idle = self.idle.lock();
        if idle.len() == MOST_IDLE {
            idle.remove(0);
        }
        idle.push(Idle {
            sender,
            body,
            since: Instant::now(),
        });
    }

    fn take(&self, longest_idle: Duration) -> Option<Sender> {
        let now = Instant::now();
        let mut idle = self.idle.lock();
        for position in (0..idle.len()).rev() {
            let candidate = &mut idle[position];
            let age = now.saturating_duration_since(candidate.since);
            if age < longest_idle && candidate.sender.is_ready() {
                return Some(idle.remove(position).sender);
            }
            if age >= SURELY_OPEN || candidate.sender.is_closed() {
                idle.remove(position);
            } else {
                candidate.body.frame().now_or_never();
            }
        }
        None
    }
}

pub fn broken(error: &hyper::Error) -> Fault {
    Fault::Lost(format!(
        "the connection to the server broke: {}",
        root_cause(error)
    ))
}
