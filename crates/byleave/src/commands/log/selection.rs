//! The flags that choose calls, and times as people write and read them.

use byleave_store::Filter;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Filters")]
pub struct Selection {
    /// From this moment: an age (2h, 30d), a date, or a time (2027-01-31T09:30, local unless it has an offset)
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Timestamp>,
    /// Up to this moment, written as for --since
    #[arg(long, value_name = "WHEN", value_parser = moment)]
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

impl From<Selection> for Filter {
    fn from(selection: Selection) -> Self {
        let Selection {
            since,
            until,
            agent,
            person,
            server,
            tool,
            verdict,
            outcome,
            last,
        } = selection;
        Self {
            since,
            until,
            agent,
            person,
            server,
            tool,
            verdict,
            outcome,
            last,
            ..Self::default()
        }
    }
}

pub fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let local = || {
        Some(
            text.parse::<DateTime>()
                .ok()?
                .to_zoned_datetime(TimeZone::system())
                .ok()?
                .timestamp(),
        )
    };
    let ago = || {
        Some(
            ZonedDateTime::now()
                .checked_sub(text.parse::<Span>().ok()?.abs())
                .ok()?
                .timestamp(),
        )
    };
    (text.parse().ok().or_else(local).or_else(ago))
        .ok_or("write an age such as 2h or 30d, a date such as 2027-01-31, or a time such as 2027-01-31T09:30:00Z")
}

pub fn local(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system())
        .strftime("%Y-%m-%d %H:%M:%S")
        .to_string()
}
