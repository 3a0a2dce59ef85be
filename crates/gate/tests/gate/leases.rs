//! The check of a call's permission at the moment of sending.

use std::time::Duration;

use byleave_auth::Vault;
use byleave_gate::{Client, Outcome, Refusal, RunningCall};
use byleave_policy::Verdict;
use byleave_wire::Secret;
use jiff::SignedDuration;

use crate::clock::MILLISECOND;
use crate::map::{TestMap, shop};
use crate::replica::{Replica, finish};
use crate::site::Site;

const LEASE_TIME: Duration = Duration::from_millis(150);

const DENY_ORDERS: &str = r#"
[permissions]
deny = ["mcp__shop__order"]
"#;

const HOOK_ON_ORDERS: &str = r#"
[[hooks]]
matcher = "mcp__shop__order"
command = ["true"]
"#;

/// An allowed change that waits in its executor's queue.
async fn queued_order(replica: &Replica, client: &Client) -> RunningCall {
    let authorized = replica.authorized(client, &shop("order", "tea")).await;
    let ((), running) = authorized.dispatch();
    running
}

/// A payment that sam has approved, and that waits in its executor's queue.
async fn queued_payment(site: &Site, replica: &Replica, client: &Client) -> RunningCall {
    let pay = shop("pay", "tea");
    site.approve(&replica.ask(client, &pay).await);

    let ((), running) = replica.authorized(client, &pay).await.dispatch();
    running
}

/// Whether the call may begin once its first lease has run out.
async fn begins_later(site: &Site, running: &RunningCall) -> bool {
    site.clock.advance(LEASE_TIME + MILLISECOND);
    assert!(!running.lease().try_begin());

    running.lease().begin().await
}

#[tokio::test]
async fn a_lease_runs_out_and_can_be_renewed() {
    let (site, replica, bot) = Site::with_agent();
    let running = queued_order(&replica, &bot).await;
    let lease = running.lease();

    for _ in 0..2 {
        site.clock.advance(LEASE_TIME);
        assert!(lease.try_begin());

        site.clock.advance(MILLISECOND);
        assert!(!lease.try_begin());
        assert!(lease.renew().await);
    }
}

#[tokio::test]
async fn a_lease_runs_out_while_the_monotonic_clock_stands_still() {
    let (site, replica, bot) = Site::with_agent();
    let running = queued_order(&replica, &bot).await;

    site.clock.step_wall_clock(SignedDuration::from_millis(151));

    assert!(!running.lease().try_begin());
}

#[tokio::test]
async fn a_lease_runs_out_although_the_wall_clock_is_set_back_by_as_much() {
    let (site, replica, bot) = Site::with_agent();
    let running = queued_order(&replica, &bot).await;

    site.clock.advance(151 * MILLISECOND);
    site.clock
        .step_wall_clock(SignedDuration::from_millis(-151));

    assert!(!running.lease().try_begin());
}

#[tokio::test]
async fn a_wall_clock_that_steps_far_back_calls_for_a_renewal() {
    let (site, replica, bot) = Site::with_agent();
    let running = queued_order(&replica, &bot).await;

    site.clock.step_wall_clock(SignedDuration::from_hours(-1));

    assert!(!running.lease().try_begin());
    assert!(running.lease().begin().await);
}

#[tokio::test]
async fn renewal_survives_unrelated_changes() {
    let (site, replica, bot) = Site::with_agent();
    let order = queued_order(&replica, &bot).await;
    let payment = queued_payment(&site, &replica, &bot).await;

    site.pair("other").unwrap();
    site.revoke("other", None);
    let deny_looking = "[permissions]\ndeny = [\"mcp__shop__look\"]";
    site.apply(TestMap::with(deny_looking)).unwrap();

    assert!(begins_later(&site, &order).await);
    assert!(begins_later(&site, &payment).await);
}

#[tokio::test]
async fn nothing_begins_once_revoke_has_returned() {
    for capability in [None, Some("shop:write")] {
        let (site, replica, bot) = Site::with_agent();
        let running = queued_order(&replica, &bot).await;

        site.revoke("bot", capability);

        assert!(!running.lease().begin().await, "{capability:?}");
    }
}

#[tokio::test]
async fn renewal_fails_after_the_map_has_narrowed() {
    let asking = TestMap {
        order: Verdict::Ask,
        ..TestMap::USUAL
    };

    for map in [
        TestMap::with(DENY_ORDERS),
        TestMap::with(HOOK_ON_ORDERS),
        asking,
    ] {
        let (site, replica, bot) = Site::with_agent();
        let running = queued_order(&replica, &bot).await;

        site.apply(map).unwrap();

        assert!(!begins_later(&site, &running).await, "{map:?}");
    }
}

#[tokio::test]
async fn a_deny_rule_that_is_only_in_the_file_withdraws_a_call_for_good() {
    let (site, replica, bot) = Site::with_agent();
    let running = queued_order(&replica, &bot).await;

    site.edit(TestMap::with(DENY_ORDERS));
    assert!(!begins_later(&site, &running).await);

    site.edit(TestMap::USUAL);
    assert!(!begins_later(&site, &running).await);
}

#[tokio::test]
async fn renewal_fails_after_the_approver_is_removed() {
    let (site, replica, bot) = Site::with_agent();
    let running = queued_payment(&site, &replica, &bot).await;

    site.remove_sam();

    assert!(!running.lease().begin().await);
}

#[tokio::test]
async fn renewal_fails_when_the_map_forces_other_arguments_than_were_approved() {
    let (site, replica, bot) = Site::with_agent();
    let running = queued_payment(&site, &replica, &bot).await;

    let other_account = TestMap {
        account: "savings",
        ..TestMap::USUAL
    };
    site.apply(other_account).unwrap();

    assert!(!begins_later(&site, &running).await);
}

#[tokio::test]
async fn renewal_fails_when_the_configuration_cannot_be_loaded() {
    let (site, replica, bot) = Site::with_agent();
    let running = queued_order(&replica, &bot).await;

    let home = &site.dirs.byleave_home;
    let vault = Vault::new(&site.store, home);
    let secret = Secret::new("a few plain words");
    vault.set(&site.dana, "token", &secret).unwrap();
    std::fs::remove_file(home.join("secrets.key")).unwrap();

    assert!(!begins_later(&site, &running).await);
}

#[tokio::test]
async fn a_lease_ends_with_its_call() {
    let (_site, replica, bot) = Site::with_agent();
    let running = queued_order(&replica, &bot).await;
    let lease = running.lease();

    finish(running, Outcome::NotSent).await;

    assert!(!lease.begin().await);
}

#[tokio::test]
async fn a_call_that_is_withdrawn_at_its_start_is_logged_as_not_sent() {
    let (site, replica, bot) = Site::with_agent();
    let authorized = replica.authorized(&bot, &shop("order", "tea")).await;

    site.revoke("bot", None);

    let refused = authorized.start().await.err().unwrap();
    assert!(matches!(refused.refusal(), Refusal::Withdrawn));

    replica.gate.shut_down().await;
    assert_eq!(site.outcomes(), ["not_sent"]);
}
