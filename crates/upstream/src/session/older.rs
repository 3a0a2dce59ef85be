//! A request to an older server, translated from and to the stateless revision.

use byleave_wire::mcp::{META, META_RELATED_TASK};
use byleave_wire::questions::{ELICIT, missing_capability};
use byleave_wire::rpc::{Answer, MISSING_CAPABILITY, REFUSED, URL_ELICITATION_REQUIRED};
use byleave_wire::{Json, Method, ObjectWriter, RpcError, object};

use super::parked::{INPUT_RESPONSES, REQUEST_STATE, input_required};
use super::{ServerSession, has_rounds, recipient_of, write_callers_meta};
use crate::Outgoing;
use crate::error::Fault;
use crate::http::{Resend, SendOptions};
use crate::peer::{AwaitedTask, CallEvent, QuestionRefusal, RpcCall, without_meta};

/// The request state of a round that only asks the user to open a URL. No call waits behind it.
const URL_ROUND_STATE: &str = "visit";

/// Waits for what a server does with one round of a caller's request.
struct Round<'a> {
    session: &'a ServerSession,
    request: &'a Outgoing<'a>,
    /// What the client would have needed for a question that had to be refused.
    missing_capability: Option<Json>,
}

impl ServerSession {
    /// Sends one round of a caller's request, and waits for its answer or its questions.
    pub(super) async fn request_older(
        &self,
        request: &Outgoing<'_>,
        resend: Resend,
    ) -> Result<Answer, Fault> {
        // An older server's tasks never reach a caller, so no caller can have one of its ids.
        if matches!(
            request.method,
            Method::GetTask | Method::UpdateTask | Method::CancelTask
        ) {
            return Ok(Err(RpcError::method_not_found()));
        }

        // The rarer paths are boxed, so that an ordinary call's future stays small.
        if let Some(state) = request.params.get_str(REQUEST_STATE) {
            if state != URL_ROUND_STATE {
                return Box::pin(self.continue_parked(&state, request)).await;
            }
            if is_any_declined(&request.params) {
                let why = "The server needs a page to be visited first, and that was declined";
                return Ok(Err(RpcError::new(REFUSED, why)));
            }
        }

        if let Some(change) = self.claim_level_change(request) {
            Box::pin(self.set_log_level(change, request)).await;
        }

        let call = self.send_older(request, resend)?;
        Round::new(self, request).finish(call).await
    }

    async fn continue_parked(&self, state: &str, request: &Outgoing<'_>) -> Result<Answer, Fault> {
        let call = self.resume_parked(state, request).await?;

        let outcome = Round::new(self, request).finish(call).await;
        outcome.map_err(Fault::after_start)
    }

    fn send_older(&self, request: &Outgoing, resend: Resend) -> Result<RpcCall, Fault> {
        let mut call = self.peer.open_call(recipient_of(request))?;

        let mut params = request
            .params
            .without(&[REQUEST_STATE, INPUT_RESPONSES, "task"]);
        if params.has(META) {
            let meta = write_callers_meta(ObjectWriter::new(), call.id(), &params);
            params = params.with(META, &meta.finish());
        }
        if requires_task(request) {
            params = params.with("task", &Json::default());
        }

        let options = SendOptions {
            resend,
            ..SendOptions::new(request.origin())
        };
        call.send(request.method.as_str(), &params, options)?;
        Ok(call)
    }
}

impl<'a> Round<'a> {
    fn new(session: &'a ServerSession, request: &'a Outgoing<'a>) -> Self {
        Self {
            session,
            request,
            missing_capability: None,
        }
    }

    /// Waits for the call's answer, also through a task, or until the server asks something.
    async fn finish(mut self, mut call: RpcCall) -> Result<Answer, Fault> {
        let mut event = self.next_event(&mut call).await?;

        if let CallEvent::Answered(Ok(result)) = &event
            && requires_task(self.request)
            && let Some(id) = result.get("task").and_then(|task| task.get("taskId"))
        {
            let task = AwaitedTask {
                id,
                started_by: call.id(),
            };
            call = self.ask_for_task_result(task).map_err(Fault::after_start)?;
            event = self
                .next_event(&mut call)
                .await
                .map_err(Fault::after_start)?;
        }

        Ok(match event {
            CallEvent::Answered(Ok(result)) => Ok(without_meta(&result, META_RELATED_TASK)),
            CallEvent::Answered(Err(error)) => self.translate_error(error),
            CallEvent::Asked(questions) => {
                Ok(self.session.parked.park(call, questions, self.request))
            }
        })
    }

    /// The call's answer, or those of its next questions that the client can take.
    ///
    /// The server knows only byleave's capabilities, so it may ask what this client has not
    /// declared. Such a question is refused here.
    async fn next_event(&mut self, call: &mut RpcCall) -> Result<CallEvent, Fault> {
        let declared = &self.request.exchange.capabilities;

        loop {
            let questions = match call.next_event().await? {
                CallEvent::Asked(questions) => questions,
                answered => return Ok(answered),
            };

            let mut supported = Vec::new();
            for question in questions {
                match missing_capability(declared, &question.method, &question.params) {
                    None => supported.push(question),
                    Some(missing) => {
                        self.missing_capability = Some(missing);
                        self.session
                            .peer
                            .refuse_question(question.id, QuestionRefusal::Unsupported);
                    }
                }
            }

            if !supported.is_empty() {
                return Ok(CallEvent::Asked(supported));
            }
        }
    }

    fn ask_for_task_result(&self, task: AwaitedTask) -> Result<RpcCall, Fault> {
        let mut call = self.session.peer.open_call(recipient_of(self.request))?;
        let params = object! { "taskId" => task.id };

        // This comes before sending, because the task's first question may arrive at once.
        call.wait_for_task(task);
        call.send(
            "tasks/result",
            &params,
            SendOptions::new(self.request.origin()),
        )?;
        Ok(call)
    }

    /// An error that asks for URLs to be opened becomes a round.
    ///
    /// An error that comes of a capability which the client lacks is made to name it.
    fn translate_error(self, error: RpcError) -> Answer {
        let url_round = if has_rounds(self.request.method) {
            url_round_for(&error)
        } else {
            None
        };

        let may_elicit = self.session.peer.context.capabilities.has("elicitation");
        let missing = if url_round.is_some() && may_elicit {
            let declared = &self.request.exchange.capabilities;
            missing_capability(declared, ELICIT, &object! { "mode" => "url" })
        } else {
            self.missing_capability
        };

        if let Some(missing) = missing {
            let data = error
                .data
                .unwrap_or_default()
                .with("requiredCapabilities", &missing);
            return Err(RpcError::new(MISSING_CAPABILITY, error.message).with_data(data));
        }
        url_round.ok_or(error)
    }
}

/// Whether the tool can be called only as a task.
fn requires_task(request: &Outgoing) -> bool {
    let Some(execution) = request.definition.and_then(|tool| tool.get("execution")) else {
        return false;
    };
    execution.get_str("taskSupport").as_deref() == Some("required")
}

fn is_any_declined(params: &Json) -> bool {
    let responses = params.get(INPUT_RESPONSES).unwrap_or_default();
    responses
        .members()
        .any(|(_, response)| response.get_str("action").as_deref() != Some("accept"))
}

/// The `input_required` result for an error that asks for URLs to be opened before a retry.
fn url_round_for(error: &RpcError) -> Option<Json> {
    if error.code != URL_ELICITATION_REQUIRED {
        return None;
    }

    let elicitations: Vec<_> = error.data.as_ref()?.get("elicitations")?.items().collect();
    if elicitations.is_empty() {
        return None;
    }

    let mut requests = ObjectWriter::new();
    for (position, elicitation) in elicitations.iter().enumerate() {
        let params = elicitation.without(&["elicitationId"]).with("mode", "url");
        let request = object! { "method" => ELICIT, "params" => params };
        requests = requests.member(&position.to_string(), &request);
    }
    Some(input_required(&requests.finish(), URL_ROUND_STATE))
}
