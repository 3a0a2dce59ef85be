//! An approved plan runs each of its parts in order, and once.

use byleave_gate::approvals::Progress;
use byleave_gate::{
    ApprovedPlan, Authorization, Authorized, Call, Client, Outcome, Proposal, Refusal, Refused,
    RestoreError, RunningCall, Silently,
};

use crate::map::{shop, write_file};
use crate::replica::{Replica, Server, finish, refusal_in};
use crate::site::Site;

/// A plan that sam has approved, and that has begun.
struct BegunPlan {
    plan: ApprovedPlan,
    running: RunningCall,
    id: String,
    replica: Replica,
    bot: Client,
    site: Site,
}

impl BegunPlan {
    async fn of(steps: Vec<Call>) -> Self {
        let (site, replica, bot) = Site::with_agent();

        let proposal = Proposal {
            reason: "to stock up".to_owned(),
            steps,
        };
        let proposing = replica.gate.propose_plan(&bot, &proposal, &Server::READY);
        let id = proposing.await.request_id().unwrap().to_owned();
        site.approve(&id);

        let authorized = begin(&replica, &bot, &id).await.or_release().await.unwrap();
        let (plan, running) = authorized.start().await.unwrap();

        Self {
            plan,
            running,
            id,
            replica,
            bot,
            site,
        }
    }

    async fn next_step(&mut self) -> Result<String, Refusal> {
        let gate = &self.replica.gate;
        let progress = Progress::default();

        let step = gate.authorize_step(&mut self.plan, &progress, &Server::READY);
        run(step.await).await
    }

    async fn undo(&mut self, position: usize) -> Result<String, Refusal> {
        let gate = &self.replica.gate;
        let progress = Progress::default();

        let undo = gate.authorize_undo(&mut self.plan, position, None, &progress, &Server::READY);
        run(undo.await).await
    }

    async fn may_restore(&mut self, position: usize) -> bool {
        let progress = Progress::default();

        match self.plan.authorize_restore(position, &progress).await {
            Ok(_) => true,
            Err(RestoreError::NotInPlan) => false,
            Err(error) => panic!("{error}"),
        }
    }
}

async fn begin(replica: &Replica, client: &Client, id: &str) -> Authorization<ApprovedPlan> {
    let gate = &replica.gate;
    gate.begin_plan(client, id, &Server::READY, &Silently).await
}

/// Runs a part of a plan, and returns the tool and the arguments that were sent.
async fn run(part: Result<Authorized<()>, Refused>) -> Result<String, Refusal> {
    let authorized = part.map_err(|refused| refused.refusal().clone())?;
    let ((), running) = authorized.start().await.unwrap();

    let call = running.judged().call();
    let sent = format!("{} {}", call.name, call.arguments);

    finish(running, Outcome::Ok).await;
    Ok(sent)
}

fn two_reservations() -> Vec<Call> {
    vec![shop("reserve", "tea"), shop("reserve", "jam")]
}

#[tokio::test]
async fn steps_run_in_order_and_once() {
    let mut plan = BegunPlan::of(two_reservations()).await;

    assert_eq!(plan.next_step().await.unwrap(), r#"reserve {"item":"tea"}"#);
    assert_eq!(plan.next_step().await.unwrap(), r#"reserve {"item":"jam"}"#);
    assert!(matches!(plan.next_step().await, Err(Refusal::NotInPlan)));
}

#[tokio::test]
async fn a_plan_begins_once() {
    let plan = BegunPlan::of(two_reservations()).await;
    let second = Replica::open(&plan.site).unwrap();

    let meanwhile = refusal_in(begin(&second, &plan.bot, &plan.id).await).await;
    assert!(matches!(meanwhile, Refusal::PlanUnfinished(_)));

    finish(plan.running, Outcome::Ok).await;
    let afterwards = refusal_in(begin(&second, &plan.bot, &plan.id).await).await;
    assert!(matches!(afterwards, Refusal::AlreadyRan));
}

#[tokio::test]
async fn a_plans_approval_covers_no_call_outside_it() {
    let plan = BegunPlan::of(vec![shop("reserve", "tea")]).await;
    let reserve = shop("reserve", "tea");

    assert_ne!(plan.replica.ask(&plan.bot, &reserve).await, plan.id);

    let resume = reserve.resuming(&plan.id);
    let refusal = plan.replica.refusal(&plan.bot, &resume).await;
    assert!(matches!(refusal, Refusal::UnknownRequest));
}

#[tokio::test]
async fn only_a_step_that_was_reached_is_undone_and_only_once() {
    let mut plan = BegunPlan::of(two_reservations()).await;
    assert!(matches!(plan.undo(0).await, Err(Refusal::NotInPlan)));

    plan.next_step().await.unwrap();
    assert!(matches!(plan.undo(1).await, Err(Refusal::NotInPlan)));

    assert_eq!(plan.undo(0).await.unwrap(), r#"free {"item":"tea"}"#);
    assert!(matches!(plan.undo(0).await, Err(Refusal::NotInPlan)));
}

#[tokio::test]
async fn only_the_files_of_a_step_that_was_reached_are_restored_and_only_once() {
    let mut plan = BegunPlan::of(vec![write_file("a.md"), write_file("b.md")]).await;
    assert!(!plan.may_restore(0).await);

    plan.next_step().await.unwrap();
    assert!(!plan.may_restore(1).await);

    let progress = Progress::default();
    let restore = plan.plan.authorize_restore(0, &progress).await.unwrap();
    assert!(restore.covers(&plan.site.dirs.cwd.join("a.md")));
    assert!(!restore.covers(&plan.site.dirs.cwd.join("b.md")));

    assert!(!plan.may_restore(0).await);
}

#[tokio::test]
async fn a_revocation_stops_the_steps_and_still_lets_files_be_restored() {
    let mut plan = BegunPlan::of(vec![write_file("a.md"), write_file("b.md")]).await;
    plan.next_step().await.unwrap();

    plan.site.revoke("bot", None);

    let stopped = plan.next_step().await;
    assert!(matches!(stopped, Err(Refusal::Unauthenticated)));
    assert!(!plan.may_restore(1).await);
    assert!(plan.may_restore(0).await);
}

#[tokio::test]
async fn losing_the_grant_for_a_step_stops_a_plan() {
    let mut plan = BegunPlan::of(two_reservations()).await;
    plan.next_step().await.unwrap();

    plan.site.revoke("bot", Some("shop:write"));

    assert!(plan.next_step().await.is_err());
}

#[tokio::test]
async fn removing_the_approver_stops_a_plan() {
    let mut plan = BegunPlan::of(two_reservations()).await;
    plan.next_step().await.unwrap();

    plan.site.remove_sam();

    let stopped = plan.next_step().await;
    assert!(matches!(stopped, Err(Refusal::ApproverRemoved(_))));
}
