//! Which of byleave's environment variables a server inherits.

use std::collections::BTreeMap;

use crate::Program;

pub(crate) type Environment = BTreeMap<String, String>;

/// Names are compared in upper case, and a final `*` matches any ending.
const FOR_EVERY_SERVER: &[&str] = &[
    // The account and its language.
    "HOME LANG LANGUAGE LC_* LOGNAME PATH SHELL TERM TMPDIR TZ USER",
    // The way to the network.
    "HTTP_PROXY HTTPS_PROXY NO_PROXY",
    "CURL_CA_BUNDLE GIT_SSL_CAINFO NIX_SSL_CERT_FILE NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE SSL_CERT_DIR SSL_CERT_FILE",
    // Where runtimes are installed.
    "ASDF_DATA_DIR ASDF_DIR DOTNET_ROOT JAVA_HOME MISE_DATA_DIR PLAYWRIGHT_BROWSERS_PATH PYENV_ROOT PYENV_VERSION",
    "VOLTA_HOME",
    // How packages are fetched.
    "PIP_CERT UV_NATIVE_TLS UV_PYTHON UV_PYTHON_INSTALL_DIR UV_SYSTEM_CERTS",
    // What Windows programs cannot start without.
    "APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA PROGRAMFILES*",
    "SYSTEMDRIVE SYSTEMROOT USERNAME USERPROFILE WINDIR",
];

/// Where packages come from. A confined server gets these without the credentials in them.
const REGISTRIES: &[&str] = &[
    "NPM_CONFIG_REGISTRY PIP_EXTRA_INDEX_URL PIP_INDEX_URL UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL UV_INDEX UV_INDEX_URL",
];

/// These name folders and sockets that a confined server could not reach.
const FOR_UNCONFINED_SERVERS: &[&str] = &[
    "DISPLAY DOCKER_CONTEXT DOCKER_HOST NPM_CONFIG_CACHE TEMP TMP UV_CACHE_DIR WAYLAND_DISPLAY XAUTHORITY XDG_*",
];

/// The allowlisted part of our own environment, beneath the program's own variables.
pub(crate) fn for_program(program: &Program, confined: bool) -> Environment {
    let own = program
        .env
        .iter()
        .map(|(name, value)| (name.clone(), value.expose().to_owned()));
    let inherited = |(name, value): (String, String)| {
        if is_listed(REGISTRIES, &name) {
            return Some((
                name,
                if confined {
                    without_credentials(&value)
                } else {
                    value
                },
            ));
        }
        let is_allowed = is_listed(FOR_EVERY_SERVER, &name)
            || (!confined && is_listed(FOR_UNCONFINED_SERVERS, &name));
        is_allowed.then_some((name, value))
    };
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter_map(inherited)
        .filter(|(name, _)| {
            !program
                .env
                .iter()
                .any(|(own, _)| own.eq_ignore_ascii_case(name))
        })
        .chain(own)
        .collect()
}

fn is_listed(list: &[&str], name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    words(list).any(|pattern| matches(pattern, &name))
}

/// The entries of a table that is written as lines of words.
pub(crate) fn words<'a>(lines: &'a [&'a str]) -> impl Iterator<Item = &'a str> {
    lines.iter().flat_map(|line| line.split(' '))
}

/// Whether the name is the pattern, or starts with what precedes the pattern's final `*`.
pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    pattern
        .strip_suffix('*')
        .map_or(pattern == name, |start| name.starts_with(start))
}

/// Takes `user:password@` out of each address.
pub(crate) fn without_credentials(line: &str) -> String {
    let parts = line.split("://").enumerate().map(|(index, part)| {
        let authority = part.split(['/', '"', '\'', ' ']).next().unwrap_or_default();
        authority
            .rfind('@')
            .filter(|_| index > 0)
            .map_or(part, |at| &part[at + 1..])
    });
    parts.collect::<Vec<_>>().join("://")
}
