//! Small operations on names and settings, shared by the environment and the file system.

/// Whether the name is one of the patterns. A pattern's final `*` stands for any ending.
pub(crate) fn matches_any(patterns: &[&str], name: &str) -> bool {
    patterns
        .iter()
        .any(|pattern| match pattern.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => name == *pattern,
        })
}

/// Takes `user:password@` out of each URL in a line.
pub(crate) fn without_credentials(line: &str) -> String {
    let mut cleaned = String::new();
    let mut rest = line;

    while let Some((before, after_scheme)) = rest.split_once("://") {
        cleaned.push_str(before);
        cleaned.push_str("://");

        let authority_end = after_scheme
            .find(['/', '"', '\'', ' '])
            .unwrap_or(after_scheme.len());

        rest = match after_scheme[..authority_end].rfind('@') {
            Some(at_sign) => &after_scheme[at_sign + 1..],
            None => after_scheme,
        };
    }

    cleaned.push_str(rest);
    cleaned
}

/// Whether a variable or setting may hold a secret, to judge by its name or its value.
#[cfg(target_os = "linux")]
pub(crate) fn looks_secret(name: &str, value: &str) -> bool {
    use std::sync::LazyLock;

    use byleave_policy::Sanitiser;

    const NAME_PARTS: [&str; 6] = ["cookie", "credential", "key", "pass", "secret", "token"];
    const NAME_WORDS: [&str; 7] = ["auth", "authorization", "dsn", "jwt", "otp", "pat", "pwd"];
    const VALUE_PARTS: [&str; 6] = [
        "authorization:",
        "key=",
        "passwd=",
        "password=",
        "secret=",
        "token=",
    ];

    static SANITISER: LazyLock<Sanitiser> = LazyLock::new(|| Sanitiser::new(&[]));

    let name = name.to_ascii_lowercase();
    let mut words = name.split(|character: char| !character.is_ascii_alphanumeric());
    let lower_value = value.to_ascii_lowercase();

    NAME_PARTS.iter().any(|part| name.contains(part))
        || words.any(|word| NAME_WORDS.contains(&word))
        || VALUE_PARTS.iter().any(|part| lower_value.contains(part))
        || SANITISER.text(value) != value
}
