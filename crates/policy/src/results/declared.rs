//! Filters a result by the selectors in its row's `results`, which say where the result holds the
//! names of collections, of properties and of owners.

use byleave_wire::{Json, Kind as JsonKind, object};

use super::Withheld;
use super::hidden::HiddenNames;
use crate::layer::Layer;
use crate::listing::map_children;
use crate::map::ResultKind;
use crate::selector::{Selector, Step, scalar_text};
use crate::{Caller, Tool};

/// The selectors of one row that can remove something for one caller.
pub(super) struct DeclaredFilter<'a> {
    layer: &'a Layer,
    caller: &'a Caller,
    tool: &'a Tool,
    hidden: &'a HiddenNames<'a>,
    selectors: Vec<(&'a Selector, ResultKind)>,
}

impl<'a> DeclaredFilter<'a> {
    pub fn new(
        layer: &'a Layer,
        caller: &'a Caller,
        tool: &'a Tool,
        hidden: &'a HiddenNames<'a>,
    ) -> Self {
        let mut selectors = Vec::new();

        for (selector, kind) in tool.row.results.iter().flatten() {
            let can_remove_something = match kind {
                ResultKind::Collection => layer.limits_collections(caller, tool),
                ResultKind::Owner => caller.narrowing.owndata,
                ResultKind::Property | ResultKind::Record => !hidden.properties.is_empty(),
            };

            if can_remove_something {
                selectors.push((selector, *kind));
            }
        }

        Self {
            layer,
            caller,
            tool,
            hidden,
            selectors,
        }
    }

    /// Whether it leaves every result as it is.
    pub fn is_empty(&self) -> bool {
        self.selectors.is_empty()
    }

    /// Filters a result's structured content, and the JSON in each of its content blocks.
    pub fn apply(&self, result: Json) -> Result<Json, Withheld> {
        if self.is_empty() {
            return Ok(result);
        }

        let structured = match result.get("structuredContent") {
            Some(value) if !value.is_null() => Some(self.filter_value(value)?),
            _ => None,
        };

        let content = match result.get("content") {
            Some(blocks) => Some(self.filter_content(&blocks, structured.as_ref())?),
            None => None,
        };

        Ok(result
            .with("structuredContent", &structured)
            .with("content", &content))
    }

    /// If any block cannot be filtered, a copy of the structured content replaces them all.
    fn filter_content(
        &self,
        blocks: &Json,
        structured: Option<&Json>,
    ) -> Result<Vec<Json>, Withheld> {
        let filtered: Result<Vec<Json>, Withheld> = blocks
            .items()
            .map(|block| self.filter_block(&block))
            .collect();

        if filtered.is_err()
            && let Some(structured) = structured
        {
            let copy = object! { "type" => "text", "text" => structured.text() };
            return Ok(vec![copy]);
        }

        filtered
    }

    fn filter_block(&self, block: &Json) -> Result<Json, Withheld> {
        let text = block.get_str("text").ok_or(Withheld)?;
        let value: Json = text.parse().map_err(|_| Withheld)?;
        let filtered = self.filter_value(value)?;

        Ok(block.with("text", filtered.text()))
    }

    fn filter_value(&self, mut value: Json) -> Result<Json, Withheld> {
        for &(selector, kind) in &self.selectors {
            value = self.prune(&value, &selector.0, kind).ok_or(Withheld)?;
        }

        Ok(value)
    }

    /// Follows a selector's steps into a value, and prunes what is at their end.
    ///
    /// `None` means that the value cannot be shown. The nearest list item around it is then
    /// dropped, or the whole result if there is none.
    fn prune(&self, value: &Json, steps: &[Step], kind: ResultKind) -> Option<Json> {
        let Some((step, rest)) = steps.split_first() else {
            return self.prune_selected(value, kind);
        };

        match (step, value.kind()) {
            (Step::Key(key), JsonKind::Object) => {
                let member = self.prune(&value.get(key)?, rest, kind)?;
                Some(value.with(key, &member))
            }
            (Step::Each, JsonKind::Array) => {
                Some(map_children(value, |_, item| self.prune(item, rest, kind)))
            }
            (Step::Each, JsonKind::Null) => Some(value.clone()),
            _ => None,
        }
    }

    /// Prunes a selected value, which is one name, a list of them, or an object keyed by them.
    fn prune_selected(&self, value: &Json, kind: ResultKind) -> Option<Json> {
        match (value.kind(), kind) {
            (JsonKind::Array, _) => Some(map_children(value, |_, item| {
                self.prune_selected(item, kind)
            })),
            // The second pass removes a record's hidden properties.
            (JsonKind::Object | JsonKind::Null, ResultKind::Record) => Some(value.clone()),
            (JsonKind::Object, ResultKind::Collection | ResultKind::Property) => {
                Some(map_children(value, |key, member| {
                    self.keep_if_visible(member, kind, key?)
                }))
            }
            _ => self.keep_if_visible(value, kind, &scalar_text(value)?),
        }
    }

    fn keep_if_visible(&self, value: &Json, kind: ResultKind, name: &str) -> Option<Json> {
        if self.is_visible(kind, name) {
            Some(value.clone())
        } else {
            None
        }
    }

    fn is_visible(&self, kind: ResultKind, name: &str) -> bool {
        let server = &self.tool.server_config;

        match kind {
            ResultKind::Collection => {
                self.layer
                    .shows_collection(self.caller, server, Some(self.tool), name)
            }
            ResultKind::Owner => {
                let own_id = self.layer.id(self.caller, server).and_then(scalar_text);
                own_id.is_some_and(|id| id == name)
            }
            ResultKind::Property => !self.hidden.is_property(name),
            // A record that is not an object has no keys by which to remove a property.
            ResultKind::Record => false,
        }
    }
}
