//! The parts of a request that the stateless revision repeats, or mirrors, in HTTP headers.
//!
//! The revision, the method and the name of what is called are always mirrored. A tool's input
//! schema can mark arguments to be mirrored too, with the annotation `x-mcp-header`.

use std::sync::LazyLock;

use http::{HeaderName, HeaderValue};
use memchr::memmem::Finder;

use crate::mcp::encode_header_value;
use crate::{Json, Kind, Method};

/// The header that names the revision.
pub const VERSION_HEADER: HeaderName = HeaderName::from_static("mcp-protocol-version");
/// The header that repeats the method.
pub const METHOD_HEADER: HeaderName = HeaderName::from_static("mcp-method");
/// The header that repeats the name of the tool or prompt, the resource's URI, or the task's id.
pub const NAME_HEADER: HeaderName = HeaderName::from_static("mcp-name");
/// How the header of a mirrored argument begins.
pub const PARAMETER_HEADER_PREFIX: &str = "mcp-param-";

const ANNOTATION: &str = "x-mcp-header";
/// Schema keywords whose values are data, in which nothing is an annotation.
const DATA_KEYWORDS: [&str; 4] = ["const", "default", "enum", "examples"];
/// Schema keywords whose values hold schemas under names that may be anything.
const NAMING_KEYWORDS: [&str; 5] = [
    "properties",
    "patternProperties",
    "dependentSchemas",
    "$defs",
    "definitions",
];

/// An argument that its schema marks with `x-mcp-header`.
#[derive(Debug)]
pub struct MirroredParameter {
    /// The header that repeats it.
    pub header: HeaderName,
    /// The keys that lead to it within the arguments.
    path: Vec<String>,
}

/// What is wrong with a schema's `x-mcp-header` annotations.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum AnnotationError {
    #[error("x-mcp-header is not on a plain property")]
    NotOnProperty,
    #[error("x-mcp-header is not a header name")]
    InvalidName,
    #[error("x-mcp-header is on something other than a string, an integer or a boolean")]
    UnsupportedType,
    #[error("two properties have the same x-mcp-header")]
    Duplicate,
}

impl MirroredParameter {
    /// The argument as text, not yet encoded. `None` when it is absent or null, and has no header.
    pub fn value(&self, arguments: &Json) -> Option<String> {
        let mut value = arguments.clone();
        for key in &self.path {
            value = value.get(key)?;
        }

        match value.kind() {
            Kind::String => value.as_str().map(Into::into),
            Kind::Number | Kind::Bool => Some(value.text().into()),
            Kind::Null | Kind::Array | Kind::Object => None,
        }
    }
}

/// The arguments that a tool's input schema marks to be mirrored.
pub fn mirrored_parameters(schema: &Json) -> Result<Vec<MirroredParameter>, AnnotationError> {
    static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(ANNOTATION));

    // Few schemas have an annotation, and a search is much quicker than a walk.
    let mut found = Vec::new();
    if FINDER.find(schema.bytes()).is_some() {
        collect(schema, Some(&[]), &mut found)?;
    }
    Ok(found)
}

/// The headers of a request in the stateless revision.
///
/// `definition` is that of the tool that it calls.
pub fn request_headers(
    version: HeaderValue,
    method: &str,
    params: &Json,
    definition: Option<&Json>,
) -> Vec<(HeaderName, HeaderValue)> {
    let mut headers = Vec::with_capacity(4);
    headers.push((VERSION_HEADER, version));
    let mut add = |name, value: &str| {
        if let Ok(value) = HeaderValue::from_str(&encode_header_value(value)) {
            headers.push((name, value));
        }
    };

    add(METHOD_HEADER, method);

    if let Some(key) = Method::parse(method).and_then(Method::named_by)
        && let Some(name) = params.get_str(key)
    {
        add(NAME_HEADER, &name);
    }

    if let Some(schema) = definition.and_then(|tool| tool.get("inputSchema"))
        && let Ok(parameters) = mirrored_parameters(&schema)
    {
        for parameter in parameters {
            if let Some(arguments) = params.get("arguments")
                && let Some(value) = parameter.value(&arguments)
            {
                add(parameter.header, &value);
            }
        }
    }

    headers
}

/// Finds the annotations in `schema` and beneath it.
///
/// `path` leads to the argument that `schema` describes. It is `None` beneath any keyword but
/// `properties`, where an annotation is not allowed.
fn collect(
    schema: &Json,
    path: Option<&[String]>,
    found: &mut Vec<MirroredParameter>,
) -> Result<(), AnnotationError> {
    for (keyword, value) in schema.members() {
        if keyword == ANNOTATION {
            let parameter = read_annotation(schema, path)?;
            if found.iter().any(|other| other.header == parameter.header) {
                return Err(AnnotationError::Duplicate);
            }
            found.push(parameter);
        } else if keyword == "properties"
            && let Some(parent) = path
        {
            for (name, property) in value.members() {
                let path = [parent, &[name.into()]].concat();
                collect(&property, Some(&path), found)?;
            }
        } else if NAMING_KEYWORDS.contains(&keyword.as_ref()) {
            for (_, inner) in value.members() {
                collect(&inner, None, found)?;
            }
        } else if !DATA_KEYWORDS.contains(&keyword.as_ref()) {
            collect(&value, None, found)?;
        }
    }

    for inner in schema.items() {
        collect(&inner, None, found)?;
    }
    Ok(())
}

fn read_annotation(
    schema: &Json,
    path: Option<&[String]>,
) -> Result<MirroredParameter, AnnotationError> {
    let Some(path) = path.filter(|path| !path.is_empty()) else {
        return Err(AnnotationError::NotOnProperty);
    };

    let Some(name) = schema.get_str(ANNOTATION).filter(|name| !name.is_empty()) else {
        return Err(AnnotationError::InvalidName);
    };
    let header = HeaderName::try_from(format!("{PARAMETER_HEADER_PREFIX}{name}"))
        .map_err(|_| AnnotationError::InvalidName)?;

    if let Some(declared) = schema.get("type")
        && !can_be_mirrored(&declared)
    {
        return Err(AnnotationError::UnsupportedType);
    }

    Ok(MirroredParameter {
        header,
        path: path.to_vec(),
    })
}

/// `declared` is one type or a list of them. Only in a list is `null` allowed.
fn can_be_mirrored(declared: &Json) -> bool {
    let is_unsupported = |name: &Json| {
        matches!(
            name.as_str().as_deref(),
            Some("number" | "object" | "array")
        )
    };

    let is_only_null = declared.as_str().as_deref() == Some("null");
    !is_only_null
        && !is_unsupported(declared)
        && !declared.items().any(|name| is_unsupported(&name))
}
