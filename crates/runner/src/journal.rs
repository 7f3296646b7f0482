//! The run folder as the runner sees it: what is done already, and a place to put what is new.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Result;
use pressgauge_run::{
    Arm, CaseRecord, Entry, ExchangeRecord, Manifest, Outcome, Purpose, Response, RunWriter, Trial, Turn,
};
use pressgauge_wire::without_added_credentials;

use crate::jobs::Job;
use crate::passage::Passage;

pub(crate) struct Journal {
    pub(crate) writer: RunWriter,
    trials: Trials,
    benched: HashSet<Arm>,
    is_finished: bool,
}

/// By arm and purpose, then by the number of the job. `None` is a model error.
#[derive(Default)]
struct Trials(HashMap<(Option<Arm>, Purpose), HashMap<usize, Option<Done>>>);

/// What later work needs to know of a trial.
#[derive(Clone, Copy)]
pub(crate) struct Done {
    pub(crate) overflowed: bool,
    pub(crate) has_answer: bool,
    pub(crate) can_fetch: bool,
}

impl Journal {
    /// Also records each case that is not there yet.
    pub(crate) fn open(folder: &Path, manifest: &Manifest, jobs: &[Job<'_>]) -> Result<Journal> {
        let writer = RunWriter::open(folder, manifest)?;
        let numbers: HashMap<(&str, &str), usize> =
            jobs.iter().map(|job| ((job.suite.name.as_str(), job.case.id.as_str()), job.number)).collect();
        let (mut trials, mut benched, mut is_finished) = (Trials::default(), HashSet::new(), false);
        let mut is_recorded = vec![false; jobs.len()];
        writer.reader().for_each_entry(|entry| {
            is_finished = entry == Entry::Finished;
            let number = |suite: &str, case: &str| numbers.get(&(suite, case)).copied();
            match &entry {
                Entry::Case(case) => number(&case.suite, &case.id).into_iter().for_each(|job| is_recorded[job] = true),
                _ if !writer.reader().has_bodies_of(&entry) => {}
                Entry::Bench(bench) => drop(benched.insert(bench.arm.clone())),
                Entry::Trial(trial) => {
                    number(&trial.suite, &trial.case).into_iter().for_each(|job| trials.add(job, trial))
                }
                _ => {}
            }
            Ok(())
        })?;
        let mut journal = Journal { writer, trials, benched, is_finished };
        let mut in_order: Vec<&Job<'_>> = jobs.iter().collect();
        in_order.sort_by_key(|job| job.place);
        for job in in_order {
            let request = journal.writer.store(job.case.request.read()?.as_bytes())?;
            if !is_recorded[job.number] {
                let mut case = CaseRecord::of(&job.suite.name, job.case, request);
                case.index = manifest.shard.map(|_| job.place.1);
                journal.add(&Entry::Case(case))?;
            }
        }
        Ok(journal)
    }

    pub(crate) fn greeting(&self) -> String {
        let folder = self.writer.reader().folder().display();
        match self.trials.0.values().map(HashMap::len).sum() {
            _ if self.is_finished && self.trials.0.values().flat_map(HashMap::values).all(Option::is_some) => {
                format!("{folder} holds this run, finished. To measure again, name another folder.")
            }
            0_usize => format!("Recording in {folder}. If interrupted, name it with --out to resume."),
            done => format!("Resuming {folder} after {done} recorded trials."),
        }
    }

    pub(crate) fn add(&mut self, entry: &Entry) -> Result<()> {
        self.writer.append(entry)?;
        self.is_finished = *entry == Entry::Finished;
        Ok(())
    }

    pub(crate) fn add_trial(&mut self, job: &Job<'_>, trial: Trial) -> Result<()> {
        self.trials.add(job.number, &trial);
        self.add(&Entry::Trial(Box::new(trial)))
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        if self.is_finished { Ok(()) } else { self.add(&Entry::Finished) }
    }

    /// A trial that ended in a model error is not done.
    pub(crate) fn done(&self, job: &Job<'_>, arm: Option<&Arm>, purpose: Purpose) -> Option<Done> {
        self.trials.0.get(&(arm.cloned(), purpose))?.get(&job.number).copied().flatten()
    }

    pub(crate) fn was_tried(&self, job: &Job<'_>, arm: Option<&Arm>, purpose: Purpose) -> bool {
        self.trials.0.get(&(arm.cloned(), purpose)).is_some_and(|trials| trials.contains_key(&job.number))
    }

    /// Whether it was when the journal was opened.
    pub(crate) fn is_benched(&self, arm: &Arm) -> bool {
        self.benched.contains(arm)
    }

    /// Stores a passage's bodies.
    pub(crate) fn store(&mut self, passage: Passage) -> Result<Turn> {
        let mut exchanges = Vec::new();
        for exchange in passage.exchanges {
            exchanges.push(ExchangeRecord {
                target: exchange.target,
                dialect: exchange.dialect.unwrap_or_default(),
                headers: exchange.headers,
                // A proxy may add remote tools of its own, with their keys.
                body: self.writer.store(&without_added_credentials(&exchange.body))?,
                status: exchange.status,
                reply: self.writer.store(&exchange.reply)?,
                served: exchange.served,
            });
        }
        let response = match passage.received {
            Ok(received) => Some(Response {
                status: received.status,
                headers: received.headers,
                body: self.writer.store(&received.body)?,
            }),
            Err(_) => None,
        };
        Ok(Turn { sent: self.writer.store(passage.sent.as_bytes())?, exchanges, response })
    }
}

impl Trials {
    fn add(&mut self, job: usize, trial: &Trial) {
        let done = (!matches!(trial.outcome, Outcome::ModelError(_))).then(|| Done {
            overflowed: trial.outcome == Outcome::ContextOverflow,
            has_answer: trial.answer().is_some(),
            can_fetch: trial.markers > 0 && trial.can_fetch,
        });
        self.0.entry((trial.arm.clone(), trial.purpose)).or_default().insert(job, done);
    }
}
