//! The files that stand over the runs of a site: its first page and, for a study, a page for each compressor.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use pressgauge_analysis::{Analysis, Measurements, without_control_suite};
use pressgauge_stats::Verdict;
use pressgauge_support::quantity;

use super::cells::table_of_rows;
use super::entrant::{Entrant, PublishedRun};
use super::study::Study;
use super::{compressor_page, runs, study_page};
use crate::conclusion::{finding, tally};
use crate::derived::{Files, PAGE};
use crate::document::{self, VERDICTS_KEY};
use crate::part::{Cell, Part, Table, Target};
use crate::wording::list;
use crate::{render, tables};

pub(crate) const INDEX: &str = "index.html";
pub(super) const TABLE: &str = "table.md";
/// The Markdown of every site has this title, by which it is known to be ours to replace.
pub(super) const TITLE: &str = "pressgauge results";

pub(crate) fn index_files(site: &Path) -> Result<Files> {
    let open = |folder: &Path| {
        let analysis = Analysis::of_measurements(&Measurements::open(folder)?, &mut |_| Ok(()))?;
        Ok(PublishedRun { name: folder.file_name().unwrap_or_default().display().to_string(), analysis })
    };
    let runs: Vec<PublishedRun> = runs(site).iter().map(|folder| open(folder)).collect::<Result<_>>()?;
    let (study, mut files) = (Study::of_site(site)?, Files::new());
    let mut page = match &study {
        Some(study) => first_page_of_study(study, &Entrant::all(site, study, &runs)?, &mut files)?,
        None => first_page_of_runs(&runs),
    };
    let planned = study.iter().flat_map(|study| &study.runs).map(|planned| planned.name.clone());
    let missing = planned.filter(|name| runs.iter().all(|run| run.name != *name)).collect_vec();
    if !missing.is_empty() {
        page.push(Part::Paragraph(format!("Of the runs in the study's plan, this site lacks {}.", list(&missing))));
    }
    let length_of_answer = page.len();
    if !runs.is_empty() {
        page.extend([Part::Heading("The runs".to_owned()), Part::MainTable(table_of_runs(&runs, study.as_ref()))]);
    }
    files.push((INDEX.to_owned(), render::html(&page).into()));

    // The Markdown has the same answer, and then the paired tables of each run.
    page.truncate(length_of_answer);
    page.retain(|part| !matches!(part, Part::Title(_)));
    page.insert(0, Part::Title(TITLE.to_owned()));
    for run @ PublishedRun { name, analysis } in &runs {
        page.push(Part::Heading(format!("{name}, with {}", run.model().unwrap_or("no model"))));
        page.push(Part::Paragraph(finding(analysis)));
        page.push(Part::Link("The whole report".to_owned(), Target::File(format!("{name}/report.md"))));
        page.extend(document::verdicts_by_suite(analysis, without_control_suite(&analysis.rows)));
    }
    page.push(Part::Paragraph(VERDICTS_KEY.to_owned()));
    files.push((TABLE.to_owned(), render::markdown(&page).into()));
    Ok(files)
}

/// Adds the chart and the page of each compressor to `files`.
fn first_page_of_study(study: &Study, entrants: &[Entrant<'_>], files: &mut Files) -> Result<Vec<Part<'static>>> {
    let navigation = |to_top: &str| {
        let pages = entrants.iter().map(|entrant| (entrant.plan.name.clone(), entrant.page()));
        let pages = [("All compressors".to_owned(), INDEX.to_owned())].into_iter().chain(pages);
        Part::Navigation(pages.map(|(name, path)| (name, Target::File(format!("{to_top}{path}")))).collect())
    };
    for entrant in entrants {
        let mut page = compressor_page::parts(study, entrant);
        page.insert(0, navigation(compressor_page::TO_TOP));
        files.push((entrant.page(), render::html(&page).into()));
    }
    let page = study_page::parts(study, entrants)?;
    for part in &page {
        if let Part::Chart(chart) = part {
            files.push((chart.file_name.to_owned(), chart.wide.clone().into()));
        }
    }
    Ok(page)
}

/// Without a study, the answer is every row in which a proxy changed something.
fn first_page_of_runs(runs: &[PublishedRun]) -> Vec<Part<'static>> {
    let rows = runs.iter().flat_map(PublishedRun::rows_under_test);
    let rows = rows.filter(|found| found.row.verdict != Verdict::NotExercised).collect_vec();
    let sentence = match runs {
        [only] => finding(&only.analysis),
        _ if rows.is_empty() => format!("Nothing was compressed in these {}.", quantity(runs.len(), "run")),
        _ => format!(
            "In {}, the verdicts are {}.",
            quantity(runs.len(), "run"),
            tally(rows.iter().map(|found| found.row))
        ),
    };
    let table = table_of_rows(&rows, tables::ACROSS_SUITES, "").map(Part::MainTable);
    [Part::Title(TITLE.to_owned()), Part::Finding(sentence)].into_iter().chain(table).collect()
}

fn table_of_runs(runs: &[PublishedRun], study: Option<&Study>) -> Table {
    let place_in_study = |run: &PublishedRun| study?.runs.iter().find_position(|planned| planned.name == run.name);
    let line = |run: &PublishedRun| {
        let about = place_in_study(run).map(|(_, planned)| planned.about.clone()).unwrap_or_default();
        vec![
            Cell::from(&run.name).leading_to(Target::File(format!("{}/{PAGE}", run.name))).with_note(about),
            run.model().unwrap_or("none").into(),
            finding(&run.analysis).into(),
        ]
    };
    let study_first = runs.iter().sorted_by_key(|run| place_in_study(run).map_or(usize::MAX, |(place, _)| place));
    Table::explained([("run", "leads to its whole report"), ("model", ""), ("finding", "")], study_first.map(line))
}
