//! Finds the input that breaks a proxy.

mod collisions;
mod document;
mod finding;
mod input;
mod needles;
mod pairs;
mod privacy;
mod prober;
mod retrieval;
mod samples;
mod shrink;
mod silent_loss;
mod stability;
mod transparency;

use std::path::PathBuf;

use anyhow::{Result, bail};
use pressgauge_runner::{ArmPlan, Host};
use pressgauge_wire::Dialect;

use self::finding::Outcome;
pub use self::finding::{Example, Finding, Findings, Probe, Status};
use self::input::Route;
pub(crate) use self::privacy::FAULTS as PRIVACY_FAULTS;
use self::prober::Prober;

/// What to probe, and how.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ProbePlan {
    pub probes: Vec<Probe>,
    /// With neither this nor `stream`, every dialect that the proxy speaks is probed, plain and streamed.
    pub dialect: Option<Dialect>,
    pub stream: bool,
    pub seed: u64,
    /// The folder for examples. It is created with the first.
    pub out: PathBuf,
    /// Why packets could leave this process's network; `None` if it has only loopback.
    pub not_isolated: Option<String>,
}

impl ProbePlan {
    /// Every probe.
    pub fn new(out: PathBuf) -> ProbePlan {
        let not_isolated = Some("the proxy was not given a network of its own".to_owned());
        ProbePlan { probes: Probe::ALL.to_vec(), dialect: None, stream: false, seed: 1, out, not_isolated }
    }

    fn main_route(&self) -> Route {
        Route { dialect: self.dialect.unwrap_or_default(), stream: self.stream }
    }

    fn routes(&self) -> Vec<Route> {
        match self.dialect.is_some() || self.stream {
            true => vec![self.main_route()],
            false => {
                Dialect::ALL.iter().flat_map(|&dialect| [false, true].map(|stream| Route { dialect, stream })).collect()
            }
        }
    }
}

/// Probes one proxy at one level.
pub async fn probe(arm: &ArmPlan, plan: &ProbePlan, host: &Host) -> Result<Vec<Finding>> {
    arm.install(host).await?;
    let progress = host.cache.progress();
    progress.begin(&format!("Probing {}", arm.arm()), plan.probes.len() as u64);
    let mut findings = Vec::new();
    // First, because a proxy that cannot work without the network fails this probe and no other.
    if plan.probes.contains(&Probe::Privacy) {
        progress.detail(Probe::Privacy.name());
        findings.push(privacy::run(arm, plan, host).await?.into_finding(Probe::Privacy, arm, &plan.out)?);
        progress.advance(1);
    }
    let others: Vec<Probe> = plan.probes.iter().copied().filter(|&probe| probe != Probe::Privacy).collect();
    if !others.is_empty() {
        let mut prober = Prober::start(arm, host, plan).await;
        for probe in others {
            progress.detail(probe.name());
            let outcome = match &mut prober {
                Ok(prober) => run(probe, prober, plan).await?,
                Err(error) if findings.iter().any(|finding| finding.status == Status::Failed) => Outcome::skipped(
                    format!("it does not work without the network; --no-isolation allows that ({error:#})"),
                ),
                Err(error) if plan.not_isolated.is_none() => {
                    bail!("{error:#}\nIt had no network but its own loopback. If it needs more, pass --no-isolation.")
                }
                Err(error) => bail!("{error:#}"),
            };
            findings.push(outcome.into_finding(probe, arm, &plan.out)?);
            progress.advance(1);
        }
        if let Ok(prober) = prober {
            prober.rig.stop().await;
        }
    }
    progress.end();
    findings.sort_by_key(|finding| finding.name);
    Ok(findings)
}

async fn run(probe: Probe, prober: &mut Prober<'_>, plan: &ProbePlan) -> Result<Outcome> {
    let outcome = match probe {
        Probe::Collisions | Probe::SilentLoss | Probe::Needles => content(probe, prober, plan).await,
        Probe::Retrieval => retrieval::run(prober, plan).await?,
        Probe::Transparency => transparency::run(prober, plan).await,
        Probe::Stability => stability::run(prober).await,
        Probe::Privacy => bail!("the privacy probe starts a proxy of its own"),
    };
    Ok(Outcome { tally: prober.take_tally(), ..outcome })
}

/// Every input on the main route, and a share of them on each other one.
async fn content(probe: Probe, prober: &mut Prober<'_>, plan: &ProbePlan) -> Outcome {
    const STRIDE_ON_OTHER_ROUTES: usize = 7;
    let mut outcome = Outcome::showing(match probe {
        Probe::Collisions => "no two payloads that differ arrived alike",
        Probe::SilentLoss => "wherever content was gone, the text said so",
        _ => "every needle was visible or retrievable",
    });
    let (routes, _) = prober.spoken(plan.routes()).await;
    for route in routes {
        (prober.route, prober.stride) = (route, if route == plan.main_route() { 1 } else { STRIDE_ON_OTHER_ROUTES });
        // Whether a route works at all is for `transparency` to say.
        if prober.stride > 1 && prober.greet(route).await.is_err() {
            continue;
        }
        match probe {
            Probe::Collisions => collisions::run(prober, &mut outcome).await,
            Probe::SilentLoss => silent_loss::run(prober, &mut outcome).await,
            _ => needles::run(prober, &mut outcome).await,
        }
    }
    (prober.route, prober.stride) = (plan.main_route(), 1);
    outcome
}
