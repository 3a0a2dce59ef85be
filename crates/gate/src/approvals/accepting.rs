//! Approving a request for good, by accepting its offer.

use std::path::Path;

use byleave_auth::{Directory, FreshProof, SignedIn};

use super::answering::{ApprovalError, Approvals, answerable, check_approver, save_approval};
use super::request::Request;
use crate::maps::remembered::remember;

impl Approvals {
    /// As [`approve`](Self::approve), and puts the request's offer in force: both or neither.
    pub fn approve_always(
        &self,
        id: &str,
        person: &SignedIn,
        proof: Option<&FreshProof>,
        byleave_home: &Path,
    ) -> Result<Request, ApprovalError> {
        self.store.write(|tx| {
            let mut request = answerable(tx, id)?;
            check_approver(tx, &request, person, proof)?;

            let offer = request.offer.clone().ok_or(ApprovalError::NoOffer)?;
            if !Directory::load(tx)?.is_admin(person.name()) {
                return Err(ApprovalError::MayNotRemember);
            }

            request.is_remembered = true;
            save_approval(tx, &mut request, person)?;
            remember(tx, byleave_home, &offer, &request.id, person)?;

            Ok(request)
        })
    }
}
