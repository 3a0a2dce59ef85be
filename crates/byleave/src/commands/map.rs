//! `byleave map`: the five answers for each tool.

use std::collections::HashMap;

use anyhow::{Result, bail};
use byleave_policy::review::TableRow;
use byleave_policy::{BUILTIN, Dirs, Server};
use byleave_wire::reveal_line;
use comfy_table::{ContentArrangement, Table, presets};

use super::view::{View, Which};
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
const RULES_IN_A_CELL: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    /// Only this server, or `builtin` for clients' own tools
    server: Option<String>,
    #[command(flatten)]
    which: Which,
    /// Print Markdown, to hand to a reviewer
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let view = View::open(&args.which, context)?;
    let policy = view.in_force()?;
    let servers = &policy.map().servers;
    let names: Vec<&String> = args
        .server
        .as_ref()
        .map_or_else(|| servers.keys().collect(), |name| vec![name]);
    if let Some(unknown) = names
        .iter()
        .find(|&&name| name != BUILTIN && !servers.contains_key(name))
    {
        bail!("the map has no server `{unknown}`");
    }
    let mut warnings = policy.confirmation_warnings();
    for server in names.iter().filter_map(|&name| servers.get(name)) {
        let gaps = sandbox_gaps(&view.dirs, server).into_iter();
        warnings.extend(gaps.map(|gap| format!("WARNING: the sandbox of {}: {gap}", server.name)));
    }
    if args.json {
        let tools: Vec<TableRow> = names
            .iter()
            .flat_map(|name| policy.table_of(name))
            .collect();
        print_json(
            &serde_json::json!({ "applied": view.is_applied(), "warnings": warnings, "tools": tools }),
        )?;
        return Ok(Finding::Fine);
    }
    let text = |text: &str| {
        if args.markdown {
            markdown_text(text)
        } else {
            reveal_line(text).into_owned()
        }
    };
    for line in warnings.iter().map(String::as_str).chain(view.caveat()) {
        say!("{}\n", text(line));
    }
    for name in names {
        let rows = policy.table_of(name);
        say!("{}{}\n", if args.markdown { "## " } else { "" }, text(name));
        if let Some(server) = servers.get(name) {
            say!("{}\n", text(&about(server)));
        }
        say!(
            "{}\n",
            if args.markdown {
                markdown(&rows)
            } else {
                table(&rows)
            }
        );
    }
    Ok(Finding::Fine)
}

/// What this kernel cannot enforce for a server that is meant to be confined.
pub fn sandbox_gaps(dirs: &Dirs, server: &Server) -> Vec<String> {
    byleave_gateway::sandbox_profile(dirs, server, "")
        .map(|profile| byleave_sandbox::gaps(&profile))
        .unwrap_or_default()
}

fn about(server: &Server) -> String {
    let confinement = match server.connection {
        byleave_policy::Connection::Url { .. } => "remote, so only its arguments are bounded",
        byleave_policy::Connection::Embedded => {
            "embedded in a program, so only its arguments are bounded"
        }
        _ if server.sandbox => "in the sandbox",
        _ => "outside the sandbox",
    };
    let credential = server
        .credential
        .map_or("not stated".into(), |credential| credential.to_string());
    let reach = if server.reach.is_empty() {
        String::new()
    } else {
        format!("; reaches {}", server.reach.join(", "))
    };
    format!(
        "{} level ({}); {confinement}; credential {credential}{reach}",
        server.level, server.origin
    )
}

fn cells<'a>(row: &'a TableRow, mode: &'a String) -> [&'a String; 7] {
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

fn table(rows: &[TableRow]) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::UTF8_FULL)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_header(HEADINGS);
    let (mut numbers, mut lists) = (HashMap::new(), String::new());
    for row in rows {
        let mode = match row
            .mode
            .split_once('\n')
            .filter(|(_, rules)| rules.lines().count() > RULES_IN_A_CELL)
        {
            None => row.mode.clone(),
            Some((first, rules)) => {
                let next = numbers.len() + 1;
                let number = numbers.entry(rules).or_insert_with(|| {
                    lists += &format!("\n\nList {next}:\n  {}", rules.replace('\n', "\n  "));
                    next
                });
                format!("{first}\nand the rules of list {number}")
            }
        };
        table.add_row(cells(row, &mode));
    }
    format!("{table}{lists}")
}

fn markdown(rows: &[TableRow]) -> String {
    let line = |cells: [String; 7]| format!("| {} |", cells.join(" | "));
    let cell = |cell: &String| {
        cell.lines()
            .map(markdown_text)
            .collect::<Vec<_>>()
            .join("<br>")
    };
    let head = [
        line(HEADINGS.map(String::from)),
        line(HEADINGS.map(|_| "---".into())),
    ];
    head.into_iter()
        .chain(rows.iter().map(|row| line(cells(row, &row.mode).map(cell))))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Text that no renderer takes for markup. An underscore inside a word is none.
fn markdown_text(text: &str) -> String {
    let shown = reveal_line(text);
    let escaped = shown.char_indices().flat_map(|(at, character)| {
        let in_word = || {
            shown[..at]
                .trim_end_matches('_')
                .ends_with(char::is_alphanumeric)
        };
        let is_markup = "\\`*[]<>|&~$".contains(character) || (character == '_' && !in_word());
        is_markup.then_some('\\').into_iter().chain([character])
    });
    escaped.collect()
}
