//! The log's calls as CSV, for spreadsheets.

use std::io::{self, Write};

use byleave_store::{Filter, LoggedCall, Store, StoreError};
use byleave_wire::{reveal_json, reveal_line};
use jiff::Timestamp;

/// A column's heading, and how its cell is made from a call.
type Column = (&'static str, fn(&LoggedCall) -> String);

const COLUMNS: [Column; 18] = [
    ("id", |call| call.id.0.to_string()),
    ("time", |call| time(Some(call.time))),
    ("agent", |call| optional(&call.agent)),
    ("person", |call| call.person.clone()),
    ("method", |call| call.method.clone()),
    ("server", |call| call.server.clone()),
    ("tool", |call| call.tool.clone()),
    ("arguments", arguments),
    ("verdict", |call| call.verdict.to_string()),
    ("because", |call| call.because.join("; ")),
    ("effects", |call| call.effects.join(" ")),
    ("map", |call| call.map.clone()),
    ("request", |call| optional(&call.request)),
    ("approver", |call| optional(&call.approver)),
    ("approved_at", |call| time(call.approved_at)),
    ("outcome", |call| call.outcome.to_string()),
    ("result", |call| optional(&call.result)),
    ("finished_at", |call| time(call.finished_at)),
];

/// A spreadsheet reads a cell that starts with one of these as a formula.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// Writes a row of headings, and then one row for each call that passes the filter.
pub fn write_csv<E>(store: &Store, filter: &Filter, out: impl Write) -> Result<(), E>
where
    E: From<StoreError> + From<io::Error>,
{
    // Quoted cells stay whole in a spreadsheet that also splits at semicolons.
    let mut table = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::Always)
        .from_writer(out);

    let headings = COLUMNS.map(|(heading, _)| heading);
    table.write_record(headings).map_err(into_io_error)?;

    store.each_call::<E>(filter, |call| {
        let row = COLUMNS.map(|(_, cell)| as_plain_text(&cell(&call)));
        table.write_record(row).map_err(into_io_error)?;
        Ok(())
    })?;

    table.flush()?;
    Ok(())
}

/// Keeps the kind of an I/O error, so that the caller can still recognise a closed pipe.
fn into_io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => io::Error::other(error),
    }
}

/// Reveals hidden characters, and puts an apostrophe before what would be read as a formula.
fn as_plain_text(cell: &str) -> String {
    let cell = reveal_line(cell);

    if cell.trim_start().starts_with(FORMULA_STARTS) {
        return format!("'{cell}");
    }
    cell.into_owned()
}

fn arguments(call: &LoggedCall) -> String {
    reveal_json(call.arguments.text()).into_owned()
}

fn time(time: Option<Timestamp>) -> String {
    match time {
        Some(time) => format!("{time:.6}"),
        None => String::new(),
    }
}

fn optional(value: &Option<impl ToString>) -> String {
    match value {
        Some(value) => value.to_string(),
        None => String::new(),
    }
}
