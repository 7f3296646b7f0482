use super::{is_left_aligned, one_line};
use crate::document::Part;
use crate::tables::Table;

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>pressgauge report</title>
<style>
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
svg { max-width: 100%; height: auto }
.table { overflow-x: auto; margin: 1rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: .2rem .6rem; border-bottom: 1px solid #8886; text-align: right }
.name { text-align: left }
</style>
"#;

pub(crate) fn html(parts: &[Part<'_>]) -> String {
    let element = |tag: &str, text: &str| format!("<{tag}>{}</{tag}>\n", escape(text));
    let render = |part: &Part<'_>| match part {
        Part::Title(text) => element("h1", text),
        Part::Heading(text) => element("h2", text),
        Part::Paragraph(text) => element("p", text),
        Part::Table(table) => render_table(table),
        Part::List(items) if items.is_empty() => String::new(),
        Part::List(items) => {
            format!("<ul>\n{}</ul>\n", items.iter().map(|item| element("li", item)).collect::<String>())
        }
        Part::Curve(curve) => {
            format!("<div role=\"img\" aria-label=\"{}\">{}</div>\n", escape(&curve.title), curve.svg)
        }
    };
    HEAD.to_owned() + &parts.iter().map(render).collect::<String>()
}

fn render_table(Table(lines): &Table) -> String {
    let row = |(index, cells): (usize, &Vec<String>)| {
        let tag = if index == 0 { "th" } else { "td" };
        let cell = |(cell, heading): (&String, &String)| {
            format!("<{tag}{}>{}</{tag}>", if is_left_aligned(heading) { " class=\"name\"" } else { "" }, escape(cell))
        };
        format!("<tr>{}</tr>\n", cells.iter().zip(&lines[0]).map(cell).collect::<String>())
    };
    format!("<div class=\"table\"><table>\n{}</table></div>\n", lines.iter().enumerate().map(row).collect::<String>())
}

fn escape(text: &str) -> String {
    one_line(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
