//! Four tasks of an agent, each with the results of its tools and five questions.

use anyhow::Result;

use super::SCENARIO_STREAM;
use super::kinds::KINDS;
use super::payload::Detail;
use super::texts::Text;
use crate::framing::{Framing, Payload, Tool};
use crate::{Case, Options, Random};

/// One tool's result, with its size and the number of questions on it.
enum Finding {
    Records { kind: usize, size: usize, questions: usize },
    Text(Text, usize, &'static [f64]),
}

const SCENARIOS: [(&str, &str, &[Finding]); 4] = [
    ("code-search", "Find where the code retries.", &[Finding::Records { kind: 3, size: 100, questions: 5 }]),
    (
        "incident",
        "Requests have been failing since ten o'clock. Find out why.",
        &[Finding::Text(Text::Log, 500, &[0.31, 0.58, 0.83]), Finding::Records { kind: 2, size: 150, questions: 2 }],
    ),
    (
        "exploration",
        "I am new to this repository. Look around.",
        &[
            Finding::Text(Text::Manifest, 120, &[0.64]),
            Finding::Text(Text::SearchHits, 150, &[0.12, 0.71]),
            Finding::Text(Text::Source, 60, &[0.37, 0.9]),
        ],
    ),
    (
        "triage",
        "Go through the open issues and the pending change.",
        &[Finding::Records { kind: 0, size: 60, questions: 4 }, Finding::Text(Text::Diff, 24, &[0.55])],
    ),
];

pub(crate) fn cases(options: &Options) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for (index, (name, task, findings)) in SCENARIOS.into_iter().enumerate() {
        let mut random = Random::stream(options.seed, SCENARIO_STREAM, index);
        let result = |finding: &Finding| -> (&Tool, Payload) {
            match *finding {
                Finding::Text(text, size, depths) => (text.tool(), text.payload(size, depths, &mut random)),
                Finding::Records { kind, size, questions } => {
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
            &findings.iter().map(result).collect::<Vec<_>>(),
            options.order,
        )?);
    }
    Ok(cases)
}
