//! Carrying one request through `input_required` results, for a client that expects to be asked directly.

use std::sync::Arc;
use std::time::Duration;

use byleave_gateway::Failure;
use byleave_wire::mcp::{META, META_RELATED_TASK, shift_progress};
use byleave_wire::questions::missing_capability;
use byleave_wire::rpc::{METHOD_NOT_FOUND, REFUSED};
use byleave_wire::{Events, Exchange, Json, Method, ObjectWriter, Revision, RpcError, object};
use parking_lot::Mutex;

use super::Session;
use crate::link::{Link, with_meta};

const MAX_ROUNDS: usize = 100;
/// Before a retry that has no answers to bring.
const PAUSE: Duration = Duration::from_millis(250);

/// A round may count its progress from the start, but the client sees one request, whose progress must increase.
#[derive(Default)]
struct Progress {
    latest: Option<f64>,
    offset: Option<f64>,
    is_new_round: bool,
}

/// Lets the server know if the request ends before it has had its answers.
struct OpenRound<'a> {
    link: &'a Link,
    state: String,
}

impl Drop for OpenRound<'_> {
    fn drop(&mut self) {
        self.link
            .gateway
            .abandon_round(&self.link.connection, &self.state);
    }
}

impl Session {
    /// Returns the first result that asks nothing more.
    pub(super) async fn rounds(
        &self,
        link: &Link,
        method: Method,
        params: Json,
        mut exchange: Exchange,
    ) -> Result<Json, Failure> {
        let wants_progress = params
            .get(META)
            .is_some_and(|meta| meta.has("progressToken"));
        let progress = wants_progress.then(Arc::<Mutex<Progress>>::default);
        if let Some(progress) = &progress {
            exchange.events = exchange
                .events
                .map(|events| continuing(Arc::clone(progress), events));
        }
        let (mut round, mut visits, mut open) = (params.clone(), Vec::new(), None);
        for _ in 0..MAX_ROUNDS {
            let outcome = link.handle(method, round, &exchange).await;
            end_visits(link, &mut visits);
            let result = outcome?;
            if result.get_str("resultType").as_deref() != Some("input_required") {
                return Ok(result);
            }
            open.replace(OpenRound {
                link,
                state: result.get_str("requestState").unwrap_or_default().into(),
            });
            let responses = match result
                .get("inputRequests")
                .filter(|requests| requests.members().next().is_some())
            {
                Some(requests) => {
                    Some(Box::pin(self.gather(link, &requests, None, &mut visits)).await?)
                }
                None => Box::pin(pause(link, PAUSE)).await.map(|()| None)?,
            };
            round = params
                .with("inputResponses", &responses)
                .with("requestState", &result.get("requestState"));
            if let Some(progress) = &progress {
                progress.lock().is_new_round = true;
            }
        }
        Err(RpcError::new(
            REFUSED,
            format!("The server still wanted input after {MAX_ROUNDS} rounds"),
        )
        .into())
    }

    /// Asks each question in turn, and returns `inputResponses`. `visits` gains the id of each link that is opened.
    pub(super) async fn gather(
        &self,
        link: &Link,
        requests: &Json,
        task: Option<&str>,
        visits: &mut Vec<Json>,
    ) -> Result<Json, RpcError> {
        let mut responses = ObjectWriter::new();
        let requests: Vec<_> = requests.members().collect();
        for (key, request) in requests {
            let method = request.get_str("method").unwrap_or_default();
            let mut params = request.get("params").unwrap_or_default();
            if self.revision < Revision::V2025_11_25
                && params.get_str("mode").as_deref() == Some("form")
            {
                params = params.without(&["mode"]);
            }
            if let Some(task) = task {
                params = with_meta(&params, META_RELATED_TASK, &object! { "taskId" => task });
            }
            let answer = match missing_capability(&self.capabilities, &method, &params) {
                Some(_) => Err(RpcError::new(
                    METHOD_NOT_FOUND,
                    format!("The client does not support this {method}"),
                )),
                None => {
                    self.questions
                        .ask(link, method.to_string(), params.clone())
                        .await?
                }
            };
            let response = match answer {
                Ok(response) => response,
                // Every revision understands this one, whereas an error can only be told to an older server.
                Err(_) if method == "elicitation/create" => object! { "action" => "cancel" },
                Err(error) => object! { "error" => error.to_json() },
            };
            if response.get_str("action").as_deref() == Some("accept") {
                visits.extend(params.get("elicitationId"));
            }
            responses = responses.member(&key, &response);
        }
        Ok(responses.finish())
    }
}

/// Lets the client close what it shows while its user is on the linked page.
pub fn end_visits(link: &Link, visits: &mut Vec<Json>) {
    for id in visits.drain(..) {
        link.outbox.notify(
            "notifications/elicitation/complete",
            object! { "elicitationId" => id },
        );
    }
}

/// Waits before asking the gateway again, unless nobody is left to ask for.
pub async fn pause(link: &Link, length: Duration) -> Result<(), RpcError> {
    let paused = link
        .connection
        .gone
        .run_until_cancelled(tokio::time::sleep(length))
        .await;
    paused.ok_or_else(|| RpcError::new(REFUSED, "The connection is closing"))
}

fn continuing(progress: Arc<Mutex<Progress>>, events: Events) -> Events {
    Arc::new(move |method, mut params| {
        if method == "notifications/progress" {
            let mut progress = progress.lock();
            let reported = params.get("progress").and_then(|value| value.as_f64());
            if std::mem::take(&mut progress.is_new_round)
                && reported.map(|value| value + progress.offset.unwrap_or_default())
                    <= progress.latest
            {
                progress.offset = progress.latest.map(|latest| latest + 1.0);
            }
            if let Some(offset) = progress.offset {
                params = shift_progress(&params, offset);
            }
            progress.latest = params
                .get("progress")
                .and_then(|value| value.as_f64())
                .or(progress.latest);
        }
        events(method, params);
    })
}
