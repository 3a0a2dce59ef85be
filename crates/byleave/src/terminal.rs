//! Everything that byleave prints passes through here, so that no outside text can steer the terminal.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail};
use byleave_wire::reveal;
use dialoguer::console::Term;

static STDOUT_IS_FOR_JSON: AtomicBool = AtomicBool::new(false);

/// Prints a line to stdout with hidden characters revealed. A closed pipe returns from the calling function.
macro_rules! say {
    () => { $crate::terminal::print("")? };
    ($($format:tt)*) => { $crate::terminal::print(&format!($($format)*))? };
}

/// As `say!`, to stderr.
macro_rules! note {
    ($($format:tt)*) => { $crate::terminal::print_note(&format!($($format)*)) };
}

/// For a command that shows a person something before it reports: with `json`, `say!` goes to stderr from here on.
pub fn keep_stdout_for_json(json: bool) {
    STDOUT_IS_FOR_JSON.store(json, Ordering::Relaxed);
}

pub fn print(text: &str) -> io::Result<()> {
    if STDOUT_IS_FOR_JSON.load(Ordering::Relaxed) {
        writeln!(io::stderr(), "{}", reveal(text))
    } else {
        writeln!(io::stdout(), "{}", reveal(text))
    }
}

/// The width of the terminal that `say!` prints to, if it is one.
pub fn columns() -> Option<usize> {
    let terminal = if STDOUT_IS_FOR_JSON.load(Ordering::Relaxed) {
        Term::stderr()
    } else {
        Term::stdout()
    };
    terminal.size_checked().map(|(_, columns)| columns.into())
}

pub fn print_note(text: &str) {
    // There is nowhere left to report a failure to write to stderr.
    let _ = writeln!(io::stderr(), "{}", reveal(text));
}

/// Prints a value as one line of JSON.
pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    Ok(writeln!(
        io::stdout(),
        "{}",
        byleave_wire::reveal_json(&serde_json::to_string(value)?)
    )?)
}

/// Prints what a command did, as JSON or in words.
pub fn report(json: bool, data: &impl serde::Serialize, words: &str) -> Result<()> {
    if json {
        print_json(data)
    } else {
        Ok(print(words)?)
    }
}

/// Asks a question whose default answer is no. `yes` answers it without asking.
pub fn confirm(question: &str, yes: bool) -> Result<bool> {
    if yes {
        return Ok(true);
    }
    if !io::stdin().is_terminal() {
        bail!("there is no terminal to ask \"{question}\"; pass --yes to agree");
    }
    write!(io::stderr(), "{} [y/N] ", reveal(question))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Sends byleave's own diagnostics to stderr, at the level in `BYLEAVE_LOG`. Libraries' stay silent,
/// because they may hold headers or queries.
pub fn report_diagnostics() {
    use tracing_subscriber::filter::{LevelFilter, Targets};
    use tracing_subscriber::prelude::*;

    let level = std::env::var("BYLEAVE_LOG")
        .ok()
        .and_then(|level| level.parse().ok())
        .unwrap_or(LevelFilter::INFO);
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_target(false)
        .without_time();
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("byleave", level))
        .init();
}
