//! The result of `NotebookEdit`.

use byleave_wire::Json;
use serde_json::{Value, json};

use super::text::Outcome;
use crate::expected::{Expected, Likeness};

pub fn result(before: &Outcome, arguments: &Json) -> Expected {
    let notebooks = before
        .texts
        .iter()
        .filter_map(|text| edited(text, arguments));
    let digests =
        notebooks.filter_map(|notebook| Likeness::Notebook.digest(notebook.to_string().as_bytes()));

    Expected::File(digests.map(|digest| (Likeness::Notebook, digest)).collect())
}

fn edited(text: &str, arguments: &Json) -> Option<Value> {
    let mut notebook: Value = serde_json::from_str(text).ok()?;
    let cells = notebook.get_mut("cells")?.as_array_mut()?;

    let source = arguments.get_str("new_source").unwrap_or_default();
    let cell_type = arguments.get_str("cell_type");
    let position = match arguments.get_str("cell_id") {
        Some(id) => Some(position_of(cells, &id)?),
        None => None,
    };

    match arguments.get_str("edit_mode").as_deref() {
        Some("delete") => drop(cells.remove(position?)),
        Some("insert") => {
            let cell =
                json!({ "cell_type": cell_type.as_deref().unwrap_or("code"), "source": source });
            cells.insert(position.map_or(0, |position| position + 1), cell);
        }
        _ => {
            let cell = cells[position?].as_object_mut()?;
            cell.insert("source".to_owned(), json!(source));
            cell.remove("outputs");
            cell.remove("execution_count");
            if let Some(cell_type) = cell_type {
                cell.insert("cell_type".to_owned(), json!(cell_type));
            }
        }
    }
    Some(notebook)
}

/// A cell is named by its id, or as `cell-N` by its position.
fn position_of(cells: &[Value], id: &str) -> Option<usize> {
    let by_id = cells.iter().position(|cell| cell["id"] == id);
    let position = by_id.or_else(|| id.strip_prefix("cell-")?.parse().ok())?;
    (position < cells.len()).then_some(position)
}
