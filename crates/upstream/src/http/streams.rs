//! The GET stream of Streamable HTTP, which carries the messages that belong to no request.

use std::time::{Duration, Instant};

use byleave_wire::frames::Frame;
use http::StatusCode;
use tokio::time::sleep;

use super::channel::{HttpChannel, MIN_RECONNECT_DELAY};
use crate::error::Fault;

const MAX_RECONNECT_DELAY: Duration = Duration::from_secs(30);

/// What the GET stream yields.
pub enum StreamItem {
    Message(Frame),
    /// The stream was opened again, so messages may have been missed.
    Reopened,
}

impl HttpChannel {
    /// Keeps the GET stream open, with back-off, and gives what it yields to `receive`.
    ///
    /// It returns only if the server offers no such stream, or refuses to open it again.
    pub async fn follow_get_stream(
        &self,
        mut receive: impl FnMut(StreamItem),
    ) -> Result<(), Fault> {
        let mut last_id: Option<Vec<u8>> = None;
        let mut delay = MIN_RECONNECT_DELAY;
        let mut was_ever_open = false;

        loop {
            let started = Instant::now();

            match self.get_stream(last_id.as_deref()).await {
                Ok(mut stream) if stream.is_event_stream() => {
                    if was_ever_open {
                        receive(StreamItem::Reopened);
                    }
                    was_ever_open = true;

                    stream.events.last_id = last_id;
                    stream
                        .read_messages(|frame| receive(StreamItem::Message(frame)))
                        .await;
                    last_id = stream.events.last_id;

                    if started.elapsed() > MAX_RECONNECT_DELAY {
                        delay = MIN_RECONNECT_DELAY;
                    }
                    if let Some(requested) = stream.events.retry {
                        delay = delay.max(requested);
                    }
                }
                Ok(response) if is_temporary(response.status) => {}
                // The server may have forgotten that place in the stream, and not the session.
                Ok(_) if last_id.is_some() => last_id = None,
                Ok(response) if was_ever_open => {
                    self.read_error(response).await.into_rpc_error()?;
                    return Ok(());
                }
                // Some servers answer 404 where they mean 405. A refusal therefore says nothing
                // about a session that has never had a stream.
                Ok(_) => return Ok(()),
                Err(_unreachable) => {}
            }

            sleep(delay).await;
            delay = (delay * 2).min(MAX_RECONNECT_DELAY);
        }
    }
}

fn is_temporary(status: StatusCode) -> bool {
    status.is_server_error()
        || matches!(status, StatusCode::CONFLICT | StatusCode::TOO_MANY_REQUESTS)
}
