//! Adds an offer to the text of the remembered file, and keeps all that a person has typed there.

use toml_edit::{Array, DocumentMut, Item, Table, TableLike, Value};

use super::Offer;
use crate::map::source::without_mark;

/// What a new file starts with.
const INTRODUCTION: &str = "\
# Answers that last, from `byleave approve --always`. Each holds only in its project.
# Delete a line to take it back, at once. A line that you add waits for `byleave apply`.
";

/// Why an offer cannot be added to a text.
#[derive(Debug, thiserror::Error)]
pub enum UnwritableOffer {
    #[error("it is not TOML: {0}")]
    NotToml(String),
    #[error("`{0}` in it has the wrong type")]
    WrongType(&'static str),
    #[error("the project's path is not UTF-8")]
    ProjectNotUtf8,
}

impl Offer {
    /// The text with each rule that it lacks, on a line of its own in the project's table.
    pub fn added_to(&self, text: &str) -> Result<String, UnwritableOffer> {
        let mut document: DocumentMut =
            without_mark(text)
                .parse()
                .map_err(|error: toml_edit::TomlError| {
                    UnwritableOffer::NotToml(error.message().into())
                })?;

        let name = self.project.to_str();
        let name = name.ok_or(UnwritableOffer::ProjectNotUtf8)?;
        let projects = table_in(document.as_table_mut(), "projects")?;
        let project = table_in(projects, name)?;

        for (list, rule) in self.rules() {
            let item = project.entry(list).or_insert(Item::from(Array::new()));
            let array = item.as_array_mut();
            append(array.ok_or(UnwritableOffer::WrongType(list))?, rule);
        }

        if text.trim().is_empty() {
            return Ok(format!("{INTRODUCTION}\n{document}"));
        }
        Ok(document.to_string())
    }
}

/// The table under a key, which is made if there is none.
fn table_in<'a>(
    parent: &'a mut dyn TableLike,
    key: &str,
) -> Result<&'a mut dyn TableLike, UnwritableOffer> {
    let mut new_table = Table::new();
    new_table.set_implicit(true);

    let item = parent.entry(key).or_insert(Item::Table(new_table));
    item.as_table_like_mut()
        .ok_or(UnwritableOffer::WrongType("projects"))
}

/// Every entry ends in a comma and has its own line, so that deleting any line leaves valid TOML.
fn append(array: &mut Array, rule: &str) {
    if array.iter().any(|entry| entry.as_str() == Some(rule)) {
        return;
    }

    // A comment after the last entry stays with that entry.
    let before_bracket = array.trailing().as_str().unwrap_or("").trim_end();
    let value = Value::from(rule).decorated(format!("{before_bracket}\n    "), "");

    array.push_formatted(value);
    array.set_trailing_comma(true);
    array.set_trailing("\n");
}
