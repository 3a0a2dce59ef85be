//! What an approver is shown of a request.
//!
//! This module decides all of it. The web page and the terminal only lay out its facts and quotes,
//! so neither can show something that the other leaves out.

pub(crate) mod arguments;
mod diff;
mod offer;
mod quote;
mod section;
mod summary;
mod terminal;

use std::collections::HashSet;

use byleave_auth::SignedIn;
use byleave_gate::approvals::{Approvals, Request, Step, Undo};
use byleave_policy::Subject;
use byleave_store::StoreError;

pub use self::offer::OfferView;
pub use self::quote::{Line, LineKind, Quote};
use self::section::FilesBefore;
pub use self::section::{Fact, Section};
pub use self::summary::{Summary, asker, format_seconds, outcome, seconds_until};
pub use self::terminal::Terminal;

/// Everything that one approver is shown of a request.
pub struct RequestView {
    pub summary: Summary,
    /// What deserves a second look. It is shown next to where they answer.
    pub warnings: Vec<String>,
    /// The request as a whole, and then each step if it is a plan.
    pub sections: Vec<Section>,
    /// What this approver may put in force along with their approval.
    pub offer: Option<OfferView>,
}

impl RequestView {
    /// The request as `viewer` sees it.
    ///
    /// It blocks, since it reads the store and the files that the request would change.
    pub fn new(
        approvals: &Approvals,
        request: &Request,
        viewer: &SignedIn,
    ) -> Result<Self, StoreError> {
        let unfamiliar = approvals.unfamiliar(viewer, request)?;

        Ok(Self {
            summary: Summary::of(request),
            warnings: warnings(request, &unfamiliar),
            sections: sections(request),
            offer: request.offer_for(viewer).map(OfferView::of),
        })
    }
}

fn sections(request: &Request) -> Vec<Section> {
    let mut overview = Section::default();
    overview.add_sentence("Asked by", asker(request.agent.as_deref(), &request.person));
    overview.add_sentence("Approver", request.approvers.join(" or "));
    if let Some(reason) = &request.plan_reason {
        let quote = Quote::of_text("Reason for the plan", "the agent's words", reason);
        overview.quotes.push(quote);
    }

    let mut plan_steps = Vec::new();
    let mut changed_paths = HashSet::new();
    for (number, step) in (1..).zip(&request.steps) {
        let mut files = FilesBefore::AsOnDisk;
        for file in &step.files {
            if !changed_paths.insert(&file.path) {
                files = FilesBefore::ChangedByPlan;
            }
        }

        if request.is_plan() {
            plan_steps.push(plan_step(number, step, files));
        } else {
            overview.describe_call(step, files);
        }
    }

    let mut sections = vec![overview];
    sections.extend(plan_steps);
    sections
}

fn plan_step(number: usize, step: &Step, files: FilesBefore) -> Section {
    let mut section = Section {
        heading: Some(format!("Step {number}: {}", summary::tool_name(step))),
        effects: step.effects.iter().map(|effect| effect.as_str()).collect(),
        ..Section::default()
    };

    section.describe_call(step, files);
    section.describe_undo(&step.undo);
    section
}

fn warnings(request: &Request, unfamiliar: &[Subject]) -> Vec<String> {
    let mut warnings = Vec::new();

    for subject in unfamiliar {
        let destination = match subject {
            Subject::Host(host) => format!("the host {host}"),
            Subject::Recipient(recipient) => format!("the recipient {recipient}"),
            Subject::Path { .. } => continue,
        };
        warnings.push(format!("You have never approved {destination} before."));
    }

    for (number, step) in (1..).zip(&request.steps) {
        if request.is_plan() && step.undo == Undo::Impossible {
            warnings.push(format!(
                "Step {number} cannot be taken back if a later step fails."
            ));
        }
    }

    // Several steps may name the same destination.
    let mut seen = HashSet::new();
    warnings.retain(|warning| seen.insert(warning.clone()));
    warnings
}
