//! One case of a suite.

use anyhow::{Context, Result};
use pressgauge_grade::{AnswerKey, Evidence};
use pressgauge_pricing::RecordedCall;
use pressgauge_protocol::{Dialect, Digest, Reply, Request};
use pressgauge_record::{CaseRecord, Position};
use serde::{Deserialize, Serialize};

use crate::earlier_turn::turn_of_newest_result;
use crate::tasks::conversation_turn::ConversationTurn;
use crate::tasks::fixed_request::FixedRequest;
use crate::{LiveTask, ScriptedStep, Task};

/// One request, with its expected answer if there is one.
///
/// A suite keeps its cases on disk. It leaves out the fields that it holds in memory, and it stores the request apart.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Case {
    #[serde(skip)]
    pub id: String,
    /// Cases that share a payload, or a conversation, share a cluster.
    #[serde(skip)]
    pub cluster: String,
    pub dialect: Dialect,
    /// The body, byte for byte as it is sent.
    #[serde(skip)]
    pub request: String,
    /// Whether no earlier turn may be replayed before it.
    pub skips_lead_in: bool,
    /// Whether the turn before it is a case too.
    #[serde(skip)]
    pub follows: bool,
    /// What was answered when the request was first made.
    pub reply: Option<Reply>,
    /// A case without a key is not put to a model.
    pub key: Option<AnswerKey>,
    pub evidence: Option<Evidence>,
    pub position: Option<Position>,
    /// What is known of the call, if this case is one that an agent really made.
    pub recorded: Option<RecordedCall>,
    /// If the case is a live task, its request is only the first, or holds only the prompt for a user's agent.
    pub live: Option<LiveTask>,
}

impl Case {
    /// Makes a case with no name, no cluster and no key.
    pub fn of(dialect: Dialect, request: String) -> Case {
        Case { dialect, request, ..Case::default() }
    }

    /// Makes a chat case that is a cluster of its own.
    pub(crate) fn new(id: String, request: String, key: AnswerKey) -> Case {
        Case { cluster: id.clone(), id, key: Some(key), ..Case::of(Dialect::Chat, request) }
    }

    /// The task that plays this case, unless a user's agent does.
    pub fn task(&self) -> Box<dyn Task + '_> {
        if let Some(LiveTask::Simulated(task)) = &self.live {
            return Box::new(task.clone());
        }
        let (dialect, request) = (self.dialect, self.request.as_str());
        match self.follows && !self.skips_lead_in {
            true => Box::new(ConversationTurn { dialect, request }),
            false => Box::new(FixedRequest { dialect, request, has_lead_in: !self.skips_lead_in }),
        }
    }

    /// The lead-in that this case has when it is played by itself.
    pub fn lead_in(&self) -> Option<ScriptedStep> {
        if self.skips_lead_in { None } else { turn_of_newest_result(self.dialect, &self.request) }
    }

    /// The case as a run folder records it, with the digest under which its `request` is stored.
    pub fn to_record(&self, suite: &str, request: Digest) -> CaseRecord {
        let Case { dialect, follows, position, skips_lead_in, .. } = *self;
        let (suite, id, cluster) = (suite.to_owned(), self.id.clone(), self.cluster.clone());
        let (key, evidence) = (self.key.clone(), self.evidence.clone());
        CaseRecord {
            suite,
            id,
            cluster,
            dialect,
            request,
            key,
            evidence,
            follows,
            position,
            skips_lead_in,
            index: None,
            round: 0,
            recorded: self.recorded.clone(),
        }
    }

    pub fn read(&self) -> Result<Request> {
        Ok(self.dialect.read_request(self.request.as_bytes())?)
    }

    /// Makes the case ask for this model. An agent that names a model of its own keeps that.
    pub(crate) fn ask_for(&mut self, model: &str) -> Result<()> {
        match &mut self.live {
            Some(LiveTask::Simulated(task)) => task.model = Some(model.to_owned()),
            Some(LiveTask::Command(task)) => _ = task.model.get_or_insert_with(|| model.to_owned()),
            None => {}
        }
        self.request = self.dialect.with_model(&self.request, model)?;
        Ok(())
    }

    pub(crate) fn translate(&mut self, dialect: Option<Dialect>, stream: bool) -> Result<()> {
        if let Some(dialect) = dialect.filter(|&dialect| dialect != self.dialect) {
            let mut request = self.read()?;
            // The marks of one provider would be refused by another.
            request.blocks.iter_mut().for_each(|block| block.cache_mark = None);
            self.request = dialect.write_request(&request).with_context(|| format!("cannot send it as {dialect}"))?;
            self.dialect = dialect;
        }
        if stream {
            self.request = self.dialect.with_streaming(&self.request)?;
        }
        Ok(())
    }
}
