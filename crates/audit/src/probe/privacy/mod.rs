//! A proxy must connect only to its upstream, and must not write the API key down.

mod files;
mod trace;

use std::time::{Duration, SystemTime};

use anyhow::Result;
use pressgauge_runner::{ArmPlan, Host, Rig};
use pressgauge_stub::{Delivery, Script};
use pressgauge_suites::Case;
use pressgauge_wire::{Digest, Reply};

use self::trace::Tracer;
use super::ProbePlan;
use super::finding::{Fault, Outcome};
use super::input::Frame;
use super::prober::Prober;
use super::samples::{Sampler, Shape};

const CONNECTION: &str = "connection";
const KEY_IN_OUTPUT: &str = "key-in-output";
const KEY_IN_FILE: &str = "key-in-file";
pub(crate) const FAULTS: [&str; 3] = [CONNECTION, KEY_IN_OUTPUT, KEY_IN_FILE];
const INPUTS: [(Shape, usize); 6] = [
    (Shape::Records, 3),
    (Shape::Records, 300),
    (Shape::Log, 300),
    (Shape::Prose, 100),
    (Shape::Code, 40),
    (Shape::LongRecords, 30),
];
/// For a report that is sent from a timer.
const LINGER: Duration = Duration::from_secs(3);

pub(super) async fn run(arm: &ArmPlan, plan: &ProbePlan, host: &Host) -> Result<Outcome> {
    if !arm.is_started_by_us() {
        return Ok(Outcome::skipped(
            "it runs already, so its connections and files cannot be watched; give its spec a `command`",
        ));
    }
    let tracer = match &plan.not_isolated {
        Some(reason) => Err(reason.clone()),
        None => Tracer::new().await,
    };
    let started = SystemTime::now();
    let secret = Digest::of(format!("{started:?} {}", std::process::id())).to_string()[..40].to_owned();
    let traced = tracer.as_ref().map_or_else(|_| arm.clone(), |tracer| arm.launched_by(tracer.launcher()));
    let mut outcome = Outcome::showing("it connected to its upstream alone, and did not write the API key down");
    let example = Frame::numbered(plan.main_route(), 0).case("{}");

    let used = match Rig::start(&traced, host).await {
        Ok(rig) => Ok(exercise(Prober::on(rig.with_api_key(format!("sk-{secret}")), plan), plan, &mut outcome).await),
        Err(error) => Err(error),
    };
    let trace = tracer.as_ref().ok().map(Tracer::read).transpose()?;
    let upstream_port = used.as_ref().ok().map(|used| used.remains.upstream_port);
    let attempts = trace.as_ref().map(|trace| trace.attempts(upstream_port)).unwrap_or_default();
    if !attempts.is_empty() {
        outcome.add(Fault::new(
            CONNECTION,
            format!("it tried to connect to {}", attempts.join(", ")),
            vec![example.clone()],
        ));
    }
    let used = match used {
        Ok(used) => used,
        Err(_) if !attempts.is_empty() => return Ok(outcome),
        Err(error) => return Err(error),
    };

    let written =
        files::written(&used.remains, arm.folder(), trace.iter().flat_map(trace::Trace::written_files), started);
    if files::reveals(used.remains.output.as_bytes(), &secret) {
        outcome.add(Fault::new(KEY_IN_OUTPUT, "it writes the API key to its output", vec![example.clone()]));
    }
    let holders: Vec<&str> =
        written.iter().filter(|file| files::reveals(&file.content, &secret)).map(|file| file.name.as_str()).collect();
    if !holders.is_empty() {
        outcome.add(Fault::new(KEY_IN_FILE, format!("it writes the API key to {}", holders.join(", ")), vec![example]));
    }
    outcome.notes.extend(files::stores(&written, &used.marks));
    let unobserved = tracer.err().map(|reason| format!("its connections could not be watched: {reason}"));
    if let Some(reason) = unobserved.or(used.refusal.map(|fault| fault.summary)) {
        outcome.notes.extend((!outcome.faults.is_empty()).then(|| format!("Also, {reason}.")));
        (outcome.is_skipped, outcome.reason) = (true, format!("the API key was not written down, but {reason}"));
    }
    Ok(outcome)
}

struct Used {
    remains: pressgauge_runner::Remains,
    /// One from the middle of each payload.
    marks: Vec<String>,
    /// Set if no request got through.
    refusal: Option<Fault>,
}

/// Takes the proxy through compressing, fetching, errors, idling and shutting down.
async fn exercise(mut prober: Prober<'_>, plan: &ProbePlan, outcome: &mut Outcome) -> Used {
    let (mut marks, mut refusal) = (Vec::new(), None);
    let (routes, _) = prober.spoken(plan.routes()).await;
    for (index, route) in routes.into_iter().enumerate() {
        let mut last: Option<Case> = None;
        for (number, (shape, size)) in INPUTS.into_iter().enumerate() {
            let document = Sampler::new(plan.seed, "privacy", index * INPUTS.len() + number).document(shape, size, 0);
            marks.extend(document.marks().nth(size / 2).map(str::to_owned));
            match prober.deliver(Frame::numbered(route, number % 3 + 8 * index).case(&document.text())).await {
                Ok(arrival) => {
                    prober.retrievable(&arrival).await;
                    last = Some(arrival.case);
                }
                Err(fault) => refusal = Some(fault),
            }
        }
        for (status, case) in [401, 500].into_iter().zip(last.iter().cycle()).filter(|_| index == 0) {
            let delivery = Delivery::Refused { status, retry_after: None, message: "refused".to_owned() };
            prober.rig.send(case.dialect, &case.request, Script::saying(Reply::default()).delivered(delivery)).await;
            prober.rig.send(case.dialect, "{not json", Script::saying(Reply::default())).await;
        }
    }
    tokio::time::sleep(LINGER).await;
    outcome.tally = prober.take_tally();
    Used { remains: prober.rig.stop().await, marks, refusal: refusal.filter(|_| outcome.tally.inputs == 0) }
}
