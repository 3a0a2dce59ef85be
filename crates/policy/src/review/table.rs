//! The five answers for each tool, with every default filled in.

use serde::Serialize;

use super::changes::confirmation_warning;
use crate::layer::Layer;
use crate::map::Kind;
use crate::text::joined;
use crate::{Confirmation, Effect, Origin, Period, Policy, Tool, Verdict};

/// A cell has one line for each thing that it says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TableRow {
    pub server: String,
    pub tool: String,
    pub effect: String,
    pub scope: String,
    pub mode: String,
    pub approver: String,
    pub log: String,
    pub failure: String,
    pub hidden: bool,
    pub changes_data: bool,
    /// What lets some change run with no person asked.
    pub unasked: Vec<String>,
    #[serde(flatten)]
    pub origin: Origin,
}

impl Policy {
    /// The rows of every server but [`BUILTIN`](crate::BUILTIN).
    pub fn table(&self) -> Vec<TableRow> {
        self.map()
            .servers
            .keys()
            .flat_map(|server| self.table_of(server))
            .collect()
    }

    /// A cell that an unapplied edit changes gives both answers, since the stricter one holds.
    pub fn table_of(&self, server: &str) -> Vec<TableRow> {
        let row = |tool: &Tool| {
            let mut row = TableRow::new(&self.applied, tool);
            for layer in self.layers().skip(1) {
                match layer.tool(server, &tool.name) {
                    Some(edited) => row.note_edit(&TableRow::new(layer, edited)),
                    None => {
                        (row.mode, row.hidden) =
                            ("hidden by an edit that is not applied".into(), true)
                    }
                }
            }
            row
        };
        self.applied
            .tools(server)
            .iter()
            .map(|tool| row(tool))
            .collect()
    }

    /// A warning for each server on which no person answers by default.
    pub fn confirmation_warnings(&self) -> Vec<String> {
        self.map()
            .all_servers()
            .filter_map(|server| confirmation_warning(server))
            .collect()
    }
}

impl TableRow {
    fn new(layer: &Layer, tool: &Tool) -> Self {
        let row = &tool.row;
        let conditional = row
            .effect_when
            .iter()
            .map(|(effect, when)| format!("{effect} when {}", when.text));
        let parsed = [
            (Kind::Sql, "what its SQL does"),
            (Kind::Shell, "what its commands do"),
        ];
        let parsed = parsed
            .into_iter()
            .filter(|(kind, _)| row.has(*kind))
            .map(|(_, text)| text.to_owned());
        let redacted =
            (!row.redact.is_empty()).then(|| format!("redacts {}", joined(&row.redact, ", ")));
        Self {
            server: tool.server.clone(),
            tool: tool.name.clone(),
            effect: lines(
                [joined(&row.effects, ", ")]
                    .into_iter()
                    .chain(conditional)
                    .chain(parsed),
            ),
            scope: scope(tool),
            mode: mode(layer, tool),
            approver: approver(tool),
            log: lines(
                ["all arguments, secrets masked".into()]
                    .into_iter()
                    .chain(redacted),
            ),
            failure: failure(tool),
            hidden: tool.hidden_by.is_some(),
            changes_data: row.may_change_data(),
            unasked: if row.may_change_data() && tool.hidden_by.is_none() {
                unasked(layer, tool)
            } else {
                Vec::new()
            },
            origin: row.origin.clone(),
        }
    }

    fn note_edit(&mut self, edited: &Self) {
        self.hidden |= edited.hidden;
        let cells = [
            (&mut self.effect, &edited.effect),
            (&mut self.scope, &edited.scope),
            (&mut self.mode, &edited.mode),
        ];
        for (cell, edited) in cells.into_iter().filter(|(cell, edited)| cell != edited) {
            *cell = format!("{cell}\nedited, not applied:\n{edited}");
        }
    }
}

fn scope(tool: &Tool) -> String {
    let row = &tool.row;
    let arguments = row
        .arguments
        .iter()
        .map(|(selector, kind)| format!("{selector}: {kind}"));
    let arguments = if row.arguments.is_empty() {
        "no argument is judged".into()
    } else {
        joined(arguments, ", ")
    };
    let scopes = row
        .scopes
        .iter()
        .filter(|_| !row.arguments.is_empty())
        .map(ToString::to_string);
    let forced = row
        .force
        .iter()
        .map(|(name, value)| format!("forces {name} = {value}"));
    lines([arguments].into_iter().chain(scopes).chain(forced))
}

fn mode(layer: &Layer, tool: &Tool) -> String {
    if let Some(reason) = &tool.hidden_by {
        return format!(
            "deny, and hidden: {}",
            reason.cause.render(crate::Audience::Agent)
        );
    }
    let row = &tool.row;
    let has = |mode| row.modes.iter().any(|it| it.0 == mode);
    let by_default = match tool.server_config.confirmation {
        _ if row.drafted => "ask (drafted)",
        _ if has(Verdict::Ask) => "ask",
        Confirmation::Disabled => "allow (confirmation disabled)",
        _ if row.effects.iter().any(|effect| effect.always_asks()) && !tool.offers_handshake() => {
            "ask, always"
        }
        _ if has(Verdict::Allow) && !row.effects.contains(&Effect::Delete) => "allow",
        _ if row.has(Kind::Url) && !row.scopes.iter().any(|scope| scope.bounds(Kind::Url)) => "ask",
        _ if !row.may_change_data() => "allow",
        _ if tool.offers_handshake() => "ask (handshake)",
        _ if row.only_reads() => "allow reads, ask otherwise",
        _ => "ask",
    };
    let rules = tool
        .rules(&layer.map)
        .iter()
        .map(|bound| format!("{} {}", bound.rule.verdict, bound.rule));
    let hooks = tool
        .hooks(&layer.map)
        .iter()
        .map(|hook| format!("hook at {}", hook.origin));
    lines([by_default.into()].into_iter().chain(rules).chain(hooks))
}

fn approver(tool: &Tool) -> String {
    let approvers = &tool.row.approvers;
    let person = if approvers.is_empty() {
        "the caller's own person".into()
    } else {
        approvers.join(" or ")
    };
    match tool.server_config.confirmation {
        Confirmation::Disabled => format!("nobody by default, else {person}"),
        _ if tool.offers_handshake() => format!("the agent by default, else {person}"),
        _ => person,
    }
}

fn failure(tool: &Tool) -> String {
    let retry = if tool.idempotent {
        "may be retried"
    } else {
        "never retried"
    };
    let limits = format!(
        "timeout {}, {retry}, rate {}",
        Period(tool.timeout),
        tool.rate
    );
    let guard = tool
        .guard
        .iter()
        .map(|guard| format!("guarded by {}", guard.tool));
    lines(
        [limits].into_iter().chain(guard).chain(
            tool.undo
                .iter()
                .map(|undo| format!("undone by {}", undo.tool)),
        ),
    )
}

fn unasked(layer: &Layer, tool: &Tool) -> Vec<String> {
    let row = &tool.row;
    if row.drafted || row.modes.iter().any(|(mode, _)| *mode == Verdict::Ask) {
        return Vec::new();
    }
    let is_confirmed =
        tool.server_config.confirmation == Confirmation::Disabled || tool.offers_handshake();
    let mut ways = Vec::from_iter(
        is_confirmed.then(|| format!("confirmation = \"{}\"", tool.server_config.confirmation)),
    );
    if !row.effects.iter().any(|effect| effect.always_asks()) {
        ways.extend(
            row.modes
                .iter()
                .map(|(mode, origin)| format!("mode = \"{mode}\" ({origin})")),
        );
        let allows = tool
            .rules(&layer.map)
            .iter()
            .map(|bound| &bound.rule)
            .filter(|it| it.verdict == Verdict::Allow);
        ways.extend(allows.map(|rule| format!("the allow rule {rule} ({})", rule.origin)));
        let hooks = tool
            .hooks(&layer.map)
            .iter()
            .filter(|hook| hook.rank <= tool.server_config.rank);
        ways.extend(hooks.map(|hook| format!("a hook's allow ({})", hook.origin)));
    }
    ways
}

fn lines(lines: impl Iterator<Item = String>) -> String {
    joined(
        lines
            .filter(|line| !line.is_empty())
            .map(|line| byleave_wire::reveal_line(&line).into_owned()),
        "\n",
    )
}
