//! Strict JSON and JSON-RPC, with serde_json as the second opinion.
#![no_main]

use byleave_wire::{Json, JsonError, Message, reveal_json};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let theirs = serde_json::from_slice::<Value>(bytes);
    match (Json::parse(bytes.to_vec()), theirs) {
        (Ok(ours), Ok(theirs)) => {
            assert_eq!(ours.to_value(), theirs);
            rewriting_keeps_the_meaning(&ours);
        }
        (Ok(ours), Err(error)) => {
            let beyond_serde = ["number out of range", "recursion limit"]
                .iter()
                .any(|&limit| error.to_string().starts_with(limit));
            assert!(
                beyond_serde || ours.has_lone_surrogate(),
                "accepted what serde_json refuses: {error}"
            );
            rewriting_keeps_the_meaning(&ours);
        }
        (Err(error), Ok(_)) => assert!(
            matches!(error, JsonError::DuplicateKey(_)),
            "refused valid JSON: {error}"
        ),
        (Err(_), Err(_)) => {}
    }
});

fn rewriting_keeps_the_meaning(json: &Json) {
    let mut line = Vec::new();
    json.write_line(&mut line);
    for rewritten in [
        line,
        json.pretty().into(),
        json.canonical().bytes().into(),
        reveal_json(json.text()).as_bytes().into(),
    ] {
        assert_eq!(
            Json::parse(rewritten)
                .expect("our own output parses")
                .to_value(),
            json.to_value()
        );
    }

    for (key, value) in json.members() {
        assert_eq!(
            json.get(&key).expect("a listed member is found").bytes(),
            value.bytes()
        );
        assert!(!json.without(&[&key]).has(&key));
    }

    if let Ok(message) = Message::read(json) {
        let written = message.to_json();
        assert_eq!(
            Message::read(&written)
                .expect("a written message reads")
                .to_json()
                .bytes(),
            written.bytes()
        );
    }
}
