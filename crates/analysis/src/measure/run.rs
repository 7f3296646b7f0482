//! Measures the cases of a run in the order of one undisturbed lane, whatever order their episodes were recorded in.

use std::collections::HashMap;

use anyhow::{Context, Result};
use pressgauge_pricing::PriceList;
use pressgauge_protocol::Digest;
use pressgauge_record::{Entry, EntryPlace, JudgeRecord, Purpose, RunReader, by_cluster};
use rayon::prelude::*;

use super::conversation_cost::{ConversationPricer, UnpricedCase};
use super::episode::{CaseMeter, JudgesMark, add_retrieval};
use super::overhead;
use crate::measured_run::{CaseVisitor, MeasuredRun, RunFacts, are_uneven};
use crate::result::{CaseFacts, question_digest};
use crate::{METHOD, MeasuredCase};

/// Each thread holds the bodies of a case in memory.
const MAX_THREADS: usize = 4;
/// The results of this many cases are held in memory.
const CASES_AT_ONCE: usize = 1024;

/// A run folder, with the place in its record of every entry.
pub(crate) struct IndexedRun<'a> {
    run: &'a RunReader,
    facts: RunFacts,
    suites: Vec<SuiteIndex>,
    pool: rayon::ThreadPool,
}

/// Where the record has the entries of one suite. Cases are known by their index in the suite.
#[derive(Default)]
struct SuiteIndex {
    cases: Vec<EntryPlace>,
    /// The round of each case.
    rounds: Vec<u32>,
    /// The indices of the cases, in the order in which one lane plays them.
    order: Vec<usize>,
    /// For each purpose and each place in the list of all arms, the newest episode of each case.
    episodes: HashMap<(Purpose, usize), Vec<EntryPlace>>,
    grades: HashMap<(usize, Digest), JudgesMark>,
    judge: Option<JudgeRecord>,
}

impl IndexedRun<'_> {
    pub(crate) fn of(run: &RunReader) -> Result<IndexedRun<'_>> {
        run.refuse_changes()?;
        let (facts, suites) = index_record(run)?;
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        Ok(IndexedRun { run, facts, suites, pool: rayon::ThreadPoolBuilder::new().num_threads(threads).build()? })
    }
}

impl MeasuredRun for IndexedRun<'_> {
    fn facts(&self) -> RunFacts {
        self.facts.clone()
    }

    fn for_each_case(&self, suite: usize, round: Option<u32>, mut visit: CaseVisitor<'_>) -> Result<()> {
        let (index, prices) = (&self.suites[suite], self.run.manifest().prices());
        let mut pricer = ConversationPricer::new(&prices, self.run.manifest().arms.len());
        let mut wanted = index.order.iter().filter(|&&case| round.is_none_or(|round| index.rounds[case] == round));
        while let cases @ [_, ..] = &Vec::from_iter(wanted.by_ref().take(CASES_AT_ONCE))[..] {
            let measured: Vec<_> = self.pool.install(|| {
                cases.par_iter().map(|&&case| index.measure_case(self.run, &prices, suite, case)).collect()
            });
            measured.into_iter().try_for_each(|case| pricer.add(case?, &mut visit))?;
        }
        pricer.flush(&mut visit)
    }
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
                let SuiteIndex { cases, rounds, .. } = indexes.entry(case.suite.clone()).or_default();
                case_indices.insert(name(&case.suite, &case.id), u32::try_from(cases.len())?);
                cases.push(place);
                rounds.push(case.round);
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
                    indexes.entry(grade.suite).or_default().grades.insert(
                        (case as usize, grade.answer),
                        JudgesMark { accepted: grade.accepted, is_sure: grade.is_sure },
                    );
                }
            }
            Entry::Judge(judge) => indexes.entry(judge.suite.clone()).or_default().judge = Some(judge.clone()),
            Entry::Overhead(overhead) => _ = overheads.insert(overhead.arm.clone(), overhead),
            Entry::Finished => {}
        }
        Ok(())
    })?;
    drop(case_indices);
    let mut has_uneven_clusters = Vec::new();
    let in_order = |suite: &pressgauge_record::SuiteInfo| {
        let clusters = by_cluster(clusters.remove(&suite.name).unwrap_or_default());
        has_uneven_clusters.push(are_uneven(&clusters));
        SuiteIndex { order: clusters.concat(), ..indexes.remove(&suite.name).unwrap_or_default() }
    };
    let indexes: Vec<SuiteIndex> = manifest.suites.iter().map(in_order).collect();
    let overheads = manifest.arms.iter().filter_map(|info| overheads.get(&info.arm));
    let overheads =
        overheads.map(|record| Ok((record.arm.clone(), overhead::measure(run, record)?))).collect::<Result<_>>()?;
    let judges = indexes.iter().map(|index| index.judge.clone()).collect();
    Ok((RunFacts { manifest, method: METHOD, record: Some(record), judges, overheads, has_uneven_clusters }, indexes))
}

impl SuiteIndex {
    fn measure_case(&self, run: &RunReader, prices: &PriceList, suite: usize, index: usize) -> Result<UnpricedCase> {
        let judged = |answer: Digest| self.grades.get(&(index, answer)).copied();
        let mut meter = CaseMeter::new(run, prices, self.cases[index], self.judge.as_ref(), &judged)?;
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
        let question = case.key.as_ref().map(|key| question_digest(case.request, key)).transpose()?;
        let facts = CaseFacts {
            id: case.id,
            cluster: case.cluster,
            dialect: case.dialect,
            request: case.request,
            question,
            round: case.round,
        };
        Ok(UnpricedCase { case: MeasuredCase { suite, index, facts, results, repeated, harmless }, sent, arrived })
    }
}
