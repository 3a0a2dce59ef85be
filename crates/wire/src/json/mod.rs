//! Strict JSON that keeps its bytes.
//!
//! A value is a view of the bytes that it came in, so forwarding it changes no number, key order or
//! unknown field.

mod convert;
mod edit;
mod format;
mod index;
mod scan;
mod string;
mod write;

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, LazyLock, OnceLock};

use bytes::Bytes;

pub(crate) use format::remove_line_breaks;
use index::{Children, Index, Node};
pub use scan::JsonError;
use scan::Limits;
pub use write::{ObjectWriter, ToJson};

/// The largest message in either direction.
pub const MAX_MESSAGE_BYTES: usize = 128 << 20;

/// The deepest nesting of arrays and objects in a message.
pub const MAX_DEPTH: usize = 256;

/// Valid JSON with no duplicate keys. Cloning it, or taking a part of it, copies nothing.
#[derive(Clone)]
pub struct Json {
    document: Arc<Document>,
    /// The number of this value's node in the document's index.
    position: u32,
    /// The range of this value's bytes in the document.
    start: u32,
    end: u32,
}

/// The whole text that a value is a part of.
struct Document {
    bytes: Bytes,
    /// What byleave writes itself is indexed only if something reads it.
    index: OnceLock<Index>,
}

/// The type of a JSON value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

/// Where one member of an object lies.
struct MemberNodes {
    key: Node,
    value: Node,
    value_position: u32,
}

impl Json {
    /// Checks outside input, which may be up to [`MAX_MESSAGE_BYTES`] long and [`MAX_DEPTH`] deep.
    pub fn parse(bytes: impl Into<Bytes>) -> Result<Self, JsonError> {
        Self::parse_within(bytes.into(), Limits::MESSAGE)
    }

    /// As [`Self::parse`], for what byleave has stored. That may wrap whole messages, so it is
    /// allowed to be longer and deeper than one.
    pub fn parse_stored(bytes: impl Into<Bytes>) -> Result<Self, JsonError> {
        Self::parse_within(bytes.into(), Limits::OWN)
    }

    fn parse_within(bytes: Bytes, limits: Limits) -> Result<Self, JsonError> {
        let index = scan::check(&bytes, limits)?;
        let root = *index.nodes.first().ok_or(JsonError::Syntax(0))?;

        let document = Document {
            bytes,
            index: OnceLock::from(index),
        };
        Ok(Self {
            document: Arc::new(document),
            position: 0,
            start: root.start,
            end: root.end,
        })
    }

    /// Writes any value as JSON.
    pub fn of(value: &(impl ToJson + ?Sized)) -> Self {
        let mut bytes = Vec::with_capacity(value.size_hint());
        value.write_json(&mut bytes);
        Self::from_written(bytes)
    }

    /// Takes text that this crate has just written, and that therefore needs no check.
    fn from_written(bytes: Vec<u8>) -> Self {
        let end = u32::try_from(bytes.len()).unwrap_or(u32::MAX);
        let document = Document {
            bytes: bytes.into(),
            index: OnceLock::new(),
        };

        Self {
            document: Arc::new(document),
            position: 0,
            start: 0,
            end,
        }
    }

    /// The source text as bytes.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.document.bytes[self.start as usize..self.end as usize]
    }

    /// The same bytes, shared and not copied.
    pub fn to_bytes(&self) -> Bytes {
        let range = self.start as usize..self.end as usize;
        self.document.bytes.slice(range)
    }

    /// The source text, exactly as it was spelled.
    pub fn text(&self) -> &str {
        string::utf8(self.bytes())
    }

    /// The type of this value.
    #[inline]
    pub fn kind(&self) -> Kind {
        match self.bytes().first() {
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            Some(b'"') => Kind::String,
            Some(b't' | b'f') => Kind::Bool,
            Some(b'n') | None => Kind::Null,
            Some(_) => Kind::Number,
        }
    }

    /// Whether this is `null`.
    #[inline]
    pub fn is_null(&self) -> bool {
        self.kind() == Kind::Null
    }

    /// Whether this is an object.
    #[inline]
    pub fn is_object(&self) -> bool {
        self.kind() == Kind::Object
    }

    /// The decoded text, if this is a string. Half a surrogate pair reads as U+FFFD.
    pub fn as_str(&self) -> Option<Cow<'_, str>> {
        match self.kind() {
            Kind::String => Some(string::decode(self.bytes())),
            _ => None,
        }
    }

    /// The value, if this is `true` or `false`.
    pub fn as_bool(&self) -> Option<bool> {
        match self.kind() {
            Kind::Bool => Some(self.bytes() == b"true"),
            _ => None,
        }
    }

    /// The value, if this is a number that is spelled as an integer and fits.
    pub fn as_i64(&self) -> Option<i64> {
        match self.kind() {
            Kind::Number => self.text().parse().ok(),
            _ => None,
        }
    }

    /// The nearest `f64`, which may be infinite, if this is a number.
    pub fn as_f64(&self) -> Option<f64> {
        match self.kind() {
            Kind::Number => self.text().parse().ok(),
            _ => None,
        }
    }

    /// An object's member. `None` for any other kind of value.
    #[inline(never)]
    pub fn get(&self, key: &str) -> Option<Self> {
        let member = self.find(key)?;
        Some(self.part(member.value_position, member.value))
    }

    /// An object's member, if it is a string.
    #[inline(never)]
    pub fn get_str(&self, key: &str) -> Option<Cow<'_, str>> {
        let bytes = &self.document.bytes;
        let value = self.find(key)?.value;

        if !value.is_string(bytes) {
            return None;
        }
        Some(value.decoded(bytes))
    }

    /// Whether this is an object that has the key.
    #[inline]
    pub fn has(&self, key: &str) -> bool {
        self.find(key).is_some()
    }

    /// An object's members in source order. Empty for any other kind of value.
    pub fn members(&self) -> impl Iterator<Item = (Cow<'_, str>, Self)> {
        self.member_nodes().map(|member| {
            let key = member.key.decoded(&self.document.bytes);
            (key, self.part(member.value_position, member.value))
        })
    }

    /// An object's keys in source order. Empty for any other kind of value.
    pub fn keys(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let bytes = &self.document.bytes;
        self.member_nodes().map(|member| member.key.decoded(bytes))
    }

    /// An array's items. Empty for any other kind of value.
    pub fn items(&self) -> impl Iterator<Item = Self> {
        let children = self.children_if(Kind::Array);
        children.map(|(position, node)| self.part(position, node))
    }

    /// Whether the message that this came in holds an escape such as `\ud800`, which parsers read
    /// in different ways.
    pub fn has_lone_surrogate(&self) -> bool {
        self.index().has_lone_surrogate
    }

    #[inline]
    fn index(&self) -> &Index {
        let document = &self.document;
        document.index.get_or_init(|| scan::index(&document.bytes))
    }

    /// Another value of the same document.
    #[inline]
    fn part(&self, position: u32, node: Node) -> Self {
        Self {
            document: Arc::clone(&self.document),
            position,
            start: node.start,
            end: node.end,
        }
    }

    /// The nodes directly inside this value, or none if it is not of that kind.
    #[inline]
    fn children_if(&self, kind: Kind) -> Children<'_> {
        if self.kind() != kind {
            return Children::of(&[], 0);
        }
        Children::of(&self.index().nodes, self.position)
    }

    #[inline]
    fn member_nodes(&self) -> impl Iterator<Item = MemberNodes> {
        let mut children = self.children_if(Kind::Object);
        std::iter::from_fn(move || {
            let (_, key) = children.next()?;
            let (value_position, value) = children.next()?;
            Some(MemberNodes {
                key,
                value,
                value_position,
            })
        })
    }

    #[inline(never)]
    fn find(&self, key: &str) -> Option<MemberNodes> {
        let bytes = &*self.document.bytes;
        self.member_nodes()
            .find(|member| member.key.equals(bytes, key))
    }
}

/// Ignores key order, white space and the spelling of escapes. Numbers must be spelled alike.
impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.bytes() == other.bytes() || self.canonical().bytes() == other.canonical().bytes()
    }
}

impl Eq for Json {}

impl Default for Json {
    /// The empty object.
    fn default() -> Self {
        static EMPTY: LazyLock<Json> = LazyLock::new(|| ObjectWriter::new().finish());
        EMPTY.clone()
    }
}

impl fmt::Display for Json {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.text())
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.text())
    }
}

impl std::str::FromStr for Json {
    type Err = JsonError;

    fn from_str(text: &str) -> Result<Self, JsonError> {
        Self::parse(text.to_owned())
    }
}
