//! Reads a tool's table into a [`Row`], and checks that its keys make sense together.

use std::sync::Arc;
use std::time::Duration;

use byleave_wire::Json;

use super::file::{RowFile, ServerFile, TemplateFile};
use super::reader::Reader;
use super::values::{Data, Spanned, json_object};
use super::{Connection, Kind, Rate, RelativeTo, ResultKind, Row, Server};
use crate::rules::Condition;
use crate::selector::Selector;
use crate::text::nearest;
use crate::{CallTemplate, Effect, Verdict};

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(5);

// The default rates are far beyond what a working agent needs, and a loop soon meets them.
const DEFAULT_READ_RATE: Rate = Rate {
    calls: 6000,
    per: Duration::from_mins(1),
};
const DEFAULT_CHANGE_RATE: Rate = Rate {
    calls: 1200,
    per: Duration::from_mins(1),
};

impl Reader<'_> {
    /// `defaults` is the table of the row's server, and `approvers` are that server's.
    pub(super) fn row(
        &self,
        name: &str,
        table: &Spanned<RowFile>,
        server: &Server,
        defaults: &ServerFile,
        approvers: &[String],
    ) -> Row {
        let file = &table.value;
        let effect = self.effect(name, table);
        let is_read = effect == Effect::Read;

        let mut scopes = server.scopes.clone();
        self.add_inner_scope(file.scope.as_ref(), &mut scopes);

        let mut modes = Vec::new();
        if let Some(mode) = file.mode.as_ref().or(defaults.mode.as_ref()) {
            modes.push((mode.value, self.origin(mode)));
        }

        let relative_to = file.relative_to.as_ref().or(defaults.relative_to.as_ref());
        let own_approvers = self.approvers(file.approver.as_ref());
        let timeout = file.timeout.or(defaults.timeout);
        let default_rate = if is_read {
            DEFAULT_READ_RATE
        } else {
            DEFAULT_CHANGE_RATE
        };

        let row = Row {
            origin: self.origin(table),
            effect,
            effects: [effect].into(),
            effect_when: self.effect_when(file),
            modes,
            arguments: self.selectors(file.arguments.iter().flatten()),
            results: self.results(file),
            scopes,
            relative_to: self.relative_to(relative_to, server),
            approvers: own_approvers.unwrap_or_else(|| approvers.to_vec()),
            capability: capability(file, defaults, effect, &server.name),
            redact: self.redactions(file, defaults),
            timeout: timeout.map_or(DEFAULT_TIMEOUT, |period| period.0),
            idempotent: file.idempotent.or(defaults.idempotent).unwrap_or(is_read),
            rate: file.rate.or(defaults.rate).unwrap_or(default_rate),
            force: forced_arguments(file),
            guard: file.guard.as_ref().map(|guard| self.guard(guard, defaults)),
            undo: file.undo.as_ref().map(|undo| self.template(undo, defaults)),
            drafted: file.drafted,
        };

        // A client's own tools take what they take. Whatever no scope bounds there asks.
        if !server.is_run_by_client() {
            self.check_scopes(name, table, &row);
        }
        self.check_mode(name, table, &row);
        self.check_capability(name, table, &row);
        self.check_relative_to(name, table, &row);
        self.check_timeout(name, table, &row);
        row
    }

    fn results(&self, file: &RowFile) -> Option<Vec<(Selector, ResultKind)>> {
        let mut selectors = Vec::new();

        for (text, kind) in file.results.as_ref()? {
            let Some(selector) = self.selector(kind, text) else {
                continue;
            };

            if selector.splits() {
                let cause = format!("`{text}` splits a string, which only `arguments` can do");
                self.error(kind, cause, "remove the separator and its brackets");
            }
            selectors.push((selector, kind.value));
        }
        Some(selectors)
    }

    pub(super) fn effect_when(&self, file: &RowFile) -> Vec<(Effect, Arc<Condition>)> {
        let mut conditions = Vec::new();

        for (effect, text) in &file.effect_when {
            let condition = Condition::new(&text.value, self.origin(text));
            conditions.push((*effect, Arc::new(condition)));
        }
        conditions
    }

    fn effect(&self, name: &str, table: &Spanned<RowFile>) -> Effect {
        if let Some(effect) = table.value.effect {
            return effect;
        }

        let advice = r#"add effect = "read", or write, execute, send, pay, delete or publish"#;
        self.error(table, format!("the row `{name}` has no `effect`"), advice);

        // The map will not load. This only lets the rest of the row be checked.
        Effect::Execute
    }

    /// The server's redactions, and then the row's own.
    fn redactions(&self, file: &RowFile, defaults: &ServerFile) -> Vec<Selector> {
        let tables = [&defaults.log, &file.log].into_iter().flatten();

        tables
            .flat_map(|log| &log.redact)
            .filter_map(|entry| self.selector(entry, &entry.value))
            .collect()
    }

    fn relative_to(&self, written: Option<&String>, server: &Server) -> RelativeTo {
        if let Some(text) = written {
            let placeholder = text.strip_prefix("${args.");
            return match placeholder.and_then(|rest| rest.strip_suffix('}')) {
                Some(argument) => RelativeTo::Argument(argument.into()),
                None => RelativeTo::Folder(self.path(&self.with_project(text))),
            };
        }

        match &server.connection {
            Connection::Client => RelativeTo::Folder(self.dirs.cwd.clone()),
            Connection::Command { cwd: Some(cwd), .. } => RelativeTo::Either {
                working: cwd.clone(),
            },
            Connection::Command { cwd: None, .. } | Connection::Embedded => RelativeTo::Either {
                working: self.dirs.cwd.clone(),
            },
            Connection::Url { .. } => RelativeTo::Unknown,
        }
    }

    fn guard(&self, table: &Spanned<TemplateFile>, server: &ServerFile) -> CallTemplate {
        let guard = self.template(table, server);

        if let Some(row) = server.tools.get(&guard.tool)
            && row.value.effect != Some(Effect::Read)
        {
            let cause = format!("the guard `{}` is not a read", guard.tool);
            self.error(table, cause, "name a tool whose effect is `read`");
        }

        if guard.placeholders().is_ok() && guard.uses_result() {
            let cause = "a guard runs before there is a result";
            self.error(table, cause, "use only `${args.…}`");
        }
        guard
    }

    fn template(&self, table: &Spanned<TemplateFile>, server: &ServerFile) -> CallTemplate {
        let TemplateFile { tool, arguments } = &table.value;

        if !server.tools.contains_key(tool) {
            let advice = nearest(tool, server.tools.keys());
            let advice = advice.unwrap_or_else(|| "add a row for it".into());
            self.error(table, format!("this server has no row `{tool}`"), advice);
        }

        let template = CallTemplate {
            tool: tool.clone(),
            arguments: json_object(arguments),
        };
        if let Err(error) = template.placeholders() {
            let advice = "write `${args.NAME}` or `${result.structuredContent.NAME}`";
            self.error(table, error.to_string(), advice);
        }
        template
    }

    /// A scope needs arguments to bound, and each kind of argument needs its key in a scope.
    fn check_scopes(&self, name: &str, table: &Spanned<RowFile>, row: &Row) {
        if table.value.arguments.is_none() && !row.scopes.is_empty() && !row.is_denied() {
            let cause = format!("the row `{name}` has a scope, and leaves out `arguments`");
            let advice = "add arguments = { path = \"path\" } or the like, \
                          or {} if there is nothing to check";
            self.error(table, cause, advice);
        }

        for (selector, kind) in &row.arguments {
            if let Some((key, example)) = kind.scope_key()
                && !row.bounds(*kind)
            {
                let cause =
                    format!("`{selector}` of `{name}` is a {kind}, and no scope has `{key}`");
                let advice = format!("add scope.{key} = {example} to the server");
                self.error(table, cause, advice);
            }
        }
    }

    fn check_mode(&self, name: &str, table: &Spanned<RowFile>, row: &Row) {
        if let Some(mode) = &table.value.mode
            && mode.value == Verdict::Allow
            && row.effect.always_asks()
        {
            let cause = format!(
                "`{name}` cannot be allowed: a call that would {} always asks",
                row.effect
            );
            self.error(mode, cause, r#"remove mode = "allow""#);
        }
    }

    fn check_capability(&self, name: &str, table: &Spanned<RowFile>, row: &Row) {
        let Some(capability) = &row.capability else {
            return;
        };

        if capability == "read" && row.effect != Effect::Read {
            let cause =
                format!("`{name}` changes data, and every pairing has the capability `read`");
            self.error(table, cause, "name another capability");
        }
        if capability.is_empty() || capability.contains([':', ' ']) {
            let cause = format!("`{capability}` cannot be a capability");
            self.error(table, cause, "write one word, such as `notes`");
        }
    }

    /// The argument that a row's own `relative_to` names must itself be judged as a path.
    fn check_relative_to(&self, name: &str, table: &Spanned<RowFile>, row: &Row) {
        let RelativeTo::Argument(argument) = &row.relative_to else {
            return;
        };

        let mut paths = row.selectors(Kind::Path).chain(row.selectors(Kind::Tree));
        let is_judged = paths.any(|selector| selector.only_key() == Some(argument));

        if table.value.relative_to.is_some() && !is_judged {
            let cause = format!(
                "`relative_to` of `{name}` names `{argument}`, which is not a path argument"
            );
            let advice = format!(r#"add {argument} = "path" to `arguments`"#);
            self.error(table, cause, advice);
        }
    }

    fn check_timeout(&self, name: &str, table: &Spanned<RowFile>, row: &Row) {
        if row.timeout.is_zero() {
            let cause = format!("`{name}` has a timeout of zero");
            self.error(table, cause, r#"give it some time, such as "30s""#);
        }
    }
}

/// The row's `capability`, without the `server:` that people may write before it. The server's
/// default is only for rows that change data.
fn capability(
    file: &RowFile,
    defaults: &ServerFile,
    effect: Effect,
    server: &str,
) -> Option<String> {
    let written = match (&file.capability, effect) {
        (Some(own), _) => own,
        (None, Effect::Read) => return None,
        (None, _) => defaults.capability.as_ref()?,
    };

    let name = written.strip_prefix(&format!("{server}:"));
    Some(name.unwrap_or(written).to_owned())
}

fn forced_arguments(file: &RowFile) -> Vec<(String, Json)> {
    let forced = file.force.iter();
    forced
        .map(|(name, Data(value))| (name.clone(), value.clone()))
        .collect()
}
