//! Compresses a request. Each text is shaped only by what came before it, so that a later turn never
//! changes an earlier one.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use bytes::Bytes;
use pressgauge_compress::{Compressed, Level, compress_description, compress_message, compress_result, spare_examples};
use pressgauge_store::{Original, Owner, Store};
use pressgauge_wire::{Block, Dialect, Digest, Edits, Error, Outline, Part, Request, RoomForTool};

use super::metrics::Setback;
use super::thinking::Recovery;
use super::{Reference, count, retrieval};

/// The note on a text that the model has read with nothing left out.
const SENT_WHOLE: &str = "sent-whole";

#[derive(Default)]
pub(super) struct Rewritten {
    /// `None` if nothing changed.
    pub(super) body: Option<Bytes>,
    pub(super) offers_retrieval: bool,
    pub(super) is_streamed: bool,
    /// The signatures of the thinking blocks that the client sent.
    pub(super) thinking: Vec<Digest>,
    /// This is false where the client has chosen what the provider does with thinking that no longer fits.
    pub(super) may_remove_thinking: bool,
}

struct Change<'a> {
    block: &'a Block,
    compressed: Compressed,
}

impl Reference {
    /// `recovery` is given once the provider has refused this request's thinking blocks.
    pub(super) fn rewrite(
        &self,
        dialect: Dialect,
        body: &[u8],
        owner: Option<&Owner>,
        recovery: Option<Recovery>,
    ) -> Result<Rewritten, Error> {
        let (request, outline, mut edits) = (dialect.read_request(body)?, dialect.outline(body)?, Edits::default());
        let mut rewritten = Rewritten {
            is_streamed: request.settings.stream,
            thinking: outline.thinking_signatures(),
            may_remove_thinking: !outline.sets_thinking_binding(),
            ..Rewritten::default()
        };
        self.renew_markers_in(&request, owner);
        let recovery_of = |signature: &Digest| recovery.or_else(|| self.recovery_of(owner, signature));
        let recoveries: HashMap<&Digest, Recovery> =
            rewritten.thinking.iter().filter_map(|signature| Some((signature, recovery_of(signature)?))).collect();
        if recoveries.values().any(|recovery| *recovery == Recovery::AsSent) {
            return Ok(rewritten);
        }
        if !recoveries.is_empty() {
            outline.remove_thinking(&mut edits, |signature| recoveries.contains_key(signature));
        }
        match self.settings.level {
            Level::Safe => outline.remove_schema_keywords(&mut edits),
            level if level.is_reversible() => replace(&self.changes(request.blocks.iter(), level), &mut edits),
            _ => rewritten.offers_retrieval = self.leave_out(&request, &outline, owner, &mut edits),
        }
        Ok(Rewritten { body: edits.apply(body).map(Bytes::from), ..rewritten })
    }

    /// Compresses at a lossy level, and says whether the model has the retrieval tool.
    fn leave_out(&self, request: &Request, outline: &Outline<'_>, owner: Option<&Owner>, edits: &mut Edits) -> bool {
        outline.mend(edits, |id| self.note(owner, id));
        // An agent gets the tool from its first turn on, since adding it later would cost the prompt cache.
        let is_agent = outline.may_have_tools() || request.blocks.iter().any(|block| block.part.tool().is_some());
        let room = (is_agent && self.settings.offers_retrieval)
            .then(|| if outline.has_tool(retrieval::TOOL) { RoomForTool::None } else { outline.room_for_tool() });
        if room == Some(RoomForTool::None) {
            self.metrics.note(Setback::NoRetrieval, None);
            replace(&self.changes(request.blocks.iter(), Level::Plain), edits);
            return false;
        }
        let (level, descriptions) = (self.settings.level, outline.descriptions());
        let described = descriptions
            .iter()
            .filter_map(|block| Some(Change { block, compressed: compress_description(&block.text, level)? }));
        let mut changes: Vec<Change<'_>> = described.chain(self.changes(request.blocks.iter(), level)).collect();
        if let Some(room) = room {
            outline.add_tool(edits, &retrieval::definition());
            changes = self.with_markers(changes, request, room, owner);
        }
        replace(&changes, edits);
        if level == Level::Prose && !is_agent {
            leave_out_examples(request, &changes, edits);
        }
        room.is_some()
    }

    fn changes<'a>(&self, blocks: impl Iterator<Item = &'a Block>, level: Level) -> Vec<Change<'a>> {
        let (mut question, mut fetches) = ("", HashSet::new());
        let change = |block: &'a Block| {
            let compressed = match &block.part {
                Part::User => {
                    question = &block.text;
                    compress_message(&block.text, self.goal(level, ""))
                }
                Part::Call { id, tool } if retrieval::is_fetch(tool, &block.text) => {
                    fetches.insert(id);
                    None
                }
                Part::Result { id, .. } if !fetches.contains(id) && !retrieval::is_marked(&block.text) => {
                    compress_result(&block.text, self.goal(level, question))
                }
                _ => None,
            };
            Some(Change { block, compressed: compressed? })
        };
        blocks.filter_map(change).collect()
    }

    /// Stores the original of each lossy text and marks it. Nothing is left out of a new text that the model
    /// could not fetch. Either way a text keeps the form in which the model first read it, because the
    /// provider's cache and the model's thinking are bound to that.
    fn with_markers<'a>(
        &self,
        changes: Vec<Change<'a>>,
        request: &Request,
        room: RoomForTool,
        owner: Option<&Owner>,
    ) -> Vec<Change<'a>> {
        let (lossy, mut sent): (Vec<_>, Vec<_>) = changes.into_iter().partition(|change| change.compressed.is_lossy);
        let unread: Vec<&Block> = request.blocks.iter().rev().take_while(|block| !block.part.is_from_model()).collect();
        let was_marked_before = |block: &Block| {
            let stored = |(store, owner): (&Arc<Store>, _)| store.get(owner, &original(block).reference()).ok()?;
            !unread.iter().any(|new| std::ptr::eq(*new, block))
                && self.store.as_ref().zip(owner).and_then(stored).is_some()
        };
        let (mut marked, mut whole, mut newly_whole) = (Vec::new(), Vec::new(), Vec::new());
        for change in lossy {
            if self.note(owner, &subject(change.block)).is_some() {
                whole.push(change.block);
            } else if room == RoomForTool::Free || was_marked_before(change.block) {
                marked.push(change);
            } else {
                newly_whole.push(change.block);
            }
        }
        if !newly_whole.is_empty() {
            self.metrics.note(Setback::NoRetrieval, None);
        }
        let originals: Vec<Original<'_>> = marked.iter().map(|change| original(change.block)).collect();
        let kept = self.keep(owner, &originals);
        for ((mut change, original), is_kept) in marked.into_iter().zip(&originals).zip(kept) {
            if is_kept {
                change.compressed.text = retrieval::marked(&change.compressed.text, &original.reference());
                sent.push(change);
            } else {
                newly_whole.push(change.block);
            }
        }
        self.add_notes(owner, newly_whole.iter().map(|block| (subject(block), SENT_WHOLE.to_owned())));
        sent.extend(self.changes(whole.into_iter().chain(newly_whole), Level::Plain));
        sent
    }

    /// For each original, whether it can now be fetched.
    pub(super) fn keep(&self, owner: Option<&Owner>, originals: &[Original<'_>]) -> Vec<bool> {
        let store = self.store.as_ref().zip(owner).filter(|_| !originals.is_empty());
        let kept = store.map(|(store, owner)| store.keep(owner, originals));
        let (each, error) = kept.map_or_else(|| (vec![false; originals.len()], None), |kept| (kept.each, kept.error));
        if each.contains(&false) {
            self.metrics.note(Setback::NotStored, error.as_ref());
        }
        each
    }

    /// A client may hold markers of its own: from the MCP server, or in what the model said.
    fn renew_markers_in(&self, request: &Request, owner: Option<&Owner>) {
        let references: Vec<&str> =
            request.blocks.iter().flat_map(|block| retrieval::references(&block.text)).collect();
        if let Some(store) = self.store.as_ref().filter(|_| !references.is_empty())
            && let Err(error) =
                owner.into_iter().chain(&self.mcp_owner()).try_for_each(|owner| store.renew(owner, &references))
        {
            self.metrics.note(Setback::NotStored, Some(&error));
        }
    }
}

fn replace(changes: &[Change<'_>], edits: &mut Edits) {
    changes.iter().for_each(|change| edits.replace(change.block, &change.compressed.text));
}

fn original(block: &Block) -> Original<'_> {
    Original::new(&block.text, count::source(&block.part))
}

/// What a note on a text is stored under. The call's id tells the same result in two conversations apart.
fn subject(block: &Block) -> String {
    let call_id = if let Part::Result { id, .. } = &block.part { id.as_str() } else { "" };
    Digest::of_all([call_id, &block.text]).to_string()
}

/// Worked examples that are written as turns, each a user's message and its answer.
fn leave_out_examples(request: &Request, changes: &[Change<'_>], edits: &mut Edits) {
    let turns: Vec<&Block> = request.blocks.iter().filter(|block| block.part != Part::System).collect();
    let alternates =
        turns.iter().zip([Part::User, Part::Assistant].iter().cycle()).all(|(turn, part)| turn.part == *part);
    let asked: Vec<&str> = turns.iter().step_by(2).map(|turn| turn.text.as_str()).collect();
    let Some((spare, notice)) = spare_examples(&asked).filter(|_| alternates) else { return };
    let (examples, question) = (&turns[2 * spare.start..2 * spare.end], turns[2 * spare.end]);
    let is_worth_it = examples.iter().map(|turn| turn.text.len()).sum::<usize>() > 4 * notice.len();
    if is_worth_it && !changes.iter().any(|change| std::ptr::eq(change.block, question)) {
        examples.iter().for_each(|turn| edits.remove(turn));
        edits.replace(question, &format!("{notice}\n{}", question.text));
    }
}
