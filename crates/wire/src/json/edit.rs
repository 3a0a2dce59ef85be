//! Changed copies of a value, in which everything else keeps its bytes.

use super::{Json, JsonError, ObjectWriter, ToJson};

impl Json {
    /// This object with one member set, in its old place if it had one. `None` removes it.
    #[must_use]
    pub fn with(&self, key: &str, value: &(impl ToJson + ?Sized)) -> Self {
        let mut writer = ObjectWriter::new();
        let mut is_set = false;

        for (name, old_value) in self.members() {
            if name == key {
                writer = writer.member(key, value);
                is_set = true;
            } else {
                writer = writer.member(&name, &old_value);
            }
        }

        if !is_set {
            writer = writer.member(key, value);
        }
        writer.finish()
    }

    /// This object without the named members. Copies nothing when it has none of them.
    #[must_use]
    pub fn without(&self, keys: &[&str]) -> Self {
        if !keys.iter().any(|key| self.has(key)) {
            return self.clone();
        }
        ObjectWriter::new().members_of(self, keys).finish()
    }

    /// Rewrites the strings, keys included, for which `change` returns a replacement. Fails if two
    /// keys of one object become equal.
    pub fn map_strings(
        &self,
        mut change: impl FnMut(&Self) -> Option<String>,
    ) -> Result<Self, JsonError> {
        let source = &self.document.bytes;
        let nodes_from_here = self.index().nodes.iter().skip(self.position as usize);

        let mut out = Vec::new();
        let mut copied_to = self.start as usize;
        for (position, &node) in (self.position..).zip(nodes_from_here) {
            if node.start >= self.end {
                break;
            }

            if node.is_string(source)
                && let Some(replacement) = change(&self.part(position, node))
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
}
