//! The run folder as the runner sees it: what is done already, and a place to put what is new.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Result;
use pressgauge_fetch::Progress;
use pressgauge_run::{Arm, CaseRecord, Entry, ExchangeRecord, Manifest, Outcome, Purpose, Response, RunWriter, Turn};
use pressgauge_suites::Suite;

use crate::passage::Passage;

/// Names a trial: its suite, case, arm and purpose.
type TrialKey = (String, String, Option<Arm>, Purpose);

pub(crate) struct Journal {
    pub(crate) writer: RunWriter,
    cases: HashSet<(String, String)>,
    trials: HashMap<TrialKey, Done>,
    benched: HashSet<Arm>,
    is_finished: bool,
}

/// What later work needs to know of a trial.
#[derive(Clone, Copy)]
pub(crate) struct Done {
    pub(crate) overflowed: bool,
    pub(crate) has_answer: bool,
    pub(crate) can_fetch: bool,
}

impl Journal {
    pub(crate) fn open(folder: &Path, manifest: &Manifest, progress: &dyn Progress) -> Result<Journal> {
        let writer = RunWriter::open(folder, manifest)?;
        let earlier = pressgauge_run::RunReader::open(folder)?;
        let mut journal = Journal {
            writer,
            cases: HashSet::new(),
            trials: HashMap::new(),
            benched: HashSet::new(),
            is_finished: false,
        };
        earlier.for_each_entry(|entry| {
            journal.remember(&entry);
            Ok(())
        })?;
        progress.note(&match journal.trials.len() {
            _ if journal.is_finished => {
                format!("{} holds this run, finished. To measure again, name another folder.", folder.display())
            }
            0 => format!("Recording in {}. If interrupted, name it with --out to resume.", folder.display()),
            done => format!("Resuming {} after {done} recorded trials.", folder.display()),
        });
        Ok(journal)
    }

    pub(crate) fn add_cases(&mut self, suites: &[Suite]) -> Result<()> {
        for (suite, case) in suites.iter().flat_map(|suite| suite.cases.iter().map(move |case| (suite, case))) {
            if !self.cases.contains(&(suite.name.clone(), case.id.clone())) {
                let request = self.writer.store(case.request.read()?.as_bytes())?;
                self.add(&Entry::Case(CaseRecord {
                    suite: suite.name.clone(),
                    id: case.id.clone(),
                    cluster: case.cluster.clone(),
                    dialect: case.dialect,
                    request,
                    key: case.key.clone(),
                    evidence: case.evidence.clone(),
                    follows: case.follows,
                    position: case.position,
                }))?;
            }
        }
        Ok(())
    }

    pub(crate) fn add(&mut self, entry: &Entry) -> Result<()> {
        self.writer.append(entry)?;
        self.remember(entry);
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        if self.is_finished { Ok(()) } else { self.add(&Entry::Finished) }
    }

    /// A trial that ended in a model error is not done.
    pub(crate) fn done(&self, suite: &str, case: &str, arm: Option<&Arm>, purpose: Purpose) -> Option<Done> {
        self.trials.get(&(suite.to_owned(), case.to_owned(), arm.cloned(), purpose)).copied()
    }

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
                body: self.writer.store(&exchange.body)?,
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

    fn remember(&mut self, entry: &Entry) {
        self.is_finished = matches!(entry, Entry::Finished);
        match entry {
            Entry::Case(case) => drop(self.cases.insert((case.suite.clone(), case.id.clone()))),
            Entry::Bench(bench) => drop(self.benched.insert(bench.arm.clone())),
            Entry::Trial(trial) if !matches!(trial.outcome, Outcome::ModelError(_)) => {
                let done = Done {
                    overflowed: trial.outcome == Outcome::ContextOverflow,
                    has_answer: trial.answer().is_some(),
                    can_fetch: trial.markers > 0 && trial.can_fetch,
                };
                self.trials.insert((trial.suite.clone(), trial.case.clone(), trial.arm.clone(), trial.purpose), done);
            }
            _ => {}
        }
    }
}
