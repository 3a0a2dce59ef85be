//! The answers that are not results, and how a refusal becomes an answer.

use byleave_gate::{IdentifyError, Refusal, Refused, Status, tool_error};
use byleave_wire::mcp::META_DECISION;
use byleave_wire::rpc::{Answer, INTERNAL_ERROR, REFUSED};
use byleave_wire::{Json, Method, RpcError, object};

/// Why a request has no result. Each transport reports these in its own way.
#[derive(Clone, Debug)]
pub enum Failure {
    Rpc(RpcError),
    /// The credential is unknown, has expired or has been revoked.
    Unauthenticated,
    /// The agent lacks these grants, which an OAuth client can ask its person for.
    InsufficientScope(Vec<String>),
}

impl From<RpcError> for Failure {
    fn from(error: RpcError) -> Self {
        Self::Rpc(error)
    }
}

impl From<IdentifyError> for Failure {
    fn from(error: IdentifyError) -> Self {
        match error {
            IdentifyError::Unauthenticated => Self::Unauthenticated,
            IdentifyError::Config(error) => {
                tracing::error!("{error}");
                config_unavailable()
            }
        }
    }
}

/// The answer to a request of this method that the gate has refused.
pub fn refusal_answer(method: Method, refused: &Refused) -> Result<Json, Failure> {
    match connection_failure(refused) {
        Some(failure) => Err(failure),
        None => Ok(decision_answer(
            method,
            refused.message(),
            &refused.decision(),
        )?),
    }
}

/// As [`refusal_answer`], for a refusal that the protocol has an error of its own for.
pub fn refusal_error(refused: &Refused, error: RpcError) -> Failure {
    connection_failure(refused).unwrap_or(Failure::Rpc(error))
}

/// byleave's own words in place of a server's answer.
pub fn status_answer(method: Method, status: Status, message: &str) -> Answer {
    decision_answer(method, message, &object! { "status" => status.as_str() })
}

/// The failure for a refusal that is about the connection, and not about the one call.
fn connection_failure(refused: &Refused) -> Option<Failure> {
    let refusal = refused.refusal();

    let grants = refusal.obtainable_grants();
    if !grants.is_empty() {
        return Some(Failure::InsufficientScope(grants.to_vec()));
    }

    match refusal {
        Refusal::Unauthenticated => Some(Failure::Unauthenticated),
        Refusal::ConfigUnavailable => Some(config_unavailable()),
        Refusal::ConfigKeepsChanging => {
            Some(RpcError::new(INTERNAL_ERROR, refused.message()).into())
        }
        _ => None,
    }
}

/// Only a tool can give an error as a result. Other methods get a protocol error instead.
fn decision_answer(method: Method, message: &str, decision: &Json) -> Answer {
    if method == Method::CallTool {
        return Ok(tool_error(message, decision));
    }

    Err(RpcError::new(REFUSED, message).with_data(object! { META_DECISION => decision }))
}

fn config_unavailable() -> Failure {
    let message =
        "byleave cannot read its map or its store, so it refuses. Its diagnostics say why.";
    RpcError::new(INTERNAL_ERROR, message).into()
}
