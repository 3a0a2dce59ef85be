//! The requests as one signed-in person sees them. Every method blocks.

use askama::Template;
use byleave_gate::approvals::{ApprovalError, Approvals, MAX_EXTENSION, Request};
use byleave_wire::{Digest, reveal_line};

use crate::page::{Frame, Problem, blocking};
use crate::view::{self, RequestView, Summary};
use crate::{Inbox, Session};

/// The lengths of an extension that the page offers.
const EXTENSION_MINUTES: [u64; 3] = [5, 15, MAX_EXTENSION.as_secs() / 60];

/// The value of the choice that accepts a request's offer.
pub const ALWAYS: &str = "always";

/// A person's session, with the requests that they may see or answer.
pub struct ApproverSession {
    pub approvals: Approvals,
    pub session: Session,
}

/// One request, beside the queue of those that wait for this person.
#[derive(Template)]
#[template(path = "request.html")]
pub struct RequestPage {
    frame: Frame,
    view: RequestView,
    queue: Vec<Summary>,
    /// Why this person cannot answer it, if they cannot.
    unanswerable: Option<String>,
    needs_proof: bool,
    extendable_folder: Option<String>,
    /// What became of the request that they answered just before.
    pub answered: Option<String>,
    /// Why their answer to this one was not taken.
    pub problem: Option<String>,
}

impl ApproverSession {
    /// Runs `work` where it may block.
    pub async fn run<T: Send + 'static>(
        inbox: &Inbox,
        session: &Session,
        work: impl FnOnce(&Self) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let approver = Self {
            approvals: Approvals::new(&inbox.store),
            session: session.clone(),
        };
        blocking(move || work(&approver)).await
    }

    /// Whether the request was put to this person, and not to an earlier holder of their name.
    pub fn is_approver_of(&self, request: &Request) -> bool {
        let person = &self.session.person;

        // Requests that were migrated from format 1 are older than the record of who was removed.
        let is_predecessors = request.person == person.name() && request.person_id != *person.id();
        !is_predecessors && person.is_named_in(&request.approvers, request.created_at)
    }

    /// The requests that wait for this person, oldest first.
    pub fn queue(&self) -> Result<Vec<Summary>, Problem> {
        let mut pending = self.approvals.pending()?;
        pending.retain(|request| self.is_approver_of(request));

        Ok(pending.iter().map(Summary::of).collect())
    }

    /// A request by its whole id. To anyone but its approvers and its person, it does not exist.
    pub fn find(&self, id: &str) -> Result<Request, Problem> {
        match self.approvals.find(id) {
            Ok(request) if request.id == id && self.may_see(&request) => Ok(request),
            Err(ApprovalError::Store(error)) => Err(error.into()),
            _ => Err(Problem::not_found(
                "There is no such request, or it is not yours to see.",
            )),
        }
    }

    /// One line on what became of a request, if this person may see it and it has been answered.
    pub fn receipt(&self, id: Option<&str>) -> Option<String> {
        let request = self.find(id?).ok()?;
        let outcome = view::outcome(&request)?;

        Some(format!("{}: {outcome}", Summary::of(&request).title))
    }

    pub fn page(&self, id: &str) -> Result<RequestPage, Problem> {
        let queue = self.queue()?;
        let request = self.find(id)?;
        let extendable_folder = request.extendable_folder();

        Ok(RequestPage {
            frame: Frame::of(&self.session, "/"),
            view: RequestView::new(&self.approvals, &request, &self.session.person)?,
            unanswerable: self.why_unanswerable(&request, &queue),
            queue,
            needs_proof: request.needs_fresh_proof,
            extendable_folder: extendable_folder.map(|folder| folder.display().to_string()),
            answered: None,
            problem: None,
        })
    }

    fn may_see(&self, request: &Request) -> bool {
        request.person_id == *self.session.person.id() || self.is_approver_of(request)
    }

    fn why_unanswerable(&self, request: &Request, queue: &[Summary]) -> Option<String> {
        if let Some(outcome) = view::outcome(request) {
            return Some(outcome);
        }
        if !self.is_approver_of(request) {
            return Some(format!("Waiting for {}.", request.approvers.join(" or ")));
        }

        // A request that nobody has answered leaves the queue only when its agent loses a grant.
        if !queue.iter().any(|waiting| waiting.id == request.id) {
            return Some("Void: its agent was revoked.".to_owned());
        }
        None
    }
}

impl RequestPage {
    /// It changes with the queue, which tells the script to replace the queue on an open page.
    fn queue_version(&self) -> Digest {
        Digest::of_parts(self.queue.iter().map(|waiting| &waiting.id))
    }

    /// Makes line breaks visible. In a name or a path, a browser would show one as a space.
    fn one_line(&self, text: &str) -> String {
        reveal_line(text).into_owned()
    }
}
