//! Which arguments a schema marks to be repeated in headers.

use byleave_wire::mirrored::{AnnotationError, mirrored_parameters};

use crate::json;

/// Each header as `name: value`, or what is wrong with the properties.
fn headers(properties: &str, arguments: &str) -> Result<Vec<String>, AnnotationError> {
    let schema = json(&format!(r#"{{"properties":{properties}}}"#));
    let arguments = json(arguments);

    let mut headers = Vec::new();
    for parameter in mirrored_parameters(&schema)? {
        if let Some(value) = parameter.value(&arguments) {
            headers.push(format!("{}: {value}", parameter.header));
        }
    }
    Ok(headers)
}

#[test]
fn plain_properties_are_mirrored_unless_null_or_absent() {
    let properties = r#"{
        "a": {"type": "string", "x-mcp-header": "A"},
        "b": {"type": ["integer", "null"], "x-mcp-header": "B"},
        "c": {"properties": {"d": {"type": "boolean", "x-mcp-header": "D"}}}
    }"#;

    let all = headers(properties, r#"{"a":"x","b":-7,"c":{"d":true}}"#).unwrap();
    assert_eq!(
        all,
        ["mcp-param-a: x", "mcp-param-b: -7", "mcp-param-d: true"]
    );
    assert!(headers(properties, r#"{"b":null}"#).unwrap().is_empty());
}

#[test]
fn data_and_property_names_are_not_annotations() {
    let properties = r#"{"x-mcp-header":{"type":"string"}, "a":{"default":{"x-mcp-header":""}}}"#;
    assert!(headers(properties, "{}").unwrap().is_empty());
}

#[test]
fn invalid_annotations_are_named() {
    use AnnotationError::{Duplicate, InvalidName, NotOnProperty, UnsupportedType};

    for (properties, problem) in [
        (r#"{"a":{"type":"string","x-mcp-header":""}}"#, InvalidName),
        (
            r#"{"a":{"type":"string","x-mcp-header":"A: b"}}"#,
            InvalidName,
        ),
        (
            r#"{"a":{"type":"number","x-mcp-header":"A"}}"#,
            UnsupportedType,
        ),
        (
            r#"{"a":{"x-mcp-header":"A"},"b":{"x-mcp-header":"a"}}"#,
            Duplicate,
        ),
        (
            r#"{"a":{"items":{"properties":{"b":{"x-mcp-header":"B"}}}}}"#,
            NotOnProperty,
        ),
        (r#"{"a":{"oneOf":[{"x-mcp-header":"A"}]}}"#, NotOnProperty),
    ] {
        assert_eq!(headers(properties, "{}"), Err(problem), "{properties}");
    }
}
