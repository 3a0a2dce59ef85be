//! Finds the places in a call's arguments that a CEL expression reads.

use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators};

use super::VARIABLES;
use crate::selector::{Selector, Step};

/// The names that CEL itself defines: its types, and the namespace of its string functions.
const CEL_NAMES: [&str; 11] = [
    "bool",
    "bytes",
    "double",
    "int",
    "list",
    "map",
    "null_type",
    "string",
    "strings",
    "type",
    "uint",
];

/// The expression uses a name that nothing defines.
pub(super) struct UnknownVariable(pub String);

/// A selector for each place that the expression reads.
pub(super) fn find(expression: &Expr) -> Result<Vec<Selector>, UnknownVariable> {
    let args = Variable {
        name: "args",
        place: Some(Selector::default()),
    };
    let mut finder = Finder {
        in_scope: vec![args],
        reads: Vec::new(),
    };

    finder.visit(expression)?;
    Ok(finder.reads)
}

struct Finder<'a> {
    /// The innermost variable is last.
    in_scope: Vec<Variable<'a>>,
    reads: Vec<Selector>,
}

struct Variable<'a> {
    name: &'a str,
    /// The place in the arguments that it stands for, if it stands for one.
    place: Option<Selector>,
}

impl<'a> Finder<'a> {
    fn visit(&mut self, expression: &'a Expr) -> Result<(), UnknownVariable> {
        if let Some(place) = self.place_of(expression) {
            self.reads.push(place);
            return Ok(());
        }

        match expression {
            Expr::Ident(name) => self.check_defined(name)?,
            Expr::Select(select) => self.visit(&select.operand.expr)?,
            Expr::Comprehension(comprehension) => self.visit_comprehension(comprehension)?,
            Expr::Call(call) => {
                if let Some(target) = &call.target {
                    self.visit(&target.expr)?;
                }
                for argument in &call.args {
                    self.visit(&argument.expr)?;
                }
            }
            Expr::List(list) => {
                for element in &list.elements {
                    self.visit(&element.expr)?;
                }
            }
            Expr::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        self.visit(&entry.key.expr)?;
                        self.visit(&entry.value.expr)?;
                    }
                }
            }
            Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => {}
        }
        Ok(())
    }

    /// Macros such as `all` and `exists` parse into comprehensions, which bind two variables.
    fn visit_comprehension(&mut self, each: &'a ComprehensionExpr) -> Result<(), UnknownVariable> {
        self.visit(&each.iter_range.expr)?;
        let list = self.place_of(&each.iter_range.expr);

        let outer_count = self.in_scope.len();
        self.in_scope.push(Variable {
            name: &each.iter_var,
            place: list.map(|list| list.then(Step::Each)),
        });
        self.in_scope.push(Variable {
            name: &each.accu_var,
            place: None,
        });

        for part in [&each.loop_cond, &each.loop_step, &each.result] {
            self.visit(&part.expr)?;
        }

        self.in_scope.truncate(outer_count);
        Ok(())
    }

    fn check_defined(&self, name: &str) -> Result<(), UnknownVariable> {
        if self.variable(name).is_some() || VARIABLES.contains(&name) || CEL_NAMES.contains(&name) {
            Ok(())
        } else {
            Err(UnknownVariable(name.into()))
        }
    }

    fn variable(&self, name: &str) -> Option<&Variable<'a>> {
        self.in_scope.iter().rfind(|variable| variable.name == name)
    }

    /// The place in the arguments that the whole expression names, such as `args.files[0].path`.
    fn place_of(&self, expression: &Expr) -> Option<Selector> {
        match expression {
            Expr::Ident(name) => self.variable(name)?.place.clone(),
            Expr::Select(select) => {
                let object = self.place_of(&select.operand.expr)?;
                Some(object.then(Step::Key(select.field.clone())))
            }
            Expr::Call(call) => self.place_of_lookup(call),
            _ => None,
        }
    }

    /// The place that `container[key]` or `key in container` names, when the key is a literal.
    fn place_of_lookup(&self, call: &CallExpr) -> Option<Selector> {
        let (container, key) = match (call.func_name.as_str(), call.args.as_slice()) {
            (operators::INDEX, [container, key]) | (operators::IN, [key, container]) => {
                (container, key)
            }
            _ => return None,
        };

        let step = match &key.expr {
            Expr::Literal(LiteralValue::String(key)) => Step::Key(key.inner().into()),
            Expr::Literal(LiteralValue::Int(_)) => Step::Each,
            _ => return None,
        };
        Some(self.place_of(&container.expr)?.then(step))
    }
}
