//! The log's records as lines for a person to read.

use byleave_store::{LoggedCall, LoggedChange};
use byleave_wire::reveal_line;
use jiff::Timestamp;
use jiff::tz::TimeZone;

const SHOWN_ARGUMENT_CHARS: usize = 100;

/// A call on one line, with the start of its arguments.
pub fn call_line(call: &LoggedCall) -> String {
    let approval = match &call.approver {
        Some(approver) => format!(" (approved by {approver})"),
        None => String::new(),
    };
    let caller = call.agent.as_ref().unwrap_or(&call.person);

    let line = format!(
        "{:>6}  {}  {:<5}  {}{approval}  {caller}  {} {}",
        call.id.0,
        local_time(call.time),
        call.verdict,
        call.outcome,
        target(call),
        shortened(call.arguments.text()),
    );
    reveal_line(&line).into_owned()
}

/// A change on one line.
pub fn change_line(change: &LoggedChange) -> String {
    let line = format!(
        "{:>6}  {}  {}  {} {}",
        change.id,
        local_time(change.time),
        change.by,
        change.action,
        change.details,
    );
    reveal_line(&line).into_owned()
}

/// What a call was aimed at, such as `files/read_text_file` or `resources/read files/file:///a`.
pub fn target(call: &LoggedCall) -> String {
    let method = match call.method.as_str() {
        "tools/call" => "",
        other => other,
    };
    let has_both_names = !call.server.is_empty() && !call.tool.is_empty();
    let separator = if has_both_names { "/" } else { "" };

    let target = format!("{method} {}{separator}{}", call.server, call.tool);
    target.trim().to_owned()
}

/// The time in this machine's zone, to the second.
pub fn local_time(time: Timestamp) -> String {
    let local = time.to_zoned_datetime(TimeZone::system());
    local.strftime("%Y-%m-%d %H:%M:%S").to_string()
}

fn shortened(arguments: &str) -> String {
    match arguments.char_indices().nth(SHOWN_ARGUMENT_CHARS) {
        Some((end, _)) => format!("{}…", &arguments[..end]),
        None => arguments.to_owned(),
    }
}
