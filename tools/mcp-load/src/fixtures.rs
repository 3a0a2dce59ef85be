//! Deterministic data that the server returns and the driver expects.

use serde_json::{Value, json};

/// The largest text that either side will generate.
pub const MAX_TEXT_BYTES: usize = 64 << 20;

const LINES: [&str; 8] = [
    "The quarterly report lists open items by owner, with the oldest first.\n",
    "    let title = record.get(\"title\").unwrap_or(\"untitled\");\n",
    "Renée wrote from the Zürich office that the delivery is two days late.\n",
    "status=ok\tretries=0\telapsed=41ms\tfile=reports\\summary.txt\n",
    "Each section can be read alone, and the appendix defines the terms used.\n",
    "{\"city\": \"東京\", \"temperature\": \"21 °C\", \"checked\": \"✓\"}\n",
    "Reviewers asked for shorter examples and a table of the default values.\n",
    "- [x] Publish the release notes once the last build has finished 🎉\n",
];

/// Exactly `bytes` bytes of prose, code and logs, with escapes and some non-ASCII.
pub fn sample_text(bytes: usize) -> String {
    let mut text = String::with_capacity(bytes);
    for line in LINES.iter().cycle() {
        let room = bytes - text.len();
        if line.len() >= room {
            text.push_str(&line[..line.floor_char_boundary(room)]);
            break;
        }
        text.push_str(line);
    }
    // Never end in white space, which some intermediaries trim.
    text.truncate(text.trim_end().len());
    text.extend(std::iter::repeat_n('.', bytes - text.len()));
    text
}

/// What `write_note` answers.
pub fn note_receipt(note: &str) -> String {
    format!("saved {} bytes", note.len())
}

/// The three working tools, then `fillers` more. Every description is unique.
pub fn tools(fillers: usize) -> Vec<Value> {
    let text = json!({
        "type": "object",
        "properties": { "text": { "type": "string" } },
        "required": ["text"],
    });
    let size = json!({
        "type": "object",
        "properties": { "bytes": { "type": "integer", "minimum": 0, "maximum": MAX_TEXT_BYTES } },
        "required": ["bytes"],
    });
    let mut tools = vec![
        tool("echo", "Returns its text argument.", &text, true),
        tool("blob", "Returns text of the given size.", &size, true),
        tool("write_note", "Pretends to store a note.", &text, false),
    ];
    tools.extend((0..fillers).map(filler_tool));
    tools
}

fn tool(name: &str, description: &str, input_schema: &Value, read_only: bool) -> Value {
    json!({
        "name": name,
        "description": description,
        "inputSchema": input_schema,
        "annotations": { "readOnlyHint": read_only, "openWorldHint": false },
    })
}

fn filler_tool(index: usize) -> Value {
    const VERBS: [(&str, bool); 4] = [("list", true), ("search", true), ("update", false), ("archive", false)];
    const NOUNS: [&str; 5] = ["issues", "invoices", "documents", "contacts", "builds"];
    let (verb, read_only) = VERBS[index % VERBS.len()];
    let noun = NOUNS[index % NOUNS.len()];
    let schema = json!({
        "type": "object",
        "properties": {
            "project": {
                "type": "string",
                "description": format!("Project in workspace {index} that owns the {noun}."),
                "maxLength": 100,
            },
            "state": { "type": "string", "enum": ["open", "closed", "all"], "default": "open" },
            "labels": {
                "type": "array",
                "description": "Only items that carry all of these labels.",
                "items": { "type": "string" },
            },
            "page": {
                "type": "object",
                "properties": {
                    "size": { "type": "integer", "minimum": 1, "maximum": 100 },
                    "after": { "type": "string", "description": "Cursor from the last page." },
                },
            },
        },
        "required": ["project"],
        "additionalProperties": false,
    });
    let description = format!(
        "Use this to {verb} the {noun} of one project in workspace {index}. \
         Results come newest first and can be narrowed by state and label."
    );
    let name = format!("{verb}_{noun}_{index}");
    tool(&name, &description, &schema, read_only)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sample_text_has_the_exact_size() {
        for bytes in 0..1200 {
            assert_eq!(sample_text(bytes).len(), bytes);
        }
    }
}
