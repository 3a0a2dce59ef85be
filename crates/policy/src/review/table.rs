//! The five answers for each tool, with every default filled in.

use byleave_wire::reveal_line;
use serde::Serialize;

use super::work;
use crate::layer::Layer;
use crate::map::Kind;
use crate::rules::{BoundRule, Test};
use crate::text::joined;
use crate::{Audience, Caller, Confirmation, Origin, Period, Policy, Tool, Verdict, Work};

/// What the map says about one tool, for a person to read. Each cell has one line for each thing
/// that it says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TableRow {
    pub server: String,
    pub tool: String,
    /// What the tool does.
    pub effect: String,
    /// Which arguments are judged, and what they may reach.
    pub scope: String,
    /// The first line is the verdict on a call within its scope that no pattern or condition
    /// matches. The rules and hooks that can match follow.
    pub mode: String,
    /// Who answers an ask.
    pub approver: String,
    /// What the log keeps of a call.
    pub log: String,
    /// The limits on a call, and what happens when it fails.
    pub failure: String,
    /// Whether the tool is hidden from every caller.
    pub hidden: bool,
    /// Whether some call of it does more than read.
    pub changes_data: bool,
    /// Each thing that lets some change run with no person asked.
    pub unasked: Vec<String>,
    #[serde(flatten)]
    pub origin: Origin,
}

impl Policy {
    /// The rows of every server but [`BUILTIN`](crate::BUILTIN).
    pub fn table(&self) -> Vec<TableRow> {
        let servers = self.map().servers.keys();
        servers.flat_map(|server| self.table_of(server)).collect()
    }

    /// The rows of one server. A cell that an unapplied edit changes gives both answers, because
    /// the stricter one holds.
    pub fn table_of(&self, server: &str) -> Vec<TableRow> {
        let tools = self.applied.tools(server).iter();
        tools.map(|tool| self.table_row(tool)).collect()
    }

    fn table_row(&self, tool: &Tool) -> TableRow {
        let mut row = TableRow {
            server: tool.server.clone(),
            tool: tool.name.clone(),
            effect: effect_cell(tool),
            scope: scope_cell(tool),
            mode: mode_cell(&self.applied, tool),
            approver: self.approver_cell(tool),
            log: log_cell(tool),
            failure: failure_cell(tool),
            hidden: tool.hidden_by.is_some(),
            changes_data: tool.row.may_change_data(),
            unasked: Vec::new(),
            origin: tool.row.origin.clone(),
        };

        for layer in &self.edits {
            row.add_edit(layer);
        }
        if row.changes_data && !row.hidden {
            row.unasked = self.ways_to_run_unasked(tool);
        }
        row
    }

    fn approver_cell(&self, tool: &Tool) -> String {
        // For a caller who is nobody, this is just the people whom the map names.
        let named = self.approvers(&Caller::default(), tool);
        let person = if named.is_empty() {
            "the caller's own person".into()
        } else {
            named.join(" or ")
        };

        if tool.server_config.confirmation == Confirmation::Disabled {
            format!("nobody by default, else {person}")
        } else if tool.offers_handshake() {
            format!("the agent by default, else {person}")
        } else {
            person
        }
    }

    fn ways_to_run_unasked(&self, tool: &Tool) -> Vec<String> {
        let mut ways = Vec::new();
        if self
            .versions(tool)
            .any(|(layer, tool)| asks_every_call(layer, tool))
        {
            return ways;
        }

        let confirmation = tool.server_config.confirmation;
        if confirmation == Confirmation::Disabled || tool.offers_handshake() {
            ways.push(format!("confirmation = \"{confirmation}\""));
        }
        if self.versions(tool).any(|(_, tool)| tool.row.always_asks()) {
            return ways;
        }

        if tool.server_config.is_run_by_client() && self.work() != Work::Ask {
            ways.push(format!("work = \"{}\"", self.work()));
        }

        // An allow holds only while no edit has taken it away. Hooks are always the applied ones.
        let mut versions = self.versions(tool);
        if versions.all(|(layer, tool)| !allows(layer, tool).is_empty()) {
            ways.extend(allows(&self.applied, tool));
        }
        for hook in self.hooks(tool) {
            if hook.rank <= tool.server_config.rank {
                ways.push(format!("a hook's allow ({})", hook.origin));
            }
        }
        ways
    }
}

impl TableRow {
    /// Adds what an edit that is not applied says differently.
    fn add_edit(&mut self, layer: &Layer) {
        let Some(edited) = layer.tool(&self.server, &self.tool) else {
            self.mode = "hidden by an edit that is not applied".into();
            self.hidden = true;
            return;
        };

        self.hidden |= edited.hidden_by.is_some();
        add_if_different(&mut self.effect, &effect_cell(edited));
        add_if_different(&mut self.scope, &scope_cell(edited));
        add_if_different(&mut self.mode, &mode_cell(layer, edited));
    }
}

fn add_if_different(cell: &mut String, edited: &str) {
    if cell != edited {
        cell.push_str("\nedited, not applied:\n");
        cell.push_str(edited);
    }
}

/// The row's `mode = "allow"` and the allow rules that can cover its calls, in words.
fn allows(layer: &Layer, tool: &Tool) -> Vec<String> {
    let mut allows = Vec::new();

    if let Some(origin) = tool.row.mode_origin(Verdict::Allow) {
        allows.push(format!("mode = \"allow\" ({origin})"));
    }
    for BoundRule { rule, .. } in tool.rules(&layer.map) {
        if rule.verdict == Verdict::Allow {
            allows.push(format!("the allow rule {rule} ({})", rule.origin));
        }
    }
    allows
}

/// Whether the row, or an ask rule with no pattern and no condition, objects to every call.
fn asks_every_call(layer: &Layer, tool: &Tool) -> bool {
    let is_blanket_ask = |bound: &BoundRule| {
        bound.rule.verdict == Verdict::Ask
            && bound.rule.when.is_none()
            && matches!(bound.tests.as_slice(), [Test::EveryCall])
    };

    tool.row.drafted
        || tool.row.has_mode(Verdict::Ask)
        || tool.rules(&layer.map).iter().any(is_blanket_ask)
}

fn effect_cell(tool: &Tool) -> String {
    let row = &tool.row;
    let mut lines = vec![joined(&row.effects, ", ")];

    for (effect, condition) in &row.effect_when {
        lines.push(format!("{effect} when {}", condition.text));
    }
    if row.has(Kind::Sql) {
        lines.push("what its SQL does".into());
    }
    if row.has(Kind::Shell) {
        lines.push("what its commands do".into());
    }
    cell(&lines)
}

fn scope_cell(tool: &Tool) -> String {
    let row = &tool.row;
    let mut lines = Vec::new();

    if row.arguments.is_empty() {
        lines.push("no argument is judged".into());
    } else {
        let arguments = row.arguments.iter();
        let kinds = arguments.map(|(selector, kind)| format!("{selector}: {kind}"));
        lines.push(joined(kinds, ", "));
        lines.extend(row.scopes.iter().map(ToString::to_string));
    }

    for (name, value) in &row.force {
        lines.push(format!("forces {name} = {value}"));
    }
    cell(&lines)
}

fn mode_cell(layer: &Layer, tool: &Tool) -> String {
    if let Some(reason) = &tool.hidden_by {
        let why = reason.cause.render(Audience::Agent);
        return format!("deny, and hidden: {why}");
    }

    let mut lines = vec![usual_verdict(layer, tool).to_owned()];
    for BoundRule { rule, .. } in tool.rules(&layer.map) {
        lines.push(format!("{} {rule}", rule.verdict));
    }
    for hook in tool.hooks(&layer.map) {
        lines.push(format!("hook at {}", hook.origin));
    }
    cell(&lines)
}

/// What the judge says about a call that is within its scope and matches no pattern or condition.
///
/// The judge needs arguments, and a table has none. A test therefore compares the two for every
/// combination of effect, mode, confirmation and blanket rule.
fn usual_verdict(layer: &Layer, tool: &Tool) -> &'static str {
    let row = &tool.row;

    if row.drafted {
        return "ask (drafted)";
    }
    if asks_every_call(layer, tool) {
        return "ask";
    }
    if tool.server_config.confirmation == Confirmation::Disabled {
        return "allow (confirmation disabled)";
    }
    if let Some(verdict) = work::usual_verdict(tool) {
        return verdict;
    }

    if row.always_asks() {
        return if tool.offers_handshake() {
            "ask (handshake)"
        } else {
            "ask, always"
        };
    }
    if allows_every_call(layer, tool) {
        return "allow";
    }

    if row.has(Kind::Url) && !row.bounds(Kind::Url) {
        "ask"
    } else if !row.may_change_data() {
        "allow"
    } else if tool.offers_handshake() {
        "ask (handshake)"
    } else if row.only_reads() {
        "allow reads, ask otherwise"
    } else {
        "ask"
    }
}

fn allows_every_call(layer: &Layer, tool: &Tool) -> bool {
    let is_blanket_allow =
        |bound: &BoundRule| bound.rule.verdict == Verdict::Allow && bound.rule.is_bare();

    tool.row.has_mode(Verdict::Allow) || tool.rules(&layer.map).iter().any(is_blanket_allow)
}

fn log_cell(tool: &Tool) -> String {
    let mut lines = vec!["all arguments, secrets masked".to_owned()];

    if tool.has_redactions() {
        lines.push(format!("redacts {}", joined(&tool.row.redact, ", ")));
    }
    cell(&lines)
}

fn failure_cell(tool: &Tool) -> String {
    let timeout = Period(tool.timeout);
    let retry = if tool.idempotent {
        "may be retried"
    } else {
        "never retried"
    };
    let mut lines = vec![format!("timeout {timeout}, {retry}, rate {}", tool.rate)];

    if let Some(guard) = &tool.guard {
        lines.push(format!("guarded by {}", guard.tool));
    }
    if let Some(undo) = &tool.undo {
        lines.push(format!("undone by {}", undo.tool));
    }
    cell(&lines)
}

/// Joins the lines that say something. A control character within one is made visible.
fn cell(lines: &[String]) -> String {
    let filled = lines.iter().filter(|line| !line.is_empty());
    joined(filled.map(|line| reveal_line(line)), "\n")
}
