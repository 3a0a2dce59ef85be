//! Messages on their way to a client. A large result is never copied into its envelope.

use byleave_wire::{Json, Message, RpcError};
use bytes::Bytes;

/// Below this size one copy costs less than one more piece to write.
const WORTH_SHARING: usize = 8 << 10;

/// One JSON-RPC message: `head`, then `shared`, then the one byte that closes it.
pub struct Frame {
    head: Vec<u8>,
    shared: Bytes,
    close: u8,
}

/// What a transport puts around each message.
#[derive(Clone, Copy)]
pub enum Framing {
    Whole,
    Line,
    Event,
}

impl Frame {
    /// `added` is the text of members to put into `result`, which must be an object without them.
    pub fn result(id: &Json, added: &str, result: &Json) -> Self {
        let shared = result.to_bytes().slice(1..);
        let is_empty = shared.trim_ascii_start().starts_with(b"}");
        let comma: &[u8] = if added.is_empty() || is_empty {
            b""
        } else {
            b","
        };
        let head = [
            br#"{"jsonrpc":"2.0","id":"#,
            id.bytes(),
            br#","result":{"#,
            added.as_bytes(),
            comma,
        ]
        .concat();
        Self {
            head,
            shared,
            close: b'}',
        }
    }

    pub fn error(id: Json, error: RpcError) -> Self {
        Self::of(&Message::Response {
            id,
            answer: Err(error),
        })
    }

    pub fn notification(method: &str, params: Json) -> Self {
        Self::of(&Message::Notification {
            method: method.into(),
            params,
        })
    }

    pub fn of(message: &Message) -> Self {
        let text = message.to_json().to_bytes();
        Self {
            head: Vec::new(),
            shared: text.slice(..text.len() - 1),
            close: b'}',
        }
    }

    pub fn batch(members: Vec<Self>) -> Self {
        let mut head = vec![b'['];
        for (count, member) in members.into_iter().enumerate() {
            head.extend((count > 0).then_some(b','));
            member
                .pieces(Framing::Whole)
                .for_each(|piece| head.extend_from_slice(&piece));
        }
        Self {
            head,
            shared: Bytes::new(),
            close: b']',
        }
    }

    pub fn size(&self) -> usize {
        self.head.len() + self.shared.len() + 1
    }

    /// The bytes to write, in order.
    pub fn pieces(self, framing: Framing) -> impl Iterator<Item = Bytes> + use<> {
        let (before, after): (&[u8], &[u8]) = match framing {
            Framing::Whole => (b"", b""),
            Framing::Line => (b"", b"\n"),
            Framing::Event => (b"event: message\ndata: ", b"\n\n"),
        };
        let breaks =
            |text: &[u8]| !after.is_empty() && memchr::memchr2(b'\n', b'\r', text).is_some();
        let must_join_lines = breaks(&self.head) || breaks(&self.shared);
        let pieces = if must_join_lines || self.shared.len() < WORTH_SHARING {
            let mut whole = [before, &self.head, &self.shared, &[self.close], after].concat();
            if must_join_lines {
                // In JSON a raw line break is only ever white space.
                let text = before.len()..whole.len() - after.len();
                whole[text]
                    .iter_mut()
                    .filter(|byte| matches!(byte, b'\n' | b'\r'))
                    .for_each(|byte| *byte = b' ');
            }
            [whole.into(), Bytes::new(), Bytes::new()]
        } else {
            [
                [before, &self.head].concat().into(),
                self.shared,
                [&[self.close], after].concat().into(),
            ]
        };
        pieces.into_iter().filter(|piece| !piece.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use byleave_wire::object;

    use super::*;

    fn written(frame: Frame, framing: Framing) -> String {
        String::from_utf8(frame.pieces(framing).flatten().collect()).unwrap()
    }

    #[test]
    fn members_are_added_to_empty_and_full_results() {
        let reply = |added, result: &str| {
            written(
                Frame::result(&Json::of("7"), added, &result.parse().unwrap()),
                Framing::Whole,
            )
        };
        assert_eq!(
            reply(r#""a":1"#, "{ }"),
            r#"{"jsonrpc":"2.0","id":"7","result":{"a":1 }}"#
        );
        assert_eq!(
            reply(r#""a":1"#, r#"{"b":2}"#),
            r#"{"jsonrpc":"2.0","id":"7","result":{"a":1,"b":2}}"#
        );
        assert_eq!(
            reply("", r#"{"b":2}"#),
            r#"{"jsonrpc":"2.0","id":"7","result":{"b":2}}"#
        );
    }

    #[test]
    fn an_indented_result_becomes_one_line_alone_or_in_a_batch() {
        let frame = || Frame::result(&Json::of(&1), "", &"{\r\n\"a\":\"\\n\"\n}".parse().unwrap());
        let line = r#"{"jsonrpc":"2.0","id":1,"result":{  "a":"\n" }}"#;
        assert_eq!(
            written(frame(), Framing::Event),
            format!("event: message\ndata: {line}\n\n")
        );
        assert_eq!(
            written(Frame::batch(vec![frame(), frame()]), Framing::Line),
            format!("[{line},{line}]\n")
        );
    }

    #[test]
    fn a_large_result_is_not_copied() {
        let result = object! { "text" => "x".repeat(WORTH_SHARING) };
        let pieces: Vec<_> = Frame::result(&Json::of(&1), "", &result)
            .pieces(Framing::Line)
            .collect();
        assert_eq!(pieces[1].as_ptr(), result.bytes()[1..].as_ptr());
        assert_eq!(
            Json::parse(pieces.concat()).unwrap().get("result"),
            Some(result)
        );
    }
}
