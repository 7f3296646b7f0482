//! Tool results that are not lists of records. Each is a run of units, and each unit holds a number
//! that occurs nowhere else.

use pressgauge_grade::graders::value::NamedValue;
use pressgauge_grade::{AnswerKey, Evidence};
use pressgauge_support::Random;

use super::kinds::{ROLES, TOPICS, VERBS, timestamp};
use crate::framing::{Payload, Question, Tool};

/// Each kind of text draws five-digit numbers from a range of its own.
const NUMBERS_PER_KIND: usize = 18_000;
const NAMES: usize = VERBS.len() * TOPICS.len() * ROLES.len();
const UNITS_PER_FILE: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Text {
    Log,
    SearchHits,
    Diff,
    Source,
    Manifest,
}

struct Unit {
    at: usize,
    name: String,
    number: usize,
    is_asked_about: bool,
}

impl Text {
    pub(super) const ALL: [(&str, Text); 5] = [
        ("log", Text::Log),
        ("search", Text::SearchHits),
        ("diff", Text::Diff),
        ("source", Text::Source),
        ("manifest", Text::Manifest),
    ];

    /// These are averages in `o200k_base`.
    pub(super) fn tokens_per_unit(self) -> usize {
        match self {
            Text::Log => 25,
            Text::SearchHits => 20,
            Text::Diff => 55,
            Text::Source => 34,
            Text::Manifest => 35,
        }
    }

    pub(super) fn tool(self) -> &'static Tool {
        match self {
            Text::Log => &Tool { name: "get_logs", description: "Returns a service's log.", request: "Fetch the log." },
            Text::SearchHits => {
                &Tool { name: "grep", description: "Searches files.", request: "Search the code for limits." }
            }
            Text::Diff => &Tool { name: "git_diff", description: "Shows the changes.", request: "Show what changed." },
            Text::Source => &Tool { name: "open_file", description: "Returns a file.", request: "Open jobs.py." },
            Text::Manifest => {
                &Tool { name: "list_assets", description: "Lists built files.", request: "List the assets." }
            }
        }
    }

    /// Writes a text of `size` units, with a question on the unit at each depth from 0 to 1.
    pub(super) fn payload(self, size: usize, depths: &[f64], random: &mut Random) -> Payload {
        let size = size.clamp(depths.len().max(1), NAMES);
        let asked: Vec<usize> = depths.iter().map(|depth| (depth * (size - 1) as f64).round() as usize).collect();
        let (names, numbers) = (random.distinct(size, NAMES), random.distinct(size, NUMBERS_PER_KIND));
        let unit = |at: usize| {
            let (verb, rest) = (VERBS[names[at] % VERBS.len()], names[at] / VERBS.len());
            let name = format!("{verb}_{}_{}", TOPICS[rest % TOPICS.len()], ROLES[rest / TOPICS.len()]);
            Unit {
                at,
                name,
                number: 10_000 + self as usize * NUMBERS_PER_KIND + numbers[at],
                is_asked_about: asked.contains(&at),
            }
        };
        let units: Vec<Unit> = (0..size).map(unit).collect();
        let question = |&at: &usize| {
            let answer = units[at].number.to_string();
            let rivals = units.iter().filter(|unit| unit.at != at).map(|unit| unit.number.to_string()).collect();
            let evidence = Some(Evidence::Text { text: answer.clone() });
            Question {
                text: self.question(&units[at].name),
                key: AnswerKey::from(NamedValue { answer, rivals }),
                evidence,
            }
        };
        let written: Vec<String> = units.iter().map(|unit| self.write(unit, random)).collect();
        let text = match self {
            Text::Manifest => format!("{{\n{}\n}}", written.join(",\n")),
            _ => written.join("\n") + "\n",
        };
        Payload { text, questions: asked.iter().map(question).collect() }
    }

    fn question(self, name: &str) -> String {
        match self {
            Text::Log => format!("With which code did the job {name} fail?"),
            Text::SearchHits => format!("What is the value of {name}_limit?"),
            Text::Diff => format!("What is the new value of {name}_limit?"),
            Text::Source => format!("Which number does the function {name} return?"),
            Text::Manifest => format!("What is the size of {name}.js?"),
        }
    }

    fn write(self, unit: &Unit, random: &mut Random) -> String {
        let Unit { at, name, number, .. } = unit;
        let (verb, topic) = (random.pick(&VERBS), random.pick(&TOPICS));
        let (file, line) = (at / UNITS_PER_FILE, 10 + 30 * (at % UNITS_PER_FILE) + random.below(20));
        let path = format!(
            "src/{}/{}_{}.py",
            TOPICS[file / ROLES.len() % TOPICS.len()],
            ROLES[file % ROLES.len()],
            file / (ROLES.len() * TOPICS.len())
        );
        match self {
            Text::Log if unit.is_asked_about => {
                format!("{} ERROR job {name} failed with code {number}", timestamp(36_000 + 2 * at))
            }
            Text::Log => format!("{} INFO job {name} finished with {number} rows", timestamp(36_000 + 2 * at)),
            Text::SearchHits => format!("{path}:{line}:    {name}_limit = {number}"),
            Text::Diff => {
                let heading = format!("diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n");
                format!(
                    "{}@@ -{line},5 +{line},5 @@\n def {verb}_{topic}(job):\n     job.{verb}()\n-    {name}_limit = None\n+    {name}_limit = {number}\n     job.wait()\n     return job",
                    if at.is_multiple_of(UNITS_PER_FILE) { &heading } else { "" }
                )
            }
            Text::Source => format!(
                "def {name}(job):\n    \"\"\"Runs the {topic} step of a job.\"\"\"\n    if job.is_ready():\n        job.{verb}(\"{topic}\")\n    return {number}\n\n"
            ),
            Text::Manifest => {
                let hash = random.below(1 << 28) | 0xa000_0000;
                format!(
                    "  \"{name}.js\": {{\n    \"file\": \"assets/{name}-{hash:x}.js\",\n    \"size\": {number}\n  }}"
                )
            }
        }
    }
}
