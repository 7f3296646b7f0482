//! The times that logs hold.

/// Reads a time such as `2026-03-21T18:29:40.330Z`, in milliseconds since 1970. One without an offset is taken for UTC.
pub(crate) fn milliseconds(text: &str) -> Option<i64> {
    let in_utc = || {
        text.parse::<jiff::civil::DateTime>().ok()?.to_zoned(jiff::tz::TimeZone::UTC).ok().map(|time| time.timestamp())
    };
    Some(text.parse::<jiff::Timestamp>().ok().or_else(in_utc)?.as_millisecond())
}
