//! Clients of 2026-07-28, whose every request says who is asking.

use byleave_gateway::Failure;
use byleave_wire::mcp::{
    META, META_CLIENT_CAPABILITIES, META_CLIENT_INFO, META_LOG_LEVEL, META_PROTOCOL_VERSION,
    META_SUBSCRIPTION_ID,
};
use byleave_wire::rpc::{
    INVALID_PARAMS, REFUSED, RESOURCE_NOT_FOUND, UNSUPPORTED_VERSION, URL_ELICITATION_REQUIRED,
};
use byleave_wire::{Exchange, Json, Method, Revision, RpcError, object};

use crate::frame::Frame;
use crate::link::{Link, log_level, with_meta, without_reserved_meta};

const COMPLETE: &str = r#""resultType":"complete""#;
/// Every answer depends on who asks, and a revocation must not be outlived by a cache.
const COMPLETE_AND_UNCACHEABLE: &str =
    r#""resultType":"complete","ttlMs":0,"cacheScope":"private""#;

/// The members that only this revision's results have.
pub const RESULT_KEYS: [&str; 3] = ["resultType", "ttlMs", "cacheScope"];

/// The revision that a request names for itself.
pub fn claimed_revision(params: &Json) -> Option<Json> {
    params.get(META)?.get(META_PROTOCOL_VERSION)
}

/// Whether a request names any revision that does not begin with a handshake, known or not.
pub fn is_claimed_by(params: &Json) -> bool {
    claimed_revision(params)
        .is_some_and(|name| !name.as_str().is_some_and(|name| has_handshake(&name)))
}

pub fn has_handshake(revision: &str) -> bool {
    Revision::parse(revision).is_some_and(|revision| !revision.is_stateless())
}

pub fn unsupported(requested: &str) -> RpcError {
    let data = object! { "supported" => supported(), "requested" => requested };
    RpcError::new(UNSUPPORTED_VERSION, "Unsupported protocol version").with_data(data)
}

pub async fn answer(link: &Link, id: &Json, name: &str, params: Json) -> Result<Frame, Failure> {
    let (method, exchange) = match read(link, id, name, &params) {
        Ok(request) => request,
        Err(error) => return Err(link.refuse(name, error).await),
    };
    let outcome = tokio::select! {
        biased;
        outcome = link.handle(method, without_reserved_meta(params), &exchange) => outcome,
        () = link.connection.gone.cancelled(), if method == Method::Listen => Ok(Json::default()),
    };
    let result = outcome.map_err(with_current_code)?;
    let result = match method {
        Method::Discover => result.with("supportedVersions", &supported()),
        Method::Listen => with_meta(&result, META_SUBSCRIPTION_ID, id),
        _ => result,
    };
    Ok(match result.get_str("resultType").as_deref() {
        None | Some("complete") if is_cacheable(method) => {
            Frame::result(id, COMPLETE_AND_UNCACHEABLE, &result.without(&RESULT_KEYS))
        }
        None => Frame::result(id, COMPLETE, &result.without(&["resultType"])),
        Some(_) => Frame::result(id, "", &result),
    })
}

/// Checks the metadata that every request must have, and returns the client's capabilities.
pub fn required_meta(meta: &Json) -> Result<Json, RpcError> {
    let needs = |key: &str| {
        RpcError::invalid_params(format!(
            "The request needs {key:?} in its _meta, or an initialize request before it"
        ))
    };
    match meta.get_str(META_PROTOCOL_VERSION) {
        Some(revision) if revision == Revision::STATELESS.as_str() => {}
        Some(revision) if has_handshake(&revision) => {
            return Err(RpcError::invalid_params(format!(
                "Revision {revision} begins with an initialize request"
            )));
        }
        Some(revision) => return Err(unsupported(&revision)),
        None => return Err(needs(META_PROTOCOL_VERSION)),
    }
    meta.get(META_CLIENT_CAPABILITIES)
        .filter(Json::is_object)
        .ok_or_else(|| needs(META_CLIENT_CAPABILITIES))
}

fn read(link: &Link, id: &Json, name: &str, params: &Json) -> Result<(Method, Exchange), RpcError> {
    let meta = params.get(META).unwrap_or_default();
    let capabilities = required_meta(&meta)?;
    let method = Method::parse(name).ok_or_else(RpcError::method_not_found)?;
    let log_level = meta
        .has(META_LOG_LEVEL)
        .then(|| log_level(meta.get(META_LOG_LEVEL)))
        .transpose()?;
    let events = link.events(
        log_level.as_deref(),
        (method == Method::Listen).then(|| id.clone()),
    );
    Ok((
        method,
        Exchange {
            client: meta.get(META_CLIENT_INFO),
            capabilities,
            log_level,
            events: Some(events),
        },
    ))
}

fn supported() -> Vec<&'static str> {
    Revision::ALL
        .iter()
        .rev()
        .map(|revision| revision.as_str())
        .collect()
}

fn is_cacheable(method: Method) -> bool {
    use Method::{
        Discover, ListPrompts, ListResourceTemplates, ListResources, ListTools, ReadResource,
    };
    matches!(
        method,
        Discover | ListTools | ListPrompts | ListResources | ListResourceTemplates | ReadResource
    )
}

/// This revision retired two codes that an older server may still use.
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
