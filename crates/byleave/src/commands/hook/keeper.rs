//! Has the project's keeper judge a shell line, and puts its verdict in the client's words.

use anyhow::{Context as _, Result, bail};
use byleave_adapters::HookCall;
use byleave_keeper::client::{FoundKeeper, KeeperFor};
use byleave_keeper::{LineToJudge, Verdict};
use byleave_policy::Dirs;
use byleave_wire::Json;

/// The keeper, if it is running.
pub async fn find(dirs: &Dirs, agent: Option<&str>) -> Option<FoundKeeper> {
    KeeperFor::new(dirs, agent).ok()?.find().await
}

/// A new keeper. The error says why no line can be contained.
pub async fn start(dirs: &Dirs, agent: Option<&str>) -> Result<FoundKeeper, String> {
    let starting = async { KeeperFor::new(dirs, agent)?.start().await };
    starting.await.map_err(|error| error.to_string())
}

/// The output for the client, if it expects any. A refused call is an error.
pub async fn ask(keeper: FoundKeeper, call: &HookCall) -> Result<Option<Json>> {
    let line = LineToJudge {
        arguments: call.arguments().clone(),
        shell_line: call.shell_line(call.arguments())?,
        session: call.session().map(String::from),
        client_rules: call.client_rules(),
        search_path: std::env::var("PATH").unwrap_or_default(),
    };

    let verdict = keeper.judge(line).await;
    match verdict.context("the process that holds the sandbox gave no answer")? {
        Verdict::Allowed(arguments) => Ok(call.allow(arguments)?),
        Verdict::LeftToClient(arguments) => Ok(call.leave_to_client(arguments)?),
        Verdict::Refused(why) => bail!(why),
        Verdict::Contained { arguments, ticket } => {
            let program = std::env::current_exe()?;
            Ok(Some(call.contain(&arguments, &program, &ticket)?))
        }
    }
}
