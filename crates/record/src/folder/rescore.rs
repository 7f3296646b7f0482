//! Copies a run, to be scored in another way.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Result, ensure};
use pressgauge_protocol::Digest;
use pressgauge_support::quantity;

use crate::{CaseRecord, Entry, RunReader, RunWriter};

/// What to score a run's answers by, in place of what it was run with.
pub struct Rescoring {
    /// The loss of accuracy that counts as harm, in points.
    pub margin: Option<f64>,
    /// The answer keys of these cases replace those of the run's cases with the same id and request.
    pub keys: Vec<CaseRecord>,
}

/// Copies a run with other answer keys or another margin, and says so in its manifest.
pub fn rescore(run: &RunReader, rescoring: &Rescoring, out: &Path) -> Result<()> {
    ensure!(run.manifest.shard.is_none(), "{} is a shard; merge it first", run.folder.display());
    run.refuse_changes()?;
    let mut manifest = run.manifest.clone();
    if let Some(margin) = rescoring.margin {
        let old = std::mem::replace(&mut manifest.settings.margin, margin);
        manifest.rescored.push(format!("the margin was changed from {old} to {margin} points"));
    }
    let keys: HashMap<_, _> = rescoring.keys.iter().map(|case| ((case.id.clone(), case.request), case)).collect();
    let (mut cases, mut matched, mut changed) = (Vec::new(), 0, HashSet::new());
    run.for_each_entry(|entry| {
        let Entry::Case(mut case) = entry else { return Ok(()) };
        if let Some(new) = keys.get(&(case.id.clone(), case.request)) {
            matched += 1;
            changed.extend((case.key != new.key).then(|| (case.suite.clone(), case.id.clone())));
            (case.key, case.evidence) = (new.key.clone(), new.evidence.clone());
        }
        cases.push(case);
        Ok(())
    })?;
    if !rescoring.keys.is_empty() {
        ensure!(matched > 0, "no case in --keys has the id and the request of one in the run; change only the answers");
        manifest.rescored.push(format!("the answer keys of {} were changed", quantity(changed.len(), "case")));
    }
    for suite in &mut manifest.suites {
        let own = cases.iter().filter(|case| case.suite == suite.name);
        suite.digest =
            Digest::of_all(own.map(|case| Ok(case.digest(&run.body(case.request)?))).collect::<Result<Vec<_>>>()?);
    }
    RunWriter::create(out, &manifest, |writer| {
        cases.into_iter().try_for_each(|case| writer.copy(run, &Entry::Case(case)))?;
        run.for_each_entry(|entry| match entry {
            Entry::Case(_) => Ok(()),
            Entry::Grade(grade) if changed.contains(&(grade.suite.clone(), grade.case.clone())) => Ok(()),
            entry => writer.copy(run, &entry),
        })?;
        writer.copy_logs(run, "")
    })
}
