//! `byleave log export`.

use std::borrow::Cow;
use std::fs::OpenOptions;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use byleave_store::{Filter, LoggedCall, Store};
use byleave_wire::{reveal_json, reveal_line};
use jiff::Timestamp;

use super::selection::Selection;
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
    selection: Selection,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// Every record with its hash, signed, for `byleave log verify FILE`
    Jsonl,
    /// One row for each call that passes the filters, for spreadsheets
    Csv,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    if args.format == Format::Jsonl {
        let is_whole = args.selection == Selection::default();
        ensure!(
            is_whole,
            "only a whole log can be verified; filter with `byleave log --json` or --format csv"
        );
        // Its bytes are hashed, so those that could steer a terminal cannot be escaped.
        let is_shown = args.output.is_none() && io::stdout().is_terminal();
        ensure!(
            !is_shown,
            "an export is for a file: pass --output FILE, or read the log with `byleave log --json`"
        );
    }
    let (store, evidence) = (context.store()?, args.trust.evidence()?);
    let mut out = BufWriter::new(destination(args.output.as_deref())?);
    let problem = match args.format {
        Format::Jsonl => store.export::<anyhow::Error>(&evidence, &mut out)?.problem,
        Format::Csv => write_csv(&store, &args.selection.into(), &mut out).map(|()| None)?,
    };
    out.flush()?;
    let Some(problem) = problem else {
        return Ok(Finding::Fine);
    };
    note!(
        "The export is not signed, because record {} is bad: {}.",
        problem.record,
        problem.cause
    );
    Ok(Finding::Negative)
}

fn destination(path: Option<&Path>) -> Result<Box<dyn Write>> {
    let Some(path) = path else {
        return Ok(Box::new(io::stdout().lock()));
    };
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.write(true).create_new(true).open(path);
    Ok(Box::new(file.with_context(|| {
        format!("cannot create {}", path.display())
    })?))
}

type Column = (&'static str, fn(&LoggedCall) -> String);

const COLUMNS: [Column; 18] = [
    ("id", |call| call.id.0.to_string()),
    ("time", |call| time(Some(call.time))),
    ("agent", |call| call.agent.clone().unwrap_or_default()),
    ("person", |call| call.person.clone()),
    ("method", |call| call.method.clone()),
    ("server", |call| call.server.clone()),
    ("tool", |call| call.tool.clone()),
    ("arguments", |call| {
        reveal_json(call.arguments.text()).into_owned()
    }),
    ("verdict", |call| call.verdict.clone()),
    ("because", |call| call.because.join("; ")),
    ("effects", |call| call.effects.join(" ")),
    ("map", |call| call.map.clone()),
    ("request", |call| call.request.clone().unwrap_or_default()),
    ("approver", |call| call.approver.clone().unwrap_or_default()),
    ("approved_at", |call| time(call.approved_at)),
    ("outcome", |call| call.outcome.clone()),
    ("result", |call| {
        call.result
            .as_ref()
            .map(ToString::to_string)
            .unwrap_or_default()
    }),
    ("finished_at", |call| time(call.finished_at)),
];

fn time(time: Option<Timestamp>) -> String {
    time.map(|time| format!("{time:.6}")).unwrap_or_default()
}

fn write_csv(store: &Store, filter: &Filter, out: impl Write) -> Result<()> {
    // Quoted cells stay whole in a spreadsheet that also splits at semicolons.
    let mut table = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::Always)
        .from_writer(out);
    table
        .write_record(COLUMNS.map(|(name, _)| name))
        .map_err(plain)?;
    store.each_call(filter, |call| {
        table
            .write_record(COLUMNS.map(|(_, cell)| inert(&reveal_line(&cell(&call))).into_owned()))
            .map_err(plain)
    })?;
    Ok(table.flush()?)
}

/// A closed pipe must still be known for one.
fn plain(error: csv::Error) -> anyhow::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error).into(),
        _ => error.into(),
    }
}

/// An apostrophe keeps a spreadsheet from reading text as a formula.
fn inert(cell: &str) -> Cow<'_, str> {
    let is_formula = cell
        .trim_start()
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula {
        format!("'{cell}").into()
    } else {
        cell.into()
    }
}
