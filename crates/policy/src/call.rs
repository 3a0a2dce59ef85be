//! From the arguments that came in to the arguments that are judged and sent.

use std::sync::Arc;

use byleave_wire::Json;

use crate::map::Kind;
use crate::selector::Met;
use crate::text::quoted;
use crate::{Caller, Policy, Tool};

/// The argument by which an agent answers a handshake.
pub(crate) const CONFIRMED: &str = "confirmed";

/// A call whose arguments fit the pinned schema. Only [`Policy::prepare`] makes one.
#[derive(Clone, Debug)]
pub struct Call {
    tool: Arc<Tool>,
    arguments: Json,
    confirmed: bool,
}

/// Why arguments cannot be judged. It quotes none of their values.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(String);

impl Call {
    pub fn tool(&self) -> &Arc<Tool> {
        &self.tool
    }

    /// What is sent.
    pub fn arguments(&self) -> &Json {
        &self.arguments
    }

    /// Whether the agent answered a handshake. Never true on a server that has none.
    pub fn confirmed(&self) -> bool {
        self.confirmed
    }
}

impl Policy {
    /// Takes `confirmed` off, sets forced arguments and the owner over any given ones, and validates. The arguments
    /// keep their bytes when nothing changes, so preparing prepared arguments changes nothing.
    pub fn prepare(
        &self,
        caller: &Caller,
        tool: &Arc<Tool>,
        mut arguments: Json,
    ) -> Result<Call, Invalid> {
        if arguments.is_null() {
            arguments = Json::default();
        }
        if !arguments.is_object() {
            return Err(Invalid("the arguments must be an object".into()));
        }
        let mut confirmed = false;
        if let Some(answer) = arguments
            .get(CONFIRMED)
            .filter(|_| tool.shakes_hands() || !tool.schema.declares(CONFIRMED))
        {
            confirmed = tool.shakes_hands() && answer.as_bool() == Some(true);
            arguments = arguments.without(&[CONFIRMED]);
        }
        for (name, value) in &tool.row.force {
            if arguments.get(name).as_ref() != Some(value) {
                arguments = arguments.with(name, value);
            }
        }
        if caller.narrowing.owndata {
            arguments = self.with_owner(caller, tool, arguments)?;
        }
        tool.schema.validate(&arguments).map_err(Invalid)?;
        Ok(Call {
            tool: Arc::clone(tool),
            arguments,
            confirmed,
        })
    }

    fn with_owner(&self, caller: &Caller, tool: &Tool, arguments: Json) -> Result<Json, Invalid> {
        let id = self.own.id(caller, &tool.home).ok_or_else(|| {
            Invalid(format!(
                "the map gives {} no `id` under [people], so nothing is their own",
                quoted(&caller.person)
            ))
        })?;
        tool.row
            .selectors(Kind::Owner)
            .try_fold(arguments, |arguments, selector| {
                let owned = selector.rewrite(&arguments, &|_| Some(id.clone()));
                // An empty or omitted list would restrict the call to nobody, which servers read as everybody.
                let met = selector.select(&owned, &|_| None);
                let is_set = !met.is_empty() && met.iter().all(|it| matches!(it, Met::Value(_)));
                is_set.then_some(owned).ok_or_else(|| {
                    Invalid(format!(
                        "`{selector}` needs at least one item to hold the owner"
                    ))
                })
            })
    }
}
