//! An allowed change asks a person while an identical one is running or has an unknown outcome.

use std::sync::Arc;

use byleave_gate::{Call, Outcome, Refusal};

use crate::clock::{MILLISECOND, MINUTE};
use crate::map::shop;
use crate::replica::{Replica, Server, SlowStart, finish, refusal_in};
use crate::site::Site;

fn order() -> Call {
    shop("order", "tea")
}

#[tokio::test]
async fn a_dropped_authorization_is_not_sent_and_holds_nothing_up() {
    let (site, replica, bot) = Site::with_agent();

    drop(replica.authorized(&bot, &order()).await);
    replica.run(&bot, &order()).await;

    assert_eq!(site.outcomes(), ["not_sent", "ok"]);
}

#[tokio::test]
async fn a_running_change_makes_its_repeat_ask_on_every_replica_and_for_every_agent() {
    let (site, first, bot) = Site::with_agent();
    let second = Replica::open(&site).unwrap();
    let other = site.pair("other").unwrap();

    let running = first.start(&bot, &order()).await;
    second.ask(&bot, &order()).await;
    second.ask(&other, &order()).await;
    second.run(&bot, &shop("order", "jam")).await;

    finish(running, Outcome::Ok).await;
    second.run(&bot, &order()).await;
}

#[tokio::test]
async fn reads_and_idempotent_changes_may_overlap() {
    let (_site, replica, bot) = Site::with_agent();

    for call in [shop("look", "tea"), shop("label", "tea")] {
        let _running = replica.start(&bot, &call).await;

        let repeat = replica.authorized(&bot, &call).await;
        assert!(repeat.approval().is_none());
    }
}

#[tokio::test]
async fn an_unknown_outcome_makes_repeats_ask_for_a_day() {
    let (site, replica, bot) = Site::with_agent();
    finish(replica.start(&bot, &order()).await, Outcome::Unknown).await;

    site.clock.advance(24 * 60 * MINUTE - MILLISECOND);
    replica.ask(&bot, &order()).await;

    site.clock.advance(MILLISECOND);
    replica.run(&bot, &order()).await;
}

#[tokio::test]
async fn an_approved_repeat_settles_the_doubt_only_if_it_is_answered() {
    let (site, replica, bot) = Site::with_agent();
    finish(replica.start(&bot, &order()).await, Outcome::Unknown).await;

    site.approve(&replica.ask(&bot, &order()).await);
    drop(replica.authorized(&bot, &order()).await);

    site.approve(&replica.ask(&bot, &order()).await);
    replica.run(&bot, &order()).await;

    let unasked = replica.authorized(&bot, &order()).await;
    assert!(unasked.approval().is_none());
}

#[tokio::test]
async fn a_cancelled_change_is_in_doubt_only_if_it_had_begun() {
    let (_site, replica, bot) = Site::with_agent();

    let ((), queued) = replica.authorized(&bot, &order()).await.dispatch();
    drop(queued);

    let begun = replica.start(&bot, &order()).await;
    drop(begun);

    replica.ask(&bot, &order()).await;
}

#[tokio::test]
async fn a_spent_approval_says_whether_its_call_has_ended() {
    let (site, replica, bot) = Site::with_agent();
    let id = replica.ask(&bot, &shop("pay", "tea")).await;
    let resume = shop("pay", "tea").resuming(&id);
    site.approve(&id);

    let running = replica.start(&bot, &resume).await;
    let meanwhile = replica.refusal(&bot, &resume).await;
    assert!(matches!(meanwhile, Refusal::ApprovalInUse));

    finish(running, Outcome::Ok).await;
    let afterwards = replica.refusal(&bot, &resume).await;
    assert!(matches!(afterwards, Refusal::AlreadyRan));
}

#[tokio::test]
async fn an_unknown_outcome_counts_even_after_an_approved_repeat_was_answered() {
    let (site, replica, bot) = Site::with_agent();
    let slow = replica.start(&bot, &order()).await;

    site.approve(&replica.ask(&bot, &order()).await);
    replica.run(&bot, &order()).await;
    finish(slow, Outcome::Unknown).await;

    replica.ask(&bot, &order()).await;
}

#[tokio::test]
async fn an_approval_does_not_cover_a_repeat_of_which_the_approver_was_not_told() {
    let (site, replica, bot) = Site::with_agent();
    let other = site.pair("other").unwrap();
    let pay = shop("pay", "tea");
    site.approve(&replica.ask(&bot, &pay).await);
    site.approve(&replica.ask(&other, &pay).await);

    let _running = replica.start(&bot, &pay).await;

    let refusal = replica.refusal(&other, &pay).await;
    assert!(matches!(refusal, Refusal::Conflict(_)));
}

#[tokio::test]
async fn an_approved_repeat_does_not_run_if_another_overtakes_it_before_its_record() {
    let (site, replica, bot) = Site::with_agent();
    let other = site.pair("other").unwrap();
    let pay = shop("pay", "tea");
    site.approve(&replica.ask(&bot, &pay).await);
    finish(replica.start(&bot, &pay).await, Outcome::Unknown).await;

    site.approve(&replica.ask(&bot, &pay).await);
    site.approve(&replica.ask(&other, &pay).await);

    let start = Arc::new(SlowStart::default());
    let server = Server {
        slow_start: Some(Arc::clone(&start)),
    };

    let overtake = async {
        start.has_begun.notified().await;
        let running = replica.start(&other, &pay).await;
        start.is_over.cancel();
        running
    };
    let (overtaken, _running) = tokio::join!(replica.gate.authorize(&bot, &pay, &server), overtake);

    assert!(matches!(refusal_in(overtaken).await, Refusal::Conflict(_)));
}
