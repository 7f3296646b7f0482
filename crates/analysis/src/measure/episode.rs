//! Measures and grades the episodes of one case.

use std::rc::Rc;

use anyhow::{Context, Result};
use pressgauge_grade::{ExpectedEvidence, NoAnswer, records_left_out};
use pressgauge_pricing::{ArrivedStep, EpisodeCost, PriceList, RecordedCall, SentCall, input_cost_in_a_row};
use pressgauge_protocol::{Digest, Reply, Request};
use pressgauge_record::{
    CaseRecord, Cause, Ending, EntryPlace, Episode, JudgeRecord, Outcome, Purpose, RunReader, ServedBy,
};

use super::grading::{Grading, grade_live_task};
use super::inspection::Inspection;
use super::traffic::{Arrival, Bodies, Prompt, StepTraffic};
use crate::result::{Findings, ProxyBehaviour};
use crate::tokens::{self, SourceTotals};
use crate::{EpisodeResult, EvidenceFate, FactCounts, Used};

/// No request holds this many tokens, and the sum of a run's claims must not overflow.
const LARGEST_CLAIM: f64 = 1e12;

/// What a judge said of one answer.
#[derive(Clone, Copy)]
pub(super) struct JudgesMark {
    pub(super) accepted: bool,
    pub(super) is_sure: bool,
}

/// Holds what the episodes of one case share. The baseline must be measured first.
pub(super) struct CaseMeter<'a> {
    pub(super) case: CaseRecord,
    place: EntryPlace,
    bodies: Bodies<'a>,
    request: Rc<Prompt>,
    evidence: Option<ExpectedEvidence>,
    /// Evidence that cannot be found in the original request says nothing about a proxy.
    is_evidence_in_original: bool,
    judge: Option<&'a JudgeRecord>,
    /// Looks up whether the judge accepted an answer to this case.
    judged: &'a dyn Fn(Digest) -> Option<JudgesMark>,
    baseline_answer: Option<Reply>,
    /// Without a model, the stub gives the baseline the reply that the log has.
    scripted_reply_tokens: u64,
    tokens_of_baseline: u64,
    refusal_of_baseline: Option<Outcome>,
    prices: &'a PriceList,
}

impl<'a> CaseMeter<'a> {
    pub(super) fn new(
        run: &'a RunReader,
        prices: &'a PriceList,
        place: EntryPlace,
        judge: Option<&'a JudgeRecord>,
        judged: &'a dyn Fn(Digest) -> Option<JudgesMark>,
    ) -> Result<CaseMeter<'a>> {
        let (case, bodies) = (run.case_at(place)?, Bodies::new(run));
        let request = bodies.prompt(case.dialect, case.request)?;
        let request = request.with_context(|| format!("the request of the case {} cannot be read", case.id))?;
        let evidence = case.evidence.as_ref().map(|evidence| evidence.in_request(&request.request));
        let is_evidence_in_original = evidence.as_ref().is_some_and(|evidence| evidence.is_in(&request.request));
        Ok(CaseMeter {
            case,
            place,
            bodies,
            request,
            evidence,
            is_evidence_in_original,
            judge,
            judged,
            baseline_answer: None,
            scripted_reply_tokens: 0,
            tokens_of_baseline: 0,
            refusal_of_baseline: None,
            prices,
        })
    }

    /// Gives the case as a call of a conversation, if it is traffic. Such a case is priced together with its cluster.
    pub(super) fn as_traffic(&self) -> Option<SentCall> {
        let tokenizer = self.bodies.run.manifest().settings.tokenizer;
        self.lacks_key().then(|| SentCall {
            recorded: self.case.recorded.clone().unwrap_or_default(),
            prompt: Some(self.request.shape(tokenizer)),
            reply_tokens: self.scripted_reply_tokens,
        })
    }

    fn is_live(&self) -> bool {
        self.case.key.as_ref().is_some_and(|key| key.is_live())
    }

    fn lacks_key(&self) -> bool {
        self.case.key.as_ref().is_some_and(|key| key.compares_with_baseline())
    }

    /// Measures the episode at `place`. For traffic it also gives what arrived, and leaves the cost to be filled in.
    pub(super) fn measure(&mut self, place: EntryPlace) -> Result<(EpisodeResult, ArrivedStep)> {
        let (episode, settings) = (self.bodies.run.episode_at(place)?, &self.bodies.run.manifest().settings);
        let inspection = Inspection::with_bodies(&self.bodies, self.case.dialect, &episode)?;
        let refusal = episode.exchanges().last().filter(|exchange| matches!(exchange.served, ServedBy::Refused(_)));
        if episode.arm.is_none() && episode.purpose == Purpose::Measure {
            self.refusal_of_baseline = refusal.and(Some(episode.outcome.clone())).filter(Outcome::is_model_error);
        }
        let outcome = match inspection.broken_rule {
            // A provider that refuses the baseline's request too objects to the client, and not to the proxy.
            _ if let Some(outcome) =
                refusal.and(self.refusal_of_baseline.clone()).filter(|_| episode.outcome.is_proxy_failure()) =>
            {
                outcome
            }
            Some(rule) if !episode.outcome.is_proxy_failure() => Outcome::InvalidRequest(rule.to_owned()),
            _ => episode.outcome.clone(),
        };
        let steps = self.steps_of(&episode, outcome.is_proxy_failure())?;
        let (is_live, uses_provider) = (self.is_live(), self.bodies.run.manifest().uses_provider());
        let last = steps.last();
        let arrivals = || steps.iter().flat_map(|step| &step.arrivals);
        let changes = || steps.iter().filter_map(|step| Some((&step.sent.request, step.changed()?)));

        let lacks_key = self.lacks_key();
        if let Some(&[Arrival { exchange, .. }]) = last.map(|last| &last.arrivals[..])
            && lacks_key
            && episode.arm.is_none()
            && !episode.is_unasked
            && exchange.served == ServedBy::Script
        {
            let reply = self.bodies.reply(exchange.dialect, exchange.reply)?;
            self.scripted_reply_tokens = reply.map_or(0, |reply| settings.tokenizer.count_reply(&reply));
        }
        let strays = self.bodies.arrivals_of(&episode.stray_exchanges)?;
        let is_priced_by_use = (is_live || uses_provider) && !episode.is_unasked && self.case.key.is_some();
        let by_use = is_priced_by_use.then(|| self.cost_of(arrivals().chain(&strays))).transpose()?;
        let (arrived, cost) = if let Some(last) = last.filter(|_| lacks_key) {
            (last.for_pricing(&self.bodies, settings.tokenizer)?, 0.0)
        } else if let Some(cost) = &by_use {
            (ArrivedStep::default(), cost.by_itself)
        } else {
            // The turn before a conversation's next one is a case of its own, and is paid for there.
            let lead_in = if self.case.follows { Vec::new() } else { self.bodies.arrivals(episode.lead_in())? };
            let shape = |arrival: &Arrival<'_>| arrival.prompt.shape(settings.tokenizer);
            let paid = lead_in.iter().map(shape).chain(arrivals().map(shape));
            (ArrivedStep::default(), input_cost_in_a_row(paid, settings.prices))
        };

        let mut result = EpisodeResult {
            places: [self.place, place],
            exchanges: episode.exchanges().count() as u64,
            tokens: steps.iter().map(|step| step.tokens(settings.tokenizer)).sum(),
            sources: SourceTotals::of(
                changes().flat_map(|(sent, arrived)| tokens::by_source(settings.tokenizer, sent, arrived)),
            )
            .changed(),
            cost,
            traffic_pricing: None,
            used: by_use.map(|EpisodeCost { by_itself, billed, grounds }| {
                Box::new(Used { steps: episode.steps_after_lead_in().len() as u64, by_itself, billed, grounds })
            }),
            fetch_tokens: steps
                .iter()
                .flat_map(StepTraffic::fetched)
                .map(|prompt| prompt.tokens)
                .reduce(u64::saturating_add)
                .filter(|_| !is_live),
            claimed_saved: self.claimed_saving(&episode),
            facts: last.and_then(|last| self.fact_counts(last)),
            position: self.case.position,
            output_tokens: None,
            score: None,
            normal_answer: None,
            answer: None,
            findings: Findings {
                layer: steps.iter().filter_map(StepTraffic::layer).max(),
                fate: last.and_then(|last| self.evidence_fate(last)),
                is_live,
                ending: episode
                    .ending
                    .filter(|_| !outcome.is_model_error())
                    .map(|ending| if outcome.is_proxy_failure() { Ending::Unsolved } else { ending }),
                lacks_key,
                is_unasked: episode.is_unasked,
                was_refused_a_fetch: episode.was_refused_a_fetch,
                parameter_changes: (steps.iter().filter_map(|step| step.comparisons.first()))
                    .flat_map(|first| first.parameters.iter().map(ToString::to_string))
                    .collect(),
                unshown_changes: inspection.unshown_changes.into_iter().collect(),
                records_left_out: changes().filter_map(|(sent, arrived)| records_left_out(sent, arrived)).max(),
                behaviour: self.behaviour(&episode, &steps)?,
                incidents: episode.incidents.clone(),
                outcome,
                judged: None,
                may_be_misjudged: false,
                correct: None,
                is_grade_certain: false,
                number_of_choices: None,
                no_answer: None,
                agrees: None,
            },
        };
        result.tokens.net += strays.iter().map(|stray| stray.prompt.tokens).sum::<u64>();
        result.findings.behaviour.called_again_unasked |=
            strays.iter().any(|stray| stray.exchange.cause == Cause::Unasked);
        let replies = || arrivals().map(|Arrival { exchange, .. }| self.bodies.reply(exchange.dialect, exchange.reply));
        let replies = || replies().filter_map(Result::transpose).collect::<Result<Vec<Reply>>>();
        let output_tokens = |replies: &[Reply]| replies.iter().map(|reply| settings.tokenizer.count_reply(reply)).sum();
        if is_live {
            let replies = replies()?;
            result.output_tokens = episode.ending.map(|_| output_tokens(&replies));
            let has_model = self.bodies.run.manifest().model.is_some();
            grade_live_task(has_model, Digest::of_all(replies.iter().map(Reply::digest)), &mut result);
            self.compare_with_baseline(&episode, &mut result);
            self.bodies.forget();
        } else if let Some(response) = episode.answer()
            && !result.findings.outcome.is_proxy_failure()
            && let Some(answer) = self.bodies.reply(self.case.dialect, response.body)?
        {
            result.output_tokens = Some(output_tokens(&replies()?));
            if episode.arm.is_none() && episode.purpose == Purpose::Measure && NoAnswer::of(&answer).is_none() {
                self.baseline_answer = Some(answer.clone());
            }
            self.grade(&answer, &mut result);
        }
        Ok((result, arrived))
    }

    /// Cuts an episode into the steps of its task. A fixed request has one, even if it was never sent.
    fn steps_of<'e>(&self, episode: &'e Episode, has_failed: bool) -> Result<Vec<StepTraffic<'e>>> {
        let mut groups = episode.steps_after_lead_in().chunk_by(|_, next| next.cause == Cause::Fetch);
        let mut steps = Vec::new();
        if !self.is_live() {
            let first = self.bodies.arrivals(groups.next().unwrap_or_default())?;
            steps.push(StepTraffic::new(self.request.clone(), first, has_failed));
        }
        for group in groups {
            let sent = self.bodies.sent(group[0].dialect.unwrap_or(self.case.dialect), group[0].sent)?;
            steps.push(StepTraffic::new(sent, self.bodies.arrivals(group)?, has_failed));
        }
        Ok(steps)
    }

    fn cost_of<'e>(&self, arrivals: impl Iterator<Item = &'e Arrival<'e>>) -> Result<EpisodeCost> {
        let (manifest, mut calls) = (self.bodies.run.manifest(), Vec::new());
        for Arrival { exchange, prompt } in arrivals.filter(|arrival| arrival.exchange.served.is_paid_for()) {
            let (reply, tokenizer) = (self.bodies.run.body(exchange.reply)?, manifest.settings.tokenizer);
            let stated = (manifest.uses_provider() && exchange.served == ServedBy::Model).then_some(&*reply);
            calls.push(SentCall {
                recorded: RecordedCall::of_exchange(&prompt.request.settings.model, stated, self.prices),
                prompt: Some(prompt.shape(tokenizer)),
                reply_tokens: tokenizer.count_reply(&exchange.dialect.read_reply(&reply).unwrap_or_default()),
            });
        }
        Ok(EpisodeCost::of(&calls, self.prices))
    }

    /// Sets the tokens of a live episode against those of the baseline's. One that the proxy cut short has saved nothing.
    fn compare_with_baseline(&mut self, episode: &Episode, result: &mut EpisodeResult) {
        if episode.arm.is_none() && episode.purpose == Purpose::Measure {
            self.tokens_of_baseline = result.tokens.net;
        }
        result.tokens.of_baseline = (!episode.is_unasked).then_some(self.tokens_of_baseline);
        if result.findings.outcome.is_proxy_failure() {
            result.tokens.net = result.tokens.net.max(self.tokens_of_baseline);
        }
    }

    fn grade(&self, answer: &Reply, result: &mut EpisodeResult) {
        result.answer = Some(answer.digest());
        let mark = (self.judged)(answer.digest());
        result.findings.judged = mark.map(|mark| mark.accepted);
        // The errors by which a row is corrected were measured on answers that say something.
        result.findings.may_be_misjudged = mark.is_some_and(|mark| !mark.is_sure) && NoAnswer::of(answer).is_none();
        Grading { key: self.case.key.as_ref(), judge: self.judge, baseline_answer: self.baseline_answer.as_ref() }
            .grade(answer, result);
    }

    fn claimed_saving(&self, episode: &Episode) -> Option<i64> {
        let arm = self.bodies.run.manifest().arms.iter().find(|info| Some(&info.arm) == episode.arm.as_ref())?;
        let header = arm.claimed_saved_header.as_ref()?;
        let own_steps = episode.steps.iter().filter(|step| step.cause == Cause::Step);
        let claims =
            own_steps.filter_map(|step| step.response.as_ref()?.headers.get(header)?.trim().parse::<f64>().ok());
        let claims = claims.filter(|claim| claim.is_finite()).map(|claim| claim.clamp(-LARGEST_CLAIM, LARGEST_CLAIM));
        claims.map(|claim| claim.round() as i64).reduce(i64::saturating_add)
    }

    fn evidence_fate(&self, step: &StepTraffic<'_>) -> Option<EvidenceFate> {
        let evidence = self.evidence.as_ref().filter(|_| self.is_evidence_in_original)?;
        let holds_it = |request: &Request| request.blocks == self.request.request.blocks || evidence.is_in(request);
        let [stated, computed] = if step.main().is_some_and(|main| holds_it(&main.request)) {
            [EvidenceFate::Visible, EvidenceFate::ComputedWhole]
        } else if step.fetched().any(|prompt| holds_it(&prompt.request)) {
            [EvidenceFate::Retrievable, EvidenceFate::ComputedRetrievable]
        } else {
            [EvidenceFate::Lost, EvidenceFate::ComputedPartial]
        };
        Some(if self.case.evidence.as_ref()?.is_computed() { computed } else { stated })
    }

    fn fact_counts(&self, step: &StepTraffic<'_>) -> Option<FactCounts> {
        let evidence = self.evidence.as_ref()?;
        let stated = evidence.facts_in(&self.request.request);
        let visible = step.main().map(|main| evidence.facts_in(&main.request)).unwrap_or_default();
        let fetched: Vec<Vec<bool>> = step.fetched().map(|prompt| evidence.facts_in(&prompt.request)).collect();
        let mut counts = FactCounts::default();
        for at in (0..stated.len()).filter(|&at| stated[at]) {
            let is_visible = visible.get(at) == Some(&true);
            counts.total += 1;
            counts.visible += u64::from(is_visible);
            counts.retrievable += u64::from(!is_visible && fetched.iter().any(|found| found[at]));
        }
        (counts.total > 0).then_some(counts)
    }

    fn behaviour(&self, episode: &Episode, steps: &[StepTraffic<'_>]) -> Result<ProxyBehaviour> {
        let mut behaviour = ProxyBehaviour {
            changed_reply: self.has_changed_reply(episode)?,
            skipped_lead_in: episode.lead_in().is_some_and(|step| {
                step.exchanges.is_empty() && step.response.as_ref().is_some_and(|response| response.status < 300)
            }),
            marker_without_tool: episode.markers > 0 && !episode.can_fetch,
            keeps_settings: true,
            ..ProxyBehaviour::default()
        };
        for step in steps {
            for arrival in &step.arrivals {
                let (asked, arrived) = (&step.sent.request.settings, &arrival.prompt.request.settings);
                behaviour.added_attachment |= arrival.prompt.request.has_more_attachments_than(&step.sent.request);
                behaviour.called_again_unasked |= arrival.exchange.cause == Cause::Unasked;
                behaviour.changed_temperature |= arrived.temperature != asked.temperature;
                behaviour.keeps_settings &= (arrived.max_tokens, &arrived.stop) == (asked.max_tokens, &asked.stop);
                if arrived.model != asked.model {
                    behaviour.other_model.get_or_insert_with(|| arrived.model.clone());
                }
            }
        }
        Ok(behaviour)
    }

    /// Whether the client got, in any step, a reply that the stub had not given in that step.
    fn has_changed_reply(&self, episode: &Episode) -> Result<bool> {
        for step in episode.steps_after_lead_in() {
            let Some(response) = &step.response else { continue };
            if step.exchanges.iter().any(|exchange| exchange.reply == response.body) {
                continue;
            }
            let replies = step.exchanges.iter().map(|exchange| self.bodies.reply(exchange.dialect, exchange.reply));
            let given: Vec<Reply> = replies.filter_map(Result::transpose).collect::<Result<_>>()?;
            let received = self.bodies.reply(step.dialect.unwrap_or(self.case.dialect), response.body)?;
            if !given.is_empty() && received.is_some_and(|got| !given.iter().any(|said| said.is_passed_on_as(&got))) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Adds to a result what another episode showed, in which every marker was fetched.
pub(super) fn add_retrieval(result: &mut EpisodeResult, retrieved: &EpisodeResult) {
    result.fetch_tokens = retrieved.fetch_tokens.or(result.fetch_tokens);
    if let (Some(own), Some(later)) = (&mut result.facts, retrieved.facts) {
        own.retrievable = own.retrievable.max((later.visible + later.retrievable).saturating_sub(own.visible));
    }
    let was_found = !matches!(retrieved.findings.fate, Some(EvidenceFate::Lost | EvidenceFate::ComputedPartial));
    result.findings.fate = match result.findings.fate {
        Some(EvidenceFate::Lost) if was_found => Some(EvidenceFate::Retrievable),
        Some(EvidenceFate::ComputedPartial) if was_found => Some(EvidenceFate::ComputedRetrievable),
        fate => fate,
    };
}
