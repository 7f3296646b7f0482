//! The tables of the README and the study, made from the published runs in `results/`.

mod markdown;
mod savings;
mod study;
mod summary;

use crate::workspace::{Result, read};

const KINDS: &str = "study, paired RUN SUITE, costs RUN SUITE, exercised RUN, claims RUN or signals RUN SUITE";

pub(crate) fn named(words: &[&str]) -> Result<String> {
    match *words {
        ["study"] => study::finding_and_table(&read("results/table.md")?),
        ["paired", run, suite] => table_of_report(run, suite, "verdict"),
        ["costs", run, suite] => table_of_report(run, suite, "cost of a solved task"),
        ["exercised", run] => Ok(savings::exercised(&summary::rows(run)?)),
        ["claims", run] => Ok(savings::claims(&summary::rows(run)?)),
        ["signals", run, suite] => Ok(savings::signals(&summary::rows(run)?, suite)),
        _ => Err(format!("there is no table `{}`; write {KINDS}", words.join(" ")).into()),
    }
}

/// Copies from a run's report the first table of a suite that has this column.
fn table_of_report(run: &str, suite: &str, column: &str) -> Result<String> {
    let (name, heading) = (format!("results/{run}/report.md"), format!("## {suite} ("));
    let report = read(&name)?;
    let (_, section) = report.split_once(&heading).ok_or(format!("{name} has no section on {suite}"))?;
    let has_column = |paragraph: &&str| paragraph.starts_with('|') && paragraph.contains(&format!("| {column} |"));
    let table = section.split("\n\n").find(has_column).ok_or(format!("{name} has no column `{column}` on {suite}"))?;
    Ok(format!("{}\n", table.trim_end()))
}
