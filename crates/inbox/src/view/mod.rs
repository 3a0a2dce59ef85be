//! What an approver is shown of a request.
//!
//! This module decides all of it. The web page and the terminal only lay out its facts and quotes,
//! so neither can show something that the other leaves out.

pub(crate) mod arguments;
mod diff;
mod summary;
mod terminal;

use std::collections::HashSet;

use byleave_auth::SignedIn;
use byleave_gateway::approvals::{Approvals, FileState, Request, Step, Undo};
use byleave_policy::{Effect, Subject};
use byleave_store::StoreError;

pub use summary::{Summary, asker, outcome, seconds_until, span};
pub use terminal::Terminal;

pub struct RequestView {
    pub summary: Summary,
    /// What deserves a second look, shown beside the answer.
    pub warnings: Vec<String>,
    pub parts: Vec<Part>,
}

/// The request as a whole, or one step of a plan.
#[derive(Default)]
pub struct Part {
    pub heading: Option<String>,
    pub effects: Vec<&'static str>,
    pub facts: Vec<Fact>,
    pub quotes: Vec<Quote>,
}

/// One line in byleave's voice.
pub struct Fact {
    pub label: &'static str,
    pub text: String,
    /// Whether the text is a path, address or call, to be read letter by letter.
    pub literal: bool,
    /// A lesser remark. It may be empty.
    pub aside: String,
}

/// Text that is not byleave's. Each surface fences it off, line by line.
pub struct Quote {
    /// byleave's own names hold a space, which an argument's cannot unless it is in quotation marks.
    pub name: String,
    /// Whose it is, and how much.
    pub note: String,
    pub lines: Vec<Line>,
}

pub struct Line {
    pub role: Role,
    /// Holds no line feed.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    Kept,
    Added,
    Removed,
    /// byleave's own remark between the lines of a diff.
    Gap,
}

impl RequestView {
    /// Blocks: it reads the store, and the files that the request would change.
    pub fn new(
        approvals: &Approvals,
        request: &Request,
        viewer: &SignedIn,
    ) -> Result<Self, StoreError> {
        let mut warnings: Vec<String> = approvals
            .unfamiliar(viewer, request)?
            .iter()
            .filter_map(first_time)
            .collect();
        let mut whole = Part::default();
        whole.say("Asked by", asker(request.agent.as_deref(), &request.person));
        whole.say("Approver", request.approvers.join(" or "));
        let mut parts = Vec::new();
        let mut touched = HashSet::new();
        if let Some(reason) = &request.plan_reason {
            whole.quotes.push(Quote::of_text(
                "Reason for the plan",
                "the agent's words",
                reason,
            ));
        }
        for (number, step) in (1..).zip(&request.steps) {
            // A file that an earlier step changes is no longer what is on the disk.
            let untouched = step
                .files
                .iter()
                .filter(|file| touched.insert(&file.path))
                .count()
                == step.files.len();
            if !request.is_plan() {
                whole.describe(step, untouched);
                continue;
            }
            let heading = format!("Step {number}: {}", summary::tool_name(step));
            let mut part = Part {
                heading: Some(heading),
                effects: effect_names(&step.effects),
                ..Part::default()
            };
            part.describe(step, untouched);
            part.describe_undo(&step.undo);
            parts.push(part);
            if step.undo == Undo::Impossible {
                warnings.push(format!(
                    "Step {number} cannot be taken back if a later step fails."
                ));
            }
        }
        parts.insert(0, whole);
        let mut said = HashSet::new();
        warnings.retain(|warning| said.insert(warning.clone()));
        Ok(Self {
            summary: Summary::of(request),
            warnings,
            parts,
        })
    }
}

impl Part {
    fn say(&mut self, label: &'static str, text: impl Into<String>) {
        self.facts.push(Fact {
            label,
            text: text.into(),
            literal: false,
            aside: String::new(),
        });
    }

    fn name(&mut self, label: &'static str, text: impl Into<String>, aside: &str) {
        self.facts.push(Fact {
            label,
            text: text.into(),
            literal: true,
            aside: aside.to_owned(),
        });
    }

    fn describe(&mut self, step: &Step, files_as_on_disk: bool) {
        for (text, origin) in step.because.iter().map(|reason| split_origin(reason)) {
            self.facts.push(Fact {
                label: "Why",
                text: text.to_owned(),
                literal: false,
                aside: origin.to_owned(),
            });
        }
        for subject in &step.subjects {
            match subject {
                Subject::Path {
                    resolved,
                    changed: false,
                    ..
                } => self.name("Reads", resolved.to_string_lossy(), ""),
                Subject::Path { resolved, .. } => {
                    let file = step
                        .files
                        .iter()
                        .find(|file| file.path == *resolved && files_as_on_disk);
                    self.name(
                        "Changes",
                        resolved.to_string_lossy(),
                        file.map_or("", |file| file_note(&file.state)),
                    );
                }
                Subject::Host(host) => self.name("Host", host, ""),
                Subject::Recipient(recipient) => self.name("Recipient", recipient, ""),
            }
        }
        if let Some(guard) = &step.guard {
            let call = format!("{} {}", guard.tool, guard.arguments.canonical());
            self.name(
                "Only if",
                call,
                "still answers as it did when this was asked",
            );
        }
        if step.asked.is_some() {
            self.say(
                "Rewritten",
                "a hook changed the agent's arguments; those below are what will be sent",
            );
        }
        if step.arguments.members().next().is_none() {
            self.say("Arguments", "none");
        }
        self.quotes.extend(arguments::quote(&step.arguments));
        self.quotes
            .extend(files_as_on_disk.then(|| diff::predict(step)).flatten());
    }

    fn describe_undo(&mut self, undo: &Undo) {
        match undo {
            Undo::NotNeeded => {}
            Undo::Files => self.say("Undo", "its files are restored if a later step fails"),
            Undo::Call { tool, arguments } => {
                self.name(
                    "Undo",
                    format!("{tool} {}", arguments.canonical()),
                    "is called if a later step fails",
                );
            }
            Undo::Impossible => self.say("Undo", "none: it stands if a later step fails"),
        }
    }
}

impl Quote {
    fn of_text(name: &str, note: &str, text: &str) -> Self {
        let lines = text
            .split('\n')
            .map(|line| Line {
                role: Role::Plain,
                text: line.to_owned(),
            })
            .collect();
        Self {
            name: name.to_owned(),
            note: note.to_owned(),
            lines,
        }
    }
}

/// A reason, and the `file:line` in brackets at its end.
fn split_origin(reason: &str) -> (&str, &str) {
    let parts = reason
        .strip_suffix(')')
        .and_then(|open| open.rsplit_once(" ("));
    let is_origin = |origin: &str| {
        origin
            .rsplit_once(':')
            .is_some_and(|(_, line)| line.parse::<u32>().is_ok())
    };
    parts
        .filter(|(_, origin)| is_origin(origin))
        .unwrap_or((reason, ""))
}

fn first_time(subject: &Subject) -> Option<String> {
    match subject {
        Subject::Host(host) => Some(format!("You have never approved the host {host} before.")),
        Subject::Recipient(recipient) => Some(format!(
            "You have never approved the recipient {recipient} before."
        )),
        Subject::Path { .. } => None,
    }
}

fn file_note(state: &FileState) -> &'static str {
    match state {
        FileState::Absent => "does not exist yet",
        FileState::File(_) | FileState::Other(_) => "an existing file",
        FileState::Folder(_) => "an existing folder",
    }
}

fn effect_names<'a>(effects: impl IntoIterator<Item = &'a Effect>) -> Vec<&'static str> {
    effects.into_iter().map(|effect| effect.as_str()).collect()
}
