//! The two kinds of response body: one JSON message, or a stream of server-sent events.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderName, HeaderValue, StatusCode};
use hyper::body::{self, SizeHint};

use crate::outbound::{Framing, Outbound};

/// Tells nginx whether it may hold back a response's body.
const PROXY_BUFFERING: HeaderName = HeaderName::from_static("x-accel-buffering");

/// A response whose body is one message.
pub fn json(status: StatusCode, message: Outbound) -> Response {
    let body = SizedBody {
        unsent_bytes: message.size(),
        pieces: message.pieces(Framing::Body),
    };

    let mut response = with_content_type("application/json", Body::new(body));
    *response.status_mut() = status;
    response
}

/// A response whose body is these bytes of an event stream.
pub fn events(pieces: impl Stream<Item = Bytes> + Send + 'static) -> Response {
    let body = Body::from_stream(pieces.map(Ok::<_, Infallible>));

    let mut response = with_content_type("text/event-stream", body);
    let headers = response.headers_mut();
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(PROXY_BUFFERING, HeaderValue::from_static("no"));
    response
}

fn with_content_type(content_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    let content_type = HeaderValue::from_static(content_type);
    response.headers_mut().insert(CONTENT_TYPE, content_type);
    response
}

/// A body that comes in several pieces, and whose length is known beforehand.
struct SizedBody<P> {
    pieces: P,
    unsent_bytes: usize,
}

impl<P: Iterator<Item = Bytes> + Unpin> body::Body for SizedBody<P> {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context,
    ) -> Poll<Option<Result<body::Frame<Bytes>, Infallible>>> {
        let Some(piece) = self.pieces.next() else {
            return Poll::Ready(None);
        };

        self.unsent_bytes -= piece.len();
        Poll::Ready(Some(Ok(body::Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.unsent_bytes == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.unsent_bytes as u64)
    }
}
