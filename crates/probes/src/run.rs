//! Runs the probes of a plan on one proxy.

use anyhow::{Result, bail};
use pressgauge_harness::{ArmPlan, Host};

use crate::outcome::Outcome;
use crate::prober::Prober;
use crate::{Finding, Probe, ProbePlan, Status};
use crate::{collisions, needles, privacy, retrieval, silent_loss, stability, transparency};

/// A probe of content sends all its inputs on the main route, and one in this many on each other route.
const STRIDE_ON_OTHER_ROUTES: usize = 7;

/// Probes one proxy at one level.
pub async fn probe(arm: &ArmPlan, plan: &ProbePlan, host: &Host) -> Result<Vec<Finding>> {
    arm.install(host).await?;
    let progress = host.cache.progress();
    progress.begin(&format!("Probing {}", arm.arm()), plan.probes.len() as u64);
    // Privacy goes first, because a proxy that cannot work without the network fails that probe and no other.
    let mut probes = plan.probes.clone();
    probes.sort_by_key(|&probe| probe != Probe::Privacy);
    let (mut findings, mut prober) = (Vec::<Finding>::new(), None);
    for probe in probes {
        progress.detail(&probe.to_string());
        if probe != Probe::Privacy && prober.is_none() {
            prober = Some(Prober::start(arm, host, plan).await);
        }
        let outcome = match &mut prober {
            None => privacy::run(arm, plan, host).await?,
            Some(Ok(prober)) => run(probe, prober).await?,
            Some(Err(error)) if findings.iter().any(|finding| finding.status == Status::Failed) => Outcome::skipped(
                format!("it does not work without the network; --no-isolation allows that ({error:#})"),
            ),
            Some(Err(error)) if plan.not_isolated.is_none() => {
                bail!("{error:#}\nIt had no network but its own loopback. If it needs more, pass --no-isolation.")
            }
            Some(Err(error)) => bail!("{error:#}"),
        };
        findings.push(outcome.into_finding(probe, arm.arm(), &plan.out)?);
        progress.advance(1);
    }
    if let Some(Ok(prober)) = prober {
        prober.proxy.stop().await;
    }
    progress.end();
    findings.sort_by_key(|finding| finding.name);
    Ok(findings)
}

async fn run(probe: Probe, prober: &mut Prober<'_>) -> Result<Outcome> {
    match probe {
        Probe::Collisions => on_each_route(prober, collisions::run).await,
        Probe::SilentLoss => on_each_route(prober, silent_loss::run).await,
        Probe::Needles => on_each_route(prober, needles::run).await,
        Probe::Retrieval => retrieval::run(prober).await?,
        Probe::Transparency => transparency::run(prober).await,
        Probe::Stability => stability::run(prober).await,
        Probe::Privacy => bail!("the privacy probe starts a proxy of its own"),
    }
    Ok(prober.take_outcome())
}

async fn on_each_route<'a>(prober: &mut Prober<'a>, probe: impl AsyncFn(&mut Prober<'a>)) {
    let (main_route, one_in) = (prober.plan.main_route(), usize::from(prober.plan.one_in.get()));
    for route in prober.routes_it_speaks(prober.plan.routes()).await.0 {
        (prober.route, prober.stride) = (route, one_in * if route == main_route { 1 } else { STRIDE_ON_OTHER_ROUTES });
        // Whether a route works at all is for `transparency` to say.
        if route == main_route || prober.send_plain_request(route).await.is_ok() {
            probe(prober).await;
        }
    }
    (prober.route, prober.stride) = (main_route, 1);
    // A fault in a sample is a fault, but a sample with none is no pass.
    prober.outcome.skipped_because =
        (one_in > 1).then(|| format!("only one input in {one_in} was tried, and those showed no fault"));
}
