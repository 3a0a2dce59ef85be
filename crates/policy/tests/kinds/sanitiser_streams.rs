//! Sanitising output that comes in pieces.

use byleave_policy::StreamSanitiser;

use super::sanitiser::{MASK, SECRETS, credentials, sanitiser};

fn stream() -> StreamSanitiser {
    StreamSanitiser::new(sanitiser().for_command_output())
}

/// All that is shown when the stream pauses after each piece.
fn shown<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut stream = stream();
    let mut output = String::new();

    for piece in pieces {
        output += &stream.feed(piece);
        output += &stream.pause();
    }

    output + &stream.flush()
}

/// Every way to cut the text in two, and then the text byte by byte.
fn cuts(text: &str) -> Vec<Vec<&[u8]>> {
    let bytes = text.as_bytes();

    let mut cuts: Vec<Vec<&[u8]>> = (0..=bytes.len())
        .map(|at| vec![&bytes[..at], &bytes[at..]])
        .collect();
    cuts.push(bytes.chunks(1).collect());
    cuts
}

#[test]
fn a_secret_is_masked_wherever_the_stream_is_cut() {
    let known = SECRETS.map(|secret| (secret.to_owned(), 3));

    // All that may get out of a credential is its issuer's well-known prefix.
    let by_shape = credentials().into_iter().map(|secret| (secret, 10));

    for (secret, may_show) in by_shape.chain(known) {
        for pieces in cuts(&format!("one\nkey={secret} two\n")) {
            let output = shown(pieces);

            let start = output.strip_prefix("one\nkey=").unwrap();
            let start = start.strip_suffix(&format!("{MASK} two\n"));
            let start = start.unwrap_or_else(|| panic!("{output}"));
            assert!(
                secret.starts_with(start) && start.len() <= may_show,
                "{output}"
            );
        }
    }
}

#[test]
fn a_labelled_key_is_masked_wherever_the_stream_is_cut() {
    let text = format!("aws_secret_access_key = {}\n", "aB3/+".repeat(8));

    for pieces in cuts(&text) {
        assert_eq!(shown(pieces), format!("aws_secret_access_key = {MASK}\n"));
    }
}

#[test]
fn other_text_is_the_same_wherever_the_stream_is_cut() {
    let certificate = "-----BEGIN CERTIFICATE-----\nQUJD\n-----END CERTIFICATE-----\n";
    let text = format!("é 日本 \u{1b}[1;31mtask-list\u{1b}[0m CANARY\n{certificate}end");

    for pieces in cuts(&text) {
        assert_eq!(
            shown(pieces),
            format!("é 日本 task-list CANARY\n{certificate}end")
        );
    }
}

#[test]
fn lines_come_at_once_and_a_prompt_after_a_pause() {
    let mut stream = stream();

    assert_eq!(stream.feed(b"first\nContinue"), "first\n");
    assert_eq!(stream.pause(), "Continue");
    assert_eq!(stream.flush(), "");
}

#[test]
fn a_line_without_end_is_not_held_for_ever() {
    let mut stream = stream();
    let piece = format!("sk-{}", ".".repeat(100_000));

    assert_eq!(stream.feed(piece.as_bytes()), piece);
}

#[test]
fn bytes_that_are_no_text_are_replaced() {
    assert_eq!(shown([&b"a\xffb\xe6"[..], b"\x97"]), "a\u{fffd}b\u{fffd}");
}
