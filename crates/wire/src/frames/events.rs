//! Server-sent events, as the HTML standard defines them.

use std::mem::take;
use std::time::Duration;

use bytes::{Buf, Bytes};

use super::{BYTE_ORDER_MARK, Collector, Frame, is_empty};

/// Longer lines are ignored, unless they hold data.
const MAX_FIELD_BYTES: usize = 4096;
const DATA_PREFIX: &[u8] = b"data:";

/// One event that has data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub kind: EventKind,
    pub data: Frame,
}

/// What an event's `event` field says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EventKind {
    /// A JSON-RPC message.
    #[default]
    Message,
    /// The address at which the HTTP+SSE transport takes messages.
    Endpoint,
    /// A kind that MCP does not use.
    Other,
}

/// Cuts a stream into events, wherever its pieces happen to end.
pub struct EventDecoder {
    /// The id of the last whole event, after which the stream can be resumed.
    pub last_id: Option<Vec<u8>>,
    /// How long to wait before resuming, if the server said.
    pub retry: Option<Duration>,
    /// The current event's id, which counts only once the event is whole.
    id: Option<Vec<u8>>,
    kind: EventKind,
    data: Collector,
    has_data: bool,
    position: Position,
    /// The current line, or only its prefix if it holds data.
    field: Vec<u8>,
    is_after_carriage_return: bool,
}

/// Where in the current line the decoder is.
#[derive(Default, PartialEq)]
enum Position {
    /// In a line that is not known to hold data.
    #[default]
    InField,
    /// Just after `data:`, where one space is skipped.
    AtDataStart,
    InData,
}

impl EventDecoder {
    /// Events with more than `limit` bytes of data are reported as oversized.
    pub fn new(limit: usize) -> Self {
        Self {
            last_id: None,
            retry: None,
            id: None,
            kind: EventKind::Message,
            data: Collector::new(limit, 0),
            has_data: false,
            position: Position::InField,
            field: Vec::new(),
            is_after_carriage_return: false,
        }
    }

    /// Consumes `input` up to the end of the next event that has data, and returns that event.
    ///
    /// If no such event ends within `input`, all of it is consumed.
    pub fn next(&mut self, input: &mut Bytes) -> Option<Event> {
        while let Some(&first) = input.first() {
            // A line ends with CR, LF or both, and the two may come in different pieces.
            if take(&mut self.is_after_carriage_return) && first == b'\n' {
                input.advance(1);
                continue;
            }

            let length = memchr::memchr2(b'\r', b'\n', input).unwrap_or(input.len());
            self.extend_line(input.split_to(length));
            if input.is_empty() {
                break;
            }

            self.is_after_carriage_return = input.get_u8() == b'\r';
            if let Some(event) = self.end_line() {
                return Some(event);
            }
        }
        None
    }

    fn extend_line(&mut self, mut piece: Bytes) {
        while self.position == Position::InField
            && !piece.is_empty()
            && self.field.len() <= MAX_FIELD_BYTES
        {
            self.field.push(piece.get_u8());
            if self.field == BYTE_ORDER_MARK {
                self.field.clear();
            } else if self.field == DATA_PREFIX {
                self.start_data_line();
                self.position = Position::AtDataStart;
            }
        }

        if self.position == Position::AtDataStart && !piece.is_empty() {
            if piece.starts_with(b" ") {
                piece.advance(1);
            }
            self.position = Position::InData;
        }

        if self.position == Position::InData {
            self.data.push(piece);
        }
    }

    /// An event's lines of data are joined by line feeds.
    fn start_data_line(&mut self) {
        if self.has_data {
            self.data.push(Bytes::from_static(b"\n"));
        }
        self.has_data = true;
    }

    /// A blank line ends the event.
    fn end_line(&mut self) -> Option<Event> {
        if self.field.is_empty() {
            return self.end_event();
        }

        if self.position == Position::InField && self.field.len() <= MAX_FIELD_BYTES {
            self.read_field();
        }
        self.position = Position::InField;
        self.field.clear();
        None
    }

    fn read_field(&mut self) {
        let mut parts = self.field.splitn(2, |&byte| byte == b':');
        let name = parts.next().unwrap_or_default();
        let value = parts.next().unwrap_or_default();
        let value = value.strip_prefix(b" ").unwrap_or(value);

        match name {
            b"data" => self.start_data_line(),
            b"event" => self.kind = EventKind::named(value),
            b"id" if !value.contains(&0) => self.id = Some(value.into()),
            b"retry" => self.retry = read_milliseconds(value).or(self.retry),
            _ => {}
        }
    }

    fn end_event(&mut self) -> Option<Event> {
        if let Some(id) = self.id.take() {
            // An empty id makes the client forget the last one.
            self.last_id = if id.is_empty() { None } else { Some(id) };
        }

        self.has_data = false;
        let kind = take(&mut self.kind);
        let data = self.data.take();
        if is_empty(&data) {
            return None;
        }
        Some(Event { kind, data })
    }
}

impl EventKind {
    fn named(name: &[u8]) -> Self {
        match name {
            b"message" | b"" => Self::Message,
            b"endpoint" => Self::Endpoint,
            _ => Self::Other,
        }
    }
}

fn read_milliseconds(digits: &[u8]) -> Option<Duration> {
    // `parse` would take a sign too, which the standard does not.
    if !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }

    let count: u32 = str::from_utf8(digits).ok()?.parse().ok()?;
    Some(Duration::from_millis(count.into()))
}
