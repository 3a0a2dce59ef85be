//! What `approve`, `reject` and `inbox` share: showing a request, and reporting its answer.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use byleave_auth::SignedIn;
use byleave_gate::approvals::{ApprovalError, Approvals, Request};
use byleave_inbox::view::{self, RequestView, Terminal};
use byleave_policy::REMEMBERED_FILE;
use byleave_wire::reveal_line;
use jiff::SignedDuration;

use crate::context::Finding;
use crate::terminal;

/// What a person is asked before they accept an offer.
pub const ALWAYS_QUESTION: &str = "Approve this, and put the offer in force?";

/// Whether the request names this person as one who may approve it.
pub fn is_approver(request: &Request, person: &SignedIn) -> bool {
    person.is_named_in(&request.approvers, request.created_at)
}

/// Prints all that the web inbox would show, with the terms of the extension if there is one.
pub fn show_request(
    approvals: &Approvals,
    request: &Request,
    viewer: &SignedIn,
    extension: Option<Duration>,
) -> Result<()> {
    let mut view = RequestView::new(approvals, request, viewer)?;
    if let Some(duration) = extension
        && let Some(terms) = extension_terms(request, duration)
    {
        view.warnings.push(terms);
    }

    let rendered = Terminal {
        view: &view,
        columns: terminal::columns(),
    };
    say!("{rendered}");
    Ok(())
}

/// What extending the approval would allow, or `None` if this request cannot be extended.
pub fn extension_terms(request: &Request, duration: Duration) -> Option<String> {
    let folder = request.extendable_folder()?;
    let time = SignedDuration::try_from(duration).ok()?;

    Some(format!(
        "For {time:#}, this agent may then use this tool without asking under {}",
        folder.display()
    ))
}

/// Says what became of an answer. One that came too late, or from the wrong person, is a negative
/// finding and not an error.
pub fn report_answer(answered: Result<Request, ApprovalError>) -> Result<Finding> {
    let error = match answered {
        Ok(request) => {
            let outcome = view::outcome(&request).unwrap_or_default();
            say!("{}", reveal_line(&outcome));
            return Ok(Finding::Fine);
        }
        Err(error) => error,
    };

    match error {
        ApprovalError::Expired
        | ApprovalError::Closed(_)
        | ApprovalError::NotApprover(_)
        | ApprovalError::NoOffer
        | ApprovalError::MayNotRemember => {
            note!("Nothing was done: {error}.");
            Ok(Finding::Negative)
        }
        _ => Err(error.into()),
    }
}

/// As [`report_answer`], and says how an accepted offer is taken back.
pub fn report_always(
    answered: Result<Request, ApprovalError>,
    byleave_home: &Path,
) -> Result<Finding> {
    let finding = report_answer(answered)?;

    if finding == Finding::Fine {
        let file = byleave_home.join(REMEMBERED_FILE);
        say!(
            "To take a rule back, delete its line in {}.",
            file.display()
        );
    }
    Ok(finding)
}
