//! Stands in for the `contained` module on platforms that have no sandbox.

pub mod apparmor;

/// Says that commands cannot be contained here.
pub fn probe() -> Result<(), String> {
    Err("only Linux has the sandbox; set `work = \"client\"` or `work = \"ask\"`".to_owned())
}
