//! Tells whether a query or an entry of `FROM` is wide: whether it may yield columns of a real
//! table that the statement does not name.

use std::collections::{BTreeSet, HashSet};

use sqlparser::ast::{Cte, Select, SelectItem, SetExpr, TableFactor, TableWithJoins};

use crate::kinds::sql::table::{fold_case, identifiers};
use crate::kinds::sql::{Dialect, Table};

/// What is known of one statement's common table expressions (CTEs).
///
/// Scopes are not followed here, so a CTE's name is trusted only if it has one meaning in the whole
/// statement.
pub(super) struct Widths {
    dialect: Dialect,
    cte_names: HashSet<String>,
    /// The names that are defined twice, or that also mean a real table.
    ambiguous_names: HashSet<String>,
    /// The unambiguous CTEs that have been found not to be wide.
    narrow_ctes: HashSet<String>,
}

impl Widths {
    /// Takes the name of each CTE that the statement defines, and the real tables that it uses.
    pub fn new(dialect: Dialect, cte_names: Vec<String>, tables: &BTreeSet<Table>) -> Self {
        let mut widths = Self {
            dialect,
            cte_names: HashSet::new(),
            ambiguous_names: tables.iter().map(ToString::to_string).collect(),
            narrow_ctes: HashSet::new(),
        };

        for name in cte_names {
            if !widths.cte_names.insert(name.clone()) {
                widths.ambiguous_names.insert(name);
            }
        }

        widths
    }

    /// Examines a CTE. Until then, its name counts as wide.
    pub fn add_cte(&mut self, cte: &Cte) {
        let name = fold_case(&cte.alias.name, self.dialect);

        if !self.ambiguous_names.contains(&name) && !self.is_wide(&cte.query.body) {
            self.narrow_ctes.insert(name);
        }
    }

    /// Whether a CTE has this name anywhere in the statement.
    pub fn may_be_cte(&self, table: &Table) -> bool {
        self.cte_names.contains(&table.to_string())
    }

    /// Whether a query with this body is wide.
    pub fn is_wide(&self, body: &SetExpr) -> bool {
        let mut operands = vec![body];

        while let Some(operand) = operands.pop() {
            match operand {
                SetExpr::SetOperation { left, right, .. } => {
                    operands.push(left);
                    operands.push(right);
                }
                SetExpr::Query(query) => operands.push(&query.body),
                SetExpr::Select(select) if !self.is_wide_select(select) => {}
                SetExpr::Values(_) => {}
                _ => return true,
            }
        }

        false
    }

    /// Whether one `SELECT` is wide.
    pub fn is_wide_select(&self, select: &Select) -> bool {
        let mut has_wildcard = false;

        for item in &select.projection {
            match item {
                // This may refer to a table of an enclosing query.
                SelectItem::QualifiedWildcard(..) => return true,
                SelectItem::Wildcard(_) => has_wildcard = true,
                _ => {}
            }
        }

        has_wildcard && select.from.iter().any(|entry| self.is_wide_join(entry))
    }

    fn is_wide_join(&self, entry: &TableWithJoins) -> bool {
        let mut joined = entry.joins.iter().map(|join| &join.relation);

        self.is_wide_factor(&entry.relation) || joined.any(|factor| self.is_wide_factor(factor))
    }

    /// Whether an entry of `FROM` is wide.
    pub fn is_wide_factor(&self, factor: &TableFactor) -> bool {
        match factor {
            TableFactor::Table {
                name, args: None, ..
            } => match Table::named(identifiers(name), self.dialect).parts() {
                [name] => !self.narrow_ctes.contains(name),
                _ => true,
            },
            TableFactor::Derived { subquery, .. } => self.is_wide(&subquery.body),
            TableFactor::NestedJoin {
                table_with_joins, ..
            } => self.is_wide_join(table_with_joins),
            // A function yields only what it is given, and its arguments are checked themselves.
            // SQLite's full-text tables are called like functions, and do have columns.
            TableFactor::Table { .. } => self.dialect == Dialect::Sqlite,
            TableFactor::Function { .. } | TableFactor::UNNEST { .. } => false,
            _ => true,
        }
    }
}
