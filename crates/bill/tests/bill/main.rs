//! The parts of a plan that a user types. The bill itself needs the binary, and is tested in `crates/cli/tests/cli/bill.rs`.

use pressgauge_bill::{Moment, Sample};

#[test]
fn a_moment_is_a_day_a_time_or_an_age_and_nothing_ambiguous() {
    for text in
        ["2026-03-01", "20260301", "2026/03/01", "2026-03-01T09:30", "2026-03-01 09:30:00+02:00", "30d", "2 weeks"]
    {
        assert!(text.parse::<Moment>().is_ok(), "{text}");
    }
    for text in ["", "01/03/2026", "2026-02-30", "March", "30", "1m"] {
        assert!(text.parse::<Moment>().is_err(), "{text}");
    }
}

#[test]
fn a_sample_has_at_least_one_conversation() {
    assert_eq!("all".parse(), Ok(Sample::All));
    assert_eq!("7".parse(), Ok(Sample::Count(7.try_into().unwrap())));
    assert!("0".parse::<Sample>().is_err());
}
