//! A server's questions to the client, and the retries that answer them.
//!
//! The client gets a random `requestState` of ours. The server's own stays in the store with what the call was,
//! so any replica can take the retry, and each is taken once.

use std::time::Duration;

use byleave_store::{Entry, StoreError, Tx};
use byleave_wire::mcp::META;
use byleave_wire::{Digest, Json, ObjectWriter, object, random_id};
use futures_util::FutureExt;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Recorded, Turn, Unfit};
use crate::approvals::{Approval, Step, ledger};
use crate::catalog;
use crate::gateway::{Connection, Gateway};
use crate::servers::Running;
use crate::view::View;

/// How long a client has to answer.
const ROUND_LASTS: Duration = Duration::from_secs(3600);
const LINK_KEY: &str = "byleave_approval";
const LINK_STATE: &str = "byleave-link-";

/// What a request's `requestState` makes of it.
pub enum Retry {
    None,
    Round(String, Box<Round>),
    /// The client has shown, or declined to show, the link to the inbox. It is only a hint, and proves nothing.
    Link {
        accepted: bool,
        late: bool,
    },
    Unknown,
}

#[derive(Serialize, Deserialize)]
pub struct Round {
    /// The caller, the method and the client's params.
    binding: Digest,
    /// The call as it was sent in the round before.
    pub step: Step,
    pub approval: Option<Approval>,
    server_state: Option<Json>,
    asked: Vec<String>,
}

impl Entry for Round {
    const KIND: &'static str = "round";
}

pub struct Answers {
    pub responses: Option<Json>,
    pub state: Option<Json>,
}

impl Round {
    pub fn take(tx: &mut Tx, key: &str) -> Result<Option<Self>, StoreError> {
        let round = tx.get(key)?;
        tx.remove::<Self>(key)?;
        Ok(round)
    }

    pub fn answers(&self, params: &Json) -> Answers {
        Answers {
            responses: params
                .get("inputResponses")
                .map(|given| only_asked(&given, &self.asked)),
            state: self.server_state.clone(),
        }
    }
}

impl Turn<'_> {
    pub(super) async fn read_retry(&self) -> Retry {
        let state = self
            .params
            .get_str("requestState")
            .unwrap_or_default()
            .into_owned();
        if let Some(offered_at) = state
            .strip_prefix(LINK_STATE)
            .and_then(|second| second.parse::<i64>().ok())
        {
            let response = self
                .params
                .get("inputResponses")
                .and_then(|responses| responses.get(LINK_KEY))
                .unwrap_or_default();
            // A client that has kept its user's dialog open for this long may have given the call up without a word.
            let late = Timestamp::now().as_second().abs_diff(offered_at)
                > self.view.policy().map().approval.wait.as_secs();
            return Retry::Link {
                accepted: !late && response.get_str("action").as_deref() == Some("accept"),
                late,
            };
        }
        if !names_round(&state) {
            return Retry::Unknown;
        }
        let key = state.clone();
        match self
            .gateway
            .options
            .store
            .read_async(move |tx| tx.get::<Round>(&key))
            .await
        {
            Ok(Some(round)) if round.binding == self.binding() => {
                Retry::Round(state, Box::new(round))
            }
            _ => Retry::Unknown,
        }
    }

    /// Gates an `input_required` result, and stores what its retry will need.
    pub(super) async fn open_round(
        &self,
        recorded: &Recorded<'_>,
        server: &Running,
        result: &Json,
    ) -> Result<Json, Unfit> {
        let (call, server_state) = (recorded.call(), result.get("requestState"));
        let questions = result
            .get("inputRequests")
            .map(|questions| gate_questions(&self.view, &call.server, &questions))
            .transpose();
        let questions = questions.inspect_err(|_| server.abandon(server_state.as_ref()))?;
        let round = Round {
            binding: self.binding(),
            step: super::binding::describe(recorded.judged()),
            approval: recorded.approval().cloned(),
            server_state,
            asked: questions
                .iter()
                .flat_map(Json::members)
                .map(|(key, _)| key.into())
                .collect(),
        };
        let state = random_id();
        let key = state.clone();
        let storing = self
            .gateway
            .options
            .store
            .write_async(move |tx| tx.put(&key, &round, Some(ledger::after(ROUND_LASTS))));
        storing.await.map_err(|_| {
            Unfit::Malformed("byleave could not store the question that it asked".into())
        })?;
        Ok(
            object! { "resultType" => "input_required", "inputRequests" => questions, "requestState" => state },
        )
    }

    fn binding(&self) -> Digest {
        let params = self
            .params
            .without(&[META, "inputResponses", "requestState"])
            .canonical();
        let server = self.connection.server.as_deref().unwrap_or_default();
        Digest::of_parts([
            self.view.owner.as_ref(),
            server.as_bytes(),
            self.method.as_str().as_bytes(),
            params.bytes(),
        ])
    }
}

impl Gateway {
    /// Ends a round that its caller will not answer, and cancels the call if its server is holding it open.
    pub fn abandon_round(&self, connection: &Connection, state: &str) {
        if !names_round(state) {
            return;
        }
        let (gateway, connection, key) = (self.clone(), connection.clone(), state.to_owned());
        let abandoning = async move {
            let round = gateway
                .options
                .store
                .write_async(move |tx| Round::take(tx, &key))
                .await
                .ok()??;
            let view = gateway.live.identify(&connection).await.ok()?;
            gateway
                .servers
                .of(&view, &round.step.server)
                .ok()?
                .abandon(round.server_state.as_ref());
            Some(())
        };
        self.spawn_chore(abandoning.map(drop));
    }
}

/// Whether a state has the form that `open_round` gives it.
fn names_round(state: &str) -> bool {
    state.len() == 32 && state.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The one gate for sampling, elicitation and roots, however they arrive.
pub fn gate_questions(view: &View, server: &str, questions: &Json) -> Result<Json, Unfit> {
    let may = view.policy().may_request(server);
    let mut gated = ObjectWriter::new();
    for (key, question) in questions.members() {
        let method = question.get_str("method").unwrap_or_default();
        let params = match (&*method, question.get("params")) {
            // Other servers' results are not this one's to read.
            ("sampling/createMessage", Some(params)) if may.sampling => {
                Some(params.without(&["includeContext"]))
            }
            ("elicitation/create", Some(params)) if may.elicitation => {
                Some(labelled(server, &params)?)
            }
            ("roots/list", params) if may.roots => params,
            _ => {
                return Err(Unfit::Forbidden(format!(
                    "the client for {:?}",
                    super::call::shortened(&method)
                )));
            }
        };
        gated = gated.member(&key, &object! { "method" => method, "params" => params });
    }
    catalog::without_hidden(view, server, &gated.finish())
        .map_err(|error| Unfit::Withheld(error.message))
}

/// Names the server that asks, so that it cannot pass for byleave or another server.
fn labelled(server: &str, params: &Json) -> Result<Json, Unfit> {
    let is_web_page =
        |url: &str| url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "https" | "http"));
    if params
        .get("url")
        .is_some_and(|url| !url.as_str().is_some_and(|url| is_web_page(&url)))
    {
        return Err(Unfit::Forbidden(
            "to open an address that is not a web page".into(),
        ));
    }
    Ok(params.with(
        "message",
        &format!(
            "[Asked by the server {server}] {}",
            params.get_str("message").unwrap_or_default()
        ),
    ))
}

/// Only answers to questions that are outstanding travel on.
pub fn only_asked(responses: &Json, asked: &[String]) -> Json {
    let kept = responses
        .members()
        .filter(|(key, _)| asked.iter().any(|asked| asked == key));
    kept.fold(ObjectWriter::new(), |writer, (key, response)| {
        writer.member(&key, &response)
    })
    .finish()
}

/// A client may send answers before it is asked. They are held back until the server asks for exactly those.
pub fn with_early_answers(params: &Json, result: &Json) -> Option<Json> {
    let early = params
        .get("inputResponses")
        .filter(|_| !params.has("requestState"))?;
    // Only `open_round` makes such a result. In any other the keys are the server's, and a retry would be a second run.
    let is_round = result.get_str("resultType").as_deref() == Some("input_required");
    let state = result
        .get_str("requestState")
        .filter(|state| is_round && names_round(state))?;
    let questions = result.get("inputRequests")?;
    questions
        .members()
        .all(|(key, _)| early.has(&key))
        .then(|| params.with("requestState", &state))
}

pub fn link_question(message: &str, url: &str) -> Json {
    let question = object! { "method" => "elicitation/create", "params" => object! { "mode" => "url", "message" => message, "url" => url } };
    object! {
        "resultType" => "input_required",
        "inputRequests" => object! { LINK_KEY => question },
        "requestState" => format!("{LINK_STATE}{}", Timestamp::now().as_second()),
    }
}
