//! Tokens or dollars, by the kind of price that they have.

use std::ops::{Add, AddAssign, Mul, Sub};

use pressgauge_protocol::BilledUsage;
use serde::Serialize;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct ByKind {
    pub cache_read: f64,
    pub cache_write: f64,
    pub cache_write_1h: f64,
    pub fresh_input: f64,
    /// The output includes the reasoning. In dollars it also includes the provider's web searches.
    pub output: f64,
}

/// What one or more calls used, and what that costs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Charge {
    pub tokens: ByKind,
    pub dollars: ByKind,
}

impl ByKind {
    pub fn input(&self) -> f64 {
        self.cache_read + self.written() + self.fresh_input
    }

    pub fn written(&self) -> f64 {
        self.cache_write + self.cache_write_1h
    }

    pub fn total(&self) -> f64 {
        self.input() + self.output
    }

    pub(crate) fn zip(self, other: ByKind, combine: impl Fn(f64, f64) -> f64) -> ByKind {
        ByKind {
            cache_read: combine(self.cache_read, other.cache_read),
            cache_write: combine(self.cache_write, other.cache_write),
            cache_write_1h: combine(self.cache_write_1h, other.cache_write_1h),
            fresh_input: combine(self.fresh_input, other.fresh_input),
            output: combine(self.output, other.output),
        }
    }
}

impl From<BilledUsage> for ByKind {
    fn from(usage: BilledUsage) -> ByKind {
        ByKind {
            cache_read: usage.cache_read as f64,
            cache_write: usage.cache_write as f64,
            cache_write_1h: usage.cache_write_for_an_hour as f64,
            fresh_input: usage.fresh_input as f64,
            output: usage.output as f64,
        }
    }
}

impl Mul<f64> for ByKind {
    type Output = ByKind;

    fn mul(self, factor: f64) -> ByKind {
        self.zip(self, |amount, _| amount * factor)
    }
}

impl Add for Charge {
    type Output = Charge;

    fn add(self, other: Charge) -> Charge {
        Charge { tokens: self.tokens.zip(other.tokens, f64::add), dollars: self.dollars.zip(other.dollars, f64::add) }
    }
}

impl Sub for Charge {
    type Output = Charge;

    fn sub(self, other: Charge) -> Charge {
        Charge { tokens: self.tokens.zip(other.tokens, f64::sub), dollars: self.dollars.zip(other.dollars, f64::sub) }
    }
}

impl AddAssign for Charge {
    fn add_assign(&mut self, other: Charge) {
        *self = *self + other;
    }
}
