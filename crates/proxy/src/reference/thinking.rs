//! Remembers how a conversation got past a refusal of its thinking blocks. Every later turn must be
//! written in the same way, because the thinking that follows is bound to that.

use pressgauge_store::Owner;
use pressgauge_wire::Digest;

use super::Reference;
use super::metrics::Setback;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Recovery {
    /// The conversation began without the proxy, so it goes upstream as the client writes it.
    AsSent,
    /// The blocks are bound to a prompt that cannot be written again, so they are left out.
    WithoutThinking,
}

impl Recovery {
    pub(super) fn name(self) -> &'static str {
        match self {
            Recovery::AsSent => "as-sent",
            Recovery::WithoutThinking => "without-thinking",
        }
    }
}

impl Reference {
    pub(super) fn remember(&self, owner: Option<&Owner>, signatures: &[Digest], recovery: Recovery) {
        let setback = match recovery {
            Recovery::AsSent => Setback::ThinkingBound,
            Recovery::WithoutThinking => Setback::ThinkingRemoved,
        };
        self.metrics.note(setback, None);
        self.add_notes(owner, signatures.iter().map(|signature| (signature.to_string(), recovery.name().to_owned())));
    }

    /// How the conversation with this thinking block recovered, if it ever had to.
    pub(super) fn recovery_of(&self, owner: Option<&Owner>, signature: &Digest) -> Option<Recovery> {
        let note = self.note(owner, &signature.to_string())?;
        [Recovery::AsSent, Recovery::WithoutThinking].into_iter().find(|recovery| recovery.name() == note)
    }
}
