//! Carrying one request through its rounds, for a client that expects to be asked directly.
//!
//! In the stateless revision a server that needs input ends the round with an `input_required`
//! result, and the client sends the request again with its answers. byleave plays that part here.

use std::time::Duration;

use byleave_proxy::Failure;
use byleave_wire::mcp::{META, META_RELATED_TASK};
use byleave_wire::questions::{ELICIT, missing_capability};
use byleave_wire::rpc::{METHOD_NOT_FOUND, REFUSED};
use byleave_wire::{Exchange, Json, Method, ObjectWriter, Revision, RpcError, object};

use super::progress::RequestProgress;
use super::{HandshakeSession, has_members};
use crate::link::Link;
use crate::meta::with_meta;

const MAX_ROUNDS: usize = 100;
/// How long to wait before a further round that has no answers to bring.
const EMPTY_ROUND_PAUSE: Duration = Duration::from_millis(250);

/// The ids of the URL elicitations that the user has accepted, and may still be busy with.
#[derive(Default)]
pub struct OpenedUrls(Vec<Json>);

/// Lets the server know if the request ends before the server has had its answers.
struct OpenRound<'a> {
    link: &'a Link,
    state: String,
}

impl HandshakeSession {
    /// Sends a request until its result asks for nothing more, and returns that result.
    pub(super) async fn run_rounds(
        &self,
        link: &Link,
        method: Method,
        params: Json,
        mut exchange: Exchange,
    ) -> Result<Json, Failure> {
        let progress = track_progress(&params, &mut exchange);
        let mut round_params = params.clone();
        let mut opened_urls = OpenedUrls::default();
        let mut open_round = None;

        for _ in 0..MAX_ROUNDS {
            let outcome = link.handle(method, round_params, &exchange).await;
            opened_urls.complete(link);

            let result = outcome?;
            if result.get_str("resultType").as_deref() != Some("input_required") {
                return Ok(result);
            }

            let state = result.get_str("requestState").unwrap_or_default().into();
            open_round.replace(OpenRound { link, state });

            // Boxed, so that a request of one round does not carry the state of these steps.
            let requests = result.get("inputRequests").unwrap_or_default();
            let responses = if has_members(&requests) {
                Some(Box::pin(self.ask_all(link, &requests, None, &mut opened_urls)).await?)
            } else {
                Box::pin(pause(link, EMPTY_ROUND_PAUSE)).await?;
                None
            };

            round_params = params
                .with("inputResponses", &responses)
                .with("requestState", &result.get("requestState"));
            if let Some(progress) = &progress {
                progress.begin_round();
            }
        }

        let message = format!("The server still wanted input after {MAX_ROUNDS} rounds");
        Err(RpcError::new(REFUSED, message).into())
    }

    /// Asks the client each of a round's or a task's questions, and returns `inputResponses`.
    pub(super) async fn ask_all(
        &self,
        link: &Link,
        requests: &Json,
        task_id: Option<&str>,
        opened_urls: &mut OpenedUrls,
    ) -> Result<Json, RpcError> {
        let requests: Vec<_> = requests.members().collect();
        let mut responses = ObjectWriter::new();

        for (key, request) in requests {
            let method = request.get_str("method").unwrap_or_default();
            let params = self.question_params(&request, task_id);
            let response = self.ask(link, &method, &params).await?;

            if response.get_str("action").as_deref() == Some("accept")
                && let Some(id) = params.get("elicitationId")
            {
                opened_urls.0.push(id);
            }
            responses = responses.member(&key, &response);
        }

        Ok(responses.finish())
    }

    /// A question's params, in the client's revision.
    fn question_params(&self, request: &Json, task_id: Option<&str>) -> Json {
        let mut params = request.get("params").unwrap_or_default();

        let has_modes = self.revision >= Revision::V2025_11_25;
        if !has_modes && params.get_str("mode").as_deref() == Some("form") {
            params = params.without(&["mode"]);
        }

        if let Some(task_id) = task_id {
            params = with_meta(&params, META_RELATED_TASK, &object! { "taskId" => task_id });
        }
        params
    }

    /// The entry in `inputResponses` for one question. It fails if the client gives no answer.
    async fn ask(&self, link: &Link, method: &str, params: &Json) -> Result<Json, RpcError> {
        let answer = if missing_capability(&self.capabilities, method, params).is_some() {
            let message = format!("The client does not support this {method}");
            Err(RpcError::new(METHOD_NOT_FOUND, message))
        } else {
            self.questions.ask(link, method, params.clone()).await?
        };

        Ok(match answer {
            Ok(response) => response,
            // Every server understands `cancel`, whereas only an older one can be told an error.
            Err(_) if method == ELICIT => object! { "action" => "cancel" },
            Err(error) => object! { "error" => error.to_json() },
        })
    }
}

impl OpenedUrls {
    /// Lets the client close what it shows while its user is on those pages.
    pub fn complete(&mut self, link: &Link) {
        for id in self.0.drain(..) {
            let params = object! { "elicitationId" => id };
            link.outbox
                .notify("notifications/elicitation/complete", params);
        }
    }
}

impl Drop for OpenRound<'_> {
    fn drop(&mut self) {
        self.link
            .proxy
            .abandon_round(&self.link.connection, &self.state);
    }
}

/// Waits before the proxy is asked again. It fails as soon as the client leaves.
pub async fn pause(link: &Link, length: Duration) -> Result<(), RpcError> {
    let sleep = tokio::time::sleep(length);

    match link.connection.client.gone.run_until_cancelled(sleep).await {
        Some(()) => Ok(()),
        None => Err(RpcError::new(REFUSED, "The connection is closing")),
    }
}

/// Routes the request's notifications through a tracker, if the client has asked for progress.
fn track_progress(params: &Json, exchange: &mut Exchange) -> Option<RequestProgress> {
    if !params.get(META)?.has("progressToken") {
        return None;
    }

    let progress = RequestProgress::default();
    if let Some(events) = exchange.events.take() {
        exchange.events = Some(progress.wrap(events));
    }
    Some(progress)
}
