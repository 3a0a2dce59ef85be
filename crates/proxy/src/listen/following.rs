//! Keeping one server's stream of notifications open.

use std::time::Duration;

use byleave_gate::{Call, Operation, Outcome};
use byleave_wire::changes::ACKNOWLEDGED;
use byleave_wire::{Exchange, Json, Method, object};
use tokio::time::{Instant, sleep};

use super::interests::Interest;
use crate::executor::forward;
use crate::failure::Failure;
use crate::listing::Listing;
use crate::request::RequestContext;
use crate::resources::exposure::Exposure;
use crate::subscriptions::Filter;

/// The pause before a stream is opened again. It grows, since each subscription is logged.
const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_mins(1);

/// How a stream has ended.
#[derive(PartialEq, Eq)]
enum Ending {
    /// The server has answered the subscription with an error.
    RefusedByServer,
    Other,
}

/// Opens the server's stream again each time that it ends, until the client is revoked.
///
/// The notifications go to `exchange`, which is not the client's.
pub async fn follow(
    listener: &RequestContext<'_>,
    server: &str,
    interest: &Interest,
    exchange: Exchange,
) {
    let request = RequestContext::new(
        listener.shared,
        listener.connection,
        &exchange,
        Method::Listen,
        Json::default(),
    );
    let mut pause = FIRST_PAUSE;

    loop {
        let opened_at = Instant::now();

        let ending = match request.fresh_listing().await {
            Ok(listing) => open_stream(&request, &listing, server, interest).await,
            Err(Failure::Unauthenticated) => return,
            Err(_) => Ending::Other,
        };

        // Whatever has ended the stream, the client's acknowledgement need not wait for it.
        let agreed = match ending {
            Ending::RefusedByServer => Some(Json::default()),
            Ending::Other => None,
        };
        exchange.notify(ACKNOWLEDGED, object! { "notifications" => agreed });

        if opened_at.elapsed() > LONGEST_PAUSE {
            pause = FIRST_PAUSE;
        }
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

async fn open_stream(
    request: &RequestContext<'_>,
    listing: &Listing,
    server: &str,
    interest: &Interest,
) -> Ending {
    if interest.subscribes() {
        return subscribe(request, listing, server, interest).await;
    }

    let view = &listing.view;
    if listing.includes(server)
        && let Ok(running) = request.shared.servers.get(view, server)
    {
        let lease = request
            .gate()
            .connection_lease(&request.connection.client, view);
        running
            .watch_lists(view, lease, interest.lists, request.exchange)
            .await;
    }

    Ending::Other
}

async fn subscribe(
    request: &RequestContext<'_>,
    listing: &Listing,
    server: &str,
    interest: &Interest,
) -> Ending {
    let exposure = Exposure::new(request.gate(), &listing.view);
    let mut uris = interest.uris.clone();
    uris.retain(|uri| exposure.exposes(server, uri));

    let filter = Filter {
        lists: interest.lists,
        uris: uris.clone(),
        task_ids: interest
            .tasks
            .iter()
            .map(|task| task.server_id.clone())
            .collect(),
    };
    let call = Call::new(Operation::Listen { uris }, server, "", filter.to_params());

    match forward(request, call).await {
        Ok(reply) if reply.outcome == Outcome::ProtocolError => Ending::RefusedByServer,
        _ => Ending::Other,
    }
}
