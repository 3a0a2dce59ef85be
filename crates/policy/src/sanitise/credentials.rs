//! Credentials that can be told by their shape.
//!
//! Each needs its issuer's prefix and its full length, so that code which merely handles such keys
//! is left alone.

use std::ops::{Range, RangeInclusive};

use memchr::memmem;

use super::{count_leading, is_base64, private_key};

/// What the scanner searches for. Every credential holds one of these, where [`at`] expects it.
pub(super) const ANCHORS: [&str; 22] = [
    "AKIA",
    "ASIA",
    "AIza",
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "xox",
    "xapp-",
    "sk-",
    "sk_live_",
    "rk_live_",
    "npm_",
    "pypi-AgE",
    "hf_",
    "byleave_",
    JWT_ANCHOR,
    private_key::ANCHOR,
    "GOCSPX-",
];

/// An AWS secret key has no prefix of its own, so it is found by the name that it is kept under.
pub(super) const AWS_SECRET_LABELS: [&str; 3] =
    ["secret_access_key", "SECRET_ACCESS_KEY", "SecretAccessKey"];

const AWS_SECRET_LENGTH: usize = 40;

/// The start of a JWT's second part. `eyJ` is `{"` in base64.
const JWT_ANCHOR: &str = ".eyJ";
const MIN_JWT_SIGNATURE: usize = 16;

/// How much of a token with no fixed length is masked.
const MAX_LENGTH: usize = 512;

/// Tokens that consist of a prefix and then a random body.
struct TokenFormat {
    prefixes: &'static [&'static str],
    is_in_body: fn(&u8) -> bool,
    body_lengths: RangeInclusive<usize>,
}

const AWS_KEY_ID: TokenFormat = TokenFormat {
    prefixes: &["AKIA", "ASIA"],
    is_in_body: |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit(),
    body_lengths: 16..=16,
};

const TOKEN_FORMATS: [TokenFormat; 11] = [
    AWS_KEY_ID,
    // Google's API keys.
    TokenFormat {
        prefixes: &["AIza"],
        is_in_body: is_url_safe,
        body_lengths: 35..=35,
    },
    // Google's OAuth client secrets.
    TokenFormat {
        prefixes: &["GOCSPX-"],
        is_in_body: is_url_safe,
        body_lengths: 28..=28,
    },
    // GitHub's classic tokens, and npm's.
    TokenFormat {
        prefixes: &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "npm_"],
        is_in_body: u8::is_ascii_alphanumeric,
        body_lengths: 36..=MAX_LENGTH,
    },
    // GitHub's fine-grained tokens, and PyPI's.
    TokenFormat {
        prefixes: &["github_pat_", "pypi-AgE"],
        is_in_body: is_url_safe,
        body_lengths: 50..=MAX_LENGTH,
    },
    // GitLab, Anthropic, OpenAI and OpenRouter.
    TokenFormat {
        prefixes: &[
            "glpat-",
            "sk-ant-",
            "sk-proj-",
            "sk-svcacct-",
            "sk-admin-",
            "sk-or-v1-",
        ],
        is_in_body: is_url_safe,
        body_lengths: 20..=MAX_LENGTH,
    },
    // Slack.
    TokenFormat {
        prefixes: &[
            "xoxa-", "xoxb-", "xoxe-", "xoxp-", "xoxr-", "xoxs-", "xapp-",
        ],
        is_in_body: is_url_safe,
        body_lengths: 20..=MAX_LENGTH,
    },
    // OpenAI's older keys.
    TokenFormat {
        prefixes: &["sk-"],
        is_in_body: u8::is_ascii_alphanumeric,
        body_lengths: 32..=MAX_LENGTH,
    },
    // Stripe.
    TokenFormat {
        prefixes: &["sk_live_", "rk_live_"],
        is_in_body: u8::is_ascii_alphanumeric,
        body_lengths: 20..=MAX_LENGTH,
    },
    // Hugging Face.
    TokenFormat {
        prefixes: &["hf_"],
        is_in_body: u8::is_ascii_alphanumeric,
        body_lengths: 34..=40,
    },
    TokenFormat {
        prefixes: &[
            "byleave_agent_",
            "byleave_local_",
            "byleave_access_",
            "byleave_refresh_",
            "byleave_session_",
        ],
        is_in_body: u8::is_ascii_hexdigit,
        body_lengths: 64..=64,
    },
];

/// Where in the text the credential is whose anchor starts at `anchor`, if there is one.
pub(super) fn at(text: &[u8], anchor: usize) -> Option<Range<usize>> {
    let (before, rest) = text.split_at_checked(anchor)?;

    if rest.starts_with(private_key::ANCHOR.as_bytes()) {
        return private_key::at(text, anchor);
    }

    if rest.starts_with(JWT_ANCHOR.as_bytes()) {
        return jwt_at(text, anchor);
    }

    if let Some(label) = prefix_among(&AWS_SECRET_LABELS, rest) {
        return aws_secret_after(text, anchor + label.len());
    }

    if is_inside_word(before) {
        return None;
    }

    let length = TOKEN_FORMATS
        .iter()
        .find_map(|format| format.length_at_start(rest))?;

    Some(anchor..anchor + length)
}

/// Where a credential may have begun that the text's end cuts short.
pub(super) fn unfinished(text: &[u8]) -> Option<usize> {
    const MAX_LABELLED_LENGTH: usize = 80;

    let is_in_word = |byte: &u8| is_url_safe(byte) || *byte == b'.';
    let word_start = start_of_run_at_end(text, is_in_word);
    let word = &text[word_start..];

    let mut starts = ANCHORS.into_iter().chain(["eyJ"]);
    let word_may_be_one = starts.any(|start| memmem::find(word, start.as_bytes()).is_some());

    let line_start = start_of_run_at_end(text, |byte| *byte != b'\n');
    let search_start = line_start.max(text.len().saturating_sub(MAX_LABELLED_LENGTH));
    for label in AWS_SECRET_LABELS {
        if let Some(offset) = memmem::find(&text[search_start..], label.as_bytes()) {
            return Some(search_start + offset);
        }
    }

    word_may_be_one.then_some(word_start)
}

fn start_of_run_at_end(text: &[u8], is_in_run: impl Fn(&u8) -> bool) -> usize {
    match text.iter().rposition(|byte| !is_in_run(byte)) {
        Some(boundary) => boundary + 1,
        None => 0,
    }
}

/// Whether the anchor that the text starts with belongs to a credential that usually has line
/// breaks or quotes in it. Inside JSON, such a one can be recognised only once it is unescaped.
pub(super) fn usually_holds_escapes(text: &[u8]) -> bool {
    text.starts_with(private_key::ANCHOR.as_bytes())
        || prefix_among(&AWS_SECRET_LABELS, text).is_some()
}

/// Whether the text is exactly the id of an AWS access key.
pub(super) fn is_aws_key_id(text: &str) -> bool {
    AWS_KEY_ID.length_at_start(text.as_bytes()) == Some(text.len())
}

impl TokenFormat {
    /// The length of the token that the text starts with.
    fn length_at_start(&self, text: &[u8]) -> Option<usize> {
        let prefix = prefix_among(self.prefixes, text)?;
        let after_prefix = &text[prefix.len()..];

        let length = count_leading(after_prefix, self.is_in_body, MAX_LENGTH);
        let (body, after_body) = after_prefix.split_at(length);

        let word_goes_on = after_body.first().is_some_and(u8::is_ascii_alphanumeric);
        if word_goes_on && length < MAX_LENGTH {
            return None;
        }

        if !self.body_lengths.contains(&length) || is_placeholder(body) {
            return None;
        }

        Some(prefix.len() + length)
    }
}

fn prefix_among<'a>(prefixes: &[&'a str], text: &[u8]) -> Option<&'a str> {
    let mut prefixes = prefixes.iter().copied();

    prefixes.find(|prefix| text.starts_with(prefix.as_bytes()))
}

/// Whether a token's body is only short words, as in `xoxb-your-bot-token-goes-here`.
fn is_placeholder(body: &[u8]) -> bool {
    const MAX_WORD: usize = 13;

    body.split(|byte| matches!(byte, b'-' | b'_'))
        .all(|word| word.len() <= MAX_WORD && word.iter().all(u8::is_ascii_alphabetic))
}

/// Whether what follows this text would continue a word, as `sk-` does in `task-`.
fn is_inside_word(before: &[u8]) -> bool {
    match before {
        // The letters and digits of an escape such as `\n` or `%3D` are not a word.
        [.., b'\\', _] | [.., b'%', _, _] | [.., b'\\', b'u', _, _, _, _] => false,
        [.., last] => last.is_ascii_alphanumeric(),
        [] => false,
    }
}

/// The key that follows a label and a short separator, such as ` = ` or `": "`.
fn aws_secret_after(text: &[u8], label_end: usize) -> Option<Range<usize>> {
    const MAX_SEPARATOR: usize = 12;

    let is_in_separator = |byte: &u8| b" \t\"'\\=:".contains(byte);
    let separator = count_leading(&text[label_end..], is_in_separator, MAX_SEPARATOR);

    let start = label_end + separator;
    let length = count_leading(&text[start..], is_base64, AWS_SECRET_LENGTH + 1);

    if separator == 0 || length != AWS_SECRET_LENGTH {
        return None;
    }

    Some(start..start + length)
}

/// A signed JSON Web Token: a header, claims and a signature, with dots between them. `first_dot`
/// is the position of the dot after the header.
fn jwt_at(text: &[u8], first_dot: usize) -> Option<Range<usize>> {
    let before = &text[..first_dot];
    let word_start = start_of_run_at_end(before, is_url_safe);
    let start = word_start + memmem::find(&before[word_start..], b"eyJ")?;

    let claims_start = first_dot + 1;
    let second_dot = claims_start + count_leading(&text[claims_start..], is_url_safe, usize::MAX);

    let after_claims = text[second_dot..].strip_prefix(b".")?;
    let signature_length = count_leading(after_claims, is_url_safe, usize::MAX);

    if signature_length < MIN_JWT_SIGNATURE {
        return None;
    }

    Some(start..second_dot + 1 + signature_length)
}

fn is_url_safe(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')
}
