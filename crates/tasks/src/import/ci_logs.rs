//! Failed build logs in the layout of LogDx-CI: a folder to a build, with its log and its labels.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pressgauge_grade::graders::agreement::Agreement;
use pressgauge_grade::{AnswerKey, Evidence};
use pressgauge_support::TextFile;
use serde::Deserialize;

use super::payload::text_of;
use crate::Case;
use crate::collector::Collector;
use crate::framing::{Framing, Question, Tool};
use pressgauge_logs::records::parse;

const LOG: &str = "raw.log";
const LABELS: &str = "ground_truth.json";
const TOOL: Tool = Tool { name: "Bash", description: "Runs a command.", request: "Fetch the log of the failed build." };

#[derive(Deserialize)]
struct Labels {
    required_signals: Vec<Signal>,
}

#[derive(Deserialize)]
struct Signal {
    value: Option<serde_json::Value>,
    file: Option<String>,
    importance: String,
}

pub(super) fn is_labelled(file: &Path) -> bool {
    file.ends_with(LOG) && file.with_file_name(LABELS).is_file()
}

/// Each log becomes one case. Its evidence is the critical signals that the log holds to the letter.
pub(super) fn read(root: &Path, files: &[PathBuf], collector: &mut Collector) -> Result<()> {
    let logs: Vec<&PathBuf> = files.iter().filter(|file| is_labelled(file)).collect();
    collector.notes.leave_out("files other than a log and its labels", files.len().saturating_sub(2 * logs.len()));
    collector.is_ordered = true;
    collector.formats.insert("labelled build logs");
    for path in logs {
        let (log, labels) = (text_of(&TextFile::open(path, collector.options.encoding)?)?, path.with_file_name(LABELS));
        let Labels { required_signals } = parse(&pressgauge_support::read_text(&labels)?, "a build's labels")
            .with_context(|| labels.display().to_string())?;
        let critical = required_signals.into_iter().filter(|signal| signal.importance == "critical");
        let critical = critical.filter_map(|signal| {
            signal.value.as_ref().and_then(pressgauge_grade::scalar).filter(|value| !value.is_empty()).or(signal.file)
        });
        let (texts, absent): (Vec<String>, Vec<String>) = critical.partition(|text| log.contains(text));
        collector.notes.leave_out("critical signals that are not in their log to the letter", absent.len());
        let evidence = (!texts.is_empty()).then_some(Evidence::Facts { texts, exact: true });
        let question =
            Question { text: "Why did this CI job fail?".to_owned(), key: AnswerKey::from(Agreement {}), evidence };
        let folder = path.parent().and_then(|folder| folder.strip_prefix(root).ok()).unwrap_or(Path::new(""));
        let case = Framing::FREE.ask_one(question, Some((&TOOL, log)), collector.options.order)?;
        collector.add(Case { id: folder.display().to_string(), ..case })?;
    }
    Ok(())
}
