//! `byleave map`: prints the five answers for each tool, as a table, as Markdown or as JSON.

use anyhow::{Result, bail};
use byleave_policy::review::TableRow;
use byleave_policy::{Connection, Dirs, Policy, Server};
use byleave_wire::reveal_line;
use comfy_table::{ContentArrangement, Table, presets};
use serde::Serialize;

use super::view::{MapChoice, MapView};
use crate::context::{Context, Finding};
use crate::terminal::print_json;

const HEADINGS: [&str; 7] = [
    "Tool",
    "Effect",
    "Scope",
    "Mode",
    "Approver",
    "Log",
    "On failure",
];

/// A cell with more rules than this refers to a list beneath the table.
const MAX_RULES_IN_A_CELL: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    /// Only this server, or `builtin` for clients' own tools
    server: Option<String>,
    #[command(flatten)]
    map_choice: MapChoice,
    /// Print Markdown, to hand to a reviewer
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    applied: bool,
    warnings: Vec<String>,
    tools: Vec<TableRow>,
}

/// How the map is printed for a person.
#[derive(Clone, Copy)]
enum Format {
    Terminal,
    Markdown,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let view = MapView::open(&args.map_choice, context)?;
    let policy = view.in_force()?;
    let servers = chosen_servers(&policy, args.server.as_deref())?;

    let mut warnings = policy.warnings();
    for server in &servers {
        for gap in sandbox_gaps(&view.dirs, server) {
            warnings.push(format!("WARNING: the sandbox of {}: {gap}", server.name));
        }
    }

    if args.json {
        let tables = servers.iter().map(|server| policy.table_of(&server.name));
        print_json(&Report {
            applied: view.is_applied(),
            warnings,
            tools: tables.flatten().collect(),
        })?;
        return Ok(Finding::Fine);
    }

    let format = if args.markdown {
        Format::Markdown
    } else {
        Format::Terminal
    };
    for warning in &warnings {
        say!("{}\n", format.text(warning));
    }
    if let Some(caveat) = view.caveat() {
        say!("{}\n", format.text(caveat));
    }

    for server in servers {
        say!("{}\n", format.heading(&server.name));
        say!("{}\n", format.text(&summary(server)));
        say!("{}\n", format.table(&policy.table_of(&server.name)));
    }
    Ok(Finding::Fine)
}

/// What this kernel cannot enforce for a server that is meant to be confined.
pub fn sandbox_gaps(dirs: &Dirs, server: &Server) -> Vec<String> {
    match byleave_proxy::sandbox_profile(dirs, server, "") {
        Some(profile) => byleave_sandbox::gaps(&profile),
        None => Vec::new(),
    }
}

fn chosen_servers<'a>(policy: &'a Policy, name: Option<&str>) -> Result<Vec<&'a Server>> {
    let map = policy.map();
    let Some(name) = name else {
        return Ok(map.servers.values().map(AsRef::as_ref).collect());
    };

    match map.server(name) {
        Some(server) => Ok(vec![server]),
        None => bail!("the map has no server `{name}`"),
    }
}

/// Where a server is defined and how it is confined.
fn summary(server: &Server) -> String {
    let confinement = match (&server.connection, server.sandbox) {
        (Connection::Client, _) => return server.work_in_words(),
        (Connection::Embedded, _) => "embedded in a program, so only its arguments are bounded",
        (Connection::Url { .. }, _) => "remote, so only its arguments are bounded",
        (Connection::Command { .. }, true) => "in the sandbox",
        (Connection::Command { .. }, false) => "outside the sandbox",
    };

    let mut summary = format!(
        "{} level ({}); {confinement}; credential {}",
        server.level,
        server.origin,
        server.credential_in_words()
    );
    if !server.reach.is_empty() {
        summary.push_str("; reaches ");
        summary.push_str(&server.reach.join(", "));
    }
    for path in &server.reads {
        summary.push_str(&format!("; reads {}", path.display()));
    }
    summary
}

impl Format {
    fn text(self, text: &str) -> String {
        match self {
            Self::Terminal => reveal_line(text).into_owned(),
            Self::Markdown => escape_markdown(text),
        }
    }

    fn heading(self, text: &str) -> String {
        match self {
            Self::Terminal => self.text(text),
            Self::Markdown => format!("## {}", self.text(text)),
        }
    }

    fn table(self, rows: &[TableRow]) -> String {
        match self {
            Self::Terminal => terminal_table(rows),
            Self::Markdown => markdown_table(rows),
        }
    }
}

/// The row's cells in the order of [`HEADINGS`], with `mode` in place of its own.
fn cells<'a>(row: &'a TableRow, mode: &'a str) -> [&'a str; 7] {
    [
        &row.tool,
        &row.effect,
        &row.scope,
        mode,
        &row.approver,
        &row.log,
        &row.failure,
    ]
}

fn terminal_table(rows: &[TableRow]) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::UTF8_FULL)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_header(HEADINGS);

    let mut long_lists = Vec::new();
    for row in rows {
        let mode = shortened_mode(&row.mode, &mut long_lists);
        table.add_row(cells(row, &mode));
    }

    let mut text = table.to_string();
    for (number, rules) in (1..).zip(long_lists) {
        let indented = rules.replace('\n', "\n  ");
        text.push_str(&format!("\n\nList {number}:\n  {indented}"));
    }
    text
}

/// Moves a long list of rules out of a cell and into `long_lists`, where tools that have the same
/// rules share one entry.
fn shortened_mode<'a>(mode: &'a str, long_lists: &mut Vec<&'a str>) -> String {
    let Some((verdict, rules)) = mode.split_once('\n') else {
        return mode.to_owned();
    };
    if rules.lines().count() <= MAX_RULES_IN_A_CELL {
        return mode.to_owned();
    }

    let number = match long_lists.iter().position(|list| *list == rules) {
        Some(index) => index + 1,
        None => {
            long_lists.push(rules);
            long_lists.len()
        }
    };
    format!("{verdict}\nand the rules of list {number}")
}

fn markdown_table(rows: &[TableRow]) -> String {
    let mut lines = vec![HEADINGS.join(" | "), HEADINGS.map(|_| "---").join(" | ")];
    for row in rows {
        lines.push(cells(row, &row.mode).map(markdown_cell).join(" | "));
    }

    let framed: Vec<String> = lines.iter().map(|line| format!("| {line} |")).collect();
    framed.join("\n")
}

fn markdown_cell(cell: &str) -> String {
    let lines: Vec<String> = cell.lines().map(escape_markdown).collect();
    lines.join("<br>")
}

/// Text that no renderer takes for markup.
fn escape_markdown(text: &str) -> String {
    let mut escaped = String::new();
    let mut is_in_word = false;

    for character in reveal_line(text).chars() {
        // An underscore after a letter or digit starts no emphasis, and tools' names are full of
        // them.
        let is_markup = if character == '_' {
            !is_in_word
        } else {
            is_in_word = character.is_alphanumeric();
            "\\`*[]<>|&~$".contains(character)
        };

        if is_markup {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
