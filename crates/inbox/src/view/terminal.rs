//! A request laid out for a terminal.
//!
//! Every row that holds another's text begins with a margin. Long lines are wrapped here, because
//! the terminal would continue them at its left edge, where they could pass for byleave's own.

use std::fmt::{self, Formatter, Write};

use byleave_wire::{reveal, reveal_line};

use super::{LineKind, Quote, RequestView, Section};

const LABEL_WIDTH: usize = 11;
const TAB_WIDTH: usize = 8;

/// Displays a request as plain text.
pub struct Terminal<'a> {
    pub view: &'a RequestView,
    /// The terminal's width. It is `None` for a pipe or a file, where lines are not wrapped.
    pub columns: Option<usize>,
}

/// What stands before a line's first row, and before each row onto which it wraps.
struct Margins<'a> {
    first: &'a str,
    wrapped: &'a str,
}

impl fmt::Display for Terminal<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let summary = &self.view.summary;
        let runs = format!("{} ({})", summary.title, summary.effects.join(", "));
        self.write_fact(out, "Request", &summary.id)?;
        self.write_fact(out, "Runs", &runs)?;
        self.write_fact(out, "Time left", &summary.time_left())?;

        for section in &self.view.sections {
            self.write_section(out, section)?;
        }

        if let Some(offer) = &self.view.offer {
            self.write_heading(out, "", "Approving always would also put this in force:")?;
            self.write_section(out, &offer.section)?;
            for caution in &offer.cautions {
                self.write_fact(out, "Note", caution)?;
            }
        }

        // Warnings come last, so that a long argument cannot push them off the screen.
        if !self.view.warnings.is_empty() {
            writeln!(out)?;
        }
        for warning in &self.view.warnings {
            self.write_fact(out, "Take care", warning)?;
        }
        Ok(())
    }
}

impl Terminal<'_> {
    fn write_section(&self, out: &mut Formatter<'_>, section: &Section) -> fmt::Result {
        if let Some(heading) = &section.heading {
            let heading = format!("{heading} ({})", section.effects.join(", "));
            self.write_heading(out, "", &heading)?;
        }

        for fact in &section.facts {
            if fact.note.is_empty() {
                self.write_fact(out, fact.label, &fact.text)?;
            } else {
                self.write_fact(out, fact.label, &format!("{} ({})", fact.text, fact.note))?;
            }
        }

        for quote in &section.quotes {
            self.write_quote(out, quote)?;
        }
        Ok(())
    }

    fn write_quote(&self, out: &mut Formatter<'_>, quote: &Quote) -> fmt::Result {
        self.write_heading(out, "  ", &format!("{} ({})", quote.name, quote.note))?;

        for line in &quote.lines {
            let (first, wrapped) = match line.kind {
                LineKind::Plain => ("  │ ", "  ┊ "),
                LineKind::Kept => ("  │   ", "  ┊   "),
                LineKind::Added => ("  │ + ", "  ┊ + "),
                LineKind::Removed => ("  │ - ", "  ┊ - "),
                LineKind::Remark => ("  ┊ … ", "  ┊ … "),
            };
            self.write_wrapped(out, &Margins { first, wrapped }, &reveal(&line.text))?;
        }
        Ok(())
    }

    fn write_heading(&self, out: &mut Formatter<'_>, indent: &str, text: &str) -> fmt::Result {
        let margins = Margins {
            first: indent,
            wrapped: "    ",
        };

        writeln!(out)?;
        self.write_wrapped(out, &margins, &reveal_line(text))
    }

    fn write_fact(&self, out: &mut Formatter<'_>, label: &str, text: &str) -> fmt::Result {
        let margins = Margins {
            first: &format!("{label:LABEL_WIDTH$}"),
            wrapped: &" ".repeat(LABEL_WIDTH),
        };
        self.write_wrapped(out, &margins, &reveal_line(text))
    }

    fn write_wrapped(&self, out: &mut Formatter<'_>, margins: &Margins, text: &str) -> fmt::Result {
        // The last column stays empty, because some terminals wrap as soon as it is filled.
        let room = match self.columns {
            Some(columns) => columns.saturating_sub(margins.wrapped.chars().count() + 1),
            None => usize::MAX,
        };

        out.write_str(margins.first)?;
        let mut used = 0;
        for character in text.chars() {
            let width = greatest_width(character);
            if used > 0 && used + width > room {
                write!(out, "\n{}", margins.wrapped)?;
                used = 0;
            }

            out.write_char(character)?;
            used += width;
        }
        writeln!(out)
    }
}

/// The most columns that a character may take. Terminals disagree on the exact widths.
fn greatest_width(character: char) -> usize {
    if character == '\t' {
        TAB_WIDTH
    } else if character.is_ascii() {
        1
    } else {
        2
    }
}
