//! The one pass over a document that checks it and builds its index.

use super::index::{Children, Index, Node};
use super::{MAX_DEPTH, MAX_MESSAGE_BYTES, string};

/// How many characters of a duplicate key an error quotes.
const MAX_QUOTED_KEY_CHARS: usize = 80;

/// Why some bytes are not accepted as JSON.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JsonError {
    #[error("the message is larger than the limit of {} MiB", MAX_MESSAGE_BYTES >> 20)]
    TooLarge,
    #[error("the message is nested deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
    #[error("the message is not valid UTF-8")]
    NotUtf8,
    #[error("the key {0:?} appears twice in one object")]
    DuplicateKey(String),
    #[error("invalid JSON at byte {0}")]
    Syntax(usize),
}

/// How long and how deep a document may be.
#[derive(Clone, Copy)]
pub struct Limits {
    bytes: usize,
    depth: usize,
}

impl Limits {
    /// For outside input.
    pub const MESSAGE: Self = Self {
        bytes: MAX_MESSAGE_BYTES,
        depth: MAX_DEPTH,
    };

    /// For what byleave wrote, which may wrap outside input. The index holds 32-bit offsets.
    pub const OWN: Self = Self {
        bytes: i32::MAX as usize,
        depth: 2 * MAX_DEPTH,
    };
}

/// Checks and indexes a document.
pub fn check(bytes: &[u8], limits: Limits) -> Result<Index, JsonError> {
    if bytes.len() > limits.bytes {
        return Err(JsonError::TooLarge);
    }
    if simdutf8::basic::from_utf8(bytes).is_err() {
        return Err(JsonError::NotUtf8);
    }

    Scanner::run(bytes, limits.depth)
}

/// Indexes a document that this crate wrote. If it is malformed, it has no members or items.
pub fn index(bytes: &[u8]) -> Index {
    Scanner::run(bytes, Limits::OWN.depth).unwrap_or_default()
}

struct Scanner<'a> {
    bytes: &'a [u8],
    /// The offset of the next byte to read.
    offset: usize,
    index: Index,
}

impl Scanner<'_> {
    fn run(bytes: &[u8], max_depth: usize) -> Result<Index, JsonError> {
        let mut scanner = Scanner {
            bytes,
            offset: 0,
            index: Index {
                nodes: Vec::with_capacity(32),
                has_lone_surrogate: false,
            },
        };

        scanner.value(max_depth)?;
        if scanner.skip_space().is_some() {
            return Err(scanner.syntax_error());
        }
        Ok(scanner.index)
    }

    fn value(&mut self, depth_left: usize) -> Result<(), JsonError> {
        let first_byte = self.skip_space();
        let position = self.index.nodes.len();
        self.index.nodes.push(Node {
            start: self.offset as u32,
            ..Node::default()
        });

        match first_byte {
            Some(b'"') => self.index.nodes[position].has_escape = self.string()?,
            Some(b'{') => self.container(b'}', depth_left)?,
            Some(b'[') => self.container(b']', depth_left)?,
            Some(b't') => self.literal(b"true")?,
            Some(b'f') => self.literal(b"false")?,
            Some(b'n') => self.literal(b"null")?,
            _ => self.number()?,
        }

        let after = self.index.nodes.len() as u32;
        let node = &mut self.index.nodes[position];
        node.end = self.offset as u32;
        node.after = after;

        if first_byte == Some(b'{') {
            self.check_keys(position as u32)?;
        }
        Ok(())
    }

    /// Reads an array or an object, which ends with the byte `close`.
    fn container(&mut self, close: u8, depth_left: usize) -> Result<(), JsonError> {
        let depth_left = depth_left.checked_sub(1).ok_or(JsonError::TooDeep)?;
        let is_object = close == b'}';

        self.offset += 1;
        let mut has_more = self.skip_space() != Some(close);
        while has_more {
            if is_object {
                self.key()?;
            }
            self.value(depth_left)?;

            self.skip_space();
            has_more = self.take_one_of(b",");
        }

        self.literal(&[close])
    }

    /// Reads a key and the colon after it.
    fn key(&mut self) -> Result<(), JsonError> {
        if self.skip_space() != Some(b'"') {
            return Err(self.syntax_error());
        }

        // A string holds nothing, so it needs no depth.
        self.value(0)?;
        self.skip_space();
        self.literal(b":")
    }

    /// Refuses an object that has a key twice.
    fn check_keys(&self, object: u32) -> Result<(), JsonError> {
        if self.keys_plainly_differ(object) {
            return Ok(());
        }

        let keys = self.keys_of(object);
        let mut names: Vec<_> = keys.map(|key| key.decoded(self.bytes)).collect();
        names.sort_unstable();

        for pair in names.windows(2) {
            if pair[0] == pair[1] {
                let quoted = pair[0].chars().take(MAX_QUOTED_KEY_CHARS).collect();
                return Err(JsonError::DuplicateKey(quoted));
            }
        }
        Ok(())
    }

    /// A test that most objects pass without any allocation: keys with no escapes differ if a hash
    /// of their length and first byte does.
    fn keys_plainly_differ(&self, object: u32) -> bool {
        let mut seen_hashes = 0_u128;
        for key in self.keys_of(object) {
            let length = key.end - key.start;
            let first_byte = self.bytes[key.start as usize + 1];
            let hash = (length + 7 * u32::from(first_byte)) % u128::BITS;

            let bit = 1 << hash;
            if key.has_escape || seen_hashes & bit != 0 {
                return false;
            }
            seen_hashes |= bit;
        }
        true
    }

    fn keys_of(&self, object: u32) -> impl Iterator<Item = Node> {
        let children = Children::of(&self.index.nodes, object);
        children.step_by(2).map(|(_, key)| key)
    }

    /// Reads a string, and says whether it holds an escape.
    fn string(&mut self) -> Result<bool, JsonError> {
        let bytes = self.bytes;
        let first_special = string::next_special(bytes, self.offset + 1);

        let mut offset = first_special;
        loop {
            match bytes[offset..] {
                [b'"', ..] => break,
                // A line break suggests a long text with many more simple escapes.
                [b'\\', b'n', ..] => offset = string::skip_simple_blocks(bytes, offset + 2),
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'r' | b't', ..] => offset += 2,
                _ => {
                    let Some(escape) = string::unicode_escape(&bytes[offset..]) else {
                        return Err(JsonError::Syntax(offset));
                    };
                    self.index.has_lone_surrogate |= escape.character.is_none();
                    offset += escape.length;
                }
            }
            offset = string::next_special(bytes, offset);
        }

        self.offset = offset + 1;
        Ok(offset != first_special)
    }

    fn number(&mut self) -> Result<(), JsonError> {
        self.take_one_of(b"-");
        if !self.take_one_of(b"0") {
            self.digits()?;
        }

        if self.take_one_of(b".") {
            self.digits()?;
        }

        if self.take_one_of(b"eE") {
            self.take_one_of(b"+-");
            self.digits()?;
        }
        Ok(())
    }

    /// Reads one or more digits.
    fn digits(&mut self) -> Result<(), JsonError> {
        let rest = &self.bytes[self.offset..];
        let count = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        if count == 0 {
            return Err(self.syntax_error());
        }

        self.offset += count;
        Ok(())
    }

    /// Moves past the next byte if it is one of these, and says whether it was.
    fn take_one_of(&mut self, wanted: &[u8]) -> bool {
        let next = self.bytes.get(self.offset);
        let is_wanted = next.is_some_and(|byte| wanted.contains(byte));
        if is_wanted {
            self.offset += 1;
        }
        is_wanted
    }

    /// Reads exactly these bytes.
    fn literal(&mut self, word: &[u8]) -> Result<(), JsonError> {
        if !self.bytes[self.offset..].starts_with(word) {
            return Err(self.syntax_error());
        }

        self.offset += word.len();
        Ok(())
    }

    /// Moves to the next byte that is not white space, and returns it.
    fn skip_space(&mut self) -> Option<u8> {
        while let Some(b' ' | b'\t' | b'\n' | b'\r') = self.bytes.get(self.offset) {
            self.offset += 1;
        }
        self.bytes.get(self.offset).copied()
    }

    fn syntax_error(&self) -> JsonError {
        JsonError::Syntax(self.offset)
    }
}
