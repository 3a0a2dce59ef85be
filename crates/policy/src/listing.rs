//! A tool's definition as one caller sees it.

use std::borrow::Cow;
use std::collections::BTreeSet;

use byleave_wire::{Json, Kind as JsonKind, ObjectWriter, object};

use crate::call::CONFIRMED;
use crate::map::Kind;
use crate::selector::{Selector, Step};
use crate::text::{is_named, mentions};
use crate::{Caller, Policy, Tool};

impl Policy {
    /// Without what the gateway sets and what the caller may not see, and with `confirmed` under a handshake.
    /// With none of these, it keeps its bytes.
    pub fn listed(&self, caller: &Caller, tool: &Tool) -> Json {
        let mut definition = tool.definition.clone();
        let mut change = |key: &str, change: &dyn Fn(&Json) -> Json| {
            if let Some(schema) = definition.get(key) {
                definition = definition.with(key, &change(&schema));
            }
        };
        let forced = tool.row.force.iter().map(|(name, _)| Selector::key(name));
        for selector in forced.chain(
            tool.row
                .selectors(Kind::Owner)
                .filter(|_| caller.narrowing.owndata)
                .cloned(),
        ) {
            change("inputSchema", &|schema| {
                without_argument(schema, &selector.0)
            });
        }
        let unseen = self.unseen(caller, tool);
        if !unseen.is_empty() {
            change("inputSchema", &|schema| unseen.remove_from(schema));
            change("outputSchema", &|schema| unseen.remove_from(schema));
        }
        if tool.offers_handshake() {
            let help = "Leave this out at first: nothing changes, and the answer describes what would. \
                        Then repeat the identical call with this set to true.";
            let confirmed = object! { "type" => "boolean", "description" => help };
            change("inputSchema", &|it| {
                it.with(
                    "properties",
                    &it.get("properties")
                        .unwrap_or_default()
                        .with(CONFIRMED, &confirmed),
                )
            });
        }
        if self.hidden_collections(&tool.server).next().is_none() {
            return definition;
        }
        self.redact_prose(caller, &tool.server, &definition)
    }

    /// The text with the names of the server's hidden collections taken out.
    pub fn redact_hidden<'a>(&self, _caller: &Caller, server: &str, text: &'a str) -> Cow<'a, str> {
        self.hidden_collections(server).fold(text.into(), redact)
    }

    pub(crate) fn hidden_collections(&self, server: &str) -> impl Iterator<Item = &str> {
        self.layers()
            .filter_map(move |layer| layer.map.server(server))
            .flat_map(|it| &it.hidden)
            .map(String::as_str)
    }

    fn redact_prose(&self, caller: &Caller, server: &str, value: &Json) -> Json {
        map_children(value, |key, child| {
            match child
                .as_str()
                .filter(|_| matches!(key, Some("description" | "title")))
            {
                Some(text) => Some(Json::of(&self.redact_hidden(caller, server, &text))),
                None => Some(self.redact_prose(caller, server, child)),
            }
        })
    }

    fn unseen<'a>(&'a self, caller: &Caller, tool: &'a Tool) -> Unseen<'a> {
        let mut unseen = Unseen::default();
        unseen
            .properties
            .extend(self.hidden_collections(&tool.server));
        unseen
            .choices
            .extend(self.hidden_collections(&tool.server).map(String::from));
        for (layer, tool) in self.versions(tool) {
            let choices = tool
                .row
                .selectors(Kind::Collection)
                .flat_map(|selector| tool.schema.choices_at(selector));
            unseen.choices.extend(choices.filter(|name| {
                !layer.shows_collection(caller, &tool.server_config, Some(tool), name)
            }));
            let always = layer.always_hidden_properties(caller, tool);
            unseen
                .choices
                .extend(always.iter().map(|&name| name.into()));
            unseen.properties.extend(always);
            unseen
                .optional
                .extend(layer.hidden_properties(caller, Some(tool), &[]));
        }
        unseen
    }
}

/// What a schema must not tell of.
#[derive(Default)]
struct Unseen<'a> {
    /// Values of `enum`, `const`, `examples` and `default`.
    choices: BTreeSet<String>,
    properties: BTreeSet<&'a str>,
    /// Properties that filtering takes out of some results, so that a client must not insist on them.
    optional: BTreeSet<&'a str>,
}

impl Unseen<'_> {
    fn is_empty(&self) -> bool {
        self.choices.is_empty() && self.properties.is_empty() && self.optional.is_empty()
    }

    fn remove_from(&self, schema: &Json) -> Json {
        let is_choice = |value: &Json| {
            value
                .as_str()
                .is_some_and(|text| self.choices.iter().any(|it| is_named(&text, it)))
        };
        let is_property = |name: &str| self.properties.iter().any(|it| is_named(name, it));
        let is_optional = |name: &Json| {
            name.as_str()
                .is_some_and(|it| is_property(&it) || self.optional.contains(it.as_ref()))
        };
        map_children(schema, |key, child| match key {
            Some("properties" | "$defs" | "definitions") => {
                Some(map_children(child, |name, schema| {
                    (key != Some("properties") || !name.is_some_and(is_property))
                        .then(|| self.remove_from(schema))
                }))
            }
            Some("required") => Some(map_children(child, |_, name| {
                (!is_optional(name)).then(|| name.clone())
            })),
            Some("default") if is_choice(child) => None,
            None if is_choice(child)
                || child.get("const").is_some_and(|value| is_choice(&value)) =>
            {
                None
            }
            _ => Some(self.remove_from(child)),
        })
    }
}

fn without_argument(schema: &Json, steps: &[Step]) -> Json {
    let inside = |keyword: &str, change: &dyn Fn(&Json) -> Json| {
        schema.get(keyword).map_or_else(
            || schema.clone(),
            |inner| schema.with(keyword, &change(&inner)),
        )
    };
    match steps {
        [Step::Key(name)] => map_children(schema, |key, child| match key {
            Some("properties") => Some(child.without(&[name])),
            Some("required") => Some(map_children(child, |_, it| {
                (it.as_str().as_deref() != Some(name)).then(|| it.clone())
            })),
            _ => Some(child.clone()),
        }),
        [Step::Key(name), rest @ ..] => inside("properties", &|properties| {
            properties.with(
                name,
                &properties
                    .get(name)
                    .map(|inner| without_argument(&inner, rest)),
            )
        }),
        [Step::Each, rest @ ..] => inside("items", &|items| without_argument(items, rest)),
        [] => schema.clone(),
    }
}

/// An object or array with each child replaced or dropped. It keeps its bytes when none changes. Items have no key.
pub(crate) fn map_children(
    value: &Json,
    mut change: impl FnMut(Option<&str>, &Json) -> Option<Json>,
) -> Json {
    let mut is_same = true;
    let mut change = |key: Option<&str>, child: Json| {
        let new = change(key, &child);
        is_same &= new
            .as_ref()
            .is_some_and(|new| std::ptr::eq(new.bytes(), child.bytes()));
        new
    };
    let rebuilt = match value.kind() {
        JsonKind::Object => value
            .members()
            .fold(ObjectWriter::new(), |all, (key, it)| {
                all.member(&key, &change(Some(&key), it))
            })
            .finish(),
        JsonKind::Array => Json::of(
            &value
                .items()
                .filter_map(|item| change(None, item))
                .collect::<Vec<_>>(),
        ),
        _ => return value.clone(),
    };
    if is_same { value.clone() } else { rebuilt }
}

pub(crate) fn redact<'a>(text: Cow<'a, str>, name: &str) -> Cow<'a, str> {
    let (mut redacted, mut copied_to) = (String::new(), 0);
    for found in mentions(&text, name) {
        if let Some(before) = text.get(copied_to..found.start) {
            redacted.extend([before, "[hidden]"]);
            copied_to = found.end;
        }
    }
    if redacted.is_empty() {
        text
    } else {
        (redacted + &text[copied_to..]).into()
    }
}
