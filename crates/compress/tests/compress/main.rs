//! Tests of the compressor through its public API.

mod agent;
mod code;
mod excerpt;
mod failures;
mod fuzz;
mod json;
mod line_ends;
mod prose;
mod safe;
mod text;

use proptest::prelude::ProptestConfig;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() }
}

fn tokens(text: &str) -> usize {
    tiktoken_rs::o200k_base_singleton().encode_ordinary(text).len()
}
