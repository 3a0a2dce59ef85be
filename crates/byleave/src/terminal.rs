//! Everything that byleave prints passes through here, so that no outside text can steer the terminal.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, bail};
use byleave_wire::reveal;

/// Prints a line to stdout with hidden characters revealed. A closed pipe returns from the calling function.
macro_rules! say {
    () => { $crate::terminal::print("")? };
    ($($format:tt)*) => { $crate::terminal::print(&format!($($format)*))? };
}

/// As `say!`, to stderr.
macro_rules! note {
    ($($format:tt)*) => { $crate::terminal::print_note(&format!($($format)*)) };
}

pub fn print(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", reveal(text))
}

pub fn print_note(text: &str) {
    // There is nowhere left to report a failure to write to stderr.
    let _ = writeln!(io::stderr(), "{}", reveal(text));
}

/// Prints a value as one line of JSON.
pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", byleave_wire::reveal_json(&serde_json::to_string(value)?))?)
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
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Sends byleave's own diagnostics to stderr, at the level in `BYLEAVE_LOG`. Libraries' stay silent,
/// because they may hold headers or queries.
pub fn report_diagnostics() {
    use tracing_subscriber::filter::{LevelFilter, Targets};
    use tracing_subscriber::prelude::*;

    let level = std::env::var("BYLEAVE_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::INFO);
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false).without_time();
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("byleave", level)).init();
}
