//! Values that must stay unknown or unguessable.

use std::fmt;

use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use crate::Digest;

/// Text that cannot be printed or serialised, and is wiped when dropped.
#[derive(Clone)]
pub struct Secret(Zeroizing<String>);

impl Secret {
    /// Wraps text that must stay secret.
    pub fn new(text: impl Into<String>) -> Self {
        Self(Zeroizing::new(text.into()))
    }

    /// 256 random bits behind a prefix that lets scanners recognise it.
    pub fn random(prefix: &str) -> Self {
        let digits = hex::encode(random_bytes::<32>());
        Self::new(format!("{prefix}{digits}"))
    }

    /// The text itself. Call this only where the secret is used.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// What to store in place of a random secret. A passphrase needs a slow hash instead.
    pub fn digest(&self) -> Digest {
        Digest::of(self.expose())
    }
}

/// Compares in constant time.
impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_bytes().ct_eq(other.0.as_bytes()).into()
    }
}

impl Eq for Secret {}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Secret(…)")
    }
}

/// 128 random bits as 32 hexadecimal digits.
pub fn random_id() -> String {
    hex::encode(random_bytes::<16>())
}

#[expect(
    clippy::expect_used,
    reason = "without the system's randomness nothing is safe to do"
)]
fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system's random number generator failed");
    bytes
}
