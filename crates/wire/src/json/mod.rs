//! A JSON value is a view of the bytes it came in, so forwarding it changes no number, key order or field.

mod convert;
mod scan;
mod string;
mod write;

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, LazyLock, OnceLock};

use bytes::Bytes;

pub use scan::JsonError;
use scan::{Index, Node};
pub use write::{ObjectWriter, ToJson};

/// The largest message in either direction.
pub const MAX_MESSAGE_BYTES: usize = 128 << 20;
/// The deepest nesting of arrays and objects.
pub const MAX_DEPTH: usize = 256;

/// Valid JSON with no duplicate keys. Cloning it, or taking a part of it, copies nothing.
#[derive(Clone)]
pub struct Json {
    document: Arc<Document>,
    position: u32,
    start: u32,
    end: u32,
}

struct Document {
    bytes: Bytes,
    /// What we write ourselves is indexed only if something reads it.
    index: OnceLock<Index>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

impl Json {
    pub fn parse(bytes: impl Into<Bytes>) -> Result<Self, JsonError> {
        let bytes = bytes.into();
        let index = scan::check(&bytes)?;
        let (start, end) = index
            .nodes
            .first()
            .map_or((0, 0), |root| (root.start, root.end));
        Ok(Self {
            document: Arc::new(Document {
                bytes,
                index: index.into(),
            }),
            position: 0,
            start,
            end,
        })
    }

    /// Writes any value as JSON.
    pub fn of(value: &(impl ToJson + ?Sized)) -> Self {
        let mut bytes = Vec::with_capacity(value.size_hint());
        value.write_json(&mut bytes);
        Self::written(bytes)
    }

    fn written(bytes: Vec<u8>) -> Self {
        let end = u32::try_from(bytes.len()).unwrap_or(u32::MAX);
        Self {
            document: Arc::new(Document {
                bytes: bytes.into(),
                index: OnceLock::new(),
            }),
            position: 0,
            start: 0,
            end,
        }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.document.bytes[self.start as usize..self.end as usize]
    }

    /// The same bytes, shared and not copied.
    pub fn to_bytes(&self) -> Bytes {
        self.document
            .bytes
            .slice(self.start as usize..self.end as usize)
    }

    /// The source text, exactly as it was spelled.
    pub fn text(&self) -> &str {
        string::utf8(self.bytes())
    }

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

    #[inline]
    pub fn is_null(&self) -> bool {
        self.kind() == Kind::Null
    }

    #[inline]
    pub fn is_object(&self) -> bool {
        self.kind() == Kind::Object
    }

    /// The decoded string. Half a surrogate pair reads as U+FFFD.
    pub fn as_str(&self) -> Option<Cow<'_, str>> {
        (self.kind() == Kind::String).then(|| string::decode(self.bytes()))
    }

    pub fn as_bool(&self) -> Option<bool> {
        (self.kind() == Kind::Bool).then(|| self.bytes() == b"true")
    }

    pub fn as_i64(&self) -> Option<i64> {
        (self.kind() == Kind::Number).then(|| self.text().parse().ok())?
    }

    pub fn as_f64(&self) -> Option<f64> {
        (self.kind() == Kind::Number).then(|| self.text().parse().ok())?
    }

    /// An object's member. `None` for any other kind of value.
    #[inline(never)]
    pub fn get(&self, key: &str) -> Option<Self> {
        self.find(key)
            .map(|(position, node)| self.at(position, node))
    }

    /// An object's member, if it is a string.
    #[inline(never)]
    pub fn get_str(&self, key: &str) -> Option<Cow<'_, str>> {
        let (value, bytes) = (self.find(key)?.1, &self.document.bytes);
        value
            .source(bytes)
            .starts_with(b"\"")
            .then(|| value.decoded(bytes))
    }

    #[inline]
    pub fn has(&self, key: &str) -> bool {
        self.find(key).is_some()
    }

    /// An object's members in source order. Empty for any other kind of value.
    pub fn members(&self) -> impl Iterator<Item = (Cow<'_, str>, Self)> {
        self.pairs().map(|(key, (position, node))| {
            (key.decoded(&self.document.bytes), self.at(position, node))
        })
    }

    /// An array's items. Empty for any other kind of value.
    pub fn items(&self) -> impl Iterator<Item = Self> {
        self.children(Kind::Array)
            .map(|(position, node)| self.at(position, node))
    }

    /// Whether the message that this came in holds an escape such as `\ud800`, which parsers read differently.
    pub fn has_lone_surrogate(&self) -> bool {
        self.index().lone_surrogate
    }

    #[inline]
    fn index(&self) -> &Index {
        self.document
            .index
            .get_or_init(|| scan::index(&self.document.bytes))
    }

    #[inline]
    fn at(&self, position: u32, node: Node) -> Self {
        Self {
            document: Arc::clone(&self.document),
            position,
            start: node.start,
            end: node.end,
        }
    }

    #[inline]
    fn children(&self, kind: Kind) -> scan::Children<'_> {
        let nodes = if self.kind() == kind {
            self.index().nodes.as_slice()
        } else {
            &[]
        };
        scan::Children::of(nodes, self.position)
    }

    /// An object's keys in source order.
    pub fn keys(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.pairs()
            .map(|(key, _)| key.decoded(&self.document.bytes))
    }

    /// Each member's key, and its value's place in the index.
    #[inline]
    fn pairs(&self) -> impl Iterator<Item = (Node, (u32, Node))> {
        let mut children = self.children(Kind::Object);
        std::iter::from_fn(move || Some((children.next()?.1, children.next()?)))
    }

    #[inline(never)]
    fn find(&self, key: &str) -> Option<(u32, Node)> {
        let bytes = &*self.document.bytes;
        self.pairs()
            .find_map(|(name, value)| name.spells(bytes, key).then_some(value))
    }
}

/// Equal but for key order, white space and the spelling of escapes. Numbers must be spelled alike.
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
