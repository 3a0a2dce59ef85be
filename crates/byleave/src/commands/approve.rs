//! `byleave approve`, and what the other commands that answer requests share with it.

use std::time::Duration;

use anyhow::Result;
use byleave_auth::SignedIn;
use byleave_gateway::approvals::{ApprovalError, Approvals, MAX_EXTENSION, Request};
use byleave_inbox::view::{self, RequestView, Terminal};
use byleave_store::Store;
use byleave_wire::reveal_line;
use jiff::SignedDuration;
use serde_json::json;

use crate::context::{Context, Finding};
use crate::sign_in::SignIn;
use crate::terminal::{self, confirm, print_json};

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
    /// Print the request on stderr, and the result as JSON on stdout
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sign_in: SignIn,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    answer(
        &args.id,
        "approved",
        args.json,
        context,
        |store, approvals, request| approve(&args, store, approvals, request),
    )
}

/// Finds the request, and lets `give` answer it. The JSON says under the key `done` whether that took effect.
pub(super) fn answer(
    id: &str,
    done: &str,
    json: bool,
    context: &Context,
    give: impl FnOnce(&Store, &Approvals, Request) -> Result<Finding>,
) -> Result<Finding> {
    terminal::keep_stdout_for_json(json);
    let store = context.store()?;
    let approvals = Approvals::new(&store);
    let request = approvals.find(id)?;
    let id = request.id.clone();
    let finding = give(&store, &approvals, request)?;
    if json {
        print_json(&json!({ "id": id, done: finding == Finding::Fine }))?;
    }
    Ok(finding)
}

fn approve(args: &Args, store: &Store, approvals: &Approvals, request: Request) -> Result<Finding> {
    if let Some(outcome) = view::outcome(&request) {
        note!(
            "This request can no longer be answered. {}",
            reveal_line(&outcome)
        );
        return Ok(Finding::Negative);
    }
    let (person, proof) = args.sign_in.person_with_proof(store)?;
    if !person.is_named_in(&request.approvers, request.created_at) {
        return tell(Err(ApprovalError::NotApprover(request.approvers)));
    }
    if args.extend.is_some() && request.extendable_folder().is_none() {
        return Err(ApprovalError::NotExtendable.into());
    }
    // A reader that has gone away has not seen the request, so a closed pipe must not pass for success.
    show(approvals, &request, &person, args.extend)
        .map_err(|error| anyhow::anyhow!("nothing was approved: {error}"))?;
    if !confirm("Approve this?", args.yes)? {
        say!(
            "Not approved. It still waits; `byleave reject {}` says no.",
            args.id
        );
        return Ok(Finding::Negative);
    }
    tell(approvals.approve(&request.id, &person, Some(&proof), args.extend))
}

/// Prints all that the web inbox would show.
pub(super) fn show(
    approvals: &Approvals,
    request: &Request,
    viewer: &SignedIn,
    extend: Option<Duration>,
) -> Result<()> {
    let mut view = RequestView::new(approvals, request, viewer)?;
    view.warnings
        .extend(extend.and_then(|duration| extension_terms(request, duration)));
    say!(
        "{}",
        Terminal {
            view: &view,
            columns: terminal::columns()
        }
    );
    Ok(())
}

pub(super) fn extension_terms(request: &Request, duration: Duration) -> Option<String> {
    let (folder, time) = (
        request.extendable_folder()?,
        SignedDuration::try_from(duration).ok()?,
    );
    Some(format!(
        "For {time:#}, this agent may then use this tool without asking under {}",
        folder.display()
    ))
}

/// Says what became of an answer. One that came too late, or from the wrong person, is a finding and not an error.
pub(super) fn tell(answer: Result<Request, ApprovalError>) -> Result<Finding> {
    match answer {
        Ok(request) => {
            say!(
                "{}",
                reveal_line(&view::outcome(&request).unwrap_or_default())
            );
            Ok(Finding::Fine)
        }
        Err(
            refusal @ (ApprovalError::Expired
            | ApprovalError::Settled(_)
            | ApprovalError::NotApprover(_)),
        ) => {
            note!("Nothing was done: {refusal}.");
            Ok(Finding::Negative)
        }
        Err(error) => Err(error.into()),
    }
}

fn extension(text: &str) -> Result<Duration, &'static str> {
    let duration = text
        .parse::<SignedDuration>()
        .ok()
        .and_then(|duration| Duration::try_from(duration).ok());
    duration
        .filter(|duration| !duration.is_zero() && *duration <= MAX_EXTENSION)
        .ok_or("give a time of up to an hour, such as 15m or 1h")
}
