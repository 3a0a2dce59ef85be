//! A skipped check does not compile. Each failing example here is a way around the gate.
//!
//! This first example is their twin. It uses the same names in the permitted way, so a renamed
//! item breaks it, and cannot leave another example failing for a wrong reason. Stable rustdoc does
//! not compare the error codes, so check the code of any example that you change.
//!
//! ```no_run
//! use byleave_auth::{FreshProof, SignedIn};
//! use byleave_gate::approvals::{Approval, Approvals, Progress, Request};
//! use byleave_gate::{ApprovedPlan, Authorized, Call, ClientTools, Executor, FileRestore};
//! use byleave_gate::{Gate, HandOver, JudgedCall, Round};
//!
//! fn is_passed_on(_: JudgedCall, _: Approval, _: Round, _: FileRestore, _: FreshProof) {}
//!
//! fn is_dispatched_once(authorized: Authorized<HandOver>) {
//!     let _ = authorized.dispatch();
//! }
//!
//! fn is_started_once(authorized: Authorized<HandOver>) {
//!     let _ = authorized.start();
//! }
//!
//! fn goes_to_its_executor<A: Executor>(executor: &A, authorized: Authorized<A::Handle>) {
//!     let _ = executor.read_guard(authorized);
//! }
//!
//! fn runs_a_plan(gate: &Gate, plan: &mut ApprovedPlan, progress: &Progress) {
//!     let _: &Request = plan.request();
//!     let _ = gate.authorize_step(plan, progress, &ClientTools);
//!     let _ = gate.authorize_undo(plan, 0, None, progress, &ClientTools);
//! }
//!
//! fn continues_a_call(call: Call, round: Round) -> Call {
//!     call.continuing(round)
//! }
//!
//! fn approves(approvals: &Approvals, person: &SignedIn, proof: &FreshProof) {
//!     let _ = approvals.approve("id", person, Some(proof), None);
//! }
//! ```
//!
//! # Only the gate judges a call
//!
//! A `JudgedCall` may be cloned, since it permits nothing. It can be neither made nor changed.
//!
//! ```compile_fail,E0451
//! fn forge(other: byleave_gate::JudgedCall) {
//!     let _ = byleave_gate::JudgedCall { ..other };
//! }
//! ```
//!
//! # An authorized call is sent once, by its own executor
//!
//! It can be neither made nor cloned.
//!
//! ```compile_fail,E0451
//! # use byleave_gate::{Authorized, HandOver};
//! fn forge(other: Authorized<HandOver>) {
//!     let _ = Authorized { ..other };
//! }
//! ```
//!
//! ```compile_fail,E0277
//! # use byleave_gate::Authorized;
//! fn copy<H: Clone>(authorized: &Authorized<H>) {
//!     let _ = <Authorized<H> as Clone>::clone(authorized);
//! }
//! ```
//!
//! Each way of sending uses it up.
//!
//! ```compile_fail,E0382
//! # use byleave_gate::{Authorized, HandOver};
//! fn is_dispatched_twice(authorized: Authorized<HandOver>) {
//!     let _ = authorized.dispatch();
//!     let _ = authorized.dispatch();
//! }
//! ```
//!
//! ```compile_fail,E0382
//! # use byleave_gate::{Authorized, HandOver};
//! fn is_started_twice(authorized: Authorized<HandOver>) {
//!     let _ = authorized.start();
//!     let _ = authorized.start();
//! }
//! ```
//!
//! Another executor cannot take it.
//!
//! ```compile_fail,E0308
//! # use byleave_gate::{Authorized, Executor, HandOver};
//! fn goes_to_another<A: Executor>(executor: &A, authorized: Authorized<HandOver>) {
//!     let _ = executor.read_guard(authorized);
//! }
//! ```
//!
//! # No part of a plan runs without an approved plan
//!
//! A stored request does not stand in for one, whatever its state.
//!
//! ```compile_fail,E0308
//! # use byleave_gate::approvals::{Progress, Request};
//! # use byleave_gate::{ClientTools, Gate};
//! fn runs_a_step(gate: &Gate, plan: &mut Request, progress: &Progress) {
//!     let _ = gate.authorize_step(plan, progress, &ClientTools);
//! }
//! ```
//!
//! An `ApprovedPlan` can be neither made nor cloned.
//!
//! ```compile_fail,E0451
//! fn forge(other: byleave_gate::ApprovedPlan) {
//!     let _ = byleave_gate::ApprovedPlan { ..other };
//! }
//! ```
//!
//! ```compile_fail,E0277
//! fn copy(plan: &byleave_gate::ApprovedPlan) {
//!     let _ = <byleave_gate::ApprovedPlan as Clone>::clone(plan);
//! }
//! ```
//!
//! A call cannot claim to be part of a plan.
//!
//! ```compile_fail,E0451
//! fn forge(other: byleave_gate::Call) {
//!     let _ = byleave_gate::Call { ..other };
//! }
//! ```
//!
//! The permission to put a step's files back can be neither made nor cloned.
//!
//! ```compile_fail,E0451
//! fn forge(other: byleave_gate::FileRestore) {
//!     let _ = byleave_gate::FileRestore { ..other };
//! }
//! ```
//!
//! ```compile_fail,E0277
//! fn copy(restore: &byleave_gate::FileRestore) {
//!     let _ = <byleave_gate::FileRestore as Clone>::clone(restore);
//! }
//! ```
//!
//! # No approval is taken on trust
//!
//! An `Approval` has no public fields. It is stored, and so can be cloned and deserialized, but the
//! gate takes none as an argument: it reads each from the store.
//!
//! ```compile_fail,E0451
//! # use byleave_gate::approvals::Approval;
//! fn forge(other: Approval) {
//!     let _ = Approval { ..other };
//! }
//! ```
//!
//! ```compile_fail,E0624
//! fn forge() {
//!     let _ = byleave_gate::approvals::Approval::by_person;
//! }
//! ```
//!
//! ```compile_fail,E0308
//! # use byleave_gate::approvals::{Approval, Progress};
//! # use byleave_gate::{ClientTools, Gate};
//! fn runs_an_undo(gate: &Gate, plan: &mut Approval, progress: &Progress) {
//!     let _ = gate.authorize_undo(plan, 0, None, progress, &ClientTools);
//! }
//! ```
//!
//! A `Round` carries an approval on to a further call, and cannot be made. A clone gains nothing,
//! since the transaction that records the call takes the round out of the store.
//!
//! ```compile_fail,E0451
//! fn forge(other: byleave_gate::Round) {
//!     let _ = byleave_gate::Round { ..other };
//! }
//! ```
//!
//! # Approving takes the proof itself
//!
//! `approve` decides whether a request needs a fresh proof. A caller cannot vouch for one.
//!
//! ```compile_fail,E0308
//! # use byleave_auth::SignedIn;
//! # use byleave_gate::approvals::Approvals;
//! fn approves(approvals: &Approvals, person: &SignedIn) {
//!     let _ = approvals.approve("id", person, Some(person), None);
//! }
//! ```
//!
//! A `FreshProof` can be neither made nor cloned.
//!
//! ```compile_fail,E0451
//! fn forge(other: byleave_auth::FreshProof) {
//!     let _ = byleave_auth::FreshProof { ..other };
//! }
//! ```
//!
//! ```compile_fail,E0624
//! fn forge(person: &byleave_auth::SignedIn) {
//!     let _ = byleave_auth::FreshProof::new(person);
//! }
//! ```
//!
//! ```compile_fail,E0277
//! fn copy(proof: &byleave_auth::FreshProof) {
//!     let _ = <byleave_auth::FreshProof as Clone>::clone(proof);
//! }
//! ```
