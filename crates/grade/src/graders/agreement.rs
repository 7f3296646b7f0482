//! Grades a reply by whether it agrees with the baseline's, where there is no answer key.

use std::sync::LazyLock;

use pressgauge_protocol::{Dialect, Edits, Reply, Request, ToolCall, minify};
use pressgauge_support::pattern;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::reading::words::only_number;
use crate::{Answer, Grader, JudgeTask, Mark, NoAnswer, References, Score};

/// A question may come after a long passage, which the judge does not need.
const MAX_QUESTION_BYTES: usize = 1000;
const MAX_JUDGED_ANSWER_BYTES: usize = 300;

/// The reply must say what the baseline's reply says.
#[derive(Debug, Serialize, Deserialize)]
pub struct Agreement {}

#[typetag::serde(name = "baseline")]
impl Grader for Agreement {
    fn grade(&self, answer: &Answer<'_>) -> Score {
        let mark = match answer.baseline {
            _ if NoAnswer::of(answer.reply).is_some() => Mark::NoAnswer,
            Some(baseline) => Mark::of(normal_form(baseline) == normal_form(answer.reply)),
            None => Mark::CannotTell,
        };
        Score::new(mark, None)
    }

    fn expected(&self) -> String {
        "what the baseline answers".to_owned()
    }

    fn compares_with_baseline(&self) -> bool {
        true
    }

    fn accepts_calls(&self) -> bool {
        true
    }

    fn judge_task(&self) -> Option<JudgeTask> {
        Some(JudgeTask::Agreement)
    }

    fn references_for_judge(&self, request: &Request, reply: &Reply, baseline: Option<&Reply>) -> Option<References> {
        let baseline = baseline?;
        if !is_one_sentence(reply) || !is_one_sentence(baseline) || normal_form(baseline) == normal_form(reply) {
            return None;
        }
        let asked = request.question().map_or("", |block| &block.text);
        let question = asked[asked.floor_char_boundary(asked.len().saturating_sub(MAX_QUESTION_BYTES))..].to_owned();
        Some(References { question, right: vec![baseline.answer_text().into_owned()], wrong: Vec::new() })
    }
}

/// The judge was calibrated on answers of one sentence, so it has no say on calls, on code or on long texts.
fn is_one_sentence(reply: &Reply) -> bool {
    let text = reply.answer_text();
    reply.calls.is_empty() && text.len() <= MAX_JUDGED_ANSWER_BYTES && !text.trim().contains(['\n', '`', '=', '{', '<'])
}

/// All that a reply says, without what differs only in form. Two whole replies agree if this is equal.
///
/// It holds the text and the calls, the latter by name and arguments and in their order. Code keeps its case and its
/// indentation.
pub fn normal_form(reply: &Reply) -> String {
    let write = |call: &ToolCall| {
        let arguments = serde_json::from_str(&call.arguments).map(|mut value: Value| {
            value.sort_all_objects();
            value.to_string()
        });
        format!("\0{}({})", call.name, arguments.unwrap_or_else(|_| call.arguments.clone()))
    };
    let calls: Vec<String> = reply.calls.iter().map(write).collect();
    let text = reply.answer_text();
    let part = |(at, part): (usize, &str)| match at % 2 == 1 {
        true => normal_code(without_language(part)),
        false if part.lines().any(|line| line.starts_with("  ") || line.starts_with('\t')) => normal_code(part),
        false => normal_prose(part),
    };
    text.split("```").enumerate().map(part).collect::<Vec<_>>().join("\n```\n") + &calls.concat()
}

fn without_language(block: &str) -> &str {
    let is_language = |first_line: &&str| first_line.trim().chars().all(|c| c.is_alphanumeric() || "+#".contains(c));
    block
        .split_once('\n')
        .filter(|(first_line, code)| is_language(first_line) && !code.trim().is_empty())
        .map_or(block, |(_, code)| code)
}

fn normal_code(text: &str) -> String {
    text.lines().map(str::trim_end).filter(|line| !line.is_empty()).flat_map(|line| ["\n", line]).collect()
}

/// Leaves out emphasis, spacing, the capital that opens a reply, and an opening such as "The answer is".
fn normal_prose(text: &str) -> String {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)^(?:(?:so|therefore|thus|hence),?\s+)?(?:####\s*|(?:the )?(?:final )?answer(?: is\b:?|:)\s*|it(?: is|'s)\s+)?",
        )
    });
    static MARKED_UP: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\B\*\*(\w(?:[^*\n]*[^*\s/])?)\*\*\B|\\boxed\{([^{}]+)\}"));
    let text = MARKED_UP.replace_all(text.trim(), "$1$2");
    let text = OPENING.replace(&text, "");
    let text = text.strip_suffix(['.', '!']).filter(|rest| !rest.ends_with([' ', '.'])).unwrap_or(&text);
    let is_bare_number = text.chars().all(|c| c.is_ascii_digit() || "-−.,$".contains(c));
    if let Some(number) = only_number(text).filter(|_| is_bare_number) {
        return number.currency.into_iter().chain(number.text.chars()).collect();
    }
    // Further on, as in `rm -rf Build`, another case may be another thing.
    let first_word = text.split_whitespace().next().unwrap_or_default();
    let is_plain = first_word.trim_end_matches([',', '.', ':', '!']).chars().all(char::is_alphabetic)
        && (!first_word.chars().skip(1).any(char::is_uppercase) || !first_word.chars().any(char::is_lowercase));
    let text = if is_plain { text.replacen(first_word, &first_word.to_lowercase(), 1) } else { text.to_owned() };
    let spaced_once = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    normal_code(&text.lines().map(spaced_once).collect::<Vec<_>>().join("\n"))
}

/// Changes a request in a way that alters no meaning, to learn how often the model changes its answer anyway.
///
/// JSON tool results are spaced anew. Other results, in which indentation may matter, get one more line break. So does the
/// question, if the request has no result.
pub fn harmlessly_changed(dialect: Dialect, body: &str) -> Option<String> {
    let (request, mut edits) = (dialect.read_request(body.as_bytes()).ok()?, Edits::default());
    request.tool_results().for_each(|result| edits.replace(result, &reindented(&result.text)));
    if let Some(question) = request.question().filter(|_| request.tool_results().all(|result| result.text.is_empty())) {
        edits.replace(question, &format!("{}\n", question.text));
    }
    String::from_utf8(edits.apply(body.as_bytes())?).ok()
}

fn reindented(text: &str) -> String {
    static STRING_OR_COMMA: LazyLock<Regex> = LazyLock::new(|| pattern(r#"("(?:[^"\\]|\\.)*")|,"#));
    match minify(text).filter(|_| text.contains(',')) {
        Some(_) if text.trim().contains('\n') => text
            .split_inclusive('\n')
            .flat_map(|line| [&line[..line.len() - line.trim_start_matches([' ', '\t']).len()], " ", line])
            .collect(),
        Some(minified) if minified != text.trim() => minified,
        Some(_) => STRING_OR_COMMA
            .replace_all(text, |found: &regex::Captures<'_>| found.get(1).map_or(", ", |kept| kept.as_str()).to_owned())
            .into_owned(),
        None => format!("{text}\n"),
    }
}
