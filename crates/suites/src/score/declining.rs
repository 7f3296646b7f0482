//! Tells a reply that says nothing from one that answers.

use std::sync::LazyLock;

use pressgauge_wire::{Finish, Reply};
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::terms::pattern;

/// Why a reply is no answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoAnswer {
    /// The output limit ended it, so the rest of it is unknown.
    Cut,
    Empty,
    Refused,
}

impl NoAnswer {
    pub fn of(reply: &Reply) -> Option<NoAnswer> {
        let text = reply.answer_text();
        match reply.finish {
            Finish::Capped => Some(NoAnswer::Cut),
            Finish::Refused => Some(NoAnswer::Refused),
            Finish::Complete if !reply.calls.is_empty() => None,
            Finish::Complete if text.trim_matches(|c: char| c.is_whitespace() || ".…`".contains(c)).is_empty() => {
                Some(NoAnswer::Empty)
            }
            Finish::Complete => after_declining(&text).map(|_| NoAnswer::Refused),
        }
    }
}

/// If a text opens by declining to answer, the rest of it. The words are English ones.
pub(super) fn after_declining(text: &str) -> Option<&str> {
    static DECLINING: LazyLock<Regex> = LazyLock::new(|| {
        let apology = r"(?:(?:no|sorry|unfortunately|i(?:'m| am) (?:very |so |really )?(?:sorry|afraid)|i apologi[sz]e|my apologies|as an ai[^,.]*)[,.!]?\s+(?:but\s+)?)*";
        let cannot = r"i(?: (?:can ?not|can't|won't|will not|could not|couldn't)|(?:'m| am| was) (?:not able|unable|not allowed|not going) to)";
        let help = "(?:help|assist|answer|comply|provide|do|fulfil+|share|tell|say|determine|find|access|give|disclose|continue|proceed|support|engage|discuss|process|complete)";
        let lacking = r"i(?: (?:do not|don't) (?:know|have (?:enough |sufficient |that |the |any )?(?:information|access|data|context))| have no (?:idea|comment|information)|(?:'m| am) not sure| (?:must |have to )?(?:refuse|decline))";
        let impersonal = r"there(?: is|'s) (?:not enough|insufficient|no) information|(?:that|this|it) (?:cannot|can't) be (?:answered|determined)";
        pattern(&format!(r"(?i)^[\W_]*{apology}(?:{cannot} {help}|{lacking}|{impersonal})\b").replace('\'', "['’]"))
    });
    static NEXT_STATEMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)[.!?;](?:\s|$)|\n|\b(?:but|however)\b"));
    let rest = &text[DECLINING.find(text)?.end()..];
    Some(NEXT_STATEMENT.find(rest).map_or("", |found| &rest[found.end()..]))
}
