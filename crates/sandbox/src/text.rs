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
