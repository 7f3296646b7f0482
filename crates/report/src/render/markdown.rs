//! Writes a document as Markdown.

use super::layout::is_left_aligned;
use crate::part::{Part, Table};
use crate::plain_text::one_line;

pub(crate) fn markdown(parts: &[Part<'_>]) -> String {
    let render = |part: &Part<'_>| match part {
        Part::Title(text) => format!("# {}\n", escape(text)),
        Part::Heading(text) => format!("## {}\n", escape(text)),
        Part::Paragraph(text) => format!("{}\n", escape(text)),
        Part::Finding(text) => format!("**{}**\n", escape(text)),
        Part::Table(table) | Part::Verdicts(table, _) => render_table(table),
        // Not every reader of Markdown keeps markup in a code block from running.
        Part::Command(line) if line.contains('<') => format!("{}\n", escape(line)),
        // Unlike a fence, an indent cannot be closed by the text.
        Part::Command(line) => format!("    {}\n", one_line(line)),
        Part::Link(text, path) => format!("[{}]({})\n", escape(text), super::layout::link(path)),
        Part::List(items) => items.iter().map(|item| format!("- {}\n", escape(item))).collect(),
        Part::Curve(curve) => format!("![{}]({}.svg)\n", escape(&curve.title), curve.stem),
    };
    parts.iter().map(render).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}

fn render_table(Table(lines): &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let mut lines_of_text: Vec<String> =
        lines.iter().map(|cells| line(cells.iter().map(|cell| escape(cell)).collect())).collect();
    let rule = lines[0].iter().map(|heading| if is_left_aligned(heading) { "---" } else { "--:" }.to_owned());
    lines_of_text.insert(1, line(rule.collect()));
    lines_of_text.concat()
}

fn escape(text: &str) -> String {
    let chars: Vec<char> = one_line(text).chars().collect();
    let is_word_at = |at: Option<usize>| at.and_then(|at| chars.get(at)).is_some_and(|c| c.is_alphanumeric());
    let escape = |(at, &c): (usize, &char)| match c {
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '&' => "&amp;".to_owned(),
        // Inside a word it is no emphasis, and names such as max_tokens stay searchable.
        '_' if is_word_at(at.checked_sub(1)) && is_word_at(Some(at + 1)) => c.to_string(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' => format!("\\{c}"),
        _ => c.to_string(),
    };
    chars.iter().enumerate().map(escape).collect()
}
