//! Turns the arguments that came in into the arguments that are judged and sent.

use std::sync::Arc;

use byleave_wire::Json;

use crate::forced::Placeholders;
use crate::map::Kind;
use crate::selector::Met;
use crate::text::quoted;
use crate::{Caller, Policy, Tool};

/// The argument by which an agent answers a handshake.
pub(crate) const CONFIRMED: &str = "confirmed";

/// A call whose arguments fit the pinned schema. Only [`Policy::prepare`] makes one.
#[derive(Clone, Debug)]
pub struct ValidCall {
    tool: Arc<Tool>,
    arguments: Json,
    confirmed: bool,
}

/// Why a call's arguments cannot be used. No message quotes one of their values.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Invalid {
    /// The arguments are a list, a string or the like.
    #[error("the arguments must be an object")]
    NotAnObject,

    /// The arguments break the pinned schema. The text says where and how.
    #[error("{0}")]
    Schema(String),

    /// The row forces the agent's name into an argument, and the caller is no agent.
    #[error("the row forces `${{agent}}` into an argument, and no agent makes this call")]
    NoAgent,

    /// The call needs its person's `id`, for `owndata` or for `force`, and the map gives none.
    #[error("the map gives {} no `id` under [people], so nothing is their own", quoted(.person))]
    NoOwnerId { person: String },

    /// The connection is limited to its own data, and the list that would say so is empty.
    #[error("`{argument}` needs at least one item to hold the owner")]
    NoPlaceForOwner { argument: String },

    /// A change would write back the marker that stood for something in an earlier result.
    #[error(
        "the arguments hold a marker that byleave put in place of a secret or of hidden \
         characters, and writing it back would destroy them. Change only the parts that hold no marker"
    )]
    HoldsMask,
}

impl ValidCall {
    /// The tool that is called.
    pub fn tool(&self) -> &Arc<Tool> {
        &self.tool
    }

    /// The arguments that are judged, and then sent.
    pub fn arguments(&self) -> &Json {
        &self.arguments
    }

    /// Whether the agent answered a handshake. It is never true for a tool that offers none.
    pub fn confirmed(&self) -> bool {
        self.confirmed
    }
}

impl Policy {
    /// Takes `confirmed` off the arguments, sets the forced ones and the owner, and validates them.
    ///
    /// Arguments that need no change keep their bytes, so preparing them again changes nothing.
    pub fn prepare(
        &self,
        caller: &Caller,
        tool: &Arc<Tool>,
        mut arguments: Json,
    ) -> Result<ValidCall, Invalid> {
        if arguments.is_null() {
            arguments = Json::default();
        }
        if !arguments.is_object() {
            return Err(Invalid::NotAnObject);
        }

        let mut confirmed = false;
        if let Some(answer) = arguments.get(CONFIRMED) {
            let offers_handshake = tool.offers_handshake();
            confirmed = offers_handshake && answer.as_bool() == Some(true);

            // A tool without a handshake may have a `confirmed` argument of its own.
            if offers_handshake || !tool.schema.declares(CONFIRMED) {
                arguments = arguments.without(&[CONFIRMED]);
            }
        }

        if !tool.row.force.is_empty() {
            arguments = self.with_forced(caller, tool, arguments)?;
        }
        if caller.narrowing.owndata {
            arguments = self.with_owner(caller, tool, arguments)?;
        }

        if let Err(mismatch) = tool.schema.validate(&arguments) {
            return Err(Invalid::Schema(mismatch.to_string()));
        }
        Ok(ValidCall {
            tool: Arc::clone(tool),
            arguments,
            confirmed,
        })
    }

    /// Sets the arguments that the row forces, over any that the call gives.
    fn with_forced(
        &self,
        caller: &Caller,
        tool: &Tool,
        mut arguments: Json,
    ) -> Result<Json, Invalid> {
        let placeholders = Placeholders {
            caller,
            person_id: self.applied.id(caller, &tool.server_config),
        };

        for (name, template) in &tool.row.force {
            let value = placeholders.fill(template)?;

            if arguments.get(name).as_ref() != Some(&value) {
                arguments = arguments.with(name, &value);
            }
        }
        Ok(arguments)
    }

    /// Sets every `owner` argument to the id of the caller's person.
    fn with_owner(
        &self,
        caller: &Caller,
        tool: &Tool,
        mut arguments: Json,
    ) -> Result<Json, Invalid> {
        let Some(id) = self.applied.id(caller, &tool.server_config) else {
            let person = caller.person.clone();
            return Err(Invalid::NoOwnerId { person });
        };

        for selector in tool.row.selectors(Kind::Owner) {
            arguments = selector.rewrite(&arguments, &|_| Some(id.clone()));

            // An empty or omitted list would limit the call to nobody, which servers read as
            // everybody.
            let owners = selector.select(&arguments, &|_| None);
            let all_are_set = owners.iter().all(|owner| matches!(owner, Met::Value(_)));
            if owners.is_empty() || !all_are_set {
                let argument = selector.to_string();
                return Err(Invalid::NoPlaceForOwner { argument });
            }
        }
        Ok(arguments)
    }
}
