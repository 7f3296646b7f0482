//! Writes a document for a terminal, 100 columns wide.

use unicode_width::UnicodeWidthStr;

use super::layout::left_aligned_columns;
use crate::part::{Part, Table};
use crate::plain_text::{one_line, shorten, wrapped};

const WIDTH: usize = 100;
const GAP: &str = "  ";

pub(crate) fn terminal(parts: &[Part<'_>]) -> String {
    let render = |part: &Part<'_>| match part {
        Part::Title(text) | Part::Heading(text) => wrap(text, "== ", "   "),
        Part::Paragraph(text) | Part::Finding(text) | Part::Command(text) | Part::Link(text, _) => wrap(text, "", ""),
        Part::Table(table) | Part::MainTable(table) | Part::Verdicts(table, _) => align(table),
        Part::List(items) => items.iter().map(|item| wrap(item, "- ", "  ")).collect(),
        Part::Curve(_) | Part::Chart(_) | Part::Navigation(_) => String::new(),
    };
    parts.iter().map(render).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}

/// The first column, which holds the names, gives way if the table is too wide.
fn align(table: &Table) -> String {
    let (headings, left_aligned) = (table.columns.iter().map(|column| &column.heading), left_aligned_columns(table));
    let (upper, lower): (Vec<&str>, Vec<&str>) =
        headings.map(|heading| heading.split_once('\n').unwrap_or(("", heading))).unzip();
    let heading_lines = [upper, lower].into_iter().filter(|line| line.iter().any(|cell| !cell.is_empty()));
    let lines =
        heading_lines.chain(table.lines.iter().map(|line| line.iter().map(|cell| cell.text.as_str()).collect()));
    let lines: Vec<Vec<String>> = lines.map(|line| line.into_iter().map(one_line).collect()).collect();
    let mut widths: Vec<usize> =
        (0..lines[0].len()).map(|column| lines.iter().map(|line| line[column].width()).max().unwrap_or(0)).collect();
    let others: usize = widths[1..].iter().map(|width| width + GAP.len()).sum();
    widths[0] = widths[0].min(WIDTH.saturating_sub(others).max(5));
    let pad = |((cell, &width), &is_left): ((&String, &usize), &bool)| {
        let cell = shorten(cell, width);
        let padding = " ".repeat(width.saturating_sub(cell.width()));
        if is_left { cell + &padding } else { padding + &cell }
    };
    let render = |line: &Vec<String>| {
        line.iter().zip(&widths).zip(&left_aligned).map(pad).collect::<Vec<_>>().join(GAP).trim_end().to_owned() + "\n"
    };
    lines.iter().map(render).collect()
}

fn wrap(text: &str, first_indent: &str, indent: &str) -> String {
    let lines = wrapped(text, WIDTH - first_indent.len());
    format!("{first_indent}{}\n", lines.join(&format!("\n{indent}")))
}
