//! Stands in for `keeper.rs` on the systems that have no sandbox.

use std::convert::Infallible;

use anyhow::Result;
use byleave_adapters::HookCall;
use byleave_policy::Dirs;
use byleave_wire::Json;

pub async fn find(_dirs: &Dirs, _agent: Option<&str>) -> Option<Infallible> {
    None
}

pub async fn start(_dirs: &Dirs, _agent: Option<&str>) -> Result<Infallible, String> {
    Err("only Linux has the sandbox".to_owned())
}

pub async fn ask(keeper: Infallible, _call: &HookCall) -> Result<Option<Json>> {
    match keeper {}
}
