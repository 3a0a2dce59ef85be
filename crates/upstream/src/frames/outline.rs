//! The top level of a JSON object, read leniently and piece by piece.

const LONGEST_MEMBER: usize = 512;
const MOST_MEMBERS: usize = 16;

/// Keeps each top-level member, with an empty object or array in place of a full one. Long members are left out.
#[derive(Default)]
pub struct Outline {
    members: Vec<u8>,
    member: Vec<u8>,
    members_seen: usize,
    depth: usize,
    in_string: bool,
    escaped: bool,
    done: bool,
}

impl Outline {
    pub fn of(start: &[u8]) -> Self {
        let mut outline = Self::default();
        outline.push(start);
        outline
    }

    pub fn push(&mut self, mut bytes: &[u8]) {
        while !self.done {
            if self.in_string && !self.escaped && !self.is_recording() {
                bytes = &bytes[memchr::memchr2(b'"', b'\\', bytes).unwrap_or(bytes.len())..];
            }
            let Some((&byte, rest)) = bytes.split_first() else {
                return;
            };
            self.step(byte);
            bytes = rest;
        }
    }

    /// A member that was cut off is left out.
    pub fn finish(&self) -> Vec<u8> {
        [b"{", self.members.as_slice(), b"}"].concat()
    }

    fn step(&mut self, byte: u8) {
        match byte {
            _ if self.in_string => {
                self.in_string = self.escaped || byte != b'"';
                self.escaped = !self.escaped && byte == b'\\';
                self.record(byte);
            }
            b' ' | b'\t' | b'\r' | b'\n' => {}
            b'{' if self.depth == 0 => self.depth = 1,
            _ if self.depth == 0 => self.done = true,
            b',' | b'}' if self.depth == 1 => {
                self.end_member();
                self.members_seen += 1;
                self.done = byte == b'}' || self.members_seen == MOST_MEMBERS;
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
                self.in_string = byte == b'"';
                self.record(byte);
            }
        }
    }

    fn is_recording(&self) -> bool {
        self.depth == 1 && self.member.len() < LONGEST_MEMBER
    }

    fn record(&mut self, byte: u8) {
        if self.is_recording() {
            self.member.push(byte);
        }
    }

    /// Keeps the member if the outline is still valid with it: one that is broken or repeated hides no other.
    fn end_member(&mut self) {
        let before = self.members.len();
        if self.is_recording() && !self.member.is_empty() {
            self.members.extend((before > 0).then_some(b','));
            self.members.extend_from_slice(&self.member);
            if byleave_wire::Json::parse(self.finish()).is_err() {
                self.members.truncate(before);
            }
        }
        self.member.clear();
    }
}
