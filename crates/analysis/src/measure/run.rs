//! Measures the cases of a run in the order of one undisturbed lane, whatever order their episodes were recorded in.

use std::collections::HashMap;

use anyhow::{Context, Result};
use pressgauge_protocol::Digest;
use pressgauge_record::{Arm, Entry, EntryPlace, JudgeRecord, Manifest, Purpose, RunReader, by_cluster};
use rayon::prelude::*;

use super::conversation_cost::{ConversationPricer, UnpricedCase};
use super::episode::{CaseMeter, add_retrieval};
use super::overhead::{self, MeasuredOverhead};
use crate::result::CaseFacts;
use crate::{METHOD, MeasuredCase};

/// Each thread holds the bodies of a case in memory.
const MAX_THREADS: usize = 4;
/// The results of this many cases are held in memory.
const CASES_AT_ONCE: usize = 1024;

/// All that the rows need of a run, apart from its cases.
pub(crate) struct RunFacts {
    pub(crate) manifest: Manifest,
    /// The [`METHOD`] by which the cases were measured.
    pub(crate) method: u32,
    /// The digest of the record. It is withheld where it would help to guess a private text.
    pub(crate) record: Option<Digest>,
    /// The judge of each suite in the manifest, if it had one.
    pub(crate) judges: Vec<Option<JudgeRecord>>,
    pub(crate) overheads: Vec<(Arm, MeasuredOverhead)>,
}

/// Where the record has the entries of one suite. Cases are known by their index in the suite.
#[derive(Default)]
struct SuiteIndex {
    cases: Vec<EntryPlace>,
    /// The indices of the cases, in the order in which one lane plays them.
    order: Vec<usize>,
    /// For each purpose and each place in [`Manifest::all_arms`], the newest episode of each case.
    episodes: HashMap<(Purpose, usize), Vec<EntryPlace>>,
    grades: HashMap<(usize, Digest), bool>,
    judge: Option<JudgeRecord>,
}

/// Hands each case to `visit`, by suite and then by cluster.
pub(crate) fn measure_run(run: &RunReader, mut visit: impl FnMut(MeasuredCase) -> Result<()>) -> Result<RunFacts> {
    run.refuse_changes()?;
    let (facts, indexes) = index_record(run)?;
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
    let prices = run.manifest().prices();
    for (suite, index) in indexes.into_iter().enumerate() {
        let mut pricer = ConversationPricer::new(&prices, run.manifest().arms.len());
        for cases in index.order.chunks(CASES_AT_ONCE) {
            let measured: Vec<_> =
                pool.install(|| cases.par_iter().map(|&case| index.measure_case(run, suite, case)).collect());
            measured.into_iter().try_for_each(|case| pricer.add(case?, &mut visit))?;
        }
        pricer.flush(&mut visit)?;
    }
    Ok(facts)
}

fn index_record(run: &RunReader) -> Result<(RunFacts, Vec<SuiteIndex>)> {
    let manifest = run.manifest().clone();
    let (mut indexes, mut overheads) = (HashMap::<String, SuiteIndex>::new(), HashMap::new());
    // Names are needed only here, so a digest of each serves. It takes less memory than most names would.
    let name = |suite: &str, case: &str| Digest::of_all([suite, case]);
    let (mut case_indices, mut clusters) = (HashMap::new(), HashMap::<String, Vec<Digest>>::new());
    let record = run.for_each_placed_entry(|entry, place| {
        match entry {
            Entry::Case(case) => {
                let cases = &mut indexes.entry(case.suite.clone()).or_default().cases;
                case_indices.insert(name(&case.suite, &case.id), u32::try_from(cases.len())?);
                cases.push(place);
                clusters.entry(case.suite).or_default().push(Digest::of(case.cluster));
            }
            Entry::Episode(episode) => {
                let case = *case_indices.get(&name(&episode.suite, &episode.case)).with_context(|| {
                    format!("the record has an episode of the case {}, but not the case; restore it", episode.case)
                })?;
                let Some(arm) = manifest.all_arms().position(|arm| arm == episode.arm.as_ref()) else { return Ok(()) };
                let index = indexes.entry(episode.suite).or_default();
                let places = index.episodes.entry((episode.purpose, arm)).or_default();
                places.resize(index.cases.len(), EntryPlace::default());
                places[case as usize] = place;
            }
            Entry::Grade(grade) => {
                if let Some(&case) = case_indices.get(&name(&grade.suite, &grade.case)) {
                    indexes
                        .entry(grade.suite)
                        .or_default()
                        .grades
                        .insert((case as usize, grade.answer), grade.accepted);
                }
            }
            Entry::Judge(judge) => indexes.entry(judge.suite.clone()).or_default().judge = Some(judge.clone()),
            Entry::Overhead(overhead) => _ = overheads.insert(overhead.arm.clone(), overhead),
            Entry::Finished => {}
        }
        Ok(())
    })?;
    drop(case_indices);
    let in_order = |suite: &pressgauge_record::SuiteInfo| SuiteIndex {
        order: by_cluster(clusters.remove(&suite.name).unwrap_or_default()).concat(),
        ..indexes.remove(&suite.name).unwrap_or_default()
    };
    let indexes: Vec<SuiteIndex> = manifest.suites.iter().map(in_order).collect();
    let overheads = manifest.arms.iter().filter_map(|info| overheads.get(&info.arm));
    let overheads =
        overheads.map(|record| Ok((record.arm.clone(), overhead::measure(run, record)?))).collect::<Result<_>>()?;
    let judges = indexes.iter().map(|index| index.judge.clone()).collect();
    Ok((RunFacts { manifest, method: METHOD, record: Some(record), judges, overheads }, indexes))
}

impl SuiteIndex {
    fn measure_case(&self, run: &RunReader, suite: usize, index: usize) -> Result<UnpricedCase> {
        let judged = |answer: Digest| self.grades.get(&(index, answer)).copied();
        let mut meter = CaseMeter::new(run, self.cases[index], self.judge.as_ref(), &judged)?;
        let mut measure = |purpose: Purpose, arm: usize| {
            let place = self.episodes.get(&(purpose, arm)).and_then(|places| places.get(index));
            place.filter(|place| **place != EntryPlace::default()).map(|&place| meter.measure(place)).transpose()
        };
        let (mut results, mut arrived) = (Vec::new(), Vec::new());
        for arm in 0..=run.manifest().arms.len() {
            let (mut result, arrived_step) = measure(Purpose::Measure, arm)?.unzip();
            if let (Some(result), Some((retrieved, _))) = (&mut result, measure(Purpose::Retrieve, arm)?) {
                add_retrieval(result, &retrieved);
            }
            results.push(result);
            arrived.push(arrived_step.unwrap_or_default());
        }
        let (repeated, harmless) = (measure(Purpose::Noise, 0)?.unzip().0, measure(Purpose::Harmless, 0)?.unzip().0);
        let sent = meter.as_traffic();
        let case = meter.case;
        let stored_key = case.key.as_ref().map(serde_json::to_vec).transpose()?;
        let question = stored_key.map(|key| Digest::of_all([case.request.as_ref(), &key]));
        let facts =
            CaseFacts { id: case.id, cluster: case.cluster, dialect: case.dialect, request: case.request, question };
        Ok(UnpricedCase { case: MeasuredCase { suite, index, facts, results, repeated, harmless }, sent, arrived })
    }
}
