//! Answers a hook.

use std::io;

use byleave_adapters::ShellLine;
use byleave_gate::{ClientTools, ContainedLine, Governed, Session};
use byleave_wire::Json;

use super::gates::ClientSettings;
use super::keeper::Keeper;
use super::tickets::Ticket;
use crate::connection::Connection;
use crate::messages::{LineToJudge, Verdict};

const SHELL_TOOL: &str = "Bash";

/// Judges a line. If the hook goes away first, the call is cancelled.
pub async fn answer(keeper: &Keeper, mut hook: Connection, line: LineToJudge) -> io::Result<()> {
    let verdict = tokio::select! {
        verdict = judge(keeper, line) => verdict,
        () = hook.closed() => return Ok(()),
        () = keeper.stopping.cancelled() => {
            Verdict::Refused("the sandbox was stopped meanwhile. Run the line again".to_owned())
        }
    };

    // Whoever reads the log once the hook has returned must find the call there, with its outcome.
    keeper.gates.latest().store().flush().await;
    hook.send(&verdict).await
}

async fn judge(keeper: &Keeper, line: LineToJudge) -> Verdict {
    let settings = ClientSettings {
        rules: line.client_rules,
        search_path: std::env::split_paths(&line.search_path).collect(),
    };
    let gate = match keeper.gates.with(settings).await {
        Ok(gate) => gate,
        Err(error) => return Verdict::Refused(error.to_string()),
    };

    let session = Session::named(line.session.as_deref(), &keeper.dirs.cwd);
    let client = keeper.client().in_session(session);
    let governing = ClientTools::govern(&gate, &client, SHELL_TOOL, line.arguments.clone());

    match keeper.inbox.while_deciding(&gate, governing).await {
        Ok(Governed::Allowed(arguments)) => Verdict::Allowed(arguments),
        Ok(Governed::LeftToClient(arguments)) => Verdict::LeftToClient(arguments),
        Ok(Governed::Contained(permission)) => {
            issue_ticket(keeper, *permission, &line.arguments, line.shell_line)
        }
        Err(error) => Verdict::Refused(error.to_string()),
    }
}

fn issue_ticket(
    keeper: &Keeper,
    permission: ContainedLine,
    asked: &Json,
    mut shell_line: ShellLine,
) -> Verdict {
    let arguments = permission.arguments().clone();

    // INVARIANT: the line that runs is taken from the arguments that the gate judged.
    let Some(judged_line) = line_to_run(asked, &shell_line.line, &arguments) else {
        let why = "a hook in the map rewrote this line, and dropped the `cd` before it";
        return Verdict::Refused(why.to_owned());
    };
    shell_line.line = judged_line;

    let ticket = Ticket {
        permission,
        shell_line,
    };
    let ticket = keeper.tickets.issue(keeper.address.name(), ticket);

    Verdict::Contained { arguments, ticket }
}

/// The judged command, less what the hook put before the client's line to say where that runs.
fn line_to_run(asked: &Json, clients_line: &str, judged: &Json) -> Option<String> {
    let asked = asked.get_str("command")?;
    let prefix = asked.strip_suffix(clients_line)?;

    let judged = judged.get_str("command")?;
    judged.strip_prefix(prefix).map(String::from)
}
