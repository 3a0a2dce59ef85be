//! Everything that byleave prints passes through here, so that no outside text can steer the
//! terminal.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use byleave_setup::{Answer, Console};
use byleave_wire::{reveal, reveal_json};
use dialoguer::console::Term;
use serde::Serialize;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

static STDOUT_IS_FOR_JSON: AtomicBool = AtomicBool::new(false);

/// Prints a line to stdout, with hidden characters revealed. If that fails, as it does on a closed
/// pipe, the calling function returns the error.
macro_rules! say {
    () => { $crate::terminal::print("")? };
    ($($format:tt)*) => { $crate::terminal::print(&format!($($format)*))? };
}

/// Prints a line to stderr, with hidden characters revealed.
macro_rules! note {
    ($($format:tt)*) => { $crate::terminal::print_note(&format!($($format)*)) };
}

/// The form in which a command reports its result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Output {
    Text,
    Json,
}

impl Output {
    /// The form that a command's `--json` flag chooses.
    pub fn from_json_flag(json: bool) -> Self {
        if json { Self::Json } else { Self::Text }
    }

    /// Prints what a command did: either `data` or `text`.
    pub fn report(self, data: &impl Serialize, text: &str) -> Result<()> {
        match self {
            Self::Json => print_json(data)?,
            Self::Text => print(text)?,
        }
        Ok(())
    }
}

/// Sends `say!` to stderr from here on. This is for a command that shows a person something before
/// it prints its result as JSON.
pub fn reserve_stdout_for_json() {
    STDOUT_IS_FOR_JSON.store(true, Ordering::Relaxed);
}

/// The function behind `say!`.
pub fn print(text: &str) -> io::Result<()> {
    let text = reveal(text);

    if STDOUT_IS_FOR_JSON.load(Ordering::Relaxed) {
        writeln!(io::stderr(), "{text}")
    } else {
        writeln!(io::stdout(), "{text}")
    }
}

/// The function behind `note!`.
pub fn print_note(text: &str) {
    // There is nowhere left to report a failure to write to stderr.
    let _ = writeln!(io::stderr(), "{}", reveal(text));
}

/// Prints a value as one line of JSON.
pub fn print_json(value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string(value)?;

    writeln!(io::stdout(), "{}", reveal_json(&json))?;
    Ok(())
}

/// The width of the terminal that `say!` prints to, if it is a terminal.
pub fn columns() -> Option<usize> {
    let terminal = if STDOUT_IS_FOR_JSON.load(Ordering::Relaxed) {
        Term::stderr()
    } else {
        Term::stdout()
    };

    let (_rows, columns) = terminal.size_checked()?;
    Some(columns.into())
}

/// The terminal as `init` and `apply` use it.
pub struct Prompter {
    /// Whether `--yes` has answered every question in advance.
    pub yes: bool,
}

impl Console for Prompter {
    fn say(&self, text: &str) -> io::Result<()> {
        print(text)
    }

    fn note(&self, text: &str) {
        print_note(text);
    }

    fn confirm(&self, question: &str) -> io::Result<bool> {
        Ok(self.yes || confirm(question)?)
    }

    fn confirm_or_key(&self, question: &str, keys: &str) -> io::Result<Answer> {
        if self.yes {
            return Ok(Answer::Yes);
        }
        confirm_or_key(question, keys)
    }

    fn is_interactive(&self) -> bool {
        !self.yes && io::stdin().is_terminal()
    }
}

/// Asks a question whose default answer is no. Without a terminal it fails.
pub fn confirm(question: &str) -> io::Result<bool> {
    Ok(confirm_or_key(question, "")? == Answer::Yes)
}

fn confirm_or_key(question: &str, keys: &str) -> io::Result<Answer> {
    if !io::stdin().is_terminal() {
        let problem = format!("there is no terminal to ask \"{question}\"; pass --yes to agree");
        return Err(io::Error::other(problem));
    }

    let answer = ask(&format!("{question} [y/N]"))?.unwrap_or_default();
    let answer = answer.to_lowercase();

    Ok(match answer.parse::<char>() {
        _ if answer == "y" || answer == "yes" => Answer::Yes,
        Ok(key) if keys.contains(key) => Answer::Key(key),
        _ => Answer::No,
    })
}

/// Shows a prompt and reads one line. Returns `None` at the end of input.
pub fn ask(prompt: &str) -> io::Result<Option<String>> {
    write!(io::stderr(), "{} ", reveal(prompt))?;

    crate::input::read_line()
}

/// Sends byleave's own diagnostics to stderr, at the level in `BYLEAVE_LOG`. Those of libraries
/// stay silent, because they may hold headers or queries.
pub fn report_diagnostics() {
    let level = match std::env::var("BYLEAVE_LOG") {
        Ok(level) => level.parse().unwrap_or(LevelFilter::INFO),
        Err(_) => LevelFilter::INFO,
    };

    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_target(false)
        .without_time();
    let own_only = Targets::new().with_target("byleave", level);

    tracing_subscriber::registry()
        .with(lines)
        .with(own_only)
        .init();
}
