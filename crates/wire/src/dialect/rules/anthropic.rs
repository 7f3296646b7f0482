//! The rules of Anthropic's Messages.

use std::collections::HashSet;

use super::{
    CHOICE_OF_MISSING_TOOL, CONTENT_OF_WRONG_TYPE, EMPTY_CONTENT, Findings, MALFORMED_CALL, MALFORMED_TOOL, inner,
    is_content, is_empty_list, is_identifier, objects,
};
use crate::raw::{Node, Object};

const MAX_CACHE_MARKS: usize = 4;
/// The types that the other dialects give their parts, which a proxy that serves them all may let slip in.
const FOREIGN_TYPES: [&str; 5] = ["image_url", "input_text", "output_text", "input_image", "file"];

/// What is carried from one message to the next.
struct Check<'f> {
    findings: &'f mut Findings,
    call_ids: HashSet<String>,
    /// For each cache mark in the order of the prompt, whether it asks for an hour.
    cache_marks: Vec<bool>,
    provider_has_history: bool,
}

pub(super) fn check(root: &Object<'_>, findings: &mut Findings) {
    let provider_has_history = inner(root, "thread").is_some_and(|thread| thread.string("type") != "create");
    let mut check = Check { findings, call_ids: HashSet::new(), cache_marks: Vec::new(), provider_has_history };
    check.tools(root);
    root.get("system").into_iter().for_each(|system| check.nested_content(system));
    check.messages(&objects(root, "messages"));
    check.note_cache_mark(root);
    let Check { findings, cache_marks, .. } = check;
    findings.require(cache_marks.len() <= MAX_CACHE_MARKS, "there are over 4 `cache_control` marks");
    let is_longest_first = cache_marks.is_sorted_by(|earlier, later| earlier >= later);
    findings.require(is_longest_first, "a `cache_control` mark of an hour follows one of five minutes");

    let limit = root.parse::<u64>("max_tokens");
    findings.require(limit.is_some(), "`max_tokens` is missing");
    let budget = inner(root, "thinking").and_then(|thinking| thinking.parse::<u64>("budget_tokens"));
    findings.require(budget.is_none() || budget < limit, "`max_tokens` leaves no room beside the budget for thinking");
}

impl Check<'_> {
    fn tools(&mut self, root: &Object<'_>) {
        let tools = objects(root, "tools");
        for tool in &tools {
            let is_own = ["", "custom"].contains(&tool.string("type").as_str());
            let is_sound = tool.string("type") != "function"
                && (!is_own || inner(tool, "input_schema").is_some_and(|schema| schema.get("type").is_some()));
            self.findings.require(is_sound, MALFORMED_TOOL);
            self.note_cache_mark(tool);
        }
        let choice = inner(root, "tool_choice");
        let is_forced = choice.as_ref().is_some_and(|choice| choice.string("type") == "any");
        self.findings.require(!is_forced || !tools.is_empty(), CHOICE_OF_MISSING_TOOL);
        let named: Vec<Object<'_>> = tools.into_iter().filter(|tool| tool.get("name").is_some()).collect();
        self.findings.check_functions(&named, "input_schema", choice.map(|choice| choice.string("name")));
    }

    fn messages(&mut self, messages: &[Object<'_>]) {
        let role = |message: &Object<'_>| message.string("role");
        self.findings.require(
            messages.first().is_some_and(|first| role(first) == "user"),
            "the first message is not the user's",
        );
        // Newer models refuse to go on from the assistant's own words.
        self.findings.require(
            messages.last().is_some_and(|last| role(last) != "assistant"),
            "the last message is the assistant's",
        );
        let mut signed_before_open_turn = 0;
        // The provider reads neighbouring messages of one role as one turn.
        for turn in messages.chunk_by(|one, other| role(one) == role(other)) {
            let role = role(&turn[0]);
            self.findings
                .require(role == "user" || role == "assistant", "a message is neither the user's nor the assistant's");
            let signed_before = self.findings.signed.len();
            let answers_calls = !self.findings.awaited.is_empty();
            if role != "user" {
                self.findings.require_all_answered();
            }
            turn.iter().for_each(|message| self.message(message, &role));
            match role.as_str() {
                "assistant" => signed_before_open_turn = signed_before,
                "user" => {
                    self.findings.require_all_answered();
                    let signed = self.findings.signed.len();
                    self.findings.signed_in_open_turn =
                        if answers_calls { signed - signed_before_open_turn } else { 0 };
                }
                _ => {}
            }
        }
    }

    fn message(&mut self, message: &Object<'_>, role: &str) {
        let Some(content) = message.get("content") else { return self.findings.require(false, EMPTY_CONTENT) };
        self.findings.require(!is_empty_list(content) && !is_blank(content), EMPTY_CONTENT);
        self.findings.require(is_content(content, |kind| !FOREIGN_TYPES.contains(&kind)), CONTENT_OF_WRONG_TYPE);
        self.findings.require(
            message.get("cache_control").is_none(),
            "a `cache_control` mark is on a message, and not on a block",
        );
        let parts = objects(message, "content");
        for (at, part) in parts.iter().enumerate() {
            let kind = part.string("type");
            // A turn's results must come before all else in it.
            if role == "user" && kind != "tool_result" {
                self.findings.require_all_answered();
            }
            match kind.as_str() {
                "tool_use" => {
                    let (id, has_object) = (part.string("id"), inner(part, "input").is_some());
                    let is_sound = is_identifier(&id, usize::MAX) && !part.string("name").is_empty() && has_object;
                    self.findings.require(is_sound, MALFORMED_CALL);
                    self.findings.require(role == "assistant", "a tool call stands outside an assistant's message");
                    self.findings.require(self.call_ids.insert(id.clone()), "two tool calls have one id");
                    self.findings.awaited.push(id);
                }
                "tool_result" => self.result(part, role),
                "thinking" | "redacted_thinking" => {
                    let is_after_text = at > 0 && parts[0].string("type") == "text";
                    self.findings.require(
                        role == "assistant" && !is_after_text,
                        "signed thinking does not open an assistant's message",
                    );
                    self.findings
                        .require(part.get("cache_control").is_none(), "signed thinking has a `cache_control` mark");
                    self.findings
                        .signed
                        .push(["thinking", "signature", "data"].map(|field| part.string(field)).join("\0"));
                }
                _ => {}
            }
            self.part(part);
        }
        if role == "user" && parts.is_empty() {
            self.findings.require_all_answered();
        }
    }

    fn result(&mut self, result: &Object<'_>, role: &str) {
        let id = result.string("tool_use_id");
        self.findings.require(role == "user", "a tool result stands outside a user's message");
        match self.provider_has_history && self.call_ids.is_empty() {
            true => self.findings.answered_from_history.push(id),
            false => self.findings.answer(&id),
        }
        let content = result.get("content");
        let is_empty = content.is_none_or(|content| is_empty_list(content) || content.json() == "\"\"");
        self.findings
            .require(!is_empty || result.parse("is_error") != Some(true), "a tool result is an error, and is empty");
        content.into_iter().for_each(|content| self.nested_content(content));
    }

    /// Checks the system text, or the content of a tool result.
    fn nested_content(&mut self, content: Node<'_>) {
        self.findings.require(is_content(content, |kind| !FOREIGN_TYPES.contains(&kind)), CONTENT_OF_WRONG_TYPE);
        content.items().into_iter().flatten().filter_map(Node::object).for_each(|part| self.part(&part));
    }

    fn part(&mut self, part: &Object<'_>) {
        let is_empty_text = part.string("type") == "text" && part.get("text").is_none_or(is_blank);
        self.findings.require(!is_empty_text, "a text block is empty, or holds only white space");
        self.note_cache_mark(part);
    }

    fn note_cache_mark(&mut self, object: &Object<'_>) {
        let is_sound = |mark: Node<'_>| mark.object().is_some_and(|mark| mark.string("type") == "ephemeral");
        self.findings.require(object.get("cache_control").is_none_or(is_sound), "a `cache_control` mark is malformed");
        self.cache_marks.extend(inner(object, "cache_control").map(|mark| mark.string("ttl") == "1h"));
    }
}

fn is_blank(text: Node<'_>) -> bool {
    text.text().is_some_and(|(text, _)| text.trim().is_empty())
}
