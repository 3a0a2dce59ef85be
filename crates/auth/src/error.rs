//! What can go wrong in this crate. No message holds a secret.

use std::path::PathBuf;

use byleave_store::StoreError;
use byleave_wire::reveal_line;

use crate::vault::KEY_VARIABLE;

/// Why a sign-in, a change or a look-up failed. Each message is fit to show to a person.
#[derive(Debug, thiserror::Error)]
pub enum AuthError {
    /// It does not say which of the two was wrong, so that names cannot be probed.
    #[error("wrong name or passphrase")]
    WrongPassphrase,

    #[error("too many wrong passphrases; try again in {seconds} s")]
    BackOff { seconds: i64 },

    #[error("that passkey was not accepted. Try again")]
    WrongPasskey,

    /// The person signed in earlier, and that sign-in no longer counts.
    #[error("this account was removed or its passphrase changed; sign in again")]
    SignInEnded,

    /// The person is known, and may not do this.
    #[error("{0}")]
    Forbidden(String),

    #[error("there is no person named {}; `byleave person list` shows them", reveal_line(.0))]
    NoSuchPerson(String),

    #[error("there is no agent named {}; `byleave agents` shows them", reveal_line(.0))]
    NoSuchAgent(String),

    #[error("the secret {0} is not set; run `byleave secret set {0}`")]
    SecretNotSet(String),

    #[error("the environment variable {0} is not set")]
    VariableNotSet(String),

    #[error(
        "the key to this store's secrets is missing: restore {}, or put its content in \
         {KEY_VARIABLE}. If it is lost, `byleave secret reset` starts over",
        file.display()
    )]
    KeyMissing { file: PathBuf },

    #[error(
        "this store's secrets were encrypted with another key, or have been altered; \
         every process needs the same secrets.key or {KEY_VARIABLE}"
    )]
    WrongKey,

    /// A server wants a token that only the person can get, in a browser.
    #[error(
        "{server} needs {person} {need}: run `byleave login {server}`, \
         or use the Servers page of the inbox"
    )]
    LoginNeeded {
        server: String,
        person: String,
        need: LoginNeed,
    },

    /// The input or the settings are wrong. The text says what to do.
    #[error("{0}")]
    Invalid(String),

    /// Another party could not be reached, or gave an answer that cannot be used.
    #[error("{0}")]
    Remote(String),

    /// This process failed, through no fault of the input. The text is for the operator.
    #[error("{0}")]
    Internal(String),

    #[error(transparent)]
    Store(#[from] StoreError),
}

/// What a server wants of a person before it takes their calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoginNeed {
    #[error("to sign in")]
    SignIn,
    #[error("to sign in again")]
    SignInAgain,
    #[error("to allow more")]
    MoreScopes,
}

impl AuthError {
    /// Whether the store, a file or another party failed, so that the same request may work later.
    ///
    /// It is false for what only a person can mend: a secret or variable that is not set, a wrong
    /// key, or bad input.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Store(_) | Self::Remote(_) | Self::Internal(_))
    }

    /// Whether a person was turned away. A command reports that as a "no", not as a usage error.
    pub fn is_refusal(&self) -> bool {
        matches!(
            self,
            Self::WrongPassphrase
                | Self::BackOff { .. }
                | Self::WrongPasskey
                | Self::SignInEnded
                | Self::Forbidden(_)
        )
    }

    pub(crate) fn internal(cause: impl ToString) -> Self {
        Self::Internal(cause.to_string())
    }
}

/// Returns [`AuthError::Invalid`] from the calling function.
macro_rules! invalid {
    ($($format:tt)*) => { return Err($crate::AuthError::Invalid(format!($($format)*))) };
}
pub(crate) use invalid;

/// Returns [`AuthError::Remote`] from the calling function.
macro_rules! remote {
    ($($format:tt)*) => { return Err($crate::AuthError::Remote(format!($($format)*))) };
}
pub(crate) use remote;

/// Returns [`AuthError::Forbidden`] from the calling function.
macro_rules! forbidden {
    ($($format:tt)*) => { return Err($crate::AuthError::Forbidden(format!($($format)*))) };
}
pub(crate) use forbidden;
