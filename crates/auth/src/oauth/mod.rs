//! The parts of OAuth that more than one of byleave's roles needs.

mod assertion;
mod callback;
mod http;
mod metadata;
mod token;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use byleave_wire::{Digest, reveal_line};

pub use self::assertion::sign_assertion;
pub use self::callback::Callback;
pub use self::http::{OAuthHttp, OAuthResponse, REQUEST_TIMEOUT, is_secure, secure_url};
pub use self::metadata::{IssuerMetadata, same_issuer, well_known};
pub use self::token::{ClientAuth, TokenClient, TokenError};

/// The S256 challenge of a PKCE verifier.
pub fn pkce_challenge(verifier: &str) -> String {
    URL_SAFE_NO_PAD.encode(Digest::of(verifier))
}

/// Another party's text for a message: on one line, cut short, and in backticks.
pub fn quoted(text: &str) -> String {
    format!("`{:.200}`", reveal_line(text))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_challenge_is_that_of_rfc_7636() {
        let challenge = super::pkce_challenge("dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk");

        assert_eq!(challenge, "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM");
    }
}
