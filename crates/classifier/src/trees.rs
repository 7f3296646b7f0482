//! Gradient-boosted trees for a true or false label. True and false examples weigh the same in all, so that log-odds above
//! zero are the cut with the best Youden's J.

const TREES: usize = 200;
const DEPTH: usize = 4;
const LEARNING_RATE: f32 = 0.06;
/// A signal is cut at no more than this many of its quantiles.
const BINS: usize = 32;
/// This is added to the curvature of every leaf, which keeps a leaf with few examples near zero.
const REGULARISATION: f32 = 10.0;

pub(crate) struct BoostedTrees {
    /// For each signal, the values at which one bin ends and the next begins.
    cuts: Vec<Vec<f32>>,
    trees: Vec<Node>,
}

enum Node {
    Leaf(f32),
    Split { signal: usize, last_low_bin: u8, sides: Box<[Node; 2]> },
}

/// One example while a tree is grown, with the first and the second derivative of its loss.
#[derive(Clone, Copy)]
struct Example<'a> {
    bins: &'a [u8],
    derivatives: [f32; 2],
}

impl BoostedTrees {
    pub(crate) fn fit(examples: &[(Vec<f32>, bool)]) -> BoostedTrees {
        let quantiles = |signal: usize| {
            let mut values = Vec::from_iter(examples.iter().map(|(signals, _)| signals[signal]));
            values.sort_by(f32::total_cmp);
            let mut cuts = Vec::from_iter((1..BINS).map(|bin| values[bin * values.len() / BINS]));
            cuts.dedup();
            cuts
        };
        let signals = examples.first().map_or(0, |(signals, _)| signals.len());
        let mut model = BoostedTrees { cuts: (0..signals).map(quantiles).collect(), trees: Vec::new() };
        let binned = Vec::from_iter(examples.iter().map(|(signals, label)| (model.bins_of(signals), *label)));
        let true_share = examples.iter().filter(|(_, label)| *label).count() as f32 / examples.len() as f32;
        let mut log_odds = vec![0.0_f32; examples.len()];
        for _ in 0..TREES {
            let grown_on = binned.iter().zip(&log_odds).map(|((bins, label), log_odds)| {
                let (chance, weight) =
                    (1.0 / (1.0 + (-log_odds).exp()), 0.5 / if *label { true_share } else { 1.0 - true_share });
                Example { bins, derivatives: [weight * (chance - f32::from(*label)), weight * chance * (1.0 - chance)] }
            });
            let tree = Node::grow(grown_on.collect(), DEPTH);
            log_odds.iter_mut().zip(&binned).for_each(|(log_odds, (bins, _))| *log_odds += tree.value(bins));
            model.trees.push(tree);
        }
        model
    }

    pub(crate) fn log_odds(&self, signals: &[f32]) -> f32 {
        let bins = self.bins_of(signals);
        self.trees.iter().map(|tree| tree.value(&bins)).sum()
    }

    fn bins_of(&self, signals: &[f32]) -> Vec<u8> {
        self.cuts.iter().zip(signals).map(|(cuts, value)| cuts.partition_point(|cut| cut < value) as u8).collect()
    }
}

impl Node {
    fn grow(examples: Vec<Example<'_>>, depth: usize) -> Node {
        let total = examples.iter().fold([0.0; 2], |sum, example| add(sum, example.derivatives));
        let Some((signal, last_low_bin)) = (depth > 0).then(|| best_split(&examples, total)).flatten() else {
            return Node::Leaf(-LEARNING_RATE * total[0] / (total[1] + REGULARISATION));
        };
        let (low, high) = examples.into_iter().partition(|example| example.bins[signal] <= last_low_bin);
        Node::Split { signal, last_low_bin, sides: Box::new([low, high].map(|side| Node::grow(side, depth - 1))) }
    }

    fn value(&self, bins: &[u8]) -> f32 {
        match self {
            Node::Leaf(value) => *value,
            Node::Split { signal, last_low_bin, sides } => {
                sides[usize::from(bins[*signal] > *last_low_bin)].value(bins)
            }
        }
    }
}

/// Finds the signal and the bin after which a cut lowers the loss most, if any does.
fn best_split(examples: &[Example<'_>], total: [f32; 2]) -> Option<(usize, u8)> {
    let mut histograms = vec![[[0.0; 2]; BINS]; examples.first()?.bins.len()];
    for example in examples {
        for (histogram, &bin) in histograms.iter_mut().zip(example.bins) {
            let sum = &mut histogram[usize::from(bin) % BINS];
            *sum = add(*sum, example.derivatives);
        }
    }
    let gain = |[slope, curvature]: [f32; 2]| slope * slope / (curvature + REGULARISATION);
    let (mut best, mut best_gain) = (None, gain(total));
    for (signal, histogram) in histograms.iter().enumerate() {
        let mut low = [0.0; 2];
        for (bin, &sum) in (0..).zip(histogram) {
            low = add(low, sum);
            let split_gain = gain(low) + gain([total[0] - low[0], total[1] - low[1]]);
            if split_gain > best_gain {
                (best, best_gain) = (Some((signal, bin)), split_gain);
            }
        }
    }
    best
}

fn add(one: [f32; 2], other: [f32; 2]) -> [f32; 2] {
    [one[0] + other[0], one[1] + other[1]]
}
