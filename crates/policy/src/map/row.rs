//! One tool's row, with its defaults filled in and lower levels' narrowing applied.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use byleave_wire::Json;

use super::{Kind, Origin, Rate, ResultKind, Scope, SqlAccess};
use crate::rules::Condition;
use crate::selector::Selector;
use crate::{CallTemplate, Effect, Verdict};

/// All that the map says about one tool. [`RowFile`](super::file::RowFile) describes the keys.
#[derive(Clone)]
pub(crate) struct Row {
    pub origin: Origin,
    /// The effect that its own file gives it.
    pub effect: Effect,
    /// That effect, and those that lower levels add.
    pub effects: BTreeSet<Effect>,
    pub effect_when: Vec<(Effect, Arc<Condition>)>,
    /// The `mode` that each level gives it.
    pub modes: Vec<(Verdict, Origin)>,
    pub arguments: Vec<(Selector, Kind)>,
    /// `None` when the row does not say what its results hold.
    pub results: Option<Vec<(Selector, ResultKind)>>,
    /// The server's scopes, and then its own. A call must be inside every one.
    pub scopes: Vec<Arc<Scope>>,
    pub relative_to: RelativeTo,
    /// Empty when the caller's own person approves.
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
    /// At the folder that this argument of the call names.
    Argument(String),
    /// The map does not say, so it is the server's working folder or the first folder of its scope.
    Either {
        working: PathBuf,
    },
    /// The map does not say, and the server runs on another machine.
    Unknown,
}

impl Row {
    /// Whether some argument is of this kind.
    pub fn has(&self, kind: Kind) -> bool {
        self.selectors(kind).next().is_some()
    }

    /// Whether some argument is a path or a tree.
    pub fn has_path_argument(&self) -> bool {
        self.has(Kind::Path) || self.has(Kind::Tree)
    }

    /// The arguments of this kind.
    pub fn selectors(&self, kind: Kind) -> impl Iterator<Item = &Selector> {
        let of_kind = self.arguments.iter().filter(move |(_, own)| *own == kind);
        of_kind.map(|(selector, _)| selector)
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

    /// Where a file gives the row this `mode`, if one does.
    pub fn mode_origin(&self, wanted: Verdict) -> Option<&Origin> {
        let (_, origin) = self.modes.iter().find(|(mode, _)| *mode == wanted)?;
        Some(origin)
    }

    pub fn has_mode(&self, mode: Verdict) -> bool {
        self.mode_origin(mode).is_some()
    }

    pub fn is_denied(&self) -> bool {
        self.has_mode(Verdict::Deny)
    }

    /// Whether its effect is to read. Its arguments may still add other effects.
    pub fn only_reads(&self) -> bool {
        self.effects.iter().all(|effect| *effect == Effect::Read)
    }

    /// Whether it has an effect that no rule can allow.
    pub fn always_asks(&self) -> bool {
        self.effects.iter().any(|effect| effect.always_asks())
    }

    /// Every effect that it can have, whatever the arguments.
    pub fn possible_effects(&self) -> BTreeSet<Effect> {
        let mut effects = self.effects.clone();
        effects.extend(self.effect_when.iter().map(|(effect, _)| effect));

        if self.has(Kind::Shell) {
            effects.extend([Effect::Write, Effect::Execute]);
        }

        let denies_sql_writes = |scope: &Arc<Scope>| {
            scope.sql == Some(SqlAccess::Read) && scope.outside == Verdict::Deny
        };
        if self.has(Kind::Sql) && !self.scopes.iter().any(denies_sql_writes) {
            effects.extend([Effect::Write, Effect::Delete]);
        }
        effects
    }

    /// Whether some arguments make it do more than read.
    pub fn may_change_data(&self) -> bool {
        let effects = self.possible_effects();
        effects.iter().any(|effect| *effect != Effect::Read)
    }

    /// The grants that its calls can need, each as `server:name`.
    pub fn capabilities(&self, server: &str) -> BTreeSet<String> {
        self.possible_effects()
            .into_iter()
            .map(|effect| format!("{server}:{}", self.capability_for(effect)))
            .collect()
    }

    /// The name, after `server:`, of the grant that this effect needs. The row's `capability`
    /// stands only for its own effect.
    pub fn capability_for(&self, effect: Effect) -> &str {
        match &self.capability {
            Some(capability) if effect == self.effect => capability,
            _ => effect.as_str(),
        }
    }
}
