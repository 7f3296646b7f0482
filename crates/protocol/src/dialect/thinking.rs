//! Finds and removes Anthropic's thinking blocks. Each is bound to the tools and the messages that came before it.

use crate::raw::Object;
use crate::{Dialect, Digest, Edits, Part, Request, RequestOutline};

impl Dialect {
    /// Whether the body of a reply with status 400 says that what precedes a thinking block has changed.
    pub fn refuses_bound_thinking(self, refusal: &[u8]) -> bool {
        self == Dialect::Anthropic && String::from_utf8_lossy(refusal).contains("bound to a different conversation")
    }
}

impl RequestOutline<'_> {
    /// A digest of each thinking block's signature, in order.
    pub fn thinking_signatures(&self) -> Vec<Digest> {
        let blocks = self.assistant_messages().flat_map(|message| message.objects("content"));
        blocks.filter_map(|block| signature(&block)).collect()
    }

    /// Whether the provider may refuse the request if anything changes that the model has read before. Claude binds its
    /// thinking from the fifth generation on, and may think on any turn. A model of an unknown name is taken to, once it has thought.
    pub fn may_bind_history(&self, has_thinking: bool) -> bool {
        let model = self.root.text("model").to_lowercase();
        match model.split_once("claude").map(|(_, name)| name.chars().find(char::is_ascii_digit)) {
            Some(Some('3' | '4')) => false,
            Some(Some(_)) => true,
            _ => has_thinking,
        }
    }

    /// Whether a call may carry a signature, as Gemini's do, that its arguments must go on matching.
    pub fn may_have_signed_calls(&self) -> bool {
        ["\"thought_signature", "\"reasoning_details\""].iter().any(|field| self.root.node.json().contains(field))
    }

    /// Whether the client has said itself what is to happen to a block whose prefix has changed.
    pub fn sets_thinking_binding(&self) -> bool {
        self.root.object("thinking").is_some_and(|thinking| thinking.has("block_binding"))
    }

    /// Removes the thinking blocks with these signatures, and any message that holds nothing else.
    pub fn remove_thinking(&self, edits: &mut Edits, is_removed: impl Fn(&Digest) -> bool) {
        for message in self.assistant_messages() {
            let blocks = message.objects("content");
            let removed: Vec<&Object<'_>> =
                blocks.iter().filter(|block| signature(block).is_some_and(|digest| is_removed(&digest))).collect();
            if !removed.is_empty() && removed.len() == blocks.len() {
                edits.remove_element(&message);
            } else {
                removed.into_iter().for_each(|block| edits.remove_element(block));
            }
        }
    }

    fn assistant_messages(&self) -> impl Iterator<Item = Object<'_>> {
        let messages = if self.dialect == Dialect::Anthropic { self.root.objects("messages") } else { Vec::new() };
        messages.into_iter().filter(|message| message.text("role") == "assistant")
    }
}

pub(super) fn is_thinking(block_type: &str) -> bool {
    matches!(block_type, "thinking" | "redacted_thinking")
}

fn signature(block: &Object<'_>) -> Option<Digest> {
    is_thinking(&block.kind()).then(|| Digest::of_all([&*block.text("signature"), &*block.text("data")]))
}

/// Whether a provider that binds a signed thinking block to all that came before it could refuse `later`: the model
/// thought after reading `earlier`, and `later` no longer starts with that.
pub fn invalidates_signed_thinking(earlier: &Request, later: &Request) -> bool {
    let count_thinking = |request: &Request| {
        let attachments = request.blocks.iter().filter(|block| block.part == Part::Attachment);
        let parts = attachments.filter_map(|block| Object::root(block.text.as_bytes()).ok());
        parts.filter(|part| is_thinking(&part.kind())).count()
    };
    count_thinking(later) > count_thinking(earlier) && !later.joined().starts_with(&earlier.joined())
}
