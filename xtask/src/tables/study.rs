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
        let cells = line.split('|').skip(1).take(COLUMNS).map(|cell| without_notes(cell.trim()));
        format!("| {} |\n", Vec::from_iter(cells).join(" | "))
    };
    let table: String = paragraph("| compressor |")?.lines().map(cut_down).collect();
    let after_table = page.split("\n\n").skip_while(|paragraph| !paragraph.starts_with("| compressor |")).nth(1);
    let cautions = after_table.filter(|paragraph| paragraph.starts_with("- ")).map(|list| format!("\n{list}\n"));
    Ok(format!("{}\n\n{table}{}", paragraph("**")?, cautions.unwrap_or_default()))
}

/// Keeps what a cell says of dropped answers, which a verdict alone would hide.
fn without_notes(cell: &str) -> String {
    match cell.strip_suffix(')').and_then(|cell| cell.split_once("it dropped ")) {
        Some((verdict, dropped)) => format!("{}; dropped {dropped}", text_of_link(verdict.trim_end_matches(" ("))),
        None => text_of_link(cell),
    }
}

/// Leaves out a link's address and the note that follows it, apart from the suite that the note names.
fn text_of_link(cell: &str) -> String {
    let Some((text, note)) = cell.strip_prefix('[').and_then(|link| link.split_once("](")) else {
        return cell.to_owned();
    };
    match note.split_once(" on ").and_then(|(_, rest)| rest.split_once(',')) {
        Some((suite, _)) => format!("{text} on {suite}"),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_keeps_its_figures_and_loses_its_links() {
        let page = "# Results\n\n**One saves.**\n\n| compressor | bill | steps | answers | tasks | claim |\n\
            | [A (ours)](a.html) (a:mild) | -2% (-3% to -1%) | 99% | [degraded](r.html) (9% to 1% on keys, saving 5%) | not tested | 90% |\n\n\
            - A: It ran unwell.\n\nMore.";
        let expected = "**One saves.**\n\n| compressor | bill | steps | answers | tasks |\n\
            | A (ours) | -2% (-3% to -1%) | 99% | degraded on keys | not tested |\n\n- A: It ran unwell.\n";
        assert_eq!(finding_and_table(page).unwrap(), expected);
        assert!(finding_and_table("# Results\n\nNo study.").is_err());
    }

    #[test]
    fn dropped_answers_are_kept_with_a_verdict_and_without() {
        let tested = "[degraded](r.html) (9% to 1% on keys, saving 5%; it dropped 1 of 8 answers on logs)";
        assert_eq!(without_notes(tested), "degraded on keys; dropped 1 of 8 answers on logs");
        let untested = "not tested (it dropped 1 of 8 answers on logs)";
        assert_eq!(without_notes(untested), "not tested; dropped 1 of 8 answers on logs");
    }
}
