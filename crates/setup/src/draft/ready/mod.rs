//! The ready maps of well-known servers. Each file holds a server's keys and rows, and a `[draft]`
//! table that says how to recognise it.

mod files;
mod invocation;
mod recipe;
mod runners;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use byleave_wire::Catalog;
use serde::Deserialize;
use toml_edit::{DocumentMut, Table};

pub(super) use self::invocation::{Invocation, Target};
pub(super) use self::recipe::{DataFile, Recipe};

/// Each ready map's recipe, with the text of its file. A test checks that every file parses.
static RECIPES: LazyLock<Vec<(Recipe, &str)>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        draft: Recipe,
    }

    let mut recipes = Vec::new();
    for text in files::TEXTS {
        if let Ok(file) = toml::from_str::<File>(text) {
            recipes.push((file.draft, *text));
        }
    }
    recipes
});

static EMPTY_RECIPE: LazyLock<Recipe> = LazyLock::new(Recipe::default);

/// The map of one well-known server.
pub(super) struct ReadyMap {
    /// The keys of the server's table, apart from its rows.
    pub keys: Table,
    pub rows: Table,
    pub recipe: &'static Recipe,
}

impl ReadyMap {
    /// Finds the server's ready map by what is launched, since any server can borrow another's tool
    /// names.
    pub(super) fn recognise(invocation: &Invocation, catalog: &Catalog) -> Option<Self> {
        let mut recipes = RECIPES.iter();
        let (recipe, text) = recipes.find(|(recipe, _)| recipe.describes(invocation))?;
        let map = Self::parse(recipe, text)?;

        // A registry gives a name to one owner, but anyone can call a program anything.
        let is_only_a_name = matches!(
            invocation.target,
            Target::Program(_) | Target::PythonModule(_)
        );
        if is_only_a_name && !map.knows_a_tool_of(catalog) {
            return None;
        }
        Some(map)
    }

    /// What an unknown server is drafted from.
    pub(super) fn empty() -> Self {
        Self {
            keys: Table::new(),
            rows: Table::new(),
            recipe: &EMPTY_RECIPE,
        }
    }

    fn knows_a_tool_of(&self, catalog: &Catalog) -> bool {
        let mut names = catalog.tools.iter().filter_map(|tool| tool.get_str("name"));
        names.any(|name| self.rows.contains_key(&name))
    }

    /// The keys and rows come from the parser that keeps their comments.
    fn parse(recipe: &'static Recipe, text: &str) -> Option<Self> {
        let mut keys = text.parse::<DocumentMut>().ok()?.into_table();
        keys.remove("draft");
        let rows = keys.remove("tools")?.into_table().ok()?;

        Some(Self { keys, rows, recipe })
    }
}
