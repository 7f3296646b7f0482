//! Tables and figures as Markdown.

pub(super) const ABSENT: &str = "-";

/// The first column is aligned left, and the others right.
pub(super) fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rule = (0..headings.len()).map(|column| if column == 0 { "---" } else { "--:" });
    let top = [headings.join(" | "), rule.collect::<Vec<_>>().join(" | ")];
    top.into_iter().chain(rows.into_iter().map(|row| row.join(" | "))).map(|line| format!("| {line} |\n")).collect()
}
