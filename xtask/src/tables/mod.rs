//! The tables of the README and the study, made from the published runs in `results/`.

mod bands;
mod markdown;
mod rivals;
mod savings;
mod summary;

use std::path::Path;

use crate::workspace::{Result, read};

const KINDS: &str = "paired RUN SUITE, bands RUN..., rivals RUN..., exercised RUN, claims RUN or signals RUN SUITE";

pub(crate) fn named(words: &[&str], binary: &Path) -> Result<String> {
    match *words {
        ["paired", run, suite] => paired(run, suite),
        ["bands", ref runs @ ..] => bands::table(runs),
        ["rivals", ref runs @ ..] => rivals::table(runs, binary),
        ["exercised", run] => Ok(savings::exercised(&summary::rows(run)?)),
        ["claims", run] => Ok(savings::claims(&summary::rows(run)?)),
        ["signals", run, suite] => Ok(savings::signals(&summary::rows(run)?, suite)),
        _ => Err(format!("there is no table `{}`; write {KINDS}", words.join(" ")).into()),
    }
}

/// The first table of a suite, as its report has it.
fn paired(run: &str, suite: &str) -> Result<String> {
    let (name, heading) = (format!("results/{run}/report.md"), format!("## {suite} ("));
    let report = read(&name)?;
    let (_, section) = report.split_once(&heading).ok_or(format!("{name} has no section on {suite}"))?;
    let table = section.lines().skip_while(|line| !line.starts_with('|')).take_while(|line| line.starts_with('|'));
    Ok(table.map(|line| format!("{line}\n")).collect())
}
