//! The rules of Anthropic's Messages.

use std::collections::HashSet;

use super::findings::{
    CALL_OUTSIDE_ASSISTANT, CHOICE_OF_MISSING_TOOL, CONTENT_OF_WRONG_TYPE, EMPTY_CONTENT, Findings, MALFORMED_CALL,
    MALFORMED_TOOL, is_content, is_identifier,
};
use crate::dialect::thinking::is_thinking;
use crate::raw::{Node, Object};

const MAX_CACHE_MARKS: usize = 4;
/// The types that the other dialects give their parts, which a proxy that serves them all may let slip in.
const FOREIGN_TYPES: [&str; 5] = ["image_url", "input_text", "output_text", "input_image", "file"];

/// The state that the check carries from one message to the next.
struct Checker<'f> {
    findings: &'f mut Findings,
    call_ids: HashSet<String>,
    /// For each cache mark in the order of the prompt, whether it asks for an hour.
    cache_marks: Vec<bool>,
    provider_has_history: bool,
}

pub(super) fn check(root: &Object<'_>, findings: &mut Findings) {
    let provider_has_history = root.object("thread").is_some_and(|thread| thread.kind() != "create");
    let mut checker = Checker { findings, call_ids: HashSet::new(), cache_marks: Vec::new(), provider_has_history };
    checker.check_tools(root);
    checker.check_nested_content(root.get("system"));
    checker.check_messages(&root.objects("messages"));
    checker.check_cache_mark(root);
    let Checker { findings, cache_marks, .. } = checker;
    findings.require(cache_marks.len() <= MAX_CACHE_MARKS, "there are over 4 `cache_control` marks");
    let is_longest_first = cache_marks.is_sorted_by(|earlier, later| earlier >= later);
    findings.require(is_longest_first, "a `cache_control` mark of an hour follows one of five minutes");

    let limit = root.parse::<u64>("max_tokens");
    findings.require(limit.is_some(), "`max_tokens` is missing");
    let budget = root.object("thinking").and_then(|thinking| thinking.parse::<u64>("budget_tokens"));
    findings.require(budget.is_none() || budget < limit, "`max_tokens` leaves no room beside the budget for thinking");
}

impl Checker<'_> {
    fn check_tools(&mut self, root: &Object<'_>) {
        let tools = root.objects("tools");
        for tool in &tools {
            let is_client_tool = matches!(&*tool.kind(), "" | "custom");
            let is_valid = tool.kind() != "function"
                && (!is_client_tool || tool.object("input_schema").is_some_and(|schema| schema.has("type")));
            self.findings.require(is_valid, MALFORMED_TOOL);
            self.check_cache_mark(tool);
        }
        let choice = root.object("tool_choice");
        let is_forced = choice.as_ref().is_some_and(|choice| choice.kind() == "any");
        self.findings.require(!is_forced || !tools.is_empty(), CHOICE_OF_MISSING_TOOL);
        let named: Vec<Object<'_>> = tools.into_iter().filter(|tool| tool.has("name")).collect();
        self.findings.check_functions(&named, "input_schema", choice.as_ref());
    }

    fn check_messages(&mut self, messages: &[Object<'_>]) {
        let starts_with_user = messages.first().is_some_and(|first| first.text("role") == "user");
        self.findings.require(starts_with_user, "the first message is not the user's");
        // Newer models refuse to go on from the assistant's own words.
        let awaits_reply = messages.last().is_some_and(|last| last.text("role") != "assistant");
        self.findings.require(awaits_reply, "the last message is the assistant's");
        let mut signed_before_open_turn = 0;
        // The provider reads neighbouring messages of one role as one turn.
        for turn in messages.chunk_by(|one, other| one.text("role") == other.text("role")) {
            let role = turn[0].text("role");
            let is_known_role = role == "user" || role == "assistant";
            self.findings.require(is_known_role, "a message is neither the user's nor the assistant's");
            let signed_before = self.findings.signed.len();
            let answers_calls = !self.findings.unanswered_calls.is_empty();
            if role != "user" {
                self.findings.require_all_answered();
            }
            turn.iter().for_each(|message| self.check_message(message, &role));
            if role == "assistant" {
                signed_before_open_turn = signed_before;
            } else if role == "user" {
                self.findings.require_all_answered();
                let signed_since = self.findings.signed.len() - signed_before_open_turn;
                self.findings.signed_in_open_turn = if answers_calls { signed_since } else { 0 };
            }
        }
    }

    fn check_message(&mut self, message: &Object<'_>, role: &str) {
        let Some(content) = message.get("content") else { return self.findings.require(false, EMPTY_CONTENT) };
        self.findings.require(!content.is_empty_list() && !is_blank(content), EMPTY_CONTENT);
        self.findings.require(is_content(content, |kind| !FOREIGN_TYPES.contains(&kind)), CONTENT_OF_WRONG_TYPE);
        let is_marked = message.has("cache_control");
        self.findings.require(!is_marked, "a `cache_control` mark is on a message, and not on a block");
        let parts = message.objects("content");
        for (at, part) in parts.iter().enumerate() {
            let kind = part.kind();
            // A turn's results must come before all else in it.
            if role == "user" && kind != "tool_result" {
                self.findings.require_all_answered();
            }
            match &*kind {
                "tool_use" => self.check_call(part, role),
                "tool_result" => self.check_result(part, role),
                kind if is_thinking(kind) => {
                    let is_after_text = at > 0 && parts[0].kind() == "text";
                    self.check_thinking(part, role == "assistant" && !is_after_text);
                }
                _ => {}
            }
            self.check_part(part);
        }
        if role == "user" && parts.is_empty() {
            self.findings.require_all_answered();
        }
    }

    fn check_call(&mut self, call: &Object<'_>, role: &str) {
        let (id, has_object) = (call.text("id").into_owned(), call.object("input").is_some());
        let is_valid = is_identifier(&id, usize::MAX) && !call.text("name").is_empty() && has_object;
        self.findings.require(is_valid, MALFORMED_CALL);
        self.findings.require(role == "assistant", CALL_OUTSIDE_ASSISTANT);
        self.findings.require(self.call_ids.insert(id.clone()), "two tool calls have one id");
        self.findings.unanswered_calls.push(id);
    }

    fn check_thinking(&mut self, block: &Object<'_>, opens_reply: bool) {
        self.findings.require(opens_reply, "signed thinking does not open an assistant's message");
        self.findings.require(!block.has("cache_control"), "signed thinking has a `cache_control` mark");
        self.findings.signed.push(["thinking", "signature", "data"].map(|field| block.text(field)).join("\0"));
    }

    fn check_result(&mut self, result: &Object<'_>, role: &str) {
        let id = result.text("tool_use_id");
        self.findings.require(role == "user", "a tool result stands outside a user's message");
        match self.provider_has_history && self.call_ids.is_empty() {
            true => self.findings.results_of_stored_calls.push(id.into()),
            false => self.findings.check_result(&id),
        }
        let content = result.get("content");
        let is_empty = content.is_none_or(|content| content.is_empty_list() || content.json() == "\"\"");
        let is_error = result.parse("is_error") == Some(true);
        self.findings.require(!(is_error && is_empty), "a tool result is an error, and is empty");
        self.check_nested_content(content);
    }

    /// Checks the system text, or the content of a tool result.
    fn check_nested_content(&mut self, content: Option<Node<'_>>) {
        let Some(content) = content else { return };
        self.findings.require(is_content(content, |kind| !FOREIGN_TYPES.contains(&kind)), CONTENT_OF_WRONG_TYPE);
        content.items().into_iter().flatten().filter_map(Node::object).for_each(|part| self.check_part(&part));
    }

    fn check_part(&mut self, part: &Object<'_>) {
        let is_empty_text = part.kind() == "text" && part.get("text").is_none_or(is_blank);
        self.findings.require(!is_empty_text, "a text block is empty, or holds only white space");
        self.check_cache_mark(part);
    }

    fn check_cache_mark(&mut self, object: &Object<'_>) {
        let is_valid = |mark: Node<'_>| mark.object().is_some_and(|mark| mark.kind() == "ephemeral");
        self.findings.require(object.get("cache_control").is_none_or(is_valid), "a `cache_control` mark is malformed");
        self.cache_marks.extend(object.object("cache_control").map(|mark| mark.text("ttl") == "1h"));
    }
}

fn is_blank(text: Node<'_>) -> bool {
    text.text().is_some_and(|(text, _)| text.trim().is_empty())
}
