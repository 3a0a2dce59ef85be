//! What can be wrong with a client's file, or with one server in it.

/// Why a client's file cannot be read or changed. No message quotes a line, which may hold a
/// secret.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    /// The parser's message, with the line if it gives one.
    #[error("{0}")]
    Syntax(String),

    #[error("it has no {}", .0.join("."))]
    MissingKey(Vec<String>),

    #[error("{0} is not a table")]
    NotATable(String),

    #[error("it switches every hook off. Switch them on, and run this again")]
    HooksDisabled,
}

/// Why a server must stay as it is. The message completes "it stays as it is, because …".
#[derive(Debug, thiserror::Error)]
pub enum Unroutable {
    #[error("it is switched off")]
    Disabled,

    #[error("byleave does not read `envFile`. Name its variables under `env`")]
    EnvFile,

    #[error("it names no command")]
    NoCommand,

    #[error("its `cwd` names a variable. Write the folder out")]
    VariableInCwd,

    #[error("it names one of byleave's own secrets")]
    OwnSecret,

    #[error("only the client can fill in {0}. Put an environment variable in its place")]
    ClientReference(String),
}
