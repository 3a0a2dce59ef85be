//! Guesses from a tool's name, schema and annotations. A guess only shapes a row that asks.

use byleave_wire::Json;

const MAX_DEPTH: usize = 8;

/// From the gravest. The first word of a name that is listed here decides, unless a later verb is graver.
const VERBS: [(&str, &str); 7] = [
    ("pay", "pay charge refund transfer purchase buy withdraw"),
    (
        "delete",
        "delete remove drop destroy purge erase wipe truncate clear trash revoke",
    ),
    ("publish", "publish deploy push merge share tweet"),
    ("send", "send post reply forward notify invite upload"),
    (
        "execute",
        "exec execute run eval evaluate start spawn launch kill invoke click press",
    ),
    (
        "write",
        "write create update set add edit put patch insert move rename save append replace import copy",
    ),
    (
        "read",
        "get list read search find fetch query describe show view lookup retrieve count inspect echo",
    ),
];

/// By the last word of an argument's name.
const NOUNS: [(&str, &str); 5] = [
    (
        "path",
        "path paths filepath filename filenames file files dir directory directories folder cwd",
    ),
    ("url", "url urls href"),
    ("sql", "sql"),
    ("shell", "command commands cmd"),
    ("recipient", "to cc bcc recipient recipients channel"),
];

/// A place in a tool's arguments.
pub(super) struct Argument {
    pub selector: String,
    pub kind: Option<&'static str>,
}

pub(super) fn effect(name: &str, tool: &Json) -> &'static str {
    let hint = |key| {
        tool.get("annotations")
            .and_then(|hints| hints.get(key))
            .and_then(|hint| hint.as_bool())
            == Some(true)
    };
    let verb = |word: &String| VERBS.iter().position(|(_, verbs)| is_among(word, verbs));
    // In `get_post` the second word is a noun, and in `get_and_delete` it is not.
    let words = words_of(name);
    let gravest = words
        .split(|word| word == "and" || word == "or")
        .filter_map(|part| part.iter().find_map(verb))
        .min();
    match gravest.map(|index| VERBS[index].0) {
        Some(effect) => effect,
        None if hint("readOnlyHint") => "read",
        None if hint("destructiveHint") => "delete",
        None => "write",
    }
}

pub(super) fn arguments(tool: &Json) -> Vec<Argument> {
    let mut found = Vec::new();
    walk(
        &tool.get("inputSchema").unwrap_or_default(),
        "",
        &Property::default(),
        0,
        &mut found,
    );
    found
}

/// The nearest named property above a schema.
#[derive(Default)]
struct Property {
    name: String,
    mentions_sql: bool,
}

fn walk(
    schema: &Json,
    selector: &str,
    property: &Property,
    depth: usize,
    found: &mut Vec<Argument>,
) {
    if depth > MAX_DEPTH {
        return;
    }
    found.push(Argument {
        selector: selector.to_owned(),
        kind: kind(schema, property),
    });
    for (name, child) in schema
        .get("properties")
        .unwrap_or_default()
        .members()
        .filter(|(name, _)| !name.is_empty())
    {
        let key = name
            .replace('\\', "\\\\")
            .replace('.', "\\.")
            .replace('[', "\\[");
        let selector = if selector.is_empty() {
            key
        } else {
            format!("{selector}.{key}")
        };
        let mentions_sql = child
            .get_str("description")
            .is_some_and(|text| text.contains("SQL"));
        walk(
            &child,
            &selector,
            &Property {
                name: name.into_owned(),
                mentions_sql,
            },
            depth + 1,
            found,
        );
    }
    if let Some(items) = schema.get("items").filter(|_| !selector.is_empty()) {
        walk(&items, &format!("{selector}[]"), property, depth + 1, found);
    }
    for branches in ["allOf", "anyOf", "oneOf"]
        .into_iter()
        .filter_map(|key| schema.get(key))
    {
        branches
            .items()
            .for_each(|branch| walk(&branch, selector, property, depth + 1, found));
    }
}

fn kind(schema: &Json, property: &Property) -> Option<&'static str> {
    if !schema.get("type")?.text().contains("\"string\"") || schema.get("enum").is_some() {
        return None;
    }
    let words = words_of(&property.name);
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [.., "query" | "queries" | "statement"] if property.mentions_sql => Some("sql"),
        [.., "channel", "id"] => Some("recipient"),
        [.., "file", "name"] => Some("path"),
        [_, .., "to"] => None,
        [.., last] => NOUNS
            .iter()
            .find(|(_, nouns)| is_among(last, nouns))
            .map(|(kind, _)| *kind),
        [] => None,
    }
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Splits snake_case, kebab-case and camelCase into lower-case words.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower = false;
    for character in name.chars() {
        if character.is_uppercase() && follows_lower {
            spaced.push(' ');
        }
        follows_lower = character.is_lowercase();
        spaced.extend(character.to_lowercase());
    }
    spaced
        .split(|character: char| !character.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(Into::into)
        .collect()
}
