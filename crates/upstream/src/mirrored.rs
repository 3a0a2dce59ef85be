//! The parts of a request that the stateless revision repeats in HTTP headers.

use std::sync::LazyLock;

use byleave_wire::mcp::encode_header_value;
use byleave_wire::{Json, Kind, Method};
use http::{HeaderName, HeaderValue};
use memchr::memmem::Finder;

use crate::http::Headers;

const ANNOTATION: &str = "x-mcp-header";
/// Keywords whose values are data, in which nothing is an annotation.
const DATA_KEYWORDS: [&str; 4] = ["const", "default", "enum", "examples"];
/// Keywords whose values hold schemas under names that may be anything.
const NAMING_KEYWORDS: [&str; 5] = [
    "properties",
    "patternProperties",
    "dependentSchemas",
    "$defs",
    "definitions",
];

/// An argument that its schema marks with `x-mcp-header`.
#[derive(Debug)]
pub struct Mirrored {
    pub header: HeaderName,
    path: Vec<String>,
}

impl Mirrored {
    /// The argument as text, not yet encoded. `None` when it is absent or null, and has no header.
    pub fn value(&self, arguments: &Json) -> Option<String> {
        let value = self
            .path
            .iter()
            .try_fold(arguments.clone(), |object, key| object.get(key))?;
        match value.kind() {
            Kind::String => value.as_str().map(Into::into),
            Kind::Number | Kind::Bool => Some(value.text().into()),
            Kind::Null | Kind::Array | Kind::Object => None,
        }
    }
}

/// The mirrored arguments of an input schema, or what is wrong with its annotations.
pub fn mirrored_parameters(schema: &Json) -> Result<Vec<Mirrored>, String> {
    static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(ANNOTATION));
    let mut found = Vec::new();
    if FINDER.find(schema.bytes()).is_some() {
        collect(schema, Some(Vec::new()), &mut found)?;
    }
    Ok(found)
}

/// `path` is `None` beneath any keyword but `properties`.
fn collect(
    schema: &Json,
    path: Option<Vec<String>>,
    found: &mut Vec<Mirrored>,
) -> Result<(), String> {
    for (keyword, value) in schema.members() {
        match keyword.as_ref() {
            ANNOTATION => found.push(read_annotation(schema, path.clone(), found)?),
            keyword if DATA_KEYWORDS.contains(&keyword) => {}
            keyword if NAMING_KEYWORDS.contains(&keyword) => {
                for (name, inner) in value.members() {
                    let parent = path.as_deref().filter(|_| keyword == "properties");
                    collect(
                        &inner,
                        parent.map(|parent| [parent, &[name.into()]].concat()),
                        found,
                    )?;
                }
            }
            _ => collect(&value, None, found)?,
        }
    }
    schema
        .items()
        .try_for_each(|inner| collect(&inner, None, found))
}

fn read_annotation(
    schema: &Json,
    path: Option<Vec<String>>,
    earlier: &[Mirrored],
) -> Result<Mirrored, String> {
    let path = path
        .filter(|path| !path.is_empty())
        .ok_or("x-mcp-header is not on a plain property")?;
    let name = schema.get_str(ANNOTATION).filter(|name| !name.is_empty());
    let header = name.and_then(|name| HeaderName::try_from(format!("mcp-param-{name}")).ok());
    let header = header.ok_or("x-mcp-header is not a header name")?;
    let declared = schema.get("type").unwrap_or_default();
    let is_unfit = |kind: Json| {
        matches!(
            kind.as_str().as_deref(),
            Some("number" | "object" | "array" | "null")
        )
    };
    if is_unfit(declared.clone())
        || declared
            .items()
            .filter(|kind| kind.text() != "\"null\"")
            .any(is_unfit)
    {
        return Err(
            "x-mcp-header is on something other than a string, an integer or a boolean".into(),
        );
    }
    if earlier.iter().any(|other| other.header == header) {
        return Err("two properties have the same x-mcp-header".into());
    }
    Ok(Mirrored { header, path })
}

/// The headers of a request in the stateless revision. `definition` is that of the tool that it calls.
pub(crate) fn request_headers(
    version: HeaderValue,
    method: &str,
    params: &Json,
    definition: Option<&Json>,
) -> Headers {
    let mut headers = Vec::with_capacity(4);
    headers.push((crate::http::PROTOCOL_VERSION, version));
    let mut add = |name, value: &str| {
        headers.extend(
            HeaderValue::from_str(&encode_header_value(value))
                .ok()
                .map(|value| (name, value)),
        );
    };
    add(const { HeaderName::from_static("mcp-method") }, method);
    if let Some(name) = Method::parse(method)
        .and_then(Method::named_by)
        .and_then(|key| params.get_str(key))
    {
        add(const { HeaderName::from_static("mcp-name") }, &name);
    }
    let schema = definition.and_then(|tool| tool.get("inputSchema"));
    for parameter in schema
        .and_then(|schema| mirrored_parameters(&schema).ok())
        .unwrap_or_default()
    {
        if let Some(value) = params
            .get("arguments")
            .and_then(|arguments| parameter.value(&arguments))
        {
            add(parameter.header, &value);
        }
    }
    headers
}
