//! What can go wrong. No message holds a secret.

use byleave_store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum AuthError {
    #[error("wrong name or passphrase")]
    WrongPassphrase,
    #[error("too many wrong passphrases; try again in {seconds} s")]
    BackOff { seconds: i64 },
    /// The person is known, and may not do this.
    #[error("{0}")]
    Forbidden(String),
    /// The request cannot be carried out as it stands. The text says what to do.
    #[error("{0}")]
    Invalid(String),
    /// Another party could not be reached, or gave an answer that cannot be used.
    #[error("{0}")]
    Remote(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl AuthError {
    /// Whether the store, a file or another party failed, so that the same request may work later.
    ///
    /// It is false for what only a person can mend: a secret or variable that is not set, a wrong
    /// key, or bad input.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Store(_) | Self::Remote(_))
    }

    /// Whether a person was turned away, which for a command is a negative finding and not a usage error.
    pub fn is_refusal(&self) -> bool {
        matches!(
            self,
            Self::WrongPassphrase | Self::BackOff { .. } | Self::Forbidden(_)
        )
    }
}

/// Returns [`AuthError::Invalid`] from the calling function.
macro_rules! invalid {
    ($($format:tt)*) => { return Err($crate::AuthError::Invalid(format!($($format)*))) };
}
pub(crate) use invalid;

/// As `invalid!`, for [`AuthError::Remote`].
macro_rules! remote {
    ($($format:tt)*) => { return Err($crate::AuthError::Remote(format!($($format)*))) };
}
pub(crate) use remote;
