//! Takes out of a result what the caller may not see. What cannot be filtered is withheld whole.
//!
//! There are two passes. The first uses the selectors with which a row describes its results
//! ([`declared`]). The second removes hidden names wherever else they stand ([`hidden`]).

mod declared;
mod hidden;

use byleave_wire::Json;

use crate::layer::Layer;
use crate::map::Kind;
use crate::selector::{Met, scalar_text};
use crate::{Caller, Policy, Tool, ValidCall};
use declared::DeclaredFilter;
use hidden::{HiddenNames, Mentions};

/// The error for a result that must not reach the caller in any form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the result is withheld: it may hold what this caller must not see, in a form that cannot be \
     filtered"
)]
pub struct Withheld;

impl Policy {
    /// Filters a tool's result when its call is no longer at hand. A property that is hidden in
    /// any collection is removed.
    pub fn filter_result(
        &self,
        caller: &Caller,
        tool: &Tool,
        mut result: Json,
    ) -> Result<Json, Withheld> {
        for (layer, tool) in self.versions(tool) {
            result = filter(layer, caller, tool, &[], result)?;
        }

        Ok(result)
    }

    /// Filters the result of a call. A property is removed only if it is hidden in the collections
    /// that the call names.
    pub fn filter_call_result(
        &self,
        caller: &Caller,
        call: &ValidCall,
        mut result: Json,
    ) -> Result<Json, Withheld> {
        for (layer, tool) in self.versions(call.tool()) {
            let collections = named_collections(tool, call.arguments());
            result = filter(layer, caller, tool, &collections, result)?;
        }

        Ok(result)
    }

    /// Filters the result of `resources/read`, `prompts/get` or `completion/complete`, which no
    /// row describes.
    pub fn filter_content(
        &self,
        caller: &Caller,
        server: &str,
        result: Json,
    ) -> Result<Json, Withheld> {
        let properties = self
            .layers()
            .flat_map(|layer| layer.hidden_properties(caller, None, &[]));

        let hidden = HiddenNames {
            properties: properties.collect(),
            collections: self.hidden_collections(server).collect(),
        };

        hidden.remove_from(result, Mentions::Withhold)
    }
}

/// Filters a tool's result by one version of the map. If `collections` is empty, the result may
/// come from any collection.
fn filter(
    layer: &Layer,
    caller: &Caller,
    tool: &Tool,
    collections: &[String],
    result: Json,
) -> Result<Json, Withheld> {
    // With `results = {}`, the row says that its results hold nothing to filter.
    if tool.row.results.as_ref().is_some_and(Vec::is_empty) {
        return Ok(result);
    }

    let hidden = HiddenNames {
        properties: layer.hidden_properties(caller, Some(tool), collections),
        collections: tool
            .server_config
            .hidden
            .iter()
            .map(String::as_str)
            .collect(),
    };
    let declared = DeclaredFilter::new(layer, caller, tool, &hidden);

    if declared.is_empty() && hidden.is_empty() {
        return Ok(result);
    }

    // An error is prose, which does not have the shape that the selectors describe.
    if is_error(&result) {
        return hidden.remove_from(result, Mentions::Redact);
    }

    let result = declared.apply(result)?;
    hidden.remove_from(result, Mentions::Withhold)
}

fn is_error(result: &Json) -> bool {
    let flag = result.get("isError");

    flag.is_some_and(|flag| flag.as_bool() == Some(true))
}

/// The collections that a call is limited to. Empty if any of its `collection` arguments is omitted
/// or is not a name, since the call could then reach any.
fn named_collections(tool: &Tool, arguments: &Json) -> Vec<String> {
    let mut names = Vec::new();

    for selector in tool.row.selectors(Kind::Collection) {
        for met in selector.select(arguments, &|_| None) {
            let Met::Value(value) = met else {
                return Vec::new();
            };
            let Some(name) = scalar_text(&value) else {
                return Vec::new();
            };

            names.push(name.trim().to_owned());
        }
    }

    names
}
