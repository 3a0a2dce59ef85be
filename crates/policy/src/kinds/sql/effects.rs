//! What each type of statement changes.
//!
//! The tables that a statement changes are recorded here and not left to the walk. The walk skips
//! a name that a `WITH` query defines, but such a query never stands in for a changed table.

use sqlparser::ast::{
    AlterTableOperation, CopySource, CreateTable, CreateTableLikeKind, Delete, FromTable, Merge,
    MergeAction, ObjectName, ObjectType, RenameTableNameKind, ShowCreateObject, Statement,
    TableFactor, TableObject,
};

use super::table::identifiers;
use super::{Analysis, Dialect, Table};
use crate::kinds::Message;

/// Adds the statement's own effects to the analysis. The statements inside it are not looked at.
pub(super) fn record(statement: &Statement, dialect: Dialect, analysis: &mut Analysis) {
    let mut effects = Effects { dialect, analysis };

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
        | Statement::ShowViews { .. } => {}
        Statement::ShowCreate {
            obj_type: ShowCreateObject::Table | ShowCreateObject::View,
            obj_name,
        } => effects.add_table(obj_name),
        change => effects.change(change),
    }
}

/// Whether the statement is an `EXPLAIN` of a change without `ANALYZE`, which runs nothing.
pub(super) fn only_plans_a_change(statement: &Statement) -> bool {
    let Statement::Explain {
        analyze: false,
        options,
        statement: explained,
        ..
    } = statement
    else {
        return false;
    };

    for option in options.iter().flatten() {
        // PostgreSQL takes both `ANALYZE` and `ANALYSE`.
        if option.name.value.to_ascii_lowercase().starts_with("analy") {
            return false;
        }
    }

    matches!(
        **explained,
        Statement::Insert(_) | Statement::Update(_) | Statement::Delete(_)
    )
}

struct Effects<'a> {
    dialect: Dialect,
    analysis: &'a mut Analysis,
}

impl Effects<'_> {
    /// Records a statement that is not known only to read.
    fn change(&mut self, statement: &Statement) {
        self.analysis.writes = true;

        match statement {
            Statement::Insert(insert) => {
                if let TableObject::TableName(name) = &insert.table {
                    self.add_table(name);
                }
            }
            Statement::Update(update) => self.add_target(&update.table.relation),
            Statement::Delete(delete) => self.delete(delete),
            Statement::Merge(merge) => self.merge(merge),
            Statement::Truncate(truncate) => {
                self.analysis.deletes = true;

                for table in &truncate.table_names {
                    self.add_table(&table.name);
                }
            }
            Statement::Drop {
                object_type: ObjectType::Table | ObjectType::View,
                names,
                ..
            } => {
                self.analysis.deletes = true;

                for name in names {
                    self.add_table(name);
                }
            }
            Statement::CreateTable(create) => self.create_table(create),
            Statement::CreateView(create) => self.add_table(&create.name),
            Statement::AlterTable(alter) => {
                for operation in &alter.operations {
                    self.alter_table(operation);
                }
            }
            Statement::CreateIndex(_)
            | Statement::StartTransaction { .. }
            | Statement::Commit { .. }
            | Statement::Rollback { .. }
            | Statement::Savepoint { .. }
            | Statement::ReleaseSavepoint { .. } => {}
            other => self.unknown_statement(other),
        }
    }

    fn delete(&mut self, delete: &Delete) {
        self.analysis.deletes = true;

        let (FromTable::WithFromKeyword(tables) | FromTable::WithoutKeyword(tables)) = &delete.from;

        for table in tables {
            self.add_target(&table.relation);
        }
    }

    fn merge(&mut self, merge: &Merge) {
        self.add_target(&merge.table);

        for clause in &merge.clauses {
            if matches!(clause.action, MergeAction::Delete { .. }) {
                self.analysis.deletes = true;
            }
        }
    }

    fn create_table(&mut self, create: &CreateTable) {
        if create.or_replace {
            self.analysis.deletes = true;
        }

        if let Some(CreateTableLikeKind::Parenthesized(like) | CreateTableLikeKind::Plain(like)) =
            &create.like
        {
            self.add_table(&like.name);
        }

        for parent in create.inherits.iter().flatten() {
            self.add_table(parent);
        }
    }

    fn alter_table(&mut self, operation: &AlterTableOperation) {
        match operation {
            AlterTableOperation::AddColumn { .. }
            | AlterTableOperation::AddConstraint { .. }
            | AlterTableOperation::AlterColumn { .. }
            | AlterTableOperation::ChangeColumn { .. }
            | AlterTableOperation::ModifyColumn { .. }
            | AlterTableOperation::RenameColumn { .. } => {}
            AlterTableOperation::RenameTable { table_name } => {
                let (RenameTableNameKind::As(name) | RenameTableNameKind::To(name)) = table_name;
                self.add_table(name);
            }
            other => {
                let sql = other.to_string();

                if is_a_drop(&sql) {
                    self.analysis.deletes = true;
                    return;
                }

                let why = Message::new()
                    .quote(&sql)
                    .say(" does more than change columns");
                self.analysis.cannot_tell(why);
            }
        }
    }

    fn unknown_statement(&mut self, statement: &Statement) {
        if let Statement::Copy {
            source: CopySource::Table { table_name, .. },
            ..
        } = statement
        {
            self.add_table(table_name);
        }

        let sql = statement.to_string();

        if is_a_drop(&sql) {
            self.analysis.deletes = true;
        }

        let why = Message::new()
            .quote(&sql)
            .say(" does more than read or change rows");
        self.analysis.cannot_tell(why);
    }

    fn add_target(&mut self, target: &TableFactor) {
        if let TableFactor::Table { name, .. } = target {
            self.add_table(name);
        }
    }

    fn add_table(&mut self, name: &ObjectName) {
        let table = Table::named(identifiers(name), self.dialect);
        self.analysis.tables.push(table);
    }
}

/// The parser has a variant for each thing that can be dropped, and adds more with each release.
/// It prints all of them with the same first keyword.
fn is_a_drop(printed_sql: &str) -> bool {
    printed_sql.starts_with("DROP")
}
