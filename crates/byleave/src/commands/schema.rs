//! `byleave schema`: the JSON Schema of the map, generated from the types that read it.

use anyhow::Result;

use crate::context::{Context, Finding};
use crate::terminal::print_json;

#[derive(clap::Args)]
pub struct Args {
    /// Print it on one line
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, _: &Context) -> Result<Finding> {
    let schema = byleave_policy::json_schema();

    if args.json {
        print_json(&schema)?;
    } else {
        say!("{schema:#}");
    }
    Ok(Finding::Fine)
}
