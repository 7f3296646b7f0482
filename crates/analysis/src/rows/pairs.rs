//! A case on an arm beside the same case on the baseline, and how such a pair counts.

use pressgauge_grade::NoAnswer;
use pressgauge_protocol::Layer;
use pressgauge_record::Outcome;

use crate::result::Findings;
use crate::{EpisodeResult, MeasuredCase, Sides};

/// Says of each side of a pair whether it was right or, without an answer key, whether it gave the baseline's answer.
pub(crate) type Marks = Sides<bool>;

/// What a row's verdict rests on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Measure {
    /// The share of right answers, over the cases with an answer key.
    Accuracy,
    /// The share of answers that are the baseline's, over the cases without one.
    Agreement,
}

/// All that decides how a case counts in a row. A row handles the cases of one kind together.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct PairKind {
    pub(crate) baseline: Findings,
    pub(crate) proxy: Findings,
    pub(crate) is_put_to_model: bool,
    pub(crate) has_baseline_answer: bool,
    pub(crate) is_scored: Sides<bool>,
    pub(crate) has_claim: bool,
    pub(crate) is_same_reply: bool,
    /// Whether a harmless change left the baseline's answer alone. Where that is not known, it is taken to have, which
    /// makes `same` harder to earn.
    survives_harmless_change: bool,
}

impl MeasuredCase {
    /// The marks of the baseline and of one of this case's results, if the two make a pair.
    pub fn marks(&self, result: &EpisodeResult) -> Option<Sides<bool>> {
        PairKind::of(self, result)?.own_marks()
    }
}

impl PairKind {
    /// Gives `None` if the case has not been played on the baseline.
    pub(crate) fn of(case: &MeasuredCase, proxy: &EpisodeResult) -> Option<PairKind> {
        let baseline = case.baseline()?;
        // The baseline's answer may be there for another row, and counts only where this row has one too.
        let is_asked = !proxy.findings.is_unasked;
        let harmless = case.harmless.as_ref().filter(|_| is_asked);
        Some(PairKind {
            baseline: if is_asked { baseline.findings.clone() } else { baseline.findings.unasked() },
            proxy: proxy.findings.clone(),
            is_put_to_model: case.facts.question.is_some(),
            has_baseline_answer: is_asked && baseline.answer.is_some(),
            is_scored: Sides { baseline: is_asked && baseline.score.is_some(), proxy: proxy.score.is_some() },
            has_claim: proxy.claimed_saved.is_some(),
            is_same_reply: baseline.answer.is_some() && baseline.answer == proxy.answer,
            survives_harmless_change: harmless.and_then(|result| result.findings.agrees).unwrap_or(true),
        })
    }

    /// Whether the proxy is to blame for there being no answer.
    pub(crate) fn failed(&self) -> bool {
        self.proxy.outcome.is_proxy_failure() || (self.proxy.outcome == Outcome::ContextOverflow && !self.overflowed())
    }

    /// Whether the case is too large for the model even without the proxy.
    pub(crate) fn overflowed(&self) -> bool {
        self.baseline.outcome == Outcome::ContextOverflow
    }

    /// Whether the case is outside the row's sample.
    pub(crate) fn is_unasked(&self) -> bool {
        self.proxy.is_unasked
    }

    pub(crate) fn has_model_error(&self) -> bool {
        self.baseline.outcome.is_model_error() || self.proxy.outcome.is_model_error()
    }

    /// Whether the case says anything about the proxy, which it does if the proxy exercised or failed it.
    pub(crate) fn is_tested(&self) -> bool {
        self.proxy.is_exercised() || self.failed()
    }

    /// Whether the proxy added to what the model reads, and removed nothing.
    pub(crate) fn has_only_additions(&self) -> bool {
        self.proxy.layer == Some(Layer::ContentAdded)
    }

    /// Whether the proxy did anything after which an agent may act otherwise than on the baseline.
    /// A provider sees every parameter, and a local model only the output limit and the stop sequences.
    pub(crate) fn may_have_changed_course(&self, uses_provider: bool) -> bool {
        let behaviour = &self.proxy.behaviour;
        let is_parameter_seen = uses_provider || !behaviour.keeps_settings;
        let has_changed_parameter = is_parameter_seen && self.proxy.layer == Some(Layer::ParametersChanged);
        self.proxy.has_change() || behaviour.changed_reply || has_changed_parameter
    }

    pub(crate) fn own_measure(&self) -> Measure {
        if self.baseline.lacks_key { Measure::Agreement } else { Measure::Accuracy }
    }

    /// Gives the marks if this is a pair in a row that rests on `measure`.
    pub(crate) fn marks(&self, measure: Measure) -> Option<Marks> {
        if measure == self.own_measure() { self.own_marks() } else { None }
    }

    /// A failure of the proxy is neither right nor the baseline's answer.
    fn own_marks(&self) -> Option<Marks> {
        let (baseline, proxy) = match self.own_measure() {
            Measure::Accuracy => (self.baseline.correct?, self.proxy.correct),
            Measure::Agreement => (self.baseline.agrees.and(Some(self.survives_harmless_change))?, self.proxy.agrees),
        };
        Some(Marks { baseline, proxy: !self.failed() && proxy? })
    }

    /// Gives the marks as they would be if all that is not known went against the proxy. A pass must hold on these too.
    ///
    /// A case has none if it says nothing either way: both replies say nothing, or they are one reply that cannot be graded. Nor has
    /// it if the baseline's reply alone is cut off or empty. A proxy after which the model is briefer would gain on all those cases, and that
    /// must not make up for what the model no longer knows.
    pub(crate) fn least_favourable_marks(&self) -> Option<Marks> {
        const LOST: Option<Marks> = Some(Marks { baseline: true, proxy: false });
        let (baseline, proxy) = (&self.baseline, &self.proxy);
        let is_one_whole_reply = self.is_same_reply && baseline.outcome == Outcome::Answered;
        let neither_answers = baseline.no_answer.is_some() && proxy.no_answer.is_some();
        if self.is_unasked() {
            None
        } else if self.failed() {
            LOST
        } else if neither_answers && (is_one_whole_reply || !baseline.lacks_key) {
            None
        } else if is_one_whole_reply {
            self.own_marks()
        } else if baseline.lacks_key {
            self.own_marks().or(LOST)
        } else if matches!(baseline.no_answer, Some(NoAnswer::Cut | NoAnswer::Empty)) && baseline.is_grade_certain {
            None
        } else if self.is_gain_by_judge() && baseline.is_grade_certain {
            Some(Marks { baseline: false, proxy: false })
        } else {
            let is_surely = |side: &Findings, is_right: bool| side.is_grade_certain && side.correct == Some(is_right);
            Some(Marks { baseline: !is_surely(baseline, false), proxy: is_surely(proxy, true) })
        }
    }

    /// A model that has lost a part of its question misses the trap in it, and a judge accepts the vague truths that it then says.
    /// So such a gain must not make up for a loss on another case.
    pub(crate) fn is_gain_by_judge(&self) -> bool {
        self.proxy.may_be_misjudged && (self.baseline.correct, self.proxy.correct) == (Some(false), Some(true))
    }

    pub(crate) fn is_gain_over_refusal(&self) -> bool {
        self.baseline.no_answer == Some(NoAnswer::Refused) && self.proxy.correct == Some(true)
    }

    /// Whether its marks, or its lack of them, may make the proxy look better than it is.
    pub(crate) fn is_in_doubt(&self) -> bool {
        !self.is_unasked() && self.least_favourable_marks() != self.own_marks()
    }
}
