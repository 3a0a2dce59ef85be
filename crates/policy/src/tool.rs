//! A tool: its row, joined with its pinned definition.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use byleave_wire::Json;

use crate::map::{Kind, Row};
use crate::rules::{Bound, Family, Rule, Test, rule_name};
use crate::schema::Schema;
use crate::selector::{Met, Selector};
use crate::text::nearest;
use crate::{
    CallTemplate, Confirmation, Effect, Hook, Map, MapError, Rate, Reason, Server, Verdict,
};

pub struct Tool {
    pub server: String,
    pub name: String,
    /// What rules and hooks call it: `mcp__files__write_file`, or `Bash` for a built-in tool.
    pub rule_name: String,
    /// As pinned.
    pub definition: Json,
    pub effect: Effect,
    pub timeout: Duration,
    pub idempotent: bool,
    pub rate: Rate,
    pub guard: Option<CallTemplate>,
    pub undo: Option<CallTemplate>,
    pub(crate) row: Arc<Row>,
    pub(crate) home: Arc<Server>,
    pub(crate) schema: Schema,
    /// Why nobody sees it.
    pub(crate) hidden_by: Option<Reason>,
    rules: OnceLock<Vec<Bound>>,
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
            home: Arc::clone(server),
            schema: Schema::of(definition),
            hidden_by: None,
            rules: OnceLock::new(),
            inspected: OnceLock::new(),
            hooks: OnceLock::new(),
        };
        tool.hidden_by = tool.hiding_reason(map);
        tool
    }

    /// The arguments as the log may keep them.
    pub fn redacted(&self, arguments: &Json) -> Json {
        if self.row.redact.is_empty() {
            return arguments.clone();
        }
        let mask = |value: Option<Json>| value.map(|_| Json::of(REDACTED));
        // A call that is refused for a misspelled or misshapen argument is logged too, and that may be the secret.
        let misspelled = arguments
            .members()
            .filter(|(name, _)| !self.schema.admits(name))
            .map(|it| Selector::key(&it.0));
        let selectors = self.row.redact.iter().map(|selector| {
            let is_misshapen = selector
                .select(arguments, &|_| None)
                .iter()
                .any(|met| matches!(met, Met::Misshapen));
            selector
                .first_key()
                .filter(|_| is_misshapen)
                .map_or_else(|| selector.clone(), Selector::key)
        });
        selectors
            .chain(misspelled)
            .fold(arguments.clone(), |arguments, selector| {
                selector.rewrite(&arguments, &mask)
            })
    }

    /// Whether the agent may confirm some of its calls, by an argument that the gateway adds.
    pub(crate) fn shakes_hands(&self) -> bool {
        let by_agent =
            |effect: &Effect| matches!(effect, Effect::Read | Effect::Write | Effect::Delete);
        self.home.confirmation == Confirmation::Handshake
            && self.row.may_change_data()
            && self.row.effects.iter().all(by_agent)
    }

    /// The rules that can match its calls. Found once, so that no call pays for the rules of other tools.
    pub(crate) fn rules(&self, map: &Map) -> &[Bound] {
        let bind = |rule| Bound::new(rule, &self.home, &self.name, &self.row);
        self.rules.get_or_init(|| {
            map.rules
                .near(&self.home, &self.name)
                .filter_map(bind)
                .collect()
        })
    }

    pub(crate) fn hooks(&self, map: &Map) -> &[Hook] {
        self.hooks.get_or_init(|| {
            map.hooks
                .iter()
                .filter(|hook| hook.matches(&self.rule_name))
                .cloned()
                .collect()
        })
    }

    /// Every place in the arguments on which a verdict can depend.
    pub(crate) fn inspected(&self, map: &Map) -> &[Selector] {
        self.inspected.get_or_init(|| {
            let (row, rules) = (&self.row, self.rules(map));
            let conditions = rules.iter().filter_map(|bound| bound.rule.when.as_ref());
            let conditions = conditions.chain(
                row.effect_when
                    .iter()
                    .map(|(_, condition)| condition.as_ref()),
            );
            let parameters = rules
                .iter()
                .flat_map(|bound| &bound.tests)
                .filter_map(|test| match test {
                    Test::Parameter(name, _) => Some(name),
                    _ => None,
                });
            let mut all: Vec<Selector> = row
                .arguments
                .iter()
                .map(|(selector, _)| selector.clone())
                .collect();
            all.extend(conditions.flat_map(|condition| condition.reads()).cloned());
            all.extend(
                parameters
                    .chain(row.force.iter().map(|(name, _)| name))
                    .map(|name| Selector::key(name)),
            );
            all.sort();
            all.dedup();
            all
        })
    }

    /// Where the row and the pinned schema disagree.
    pub(crate) fn misfits(&self) -> Vec<MapError> {
        let (row, schema) = (&self.row, &self.schema);
        let mut errors = Vec::new();
        let mut misfit = |what: String, advice: String| {
            errors.push(MapError::new(
                &row.origin,
                format!("{what} fits nothing in the schema of `{}`", self.name),
                advice,
            ));
        };
        for (selector, _) in &row.arguments {
            match schema.fit(selector) {
                Err(advice) => misfit(format!("the selector `{selector}`"), advice),
                Ok(()) if !schema.holds_text(selector) => {
                    misfit(
                        format!("the selector `{selector}`"),
                        "it holds no text: select what is inside it".into(),
                    );
                }
                Ok(()) => {}
            }
        }
        // A server's redactions are for whichever of its tools have the argument, so only a near miss is a mistake.
        for selector in row
            .redact
            .iter()
            .filter(|it| it.0.len() == 1 && !schema.is_open())
        {
            if let Some(advice) = schema
                .fit(selector)
                .err()
                .filter(|advice| advice.starts_with("did you mean"))
            {
                misfit(format!("the redacted `{selector}`"), advice);
            }
        }
        for (name, _) in row
            .force
            .iter()
            .filter(|(name, _)| !schema.declares(name) && !schema.is_open())
        {
            misfit(
                format!("the forced `{name}`"),
                nearest(name, schema.names_at(&[])).unwrap_or_else(|| "remove it".into()),
            );
        }
        errors
    }

    fn hiding_reason(&self, map: &Map) -> Option<Reason> {
        if let Some((_, origin)) = self
            .row
            .modes
            .iter()
            .find(|(mode, _)| *mode == Verdict::Deny)
        {
            return Some(Reason::new(Verdict::Deny, "its mode is `deny`").at(origin));
        }
        if let Some(rule) = map
            .rules
            .near(&self.home, &self.name)
            .find(|rule| self.is_hidden_by(rule))
        {
            return Some(
                Reason::new(
                    Verdict::Deny,
                    format!("the deny rule {rule} matches every call"),
                )
                .at(&rule.origin),
            );
        }
        self.misfits()
            .first()
            .map(|error| Reason::new(Verdict::Deny, &error.cause).at(&error.origin))
    }

    /// A bare `Bash` hides a tool that cannot be called without a command, and likewise for the other families.
    fn is_hidden_by(&self, rule: &Rule) -> bool {
        let always_has = |kind| {
            self.row
                .selectors(kind)
                .any(|it| it.first_key().is_some_and(|key| self.schema.requires(key)))
        };
        let always_has_path = || always_has(Kind::Path) || always_has(Kind::Tree);
        let by_family = || match rule.family() {
            Some(Family::Read) => always_has_path(),
            Some(Family::Edit) => {
                always_has_path() && matches!(self.row.effect, Effect::Write | Effect::Delete)
            }
            Some(Family::Bash) => always_has(Kind::Shell),
            Some(Family::WebFetch) => always_has(Kind::Url),
            None => false,
        };
        rule.verdict == Verdict::Deny
            && rule.is_bare()
            && (rule.names(&self.home, &self.name, &self.row) || by_family())
    }
}

pub(crate) const REDACTED: &str = "[redacted]";

impl std::fmt::Debug for Tool {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.rule_name)
    }
}
