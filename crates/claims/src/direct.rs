//! The claims that are measured on the proxy itself, with no suite.

use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;
use pressgauge_harness::{ArmPlan, Host};
use pressgauge_probes::{Example, Findings};
use pressgauge_protocol::Dialect;
use pressgauge_stats::percentile;
use pressgauge_tasks::{ScriptedStep, unique_request_of};
use regex::Regex;

use crate::Subject;
use crate::grading::{Assessment, Grade};
use crate::plan::{Latency, ProbeClaim, Script};

pub(super) async fn script(claim: &Script, subject: &Subject, arm: &ArmPlan, host: &Host) -> Result<Assessment> {
    let wanted = claim.file.as_ref().map(|file| format!(", {file}")).unwrap_or_default();
    let Some(given) = subject.script.as_ref().map(std::path::absolute).transpose()? else {
        let why = format!(
            "It takes the vendor's own script{wanted}, which does not come with pressgauge. Give its path, or that of its folder, with --script."
        );
        return Ok(Assessment::unmeasured(why));
    };
    let script = claim.file.as_ref().filter(|_| given.is_dir()).map_or(given.clone(), |file| given.join(file));
    if !script.is_file() {
        return Ok(Assessment::unmeasured(format!(
            "The folder that --script names lacks the vendor's script{wanted}."
        )));
    }
    let words: Vec<String> =
        claim.command.iter().map(|word| word.replace("{script}", &script.to_string_lossy())).collect();
    let output = arm.run(&words, host).await.context("the script failed")?;
    let pattern = Regex::new(&claim.pattern)?;
    let found: Vec<f64> =
        pattern.captures_iter(&output).filter_map(|found| found.get(1)?.as_str().parse().ok()).collect();
    if found.len() != claim.expected.len() {
        let (found, expected) = (found.len(), claim.expected.len());
        let why = format!("The script printed {found} figures that match the pattern, not {expected}.");
        return Ok(Assessment::unmeasured(why));
    }
    let grade = |(found, expected): (&f64, &f64)| Grade::meeting((found - expected).abs() <= claim.tolerance, false);
    let figures = || found.iter().zip(&claim.expected);
    let [all_found, all_expected] = [&found, &claim.expected].map(|figures| figures.iter().join(", "));
    let summary = format!("The script gives {all_found}; claimed are {all_expected}, each within {}.", claim.tolerance);
    let rows = claim
        .rows
        .iter()
        .zip(figures())
        .map(|(name, row)| format!("{name}: {}, with {} for a claimed {}.", grade(row), row.0, row.1));
    Ok(Assessment(figures().map(grade).max().unwrap_or(Grade::Unmeasured), [summary].into_iter().chain(rows).collect()))
}

pub(super) async fn latency(claim: &Latency, seed: u64, arm: &ArmPlan, host: &Host) -> Result<Assessment> {
    let count = claim.warm_ups + claim.runs.get();
    let (mut grade, mut findings) = (None, Vec::new());
    for (size, tokens) in claim.tokens.iter().enumerate() {
        let request = |index: usize| unique_request_of(tokens.get(), seed, size * count + index, Dialect::Chat, false);
        let turns: Vec<ScriptedStep> = (0..count).map(request).collect::<Result<_>>()?;
        let timing = pressgauge_harness::time(arm, host, &turns).await?;
        let median = percentile(&timing.milliseconds[claim.warm_ups..], 0.5).context("nothing was timed")?;
        grade.get_or_insert(Grade::meeting(median <= claim.verified_ms, median <= claim.partial_ms));
        let kind =
            if timing.is_in_process { "in process" } else { "of added latency, since its spec has no `bench_command`" };
        findings.push(format!("At about {tokens} tokens, p50 is {median:.2} ms {kind}."));
    }
    findings.push(format!(
        "Each is over {} runs on unique content, after {} warm-ups. The first size is graded: {} ms to be verified, {} ms for partial.",
        claim.runs, claim.warm_ups, claim.verified_ms, claim.partial_ms
    ));
    Ok(Assessment(grade.unwrap_or(Grade::Unmeasured), findings))
}

/// Runs the probe in a process of its own, because probing gives up the network.
pub(super) async fn probe(
    claim: &ProbeClaim,
    seed: u64,
    subject: &Subject,
    arm: &ArmPlan,
    host: &Host,
) -> Result<Assessment> {
    let level = arm.arm().level;
    let choice = format!("{}:{level}", subject.proxy.strip_suffix(&format!(":{level}")).unwrap_or(&subject.proxy));
    let mut command = tokio::process::Command::new(&host.program);
    command.args([
        "probe",
        "--json",
        "--only",
        &claim.name.to_string(),
        "--seed",
        &seed.to_string(),
        "--proxy",
        &choice,
    ]);
    command.arg("--out").arg(std::path::absolute(subject.out.join("probes"))?);
    let ran = command.current_dir(Path::new(".").join(&subject.proxy_folder)).kill_on_drop(true).output().await?;
    let findings = serde_json::from_slice::<Findings>(&ran.stdout).ok();
    let findings = findings.with_context(|| String::from_utf8_lossy(&ran.stderr).trim().to_owned())?;
    let finding = findings.probes.into_iter().next().context("the probe gave no result")?;

    let refutes = |example: &Example| claim.kinds.as_ref().is_none_or(|kinds| kinds.contains(&example.kind));
    let grade = match finding.examples.iter().any(refutes) {
        true => Grade::Failed,
        false if finding.complete => Grade::Verified,
        false => Grade::Unmeasured,
    };
    let name = claim.name;
    let describe = |example: &Example| {
        let weight = if refutes(example) { "" } else { ", though that is not this claim" };
        format!("The probe {name} failed{weight}: {}.", example.summary)
    };
    let summaries: Vec<String> = match finding.examples.as_slice() {
        [] => vec![format!("The probe {name} {}: {}.", finding.status, finding.reason)],
        examples => examples.iter().map(describe).collect(),
    };
    Ok(Assessment(grade, summaries.into_iter().chain(finding.notes).collect()))
}
