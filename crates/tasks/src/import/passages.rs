//! Questions on passages: the files of SQuAD 1.1 and 2.0 (Rajpurkar et al.), and of HotpotQA (Yang et al. 2018).

use anyhow::Result;
use pressgauge_grade::graders::agreement::Agreement;
use pressgauge_grade::graders::spans::Spans;
use pressgauge_grade::{AnswerKey, Evidence};
use serde::Deserialize;

use super::asking::{PASSAGES, SPANS, ask};
use crate::Case;
use crate::collector::Collector;
use crate::framing::{Framing, Question};
use pressgauge_logs::records::parse;

#[derive(Deserialize)]
struct Article {
    paragraphs: Vec<Paragraph>,
}

#[derive(Deserialize)]
struct Paragraph {
    context: String,
    qas: Vec<SquadQuestion>,
}

#[derive(Deserialize)]
struct SquadQuestion {
    id: serde_json::Value,
    question: String,
    answers: Vec<Span>,
    #[serde(default)]
    is_impossible: bool,
}

#[derive(Deserialize)]
struct Span {
    text: String,
}

#[derive(Deserialize)]
struct HotpotQuestion {
    #[serde(default, alias = "_id")]
    id: String,
    question: String,
    /// The test set has neither this nor the facts.
    answer: Option<String>,
    /// The index of a sentence under each title.
    supporting_facts: Option<ByTitle<usize>>,
    context: ByTitle<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a list of pairs, each with a title first")]
enum ByTitle<T> {
    Pairs(Vec<(String, T)>),
    /// The copy on Hugging Face has them in this form.
    Columns {
        title: Vec<String>,
        #[serde(alias = "sent_id")]
        sentences: Vec<T>,
    },
}

impl<T> ByTitle<T> {
    fn into_pairs(self) -> Vec<(String, T)> {
        match self {
            ByTitle::Pairs(pairs) => pairs,
            ByTitle::Columns { title, sentences } => title.into_iter().zip(sentences).collect(),
        }
    }
}

pub(super) fn squad_article(text: &str, collector: &mut Collector) -> Result<()> {
    for Paragraph { context, qas } in parse::<Article>(text, "an article of SQuAD")?.paragraphs {
        for question in qas {
            let answers =
                question.answers.into_iter().filter(|_| !question.is_impossible).map(|span| span.text).collect();
            let id = pressgauge_grade::scalar(&question.id).unwrap_or_default();
            let key = AnswerKey::from(Spans { answers, has_verdicts: false });
            ask(id, briefly(&question.question), key, Some((&PASSAGES, context.clone())), &SPANS, collector)?;
        }
    }
    Ok(())
}

pub(super) fn hotpot_question(text: &str, collector: &mut Collector) -> Result<()> {
    let HotpotQuestion { id, question, answer, supporting_facts, context } = parse(text, "a question of HotpotQA")?;
    let (supporting_facts, context) =
        (supporting_facts.map(ByTitle::into_pairs).unwrap_or_default(), context.into_pairs());
    let sentence = |(title, index): &(String, usize)| {
        context.iter().find(|(known, _)| known == title)?.1.get(*index).map(|sentence| sentence.trim().to_owned())
    };
    let texts: Vec<String> =
        supporting_facts.iter().filter_map(sentence).filter(|text| text.contains(char::is_alphanumeric)).collect();
    collector.notes.leave_out("supporting facts that are not in the passages", supporting_facts.len() - texts.len());
    let write = |(title, sentences): &(String, Vec<String>)| {
        format!("{title}\n{}", sentences.iter().map(|sentence| sentence.trim()).collect::<Vec<_>>().join(" "))
    };
    let passages = context.iter().map(write).collect::<Vec<_>>().join("\n\n");
    let question = Question {
        text: briefly(&question),
        key: answer.map_or(AnswerKey::from(Agreement {}), |answer| {
            AnswerKey::from(Spans { answers: vec![answer], has_verdicts: true })
        }),
        evidence: (!texts.is_empty()).then_some(Evidence::Facts { texts, exact: false }),
    };
    let framing = Framing {
        instruction: "Answer each question with yes, no, or the shortest phrase from the passages, not with a sentence.",
        ..SPANS
    };
    collector.is_ordered = true;
    collector.add(Case { id, ..framing.ask_one(question, Some((&PASSAGES, passages)), collector.options.order)? })
}

fn briefly(question: &str) -> String {
    format!("{} Answer in 1 to 3 words.", question.trim())
}
