//! The top level of a JSON object, read leniently and piece by piece.

use crate::Json;

const MAX_MEMBER_BYTES: usize = 512;
const MAX_MEMBERS: usize = 16;

/// Keeps the first top-level members of an object, however large or broken the rest of it is.
///
/// A nested object or array is kept as an empty one. A long member is left out.
#[derive(Default)]
pub struct Outline {
    /// The members that are kept, with commas between them.
    members: Vec<u8>,
    /// The member that is being read.
    member: Vec<u8>,
    members_seen: usize,
    depth: usize,
    is_in_string: bool,
    is_after_backslash: bool,
    is_done: bool,
}

impl Outline {
    /// The outline of a message that begins with these bytes.
    pub fn of(start: &[u8]) -> Self {
        let mut outline = Self::default();
        outline.push(start);
        outline
    }

    /// Reads the next piece of the message.
    pub fn push(&mut self, mut bytes: &[u8]) {
        while !self.is_done {
            // Most of a large message is in strings that are not kept, so those are skipped.
            if self.is_in_string && !self.is_after_backslash && !self.is_recording() {
                let plain = memchr::memchr2(b'"', b'\\', bytes).unwrap_or(bytes.len());
                bytes = &bytes[plain..];
            }

            let Some((&byte, rest)) = bytes.split_first() else {
                return;
            };
            if self.is_in_string {
                self.read_in_string(byte);
            } else {
                self.read_outside_string(byte);
            }
            bytes = rest;
        }
    }

    /// The text of a valid JSON object. A member that was cut off is left out.
    pub fn finish(&self) -> Vec<u8> {
        [b"{", self.members.as_slice(), b"}"].concat()
    }

    fn read_in_string(&mut self, byte: u8) {
        if self.is_after_backslash {
            self.is_after_backslash = false;
        } else if byte == b'\\' {
            self.is_after_backslash = true;
        } else if byte == b'"' {
            self.is_in_string = false;
        }
        self.record(byte);
    }

    fn read_outside_string(&mut self, byte: u8) {
        if matches!(byte, b' ' | b'\t' | b'\r' | b'\n') {
            return;
        }

        if self.depth == 0 {
            // Only an object has an outline.
            self.is_done = byte != b'{';
            self.depth = 1;
            return;
        }

        match byte {
            b',' | b'}' if self.depth == 1 => {
                self.end_member();
                self.members_seen += 1;
                self.is_done = byte == b'}' || self.members_seen == MAX_MEMBERS;
            }
            b'{' | b'[' => {
                self.record(byte);
                self.depth += 1;
            }
            b'}' | b']' => {
                self.depth -= 1;
                self.record(byte);
            }
            _ => {
                self.is_in_string = byte == b'"';
                self.record(byte);
            }
        }
    }

    fn is_recording(&self) -> bool {
        self.depth == 1 && self.member.len() < MAX_MEMBER_BYTES
    }

    fn record(&mut self, byte: u8) {
        if self.is_recording() {
            self.member.push(byte);
        }
    }

    /// Keeps the member only if the outline is still valid with it, so that a broken or repeated
    /// member hides no other.
    fn end_member(&mut self) {
        if self.is_recording() && !self.member.is_empty() {
            let length_before = self.members.len();
            if length_before > 0 {
                self.members.push(b',');
            }
            self.members.extend_from_slice(&self.member);

            if Json::parse(self.finish()).is_err() {
                self.members.truncate(length_before);
            }
        }
        self.member.clear();
    }
}
