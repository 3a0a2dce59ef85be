//! The index of a document, which says where each of its values lies.

use std::borrow::Cow;

use super::string;

/// A document's keys and values.
#[derive(Default)]
pub struct Index {
    /// In source order. An object's children alternate between key and value.
    pub nodes: Vec<Node>,
    pub has_lone_surrogate: bool,
}

/// One key or value. Its methods take the bytes of the whole document.
#[derive(Clone, Copy, Default)]
pub struct Node {
    /// The range of its bytes.
    pub start: u32,
    pub end: u32,
    /// The position in the index of the first later node that is not inside this one.
    pub after: u32,
    /// Whether it is a string that must be decoded to be read.
    pub has_escape: bool,
}

impl Node {
    #[inline]
    pub fn source(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.start as usize..self.end as usize]
    }

    #[inline]
    pub fn is_string(self, bytes: &[u8]) -> bool {
        self.source(bytes).starts_with(b"\"")
    }

    /// The text of a string.
    #[inline]
    pub fn decoded(self, bytes: &[u8]) -> Cow<'_, str> {
        let quoted = self.source(bytes);
        if self.has_escape {
            return string::decode(quoted);
        }
        Cow::Borrowed(string::utf8(string::unquoted(quoted)))
    }

    /// Whether this string is `text`.
    #[inline]
    pub fn equals(self, bytes: &[u8], text: &str) -> bool {
        if self.has_escape {
            return self.decoded(bytes) == text;
        }

        // Most strings differ in length, which can be seen without reading their bytes.
        let quoted_length = (self.end - self.start) as usize;
        quoted_length == text.len() + 2 && string::unquoted(self.source(bytes)) == text.as_bytes()
    }
}

/// The nodes directly inside an array or object, each with its position in the index.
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
        if position >= self.after {
            return None;
        }

        let node = *self.nodes.get(position as usize)?;
        self.next = node.after;
        Some((position, node))
    }
}
