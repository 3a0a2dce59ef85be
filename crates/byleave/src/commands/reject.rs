//! `byleave reject`: refuses a request. That widens nothing, so it needs no sign-in.

use anyhow::Result;
use byleave_gate::approvals::Approvals;
use serde_json::json;

use super::answering::report_answer;
use crate::context::{Context, Finding};
use crate::sign_in::SignIn;
use crate::terminal::{self, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// The request's id, or enough of its start to tell it from the others
    id: String,
    /// What the agent is told
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Print JSON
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

    let by = args.sign_in.name_for_log(&store);
    let rejected = approvals.reject(&request.id, &by, args.reason.as_deref());
    let finding = report_answer(rejected)?;

    if args.json {
        print_json(&json!({ "id": request.id, "rejected": finding == Finding::Fine }))?;
    }
    Ok(finding)
}
