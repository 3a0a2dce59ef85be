//! A desktop notification, through the system's own program.

use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use super::Notice;

const TITLE: &str = "byleave: a request waits for you";
const PATIENCE: Duration = Duration::from_secs(5);

/// Whether the desktop took the notification.
pub(super) async fn show(notice: &Notice<'_>) -> bool {
    let mut command = if cfg!(target_os = "macos") {
        osascript(notice)
    } else {
        notify_send(notice)
    };
    // Our own stdin and stdout may be carrying MCP.
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .kill_on_drop(true);
    matches!(tokio::time::timeout(PATIENCE, command.status()).await, Ok(Ok(status)) if status.success())
}

fn notify_send(notice: &Notice<'_>) -> Command {
    let mut command = Command::new("notify-send");
    // It expands backslash escapes in the body, which would bring hidden characters back.
    command.args([
        "--app-name=byleave",
        "--",
        TITLE,
        &notice.escaped().replace('\\', "\\\\"),
    ]);
    command
}

/// The text is an argument of the script, never a part of it.
fn osascript(notice: &Notice<'_>) -> Command {
    let mut command = Command::new("osascript");
    let show = "display notification (item 2 of argv) with title (item 1 of argv)";
    command.args([
        "-e",
        "on run argv",
        "-e",
        show,
        "-e",
        "end run",
        "--",
        TITLE,
        &notice.text(),
    ]);
    command
}
