//! What rows are made from: the measured cases of a run folder, or those that a published run keeps.

use anyhow::Result;
use pressgauge_protocol::Digest;
use pressgauge_record::{Arm, JudgeRecord, Manifest};

use crate::MeasuredCase;
use crate::measure::overhead::MeasuredOverhead;

pub(crate) type CaseVisitor<'a> = &'a mut dyn FnMut(MeasuredCase) -> Result<()>;

pub(crate) trait MeasuredRun {
    fn facts(&self) -> RunFacts;

    /// Hands `visit` the cases of the suite at this place in the manifest, by cluster. With a `round`, it gives only those
    /// of that round, and their costs say nothing.
    fn for_each_case(&self, suite: usize, round: Option<u32>, visit: CaseVisitor<'_>) -> Result<()>;
}

/// All that the rows need of a run, apart from its cases.
#[derive(Clone)]
pub(crate) struct RunFacts {
    pub(crate) manifest: Manifest,
    /// The [`METHOD`](crate::METHOD) by which the cases were measured.
    pub(crate) method: u32,
    /// The digest of the record. It is withheld where it would help to guess a private text.
    pub(crate) record: Option<Digest>,
    /// The judge of each suite in the manifest, if it had one.
    pub(crate) judges: Vec<Option<JudgeRecord>>,
    pub(crate) overheads: Vec<(Arm, MeasuredOverhead)>,
    /// Says of each suite in the manifest whether its clusters [`are_uneven`].
    pub(crate) has_uneven_clusters: Vec<bool>,
}

/// Whether a few clusters hold so many of the cases that a sample which misses them says little about the suite.
pub(crate) fn are_uneven(clusters: &[Vec<usize>]) -> bool {
    /// The cluster of a random case may be this many times as large as a random cluster.
    const MAX_SIZE_RATIO: f64 = 1.4;
    let sum_of_powers = |power: i32| clusters.iter().map(|cases| (cases.len() as f64).powi(power)).sum::<f64>();
    sum_of_powers(2) * sum_of_powers(0) > MAX_SIZE_RATIO * sum_of_powers(1).powi(2)
}
