//! LineDecoder and server-sent events: where a stream is cut changes nothing, and an outline agrees
//! with the whole message.
#![no_main]

use byleave_wire::Kind;
use byleave_wire::frames::{Event, EventDecoder, Frame, LineDecoder, outline_of, parse};
use bytes::Bytes;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [size, limit, stream @ ..] = input else {
        return;
    };
    let size = usize::from(*size % 16) + 1;
    let limit = usize::from(*limit);

    assert_eq!(lines(stream, size, limit), lines(stream, usize::MAX, limit));
    assert_eq!(
        events(stream, size, limit),
        events(stream, usize::MAX, limit)
    );

    for line in lines(stream, size, limit) {
        assert!(line.as_ref().map_or(0, Bytes::len) <= limit);
        let outline = outline_of(&line).expect("an outline is valid JSON");
        if let Ok(message) = parse(&line)
            && let Some((_, id)) = message.members().take(16).find(|(key, _)| key == "id")
            && matches!(id.kind(), Kind::Number | Kind::String)
        {
            assert_eq!(outline.get("id"), Some(id));
        }
    }
});

fn lines(stream: &[u8], size: usize, limit: usize) -> Vec<Frame> {
    let mut decoder = LineDecoder::new(limit);
    let mut found = decode(stream, size, |piece| decoder.next(piece));
    found.extend(decoder.finish());
    found
}

fn events(stream: &[u8], size: usize, limit: usize) -> (Vec<Event>, Option<Vec<u8>>) {
    let mut decoder = EventDecoder::new(limit);
    let found = decode(stream, size, |piece| decoder.next(piece));
    (found, decoder.last_id)
}

fn decode<T>(stream: &[u8], size: usize, mut next: impl FnMut(&mut Bytes) -> Option<T>) -> Vec<T> {
    let mut found = Vec::new();
    for mut piece in stream.chunks(size).map(Bytes::copy_from_slice) {
        found.extend(std::iter::from_fn(|| next(&mut piece)));
    }
    found
}
