//! What can be wrong with a client's file, or with one server in it.

use std::path::PathBuf;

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

    #[error("its entry {0} has changed since it was shown. Run this again")]
    EntryChanged(String),

    #[error("it has {0}, or a key above or inside it, twice. Remove one of them")]
    KeyTwice(String),
}

/// Why a server must stay as it is. The message completes "it stays as it is, because …".
#[derive(Debug, thiserror::Error)]
pub enum Unroutable {
    #[error("it is switched off")]
    Disabled,

    #[error("it is switched off in {}", .0.display())]
    SwitchedOffIn(PathBuf),

    #[error("{} allows servers by their command or address, which would change", .0.display())]
    AllowedByLaunch(PathBuf),

    #[error("it comes with a plugin, whose next update would undo a change to {}", .0.display())]
    InPlugin(PathBuf),

    #[error("it comes with an extension, whose next update would undo a change to {}", .0.display())]
    InExtension(PathBuf),

    #[error("your organisation manages {}", .0.display())]
    Managed(PathBuf),

    #[error("`init` does not know this client. Try `byleave init --from {}`", .0.display())]
    OtherClient(PathBuf),

    #[error("the client signs in to it with `{0}`, which byleave cannot do in its place")]
    ClientSignsIn(&'static str),

    #[error(
        "it signs in as a client that is registered for another redirect address. Register \
         byleave, and give the server `oauth.client_id` in the map"
    )]
    RegisteredClient,

    #[error("with `{0}`, the client would start byleave where it cannot reach its own folder")]
    RunsElsewhere(&'static str),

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
