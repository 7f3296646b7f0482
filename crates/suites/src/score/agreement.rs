//! Comparing two replies where there is no answer key.

use std::sync::LazyLock;

use pressgauge_wire::{Dialect, Edits, Reply, ToolCall, minify};
use regex::Regex;
use serde_json::Value;

use crate::terms::pattern;

/// What a reply comes to. Two replies agree if this is equal.
///
/// For tool calls it is their names and arguments, in any order. For text it is the final answer:
/// the code, or what is called the answer, or the number that ends it, or else all of it.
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
    static DOUBT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)n't\b|\b(?:no|not|never|cannot|than|least|most|over|under|and|or|to)\b|\d,\s"));
    if text.contains("```") {
        return code(
            &text
                .split("```")
                .skip(1)
                .step_by(2)
                .map(|block| block.split_once('\n').map_or(block, |(_, code)| code))
                .collect::<String>(),
        );
    }
    if text.lines().any(|line| line.starts_with("  ") || line.starts_with('\t')) {
        return code(text);
    }
    let stated = STATED
        .captures(text)
        .and_then(|found| found.iter().skip(1).flatten().next())
        .map_or(text, |found| found.as_str());
    // In "not 5", "more than 5" and "3 and 5", the last number is not the answer.
    let last_sentence = stated.rsplit(['\n', ':']).next().and_then(|line| line.rsplit(". ").next()).unwrap_or(stated);
    match ENDING.captures(stated).filter(|_| !DOUBT.is_match(last_sentence)) {
        Some(number) => {
            let number = number[1].replace([',', '$', '€', '£'], "");
            number
                .split_once('.')
                .filter(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'))
                .map_or(number.as_str(), |(whole, _)| whole)
                .to_owned()
        }
        None => stated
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

/// The body with a change that alters no meaning: its tool results are indented anew or, if it has
/// none, its question gets one more line break.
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
    match minify(text).filter(|_| !text.trim().contains('\n') && text.contains(',')) {
        Some(minified) if minified != text.trim() => minified,
        Some(_) => STRING_OR_COMMA
            .replace_all(text, |found: &regex::Captures<'_>| found.get(1).map_or(", ", |kept| kept.as_str()).to_owned())
            .into_owned(),
        None => text.split_inclusive('\n').flat_map(|line| ["  ", line]).collect(),
    }
}
