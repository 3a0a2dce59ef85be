//! A row's `guard` and `undo`: calls whose arguments are filled in from another call.

use byleave_wire::{Json, Kind, ObjectWriter, object};

use crate::selector::{Met, Selector, SelectorError, Step, scalar_text};

/// A call to another tool of the same server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallTemplate {
    pub tool: String,
    /// The arguments as they are written, with `${args.…}` and `${result.…}` still in them.
    pub arguments: Json,
}

/// Why a template cannot be filled in. It names placeholders, and never quotes their values.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TemplateError {
    #[error("a `${{` is not closed")]
    Unclosed,
    #[error(transparent)]
    NotASelector(#[from] SelectorError),
    #[error("`${{{0}}}` starts with neither `args` nor `result`")]
    UnknownSource(String),
    /// The other call has nothing at this placeholder.
    #[error("`{0}` has no value")]
    NoValue(String),
    /// The placeholder has text around it, and its value is a list or an object.
    #[error("`{0}` cannot stand inside text")]
    NotText(String),
}

/// Gives the value of one placeholder.
type Lookup<'a> = dyn FnMut(&Selector) -> Result<Json, TemplateError> + 'a;

impl CallTemplate {
    /// The arguments, filled in from the other call's `arguments` and `result`.
    ///
    /// A string that is nothing but one placeholder becomes the value itself, with its bytes. A
    /// selector with `[]` gives a list.
    pub fn fill(&self, arguments: &Json, result: Option<&Json>) -> Result<Json, TemplateError> {
        let sources = object! { "args" => arguments, "result" => result };

        substitute(&self.arguments, &mut |selector| look_up(selector, &sources))
    }

    /// Whether it fills in anything from the other call's result. A template that does not parse
    /// counts as doing so, because that is the less trusted case.
    pub fn uses_result(&self) -> bool {
        let Ok(placeholders) = self.placeholders() else {
            return true;
        };

        placeholders
            .iter()
            .any(|selector| selector.first_key() == Some("result"))
    }

    /// The selectors of its placeholders. Each starts with `args` or `result`.
    pub(crate) fn placeholders(&self) -> Result<Vec<Selector>, TemplateError> {
        let mut placeholders = Vec::new();

        substitute(&self.arguments, &mut |selector| {
            placeholders.push(selector.clone());
            Ok(Json::of(""))
        })?;
        Ok(placeholders)
    }
}

fn look_up(selector: &Selector, sources: &Json) -> Result<Json, TemplateError> {
    let mut values = Vec::new();
    for met in selector.select(sources, &|_| None) {
        let Met::Value(value) = met else {
            return Err(TemplateError::NoValue(selector.to_string()));
        };
        values.push(value);
    }

    let selects_a_list = selector.0.contains(&Step::Each) || selector.splits();
    match values.as_slice() {
        [single] if !selects_a_list => Ok(single.clone()),
        all => Ok(Json::of(all)),
    }
}

/// Fills in every string within the template. Keys are left as they are.
fn substitute(template: &Json, lookup: &mut Lookup) -> Result<Json, TemplateError> {
    if let Some(text) = template.as_str() {
        return interpolate(&text, lookup);
    }

    match template.kind() {
        Kind::Object => {
            let mut object = ObjectWriter::new();
            for (key, value) in template.members() {
                object = object.member(&key, &substitute(&value, lookup)?);
            }
            Ok(object.finish())
        }
        Kind::Array => {
            let mut items = Vec::new();
            for item in template.items() {
                items.push(substitute(&item, lookup)?);
            }
            Ok(Json::of(&items))
        }
        _ => Ok(template.clone()),
    }
}

fn interpolate(text: &str, lookup: &mut Lookup) -> Result<Json, TemplateError> {
    let mut filled = String::new();
    let mut rest = text;

    while let Some((before, opened)) = rest.split_once("${") {
        let (name, after) = opened.split_once('}').ok_or(TemplateError::Unclosed)?;
        let value = lookup(&placeholder(name)?)?;

        let is_whole_text = name.len() + "${}".len() == text.len();
        if is_whole_text {
            return Ok(value);
        }

        let Some(value_text) = scalar_text(&value) else {
            return Err(TemplateError::NotText(name.into()));
        };
        filled.push_str(before);
        filled.push_str(&value_text);
        rest = after;
    }

    filled.push_str(rest);
    Ok(Json::of(&filled))
}

fn placeholder(name: &str) -> Result<Selector, TemplateError> {
    let selector = Selector::parse(name)?;

    match selector.first_key() {
        Some("args" | "result") => Ok(selector),
        _ => Err(TemplateError::UnknownSource(name.into())),
    }
}
