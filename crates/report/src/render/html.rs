//! Writes a document as an HTML page that needs no other file.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pressgauge_protocol::Digest;

use super::layout::{left_aligned_columns, url};
use crate::curve::{Curve, Drawing, Spot};
use crate::part::{Cell, Chart, Column, Part, RowOfLine, Table, Target, Tone};
use crate::plain_text::one_line;

/// This marks a page as ours to replace.
pub(crate) const GENERATOR: &str = r#"<meta name="generator" content="pressgauge">"#;
const STYLE: &str = include_str!("page.css");
const HINT: &str = "<p class=\"hint\">Choose a point to find its row, and a row to see its cases.</p>\n";
const SCRIPT: &str = include_str!("tables.js");
const SCRIPT_WITH_CASES: &str = concat!(include_str!("tables.js"), include_str!("cases.js"));

pub(crate) fn html(parts: &[Part<'_>]) -> String {
    page(parts, None)
}

/// Writes a page whose rows lead to their cases. `table` and `texts` are JSON.
pub(crate) fn html_with_cases(parts: &[Part<'_>], table: &str, texts: Option<&str>) -> String {
    // With no `<` in it, no text can end its element.
    let data = |id: &str, json: &str| {
        format!("<script type=\"application/json\" id=\"{id}\">{}</script>\n", json.replace('<', "\\u003c"))
    };
    let (table, texts) = (data("table", table), data("texts", texts.unwrap_or("null")));
    page(parts, Some(format!("<dialog aria-label=\"Cases\"></dialog>\n{table}{texts}")))
}

fn page(parts: &[Part<'_>], cases: Option<String>) -> String {
    let has_cases = cases.is_some();
    let render = |part: &Part<'_>| match part {
        Part::Title(text) => element("h1", text),
        Part::Heading(text) => element("h2", text),
        Part::Paragraph(text) => element("p", text),
        Part::Finding(text) => {
            format!("<p class=\"finding\">{}</p>\n{}", escape(text), if has_cases { HINT } else { "" })
        }
        Part::Command(line) => element("pre", line),
        Part::Link(text, target) => format!("<p>{}</p>\n", link(text, target)),
        Part::Navigation(links) => {
            format!("<nav>{}</nav>\n", String::from_iter(links.iter().map(|(text, target)| link(text, target))))
        }
        Part::Verdicts(table, rows) if has_cases => render_table(table, "table paired cards", rows),
        Part::Table(table) | Part::Verdicts(table, _) => render_table(table, "table", &[]),
        Part::MainTable(table) => render_table(table, "table cards", &[]),
        Part::List(items) if items.is_empty() => String::new(),
        Part::List(items) => {
            format!("<ul>\n{}</ul>\n", items.iter().map(|item| element("li", item)).collect::<String>())
        }
        Part::Curve(curve) => render_curve(curve),
        Part::Chart(Chart { title, wide, narrow, .. }) => {
            format!(
                "<figure role=\"img\" aria-label=\"{}\">{}</figure>\n",
                escape(title),
                for_each_screen(wide, narrow)
            )
        }
    };
    let title = parts.iter().find_map(|part| if let Part::Title(text) = part { Some(text) } else { None });
    let title = title.map(|text| element("title", text)).unwrap_or_default();
    let script = if has_cases { SCRIPT_WITH_CASES } else { SCRIPT };
    let script_hash = BASE64_STANDARD.encode(Digest::of(script));
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
{GENERATOR}
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{script_hash}'">
{title}<style>
{STYLE}</style>
<main>
{}</main>
{}<script>{script}</script>
"#,
        parts.iter().map(render).collect::<String>(),
        cases.unwrap_or_default()
    )
}

fn element(tag: &str, text: &str) -> String {
    format!("<{tag}>{}</{tag}>\n", escape(text))
}

fn link(text: &str, target: &Target) -> String {
    format!("<a href=\"{}\">{}</a>", escape(&url(target)), escape(text))
}

fn for_each_screen(wide: &str, narrow: &str) -> String {
    format!("<div class=\"wide\">{wide}</div><div class=\"narrow\">{narrow}</div>")
}

fn render_curve(curve: &Curve) -> String {
    let pictures = match &curve.narrow {
        Some(narrow) => for_each_screen(&with_links(&curve.wide), &with_links(narrow)),
        None => with_links(&curve.wide),
    };
    format!("<figure aria-label=\"{}\">{pictures}</figure>\n", escape(&curve.title))
}

/// A point's label leads where the point does, because another point may lie on top of it.
fn with_links(Drawing { svg, spots }: &Drawing) -> String {
    let spot = |Spot { row, name, pixel: (x, y), label }: &Spot| {
        let opening = format!("<a href=\"#mark={row}\" data-row=\"{row}\"");
        let label = label.map(|[left, top, right, bottom]| {
            let (width, height) = (right - left, bottom - top);
            format!(
                "{opening} tabindex=\"-1\" aria-hidden=\"true\"><rect class=\"spot\" x=\"{left}\" y=\"{top}\" width=\"{width}\" height=\"{height}\"/></a>"
            )
        });
        let (name, label) = (escape(name), label.unwrap_or_default());
        format!("{opening}><title>{name}</title><circle class=\"spot\" cx=\"{x}\" cy=\"{y}\" r=\"9\"/></a>{label}\n")
    };
    format!("{}{}</svg>", svg.trim_end().trim_end_matches("</svg>"), String::from_iter(spots.iter().map(spot)))
}

/// `rows` holds the row to which each line leads.
fn render_table(table: &Table, class: &str, rows: &[RowOfLine]) -> String {
    let left_aligned = left_aligned_columns(table);
    let alignment = |column: usize| if left_aligned[column] { " class=\"name\"" } else { "" };
    let heading = |(place, Column { heading, meaning }): (usize, &Column)| {
        format!("<th{}><span>{}</span>{}</th>", alignment(place), escape(heading), small(meaning))
    };
    let line = |(index, cells): (usize, &Vec<Cell>)| {
        let row = rows.get(index);
        let cell = |(place, (cell, column)): (usize, (&Cell, &Column))| {
            let content = match row {
                Some(row) if place == 0 => {
                    let role = small(if row.is_control { "control" } else { "" });
                    format!("<a href=\"#row={}\">{}</a>{role}", row.place, escape(&cell.text))
                }
                _ => render_cell(cell, column),
            };
            format!("<td{} data-heading=\"{}\">{content}</td>", alignment(place), escape(&column.heading))
        };
        let row = row.map(|row| format!(" data-row=\"{}\"", row.place)).unwrap_or_default();
        format!("<tr{row}>{}</tr>\n", String::from_iter(cells.iter().zip(&table.columns).enumerate().map(cell)))
    };
    let headings = String::from_iter(table.columns.iter().enumerate().map(heading));
    let lines = String::from_iter(table.lines.iter().enumerate().map(line));
    format!(
        "<div class=\"{class}\"><table>\n<thead><tr>{headings}</tr></thead>\n<tbody>\n{lines}</tbody></table></div>\n"
    )
}

fn render_cell(cell: &Cell, column: &Column) -> String {
    let text = cell.link.as_ref().map_or_else(|| escape(&cell.text), |target| link(&cell.text, target));
    let text = match cell.tone {
        Some(Tone::Good) => format!("<b class=\"good\">{text}</b>"),
        Some(Tone::Bad) => format!("<b class=\"bad\">{text}</b>"),
        None => text,
    };
    let share = cell.text.trim_end_matches('%').parse::<f64>().ok().filter(|_| column.heading == "share");
    let meter = share.map(|share| format!(" <meter max=\"100\" value=\"{share}\" aria-hidden=\"true\"></meter>"));
    format!("{text}{}{}", meter.unwrap_or_default(), small(&cell.note))
}

fn small(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!(" <small>{}</small>", escape(text)) }
}

/// Escapes text for HTML, SVG and XML.
pub(crate) fn escape(text: &str) -> String {
    one_line(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
