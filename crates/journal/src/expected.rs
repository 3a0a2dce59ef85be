//! How an edit tool is expected to leave a file. Its client may never say what really happened.

use std::io::Read;

use byleave_wire::Digest;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Past this size, a file is compared only by its exact digest.
pub const MAX_COMPARED_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Expected {
    Absent,
    Folder,
    /// A file with any one of these contents. With none, the result could not be worked out, and
    /// whatever is found there may be someone else's work.
    File(Vec<(Likeness, Digest)>),
}

/// Which differences between two contents do not count.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Likeness {
    Exact,
    /// White space does not count. For a client that indents an inexact match in its own way.
    IgnoringSpace,
    /// Only each cell's type, source and outputs count, since a client lays out the JSON and
    /// chooses new cells' ids.
    Notebook,
}

impl Likeness {
    /// The digest of what counts in `content`. `None` if it is too large, or not of this kind.
    pub fn digest(self, content: impl Read) -> Option<Digest> {
        match self {
            Self::Exact => crate::contents::digest_of(content).ok(),
            Self::IgnoringSpace => {
                let mut bytes = read_bounded(content)?;
                bytes.retain(|byte| !byte.is_ascii_whitespace());
                Some(Digest::of(bytes))
            }
            Self::Notebook => {
                let notebook: Value = serde_json::from_slice(&read_bounded(content)?).ok()?;
                let cells = notebook.get("cells")?.as_array()?;
                Some(Digest::of_parts(cells.iter().map(essence_of_cell)))
            }
        }
    }
}

fn read_bounded(content: impl Read) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut bounded = content.take(MAX_COMPARED_BYTES + 1);
    let length = bounded.read_to_end(&mut bytes).ok()?;
    (length as u64 <= MAX_COMPARED_BYTES).then_some(bytes)
}

fn essence_of_cell(cell: &Value) -> String {
    let source: String = match &cell["source"] {
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
        whole => whole.as_str().unwrap_or_default().to_owned(),
    };
    let output_count = cell["outputs"].as_array().map_or(0, Vec::len);

    json!([
        cell["cell_type"],
        source,
        output_count,
        cell["execution_count"]
    ])
    .to_string()
}
