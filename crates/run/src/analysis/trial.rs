//! Measures one trial from its recorded bytes.

use anyhow::{Context, Result};
use pressgauge_stub::Served;
use pressgauge_suites::{Key, Score, records_left_out};
use pressgauge_wire::{Digest, Layer, Reply, Request, Tokenizer, compare};

use super::traffic::{self, Arrival};
use crate::{Arm, CaseRecord, Incident, Outcome, RunReader, Source, Tokens, Trial};

/// One case on one arm.
#[derive(Debug, Clone)]
pub struct CaseResult {
    pub suite: String,
    pub case: String,
    pub cluster: String,
    /// `None` is the baseline.
    pub arm: Option<Arm>,
    pub outcome: Outcome,
    /// `None` if nothing reached the stub.
    pub layer: Option<Layer>,
    pub exchanges: u64,
    pub tokens: Tokens,
    pub claimed_saved: Option<i64>,
    pub fate: Option<Fate>,
    /// `None` if no model answered.
    pub output_tokens: Option<u64>,
    /// By code.
    pub score: Option<Score>,
    /// By the judge, calibrated or not.
    pub judged: Option<bool>,
    /// By whichever of the two decides.
    pub correct: Option<bool>,
    pub(super) answer: Option<Digest>,
    pub(super) is_free_text: bool,
    pub(super) parameter_changes: Vec<String>,
    pub(super) sources: Vec<Source>,
    pub(super) records_left_out: Option<bool>,
    pub(super) input_cost: f64,
    /// The further input tokens that fetching every marker takes.
    pub(super) fetch_tokens: Option<u64>,
    pub(super) habits: Habits,
    pub(super) incidents: Vec<Incident>,
}

/// What became of a case's answer on the way to the model.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Visible,
    /// It was fetched, and was then visible.
    Retrievable,
    Lost,
    /// Computed over many records, and all of them arrived.
    ComputedWhole,
    ComputedRetrievable,
    ComputedPartial,
}

/// What a proxy did to one case, apart from compressing it.
#[derive(Debug, Clone, Default)]
pub(super) struct Habits {
    pub(super) fetched: bool,
    pub(super) called_again_unasked: bool,
    pub(super) other_model: Option<String>,
    pub(super) changed_temperature: bool,
    pub(super) changed_reply: bool,
    pub(super) skipped_lead_in: bool,
    pub(super) marker_without_tool: bool,
    pub(super) keeps_settings: bool,
    pub(super) request: Option<Digest>,
}

/// What a trial that fetched every marker showed.
#[derive(Debug, Clone, Copy)]
pub(super) struct Retrieved {
    found_answer: bool,
    tokens: Option<u64>,
}

pub(super) fn measure(run: &RunReader, case: &CaseRecord, trial: &Trial) -> Result<CaseResult> {
    let settings = &run.manifest().settings;
    let tokenizer = settings.tokenizer;
    let body = run.body(case.request)?;
    let sent = case
        .dialect
        .read_request(&body)
        .with_context(|| format!("the request of the case {} cannot be read", case.id))?;
    let arrivals = traffic::arrivals(run, trial.exchanges())?;
    let lead_in = traffic::arrivals(run, trial.lead_in.iter().flat_map(|turn| &turn.exchanges))?;
    let comparisons: Vec<_> =
        arrivals.iter().map(|arrival| compare((&body, &sent), (&arrival.body, &arrival.request))).collect();
    // A fetch only adds to the exchange before it, so any other exchange may be where the harm is.
    let after_fetch = |index: usize| index > 0 && arrivals[index - 1].record.served == Served::Fetch;
    let layer = comparisons
        .iter()
        .enumerate()
        .filter(|&(index, _)| !after_fetch(index))
        .map(|(_, comparison)| comparison.layer)
        .max();

    let failed = matches!(trial.outcome, Outcome::ProxyError(_) | Outcome::NeverReachedStub);
    let first = arrivals.first().filter(|_| !failed).map(|arrival| &arrival.request);
    let changed = first.filter(|_| layer >= Some(Layer::ContentAdded));
    let reply = trial
        .turns
        .last()
        .and_then(|turn| turn.response.as_ref())
        .map(|response| run.body(response.body))
        .transpose()?;
    let reply = reply.and_then(|body| case.dialect.read_reply(&body).ok());
    let answer = reply.as_ref().filter(|_| trial.answer().is_some());
    let replies = stub_replies(run, &arrivals)?;
    let score = answer.zip(case.key.as_ref()).map(|(answer, key)| key.score(&answer.text));
    let tokens = count_tokens(tokenizer, &sent, &arrivals, failed, changed);
    let habits = Habits {
        changed_reply: reply.as_ref().zip(replies.last()).is_some_and(|(got, said)| got.text != said.text),
        request: Some(case.request),
        ..habits(&sent, &arrivals, trial)
    };
    let output_tokens = replies.iter().flat_map(Reply::blocks).map(|block| tokenizer.count_block(&block));

    Ok(CaseResult {
        suite: case.suite.clone(),
        case: case.id.clone(),
        cluster: case.cluster.clone(),
        arm: trial.arm.clone(),
        outcome: trial.outcome.clone(),
        layer,
        exchanges: trial.exchanges().count() as u64,
        tokens,
        claimed_saved: claim(run, trial),
        fate: fate(case, &sent, &arrivals, failed),
        output_tokens: answer.map(|_| output_tokens.sum()),
        correct: score.as_ref().map(|score| score.correct),
        score,
        judged: None,
        answer: answer.map(|answer| Digest::of(&answer.text)),
        is_free_text: matches!(case.key, Some(Key::References(_))),
        parameter_changes: comparisons
            .first()
            .iter()
            .flat_map(|first| &first.parameters)
            .map(ToString::to_string)
            .collect(),
        sources: changed.map(|arrived| traffic::sources(tokenizer, &sent, arrived)).unwrap_or_default(),
        records_left_out: changed.and_then(|arrived| records_left_out(&sent, arrived)),
        input_cost: traffic::input_cost(settings, lead_in.iter().chain(&arrivals).map(|arrival| &arrival.request)),
        fetch_tokens: habits.fetched.then(|| tokens.net - tokens.after),
        habits,
        incidents: trial.incidents.clone(),
    })
}

fn count_tokens(
    tokenizer: Tokenizer,
    sent: &Request,
    arrivals: &[Arrival<'_>],
    failed: bool,
    changed: Option<&Request>,
) -> Tokens {
    let before = tokenizer.count_request(sent);
    let counts: Vec<u64> = arrivals.iter().map(|arrival| tokenizer.count_request(&arrival.request)).collect();
    let floor = if failed || counts.is_empty() { before } else { 0 };
    Tokens {
        before,
        after: counts.first().copied().unwrap_or(0).max(floor),
        net: counts.iter().sum::<u64>().max(floor),
        minified: traffic::minified_tokens(tokenizer, sent),
        whitespace_saved: changed.map_or(0, |arrived| traffic::whitespace_saved(tokenizer, sent, arrived)),
    }
}

fn stub_replies(run: &RunReader, arrivals: &[Arrival<'_>]) -> Result<Vec<Reply>> {
    let mut replies = Vec::new();
    for Arrival { record, .. } in arrivals {
        replies.extend(record.dialect.read_reply(&run.body(record.reply)?));
    }
    Ok(replies)
}

fn claim(run: &RunReader, trial: &Trial) -> Option<i64> {
    let arm = run.manifest().arms.iter().find(|info| Some(&info.arm) == trial.arm.as_ref())?;
    let claimed = trial.turns.first()?.response.as_ref()?.headers.get(arm.claimed_saved_header.as_ref()?)?;
    // No body holds this many tokens, and the sum over a run must not overflow.
    const LARGEST: f64 = 1e12;
    claimed
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|claimed| claimed.is_finite())
        .map(|claimed| claimed.clamp(-LARGEST, LARGEST).round() as i64)
}

fn fate(case: &CaseRecord, sent: &Request, arrivals: &[Arrival<'_>], failed: bool) -> Option<Fate> {
    let evidence = case.evidence.as_ref()?;
    let sought = evidence.in_request(sent);
    // What cannot be found in the original says nothing about the proxy.
    if !sought.is_in(sent) {
        return None;
    }
    let found_at = arrivals
        .iter()
        .filter(|_| !failed)
        .position(|arrival| arrival.request.blocks == sent.blocks || sought.is_in(&arrival.request));
    Some(match (found_at, evidence.is_computed()) {
        (Some(0), false) => Fate::Visible,
        (Some(_), false) => Fate::Retrievable,
        (None, false) => Fate::Lost,
        (Some(0), true) => Fate::ComputedWhole,
        (Some(_), true) => Fate::ComputedRetrievable,
        (None, true) => Fate::ComputedPartial,
    })
}

fn habits(sent: &Request, arrivals: &[Arrival<'_>], trial: &Trial) -> Habits {
    let asked = &sent.settings;
    let settings = || arrivals.iter().map(|arrival| &arrival.request.settings);
    // After a reply that calls a tool, the next exchange is the model's doing.
    let answers_a_call =
        |pair: &[Arrival<'_>]| pair[1].request.tool_results().count() > pair[0].request.tool_results().count();
    Habits {
        fetched: arrivals.windows(2).any(answers_a_call),
        called_again_unasked: !arrivals.windows(2).all(answers_a_call),
        other_model: settings().find(|settings| settings.model != asked.model).map(|settings| settings.model.clone()),
        changed_temperature: settings().any(|settings| settings.temperature != asked.temperature),
        skipped_lead_in: trial.lead_in.as_ref().is_some_and(|turn| {
            turn.exchanges.is_empty() && turn.response.as_ref().is_some_and(|response| response.status < 300)
        }),
        marker_without_tool: trial.markers > 0 && !trial.can_fetch,
        keeps_settings: settings()
            .all(|settings| (settings.max_tokens, &settings.stop) == (asked.max_tokens, &asked.stop)),
        ..Habits::default()
    }
}

impl CaseResult {
    pub fn is_exercised(&self) -> bool {
        self.layer == Some(Layer::ContentChanged)
    }

    pub(super) fn retrieved(&self) -> Retrieved {
        Retrieved {
            found_answer: !matches!(self.fate, Some(Fate::Lost | Fate::ComputedPartial)),
            tokens: self.fetch_tokens,
        }
    }

    pub(super) fn add_retrieval(&mut self, retrieved: Retrieved) {
        self.fetch_tokens = retrieved.tokens.or(self.fetch_tokens);
        self.fate = match self.fate {
            Some(Fate::Lost) if retrieved.found_answer => Some(Fate::Retrievable),
            Some(Fate::ComputedPartial) if retrieved.found_answer => Some(Fate::ComputedRetrievable),
            fate => fate,
        };
    }
}

impl Fate {
    pub fn name(self) -> &'static str {
        match self {
            Fate::Visible => "visible",
            Fate::Retrievable => "retrievable",
            Fate::Lost => "lost",
            Fate::ComputedWhole => "computed-whole",
            Fate::ComputedRetrievable => "computed-retrievable",
            Fate::ComputedPartial => "computed-partial",
        }
    }
}
