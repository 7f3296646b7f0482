//! What the stub says.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use anyhow::Result;
use pressgauge_model::{Answer, Freshness, Model};
use pressgauge_wire::{Part, Reply, Request};

use crate::{Delivery, Fetching, Retrieval, Served};

/// The replies to the requests to come.
#[derive(Clone)]
pub struct Script {
    first: VecDeque<Reply>,
    source: Source,
    retrieval: Option<(Retrieval, Fetching)>,
    fetched: HashSet<String>,
    wants_words: bool,
    pub(crate) delivery: Option<Delivery>,
    pub(crate) counts_input: bool,
}

#[derive(Clone)]
pub enum Source {
    Canned(Reply),
    Live(Arc<Model>, Freshness),
}

/// What to do about one request; decided at once, carried out at leisure.
pub(crate) enum Step {
    Say(Reply, Served),
    Ask { model: Arc<Model>, freshness: Freshness, forbidden_tool: Option<String>, wants_words: bool },
}

impl Script {
    pub fn new(source: Source) -> Script {
        Script {
            first: VecDeque::new(),
            source,
            retrieval: None,
            fetched: HashSet::new(),
            wants_words: false,
            delivery: None,
            counts_input: true,
        }
    }

    pub fn saying(reply: Reply) -> Script {
        Script::new(Source::Canned(reply))
    }

    /// Gives these replies, one to a request, before turning to the source.
    pub fn starting_with(self, replies: Vec<Reply>) -> Script {
        Script { first: replies.into(), ..self }
    }

    pub fn fetching(self, retrieval: Retrieval, when: Fetching) -> Script {
        Script { retrieval: Some((retrieval, when)), ..self }
    }

    /// Says that no tool call can be the right answer.
    pub fn wanting_words(self, wants_words: bool) -> Script {
        Script { wants_words, ..self }
    }

    /// Delivers every reply in this way.
    pub fn delivered(self, delivery: Delivery) -> Script {
        Script { delivery: Some(delivery), ..self }
    }

    /// Estimates the input tokens in `usage`, because counting them is most of the stub's work.
    pub fn estimating_usage(self) -> Script {
        Script { counts_input: false, ..self }
    }

    pub(crate) fn next(&mut self, request: &Request) -> Step {
        if let Some(reply) = self.first.pop_front() {
            return Step::Say(reply, Served::Script);
        }
        let calls = self.retrieval.as_ref().map(|(retrieval, when)| retrieval.calls(request, when, &mut self.fetched));
        if let Some(calls) = calls.filter(|calls| !calls.is_empty()) {
            return Step::Say(Reply { calls, ..Reply::default() }, Served::Fetch);
        }
        match &self.source {
            Source::Canned(reply) => Step::Say(reply.clone(), Served::Script),
            Source::Live(model, freshness) => {
                let scripted = self.retrieval.as_ref().filter(|(_, when)| !matches!(when, Fetching::Freely));
                Step::Ask {
                    model: model.clone(),
                    freshness: *freshness,
                    forbidden_tool: scripted.map(|(retrieval, _)| retrieval.tool.clone()),
                    wants_words: self.wants_words,
                }
            }
        }
    }
}

impl Step {
    /// The reply, unless the model gave none.
    pub(crate) async fn perform(self, request: &Request) -> (Option<Reply>, Served) {
        match self {
            Step::Say(reply, served) => (Some(reply), served),
            Step::Ask { model, freshness, forbidden_tool, wants_words } => {
                match ask(&model, request, freshness, forbidden_tool, wants_words).await {
                    Ok(Answer::Reply(reply)) => (Some(reply), Served::Model),
                    Ok(Answer::Overflow) => (None, Served::Overflow),
                    Err(error) => (None, Served::ModelError(format!("{error:#}"))),
                }
            }
        }
    }
}

/// The model reads the injected tool like any other. If it calls it when the script is in charge
/// of fetching, it is asked again without it, so that it answers from what it has.
async fn ask(
    model: &Model,
    request: &Request,
    freshness: Freshness,
    forbidden_tool: Option<String>,
    wants_words: bool,
) -> Result<Answer> {
    let ask = async |request: &Request| match wants_words {
        true => model.ask_for_words(request, freshness).await,
        false => model.ask(request, freshness).await,
    };
    let answer = ask(request).await?;
    match (&answer, forbidden_tool) {
        (Answer::Reply(reply), Some(tool)) if reply.calls.iter().any(|call| call.name == tool) => {
            let (mut without, definition) = (request.clone(), Part::Definition { tool: tool.clone() });
            without.blocks.retain(|block| block.part != definition);
            let mut answer = ask(&without).await?;
            if let Answer::Reply(reply) = &mut answer {
                reply.calls.retain(|call| call.name != tool);
            }
            Ok(answer)
        }
        _ => Ok(answer),
    }
}
