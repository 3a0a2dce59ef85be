//! Messages on their way to a client. A large result is never copied into its envelope.

use byleave_wire::{Json, Message, RpcError};
use bytes::Bytes;

/// Below this size, copying a result costs less than writing it as a piece of its own.
const MIN_SHARED_BYTES: usize = 8 << 10;

/// The text of one JSON-RPC message: `head`, then `shared`, then `closing_byte`.
pub struct Outbound {
    head: Vec<u8>,
    /// The part that shares its memory with the value that it came from.
    shared: Bytes,
    closing_byte: u8,
}

/// What a transport puts around each message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    /// Nothing, as the message is the whole of an HTTP body.
    Body,
    /// A line feed after it.
    Line,
    /// The fields of a server-sent event.
    Event,
}

impl Outbound {
    /// A successful response. `result` must be an object.
    pub fn result(id: &Json, result: &Json) -> Self {
        Self::result_with(id, "", result)
    }

    /// A successful response, with more members at the start of its result.
    ///
    /// `members` is their JSON text. `result` must be an object that has none of them.
    pub fn result_with(id: &Json, members: &str, result: &Json) -> Self {
        let after_opening_brace = result.to_bytes().slice(1..);
        let is_result_empty = after_opening_brace.trim_ascii_start().starts_with(b"}");
        let separator: &[u8] = if members.is_empty() || is_result_empty {
            b""
        } else {
            b","
        };

        let head = [
            br#"{"jsonrpc":"2.0","id":"#,
            id.bytes(),
            br#","result":{"#,
            members.as_bytes(),
            separator,
        ];
        Self {
            head: head.concat(),
            shared: after_opening_brace,
            closing_byte: b'}',
        }
    }

    /// A response that reports an error.
    pub fn error(id: Json, error: RpcError) -> Self {
        Self::of(&Message::Response {
            id,
            answer: Err(error),
        })
    }

    /// A notification with this method and these params.
    pub fn notification(method: &str, params: Json) -> Self {
        Self::of(&Message::Notification {
            method: method.into(),
            params,
        })
    }

    /// Any message, written out whole.
    pub fn of(message: &Message) -> Self {
        let text = message.to_json().to_bytes();
        Self {
            head: Vec::new(),
            shared: text.slice(..text.len() - 1),
            closing_byte: b'}',
        }
    }

    /// Several messages as one JSON array.
    pub fn batch(members: Vec<Self>) -> Self {
        let mut head = vec![b'['];
        for (position, member) in members.into_iter().enumerate() {
            if position > 0 {
                head.push(b',');
            }
            for piece in member.pieces(Framing::Body) {
                head.extend_from_slice(&piece);
            }
        }

        Self {
            head,
            shared: Bytes::new(),
            closing_byte: b']',
        }
    }

    /// Its length in bytes, without any framing.
    pub fn size(&self) -> usize {
        self.head.len() + self.shared.len() + 1
    }

    /// The bytes to write, in order.
    pub fn pieces(self, framing: Framing) -> impl Iterator<Item = Bytes> + use<> {
        let (prefix, suffix) = framing.delimiters();
        let must_join_lines = framing != Framing::Body
            && (has_line_break(&self.head) || has_line_break(&self.shared));

        let pieces = if must_join_lines || self.shared.len() < MIN_SHARED_BYTES {
            let mut whole = [
                prefix,
                &self.head,
                &self.shared,
                &[self.closing_byte],
                suffix,
            ]
            .concat();
            if must_join_lines {
                join_lines(&mut whole[prefix.len()..][..self.size()]);
            }
            [whole.into(), Bytes::new(), Bytes::new()]
        } else {
            let start = [prefix, &self.head].concat();
            let end = [&[self.closing_byte], suffix].concat();
            [start.into(), self.shared, end.into()]
        };

        pieces.into_iter().filter(|piece| !piece.is_empty())
    }
}

impl Framing {
    /// What comes before a message, and what comes after it.
    fn delimiters(self) -> (&'static [u8], &'static [u8]) {
        match self {
            Self::Body => (b"", b""),
            Self::Line => (b"", b"\n"),
            Self::Event => (b"event: message\ndata: ", b"\n\n"),
        }
    }
}

fn has_line_break(text: &[u8]) -> bool {
    memchr::memchr2(b'\n', b'\r', text).is_some()
}

/// In JSON a raw line break is only ever white space, so a space can take its place.
fn join_lines(json: &mut [u8]) {
    for byte in json {
        if matches!(byte, b'\n' | b'\r') {
            *byte = b' ';
        }
    }
}

#[cfg(test)]
mod tests {
    use byleave_wire::object;

    use super::*;

    fn written(message: Outbound, framing: Framing) -> String {
        String::from_utf8(message.pieces(framing).flatten().collect()).unwrap()
    }

    #[test]
    fn members_are_added_to_empty_and_full_results() {
        for (members, result, expected) in [
            (r#""a":1"#, "{ }", r#"{"a":1 }"#),
            (r#""a":1"#, r#"{"b":2}"#, r#"{"a":1,"b":2}"#),
            ("", r#"{"b":2}"#, r#"{"b":2}"#),
        ] {
            let message = Outbound::result_with(&Json::of("7"), members, &result.parse().unwrap());
            assert_eq!(
                written(message, Framing::Body),
                format!(r#"{{"jsonrpc":"2.0","id":"7","result":{expected}}}"#)
            );
        }
    }

    #[test]
    fn an_indented_result_becomes_one_line_alone_or_in_a_batch() {
        let indented: Json = "{\r\n\"a\":\"\\n\"\n}".parse().unwrap();
        let message = || Outbound::result(&Json::of(&1), &indented);
        let line = r#"{"jsonrpc":"2.0","id":1,"result":{  "a":"\n" }}"#;

        assert_eq!(
            written(message(), Framing::Event),
            format!("event: message\ndata: {line}\n\n")
        );

        let batch = Outbound::batch(vec![message(), message()]);
        assert_eq!(written(batch, Framing::Line), format!("[{line},{line}]\n"));
    }

    #[test]
    fn a_large_result_is_not_copied() {
        let result = object! { "text" => "x".repeat(MIN_SHARED_BYTES) };
        let message = Outbound::result(&Json::of(&1), &result);
        let pieces: Vec<_> = message.pieces(Framing::Line).collect();

        assert_eq!(pieces[1].as_ptr(), result.bytes()[1..].as_ptr());
        assert_eq!(
            Json::parse(pieces.concat()).unwrap().get("result"),
            Some(result)
        );
    }
}
