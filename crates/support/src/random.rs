//! Seeded random numbers.

use std::collections::HashSet;

use rand_mt::Mt;

/// Seeded draws that never change between releases. They equal those of Python's `random`, which
/// is how lm-eval picks its shots.
pub struct Random(Mt);

impl Random {
    /// `Random::new(&[n])` is Python's `random.Random(n)`.
    pub fn new(key: &[u32]) -> Random {
        Random(Mt::new_with_key(key.iter().copied()))
    }

    /// One of many independent streams under one seed.
    pub fn stream(seed: u64, purpose: u32, index: usize) -> Random {
        Random::new(&[seed as u32, (seed >> 32) as u32, purpose, index as u32])
    }

    /// A number in `0..bound`, or 0 if that is empty.
    pub fn below(&mut self, bound: usize) -> usize {
        let bound = u32::try_from(bound).unwrap_or(u32::MAX).max(1);
        loop {
            let draw = self.0.next_u32() >> bound.leading_zeros();
            if draw < bound {
                return draw as usize;
            }
        }
    }

    /// Up to `count` different numbers in `0..bound`.
    pub fn distinct(&mut self, count: usize, bound: usize) -> Vec<usize> {
        let mut seen = HashSet::new();
        std::iter::repeat_with(|| self.below(bound)).filter(|draw| seen.insert(*draw)).take(count.min(bound)).collect()
    }

    pub fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices.get(self.below(choices.len())).copied().unwrap_or_default()
    }
}
