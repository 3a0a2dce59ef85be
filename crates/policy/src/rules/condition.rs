//! `when` and `effect_when`: CEL over a call, with a limit on its cost.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};

use byleave_wire::{Json, Kind};
use cel::common::ast::{EntryExpr, Expr, LiteralValue, operators};
use cel::{Context, Env, ExecutionError, IdedExpr, RuntimeOptions, Value};

use crate::selector::{Selector, Step};
use crate::text::nearest;
use crate::{Caller, MapError, Origin, Tool};

const MAX_LENGTH: usize = 4096;
/// Parsing recurses with large frames, and a project file is read before anyone has trusted it.
const MAX_DEPTH: u16 = 12;
const MAX_ITERATIONS: u64 = 100_000;
const VARIABLES: [&str; 5] = ["args", "server", "tool", "person", "agent"];
const TYPES: [&str; 10] = [
    "bool",
    "bytes",
    "double",
    "int",
    "list",
    "map",
    "null_type",
    "string",
    "type",
    "uint",
];

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    // Without the extension, a condition that uses it fails, and so counts against the call.
    let _ = environment.add_extension(cel::extensions::strings);
    environment.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    Arc::new(environment)
});

/// Compiled on first use: parsing CEL is slow, and most conditions concern other tools.
pub(crate) struct Condition {
    pub text: String,
    pub origin: Origin,
    compiled: OnceLock<Result<Compiled, MapError>>,
}

struct Compiled {
    program: IdedExpr,
    reads: Vec<Selector>,
}

impl Condition {
    pub fn new(text: &str, origin: Origin) -> Self {
        Self {
            text: text.into(),
            origin,
            compiled: OnceLock::new(),
        }
    }

    pub fn error(&self) -> Option<MapError> {
        self.compiled().err().cloned()
    }

    /// The places in the arguments that it looks at. An empty selector stands for all of them.
    pub fn reads(&self) -> &[Selector] {
        self.compiled()
            .map(|compiled| compiled.reads.as_slice())
            .unwrap_or_default()
    }

    /// `Err` says why there is no answer, without quoting any argument.
    pub fn holds(&self, caller: &Caller, tool: &Tool, arguments: &Json) -> Result<bool, String> {
        let Compiled { program, reads } = self.compiled().map_err(|error| error.cause.clone())?;
        let with_default =
            |arguments: Json, selector: &Selector| match tool.schema.default_at(&selector.0) {
                Some(default) => {
                    selector.rewrite(&arguments, &|value| value.or_else(|| Some(default.clone())))
                }
                None => arguments,
            };
        let arguments = reads.iter().fold(arguments.clone(), with_default);
        let is_read = |name: &str| {
            reads
                .iter()
                .any(|selector| selector.first_key().is_none_or(|key| key == name))
        };
        let mut context = Context::with_env(Arc::clone(&ENVIRONMENT));
        context.add_variable_from_value(
            "args",
            object(arguments.members().filter(|(name, _)| is_read(name)))?,
        );
        let agent = caller.agent.as_deref().unwrap_or_default();
        let others = [
            ("server", &*tool.server),
            ("tool", &tool.name),
            ("person", &caller.person),
            ("agent", agent),
        ];
        for (name, value) in others
            .into_iter()
            .filter(|(name, _)| self.text.contains(name))
        {
            context.add_variable_from_value(name, value);
        }
        match context.resolve(program) {
            Ok(Value::Bool(answer)) => Ok(answer),
            Ok(_) => Err("it is neither true nor false".into()),
            Err(ExecutionError::NoSuchKey(key)) => {
                Err(format!("there is no {}", crate::text::quoted(&key)))
            }
            Err(ExecutionError::IterationBudgetExceeded { .. }) => {
                Err("it takes too many steps".into())
            }
            Err(_) => Err("it does not fit the types of these arguments".into()),
        }
    }

    fn compiled(&self) -> Result<&Compiled, &MapError> {
        self.compiled.get_or_init(|| self.compile()).as_ref()
    }

    fn compile(&self) -> Result<Compiled, MapError> {
        const EXAMPLE: &str = r#"write CEL such as `args.cents > 50000` or `has(args.filename)`"#;
        if self.text.len() > MAX_LENGTH {
            return Err(MapError::new(
                &self.origin,
                "this condition is too long",
                "split it into several rules",
            ));
        }
        let program = ENVIRONMENT
            .parser()
            .max_recursion_depth(MAX_DEPTH)
            .parse(&self.text)
            .map_err(|errors| {
                let why = errors
                    .errors
                    .first()
                    .map(|error| error.msg.as_str())
                    .unwrap_or_default();
                let why = why.split(" expecting ").next().unwrap_or(why);
                MapError::new(
                    &self.origin,
                    format!("the condition `{}` is not CEL: {why}", self.text),
                    EXAMPLE,
                )
            })?;
        let mut walk = Walk {
            variables: vec![("args", Some(Selector::default()))],
            reads: Vec::new(),
            unknown: None,
        };
        walk.visit(&program.expr);
        if let Some(name) = walk.unknown {
            let advice = nearest(name, VARIABLES)
                .unwrap_or_else(|| format!("an argument is written `args.{name}`"));
            return Err(MapError::new(
                &self.origin,
                format!("a condition has no variable `{name}`"),
                advice,
            ));
        }
        let reads = walk.reads;
        Ok(Compiled { program, reads })
    }
}

/// Finds what an expression reads.
struct Walk<'a> {
    /// Those in scope, each with the place in the arguments that it stands for.
    variables: Vec<(&'a str, Option<Selector>)>,
    reads: Vec<Selector>,
    unknown: Option<&'a str>,
}

impl<'a> Walk<'a> {
    fn dirs(&self, expression: &Expr) -> Option<Selector> {
        match expression {
            Expr::Ident(name) => self
                .variables
                .iter()
                .rfind(|variable| variable.0 == name)?
                .1
                .clone(),
            Expr::Select(select) => Some(
                self.dirs(&select.operand.expr)?
                    .then(Step::Key(select.field.clone())),
            ),
            Expr::Call(call) => match (call.func_name.as_str(), call.args.as_slice()) {
                (operators::INDEX, [of, key]) | (operators::IN, [key, of]) => match &key.expr {
                    Expr::Literal(LiteralValue::String(key)) => {
                        Some(self.dirs(&of.expr)?.then(Step::Key(key.inner().into())))
                    }
                    Expr::Literal(LiteralValue::Int(_)) => {
                        Some(self.dirs(&of.expr)?.then(Step::Each))
                    }
                    _ => None,
                },
                _ => None,
            },
            _ => None,
        }
    }

    fn visit(&mut self, expression: &'a Expr) {
        if let Some(selector) = self.dirs(expression) {
            return self.reads.push(selector);
        }
        match expression {
            Expr::Ident(name) => {
                let bound = self.variables.iter().map(|variable| variable.0);
                if !bound
                    .chain(VARIABLES)
                    .chain(TYPES)
                    .chain(["strings"])
                    .any(|known| known == name)
                {
                    self.unknown = Some(name);
                }
            }
            Expr::Select(select) => self.visit(&select.operand.expr),
            Expr::Call(call) => call
                .target
                .as_deref()
                .into_iter()
                .chain(&call.args)
                .for_each(|it| self.visit(&it.expr)),
            Expr::List(list) => list.elements.iter().for_each(|it| self.visit(&it.expr)),
            Expr::Map(map) => map.entries.iter().for_each(|entry| {
                if let EntryExpr::MapEntry(entry) = &entry.expr {
                    self.visit(&entry.key.expr);
                    self.visit(&entry.value.expr);
                }
            }),
            Expr::Comprehension(each) => {
                self.visit(&each.iter_range.expr);
                let item = self
                    .dirs(&each.iter_range.expr)
                    .map(|list| list.then(Step::Each));
                self.variables.extend([
                    (each.iter_var.as_str(), item),
                    (each.accu_var.as_str(), None),
                ]);
                [&each.loop_cond, &each.loop_step, &each.result]
                    .into_iter()
                    .for_each(|it| self.visit(&it.expr));
                self.variables.truncate(self.variables.len() - 2);
            }
            Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => {}
        }
    }
}

fn object<'a>(
    members: impl Iterator<Item = (std::borrow::Cow<'a, str>, Json)>,
) -> Result<Value, String> {
    let members = members.map(|(key, member)| Ok((key.into_owned(), value(&member)?)));
    Ok(members.collect::<Result<HashMap<_, _>, String>>()?.into())
}

fn value(json: &Json) -> Result<Value, String> {
    /// Up to here, a double holds every whole number.
    const EXACT: f64 = (1u64 << 53) as f64;
    Ok(match json.kind() {
        Kind::Null => Value::Null,
        Kind::Bool => Value::Bool(json.as_bool() == Some(true)),
        Kind::String => json.as_str().unwrap_or_default().as_ref().into(),
        Kind::Array => json
            .items()
            .map(|item| value(&item))
            .collect::<Result<Vec<_>, _>>()?
            .into(),
        Kind::Object => object(json.members())?,
        Kind::Number => (json.as_i64().map(Value::Int))
            .or_else(|| json.text().parse().ok().map(Value::UInt))
            .or_else(|| {
                json.as_f64()
                    .filter(|number| number.abs() < EXACT)
                    .map(Value::Float)
            })
            .ok_or("a number is too large to compare exactly")?,
    })
}
