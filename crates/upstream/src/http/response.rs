//! Reading the body of a response: one message, or a stream of events.

use byleave_wire::frames::{Collector, Event, EventDecoder, EventKind, Frame};
use byleave_wire::{JsonError, MAX_MESSAGE_BYTES};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};

use super::connection::{Connection, broken};
use super::pool::Pool;
use crate::error::Fault;

/// A response whose head has arrived.
///
/// Dropping it closes its connection, which is how the stateless revision cancels a request.
pub struct HttpResponse<'a> {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub events: EventDecoder,
    body: Incoming,
    /// What has been read from the body, and not yet given to `events`.
    undecoded: Bytes,
    connection: Connection,
    pool: &'a Pool,
}

impl<'a> HttpResponse<'a> {
    /// `connection` goes back to `pool` if the response is released.
    pub fn new(response: Response<Incoming>, connection: Connection, pool: &'a Pool) -> Self {
        let (head, body) = response.into_parts();

        Self {
            status: head.status,
            headers: head.headers,
            events: EventDecoder::new(MAX_MESSAGE_BYTES),
            body,
            undecoded: Bytes::new(),
            connection,
            pool,
        }
    }

    /// A header's value. It is empty when the header is missing or is not text.
    pub fn header(&self, name: &HeaderName) -> &str {
        let value = self.headers.get(name).and_then(|value| value.to_str().ok());
        value.unwrap_or_default()
    }

    /// Whether this is a successful response whose body is server-sent events.
    pub fn is_event_stream(&self) -> bool {
        let content_type = self.header(&CONTENT_TYPE);
        let (media_type, _parameters) = content_type.split_once(';').unwrap_or((content_type, ""));

        self.status == StatusCode::OK
            && media_type
                .trim_ascii()
                .eq_ignore_ascii_case("text/event-stream")
    }

    /// Reads a body that is one message, and releases the connection.
    pub async fn read_whole(mut self) -> Result<Frame, Fault> {
        let too_large = || Fault::Malformed(JsonError::TooLarge.to_string());

        let announced_bytes = usize::try_from(self.body.size_hint().lower()).unwrap_or(usize::MAX);
        if announced_bytes > MAX_MESSAGE_BYTES {
            return Err(too_large());
        }

        let mut collector = Collector::new(MAX_MESSAGE_BYTES, announced_bytes);
        while !self.body.is_end_stream()
            && let Some(piece) = self.next_piece().await?
        {
            collector.push(piece);
            if collector.is_oversized() {
                return Err(too_large());
            }
        }

        self.release();
        Ok(collector.take())
    }

    /// The next event of any kind, or `None` at the end of the stream.
    pub async fn next_event(&mut self) -> Result<Option<Event>, Fault> {
        loop {
            if let Some(event) = self.events.next(&mut self.undecoded) {
                return Ok(Some(event));
            }

            let Some(piece) = self.next_piece().await? else {
                return Ok(None);
            };
            self.undecoded = piece;
        }
    }

    /// The next event that holds a JSON-RPC message, or `None` at the end of the stream.
    pub async fn next_message(&mut self) -> Result<Option<Frame>, Fault> {
        while let Some(event) = self.next_event().await? {
            if event.kind == EventKind::Message {
                return Ok(Some(event.data));
            }
        }
        Ok(None)
    }

    /// Gives each message to `receive`, until the stream ends or breaks.
    pub async fn read_messages(&mut self, mut receive: impl FnMut(Frame)) {
        while let Ok(Some(frame)) = self.next_message().await {
            receive(frame);
        }
    }

    /// Lets another request use the connection, once the server has ended this response.
    pub fn release(self) {
        self.pool.keep(self.connection, self.body);
    }

    async fn next_piece(&mut self) -> Result<Option<Bytes>, Fault> {
        match self.body.frame().await {
            // A part that is not data holds trailers, which count as an empty piece.
            Some(Ok(part)) => Ok(Some(part.into_data().unwrap_or_default())),
            Some(Err(error)) => Err(broken(&error)),
            None => Ok(None),
        }
    }
}
