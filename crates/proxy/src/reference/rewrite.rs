//! Compresses a request. Each text is shaped only by what came before it, so that a later turn never
//! changes an earlier one.

use std::collections::HashSet;

use pressgauge_compress::{Compressed, Level, compress_description, compress_message, compress_result, spare_examples};
use pressgauge_store::{Original, Owner};
use pressgauge_wire::{Block, Dialect, Edits, Error, Part, Request, RoomForTool};

use super::metrics::Setback;
use super::{Reference, count, retrieval};

#[derive(Default)]
pub(super) struct Rewritten {
    /// `None` if nothing changed.
    pub(super) body: Option<Vec<u8>>,
    pub(super) offers_retrieval: bool,
    pub(super) is_streamed: bool,
}

struct Change<'a> {
    block: &'a Block,
    compressed: Compressed,
}

impl Reference {
    pub(super) fn rewrite(&self, dialect: Dialect, body: &[u8], owner: Option<&Owner>) -> Result<Rewritten, Error> {
        let (request, mut edits, mut level) = (dialect.read_request(body)?, Edits::default(), self.settings.level);
        let outline = (!level.is_reversible()).then(|| dialect.outline(body)).transpose()?;
        // An agent gets the tool from its first turn on, since adding it later would cost the prompt cache.
        let is_agent = request.blocks.iter().any(|block| block.part.tool().is_some());
        let mut offers_retrieval = false;
        if let Some(outline) = outline.as_ref().filter(|_| is_agent && self.settings.offers_retrieval) {
            let room = if request.offers_tool(retrieval::TOOL) { RoomForTool::None } else { outline.room_for_tool() };
            offers_retrieval = room != RoomForTool::None;
            if offers_retrieval {
                outline.add_tool(&mut edits, &retrieval::definition());
            }
            if room != RoomForTool::Free {
                self.metrics.note(Setback::NoRetrieval, None);
                level = Level::Plain;
            }
        }
        if let Some(((store, owner), outline)) = self.store.as_ref().zip(owner).zip(outline.as_ref()) {
            outline.mend(&mut edits, |id| store.note(owner, id).ok()?);
        }
        let descriptions = outline.map(|outline| outline.descriptions()).unwrap_or_default();
        let described = descriptions
            .iter()
            .filter_map(|block| Some(Change { block, compressed: compress_description(&block.text, level)? }));
        let mut changes: Vec<Change<'_>> = described.chain(self.changes(request.blocks.iter(), level)).collect();
        if offers_retrieval {
            changes = self.with_markers(changes, owner);
        }
        self.renew_markers_in(&request, owner);
        changes.iter().for_each(|change| edits.replace(change.block, &change.compressed.text));
        if level == Level::Prose && !is_agent {
            leave_out_examples(&request, &changes, &mut edits);
        }
        Ok(Rewritten { body: edits.apply(body), offers_retrieval, is_streamed: request.settings.stream })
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

    /// Stores the original of each lossy text and marks it. Where that fails, nothing is left out of it.
    fn with_markers<'a>(&self, changes: Vec<Change<'a>>, owner: Option<&Owner>) -> Vec<Change<'a>> {
        let (lossy, mut sent): (Vec<_>, Vec<_>) = changes.into_iter().partition(|change| change.compressed.is_lossy);
        let originals: Vec<Original<'_>> =
            lossy.iter().map(|change| Original::new(&change.block.text, count::source(&change.block.part))).collect();
        let kept = self.keep(owner, &originals);
        for ((mut change, original), is_kept) in lossy.into_iter().zip(&originals).zip(kept) {
            if is_kept {
                change.compressed.text.insert_str(0, &retrieval::marker(&original.reference()));
                sent.push(change);
            } else {
                sent.extend(self.changes([change.block].into_iter(), Level::Plain));
            }
        }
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
