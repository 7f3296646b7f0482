//! Prices and the model of the cache, against sums that are worked out by hand.

mod cache;
mod prices;

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() < 1e-9, "{found} is not {expected}");
}
