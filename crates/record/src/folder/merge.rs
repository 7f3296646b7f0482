//! Joins the shards of a run.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::{CaseRecord, Entry, JudgeRecord, Manifest, RunReader, RunWriter, Shard};

/// Joins all the shards of a run into the folder that one run would have made.
pub fn merge(folders: &[PathBuf], out: &Path) -> Result<()> {
    let shards = open_all_shards(folders)?;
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

    RunWriter::create(out, &manifest, |writer| {
        for (shard, case) in cases {
            writer.copy(shard, &Entry::Case(CaseRecord { index: None, ..case }))?;
        }
        for (index, shard) in shards.iter().enumerate() {
            shard.for_each_entry(|entry| match entry {
                Entry::Case(_) | Entry::Finished => Ok(()),
                Entry::Overhead(_) | Entry::Judge(_) if index > 0 => Ok(()),
                entry => writer.copy(shard, &entry),
            })?;
            writer.copy_logs(shard, &format!("shard-{index}-"))?;
        }
        writer.append(&Entry::Finished)
    })
}

/// Opens the shards in order, and fails unless there is exactly one of each.
fn open_all_shards(folders: &[PathBuf]) -> Result<Vec<RunReader>> {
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
