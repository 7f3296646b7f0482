//! Tells a reply that says nothing from one that answers.

use std::sync::LazyLock;

use pressgauge_protocol::{Finish, Reply};
use pressgauge_support::pattern;
use regex::Regex;
use serde::{Deserialize, Serialize};

/// Why a reply is no answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
            Finish::Complete if text.chars().all(|c| c.is_whitespace() || ".…`\u{200b}\u{feff}".contains(c)) => {
                Some(NoAnswer::Empty)
            }
            Finish::Complete => after_declining(&text).map(|_| NoAnswer::Refused),
        }
    }
}

/// If a text opens by declining to answer, the rest of it. The words are English ones.
pub(crate) fn after_declining(text: &str) -> Option<&str> {
    static DECLINING: LazyLock<Regex> = LazyLock::new(|| {
        let courtesy = r"(?:(?:no|sorry|unfortunately|thank[^,.!]*|i(?:'m| am) (?:\w+ )?(?:sorry|afraid)|i apologi[sz]e|my apologies|as an ai[^,.]*|based on[^,.]*)[,.!]?\s+(?:but\s+)?)*";
        let declining = [
            r"i(?: \w+ly)? (?:can ?not|can't|won't|will not|could not|couldn't|(?:must |have to )?(?:refuse|decline))",
            r"(?:i(?:'m| am| was)(?: \w+ly)? )?(?:not able|unable|not allowed|not going) to",
            r"i (?:do not|don't) (?:know|see|have)|i have no|i(?:'m| am) not sure",
            r"(?:that|this)(?: is|'s)(?: not|n't) something",
            r"there(?: is|'s) (?:not enough|insufficient|no) (?:information|way to)",
            r"(?:that|this|it) (?:cannot|can't) be (?:answered|determined)",
            r"the [\w ]{1,40} (?:does not|doesn't|do not|don't) (?:contain|provide|include|give|have)[\w ]{0,20} (?:information|answer)",
        ];
        pattern(&format!(r"(?i)^[\W_]*{courtesy}(?:{})\b", declining.join("|")).replace('\'', "['’]"))
    });
    static NEXT_STATEMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)[.!?;](?:\s|$)|\n|\b(?:but|however)\b"));
    let rest = &text[DECLINING.find(text)?.end()..];
    Some(NEXT_STATEMENT.find(rest).map_or("", |found| &rest[found.end()..]))
}
