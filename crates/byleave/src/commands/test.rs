//! `byleave test`.

use crate::context::{Context, Finding};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, _: &Context) -> anyhow::Result<Finding> {
    anyhow::bail!("`byleave test` is not built yet")
}
