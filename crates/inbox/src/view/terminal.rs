//! A request laid out for a terminal.
//!
//! Every row that holds another's text begins with a margin. Long lines are broken here and not by the
//! terminal, whose continuation rows would start at the edge, where byleave's own lines do.

use std::fmt::{self, Write};

use byleave_wire::{reveal, reveal_line};

use super::{Part, RequestView, Role};

const LABEL_WIDTH: usize = 11;
const TAB_WIDTH: usize = 8;

pub struct Terminal<'a> {
    pub view: &'a RequestView,
    /// `None` for a pipe or a file, where lines stay whole.
    pub columns: Option<usize>,
}

impl fmt::Display for Terminal<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let summary = &self.view.summary;
        self.fact(out, "Request", &summary.id)?;
        self.fact(
            out,
            "Runs",
            &format!("{} ({})", summary.title, summary.effects.join(", ")),
        )?;
        self.fact(out, "Time left", &summary.time_left())?;
        self.view
            .parts
            .iter()
            .try_for_each(|part| self.part(out, part))?;
        // Last, so that a long argument cannot push them off the screen.
        if !self.view.warnings.is_empty() {
            writeln!(out)?;
        }
        self.view
            .warnings
            .iter()
            .try_for_each(|warning| self.fact(out, "Take care", warning))
    }
}

impl Terminal<'_> {
    fn part(&self, out: &mut impl Write, part: &Part) -> fmt::Result {
        if let Some(heading) = &part.heading {
            writeln!(out)?;
            self.rows(
                out,
                "",
                "    ",
                &reveal_line(&format!("{heading} ({})", part.effects.join(", "))),
            )?;
        }
        for fact in &part.facts {
            let aside = if fact.aside.is_empty() {
                String::new()
            } else {
                format!(" ({})", fact.aside)
            };
            self.fact(out, fact.label, &format!("{}{aside}", fact.text))?;
        }
        for quote in &part.quotes {
            writeln!(out)?;
            self.rows(
                out,
                "  ",
                "    ",
                &reveal_line(&format!("{} ({})", quote.name, quote.note)),
            )?;
            for line in &quote.lines {
                let (first, further) = match line.role {
                    Role::Plain => ("  │ ", "  ┊ "),
                    Role::Kept => ("  │   ", "  ┊   "),
                    Role::Added => ("  │ + ", "  ┊ + "),
                    Role::Removed => ("  │ - ", "  ┊ - "),
                    Role::Gap => ("  ┊ … ", "  ┊ … "),
                };
                self.rows(out, first, further, &reveal(&line.text))?;
            }
        }
        Ok(())
    }

    fn fact(&self, out: &mut impl Write, label: &str, text: &str) -> fmt::Result {
        self.rows(
            out,
            &format!("{label:LABEL_WIDTH$}"),
            &" ".repeat(LABEL_WIDTH),
            &reveal_line(text),
        )
    }

    fn rows(
        &self,
        out: &mut impl Write,
        first_margin: &str,
        further_margin: &str,
        text: &str,
    ) -> fmt::Result {
        let room = self.columns.map_or(usize::MAX, |columns| {
            columns.saturating_sub(further_margin.chars().count() + 1)
        });
        out.write_str(first_margin)?;
        let mut used = 0;
        for letter in text.chars() {
            // Terminals disagree on widths, so this errs on the wide side.
            let width = match letter {
                '\t' => TAB_WIDTH,
                ..'\u{80}' => 1,
                _ => 2,
            };
            if used > 0 && used + width > room {
                write!(out, "\n{further_margin}")?;
                used = 0;
            }
            used += width;
            out.write_char(letter)?;
        }
        writeln!(out)
    }
}
