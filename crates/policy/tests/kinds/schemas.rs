//! A schema refuses no call that its server takes, and a flaw in it costs only the calls that meet
//! the flaw.

use serde_json::{Value, json};

use super::scene::Scene;

/// Checks arguments against a schema. Each invalid case has words that its message must hold.
#[track_caller]
fn expect(schema: Value, valid: &[Value], invalid: &[(Value, &str)]) {
    let scene = Scene::new();
    let judge = scene.judge_with_schema(&schema);

    for arguments in valid {
        assert_eq!(judge.validate(arguments), Ok(()), "{arguments} in {schema}");
    }

    for (arguments, words) in invalid {
        let outcome = judge.validate(arguments);
        let is_expected = outcome.as_ref().is_err_and(|why| why.contains(words));

        assert!(is_expected, "{arguments} in {schema} gave {outcome:?}");
    }
}

/// A schema with the property under test, `a`, and a sound one, `n`.
fn with_property(property: Value) -> Value {
    json!({
        "type": "object",
        "properties": { "a": property, "n": { "type": "integer" } },
        "$defs": { "word": { "type": "string" } },
    })
}

#[test]
fn null_is_valid_where_the_schema_announces_it() {
    let word = json!({ "$ref": "#/$defs/word" });
    let properties = [
        json!({ "type": "string", "default": null }),
        json!({ "type": ["string", "array"], "nullable": true }),
        json!({ "type": "string", "enum": ["x"], "default": null }),
        json!({ "const": "x", "default": null }),
        json!({ "$ref": "#/$defs/word", "default": null }),
        json!({ "allOf": [word], "default": null }),
        json!({ "anyOf": [word], "default": null }),
        json!({ "oneOf": [word], "default": null }),
        json!({ "oneOf": [word, { "type": "null" }], "default": null }),
    ];

    for property in properties {
        expect(
            with_property(property),
            &[json!({ "a": null }), json!({ "a": "x" })],
            &[(json!({ "a": 1 }), "`a`"), (json!({ "n": null }), "`n`")],
        );
    }
}

#[test]
fn null_is_valid_at_any_depth() {
    let item = json!({ "properties": { "b": { "type": "string", "default": null } } });
    let list = json!({ "anyOf": [{ "type": "array", "items": item }, { "type": "boolean" }] });

    expect(
        with_property(list),
        &[json!({ "a": [{ "b": null }] })],
        &[(json!({ "a": [{ "b": 1 }] }), "`a`")],
    );
}

#[test]
fn a_flaw_affects_only_the_calls_that_use_its_property() {
    let flawed = [
        json!({ "$ref": "#/$defs/missing" }),
        json!({ "$ref": "https://schemas.test/a.json" }),
        json!({ "type": "string", "pattern": "(" }),
        json!({ "type": "text" }),
        json!({ "maxLength": "3" }),
        json!({ "not": { "$ref": "#/$defs/missing" } }),
        json!({ "if": { "pattern": "(" }, "then": false }),
        json!("string"),
    ];

    for property in flawed {
        expect(
            with_property(property),
            &[json!({}), json!({ "n": 1 })],
            &[
                (
                    json!({ "a": "x" }),
                    "`a`: the tool's schema for it is unusable",
                ),
                (json!({ "n": "1" }), "`n`"),
            ],
        );
    }
}

#[test]
fn a_flaw_is_confined_inside_objects_and_definitions_too() {
    let schema = json!({
        "properties": {
            "a": { "$ref": "#/components/a" },
            "into_flaw": { "$ref": "#/$defs/flawed/items" },
            "old_style": { "minimum": 1, "exclusiveMinimum": true },
        },
        "components": { "a": { "properties": { "bad": { "type": 7 }, "good": { "maximum": 1 } } } },
        "$defs": { "flawed": { "type": "list", "items": {} } },
    });

    expect(
        schema,
        &[json!({ "a": { "good": 1 }, "old_style": 2 })],
        &[
            (json!({ "a": { "bad": 1 } }), "`a.bad`"),
            (json!({ "a": { "good": 2 } }), "`a.good`"),
            (json!({ "into_flaw": 1 }), "unusable"),
            (json!({ "old_style": 1 }), "`old_style`"),
        ],
    );
}

#[test]
fn a_slip_whose_meaning_is_plain_costs_nothing() {
    let properties = [
        json!({ "type": "string", "pattern": r"^[\w-.]+$" }),
        json!({ "type": "string", "pattern": r"^[.-\w]+$" }),
        json!({ "maxLength": 5, "required": true }),
        json!({ "maxLength": 5, "description": 7, "enum": null }),
        json!({ "maxLength": 5, "type": ["string", "string"] }),
    ];

    for property in properties {
        expect(
            with_property(property),
            &[json!({ "a": "a-b.c" })],
            &[(json!({ "a": "not one word" }), "`a`")],
        );
    }

    let from_go = json!({ "type": "object", "properties": null, "required": null });
    expect(from_go, &[json!({})], &[(json!({ "a": 1 }), "no argument")]);
}

#[test]
fn a_flaw_in_the_root_itself_refuses_every_call() {
    expect(json!({ "type": "record" }), &[], &[(json!({}), "unusable")]);
}
