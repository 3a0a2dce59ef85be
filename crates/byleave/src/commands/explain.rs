//! `byleave explain`.

use crate::context::{Context, Finding};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, _: &Context) -> anyhow::Result<Finding> {
    anyhow::bail!("`byleave explain` is not built yet")
}
