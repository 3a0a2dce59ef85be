//! `byleave log export`: the log as a file that can be verified offline, or its calls as CSV.

use std::fs::OpenOptions;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use byleave_store::Filter;

use super::filters::Filters;
use super::verify::Trust;
use crate::context::{Context, Finding};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_enum, default_value_t = Format::Jsonl)]
    format: Format,
    /// Write to this new file instead of stdout
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    trust: Trust,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Every record with its hash, signed, for `byleave log verify FILE`
    Jsonl,
    /// One row for each call that passes the filters, for spreadsheets
    Csv,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    match args.format {
        Format::Jsonl => export_records(args, context),
        Format::Csv => export_csv(args, context),
    }
}

fn export_records(args: Args, context: &Context) -> Result<Finding> {
    ensure!(
        args.filters == Filters::default(),
        "only a whole log can be verified; filter with `byleave log --json` or --format csv"
    );
    // The records' bytes are hashed, so characters that could steer a terminal cannot be escaped.
    ensure!(
        args.output.is_some() || !io::stdout().is_terminal(),
        "an export is for a file: pass --output FILE, or read the log with `byleave log --json`"
    );

    let store = context.store()?;
    let evidence = args.trust.evidence()?;

    let mut out = BufWriter::new(open_output(args.output.as_deref())?);
    let report = store.export::<anyhow::Error>(&evidence, &mut out)?;
    out.flush()?;

    if let Some(problem) = report.problem {
        note!(
            "The export is not signed, because record {} is bad: {}.",
            problem.record,
            problem.cause
        );
        return Ok(Finding::Negative);
    }
    Ok(Finding::Fine)
}

fn export_csv(args: Args, context: &Context) -> Result<Finding> {
    let store = context.store()?;
    let filter = Filter::from(args.filters);
    let out = open_output(args.output.as_deref())?;

    byleave_ops::write_csv::<anyhow::Error>(&store, &filter, out)?;
    Ok(Finding::Fine)
}

/// A new file that only its owner can read, or else stdout.
fn open_output(path: Option<&Path>) -> Result<Box<dyn Write>> {
    let Some(path) = path else {
        return Ok(Box::new(io::stdout().lock()));
    };

    let mut options = OpenOptions::new();
    options.write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);

    let file = options
        .open(path)
        .with_context(|| format!("cannot create {}", path.display()))?;
    Ok(Box::new(file))
}
