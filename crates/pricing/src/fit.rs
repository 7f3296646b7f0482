//! Checks the model of the cache against the log.

use serde::Serialize;

use crate::ByKind;

/// How well the model of the cache predicts the recorded usage, from the prompts, their sizes and their times.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct CacheFit {
    /// The first call of a conversation is not among these, since the log does not show what the cache held before it.
    pub calls: u64,
    pub predicted: ReadsAndWrites,
    pub recorded: ReadsAndWrites,
    /// These further calls found the cache cold for a cause that is not in the log. The bill takes that from their usage.
    pub cold_calls: u64,
    pub predicted_of_cold_calls: ReadsAndWrites,
    pub recorded_of_cold_calls: ReadsAndWrites,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct ReadsAndWrites {
    pub reads: f64,
    pub writes: f64,
}

impl CacheFit {
    pub(crate) fn add_call(&mut self, predicted: ByKind, recorded: ByKind, was_cold: bool) {
        let [predicted, recorded] =
            [predicted, recorded].map(|tokens| ReadsAndWrites { reads: tokens.cache_read, writes: tokens.written() });
        self.add(match was_cold {
            true => CacheFit {
                cold_calls: 1,
                predicted_of_cold_calls: predicted,
                recorded_of_cold_calls: recorded,
                ..CacheFit::default()
            },
            false => CacheFit { calls: 1, predicted, recorded, ..CacheFit::default() },
        });
    }

    pub fn add(&mut self, other: CacheFit) {
        self.calls += other.calls;
        self.cold_calls += other.cold_calls;
        self.predicted = self.predicted.plus(other.predicted);
        self.recorded = self.recorded.plus(other.recorded);
        self.predicted_of_cold_calls = self.predicted_of_cold_calls.plus(other.predicted_of_cold_calls);
        self.recorded_of_cold_calls = self.recorded_of_cold_calls.plus(other.recorded_of_cold_calls);
    }
}

impl ReadsAndWrites {
    pub fn plus(self, other: ReadsAndWrites) -> ReadsAndWrites {
        ReadsAndWrites { reads: self.reads + other.reads, writes: self.writes + other.writes }
    }
}
