//! Which of byleave's environment variables a server inherits.
//!
//! In the lists below, names are compared in upper case, and a final `*` matches any ending.

use std::collections::BTreeMap;

use crate::text::{matches_any, without_credentials};
use crate::{Profile, Program};

/// Variables' values, by name.
pub(crate) type Environment = BTreeMap<String, String>;

const FOR_EVERY_SERVER: &[&str] = &[
    // The account and its language.
    "HOME",
    "LANG",
    "LANGUAGE",
    "LC_*",
    "LOGNAME",
    "PATH",
    "SHELL",
    "TERM",
    "TMPDIR",
    "TZ",
    "USER",
    // The way to the network.
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    // What Windows programs cannot start without.
    "APPDATA",
    "COMSPEC",
    "HOMEDRIVE",
    "HOMEPATH",
    "LOCALAPPDATA",
    "PATHEXT",
    "PROCESSOR_ARCHITECTURE",
    "PROGRAMDATA",
    "PROGRAMFILES*",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "USERNAME",
    "USERPROFILE",
    "WINDIR",
];

/// What servers and contained commands both inherit.
pub(crate) const RUNTIMES_AND_CERTIFICATES: &[&str] = &[
    // Whom to trust.
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NIX_SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    // Where runtimes are installed.
    "ASDF_DATA_DIR",
    "ASDF_DIR",
    "DOTNET_ROOT",
    "JAVA_HOME",
    "MISE_DATA_DIR",
    "PLAYWRIGHT_BROWSERS_PATH",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "VOLTA_HOME",
    // How packages are fetched.
    "PIP_CERT",
    "UV_NATIVE_TLS",
    "UV_PYTHON",
    "UV_PYTHON_INSTALL_DIR",
    "UV_SYSTEM_CERTS",
];

/// Where packages come from. A confined server gets these without the credentials in them.
const REGISTRIES: &[&str] = &[
    "NPM_CONFIG_REGISTRY",
    "PIP_EXTRA_INDEX_URL",
    "PIP_INDEX_URL",
    "UV_DEFAULT_INDEX",
    "UV_EXTRA_INDEX_URL",
    "UV_INDEX",
    "UV_INDEX_URL",
];

/// These name folders and sockets that a confined server could not reach.
const FOR_UNCONFINED_SERVERS: &[&str] = &[
    "CONTAINERD_ADDRESS",
    "CONTAINERD_NAMESPACE",
    "CONTAINERS_CONF",
    "CONTAINER_CONNECTION",
    "CONTAINER_HOST",
    "CONTAINER_SSHKEY",
    "DISPLAY",
    "DOCKER_API_VERSION",
    "DOCKER_CERT_PATH",
    "DOCKER_CONFIG",
    "DOCKER_CONTEXT",
    "DOCKER_DEFAULT_PLATFORM",
    "DOCKER_HOST",
    "DOCKER_TLS",
    "DOCKER_TLS_VERIFY",
    "NPM_CONFIG_CACHE",
    "REGISTRY_AUTH_FILE",
    "TEMP",
    "TMP",
    "UV_CACHE_DIR",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "XDG_*",
];

/// The program's own variables, and the allowlisted ones of ours that it does not set.
///
/// `profile` is `None` for a server that runs unconfined.
pub(crate) fn for_program(program: &Program, profile: Option<&Profile>) -> Environment {
    let mut environment = Environment::new();

    for (name, value) in std::env::vars_os() {
        let (Ok(name), Ok(value)) = (name.into_string(), value.into_string()) else {
            continue;
        };

        if sets_variable(program, &name) {
            continue;
        }

        if let Some(value) = inherited_value(&name, value, profile) {
            environment.insert(name, value);
        }
    }

    for (name, value) in &program.env {
        environment.insert(name.clone(), value.expose().to_owned());
    }

    environment
}

/// Case is ignored, since Windows ignores it and many programs read both `http_proxy` and
/// `HTTP_PROXY`.
fn sets_variable(program: &Program, name: &str) -> bool {
    let mut own_names = program.env.iter().map(|(own_name, _)| own_name);

    own_names.any(|own_name| own_name.eq_ignore_ascii_case(name))
}

/// What a server gets of one of our variables.
fn inherited_value(name: &str, value: String, profile: Option<&Profile>) -> Option<String> {
    let name = name.to_ascii_uppercase();
    let is_confined = profile.is_some();

    if matches_any(FOR_EVERY_SERVER, &name) || matches_any(RUNTIMES_AND_CERTIFICATES, &name) {
        return Some(value);
    }

    if matches_any(REGISTRIES, &name) {
        if is_confined {
            return Some(without_credentials(&value));
        }
        return Some(value);
    }

    if !is_confined && matches_any(FOR_UNCONFINED_SERVERS, &name) {
        return Some(value);
    }

    None
}
