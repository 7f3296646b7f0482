//! The level `agent`, which follows a conversation from turn to turn in order to lower its bill.
//!
//! How a conversation is written follows from its blocks and from the decisions that were stored for its turns. So it is
//! written alike on every turn, also after a restart. What is kept in memory only spares the work of the earlier turns.
//! No original needs to be stored, because the client sends them all again with each request.

mod action;
mod batch;
mod conversation;
mod decision;
mod memory;
mod old_texts;
mod terms;

use pressgauge_protocol::{Block, Edits, Part, Request, RequestOutline};

use self::conversation::{Conversation, Sent};
pub(crate) use self::memory::RecentConversations;
use self::terms::{Fetching, Terms};
use crate::context::ClientContext;
use crate::count::source_of;
use crate::retrieval;
use crate::store::Original;

/// Compresses a request, and says whether the model may call the retrieval tool.
pub(crate) fn rewrite(
    context: &ClientContext,
    request: &Request,
    outline: &RequestOutline<'_>,
    has_thinking: bool,
    edits: &mut Edits,
) -> bool {
    let terms = Terms::of(context, request, outline, has_thinking);
    let blocks = Sent::all_in(request);
    let memory = &context.reference.conversations;
    let (remembered, key) = memory.take(context, &terms, &blocks);
    let mut conversation = remembered.unwrap_or_else(|| Conversation::new(&terms));
    conversation.catch_up(context, &terms, &blocks);

    for (entry, Sent { block, .. }) in conversation.entries.iter().zip(&blocks) {
        match (&entry.replacement, &block.part) {
            (Some(arguments), Part::Call { .. }) => edits.replace_arguments(block, arguments),
            (Some(text), _) => edits.replace(block, text),
            (None, _) => {}
        }
    }
    let has_tool = conversation.has_tool;
    if has_tool {
        outline.add_tool(edits, &retrieval::tool_definition());
        if outline.may_be_kept_by_provider() {
            store_marked_originals(context, &conversation, &blocks);
        }
    }
    memory.put(key, conversation);
    // A conversation that the provider holds may have got the tool on an earlier turn.
    let may_call_tool = has_tool || (outline.has_history_at_provider() && terms.fetching == Fetching::NotNow);
    if may_call_tool {
        outline.restore_hidden_state(edits, |id| context.note(id));
    }
    may_call_tool
}

/// A later request may go on from the provider's copy of this one, and would then not bring the originals along.
fn store_marked_originals(context: &ClientContext, conversation: &Conversation, blocks: &[Sent<'_>]) {
    let marked = conversation.entries.iter().zip(blocks).filter(|(entry, _)| entry.has_marker);
    let blocks: Vec<&Block> = marked.map(|(_, sent)| sent.block).collect();
    context
        .keep_originals(&Vec::from_iter(blocks.iter().map(|block| Original::new(&block.text, source_of(&block.part)))));
}
