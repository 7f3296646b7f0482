//! The answers of a published run, without the text of their cases. Whoever has the suite can score them again.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use pressgauge_grade::AnswerKey;
use pressgauge_protocol::{Digest, Finish, Reply, Request, ToolCall};
use pressgauge_record::RunReader;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::measure::grading::Grading;
use crate::measurements::{SuiteResults, read_packed_json, to_packed_json};
use crate::quotes::{self, Piece, Source};
use crate::result::question_digest;
use crate::{EpisodeResult, Measurements};

const ANSWERS_FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct PublishedAnswers {
    format: u32,
    cases: Vec<AnswersToCase>,
}

#[derive(Serialize, Deserialize)]
struct AnswersToCase {
    /// The place of the suite in the manifest.
    suite: usize,
    /// The place of the case in its suite.
    index: usize,
    /// The baseline's answer comes first, then that of each arm, and last that of the noise control.
    answers: Vec<Option<CutAnswer>>,
}

#[derive(Serialize, Deserialize)]
struct CutAnswer {
    text: Vec<Piece>,
    /// Each call has its name and its arguments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    calls: Vec<[Vec<Piece>; 2]>,
    finish: Finish,
}

/// The cases that answers can be scored by, each with its text and its key.
#[derive(Default)]
pub struct KnownCases(HashMap<Digest, (String, AnswerKey)>);

/// What scoring a run's answers again has shown.
#[derive(Default)]
pub struct Rescored {
    pub answers: usize,
    /// The suite and the case of each answer whose score has changed.
    pub changed: Vec<String>,
    /// The number of scores for which no answer is published, such as those of a private suite.
    pub without_answer: usize,
    /// The number of answers that a judge has graded. Its grades are not checked.
    pub judged: usize,
}

impl KnownCases {
    pub fn add(&mut self, body: &str, request: &Request, key: AnswerKey) -> Result<()> {
        self.0.insert(question_digest(Digest::of(body), &key)?, (quotable_text(request, &key)?, key));
        Ok(())
    }
}

impl PublishedAnswers {
    /// Gathers the answers to those suites of a run that `is_public` accepts. The measurements must be the run's own.
    pub fn of(run: &RunReader, measured: &Measurements, is_public: &dyn Fn(&str) -> bool) -> Result<PublishedAnswers> {
        let mut cases = Vec::new();
        for (suite, (info, results)) in measured.manifest.suites.iter().zip(&measured.suites).enumerate() {
            for index in (0..results.cases.len()).filter(|_| is_public(&info.name)) {
                cases.extend(answers_to(run, results, index)?.map(|answers| AnswersToCase { suite, index, answers }));
            }
        }
        Ok(PublishedAnswers { format: ANSWERS_FORMAT, cases })
    }

    pub fn open(path: &Path) -> Result<PublishedAnswers> {
        let answers: PublishedAnswers = read_packed_json(path)?;
        ensure!(
            answers.format <= ANSWERS_FORMAT,
            "{} has format {}; upgrade pressgauge",
            path.display(),
            answers.format
        );
        Ok(answers)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        to_packed_json(self)
    }

    /// Whether it holds an answer to the suite at this place in the manifest.
    pub fn covers(&self, suite: usize) -> bool {
        self.cases.iter().any(|case| case.suite == suite)
    }

    /// Gives each answer the score of today's grader. What a judge said of it stands, as it does in a run folder.
    pub fn rescore(&self, measured: &mut Measurements, known: &KnownCases) -> Result<Rescored> {
        const DAMAGED: &str = "the answers do not fit the measurements; restore them, or publish the run again";
        let mut rescored = Rescored::default();
        let published = HashSet::<_>::from_iter(self.cases.iter().map(|case| (case.suite, case.index)));
        ensure!(published.len() == self.cases.len(), DAMAGED);
        for (suite, results) in measured.suites.iter().enumerate().filter(|(suite, _)| self.covers(*suite)) {
            let has_score = |index: usize| scored_results(results, index).iter().any(Option::is_some);
            ensure!(
                (0..results.cases.len()).all(|index| published.contains(&(suite, index)) == has_score(index)),
                DAMAGED
            );
        }
        for &AnswersToCase { suite, index, ref answers } in &self.cases {
            let results = measured.suites.get_mut(suite).context(DAMAGED)?;
            let facts = results.cases.get(index).context(DAMAGED)?;
            let name = format!("{} of {}", facts.id, measured.manifest.suites[suite].name);
            let (source, key) = facts.question.and_then(|question| known.0.get(&question)).with_context(|| {
                format!("the suite no longer has the case {name}; use the version of pressgauge that published it")
            })?;
            let judge = results.judge.clone();
            let grading = Grading { key: Some(key), judge: judge.as_ref(), baseline_answer: None };
            let measured = results.measured.iter_mut().map(|(_, results)| results[index].as_mut());
            let results = Vec::from_iter(measured.chain([results.repeated.get_mut(&index)]));
            ensure!(results.len() == answers.len(), DAMAGED);
            for (result, answer) in results.into_iter().zip(answers) {
                let (result, answer) = match (result.filter(|result| result.score.is_some()), answer) {
                    (None, None) => continue,
                    (result, answer) => result.zip(answer.as_ref()).context(DAMAGED)?,
                };
                let before = (result.findings.clone(), result.score.clone());
                grading.grade(&answer.joined(source).context(DAMAGED)?, result);
                // What the grader took from the answer may be a quote.
                result.score.iter_mut().for_each(|score| score.extracted = None);
                rescored.answers += 1;
                rescored.judged += usize::from(result.findings.judged.is_some());
                rescored
                    .changed
                    .extend((before != (result.findings.clone(), result.score.clone())).then(|| name.clone()));
            }
        }
        let scores = measured.suites.iter().map(|results| {
            let all = results.measured.iter().flat_map(|(_, results)| results).flatten();
            all.chain(results.repeated.values()).filter(|result| result.score.is_some()).count()
        });
        rescored.without_answer = scores.sum::<usize>().checked_sub(rescored.answers).context(DAMAGED)?;
        Ok(rescored)
    }
}

/// Gives those results of one case that were scored by its key, in the order of its published answers.
fn scored_results(results: &SuiteResults, index: usize) -> Vec<Option<&EpisodeResult>> {
    let measured = results.measured.iter().map(|(_, results)| results[index].as_ref());
    let all = measured.chain([results.repeated.get(&index)]);
    all.map(|result| result.filter(|result| result.score.is_some() && !result.findings.is_live)).collect()
}

/// Gives the answers to one case, if any was scored by its key.
fn answers_to(run: &RunReader, results: &SuiteResults, index: usize) -> Result<Option<Vec<Option<CutAnswer>>>> {
    let scored = scored_results(results, index);
    let Some(first) = scored.iter().flatten().next() else { return Ok(None) };
    let case = run.case_at(first.places[0])?;
    let key = case.key.context("a case has a score and no key")?;
    let text = quotable_text(&case.dialect.read_request(&run.body(case.request)?)?, &key)?;
    let source = Source::new(&text);
    let cut = |result: &EpisodeResult| {
        let body = run.episode_at(result.places[1])?.answer().context("a case has a score and no answer")?.body;
        Ok(CutAnswer::of(&case.dialect.read_reply(&run.body(body)?)?, &source))
    };
    scored.into_iter().map(|result| result.map(cut).transpose()).collect::<Result<_>>().map(Some)
}

/// Joins all the text of a case that an answer may repeat: the request's, and that of the right and wrong answers in its key.
fn quotable_text(request: &Request, key: &AnswerKey) -> Result<String> {
    fn add_strings(value: &Value, text: &mut String) {
        match value {
            Value::String(string) => text.extend([string, "\n"]),
            Value::Array(items) => items.iter().for_each(|item| add_strings(item, text)),
            Value::Object(fields) => fields.values().for_each(|field| add_strings(field, text)),
            _ => {}
        }
    }
    let mut text = String::from_iter(request.blocks.iter().flat_map(|block| [block.text.as_str(), "\n"]));
    add_strings(&serde_json::to_value(key)?, &mut text);
    Ok(text)
}

impl CutAnswer {
    fn of(reply: &Reply, source: &Source<'_>) -> CutAnswer {
        let cut = |text: &String| source.cut_quotes_from(text);
        let calls = reply.calls.iter().map(|call| [&call.name, &call.arguments].map(cut)).collect();
        CutAnswer { text: cut(&reply.text), calls, finish: reply.finish }
    }

    fn joined(&self, source: &str) -> Option<Reply> {
        let call = |[name, arguments]: &[Vec<Piece>; 2]| {
            let (name, arguments) = (quotes::join(name, source)?, quotes::join(arguments, source)?);
            Some(ToolCall { id: String::new(), name, arguments })
        };
        let calls = self.calls.iter().map(call).collect::<Option<_>>()?;
        Some(Reply { text: quotes::join(&self.text, source)?, calls, finish: self.finish })
    }
}
