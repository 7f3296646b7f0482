//! A row's two numbers, from the same cases, as a small picture.

use pressgauge_analysis::{Analysis, Row};
use pressgauge_stats::Verdict;

use crate::conclusion::{in_brief, leading_row, main_rows};
use crate::wording::file_stem;

use crate::render::escape_markup;

const PIXELS_PER_CHAR: usize = 7;
const PADDING: usize = 6;

/// Draws `badge.svg` for the leading row, and a file in `badges/` for each exercised row under test.
pub(crate) fn all(analysis: &Analysis) -> Vec<(String, Vec<u8>)> {
    let mut badges = Vec::from_iter(leading_row(analysis).map(|row| ("badge".to_owned(), row)));
    for row in main_rows(analysis).into_iter().filter(|row| row.verdict != Verdict::NotExercised) {
        let is_taken = |stem: &str| badges.iter().any(|(known, _)| known == stem);
        badges.push((file_stem("badges/", &row.suite, &format!("-{}", row.arm.file_name()), is_taken), row));
    }
    badges.into_iter().map(|(stem, row)| (stem + ".svg", badge(row, analysis).into())).collect()
}

fn badge(row: &Row, analysis: &Analysis) -> String {
    let colour = match row.verdict {
        verdict if verdict.is_safe() => "#00704f",
        verdict if verdict.is_harm() => "#b3400a",
        _ => "#6b6b6b",
    };
    let fields = [(format!("{} on {}", row.arm, row.suite), "#333"), (in_brief(row, analysis), colour)];
    let (mut shapes, mut left) = (String::new(), 0);
    for (text, colour) in &fields {
        let length = PIXELS_PER_CHAR * text.chars().count();
        let (width, start, text) = (length + 2 * PADDING, left + PADDING, escape_markup(text));
        shapes += &format!(r#"<rect x="{left}" width="{width}" height="20" fill="{colour}"/>"#);
        shapes += &format!(r##"<text x="{start}" y="14" textLength="{length}" fill="#fff">{text}</text>"##);
        left += width;
    }
    let title = escape_markup(&format!("{}: {}", fields[0].0, fields[1].0));
    let opening = format!(r#"<svg xmlns="http://www.w3.org/2000/svg" width="{left}" height="20" role="img""#);
    format!("{opening} font-family=\"monospace\" font-size=\"12\"><title>{title}</title>{shapes}</svg>\n")
}
