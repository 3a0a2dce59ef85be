//! `byleave approve`, and what the other commands that answer requests share with it.

use std::time::Duration;

use anyhow::Result;
use byleave_gateway::approvals::{ApprovalError, Approvals, MAX_EXTENSION, Request};
use byleave_inbox::view::{self, RequestView, Terminal};
use byleave_wire::reveal_line;
use dialoguer::console::Term;
use jiff::SignedDuration;

use crate::context::{Context, Finding};
use crate::sign_in::SignIn;
use crate::terminal::confirm;

#[derive(clap::Args)]
pub struct Args {
    /// The request's id, or enough of its start to tell it from the others
    id: String,
    /// Also let this tool write in the same folder without asking, for up to an hour, such as 15m
    #[arg(long, value_name = "DURATION", value_parser = extension)]
    extend: Option<Duration>,
    /// Approve without being asked; the request is still printed
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    sign_in: SignIn,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let store = context.store()?;
    let approvals = Approvals::new(&store);
    let request = approvals.find(&args.id)?;
    if let Some(outcome) = view::outcome(&request) {
        note!("This request can no longer be answered. {}", reveal_line(&outcome));
        return Ok(Finding::Negative);
    }
    let person = args.sign_in.person(&store)?;
    if !request.approvers.iter().any(|approver| approver == person.name()) {
        return report(Err(ApprovalError::NotApprover(request.approvers)));
    }
    if args.extend.is_some() && request.extendable_folder().is_none() {
        return Err(ApprovalError::NotExtendable.into());
    }
    // A reader that has gone away has not seen the request, so a closed pipe must not pass for success.
    show(&approvals, &request, person.name(), args.extend)
        .map_err(|error| anyhow::anyhow!("nothing was approved: {error}"))?;
    if !confirm("Approve this?", args.yes)? {
        say!("Not approved. It still waits; `byleave reject {}` says no.", args.id);
        return Ok(Finding::Negative);
    }
    report(approvals.approve(&request.id, &person, args.extend))
}

/// Prints all that the web inbox would show.
pub(super) fn show(approvals: &Approvals, request: &Request, viewer: &str, extend: Option<Duration>) -> Result<()> {
    let mut view = RequestView::new(approvals, request, viewer)?;
    view.warnings.extend(extend.and_then(|duration| extension_terms(request, duration)));
    let columns = Term::stdout().size_checked().map(|(_, columns)| columns.into());
    say!("{}", Terminal { view: &view, columns });
    Ok(())
}

pub(super) fn extension_terms(request: &Request, duration: Duration) -> Option<String> {
    let (folder, time) = (request.extendable_folder()?, SignedDuration::try_from(duration).ok()?);
    Some(format!("For {time:#}, this agent may then use this tool without asking under {}", folder.display()))
}

/// Says what became of an answer. One that came too late, or from the wrong person, is a finding and not an error.
pub(super) fn report(answer: Result<Request, ApprovalError>) -> Result<Finding> {
    match answer {
        Ok(request) => {
            say!("{}", reveal_line(&view::outcome(&request).unwrap_or_default()));
            Ok(Finding::Fine)
        }
        Err(refusal @ (ApprovalError::Expired | ApprovalError::Settled(_) | ApprovalError::NotApprover(_))) => {
            note!("Nothing was done: {refusal}.");
            Ok(Finding::Negative)
        }
        Err(error) => Err(error.into()),
    }
}

fn extension(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse::<SignedDuration>().ok().and_then(|duration| Duration::try_from(duration).ok());
    duration
        .filter(|duration| !duration.is_zero() && *duration <= MAX_EXTENSION)
        .ok_or("give a time of up to an hour, such as 15m or 1h")
}
