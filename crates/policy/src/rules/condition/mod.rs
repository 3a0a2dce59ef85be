//! `when` and `effect_when`: CEL expressions over a call, with a limit on their cost.

mod reads;
mod values;

use std::sync::{Arc, LazyLock, OnceLock};

use byleave_wire::Json;
use cel::{Context, Env, ExecutionError, IdedExpr, RuntimeOptions, Value};

use crate::selector::Selector;
use crate::text::{nearest, quoted};
use crate::{Caller, MapError, Origin, Tool};

const MAX_LENGTH: usize = 4096;
/// Parsing recurses with large stack frames, and a project's file is read before anyone trusts it.
const MAX_DEPTH: u16 = 12;
const MAX_ITERATIONS: u64 = 100_000;

/// The variables that a condition may use.
const VARIABLES: [&str; 5] = ["args", "server", "tool", "person", "agent"];

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();

    // Without the extension, a condition that uses it fails, and so counts against the call.
    let _ = environment.add_extension(cel::extensions::strings);
    environment.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    Arc::new(environment)
});

/// A CEL expression. It is compiled on first use, because parsing CEL is slow and most conditions
/// concern other tools than the one that is called.
pub(crate) struct Condition {
    pub text: String,
    pub origin: Origin,
    compiled: OnceLock<Result<Compiled, MapError>>,
}

struct Compiled {
    program: IdedExpr,
    reads: Vec<Selector>,
}

/// Why a condition has no answer for a call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ConditionError {
    #[error("{}", .0.cause)]
    DoesNotCompile(MapError),
    #[error("it is neither true nor false")]
    NotBoolean,
    /// The key may have been computed from an argument's value.
    #[error("there is no {}", quoted(.0))]
    NoSuchKey(String),
    #[error("it takes too many steps")]
    TooManySteps,
    #[error("a number is too large to compare exactly")]
    InexactNumber,
    #[error("it does not fit the types of these arguments")]
    WrongTypes,
}

impl Condition {
    pub fn new(text: &str, origin: Origin) -> Self {
        Self {
            text: text.into(),
            origin,
            compiled: OnceLock::new(),
        }
    }

    /// Why it does not compile, if it does not.
    pub fn error(&self) -> Option<MapError> {
        self.compiled().err().cloned()
    }

    /// The places in the arguments that it looks at. An empty selector stands for all of them.
    pub fn reads(&self) -> &[Selector] {
        match self.compiled() {
            Ok(compiled) => &compiled.reads,
            Err(_) => &[],
        }
    }

    /// Evaluates it for one call.
    pub fn holds(
        &self,
        caller: &Caller,
        tool: &Tool,
        arguments: &Json,
    ) -> Result<bool, ConditionError> {
        let compiled = match self.compiled() {
            Ok(compiled) => compiled,
            Err(error) => return Err(ConditionError::DoesNotCompile(error.clone())),
        };

        let mut context = Context::with_env(Arc::clone(&ENVIRONMENT));
        context.add_variable_from_value("args", compiled.args_variable(tool, arguments)?);

        let names = [
            ("server", tool.server.as_str()),
            ("tool", &tool.name),
            ("person", &caller.person),
            ("agent", caller.agent.as_deref().unwrap_or("")),
        ];
        for (variable, value) in names {
            // Each variable costs an allocation, so only those that may be used are set.
            if self.text.contains(variable) {
                context.add_variable_from_value(variable, value);
            }
        }

        match context.resolve(&compiled.program) {
            Ok(Value::Bool(answer)) => Ok(answer),
            Ok(_) => Err(ConditionError::NotBoolean),
            Err(ExecutionError::NoSuchKey(key)) => Err(ConditionError::NoSuchKey(key.to_string())),
            Err(ExecutionError::IterationBudgetExceeded { .. }) => {
                Err(ConditionError::TooManySteps)
            }
            Err(_) => Err(ConditionError::WrongTypes),
        }
    }

    fn compiled(&self) -> Result<&Compiled, &MapError> {
        self.compiled.get_or_init(|| self.compile()).as_ref()
    }

    fn compile(&self) -> Result<Compiled, MapError> {
        let program = self.parse()?;

        match reads::find(&program.expr) {
            Ok(reads) => Ok(Compiled { program, reads }),
            Err(reads::UnknownVariable(name)) => {
                let cause = format!("a condition has no variable `{name}`");
                let advice = nearest(&name, VARIABLES)
                    .unwrap_or_else(|| format!("an argument is written `args.{name}`"));
                Err(MapError::new(&self.origin, cause, advice))
            }
        }
    }

    fn parse(&self) -> Result<IdedExpr, MapError> {
        if self.text.len() > MAX_LENGTH {
            let cause = "this condition is too long";
            let advice = "split it into several rules";
            return Err(MapError::new(&self.origin, cause, advice));
        }

        let parser = ENVIRONMENT.parser().max_recursion_depth(MAX_DEPTH);
        parser.parse(&self.text).map_err(|failure| {
            let message = failure.errors.first().map_or("", |error| &error.msg);

            // The parser goes on to list every token that it would have accepted.
            let summary = message.split(" expecting ").next().unwrap_or(message);
            let cause = format!("the condition `{}` is not CEL: {summary}", self.text);
            let advice = "write CEL such as `args.cents > 50000` or `has(args.filename)`";
            MapError::new(&self.origin, cause, advice)
        })
    }
}

impl Compiled {
    /// The arguments that the program reads, with the schema's defaults for omitted ones.
    fn args_variable(&self, tool: &Tool, arguments: &Json) -> Result<Value, ConditionError> {
        let mut arguments = arguments.clone();
        for selector in &self.reads {
            if let Some(default) = tool.schema.default_at(&selector.0) {
                let or_default = |value: Option<Json>| value.or_else(|| Some(default.clone()));
                arguments = selector.rewrite(&arguments, &or_default);
            }
        }

        // Converting an argument copies it, so those that are not read are left out.
        let members = arguments.members();
        values::of_object(members.filter(|(name, _)| self.reads_argument(name)))
    }

    fn reads_argument(&self, name: &str) -> bool {
        let mut first_keys = self.reads.iter().map(Selector::first_key);
        first_keys.any(|key| key.is_none() || key == Some(name))
    }
}
