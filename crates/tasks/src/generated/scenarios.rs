//! Four tasks of an agent, each with the results of its tools and five questions.

use anyhow::Result;
use pressgauge_support::Random;

use super::SCENARIO_STREAM;
use super::kinds::KINDS;
use super::payload::Detail;
use super::texts::Text;
use crate::framing::{Framing, Payload, Tool};
use crate::{Case, Options};

/// One tool's result, with its size and the number of questions on it.
enum ToolResult {
    Records { kind: usize, size: usize, questions: usize },
    Text(Text, usize, &'static [f64]),
}

const SCENARIOS: [(&str, &str, &[ToolResult]); 4] = [
    ("code-search", "Find where the code retries.", &[ToolResult::Records { kind: 3, size: 100, questions: 5 }]),
    (
        "incident",
        "Requests have been failing since ten o'clock. Find out why.",
        &[
            ToolResult::Text(Text::Log, 500, &[0.31, 0.58, 0.83]),
            ToolResult::Records { kind: 2, size: 150, questions: 2 },
        ],
    ),
    (
        "exploration",
        "I am new to this repository. Look around.",
        &[
            ToolResult::Text(Text::Manifest, 120, &[0.64]),
            ToolResult::Text(Text::SearchHits, 150, &[0.12, 0.71]),
            ToolResult::Text(Text::Source, 60, &[0.37, 0.9]),
        ],
    ),
    (
        "triage",
        "Go through the open issues and the pending change.",
        &[ToolResult::Records { kind: 0, size: 60, questions: 4 }, ToolResult::Text(Text::Diff, 24, &[0.55])],
    ),
];

pub(crate) fn cases(options: &Options) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for (index, (name, task, results)) in SCENARIOS.into_iter().enumerate() {
        let mut random = Random::stream(options.seed, SCENARIO_STREAM, index);
        let result = |result: &ToolResult| -> (&Tool, Payload) {
            match *result {
                ToolResult::Text(text, size, depths) => (text.tool(), text.payload(size, depths, &mut random)),
                ToolResult::Records { kind, size, questions } => {
                    let mut payload = Payload::new(&KINDS[kind], size, Detail::Full, index, &mut random);
                    // The later questions are the harder ones.
                    payload.questions.drain(..payload.questions.len() - questions);
                    (&KINDS[kind].tool, payload)
                }
            }
        };
        cases.extend(Framing::LOOKUP.ask(
            name,
            task,
            &results.iter().map(result).collect::<Vec<_>>(),
            options.order,
        )?);
    }
    Ok(cases)
}
