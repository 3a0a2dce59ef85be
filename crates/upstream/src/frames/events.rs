//! Server-sent events, as the HTML standard defines them.

use std::mem::take;
use std::time::Duration;

use bytes::{Buf, Bytes};

use super::{BYTE_ORDER_MARK, Collector, Frame};

/// Longer lines are ignored, unless they hold data.
const LONGEST_FIELD: usize = 4096;
const DATA: &[u8] = b"data:";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub kind: EventKind,
    pub data: Frame,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EventKind {
    #[default]
    Message,
    /// Where the HTTP+SSE transport takes messages.
    Endpoint,
    Other,
}

pub struct Events {
    /// Where to resume, if the server said.
    pub last_id: Option<Vec<u8>>,
    /// How long to wait before resuming, if the server said.
    pub retry: Option<Duration>,
    /// The event's id counts only once the event is whole.
    id: Option<Vec<u8>>,
    kind: EventKind,
    data: Collector,
    has_data: bool,
    line: Line,
    field: Vec<u8>,
    after_carriage_return: bool,
}

/// What the current line is known to be.
#[derive(Default, PartialEq)]
enum Line {
    #[default]
    Field,
    DataStart,
    Data,
}

impl Events {
    pub fn new(limit: usize) -> Self {
        Self {
            last_id: None,
            retry: None,
            id: None,
            kind: EventKind::Message,
            data: Collector::new(limit, 0),
            has_data: false,
            line: Line::Field,
            field: Vec::new(),
            after_carriage_return: false,
        }
    }

    /// Consumes `input` up to the end of the next event that has data, or else whole.
    pub fn next(&mut self, input: &mut Bytes) -> Option<Event> {
        while let Some(&first) = input.first() {
            if take(&mut self.after_carriage_return) && first == b'\n' {
                input.advance(1);
                continue;
            }
            let length = memchr::memchr2(b'\r', b'\n', input).unwrap_or(input.len());
            self.extend_line(input.split_to(length));
            if !input.is_empty() {
                self.after_carriage_return = input.get_u8() == b'\r';
                if let Some(event) = self.end_line() {
                    return Some(event);
                }
            }
        }
        None
    }

    fn extend_line(&mut self, mut piece: Bytes) {
        while self.line == Line::Field && !piece.is_empty() && self.field.len() <= LONGEST_FIELD {
            self.field.push(piece.get_u8());
            if self.field == BYTE_ORDER_MARK {
                self.field.clear();
            } else if self.field == DATA {
                self.start_data();
                self.line = Line::DataStart;
            }
        }
        if self.line == Line::DataStart && !piece.is_empty() {
            piece.advance(usize::from(piece.starts_with(b" ")));
            self.line = Line::Data;
        }
        if self.line == Line::Data {
            self.data.push(piece);
        }
    }

    fn start_data(&mut self) {
        if std::mem::replace(&mut self.has_data, true) {
            self.data.push(Bytes::from_static(b"\n"));
        }
    }

    fn end_line(&mut self) -> Option<Event> {
        if self.field.is_empty() {
            return self.end_event();
        }
        if take(&mut self.line) == Line::Field && self.field.len() <= LONGEST_FIELD {
            self.read_field();
        }
        self.field.clear();
        None
    }

    fn read_field(&mut self) {
        let mut parts = self.field.splitn(2, |&byte| byte == b':');
        let (name, value) = (
            parts.next().unwrap_or_default(),
            parts.next().unwrap_or_default(),
        );
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match (name, value) {
            (b"data", _) => self.start_data(),
            (b"event", b"message" | b"") => self.kind = EventKind::Message,
            (b"event", b"endpoint") => self.kind = EventKind::Endpoint,
            (b"event", _) => self.kind = EventKind::Other,
            (b"id", _) if !value.contains(&0) => self.id = Some(value.into()),
            (b"retry", _) if value.iter().all(u8::is_ascii_digit) => {
                let milliseconds = str::from_utf8(value)
                    .ok()
                    .and_then(|text| text.parse::<u32>().ok());
                self.retry = milliseconds
                    .map(|count| Duration::from_millis(count.into()))
                    .or(self.retry);
            }
            _ => {}
        }
    }

    fn end_event(&mut self) -> Option<Event> {
        if let Some(id) = self.id.take() {
            self.last_id = Some(id).filter(|id| !id.is_empty());
        }
        self.has_data = false;
        let event = Event {
            kind: take(&mut self.kind),
            data: self.data.take(),
        };
        Some(event).filter(|event| !event.data.as_ref().is_ok_and(Bytes::is_empty))
    }
}
