//! The study's finding and its table of compressors, cut down for the README.

use crate::workspace::Result;

/// These are the compressor, its bill, its steps intact and its two verdicts.
const COLUMNS: usize = 5;

/// Takes the first page of the study, as Markdown.
pub(super) fn finding_and_table(page: &str) -> Result<String> {
    let paragraph = |start: &str| {
        let found = page.split("\n\n").find(|paragraph| paragraph.starts_with(start));
        found.ok_or(format!("no paragraph of the study's first page starts with `{start}`"))
    };
    let cut_down = |line: &str| {
        let cells = line.split('|').skip(1).take(COLUMNS).map(|cell| text_of_link(cell.trim()));
        format!("| {} |\n", Vec::from_iter(cells).join(" | "))
    };
    let table: String = paragraph("| compressor |")?.lines().map(cut_down).collect();
    Ok(format!("{}\n\n{table}", paragraph("**")?))
}

/// Leaves out a link's address, and the note that follows it.
fn text_of_link(cell: &str) -> &str {
    cell.strip_prefix('[').and_then(|link| link.split_once("](")).map_or(cell, |(text, _)| text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_keeps_its_figures_and_loses_its_links() {
        let page = "# Results\n\n**One saves.**\n\n| compressor | bill | steps | answers | tasks | claim |\n\
            | [A (ours)](a.html) (a:mild) | -2% (-3% to -1%) | 99% | [degraded](r.html) (9% to 1%) | not tested | 90% |\n\nMore.";
        let expected = "**One saves.**\n\n| compressor | bill | steps | answers | tasks |\n\
            | A (ours) | -2% (-3% to -1%) | 99% | degraded | not tested |\n";
        assert_eq!(finding_and_table(page).unwrap(), expected);
        assert!(finding_and_table("# Results\n\nNo study.").is_err());
    }
}
