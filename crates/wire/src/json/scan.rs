//! One pass over the bytes that checks them and notes where each value lies.

use std::borrow::Cow;

use super::{MAX_DEPTH, MAX_MESSAGE_BYTES, string};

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

/// Values in source order. An object's children alternate between key and value.
#[derive(Default)]
pub struct Index {
    pub nodes: Vec<Node>,
    pub lone_surrogate: bool,
}

#[derive(Clone, Copy)]
pub struct Node {
    pub start: u32,
    pub end: u32,
    /// The position of the first node that is not inside this one.
    after: u32,
    /// For a string: whether it must be decoded to be read.
    escaped: bool,
}

impl Node {
    #[inline]
    pub fn source(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.start as usize..self.end as usize]
    }

    /// The text of a string.
    #[inline]
    pub fn decoded(self, bytes: &[u8]) -> Cow<'_, str> {
        let quoted = self.source(bytes);
        if self.escaped {
            string::decode(quoted)
        } else {
            string::utf8(string::contents(quoted)).into()
        }
    }

    /// Whether this string is `text`. Most differ in length, which takes no look at their bytes.
    #[inline]
    pub fn spells(self, bytes: &[u8], text: &str) -> bool {
        if self.escaped {
            return self.decoded(bytes) == text;
        }
        (self.end - self.start) as usize == text.len() + 2
            && string::contents(self.source(bytes)) == text.as_bytes()
    }
}

#[derive(Clone)]
pub struct Children<'a> {
    nodes: &'a [Node],
    next: u32,
    after: u32,
}

impl<'a> Children<'a> {
    #[inline]
    pub fn of(nodes: &'a [Node], parent: u32) -> Self {
        Self {
            nodes,
            next: parent + 1,
            after: nodes.get(parent as usize).map_or(0, |node| node.after),
        }
    }
}

impl Iterator for Children<'_> {
    type Item = (u32, Node);

    #[inline]
    fn next(&mut self) -> Option<(u32, Node)> {
        let position = self.next;
        let node = *self
            .nodes
            .get(position as usize)
            .filter(|_| position < self.after)?;
        self.next = node.after;
        Some((position, node))
    }
}

/// Checks and indexes outside input.
pub fn check(bytes: &[u8]) -> Result<Index, JsonError> {
    if bytes.len() > MAX_MESSAGE_BYTES {
        return Err(JsonError::TooLarge);
    }
    simdutf8::basic::from_utf8(bytes).map_err(|_| JsonError::NotUtf8)?;
    Scanner::run(bytes, MAX_DEPTH)
}

/// Indexes what we wrote, which may wrap outside input in a few more levels.
pub fn index(bytes: &[u8]) -> Index {
    Scanner::run(bytes, 2 * MAX_DEPTH).unwrap_or_default()
}

struct Scanner<'a> {
    bytes: &'a [u8],
    at: usize,
    index: Index,
}

impl Scanner<'_> {
    fn run(bytes: &[u8], depth: usize) -> Result<Index, JsonError> {
        let index = Index {
            nodes: Vec::with_capacity(32),
            lone_surrogate: false,
        };
        let mut scanner = Scanner {
            bytes,
            at: 0,
            index,
        };
        scanner.value(depth)?;
        match scanner.skip_space() {
            None => Ok(scanner.index),
            Some(_) => Err(scanner.syntax_error()),
        }
    }

    fn value(&mut self, depth_left: usize) -> Result<(), JsonError> {
        let first = self.skip_space();
        let position = self.index.nodes.len();
        self.index.nodes.push(Node {
            start: self.at as u32,
            end: 0,
            after: 0,
            escaped: false,
        });
        match first {
            Some(b'"') => self.index.nodes[position].escaped = self.string()?,
            Some(b'{') => self.container(b'}', depth_left)?,
            Some(b'[') => self.container(b']', depth_left)?,
            Some(b't') => self.literal(b"true")?,
            Some(b'f') => self.literal(b"false")?,
            Some(b'n') => self.literal(b"null")?,
            _ => self.number()?,
        }
        let after = self.index.nodes.len() as u32;
        let node = &mut self.index.nodes[position];
        (node.end, node.after) = (self.at as u32, after);
        if first == Some(b'{') {
            self.check_keys(position as u32)
        } else {
            Ok(())
        }
    }

    fn container(&mut self, close: u8, depth_left: usize) -> Result<(), JsonError> {
        let depth_left = depth_left.checked_sub(1).ok_or(JsonError::TooDeep)?;
        self.at += 1;
        if self.skip_space() != Some(close) {
            loop {
                if close == b'}' {
                    if self.skip_space() != Some(b'"') {
                        return Err(self.syntax_error());
                    }
                    self.value(depth_left)?;
                    self.skip_space();
                    self.literal(b":")?;
                }
                self.value(depth_left)?;
                if self.skip_space() != Some(b',') {
                    break;
                }
                self.at += 1;
            }
        }
        self.literal(&[close])
    }

    fn check_keys(&self, object: u32) -> Result<(), JsonError> {
        let keys = || {
            Children::of(&self.index.nodes, object)
                .step_by(2)
                .map(|(_, key)| key)
        };
        // Unescaped keys that differ in their length or their first byte differ, and those of most objects do.
        let mut marks = 0u128;
        let is_new = |key: Node| {
            let mark = 1
                << ((key.end - key.start + 7 * u32::from(self.bytes[key.start as usize + 1]))
                    % u128::BITS);
            let was_free = marks & mark == 0;
            marks |= mark;
            was_free && !key.escaped
        };
        if keys().all(is_new) {
            return Ok(());
        }
        let mut names: Vec<_> = keys().map(|key| key.decoded(self.bytes)).collect();
        names.sort_unstable();
        let duplicate = names.windows(2).find(|pair| pair[0] == pair[1]);
        duplicate.map_or(Ok(()), |pair| {
            Err(JsonError::DuplicateKey(pair[0].chars().take(80).collect()))
        })
    }

    /// Returns whether the string holds an escape.
    fn string(&mut self) -> Result<bool, JsonError> {
        let bytes = self.bytes;
        let plain_until = string::next_special(bytes, self.at + 1);
        let mut at = plain_until;
        loop {
            match bytes[at..] {
                [b'"', ..] => break,
                [b'\\', b'n', ..] => at = string::skip_simple_blocks(bytes, at + 2),
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'r' | b't', ..] => at += 2,
                _ => {
                    let (character, length) =
                        string::unicode_escape(&bytes[at..]).ok_or(JsonError::Syntax(at))?;
                    self.index.lone_surrogate |= character.is_none();
                    at += length;
                }
            }
            at = string::next_special(bytes, at);
        }
        self.at = at + 1;
        Ok(at != plain_until)
    }

    fn number(&mut self) -> Result<(), JsonError> {
        self.take(b"-");
        if !self.take(b"0") {
            self.digits()?;
        }
        if self.take(b".") {
            self.digits()?;
        }
        if self.take(b"eE") {
            self.take(b"+-");
            self.digits()?;
        }
        Ok(())
    }

    fn digits(&mut self) -> Result<(), JsonError> {
        let count = self.bytes[self.at..]
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        self.at += count;
        if count == 0 {
            Err(self.syntax_error())
        } else {
            Ok(())
        }
    }

    fn take(&mut self, any_of: &[u8]) -> bool {
        let found = self
            .bytes
            .get(self.at)
            .is_some_and(|byte| any_of.contains(byte));
        self.at += usize::from(found);
        found
    }

    fn literal(&mut self, word: &[u8]) -> Result<(), JsonError> {
        if !self.bytes[self.at..].starts_with(word) {
            return Err(self.syntax_error());
        }
        self.at += word.len();
        Ok(())
    }

    /// Moves to the next byte that is not white space, and returns it.
    fn skip_space(&mut self) -> Option<u8> {
        while let Some(b' ' | b'\t' | b'\n' | b'\r') = self.bytes.get(self.at) {
            self.at += 1;
        }
        self.bytes.get(self.at).copied()
    }

    fn syntax_error(&self) -> JsonError {
        JsonError::Syntax(self.at)
    }
}
