//! Keeping a request's progress increasing across its rounds.
//!
//! A server may count each round from the start, but the client sees only one request.

use std::sync::Arc;

use byleave_wire::mcp::shift_progress;
use byleave_wire::{Events, Json};
use parking_lot::Mutex;

/// The progress of one request, as its client has seen it.
#[derive(Default)]
pub struct RequestProgress(Arc<Mutex<Counter>>);

#[derive(Default)]
struct Counter {
    /// The last value that the client was told.
    latest: Option<f64>,
    /// What is added to the server's values.
    offset: Option<f64>,
    is_new_round: bool,
}

impl RequestProgress {
    /// Passes notifications on to `events`, with their progress shifted where that is needed.
    pub fn wrap(&self, events: Events) -> Events {
        let counter = Arc::clone(&self.0);

        Arc::new(move |method, mut params| {
            if method == "notifications/progress" {
                params = counter.lock().shift(params);
            }
            events(method, params);
        })
    }

    /// Notes that the next value may have been counted from the start again.
    pub fn begin_round(&self) {
        self.0.lock().is_new_round = true;
    }
}

impl Counter {
    fn shift(&mut self, mut params: Json) -> Json {
        if self.is_new_round
            && let Some(latest) = self.latest
        {
            let offset = self.offset.unwrap_or(0.0);
            let increases = progress_in(&params).is_some_and(|value| value + offset > latest);
            if !increases {
                self.offset = Some(latest + 1.0);
            }
        }
        self.is_new_round = false;

        if let Some(offset) = self.offset {
            params = shift_progress(&params, offset);
        }
        self.latest = progress_in(&params).or(self.latest);
        params
    }
}

fn progress_in(params: &Json) -> Option<f64> {
    params.get("progress")?.as_f64()
}
