//! Anthropic's thinking blocks. Each is bound to the tools and the messages that came before it.

use super::Outline;
use crate::raw::Object;
use crate::{Dialect, Digest, Edits};

impl Dialect {
    /// Whether the body of a 400 says that what precedes a thinking block has changed.
    pub fn refuses_bound_thinking(self, refusal: &[u8]) -> bool {
        self == Dialect::Anthropic && String::from_utf8_lossy(refusal).contains("bound to a different conversation")
    }
}

impl Outline<'_> {
    /// A digest of each thinking block's signature, in order.
    pub fn thinking_signatures(&self) -> Vec<Digest> {
        self.assistant_turns().iter().flat_map(|(_, blocks)| blocks).filter_map(signature).collect()
    }

    /// Whether the client has said itself what is to happen to a block whose prefix has changed.
    pub fn sets_thinking_binding(&self) -> bool {
        let thinking = self.root.get("thinking").and_then(|thinking| thinking.object());
        thinking.is_some_and(|thinking| thinking.get("block_binding").is_some())
    }

    /// Removes the thinking blocks with these signatures, and any message that holds nothing else.
    pub fn remove_thinking(&self, edits: &mut Edits, is_removed: impl Fn(&Digest) -> bool) {
        for (message, blocks) in self.assistant_turns() {
            let removed: Vec<&Object<'_>> =
                blocks.iter().filter(|block| signature(block).is_some_and(|digest| is_removed(&digest))).collect();
            if !removed.is_empty() && removed.len() == blocks.len() {
                edits.remove_element(&message);
            } else {
                removed.into_iter().for_each(|block| edits.remove_element(block));
            }
        }
    }

    fn assistant_turns(&self) -> Vec<(Object<'_>, Vec<Object<'_>>)> {
        let messages = (self.dialect == Dialect::Anthropic).then(|| self.root.objects("messages").ok()).flatten();
        let turns = messages.into_iter().flatten().filter(|message| message.string("role") == "assistant");
        turns.filter_map(|message| message.objects("content").ok().map(|blocks| (message, blocks))).collect()
    }
}

pub(in crate::dialect) fn is_thinking(block_type: &str) -> bool {
    matches!(block_type, "thinking" | "redacted_thinking")
}

fn signature(block: &Object<'_>) -> Option<Digest> {
    is_thinking(&block.string("type")).then(|| Digest::of_all([block.string("signature"), block.string("data")]))
}
