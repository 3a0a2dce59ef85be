//! Writing the mode, `reach` and allow rules into a map, and keeping the rest as it was typed.

use std::path::Path;

use byleave_policy::{BUILTIN, PROJECT, Work};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike};

use crate::clients::ConfigError;
use crate::error::{Result, SetupError};

const BYTE_ORDER_MARK: &str = "\u{feff}";

const BUILTIN_COMMENT: &str = "\n# The clients' own shell, file and web tools. \
                               `work` is \"contained\", \"client\" or \"ask\".\n";

/// What is to be added to the user's map.
#[derive(Clone, Default)]
pub struct WorkChange {
    pub work: Option<Work>,
    pub reach: Vec<String>,
    pub allow: Vec<String>,
}

impl WorkChange {
    /// Those of the rules that the map does not allow in these very words, each once.
    pub fn lacking(map_text: &str, rules: Vec<String>) -> Vec<String> {
        let mut lacking = Vec::new();

        let document = parse(map_text).unwrap_or_default();
        let allowed = document
            .get("permissions")
            .and_then(|table| table.get("allow"));
        let allowed = allowed.and_then(Item::as_array);

        for rule in rules {
            if !allowed.is_some_and(|list| has(list, &rule)) && !lacking.contains(&rule) {
                lacking.push(rule);
            }
        }
        lacking
    }

    /// The map's text with this change. `path` is for the error.
    pub fn apply_to(&self, text: &str, path: &Path) -> Result<String> {
        if self.work.is_none() && self.allow.is_empty() {
            return Ok(text.to_owned());
        }

        let mut changed = self.edit(text).map_err(|cause| SetupError::Edit {
            path: path.to_owned(),
            cause,
        })?;

        // The parser keeps neither of these.
        if text.contains("\r\n") {
            changed = changed.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        if text.starts_with(BYTE_ORDER_MARK) {
            changed.insert_str(0, BYTE_ORDER_MARK);
        }
        Ok(changed)
    }

    fn edit(&self, text: &str) -> std::result::Result<String, ConfigError> {
        let mut document = parse(text)?;

        if !self.allow.is_empty() {
            let permissions = table_in(document.as_table_mut(), "permissions", Table::new())?;
            append(permissions, "allow", &self.allow)?;
        }

        if let Some(work) = self.work {
            let builtin = builtin_table(&mut document)?;
            set_work(builtin, work);

            let mut dotted = Table::new();
            dotted.set_dotted(true);
            let paths = toml_edit::value(Array::from_iter([PROJECT]));
            table_in(builtin, "scope", dotted)?
                .entry("paths")
                .or_insert(paths);

            if !self.reach.is_empty() {
                append(builtin, "reach", &self.reach)?;
            }
        }

        Ok(document.to_string())
    }
}

fn parse(text: &str) -> std::result::Result<DocumentMut, ConfigError> {
    let parsed = text.trim_start_matches(BYTE_ORDER_MARK).parse();

    parsed.map_err(|error: toml_edit::TomlError| ConfigError::Syntax(error.message().to_owned()))
}

fn builtin_table(
    document: &mut DocumentMut,
) -> std::result::Result<&mut dyn TableLike, ConfigError> {
    let mut without_header = Table::new();
    without_header.set_implicit(true);
    let servers = table_in(document.as_table_mut(), "servers", without_header)?;

    let mut commented = Table::new();
    commented.decor_mut().set_prefix(BUILTIN_COMMENT);
    table_in(servers, BUILTIN, commented)
}

/// A comment after the old value stays.
fn set_work(builtin: &mut dyn TableLike, work: Work) {
    let mut value = toml_edit::Value::from(work.to_string());

    let item = builtin.entry("work").or_insert(Item::None);
    if let Some(old) = item.as_value() {
        *value.decor_mut() = old.decor().clone();
    }
    *item = Item::Value(value);
}

/// The table under this key, which becomes `new` if there is none.
fn table_in<'a>(
    parent: &'a mut dyn TableLike,
    key: &str,
    new: Table,
) -> std::result::Result<&'a mut dyn TableLike, ConfigError> {
    // `insert` turns a table into an inline one where it must, and `entry` does not.
    if !parent.contains_key(key) {
        parent.insert(key, Item::Table(new));
    }

    let table = parent.get_mut(key).and_then(Item::as_table_like_mut);
    table.ok_or_else(|| ConfigError::NotATable(key.to_owned()))
}

/// Adds to a list the strings that it lacks, each on a line of its own.
fn append(
    table: &mut dyn TableLike,
    key: &str,
    strings: &[String],
) -> std::result::Result<(), ConfigError> {
    let mut new = Array::new();
    new.set_trailing_comma(true);
    new.set_trailing("\n");

    let item = table.entry(key).or_insert(toml_edit::value(new));
    let Some(list) = item.as_array_mut() else {
        return Err(ConfigError::Syntax(format!("`{key}` is not a list")));
    };

    for string in strings {
        if !has(list, string) {
            list.push_formatted(toml_edit::Value::from(string).decorated("\n  ", ""));
        }
    }
    Ok(())
}

fn has(list: &Array, string: &str) -> bool {
    list.iter().any(|item| item.as_str() == Some(string))
}
