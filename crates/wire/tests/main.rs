mod frames;
mod mirrored;
mod progress;

use byleave_wire::mcp::{decode_header_value, encode_header_value};
use byleave_wire::rpc::case_variant;
use byleave_wire::{
    Digest, Json, JsonError, MAX_DEPTH, Message, ObjectWriter, Secret, object, reveal, reveal_json,
    reveal_line,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

#[expect(clippy::unwrap_used, reason = "a test's own input")]
fn json(text: &str) -> Json {
    text.parse().unwrap()
}

#[test]
fn values_keep_their_spelling() {
    let value = json(r#" {"n": 1234567890123456789012, "f": 1.50e+3, "s": "\u00e9"} "#);
    assert_eq!(value.get("n").unwrap().text(), "1234567890123456789012");
    assert_eq!(
        value.with("x", &true).text(),
        r#"{"n":1234567890123456789012,"f":1.50e+3,"s":"\u00e9","x":true}"#
    );
    assert_eq!(
        serde_json::from_str::<Json>(&serde_json::to_string(&value).unwrap())
            .unwrap()
            .text(),
        value.text()
    );
}

#[test]
fn a_key_may_not_repeat_however_it_is_spelled() {
    let many: String = (0..40).map(|key| format!("\"k{key}\":0,")).collect();
    for text in [
        r#"{"a":1,"a":2}"#,
        r#"{"a":1,"\u0061":2}"#,
        r#"[{"x":{"a":1,"b":2,"a":3}}]"#,
        &format!("{{{many}\"k7\":1}}"),
    ] {
        assert!(
            matches!(text.parse::<Json>(), Err(JsonError::DuplicateKey(_))),
            "{text}"
        );
    }
    assert!(r#"{"a":{"a":1},"A":2}"#.parse::<Json>().is_ok());
}

#[test]
fn what_is_not_json_is_refused() {
    for text in [
        "",
        "{",
        "[1,]",
        "{\"a\":1,}",
        "01",
        "1.",
        "+1",
        "NaN",
        "\"\t\"",
        "\"\\x\"",
        "\"\\u12\"",
        "1 2",
        "\u{feff}1",
        "{a:1}",
    ] {
        assert!(
            matches!(text.parse::<Json>(), Err(JsonError::Syntax(_))),
            "{text:?}"
        );
    }
    assert_eq!(Json::parse(&b"\"\xff\""[..]), Err(JsonError::NotUtf8));
}

#[test]
fn nesting_is_bounded() {
    let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    assert!(nested(MAX_DEPTH).parse::<Json>().is_ok());
    assert_eq!(
        nested(MAX_DEPTH + 1).parse::<Json>(),
        Err(JsonError::TooDeep)
    );
}

#[test]
fn equality_ignores_order_and_space_but_no_digit() {
    let digest = |text| Digest::of_json(&json(text));
    assert_eq!(
        digest(r#"{"a": [1, "é"], "b": null}"#),
        digest(r#"{"b":null,"a":[1,"\u00e9"]}"#)
    );
    assert_ne!(digest("9007199254740993"), digest("9007199254740992"));
    assert_ne!(digest("1"), digest("1.0"));
    assert_ne!(digest(r#""\ud800""#), digest(r#""\ud801""#));
}

#[test]
fn half_a_surrogate_pair_is_noticed() {
    assert!(json(r#"["\ud83d"]"#).has_lone_surrogate());
    assert!(!json(r#"["\ud83d\ude00"]"#).has_lone_surrogate());
    assert_eq!(
        json(r#""\ud83d\u0041\ud83d\ude00""#).as_str().unwrap(),
        "\u{fffd}A😀"
    );
}

#[test]
fn serde_json_gives_no_key_a_meaning() {
    for key in [
        "$serde_json::private::RawValue",
        "$serde_json::private::Number",
    ] {
        for inner in ["1", r#""1""#] {
            let text = format!(r#"[{{"{key}": {inner}}},{{"a":{{"{key}":{inner}}}}}]"#);

            let items: Vec<Json> = serde_json::from_str(&text).unwrap();
            assert_eq!(serde_json::to_string(&items).unwrap(), text);
            assert_eq!(items[0].to_value()[key].to_string(), inner);
        }
    }
}

#[test]
fn what_is_stored_may_wrap_the_deepest_message() {
    let wrapped = "[".repeat(MAX_DEPTH + 8) + &"]".repeat(MAX_DEPTH + 8);

    let stored: Json = serde_json::from_str(&wrapped).unwrap();
    assert_eq!(stored.text(), wrapped);
}

#[test]
fn an_envelope_has_one_reading() {
    let read = |text| Message::read(&json(text));

    let request = read(r#"{"jsonrpc":"2.0","id":"7","method":"m"}"#);
    assert!(matches!(request, Ok(Message::Request { id, .. }) if id.text() == r#""7""#));

    for text in [
        r#"{"jsonrpc":"2.0","id":1,"method":"a","Method":"b"}"#,
        r#"{"jsonrpc":"2.0","id":1,"method":"a","result":{}}"#,
        r#"{"jsonrpc":"2.0","id":null,"method":"a"}"#,
        r#"{"jsonrpc":"2.0","id":1,"method":"a","params":[]}"#,
        r#"{"id":1,"method":"a"}"#,
    ] {
        assert!(read(text).is_err(), "{text}");
    }
    assert_eq!(
        case_variant(&json(r#"{"paramſ":1}"#), &["params"]).as_deref(),
        Some("paramſ")
    );
}

#[test]
fn hidden_characters_are_shown_and_ordinary_text_is_not_touched() {
    assert_eq!(
        reveal("a\u{202e}b\u{1b}[0m\u{e0041}\u{a0}\n東京 é"),
        "a\\u{202e}b\\u{1b}[0m\\u{e0041}\\u{a0}\n東京 é"
    );
    assert_eq!(reveal_line("a\nb"), "a\\nb");
    assert_eq!(
        reveal_json("[\n\"\u{202e}\u{e0041}\"]"),
        r#"["\u202e\udb40\udc41"]"#
    );
    assert_eq!(format!("{:?}", Secret::new("hunter2")), "Secret(…)");
}

fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any_text().prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 48, 16, |inner| {
        let members =
            prop::collection::vec((any_text(), inner.clone()), 0..16).prop_map(Value::from_iter);
        prop_oneof![
            prop::collection::vec(inner, 0..6).prop_map(Value::from),
            members
        ]
    })
}

/// Mostly the usual escapes, and now and then something that ends or breaks the string.
fn long_string() -> impl Strategy<Value = String> {
    let usual = prop::sample::select(&["a", "é", "text ", r"\n", r#"\""#, r"\t"][..]);
    let rare = prop::sample::select(
        &[
            r"\\", r"\", "\"", r#"",""#, r#"\\",""#, "\n", r"\u0041", r"\x", r"\/",
        ][..],
    );
    prop::collection::vec(prop_oneof![40 => usual, 1 => rare], 0..100)
        .prop_map(|parts| format!("[\"{}\"]", parts.concat()))
}

fn any_text() -> impl Strategy<Value = String> {
    prop::collection::vec(any::<char>(), 0..20).prop_map(String::from_iter)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn we_read_what_serde_json_writes(value in any_value()) {
        let parsed = json(&format!("{value:#}"));
        prop_assert_eq!(&parsed.to_value(), &value);
        prop_assert_eq!(&json(&parsed.pretty()), &parsed);

        let member = object! { "key" => parsed }.get("key").unwrap();
        prop_assert_eq!(&member.canonical().to_value(), &value);

        let nested = ObjectWriter::new()
            .object("empty", |empty| empty)
            .object("full", |full| full.member("a", &parsed).member("b", "{"))
            .member("last", &parsed)
            .into_line();
        let full = serde_json::json!({ "a": value, "b": "{" });
        let expected = serde_json::json!({ "empty": {}, "full": full, "last": value });
        prop_assert!(!nested.contains(&b'\n'));
        prop_assert_eq!(serde_json::from_slice::<Value>(&nested).unwrap(), expected);

        let mut line = Vec::new();
        parsed.write_line(&mut line);
        prop_assert_eq!(line.iter().position(|byte| *byte == b'\n'), Some(line.len() - 1));
        prop_assert_eq!(serde_json::from_slice::<Value>(&line).unwrap(), value);
    }

    #[test]
    fn a_long_string_ends_where_serde_json_says_or_is_refused_by_both(
        texts in prop::collection::vec(long_string(), 40),
    ) {
        for text in texts {
            let ours = text.parse::<Json>().ok().map(|json| json.to_value());
            prop_assert_eq!(ours, serde_json::from_str::<Value>(&text).ok(), "{}", text);
        }
    }

    #[test]
    fn header_values_come_back_whole(text in any_text()) {
        let encoded = encode_header_value(&text);
        prop_assert!(encoded.is_ascii());
        prop_assert_eq!(decode_header_value(&encoded).unwrap(), text.as_str());
    }
}
