//! All that a provider's cache can tell of a prompt, in a small part of its size.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use pressgauge_protocol::{CacheLifetime, Part, Request, Tokenizer};

/// An automatic cache works in steps of about 128 tokens, which is about this many bytes.
const PIECE_BYTES: usize = 512;
/// Claude Code opens its system prompt with a block that differs between requests. The provider takes it out.
const BILLING_HEADER: &str = "x-anthropic-billing-header:";

/// Its sizes are in the tokens of our own tokenizer.
#[derive(Debug, Default)]
pub struct PromptShape {
    pub(crate) pieces: Vec<Piece>,
    /// There is one entry for each block of the request.
    pub(crate) blocks: Vec<BlockEnd>,
    /// The end of the tools' definitions and the system prompt.
    pub(crate) opening: Piece,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Piece {
    /// The hash of the whole prompt up to the end of this piece.
    pub(crate) prefix: u64,
    pub(crate) tokens_so_far: u32,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct BlockEnd {
    pub(crate) last_piece: Piece,
    pub(crate) mark: Option<CacheLifetime>,
    /// The place of the block as the provider counts it, for which a run of calls or of results is one block.
    pub(crate) position: u32,
}

impl PromptShape {
    pub fn of(request: &Request, tokenizer: Tokenizer) -> PromptShape {
        let (mut shape, hasher) = (PromptShape::default(), FixedState::default());
        let (mut end, mut position, mut previous_role, mut is_in_opening) = (Piece::default(), 0, "", true);
        for block in &request.blocks {
            if block.part != Part::System || !block.text.starts_with(BILLING_HEADER) {
                let id =
                    if let Part::Call { id, .. } | Part::Result { id, .. } = &block.part { id.as_str() } else { "" };
                end.prefix = hasher.hash_one((end.prefix, block.part.role(), block.part.tool(), id));
                let (before, tokens, length) =
                    (u64::from(end.tokens_so_far), tokenizer.count_block(block), block.text.len());
                for start in (0..length.max(1)).step_by(PIECE_BYTES) {
                    let stop = length.min(start + PIECE_BYTES);
                    let own = if stop == length { tokens } else { tokens * stop as u64 / length as u64 };
                    let prefix = hasher.hash_one((end.prefix, &block.text.as_bytes()[start..stop]));
                    end = Piece { prefix, tokens_so_far: u32::try_from(before + own).unwrap_or(u32::MAX) };
                    shape.pieces.push(end);
                }
            }
            let role = block.part.role();
            position +=
                u32::from(role != previous_role || !matches!(block.part, Part::Call { .. } | Part::Result { .. }));
            previous_role = role;
            is_in_opening &= matches!(block.part, Part::Definition { .. } | Part::System);
            if is_in_opening {
                shape.opening = end;
            }
            shape.blocks.push(BlockEnd { last_piece: end, mark: block.cache_mark, position });
        }
        shape
    }

    pub fn tokens(&self) -> u64 {
        self.pieces.last().map_or(0, |piece| piece.tokens_so_far.into())
    }

    pub fn has_marks(&self) -> bool {
        self.blocks.iter().any(|block| block.mark.is_some())
    }

    pub(crate) fn has_marks_for_an_hour(&self) -> bool {
        self.blocks.iter().any(|block| block.mark == Some(CacheLifetime::OneHour))
    }

    /// The hash of the prompt up to the end of its first message, which every later turn shares.
    pub(crate) fn start_of_conversation(&self) -> u64 {
        let mut ends = self.blocks.iter().map(|block| block.last_piece);
        ends.find(|end| end.tokens_so_far > self.opening.tokens_so_far).unwrap_or(self.opening).prefix
    }

    /// Counts the tokens at the start that this prompt shares with another.
    pub(crate) fn shared_tokens(&self, other: &PromptShape) -> u32 {
        let shared = self.pieces.iter().zip(&other.pieces).take_while(|(own, others)| own.prefix == others.prefix);
        shared.last().map_or(0, |(own, _)| own.tokens_so_far)
    }
}
