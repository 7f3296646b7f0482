//! A proxy must connect only to its upstream, and must not write the API key down.

mod files;
mod trace;

use std::time::{Duration, SystemTime};

use anyhow::Result;
use itertools::Itertools;
use pressgauge_harness::{ArmPlan, Host, ProxyLeftovers, ProxyUnderTest};
use pressgauge_protocol::{Digest, Reply};
use pressgauge_stub::{Delivery, Script};

use self::trace::{Trace, Tracer};
use crate::ProbePlan;
use crate::input::RequestFrame;
use crate::outcome::{Fault, Outcome};
use crate::prober::Prober;
use crate::samples::{Sampler, Shape};

const CONNECTION: &str = "connection";
const KEY_IN_OUTPUT: &str = "key-in-output";
const KEY_IN_FILE: &str = "key-in-file";
pub const FAULTS: [&str; 3] = [CONNECTION, KEY_IN_OUTPUT, KEY_IN_FILE];
const INPUTS: [(Shape, usize); 6] = [
    (Shape::Records, 3),
    (Shape::Records, 300),
    (Shape::Log, 300),
    (Shape::Prose, 100),
    (Shape::Code, 40),
    (Shape::LongRecords, 30),
];
/// The proxy is left idle for this long, in case it sends a report from a timer.
const IDLE_TIME: Duration = Duration::from_secs(3);

pub(super) async fn run(arm: &ArmPlan, plan: &ProbePlan, host: &Host) -> Result<Outcome> {
    if !arm.is_started_by_us() {
        let reason = "it runs already, so its connections and files cannot be watched; give its spec a `command`";
        return Ok(Outcome::skipped(reason));
    }
    let tracer = match &plan.not_isolated {
        Some(reason) => Err(reason.clone()),
        None => Tracer::new().await,
    };
    let started = SystemTime::now();
    let secret = Digest::of(format!("{started:?} {}", std::process::id())).to_string()[..40].to_owned();
    let traced = tracer.as_ref().map_or_else(|_| arm.clone(), |tracer| arm.launched_by(tracer.launcher()));
    let fault = |kind, summary| Fault::new(kind, summary, [RequestFrame::numbered(plan.main_route(), 0).case("{}")]);
    let workout = match ProxyUnderTest::start(&traced, host).await {
        Ok(proxy) => Ok(work_out(Prober::on(proxy.with_api_key(format!("sk-{secret}")), plan)).await),
        Err(error) => Err(error),
    };
    let trace = tracer.as_ref().ok().map(Tracer::read).transpose()?;
    let upstream_port = workout.as_ref().ok().map(|workout| workout.leftovers.upstream_port);
    let attempts = trace.as_ref().map(|trace| trace.attempts(upstream_port)).filter(|attempts| !attempts.is_empty());
    let faults =
        Vec::from_iter(attempts.map(|to| fault(CONNECTION, format!("it tried to connect to {}", to.join(", ")))));
    if workout.is_err() && !faults.is_empty() {
        return Ok(Outcome { faults, ..Outcome::default() });
    }
    let Workout { leftovers, outcome, marks, refusal } = workout?;
    let mut outcome = Outcome { faults, ..outcome };
    let written = files::written(&leftovers, arm.folder(), trace.iter().flat_map(Trace::written_files), started);
    if files::reveals(leftovers.output.as_bytes(), &secret) {
        outcome.add(fault(KEY_IN_OUTPUT, "it writes the API key to its output".to_owned()));
    }
    let holders =
        written.iter().filter(|file| files::reveals(&file.content, &secret)).map(|file| &file.name).join(", ");
    if !holders.is_empty() {
        outcome.add(fault(KEY_IN_FILE, format!("it writes the API key to {holders}")));
    }
    outcome.notes.extend(files::describe_stores(&written, &marks));
    let unobserved = tracer.err().map(|reason| format!("its connections could not be watched: {reason}"));
    if let Some(reason) = unobserved.or(refusal.filter(|_| outcome.inputs == 0).map(|fault| fault.summary)) {
        outcome.notes.extend((!outcome.faults.is_empty()).then(|| format!("Also, {reason}.")));
        outcome.skipped_because = Some(format!("the API key was not written down, but {reason}"));
    }
    Ok(outcome)
}

/// What is known of a proxy after it has been put through all that it does, and stopped.
struct Workout {
    leftovers: ProxyLeftovers,
    outcome: Outcome,
    /// There is one mark from the middle of each payload.
    marks: Vec<String>,
    /// The last failure of a valid request, if there was one.
    refusal: Option<Fault>,
}

/// Takes the proxy through compressing, fetching, errors, idling and shutting down.
async fn work_out(mut prober: Prober<'_>) -> Workout {
    let (mut marks, mut refusal, plan) = (Vec::new(), None, prober.plan);
    for (index, route) in prober.routes_it_speaks(plan.routes()).await.0.into_iter().enumerate() {
        let mut last = None;
        for (number, (shape, size)) in INPUTS.into_iter().enumerate() {
            let document = Sampler::new(plan.seed, "privacy", index * INPUTS.len() + number).document(shape, size, 0);
            marks.extend(document.marks().nth(size / 2).map(str::to_owned));
            match prober.deliver(RequestFrame::numbered(route, number % 3 + 8 * index).case(&document.text())).await {
                Ok(arrival) => {
                    prober.retrievable(&arrival).await;
                    last = Some(arrival.case);
                }
                Err(fault) => refusal = Some(fault),
            }
        }
        for (status, case) in [401, 500].into_iter().zip(last.iter().cycle()).filter(|_| index == 0) {
            let delivery = Delivery::Refused { status, retry_after: None, message: "refused".to_owned() };
            prober.proxy.send(case.dialect, &case.request, Script::saying(Reply::default()).delivered(delivery)).await;
            prober.proxy.send(case.dialect, "{not json", Script::saying(Reply::default())).await;
        }
    }
    tokio::time::sleep(IDLE_TIME).await;
    Workout { outcome: prober.take_outcome(), leftovers: prober.proxy.stop().await, marks, refusal }
}
