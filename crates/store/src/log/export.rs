//! The log as JSON Lines that can be verified with nothing but the public key.
//!
//! The lines are: where the log starts, if it was pruned; each record, with its number and hash put in front of its
//! own members; and a checkpoint of the last record.

use std::io::{self, BufRead, Write};
use std::ops::ControlFlow;

use super::chain::Link;
use super::checkpoint::Checkpoint;
use super::key::SigningKey;
use super::verifier::{Evidence, Problem, Report, Verifier};
use super::verify::Step;
use crate::{Store, StoreError};

impl Store {
    /// Writes every record, and signs the export only if the log verifies. Blocks.
    pub fn export<E>(&self, evidence: &Evidence, out: &mut impl Write) -> Result<Report, E>
    where
        E: From<StoreError> + From<io::Error>,
    {
        let key = SigningKey::of(&self.0.home)?;
        let (report, head) = self.walk(evidence, |step| {
            match step {
                Step::Start(start) => writeln!(out, "{start}")?,
                Step::Record(record) => {
                    write!(
                        out,
                        r#"{{"seq":{},"hash":"{}","#,
                        record.link.seq, record.link.hash
                    )?;
                    out.write_all(record.body.get(1..).unwrap_or_default())?;
                    writeln!(out)?;
                }
            }
            Ok::<_, E>(ControlFlow::Continue(()))
        })?;
        if report.problem.is_none() {
            writeln!(
                out,
                "{}",
                Checkpoint::sign(&key, head, false, self.clock().now())
            )?;
        }
        Ok(report)
    }
}

/// Checks an export. It needs no store.
pub fn verify_export(export: impl BufRead, evidence: &Evidence) -> io::Result<Report> {
    let mut verifier = Verifier::new(evidence.keys.clone(), false);
    let mut checked = evidence
        .checkpoints
        .iter()
        .try_for_each(|checkpoint| verifier.expect(checkpoint));
    for (number, line) in (1..).zip(export.split(b'\n')) {
        let line = line?;
        checked = checked.and_then(|()| check_line(&mut verifier, number, &line));
    }
    checked = checked.and_then(|()| verifier.check_end());
    if checked.is_ok() && !verifier.is_signed_to_the_end() {
        checked = Err(verifier.unsigned_are_bad(
            "the export's closing checkpoint is missing, so it was cut".to_owned(),
        ));
    }
    Ok(verifier.report(checked.err()))
}

fn check_line(verifier: &mut Verifier, number: u64, line: &[u8]) -> Result<(), Problem> {
    let line = str::from_utf8(line).map_err(|_| {
        verifier.next_is_bad(&format!(
            "line {number} is not UTF-8; was it saved in another encoding?"
        ))
    })?;
    let line = line.trim_start_matches('\u{feff}').trim_ascii();
    if let Some((link, members)) = split_record(line) {
        verifier.check(link, format!("{{{members}").as_bytes())?;
        return verifier.accept(link);
    }
    match serde_json::from_str::<Checkpoint>(line) {
        // Only the exact text is taken: other members on the line would be vouched for by nothing.
        Ok(checkpoint) if checkpoint.to_string() == line => match verifier.head.seq {
            0 if checkpoint.pruned => verifier.start_after(&checkpoint),
            _ => verifier.expect(&checkpoint),
        },
        _ if line.is_empty() => Ok(()),
        _ => Err(verifier.next_is_bad(&format!(
            "line {number} is not as `byleave log export` writes it"
        ))),
    }
}

fn split_record(line: &str) -> Option<(Link, &str)> {
    let (seq, rest) = line
        .strip_prefix(r#"{"seq":"#)?
        .split_once(r#","hash":""#)?;
    let (hash, members) = rest.split_once(r#"","#)?;
    Some((
        Link {
            seq: seq.parse().ok()?,
            hash: hash.parse().ok()?,
        },
        members,
    ))
}
