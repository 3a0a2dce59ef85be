//! What Codex's own sandbox forbids in this turn. `byleave exec` is exempt from that sandbox.
//!
//! Flags, profiles and the person's choices in the session all have a say in it. Codex does not
//! tell its hooks the result, but records it in the transcript at the start of each turn.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use byleave_policy::{ClientRules, RuleList, Verdict};
use serde_json::Value;

use super::settings::origin;
use crate::event::Event;

/// Inside a JSON string the quotes would be escaped, so no tool's output can spell this.
const TURN_MARK: &[u8] = br#""type":"turn_context""#;

/// How much of the transcript's end is searched first.
const FIRST_TAIL_BYTES: u64 = 256 << 10;

/// Adds Codex's read-only mode, and the paths that it may not read.
pub fn add_limits(event: &Event, rules: &mut ClientRules) {
    // A session that keeps no transcript has none to name.
    let Some(transcript) = event.message.get_str("transcript_path") else {
        return;
    };
    let Ok(Some(record)) = last_turn(Path::new(transcript.as_ref())) else {
        return;
    };
    let turn = &record["payload"];

    if turn["sandbox_policy"]["type"] == "read-only" {
        rules.read_only_mode = Some("read-only mode".to_owned());
    }

    let entries = turn["permission_profile"]["file_system"]["entries"].as_array();
    let mut denied = Vec::new();
    for entry in entries.into_iter().flatten() {
        if let Some(pattern) = denied_pattern(entry, &event.project) {
            let origin = origin(Path::new("Codex's permission profile"), 0);
            denied.push((format!("Read({pattern})"), origin));
        }
    }

    rules.lists.push(RuleList {
        verdict: Verdict::Deny,
        slash_root: event.project.clone(),
        rules: denied,
    });
}

/// The pattern of the map for an entry that denies reading.
fn denied_pattern(entry: &Value, project: &Path) -> Option<String> {
    if entry["access"] != "deny" && entry["access"] != "none" {
        return None;
    }

    let place = &entry["path"];
    let written = [
        &place["path"],
        &place["pattern"],
        &place["value"]["subpath"],
    ];
    let path = project.join(written.into_iter().find_map(Value::as_str)?);

    // A more exact entry opens the project again, and byleave closes what is around it anyway.
    if project.starts_with(&path) {
        return None;
    }
    Some(format!("/{}", path.display()))
}

/// The record that began the latest turn. Transcripts grow long, so this looks from the end.
fn last_turn(transcript: &Path) -> io::Result<Option<Value>> {
    let mut file = File::open(transcript)?;
    let length = file.metadata()?.len();

    let mut tail_bytes = FIRST_TAIL_BYTES;
    loop {
        let start = length.saturating_sub(tail_bytes);
        let mut tail = Vec::new();
        file.seek(SeekFrom::Start(start))?;
        file.read_to_end(&mut tail)?;

        let record = last_turn_in(&tail);
        if record.is_some() || start == 0 {
            return Ok(record);
        }
        tail_bytes *= 4;
    }
}

/// A line that is cut off at the start of `tail` is not JSON, and so is passed over.
fn last_turn_in(tail: &[u8]) -> Option<Value> {
    for mark in memchr::memmem::rfind_iter(tail, TURN_MARK) {
        let start = memchr::memrchr(b'\n', &tail[..mark]).map_or(0, |end| end + 1);
        let line = tail[start..].split(|byte| *byte == b'\n').next()?;

        if let Ok(record) = serde_json::from_slice::<Value>(line)
            && record["type"] == "turn_context"
        {
            return Some(record);
        }
    }

    None
}
