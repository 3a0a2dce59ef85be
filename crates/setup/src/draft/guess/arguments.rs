//! Finding a tool's arguments in its schema, and guessing the kind of each.

use byleave_wire::Json;

use super::words::{first_sentence, is_among, mentions, words_of};

/// How deep a schema is searched for arguments.
const MAX_DEPTH: usize = 8;

/// Each kind of argument, with the words that suggest it at the end of an argument's name.
const NOUNS: [(&str, &str); 5] = [
    (
        "path",
        "path paths filepath filename filenames file files dir directory directories folder cwd \
         outfile outdir",
    ),
    ("url", "url urls href"),
    ("sql", "sql"),
    ("shell", "command commands cmd"),
    ("recipient", "to cc bcc recipient recipients channel"),
];

/// After one of these words, `path` is a way through data and not through folders.
const OTHER_PATHS: &str = "json name api url field key property";

/// The words of an argument's name that say that the tool writes there.
const OUTPUT_NAMES: &str = "output out outfile outdir save dest destination download export";

/// The same, in an argument's description.
const OUTPUT_WORDS: &str = "save saved saving write written writing output destination";

/// A tool with one of these in its name makes a file, so a path that it is given is for that file.
const FILE_MAKERS: &str = "screenshot snapshot export download dump capture";

/// A tool that takes one of these works on files that are kept elsewhere.
const REMOTE_STORES: [&str; 7] = [
    "repo",
    "repo slug",
    "repository id",
    "repository name",
    "owner",
    "bucket",
    "bucket name",
];

/// A place in a tool's arguments.
#[derive(Clone, Default)]
pub(in crate::draft) struct Argument {
    pub(super) steps: Vec<Step>,
    /// The name of the nearest property.
    pub(super) name: String,
    /// That property's description.
    description: String,
    pub(super) schema: Json,
    /// Whether every call has it.
    pub is_required: bool,
    /// The kind that it seems to have, if any.
    pub kind: Option<&'static str>,
    /// Whether it seems to name a file that the tool writes.
    pub(super) is_output: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Step {
    Key(String),
    Items,
}

/// Every place in the tool's input schema.
pub(in crate::draft) fn arguments(tool: &Json) -> Vec<Argument> {
    let whole = Argument {
        schema: tool.get("inputSchema").unwrap_or_default(),
        is_required: true,
        ..Argument::default()
    };
    let mut found = Vec::new();
    collect(whole, MAX_DEPTH, &mut found);

    let tool_name = words_of(&tool.get_str("name").unwrap_or_default());
    let makes_a_file = mentions(&tool_name, FILE_MAKERS) && !mentions(&tool_name, "read list");
    let works_elsewhere = found.iter().any(Argument::names_a_remote_store);

    for argument in &mut found {
        argument.kind = argument.guess_kind();
        if argument.kind != Some("path") {
            continue;
        }

        let is_local = argument.is_named_as_output() || argument.says("local absolute disk");
        if works_elsewhere && !is_local {
            argument.kind = None;
        } else {
            argument.is_output =
                makes_a_file || argument.is_named_as_output() || argument.says(OUTPUT_WORDS);
        }
    }
    found
}

fn collect(argument: Argument, depth_left: usize, found: &mut Vec<Argument>) {
    let mut inner = Vec::new();
    let schema = &argument.schema;

    // No selector can name a property with an empty name, or the items of a top-level list.
    for (name, property) in schema.get("properties").unwrap_or_default().members() {
        if !name.is_empty() {
            inner.push(argument.property(&name, property));
        }
    }
    if !argument.steps.is_empty()
        && let Some(items) = schema.get("items")
    {
        let mut each = argument.with_schema(items);
        each.steps.push(Step::Items);
        inner.push(each);
    }
    for keyword in ["allOf", "anyOf", "oneOf"] {
        for branch in schema.get(keyword).unwrap_or_default().items() {
            inner.push(argument.with_schema(branch));
        }
    }

    found.push(argument);
    if let Some(depth_left) = depth_left.checked_sub(1) {
        for argument in inner {
            collect(argument, depth_left, found);
        }
    }
}

impl Argument {
    /// How a row names it, such as `files[].path`.
    pub fn selector(&self) -> String {
        let mut selector = String::new();

        for step in &self.steps {
            let Step::Key(key) = step else {
                selector.push_str("[]");
                continue;
            };
            if !selector.is_empty() {
                selector.push('.');
            }
            let escaped = key.replace('\\', "\\\\").replace('.', "\\.");
            selector.push_str(&escaped.replace('[', "\\["));
        }
        selector
    }

    /// The schema's type is either one name or a list of names.
    pub fn may_be(&self, json_type: &str) -> bool {
        let types = self.schema.get("type");
        types.is_some_and(|types| types.text().contains(json_type))
    }

    /// Whether it is an object whose keys the schema leaves open.
    pub fn is_free_form(&self) -> bool {
        self.may_be("object") && !self.schema.has("properties")
    }

    fn property(&self, name: &str, schema: Json) -> Self {
        let required = self.schema.get("required").unwrap_or_default();
        let is_listed = required
            .items()
            .any(|listed| listed.as_str().as_deref() == Some(name));

        let mut steps = self.steps.clone();
        steps.push(Step::Key(name.to_owned()));

        Self {
            steps,
            name: name.to_owned(),
            description: schema.get_str("description").unwrap_or_default().into(),
            schema,
            is_required: self.is_required && is_listed,
            ..Self::default()
        }
    }

    fn with_schema(&self, schema: Json) -> Self {
        Self {
            schema,
            ..self.clone()
        }
    }

    fn guess_kind(&self) -> Option<&'static str> {
        if !self.may_be("string") || self.schema.has("enum") {
            return None;
        }

        let words = words_of(&self.name);
        let words: Vec<_> = words.iter().map(String::as_str).collect();

        match words[..] {
            [.., "query" | "queries" | "statement"] if self.description.contains("SQL") => {
                Some("sql")
            }
            [.., "channel", "id"] => Some("recipient"),
            [.., "file", "name"] | ["save" | "write" | "export" | "output", "to" | "as"] => {
                Some("path")
            }
            ["output" | "out" | "dest" | "destination"] if self.says("file path directory") => {
                Some("path")
            }
            [.., before, "path"] if is_among(before, OTHER_PATHS) => None,
            // The `to` of a range of dates or numbers is not a recipient, and nor is `reply_to`.
            ["to"] if self.says("date time end timestamp") => None,
            [_, .., "to"] | [] => None,
            [.., last] => {
                let (kind, _) = NOUNS.iter().find(|(_, nouns)| is_among(last, nouns))?;
                Some(kind)
            }
        }
    }

    /// In `responseFilePath` the tool stores a response, as it does in `outputPath`.
    fn is_named_as_output(&self) -> bool {
        let words = words_of(&self.name);
        let is_result = words
            .first()
            .is_some_and(|first| is_among(first, "response result"));

        is_result || mentions(&words, OUTPUT_NAMES) || words == ["write", "to"]
    }

    fn names_a_remote_store(&self) -> bool {
        let name = words_of(&self.name).join(" ");
        let is_folder = self.says("path directory folder local");

        self.steps.len() == 1 && REMOTE_STORES.contains(&name.as_str()) && !is_folder
    }

    /// Whether its description begins with a sentence that has one of these words.
    fn says(&self, list: &str) -> bool {
        mentions(&first_sentence(&self.description), list)
    }
}
