//! What the sanitiser takes out of a result, and what it leaves.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use byleave_policy::Sanitiser;
use byleave_wire::{Json, Secret, object};
use proptest::prelude::any;

use super::scene::{fragments, samples};

pub const MASK: &str = "[masked by byleave]";
const HIDDEN: &str = "[hidden text removed by byleave]";
const RED: &str = "[ESC[31m removed by byleave]";
const RESET: &str = "[ESC[0m removed by byleave]";
pub const SECRETS: [&str; 3] = ["CANARY-OUT", "p\"ä/ss\\wörd 9", "密码密码"];

pub fn sanitiser() -> Sanitiser {
    Sanitiser::new(&SECRETS.map(Secret::new))
}

/// Cleans text both as it is and inside JSON, which must agree.
fn clean(text: &str) -> String {
    let cleaned = sanitiser().text(text).into_owned();
    for sanitiser in [
        sanitiser(),
        Sanitiser::new(&[Secret::new(SECRETS[0]), Secret::new(SECRETS[1])]),
    ] {
        assert_eq!(
            sanitiser.json(&Json::of(text)).unwrap().as_str().unwrap(),
            sanitiser.text(text)
        );
    }
    cleaned
}

/// Built here, so that no scanner takes this file for a leak.
pub fn credentials() -> Vec<String> {
    let body = |length: usize| "a1B2c3D4".chars().cycle().take(length).collect::<String>();
    let tokens = [
        ("ghp_", 36),
        ("ghs_", 36),
        ("github_pat_", 82),
        ("glpat-", 20),
        ("xoxb-1234-5678-", 24),
        ("sk-", 48),
        ("sk-ant-api03-", 95),
        ("sk-proj-", 120),
        ("sk_live_", 24),
        ("AIza", 35),
        ("npm_", 36),
        ("hf_", 34),
        ("byleave_agent_", 64),
    ];
    let mut all: Vec<String> = tokens
        .iter()
        .map(|(prefix, length)| format!("{prefix}{}", body(*length)))
        .collect();
    all.push(format!("AKIA{}", body(16).to_uppercase()));
    all.push(format!("eyJ{}.eyJ{}.{}", body(20), body(40), body(43)));
    all.push(format!(
        "-----BEGIN RSA {0}-----\r\n{1}\r\n{1}==\r\n-----END RSA {0}-----",
        "PRIVATE KEY",
        body(64)
    ));
    all
}

#[test]
fn secrets_and_credentials_are_masked_wherever_they_stand() {
    for secret in credentials().into_iter().chain(SECRETS.map(String::from)) {
        for (before, after) in [
            ("", ""),
            ("key=", "&x"),
            ("a\n", "\nb"),
            ("é \"", "\" 日本"),
            ("Bearer%20", "."),
        ] {
            assert_eq!(
                clean(&format!("{before}{secret}{after}")),
                format!("{before}{MASK}{after}")
            );
        }
    }
    assert_eq!(
        clean(&format!("aws_secret_access_key = {}\n", "aB3/+".repeat(8))),
        format!("aws_secret_access_key = {MASK}\n")
    );
    assert_eq!(
        clean("?p=p%22%C3%A4%2Fss%5Cw%C3%B6rd%209 Q0FOQVJZLU9VVA=="),
        format!("?p={MASK} {MASK}==")
    );
    let cut_short = format!(
        "-----BEGIN {}-----\n     2\t{}\n… truncated",
        "PRIVATE KEY",
        "a1B2".repeat(16)
    );
    assert_eq!(clean(&cut_short), format!("{MASK}\n… truncated"));
}

#[test]
fn no_json_spelling_hides_a_secret_or_an_escape() {
    let sanitiser = Sanitiser::new(&[Secret::new(SECRETS[0]), Secret::new(SECRETS[1])]);
    let hidden = [
        ("\u{1b}[31m".to_owned(), RED),
        ("\u{e0041}".to_owned(), HIDDEN),
        ("\u{9b}0m".to_owned(), HIDDEN),
    ];
    let secrets = credentials()
        .into_iter()
        .chain(SECRETS[..2].iter().map(ToString::to_string))
        .map(|secret| (secret, MASK));
    for (text, expected) in secrets.chain(hidden) {
        for (seed, upper) in samples(20, (1..40usize, any::<bool>())) {
            let spell = |(at, character): (usize, char)| match character.encode_utf16(&mut [0; 2]) {
                _ if at % seed != seed / 2 => Json::of(&character.to_string())
                    .text()
                    .trim_matches('"')
                    .replace('\\', if character == '"' { "\\\"" } else { "\\" }),
                units if upper => units.iter().map(|unit| format!("\\u{unit:04X}")).collect(),
                units => units.iter().map(|unit| format!("\\u{unit:04x}")).collect(),
            };
            let spelled: Json = format!(
                "\"{}\"",
                text.chars().enumerate().map(spell).collect::<String>()
            )
            .parse()
            .unwrap();
            assert_eq!(
                sanitiser.json(&spelled).unwrap(),
                Json::of(expected),
                "{spelled}"
            );
            let copy = sanitiser
                .json(&Json::of(&format!("{{\"a\": {spelled}, \"n\": 1.0}}")))
                .unwrap();
            assert_eq!(
                copy.as_str().unwrap(),
                format!("{{\"a\": \"{expected}\", \"n\": 1.0}}"),
                "{spelled}"
            );
        }
    }
}

#[test]
fn escapes_and_tags_leave_a_mark() {
    let link = "\u{1b}]8;;https://other.test\u{1b}\\link\u{1b}]8;;\u{7}";
    let tags = "a\u{e0001}\u{e0068}\u{e0069}\u{e007f}b 🏴\u{e0068}\u{e0069}\u{e007f}";

    assert_eq!(clean("RED=\"\u{1b}[31m\""), format!("RED=\"{RED}\""));
    assert_eq!(clean(link), format!("{HIDDEN}link{HIDDEN}"));
    assert_eq!(clean("\u{1b}(B\u{1b}c\u{1b}"), HIDDEN);
    assert_eq!(clean("\u{1b}]never ended"), format!("{HIDDEN}never ended"));
    assert_eq!(clean(tags), format!("a{HIDDEN}b 🏴{HIDDEN}"));
}

#[test]
fn hidden_text_does_not_hide_a_secret() {
    let token = &credentials()[0];

    assert_eq!(clean("CANARY\u{e0020}-\u{1b}[0mOUT"), MASK);
    assert_eq!(clean("\u{1b}CANARY-OUT"), MASK);
    assert_eq!(
        clean(&format!("a\u{e0020}{token}")),
        format!("a{HIDDEN}{MASK}")
    );
    assert_eq!(clean(&format!("\u{1b}[31m{token}")), format!("{RED}{MASK}"));
}

#[test]
fn only_colour_codes_leave_a_commands_output_without_a_mark() {
    let sanitiser = sanitiser().for_command_output();

    let coloured = "\u{1b}[01;31m\u{1b}[Kred\u{1b}(B\u{1b}[m CANARY\u{1b}[1m-OUT";
    assert_eq!(sanitiser.text(coloured), format!("red {MASK}"));

    assert_eq!(
        sanitiser.text("a\u{1b}[2J b\u{e0041}"),
        format!("a[ESC[2J removed by byleave] b{HIDDEN}")
    );
}

const AWS_KEY_ID: &str = concat!("AKIA", "A1B2C3D4A1B2C3D4");

fn jwt(claims: &str) -> String {
    let header = BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"HS256"}"#);
    let claims = BASE64_URL_SAFE_NO_PAD.encode(claims);

    format!("{header}.{claims}.a1B2c3D4a1B2c3D4a1B2c3D4")
}

#[test]
fn a_signed_link_stays_whole() {
    let s3 = format!(
        "https://files.test/a.pdf?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential={AWS_KEY_ID}\
         %2F20270101%2Feu-west-1%2Fs3%2Faws4_request&X-Amz-Expires=300&X-Amz-Signature=0a1b"
    );
    let texts = [
        format!("[report]({s3})"),
        s3.replace('&', "&amp;"),
        format!(r#"{{"url": "{}"}}"#, s3.replace('&', "\\u0026")),
        s3.replace('?', "%3F").replace('=', "%3D"),
        format!("https://files.test/a?Signature=0a1b&AWSAccessKeyId={AWS_KEY_ID}"),
        format!("https://files.test/a?jwt={}", jwt(r#"{"path":"/a"}"#)),
        format!("https://files.test/a?token={}", jwt(r#"{"url":"a"}"#)),
    ];

    // The id of the key that signs is often one of the server's own secrets.
    let knowing_the_id = Sanitiser::new(&[Secret::new(AWS_KEY_ID)]);

    for text in texts {
        assert_eq!(clean(&text), text);
        assert_eq!(knowing_the_id.text(&text), text);
    }
}

#[test]
fn a_link_shelters_no_other_credential() {
    let session = jwt(r#"{"sub":"dana","url":"a"}"#);
    let for_one_file = jwt(r#"{"path":"/a"}"#);
    let token = &credentials()[0];

    let cases = [
        (
            "https://files.test/a?X-Amz-Credential=@&Expires=1",
            AWS_KEY_ID,
        ),
        ("https://files.test/a?key=@&Signature=0a1b", AWS_KEY_ID),
        (
            "https://files.test/a?Signature=0a1b AWSAccessKeyId=@",
            AWS_KEY_ID,
        ),
        (
            "https://files.test/a?X-Amz-Credential=@&Signature=0a1b",
            token,
        ),
        (
            "https://files.test/a?X-Amz-Credential=@&Signature=0a1b",
            SECRETS[0],
        ),
        ("https://files.test/a?token=@", &session),
        ("token=@", &for_one_file),
    ];

    for (text, secret) in cases {
        assert_eq!(clean(&text.replace('@', secret)), text.replace('@', MASK));
    }
}

#[test]
fn ordinary_text_is_not_even_copied() {
    let texts = [
        "naïve Ελληνικά Привет 日本語 한국어 ไทย \u{200f}שלום می\u{200c}خواهم क्\u{200d}ष «\u{a0}°»",
        "👨\u{200d}👩\u{200d}👧 ❤\u{fe0f} 🇫🇷 🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f} 葛\u{e0100}",
        "a\tb\r\nc\u{c}",
        r#"const RED = "\u001b[31m"; if (key.startsWith("-----BEGIN PRIVATE KEY-----")) end("-----END PRIVATE KEY-----");"#,
        "-----BEGIN PRIVATE KEY-----\n...\n-----END PRIVATE KEY-----",
        "/AKIA[0-9A-Z]{16}/ ghp_token xoxb-your-bot-token-goes-here sk-learn task-0123456789abcdef0123456789abcdef npm_config_registry",
        "aws_secret_access_key = os.environ['X']; password = \"hunter2\"; postgres://app:secret@localhost/app",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b sha512-z4PhNX7vuL3xVChQ1m2AB9Yg5AULVxXcg/SpIdNs6c5H0NE8XYXysP+DGNKHfuwvY7kxvUdBeoGlODJ6+SfaPg==",
    ];
    for text in texts {
        assert!(matches!(sanitiser().text(text), Cow::Borrowed(_)), "{text}");
        let value = object! { "text" => text };
        assert!(
            std::ptr::eq(sanitiser().json(&value).unwrap().bytes(), value.bytes()),
            "{text}"
        );
    }
    assert_eq!(
        Sanitiser::new(&[Secret::new("true"), Secret::new("")]).text("true"),
        "true"
    );
}

#[test]
fn the_rest_of_a_value_keeps_its_bytes() {
    let value: Json =
        r#"{ "CANARY-OUT": [1234567890123456789012, "\u00e9", "x CANARY-OUT \u001b[0m"] }"#
            .parse()
            .unwrap();
    let around = |end: &str| {
        format!(r#"{{ "{MASK}": [1234567890123456789012, "\u00e9", "x {MASK} {end}"] }}"#)
    };
    assert_eq!(sanitiser().json(&value).unwrap().text(), around(RESET));
    assert_eq!(
        sanitiser().secrets_only(&value).unwrap().text(),
        around("\\u001b[0m")
    );
}

#[test]
fn a_mask_is_noticed_however_it_is_spelled() {
    assert!(Sanitiser::holds_mask(
        &object! { "a" => [format!("KEY={MASK}")] }
    ));
    assert!(Sanitiser::holds_mask(
        &r#"["\u005bmasked by byleave]"]"#.parse().unwrap()
    ));
    assert!(!Sanitiser::holds_mask(&object! { "a" => "masked by tape" }));
}

#[test]
fn nothing_is_left_after_one_pass_and_nothing_goes_unmarked() {
    const PARTS: &[&str] = &[
        "CANARY",
        "-OUT",
        "\u{1b}",
        "[",
        "]",
        "0m",
        "\u{7}",
        "\\",
        "\\u00",
        "2d",
        "\"",
        "é",
        "\u{e0041}",
        "🏴",
        "\u{9b}",
        "eyJ",
        ".eyJ",
        ".",
        "-----",
        "-----BEGIN ",
        "-----END ",
        "PRIVATE KEY",
        "a1B2c3D4a1B2c3D4",
        "sk-",
        "\n",
        "{",
        "secret_access_key=",
    ];
    for text in samples(1500, fragments(PARTS, 0..12)) {
        let cleaned = clean(&text);
        assert!(
            !cleaned.contains("CANARY-OUT") && !cleaned.contains(['\u{1b}', '\u{9b}', '\u{e0041}']),
            "{text:?}"
        );

        let is_marked = Sanitiser::holds_mask(&Json::of(&cleaned));
        assert_eq!(is_marked, cleaned != text, "{text:?}");
    }
}
