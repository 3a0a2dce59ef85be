//! Bodies and their headers.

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

use crate::frame::{Frame, Framing};

pub fn json(status: StatusCode, frame: Frame) -> Response {
    let unsent = frame.size();
    let mut response = typed(
        "application/json",
        Body::new(Whole {
            pieces: frame.pieces(Framing::Whole),
            unsent,
        }),
    );
    *response.status_mut() = status;
    response
}

pub fn events(pieces: impl Stream<Item = Bytes> + Send + 'static) -> Response {
    let mut response = typed(
        "text/event-stream",
        Body::from_stream(pieces.map(Ok::<_, Infallible>)),
    );
    let headers = response.headers_mut();
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(
        HeaderName::from_static("x-accel-buffering"),
        HeaderValue::from_static("no"),
    );
    response
}

fn typed(content_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// A body of known length.
struct Whole<P> {
    pieces: P,
    unsent: usize,
}

impl<P: Iterator<Item = Bytes> + Unpin> body::Body for Whole<P> {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context,
    ) -> Poll<Option<Result<body::Frame<Bytes>, Infallible>>> {
        let piece = self
            .pieces
            .next()
            .inspect(|piece| self.unsent -= piece.len());
        Poll::Ready(piece.map(|piece| Ok(body::Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.unsent == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.unsent as u64)
    }
}
