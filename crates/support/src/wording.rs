//! Words for numbers and for misspelt names, so that all messages say them alike.

use anyhow::anyhow;

/// The error for a name that is not among the known ones. `what` is the kind of thing, such as `suite`.
pub fn unknown_name<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> anyhow::Error {
    let known: Vec<&str> = known.into_iter().collect();
    let hint = nearest(name, &known).map(|nearest| format!(" Did you mean `{nearest}`?")).unwrap_or_default();
    anyhow!("there is no {what} `{name}`.{hint} Known: {}", known.join(", "))
}

/// Writes a number with its noun, as in "1 case" or "2 cases", for a noun whose plural ends in s.
pub fn quantity(number: impl std::fmt::Display, noun: &str) -> String {
    match number.to_string().as_str() {
        "1" => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// The known name that `name` is most likely a misspelling of, if any is close enough.
pub fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let with_similarity = |known: &'a str| (strsim::jaro_winkler(&name.to_lowercase(), &known.to_lowercase()), known);
    let (similarity, nearest) = known.iter().copied().map(with_similarity).max_by(|a, b| a.0.total_cmp(&b.0))?;
    (similarity > 0.75).then_some(nearest)
}

/// Writes a number of bytes as people say it, such as "3 MB".
pub fn size(bytes: u64) -> String {
    match bytes as f64 {
        bytes if bytes >= 1e9 => format!("{:.1} GB", bytes / 1e9),
        bytes if bytes >= 1e6 => format!("{:.0} MB", bytes / 1e6),
        bytes => format!("{:.0} kB", (bytes / 1e3).ceil()),
    }
}
