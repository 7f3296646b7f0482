//! `pressgauge probe`, `pressgauge speed` and `pressgauge claims`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use pressgauge_audit::{ClaimsPlan, ClaimsRun, Findings, Probe, ProbePlan};
use pressgauge_runner::{ArmPlan, Host};

use crate::args::{Claims, Probing, Sources, Speed};
use crate::config::new_folder;
use crate::console::{print, say};
use crate::{exit_code, shipped};

pub(super) async fn probe(args: &Probing) -> Result<ExitCode> {
    let host = shipped::host(&Sources { offline: args.offline, ..Sources::default() })?;
    // Installed while there is still a network.
    let arms = installed(&args.proxy, &host).await?;
    let mut plan = ProbePlan::new(args.out.clone().unwrap_or_else(|| new_folder("probe-")));
    plan.probes.retain(|probe: &Probe| args.only.is_empty() || args.only.contains(probe));
    (plan.dialect, plan.stream, plan.seed) = (args.dialect, args.stream, args.seed);
    plan.not_isolated = if args.no_isolation {
        Some("--no-isolation would let its packets leave".to_owned())
    } else if !arms.iter().all(ArmPlan::is_started_by_us) {
        Some("one of the proxies runs already, in the machine's network".to_owned())
    } else {
        pressgauge_process::leave_network().err().map(|error| format!("{error:#}"))
    };

    let mut findings = Vec::new();
    for arm in &arms {
        findings.extend(pressgauge_audit::probe(arm, &plan, &host).await?);
    }
    let findings = Findings::new(findings);
    print(match args.json {
        true => serde_json::to_string_pretty(&findings)? + "\n",
        false => pressgauge_report::printable(&findings.to_string()),
    })?;
    Ok(exit_code(!findings.any_failed()))
}

pub(super) async fn claims(args: &Claims) -> Result<ExitCode> {
    let host = shipped::host(&args.sources)?;
    let origin = args.plan.display().to_string();
    let plan = ClaimsPlan::parse(shipped::file_or_built_in(&args.plan, "plan", &shipped::plans())?, &origin)?;
    let proxy = args.proxy.as_deref().or(plan.proxy());
    let proxy =
        proxy.with_context(|| format!("{origin} names no proxy; add `proxy` above its tables, or pass --proxy"))?;
    let mut run = ClaimsRun::new(proxy.to_owned(), args.out.clone().unwrap_or_else(|| new_folder("claims-")));
    run.plan_folder = args.plan.parent().unwrap_or(Path::new("")).to_owned();
    if args.proxy.is_none() {
        run.proxy_folder = run.plan_folder.clone();
    }
    let model = args.model.as_deref().or(plan.model()).unwrap_or(pressgauge_model::DEFAULT_MODEL);
    (run.model, run.script) = ((!args.no_model).then(|| model.to_owned()), args.script.clone());

    let grading = pressgauge_audit::grade_claims(&plan, &run, &host).await?;
    say(&format!("The plan, the grades and the run are in {}.\n", run.out.display()));
    print(if args.json { serde_json::to_string_pretty(&grading)? + "\n" } else { grading.page().terminal() })?;
    Ok(exit_code(!grading.any_failed()))
}

pub(super) async fn speed(args: &Speed) -> Result<()> {
    let host = shipped::host(&Sources { offline: args.offline, ..Sources::default() })?;
    let speeds =
        pressgauge_audit::measure_speed(&installed(&args.proxy, &host).await?, &args.tokens, args.runs, &host).await?;
    print(match args.json {
        true => format!("{:#}\n", serde_json::json!({"format": 1, "rows": speeds})),
        false => pressgauge_audit::speed_page(&speeds).terminal(),
    })
}

async fn installed(choices: &[String], host: &Host) -> Result<Vec<ArmPlan>> {
    let mut arms = Vec::new();
    for choice in choices {
        arms.extend(host.specs.arms(choice, Path::new(""))?);
    }
    for arm in &arms {
        arm.install(host).await?;
    }
    Ok(arms)
}
