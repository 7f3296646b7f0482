//! Counts or estimates the tokens of a request, by source.

use bytes::Bytes;
use pressgauge_protocol::{Dialect, Part, Request, Tokenizer};

use crate::store::Tally;

const SAMPLES: usize = 48;
const SAMPLE_BYTES: usize = 128;
/// How far each end of a sample may move to fall between two tokens.
const SLACK_BYTES: usize = 24;
/// A text of at most this size is counted even for an estimate, because the samples would cover all of it.
const MAX_UNSAMPLED_BYTES: usize = SAMPLES * (SAMPLE_BYTES + 2 * SLACK_BYTES);
pub(crate) const TOOL_DEFINITIONS_SOURCE: &str = "(tool definitions)";

/// The decoded bodies of one client's request: as it was sent, and as it went upstream in each round.
#[derive(Clone)]
pub(crate) struct RequestBodies {
    pub(crate) dialect: Dialect,
    pub(crate) sent: Bytes,
    pub(crate) forwarded: Bytes,
    pub(crate) follow_ups: Vec<FollowUp>,
}

/// The request of a round after the first, and the sources of the originals that were fetched for it.
#[derive(Clone)]
pub(crate) struct FollowUp {
    pub(crate) body: Bytes,
    pub(crate) sources: Vec<String>,
}

#[derive(Clone, Copy)]
pub(crate) enum Precision {
    Exact,
    Estimated,
}

impl RequestBodies {
    pub(crate) fn read(&self, body: &[u8]) -> Request {
        self.dialect.read_request(body).unwrap_or_default()
    }

    /// Reads the request as it was forwarded, unless that is the one that was sent.
    pub(crate) fn read_if_changed(&self) -> Option<Request> {
        (self.forwarded != self.sent).then(|| self.read(&self.forwarded))
    }

    /// Counts the tokens of the request as it was sent and as it was `changed`, and of every follow-up, in the way that the harness does.
    pub(crate) fn tally(&self, sent: &Request, changed: Option<&Request>, precision: Precision) -> Tally {
        let estimated = i64::from(matches!(precision, Precision::Estimated));
        let mut tally = Tally { requests: 1, estimated, ..Tally::default() };
        count(sent, precision, |source, tokens| tally.of_source(source).before += tokens);
        match changed {
            Some(changed) => count(changed, precision, |source, tokens| tally.of_source(source).after += tokens),
            None => tally.sources.values_mut().for_each(|tokens| tokens.after = tokens.before),
        }
        self.add_follow_ups(&mut tally, precision);
        tally
    }

    /// Shares out all tokens of each follow-up evenly among the sources of what was fetched for it.
    pub(crate) fn add_follow_ups(&self, tally: &mut Tally, precision: Precision) {
        for FollowUp { body, sources } in &self.follow_ups {
            let mut tokens_left = 0;
            count(&self.read(body), precision, |_, tokens| tokens_left += tokens);
            for (index, source) in sources.iter().enumerate() {
                let share = tokens_left / (sources.len() - index) as i64;
                tally.of_source(source).retrieval += share;
                tokens_left -= share;
            }
        }
    }

    pub(crate) fn total_bytes(&self) -> usize {
        self.sent.len() + self.forwarded.len() + self.follow_ups.iter().map(|round| round.body.len()).sum::<usize>()
    }
}

/// Calls `add` with the source and the tokens of each block.
fn count(request: &Request, precision: Precision, mut add: impl FnMut(&str, i64)) {
    for block in request.joined().iter() {
        let tokens = match precision {
            _ if block.part == Part::Attachment => 0,
            Precision::Estimated if block.text.len() > MAX_UNSAMPLED_BYTES => estimate_from_samples(&block.text),
            _ => Tokenizer::default().count_block(block),
        };
        add(source_of(&block.part), tokens as i64);
    }
}

/// The name under which a part's tokens are booked.
pub(crate) fn source_of(part: &Part) -> &str {
    match part {
        Part::Result { tool, .. } if tool.is_empty() => "(unnamed tool)",
        Part::Result { tool, .. } => tool,
        Part::Definition { .. } => TOOL_DEFINITIONS_SOURCE,
        _ => "(messages)",
    }
}

/// Counts samples from all over the text, and scales that up by their share of its bytes.
fn estimate_from_samples(text: &str) -> u64 {
    let token_boundary = |near: usize| {
        let ends_word =
            |two: &[u8]| two[0].is_ascii_alphanumeric() && two[1].is_ascii() && !two[1].is_ascii_alphanumeric();
        let shift = text.as_bytes()[near..].windows(2).take(SLACK_BYTES).position(ends_word);
        text.ceil_char_boundary(near + shift.map_or(0, |shift| shift + 1))
    };
    let stride = text.len() / SAMPLES;
    let sample = |index: usize| {
        // The steps are uneven, so that records of one length are not always cut at the same field.
        let start = index * stride + index.wrapping_mul(2_654_435_761) % (stride - SAMPLE_BYTES);
        &text[token_boundary(start)..token_boundary(start + SAMPLE_BYTES)]
    };
    let samples: String = (0..SAMPLES).map(sample).collect();
    (Tokenizer::default().count(&samples) as f64 * text.len() as f64 / samples.len().max(1) as f64).round() as u64
}
