//! Clients of 2026-07-28, whose every request carries its revision and its capabilities.

use byleave_proxy::Failure;
use byleave_wire::mcp::{
    META, META_CLIENT_CAPABILITIES, META_CLIENT_INFO, META_LOG_LEVEL, META_PROTOCOL_VERSION,
    META_SUBSCRIPTION_ID,
};
use byleave_wire::rpc::{
    INVALID_PARAMS, REFUSED, RESOURCE_NOT_FOUND, UNSUPPORTED_VERSION, URL_ELICITATION_REQUIRED,
};
use byleave_wire::{Exchange, Json, Method, Revision, RpcError, object};

use crate::link::Link;
use crate::meta::{read_log_level, with_meta, without_reserved_meta};
use crate::outbound::Outbound;

const COMPLETE: &str = r#""resultType":"complete""#;
/// Every result depends on who asks, and no cache may outlive a revocation.
const COMPLETE_AND_UNCACHEABLE: &str =
    r#""resultType":"complete","ttlMs":0,"cacheScope":"private""#;

/// The members that only this revision's results have.
pub const RESULT_KEYS: [&str; 3] = ["resultType", "ttlMs", "cacheScope"];

/// Passes a request to the proxy, and returns the response for the client.
pub async fn answer(
    link: &Link,
    id: &Json,
    method_name: &str,
    params: Json,
) -> Result<Outbound, Failure> {
    let (method, exchange) = match read_request(link, id, method_name, &params) {
        Ok(request) => request,
        Err(error) => return Err(link.refuse(method_name, error).await),
    };

    // A subscription has no end of its own, so it ends when the client leaves.
    let outcome = tokio::select! {
        biased;
        outcome = link.handle(method, without_reserved_meta(params), &exchange) => outcome,
        () = link.connection.client.gone.cancelled(), if method == Method::Listen => {
            Ok(Json::default())
        }
    };
    let result = outcome.map_err(with_current_code)?;

    Ok(response(id, method, result))
}

/// The revision that a request names for itself.
pub fn claimed_revision(params: &Json) -> Option<Json> {
    params.get(META)?.get(META_PROTOCOL_VERSION)
}

/// Whether a request names any revision that does not begin with a handshake, known or not.
pub fn is_claimed_by(params: &Json) -> bool {
    let Some(claimed) = claimed_revision(params) else {
        return false;
    };
    claimed.as_str().is_none_or(|name| !has_handshake(&name))
}

/// The error for a request that names a revision which byleave does not speak.
pub fn unsupported(requested: &str) -> RpcError {
    let data = object! { "supported" => supported_revisions(), "requested" => requested };
    RpcError::new(UNSUPPORTED_VERSION, "Unsupported protocol version").with_data(data)
}

/// Checks the metadata that every request must have, and returns the client's capabilities.
pub fn check_meta(meta: &Json) -> Result<Json, RpcError> {
    let Some(revision) = meta.get_str(META_PROTOCOL_VERSION) else {
        return Err(missing_meta(META_PROTOCOL_VERSION));
    };
    if has_handshake(&revision) {
        let message = format!("Revision {revision} begins with an initialize request");
        return Err(RpcError::invalid_params(message));
    }
    if revision != Revision::STATELESS.as_str() {
        return Err(unsupported(&revision));
    }

    match meta.get(META_CLIENT_CAPABILITIES) {
        Some(capabilities) if capabilities.is_object() => Ok(capabilities),
        _ => Err(missing_meta(META_CLIENT_CAPABILITIES)),
    }
}

fn missing_meta(key: &str) -> RpcError {
    RpcError::invalid_params(format!(
        "The request needs {key:?} in its _meta, or an initialize request before it"
    ))
}

fn has_handshake(revision: &str) -> bool {
    Revision::parse(revision).is_some_and(|revision| !revision.is_stateless())
}

fn read_request(
    link: &Link,
    id: &Json,
    method_name: &str,
    params: &Json,
) -> Result<(Method, Exchange), RpcError> {
    let meta = params.get(META).unwrap_or_default();
    let capabilities = check_meta(&meta)?;
    let method = Method::parse(method_name).ok_or_else(RpcError::method_not_found)?;

    let log_level = match meta.get(META_LOG_LEVEL) {
        Some(level) => Some(read_log_level(&level)?),
        None => None,
    };
    let subscription_id = match method {
        Method::Listen => Some(id.clone()),
        _ => None,
    };
    let events = link.events(log_level.as_deref(), subscription_id);

    let exchange = Exchange {
        client: meta.get(META_CLIENT_INFO),
        capabilities,
        log_level,
        events: Some(events),
    };
    Ok((method, exchange))
}

/// Adds what this revision requires of a result, which an older server's result lacks.
fn response(id: &Json, method: Method, result: Json) -> Outbound {
    let result = match method {
        Method::Discover => result.with("supportedVersions", &supported_revisions()),
        Method::Listen => with_meta(&result, META_SUBSCRIPTION_ID, id),
        _ => result,
    };

    match result.get_str("resultType").as_deref() {
        None | Some("complete") if is_cacheable(method) => {
            Outbound::result_with(id, COMPLETE_AND_UNCACHEABLE, &result.without(&RESULT_KEYS))
        }
        None => Outbound::result_with(id, COMPLETE, &result.without(&["resultType"])),
        Some(_) => Outbound::result(id, &result),
    }
}

/// Newest first.
fn supported_revisions() -> Vec<&'static str> {
    let newest_first = Revision::ALL.iter().rev();
    newest_first.map(|revision| revision.as_str()).collect()
}

fn is_cacheable(method: Method) -> bool {
    matches!(
        method,
        Method::Discover
            | Method::ListTools
            | Method::ListPrompts
            | Method::ListResources
            | Method::ListResourceTemplates
            | Method::ReadResource
    )
}

/// This revision retired two error codes that an older server may still use.
fn with_current_code(mut failure: Failure) -> Failure {
    if let Failure::Rpc(error) = &mut failure {
        error.code = match error.code {
            RESOURCE_NOT_FOUND => INVALID_PARAMS,
            URL_ELICITATION_REQUIRED => REFUSED,
            code => code,
        };
    }
    failure
}
