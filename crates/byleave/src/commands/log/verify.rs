//! `byleave log verify`.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use byleave_store::log::{Checkpoint, Evidence, PublicKey, Report, verify_export};
use serde::Serialize;

use crate::context::{Context, Finding};
use crate::terminal::print_json;

#[derive(clap::Args)]
pub struct Args {
    /// Check this file from `byleave log export` instead of the store
    export: Option<PathBuf>,
    #[command(flatten)]
    trust: Trust,
}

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
    pub fn evidence(&self) -> Result<Evidence> {
        let checkpoints = self
            .checkpoints
            .iter()
            .map(|path| read_checkpoints(path))
            .collect::<Result<Vec<_>>>()?;
        let keys = self
            .keys
            .iter()
            .map(|key| read_key(key))
            .collect::<Result<_>>()?;
        Ok(Evidence {
            keys,
            checkpoints: checkpoints.concat(),
        })
    }
}

pub fn run(args: Args, json: bool, context: &Context) -> Result<Finding> {
    let mut evidence = args.trust.evidence()?;
    let report = if let Some(path) = &args.export {
        if evidence.keys.is_empty() {
            let own = PublicKey::existing(&context.byleave_home)?;
            evidence.keys.push(own.context(
                "pass --key with what `byleave log key` prints where the export was made",
            )?);
        }
        let checked =
            File::open(path).and_then(|file| verify_export(BufReader::new(file), &evidence));
        checked.with_context(|| format!("cannot read {}", path.display()))?
    } else {
        context.store()?.verify(&evidence)?
    };
    if json {
        print_json(&Verdict {
            ok: report.problem.is_none(),
            report: &report,
        })?;
    } else {
        explain(&report)?;
        if args.export.is_some() && report.problem.is_some() {
            say!(
                "Reformatting an export alters it too: verify the file as `byleave log export` wrote it."
            );
        }
    }
    Ok(if report.problem.is_none() {
        Finding::Fine
    } else {
        Finding::Negative
    })
}

#[derive(Serialize)]
struct Verdict<'a> {
    ok: bool,
    #[serde(flatten)]
    report: &'a Report,
}

fn explain(report: &Report) -> Result<()> {
    let Report {
        records,
        pruned_through,
        signed_through,
        ..
    } = *report;
    if let Some(problem) = &report.problem {
        say!(
            "The log has been altered. The first bad record is {}: {}.",
            problem.record,
            problem.cause
        );
        return Ok(());
    }
    let last = pruned_through + records;
    say!(
        "The log is intact: {records} records, numbered {} to {last}.",
        pruned_through + 1
    );
    if pruned_through > 0 {
        say!("Records up to {pruned_through} were pruned.");
    }
    match last - signed_through.max(pruned_through) {
        0 => say!("All of them are signed."),
        unsigned => {
            say!("The newest {unsigned} are not signed yet; `byleave log checkpoint` signs them.")
        }
    }
    for key in &report.unknown_keys {
        say!(
            "Another key has signed too: {key}. Pass each replica's key with --key to trust only those."
        );
    }
    Ok(())
}

fn read_key(key_or_file: &str) -> Result<PublicKey> {
    key_or_file.parse().or_else(|_| {
        let text = read_text(Path::new(key_or_file))
            .context("--key takes 64 hexadecimal digits, or a file of them")?;
        text.trim()
            .parse()
            .map_err(|cause| anyhow::anyhow!("{key_or_file} holds no key: {cause}"))
    })
}

fn read_checkpoints(path: &Path) -> Result<Vec<Checkpoint>> {
    let checkpoints = serde_json::Deserializer::from_str(&read_text(path)?)
        .into_iter()
        .collect::<Result<Vec<_>, _>>();
    let checkpoints =
        checkpoints.with_context(|| format!("{} is not a file of checkpoints", path.display()))?;
    ensure!(
        !checkpoints.is_empty(),
        "{} holds no checkpoint; `byleave log checkpoint` prints one",
        path.display()
    );
    Ok(checkpoints)
}

fn read_text(path: &Path) -> Result<String> {
    let text =
        fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
