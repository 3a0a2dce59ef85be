//! `byleave reject`.

use anyhow::Result;
use byleave_gateway::approvals::Approvals;

use super::approve::report;
use crate::context::{Context, Finding};
use crate::sign_in::SignIn;

#[derive(clap::Args)]
pub struct Args {
    /// The request's id, or enough of its start to tell it from the others
    id: String,
    /// What the agent is told
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    sign_in: SignIn,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let store = context.store()?;
    let approvals = Approvals::new(&store);
    let request = approvals.find(&args.id)?;
    report(approvals.reject(&request.id, &args.sign_in.name_for_log(&store), args.reason.as_deref()))
}
