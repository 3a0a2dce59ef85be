//! A row's `guard` and `undo`: calls whose arguments come from another call.

use byleave_wire::{Json, Kind, ObjectWriter};

use crate::selector::{Met, Selector, Step, scalar_text};

/// A call to another tool of the same server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallTemplate {
    pub tool: String,
    /// As written, with `${args.…}` and `${result.…}` still in them.
    pub arguments: Json,
}

impl CallTemplate {
    /// A string that is one placeholder becomes the value itself, with its bytes. A selector with `[]` gives a list.
    pub fn fill(&self, arguments: &Json, result: Option<&Json>) -> Result<Json, String> {
        let values = byleave_wire::object! { "args" => arguments, "result" => result };
        substitute(&self.arguments, &mut |selector| {
            let found = selector
                .select(&values, &|_| None)
                .into_iter()
                .map(|met| match met {
                    Met::Value(value) => Ok(value),
                    _ => Err(format!("`{selector}` has no value")),
                });
            let found = found.collect::<Result<Vec<_>, _>>()?;
            Ok(match found.as_slice() {
                [one] if !selector.0.contains(&Step::Each) => one.clone(),
                all => Json::of(all),
            })
        })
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
    pub(crate) fn placeholders(&self) -> Result<Vec<Selector>, String> {
        let mut found = Vec::new();
        substitute(&self.arguments, &mut |selector| {
            found.push(selector.clone());
            Ok(Json::of(""))
        })?;
        Ok(found)
    }
}

type Lookup<'a> = dyn FnMut(&Selector) -> Result<Json, String> + 'a;

fn substitute(template: &Json, lookup: &mut Lookup) -> Result<Json, String> {
    match template.kind() {
        Kind::Object => template
            .members()
            .try_fold(ObjectWriter::new(), |writer, (key, value)| {
                Ok(writer.member(&key, &substitute(&value, lookup)?))
            })
            .map(ObjectWriter::finish),
        Kind::Array => Ok(Json::of(
            &template
                .items()
                .map(|item| substitute(&item, lookup))
                .collect::<Result<Vec<_>, _>>()?,
        )),
        Kind::String => interpolate(&template.as_str().unwrap_or_default(), lookup),
        _ => Ok(template.clone()),
    }
}

fn interpolate(text: &str, lookup: &mut Lookup) -> Result<Json, String> {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        let (name, after) = after.split_once('}').ok_or("a `${` is not closed")?;
        let selector = Selector::parse(name)?;
        if !matches!(selector.first_key(), Some("args" | "result")) {
            return Err(format!(
                "`${{{name}}}` starts with neither `args` nor `result`"
            ));
        }
        let value = lookup(&selector)?;
        if name.len() + "${}".len() == text.len() {
            return Ok(value);
        }
        filled.extend([
            before,
            &scalar_text(&value).ok_or_else(|| format!("`{name}` cannot stand inside text"))?,
        ]);
        rest = after;
    }
    Ok(Json::of(&(filled + rest)))
}
