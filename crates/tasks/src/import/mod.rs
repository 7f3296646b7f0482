//! Reads a file or a folder into cases, whatever its format.

mod asking;
mod bfcl;
mod ci_logs;

mod lm_eval;
mod logs;
mod passages;
mod payload;
mod questions;
mod recognise;

mod requests;
pub(crate) mod table;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use pressgauge_support::TextFile;
use walkdir::WalkDir;

use self::recognise::Format;
use crate::collector::Collector;
use crate::data::DataSet;
use crate::manifest::Definition;
use pressgauge_logs::{Layout, records};

pub(crate) fn data_set(set: &DataSet, collector: &mut Collector) -> Result<()> {
    for input in &set.definition.inputs {
        collector.prefix = if set.definition.inputs.len() > 1 { format!("{input}/") } else { String::new() };
        any(&set.root.join(input), &set.definition, collector)?;
    }
    Ok(())
}

pub(crate) fn any(path: &Path, definition: &Definition, collector: &mut Collector) -> Result<()> {
    if path.is_dir() {
        return folder(path, definition, collector);
    }
    let file = TextFile::open(path, collector.options.encoding)?;
    read(&file, recognise::format(&file, definition)?, definition, collector)
}

/// Beside requests or questions, a folder's other files are its notes. Otherwise each is a payload.
fn folder(root: &Path, definition: &Definition, collector: &mut Collector) -> Result<()> {
    let (mut files, mut hidden): (Vec<PathBuf>, usize) = (Vec::new(), 0);
    let is_shown = |entry: &walkdir::DirEntry| {
        let is_hidden = entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
        hidden += usize::from(is_hidden);
        !is_hidden
    };
    for entry in WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_shown) {
        let entry =
            entry.with_context(|| format!("cannot list {}; check its links and permissions", root.display()))?;
        files.extend(entry.file_type().is_file().then(|| entry.into_path()));
    }
    collector.notes.leave_out("hidden files and folders", hidden);
    if files.iter().any(|file| ci_logs::is_labelled(file)) {
        return ci_logs::read(root, &files, collector);
    }
    let encoding = collector.options.encoding;
    let open = |path: &PathBuf| {
        TextFile::open(path, encoding).and_then(|file| Ok((recognise::format(&file, definition)?, file)))
    };
    let mut opened: Vec<(Format, TextFile)> = files.iter().map(open).collect::<Result<_>>()?;
    let has_suites = opened
        .iter()
        .any(|(format, _)| !matches!(format, Format::Payload | Format::HalfTable(_) | Format::Empty | Format::Binary));
    opened.retain(|(format, _)| {
        let reason = match format {
            Format::Empty => "empty files",
            Format::Binary => "files that are not text",
            Format::Payload | Format::HalfTable(_) if has_suites => "files that hold no requests or questions",
            _ => return true,
        };
        collector.notes.leave_out(reason, 1);
        false
    });
    let (outer, is_alone) = (collector.prefix.clone(), opened.len() == 1);
    for (format, file) in opened {
        if !is_alone {
            collector.prefix = format!("{outer}{}/", file.path().strip_prefix(root).unwrap_or(file.path()).display());
        }
        read(&file, if let Format::HalfTable(_) = format { Format::Payload } else { format }, definition, collector)?;
    }
    Ok(())
}

fn read(file: &TextFile, format: Format, definition: &Definition, collector: &mut Collector) -> Result<()> {
    collector.formats.insert(format.name());
    let mut each = |layout: Layout, read: &mut dyn FnMut(&str, &mut Collector) -> Result<()>| {
        records::for_each(file, layout, collector, read)
    };
    match format {
        Format::Requests(layout) => each(layout, &mut requests::record),

        Format::LmEval(layout) => each(layout, &mut lm_eval::reader()),
        Format::Squad => each(Layout::List(&["data"]), &mut passages::squad_article),
        Format::Hotpot(layout) => each(layout, &mut passages::hotpot_question),
        Format::HumanEval(layout) => each(layout, &mut questions::programming_task),
        Format::Questions(layout) => {
            each(layout, &mut |text, collector| questions::record(text, definition, collector))
        }
        Format::Bfcl(layout) => bfcl::read(file, layout, collector),
        Format::Log(format) => logs::read(file, format, collector),
        Format::UnreadableLog(kind) => bail!(
            "{} looks like {kind}, in a format that pressgauge cannot read; docs/traffic.md lists those that it can. To measure the file \
as one tool result all the same, name it in the `inputs` of a manifest that has `payloads = true` under [suite]",
            file.path().display()
        ),
        Format::Table(table) => table.read(file, definition, collector),
        Format::Payload => payload::read(file, collector),
        Format::HalfTable(problem) => bail!("{}: {problem}", file.path().display()),
        Format::Empty => Ok(()),
        Format::Binary => bail!(
            "{} is not text; export it as JSON Lines or CSV in UTF-8, or name its encoding, as in --encoding utf-16le",
            file.path().display()
        ),
    }
}
