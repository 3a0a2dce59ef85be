//! The log as JSON Lines, which can be verified with nothing but the public key.
//!
//! If the log was pruned, the first line is the checkpoint at which it starts. Each record follows,
//! with its number and hash put in front of its own members. A checkpoint of the last record closes
//! the export.

use std::io::{self, BufRead, Write};
use std::ops::ControlFlow;

use super::chain::Link;
use super::checkpoint::Checkpoint;
use super::key::SigningKey;
use super::verifier::{Evidence, Problem, Report, UnknownKeys, Verifier};
use super::verify::{StoredRecord, Visited, Walked};
use crate::{Store, StoreError};

impl Store {
    /// Writes every record, and signs the export only if the log verifies. Blocks.
    pub fn export<E>(&self, evidence: &Evidence, out: &mut impl Write) -> Result<Report, E>
    where
        E: From<StoreError> + From<io::Error>,
    {
        let key = SigningKey::of(self.home())?;

        let Walked { report, last_sound } = self.walk(evidence, |visited| {
            match visited {
                Visited::Start(start) => writeln!(out, "{start}")?,
                Visited::Record(record) => write_record(out, record)?,
            }
            Ok::<_, E>(ControlFlow::Continue(()))
        })?;

        if report.problem.is_none() {
            let closing = Checkpoint::of_head(last_sound, &key, self.clock().now());
            writeln!(out, "{closing}")?;
        }
        Ok(report)
    }
}

/// Checks an export. It needs no store.
pub fn verify_export(export: impl BufRead, evidence: &Evidence) -> io::Result<Report> {
    let mut verifier = Verifier::new(evidence.keys.clone(), UnknownKeys::Refuse);

    let mut checkpoints = evidence.checkpoints.iter();
    let mut checked = checkpoints.try_for_each(|checkpoint| verifier.expect(checkpoint));

    for (number, line) in (1..).zip(export.split(b'\n')) {
        let line = line?;
        if checked.is_ok() {
            checked = check_line(&mut verifier, number, &line);
        }
    }

    if checked.is_ok() {
        checked = check_end(&verifier);
    }
    Ok(verifier.into_report(checked.err()))
}

fn check_line(verifier: &mut Verifier, number: u64, line: &[u8]) -> Result<(), Problem> {
    let Ok(line) = str::from_utf8(line) else {
        let cause = format!("line {number} is not UTF-8; was it saved in another encoding?");
        return Err(verifier.problem_at_next(cause));
    };

    let line = line.trim_start_matches('\u{feff}').trim_ascii();
    if line.is_empty() {
        return Ok(());
    }

    if let Some((link, body)) = read_record(line) {
        verifier.check(link, body.as_bytes())?;
        return verifier.accept(link);
    }

    let Some(checkpoint) = read_checkpoint(line) else {
        let cause = format!("line {number} is not as `byleave log export` writes it");
        return Err(verifier.problem_at_next(cause));
    };
    if checkpoint.pruned && verifier.head().seq == 0 {
        verifier.start_after(&checkpoint)
    } else {
        verifier.expect(&checkpoint)
    }
}

fn check_end(verifier: &Verifier) -> Result<(), Problem> {
    verifier.check_end()?;

    if !verifier.is_signed_to_the_end() {
        let cause = "the export's closing checkpoint is missing, so it was cut";
        return Err(verifier.problem_at_first_unsigned(cause));
    }
    Ok(())
}

fn write_record(out: &mut impl Write, record: &StoredRecord) -> io::Result<()> {
    let Link { seq, hash } = record.link;
    let after_opening_brace = record.body.get(1..).unwrap_or(b"");

    write!(out, r#"{{"seq":{seq},"hash":"{hash}","#)?;
    out.write_all(after_opening_brace)?;
    writeln!(out)
}

/// Reverses [`write_record`], giving the record's link and body.
fn read_record(line: &str) -> Option<(Link, String)> {
    let rest = line.strip_prefix(r#"{"seq":"#)?;
    let (seq, rest) = rest.split_once(r#","hash":""#)?;
    let (hash, after_opening_brace) = rest.split_once(r#"","#)?;

    let link = Link {
        seq: seq.parse().ok()?,
        hash: hash.parse().ok()?,
    };
    Some((link, format!("{{{after_opening_brace}")))
}

/// Accepts only a checkpoint's exact text, since nothing would vouch for other members on the line.
fn read_checkpoint(line: &str) -> Option<Checkpoint> {
    let checkpoint: Checkpoint = serde_json::from_str(line).ok()?;
    (checkpoint.to_string() == line).then_some(checkpoint)
}
