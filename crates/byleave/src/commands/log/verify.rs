//! `byleave log verify`: checks that the log, or an export of it, has not been altered.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use byleave_store::log::{Checkpoint, Evidence, PublicKey, Report, verify_export};
use serde::Serialize;

use crate::context::{Context, Finding};
use crate::terminal::{Output, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// Check this file from `byleave log export` instead of the store
    export: Option<PathBuf>,
    #[command(flatten)]
    trust: Trust,
}

// The flags that say which keys and checkpoints the log is checked against.
#[derive(clap::Args)]
pub struct Trust {
    /// Trust only this public key, from `byleave log key`, or the one in this file. May be repeated
    #[arg(long = "key", value_name = "KEY")]
    keys: Vec<String>,
    /// A file of checkpoints kept elsewhere, which the log must still agree with. May be repeated
    #[arg(long = "checkpoint", value_name = "FILE")]
    checkpoints: Vec<PathBuf>,
}

impl Trust {
    /// Reads the keys and checkpoints that the flags name.
    pub fn evidence(&self) -> Result<Evidence> {
        let mut evidence = Evidence::default();

        for path in &self.checkpoints {
            evidence.checkpoints.extend(read_checkpoints(path)?);
        }
        for key in &self.keys {
            evidence.keys.push(read_key(key)?);
        }

        Ok(evidence)
    }
}

#[derive(Serialize)]
struct JsonReport<'a> {
    ok: bool,
    #[serde(flatten)]
    report: &'a Report,
}

pub fn run(args: Args, output: Output, context: &Context) -> Result<Finding> {
    let evidence = args.trust.evidence()?;
    let report = match &args.export {
        Some(path) => verify_file(path, evidence, context)?,
        None => context.store()?.verify(&evidence)?,
    };
    let ok = report.problem.is_none();

    if output == Output::Json {
        let report = &report;
        print_json(&JsonReport { ok, report })?;
    } else if let Some(problem) = &report.problem {
        say!(
            "The log has been altered. The first bad record is {}: {}.",
            problem.record,
            problem.cause
        );
        if args.export.is_some() {
            say!(
                "Reformatting an export alters it too: verify the file as `byleave log export` \
                 wrote it."
            );
        }
    } else {
        print_intact(&report)?;
    }

    Ok(Finding::fine_if(ok))
}

/// With no key given, an export is checked against this machine's own.
fn verify_file(path: &Path, mut evidence: Evidence, context: &Context) -> Result<Report> {
    if evidence.keys.is_empty() {
        let Some(own_key) = PublicKey::existing(&context.byleave_home)? else {
            bail!("pass --key with what `byleave log key` prints where the export was made");
        };
        evidence.keys.push(own_key);
    }

    File::open(path)
        .and_then(|file| verify_export(BufReader::new(file), &evidence))
        .with_context(|| format!("cannot read {}", path.display()))
}

fn print_intact(report: &Report) -> Result<()> {
    let records = report.records;
    let first = report.pruned_through + 1;
    let last = report.pruned_through + records;
    say!("The log is intact: {records} records, numbered {first} to {last}.");

    if report.pruned_through > 0 {
        say!("Records up to {} were pruned.", report.pruned_through);
    }

    let unsigned = last - report.signed_through.max(report.pruned_through);
    if unsigned == 0 {
        say!("All of them are signed.");
    } else {
        say!("The newest {unsigned} are not signed yet; `byleave log checkpoint` signs them.");
    }

    for key in &report.unknown_keys {
        say!(
            "Another key has signed too: {key}. Pass each replica's key with --key to trust only \
             those."
        );
    }
    Ok(())
}

fn read_key(key_or_file: &str) -> Result<PublicKey> {
    if let Ok(key) = key_or_file.parse() {
        return Ok(key);
    }

    let text = read_text(Path::new(key_or_file))
        .context("--key takes 64 hexadecimal digits, or a file of them")?;
    text.trim()
        .parse()
        .map_err(|cause| anyhow!("{key_or_file} holds no key: {cause}"))
}

fn read_checkpoints(path: &Path) -> Result<Vec<Checkpoint>> {
    let text = read_text(path)?;
    let path = path.display();

    let mut checkpoints = Vec::new();
    for parsed in serde_json::Deserializer::from_str(&text).into_iter() {
        let checkpoint = parsed.with_context(|| format!("{path} is not a file of checkpoints"))?;
        checkpoints.push(checkpoint);
    }

    ensure!(
        !checkpoints.is_empty(),
        "{path} holds no checkpoint; `byleave log checkpoint` prints one"
    );
    Ok(checkpoints)
}

/// The file's text, without the byte order mark that some editors add.
fn read_text(path: &Path) -> Result<String> {
    let text =
        fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;

    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
