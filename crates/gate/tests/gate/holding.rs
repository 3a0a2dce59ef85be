//! Calls that are held for a person's answer.

use std::time::Duration;

use byleave_gate::{Authorization, Client, Holder, Pending, Refusal};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tokio::sync::mpsc;

use crate::clock::{MILLISECOND, SECOND};
use crate::map::{TestMap, WAIT, shop};
use crate::replica::{Replica, Server, refusal_in};
use crate::site::Site;

/// Only a test that has already failed waits this long, in real time.
const PATIENCE: Duration = Duration::from_secs(60);

/// Reports the request's id each time that the call starts to wait.
struct Reporter(mpsc::UnboundedSender<String>);

impl Holder for Reporter {
    async fn while_held(&self, pending: &Pending) {
        self.0.send(pending.request().id.clone()).unwrap();
        std::future::pending().await
    }
}

/// A payment that the gate may hold.
struct Payment<'a> {
    authorizing: LocalBoxFuture<'a, Authorization<()>>,
    waits: mpsc::UnboundedReceiver<String>,
}

impl<'a> Payment<'a> {
    fn new(replica: &'a Replica, client: &'a Client) -> Self {
        let (sender, waits) = mpsc::unbounded_channel();

        let authorizing = Box::pin(async move {
            let gate = &replica.gate;
            let call = shop("pay", "tea");
            gate.authorize_and_hold(client, call, &Server::READY, &Reporter(sender))
                .await
        });

        Self { authorizing, waits }
    }

    /// Runs the call until it next waits, and returns the id of its request.
    async fn until_held(&mut self) -> String {
        tokio::select! {
            id = self.waits.recv() => id.unwrap(),
            _ = &mut self.authorizing => panic!("the call is not held"),
            () = tokio::time::sleep(PATIENCE) => panic!("the call was not woken"),
        }
    }

    fn is_still_held(&mut self) -> bool {
        self.authorizing.as_mut().now_or_never().is_none()
    }

    async fn answer(self) -> Authorization<()> {
        let answer = tokio::time::timeout(PATIENCE, self.authorizing).await;
        answer.unwrap()
    }
}

fn has_timed_out(refusal: &Refusal) -> bool {
    matches!(refusal, Refusal::Unanswered(request) if request.timed_out)
}

#[tokio::test]
async fn a_held_call_runs_when_it_is_approved() {
    let (site, replica, bot) = Site::with_agent();
    let mut payment = Payment::new(&replica, &bot);
    let id = payment.until_held().await;

    site.approve(&id);

    let authorized = payment.answer().await.or_release().await.unwrap();
    assert_eq!(authorized.approval().unwrap().request(), id);
    assert_eq!(site.outcomes(), ["outcome_unknown"]);
}

#[tokio::test]
async fn a_held_call_hears_of_its_rejection() {
    let (site, replica, bot) = Site::with_agent();
    let mut payment = Payment::new(&replica, &bot);
    let id = payment.until_held().await;

    site.approvals.reject(&id, "sam", None).unwrap();

    let refusal = refusal_in(payment.answer().await).await;
    assert!(matches!(refusal, Refusal::Rejected { .. }));
    assert_eq!(site.outcomes(), ["rejected"]);
}

#[tokio::test]
async fn the_hold_ends_after_the_maps_wait_and_leaves_the_request_open() {
    let (site, replica, bot) = Site::with_agent();
    let mut payment = Payment::new(&replica, &bot);
    let id = payment.until_held().await;

    site.clock.advance(WAIT - MILLISECOND);
    assert!(payment.is_still_held());

    site.clock.advance(MILLISECOND);
    assert!(has_timed_out(&refusal_in(payment.answer().await).await));
    assert_eq!(site.outcomes(), ["confirmation_required"]);

    site.approve(&id);
    replica.run(&bot, &shop("pay", "tea").resuming(&id)).await;
}

#[tokio::test]
async fn a_change_of_configuration_does_not_restart_the_wait() {
    let (site, replica, bot) = Site::with_agent();
    let mut payment = Payment::new(&replica, &bot);
    let id = payment.until_held().await;

    site.clock.advance(WAIT - SECOND);
    site.apply(TestMap::with("# An unrelated edit.")).unwrap();
    replica.gate.fresh_view(&bot).await.unwrap();
    assert_eq!(payment.until_held().await, id);

    site.clock.advance(SECOND);
    assert!(has_timed_out(&refusal_in(payment.answer().await).await));
}

#[tokio::test]
async fn a_held_call_whose_client_has_left_does_not_spend_its_approval() {
    let (site, replica, bot) = Site::with_agent();
    let leaver = Client::new(bot.credential.clone(), bot.narrowing);
    let mut payment = Payment::new(&replica, &leaver);
    let id = payment.until_held().await;

    site.approve(&id);
    leaver.gone.cancel();

    let refusal = refusal_in(payment.answer().await).await;
    assert!(matches!(refusal, Refusal::Unanswered(_)));
    replica.run(&bot, &shop("pay", "tea").resuming(&id)).await;
}
