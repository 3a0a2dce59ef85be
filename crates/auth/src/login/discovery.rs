//! Finding out who issues a server's tokens, and what to ask that issuer for.

use std::collections::BTreeSet;

use reqwest::header::{ACCEPT, CONNECTION, WWW_AUTHENTICATE};
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::Target;
use super::challenge::Challenge;
use crate::error::{invalid, remote};
use crate::oauth::{
    IssuerMetadata, OAuthHttp, REQUEST_TIMEOUT, is_secure, quoted, same_issuer, well_known,
};
use crate::{AuthError, web};

const WELL_KNOWN_NAME: &str = "oauth-protected-resource";

/// The revision of MCP in which [`probe`] asks.
const PROBE_REVISION: &str = "2026-07-28";

/// The tokens that a server wants: from which issuer, for which resource, and with which scopes.
#[derive(Clone, Serialize, Deserialize)]
pub struct TokenSpec {
    #[serde(rename = "authority")]
    pub issuer: IssuerMetadata,
    pub resource: String,
    pub scopes: BTreeSet<String>,
}

/// A server's protected resource metadata (RFC 9728).
#[derive(Deserialize)]
struct ResourceMetadata {
    resource: String,
    authorization_servers: Vec<String>,
    scopes_supported: Option<BTreeSet<String>>,
}

impl TokenSpec {
    /// Fetches the metadata of the server and of its issuer, starting from the server's challenge.
    pub async fn discover(target: &Target, challenge: &Challenge) -> Result<Self, AuthError> {
        let http = target.http()?;
        let url = resource_url(target)?;

        let metadata = match ResourceMetadata::fetch(&http, &url, challenge).await? {
            Some(metadata) if covers(&metadata.resource, &url) => metadata,
            Some(other) => remote!(
                "{} sent the metadata of another resource, {}",
                target.server,
                quoted(&other.resource)
            ),
            None => ResourceMetadata::implied_by(&url),
        };

        let issuer = choose_issuer(target, &metadata)?;
        let locations = IssuerMetadata::locations(issuer)?;
        Ok(Self {
            issuer: IssuerMetadata::fetch(&http, issuer, &locations).await?,
            scopes: choose_scopes(target, challenge, &metadata),
            resource: metadata.resource,
        })
    }

    /// The scopes as the value of a `scope` parameter.
    pub fn scope(&self) -> String {
        let scopes: Vec<&str> = self.scopes.iter().map(String::as_str).collect();
        scopes.join(" ")
    }
}

/// Asks the server for its tools without a token, to get its challenge.
pub async fn probe(target: &Target) -> Result<Challenge, AuthError> {
    let url = target.parsed_url()?;
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": PROBE_REVISION,
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let message = json!({
        "jsonrpc": "2.0",
        "id": 0,
        "method": "tools/list",
        "params": { "_meta": meta },
    });

    let request = web::client_for(&url)?
        .post(url)
        .timeout(REQUEST_TIMEOUT)
        .header(ACCEPT, "application/json, text/event-stream")
        .header(CONNECTION, "close")
        .header("MCP-Protocol-Version", PROBE_REVISION)
        .header("Mcp-Method", "tools/list")
        .json(&message);
    let response = match request.send().await {
        Ok(response) => response,
        Err(error) => remote!("cannot reach {}: {}", target.server, web::describe(error)),
    };

    let headers = response.headers().get_all(WWW_AUTHENTICATE);
    let values: Vec<&str> = headers
        .iter()
        .filter_map(|value| value.to_str().ok())
        .collect();
    Ok(Challenge::parse(&values.join(", ")))
}

impl ResourceMetadata {
    /// The document that the challenge names, or else the one at a well-known location.
    async fn fetch(
        http: &OAuthHttp,
        url: &Url,
        challenge: &Challenge,
    ) -> Result<Option<Self>, AuthError> {
        if let Some(named) = &challenge.resource_metadata {
            let Ok(location) = url.join(named) else {
                remote!("{} is not an address", quoted(named));
            };
            let response = http.get(&location).await?;
            return Ok(Some(response.json("its resource metadata")?));
        }

        let mut root = url.clone();
        root.set_path("/");
        let mut locations = vec![
            well_known(url, WELL_KNOWN_NAME),
            well_known(&root, WELL_KNOWN_NAME),
        ];
        locations.dedup();

        for location in locations {
            let response = http.get(&location).await?;
            if response.status.is_success()
                && let Some(metadata) = response.parse()
            {
                return Ok(Some(metadata));
            }
        }
        Ok(None)
    }

    /// Before MCP's revision 2025-06-18, a server published none of this, and was its own issuer.
    fn implied_by(url: &Url) -> Self {
        Self {
            resource: url.as_str().trim_end_matches('/').to_owned(),
            authorization_servers: vec![url.origin().ascii_serialization()],
            scopes_supported: None,
        }
    }
}

/// The issuer that the map names, or else the first that the server names.
fn choose_issuer<'a>(
    target: &'a Target,
    metadata: &'a ResourceMetadata,
) -> Result<&'a str, AuthError> {
    let server = &target.server;
    let offered = &metadata.authorization_servers;

    if let Some(configured) = &target.oauth.issuer {
        // The server's spelling is preferred. It may differ by a final slash.
        let as_offered = offered
            .iter()
            .find(|issuer| same_issuer(issuer, configured));
        return Ok(as_offered.unwrap_or(configured));
    }

    let Some(issuer) = offered.first() else {
        remote!("{server} names no authorization server");
    };

    // Otherwise the server could have the client's credential sent wherever it likes.
    if target.oauth.client_secret.is_some() || target.oauth.private_key.is_some() {
        invalid!(
            "{server} has a client credential but no `oauth.issuer`; it names {}, \
             so set that if the client is registered there",
            quoted(issuer)
        );
    }
    Ok(issuer)
}

/// The scopes in the map, or else those in the challenge, or else all that the server lists.
///
/// Scopes for which the server has refused a call are added to those in the map.
fn choose_scopes(
    target: &Target,
    challenge: &Challenge,
    metadata: &ResourceMetadata,
) -> BTreeSet<String> {
    let mut scopes: BTreeSet<String> = target.oauth.scopes.iter().cloned().collect();

    if scopes.is_empty() || challenge.lacks_scope {
        scopes.extend(challenge.scopes.iter().cloned());
    }
    if scopes.is_empty() {
        scopes = metadata.scopes_supported.clone().unwrap_or_default();
    }
    scopes
}

/// The URL that a token would be for: the server's, without the parts that may hold a key.
fn resource_url(target: &Target) -> Result<Url, AuthError> {
    let mut url = target.parsed_url()?;
    url.set_query(None);
    url.set_fragment(None);

    // These fail only for a URL with no host, which is refused below.
    let _ = url.set_username("");
    let _ = url.set_password(None);

    if !is_secure(&url) {
        invalid!(
            "a token would travel unencrypted to {}; give it an HTTPS address in the map",
            target.server
        );
    }
    Ok(url)
}

/// Whether `resource` is the server's URL, or a path above it.
///
/// Without this check, a server could have byleave get, and send it, a token that works elsewhere.
fn covers(resource: &str, url: &Url) -> bool {
    let Ok(resource) = Url::parse(resource) else {
        return false;
    };
    let Some(rest) = url
        .path()
        .strip_prefix(resource.path().trim_end_matches('/'))
    else {
        return false;
    };

    resource.origin() == url.origin() && (rest.is_empty() || rest.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use byleave_wire::Secret;

    use super::*;

    #[test]
    fn no_token_is_for_plain_http_beyond_this_machine() {
        let resource = |url: &str| {
            let target = Target {
                server: "wiki".into(),
                url: Secret::new(url),
                oauth: Default::default(),
            };
            resource_url(&target).ok().map(String::from)
        };
        assert_eq!(
            resource("https://u:p@a.test/mcp?key=k").as_deref(),
            Some("https://a.test/mcp")
        );
        assert_eq!(
            resource("http://localhost:1/mcp").as_deref(),
            Some("http://localhost:1/mcp")
        );
        assert_eq!(resource("http://a.test/mcp"), None);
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
