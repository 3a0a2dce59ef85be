//! How long requests, approvals, extensions and rejections last.

use std::sync::Arc;

use byleave_gate::Refusal;
use byleave_gate::approvals::ApprovalError;

use crate::clock::{MILLISECOND, MINUTE};
use crate::map::{EXPIRES, shop, write_file};
use crate::replica::{Server, SlowStart, refusal_in};
use crate::site::Site;

#[tokio::test]
async fn an_unanswered_request_expires() {
    let (site, replica, bot) = Site::with_agent();
    let pay = shop("pay", "tea");
    let id = replica.ask(&bot, &pay).await;

    site.clock.advance(EXPIRES - MILLISECOND);
    assert_eq!(replica.ask(&bot, &pay).await, id);
    assert_eq!(site.approvals.pending().unwrap().len(), 1);

    site.clock.advance(MILLISECOND);
    assert!(site.approvals.pending().unwrap().is_empty());

    let too_late = site.approvals.approve(&id, &site.sam, None, None);
    assert!(matches!(too_late, Err(ApprovalError::Expired)));

    let resumed = replica.refusal(&bot, &pay.clone().resuming(&id)).await;
    assert!(matches!(resumed, Refusal::Expired));
    assert_ne!(replica.ask(&bot, &pay).await, id);
}

#[tokio::test]
async fn an_approval_lasts_from_when_it_is_given() {
    let (site, replica, bot) = Site::with_agent();
    let tea = replica.ask(&bot, &shop("pay", "tea")).await;
    let jam = replica.ask(&bot, &shop("pay", "jam")).await;

    site.clock.advance(EXPIRES - MILLISECOND);
    site.approve(&tea);
    site.approve(&jam);

    site.clock.advance(EXPIRES - MILLISECOND);
    replica.run(&bot, &shop("pay", "tea").resuming(&tea)).await;

    site.clock.advance(MILLISECOND);
    let too_late = shop("pay", "jam").resuming(&jam);
    let refusal = replica.refusal(&bot, &too_late).await;
    assert!(matches!(refusal, Refusal::Expired));
}

#[tokio::test]
async fn an_approval_that_expires_while_the_server_starts_is_not_spent() {
    let (site, replica, bot) = Site::with_agent();
    let id = replica.ask(&bot, &shop("pay", "tea")).await;
    site.approve(&id);

    let start = Arc::new(SlowStart::default());
    let server = Server {
        slow_start: Some(Arc::clone(&start)),
    };
    let resume = shop("pay", "tea").resuming(&id);

    let expire = async {
        start.has_begun.notified().await;
        site.clock.advance(EXPIRES);
        start.is_over.cancel();
    };
    let (authorization, ()) = tokio::join!(replica.gate.authorize(&bot, &resume, &server), expire);

    assert!(matches!(refusal_in(authorization).await, Refusal::Expired));
}

#[tokio::test]
async fn an_extension_covers_its_folder_until_its_time_is_up() {
    let (site, replica, bot) = Site::with_agent();
    std::fs::create_dir(site.dirs.cwd.join("notes")).unwrap();

    let id = replica.ask(&bot, &write_file("notes/a.md")).await;
    let extend = Some(30 * MINUTE);
    site.approvals
        .approve(&id, &site.sam, None, extend)
        .unwrap();

    site.clock.advance(30 * MINUTE - MILLISECOND);
    let covered = replica.authorized(&bot, &write_file("notes/b.md")).await;
    assert_eq!(covered.approval().unwrap().request(), id);
    replica.ask(&bot, &write_file("elsewhere.md")).await;

    site.clock.advance(MILLISECOND);
    assert!(site.approvals.extensions().unwrap().is_empty());
    replica.ask(&bot, &write_file("notes/c.md")).await;
}

#[tokio::test]
async fn a_rejection_lasts_a_minute_from_when_the_agent_first_hears_of_it() {
    let (site, replica, bot) = Site::with_agent();
    let pay = shop("pay", "tea");
    let id = replica.ask(&bot, &pay).await;
    site.approvals.reject(&id, "sam", None).unwrap();

    site.clock.advance(5 * MINUTE);
    let first = replica.refusal(&bot, &pay).await;
    assert!(matches!(first, Refusal::Rejected { .. }));

    site.clock.advance(MINUTE - MILLISECOND);
    let second = replica.refusal(&bot, &pay).await;
    assert!(matches!(second, Refusal::Rejected { .. }));

    site.clock.advance(MILLISECOND);
    assert_ne!(replica.ask(&bot, &pay).await, id);

    let resumed = replica.refusal(&bot, &pay.resuming(&id)).await;
    assert!(matches!(resumed, Refusal::Rejected { .. }));
}
