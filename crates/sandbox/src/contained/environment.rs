//! Which of the client's environment variables a command inherits.
//!
//! In the list below, names are compared in upper case, and a final `*` matches any ending.

use crate::environment::{Environment, RUNTIMES_AND_CERTIFICATES};
use crate::text::{looks_secret, matches_any, without_credentials};

#[rustfmt::skip]
const FOR_BUILDS: &[&str] = &[
    // The account, its language and its terminal.
    "CLICOLOR*", "COLORTERM", "COLUMNS", "EDITOR", "EMAIL", "FORCE_COLOR", "HOSTNAME", "LANG",
    "LANGUAGE", "LC_*", "LESS", "LINES", "LOCALE_ARCHIVE*", "LOGNAME", "MANPATH", "NO_COLOR",
    "PAGER", "PATH", "SHELL", "TERM", "TERMINFO*", "TERM_PROGRAM*", "TZ", "TZDIR", "USER", "VISUAL",
    "XDG_CACHE_HOME", "XDG_DATA_DIRS", "XDG_DATA_HOME",
    // What tells a tool that no person is watching.
    "AGENT", "AI_AGENT", "CI", "CLAUDECODE", "CODEX_CI", "DEBIAN_FRONTEND", "DO_NOT_TRACK",
    "GEMINI_CLI", "OPENCODE",
    // Git, without the variables that name another configuration or a way to log in.
    "GIT_AUTHOR_*", "GIT_COMMITTER_*", "GIT_EDITOR", "GIT_EXEC_PATH", "GIT_LFS_SKIP_SMUDGE",
    "GIT_OPTIONAL_LOCKS", "GIT_PAGER", "GIT_SEQUENCE_EDITOR", "GIT_TERMINAL_PROMPT",
    // C and its build systems.
    "ACLOCAL_PATH", "AR", "AS", "ASAN_OPTIONS", "CC", "CCACHE_*", "CC_*", "CFLAGS*", "CMAKE_*",
    "CONAN_HOME", "CPATH", "CPLUS_INCLUDE_PATH", "CPP", "CPPFLAGS", "CTEST_*", "CUDA_*", "CXX*",
    "C_INCLUDE_PATH", "FC", "FFLAGS", "LD", "LDFLAGS", "LD_LIBRARY_PATH", "LIBCLANG_PATH",
    "LIBRARY_PATH", "LLVM_*", "MAKEFLAGS", "MKL_*", "NINJA_*", "NM", "OBJCOPY", "OMP_*",
    "OPENBLAS_*", "OPENSSL_*", "PKG_CONFIG*", "PROTOC", "RANLIB", "SOURCE_DATE_EPOCH", "STRIP",
    "UBSAN_OPTIONS", "VCPKG_ROOT",
    // Rust and Go.
    "CARGO_*", "NEXTEST_*", "RUSTC*", "RUSTDOC*", "RUSTFLAGS", "RUSTUP_*", "RUST_*", "SCCACHE_DIR",
    "CGO_*", "GO111MODULE", "GOAMD64", "GOARCH", "GOARM*", "GOBIN", "GOCACHE", "GODEBUG",
    "GOEXPERIMENT", "GOFLAGS", "GOINSECURE", "GOMAXPROCS", "GOMODCACHE", "GONOPROXY", "GONOSUMDB",
    "GOOS", "GOPATH", "GOPRIVATE", "GOPROXY", "GOROOT", "GOSUMDB", "GOTOOLCHAIN", "GOWORK",
    // JavaScript.
    "BUN_*", "COREPACK_*", "CYPRESS_CACHE_FOLDER", "DENO_*", "FNM_*", "NODE_*", "NPM_CONFIG_*",
    "NVM_*", "PLAYWRIGHT_*", "PNPM_*", "PUPPETEER_*", "VOLTA_*", "YARN_*",
    // Python.
    "CONDA_*", "HATCH_*", "MAMBA_*", "MYPY*", "PDM_*", "PIPENV_*", "PIPX_*", "PIP_*", "POETRY_*",
    "PYENV_*", "PYTEST_*", "PYTHON*", "RUFF_*", "UV_*", "VIRTUAL_ENV*", "WORKON_HOME",
    // Other languages.
    "ANDROID_HOME", "ANDROID_NDK*", "ANDROID_SDK_ROOT", "BUNDLE_GEMFILE", "BUNDLE_PATH", "CLASSPATH",
    "COMPOSER_HOME", "DOTNET_*", "FLUTTER_ROOT", "GEM_HOME", "GEM_PATH", "GRADLE_*", "JAVA_*",
    "JDK_*", "M2_HOME", "MAVEN_*", "MIX_ENV", "NUGET_PACKAGES", "OCAML*", "OPAM*", "PERL5*",
    "PUB_CACHE", "RAILS_ENV", "RBENV_*", "RUBY*", "R_LIBS*", "ZIG_*",
    // Version and package managers.
    "ASDF_*", "HOMEBREW_CELLAR", "HOMEBREW_PREFIX", "IN_NIX_SHELL", "MISE_*", "NIX_*", "SDKMAN_*",
];

/// The sandbox reaches the user's proxy itself, and a command could not.
const PROXIES: &[&str] = &[
    "CARGO_HTTP_PROXY",
    "NPM_CONFIG_HTTPS_PROXY",
    "NPM_CONFIG_PROXY",
    "PIP_PROXY",
    "YARN_HTTPS_PROXY",
    "YARN_HTTP_PROXY",
];

/// What a command gets, unless the client has chosen otherwise.
const DEFAULTS: [(&str, &str); 3] = [
    ("TMPDIR", "/tmp"),
    // The cache is another mount, so uv would try a hard link and warn.
    ("UV_LINK_MODE", "copy"),
    // On its usual port, the user's own builds would find a contained server and trust its results.
    ("SCCACHE_SERVER_UDS", "/tmp/.sccache.sock"),
];

/// The variables of the client's that a command gets, without the credentials in their URLs.
pub(super) fn inherited(client_env: &Environment) -> Environment {
    let mut env = Environment::new();

    for (name, value) in DEFAULTS {
        env.insert(name.to_owned(), value.to_owned());
    }

    for (name, value) in client_env {
        let value = without_credentials(value);

        // Nothing runs without `PATH`, whatever its folders' names resemble.
        if name == "PATH" || (is_allowed(name) && !looks_secret(name, &value)) {
            env.insert(name.clone(), value);
        }
    }

    env
}

fn is_allowed(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let is_listed = matches_any(FOR_BUILDS, &name) || matches_any(RUNTIMES_AND_CERTIFICATES, &name);

    is_listed && !matches_any(PROXIES, &name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passed(name: &str, value: &str) -> Option<String> {
        inherited(&Environment::from([(name.into(), value.into())])).remove(name)
    }

    #[test]
    fn what_a_build_needs_is_passed() {
        for (name, value) in [
            ("GIT_AUTHOR_NAME", "Ada"),
            ("GOPRIVATE", "example.com/*"),
            ("npm_config_registry", "https://example.com/npm/"),
            ("PATH", "/home/ada/secret-project/bin:/opt/keychain/bin"),
            ("RUSTFLAGS", "-C target-cpu=native"),
            ("SSL_CERT_FILE", "/etc/ssl/cert.pem"),
            ("VIRTUAL_ENV", "/home/ada/tokenizer/.venv"),
        ] {
            assert_eq!(passed(name, value).as_deref(), Some(value), "{name}");
        }
    }

    #[test]
    fn no_secret_is_passed() {
        let token = format!("ghp_{}", "a1B2".repeat(9));

        for (name, value) in [
            ("AWS_SECRET_ACCESS_KEY", "x"),
            ("CARGO_REGISTRY_TOKEN", "x"),
            ("DATABASE_URL", "postgres://db/app"),
            ("GOOGLE_API_KEY", "x"),
            ("MAVEN_OPTS", "-Xmx1g -Drepo.password=x"),
            ("NODE_AUTH_TOKEN", "x"),
            ("NODE_OPTIONS", &token),
            ("npm_config__auth", "x"),
            ("POETRY_HTTP_BASIC_OURS_PASSWORD", "x"),
            ("SSH_AUTH_SOCK", "/run/agent"),
            ("UV_PUBLISH_TOKEN", "x"),
            ("YARN_NPM_AUTH_IDENT", "x"),
        ] {
            assert_eq!(passed(name, value), None, "{name}");
        }

        let index = passed("PIP_INDEX_URL", "https://me:x@example.com/simple");
        assert_eq!(index.unwrap(), "https://example.com/simple");
    }
}
