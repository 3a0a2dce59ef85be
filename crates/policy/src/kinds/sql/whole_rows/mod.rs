//! Finds the tables whose columns a statement uses without their names.
//!
//! A hidden column is refused where SQL names it, and is removed from results by its name. That
//! leaves `SELECT * FROM customer` safe, but not `SELECT c::text FROM customer c`, which packs the
//! whole row into one value, nor `… UNION SELECT * FROM customer`, which renames every column.
//!
//! Below, a query or an entry of `FROM` is called *wide* if it may yield columns of a real table
//! that the statement does not name.

mod positions;
mod widths;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::convert::Infallible;
use std::ops::ControlFlow;

use sqlparser::ast::{
    AccessExpr, CopySource, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident,
    InTarget, Insert, ObjectName, Query, Select, SetExpr, Statement, TableFactor, TableObject,
    Visit, Visitor,
};

use super::table::{alias_of, fold_case, identifiers};
use super::{Analysis, Dialect, Table, walk};
use crate::kinds::lists;
use positions::{groups_by_position, sorts_by_position};
use widths::Widths;

const CONTINUE: ControlFlow<Infallible> = ControlFlow::Continue(());

/// PostgreSQL's functions that reveal something of a whole row. It reads `c.concat` as `concat(c)`.
const ROW_FUNCTIONS: &str = "any_out any_value anycompatible_out anycompatiblenonarray_out \
    anyelement_out anynonarray_out array_agg concat hash_record json_agg json_agg_strict \
    json_build_array json_build_object jsonb_agg jsonb_agg_strict jsonb_build_array \
    jsonb_build_object max min num_nonnulls num_nulls pg_column_size quote_literal quote_nullable \
    record_out record_send row_to_json to_json to_jsonb";

/// Catalogues that hold sample values or raw pages of every table.
const SAMPLING_TABLES: &str = "column_statistics column_stats pg_statistic pg_statistic_ext_data \
    pg_stats pg_stats_ext pg_stats_ext_exprs sqlite_dbpage sqlite_stat3 sqlite_stat4";

/// The names by which a statement that changes a table can refer to its rows.
const CHANGED_ROWS: [&str; 3] = ["excluded", "new", "old"];

/// The tables of which some SQL may reveal columns that it does not name, in a form from which a
/// filter cannot remove them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WholeRows {
    pub tables: BTreeSet<Table>,
    /// Whether it may do so for any table at all.
    pub of_any_table: bool,
}

/// Adds what one statement reveals to `found`.
pub(super) fn find(statement: &Statement, dialect: Dialect, found: &mut WholeRows) {
    let mut analysis = Analysis::default();
    let cte_names = walk::statement(statement, dialect, &mut analysis);
    let tables: BTreeSet<Table> = analysis.tables.into_iter().collect();

    if tables.iter().any(holds_samples) {
        found.of_any_table = true;
    }

    let mut finder = Finder {
        dialect,
        widths: Widths::new(dialect, cte_names, &tables),
        wide_ranges: HashMap::new(),
        used_whole: HashSet::new(),
        loses_names: false,
        name_keeping_queries: HashSet::new(),
        qualifiers: HashSet::new(),
    };
    let ControlFlow::Continue(()) = statement.visit(&mut finder);

    for name in &finder.used_whole {
        for source in finder.wide_ranges.get(name).into_iter().flatten() {
            match source {
                Source::Table(table) => {
                    found.tables.insert(table.clone());
                }
                Source::Unknown => finder.loses_names = true,
            }
        }
    }

    if finder.loses_names {
        found.tables.extend(tables);
    }
}

fn holds_samples(table: &Table) -> bool {
    lists(SAMPLING_TABLES, &table.name().to_ascii_lowercase())
}

/// Where the columns of a wide entry of `FROM` come from.
enum Source {
    Table(Table),
    /// Any of the statement's tables.
    Unknown,
}

/// The state of the search through one statement.
struct Finder {
    dialect: Dialect,
    widths: Widths,
    /// The wide entries of every `FROM`, by the name under which the statement refers to them.
    wide_ranges: HashMap<String, Vec<Source>>,
    /// The names that are used as one value, or whose columns are renamed.
    used_whole: HashSet<String>,
    /// Whether the columns of some wide query lose their names.
    loses_names: bool,
    /// The queries that stand where their columns keep their names. Any other place is suspect.
    name_keeping_queries: HashSet<*const Query>,
    /// The identifiers that are part of a qualified column name, and so no value by themselves.
    qualifiers: HashSet<*const Expr>,
}

impl Visitor for Finder {
    type Break = Infallible;

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<Infallible> {
        match statement {
            Statement::Query(query) => self.keeps_names(query),
            Statement::Insert(insert) => self.add_insert_target(insert),
            Statement::Copy {
                source: CopySource::Table { columns, .. },
                ..
            } => self.loses_names |= columns.is_empty(),
            _ => {}
        }

        let changes_rows = matches!(
            statement,
            Statement::Insert(_)
                | Statement::Update(_)
                | Statement::Delete(_)
                | Statement::Merge(_)
        );
        if changes_rows {
            for name in CHANGED_ROWS {
                self.add_wide_range(name.to_owned(), Source::Unknown);
            }
        }

        CONTINUE
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Infallible> {
        self.add_ctes(query);

        if let SetExpr::Query(in_brackets) = &*query.body {
            self.keeps_names(in_brackets);
        }

        let keeps_names = self
            .name_keeping_queries
            .contains(&std::ptr::from_ref(query))
            && !matches!(*query.body, SetExpr::SetOperation { .. })
            && !sorts_by_position(query);

        if !keeps_names && self.widths.is_wide(&query.body) {
            self.loses_names = true;
        }

        CONTINUE
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Infallible> {
        if (select.into.is_some() || groups_by_position(select))
            && self.widths.is_wide_select(select)
        {
            self.loses_names = true;
        }

        CONTINUE
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<Infallible> {
        if let TableFactor::Derived { subquery, .. } = factor {
            self.keeps_names(subquery);
        }

        if let TableFactor::Table {
            args: Some(call), ..
        } = factor
        {
            self.check_arguments(&call.args);
        }

        if let TableFactor::Function { args, .. } = factor {
            self.check_arguments(args);
        }

        if self.widths.is_wide_factor(factor) {
            self.add_wide_factor(factor);
        }

        CONTINUE
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<Infallible> {
        match expression {
            Expr::Exists { subquery, .. } => self.keeps_names(subquery),
            Expr::Function(function) => self.check_call(function),
            Expr::QualifiedWildcard(name, _) => self.use_last_part_whole(name),
            // SQLite's `(a, b) IN customer` compares whole rows.
            Expr::Wildcard(_)
            | Expr::In {
                target: InTarget::Table { args: None, .. },
                ..
            } => self.loses_names = true,
            _ => {}
        }

        // Only PostgreSQL lets a table's name stand for its row.
        if self.dialect == Dialect::PostgreSql {
            self.check_row_reference(expression);
        }

        CONTINUE
    }
}

impl Finder {
    fn keeps_names(&mut self, query: &Query) {
        self.name_keeping_queries.insert(query);
    }

    fn add_ctes(&mut self, query: &Query) {
        let Some(with) = &query.with else {
            return;
        };

        for cte in &with.cte_tables {
            if cte.alias.columns.is_empty() {
                self.keeps_names(&cte.query);
            }

            self.widths.add_cte(cte);
        }
    }

    fn add_insert_target(&mut self, insert: &Insert) {
        if let TableObject::TableName(name) = &insert.table {
            let table = Table::named(identifiers(name), self.dialect);
            self.add_wide_range(table.name().to_owned(), Source::Unknown);
        }

        if let Some(alias) = &insert.table_alias {
            self.add_wide_range(fold_case(&alias.alias, self.dialect), Source::Unknown);
        }
    }

    fn add_wide_factor(&mut self, factor: &TableFactor) {
        let mut range_name = None;
        let mut source = Source::Unknown;

        if let TableFactor::Table { name, .. } = factor {
            let table = Table::named(identifiers(name), self.dialect);
            range_name = Some(table.name().to_owned());

            if !self.widths.may_be_cte(&table) {
                source = Source::Table(table);
            }
        }

        if let Some(alias) = alias_of(factor) {
            let name = fold_case(&alias.name, self.dialect);

            // `customer c(a, b)` renames the columns.
            if !alias.columns.is_empty() {
                self.used_whole.insert(name.clone());
            }
            range_name = Some(name);
        }

        if let Some(name) = range_name {
            self.add_wide_range(name, source);
        }
    }

    fn add_wide_range(&mut self, name: String, source: Source) {
        self.wide_ranges.entry(name).or_default().push(source);
    }

    fn check_call(&mut self, function: &Function) {
        let name = Table::named(identifiers(&function.name), self.dialect);

        if let FunctionArguments::List(list) = &function.args
            && !name.name().eq_ignore_ascii_case("count")
        {
            self.check_arguments(&list.args);
        }
    }

    /// Notes each `*` and `c.*` among a function's arguments.
    fn check_arguments(&mut self, arguments: &[FunctionArg]) {
        for argument in arguments {
            let (FunctionArg::Named { arg, .. }
            | FunctionArg::ExprNamed { arg, .. }
            | FunctionArg::Unnamed(arg)) = argument;

            match arg {
                FunctionArgExpr::Expr(_) => {}
                FunctionArgExpr::QualifiedWildcard(name) => self.use_last_part_whole(name),
                FunctionArgExpr::Wildcard | FunctionArgExpr::WildcardWithOptions(_) => {
                    self.loses_names = true;
                }
            }
        }
    }

    /// Notes `c` and `c.concat`. Whether `c` is an entry of `FROM` is known only at the end.
    fn check_row_reference(&mut self, expression: &Expr) {
        match expression {
            Expr::Identifier(name)
                if !self.qualifiers.contains(&std::ptr::from_ref(expression)) =>
            {
                self.use_whole(name);
            }
            Expr::CompoundIdentifier(parts) => {
                if let [.., range, field] = parts.as_slice()
                    && self.is_row_function(field)
                {
                    self.use_whole(range);
                }
            }
            // The parser gives `c.tags[1]` in this form, with `c` and `tags` as expressions.
            Expr::CompoundFieldAccess { root, access_chain } => {
                let mut qualifier: &Expr = root;

                for access in access_chain {
                    let AccessExpr::Dot(field @ Expr::Identifier(name)) = access else {
                        break;
                    };

                    if self.is_row_function(name) {
                        self.loses_names = true;
                    }

                    self.qualifiers.insert(qualifier);
                    self.qualifiers.insert(field);
                    qualifier = field;
                }
            }
            _ => {}
        }
    }

    fn is_row_function(&self, field: &Ident) -> bool {
        lists(ROW_FUNCTIONS, &fold_case(field, self.dialect))
    }

    fn use_whole(&mut self, name: &Ident) {
        self.used_whole.insert(fold_case(name, self.dialect));
    }

    fn use_last_part_whole(&mut self, name: &ObjectName) {
        if let Some(last) = identifiers(name).last() {
            self.use_whole(last);
        }
    }
}
