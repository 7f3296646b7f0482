//! Relates the text in a log to the size that the provider counted.

/// A smaller step is mostly the framing of its messages, and says little about the tokenizer.
const MIN_STEP_TOKENS: f64 = 200.0;
/// No provider's tokenizer is further from ours than this.
const RATIO_RANGE: [f64; 2] = [0.7, 2.0];

#[derive(Clone, Copy)]
pub(crate) struct Calibration {
    /// The number of the provider's tokens for one of ours.
    pub(crate) ratio: f64,
    /// The size of what stands before the logged text in every prompt, such as the tools' definitions.
    pub(crate) unlogged_prefix: f64,
}

impl Calibration {
    /// Takes the size of each prompt of a conversation, in our tokens and in the provider's.
    pub(crate) fn of(sizes: &[[f64; 2]]) -> Calibration {
        let steps = sizes.windows(2).map(|pair| [pair[1][0] - pair[0][0], pair[1][1] - pair[0][1]]);
        let mut steps: Vec<(f64, f64)> = steps
            .filter(|[ours, theirs]| *ours >= MIN_STEP_TOKENS && theirs / ours >= RATIO_RANGE[0])
            .map(|[ours, theirs]| (theirs / ours, ours))
            .collect();
        steps.sort_by(|one, other| one.0.total_cmp(&other.0));
        // Reasoning, images and framing that the log lacks can only raise the ratio of a step, so the lower quartile is taken.
        let mut weight_left = steps.iter().map(|(_, weight)| weight).sum::<f64>() / 4.0;
        let is_past_quartile = |(_, weight): &&(f64, f64)| {
            weight_left -= weight;
            weight_left < 0.0
        };
        let ratio = steps.iter().find(is_past_quartile).map_or(1.0, |(ratio, _)| ratio.min(RATIO_RANGE[1]));
        Calibration {
            ratio,
            unlogged_prefix: sizes.first().map_or(0.0, |[ours, theirs]| (theirs - ratio * ours).max(0.0)),
        }
    }
}
