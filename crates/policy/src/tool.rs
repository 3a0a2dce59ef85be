//! A tool: its row in the map, joined with its pinned definition.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use byleave_wire::Json;

use crate::map::{Kind, Row};
use crate::rules::{BoundRule, Family, Rule, Test, rule_name};
use crate::schema::Schema;
use crate::selector::Selector;
use crate::text::nearest;
use crate::{
    CallTemplate, Cause, Confirmation, Effect, Hook, Map, MapError, Rate, Reason, Server, Verdict,
};

/// A tool that has both a row and a definition, and so can be judged.
pub struct Tool {
    /// The name of its server in the map.
    pub server: String,
    /// Its name on that server.
    pub name: String,
    /// What rules and hooks call it: `mcp__files__write_file`, or `Bash` for a client's own tool.
    pub rule_name: String,
    /// Its definition, as it was pinned.
    pub definition: Json,
    /// The strongest effect that any level gives its row.
    pub effect: Effect,
    /// How long a call may take.
    pub timeout: Duration,
    /// Whether a call may be retried.
    pub idempotent: bool,
    /// How often one agent may call it.
    pub rate: Rate,
    /// A read whose result must not change between approval and running.
    pub guard: Option<CallTemplate>,
    /// The call that takes this one back when a later step of a plan fails.
    pub undo: Option<CallTemplate>,
    pub(crate) row: Arc<Row>,
    pub(crate) server_config: Arc<Server>,
    pub(crate) schema: Schema,
    /// Why it is hidden from every caller, if it is.
    pub(crate) hidden_by: Option<Reason>,
    rules: OnceLock<Vec<BoundRule>>,
    inspected: OnceLock<Vec<Selector>>,
    hooks: OnceLock<Vec<Hook>>,
}

impl Tool {
    pub(crate) fn new(
        map: &Map,
        server: &Arc<Server>,
        name: &str,
        row: &Arc<Row>,
        definition: &Json,
    ) -> Self {
        let mut tool = Self {
            server: server.name.clone(),
            name: name.into(),
            rule_name: rule_name(server, name),
            definition: definition.clone(),
            effect: row.effects.last().copied().unwrap_or(row.effect),
            timeout: row.timeout,
            idempotent: row.idempotent,
            rate: row.rate,
            guard: row.guard.clone(),
            undo: row.undo.clone(),
            row: Arc::clone(row),
            server_config: Arc::clone(server),
            schema: Schema::of(definition),
            hidden_by: None,
            rules: OnceLock::new(),
            inspected: OnceLock::new(),
            hooks: OnceLock::new(),
        };

        tool.hidden_by = tool.reason_to_hide(map);
        tool
    }

    /// The server that it belongs to, as the map describes it.
    pub fn server_config(&self) -> &Arc<Server> {
        &self.server_config
    }

    /// Whether its row says that it runs programs, so that its results are their output.
    pub fn runs_commands(&self) -> bool {
        self.row.effects.contains(&Effect::Execute) || self.row.has(Kind::Shell)
    }

    /// Whether the agent may confirm some of its calls, by an argument that byleave adds.
    pub(crate) fn offers_handshake(&self) -> bool {
        let agent_may_confirm =
            |effect: &Effect| matches!(effect, Effect::Read | Effect::Write | Effect::Delete);

        self.server_config.confirmation == Confirmation::Handshake
            && self.row.may_change_data()
            && self.row.effects.iter().all(agent_may_confirm)
    }

    /// The rules that can match its calls. They are found once, so that no call pays for the rules
    /// of other tools.
    pub(crate) fn rules(&self, map: &Map) -> &[BoundRule] {
        self.rules.get_or_init(|| {
            let server = &self.server_config;
            let candidates = map.rules.candidates(server, &self.name);

            candidates
                .filter_map(|rule| BoundRule::new(rule, server, &self.name, &self.row))
                .collect()
        })
    }

    /// The hooks whose matcher names it.
    pub(crate) fn hooks(&self, map: &Map) -> &[Hook] {
        self.hooks.get_or_init(|| {
            let hooks = map.hooks.iter();
            let matching = hooks.filter(|hook| hook.matches(&self.rule_name));
            matching.cloned().collect()
        })
    }

    /// Every place in the arguments on which a verdict can depend.
    pub(crate) fn inspected(&self, map: &Map) -> &[Selector] {
        self.inspected.get_or_init(|| self.find_inspected(map))
    }

    fn find_inspected(&self, map: &Map) -> Vec<Selector> {
        let mut places = Vec::new();

        for (selector, _) in &self.row.arguments {
            places.push(selector.clone());
        }
        for (name, _) in &self.row.force {
            places.push(Selector::key(name));
        }
        for (_, condition) in &self.row.effect_when {
            places.extend_from_slice(condition.reads());
        }

        for bound in self.rules(map) {
            if let Some(condition) = &bound.rule.when {
                places.extend_from_slice(condition.reads());
            }
            for test in &bound.tests {
                if let Test::Parameter(name, _) = test {
                    places.push(Selector::key(name));
                }
            }
        }

        places.sort();
        places.dedup();
        places
    }

    /// The mistakes of a row that names arguments which the pinned schema lacks.
    pub(crate) fn schema_mismatches(&self) -> Vec<MapError> {
        let schema = &self.schema;
        let mut errors = Vec::new();
        let mut report = |what: String, advice: String| {
            let cause = format!("{what} fits nothing in the schema of `{}`", self.name);
            errors.push(MapError::new(&self.row.origin, cause, advice));
        };

        for (selector, _) in &self.row.arguments {
            if let Err(advice) = schema.fit(selector) {
                report(format!("the selector `{selector}`"), advice.to_string());
            } else if !schema.holds_text(selector) {
                let advice = "it holds no text: select what is inside it";
                report(format!("the selector `{selector}`"), advice.into());
            }
        }

        // A server's redactions apply to whichever of its tools have the argument, so only a near
        // miss is a mistake.
        for selector in &self.row.redact {
            if let Some(name) = selector.only_key()
                && self.lacks_argument(name)
                && let Some(advice) = nearest(name, schema.names_at(&[]))
            {
                report(format!("the redacted `{selector}`"), advice);
            }
        }

        for (name, _) in &self.row.force {
            if self.lacks_argument(name) {
                let advice = nearest(name, schema.names_at(&[]));
                let advice = advice.unwrap_or_else(|| "remove it".into());
                report(format!("the forced `{name}`"), advice);
            }
        }
        errors
    }

    /// Whether the schema neither declares this top-level argument nor admits undeclared ones.
    pub(crate) fn lacks_argument(&self, name: &str) -> bool {
        !self.schema.declares(name) && !self.schema.is_open()
    }

    fn reason_to_hide(&self, map: &Map) -> Option<Reason> {
        if let Some(origin) = self.row.mode_origin(Verdict::Deny) {
            return Some(Reason::deny(Cause::Mode(Verdict::Deny)).at(origin));
        }

        let mut rules = map.rules.candidates(&self.server_config, &self.name);
        if let Some(rule) = rules.find(|rule| self.is_hidden_by(rule)) {
            let cause = Cause::HiddenByRule {
                rule: rule.to_string(),
            };
            return Some(Reason::deny(cause).at(&rule.origin));
        }

        let mismatch = self.schema_mismatches().into_iter().next()?;
        let cause = Cause::RowMisfitsSchema {
            mistake: mismatch.cause,
        };
        Some(Reason::deny(cause).at(&mismatch.origin))
    }

    /// Whether the rule denies every call. A bare `Bash` does so for a tool that cannot be called
    /// without a command, and the other families work in the same way.
    fn is_hidden_by(&self, rule: &Rule) -> bool {
        if rule.verdict != Verdict::Deny || !rule.is_bare() {
            return false;
        }
        if rule.names(&self.server_config, &self.name, &self.row) {
            return true;
        }

        let requires_path = || self.requires(Kind::Path) || self.requires(Kind::Tree);
        match rule.family() {
            Some(Family::Read) => requires_path(),
            Some(Family::Edit) => {
                requires_path() && matches!(self.row.effect, Effect::Write | Effect::Delete)
            }
            Some(Family::Bash) => self.requires(Kind::Shell),
            Some(Family::WebFetch) => self.requires(Kind::Url),
            None => false,
        }
    }

    /// Whether the schema requires an argument of this kind.
    fn requires(&self, kind: Kind) -> bool {
        let mut names = self.row.selectors(kind).filter_map(Selector::first_key);
        names.any(|name| self.schema.requires(name))
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.rule_name)
    }
}
