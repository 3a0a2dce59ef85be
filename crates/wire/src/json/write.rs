//! Building JSON around values that keep their bytes.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Json, Kind};

/// Builds an object: `object! { "name" => name, "cursor" => maybe }`. A member whose value is `None` is left out.
#[macro_export]
macro_rules! object {
    ($($key:expr => $value:expr),* $(,)?) => {
        $crate::ObjectWriter::new()$(.member($key, &$value))*.finish()
    };
}

/// A value that can be written as JSON.
pub trait ToJson {
    fn write_json(&self, out: &mut Vec<u8>);

    /// Whether an object leaves this member out.
    fn is_absent(&self) -> bool {
        false
    }

    fn size_hint(&self) -> usize {
        0
    }
}

/// Writes an object member by member. Give each key once.
#[must_use]
pub struct ObjectWriter(Vec<u8>);

impl ObjectWriter {
    #[inline(never)]
    pub fn new() -> Self {
        let mut bytes = Vec::with_capacity(512);
        bytes.push(b'{');
        Self(bytes)
    }

    pub fn member(mut self, key: &str, value: &(impl ToJson + ?Sized)) -> Self {
        if !value.is_absent() {
            self.begin_member(key, value.size_hint());
            value.write_json(&mut self.0);
        }
        self
    }

    /// A member that is an object, written in place.
    pub fn object(mut self, key: &str, members: impl FnOnce(Self) -> Self) -> Self {
        self.begin_member(key, 0);
        self.0.push(b'{');
        let mut writer = members(self);
        writer.0.push(b'}');
        writer
    }

    /// Copies the members of `object`, leaving out the named ones.
    pub fn members_of(self, object: &Json, except: &[&str]) -> Self {
        let bytes = &*object.document.bytes;
        let kept = object
            .pairs()
            .filter(|(key, _)| !except.iter().any(|name| key.spells(bytes, name)));
        kept.fold(self, |mut writer, (key, (_, value))| {
            let member = &bytes[key.start as usize..value.end as usize];
            writer.make_room(member.len());
            writer.0.extend_from_slice(member);
            writer
        })
    }

    // Here and below, one copy that stays in the processor's cache is quicker than one for each caller.
    #[inline(never)]
    fn begin_member(&mut self, key: &str, value_bytes: usize) {
        self.make_room(value_bytes);
        key.write_json(&mut self.0);
        self.0.push(b':');
    }

    fn make_room(&mut self, bytes: usize) {
        // The slack takes what usually follows a large value, which would otherwise be copied again.
        self.0.reserve(bytes + (bytes / 64).max(64));
        if self.0.last() != Some(&b'{') {
            self.0.push(b',');
        }
    }

    #[inline(never)]
    pub fn finish(mut self) -> Json {
        self.0.push(b'}');
        Json::written(self.0)
    }

    /// The object's text, with no line break. In JSON a raw one is only ever white space.
    pub fn into_line(mut self) -> Vec<u8> {
        self.0.push(b'}');
        if memchr::memchr2(b'\n', b'\r', &self.0).is_some() {
            self.0.retain(|byte| !matches!(byte, b'\n' | b'\r'));
        }
        self.0
    }
}

impl Default for ObjectWriter {
    fn default() -> Self {
        Self::new()
    }
}

impl Json {
    /// This object with one member set, in its old place if it had one. `None` removes it.
    #[must_use]
    pub fn with(&self, key: &str, value: &(impl ToJson + ?Sized)) -> Self {
        let writer = self
            .members()
            .fold(ObjectWriter::new(), |writer, (name, old)| {
                if name == key {
                    writer.member(key, value)
                } else {
                    writer.member(&name, &old)
                }
            });
        if self.has(key) {
            writer.finish()
        } else {
            writer.member(key, value).finish()
        }
    }

    /// This object without the named members. Copies nothing when it has none of them.
    #[must_use]
    pub fn without(&self, keys: &[&str]) -> Self {
        if keys.iter().any(|key| self.has(key)) {
            ObjectWriter::new().members_of(self, keys).finish()
        } else {
            self.clone()
        }
    }

    /// Rewrites the strings, keys included, for which `change` returns a replacement. All else keeps its bytes.
    /// Fails if two keys of one object become equal.
    pub fn map_strings(
        &self,
        mut change: impl FnMut(&Self) -> Option<String>,
    ) -> Result<Self, super::JsonError> {
        let source = &self.document.bytes;
        let (mut out, mut copied_to) = (Vec::new(), self.start as usize);
        let inside = (self.position..).zip(self.index().nodes.iter().skip(self.position as usize));
        for (position, &node) in inside.take_while(|(_, node)| node.start < self.end) {
            if node.source(source).starts_with(b"\"")
                && let Some(replacement) = change(&self.at(position, node))
            {
                out.extend_from_slice(&source[copied_to..node.start as usize]);
                replacement.write_json(&mut out);
                copied_to = node.end as usize;
            }
        }
        if out.is_empty() {
            return Ok(self.clone());
        }
        out.extend_from_slice(&source[copied_to..self.end as usize]);
        Self::parse(out)
    }

    /// Sorted keys, no white space, one spelling for each string. Numbers keep their text.
    #[must_use]
    pub fn canonical(&self) -> Self {
        let mut out = Vec::with_capacity(self.bytes().len());
        self.write_canonical(&mut out);
        Self::written(out)
    }

    fn write_canonical(&self, out: &mut Vec<u8>) {
        match self.kind() {
            Kind::Object => {
                let mut members: Vec<_> = self.members().collect();
                members.sort_by(|a, b| a.0.cmp(&b.0));
                write_list(out, *b"{}", members, |(key, value), out| {
                    key.write_json(out);
                    out.push(b':');
                    value.write_canonical(out);
                });
            }
            Kind::Array => write_list(out, *b"[]", self.items(), |item, out| {
                item.write_canonical(out)
            }),
            // Decoding would make different lone surrogates equal.
            Kind::String if !self.has_lone_surrogate() => self.as_str().write_json(out),
            _ => out.extend_from_slice(self.bytes()),
        }
    }

    /// Indented for people. Numbers and strings keep their spelling.
    pub fn pretty(&self) -> String {
        let mut out = String::new();
        self.write_pretty(&mut out, 0);
        out
    }

    fn write_pretty(&self, out: &mut String, depth: usize) {
        let members = self
            .members()
            .map(|(key, value)| (format!("{}: ", Self::of(&key)), value));
        let mut children = members
            .chain(self.items().map(|item| (String::new(), item)))
            .peekable();
        if children.peek().is_none() {
            return out.push_str(self.text());
        }
        let [open, close] = if self.is_object() {
            ['{', '}']
        } else {
            ['[', ']']
        };
        out.push(open);
        while let Some((label, value)) = children.next() {
            out.extend(["\n", &"  ".repeat(depth + 1), &label]);
            value.write_pretty(out, depth + 1);
            out.extend(children.peek().map(|_| ','));
        }
        out.extend(["\n", &"  ".repeat(depth)]);
        out.push(close);
    }

    /// Appends this value on one line, as stdio and SSE need it. In JSON a raw line break is only ever white space.
    pub fn write_line(&self, out: &mut Vec<u8>) {
        let bytes = self.bytes();
        out.reserve(bytes.len() + 2);
        let mut copied_to = 0;
        for line_break in memchr::memchr2_iter(b'\n', b'\r', bytes) {
            out.extend_from_slice(&bytes[copied_to..line_break]);
            copied_to = line_break + 1;
        }
        out.extend_from_slice(&bytes[copied_to..]);
        out.push(b'\n');
    }
}

fn write_list<T>(
    out: &mut Vec<u8>,
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    write: impl Fn(T, &mut Vec<u8>),
) {
    out.push(open);
    for (count, item) in items.into_iter().enumerate() {
        out.extend((count > 0).then_some(b','));
        write(item, out);
    }
    out.push(close);
}

impl ToJson for Json {
    fn write_json(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.bytes());
    }

    fn size_hint(&self) -> usize {
        self.bytes().len()
    }
}

macro_rules! written_by_serde {
    ($($type:ty),*) => {$(
        impl ToJson for $type {
            fn write_json(&self, out: &mut Vec<u8>) {
                // Writing these types to a vector cannot fail.
                let _ = serde_json::to_writer(out, self);
            }
        }
    )*};
}

impl ToJson for str {
    #[inline(never)]
    fn write_json(&self, out: &mut Vec<u8>) {
        if super::string::next_special(self.as_bytes(), 0) < self.len() {
            // Writing to a vector cannot fail.
            let _ = serde_json::to_writer(out, self);
            return;
        }
        out.reserve(self.len() + 2);
        out.push(b'"');
        out.extend_from_slice(self.as_bytes());
        out.push(b'"');
    }

    fn size_hint(&self) -> usize {
        self.len()
    }
}

macro_rules! written_as_str {
    ($($type:ty),*) => {$(
        impl ToJson for $type {
            fn write_json(&self, out: &mut Vec<u8>) {
                str::write_json(self, out);
            }

            fn size_hint(&self) -> usize {
                self.len()
            }
        }
    )*};
}
written_as_str!(String, Cow<'_, str>, Arc<str>);

written_by_serde!(bool, i32, i64, u32, u64, usize, f64, (), serde_json::Value);

impl<T: ToJson + ?Sized> ToJson for &T {
    fn write_json(&self, out: &mut Vec<u8>) {
        (**self).write_json(out);
    }

    fn is_absent(&self) -> bool {
        (**self).is_absent()
    }

    fn size_hint(&self) -> usize {
        (**self).size_hint()
    }
}

impl<T: ToJson> ToJson for Option<T> {
    fn write_json(&self, out: &mut Vec<u8>) {
        match self {
            Some(value) => value.write_json(out),
            None => out.extend_from_slice(b"null"),
        }
    }

    fn is_absent(&self) -> bool {
        self.is_none()
    }

    fn size_hint(&self) -> usize {
        self.as_ref().map_or(0, T::size_hint)
    }
}

impl<T: ToJson> ToJson for [T] {
    fn write_json(&self, out: &mut Vec<u8>) {
        write_list(out, *b"[]", self, T::write_json);
    }
}

impl<T: ToJson, const N: usize> ToJson for [T; N] {
    fn write_json(&self, out: &mut Vec<u8>) {
        self.as_slice().write_json(out);
    }
}

impl<T: ToJson> ToJson for Vec<T> {
    fn write_json(&self, out: &mut Vec<u8>) {
        self.as_slice().write_json(out);
    }
}
