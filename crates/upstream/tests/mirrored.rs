use byleave_upstream::mirrored_parameters;

/// Each header as `name: value`, or what is wrong with the properties.
fn headers(properties: &str, arguments: &str) -> Result<Vec<String>, Box<dyn std::error::Error>> {
    let (schema, arguments) = (
        format!(r#"{{"properties":{properties}}}"#).parse()?,
        arguments.parse()?,
    );
    let parameters = mirrored_parameters(&schema)?;
    Ok(parameters
        .iter()
        .filter_map(|one| Some(format!("{}: {}", one.header, one.value(&arguments)?)))
        .collect())
}

#[test]
fn plain_properties_are_mirrored_unless_null_or_absent() {
    let properties = r#"{"a":{"type":"string","x-mcp-header":"A"}, "b":{"type":["integer","null"],"x-mcp-header":"B"},
                         "c":{"properties":{"d":{"type":"boolean","x-mcp-header":"D"}}}}"#;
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
    for (properties, problem) in [
        (
            r#"{"a":{"type":"string","x-mcp-header":""}}"#,
            "not a header name",
        ),
        (
            r#"{"a":{"type":"string","x-mcp-header":"A: b"}}"#,
            "not a header name",
        ),
        (
            r#"{"a":{"type":"number","x-mcp-header":"A"}}"#,
            "other than a string",
        ),
        (
            r#"{"a":{"x-mcp-header":"A"},"b":{"x-mcp-header":"a"}}"#,
            "the same",
        ),
        (
            r#"{"a":{"items":{"properties":{"b":{"x-mcp-header":"B"}}}}}"#,
            "plain property",
        ),
        (
            r#"{"a":{"oneOf":[{"x-mcp-header":"A"}]}}"#,
            "plain property",
        ),
    ] {
        assert!(
            headers(properties, "{}")
                .unwrap_err()
                .to_string()
                .contains(problem),
            "{properties}"
        );
    }
}
