//! What it takes to approve while an agent can drive the approver's screen.

use byleave_auth::people;
use byleave_gate::approvals::ApprovalError;
use byleave_gate::{Conflict, Refusal};

use crate::map::{TestMap, shop};
use crate::site::{Site, passphrase};

const BROWSER: &str = r#"
[servers.browser]
command = "browser-server"
drives_screen = true
"#;

#[tokio::test]
async fn approving_needs_the_approvers_own_fresh_proof() {
    let (site, replica, bot) = Site::with_agent();
    site.apply(TestMap::with(BROWSER)).unwrap();

    let pay = shop("pay", "tea");
    let id = replica.ask(&bot, &pay).await;
    let (sam, proof) = people::sign_in_with_proof(&site.store, "sam", &passphrase()).unwrap();

    let without = site.approvals.approve(&id, &sam, None, None);
    assert!(matches!(without, Err(ApprovalError::NeedsFreshProof)));

    let borrowed = site.approvals.approve(&id, &site.dana, Some(&proof), None);
    assert!(matches!(borrowed, Err(ApprovalError::NeedsFreshProof)));
    assert_eq!(replica.ask(&bot, &pay).await, id);

    site.approvals
        .approve(&id, &sam, Some(&proof), None)
        .unwrap();
    replica.run(&bot, &pay).await;
}

#[tokio::test]
async fn a_request_from_before_the_screen_could_be_driven_does_not_run_without_a_proof() {
    let (site, replica, bot) = Site::with_agent();
    let pay = shop("pay", "tea");
    let id = replica.ask(&bot, &pay).await;

    site.apply(TestMap::with(BROWSER)).unwrap();
    site.approve(&id);

    let refusal = replica.refusal(&bot, &pay).await;
    assert!(matches!(
        refusal,
        Refusal::Conflict(Conflict::NowNeedsFreshProof)
    ));

    let new_id = replica.ask(&bot, &pay).await;
    let without = site.approvals.approve(&new_id, &site.sam, None, None);
    assert!(matches!(without, Err(ApprovalError::NeedsFreshProof)));
}
