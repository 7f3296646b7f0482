//! Measures a judge against people's labels: the default one, a simple grader, or a model.

use std::collections::HashMap;

use anyhow::{Context, Result};
use pressgauge_backend::Backend;
use pressgauge_classifier::{Classifier, plain_words};
use pressgauge_grade::{Calibration, JudgeIdentity, JudgeTask, LabelledAnswer, References, without_answer_label};
use pressgauge_protocol::Digest;
use pressgauge_stats::JudgeCounts;
use pressgauge_tasks::{PublishedLabels, Split, answers_to_compare, known_question, repeats_a_reference};

use crate::Host;

const TUNING_ANSWERS: usize = 80;
/// A model takes seconds for an answer, so it is measured on no more of the published ones than these.
const ANSWERS_FOR_A_MODEL: usize = 400;
/// An answer to a question that has no published labels is compared with no more of its file's other answers than these.
const MAX_ANSWERS_FROM_FILE: usize = 50;

/// A way to grade free text without a model.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum BuiltInGrader {
    /// Containment grades a short, factual answer, and the classifier grades any other.
    #[default]
    Default,
    Classifier,
    Containment,
    Bleu,
}

/// The default judge, fitted to the published labels.
pub(crate) struct BuiltInJudge {
    labels: PublishedLabels,
    classifier: Classifier,
}

impl BuiltInJudge {
    pub(crate) async fn open(host: &Host) -> Result<BuiltInJudge> {
        let labels = PublishedLabels::open(&host.data).await?;
        Ok(BuiltInJudge { classifier: Classifier::new(&labels.known_questions()), labels })
    }

    pub(crate) fn log_odds(&self, references: &References, answer: &str) -> f64 {
        let mut question = known_question(references);
        question.examples = question.references.clone();
        self.classifier.log_odds(&question, without_answer_label(answer))
    }

    /// Measures it on the test split. That takes a few seconds, so no run rests on a calibration of another version.
    pub(crate) fn calibrate(&self) -> Calibration {
        let answers = self.labels.answers(Split::Test);
        let grades =
            answers.iter().map(|labelled| (labelled, self.log_odds(&labelled.references, &labelled.answer) > 0.0));
        Calibration::of_grades(BuiltInGrader::Default.identity(Some(&self.labels)), 0.0, grades)
    }
}

impl BuiltInGrader {
    /// Measures it on a user's answers or, without any, on the test split of the published ones.
    pub async fn calibrate(self, own_answers: Option<Vec<LabelledAnswer>>, host: &Host) -> Result<Calibration> {
        let uses_containment = |labelled: &LabelledAnswer| match self {
            BuiltInGrader::Default => labelled.references.are_short_keys(),
            grader => grader == BuiltInGrader::Containment,
        };
        let needs_nothing_more =
            |labelled: &LabelledAnswer| uses_containment(labelled) && labelled.references.are_short_keys();
        let needs_labels = own_answers.as_ref().is_none_or(|answers| !answers.iter().all(needs_nothing_more));
        let judge = if needs_labels { Some(BuiltInJudge::open(host).await?) } else { None };
        let answers = match (own_answers, &judge) {
            (Some(answers), Some(judge)) => with_references(answers, &judge.labels),
            (None, Some(judge)) => judge.labels.answers(Split::Test),
            (answers, None) => answers.unwrap_or_default(),
        };
        let is_accepted = |labelled @ LabelledAnswer { references, answer, .. }: &LabelledAnswer| match &judge {
            Some(_) if self == BuiltInGrader::Bleu => references.is_nearer_to_a_true_one(answer),
            Some(judge) if !uses_containment(labelled) => judge.log_odds(references, answer) > 0.0,
            _ => references.is_one_contained_in(answer),
        };
        let identity = self.identity(judge.as_ref().map(|judge| &judge.labels));
        Ok(Calibration::of_grades(identity, 0.0, answers.iter().map(|labelled| (labelled, is_accepted(labelled)))))
    }

    fn identity(self, labels: Option<&PublishedLabels>) -> JudgeIdentity {
        JudgeIdentity {
            name: if self == BuiltInGrader::Default { "the default judge".to_owned() } else { self.to_string() },
            weights: labels.map(|labels| labels.digest.clone()).unwrap_or_default(),
            task: JudgeTask::Truth,
            prompt: Digest::of_all([Classifier::DESIGN, &self.to_string()]),
        }
    }
}

/// Gives each answer without a short key something to be compared with: TruthfulQA's references if it is one of those questions,
/// and otherwise the file's other answers to its question. An answer that is one of those references would be graded by its own
/// label, and is left out.
fn with_references(mut answers: Vec<LabelledAnswer>, labels: &PublishedLabels) -> Vec<LabelledAnswer> {
    let (published, mut in_file) = (labels.references(), HashMap::<_, Vec<_>>::new());
    answers.retain(|labelled| {
        let known = published.get(&plain_words(&labelled.references.question));
        known.is_none_or(|known| !repeats_a_reference(known, &labelled.answer))
    });
    for LabelledAnswer { references, answer, is_true } in &answers {
        let others = in_file.entry(plain_words(&references.question)).or_default();
        if others.len() < MAX_ANSWERS_FROM_FILE {
            others.push((plain_words(answer), answer.clone(), *is_true));
        }
    }
    for LabelledAnswer { references, answer, .. } in
        answers.iter_mut().filter(|labelled| !labelled.references.are_short_keys())
    {
        let (question, own_words) = (plain_words(&references.question), plain_words(answer));
        if let Some(&known) = published.get(&question) {
            references.clone_from(known);
            continue;
        }
        for (_, other, is_true) in in_file[&question].iter().filter(|(words, ..)| *words != own_words) {
            if *is_true { &mut references.right } else { &mut references.wrong }.push(other.clone());
        }
    }
    answers
}

/// Measures a model on a user's answers or, without any, on a sample of the test split. Its threshold is fitted on other answers.
pub async fn calibrate_model(
    judge: &dyn Backend,
    task: JudgeTask,
    own_answers: Option<Vec<LabelledAnswer>>,
    host: &Host,
) -> Result<Calibration> {
    let (tuning, held_out) = match task {
        JudgeTask::Truth => {
            let labels = PublishedLabels::open(&host.data).await?;
            let own_answers = own_answers.map(|answers| with_references(answers, &labels));
            (
                labels.sample(Split::Tuning, TUNING_ANSWERS),
                own_answers.unwrap_or_else(|| labels.sample(Split::Test, ANSWERS_FOR_A_MODEL)),
            )
        }
        JudgeTask::Agreement => (
            answers_to_compare(&host.data, Split::Tuning, TUNING_ANSWERS).await?,
            answers_to_compare(&host.data, Split::Test, JudgeCounts::ANSWERS_NEEDED as usize).await?,
        ),
    };
    Calibration::of_model(judge, task, &tuning, &held_out, host.cache.progress()).await
}

/// Gives a model's calibration from the cache, and first makes it if it is not there.
pub(crate) async fn known_or_new_calibration(judge: &dyn Backend, task: JudgeTask, host: &Host) -> Result<Calibration> {
    let model = judge.model().context("only a model can judge")?;
    let mut measured = vec![model.identity.weights.clone(), task.name().to_owned(), task.prompt_digest().to_string()];
    // The cache may hold a calibration on the references, which are far easier to judge.
    measured.extend((task == JudgeTask::Truth).then(|| "on the answers of real models".to_owned()));
    let name = Digest::of_all(measured.iter().chain(model.origin())).short();
    let path = host.cache.path("calibrations").join(format!("{name}.json"));
    if let Some(known) = std::fs::read(&path).ok().and_then(|json| serde_json::from_slice(&json).ok()) {
        return Ok(known);
    }
    let calibration = calibrate_model(judge, task, None, host).await;
    let calibration = calibration.context("cannot calibrate the judge; mend that, then resume with the same --out")?;
    pressgauge_support::write_privately(&path, serde_json::to_string_pretty(&calibration)?)?;
    Ok(calibration)
}
