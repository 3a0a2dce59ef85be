//! One server's address and credentials.

use std::sync::Arc;

use byleave_wire::Secret;
use bytes::Bytes;
use http::header::{
    ACCEPT, AUTHORIZATION, CONTENT_TYPE, HOST, LOCATION, PROXY_AUTHORIZATION, USER_AGENT,
    WWW_AUTHENTICATE,
};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri};
use http_body_util::Full;
use parking_lot::Mutex;
use url::{Position, Url};

use super::Headers;
use super::dial::Dialler;
use super::pool::{Pool, Resend};
use super::reply::Reply;
use crate::error::Fault;
use crate::permission::Origin;
use crate::{Refused, TokenSource};

const MOST_REDIRECTS: usize = 3;

pub struct Endpoint {
    url: Url,
    /// What requests name. It follows redirects.
    target: Mutex<Uri>,
    /// Where a request's target starts within a URL.
    target_start: Position,
    headers: HeaderMap,
    tokens: Option<Arc<dyn TokenSource>>,
    pool: Pool,
}

pub struct Request<'a> {
    pub method: Method,
    /// In place of the endpoint's own.
    pub target: Option<&'a Uri>,
    pub headers: Headers,
    pub body: Bytes,
    pub origin: Origin,
    pub resend: Resend,
}

impl Endpoint {
    pub fn new(
        url: &Secret,
        headers: &[(String, Secret)],
        tokens: Option<Arc<dyn TokenSource>>,
    ) -> Result<Self, String> {
        let url = Url::parse(url.expose())
            .map_err(|error| format!("the server's URL is not valid: {error}"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err("the server's URL must start with http:// or https://".into());
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err("the server's URL holds a user name or password: send them in an Authorization header".into());
        }
        let dialler = Dialler::new(uri(&url[..Position::BeforePath])?);
        let host = &url[Position::BeforeHost..Position::BeforePath];
        let mut all = HeaderMap::from_iter([
            (
                HOST,
                HeaderValue::from_str(host).map_err(|_| "the server's host name is not valid")?,
            ),
            (
                ACCEPT,
                HeaderValue::from_static("application/json, text/event-stream"),
            ),
            (
                USER_AGENT,
                HeaderValue::from_static(concat!("byleave/", env!("CARGO_PKG_VERSION"))),
            ),
        ]);
        let target_start = if dialler.is_relayed() {
            all.extend(
                dialler
                    .proxy_authorization()
                    .map(|value| (PROXY_AUTHORIZATION, value.clone())),
            );
            Position::BeforeScheme
        } else {
            Position::BeforePath
        };
        for (name, value) in headers {
            let invalid =
                || format!("the header {name:?} has a character that HTTP does not allow");
            all.insert(
                HeaderName::try_from(name).map_err(|_| invalid())?,
                sensitive(value.expose()).ok_or_else(invalid)?,
            );
        }
        let target = uri(&url[target_start..Position::AfterQuery])?.into();
        Ok(Self {
            url,
            target,
            target_start,
            headers: all,
            tokens,
            pool: Pool::new(dialler),
        })
    }

    pub fn is_exposed(&self) -> bool {
        self.pool.dialler.is_exposed()
    }

    /// The target for an address that the server gave. Credentials never follow it to another origin.
    pub fn resolve(&self, reference: &[u8]) -> Result<Uri, Fault> {
        let url = str::from_utf8(reference)
            .ok()
            .and_then(|reference| self.url.join(reference).ok());
        let url = url.filter(|url| url.origin() == self.url.origin());
        let target = url.and_then(|url| uri(&url[self.target_start..Position::AfterQuery]).ok());
        target.ok_or_else(|| {
            Fault::Unreachable(
                "the server points to another origin: if you trust that one, give its URL instead"
                    .into(),
            )
        })
    }

    /// Sends a request, and again after a redirect or with a better token: neither lets it start.
    pub async fn send(&self, request: Request<'_>) -> Result<Reply<'_>, Fault> {
        let mut target = request
            .target
            .map_or_else(|| self.target.lock().clone(), Uri::clone);
        let mut token = self.token(None).await?;
        let (mut may_renew, mut redirects) = (true, 0);
        loop {
            let build = || self.build(&request, target.clone(), token.as_ref());
            let (response, connection) = self
                .pool
                .send(build, &request.origin, request.resend)
                .await?;
            let reply = Reply::new(response, connection, &self.pool);
            match reply.status {
                StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
                    if redirects < MOST_REDIRECTS =>
                {
                    redirects += 1;
                    target = self.resolve(reply.header(&LOCATION).as_bytes())?;
                    if request.target.is_none() && request.method == Method::POST {
                        *self.target.lock() = target.clone();
                    }
                }
                StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN
                    if std::mem::take(&mut may_renew) =>
                {
                    let challenge = reply.header(&WWW_AUTHENTICATE);
                    if reply.status == StatusCode::FORBIDDEN && challenge.is_empty() {
                        return Ok(reply);
                    }
                    match self
                        .token(Some(Refused {
                            token: token.as_ref(),
                            challenge,
                        }))
                        .await?
                    {
                        Some(better) if token.as_ref() != Some(&better) => token = Some(better),
                        _ => return Ok(reply),
                    }
                }
                _ => return Ok(reply),
            }
        }
    }

    async fn token(&self, refused: Option<Refused<'_>>) -> Result<Option<Secret>, Fault> {
        match &self.tokens {
            Some(source) => source.token(refused).await.map_err(Fault::Unreachable),
            None => Ok(None),
        }
    }

    fn build(
        &self,
        request: &Request,
        target: Uri,
        token: Option<&Secret>,
    ) -> Result<http::Request<Full<Bytes>>, Fault> {
        let mut headers = HeaderMap::with_capacity(self.headers.len() + request.headers.len() + 3);
        for (name, value) in self
            .headers
            .iter()
            .chain(request.headers.iter().map(|(name, value)| (name, value)))
        {
            headers.insert(name, value.clone());
        }
        if request.method == Method::POST {
            headers.insert(
                CONTENT_TYPE,
                const { HeaderValue::from_static("application/json") },
            );
        }
        if let Some(token) = token {
            let bearer = sensitive(&format!("Bearer {}", token.expose()));
            headers.insert(
                AUTHORIZATION,
                bearer.ok_or_else(|| Fault::Unreachable("the access token is not valid".into()))?,
            );
        }
        let mut outgoing = http::Request::new(Full::new(request.body.clone()));
        *outgoing.method_mut() = request.method.clone();
        *outgoing.uri_mut() = target;
        *outgoing.headers_mut() = headers;
        Ok(outgoing)
    }
}

fn uri(text: &str) -> Result<Uri, String> {
    text.parse()
        .map_err(|error| format!("the server's URL is not valid: {error}"))
}

fn sensitive(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text.trim()).ok()?;
    value.set_sensitive(true);
    Some(value)
}
