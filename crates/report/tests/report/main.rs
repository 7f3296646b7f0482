use std::path::Path;

use pressgauge_report::{Page, brief, report, verify};
use pressgauge_stats::Verdict;
use tempfile::TempDir;

fn copy_of_a_run() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for file in Path::new(env!("CARGO_MANIFEST_DIR")).join("../cli/tests/fixtures/run-v1").read_dir().unwrap().flatten()
    {
        std::fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    folder
}

#[test]
fn the_summary_for_a_terminal_says_which_cases_each_figure_covers() {
    insta::assert_snapshot!(brief(&report(copy_of_a_run().path()).unwrap()));
}

#[test]
fn the_closing_words_name_the_undecided_levels_of_a_suite_once() {
    for (third_verdict, undecided) in
        [(Verdict::Unmeasured, "for keys."), (Verdict::Degraded, "for keys at first/second.")]
    {
        let mut analysis = report(copy_of_a_run().path()).unwrap();
        let row = analysis.rows.iter().find(|row| row.arm.proxy == "truncate").unwrap().clone();
        let levels = [("first", Verdict::NotExercised), ("second", Verdict::Inconclusive), ("third", third_verdict)];
        analysis.rows = Vec::from_iter(levels.map(|(level, verdict)| {
            let mut row = row.clone();
            (row.arm.level, row.verdict) = (level.to_owned(), verdict);
            row
        }));
        let words = Vec::from_iter(brief(&analysis).split_whitespace().map(str::to_owned)).join(" ");
        assert!(words.contains(&format!("Whether answers survive truncate was not shown {undecided}")), "{words}");
    }
}

#[test]
fn the_finding_blames_every_degraded_level_alike() {
    let blamed = [
        (1, "truncate:0 degraded them: on keys it"),
        (2, "truncate:0 and truncate:1 degraded them"),
        (4, "4 levels degraded them"),
    ];
    for (degraded, words) in blamed {
        let mut analysis = report(copy_of_a_run().path()).unwrap();
        let row = analysis.rows.iter().find(|row| row.arm.proxy == "truncate").unwrap().clone();
        analysis.rows = Vec::from_iter((0..5).map(|level| {
            let mut row = row.clone();
            row.arm.level = level.to_string();
            row.verdict = if level < degraded { Verdict::Degraded } else { Verdict::Inconclusive };
            row
        }));
        let said = Vec::from_iter(brief(&analysis).split_whitespace().map(str::to_owned)).join(" ");
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn what_a_report_writes_is_verified_until_it_is_edited() {
    let run = copy_of_a_run();
    report(run.path()).unwrap();
    assert_eq!(verify(run.path()).unwrap().difference, None);
    let page = run.path().join("report.md");
    std::fs::write(&page, std::fs::read_to_string(&page).unwrap().replacen("pressgauge report", "Our report", 1))
        .unwrap();
    assert_eq!(
        verify(run.path()).unwrap().difference.unwrap(),
        "report.md, line 1 is not what follows from the record"
    );
}

#[test]
fn the_text_of_a_page_stays_text() {
    let mut page = Page::titled("<b>".to_owned());
    page.table(&["proxy", "saving\n(all)"], [vec!["a|b\u{1b}[2J".to_owned(), "5%".to_owned()]]);
    assert_eq!(
        page.markdown(),
        "# &lt;b&gt;\n\n| proxy | saving (all) |\n| --- | --: |\n| a\\|b\\\\u{1b}\\[2J | 5% |\n"
    );
    assert_eq!(page.terminal(), "== <b>\n\n              saving\nproxy          (all)\na|b\\u{1b}[2J      5%\n");
}
