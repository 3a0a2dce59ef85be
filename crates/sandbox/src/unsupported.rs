//! Platforms with no confinement.

pub(crate) fn gaps(_: &crate::Profile) -> Vec<String> {
    vec!["only Linux has the sandbox: here the server can reach every file, socket and host that you can".to_owned()]
}
