//! A row's two numbers, from the same cases, as a small picture.

use pressgauge_run::{Analysis, Row};
use pressgauge_stats::Verdict;

use crate::conclusion::{leading_row, main_rows, reservation};
use crate::derived::Files;
use crate::figures::{percent, whole_percent};
use crate::render::escape_markup;

const PIXELS_PER_CHAR: usize = 7;
const PADDING: usize = 6;

/// `badge.svg` for the leading row, and one in `badges/` for each exercised row under test.
pub(crate) fn all(analysis: &Analysis) -> Files {
    let mut files: Files =
        Vec::from_iter(leading_row(analysis).map(|row| ("badge.svg".to_owned(), badge(row, analysis).into())));
    for row in main_rows(analysis).into_iter().filter(|row| row.verdict != Verdict::NotExercised) {
        let mut stem =
            format!("{}-{}", row.suite.replace(|c: char| !c.is_alphanumeric() && c != '-', "_"), row.arm.file_name());
        while files.iter().any(|(name, _)| *name == format!("badges/{stem}.svg")) {
            stem.push('_');
        }
        files.push((format!("badges/{stem}.svg"), badge(row, analysis).into()));
    }
    files
}

/// The saving, the accuracy of exactly those cases, and the verdict.
pub(crate) fn in_brief(row: &Row, analysis: &Analysis) -> String {
    let saving = row.figures.saving().map_or("nothing".to_owned(), percent);
    let net = if row.figures.has_further_exchanges() { " net" } else { "" };
    let tested = row.figures.compared().and_then(|(_, tested)| tested);
    let answers = match tested.map(|tested| [tested.paired.baseline, tested.paired.arm].map(whole_percent)) {
        Some([_, with]) if row.figures.agreement().is_some() => format!("agreement {with}"),
        Some([without, with]) => format!("accuracy {without} to {with}"),
        None => "accuracy not tested".to_owned(),
    };
    let reservation = reservation(analysis).map(|reservation| format!(", {reservation}")).unwrap_or_default();
    format!("{saving} saved{net}, {answers}: {}{reservation}", row.verdict)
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
