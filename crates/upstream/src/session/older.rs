//! A request to a server of a revision that has a handshake.

use std::time::Duration;

use byleave_wire::mcp::{META, META_RELATED_TASK, severity};
use byleave_wire::rpc::{Answer, MISSING_CAPABILITY, REFUSED, URL_ELICITATION_REQUIRED};
use byleave_wire::{Json, Method, ObjectWriter, RpcError, object};
use tokio::time::timeout;

use super::parked::{INPUT_RESPONSES, REQUEST_STATE, input_required};
use super::{Session, audience_of, callers_meta, has_rounds};
use crate::Outgoing;
use crate::error::Fault;
use crate::http::{Post, Resend};
use crate::peer::{Audience, Call, Question, Step, Task, without_meta};
use byleave_wire::questions::{ELICIT, missing_capability};

/// The state of a round that only asks the person to visit a page. No call waits on it.
const VISIT: &str = "visit";
const LOG_LEVEL_PATIENCE: Duration = Duration::from_millis(200);

/// A lower log level that the server is about to be asked for.
struct LevelChange<'a> {
    level: &'a str,
    /// The least severity that it was asked for before.
    previous: Option<usize>,
}

impl Session {
    pub(super) async fn request_older(
        &self,
        request: &Outgoing<'_>,
        resend: Resend,
    ) -> Result<Answer, Fault> {
        match request.params.get_str(REQUEST_STATE).as_deref() {
            _ if matches!(
                request.method,
                Method::GetTask | Method::UpdateTask | Method::CancelTask
            ) =>
            {
                Ok(Err(RpcError::method_not_found()))
            }
            Some(VISIT) if is_declined(&request.params) => Ok(Err(RpcError::new(
                REFUSED,
                "The server needs a page to be visited first, and that was declined",
            ))),
            None | Some(VISIT) => {
                if let Some(change) = self.log_level_to_set(request) {
                    Box::pin(self.set_log_level(change, request)).await;
                }
                self.follow(self.send_older(request, resend)?, request)
                    .await
            }
            Some(state) => {
                let round = async {
                    let call = self.resume(state, request).await?;
                    self.follow(call, request).await.map_err(Fault::after_start)
                };
                Box::pin(round).await
            }
        }
    }

    fn send_older(&self, request: &Outgoing, resend: Resend) -> Result<Call, Fault> {
        let mut call = self.peer.call(audience_of(request))?;
        let mut params = request
            .params
            .without(&[REQUEST_STATE, INPUT_RESPONSES, "task"]);
        if params.has(META) {
            params = params.with(
                META,
                &callers_meta(ObjectWriter::new(), call.id(), &params).finish(),
            );
        }
        if needs_task(request) {
            params = params.with("task", &Json::default());
        }
        call.send(
            request.method.as_str(),
            &params,
            Post {
                resend,
                ..Post::new(request.origin())
            },
        )?;
        Ok(call)
    }

    /// Waits for the answer, through the task that it may start, or until the server asks something.
    async fn follow(&self, mut call: Call, request: &Outgoing<'_>) -> Result<Answer, Fault> {
        let mut missing = None;
        let mut step = self.next_step(&mut call, request, &mut missing).await?;
        if let Step::Answered(Ok(result)) = &step
            && needs_task(request)
            && let Some(id) = result.get("task").and_then(|task| task.get("taskId"))
        {
            call = self
                .await_task(
                    Task {
                        id,
                        started_by: call.id(),
                    },
                    request,
                )
                .map_err(Fault::after_start)?;
            step = self
                .next_step(&mut call, request, &mut missing)
                .await
                .map_err(Fault::after_start)?;
        }
        Ok(match step {
            Step::Answered(Ok(result)) => Ok(without_meta(&result, META_RELATED_TASK)),
            Step::Answered(Err(error)) => self.translate_error(error, request, missing),
            Step::Asked(questions) => Ok(self.parked.park(call, questions, request)),
        })
    }

    /// The server knows only our capabilities. A question beyond the caller's is refused, and noted in `missing`.
    async fn next_step(
        &self,
        call: &mut Call,
        request: &Outgoing<'_>,
        missing: &mut Option<Json>,
    ) -> Result<Step, Fault> {
        loop {
            let mut questions = match call.step().await? {
                Step::Asked(questions) => questions,
                answered => return Ok(answered),
            };
            questions.retain(|Question { id, method, params }| {
                let Some(needed) =
                    missing_capability(&request.exchange.capabilities, method, params)
                else {
                    return true;
                };
                self.peer
                    .turn_down(id.clone(), "the client does not support it");
                *missing = Some(needed);
                false
            });
            if !questions.is_empty() {
                return Ok(Step::Asked(questions));
            }
        }
    }

    fn await_task(&self, task: Task, request: &Outgoing) -> Result<Call, Fault> {
        let (mut call, params) = (
            self.peer.call(audience_of(request))?,
            object! { "taskId" => task.id },
        );
        // Before sending, since the task's first question may come at once.
        call.wait_for_task(task);
        call.send("tasks/result", &params, Post::new(request.origin()))?;
        Ok(call)
    }

    /// A need for a visit becomes a round. A failure for want of a capability names it, and keeps the server's words.
    fn translate_error(
        &self,
        error: RpcError,
        request: &Outgoing,
        missing: Option<Json>,
    ) -> Answer {
        let round = visit_round(&error).filter(|_| has_rounds(request.method));
        let missing = match round {
            Some(_) if self.peer.surroundings.capabilities.has("elicitation") => {
                missing_capability(
                    &request.exchange.capabilities,
                    ELICIT,
                    &object! { "mode" => "url" },
                )
            }
            _ => missing,
        };
        let Some(missing) = missing else {
            return round.ok_or(error);
        };
        let data = error
            .data
            .unwrap_or_default()
            .with("requiredCapabilities", &missing);
        Err(RpcError::new(MISSING_CAPABILITY, error.message).with_data(data))
    }

    /// The server's level is shared, so it is only ever lowered. Each caller's own is applied to what arrives.
    fn log_level_to_set<'a>(&self, request: &'a Outgoing) -> Option<LevelChange<'a>> {
        let level = request
            .exchange
            .log_level
            .as_deref()
            .filter(|_| self.greeting.capabilities.has("logging"))?;
        let (wanted, mut least) = (severity(level)?, self.least_severity.lock());
        if least.is_some_and(|least| least <= wanted) {
            return None;
        }
        let previous = least.replace(wanted);
        Some(LevelChange { level, previous })
    }

    /// A server that is slow to agree does not hold up the call.
    async fn set_log_level(&self, change: LevelChange<'_>, request: &Outgoing<'_>) {
        let params = object! { "level" => change.level };
        let sent = self.send_plain(
            "logging/setLevel",
            &params,
            Audience::default(),
            request.origin(),
        );
        let Ok(mut call) = sent else { return };

        let answer = timeout(LOG_LEVEL_PATIENCE, call.answer()).await;
        let never_left = call.take_back() || matches!(answer, Ok(Err(Fault::Withdrawn)));
        call.forget();

        // The next caller that wants this level must ask for it again.
        let mut least = self.least_severity.lock();
        if never_left && *least == severity(change.level) {
            *least = change.previous;
        }
    }
}

fn needs_task(request: &Outgoing) -> bool {
    let execution = request.definition.and_then(|tool| tool.get("execution"));
    execution
        .is_some_and(|execution| execution.get_str("taskSupport").as_deref() == Some("required"))
}

fn is_declined(params: &Json) -> bool {
    let responses = params.get(INPUT_RESPONSES).unwrap_or_default();
    responses
        .members()
        .any(|(_, response)| response.get_str("action").as_deref() != Some("accept"))
}

/// The round for an error that asks for pages to be visited before the call is sent again.
fn visit_round(error: &RpcError) -> Option<Json> {
    let visits = error
        .data
        .as_ref()
        .filter(|_| error.code == URL_ELICITATION_REQUIRED)?
        .get("elicitations")?;
    visits.items().next()?;
    let requests =
        visits
            .items()
            .enumerate()
            .fold(ObjectWriter::new(), |requests, (position, visit)| {
                let params = visit.without(&["elicitationId"]).with("mode", "url");
                requests.member(
                    &position.to_string(),
                    &object! { "method" => ELICIT, "params" => params },
                )
            });
    Some(input_required(requests, VISIT))
}
