//! Guesses from a tool's name, schema and annotations. A guess only shapes a row that asks, and
//! never decides a call.

use byleave_wire::Json;

/// How deep a schema is searched for arguments.
const MAX_DEPTH: usize = 8;

/// Each effect, from the gravest, with the verbs that suggest it.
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
        "write create update set add edit put patch insert move rename save append replace import \
         copy",
    ),
    (
        "read",
        "get list read search find fetch query describe show view lookup retrieve count inspect \
         echo",
    ),
];

/// Each kind of argument, with the words that suggest it at the end of an argument's name.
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
    /// How a row names it, such as `files[].path`.
    pub selector: String,
    /// The kind that it seems to have, if any.
    pub kind: Option<&'static str>,
}

/// The tool's likely effect. Its name counts for more than its annotations, which are only hints.
pub(super) fn effect(name: &str, tool: &Json) -> &'static str {
    if let Some(effect) = effect_of_name(name) {
        return effect;
    }

    if has_hint(tool, "readOnlyHint") {
        "read"
    } else if has_hint(tool, "destructiveHint") {
        "delete"
    } else {
        "write"
    }
}

/// Every place in the tool's input schema.
pub(super) fn arguments(tool: &Json) -> Vec<Argument> {
    let schema = tool.get("inputSchema").unwrap_or_default();

    let mut found = Vec::new();
    collect_arguments(&schema, &Location::default(), &mut found);
    found
}

/// Only the first verb of each clause counts, and the gravest of those decides. So `post` is a noun
/// in `get_post`, while `delete` is a verb in `get_and_delete`.
fn effect_of_name(name: &str) -> Option<&'static str> {
    let words = words_of(name);
    let rank = |word: &String| VERBS.iter().position(|(_, verbs)| is_among(word, verbs));

    let clauses = words.split(|word| word == "and" || word == "or");
    let first_verbs = clauses.filter_map(|clause| clause.iter().find_map(rank));

    let (effect, _) = VERBS[first_verbs.min()?];
    Some(effect)
}

fn has_hint(tool: &Json, name: &str) -> bool {
    let hint = tool.get("annotations").and_then(|hints| hints.get(name));
    hint.and_then(|hint| hint.as_bool()) == Some(true)
}

/// Where a schema lies within the tool's input schema.
#[derive(Clone, Default)]
struct Location {
    selector: String,
    depth: usize,
    /// The name of the nearest property above it.
    property: String,
    /// Whether that property's description mentions SQL.
    mentions_sql: bool,
}

impl Location {
    fn of_property(&self, name: &str, schema: &Json) -> Self {
        let escaped = name
            .replace('\\', "\\\\")
            .replace('.', "\\.")
            .replace('[', "\\[");
        let selector = if self.selector.is_empty() {
            escaped
        } else {
            format!("{}.{escaped}", self.selector)
        };

        let description = schema.get_str("description");
        Self {
            selector,
            depth: self.depth + 1,
            property: name.to_owned(),
            mentions_sql: description.is_some_and(|text| text.contains("SQL")),
        }
    }

    fn of_items(&self) -> Self {
        let mut items = self.of_branch();
        items.selector += "[]";
        items
    }

    fn of_branch(&self) -> Self {
        Self {
            depth: self.depth + 1,
            ..self.clone()
        }
    }
}

fn collect_arguments(schema: &Json, location: &Location, found: &mut Vec<Argument>) {
    if location.depth > MAX_DEPTH {
        return;
    }

    found.push(Argument {
        selector: location.selector.clone(),
        kind: guess_kind(schema, location),
    });

    // No selector can name a property with an empty name, or the items of a top-level list.
    for (name, property) in schema.get("properties").unwrap_or_default().members() {
        if !name.is_empty() {
            collect_arguments(&property, &location.of_property(&name, &property), found);
        }
    }
    if !location.selector.is_empty()
        && let Some(items) = schema.get("items")
    {
        collect_arguments(&items, &location.of_items(), found);
    }

    for keyword in ["allOf", "anyOf", "oneOf"] {
        for branch in schema.get(keyword).unwrap_or_default().items() {
            collect_arguments(&branch, &location.of_branch(), found);
        }
    }
}

fn guess_kind(schema: &Json, location: &Location) -> Option<&'static str> {
    // The type is either one name or a list of names.
    let may_be_text = schema.get("type")?.text().contains("\"string\"");
    if !may_be_text || schema.has("enum") {
        return None;
    }

    let words = words_of(&location.property);
    let words: Vec<_> = words.iter().map(String::as_str).collect();

    match words[..] {
        [.., "query" | "queries" | "statement"] if location.mentions_sql => Some("sql"),
        [.., "channel", "id"] => Some("recipient"),
        [.., "file", "name"] => Some("path"),
        // A name such as `reply_to` or `relative_to` is not a recipient.
        [_, .., "to"] | [] => None,
        [.., last] => {
            let (kind, _) = NOUNS.iter().find(|(_, nouns)| is_among(last, nouns))?;
            Some(kind)
        }
    }
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Splits snake_case, kebab-case and camelCase into lower-case words.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for character in name.chars() {
        if character.is_uppercase() && follows_lower_case {
            spaced.push(' ');
        }
        follows_lower_case = character.is_lowercase();
        spaced.extend(character.to_lowercase());
    }

    spaced
        .split(|character: char| !character.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}
