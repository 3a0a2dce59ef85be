//! Finds clauses that refer to a column by its number, and so need not name it.

use sqlparser::ast::{Distinct, Expr, GroupByExpr, OrderByKind, Query, Select};

/// Whether the query has an `ORDER BY 3`, which can sort by a column without naming it.
pub(super) fn sorts_by_position(query: &Query) -> bool {
    match query.order_by.as_ref().map(|order_by| &order_by.kind) {
        None => false,
        Some(OrderByKind::Expressions(keys)) => keys.iter().any(|key| is_position(&key.expr)),
        Some(OrderByKind::All(_)) => true,
    }
}

/// Whether the select has a `GROUP BY 3` or a `DISTINCT ON (3)`.
pub(super) fn groups_by_position(select: &Select) -> bool {
    if let Some(Distinct::On(keys)) = &select.distinct
        && keys.iter().any(is_position)
    {
        return true;
    }

    match &select.group_by {
        GroupByExpr::Expressions(keys, _) => keys.iter().any(is_position),
        GroupByExpr::All(_) => true,
    }
}

fn is_position(key: &Expr) -> bool {
    match key {
        Expr::Value(_) => true,
        Expr::Nested(inner)
        | Expr::UnaryOp { expr: inner, .. }
        | Expr::Collate { expr: inner, .. } => is_position(inner),
        _ => false,
    }
}
