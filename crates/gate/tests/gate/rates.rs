//! The tool `quote` may be called twice a minute, on all replicas together.

use std::time::Duration;

use byleave_gate::{Client, Refusal};
use jiff::SignedDuration;

use crate::clock::{MILLISECOND, MINUTE, SECOND};
use crate::map::shop;
use crate::replica::Replica;
use crate::site::Site;

/// Makes a call that must be over its rate, and returns how long the agent is told to wait.
async fn retry_after(replica: &Replica, client: &Client) -> Duration {
    match replica.refusal(client, &shop("quote", "tea")).await {
        Refusal::RateLimited { retry_after, .. } => retry_after,
        other => panic!("the call is not over its rate: {other:?}"),
    }
}

#[tokio::test]
async fn two_gates_share_one_sliding_window() {
    let (site, first, bot) = Site::with_agent();
    let second = Replica::open(&site).unwrap();
    let quote = shop("quote", "tea");

    first.run(&bot, &quote).await;
    site.clock.advance(20 * SECOND);
    second.run(&bot, &quote).await;

    assert_eq!(retry_after(&first, &bot).await, 40 * SECOND);
    site.clock.advance(40 * SECOND - MILLISECOND);
    assert_eq!(retry_after(&second, &bot).await, MILLISECOND);

    // Only the first call has left the window. The refused ones were never in it.
    site.clock.advance(MILLISECOND);
    second.run(&bot, &quote).await;
    assert_eq!(retry_after(&first, &bot).await, 20 * SECOND);
}

#[tokio::test]
async fn each_agent_has_its_own_window() {
    let (site, replica, bot) = Site::with_agent();
    let other = site.pair("other").unwrap();
    let quote = shop("quote", "tea");

    replica.run(&bot, &quote).await;
    replica.run(&bot, &quote).await;

    replica.run(&other, &quote).await;
    assert_eq!(retry_after(&replica, &bot).await, MINUTE);
}

#[tokio::test]
async fn setting_the_clock_back_neither_frees_nor_prolongs_a_window() {
    let (site, replica, bot) = Site::with_agent();
    let quote = shop("quote", "tea");
    replica.run(&bot, &quote).await;
    replica.run(&bot, &quote).await;

    site.clock.step_wall_clock(SignedDuration::from_hours(-1));
    assert_eq!(retry_after(&replica, &bot).await, MINUTE);

    site.clock.advance(MINUTE);
    replica.run(&bot, &quote).await;
}
