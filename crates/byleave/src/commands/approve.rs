//! `byleave approve`: shows a request, and approves it if the person agrees.

use std::time::Duration;

use anyhow::{Result, bail};
use byleave_gate::approvals::{ApprovalError, Approvals, MAX_EXTENSION, Request};
use byleave_inbox::view;
use byleave_store::Store;
use byleave_wire::reveal_line;
use jiff::SignedDuration;
use serde_json::json;

use super::answering::{ALWAYS_QUESTION, is_approver, report_always, report_answer, show_request};
use crate::context::{Context, Finding};
use crate::sign_in::SignIn;
use crate::terminal::{self, confirm, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// The request's id, or enough of its start to tell it from the others
    id: String,
    /// Also let this tool write in the same folder without asking, for up to an hour, such as 15m
    #[arg(long, value_name = "DURATION", value_parser = parse_extension)]
    extend: Option<Duration>,
    /// Also put the rule that the request offers in force, for its project
    #[arg(long, conflicts_with = "extend")]
    always: bool,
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
    if args.json {
        terminal::reserve_stdout_for_json();
    }

    let store = context.store()?;
    let approvals = Approvals::new(&store);
    let request = approvals.find(&args.id)?;

    let finding = approve(&args, context, &store, &approvals, &request)?;

    if args.json {
        print_json(&json!({ "id": request.id, "approved": finding == Finding::Fine }))?;
    }
    Ok(finding)
}

fn approve(
    args: &Args,
    context: &Context,
    store: &Store,
    approvals: &Approvals,
    request: &Request,
) -> Result<Finding> {
    if let Some(outcome) = view::outcome(request) {
        let outcome = reveal_line(&outcome);
        note!("This request can no longer be answered. {outcome}");
        return Ok(Finding::Negative);
    }

    let (person, proof) = args.sign_in.person_with_proof(store)?;
    if !is_approver(request, &person) {
        return report_answer(Err(ApprovalError::NotApprover(request.approvers.clone())));
    }
    if args.extend.is_some() && request.extendable_folder().is_none() {
        return Err(ApprovalError::NotExtendable.into());
    }
    if args.always && request.offer.is_none() {
        return report_answer(Err(ApprovalError::NoOffer));
    }
    if args.always && request.offer_for(&person).is_none() {
        return report_answer(Err(ApprovalError::MayNotRemember));
    }

    // A closed pipe usually counts as success. Here it means that nobody saw the request.
    if let Err(error) = show_request(approvals, request, &person, args.extend) {
        bail!("nothing was approved: {error}");
    }

    let question = if args.always {
        ALWAYS_QUESTION
    } else {
        "Approve this?"
    };
    if !args.yes && !confirm(question)? {
        let id = &args.id;
        say!("Not approved. It still waits; `byleave reject {id}` says no.");
        return Ok(Finding::Negative);
    }

    let proof = Some(&proof);
    if args.always {
        let folder = &context.byleave_home;
        return report_always(
            approvals.approve_always(&request.id, &person, proof, folder),
            folder,
        );
    }
    report_answer(approvals.approve(&request.id, &person, proof, args.extend))
}

fn parse_extension(text: &str) -> Result<Duration, &'static str> {
    const ADVICE: &str = "give a time of up to an hour, such as 15m or 1h";

    let signed: SignedDuration = text.parse().map_err(|_| ADVICE)?;
    let duration = Duration::try_from(signed).map_err(|_| ADVICE)?;

    if duration.is_zero() || duration > MAX_EXTENSION {
        return Err(ADVICE);
    }
    Ok(duration)
}
