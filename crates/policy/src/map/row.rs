//! One tool's row, with its defaults filled in.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use byleave_wire::{Json, ObjectWriter};

use super::file::{RowFile, ServerFile, TemplateFile};
use super::reader::Reader;
use super::values::At;
use super::{Connection, Kind, Origin, Rate, ResultKind, Scope, Server, SqlAccess};
use crate::rules::Condition;
use crate::selector::Selector;
use crate::text::nearest;
use crate::{CallTemplate, Effect, Verdict};

const TIMEOUT: Duration = Duration::from_secs(300);
/// Far beyond a working agent, and soon met by a loop.
const READS: Rate = Rate {
    calls: 6000,
    per: Duration::from_secs(60),
};
const CHANGES: Rate = Rate {
    calls: 1200,
    per: Duration::from_secs(60),
};

#[derive(Clone)]
pub(crate) struct Row {
    pub origin: Origin,
    /// As its own file gives it.
    pub effect: Effect,
    /// With those that lower levels add.
    pub effects: BTreeSet<Effect>,
    pub effect_when: Vec<(Effect, Arc<Condition>)>,
    pub modes: Vec<(Verdict, Origin)>,
    pub arguments: Vec<(Selector, Kind)>,
    /// `None` when the row does not say what its results hold.
    pub results: Option<Vec<(Selector, ResultKind)>>,
    /// The server's, then its own.
    pub scopes: Vec<Arc<Scope>>,
    pub relative_to: RelativeTo,
    pub approvers: Vec<String>,
    pub capability: Option<String>,
    pub redact: Vec<Selector>,
    pub timeout: Duration,
    pub idempotent: bool,
    pub rate: Rate,
    pub force: Vec<(String, Json)>,
    pub guard: Option<CallTemplate>,
    pub undo: Option<CallTemplate>,
    pub drafted: bool,
}

/// Where a relative path starts.
#[derive(Clone)]
pub(crate) enum RelativeTo {
    Folder(PathBuf),
    Argument(String),
    /// The map does not say, so it is the server's working folder or the first folder of its scope.
    Either {
        working: PathBuf,
    },
    /// The map does not say, and the server runs elsewhere.
    Unknown,
}

impl Row {
    pub fn has(&self, kind: Kind) -> bool {
        self.arguments.iter().any(|argument| argument.1 == kind)
    }

    pub fn selectors(&self, kind: Kind) -> impl Iterator<Item = &Selector> {
        self.arguments
            .iter()
            .filter(move |argument| argument.1 == kind)
            .map(|argument| &argument.0)
    }

    /// Whether one of its scopes has the key by which arguments of this kind are judged.
    pub fn bounds(&self, kind: Kind) -> bool {
        self.scopes.iter().any(|scope| scope.bounds(kind))
    }

    /// The `paths` of all its scopes, starting with the outermost.
    pub fn scope_paths(&self) -> impl Iterator<Item = &PathBuf> {
        let scopes = self.scopes.iter();
        scopes.flat_map(|scope| scope.paths.iter().flatten())
    }

    /// Whether some argument is a path or a tree.
    pub fn has_path_argument(&self) -> bool {
        self.has(Kind::Path) || self.has(Kind::Tree)
    }

    /// Where a file gives the row this `mode`, if one does.
    pub fn mode_origin(&self, wanted: Verdict) -> Option<&Origin> {
        let (_, origin) = self.modes.iter().find(|(mode, _)| *mode == wanted)?;
        Some(origin)
    }

    pub fn is_denied(&self) -> bool {
        self.modes.iter().any(|mode| mode.0 == Verdict::Deny)
    }

    pub fn only_reads(&self) -> bool {
        self.effects.iter().all(|&effect| effect == Effect::Read)
    }

    /// Every effect that some arguments give it.
    pub fn possible_effects(&self) -> BTreeSet<Effect> {
        let only_selects = |scope: &Arc<Scope>| {
            scope.sql == Some(SqlAccess::Read) && scope.outside == Verdict::Deny
        };
        let mut effects = self.effects.clone();
        effects.extend(self.effect_when.iter().map(|(effect, _)| effect));
        if self.has(Kind::Shell) {
            effects.extend([Effect::Write, Effect::Execute]);
        }
        if self.has(Kind::Sql) && !self.scopes.iter().any(only_selects) {
            effects.extend([Effect::Write, Effect::Delete]);
        }
        effects
    }

    pub fn may_change_data(&self) -> bool {
        self.possible_effects()
            .iter()
            .any(|&effect| effect != Effect::Read)
    }

    /// The grants that its calls can need, each as `server:name`.
    pub fn capabilities(&self, server: &str) -> BTreeSet<String> {
        self.possible_effects()
            .into_iter()
            .map(|effect| format!("{server}:{}", self.capability_for(effect)))
            .collect()
    }

    /// The name, after `server:`, of the grant that this effect needs.
    pub fn capability_for(&self, effect: Effect) -> &str {
        self.capability
            .as_deref()
            .filter(|_| effect == self.effect)
            .unwrap_or(effect.as_str())
    }
}

impl Reader<'_> {
    pub(super) fn row(
        &self,
        name: &str,
        at: &At<RowFile>,
        server: &Server,
        defaults: &ServerFile,
        approvers: &[String],
    ) -> Row {
        let file = &at.value;
        let effect = file.effect.unwrap_or_else(|| {
            let advice = r#"add effect = "read", or write, execute, send, pay, delete or publish"#;
            self.error(at, format!("the row `{name}` has no `effect`"), advice);
            Effect::Execute
        });
        let is_read = effect == Effect::Read;
        let mut scopes = server.scopes.clone();
        scopes.extend(self.narrower_scope(file.scope.as_ref(), &server.scopes));
        let redacted = [&defaults.log, &file.log]
            .into_iter()
            .flatten()
            .flat_map(|log| &log.redact);
        let capability = file
            .capability
            .as_ref()
            .or(defaults.capability.as_ref().filter(|_| !is_read));
        let row = Row {
            origin: self.origin(at),
            effect,
            effects: [effect].into(),
            effect_when: self.effect_when(file),
            modes: file
                .mode
                .iter()
                .chain(&defaults.mode)
                .take(1)
                .map(|mode| (mode.value, self.origin(mode)))
                .collect(),
            arguments: self.selectors(file.arguments.iter().flatten()),
            results: file.results.as_ref().map(|results| self.selectors(results)),
            scopes,
            relative_to: self.relative_to(
                file.relative_to.as_ref().or(defaults.relative_to.as_ref()),
                server,
            ),
            approvers: self
                .approvers(file.approver.as_ref())
                .unwrap_or_else(|| approvers.into()),
            capability: capability.map(|it| {
                it.strip_prefix(&format!("{}:", server.name))
                    .unwrap_or(it)
                    .into()
            }),
            redact: redacted
                .filter_map(|entry| self.selector(entry, &entry.value))
                .collect(),
            timeout: file
                .timeout
                .or(defaults.timeout)
                .map_or(TIMEOUT, |period| period.0),
            idempotent: file.idempotent.or(defaults.idempotent).unwrap_or(is_read),
            rate: file
                .rate
                .or(defaults.rate)
                .unwrap_or(if is_read { READS } else { CHANGES }),
            force: file
                .force
                .iter()
                .map(|(name, value)| (name.clone(), value.0.clone()))
                .collect(),
            guard: file
                .guard
                .as_ref()
                .map(|guard| self.template(guard, defaults, true)),
            undo: file
                .undo
                .as_ref()
                .map(|undo| self.template(undo, defaults, false)),
            drafted: file.drafted,
        };
        self.check_row(name, at, &row, server);
        row
    }

    fn check_row(&self, name: &str, at: &At<RowFile>, row: &Row, server: &Server) {
        let file = &at.value;
        // A client's own tools take what they take, and what no scope bounds asks.
        if !server.is_run_by_client() {
            if file.arguments.is_none() && !row.scopes.is_empty() && !row.is_denied() {
                let advice = r#"add arguments = { path = "path" } or the like, or {} if there is nothing to check"#;
                self.error(
                    at,
                    format!("the row `{name}` has a scope, and leaves out `arguments`"),
                    advice,
                );
            }
            for (selector, kind) in &row.arguments {
                if let Some((key, example)) = kind.scope_key()
                    && !row.scopes.iter().any(|scope| scope.bounds(*kind))
                {
                    let cause =
                        format!("`{selector}` of `{name}` is a {kind}, and no scope has `{key}`");
                    self.error(
                        at,
                        cause,
                        format!("add scope.{key} = {example} to the server"),
                    );
                }
            }
        }
        if let Some(mode) = file
            .mode
            .as_ref()
            .filter(|mode| mode.value == Verdict::Allow && row.effect.always_asks())
        {
            let cause = format!(
                "`{name}` cannot be allowed: a call that would {} always asks",
                row.effect
            );
            self.error(mode, cause, r#"remove mode = "allow""#);
        }
        match row.capability.as_deref() {
            Some("read") if row.effect != Effect::Read => {
                let cause =
                    format!("`{name}` changes data, and every pairing has the capability `read`");
                self.error(at, cause, "name another capability");
            }
            Some(capability) if capability.is_empty() || capability.contains([':', ' ']) => {
                self.error(
                    at,
                    format!("`{capability}` cannot be a capability"),
                    "write one word, such as `notes`",
                );
            }
            _ => {}
        }
        if let RelativeTo::Argument(argument) = &row.relative_to
            && file.relative_to.is_some()
            && !row
                .selectors(Kind::Path)
                .chain(row.selectors(Kind::Tree))
                .any(|it| *it == Selector::key(argument))
        {
            let cause = format!(
                "`relative_to` of `{name}` names `{argument}`, which is not a path argument"
            );
            self.error(
                at,
                cause,
                format!(r#"add {argument} = "path" to `arguments`"#),
            );
        }
        if row.timeout.is_zero() {
            self.error(
                at,
                format!("`{name}` has a timeout of zero"),
                r#"give it some time, such as "30s""#,
            );
        }
    }

    /// A scope within others, which treats what is outside it as they do unless it says otherwise.
    pub(super) fn narrower_scope(
        &self,
        scope: Option<&At<super::file::ScopeFile>>,
        around: &[Arc<Scope>],
    ) -> Option<Arc<Scope>> {
        Some(Arc::new(self.scope(
            scope?,
            around.last().map_or(Verdict::Deny, |scope| scope.outside),
        )))
    }

    pub(super) fn effect_when(&self, file: &RowFile) -> Vec<(Effect, Arc<Condition>)> {
        let condition = |at: &At<String>| Arc::new(Condition::new(&at.value, self.origin(at)));
        file.effect_when
            .iter()
            .map(|(effect, at)| (*effect, condition(at)))
            .collect()
    }

    pub(super) fn selectors<'a, K: Copy + 'a>(
        &self,
        entries: impl IntoIterator<Item = (&'a String, &'a At<K>)>,
    ) -> Vec<(Selector, K)> {
        entries
            .into_iter()
            .filter_map(|(text, kind)| Some((self.selector(kind, text)?, kind.value)))
            .collect()
    }

    fn relative_to(&self, written: Option<&String>, server: &Server) -> RelativeTo {
        match (written, &server.connection) {
            (Some(text), _) => match text
                .strip_prefix("${args.")
                .and_then(|rest| rest.strip_suffix('}'))
            {
                Some(argument) => RelativeTo::Argument(argument.into()),
                None => RelativeTo::Folder(self.path(text)),
            },
            (None, Connection::Client) => RelativeTo::Folder(self.dirs.cwd.clone()),
            (None, Connection::Embedded) => RelativeTo::Either {
                working: self.dirs.cwd.clone(),
            },
            (None, Connection::Command { cwd, .. }) => RelativeTo::Either {
                working: cwd.clone().unwrap_or_else(|| self.dirs.cwd.clone()),
            },
            (None, Connection::Url { .. }) => RelativeTo::Unknown,
        }
    }

    fn template(&self, at: &At<TemplateFile>, server: &ServerFile, is_guard: bool) -> CallTemplate {
        let TemplateFile { tool, arguments } = &at.value;
        match server.tools.get(tool) {
            None => {
                let advice =
                    nearest(tool, server.tools.keys()).unwrap_or_else(|| "add a row for it".into());
                self.error(at, format!("this server has no row `{tool}`"), advice);
            }
            Some(row) if is_guard && row.value.effect != Some(Effect::Read) => {
                self.error(
                    at,
                    format!("the guard `{tool}` is not a read"),
                    "name a tool whose effect is `read`",
                );
            }
            Some(_) => {}
        }
        let arguments = arguments
            .iter()
            .fold(ObjectWriter::new(), |writer, (key, value)| {
                writer.member(key, &value.0)
            });
        let template = CallTemplate {
            tool: tool.clone(),
            arguments: arguments.finish(),
        };
        match template.placeholders() {
            Err(cause) => self.error(
                at,
                cause,
                "write `${args.NAME}` or `${result.structuredContent.NAME}`",
            ),
            Ok(used)
                if is_guard
                    && used
                        .iter()
                        .any(|selector| selector.first_key() == Some("result")) =>
            {
                self.error(
                    at,
                    "a guard runs before there is a result",
                    "use only `${args.…}`",
                );
            }
            Ok(_) => {}
        }
        template
    }
}
