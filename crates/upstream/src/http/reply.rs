//! Reading the body of a reply: one message, or a stream of events.

use byleave_wire::{JsonError, MAX_MESSAGE_BYTES};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};

use super::connection::{Connection, broken};
use super::pool::Pool;
use crate::error::Fault;
use byleave_wire::frames::{Collector, Event, EventDecoder, Frame};

/// Dropping a reply closes its connection, which is how the stateless revision cancels.
pub struct Reply<'a> {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub events: EventDecoder,
    body: Incoming,
    unread: Bytes,
    connection: Connection,
    pool: &'a Pool,
}

impl<'a> Reply<'a> {
    pub fn new(response: Response<Incoming>, connection: Connection, pool: &'a Pool) -> Self {
        let (head, body) = response.into_parts();
        let events = EventDecoder::new(MAX_MESSAGE_BYTES);
        Self {
            status: head.status,
            headers: head.headers,
            events,
            body,
            unread: Bytes::new(),
            connection,
            pool,
        }
    }

    /// Empty when the header is missing or is not text.
    pub fn header(&self, name: &HeaderName) -> &str {
        self.headers
            .get(name)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
    }

    pub fn is_event_stream(&self) -> bool {
        let media_type = self
            .header(&CONTENT_TYPE)
            .split(';')
            .next()
            .unwrap_or_default();
        self.status == StatusCode::OK
            && media_type
                .trim_ascii()
                .eq_ignore_ascii_case("text/event-stream")
    }

    pub async fn whole(mut self) -> Result<Frame, Fault> {
        let announced = usize::try_from(self.body.size_hint().lower()).unwrap_or(usize::MAX);
        let mut collector = Collector::new(MAX_MESSAGE_BYTES, announced);
        while announced <= MAX_MESSAGE_BYTES && !collector.is_oversized() {
            let piece = if self.body.is_end_stream() {
                None
            } else {
                self.piece().await?
            };
            let Some(piece) = piece else {
                self.release();
                return Ok(collector.take());
            };
            collector.push(piece);
        }
        Err(Fault::Malformed(JsonError::TooLarge.to_string()))
    }

    pub async fn next_event(&mut self) -> Result<Option<Event>, Fault> {
        loop {
            if let Some(event) = self.events.next(&mut self.unread) {
                return Ok(Some(event));
            }
            let Some(piece) = self.piece().await? else {
                return Ok(None);
            };
            self.unread = piece;
        }
    }

    /// Lets another request use the connection, once the server has ended this reply.
    pub fn release(self) {
        self.pool.keep(self.connection, self.body);
    }

    async fn piece(&mut self) -> Result<Option<Bytes>, Fault> {
        let frame = self
            .body
            .frame()
            .await
            .transpose()
            .map_err(|error| broken(&error))?;
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }
}
