//! Comparing two replies where there is no answer key.

use std::sync::LazyLock;

use pressgauge_wire::{Dialect, Edits, Reply, ToolCall, minify};
use regex::Regex;
use serde_json::Value;

use crate::terms::pattern;

/// What a reply comes to. Two replies agree if this is equal.
///
/// For tool calls it is their names and arguments, in any order. For text it is the final answer:
/// the code, or what is called the answer, or the number that it concludes with, or else all of it.
pub fn gist(reply: &Reply) -> String {
    if reply.calls.is_empty() {
        return final_answer(reply.text.trim_end());
    }
    let write = |call: &ToolCall| {
        let arguments = serde_json::from_str(&call.arguments).map(|mut value: Value| {
            value.sort_all_objects();
            value.to_string()
        });
        format!("\0{}({})", call.name, arguments.unwrap_or_else(|_| call.arguments.clone()))
    };
    let mut calls: Vec<String> = reply.calls.iter().map(write).collect();
    calls.sort();
    calls.concat()
}

fn final_answer(text: &str) -> String {
    static STATED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)(?:^|\n)####\s*(\S.*)$|\\boxed\{([^{}]+)\}\W*$|\banswer(?: is\b:?|:)\s*(\S.*)$")
    });
    static ENDING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:^|[\s*`\x22])(-?[$€£]?\d[\d,]*(?:\.\d+)?%?)[.!*`\x22]*$"));
    static NEGATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)n't\b|\b(?:no|not|never|cannot|avoid)\b"));
    // In "more than 5" and "3 and 5", the last number is not the answer.
    static QUALIFIED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)\b(?:than|least|most|over|under|and|or|to)\b|,\s"));
    static CONCLUDING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^(?:(?:so|therefore|thus|hence)\b,?|it is|it's|that is)\s"));
    if text.contains("```") {
        let parts = |first: usize| text.split("```").skip(first).step_by(2);
        let is_warned_against = parts(0).any(|prose| NEGATION.is_match(prose));
        return format!(
            "{is_warned_against}{}",
            code(&parts(1).map(|block| block.split_once('\n').map_or(block, |(_, code)| code)).collect::<String>())
        );
    }
    let stated =
        STATED.captures(text).and_then(|found| found.iter().skip(1).flatten().next()).map(|found| found.as_str());
    if stated.is_none() && text.lines().any(|line| line.starts_with("  ") || line.starts_with('\t')) {
        return code(text);
    }
    let answer = stated.unwrap_or(text).trim();
    let last_sentence = answer.rsplit('\n').next().and_then(|line| line.rsplit(". ").next()).unwrap_or(answer);
    let conclusion = CONCLUDING
        .find(last_sentence)
        .map(|cue| &last_sentence[cue.end()..])
        .or((!answer.contains(char::is_whitespace)).then_some(answer));
    match conclusion
        .filter(|words| !NEGATION.is_match(words) && !QUALIFIED.is_match(words))
        .and_then(|words| ENDING.captures(words))
    {
        Some(number) => {
            let number = number[1].replace([',', '$'], "");
            number
                .split_once('.')
                .filter(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'))
                .map_or(number.as_str(), |(whole, _)| whole)
                .to_owned()
        }
        None => answer
            .to_lowercase()
            .replace(['*', '`', '"'], "")
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .trim_end_matches(['.', '!'])
            .to_owned(),
    }
}

fn code(text: &str) -> String {
    text.lines().map(str::trim_end).filter(|line| !line.is_empty()).flat_map(|line| ["\n", line]).collect()
}

/// The body with a change that alters no meaning. JSON tool results are spaced anew. Others, in
/// which indentation may matter, get one more line break, as does the question if there is none.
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
