//! Remembers how a conversation got past a refusal of its thinking blocks. Every later turn must be
//! written in the same way, because the thinking that follows is bound to that.

use pressgauge_protocol::Digest;

use crate::context::ClientContext;
use crate::metrics::RecoveredError;

/// A way to send a conversation whose thinking blocks the provider has refused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Recovery {
    /// The conversation began without the proxy, so it goes upstream as the client writes it.
    AsSent,
    /// The blocks are bound to a prompt that cannot be written again, so they are left out.
    WithoutThinking,
}

impl Recovery {
    /// How the conversation that has this thinking block recovered, if it ever had to.
    pub(crate) fn recall(context: &ClientContext, signature: &Digest) -> Option<Recovery> {
        let note = context.note(&signature.to_string())?;
        [Recovery::AsSent, Recovery::WithoutThinking].into_iter().find(|recovery| recovery.name() == note)
    }

    /// Notes that this recovery worked for the conversation that has these thinking blocks.
    pub(crate) fn remember(self, context: &ClientContext, signatures: &[Digest]) {
        let error = match self {
            Recovery::AsSent => RecoveredError::ThinkingBound,
            Recovery::WithoutThinking => RecoveredError::ThinkingRemoved,
        };
        context.reference.metrics.report(error, None);
        context.add_notes(signatures.iter().map(|signature| (signature.to_string(), self.name().to_owned())));
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Recovery::AsSent => "as-sent",
            Recovery::WithoutThinking => "without-thinking",
        }
    }
}
