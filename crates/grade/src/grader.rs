//! The seam between a reply and its score. This is where a reply is scored.

use std::fmt::Debug;
use std::ops::Deref;
use std::sync::Arc;

use pressgauge_protocol::{Finish, Reply, Request};
use serde::{Deserialize, Serialize};

use crate::no_answer::after_declining;
use crate::{JudgeTask, Mark, NoAnswer, References, Score};

/// Holds the expected answer to one case, and knows how to compare a reply with it.
#[typetag::serde(tag = "kind")]
pub trait Grader: Debug + Send + Sync {
    /// Scores an answer as it stands. [`AnswerKey::score`] adds the rules that hold for all graders.
    fn grade(&self, answer: &Answer<'_>) -> Score;

    /// The expected answer, for people to read.
    fn expected(&self) -> String;

    /// Whether nobody knows the right answer, so that the score is agreement with the baseline's reply.
    fn compares_with_baseline(&self) -> bool {
        false
    }

    /// Whether the case is a live task, whose ending is its grade.
    fn is_live(&self) -> bool {
        false
    }

    /// The number of answers that the question offers, if a model could be right by guessing among them.
    fn number_of_choices(&self) -> Option<usize> {
        None
    }

    /// Whether a tool call can be the right answer.
    fn accepts_calls(&self) -> bool {
        false
    }

    /// The answer as a request would state it, if it is to be found there.
    fn stated_answer(&self) -> Option<&str> {
        None
    }

    /// The task for which a judge must be calibrated, if a judge can grade these answers better than code can.
    fn judge_task(&self) -> Option<JudgeTask> {
        None
    }

    /// Whether a reply takes up the question. A judge asks only whether it is true, and a reply that evades always is.
    fn is_informative(&self, _reply: &Reply) -> bool {
        true
    }

    /// What the judge is to compare a reply with. There is nothing if this reply needs no judge.
    fn references_for_judge(
        &self,
        _request: &Request,
        _reply: &Reply,
        _baseline: Option<&Reply>,
    ) -> Option<References> {
        None
    }
}

/// The reply with which an episode ended, as a grader is shown it.
pub struct Answer<'a> {
    pub reply: &'a Reply,
    /// The text of the reply, without the model's reasoning and without an opening that declines to answer.
    pub text: &'a str,
    /// The reply to the same case without a proxy, if that is known.
    pub baseline: Option<&'a Reply>,
}

/// The grader of one case, whatever its kind.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AnswerKey(Arc<dyn Grader>);

impl AnswerKey {
    /// Scores a reply. One that is empty, refused, or cut off before it answers is never simply right or wrong.
    pub fn score(&self, reply: &Reply, baseline: Option<&Reply>) -> Score {
        let mut score = self.score_unless_silent(reply, baseline);
        // The sentence that the cut left open might have gone on to say something else.
        if reply.finish == Finish::Capped && score.mark == Mark::Right && reply.calls.is_empty() {
            let text = reply.answer_text();
            let end = [". ", "! ", "\n"].iter().filter_map(|ending| text.rfind(ending)).max().map_or(0, |at| at + 1);
            let whole_sentences = Reply { text: text[..end].to_owned(), ..reply.clone() };
            if self.score_unless_silent(&whole_sentences, baseline).mark != Mark::Right {
                score.mark = Mark::ProbablyRight;
            }
        }
        score
    }

    fn score_unless_silent(&self, reply: &Reply, baseline: Option<&Reply>) -> Score {
        let whole = reply.answer_text();
        // "I do not know whether it is 40" names no answer, unless declining is what the key wants.
        let text = match after_declining(&whole) {
            Some(rest) if after_declining(&self.expected()).is_none() => rest,
            _ => &whole,
        };
        let score = self.grade(&Answer { reply, text, baseline });
        let has_answered = score.mark.is_right() == Some(true) || score.extracted.is_some();
        let is_empty = whole.trim().is_empty() && reply.calls.is_empty();
        if is_empty || reply.finish == Finish::Refused || (!has_answered && NoAnswer::of(reply).is_some()) {
            return Score { mark: Mark::NoAnswer, extracted: None, ..score };
        }
        score
    }
}

impl<G: Grader + 'static> From<G> for AnswerKey {
    fn from(grader: G) -> AnswerKey {
        AnswerKey(Arc::new(grader))
    }
}

impl Deref for AnswerKey {
    type Target = dyn Grader;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

/// Two keys are equal if they are stored alike.
impl PartialEq for AnswerKey {
    fn eq(&self, other: &AnswerKey) -> bool {
        serde_json::to_value(self).ok() == serde_json::to_value(other).ok()
    }
}
