//! A tool's definition as one caller sees it.

use std::borrow::Cow;
use std::collections::BTreeSet;

use byleave_wire::{Json, Kind as JsonKind, ObjectWriter, object};

use crate::call::CONFIRMED;
use crate::map::Kind;
use crate::selector::{Selector, Step};
use crate::text::{is_named, mentions};
use crate::{Caller, Policy, Tool};

const INPUT_SCHEMA: &str = "inputSchema";
const OUTPUT_SCHEMA: &str = "outputSchema";

/// What stands in a text in place of a hidden collection's name.
const HIDDEN: &str = "[hidden]";

const CONFIRMED_DESCRIPTION: &str = "Leave this out at first: nothing changes, and the answer \
    describes what would. Then repeat the identical call with this set to true.";

impl Policy {
    /// The definition to list for this caller.
    ///
    /// It lacks the arguments that byleave sets and whatever the caller may not see, and it gains
    /// `confirmed` under a handshake. When none of that applies, it keeps its pinned bytes.
    pub fn listed(&self, caller: &Caller, tool: &Tool) -> Json {
        let mut definition = tool.definition.clone();

        for argument in arguments_set_by_byleave(caller, tool) {
            definition = map_member(&definition, INPUT_SCHEMA, |schema| {
                without_argument(schema, &argument.0)
            });
        }

        let hidden = self.hidden_names(caller, tool);
        if !hidden.is_empty() {
            for key in [INPUT_SCHEMA, OUTPUT_SCHEMA] {
                definition = map_member(&definition, key, |schema| hidden.remove_from(schema));
            }
        }

        if tool.offers_handshake() {
            definition = map_member(&definition, INPUT_SCHEMA, with_confirmed);
        }

        if self.hidden_collections(&tool.server).next().is_some() {
            definition = self.redact_descriptions(caller, &tool.server, &definition);
        }
        definition
    }

    /// The text with the names of the server's hidden collections taken out.
    pub fn redact_hidden<'a>(&self, _caller: &Caller, server: &str, text: &'a str) -> Cow<'a, str> {
        self.hidden_collections(server).fold(text.into(), redact)
    }

    /// The collections that some layer hides from everyone.
    pub(crate) fn hidden_collections(&self, server: &str) -> impl Iterator<Item = &str> {
        self.layers()
            .filter_map(move |layer| layer.map.server(server))
            .flat_map(|server| &server.hidden)
            .map(String::as_str)
    }

    /// Takes hidden collections out of every `description` and `title` within the value.
    fn redact_descriptions(&self, caller: &Caller, server: &str, value: &Json) -> Json {
        map_children(value, |key, child| {
            if matches!(key, Some("description" | "title"))
                && let Some(text) = child.as_str()
            {
                return Some(Json::of(&self.redact_hidden(caller, server, &text)));
            }

            Some(self.redact_descriptions(caller, server, child))
        })
    }

    fn hidden_names<'a>(&'a self, caller: &Caller, tool: &'a Tool) -> HiddenNames<'a> {
        let mut hidden = HiddenNames::default();

        for collection in self.hidden_collections(&tool.server) {
            hidden.hide_everywhere(collection);
        }

        for (layer, tool) in self.versions(tool) {
            let arguments = tool.row.selectors(Kind::Collection);
            for collection in arguments.flat_map(|argument| tool.schema.choices_at(argument)) {
                if !layer.shows_collection(caller, &tool.server_config, Some(tool), &collection) {
                    hidden.choices.insert(collection);
                }
            }

            for property in layer.always_hidden_properties(caller, tool) {
                hidden.hide_everywhere(property);
            }

            let sometimes_hidden = layer.hidden_properties(caller, Some(tool), &[]);
            hidden.optional.extend(sometimes_hidden);
        }
        hidden
    }
}

/// The names that a schema must not show to a caller.
#[derive(Default)]
struct HiddenNames<'a> {
    /// Values to take out of `enum`, `const`, `examples` and `default`.
    choices: BTreeSet<String>,
    properties: BTreeSet<&'a str>,
    /// Properties that are filtered out of some results, so that a client must not require them.
    optional: BTreeSet<&'a str>,
}

impl<'a> HiddenNames<'a> {
    fn hide_everywhere(&mut self, name: &'a str) {
        self.choices.insert(name.to_owned());
        self.properties.insert(name);
    }

    fn is_empty(&self) -> bool {
        self.choices.is_empty() && self.properties.is_empty() && self.optional.is_empty()
    }

    fn remove_from(&self, schema: &Json) -> Json {
        map_children(schema, |keyword, child| match keyword {
            Some("properties") => Some(self.remove_from_properties(child)),
            // The keys here are names and not keywords.
            Some("$defs" | "definitions") => Some(map_children(child, |_, definition| {
                Some(self.remove_from(definition))
            })),
            Some("required") => Some(retain_items(child, |name| !self.is_optional(name))),
            Some("default") if self.is_hidden_choice(child) => None,
            None if self.offers_hidden_choice(child) => None,
            _ => Some(self.remove_from(child)),
        })
    }

    fn remove_from_properties(&self, properties: &Json) -> Json {
        map_children(properties, |name, schema| match name {
            Some(name) if self.is_hidden_property(name) => None,
            _ => Some(self.remove_from(schema)),
        })
    }

    /// Whether an item of a list is a hidden value, as in `enum`, or a schema for one, as in
    /// `oneOf`.
    fn offers_hidden_choice(&self, item: &Json) -> bool {
        let constant = item.get("const");
        self.is_hidden_choice(constant.as_ref().unwrap_or(item))
    }

    fn is_hidden_choice(&self, value: &Json) -> bool {
        let Some(text) = value.as_str() else {
            return false;
        };

        self.choices.iter().any(|hidden| is_named(&text, hidden))
    }

    fn is_hidden_property(&self, name: &str) -> bool {
        self.properties.iter().any(|hidden| is_named(name, hidden))
    }

    fn is_optional(&self, name: &Json) -> bool {
        let Some(name) = name.as_str() else {
            return false;
        };

        self.is_hidden_property(&name) || self.optional.contains(name.as_ref())
    }
}

fn arguments_set_by_byleave(caller: &Caller, tool: &Tool) -> Vec<Selector> {
    let forced = tool.row.force.iter();
    let mut arguments: Vec<Selector> = forced.map(|(name, _)| Selector::key(name)).collect();

    if caller.narrowing.owndata {
        arguments.extend(tool.row.selectors(Kind::Owner).cloned());
    }
    arguments
}

fn with_confirmed(schema: &Json) -> Json {
    let confirmed = object! { "type" => "boolean", "description" => CONFIRMED_DESCRIPTION };
    let properties = schema.get("properties").unwrap_or_default();

    schema.with("properties", &properties.with(CONFIRMED, &confirmed))
}

/// The schema without the property that these steps lead to.
fn without_argument(schema: &Json, steps: &[Step]) -> Json {
    match steps {
        [] | [Step::Split(_), ..] => schema.clone(),
        [Step::Key(name)] | [Step::Key(name), Step::Split(_)] => {
            map_children(schema, |keyword, child| match keyword {
                Some("properties") => Some(child.without(&[name])),
                Some("required") => Some(retain_items(child, |required| {
                    required.as_str().as_deref() != Some(name)
                })),
                _ => Some(child.clone()),
            })
        }
        [Step::Key(name), rest @ ..] => map_member(schema, "properties", |properties| {
            map_member(properties, name, |inner| without_argument(inner, rest))
        }),
        [Step::Each, rest @ ..] => {
            map_member(schema, "items", |items| without_argument(items, rest))
        }
    }
}

/// The object with one member changed, if it has that member.
fn map_member(object: &Json, key: &str, change: impl FnOnce(&Json) -> Json) -> Json {
    match object.get(key) {
        Some(member) => object.with(key, &change(&member)),
        None => object.clone(),
    }
}

fn retain_items(list: &Json, keep: impl Fn(&Json) -> bool) -> Json {
    map_children(list, |_, item| keep(item).then(|| item.clone()))
}

/// An object or array with each child replaced, or dropped where `change` gives `None`. It keeps
/// its bytes when no child changes. `change` is given the key of a member, and none for an item.
pub(crate) fn map_children(
    value: &Json,
    mut change: impl FnMut(Option<&str>, &Json) -> Option<Json>,
) -> Json {
    let mut any_changed = false;
    let mut change_child = |key: Option<&str>, child: Json| {
        let new = change(key, &child);

        // A clone shares its bytes, so comparing addresses is enough.
        let is_same = |new: &Json| std::ptr::eq(new.bytes(), child.bytes());
        any_changed |= !new.as_ref().is_some_and(is_same);
        new
    };

    let rebuilt = match value.kind() {
        JsonKind::Object => {
            let mut object = ObjectWriter::new();
            for (key, member) in value.members() {
                object = object.member(&key, &change_child(Some(&key), member));
            }
            object.finish()
        }
        JsonKind::Array => {
            let items = value.items().filter_map(|item| change_child(None, item));
            Json::of(&items.collect::<Vec<_>>())
        }
        _ => return value.clone(),
    };

    if any_changed { rebuilt } else { value.clone() }
}

/// The text with a marker in place of each mention of a hidden name.
pub(crate) fn redact<'a>(text: Cow<'a, str>, name: &str) -> Cow<'a, str> {
    let mut redacted = String::new();
    let mut copied_to = 0;

    for mention in mentions(&text, name) {
        // A name of several words can be found again inside a mention that is already replaced.
        if mention.start >= copied_to {
            redacted.push_str(&text[copied_to..mention.start]);
            redacted.push_str(HIDDEN);
            copied_to = mention.end;
        }
    }

    if redacted.is_empty() {
        return text;
    }
    redacted.push_str(&text[copied_to..]);
    redacted.into()
}
