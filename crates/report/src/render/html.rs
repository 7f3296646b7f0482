//! Writes a document as an HTML page that needs no other file.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pressgauge_protocol::Digest;

use super::layout::{is_left_aligned, link};
use crate::curve::{Curve, Spot};
use crate::part::{Part, Table};
use crate::plain_text::one_line;

/// This marks a page as ours to replace.
pub(crate) const GENERATOR: &str = r#"<meta name="generator" content="pressgauge">"#;
const STYLE: &str = include_str!("page.css");
const HINT: &str = "<p>Choose a point or a row to see its cases.</p>\n";
const SCRIPT: &str = include_str!("cases.js");

pub(crate) fn html(parts: &[Part<'_>]) -> String {
    page(parts, false)
}

/// Writes a page whose points and rows lead to their cases. `table` and `texts` are JSON.
pub(crate) fn html_with_cases(parts: &[Part<'_>], table: &str, texts: Option<&str>) -> String {
    // With no `<` in it, no text can end its element.
    let data = |id: &str, json: &str| {
        format!("<script type=\"application/json\" id=\"{id}\">{}</script>\n", json.replace('<', "\\u003c"))
    };
    let (table, texts) = (data("table", table), data("texts", texts.unwrap_or("null")));
    format!("{}<dialog aria-label=\"Cases\"></dialog>\n{table}{texts}<script>{SCRIPT}</script>\n", page(parts, true))
}

fn page(parts: &[Part<'_>], has_cases: bool) -> String {
    let element = |tag: &str, text: &str| format!("<{tag}>{}</{tag}>\n", escape(text));
    let render = |part: &Part<'_>| match part {
        Part::Title(text) => element("h1", text),
        Part::Heading(text) => element("h2", text),
        Part::Paragraph(text) => element("p", text),
        Part::Finding(text) => {
            format!("<p class=\"finding\">{}</p>\n{}", escape(text), if has_cases { HINT } else { "" })
        }
        Part::Command(line) => element("pre", line),
        Part::Link(text, path) => format!("<p><a href=\"{}\">{}</a></p>\n", link(path), escape(text)),
        Part::Verdicts(table, rows) if has_cases => render_table(table, rows),
        Part::Table(table) | Part::Verdicts(table, _) => render_table(table, &[]),
        Part::List(items) if items.is_empty() => String::new(),
        Part::List(items) => {
            format!("<ul>\n{}</ul>\n", items.iter().map(|item| element("li", item)).collect::<String>())
        }
        Part::Curve(curve) => render_curve(curve),
    };
    let title = if let Some(Part::Title(title)) = parts.first() { element("title", title) } else { String::new() };
    let script = BASE64_STANDARD.encode(Digest::of(SCRIPT));
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
{GENERATOR}
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{script}'">
{title}<style>
{STYLE}</style>
<main>
{}</main>
"#,
        parts.iter().map(render).collect::<String>()
    )
}

fn render_curve(curve: &Curve) -> String {
    let spot = |Spot { row, name, pixel: (x, y) }: &Spot| {
        let name = escape(name);
        format!(
            "<a href=\"#row={row}\"><title>{name}: its cases</title><circle class=\"spot\" cx=\"{x}\" cy=\"{y}\" r=\"11\"/></a>\n"
        )
    };
    let (drawing, spots) =
        (curve.svg.trim_end().trim_end_matches("</svg>"), curve.spots.iter().map(spot).collect::<String>());
    format!("<figure aria-label=\"{}\">{drawing}{spots}</svg></figure>\n", escape(&curve.title))
}

/// `rows` holds the row to which each line leads.
fn render_table(Table(lines): &Table, rows: &[usize]) -> String {
    let line = |(index, cells): (usize, &Vec<String>)| {
        let (tag, row) = if index == 0 { ("th", None) } else { ("td", rows.get(index - 1)) };
        let cell = |(column, (cell, heading)): (usize, (&String, &String))| {
            let text = escape(cell);
            let text = match (row, column, heading.as_str()) {
                (Some(row), 0, _) => format!("<a href=\"#row={row}\">{text}</a>"),
                (_, _, "verdict") if index > 0 => format!("<b class=\"{text}\">{text}</b>"),
                (_, _, "share") => match cell.trim_end_matches('%').parse::<f64>() {
                    Ok(share) => format!("{text} <meter max=\"100\" value=\"{share}\" aria-hidden=\"true\"></meter>"),
                    Err(_) => text,
                },
                _ => text,
            };
            format!("<{tag}{}>{text}</{tag}>", if is_left_aligned(heading) { " class=\"name\"" } else { "" })
        };
        format!("<tr>{}</tr>\n", cells.iter().zip(&lines[0]).enumerate().map(cell).collect::<String>())
    };
    let class = if rows.is_empty() { "table" } else { "table paired" };
    let lines: String = lines.iter().enumerate().map(line).collect();
    format!("<div class=\"{class}\"><table>\n{lines}</table></div>\n")
}

/// Escapes text for HTML, SVG and XML.
pub(crate) fn escape(text: &str) -> String {
    one_line(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
