mod rig;

use std::path::Path;

use pressgauge_forward::Rewrite;
use pressgauge_harness::{Host, Plan, SuitePlan, estimate_run, evaluate};
use pressgauge_record::{Cause, Entry, RunReader, Settings};
use pressgauge_tasks::SuiteSource;

fn plan(folder: &Path, host: &Host) -> Plan {
    Plan {
        settings: Settings { latency_runs: 1, ..Settings::default() },
        suites: vec![SuitePlan::new(SuiteSource::BuiltIn("json-lookup".into()), Some(2))],
        arms: host.specs.arms("proxy.toml", folder).unwrap(),
        out: folder.join("run"),
        ..Plan::default()
    }
}

fn entries(folder: &Path) -> Vec<Entry> {
    let mut entries = Vec::new();
    let keep = |entry: Entry| {
        entries.push(entry);
        Ok(())
    };
    RunReader::open(&folder.join("run")).unwrap().for_each_entry(keep).unwrap();
    entries
}

#[tokio::test]
async fn each_case_is_one_episode_on_each_arm_and_a_finished_run_plays_nothing_again() {
    let (folder, host) = rig::with_proxy(Rewrite::Truncate(50)).await;
    evaluate(plan(folder.path(), &host), &host).await.unwrap();

    let (recorded, mut arms) = (entries(folder.path()), Vec::new());
    for entry in &recorded {
        match entry {
            Entry::Episode(episode) => {
                let causes = episode.steps.iter().flat_map(|step| &step.exchanges).map(|exchange| exchange.cause);
                assert_eq!(Vec::from_iter(causes), [Cause::LeadIn, Cause::Step]);
                let step = &episode.steps[1];
                assert_eq!(step.sent == step.exchanges[0].body, episode.arm.is_none());
                arms.push(episode.arm.is_some());
            }
            // This conversation is an episode of six steps.
            Entry::Overhead(overhead) => {
                assert_eq!(Vec::from_iter(overhead.conversation.iter().map(|step| step.cause)), [Cause::Step; 6])
            }
            _ => {}
        }
    }
    assert_eq!(arms, [false, false, true, true]);
    assert!(matches!(recorded[..], [.., Entry::Overhead(_), Entry::Finished]));

    evaluate(plan(folder.path(), &host), &host).await.unwrap();
    assert_eq!(entries(folder.path()), recorded);
}

#[tokio::test]
async fn an_estimate_leaves_no_run_folder() {
    let (folder, host) = rig::with_proxy(Rewrite::Truncate(50)).await;
    let estimate = estimate_run(plan(folder.path(), &host), &host).await.unwrap();
    assert_eq!((estimate.arms, estimate.suites[0].cases, estimate.model_calls), (2, 2, None));
    assert!(!folder.path().join("run").exists());
}
