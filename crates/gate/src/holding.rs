//! Keeping a call waiting until a person answers, for as long as the map's `wait`.

use byleave_store::Clock;

use crate::authorization::Authorization;
use crate::call::Call;
use crate::client::Client;
use crate::moment::Moment;
use crate::pending::{Pending, Prospect};

/// The side of a held call that faces its client.
pub trait Holder: Sync {
    /// Whether the call is held even when no approver is in sight.
    const HOLDS_UNSEEN: bool = false;

    /// Runs while the call is held, for instance to report progress. Returning ends the hold.
    fn while_held(&self, pending: &Pending) -> impl Future<Output = ()> + Send;
}

/// A holder with nothing to tell its client.
pub struct Silently;

impl Holder for Silently {
    async fn while_held(&self, _pending: &Pending) {
        std::future::pending().await
    }
}

/// Authorizes `call`, and again each time that its request may have been answered.
///
/// The result is pending only if the call is not worth holding, or has been held long enough.
pub(crate) async fn hold<H, W: Holder, F>(
    clock: &dyn Clock,
    client: &Client,
    mut call: Call,
    holder: &W,
    authorize: impl Fn(Call) -> F,
) -> Authorization<H>
where
    F: Future<Output = (Call, Authorization<H>)>,
{
    let mut held_since = None;
    call.may_wait = true;

    loop {
        let (asked, authorization) = authorize(call).await;

        let mut pending = match authorization {
            Authorization::Pending(pending) if is_worth_holding::<W>(&pending) => pending,
            other => return other,
        };

        let held_since = held_since.get_or_insert_with(|| Moment::now(clock));
        let time_left = pending.max_wait().saturating_sub(held_since.elapsed(clock));

        let waiting = async {
            tokio::select! {
                biased;
                () = client.gone.cancelled() => WokenBy::Client,
                () = holder.while_held(&pending) => WokenBy::Client,
                () = pending.answered() => WokenBy::Answer,
                () = clock.sleep(time_left) => WokenBy::Timeout,
            }
        };

        // Boxing keeps the future of a call that is never held small.
        match Box::pin(waiting).await {
            WokenBy::Answer => call = pending.into_retry(asked),
            WokenBy::Client => return Authorization::Pending(pending),
            WokenBy::Timeout => {
                pending.note_timeout();
                return Authorization::Pending(pending);
            }
        }
    }
}

enum WokenBy {
    Answer,
    Client,
    Timeout,
}

fn is_worth_holding<W: Holder>(pending: &Pending) -> bool {
    let may_be_answered = match pending.prospect() {
        Prospect::AnswerLikely => true,
        Prospect::Unseen => W::HOLDS_UNSEEN,
        Prospect::NotToBeHeld => false,
    };

    may_be_answered && !pending.max_wait().is_zero()
}
