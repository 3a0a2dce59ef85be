//! One server's address and credentials, and the redirects and tokens of a request to it.

use std::sync::Arc;

use byleave_wire::Secret;
use bytes::Bytes;
use http::header::{
    ACCEPT, AUTHORIZATION, CONTENT_TYPE, HOST, LOCATION, PROXY_AUTHORIZATION, USER_AGENT,
    WWW_AUTHENTICATE,
};
use http::uri::InvalidUri;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri};
use http_body_util::Full;
use parking_lot::Mutex;
use url::{Position, Url};

use super::SendOptions;
use super::dial::Dialler;
use super::pool::Pool;
use super::response::HttpResponse;
use crate::error::Fault;
use crate::{Refused, TokenSource};

const MAX_REDIRECTS: usize = 3;

/// A server's URL, with the headers, the tokens and the connections that go with it.
pub struct Endpoint {
    url: Url,
    /// What a request line names. A redirect of a POST changes it for later requests too.
    target: Mutex<Uri>,
    /// Where in a URL the target starts: at the path, or for a forward proxy at the scheme.
    target_start: Position,
    headers: HeaderMap,
    tokens: Option<Arc<dyn TokenSource>>,
    pool: Pool,
}

/// Why a server's URL or headers cannot be used. It never quotes a secret.
#[derive(Debug, thiserror::Error)]
pub enum EndpointError {
    #[error("the server's URL is not valid: {0}")]
    InvalidUrl(#[from] url::ParseError),
    #[error("the server's URL is not valid: {0}")]
    InvalidTarget(#[from] InvalidUri),
    #[error("the server's URL must start with http:// or https://")]
    UnsupportedScheme,
    #[error("the server's URL holds a user name or password: send them in an Authorization header")]
    CredentialsInUrl,
    #[error("the server's host name is not valid")]
    InvalidHost,
    #[error("the header {0:?} has a character that HTTP does not allow")]
    InvalidHeader(String),
}

/// A request to an endpoint.
pub struct HttpRequest<'a> {
    pub method: Method,
    /// Takes the place of the endpoint's own target.
    pub target: Option<&'a Uri>,
    pub body: Bytes,
    pub options: SendOptions,
}

impl Endpoint {
    /// Checks the URL and the headers. It opens no connection.
    pub fn new(
        url: &Secret,
        configured_headers: &[(String, Secret)],
        tokens: Option<Arc<dyn TokenSource>>,
    ) -> Result<Self, EndpointError> {
        let url = parse_url(url)?;
        let dialler = Dialler::new(url[..Position::BeforePath].parse()?);
        let headers = common_headers(&url, &dialler, configured_headers)?;

        let target_start = if dialler.uses_forward_proxy() {
            Position::BeforeScheme
        } else {
            Position::BeforePath
        };
        let target = url[target_start..Position::AfterQuery].parse()?;

        Ok(Self {
            url,
            target: Mutex::new(target),
            target_start,
            headers,
            tokens,
            pool: Pool::new(dialler),
        })
    }

    /// Whether requests leave this machine unencrypted.
    pub fn is_exposed(&self) -> bool {
        self.pool.dialler.is_exposed()
    }

    /// The target for an address that the server gave.
    ///
    /// One at another origin is refused, so that credentials never follow it there.
    pub fn resolve(&self, reference: &[u8]) -> Result<Uri, Fault> {
        if let Ok(reference) = str::from_utf8(reference)
            && let Ok(url) = self.url.join(reference)
            && url.origin() == self.url.origin()
            && let Ok(target) = url[self.target_start..Position::AfterQuery].parse()
        {
            return Ok(target);
        }

        let why =
            "the server points to another origin: if you trust that one, give its URL instead";
        Err(Fault::Unreachable(why.into()))
    }

    /// Sends a request, and sends it again after a redirect or once with a better token.
    ///
    /// That is safe for any request, since a server that answers in those ways has not run it.
    pub async fn send(&self, request: HttpRequest<'_>) -> Result<HttpResponse<'_>, Fault> {
        let mut target = match request.target {
            Some(target) => target.clone(),
            None => self.target.lock().clone(),
        };
        let mut token = self.token(None).await?;
        let mut has_tried_new_token = false;
        let mut redirects = 0;

        loop {
            let response = self.send_once(&request, &target, token.as_ref()).await?;

            if is_redirect(response.status) && redirects < MAX_REDIRECTS {
                redirects += 1;
                target = self.resolve(response.header(&LOCATION).as_bytes())?;
                if request.target.is_none() && request.method == Method::POST {
                    *self.target.lock() = target.clone();
                }
            } else if asks_for_new_token(&response) && !has_tried_new_token {
                has_tried_new_token = true;
                let refused = Refused {
                    token: token.as_ref(),
                    challenge: response.header(&WWW_AUTHENTICATE),
                };

                let new_token = self.token(Some(refused)).await?;
                if new_token.is_none() || new_token == token {
                    return Ok(response);
                }
                token = new_token;
            } else {
                return Ok(response);
            }
        }
    }

    async fn send_once(
        &self,
        request: &HttpRequest<'_>,
        target: &Uri,
        token: Option<&Secret>,
    ) -> Result<HttpResponse<'_>, Fault> {
        let build = || self.build(request, target, token);
        let SendOptions { origin, resend, .. } = &request.options;

        let (response, connection) = self.pool.send(build, origin, *resend).await?;
        Ok(HttpResponse::new(response, connection, &self.pool))
    }

    async fn token(&self, refused: Option<Refused<'_>>) -> Result<Option<Secret>, Fault> {
        match &self.tokens {
            Some(source) => source.token(refused).await.map_err(Fault::Unreachable),
            None => Ok(None),
        }
    }

    fn build(
        &self,
        request: &HttpRequest,
        target: &Uri,
        token: Option<&Secret>,
    ) -> Result<http::Request<Full<Bytes>>, Fault> {
        // There is also room for Content-Type, Authorization and Content-Length.
        let capacity = self.headers.len() + request.options.headers.len() + 3;
        let mut headers = HeaderMap::with_capacity(capacity);
        for (name, value) in &self.headers {
            headers.insert(name, value.clone());
        }
        for (name, value) in &request.options.headers {
            headers.insert(name, value.clone());
        }

        if request.method == Method::POST {
            headers.insert(
                CONTENT_TYPE,
                const { HeaderValue::from_static("application/json") },
            );
        }
        if let Some(token) = token {
            let Some(bearer) = sensitive_value(&format!("Bearer {}", token.expose())) else {
                return Err(Fault::Unreachable("the access token is not valid".into()));
            };
            headers.insert(AUTHORIZATION, bearer);
        }

        let mut built = http::Request::new(Full::new(request.body.clone()));
        *built.method_mut() = request.method.clone();
        *built.uri_mut() = target.clone();
        *built.headers_mut() = headers;
        Ok(built)
    }
}

fn parse_url(url: &Secret) -> Result<Url, EndpointError> {
    let url = Url::parse(url.expose())?;

    if !matches!(url.scheme(), "http" | "https") {
        return Err(EndpointError::UnsupportedScheme);
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(EndpointError::CredentialsInUrl);
    }
    Ok(url)
}

/// The headers of every request. A configured one replaces byleave's own of the same name.
fn common_headers(
    url: &Url,
    dialler: &Dialler,
    configured: &[(String, Secret)],
) -> Result<HeaderMap, EndpointError> {
    let host = &url[Position::BeforeHost..Position::BeforePath];
    let host = HeaderValue::from_str(host).map_err(|_| EndpointError::InvalidHost)?;
    let accepted_types = "application/json, text/event-stream";
    let user_agent = concat!("byleave/", env!("CARGO_PKG_VERSION"));

    let mut headers = HeaderMap::new();
    headers.insert(HOST, host);
    headers.insert(ACCEPT, HeaderValue::from_static(accepted_types));
    headers.insert(USER_AGENT, HeaderValue::from_static(user_agent));

    if dialler.uses_forward_proxy()
        && let Some(authorization) = dialler.proxy_authorization()
    {
        headers.insert(PROXY_AUTHORIZATION, authorization.clone());
    }

    for (name, value) in configured {
        let invalid = || EndpointError::InvalidHeader(name.clone());
        let header = HeaderName::try_from(name).map_err(|_| invalid())?;
        let value = sensitive_value(value.expose()).ok_or_else(invalid)?;
        headers.insert(header, value);
    }
    Ok(headers)
}

/// Only these two redirects keep a request's method and body.
fn is_redirect(status: StatusCode) -> bool {
    matches!(
        status,
        StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
    )
}

/// A 403 is about the token only if it comes with a challenge, such as for a further scope.
fn asks_for_new_token(response: &HttpResponse) -> bool {
    match response.status {
        StatusCode::UNAUTHORIZED => true,
        StatusCode::FORBIDDEN => !response.header(&WWW_AUTHENTICATE).is_empty(),
        _ => false,
    }
}

/// A header value that is left out of debugging output. `None` if HTTP does not allow the text.
fn sensitive_value(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text.trim()).ok()?;
    value.set_sensitive(true);
    Some(value)
}
