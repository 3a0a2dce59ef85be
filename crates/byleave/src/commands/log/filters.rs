//! The flags that choose records of the log.

use byleave_store::Filter;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// From this moment: an age (2h, 30d), a date, or a time (2027-01-31T09:30, local unless it has
    /// an offset)
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    since: Option<Timestamp>,
    /// Up to this moment, written as for --since
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    until: Option<Timestamp>,
    /// Calls of this agent
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Calls made for this person, or changes made by them
    #[arg(long, value_name = "NAME")]
    person: Option<String>,
    /// Calls to this server
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// Calls to this tool, under the server's own name for it
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Calls with this verdict
    #[arg(long, value_parser = ["allow", "ask", "deny"])]
    verdict: Option<String>,
    /// Calls that ended so, such as ok, tool_error, denied or outcome_unknown
    #[arg(long)]
    outcome: Option<String>,
    /// Only the newest N
    #[arg(long, short = 'n', visible_alias = "limit", value_name = "N")]
    last: Option<usize>,
}

impl From<Filters> for Filter {
    fn from(flags: Filters) -> Self {
        Self {
            since: flags.since,
            until: flags.until,
            agent: flags.agent,
            person: flags.person,
            server: flags.server,
            tool: flags.tool,
            verdict: flags.verdict,
            outcome: flags.outcome,
            last: flags.last,
            ..Self::default()
        }
    }
}

/// Parses a time with an offset, a local date or time, or an age.
pub fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    let with_offset = text.parse().ok();
    let time = with_offset
        .or_else(|| parse_local_time(text))
        .or_else(|| parse_age(text));

    time.ok_or(
        "write an age such as 2h or 30d, a date such as 2027-01-31, or a time such as \
         2027-01-31T09:30:00Z",
    )
}

fn parse_local_time(text: &str) -> Option<Timestamp> {
    let local: DateTime = text.parse().ok()?;
    let zoned = local.to_zoned_datetime(TimeZone::system()).ok()?;

    Some(zoned.timestamp())
}

fn parse_age(text: &str) -> Option<Timestamp> {
    let age: Span = text.parse().ok()?;
    let then = ZonedDateTime::now().checked_sub(age.abs()).ok()?;

    Some(then.timestamp())
}
