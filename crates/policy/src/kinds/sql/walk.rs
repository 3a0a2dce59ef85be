//! Collects effects, tables and functions from a statement's tree.

use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::ControlFlow;

use sqlparser::ast::{
    AccessExpr, AlterTableOperation, BinaryOperator, CopySource, CreateTableLikeKind, Expr,
    FromTable, Ident, InTarget, MergeAction, ObjectName, ObjectType, Query, RenameTableNameKind,
    Select, SetExpr, ShowCreateObject, Statement, TableAlias, TableFactor, TableObject, Visit,
    Visitor,
};

use super::functions::{self, Behaviour, Pragma};
use super::table::fold;
use super::{Analysis, Dialect, Table};
use crate::kinds::excerpt;

pub fn statement(statement: &Statement, dialect: Dialect, analysis: &mut Analysis) {
    // The parser keeps what follows such a `SHOW` as mere words.
    if matches!(statement, Statement::ShowVariable { .. }) {
        return;
    }
    let before = (analysis.writes, analysis.deletes);
    let mut walk = Walk {
        dialect,
        analysis,
        scopes: Vec::new(),
        relation_is_call: false,
        calls: HashMap::new(),
        fields: Vec::new(),
    };
    let ControlFlow::Continue(()) = statement.visit(&mut walk);
    walk.fields_of_calls();
    if only_plans(statement) {
        (analysis.writes, analysis.deletes) = before;
    }
}

/// `EXPLAIN` without `ANALYZE` runs nothing.
fn only_plans(statement: &Statement) -> bool {
    let Statement::Explain {
        analyze: false,
        options,
        statement,
        ..
    } = statement
    else {
        return false;
    };
    let analyses = options
        .iter()
        .flatten()
        .any(|option| option.name.value.to_ascii_lowercase().starts_with("analy"));
    !analyses
        && matches!(
            **statement,
            Statement::Insert(_) | Statement::Update(_) | Statement::Delete(_)
        )
}

struct Walk<'a> {
    dialect: Dialect,
    analysis: &'a mut Analysis,
    scopes: Vec<Scope>,
    /// The parser reports a function in `FROM` as a relation too.
    relation_is_call: bool,
    /// By alias, the columns that every function in `FROM` with that alias is sure to have.
    calls: HashMap<String, Vec<String>>,
    /// Every `alias.name`.
    fields: Vec<(String, String)>,
}

/// The `WITH` queries of one query. Each hides a table of its name only from where it is defined on.
struct Scope {
    positions: HashMap<String, usize>,
    bodies: Vec<*const Query>,
    defined: usize,
    recursive: bool,
}

impl Visitor for Walk<'_> {
    type Break = Infallible;

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<Infallible> {
        self.effects(statement);
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Infallible> {
        let tables = || query.with.iter().flat_map(|with| &with.cte_tables);
        self.scopes.push(Scope {
            positions: tables()
                .map(|table| fold(&table.alias.name, self.dialect))
                .zip(0..)
                .collect(),
            bodies: tables().map(|table| &raw const *table.query).collect(),
            defined: 0,
            recursive: self.dialect == Dialect::Sqlite
                || query.with.as_ref().is_some_and(|with| with.recursive),
        });
        self.analysis.writes |= !query.locks.is_empty();
        let mut operands = vec![&*query.body];
        while let Some(operand) = operands.pop() {
            match operand {
                SetExpr::SetOperation { left, right, .. } => operands.extend([&**left, &**right]),
                SetExpr::Table(table) => {
                    self.table(table.schema_name.iter().chain(&table.table_name))
                }
                _ => {}
            }
        }
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &Query) -> ControlFlow<Infallible> {
        self.scopes.pop();
        if let Some(scope) = self.scopes.last_mut()
            && scope.bodies.get(scope.defined) == Some(&(&raw const *query))
        {
            scope.defined += 1;
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Infallible> {
        for target in select.into.iter().flat_map(|into| &into.targets) {
            self.analysis.writes = true;
            match target {
                Expr::Identifier(name) if self.dialect == Dialect::PostgreSql => self.table([name]),
                Expr::CompoundIdentifier(parts) => self.table(parts),
                _ => self
                    .analysis
                    .doubt("`INTO` writes to a file or a variable".into()),
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<Infallible> {
        match factor {
            TableFactor::Table {
                name,
                alias,
                args: Some(_),
                ..
            } => {
                self.relation_is_call = true;
                self.call_in_from(name, alias.as_ref());
            }
            TableFactor::Function { name, alias, .. } => self.call_in_from(name, alias.as_ref()),
            TableFactor::UNNEST { alias, .. } => {
                self.call_in_from(&vec![Ident::new("unnest")].into(), alias.as_ref())
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_relation(&mut self, relation: &ObjectName) -> ControlFlow<Infallible> {
        let table = Table::named(parts(relation), self.dialect);
        let name = table.parts().last().map_or("", String::as_str);
        if std::mem::take(&mut self.relation_is_call)
            || (table.parts().len() == 1 && self.names_no_table(name))
        {
            return ControlFlow::Continue(());
        }
        if self.dialect == Dialect::Sqlite && name.starts_with("pragma_") {
            self.call(parts(relation));
        }
        self.analysis.tables.push(table);
        ControlFlow::Continue(())
    }

    /// PostgreSQL reads `SELECT a and FROM t` as a column labelled `and`, and the parser as `a AND "from"`.
    fn pre_visit_ident(&mut self, name: &Ident) -> ControlFlow<Infallible> {
        if name.quote_style.is_none()
            && ["from", "into"]
                .iter()
                .any(|it| name.value.eq_ignore_ascii_case(it))
        {
            self.analysis.doubt(format!(
                "{} stands where a name or a value should",
                excerpt(&name.value)
            ));
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<Infallible> {
        match expression {
            Expr::Function(function) => self.call(parts(&function.name)),
            Expr::In {
                target:
                    InTarget::Table {
                        name,
                        args: Some(_),
                    },
                ..
            } => self.call(parts(name)),
            Expr::BinaryOp {
                op: BinaryOperator::PGCustomBinaryOperator(name),
                ..
            } if name.len() > 1 && name.first().is_some_and(|schema| schema != "pg_catalog") => {
                self.analysis.doubt(format!(
                    "the operator {} is not known to be harmless",
                    excerpt(&name.join("."))
                ));
            }
            // PostgreSQL reads `(x).f` as `f(x)` when `x` has no field of that name.
            Expr::CompoundFieldAccess { root, access_chain }
                if self.dialect == Dialect::PostgreSql =>
            {
                for (position, access) in access_chain.iter().enumerate() {
                    match (&**root, access) {
                        (Expr::Identifier(alias), AccessExpr::Dot(Expr::Identifier(field)))
                            if position == 0 =>
                        {
                            self.field(alias, field);
                        }
                        (_, AccessExpr::Dot(Expr::Identifier(field)))
                            if !is_usual_field(&field.value) =>
                        {
                            self.call([field]);
                        }
                        _ => {}
                    }
                }
            }
            Expr::CompoundIdentifier(parts) if self.dialect == Dialect::PostgreSql => {
                if let [.., alias, field] = parts.as_slice() {
                    self.field(alias, field);
                }
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

impl Walk<'_> {
    /// Tables that are changed are named here, since a `WITH` query never stands in for one.
    fn effects(&mut self, statement: &Statement) {
        match statement {
            Statement::Query(_)
            | Statement::Explain { .. }
            | Statement::ExplainTable { .. }
            | Statement::ShowCharset(_)
            | Statement::ShowCollation { .. }
            | Statement::ShowColumns { .. }
            | Statement::ShowDatabases { .. }
            | Statement::ShowSchemas { .. }
            | Statement::ShowStatus { .. }
            | Statement::ShowTables { .. }
            | Statement::ShowVariables { .. }
            | Statement::ShowViews { .. } => return,
            Statement::ShowCreate {
                obj_type: ShowCreateObject::Table | ShowCreateObject::View,
                obj_name,
            } => {
                return self.table(parts(obj_name));
            }
            Statement::Insert(insert) => {
                if let TableObject::TableName(name) = &insert.table {
                    self.table(parts(name));
                }
            }
            Statement::Update(update) => self.target(&update.table.relation),
            Statement::Delete(delete) => {
                let (FromTable::WithFromKeyword(tables) | FromTable::WithoutKeyword(tables)) =
                    &delete.from;
                tables.iter().for_each(|table| self.target(&table.relation));
                self.analysis.deletes = true;
            }
            Statement::Merge(merge) => {
                self.target(&merge.table);
                self.analysis.deletes |= merge
                    .clauses
                    .iter()
                    .any(|it| matches!(it.action, MergeAction::Delete { .. }));
            }
            Statement::Truncate(truncate) => {
                truncate
                    .table_names
                    .iter()
                    .for_each(|table| self.table(parts(&table.name)));
                self.analysis.deletes = true;
            }
            Statement::Drop {
                object_type: ObjectType::Table | ObjectType::View,
                names,
                ..
            } => {
                names.iter().for_each(|name| self.table(parts(name)));
                self.analysis.deletes = true;
            }
            Statement::CreateTable(create) => {
                let like = create.like.iter().map(|like| match like {
                    CreateTableLikeKind::Parenthesized(like) | CreateTableLikeKind::Plain(like) => {
                        &like.name
                    }
                });
                like.chain(create.inherits.iter().flatten())
                    .for_each(|name| self.table(parts(name)));
                self.analysis.deletes |= create.or_replace;
            }
            Statement::CreateView(create) => self.table(parts(&create.name)),
            Statement::AlterTable(alter) => alter
                .operations
                .iter()
                .for_each(|operation| self.alteration(operation)),
            Statement::CreateIndex(_)
            | Statement::StartTransaction { .. }
            | Statement::Commit { .. }
            | Statement::Rollback { .. }
            | Statement::Savepoint { .. }
            | Statement::ReleaseSavepoint { .. } => {}
            other => {
                if let Statement::Copy {
                    source: CopySource::Table { table_name, .. },
                    ..
                } = other
                {
                    self.table(parts(table_name));
                }
                let text = other.to_string();
                self.analysis.deletes |= text.starts_with("DROP");
                self.analysis.doubt(format!(
                    "{} does more than read or change rows",
                    excerpt(&text)
                ));
            }
        }
        self.analysis.writes = true;
    }

    fn alteration(&mut self, operation: &AlterTableOperation) {
        use AlterTableOperation::{
            AddColumn, AddConstraint, AlterColumn, ChangeColumn, ModifyColumn, RenameColumn,
        };
        match operation {
            AddColumn { .. } | AddConstraint { .. } | AlterColumn { .. } => {}
            ChangeColumn { .. } | ModifyColumn { .. } | RenameColumn { .. } => {}
            AlterTableOperation::RenameTable { table_name } => {
                let (RenameTableNameKind::As(name) | RenameTableNameKind::To(name)) = table_name;
                self.table(parts(name));
            }
            other => match other.to_string() {
                text if text.starts_with("DROP") => self.analysis.deletes = true,
                text => self
                    .analysis
                    .doubt(format!("{} does more than change columns", excerpt(&text))),
            },
        }
    }

    fn target(&mut self, factor: &TableFactor) {
        if let TableFactor::Table { name, .. } = factor {
            self.table(parts(name));
        }
    }

    fn table<'a>(&mut self, parts: impl IntoIterator<Item = &'a Ident>) {
        self.analysis.tables.push(Table::named(parts, self.dialect));
    }

    fn names_no_table(&self, name: &str) -> bool {
        let defines = |scope: &Scope| {
            scope
                .positions
                .get(name)
                .is_some_and(|&position| position < scope.defined + usize::from(scope.recursive))
        };
        self.scopes.iter().any(defines)
            || (self.dialect == Dialect::MySql && name.eq_ignore_ascii_case("dual"))
    }

    fn call_in_from(&mut self, name: &ObjectName, alias: Option<&TableAlias>) {
        self.call(parts(name));
        let Some(function) = parts(name).last().map(|name| fold(name, self.dialect)) else {
            return;
        };
        let label = alias.map_or_else(|| function.clone(), |alias| fold(&alias.name, self.dialect));
        let listed = alias.iter().flat_map(|alias| &alias.columns);
        let mut columns: Vec<String> = listed
            .map(|column| fold(&column.name, self.dialect))
            .collect();
        // A function's one column takes the alias as its name, but the JSON functions name their own.
        if columns.is_empty() && !function.starts_with("json") {
            columns.push(label.clone());
        }
        self.calls
            .entry(label)
            .and_modify(|known| known.retain(|it| columns.contains(it)))
            .or_insert(columns);
    }

    fn field(&mut self, alias: &Ident, field: &Ident) {
        self.fields
            .push((fold(alias, self.dialect), fold(field, self.dialect)));
    }

    /// After `FROM unnest(…) x`, PostgreSQL reads `x.f` as `f(x)` too.
    fn fields_of_calls(&mut self) {
        for (alias, field) in std::mem::take(&mut self.fields) {
            let is_call = self
                .calls
                .get(&alias)
                .is_some_and(|columns| !columns.contains(&field));
            if is_call && !is_usual_field(&field) {
                self.call([&Ident::with_quote('"', field)]);
            }
        }
    }

    fn call<'a>(&mut self, parts: impl IntoIterator<Item = &'a Ident>) {
        let function = Table::named(parts, self.dialect);
        let behaviour = match function.parts() {
            [name] => self.behaviour(name),
            [schema, name] if schema == "pg_catalog" && self.dialect == Dialect::PostgreSql => {
                self.behaviour(name)
            }
            _ => Behaviour::Unknown,
        };
        self.analysis.writes |= matches!(behaviour, Behaviour::Writes | Behaviour::Escapes);
        if matches!(behaviour, Behaviour::Unknown | Behaviour::Escapes) {
            self.analysis.doubt(format!(
                "the function {} is not known to be harmless",
                excerpt(&function.to_string())
            ));
        }
    }

    fn behaviour(&self, name: &str) -> Behaviour {
        match (
            self.dialect,
            name.strip_prefix("pragma_").map(functions::pragma),
        ) {
            (Dialect::Sqlite, Some(Pragma::Other)) => Behaviour::Escapes,
            (Dialect::Sqlite, Some(_)) => Behaviour::Harmless,
            (Dialect::MySql, _) => functions::behaviour(&name.to_ascii_lowercase(), self.dialect),
            _ => functions::behaviour(name, self.dialect),
        }
    }
}

fn parts(name: &ObjectName) -> impl Iterator<Item = &Ident> {
    name.0.iter().filter_map(|part| part.as_ident())
}

fn is_usual_field(name: &str) -> bool {
    matches!(name, "key" | "value" | "ordinality")
}
