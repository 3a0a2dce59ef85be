//! One pass over the bytes that checks them and notes where each value lies.

use std::collections::HashSet;

use super::{MAX_DEPTH, MAX_MESSAGE_BYTES, string};

/// Up to this many keys, comparing each pair is quicker than hashing.
const FEW_KEYS: usize = 12;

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
}

impl Node {
    pub fn source(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.start as usize..self.end as usize]
    }
}

#[derive(Clone)]
pub struct Children<'a> {
    nodes: &'a [Node],
    next: u32,
    after: u32,
}

impl<'a> Children<'a> {
    pub fn of(nodes: &'a [Node], parent: u32) -> Self {
        Self { nodes, next: parent + 1, after: nodes.get(parent as usize).map_or(0, |node| node.after) }
    }
}

impl Iterator for Children<'_> {
    type Item = (u32, Node);

    fn next(&mut self) -> Option<(u32, Node)> {
        let position = self.next;
        let node = *self.nodes.get(position as usize).filter(|_| position < self.after)?;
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
        let index = Index { nodes: Vec::with_capacity(32), lone_surrogate: false };
        let mut scanner = Scanner { bytes, at: 0, index };
        scanner.value(depth)?;
        match scanner.skip_space() {
            None => Ok(scanner.index),
            Some(_) => Err(scanner.syntax_error()),
        }
    }

    fn value(&mut self, depth_left: usize) -> Result<(), JsonError> {
        let first = self.skip_space();
        let position = self.index.nodes.len();
        self.index.nodes.push(Node { start: self.at as u32, end: 0, after: 0 });
        match first {
            Some(b'"') => self.string()?,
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
        if first == Some(b'{') { self.check_keys(position as u32) } else { Ok(()) }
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
        let keys = Children::of(&self.index.nodes, object).step_by(2).map(|(_, key)| key.source(self.bytes));
        let duplicate = if keys.clone().count() <= FEW_KEYS && !keys.clone().any(|key| key.contains(&b'\\')) {
            let repeats = |&(before, key): &(usize, &[u8])| keys.clone().take(before).any(|earlier| earlier == key);
            keys.clone().enumerate().find(repeats).map(|(_, key)| key)
        } else {
            let mut seen = HashSet::new();
            keys.clone().find(|key| !seen.insert(string::decode(key)))
        };
        duplicate.map_or(Ok(()), |key| Err(JsonError::DuplicateKey(string::decode(key).chars().take(80).collect())))
    }

    fn string(&mut self) -> Result<(), JsonError> {
        let bytes = self.bytes;
        let mut at = self.at + 1;
        loop {
            at = string::next_special(bytes, at);
            match bytes[at..] {
                [b'"', ..] => break,
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => at += 2,
                _ => {
                    let (character, length) = string::unicode_escape(&bytes[at..]).ok_or(JsonError::Syntax(at))?;
                    self.index.lone_surrogate |= character.is_none();
                    at += length;
                }
            }
        }
        self.at = at + 1;
        Ok(())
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
        let count = self.bytes[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count == 0 { Err(self.syntax_error()) } else { Ok(()) }
    }

    fn take(&mut self, any_of: &[u8]) -> bool {
        let found = self.bytes.get(self.at).is_some_and(|byte| any_of.contains(byte));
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
