//! Turns one answer into its grades.

use pressgauge_grade::graders::agreement::normal_form;
use pressgauge_grade::{AnswerKey, Mark, NoAnswer, Score};
use pressgauge_protocol::{Digest, Reply};
use pressgauge_record::{Ending, JudgeRecord};

use crate::EpisodeResult;

/// All that grades the answers to one case.
pub(crate) struct Grading<'a> {
    pub(crate) key: Option<&'a AnswerKey>,
    pub(crate) judge: Option<&'a JudgeRecord>,
    /// A case without an answer key is graded by its agreement with this answer.
    pub(crate) baseline_answer: Option<&'a Reply>,
}

/// A live task is right if it was solved. The work of a script is no answer, and gets no grade.
pub(crate) fn grade_live_task(has_model: bool, replies: Digest, result: &mut EpisodeResult) {
    let Some(ending) = result.findings.ending.filter(|_| has_model) else { return };
    result.answer = Some(replies);
    result.score = Some(Score::new(Mark::of(ending == Ending::Solved), None));
    (result.findings.correct, result.findings.is_grade_certain) = (Some(ending == Ending::Solved), true);
}

impl Grading<'_> {
    /// Asks the case's grader. What the judge said must be in the result already.
    pub(crate) fn grade(&self, answer: &Reply, result: &mut EpisodeResult) {
        let findings = &mut result.findings;
        findings.no_answer = NoAnswer::of(answer);
        let Some(key) = self.key else { return };
        let is_judge_trusted = self.judge.is_some_and(|judge| judge.decides_for(key));
        let score = key.score(answer, self.baseline_answer);
        if key.compares_with_baseline() {
            let is_accepted = score.mark == Mark::Wrong && is_judge_trusted && findings.judged == Some(true);
            findings.agrees = self.baseline_answer.map(|_| score.mark == Mark::Right || is_accepted);
            result.normal_answer = Some(Digest::of(normal_form(answer)));
            return;
        }
        findings.number_of_choices = key.number_of_choices();
        if score.mark != Mark::NoAnswer {
            findings.no_answer = None;
        }
        // Without this, a proxy that ruins the question would gain: the model then says true things about something else.
        let evades = is_judge_trusted && !key.is_informative(answer);
        findings.may_be_misjudged &= is_judge_trusted && !evades;
        findings.correct = match is_judge_trusted {
            true => findings.judged.map(|is_true| is_true && !evades),
            false => score.mark.is_right(),
        };
        // On a question that has no answer, a model that declines may do so only because the proxy has ruined it.
        findings.is_grade_certain =
            if is_judge_trusted { NoAnswer::of(answer).is_none() } else { score.mark.is_certain() };
        result.score = Some(score);
    }
}
