//! Building JSON around values that keep their bytes.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Json, remove_line_breaks, string};

/// Builds an object, as in `object! { "name" => name, "cursor" => cursor }`. A member whose value
/// is `None` is left out.
#[macro_export]
macro_rules! object {
    ($($key:expr => $value:expr),* $(,)?) => {
        $crate::ObjectWriter::new()$(.member($key, &$value))*.finish()
    };
}

/// A value that can be written as JSON.
pub trait ToJson {
    /// Appends the value's JSON text.
    fn write_json(&self, out: &mut Vec<u8>);

    /// Whether an object leaves this member out.
    fn is_absent(&self) -> bool {
        false
    }

    /// Roughly how many bytes it will write, or 0 if that is few or unknown.
    fn size_hint(&self) -> usize {
        0
    }
}

/// Writes an object member by member. Give each key once.
///
/// Its larger methods are never inlined: there are many callers, and one copy that stays in the
/// processor's cache is quicker than a copy for each.
#[must_use]
pub struct ObjectWriter {
    bytes: Vec<u8>,
}

impl ObjectWriter {
    /// Starts an empty object.
    #[inline(never)]
    pub fn new() -> Self {
        let mut bytes = Vec::with_capacity(512);
        bytes.push(b'{');
        Self { bytes }
    }

    /// Adds a member, unless its value is `None`.
    pub fn member(mut self, key: &str, value: &(impl ToJson + ?Sized)) -> Self {
        if !value.is_absent() {
            self.write_key(key, value.size_hint());
            value.write_json(&mut self.bytes);
        }
        self
    }

    /// Adds a member that is an object, which `members` writes in place.
    pub fn object(mut self, key: &str, members: impl FnOnce(Self) -> Self) -> Self {
        self.write_key(key, 0);
        self.bytes.push(b'{');

        let mut writer = members(self);
        writer.bytes.push(b'}');
        writer
    }

    /// Copies the members of `object`, leaving out the named ones.
    pub fn members_of(mut self, object: &Json, except: &[&str]) -> Self {
        let source = &*object.document.bytes;

        for member in object.member_nodes() {
            if except.iter().any(|key| member.key.equals(source, key)) {
                continue;
            }

            let text = &source[member.key.start as usize..member.value.end as usize];
            self.begin_member(text.len());
            self.bytes.extend_from_slice(text);
        }
        self
    }

    /// Closes the object.
    #[inline(never)]
    pub fn finish(mut self) -> Json {
        self.bytes.push(b'}');
        Json::from_written(self.bytes)
    }

    /// Closes the object, and gives its text without any line break.
    pub fn into_line(mut self) -> Vec<u8> {
        self.bytes.push(b'}');
        remove_line_breaks(&mut self.bytes, 0);
        self.bytes
    }

    #[inline(never)]
    fn write_key(&mut self, key: &str, value_bytes: usize) {
        self.begin_member(value_bytes);
        key.write_json(&mut self.bytes);
        self.bytes.push(b':');
    }

    /// Makes room for a member of about this size, and writes the comma before it.
    fn begin_member(&mut self, size: usize) {
        // Without the slack, whatever follows a large value would cause it to be copied again.
        let slack = (size / 64).max(64);
        self.bytes.reserve(size + slack);

        let is_first = self.bytes.last() == Some(&b'{');
        if !is_first {
            self.bytes.push(b',');
        }
    }
}

impl Default for ObjectWriter {
    fn default() -> Self {
        Self::new()
    }
}

/// Writes items between brackets, with commas between them.
pub(super) fn write_list<T>(
    out: &mut Vec<u8>,
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    write: impl Fn(T, &mut Vec<u8>),
) {
    out.push(open);
    for (number, item) in items.into_iter().enumerate() {
        if number > 0 {
            out.push(b',');
        }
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
written_by_serde!(bool, i32, i64, u32, u64, usize, f64, (), serde_json::Value);

impl ToJson for str {
    #[inline(never)]
    fn write_json(&self, out: &mut Vec<u8>) {
        let needs_escapes = string::next_special(self.as_bytes(), 0) < self.len();
        if needs_escapes {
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
