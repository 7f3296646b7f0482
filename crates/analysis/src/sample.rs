//! Which answers a row rests on: those of the rounds up to the look at which it was settled.
//!
//! This follows from the record alone. The harness reads it after each round to learn what to ask next, and the rows leave out
//! any answer beyond it. So a run that asked more, as shards do, has the same rows as one that stopped.

use anyhow::Result;
use pressgauge_protocol::Layer;
use pressgauge_record::{Outcome, Role, RunReader};
use pressgauge_stats::{Look, Verdict};

use crate::measure::run::IndexedRun;
use crate::measured_run::{MeasuredRun, RunFacts};
use crate::rows::build;
use crate::rows::inputs::RowInputs;
use crate::rows::totals::SuiteTotals;
use crate::{EpisodeResult, MeasuredCase};

/// Says which cases of a round a row wants put to the model.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Demand {
    Everything,
    /// The proxy has changed nothing so far, and no other row needs the baseline's answers.
    ChangedCases,
    Nothing,
}

/// The sample of one row.
#[derive(Debug, Clone, Default)]
pub struct Sample {
    /// There is one entry for each round that has begun or is next. A row that is never stopped has none.
    rounds: Vec<RoundOfRow>,
    /// The look after the latest round that gave it an answer.
    pub(crate) look: Look,
    /// Whether some round gave it only a part of the answers that it wanted.
    pub(crate) has_gap: bool,
    pub(crate) wants_more_answers: bool,
    /// The size of the largest exercised request in it.
    pub(crate) largest_request_tokens: u64,
    has_change: bool,
    /// The verdict, if more answers would be wasted on the row.
    pub settled: Option<Verdict>,
}

#[derive(Debug, Clone, Copy)]
struct RoundOfRow {
    demand: Demand,
    has_answers: bool,
    lacks_answers: bool,
}

impl Sample {
    /// Gives the samples of a run folder as it stands, by suite and then by arm.
    pub fn of_each_row(run: &RunReader) -> Result<Vec<Vec<Sample>>> {
        let run = IndexedRun::of(run)?;
        let facts = run.facts();
        (0..facts.manifest.suites.len()).map(|suite| Sample::of_each_arm(&run, &facts, suite)).collect()
    }

    pub fn demand(&self, round: u32) -> Demand {
        let otherwise = if self.rounds.is_empty() { Demand::Everything } else { Demand::Nothing };
        self.rounds.get(round as usize).map_or(otherwise, |round| round.demand)
    }

    /// Whether the record may lack an answer that the row wants of this round.
    pub fn lacks_answers(&self, round: u32) -> bool {
        self.rounds.get(round as usize).is_none_or(|round| round.lacks_answers)
    }

    /// Goes through the rounds of a suite, and looks at every row after each.
    pub(crate) fn of_each_arm(run: &dyn MeasuredRun, facts: &RunFacts, suite: usize) -> Result<Vec<Sample>> {
        let (manifest, rounds) = (&facts.manifest, facts.manifest.suites[suite].rounds);
        let mut samples = vec![Sample::default(); manifest.arms.len()];
        // A shard holds a part of each round, so it cannot tell when a row is settled.
        if rounds <= 1 || manifest.shard.is_some() {
            return Ok(samples);
        }
        let (mut totals, mut awaits_damage_control) = (SuiteTotals::default(), false);
        for round in 0..rounds {
            plan_round(&mut samples, facts, suite, awaits_damage_control);
            if samples.iter().all(|sample| sample.demand(round) == Demand::Nothing) {
                break;
            }
            let mut has_begun = false;
            run.for_each_case(suite, Some(round), &mut |mut case| {
                has_begun |= case.results.iter().any(Option::is_some);
                for (sample, result) in samples.iter_mut().zip(&case.results[1..]) {
                    sample.take_note(&case, result.as_ref());
                }
                leave_out_answers_beyond(&samples, &mut case);
                totals.add(&case, &samples, manifest);
                Ok(())
            })?;
            awaits_damage_control = false;
            for (arm, sample) in samples.iter_mut().enumerate() {
                sample.end_round(round, rounds);
                let Some(inputs) = RowInputs::new(facts, suite, arm, &totals, sample) else { continue };
                let decision = build::decision(&inputs);
                awaits_damage_control |= sample.settled.is_none() && decision.awaits_damage_control;
                sample.settled = sample.settled.or(decision.is_settled.then_some(decision.verdict));
            }
            if !has_begun {
                break;
            }
        }
        Ok(samples)
    }

    pub(crate) fn wants(&self, case: &MeasuredCase, result: Option<&EpisodeResult>) -> bool {
        match self.demand(case.facts.round) {
            Demand::Everything => true,
            // A broken rule is found only here, so the harness cannot have asked the model for that alone.
            Demand::ChangedCases => result.is_none_or(|result| match result.findings.outcome {
                Outcome::InvalidRequest(_) => result.findings.layer >= Some(Layer::ContentAdded),
                _ => result.findings.has_change(),
            }),
            Demand::Nothing => false,
        }
    }

    fn take_note(&mut self, case: &MeasuredCase, result: Option<&EpisodeResult>) {
        if case.facts.question.is_none() {
            return;
        }
        let (is_wanted, has_change) =
            (self.wants(case, result), result.is_some_and(|result| result.findings.has_change()));
        self.has_change |= has_change;
        let Some(round) = self.rounds.last_mut().filter(|_| is_wanted) else { return };
        match result.filter(|result| is_asked_on_both_sides(case, result)) {
            Some(result) => {
                round.has_answers = true;
                if result.findings.is_exercised() {
                    self.largest_request_tokens = self.largest_request_tokens.max(result.tokens.before);
                }
            }
            None => round.lacks_answers = true,
        }
    }

    fn end_round(&mut self, round: u32, rounds: u32) {
        let Some(&RoundOfRow { has_answers, lacks_answers, .. }) = self.rounds.last() else { return };
        if has_answers {
            self.look = Look::after_round(round, rounds);
            // An answer after a round that had none leaves a gap too.
            self.has_gap |= lacks_answers || self.wants_more_answers;
        }
        self.wants_more_answers |= lacks_answers;
    }
}

/// Adds the next round to each sample, with what its row wants of it.
fn plan_round(samples: &mut [Sample], facts: &RunFacts, suite: usize, awaits_damage_control: bool) {
    // Nobody can know whether a proxy changes a live task without playing it.
    let needs_baseline = facts.manifest.suites[suite].is_live
        || samples.iter().any(|sample| sample.rounds.is_empty() || (sample.has_change && sample.settled.is_none()));
    for (sample, arm) in samples.iter_mut().zip(&facts.manifest.arms) {
        let demand = match sample.settled {
            _ if !arm.plays(&facts.manifest.suites[suite].name) => Demand::Nothing,
            Some(_) if arm.role == Role::DamageControl && awaits_damage_control => Demand::Everything,
            Some(_) => Demand::Nothing,
            // An unchanged prompt has the baseline's answer, so asking it costs nothing more.
            None if needs_baseline => Demand::Everything,
            None => Demand::ChangedCases,
        };
        sample.rounds.push(RoundOfRow { demand, has_answers: false, lacks_answers: false });
    }
}

/// Takes the answers that are in no sample out of a case.
pub(crate) fn leave_out_answers_beyond(samples: &[Sample], case: &mut MeasuredCase) {
    if case.facts.question.is_none() {
        return;
    }
    for (place, sample) in (1..).zip(samples) {
        let Some(result) = &case.results[place] else { continue };
        if !(sample.wants(case, Some(result)) && is_asked_on_both_sides(case, result)) {
            case.results[place].iter_mut().for_each(EpisodeResult::forget_answer);
        }
    }
}

fn is_asked_on_both_sides(case: &MeasuredCase, result: &EpisodeResult) -> bool {
    !result.findings.is_unasked && case.baseline().is_some_and(|baseline| !baseline.findings.is_unasked)
}
