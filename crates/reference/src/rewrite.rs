//! Compresses a request. Each text is shaped only by what came before it, so that a later turn never
//! changes an earlier one.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;
use pressgauge_compress::{Compressed, Level, WorkedExamples, compress_description, compress_message, compress_result};
use pressgauge_protocol::{Block, Dialect, Digest, Edits, Error, Part, Request, RequestOutline, ToolSupport};

use crate::agent;
use crate::context::ClientContext;
use crate::count::source_of;
use crate::metrics::RecoveredError;
use crate::retrieval::{self, TOOL_NAME};
use crate::store::Original;
use crate::thinking::Recovery;

/// The note on a text that the model has read with nothing left out.
const SENT_WHOLE: &str = "sent-whole";

/// A compressed request, and what the proxy has learnt from reading it.
#[derive(Default)]
pub(crate) struct Rewritten {
    /// The new body, or `None` if nothing changed.
    pub(crate) body: Option<Bytes>,
    /// The request as the client sent it.
    pub(crate) sent: Request,
    pub(crate) offers_retrieval: bool,
    pub(crate) is_streamed: bool,
    /// The signatures of the thinking blocks that the client sent.
    pub(crate) thinking_signatures: Vec<Digest>,
    /// This is false where the client has chosen what the provider does with thinking that does not fit the prompt.
    may_remove_thinking: bool,
}

/// A block of the request, and the text that is to replace it.
struct Change<'a> {
    block: &'a Block,
    compressed: Compressed,
}

/// Compresses a request at the service's level. `recovery` is given once the provider has refused its thinking blocks.
pub(crate) fn rewrite(
    context: &ClientContext,
    dialect: Dialect,
    body: &[u8],
    recovery: Option<Recovery>,
) -> Result<Rewritten, Error> {
    let outline = dialect.outline(body)?;
    let request = outline.request()?;
    let mut rewritten = Rewritten {
        is_streamed: request.settings.stream,
        thinking_signatures: outline.thinking_signatures(),
        may_remove_thinking: !outline.sets_thinking_binding(),
        ..Rewritten::default()
    };
    // A client may hold markers of its own: from the MCP server, or in what the model said.
    let references: Vec<&str> = request.blocks.iter().flat_map(|block| retrieval::references_in(&block.text)).collect();
    context.renew_originals(&references);

    let with_recovery = |signature| Some((signature, recovery.or_else(|| Recovery::recall(context, signature))?));
    let recoveries: HashMap<&Digest, _> = rewritten.thinking_signatures.iter().filter_map(with_recovery).collect();
    if recoveries.values().any(|recovery| *recovery == Recovery::AsSent) {
        return Ok(Rewritten { sent: request, ..rewritten });
    }
    let mut edits = Edits::default();
    if !recoveries.is_empty() {
        outline.remove_thinking(&mut edits, |signature| recoveries.contains_key(signature));
    }
    match context.reference.settings.level {
        Level::Safe => outline.remove_schema_keywords(&mut edits),
        Level::Agent => {
            outline.remove_schema_keywords(&mut edits);
            let has_thinking = !rewritten.thinking_signatures.is_empty();
            rewritten.offers_retrieval = agent::rewrite(context, &request, &outline, has_thinking, &mut edits);
        }
        level if level.is_reversible() => apply(&compress_blocks(context, &request.blocks, level), &mut edits),
        _ => rewritten.offers_retrieval = compress_lossily(context, &request, &outline, &mut edits),
    }
    Ok(Rewritten { body: edits.apply(body).map(Bytes::from), sent: request, ..rewritten })
}

impl Rewritten {
    /// The recoveries that are worth trying once this request's thinking was refused, with the least loss first.
    pub(crate) fn possible_recoveries(&self) -> impl Iterator<Item = Recovery> {
        let as_sent = self.body.is_some().then_some(Recovery::AsSent);
        as_sent.into_iter().chain(self.may_remove_thinking.then_some(Recovery::WithoutThinking))
    }
}

/// Compresses at a lossy level, and says whether the model has the retrieval tool.
fn compress_lossily(
    context: &ClientContext,
    request: &Request,
    outline: &RequestOutline<'_>,
    edits: &mut Edits,
) -> bool {
    outline.restore_hidden_state(edits, |id| context.note(id));
    // An agent gets the tool from its first turn on, since adding it later would cost the prompt cache.
    let is_agent = outline.may_have_tools(&request.blocks);
    let offers_retrieval = is_agent && context.reference.settings.offers_retrieval;
    if offers_retrieval && (outline.has_tool(TOOL_NAME) || outline.tool_support() == ToolSupport::Unsupported) {
        context.reference.metrics.report(RecoveredError::NoRetrieval, None);
        apply(&compress_blocks(context, &request.blocks, Level::Plain), edits);
        return false;
    }
    let level = context.reference.settings.level;
    let descriptions = outline.descriptions();
    let mut changes: Vec<Change<'_>> = descriptions
        .iter()
        .filter_map(|block| Some(Change { block, compressed: compress_description(&block.text, level)? }))
        .collect();
    changes.extend(compress_blocks(context, &request.blocks, level));
    if offers_retrieval {
        outline.add_tool(edits, &retrieval::tool_definition());
        changes = store_and_mark(context, changes, request, outline.tool_support());
    }
    apply(&changes, edits);
    if level == Level::Prose && !is_agent {
        leave_out_examples(request, &changes, edits);
    }
    offers_retrieval
}

/// Compresses the user's messages and the tool results, except for results that were fetched or have a marker.
fn compress_blocks<'a>(
    context: &ClientContext,
    blocks: impl IntoIterator<Item = &'a Block>,
    level: Level,
) -> Vec<Change<'a>> {
    let mut question = "";
    let mut retrieval_calls = HashSet::new();
    let compress = |block: &'a Block| {
        let compressed = match &block.part {
            Part::User => {
                question = &block.text;
                compress_message(&block.text, context.reference.settings.goal(level, ""))
            }
            Part::Call { id, tool } if retrieval::is_retrieval_call(tool, &block.text) => {
                retrieval_calls.insert(id);
                None
            }
            Part::Result { id, .. } if !retrieval_calls.contains(id) && !retrieval::starts_with_marker(&block.text) => {
                compress_result(&block.text, context.reference.settings.goal(level, question))
            }
            _ => None,
        };
        Some(Change { block, compressed: compressed? })
    };
    blocks.into_iter().filter_map(compress).collect()
}

/// Stores the original of each lossy text and marks it. Nothing is left out of a new text that the model
/// could not fetch. Either way a text keeps the form in which the model first read it, because the
/// provider's cache and the model's thinking are bound to that.
fn store_and_mark<'a>(
    context: &ClientContext,
    changes: Vec<Change<'a>>,
    request: &Request,
    room: ToolSupport,
) -> Vec<Change<'a>> {
    let (lossy, mut to_send): (Vec<_>, Vec<_>) = changes.into_iter().partition(|change| change.compressed.is_lossy);
    let unread: Vec<&Block> = request.blocks.iter().rev().take_while(|block| !block.part.is_from_model()).collect();
    let was_marked_before = |block: &Block| {
        let is_unread = unread.iter().any(|unread| std::ptr::eq(*unread, block));
        !is_unread && matches!(context.original(&original_of(block).reference()), Ok(Some(_)))
    };
    let (mut to_mark, mut already_whole, mut newly_whole) = (Vec::new(), Vec::new(), Vec::new());
    for change in lossy {
        if context.note(&note_subject(change.block)).is_some() {
            already_whole.push(change.block);
        } else if room == ToolSupport::Callable || was_marked_before(change.block) {
            to_mark.push(change);
        } else {
            newly_whole.push(change.block);
        }
    }
    if !newly_whole.is_empty() {
        context.reference.metrics.report(RecoveredError::NoRetrieval, None);
    }
    let originals: Vec<Original<'_>> = to_mark.iter().map(|change| original_of(change.block)).collect();
    for ((mut change, original), is_kept) in to_mark.into_iter().zip(&originals).zip(context.keep_originals(&originals))
    {
        if is_kept {
            change.compressed.text = retrieval::add_marker(&change.compressed.text, &original.reference());
            to_send.push(change);
        } else {
            newly_whole.push(change.block);
        }
    }
    context.add_notes(newly_whole.iter().map(|block| (note_subject(block), SENT_WHOLE.to_owned())));
    to_send.extend(compress_blocks(context, already_whole.into_iter().chain(newly_whole), Level::Plain));
    to_send
}

/// Leaves out the spare ones among worked examples that are written as turns, each a user's message and its answer.
fn leave_out_examples(request: &Request, changes: &[Change<'_>], edits: &mut Edits) {
    let turns: Vec<&Block> = request.blocks.iter().filter(|block| block.part != Part::System).collect();
    if !turns.iter().zip([Part::User, Part::Assistant].iter().cycle()).all(|(turn, part)| turn.part == *part) {
        return;
    }
    let user_messages: Vec<&str> = turns.iter().step_by(2).map(|turn| turn.text.as_str()).collect();
    let Some(WorkedExamples { first, spare, notice }) = WorkedExamples::among(&user_messages) else { return };
    let (examples, first_example) = (&turns[2 * spare.start..2 * spare.end], turns[2 * first]);
    let is_worth_it = examples.iter().map(|turn| turn.text.len()).sum::<usize>() > 4 * notice.len();
    if is_worth_it && !changes.iter().any(|change| std::ptr::eq(change.block, first_example)) {
        examples.iter().for_each(|turn| edits.remove(turn));
        edits.replace(first_example, &format!("{notice}\n{}", first_example.text));
    }
}

fn apply(changes: &[Change<'_>], edits: &mut Edits) {
    changes.iter().for_each(|change| edits.replace(change.block, &change.compressed.text));
}

fn original_of(block: &Block) -> Original<'_> {
    Original::new(&block.text, source_of(&block.part))
}

/// The subject under which a note on a text is stored. The call's id tells the same result in two conversations apart.
fn note_subject(block: &Block) -> String {
    let call_id = if let Part::Result { id, .. } = &block.part { id.as_str() } else { "" };
    Digest::of_all([call_id, &block.text]).to_string()
}
