//! A mock MCP server and a load generator, for measuring whatever sits between them.

mod drive;
mod fixtures;
mod serve;

use std::process::ExitCode;

use clap::Parser;

/// The revision that opens with an `initialize` handshake.
const HANDSHAKE_REVISION: &str = "2025-11-25";
/// The revision in which every request carries its own version and capabilities.
const STATELESS_REVISION: &str = "2026-07-28";

#[derive(Parser)]
#[command(version, about)]
enum Command {
    /// Run the mock server, on stdio unless --http is given.
    Serve(serve::Options),
    /// Send closed-loop load, verify every reply and print one line of JSON.
    Drive(Box<drive::Options>),
}

fn main() -> anyhow::Result<ExitCode> {
    match Command::parse() {
        Command::Serve(options) => serve::run(options).map(|()| ExitCode::SUCCESS),
        Command::Drive(options) => {
            let report = block_on(drive::run(*options))?;
            println!("{}", serde_json::to_string(&report)?);
            Ok(ExitCode::from(u8::from(!report.passed())))
        }
    }
}

/// Runs on one thread, which leaves the other cores to the program being measured.
fn block_on<T>(future: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    tokio::task::LocalSet::new().block_on(&runtime, future)
}
