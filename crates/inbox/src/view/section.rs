//! What is said about one call: why it asks, what it reaches, and its arguments.

use std::path::Path;

use byleave_gate::approvals::{FileState, Step, Undo};
use byleave_policy::{Placement, Subject};

use super::{Quote, arguments, diff};

/// The request as a whole, or one step of a plan.
#[derive(Default)]
pub struct Section {
    /// Only a step has one.
    pub heading: Option<String>,
    pub effects: Vec<&'static str>,
    pub facts: Vec<Fact>,
    pub quotes: Vec<Quote>,
}

/// One labelled line in byleave's own words.
pub struct Fact {
    pub label: &'static str,
    pub text: String,
    /// Whether the text is a path, an address or a call, which must be read letter by letter.
    pub is_literal: bool,
    /// A lesser remark after the text. It may be empty.
    pub note: String,
}

/// Whether a step will find its files as they are on the disk now.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FilesBefore {
    AsOnDisk,
    /// An earlier step of the plan changes one of them, so nothing is said about their content.
    ChangedByPlan,
}

impl Section {
    pub(super) fn add_sentence(&mut self, label: &'static str, text: impl Into<String>) {
        self.facts.push(Fact {
            label,
            text: text.into(),
            is_literal: false,
            note: String::new(),
        });
    }

    /// Adds all that an approver must know about a call.
    pub(super) fn describe_call(&mut self, step: &Step, files: FilesBefore) {
        for reason in &step.because {
            self.add_reason(reason);
        }
        if step.placement != Placement::Direct {
            self.add_sentence("Runs", step.placement.to_string());
        }
        for subject in &step.subjects {
            self.add_subject(subject, step, files);
        }

        if let Some(guard) = &step.guard {
            let call = format!("{} {}", guard.tool, guard.arguments.canonical());
            self.add_literal(
                "Only if",
                call,
                "still answers as it did when this was asked",
            );
        }
        if step.asked.is_some() {
            let text = "a hook changed the agent's arguments; those below are what will be sent";
            self.add_sentence("Rewritten", text);
        }

        if step.arguments.members().next().is_none() {
            self.add_sentence("Arguments", "none");
        }
        self.quotes.extend(arguments::quote(&step.arguments));

        if files == FilesBefore::AsOnDisk
            && let Some(diff) = diff::predict(step)
        {
            self.quotes.push(diff);
        }
    }

    /// Adds how a step of a plan would be taken back.
    pub(super) fn describe_undo(&mut self, undo: &Undo) {
        match undo {
            Undo::NotNeeded => {}
            Undo::Files => {
                self.add_sentence("Undo", "its files are restored if a later step fails")
            }
            Undo::Call { tool, arguments } => {
                let call = format!("{tool} {}", arguments.canonical());
                self.add_literal("Undo", call, "is called if a later step fails");
            }
            Undo::Impossible => self.add_sentence("Undo", "none: it stands if a later step fails"),
        }
    }

    pub(super) fn add_literal(&mut self, label: &'static str, text: impl Into<String>, note: &str) {
        self.facts.push(Fact {
            label,
            text: text.into(),
            is_literal: true,
            note: note.to_owned(),
        });
    }

    fn add_reason(&mut self, reason: &str) {
        let (text, origin) = split_origin(reason).unwrap_or((reason, ""));

        self.facts.push(Fact {
            label: "Why",
            text: text.to_owned(),
            is_literal: false,
            note: origin.to_owned(),
        });
    }

    fn add_subject(&mut self, subject: &Subject, step: &Step, files: FilesBefore) {
        match subject {
            Subject::Path {
                resolved,
                changed: false,
                ..
            } => {
                self.add_literal("Reads", resolved.to_string_lossy(), "");
            }
            Subject::Path { resolved, .. } => {
                let note = match files {
                    FilesBefore::AsOnDisk => what_is_at(resolved, step),
                    FilesBefore::ChangedByPlan => "",
                };
                self.add_literal("Changes", resolved.to_string_lossy(), note);
            }
            Subject::Host(host) => self.add_literal("Host", host, ""),
            Subject::Recipient(recipient) => self.add_literal("Recipient", recipient, ""),
        }
    }
}

/// Splits `REASON (FILE:LINE)` in two, so that the origin can be set in smaller type.
///
/// A request stores its reasons as finished text. Both parts are shown however this splits them.
fn split_origin(reason: &str) -> Option<(&str, &str)> {
    let (text, origin) = reason.strip_suffix(')')?.rsplit_once(" (")?;
    let (_, line) = origin.rsplit_once(':')?;

    line.parse::<u32>().ok()?;
    Some((text, origin))
}

/// What was at a path when the request was made. It is empty if the request did not record that.
fn what_is_at(path: &Path, step: &Step) -> &'static str {
    let Some(file) = step.files.iter().find(|file| file.path == path) else {
        return "";
    };

    match file.state {
        FileState::Absent => "does not exist yet",
        FileState::File(_) | FileState::Other(_) => "an existing file",
        FileState::Folder(_) => "an existing folder",
    }
}
