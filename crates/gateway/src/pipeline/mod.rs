//! One call's whole story, for every transport, revision and method.
//!
//! Each step yields the type that the next one needs, and only its own file can make that type:
//! `Call` → `Valid` → `Hooked` → `Judged` → `Permit` → `Recorded`. Only `Recorded` can be sent.

mod ask;
mod binding;
mod call;
mod hold;
mod judge;
mod line;
mod permit;
mod record;
mod refusal;
mod reply;
mod rounds;
mod turn;
mod unfinished;
mod unsent;

use byleave_policy::BUILTIN;
use byleave_wire::{Exchange, Json, Method, object};

pub use ask::Asked;
pub use call::{Call, Wanted};
pub use judge::Judged;
pub use permit::Permit;
pub use record::Recorded;
pub use refusal::{Refusal, Status, Stop};
pub use reply::{Outcome, Reply, Unfit, spelled_as_read, swept, well_formed};
pub use rounds::{gate_questions, only_asked};
pub use turn::Turn;
pub use unfinished::Unfinished;

use crate::approvals::Request;
use crate::gateway::{Connection, Failure, Gateway, Governed};
use crate::{plans, resources, tasks};

impl Turn<'_> {
    /// Takes a call that has been looked up from its checks to its recorded outcome.
    pub async fn pass(&self, call: Call, resumed: Option<Request>) -> Result<Reply, Stop> {
        let judged = self.decide(call).await?;
        let permit = self.approve(judged, resumed).await?;
        self.carry_out(permit).await
    }

    /// Validates, runs the hooks and judges. A denial stops here.
    pub async fn decide(&self, call: Call) -> Result<Judged, Stop> {
        let valid = self.validate(call)?;
        let hooked = self.run_hooks(valid).await?;
        self.unless_unfinished(self.judge(hooked)?).await
    }

    /// Records, sends, sanitises and records the outcome.
    pub async fn carry_out(&self, permit: Permit) -> Result<Reply, Stop> {
        let server = self.ready_to_send(&permit).await?;
        let recorded = self.record(permit).await?;
        let answer = server
            .send(
                &recorded,
                self.meta.as_ref(),
                &self.exchange_for(recorded.call(), &server),
            )
            .await;
        let reply = self.sanitise(&recorded, &server, answer).await;
        Ok(self.record_outcome(recorded, reply).await)
    }

    /// The rarer ways are boxed, so that the future of an ordinary call stays small.
    async fn attempt(&self, params: &Json) -> Result<Json, Stop> {
        if self.method == Method::ReadResource {
            Box::pin(async {
                resources::locate(self, params.get_str("uri").map(String::from).as_slice()).await
            })
            .await?;
        }
        match self.look_up(params)? {
            Wanted::Call(call) => self.pass(call, None).await?.into_answer(),
            Wanted::Resume(call) => Box::pin(self.resume(call)).await,
            Wanted::Plan(call) => Box::pin(plans::submit(self, call)).await,
            Wanted::Resources => Box::pin(resources::list(self)).await,
            Wanted::Task(call) => Box::pin(tasks::follow(self, call)).await,
        }
    }

    async fn resume(&self, call: Call) -> Result<Json, Stop> {
        let request = self.own_request(&call).await?;
        match request.steps.first() {
            Some(step) if !request.is_plan() => self
                .pass(self.call_of_step(step)?, Some(request))
                .await?
                .into_answer(),
            _ => plans::resume(self, call, request).await,
        }
    }
}

/// A client's request, from its params to its answer.
pub async fn run(
    gateway: &Gateway,
    connection: &Connection,
    method: Method,
    params: Json,
    exchange: &Exchange,
) -> Result<Json, Failure> {
    let mut turn = Turn::begin(gateway, connection, method, &params, exchange).await?;
    let mut params = params;
    loop {
        let stop = match turn.attempt(&params).await {
            Ok(result) => match rounds::with_early_answers(&params, &result) {
                None => return Ok(result),
                Some(retry) => {
                    params = retry;
                    turn = Turn::begin(gateway, connection, method, &params, exchange).await?;
                    continue;
                }
            },
            Err(stop) => stop,
        };
        if let Some(answer) = Box::pin(turn.conclude(stop, &params)).await? {
            return Ok(answer);
        }
    }
}

/// The same story for a client's built-in tool, which ends where the client takes the call over.
pub async fn govern(
    gateway: &Gateway,
    connection: &Connection,
    tool: &str,
    arguments: Json,
    exchange: &Exchange,
) -> Result<Governed, Failure> {
    let params = object! { "name" => tool, "arguments" => arguments };
    let mut turn = Turn::begin(gateway, connection, Method::CallTool, &params, exchange).await?;
    loop {
        let attempt = async {
            let row = turn.view.policy().tool(&turn.view.caller, BUILTIN, tool);
            let call = Call {
                tool: row,
                ..Call::new(Method::CallTool, BUILTIN, tool, arguments.clone())
            };
            if call.tool.is_none() {
                return Err(
                    Refusal::new(Status::Denied, &call, format!("the map denies {tool}")).into(),
                );
            }
            let permit = turn.approve(turn.decide(call).await?, None).await?;
            let recorded = turn.record(permit).await?;
            let arguments = recorded.call().arguments.clone();
            turn.record_outcome(
                recorded,
                Reply::new(Outcome::HandedOver, Ok(Json::default())),
            )
            .await;
            Ok(arguments)
        };
        match attempt.await {
            Ok(arguments) => return Ok(Governed::Allowed { arguments }),
            Err(stop) => {
                if let Some(answer) = turn.conclude(stop, &params).await? {
                    return Ok(Governed::Stopped(reply::text_of(&answer)));
                }
            }
        }
    }
}
