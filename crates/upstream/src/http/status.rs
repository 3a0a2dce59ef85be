//! What an HTTP error means for the request that got it: above all, whether it may have run.

use byleave_wire::rpc::{INVALID_REQUEST, METHOD_NOT_FOUND};
use byleave_wire::{Json, RpcError};
use bytes::Bytes;
use http::StatusCode;

use crate::error::Fault;

/// The JSON-RPC errors with which the reference servers refuse a session that they do not know.
const UNKNOWN_SESSION_CODES: [i64; 3] = [-32000, -32001, INVALID_REQUEST];
/// How far into a body the word "session" is looked for.
const MAX_SEARCHED_BYTES: usize = 1024;
/// nginx's status for a client that left while its request was running.
const CLIENT_CLOSED_REQUEST: u16 = 499;

/// A response whose status is not a success.
pub struct ErrorResponse {
    pub status: StatusCode,
    pub body: Bytes,
    /// Whether the request named a session.
    pub is_in_session: bool,
}

impl ErrorResponse {
    /// The server's JSON-RPC error if the body holds one that answers the request, or else a fault.
    pub fn into_rpc_error(self) -> Result<RpcError, Fault> {
        let why = format!("the server answered HTTP {}", self.status);
        if self.status == StatusCode::UNAUTHORIZED {
            return Err(Fault::Unreachable(format!("{why}: check its credentials")));
        }

        let message = Json::parse(self.body.clone()).unwrap_or_default();
        let error = message
            .get("error")
            .and_then(|error| RpcError::read(&error));
        if self.is_in_session && self.says_session_is_unknown(error.as_ref()) {
            return Err(Fault::Expired(
                "the server no longer knows the session".into(),
            ));
        }

        let never_started = self.says_request_never_started();
        let names_request = message.get("id").is_some_and(|id| !id.is_null());
        match error {
            Some(error) if never_started || names_request => Ok(error),
            _ => Err(if never_started {
                Fault::Refused(why)
            } else {
                Fault::Lost(why)
            }),
        }
    }

    /// The protocol prescribes 404, but the reference servers answer 400 and say so only in words.
    fn says_session_is_unknown(&self, error: Option<&RpcError>) -> bool {
        let code = error.map(|error| error.code);

        match self.status {
            StatusCode::NOT_FOUND => code != Some(METHOD_NOT_FOUND),
            StatusCode::BAD_REQUEST => {
                code.is_none_or(|code| UNKNOWN_SESSION_CODES.contains(&code))
                    && self.mentions_session()
            }
            _ => false,
        }
    }

    fn mentions_session(&self) -> bool {
        const WORD: &[u8] = b"session";

        let mut candidates = self.body.windows(WORD.len()).take(MAX_SEARCHED_BYTES);
        candidates.any(|candidate| candidate.eq_ignore_ascii_case(WORD))
    }

    /// A client error refuses the request, unless it reports a timeout or a lost connection.
    fn says_request_never_started(&self) -> bool {
        self.status.is_client_error()
            && self.status != StatusCode::REQUEST_TIMEOUT
            && self.status != CLIENT_CLOSED_REQUEST
    }
}
