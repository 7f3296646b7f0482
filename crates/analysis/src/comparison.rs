//! Two runs, paired case by case.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
use pressgauge_protocol::Digest;
use pressgauge_record::{Arm, CONTROL, Outcome, Role, SuiteInfo};
use pressgauge_stats::{ClusterTally, Paired};

use crate::measurements::SuiteResults;
use crate::result::CaseFacts;
use crate::{EpisodeResult, Measurements, Tokens};

const NEEDS_RUN_FOLDERS: &str =
    "needs the run folders, since a private suite is published without anything by which its cases could be told";

#[derive(Debug, Clone)]
pub struct Comparison {
    /// How the set-up of the second run differs from that of the first.
    pub differences: Vec<String>,
    /// What could not be paired, and why.
    pub left_out: Vec<String>,
    pub arms: Vec<ArmComparison>,
}

/// One arm of each run, on the cases of a suite that both have.
#[derive(Debug, Clone)]
pub struct ArmComparison {
    pub suite: String,
    /// The arm of each run. The baseline has none.
    pub arms: [Option<Arm>; 2],
    /// The cases that the other figures are over: the pairs, if there are any.
    pub cases: u64,
    pub tokens: [Tokens; 2],
    /// Its `baseline` is the first arm, and its `arm` the second.
    pub paired: Option<Paired>,
    /// Whether, with no answer key, each is scored by agreement with its own run's baseline.
    pub is_agreement: bool,
    /// The pairs that the first alone got right, and the second alone.
    pub right_alone: [u64; 2],
}

/// `chosen` names a proxy, a level or `baseline` in each run. Without it, each arm meets its like
/// in the other run, and those under test that have none meet each other.
pub fn compare(runs: [&Measurements; 2], chosen: Option<[&str; 2]>) -> Result<Comparison> {
    let sampled = [runs[0].within_samples()?, runs[1].within_samples()?];
    let runs = sampled.each_ref();
    let [first, second] = runs.map(|run| &run.manifest);
    let [one, other] = [first, second].map(|manifest| manifest.settings.tokenizer);
    ensure!(
        one == other,
        "one counts tokens with {one} and the other with {other}; run one again with the other's `tokenizer`"
    );
    let arm_pairs = arm_pairs(runs, chosen)?;
    let (mut arms, mut left_out, mut met) = (Vec::new(), Vec::new(), Vec::new());
    for (suite, ours) in first.suites.iter().zip(&runs[0].suites) {
        // A suite file may have been renamed, so its cases are looked for in every suite.
        let candidates =
            second.suites.iter().zip(&runs[1].suites).map(|(info, theirs)| (info, theirs, shared_cases(ours, theirs)));
        let best = candidates.max_by_key(|(info, _, shared)| (shared.len(), info.name == suite.name));
        let Some((other, theirs, shared)) = best.filter(|(_, _, shared)| !shared.is_empty()) else {
            left_out.push(match ours.is_blinded || runs[1].suites.iter().any(|theirs| theirs.is_blinded) {
                true => format!("{} {NEEDS_RUN_FOLDERS}", suite.name),
                false => format!("no case of {} has the same request and answer key in both", suite.name),
            });
            continue;
        };
        met.push(&other.name);
        if shared.len() < ours.cases.len().max(theirs.cases.len()) {
            let (name, both, sizes) = (&suite.name, shared.len(), [ours.cases.len(), theirs.cases.len()]);
            left_out.push(format!("of the {} and {} cases of {name}, only {both} are in both", sizes[0], sizes[1]));
        }
        arms.extend(arm_pairs.iter().filter_map(|&pair| compare_arms(&suite.name, [ours, theirs], pair, &shared)));
    }
    let only_second = second
        .suites
        .iter()
        .filter(|suite| !met.contains(&&suite.name) && first.suites.iter().all(|known| known.name != suite.name));
    left_out.extend(only_second.map(|suite| format!("the first run has no suite named {}", suite.name)));
    for (run, name) in runs.iter().zip(["first", "second"]) {
        let is_whole = |(suite, ours): (&SuiteInfo, &SuiteResults)| {
            let mut arms = run.manifest.arms.iter().filter(|info| info.plays(&suite.name));
            arms.all(|info| ours.results(Some(&info.arm)).count() == suite.cases)
        };
        let is_unfinished = !run.manifest.suites.iter().zip(&run.suites).all(is_whole);
        left_out.extend(is_unfinished.then(|| format!("the cases that the {name} run lacks, since it is unfinished")));
        let has_unasked = |suite: &SuiteResults| {
            run.manifest.all_arms().any(|arm| suite.results(arm).any(|(_, result)| result.findings.is_unasked))
        };
        let unasked = format!(
            "the cases that the {name} run did not put to the model once a row was settled, as --all-cases would"
        );
        left_out.extend(run.suites.iter().any(has_unasked).then_some(unasked));
    }
    let mut differences = first.differences(second);
    let methods = runs.map(|run| run.method.min(crate::SCORING_METHOD));
    differences.extend(
        (methods[0] != methods[1])
            .then(|| format!("the answers were scored by method {} and are now by method {}", methods[0], methods[1])),
    );
    let has_traffic = [first, second].iter().any(|manifest| manifest.suites.iter().any(|suite| suite.name != CONTROL));
    if !arms.iter().any(|compared| compared.suite != CONTROL || !has_traffic) {
        if let Some(blinded) = left_out.iter().find(|reason| reason.ends_with(NEEDS_RUN_FOLDERS)) {
            bail!("the runs cannot be paired: {blinded}");
        }
        bail!(
            "the runs cannot be paired: {}. Run both on the same suite, with the same seed, order and dialect",
            left_out.iter().chain(&differences).map(String::as_str).collect::<Vec<_>>().join("; ")
        );
    }
    Ok(Comparison { differences, left_out, arms })
}

type ArmPair<'a> = [Option<&'a Arm>; 2];

fn arm_pairs<'a>(runs: [&'a Measurements; 2], chosen: Option<[&str; 2]>) -> Result<Vec<ArmPair<'a>>> {
    let product = |[first, second]: [Vec<Option<&'a Arm>>; 2]| -> Vec<ArmPair<'a>> {
        first.iter().flat_map(|&one| second.iter().map(move |&other| [one, other])).collect()
    };
    if let Some([first, second]) = chosen {
        return Ok(product([named(runs[0], first)?, named(runs[1], second)?]));
    }
    let is_in = |run: &Measurements, arm: Option<&Arm>| run.manifest.all_arms().any(|known| known == arm);
    let unlike = |run: &'a Measurements, other: &Measurements| {
        let under_test = run.manifest.arms.iter().filter(|info| info.role == Role::UnderTest);
        under_test.map(|info| Some(&info.arm)).filter(|&arm| !is_in(other, arm)).collect()
    };
    let alike = runs[0].manifest.all_arms().filter(|&arm| is_in(runs[1], arm)).map(|arm| [arm, arm]);
    Ok(product([unlike(runs[0], runs[1]), unlike(runs[1], runs[0])]).into_iter().chain(alike).collect())
}

fn named<'a>(run: &'a Measurements, name: &str) -> Result<Vec<Option<&'a Arm>>> {
    let is_meant = |arm: &Option<&Arm>| arm.map_or(name == "baseline", |arm| arm.goes_by(name));
    let arms: Vec<_> = run.manifest.all_arms().filter(is_meant).collect();
    let known: Vec<String> = run.manifest.arms.iter().map(|info| info.arm.to_string()).collect();
    ensure!(
        !arms.is_empty(),
        pressgauge_support::unknown_name("proxy in that run named", name, known.iter().map(String::as_str))
    );
    Ok(arms)
}

/// Finds the indices in each suite of the cases that both have. Ids do not count, since publishing replaces them.
fn shared_cases(first: &SuiteResults, second: &SuiteResults) -> Vec<[usize; 2]> {
    if first.is_blinded || second.is_blinded {
        return Vec::new();
    }
    let identity = |case: &CaseFacts| case.question.unwrap_or(case.request);
    let mut unmatched: HashMap<Digest, Vec<usize>> = HashMap::new();
    second.cases.iter().enumerate().rev().for_each(|(at, case)| unmatched.entry(identity(case)).or_default().push(at));
    let find = |(at, case): (usize, &CaseFacts)| Some([at, unmatched.get_mut(&identity(case))?.pop()?]);
    first.cases.iter().enumerate().filter_map(find).collect()
}

fn compare_arms(
    suite: &str,
    suites: [&SuiteResults; 2],
    arms: ArmPair<'_>,
    shared: &[[usize; 2]],
) -> Option<ArmComparison> {
    let side = |side: usize, index: usize| {
        let result = suites[side].result(arms[side], index)?;
        Some((result, mark(suites[side].result(None, index)?, result)))
    };
    let in_both = |&[first, second]: &[usize; 2]| {
        let ((one, one_mark), (other, other_mark)) = (side(0, first)?, side(1, second)?);
        Some(SharedCase {
            cluster: &suites[0].cases[first].cluster,
            results: [one, other],
            marks: one_mark.zip(other_mark),
        })
    };
    let mut counted: Vec<SharedCase<'_>> = shared.iter().filter_map(in_both).collect();
    // Accuracy is compared wherever there is a pair with an answer key, and agreement otherwise.
    let pairs_lack_keys =
        counted.iter().filter(|case| case.marks.is_some()).map(|case| case.results[0].findings.lacks_key).min();
    if let Some(lacks_key) = pairs_lack_keys {
        counted.retain(|case| case.marks.is_some() && case.results[0].findings.lacks_key == lacks_key);
    }
    let mut clusters: HashMap<&str, ClusterTally> = HashMap::new();
    for (cluster, (one, other)) in counted.iter().filter_map(|case| Some((case.cluster, case.marks?))) {
        clusters.entry(cluster).or_default().record(one, other);
    }
    (!counted.is_empty()).then(|| ArmComparison {
        suite: suite.to_owned(),
        arms: arms.map(Option::<&Arm>::cloned),
        cases: counted.len() as u64,
        tokens: [0, 1].map(|side| counted.iter().map(|case| case.results[side].tokens).sum()),
        paired: Paired::of(clusters.into_values()),
        is_agreement: pairs_lack_keys == Some(true),
        right_alone: [(true, false), (false, true)]
            .map(|marks| counted.iter().filter(|case| case.marks == Some(marks)).count() as u64),
    })
}

struct SharedCase<'a> {
    cluster: &'a str,
    results: [&'a EpisodeResult; 2],
    marks: Option<(bool, bool)>,
}

/// Says whether a case was answered right. As in a row, a proxy's failure counts as wrong where the baseline has an answer.
fn mark(baseline: &EpisodeResult, result: &EpisodeResult) -> Option<bool> {
    let findings = Some(&result.findings).filter(|findings| !findings.is_unasked)?;
    match findings.outcome.is_proxy_failure() || findings.outcome == Outcome::ContextOverflow {
        true => baseline.answer.and(Some(false)),
        false => findings.correct.or(findings.agrees),
    }
}
