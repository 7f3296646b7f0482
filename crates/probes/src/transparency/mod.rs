//! What is not content to compress must pass, in both directions.

mod replies;
mod requests;

use crate::input::Route;
use crate::outcome::Fault;
use crate::prober::Prober;

/// Each check has a small payload and a large one, since a proxy may take another path when it has something to compress.
const SIZES: [usize; 2] = [1, 150];

pub(super) async fn run(prober: &mut Prober<'_>) {
    let mut routes = prober.plan.routes();
    // Only a stream can show how streams are treated.
    if routes.iter().all(|route| !route.stream) {
        routes.push(Route { stream: true, ..prober.plan.main_route() });
    }
    (routes, prober.outcome.notes) = prober.routes_it_speaks(routes).await;
    for route in routes {
        if let Err(fault) = prober.send_plain_request(route).await {
            prober.outcome.add(Fault { kind: format!("{}-{route}", fault.kind), ..fault });
            continue;
        }
        for size in SIZES {
            requests::check(prober, route, size).await;
            replies::check(prober, route, size).await;
        }
        replies::check_call_beside_fetch(prober, route).await;
    }
}
