//! Measures one trial from its recorded bytes.

use std::sync::Arc;

use anyhow::{Context, Result};
use pressgauge_suites::{Key, Mark, NoAnswer, Position, Score, gist, records_left_out};
use pressgauge_wire::{Digest, Layer, Part, Reply, Request, Tokenizer, compare};
use serde::{Deserialize, Serialize};

use super::traffic::{self, Arrival};
use super::{Inspection, Pair};
use crate::folder::Place;
use crate::{Arm, CaseRecord, Facts, Incident, Outcome, RunReader, Source, Tokens, Trial};

/// One case on one arm. Serialised, it is a part of a published run.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CaseResult {
    #[serde(skip)]
    pub suite: Arc<str>,
    #[serde(skip)]
    pub case: Arc<str>,
    #[serde(skip)]
    pub cluster: Arc<str>,
    /// `None` is the baseline.
    #[serde(skip)]
    pub arm: Option<Arc<Arm>>,
    /// The case's place in its suite.
    #[serde(skip)]
    pub index: usize,
    /// Beside the baseline, as its row counts it.
    #[serde(skip)]
    pub pair: Option<Pair>,
    /// Of the case and of the trial.
    #[serde(skip)]
    pub(super) places: [Place; 2],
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
    /// Whether that grade is sure enough to rest a pass on.
    #[serde(default)]
    pub is_grade_certain: bool,
    /// Set if the reply was cut off, empty or refused before it gave an answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub no_answer: Option<NoAnswer>,
    /// For a case with no answer key: whether its answer is the baseline's.
    pub agrees: Option<bool>,
    pub facts: Option<Facts>,
    pub position: Option<Position>,
    /// Set where there is an answer and no key.
    pub(super) gist: Option<Digest>,
    pub(super) lacks_key: bool,
    pub(super) answer: Option<Digest>,
    #[serde(skip)]
    pub(super) is_free_text: bool,
    pub(super) parameter_changes: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) unshown_changes: Vec<String>,
    pub(super) sources: Vec<Source>,
    pub(super) records_left_out: Option<bool>,
    pub(super) input_cost: f64,
    /// The further input tokens that fetching every marker takes.
    pub(super) fetch_tokens: Option<u64>,
    pub(super) habits: Habits,
    pub(super) incidents: Vec<Incident>,
}

/// What became of a case's answer on the way to the model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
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
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Habits {
    pub(super) added_attachment: bool,
    pub(super) called_again_unasked: bool,
    pub(super) other_model: Option<String>,
    pub(super) changed_temperature: bool,
    pub(super) changed_reply: bool,
    pub(super) skipped_lead_in: bool,
    pub(super) marker_without_tool: bool,
    pub(super) keeps_settings: bool,
}

/// `cached` is the prompt that the provider saw last on this arm, and is replaced. The result has no names yet.
pub(super) fn measure(
    run: &RunReader,
    case: &CaseRecord,
    trial: &Trial,
    cached: &mut Option<Request>,
) -> Result<CaseResult> {
    let settings = &run.manifest().settings;
    let tokenizer = settings.tokenizer;
    let body = run.body(case.request)?;
    let sent = case
        .dialect
        .read_request(&body)
        .with_context(|| format!("the request of the case {} cannot be read", case.id))?;
    let arrivals = traffic::arrivals(run, trial.exchanges())?;
    let lead_in = traffic::arrivals(run, trial.lead_in.iter().flat_map(|turn| &turn.exchanges))?;
    // A fetch only adds to the exchange before it. Any other exchange may be where the harm is.
    let own_calls = || arrivals.iter().filter(|arrival| !arrival.answers_a_call);
    let comparisons: Vec<_> =
        own_calls().map(|arrival| compare((&body, &sent), (&arrival.body, &arrival.request))).collect();
    let layer = comparisons.iter().map(|comparison| comparison.layer).max();

    let inspection = Inspection::of(run, case.dialect, trial)?;
    let outcome = match inspection.broken_rule.filter(|_| !trial.outcome.is_proxy_failure()) {
        Some(rule) => Outcome::InvalidRequest(rule.to_owned()),
        None => trial.outcome.clone(),
    };
    let failed = outcome.is_proxy_failure();
    let main_call = traffic::main_call(&arrivals).filter(|_| !failed);
    let main = main_call.map(|main| &main.request);
    let changed = main.filter(|_| layer >= Some(Layer::ContentAdded));
    let fetched: Vec<&Request> =
        arrivals.iter().filter(|arrival| arrival.answers_a_call && !failed).map(|arrival| &arrival.request).collect();
    let reply = trial
        .turns
        .last()
        .and_then(|turn| turn.response.as_ref())
        .map(|response| run.body(response.body))
        .transpose()?;
    let reply = reply.and_then(|body| case.dialect.read_reply(&body).ok());
    let answer = reply.as_ref().filter(|_| trial.answer().is_some() && !failed);
    let replies: Vec<&Reply> = arrivals.iter().flat_map(|arrival| &arrival.reply).collect();
    let score = answer.zip(case.key.as_ref()).and_then(|(answer, key)| key.score(answer));
    let lacks_key = case.key == Some(Key::Baseline);
    let tokens = count_tokens(tokenizer, &sent, &arrivals, main_call, changed);
    let habits = Habits {
        changed_reply: reply
            .as_ref()
            .zip(replies.last())
            .is_some_and(|(got, said)| got.text != said.text || got.calls.len() != said.calls.len()),
        ..habits(&sent, &arrivals, trial)
    };
    let output_tokens = replies.iter().flat_map(|reply| reply.blocks()).map(|block| tokenizer.count_block(&block));

    // The turn before a conversation's next one is a case of its own, and is paid for there.
    let billed = lead_in.iter().filter(|_| !case.follows).chain(&arrivals).map(|arrival| &arrival.request);
    let input_cost = traffic::input_cost(settings, cached.as_ref().filter(|_| lacks_key), billed);
    *cached = main.filter(|_| lacks_key).cloned();
    Ok(CaseResult {
        suite: Arc::default(),
        case: Arc::default(),
        cluster: Arc::default(),
        arm: None,
        index: 0,
        pair: None,
        places: Default::default(),
        outcome,
        layer,
        exchanges: trial.exchanges().count() as u64,
        tokens,
        claimed_saved: claim(run, trial),
        fate: fate(case, &sent, main, &fetched),
        output_tokens: answer.map(|_| output_tokens.sum()),
        correct: score.as_ref().and_then(|score| score.mark.is_right()),
        is_grade_certain: score.as_ref().is_some_and(|score| score.mark.is_certain()),
        no_answer: answer
            .filter(|_| score.as_ref().is_none_or(|score| score.mark == Mark::NoAnswer))
            .and_then(NoAnswer::of),
        score,
        judged: None,
        agrees: None,
        facts: facts(case, &sent, main, &fetched),
        position: case.position,
        gist: answer.filter(|_| lacks_key).map(|answer| Digest::of(gist(answer))),
        lacks_key,
        answer: answer.map(Reply::digest),
        is_free_text: matches!(case.key, Some(Key::References(_))),
        parameter_changes: comparisons
            .first()
            .iter()
            .flat_map(|first| &first.parameters)
            .map(ToString::to_string)
            .collect(),
        unshown_changes: inspection.unshown_changes.into_iter().collect(),
        sources: changed.map(|arrived| traffic::sources(tokenizer, &sent, arrived)).unwrap_or_default(),
        records_left_out: changed.and_then(|arrived| records_left_out(&sent, arrived)),
        input_cost,
        fetch_tokens: fetched.iter().map(|request| tokenizer.count_request(request)).reduce(|sum, tokens| sum + tokens),
        habits,
        incidents: trial.incidents.clone(),
    })
}

fn count_tokens(
    tokenizer: Tokenizer,
    sent: &Request,
    arrivals: &[Arrival],
    main: Option<&Arrival>,
    changed: Option<&Request>,
) -> Tokens {
    let before =
        main.filter(|main| main.request == *sent).map_or_else(|| tokenizer.count_request(sent), |main| main.tokens);
    let is_countable = main.is_some_and(|main| !adds_attachment(sent, &main.request));
    let floor = if is_countable { 0 } else { before };
    Tokens {
        before,
        after: main.map_or(0, |main| main.tokens).max(floor),
        net: arrivals.iter().map(|arrival| arrival.tokens).sum::<u64>().max(floor),
        minified: traffic::minified_tokens(tokenizer, sent),
        whitespace_saved: changed
            .filter(|_| is_countable)
            .map_or(0, |arrived| traffic::whitespace_saved(tokenizer, sent, arrived)),
    }
}

/// Text that was moved into an image or a file still costs tokens, though we cannot count them.
fn adds_attachment(sent: &Request, arrived: &Request) -> bool {
    let count = |request: &Request| request.blocks.iter().filter(|block| block.part == Part::Attachment).count();
    count(arrived) > count(sent)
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

fn fate(case: &CaseRecord, sent: &Request, main: Option<&Request>, fetched: &[&Request]) -> Option<Fate> {
    let evidence = case.evidence.as_ref()?;
    let sought = evidence.in_request(sent);
    // What cannot be found in the original says nothing about the proxy.
    if !sought.is_in(sent) {
        return None;
    }
    let [stated, computed] = if main.is_some_and(|main| main.blocks == sent.blocks || sought.is_in(main)) {
        [Fate::Visible, Fate::ComputedWhole]
    } else if fetched.iter().any(|request| sought.is_in(request)) {
        [Fate::Retrievable, Fate::ComputedRetrievable]
    } else {
        [Fate::Lost, Fate::ComputedPartial]
    };
    Some(if evidence.is_computed() { computed } else { stated })
}

fn facts(case: &CaseRecord, sent: &Request, main: Option<&Request>, fetched: &[&Request]) -> Option<Facts> {
    let sought = case.evidence.as_ref()?.in_request(sent);
    let [stated, visible] =
        [Some(sent), main].map(|request| request.map(|request| sought.facts_in(request)).unwrap_or_default());
    let later: Vec<Vec<bool>> = fetched.iter().map(|request| sought.facts_in(request)).collect();
    let mut facts = Facts::default();
    for at in (0..stated.len()).filter(|&at| stated[at]) {
        let is_visible = visible.get(at) == Some(&true);
        facts.total += 1;
        facts.visible += u64::from(is_visible);
        facts.retrievable += u64::from(!is_visible && later.iter().any(|found| found[at]));
    }
    (facts.total > 0).then_some(facts)
}

fn habits(sent: &Request, arrivals: &[Arrival], trial: &Trial) -> Habits {
    let asked = &sent.settings;
    let settings = || arrivals.iter().map(|arrival| &arrival.request.settings);
    Habits {
        added_attachment: arrivals.iter().any(|arrival| adds_attachment(sent, &arrival.request)),
        called_again_unasked: arrivals.iter().skip(1).any(|arrival| !arrival.answers_a_call),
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

    /// Adds what a trial that fetched every marker showed.
    pub(super) fn add_retrieval(&mut self, retrieved: &CaseResult) {
        let found_answer = !matches!(retrieved.fate, Some(Fate::Lost | Fate::ComputedPartial));
        self.fetch_tokens = retrieved.fetch_tokens.or(self.fetch_tokens);
        if let (Some(own), Some(later)) = (&mut self.facts, retrieved.facts) {
            own.retrievable = own.retrievable.max((later.visible + later.retrievable).saturating_sub(own.visible));
        }
        self.fate = match self.fate {
            Some(Fate::Lost) if found_answer => Some(Fate::Retrievable),
            Some(Fate::ComputedPartial) if found_answer => Some(Fate::ComputedRetrievable),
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
