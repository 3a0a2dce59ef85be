//! A permission that is withdrawn at each point where an HTTP request can wait.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};

use byleave_wire::changes::ACKNOWLEDGED;
use byleave_wire::{Exchange, Message, Secret, object};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::TcpListener;

use super::*;
use crate::{Permission, Refused, TokenSource, Transport};

type Response = http::Response<Full<Bytes>>;

/// A permission that holds until it is withdrawn.
#[derive(Default)]
pub struct Grant {
    is_withdrawn: AtomicBool,
}

impl Grant {
    fn withdraw(&self) {
        self.is_withdrawn.store(true, Ordering::Relaxed);
    }
}

impl Permission for Grant {
    fn try_begin(&self) -> bool {
        !self.is_withdrawn.load(Ordering::Relaxed)
    }

    fn renew(&self) -> BoxFuture<'_, bool> {
        Box::pin(async { self.try_begin() })
    }
}

/// Gives a new token each time, and withdraws the grant while it replaces a refused one.
struct SlowRefresh(Arc<Grant>);

impl TokenSource for SlowRefresh {
    fn token<'a>(
        &'a self,
        refused: Option<Refused<'a>>,
    ) -> BoxFuture<'a, Result<Option<Secret>, String>> {
        if refused.is_some() {
            self.0.withdraw();
        }
        Box::pin(async { Ok(Some(Secret::new(byleave_wire::random_id()))) })
    }
}

/// A stateless server on loopback, which leaves a caller's requests to `respond`.
struct Mock {
    respond: Box<dyn Fn() -> Response + Send + Sync>,
    /// The method of each request of a caller's.
    received: Mutex<Vec<String>>,
}

impl Mock {
    async fn start(
        tokens: Option<Arc<dyn TokenSource>>,
        respond: impl Fn() -> Response + Send + Sync + 'static,
    ) -> (Arc<Self>, Server) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = Secret::new(format!("http://{}", listener.local_addr().unwrap()));
        let mock = Arc::new(Self {
            respond: Box::new(respond),
            received: Mutex::default(),
        });
        tokio::spawn(Arc::clone(&mock).accept(listener));

        let launch = Launch {
            transport: Transport::Http {
                url,
                headers: Vec::new(),
                tokens,
            },
            capabilities: Json::default(),
        };
        (mock, Server::new(launch, Arc::new(|_: &str| {})))
    }

    async fn accept(self: Arc<Self>, listener: TcpListener) {
        while let Ok((stream, _)) = listener.accept().await {
            let mock = Arc::clone(&self);
            let service = service_fn(move |request| Arc::clone(&mock).answer(request));
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    }

    async fn answer(
        self: Arc<Self>,
        request: http::Request<Incoming>,
    ) -> Result<Response, Infallible> {
        let body = request.into_body().collect().await.unwrap().to_bytes();
        let message = Json::parse(body).unwrap();

        let result = match &*message.get_str("method").unwrap() {
            "server/discover" => object! { "supportedVersions" => ["2026-07-28"] },
            "tools/list" => r#"{"tools":[]}"#.parse().unwrap(),
            method => {
                self.received.lock().push(method.into());
                return Ok((self.respond)());
            }
        };

        let response =
            object! { "jsonrpc" => "2.0", "id" => message.get("id"), "result" => result };
        Ok(Response::new(response.to_bytes().into()))
    }
}

fn status(code: u16) -> Response {
    http::Response::builder()
        .status(code)
        .body(Full::default())
        .unwrap()
}

async fn send(
    server: &Server,
    method: Method,
    grant: &Arc<Grant>,
) -> Result<Answer, UpstreamError> {
    let request = Outgoing {
        method,
        params: Json::default(),
        exchange: &Exchange::default(),
        caller: "agent",
        definition: None,
        timeout: None,
        idempotent: true,
        permission: Arc::<Grant>::clone(grant),
    };
    timeout(Duration::from_mins(1), server.request(request))
        .await
        .unwrap()
}

#[tokio::test]
async fn a_call_is_not_sent_again_with_a_better_token() {
    let grant = Arc::new(Grant::default());
    let tokens = Arc::new(SlowRefresh(Arc::clone(&grant)));
    let (mock, server) = Mock::start(Some(tokens), || status(401)).await;

    let outcome = send(&server, Method::CallTool, &grant).await;

    assert_eq!(outcome.unwrap_err(), UpstreamError::Withdrawn);
    assert_eq!(*mock.received.lock(), ["tools/call"]);
}

#[tokio::test]
async fn a_withdrawn_retry_reports_the_attempt_that_may_have_run() {
    let grant = Arc::new(Grant::default());
    let withdrawn = Arc::clone(&grant);
    let fail = move || {
        withdrawn.withdraw();
        status(500)
    };
    let (mock, server) = Mock::start(None, fail).await;

    let outcome = send(&server, Method::CallTool, &grant).await;

    let first_fault = "the server answered HTTP 500 Internal Server Error";
    assert_eq!(
        outcome.unwrap_err(),
        UpstreamError::Lost(first_fault.into())
    );
    assert_eq!(*mock.received.lock(), ["tools/call"]);
}

#[tokio::test]
async fn a_subscription_is_not_renewed() {
    let grant = Arc::new(Grant::default());
    let withdrawn = Arc::clone(&grant);
    let acknowledge_and_end = move || {
        withdrawn.withdraw();

        let acknowledgement = Message::Notification {
            method: ACKNOWLEDGED.into(),
            params: Json::default(),
        };
        let event = format!("data: {}\n\n", acknowledgement.to_json());
        let stream = http::Response::builder().header("content-type", "text/event-stream");
        stream.body(event.into()).unwrap()
    };
    let (mock, server) = Mock::start(None, acknowledge_and_end).await;

    let outcome = send(&server, Method::Listen, &grant).await;

    assert!(matches!(outcome, Err(UpstreamError::Lost(_))));
    assert_eq!(*mock.received.lock(), ["subscriptions/listen"]);
}
