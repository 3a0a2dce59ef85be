//! `byleave approve`.

use crate::context::{Context, Finding};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, _: &Context) -> anyhow::Result<Finding> {
    anyhow::bail!("`byleave approve` is not built yet")
}
