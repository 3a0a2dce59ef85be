//! The lines that have been authorized, and wait for their `byleave exec`.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use byleave_adapters::ShellLine;
use byleave_gate::ContainedLine;
use byleave_wire::{Digest, random_id};
use parking_lot::Mutex;
use tokio::time::Instant;

/// A client runs a line as soon as its hook has answered, unless it asks its user first.
const LIFETIME: Duration = Duration::from_secs(60);

/// A line that may run once. Dropping it logs its call as not sent.
pub struct Ticket {
    pub permission: ContainedLine,
    pub shell_line: ShellLine,
}

struct Issued {
    ticket: Ticket,
    /// The monotonic clock stands still while the machine sleeps, and the other can be set back.
    at: (Instant, SystemTime),
}

/// The tickets that are still good, by the digests of their texts.
#[derive(Default)]
pub struct Tickets(Mutex<HashMap<Digest, Issued>>);

impl Tickets {
    /// Keeps a ticket, and returns its text. That starts with the name of the keeper.
    pub fn issue(&self, keeper_name: &str, ticket: Ticket) -> String {
        let text = format!("{keeper_name}{}", random_id());
        let at = (Instant::now(), SystemTime::now());

        self.0
            .lock()
            .insert(Digest::of(&text), Issued { ticket, at });
        text
    }

    /// Takes the ticket with this text, unless it has been used or has lapsed.
    pub fn redeem(&self, text: &str) -> Option<Ticket> {
        self.drop_lapsed();

        let issued = self.0.lock().remove(&Digest::of(text))?;
        Some(issued.ticket)
    }

    pub fn drop_lapsed(&self) {
        self.0.lock().retain(|_, issued| !issued.has_lapsed());
    }

    pub fn drop_all(&self) {
        self.0.lock().clear();
    }
}

impl Issued {
    fn has_lapsed(&self) -> bool {
        let (monotonic, wall) = self.at;
        let by_wall_clock = wall.elapsed().unwrap_or_default();

        monotonic.elapsed().max(by_wall_clock) > LIFETIME
    }
}
