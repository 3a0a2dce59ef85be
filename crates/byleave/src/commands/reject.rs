//! `byleave reject`.

use anyhow::Result;

use super::approve::{answer, tell};
use crate::context::{Context, Finding};
use crate::sign_in::SignIn;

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
    answer(
        &args.id,
        "rejected",
        args.json,
        context,
        |store, approvals, request| {
            tell(approvals.reject(
                &request.id,
                &args.sign_in.name_for_log(store),
                args.reason.as_deref(),
            ))
        },
    )
}
