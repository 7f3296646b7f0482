//! Crude changes whose effect on a bill is known, so that a bill can be checked against them.

use pressgauge_protocol::{Block, Edits, Request, without_cache_marks};

use crate::truncate::non_blank_prefix;

/// This many of the newest observations stay whole under the rolling mask.
const UNMASKED_OBSERVATIONS: usize = 10;
const MASK: &str = "[output omitted]";
/// Anthropic refuses a blank text, so on the wire this stands for an empty one.
const SHORTEST_TEXT: &str = "-";

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Control {
    /// Empties every observation, which is the most that a compressor of observations can do.
    EmptyObservations,
    /// Masks all but the newest observations. That rewrites the history on every turn.
    RollingMask,
    NoCacheMarks,
    /// Keeps the first tenth of every observation, and leaves the tools and the instructions alone.
    CutObservations,
}

impl Control {
    /// Gives what the provider would read, or `None` if that is the request as it is.
    pub fn applied_to(self, request: &Request) -> Option<Request> {
        let new_texts = self.new_texts(request);
        let removes_marks =
            self == Control::NoCacheMarks && request.blocks.iter().any(|block| block.cache_mark.is_some());
        let changed = |(block, new_text): (&Block, &Option<&str>)| {
            let mut changed = Block::new(block.part.clone(), new_text.unwrap_or(&block.text));
            changed.cache_mark = block.cache_mark.filter(|_| !removes_marks);
            changed
        };
        (removes_marks || new_texts.iter().any(Option::is_some)).then(|| Request {
            blocks: request.blocks.iter().zip(&new_texts).map(changed).collect(),
            settings: request.settings.clone(),
        })
    }

    /// Does the same to the body from which `request` was read.
    pub(crate) fn applied_to_body(self, request: &Request, body: &[u8]) -> Option<Vec<u8>> {
        if self == Control::NoCacheMarks {
            return without_cache_marks(body);
        }
        let mut edits = Edits::default();
        for (block, text) in request.blocks.iter().zip(self.new_texts(request)) {
            text.iter().for_each(|text| edits.replace(block, if text.is_empty() { SHORTEST_TEXT } else { text }));
        }
        edits.apply(body)
    }

    /// Gives the new text of each block that gets one.
    fn new_texts(self, request: &Request) -> Vec<Option<&str>> {
        let flags = request.observation_flags();
        let (text, kept) = match self {
            Control::EmptyObservations => ("", 0),
            Control::RollingMask => (MASK, UNMASKED_OBSERVATIONS),
            Control::NoCacheMarks => return vec![None; request.blocks.len()],
            Control::CutObservations => {
                let blocks = request.blocks.iter().zip(flags);
                return blocks
                    .map(|(block, is_observation)| {
                        is_observation.then(|| non_blank_prefix(&block.text, block.text.len() / 10))
                    })
                    .collect();
            }
        };
        let mut later = flags.iter().filter(|is_observation| **is_observation).count();
        let new_text = |(block, is_observation): (&Block, bool)| {
            later -= usize::from(is_observation);
            (is_observation && later >= kept && block.text.len() > text.len()).then_some(text)
        };
        request.blocks.iter().zip(flags).map(new_text).collect()
    }
}
