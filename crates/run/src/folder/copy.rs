//! A new run folder from others: shards joined, or one run scored in another way.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use pressgauge_input::quantity;
use pressgauge_suites::Suite;
use pressgauge_wire::Digest;

use super::{LOGS, RunReader, RunWriter};
use crate::{CaseRecord, Entry, JudgeRecord, Manifest, Shard};

/// What to score a run's answers by, in place of what it was run with.
#[derive(Default)]
#[non_exhaustive]
pub struct Rescoring {
    /// In points.
    pub margin: Option<f64>,
    /// Suites whose answer keys replace those of the cases with the same id and request.
    pub keys: Vec<Suite>,
}

/// Joins all the shards of a run into the folder that one run would have made.
pub fn merge(folders: &[PathBuf], out: &Path) -> Result<()> {
    let shards = whole_set(folders)?;
    let manifest = Manifest { shard: None, ..shards[0].manifest.clone() };
    let (mut cases, mut judges) = (Vec::new(), HashMap::<String, JudgeRecord>::new());
    for shard in &shards {
        let (name, mut is_finished) = (shard.folder.display(), false);
        shard.for_each_entry(|entry| {
            is_finished = entry == Entry::Finished;
            match entry {
                Entry::Case(case) => cases.push((shard, case)),
                Entry::Judge(judge) => ensure!(
                    *judges.entry(judge.suite.clone()).or_insert_with(|| judge.clone()) == judge,
                    "{name} has another calibration of the judge than {}; run every shard with one cache",
                    shards[0].folder.display()
                ),
                _ => {}
            }
            Ok(())
        })?;
        ensure!(is_finished, "{name} is unfinished; resume it with the command that began it");
        shard.check_record().with_context(|| format!("{name} is damaged; restore it, or run it again"))?;
    }
    let suite_of = |case: &CaseRecord| manifest.suites.iter().position(|suite| suite.name == case.suite);
    cases.sort_by_key(|(_, case)| (suite_of(case), case.index));
    let planned: usize = manifest.suites.iter().map(|suite| suite.cases).sum();
    ensure!(
        cases.len() == planned,
        "the shards hold {} cases of {planned}; run them again with one version",
        cases.len()
    );

    create(out, &manifest, |writer| {
        for (shard, case) in cases {
            writer.copy(shard, &Entry::Case(CaseRecord { index: None, ..case }))?;
        }
        for (index, shard) in shards.iter().enumerate() {
            shard.for_each_entry(|entry| match entry {
                Entry::Case(_) | Entry::Finished => Ok(()),
                Entry::Bench(_) | Entry::Judge(_) if index > 0 => Ok(()),
                entry => writer.copy(shard, &entry),
            })?;
            writer.copy_logs(shard, &format!("shard-{index}-"))?;
        }
        writer.append(&Entry::Finished)
    })
}

/// The shards in order, if there is exactly one of each.
fn whole_set(folders: &[PathBuf]) -> Result<Vec<RunReader>> {
    let mut shards: Vec<(Shard, RunReader)> = Vec::new();
    for folder in folders {
        let (run, name) = (RunReader::open(folder)?, folder.display());
        let shard =
            run.manifest.shard.with_context(|| format!("{name} is a whole run, and not one made with --shard"))?;
        if let Some((first, other)) = shards.first() {
            let other_name = other.folder.display();
            ensure!(
                shard.count == first.count,
                "{name} is shard {shard}, which does not go with shard {first} in {other_name}"
            );
            let aligned = Manifest { shard: Some(*first), ..run.manifest.clone() };
            if let Some(difference) = other.manifest.differences(&aligned).first() {
                bail!(
                    "shard {shard} in {name} is of another run than {other_name}: {difference}. Run it again like the others"
                );
            }
        }
        if let Some((_, earlier)) = shards.iter().find(|(known, _)| *known == shard) {
            bail!("shard {shard} is named twice, in {} and in {name}; name it once", earlier.folder.display());
        }
        shards.push((shard, run));
    }
    let count = shards.first().context("name the folders of the shards")?.0.count;
    let is_missing = |index: &usize| shards.iter().all(|(shard, _)| shard.index != *index);
    let missing: Vec<String> = (0..count).filter(is_missing).take(20).map(|index| index.to_string()).collect();
    match missing.as_slice() {
        [] => {}
        [index] => bail!("shard {index}/{count} is missing; run it, and name its folder too"),
        several => bail!("shards {} of {count} are missing; run them, and name their folders too", several.join(", ")),
    }
    shards.sort_by_key(|(shard, _)| shard.index);
    Ok(shards.into_iter().map(|(_, run)| run).collect())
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
    let mut keys = HashMap::new();
    for case in rescoring.keys.iter().flat_map(|suite| &suite.cases) {
        keys.insert((case.id.clone(), Digest::of(case.request.read()?)), case);
    }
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
    create(out, &manifest, |writer| {
        cases.into_iter().try_for_each(|case| writer.copy(run, &Entry::Case(case)))?;
        run.for_each_entry(|entry| match entry {
            Entry::Case(_) => Ok(()),
            Entry::Grade(grade) if changed.contains(&(grade.suite.clone(), grade.case.clone())) => Ok(()),
            entry => writer.copy(run, &entry),
        })?;
        writer.copy_logs(run, "")
    })
}

/// The folder appears whole or not at all.
fn create(out: &Path, manifest: &Manifest, fill: impl FnOnce(&mut RunWriter) -> Result<()>) -> Result<()> {
    let is_free = out.read_dir().map_or(!out.exists(), |mut entries| entries.next().is_none());
    ensure!(is_free, "{} is in use; name a new folder with --out", out.display());
    let (out, cannot_write) = (std::path::absolute(out)?, || format!("cannot write {}", out.display()));
    let parent = out.parent().with_context(cannot_write)?;
    let staging = std::fs::create_dir_all(parent).and_then(|()| pressgauge_fetch::private_temporary_folder(parent));
    let staging = staging.with_context(cannot_write)?;
    fill(&mut RunWriter::open(&staging.path().join("run"), manifest)?)?;
    std::fs::rename(staging.path().join("run"), &out).with_context(cannot_write)
}

impl RunWriter {
    fn copy(&mut self, from: &RunReader, entry: &Entry) -> Result<()> {
        for digest in entry.bodies() {
            if !self.reader.bodies.has(&digest) {
                self.store(&from.body(digest)?)?;
            }
        }
        self.append(entry)
    }

    fn copy_logs(&self, from: &RunReader, prefix: &str) -> Result<()> {
        for log in from.folder.join(LOGS).read_dir().into_iter().flatten().flatten() {
            std::fs::copy(
                log.path(),
                self.reader.folder.join(LOGS).join(format!("{prefix}{}", log.file_name().display())),
            )?;
        }
        Ok(())
    }
}
