//! Visits every node of a statement's syntax tree, to find its changes, tables and calls.

use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::ControlFlow;

use sqlparser::ast::{
    AccessExpr, BinaryOperator, Expr, Ident, InTarget, ObjectName, Query, Select, SetExpr,
    Statement, TableAlias, TableFactor, Visit, Visitor,
};

use super::calls::{self, AttributeCalls};
use super::table::{fold_case, identifiers};
use super::{Analysis, Dialect, Table, effects};
use crate::kinds::Message;

/// The walk never stops early.
const CONTINUE: ControlFlow<Infallible> = ControlFlow::Continue(());

/// Adds all that the statement does to the analysis. Returns the name of each common table
/// expression that it defines.
pub(super) fn statement(
    statement: &Statement,
    dialect: Dialect,
    analysis: &mut Analysis,
) -> Vec<String> {
    // The parser keeps what follows such a `SHOW` as mere words, so there is no tree to visit.
    if matches!(statement, Statement::ShowVariable { .. }) {
        return Vec::new();
    }

    let wrote_before = analysis.writes;
    let deleted_before = analysis.deletes;

    let mut walk = Walk {
        dialect,
        analysis,
        with_clauses: Vec::new(),
        cte_names: Vec::new(),
        next_relation_is_call: false,
        attribute_calls: AttributeCalls::default(),
    };
    let ControlFlow::Continue(()) = statement.visit(&mut walk);
    walk.attribute_calls.record(walk.analysis);
    let cte_names = walk.cte_names;

    if effects::only_plans_a_change(statement) {
        analysis.writes = wrote_before;
        analysis.deletes = deleted_before;
    }

    cte_names
}

struct Walk<'a> {
    dialect: Dialect,
    analysis: &'a mut Analysis,
    /// One for each query that encloses the current node, from the outermost.
    with_clauses: Vec<WithClause>,
    cte_names: Vec<String>,
    /// The parser reports a function in `FROM` a second time, as a relation.
    next_relation_is_call: bool,
    attribute_calls: AttributeCalls,
}

/// The common table expressions (CTEs) of one query. Each hides a table of the same name, but only
/// from the end of its own definition, or from its start if the clause is recursive.
#[derive(Default)]
struct WithClause {
    /// The position of each CTE, by name.
    positions: HashMap<String, usize>,
    /// The address of each CTE's body, by which the walk knows when it leaves one.
    bodies: Vec<*const Query>,
    /// How many of the bodies the walk has left.
    defined: usize,
    is_recursive: bool,
}

impl WithClause {
    fn of(query: &Query, dialect: Dialect) -> Self {
        let mut clause = Self::default();

        let Some(with) = &query.with else {
            return clause;
        };

        // SQLite lets a CTE refer to itself without the word `RECURSIVE`.
        clause.is_recursive = with.recursive || dialect == Dialect::Sqlite;

        for (position, cte) in with.cte_tables.iter().enumerate() {
            let name = fold_case(&cte.alias.name, dialect);

            clause.positions.insert(name, position);
            clause.bodies.push(&raw const *cte.query);
        }

        clause
    }

    /// Notes that the walk has left a query that is directly inside this clause's query.
    fn leave(&mut self, query: &Query) {
        if let Some(&body) = self.bodies.get(self.defined)
            && std::ptr::eq(body, query)
        {
            self.defined += 1;
        }
    }

    /// Whether the name means one of these CTEs at the current node.
    fn defines(&self, name: &str) -> bool {
        let Some(&position) = self.positions.get(name) else {
            return false;
        };

        position < self.defined || (self.is_recursive && position == self.defined)
    }
}

impl Visitor for Walk<'_> {
    type Break = Infallible;

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<Infallible> {
        effects::record(statement, self.dialect, self.analysis);
        CONTINUE
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Infallible> {
        let with_clause = WithClause::of(query, self.dialect);
        self.cte_names.extend(with_clause.positions.keys().cloned());
        self.with_clauses.push(with_clause);

        // `FOR UPDATE` and its like block other sessions.
        if !query.locks.is_empty() {
            self.analysis.writes = true;
        }

        self.add_table_operands(&query.body);
        CONTINUE
    }

    fn post_visit_query(&mut self, query: &Query) -> ControlFlow<Infallible> {
        self.with_clauses.pop();

        if let Some(enclosing) = self.with_clauses.last_mut() {
            enclosing.leave(query);
        }

        CONTINUE
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Infallible> {
        if let Some(into) = &select.into {
            for target in &into.targets {
                self.add_into_target(target);
            }
        }

        CONTINUE
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<Infallible> {
        match factor {
            TableFactor::Table {
                name,
                alias,
                args: Some(_),
                ..
            } => {
                self.next_relation_is_call = true;
                self.add_call_in_from(name, alias.as_ref());
            }
            TableFactor::Function { name, alias, .. } => {
                self.add_call_in_from(name, alias.as_ref());
            }
            TableFactor::UNNEST { alias, .. } => {
                let name = ObjectName::from(vec![Ident::new("unnest")]);
                self.add_call_in_from(&name, alias.as_ref());
            }
            _ => {}
        }

        CONTINUE
    }

    fn pre_visit_relation(&mut self, relation: &ObjectName) -> ControlFlow<Infallible> {
        if self.next_relation_is_call {
            self.next_relation_is_call = false;
            return CONTINUE;
        }

        let table = Table::named(identifiers(relation), self.dialect);

        if let [name] = table.parts()
            && self.is_not_a_table(name)
        {
            return CONTINUE;
        }

        // In SQLite, `FROM pragma_optimize` runs that pragma.
        if self.dialect == Dialect::Sqlite
            && let Some(name) = table.parts().last()
            && name.starts_with("pragma_")
        {
            self.add_call(identifiers(relation));
        }

        self.analysis.tables.push(table);
        CONTINUE
    }

    /// PostgreSQL reads `SELECT a and FROM t` as a column labelled `and`. The parser reads it as
    /// `a AND "from"`, and so would miss the table.
    fn pre_visit_ident(&mut self, name: &Ident) -> ControlFlow<Infallible> {
        let is_clause_keyword =
            name.value.eq_ignore_ascii_case("from") || name.value.eq_ignore_ascii_case("into");

        if is_clause_keyword && name.quote_style.is_none() {
            let why = Message::new()
                .quote(&name.value)
                .say(" stands where a name or a value should");
            self.analysis.cannot_tell(why);
        }

        CONTINUE
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<Infallible> {
        let is_postgresql = self.dialect == Dialect::PostgreSql;

        match expression {
            Expr::Function(function) => self.add_call(identifiers(&function.name)),
            // SQLite's `x IN f(1)`.
            Expr::In {
                target:
                    InTarget::Table {
                        name,
                        args: Some(_),
                    },
                ..
            } => self.add_call(identifiers(name)),
            Expr::BinaryOp {
                op: BinaryOperator::PGCustomBinaryOperator(name),
                ..
            } => self.add_named_operator(name),
            // MySQL's `@a := 1`. The variable outlasts the call, and a later change could use it.
            Expr::BinaryOp {
                op: BinaryOperator::Assignment,
                ..
            } if self.dialect == Dialect::MySql => {
                self.analysis
                    .cannot_tell("`:=` sets a variable of the session");
            }
            Expr::CompoundFieldAccess { root, access_chain } if is_postgresql => {
                self.add_field_accesses(root, access_chain);
            }
            Expr::CompoundIdentifier(parts) if is_postgresql => {
                if let [.., alias, field] = parts.as_slice() {
                    self.attribute_calls.add_reference(alias, field);
                }
            }
            _ => {}
        }

        CONTINUE
    }
}

impl Walk<'_> {
    /// Records the table in `… UNION TABLE notes`, which the parser does not report as a relation.
    fn add_table_operands(&mut self, body: &SetExpr) {
        let mut operands = vec![body];

        while let Some(operand) = operands.pop() {
            match operand {
                SetExpr::SetOperation { left, right, .. } => {
                    operands.push(left);
                    operands.push(right);
                }
                SetExpr::Table(table) => {
                    self.add_table(table.schema_name.iter().chain(&table.table_name));
                }
                _ => {}
            }
        }
    }

    /// Records the target of `SELECT … INTO`.
    fn add_into_target(&mut self, target: &Expr) {
        self.analysis.writes = true;

        match target {
            Expr::Identifier(name) if self.dialect == Dialect::PostgreSql => self.add_table([name]),
            Expr::CompoundIdentifier(parts) => self.add_table(parts),
            _ => self
                .analysis
                .cannot_tell("`INTO` writes to a file or a variable"),
        }
    }

    /// Records PostgreSQL's `OPERATOR(schema.+)`, which calls a function of that schema.
    fn add_named_operator(&mut self, name: &[String]) {
        if let [schema, _, ..] = name
            && schema != "pg_catalog"
        {
            let why = Message::new()
                .say("the operator ")
                .quote(&name.join("."))
                .say(" is not known to be harmless");
            self.analysis.cannot_tell(why);
        }
    }

    /// PostgreSQL reads `(x).f` as `f(x)` when `x` has no field of that name.
    fn add_field_accesses(&mut self, root: &Expr, accesses: &[AccessExpr]) {
        for (position, access) in accesses.iter().enumerate() {
            let AccessExpr::Dot(Expr::Identifier(field)) = access else {
                continue;
            };

            if position == 0
                && let Expr::Identifier(alias) = root
            {
                self.attribute_calls.add_reference(alias, field);
            } else if !calls::is_builtin_column(&field.value) {
                self.add_call([field]);
            }
        }
    }

    fn add_call_in_from(&mut self, name: &ObjectName, alias: Option<&TableAlias>) {
        self.add_call(identifiers(name));

        if let Some(function) = identifiers(name).last() {
            self.attribute_calls
                .add_function(function, alias, self.dialect);
        }
    }

    fn add_call<'a>(&mut self, name: impl IntoIterator<Item = &'a Ident>) {
        calls::record(name, self.dialect, self.analysis);
    }

    fn add_table<'a>(&mut self, name: impl IntoIterator<Item = &'a Ident>) {
        self.analysis.tables.push(Table::named(name, self.dialect));
    }

    /// Whether a name in `FROM` means a CTE, or MySQL's placeholder `DUAL`.
    fn is_not_a_table(&self, name: &str) -> bool {
        if self.dialect == Dialect::MySql && name.eq_ignore_ascii_case("dual") {
            return true;
        }

        self.with_clauses.iter().any(|clause| clause.defines(name))
    }
}
