//! The tokens of a request by source, counted or estimated.

use bytes::Bytes;
use pressgauge_compress::estimate_tokens;
use pressgauge_store::Tally;
use pressgauge_wire::{Dialect, Part, Tokenizer};

const SAMPLES: usize = 48;
const SAMPLE_BYTES: usize = 128;
/// Beyond the sample's own length, how far its ends may move to fall between two tokens.
const SLACK_BYTES: usize = 24;
pub(super) const DEFINITIONS: &str = "(tool definitions)";
const MESSAGES: &str = "(messages)";

/// Every body of one client's request.
#[derive(Clone)]
pub(super) struct Bodies {
    pub(super) dialect: Dialect,
    pub(super) sent: Bytes,
    pub(super) forwarded: Bytes,
    /// Each with the sources of the originals that it brought.
    pub(super) follow_ups: Vec<(Bytes, Vec<String>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Precision {
    Exact,
    Estimated,
}

/// The name under which a part's tokens are booked.
pub(super) fn source(part: &Part) -> &str {
    match part {
        Part::Result { tool, .. } if tool.is_empty() => "(unnamed tool)",
        Part::Result { tool, .. } => tool,
        Part::Definition { .. } => DEFINITIONS,
        _ => MESSAGES,
    }
}

impl Bodies {
    pub(super) fn bytes(&self) -> usize {
        self.sent.len() + self.forwarded.len() + self.follow_ups.iter().map(|(body, _)| body.len()).sum::<usize>()
    }

    /// Counts as the harness does.
    pub(super) fn tally(&self, precision: Precision) -> Tally {
        let mut tally = Tally::default();
        (tally.requests, tally.estimated) = (1, i64::from(precision == Precision::Estimated));
        self.count(&self.sent, precision, |source, tokens| tally.of_source(source).before += tokens);
        self.count(&self.forwarded, precision, |source, tokens| tally.of_source(source).after += tokens);
        self.add_follow_ups(&mut tally, precision);
        tally
    }

    /// The whole of a further exchange is booked to what was fetched for it.
    pub(super) fn add_follow_ups(&self, tally: &mut Tally, precision: Precision) {
        for (body, sources) in &self.follow_ups {
            let mut left = 0;
            self.count(body, precision, |_, tokens| left += tokens);
            for (sharing, source) in (1..=sources.len() as i64).rev().zip(sources) {
                tally.of_source(source).retrieval += left / sharing;
                left -= left / sharing;
            }
        }
    }

    fn count(&self, body: &[u8], precision: Precision, mut book: impl FnMut(&str, i64)) {
        for block in self.dialect.read_request(body).map(|request| request.joined_blocks()).unwrap_or_default() {
            let is_sampled =
                precision == Precision::Estimated && block.text.len() > SAMPLES * (SAMPLE_BYTES + 2 * SLACK_BYTES);
            let tokens = match block.part {
                Part::Attachment => 0,
                _ if is_sampled => estimate(&block.text),
                _ => Tokenizer::default().count_block(&block),
            };
            book(source(&block.part), tokens as i64);
        }
    }
}

/// The quick guess, corrected by how far it is off on a sample from all over the text.
fn estimate(text: &str) -> u64 {
    let between_tokens = |near: usize| {
        let ends_word =
            |two: &[u8]| two[0].is_ascii_alphanumeric() && two[1].is_ascii() && !two[1].is_ascii_alphanumeric();
        let shift = text.as_bytes()[near..].windows(2).take(SLACK_BYTES).position(ends_word);
        text.ceil_char_boundary(near + shift.map_or(0, |shift| shift + 1))
    };
    let stride = text.len() / SAMPLES;
    let piece = |index: usize| {
        // Uneven steps, so that records of one length are not always cut at one field.
        let start = index * stride + index.wrapping_mul(2_654_435_761) % (stride - SAMPLE_BYTES);
        &text[between_tokens(start)..between_tokens(start + SAMPLE_BYTES)]
    };
    let sample: String = (0..SAMPLES).map(piece).collect();
    let correction = Tokenizer::default().count(&sample) as f64 / estimate_tokens(&sample).max(1) as f64;
    (estimate_tokens(text) as f64 * correction).round() as u64
}
