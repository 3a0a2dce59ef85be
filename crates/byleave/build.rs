//! Has the linker put the functions that usually run side by side, in the order of `layout.txt`.
//!
//! Scattered over the whole binary, they need more pages than a processor keeps addresses for.

use std::path::Path;
use std::{env, fs, io};

const LAYOUT: &str = "layout.txt";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={LAYOUT}");
    let setting = |name: &str| env::var(name).unwrap_or_default();
    // The usual linkers of Linux read such a script. One that the user has chosen may not.
    let flags = setting("CARGO_ENCODED_RUSTFLAGS");
    let has_own_linker = !setting("RUSTC_LINKER").is_empty()
        || flags.contains("fuse-ld")
        || flags.contains("linker");
    if setting("PROFILE") != "release"
        || setting("CARGO_CFG_TARGET_OS") != "linux"
        || has_own_linker
    {
        return Ok(());
    }
    let layout = fs::read_to_string(LAYOUT)?;
    let functions = layout
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let sections: String = functions
        .map(|name| format!("*(.text.{name} .text.unlikely.{name})\n"))
        .collect();
    let script = Path::new(&setting("OUT_DIR")).join("layout.ld");
    // A build that is guided by a profile has marked the busiest functions itself.
    fs::write(
        &script,
        format!(
            "SECTIONS {{ .text.usual : {{\n*(.text.hot.*)\n{sections}}} }} INSERT BEFORE .text;\n"
        ),
    )?;
    println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    Ok(())
}
