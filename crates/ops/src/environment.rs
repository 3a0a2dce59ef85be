//! Settings that come from environment variables.

/// The variable's value without surrounding white space. An empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    let value = value.trim();

    if value.is_empty() {
        return None;
    }
    Some(value.to_owned())
}
