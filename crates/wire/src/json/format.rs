//! Other layouts of the same value: canonical, indented, or on one line.

use super::write::write_list;
use super::{Json, Kind, ToJson};

impl Json {
    /// Sorted keys, no white space, and one spelling for each string. Numbers keep their text.
    #[must_use]
    pub fn canonical(&self) -> Self {
        let mut out = Vec::with_capacity(self.bytes().len());
        self.write_canonical(&mut out);
        Self::from_written(out)
    }

    fn write_canonical(&self, out: &mut Vec<u8>) {
        match self.kind() {
            Kind::Object => {
                let mut members: Vec<_> = self.members().collect();
                members.sort_by(|(left, _), (right, _)| left.cmp(right));

                write_list(out, *b"{}", members, |(key, value), out| {
                    key.write_json(out);
                    out.push(b':');
                    value.write_canonical(out);
                });
            }
            Kind::Array => {
                write_list(out, *b"[]", self.items(), |item, out| {
                    item.write_canonical(out)
                });
            }
            // Decoding would make different lone surrogates equal.
            Kind::String if !self.has_lone_surrogate() => self.as_str().write_json(out),
            _ => out.extend_from_slice(self.bytes()),
        }
    }

    /// Indented for people to read. Numbers and strings keep their spelling.
    pub fn pretty(&self) -> String {
        let mut out = String::new();
        self.write_pretty(&mut out, 0);
        out
    }

    fn write_pretty(&self, out: &mut String, depth: usize) {
        let is_container = matches!(self.kind(), Kind::Object | Kind::Array);
        if !is_container || self.children_if(self.kind()).next().is_none() {
            out.push_str(self.text());
            return;
        }

        if self.is_object() {
            out.push('{');
            for (number, (key, value)) in self.members().enumerate() {
                begin_child(out, number, depth + 1);
                out.push_str(Self::of(&key).text());
                out.push_str(": ");
                value.write_pretty(out, depth + 1);
            }
            begin_line(out, depth);
            out.push('}');
        } else {
            out.push('[');
            for (number, item) in self.items().enumerate() {
                begin_child(out, number, depth + 1);
                item.write_pretty(out, depth + 1);
            }
            begin_line(out, depth);
            out.push(']');
        }
    }

    /// Appends this value as one line with its line feed, as stdio and server-sent events need it.
    pub fn write_line(&self, out: &mut Vec<u8>) {
        let start = out.len();

        // An event ends with a second line feed, which should not cause another allocation.
        out.reserve(self.bytes().len() + 2);
        out.extend_from_slice(self.bytes());
        remove_line_breaks(out, start);
        out.push(b'\n');
    }
}

/// Removes the line breaks from the JSON text that begins at `start`. Its meaning stays the same,
/// because in JSON a raw line break is only ever white space.
pub(crate) fn remove_line_breaks(text: &mut Vec<u8>, start: usize) {
    let mut kept_to = start;
    let mut read_to = start;

    while read_to < text.len() {
        let rest = &text[read_to..];
        let line_length = memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        if kept_to != read_to {
            text.copy_within(read_to..read_to + line_length, kept_to);
        }

        kept_to += line_length;
        read_to += line_length + 1;
    }

    text.truncate(kept_to);
}

/// Starts the line of a container's child. `number` counts from 0.
fn begin_child(out: &mut String, number: usize, depth: usize) {
    if number > 0 {
        out.push(',');
    }
    begin_line(out, depth);
}

fn begin_line(out: &mut String, depth: usize) {
    out.push('\n');
    out.push_str(&"  ".repeat(depth));
}
