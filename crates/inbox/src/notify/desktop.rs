//! A desktop notification, shown by the system's own program.

use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use super::Notice;

const TITLE: &str = "byleave: a request waits for you";
const TIMEOUT: Duration = Duration::from_secs(5);

/// The AppleScript that shows a notification. Its two arguments are the title and the text.
const APPLE_SCRIPT: [&str; 3] = [
    "on run argv",
    "display notification (item 2 of argv) with title (item 1 of argv)",
    "end run",
];

/// Shows the notice, and returns whether the desktop took it.
pub(super) async fn show(notice: &Notice<'_>) -> bool {
    let mut command = if cfg!(target_os = "macos") {
        osascript(notice)
    } else {
        notify_send(notice)
    };

    // This process's own stdin and stdout may be carrying MCP.
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .kill_on_drop(true);

    match tokio::time::timeout(TIMEOUT, command.status()).await {
        Ok(Ok(status)) => status.success(),
        Ok(Err(_)) | Err(_) => false,
    }
}

fn notify_send(notice: &Notice<'_>) -> Command {
    // The program expands backslash escapes, which would bring hidden characters back.
    let body = notice.escaped_text().replace('\\', "\\\\");

    let mut command = Command::new("notify-send");
    command.args(["--app-name=byleave", "--", TITLE, &body]);
    command
}

/// The text is an argument of the script and never a part of it, so it cannot run as code.
fn osascript(notice: &Notice<'_>) -> Command {
    let mut command = Command::new("osascript");
    for line in APPLE_SCRIPT {
        command.args(["-e", line]);
    }

    command.args(["--", TITLE, &notice.text()]);
    command
}
