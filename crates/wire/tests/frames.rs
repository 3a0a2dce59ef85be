//! Cutting streams into lines and events.

use std::time::Duration;

use byleave_wire::frames::{Event, EventDecoder, EventKind, Frame, LineDecoder, outline_of};
use bytes::Bytes;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn pieces(text: &str, size: usize) -> impl Iterator<Item = Bytes> {
    text.as_bytes().chunks(size).map(Bytes::copy_from_slice)
}

fn lines(text: &str, size: usize, limit: usize) -> Vec<Frame> {
    let mut decoder = LineDecoder::new(limit);
    let mut found = Vec::new();
    for mut piece in pieces(text, size) {
        found.extend(std::iter::from_fn(|| decoder.next(&mut piece)));
    }
    found.extend(decoder.finish());
    found
}

fn events(text: &str, size: usize, limit: usize) -> (Vec<Event>, EventDecoder) {
    let mut decoder = EventDecoder::new(limit);
    let mut found = Vec::new();
    for mut piece in pieces(text, size) {
        found.extend(std::iter::from_fn(|| decoder.next(&mut piece)));
    }
    (found, decoder)
}

fn whole(text: &'static str) -> Frame {
    Ok(text.into())
}

fn outline(frame: &Frame) -> String {
    outline_of(frame)
        .map(|outline| outline.to_string())
        .unwrap_or_default()
}

#[test]
fn lines_lose_their_marks_and_blank_ones_are_skipped() {
    assert_eq!(
        lines("\u{feff}one\r\n\n \r\ntwo\nlast", 2, 99),
        [whole("one"), whole("two"), whole("last")]
    );
}

#[test]
fn a_line_past_the_limit_keeps_its_id_and_the_next_is_read() {
    let long = format!(
        r#"{{"result":{{"id":1,"text":"\"}}{}"}},"jsonrpc":"2.0","id":7}}"#,
        "x".repeat(9000)
    );
    let found = lines(&format!("{long}\nnext\n"), 100, 1000);
    assert!(found[0].is_err());
    assert_eq!(
        outline(&found[0]),
        r#"{"result":{},"jsonrpc":"2.0","id":7}"#
    );
    assert_eq!(found[1], whole("next"));
}

#[test]
fn the_limit_itself_passes() {
    assert_eq!(lines("1234\n", 1, 4), [whole("1234")]);
    assert!(lines("12345\n", 1, 4)[0].is_err());
}

#[test]
fn broken_messages_keep_what_can_be_read() {
    assert_eq!(
        outline(&whole(r#"{"id":3,"result":{"a":NaN}}"#)),
        r#"{"id":3,"result":{}}"#
    );
    assert_eq!(outline(&whole(r#"{"result":NaN,"id":3}"#)), r#"{"id":3}"#);
    assert_eq!(
        outline(&whole(r#"{"id":3,"id":4,"result":[[1]]}"#)),
        r#"{"id":3,"result":[]}"#
    );
    assert_eq!(
        outline(&whole(r#"{"id":3,"result":{"text":"cut o"#)),
        r#"{"id":3}"#
    );
    assert_eq!(outline(&whole(r#"sending {"id":3,"result":{}}"#)), "{}");
}

#[test]
fn events_follow_the_standard() {
    let stream = "\u{feff}event: endpoint\rdata:/post\r\r: comment\n\nid: 1\nretry: 20\ndata:\n\n\
                  data: a\r\ndata\r\ndata:  b\r\n\r\n\
                  event: ping\ndata: c\n\nid: 2\ndata: unfinished\n";
    let (found, decoder) = events(stream, 3, 99);
    let expected = [
        (EventKind::Endpoint, "/post"),
        (EventKind::Message, "a\n\n b"),
        (EventKind::Other, "c"),
    ];
    assert_eq!(
        found,
        expected.map(|(kind, data)| Event {
            kind,
            data: whole(data)
        })
    );
    assert_eq!(
        (decoder.last_id, decoder.retry),
        (Some(b"1".into()), Some(Duration::from_millis(20)))
    );
}

#[test]
fn an_id_with_a_null_and_a_retry_with_a_sign_are_ignored() {
    let (_, decoder) = events("id: 1\nretry: 20\n\nid: 2\0\nretry: +30\n\n", 3, 99);
    assert_eq!(
        (decoder.last_id, decoder.retry),
        (Some(b"1".into()), Some(Duration::from_millis(20)))
    );
}

#[test]
fn an_event_past_the_limit_keeps_its_id_and_the_next_is_read() {
    let (found, _) = events(
        "data: {\"result\":[1,2,3,4,5,6],\ndata: \"id\":7}\n\ndata: next\n\n",
        5,
        10,
    );
    assert!(found[0].data.is_err());
    assert_eq!(outline(&found[0].data), r#"{"result":[],"id":7}"#);
    assert_eq!(found[1].data, whole("next"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn where_a_stream_is_cut_changes_nothing(
        text in r#"(data:|id:|event:|[ \r\n\u{feff}{}",:\\a1]){0,60}"#,
        size in 1..9usize,
    ) {
        prop_assert_eq!(lines(&text, size, 12), lines(&text, 999, 12));
        prop_assert_eq!(events(&text, size, 12).0, events(&text, 999, 12).0);
    }
}
