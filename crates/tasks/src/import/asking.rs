//! Puts a question from a file to the model, with its context as a tool result.

use anyhow::Result;
use pressgauge_grade::{AnswerKey, Evidence};

use crate::Case;
use crate::collector::Collector;
use crate::framing::{Framing, Question, Tool};

pub(super) const PASSAGES: Tool =
    Tool { name: "search_passages", description: "Returns passages on a topic.", request: "Find the passage." };
/// Unanswerable questions get the same instruction as the others, or it would give them away.
pub(super) const SPANS: Framing<'static> = Framing {
    instruction: "Answer each question with the shortest phrase from the passage, not with a sentence. If the passage has no answer, say: unanswerable",
    // The examples are model-written. Without them a small model answers in sentences, which never match exactly.
    examples: &[
        [
            "The bridge was opened in 1932 by the city's mayor, and carries two railway lines.\nWhen was the bridge opened? Answer in 1 to 3 words.",
            "1932",
        ],
        ["Who opened the bridge? Answer in 1 to 3 words.", "the city's mayor"],
        ["What does the bridge carry? Answer in 1 to 3 words.", "two railway lines"],
    ],
    acknowledgement: "Ready.",
    max_tokens: 24,
    is_one_line: true,
};

/// Adds one question, with the place of its answer in the context if it can be told.
pub(super) fn ask(
    id: String,
    text: String,
    key: AnswerKey,
    context: Option<(&Tool, String)>,
    framing: &Framing<'_>,
    collector: &mut Collector,
) -> Result<()> {
    let stated = key.stated_answer().filter(|_| context.is_some()).map(str::to_owned);
    collector.is_ordered |= context.is_some();
    let case = framing.ask_one(Question { text, key, evidence: None }, context, collector.options.order)?;
    let evidence = stated.zip(case.read().ok()).and_then(|(answer, request)| Evidence::locate(&answer, &request));
    collector.add(Case { id, evidence, ..case })
}
