#[path = "../../../harness/tests/harness/rig.rs"]
mod rig;

use pressgauge_forward::Rewrite;
use pressgauge_probes::{Finding, Probe, ProbePlan, Status, probe};
use pressgauge_protocol::Dialect;
use tempfile::TempDir;

async fn findings(rewrite: Rewrite, probes: &[Probe]) -> (TempDir, Vec<Finding>) {
    let (folder, host) = rig::with_proxy(rewrite).await;
    let (probes, out) = (probes.to_vec(), folder.path().join("examples"));
    let plan = ProbePlan {
        probes,
        dialect: Some(Dialect::Chat),
        stream: false,
        one_in: std::num::NonZeroU16::MIN,
        seed: 1,
        out,
        not_isolated: None,
    };
    let found = probe(&host.specs.arms("proxy.toml", folder.path()).unwrap()[0], &plan, &host).await.unwrap();
    (folder, found)
}

#[tokio::test]
async fn a_proxy_that_changes_nothing_passes_and_what_cannot_be_observed_is_skipped() {
    let (folder, found) = findings(Rewrite::Passthrough, &[Probe::Needles, Probe::Retrieval, Probe::Privacy]).await;
    let results = Vec::from_iter(found.iter().map(|finding| (finding.name, finding.status, finding.complete)));
    let skipped = |probe| (probe, Status::Skipped, false);
    assert_eq!(results, [(Probe::Needles, Status::Passed, true), skipped(Probe::Retrieval), skipped(Probe::Privacy)]);
    assert!(found[0].inputs > 100 && found[0].changed_inputs == 0);
    assert!(!folder.path().join("examples").exists());
}

#[tokio::test]
async fn a_lost_needle_fails_with_a_shrunk_example_that_holds_it() {
    let (_folder, found) = findings(Rewrite::Truncate(10), &[Probe::Needles]).await;
    assert_eq!(found[0].status, Status::Failed);
    let example = found[0].examples.iter().find(|example| example.kind == "log-error").unwrap();
    assert!(example.summary.contains("(5 items, "), "{}", example.summary);
    let case: serde_json::Value = serde_json::from_slice(&std::fs::read(&example.file).unwrap()).unwrap();
    assert!(case["request"].to_string().contains(case["answer"].as_str().unwrap()));
}
