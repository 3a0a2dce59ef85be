//! Finding out who issues a server's tokens, and what to ask for.

use std::collections::BTreeSet;

use reqwest::header::{ACCEPT, CONNECTION, WWW_AUTHENTICATE};
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::Target;
use super::challenge::Challenge;
use crate::error::{invalid, remote};
use crate::oauth::{Metadata, REQUEST_TIMEOUT, Reach, is_secure, quoted, same_issuer, well_known};
use crate::{AuthError, web};

const RESOURCE_METADATA: &str = "oauth-protected-resource";

/// From whom, for what, and with which scopes tokens are asked.
#[derive(Clone, Serialize, Deserialize)]
pub struct Terms {
    pub authority: Metadata,
    pub resource: String,
    pub scopes: BTreeSet<String>,
}

/// The document of RFC 9728.
#[derive(Deserialize)]
struct Resource {
    resource: String,
    authorization_servers: Vec<String>,
    scopes_supported: Option<BTreeSet<String>>,
}

impl Terms {
    pub async fn discover(target: &Target, challenge: &Challenge) -> Result<Self, AuthError> {
        let (reach, url) = (target.reach()?, canonical(target)?);
        let resource = match find_resource(&reach, &url, challenge).await? {
            Some(resource) if covers(&resource.resource, &url) => resource,
            Some(other) => {
                remote!(
                    "{} sent the metadata of another resource, {}",
                    target.server,
                    quoted(&other.resource)
                )
            }
            // Before 2025-06-18, a server was its own authorization server.
            None => Resource {
                resource: url.as_str().trim_end_matches('/').into(),
                authorization_servers: vec![url.origin().ascii_serialization()],
                scopes_supported: None,
            },
        };
        let issuer = choose_issuer(target, &resource)?;
        let authority = Metadata::fetch(&reach, issuer, &Metadata::places(issuer)?).await?;
        let mut scopes: BTreeSet<_> = target.oauth.scopes.iter().cloned().collect();
        if scopes.is_empty() || challenge.lacks_scope {
            scopes.extend(challenge.scopes.iter().cloned());
        }
        if scopes.is_empty() {
            scopes = resource.scopes_supported.unwrap_or_default();
        }
        Ok(Self {
            authority,
            resource: resource.resource,
            scopes,
        })
    }

    pub fn scope(&self) -> String {
        self.scopes
            .iter()
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

/// Asks the server for its tools without a token, to hear its challenge.
pub async fn probe(target: &Target) -> Result<Challenge, AuthError> {
    let url = target.parsed_url()?;
    let revision = "2026-07-28";
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": revision,
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let request = web::client_for(&url)?
        .post(url)
        .timeout(REQUEST_TIMEOUT)
        .header(ACCEPT, "application/json, text/event-stream")
        .header(CONNECTION, "close")
        .header("MCP-Protocol-Version", revision)
        .header("Mcp-Method", "tools/list")
        .json(&json!({ "jsonrpc": "2.0", "id": 0, "method": "tools/list", "params": { "_meta": meta } }));
    match request.send().await {
        Ok(response) => {
            let headers = response
                .headers()
                .get_all(WWW_AUTHENTICATE)
                .iter()
                .filter_map(|value| value.to_str().ok());
            Ok(Challenge::parse(&headers.collect::<Vec<_>>().join(", ")))
        }
        Err(error) => remote!("cannot reach {}: {}", target.server, web::describe(error)),
    }
}

async fn find_resource(
    reach: &Reach,
    url: &Url,
    challenge: &Challenge,
) -> Result<Option<Resource>, AuthError> {
    if let Some(named) = &challenge.resource_metadata {
        let Ok(named) = url.join(named) else {
            remote!("{} is not an address", quoted(named))
        };
        return reach
            .get(&named)
            .await?
            .json("its resource metadata")
            .map(Some);
    }
    let mut root = url.clone();
    root.set_path("/");
    let mut places = vec![
        well_known(url, RESOURCE_METADATA),
        well_known(&root, RESOURCE_METADATA),
    ];
    places.dedup();
    for place in places {
        if let Ok(resource) = reach.get(&place).await?.json("its resource metadata") {
            return Ok(Some(resource));
        }
    }
    Ok(None)
}

fn choose_issuer<'a>(target: &'a Target, resource: &'a Resource) -> Result<&'a str, AuthError> {
    let (server, settings, offered) = (
        &target.server,
        &target.oauth,
        &resource.authorization_servers,
    );
    match (&settings.issuer, offered.first()) {
        (Some(named), _) => Ok(offered
            .iter()
            .find(|issuer| same_issuer(issuer, named))
            .unwrap_or(named)),
        // Otherwise the server could have the credential sent wherever it likes.
        (None, Some(issuer))
            if settings.client_secret.is_some() || settings.private_key.is_some() =>
        {
            invalid!(
                "{server} has a client credential but no `oauth.issuer`; it names {}, so set that if the client is \
             registered there",
                quoted(issuer)
            )
        }
        (None, Some(issuer)) => Ok(issuer),
        (None, None) => remote!("{server} names no authorization server"),
    }
}

/// The address that a token would be for, without the parts that may hold a key.
fn canonical(target: &Target) -> Result<Url, AuthError> {
    let mut url = target.parsed_url()?;
    url.set_query(None);
    url.set_fragment(None);
    let _ = (url.set_username(""), url.set_password(None));
    if !is_secure(&url) {
        invalid!(
            "a token would travel unencrypted to {}; give it an HTTPS address in the map",
            target.server
        );
    }
    Ok(url)
}

/// Whether a resource is the server's address, or a folder above it. Otherwise a server could have us fetch,
/// and hand it, a token that is good elsewhere.
fn covers(resource: &str, url: &Url) -> bool {
    Url::parse(resource).is_ok_and(|resource| {
        let beneath = url
            .path()
            .strip_prefix(resource.path().trim_end_matches('/'));
        resource.origin() == url.origin()
            && beneath.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    })
}

#[cfg(test)]
mod tests {
    use byleave_wire::Secret;

    use super::*;

    #[test]
    fn no_token_is_for_plain_http_beyond_this_machine() {
        let place = |url: &str| {
            let target = Target {
                server: "wiki".into(),
                url: Secret::new(url),
                oauth: Default::default(),
            };
            canonical(&target).ok().map(String::from)
        };
        assert_eq!(
            place("https://u:p@a.test/mcp?key=k").as_deref(),
            Some("https://a.test/mcp")
        );
        assert_eq!(
            place("http://localhost:1/mcp").as_deref(),
            Some("http://localhost:1/mcp")
        );
        assert_eq!(place("http://a.test/mcp"), None);
    }

    #[test]
    fn a_resource_covers_its_own_origin_by_whole_segments() {
        let url = "https://a.test/team/mcp".parse().unwrap();
        for resource in [
            "https://a.test",
            "https://a.test/team/",
            "https://A.test/team/mcp",
        ] {
            assert!(covers(resource, &url), "{resource}");
        }
        for resource in [
            "https://b.test/team/mcp",
            "https://a.test/te",
            "https://a.test:1/",
            "http://a.test/",
            "mcp",
        ] {
            assert!(!covers(resource, &url), "{resource}");
        }
    }
}
