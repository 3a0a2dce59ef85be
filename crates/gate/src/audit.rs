//! What the log says of a call. Every record of a call is made here, redacted and masked.

use std::sync::Arc;

use byleave_policy::{Audience, Decision, REDACTED, Tool, ValidCall, Verdict};
use byleave_store::{CallRecord, Outcome};
use byleave_wire::rpc::Answer;
use byleave_wire::{Json, Method, ObjectWriter, object};

use crate::approvals::request::Approval;
use crate::call::{Call, Continuation, Operation};
use crate::config::view::View;
use crate::judged::JudgedCall;
use crate::refusal::Refusal;
use crate::session::Session;
use crate::status::Status;
use crate::wording;

/// A name that the map does not know is cut to this many characters.
const MAX_NAME_CHARS: usize = 2000;

const CONTENT_KINDS: [&str; 5] = ["text", "image", "audio", "resource", "resource_link"];
const MAX_LOGGED_BLOCKS: usize = 16;

/// A call as the log may hold it.
pub struct AuditEntry {
    view: Arc<View>,
    method: String,
    server: String,
    name: String,
    arguments: Json,
    because: Vec<String>,
    effects: Vec<&'static str>,
    pub verdict: Verdict,
    /// The row that the call names, even if it is hidden.
    pub tool: Option<Arc<Tool>>,
}

/// The verdict and reasons that a record gives, before they are masked.
struct Account {
    verdict: Verdict,
    because: Vec<String>,
    effects: Vec<&'static str>,
}

impl AuditEntry {
    /// A call that is about to be sent, or that waits for a person.
    pub fn judged(judged: &JudgedCall) -> Self {
        let account = Account::of(&judged.decision);
        Self::new(&judged.view, &judged.call, judged.tool.clone(), account)
    }

    /// A call that is refused. `decision` is the policy's, if the call got that far.
    pub fn refused(
        view: &Arc<View>,
        call: &Call,
        decision: Option<&Decision>,
        refusal: &Refusal,
    ) -> Self {
        let tool = row_of(view, call);
        let why = || {
            let why = wording::explain(refusal, Audience::Log);

            // A schema error names the keys on the way to a value, and those may be redacted.
            match (refusal, &tool) {
                (Refusal::Invalid(_), Some(tool)) => tool.text_for_log(&call.arguments, &why),
                _ => why,
            }
        };

        let mut account = match decision {
            Some(decision) => Account::of(decision),
            None => Account::denied(why()),
        };

        match account.verdict {
            // A call that the map allows, and that is still not sent, counts as denied.
            Verdict::Allow => {
                account.verdict = Verdict::Deny;
                account.because = vec![why()];
            }
            Verdict::Ask if refusal.status() != Status::ConfirmationRequired => {
                account.because.insert(0, why());
            }
            Verdict::Ask | Verdict::Deny => {}
        }

        Self::new(view, call, tool, account)
    }

    /// A call that its client gave up before the gate had decided it.
    pub fn cancelled(view: &Arc<View>, call: &Call) -> Self {
        let account = Account::denied("it was cancelled before it could be sent".to_owned());
        Self::new(view, call, row_of(view, call), account)
    }

    /// The record of a call that is about to be sent.
    pub fn to_be_sent<'a>(
        &'a self,
        session: &'a Session,
        approval: Option<&'a Approval>,
    ) -> CallRecord<'a> {
        let identity = &self.view.identity;

        CallRecord {
            agent: identity.agent.as_deref(),
            person: &identity.person,
            person_id: &identity.person_id,
            session: session.id.as_deref(),
            project: session.project.as_deref(),
            method: &self.method,
            server: &self.server,
            tool: &self.name,
            arguments: &self.arguments,
            verdict: self.verdict.as_str(),
            because: &self.because,
            effects: &self.effects,
            map: &self.view.config.applied().version,
            request: approval.map(Approval::request),
            approver: approval.map(Approval::by),
            approver_id: approval.and_then(Approval::by_id),
            approved_at: approval.map(Approval::at),
            outcome: None,
        }
    }

    /// The record of a call that goes no further.
    pub fn unsent<'a>(
        &'a self,
        session: &'a Session,
        outcome: Outcome,
        request: Option<&'a str>,
    ) -> CallRecord<'a> {
        CallRecord {
            outcome: Some(outcome),
            request,
            ..self.to_be_sent(session, None)
        }
    }

    fn new(view: &Arc<View>, call: &Call, tool: Option<Arc<Tool>>, account: Account) -> Self {
        let mut because = Vec::with_capacity(account.because.len());
        for reason in &account.because {
            because.push(match &call.derived_from {
                Some(source) => view.masked(&without_redacted(source, reason)),
                None => view.masked(reason),
            });
        }

        let name = match tool {
            Some(_) => call.name.clone(),
            None => shortened(&view.masked(&call.name)),
        };

        Self {
            view: Arc::clone(view),
            method: shortened(call.method_name()),
            server: call.server.clone(),
            name,
            arguments: logged_arguments(view, call, tool.as_deref()),
            because,
            effects: account.effects,
            verdict: account.verdict,
            tool,
        }
    }
}

impl Account {
    fn of(decision: &Decision) -> Self {
        Self {
            verdict: decision.verdict,
            because: decision.reasons(Audience::Log),
            effects: decision
                .effects
                .iter()
                .map(|effect| effect.as_str())
                .collect(),
        }
    }

    fn denied(why: String) -> Self {
        Self {
            verdict: Verdict::Deny,
            because: vec![why],
            effects: Vec::new(),
        }
    }
}

/// The entry for a call that was refused before any attempt. `view` may be out of date, and so may
/// not know what to redact or mask, which is why no argument is kept.
pub fn without_arguments(view: &Arc<View>, call: &Call, refusal: &Refusal) -> AuditEntry {
    let call = Call {
        arguments: Json::default(),
        ..call.clone()
    };

    AuditEntry::refused(view, &call, None, refusal)
}

/// What the log keeps of an answer: its size and the kinds of its parts, and never its content.
pub fn shape_of(answer: &Answer) -> Json {
    let result = match answer {
        Ok(result) => result,
        Err(error) => return object! { "error" => error.code },
    };

    let kinds = result.get("content").map(|content| {
        let blocks = content.items().take(MAX_LOGGED_BLOCKS);
        blocks.map(|block| kind_of(&block)).collect::<Vec<_>>()
    });

    object! {
        "bytes" => result.bytes().len(),
        "content" => kinds,
        "structured" => result.has("structuredContent").then_some(true),
    }
}

/// The start of a name that a client has chosen.
pub fn shortened(name: &str) -> String {
    name.chars().take(MAX_NAME_CHARS).collect()
}

fn kind_of(block: &Json) -> &'static str {
    let named = block.get_str("type").unwrap_or_default();
    let known = CONTENT_KINDS.into_iter().find(|kind| *kind == named);

    known.unwrap_or("other")
}

/// The row that a call names. A hidden row's redactions hold too.
fn row_of(view: &View, call: &Call) -> Option<Arc<Tool>> {
    let name = match &call.operation {
        Operation::CallTool | Operation::Unresolved(Method::CallTool) => &call.name,
        Operation::Task { tool, .. } => tool,
        _ => return None,
    };

    let mut tools = view.policy().all_tools(&call.server);
    tools.find(|tool| tool.name == *name)
}

fn logged_arguments(view: &View, call: &Call, tool: Option<&Tool>) -> Json {
    let is_from_client =
        matches!(call.continuation, Continuation::New) && call.derived_from.is_none();

    let mut arguments = match tool {
        Some(tool) => tool.redacted(&call.arguments),
        // The row has left the map, so nothing says any more which arguments it redacted.
        None if call.operation == Operation::CallTool && !is_from_client => Json::default(),
        None => call.arguments.clone(),
    };

    if let Some(source) = &call.derived_from {
        arguments = without_redacted_members(source, &arguments);
    }

    let masked = view.config.sanitiser.secrets_only(&arguments);
    masked.unwrap_or_else(|_| withheld())
}

/// A guard or an undo repeats the arguments of another call, whose redactions hold for it too.
fn without_redacted(source: &ValidCall, text: &str) -> String {
    source.tool().text_for_log(source.arguments(), text)
}

/// Replaces each argument that holds anything which `source` redacts, of whatever type.
fn without_redacted_members(source: &ValidCall, arguments: &Json) -> Json {
    let mut logged = ObjectWriter::new();

    for (key, value) in arguments.members() {
        let text = value.as_str().unwrap_or_else(|| value.text().into());

        logged = if without_redacted(source, &text) == text {
            logged.member(&key, &value)
        } else {
            logged.member(&key, REDACTED)
        };
    }

    logged.finish()
}

fn withheld() -> Json {
    object! { "withheld" => "masking made two keys equal" }
}
