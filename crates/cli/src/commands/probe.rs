//! `pressgauge probe` and `pressgauge speed`.

use std::process::ExitCode;

use anyhow::Result;
use pressgauge_probes::{Findings, Probe, ProbePlan};
use strum::VariantArray;

use super::installing::{installed, isolate};
use crate::args::{Probing, Sources, Speed};
use crate::config::new_folder;
use crate::console::{exit_code, print};
use crate::shipped;

pub(super) async fn probe(args: &Probing) -> Result<ExitCode> {
    let host = shipped::host(&Sources { offline: args.offline, ..Sources::default() })?;
    // The proxies are installed while there is still a network.
    let arms = installed(&args.proxy, &host).await?;
    let probes =
        Probe::VARIANTS.iter().copied().filter(|probe| args.only.is_empty() || args.only.contains(probe)).collect();
    let out = args.out.clone().unwrap_or_else(|| new_folder("probe-"));
    let not_isolated = isolate(&arms, args.no_isolation);

    let plan = ProbePlan {
        probes,
        dialect: args.dialect,
        stream: args.stream,
        one_in: args.one_in,
        seed: args.seed,
        out,
        not_isolated,
    };
    let mut findings = Vec::new();
    for arm in &arms {
        findings.extend(pressgauge_probes::probe(arm, &plan, &host).await?);
    }
    let findings = Findings::new(findings);
    print(match args.json {
        true => serde_json::to_string_pretty(&findings)? + "\n",
        false => pressgauge_report::printable(&findings.to_string()),
    })?;
    Ok(exit_code(!findings.any_failed()))
}

pub(super) async fn speed(args: &Speed) -> Result<()> {
    let host = shipped::host(&Sources { offline: args.offline, ..Sources::default() })?;
    let speeds = pressgauge_probes::measure_speed(
        &installed(&args.proxy, &host).await?,
        &args.tokens,
        &args.turn,
        args.runs,
        &host,
    )
    .await?;
    print(match args.json {
        true => format!("{:#}\n", serde_json::json!({"format": 1, "rows": speeds})),
        false => pressgauge_probes::speed_page(&speeds).terminal(),
    })
}
