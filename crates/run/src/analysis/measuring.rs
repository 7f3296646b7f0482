//! Measures a record's trials in the order of one undisturbed lane, whatever order they were written in.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, anyhow, bail};
use pressgauge_suites::by_cluster;
use pressgauge_wire::Digest;

use super::pairs::Measure;
use super::{CaseFacts, CaseResult, Measurements, SuiteLog, overhead, trial};
use crate::folder::Place;
use crate::{Arm, CaseRecord, Entry, FORMAT, METHOD, Purpose, RunReader, Trial};

/// Each holds the bodies of a trial in memory.
const MAX_THREADS: usize = 4;

/// Where the record has what of one suite.
#[derive(Default)]
struct Index {
    log: SuiteLog,
    positions: HashMap<String, usize>,
    cases: Vec<Place>,
    /// For each arm and purpose, the newest trial of each case.
    trials: HashMap<(Option<Arm>, Purpose), BTreeMap<usize, Place>>,
    grades: HashMap<(usize, Digest), bool>,
}

impl Measurements {
    pub fn of(run: &RunReader) -> Result<Measurements> {
        run.refuse_changes()?;
        let (mut indexes, mut benches) = (HashMap::<String, Index>::new(), HashMap::new());
        let record = run.for_each_placed_entry(|entry, place| {
            match entry {
                Entry::Case(case) => indexes.entry(case.suite.clone()).or_default().add_case(case, place),
                Entry::Trial(trial) => indexes.entry(trial.suite.clone()).or_default().add_trial(*trial, place)?,
                Entry::Bench(bench) => drop(benches.insert(bench.arm.clone(), bench)),
                Entry::Judge(judge) => indexes.entry(judge.suite.clone()).or_default().log.judge = Some(judge.clone()),
                Entry::Grade(grade) => {
                    let index = indexes.entry(grade.suite).or_default();
                    index
                        .grades
                        .extend(index.positions.get(&grade.case).map(|&at| ((at, grade.answer), grade.accepted)));
                }
                Entry::Finished => {}
            }
            Ok(())
        })?;
        let manifest = run.manifest().clone();
        let suites = manifest.suites.iter().map(|suite| indexes.remove(&suite.name).unwrap_or_default().measure(run));
        let benched = manifest.arms.iter().filter_map(|info| benches.get(&info.arm));
        let benched = benched.map(|bench| Ok((bench.arm.clone(), overhead::measure(run, bench)?)));
        let (suites, benches) = (suites.collect::<Result<_>>()?, benched.collect::<Result<_>>()?);
        let mut measurements =
            Measurements { format: FORMAT, method: METHOD, manifest, record: Some(record), suites, benches };
        measurements.name_results().map(|()| measurements)
    }
}

impl Index {
    fn add_case(&mut self, case: CaseRecord, place: Place) {
        let asked = |key| Digest::of_all([case.request.as_ref(), &serde_json::to_vec(key).unwrap_or_default()]);
        let question = case.key.as_ref().map(asked);
        let CaseRecord { id, cluster, dialect, request, .. } = case;
        self.positions.insert(id.clone(), self.cases.len());
        self.cases.push(place);
        self.log.cases.push(CaseFacts { id, cluster, dialect, request, question });
    }

    fn add_trial(&mut self, trial: Trial, place: Place) -> Result<()> {
        let missing = || format!("the record has a trial of the case {}, but not the case; restore it", trial.case);
        let &position = self.positions.get(&trial.case).with_context(missing)?;
        self.trials.entry((trial.arm, trial.purpose)).or_default().insert(position, place);
        Ok(())
    }

    fn measure(mut self, run: &RunReader) -> Result<SuiteLog> {
        let order = by_cluster(self.log.cases.iter().map(|case| case.cluster.as_str())).concat();
        let arms: Vec<Option<&Arm>> = run.manifest().all_arms().collect();
        let measured = in_parallel(&arms, |&arm| {
            let mut results: Vec<Option<CaseResult>> = vec![None; self.cases.len()];
            self.for_each_result(run, &order, arm, Purpose::Measure, |position, result| {
                results[position] = Some(result)
            })?;
            self.for_each_result(run, &order, arm, Purpose::Retrieve, |position, fetched| {
                results[position].iter_mut().for_each(|result| result.add_retrieval(&fetched))
            })?;
            Ok((arm.cloned(), results))
        })?;
        let on_baseline = |purpose: Purpose| {
            let mut results = BTreeMap::new();
            self.for_each_result(run, &order, None, purpose, |position, result| {
                drop(results.insert(position, result))
            })?;
            anyhow::Ok(results)
        };
        let (repeated, harmless) = (on_baseline(Purpose::Noise)?, on_baseline(Purpose::Harmless)?);
        (self.log.measured, self.log.repeated, self.log.harmless) = (measured, repeated, harmless);
        self.add_grades();
        Ok(self.log)
    }

    fn for_each_result(
        &self,
        run: &RunReader,
        order: &[usize],
        arm: Option<&Arm>,
        purpose: Purpose,
        mut visit: impl FnMut(usize, CaseResult),
    ) -> Result<()> {
        let Some(trials) = self.trials.get(&(arm.cloned(), purpose)) else { return Ok(()) };
        // The prompt before, which the next request of some traffic finds cached.
        let mut cached = None;
        for (&position, &place) in order.iter().filter_map(|position| trials.get_key_value(position)) {
            let places = [self.cases[position], place];
            let (case, trial) = read(run, places)?;
            visit(position, CaseResult { index: position, places, ..trial::measure(run, &case, &trial, &mut cached)? });
        }
        Ok(())
    }

    /// Adds to each result what was learnt after its trial: its grade, and whether it agrees with the baseline.
    fn add_grades(&mut self) {
        let [decides, compares] =
            [Measure::Accuracy, Measure::Agreement].map(|measure| self.log.trusted_judge(measure).is_some());
        let answered = |position: usize| self.log.baseline(position).filter(|baseline| baseline.no_answer.is_none());
        let gists: Vec<_> = (0..self.cases.len()).map(|position| answered(position)?.gist).collect();
        for result in self.log.all_results() {
            result.judged = result.answer.and_then(|answer| self.grades.get(&(result.index, answer)).copied());
            if decides && result.is_free_text {
                (result.correct, result.is_grade_certain) = (result.judged, true);
            }
            // A reply that is no answer cannot be the baseline's answer.
            let agrees = |(own, baseline)| {
                result.no_answer.is_none() && (own == baseline || (compares && result.judged == Some(true)))
            };
            result.agrees = result.gist.zip(gists[result.index]).map(agrees);
        }
    }
}

impl CaseResult {
    /// The entries that it was measured from, in the run that it was measured in.
    pub fn recorded(&self, run: &RunReader) -> Result<(CaseRecord, Box<Trial>)> {
        read(run, self.places)
    }
}

fn read(run: &RunReader, [case, trial]: [Place; 2]) -> Result<(CaseRecord, Box<Trial>)> {
    match (run.entry_at(case)?, run.entry_at(trial)?) {
        (Entry::Case(case), Entry::Trial(trial)) => Ok((case, trial)),
        _ => bail!("the record changed while it was read; try again"),
    }
}

/// The results are in the order of the items.
fn in_parallel<I: Sync, T: Send>(items: &[I], work: impl Fn(&I) -> Result<T> + Sync) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let take_turns = || -> Vec<(usize, Result<T>)> {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        indices.map_while(|index| Some((index, work(items.get(index)?)))).collect()
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let mut done = std::thread::scope(|scope| {
        let helpers: Vec<_> = (1..threads).map(|_| scope.spawn(take_turns)).collect();
        let mut done = take_turns();
        for helper in helpers {
            done.extend(helper.join().map_err(|_| anyhow!("a thread failed while measuring the record"))?);
        }
        anyhow::Ok(done)
    })?;
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}
