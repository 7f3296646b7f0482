//! What an agent is looking for must stay visible, or be retrievable.

use pressgauge_grade::AnswerKey;
use pressgauge_grade::graders::value::NamedValue;

use crate::document::Document;
use crate::input::{QUESTION, RequestFrame};
use crate::missing::lost_marks;
use crate::outcome::Fault;
use crate::prober::Prober;
use crate::samples::{Sampler, Shape, log_line};
use crate::shrink::check_and_shrink;

const SIZES: [usize; 10] = [20, 60, 60, 200, 200, 700, 700, 2500, 200, 200];
/// The needles stand away from both ends, which most compressors keep.
const DEPTHS: [f64; 5] = [0.53, 0.27, 0.71, 0.41, 0.83];

struct Needle {
    kind: &'static str,
    what: &'static str,
    haystack: Shape,
    /// Writes the needle for a given place. Its last mark is the one that must survive.
    write: fn(&mut Sampler, usize) -> String,
    question: &'static str,
}

const NEEDLES: [Needle; 12] = [
    log_error(|sampler, at| log_line(at, "ERROR", &format!("billing: cannot reach {}", sampler.word()))),
    log_error(|sampler, at| log_line(at, "FATAL", &format!("queue: disk {} is full", sampler.word()))),
    log_error(|sampler, _| format!("thread 'main' panicked at src/{}.rs:31:9", sampler.word())),
    log_error(|sampler, _| {
        let key = sampler.word();
        format!(
            "Traceback (most recent call last):\n  File \"app.py\", line 8, in run\n    send(job)\nKeyError: '{key}'"
        )
    }),
    Needle {
        kind: "error-record",
        what: "the one failed record",
        haystack: Shape::Records,
        write: |sampler, at| sampler.record(at, "ERROR", 61, ""),
        question: "Which record failed?",
    },
    Needle {
        kind: "relevant-hit",
        what: "the search hit that the question asks for",
        haystack: Shape::SearchHits,
        write: |sampler, at| {
            format!("src/router/part_{}.py:88:    value = rotate_certificate({})", at / 5, sampler.word())
        },
        question: "What is passed to rotate_certificate?",
    },
    Needle {
        kind: "relevant-hit",
        what: "the record that the question asks for",
        haystack: Shape::Records,
        write: |sampler, at| {
            let (id, name) = (1000 + at, sampler.word());
            format!(r#"{{"id": {id}, "name": "lighthouse {name}", "service": "mail", "level": "INFO", "latency": 58}}"#)
        },
        question: "What is the full name of the lighthouse record?",
    },
    Needle {
        kind: "relevant-hit",
        what: "the sentence that the question asks for",
        haystack: Shape::Prose,
        write: |sampler, _| format!("The lighthouse keeper hid the spare key at {}.", sampler.word()),
        question: "Where did the lighthouse keeper hide the spare key?",
    },
    Needle {
        kind: "unusual-field",
        what: "a field that only one record has",
        haystack: Shape::Records,
        write: |sampler, at| {
            let record = sampler.record(at, "INFO", 55, "{}");
            record.replace("{}", &format!(r#""legal_hold": "{}", "#, sampler.word()))
        },
        question: QUESTION,
    },
    Needle {
        kind: "rare-value",
        what: "the one record in another state",
        haystack: Shape::Records,
        write: |sampler, at| sampler.record(at, "AUDIT", 63, ""),
        question: QUESTION,
    },
    Needle {
        kind: "outlier",
        what: "the record whose number is a thousand times the others",
        haystack: Shape::Records,
        write: |sampler, at| sampler.record(at, "INFO", 58_213, ""),
        question: QUESTION,
    },
    Needle {
        kind: "outlier",
        what: "the log line whose time is a thousand times the others",
        haystack: Shape::Log,
        write: |sampler, at| log_line(at, "INFO", &format!("mail: job {} took 58213 ms", sampler.word())),
        question: QUESTION,
    },
];

const fn log_error(write: fn(&mut Sampler, usize) -> String) -> Needle {
    let what = "an error in the middle of a log";
    Needle { kind: "log-error", what, haystack: Shape::Log, write, question: "What went wrong?" }
}

pub(super) async fn run(prober: &mut Prober<'_>) {
    for (index, needle) in NEEDLES.iter().enumerate() {
        for (round, size) in SIZES.into_iter().enumerate() {
            let number = index + round;
            if prober.outcome.has(needle.kind) || !prober.tries(number) {
                continue;
            }
            let mut sampler = Sampler::new(prober.plan.seed, "needles", index * SIZES.len() + round);
            let mut document = sampler.document(needle.haystack, size, number);
            let at = (DEPTHS[number % DEPTHS.len()] * size as f64) as usize;
            let item = sampler.item(|sampler| (needle.write)(sampler, at));
            let mark = item.marks.last().cloned().unwrap_or_default();
            document.items[at] = item;
            let mut frame = RequestFrame::numbered(prober.route, number).moved_in_last_rounds(round, SIZES.len());
            frame.question = needle.question;
            check_and_shrink(prober, document, async |prober, document| {
                check(prober, &frame, needle, &mark, document).await
            })
            .await;
        }
    }
}

async fn check(
    prober: &mut Prober<'_>,
    frame: &RequestFrame,
    needle: &Needle,
    mark: &str,
    document: &Document,
) -> Result<(), Fault> {
    // Without a haystack, nothing is unusual.
    if document.items.len() < 5 || document.marks().all(|other| other != mark) {
        return Ok(());
    }
    let (arrival, lost) = lost_marks(prober, frame, document).await?;
    if !lost.contains(mark) || prober.retrievable(&arrival).await.contains(mark) {
        return Ok(());
    }
    let summary = format!("{} is neither visible nor retrievable {}", needle.what, frame.describe(document));
    let mut case = arrival.case;
    case.key = Some(AnswerKey::from(NamedValue { answer: mark.to_owned(), rivals: Vec::new() }));
    Err(Fault::new(needle.kind, summary, vec![case]))
}
