//! GSM8K (Cobbe et al. 2021), five-shot, as lm-eval sends it or with the same shots before every problem.

use anyhow::{Context, Result};
use pressgauge_grade::AnswerKey;
use pressgauge_grade::graders::final_number::FinalNumber;
use pressgauge_support::Random;
use serde::Deserialize;

use crate::Case;
use crate::data::DataSet;
use crate::python::{LM_EVAL_MAX_TOKENS, lm_eval_request};

const SHOTS: usize = 5;
const SHOT_SEED: u32 = 1234;
/// With lm-eval's limit of 256 tokens, a chat model is cut off in about a quarter of its solutions.
const FIXED_MAX_TOKENS: u64 = 512;
const STOP: [&str; 3] = ["Question:", "</s>", "<|im_end|>"];

#[derive(Clone, Copy)]
pub(crate) enum Layout {
    /// Each shot is a user turn and an assistant turn.
    Turns,
    OneMessage,
    /// The turns of the first problem stand before every problem, so that a model server reads them only once.
    FixedTurns,
}

#[derive(Deserialize)]
struct Problem {
    question: String,
    answer: String,
}

pub(crate) fn cases(set: &DataSet, layout: Layout, limit: Option<usize>) -> Result<Vec<Case>> {
    let train = read(set, "gsm8k/train.jsonl")?;
    let mut random = Random::new(&[SHOT_SEED]);
    let max_tokens = if let Layout::FixedTurns = layout { FIXED_MAX_TOKENS } else { LM_EVAL_MAX_TOKENS };
    let case = |(index, problem): (usize, Problem)| {
        if let Layout::FixedTurns = layout {
            random = Random::new(&[SHOT_SEED]);
        }
        let shots = random.distinct(SHOTS, train.len()).into_iter().map(|shot| &train[shot]);
        let messages: Vec<(&str, String)> = match layout {
            Layout::Turns | Layout::FixedTurns => {
                let turns = shots.flat_map(|shot| [("user", shot.prompt()), ("assistant", shot.answer.clone())]);
                turns.chain([("user", problem.prompt())]).collect()
            }
            Layout::OneMessage => {
                let worked: String = shots.map(|shot| format!("{} {}\n\n", shot.prompt(), shot.answer)).collect();
                vec![("user", worked + &problem.prompt())]
            }
        };
        let answer = problem.answer.rsplit("####").next().unwrap_or_default().trim().to_owned();
        Case::new(
            format!("gsm8k-{index}"),
            lm_eval_request(&messages, &STOP, max_tokens),
            AnswerKey::from(FinalNumber { answer }),
        )
    };
    Ok(read(set, "gsm8k/test.jsonl")?.into_iter().take(limit.unwrap_or(usize::MAX)).enumerate().map(case).collect())
}

fn read(set: &DataSet, path: &str) -> Result<Vec<Problem>> {
    let parse = |(index, line): (usize, &str)| {
        serde_json::from_str(line).with_context(|| format!("{path}, line {}", index + 1))
    };
    set.text(path)?.lines().enumerate().map(parse).collect()
}

impl Problem {
    fn prompt(&self) -> String {
        format!("Question: {}\nAnswer:", self.question)
    }
}
