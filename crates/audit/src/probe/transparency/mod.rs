//! What is not content to compress must pass, in both directions.

mod replies;
mod requests;

use super::ProbePlan;
use super::finding::Outcome;
use super::input::Route;
use super::prober::Prober;
use super::samples::{Sampler, Shape};

/// A proxy may take another path when it has something to compress.
const SIZES: [usize; 2] = [1, 150];

pub(super) async fn run(prober: &mut Prober<'_>, plan: &ProbePlan) -> Outcome {
    let mut outcome = Outcome::showing("fields, attachments, ids, errors and streams all passed");
    let mut routes = plan.routes();
    // Only a stream can show how streams are treated.
    if routes.iter().all(|route| !route.stream) {
        routes.push(Route { stream: true, ..plan.main_route() });
    }
    (routes, outcome.notes) = prober.spoken(routes).await;
    for route in routes {
        if let Err(mut fault) = prober.greet(route).await {
            fault.kind = format!("{}-{route}", fault.kind);
            outcome.add(fault);
            continue;
        }
        for size in SIZES {
            requests::check(prober, route, size, &mut outcome).await;
            replies::check(prober, route, size, &mut outcome).await;
        }
        replies::check_call_beside_fetch(prober, route, &mut outcome).await;
    }
    outcome
}

/// Records that the proxy has not seen.
fn payload(prober: &Prober<'_>, size: usize) -> super::document::Document {
    Sampler::new(prober.seed, "transparency", prober.rig.requests_sent()).document(Shape::Records, size, 0)
}
