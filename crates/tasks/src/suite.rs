//! A suite, which keeps its cases on disk so that it may be larger than the memory.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use pressgauge_grade::JudgeTask;
use pressgauge_protocol::{Dialect, Digest, Reply};
use pressgauge_record::{BodyStore, DataFile, Order, SuiteInfo};
use pressgauge_support::Encoding;

use crate::Case;

/// The name of the format of a file with an agent and its tasks.
pub(crate) const TASKS_FILE: &str = "tasks for an agent";

pub struct Suite {
    pub name: String,
    pub cases: Vec<StoredCase>,
    /// The order in which its cases were built, if it can be built in either.
    pub order: Option<Order>,
    /// The public files that it was made from.
    pub data: Vec<DataFile>,
    /// What a reader of its results must know.
    pub caveat: Option<String>,
    /// The formats that its files were taken for.
    pub formats: Vec<&'static str>,
    /// The models that its traffic was sent to.
    pub models: BTreeSet<String>,
    /// Whether all that an answer needs is in the question, so that a model can do without the examples before it.
    pub needs_only_its_questions: bool,
    /// If this is set, every case asks for this model, whichever it was written for.
    pub asked_model: Option<String>,
    store: BodyStore,
}

/// What a suite holds of a case in memory, which is enough to plan a run. [`Suite::load`] gives the rest.
#[derive(Debug)]
pub struct StoredCase {
    pub id: Box<str>,
    pub cluster: Box<str>,
    pub dialect: Dialect,
    pub request_bytes: u32,
    /// How the case is graded, if it is put to a model.
    pub grading: Option<Grading>,
    pub(crate) follows: bool,
    /// The digest under which the store has the other fields.
    details: Digest,
}

/// What a run must know of a case's grader in advance.
#[derive(Debug, Clone, Copy)]
pub struct Grading {
    pub compares_with_baseline: bool,
    pub accepts_calls: bool,
    pub is_live: bool,
    pub judge_task: Option<JudgeTask>,
}

/// Says how a suite's cases are made.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    pub seed: u64,
    /// Only so many cases from the start of the suite are kept.
    pub limit: Option<usize>,
    /// Of those, a seeded choice of this many is kept from each cluster.
    pub per_cluster: Option<usize>,
    pub order: Order,
    /// The dialect into which all cases are translated. Without one, each stays as it was written.
    pub dialect: Option<Dialect>,
    pub stream: bool,
    /// The encoding of a user's files, where they have no byte-order mark.
    pub encoding: Encoding,
}

impl Suite {
    pub(crate) fn new(store: BodyStore) -> Suite {
        Suite {
            name: String::new(),
            cases: Vec::new(),
            order: None,
            data: Vec::new(),
            caveat: None,
            formats: Vec::new(),
            models: BTreeSet::new(),
            needs_only_its_questions: false,
            asked_model: None,
            store,
        }
    }

    pub fn load(&self, stored: &StoredCase) -> Result<Case> {
        let (request, case) = self.details_of(stored)?;
        let request = String::from_utf8(self.read(request)?)?;
        let (id, cluster) = (stored.id.to_string(), stored.cluster.to_string());
        let mut case = Case { id, cluster, follows: stored.follows, request, ..case };
        self.asked_model.iter().try_for_each(|model| case.ask_for(model))?;
        Ok(case)
    }

    /// Whether its cases are live tasks. Either all are, or none is.
    pub fn is_live(&self) -> bool {
        self.cases.first().and_then(|case| case.grading).is_some_and(|grading| grading.is_live)
    }

    /// Whether its cases are played by a user's own agent.
    pub fn runs_commands(&self) -> bool {
        self.formats.contains(&TASKS_FILE)
    }

    /// Describes the suite for the manifest of a run.
    pub fn describe(&self) -> Result<SuiteInfo> {
        let digest = |stored: &StoredCase| {
            let case = self.load(stored)?;
            Ok(case.to_record(&self.name, stored.details).digest(case.request.as_bytes()))
        };
        Ok(SuiteInfo {
            name: self.name.clone(),
            cases: self.cases.len(),
            digest: Digest::of_all(self.cases.iter().map(digest).collect::<Result<Vec<_>>>()?),
            order: self.order,
            data: self.data.clone(),
            caveat: self.caveat.clone(),
            rounds: 0,
            is_live: self.is_live(),
        })
    }

    /// Adds a case, whose request is replaced by `body`.
    pub(crate) fn push(&mut self, case: &Case, body: &[u8]) -> Result<()> {
        let request = self.write(body)?;
        let details = self.write(&serde_json::to_vec(&(request, case))?)?;
        self.cases.push(StoredCase {
            id: case.id.as_str().into(),
            cluster: case.cluster.as_str().into(),
            dialect: case.dialect,
            request_bytes: body.len().try_into()?,
            grading: case.key.as_ref().map(|key| Grading {
                compares_with_baseline: key.compares_with_baseline(),
                accepts_calls: key.accepts_calls(),
                is_live: key.is_live(),
                judge_task: key.judge_task(),
            }),
            follows: case.follows,
            details,
        });
        Ok(())
    }

    /// Gives a case the reply that a later turn repeats, unless its reply is known already.
    pub(crate) fn add_missing_reply(&mut self, index: usize, reply: Reply) -> Result<()> {
        let (request, mut case) = self.details_of(&self.cases[index])?;
        case.reply.get_or_insert(reply);
        self.cases[index].details = self.write(&serde_json::to_vec(&(request, case))?)?;
        Ok(())
    }

    fn details_of(&self, stored: &StoredCase) -> Result<(Digest, Case)> {
        Ok(serde_json::from_slice(&self.read(stored.details)?)?)
    }

    fn read(&self, digest: Digest) -> Result<Vec<u8>> {
        self.store.read(digest).context("cannot read a request back from the cache folder")
    }

    fn write(&mut self, bytes: &[u8]) -> Result<Digest> {
        self.store
            .store(bytes)
            .context("cannot keep a request in the cache folder; make room there, or set PRESSGAUGE_CACHE")
    }
}
