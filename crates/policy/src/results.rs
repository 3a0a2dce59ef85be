//! Takes out of a result what the caller may not see. What cannot be filtered is withheld.

use std::collections::BTreeSet;

use byleave_wire::{Json, Kind as JsonKind, object};

use crate::layer::Layer;
use crate::listing::{map_children, redact};
use crate::map::{Kind, ResultKind};
use crate::selector::{Met, Selector, Step, scalar_text};
use crate::text::{alike, is_mentioned, is_named};
use crate::{Caller, Policy, Tool, ValidCall};

/// How deep JSON inside a string of JSON is followed.
const MAX_QUOTING: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the result is withheld: it may hold what this caller must not see, in a form that cannot be filtered"
)]
pub struct Withheld;

impl Policy {
    /// For a result whose call is no longer at hand. It hides the properties that are hidden in any collection.
    pub fn filter_result(
        &self,
        caller: &Caller,
        tool: &Tool,
        result: Json,
    ) -> Result<Json, Withheld> {
        self.versions(tool)
            .try_fold(result, |result, (layer, tool)| {
                Filter::new(layer, caller, tool, None).result(result)
            })
    }

    /// Hides only the properties that are hidden in the collections that the call names.
    pub fn filter_call_result(
        &self,
        caller: &Caller,
        call: &ValidCall,
        result: Json,
    ) -> Result<Json, Withheld> {
        let filter = |result, (layer, tool)| {
            Filter::new(layer, caller, tool, Some(call.arguments())).result(result)
        };
        self.versions(call.tool()).try_fold(result, filter)
    }

    /// For the result of `resources/read`, `prompts/get` or `completion/complete`, which no row describes.
    pub fn filter_content(
        &self,
        caller: &Caller,
        server: &str,
        result: Json,
    ) -> Result<Json, Withheld> {
        let sweep = Sweep {
            properties: self
                .layers()
                .flat_map(|layer| layer.hidden_properties(caller, None, &[]))
                .collect(),
            collections: self.hidden_collections(server).collect(),
        };
        if sweep.is_idle() {
            Ok(result)
        } else {
            sweep.envelope(&result, true)
        }
    }
}

/// What the row declares about its results, as far as it matters for this caller.
struct Filter<'a> {
    layer: &'a Layer,
    caller: &'a Caller,
    tool: &'a Tool,
    selectors: Vec<&'a (Selector, ResultKind)>,
    sweep: Sweep<'a>,
}

/// Removes names wherever they stand, with no selector to say where.
struct Sweep<'a> {
    properties: BTreeSet<&'a str>,
    collections: Vec<&'a str>,
}

impl<'a> Filter<'a> {
    fn new(layer: &'a Layer, caller: &'a Caller, tool: &'a Tool, arguments: Option<&Json>) -> Self {
        let met = tool
            .row
            .selectors(Kind::Collection)
            .flat_map(|it| arguments.map(|given| it.select(given, &|_| None)));
        let name = |met| {
            if let Met::Value(value) = met {
                scalar_text(&value).map(String::from)
            } else {
                None
            }
        };
        let named: Option<Vec<String>> = met.flatten().map(name).collect();
        let properties = layer.hidden_properties(caller, Some(tool), &named.unwrap_or_default());
        let matters = |(_, kind): &&(Selector, ResultKind)| match kind {
            ResultKind::Collection => layer.limits_collections(caller, tool),
            ResultKind::Owner => caller.narrowing.owndata,
            ResultKind::Property | ResultKind::Record => !properties.is_empty(),
        };
        let selectors = tool.row.results.iter().flatten().filter(matters).collect();
        let sweep = Sweep {
            properties,
            collections: tool
                .server_config
                .hidden
                .iter()
                .map(String::as_str)
                .collect(),
        };
        Self {
            layer,
            caller,
            tool,
            selectors,
            sweep,
        }
    }

    fn result(&self, result: Json) -> Result<Json, Withheld> {
        if self.tool.row.results.as_ref().is_some_and(Vec::is_empty)
            || (self.selectors.is_empty() && self.sweep.is_idle())
        {
            return Ok(result);
        }
        let is_error = result.get("isError").and_then(|flag| flag.as_bool()) == Some(true);
        let result = if self.selectors.is_empty() || is_error {
            result
        } else {
            self.declared(&result)?
        };
        if self.sweep.is_idle() {
            Ok(result)
        } else {
            self.sweep.envelope(&result, !is_error)
        }
    }

    /// When the text is no faithful copy of the structured content, it is replaced by one.
    fn declared(&self, result: &Json) -> Result<Json, Withheld> {
        let structured = result
            .get("structuredContent")
            .filter(|it| !it.is_null())
            .map(|it| self.value(it))
            .transpose()?;
        let block = |block: Json| {
            let text = block
                .get_str("text")
                .and_then(|text| text.parse::<Json>().ok())
                .ok_or(Withheld)?;
            Ok(block.with("text", self.value(text)?.text()))
        };
        let content = result.get("content").map(|content| {
            match (content.items().map(block).collect(), &structured) {
                (Err(Withheld), Some(copy)) => {
                    Ok(vec![object! { "type" => "text", "text" => copy.text() }])
                }
                (blocks, _) => blocks,
            }
        });
        Ok(result
            .with("structuredContent", &structured)
            .with("content", &content.transpose()?))
    }

    fn value(&self, value: Json) -> Result<Json, Withheld> {
        self.selectors
            .iter()
            .try_fold(value, |value, (selector, kind)| {
                self.prune(&value, &selector.0, *kind).ok_or(Withheld)
            })
    }

    /// `None` drops the nearest list item around the value, or else the whole result.
    fn prune(&self, value: &Json, steps: &[Step], kind: ResultKind) -> Option<Json> {
        match (steps.split_first(), value.kind()) {
            (Some((Step::Key(key), rest)), JsonKind::Object) => {
                Some(value.with(key, &self.prune(&value.get(key)?, rest, kind)?))
            }
            (Some((Step::Each, rest)), JsonKind::Array) => {
                Some(map_children(value, |_, item| self.prune(item, rest, kind)))
            }
            (Some((Step::Each, _)), JsonKind::Null) => Some(value.clone()),
            (Some(_), _) => None,
            (None, JsonKind::Array) => {
                Some(map_children(value, |_, item| self.prune(item, &[], kind)))
            }
            (None, JsonKind::Object | JsonKind::Null) if kind == ResultKind::Record => {
                Some(value.clone())
            }
            (None, JsonKind::Object) if kind != ResultKind::Owner => {
                Some(map_children(value, |key, member| {
                    self.shows(kind, key?).then(|| member.clone())
                }))
            }
            (None, _) => self
                .shows(kind, &scalar_text(value)?)
                .then(|| value.clone()),
        }
    }

    fn shows(&self, kind: ResultKind, name: &str) -> bool {
        let Self {
            layer,
            caller,
            tool,
            ..
        } = self;
        match kind {
            ResultKind::Collection => {
                layer.shows_collection(caller, &tool.server_config, Some(tool), name)
            }
            ResultKind::Owner => layer
                .id(caller, &tool.server_config)
                .and_then(scalar_text)
                .is_some_and(|id| id == name),
            ResultKind::Property => !self
                .sweep
                .properties
                .iter()
                .any(|hidden| alike(hidden, name)),
            ResultKind::Record => false,
        }
    }
}

impl Sweep<'_> {
    fn is_idle(&self) -> bool {
        self.properties.is_empty() && self.collections.is_empty()
    }

    /// Walks the protocol's own objects, whose keys stay whatever is hidden, down to the data in them.
    /// Unless `strict`, prose that names a hidden collection only loses the name.
    fn envelope(&self, value: &Json, strict: bool) -> Result<Json, Withheld> {
        let mut is_withheld = false;
        let swept = map_children(value, |key, child| {
            let swept = match (key, child.as_str()) {
                (Some("structuredContent" | "_meta" | "values"), _) => {
                    self.data(child, 0).ok_or(Withheld)
                }
                (Some("text"), Some(text)) => self.text(&text, strict).map(|new| {
                    if new == text {
                        child.clone()
                    } else {
                        Json::of(&new)
                    }
                }),
                (Some("blob"), _) => Err(Withheld),
                (Some("uri"), Some(uri))
                    if self.collections.iter().any(|name| is_mentioned(&uri, name)) =>
                {
                    Err(Withheld)
                }
                _ => self.envelope(child, strict),
            };
            is_withheld |= swept.is_err();
            swept.ok()
        });
        if is_withheld {
            Err(Withheld)
        } else {
            Ok(swept)
        }
    }

    fn text(&self, text: &str, strict: bool) -> Result<String, Withheld> {
        if let Some(json) = embedded(text) {
            return self
                .data(&json, 1)
                .map(|swept| swept.text().into())
                .ok_or(Withheld);
        }
        let mut telling = self
            .properties
            .iter()
            .chain(self.collections.iter().filter(|_| strict));
        if telling.any(|name| is_mentioned(text, name)) {
            Err(Withheld)
        } else {
            Ok(self.redact(text))
        }
    }

    /// Drops hidden keys. A value that is a hidden collection's name takes the nearest list item with it.
    fn data(&self, value: &Json, quoted: usize) -> Option<Json> {
        let is_collection = |text: &str| self.collections.iter().any(|name| is_named(text, name));
        if let Some(text) = value.as_str() {
            let swept = match embedded(&text) {
                Some(_) if quoted == MAX_QUOTING => return None,
                Some(json) => self.data(&json, quoted + 1)?.text().into(),
                None => (!is_collection(&text)).then(|| self.redact(&text))?,
            };
            return Some(if swept == text {
                value.clone()
            } else {
                Json::of(&swept)
            });
        }
        let mut is_lost = false;
        let swept = map_children(value, |key, child| match key {
            Some(key)
                if is_collection(key) || self.properties.iter().any(|name| alike(name, key)) =>
            {
                None
            }
            Some(_) => self.data(child, quoted).or_else(|| {
                is_lost = true;
                None
            }),
            None => self.data(child, quoted),
        });
        (!is_lost).then_some(swept)
    }

    fn redact(&self, text: &str) -> String {
        self.collections
            .iter()
            .copied()
            .fold(text.into(), redact)
            .into_owned()
    }
}

/// The object or array that a text holds.
fn embedded(text: &str) -> Option<Json> {
    text.trim_start()
        .starts_with(['{', '['])
        .then(|| text.parse().ok())?
}
