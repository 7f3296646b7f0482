//! One plot to a suite and one line to a proxy: what is plotted.

mod draw;
mod heat;

use anyhow::{Context, Result, anyhow};
use plotters::coord::Shift;
use plotters::prelude::{BitMapBackend, DrawingArea, DrawingBackend, FontStyle, IntoDrawingArea, SVGBackend};
use pressgauge_input::quantity;
use pressgauge_run::{Analysis, Row};
use pressgauge_stats::{Interval, Verdict};

use self::heat::HeatMap;
use crate::figures::grouped;
use crate::render::one_line;
use crate::tables::shown;

const SIZE: (u32, u32) = (900, 560);

pub(crate) struct Curve {
    pub(crate) suite: String,
    pub(crate) title: String,
    /// The name of its files, without the extension.
    pub(crate) stem: String,
    pub(crate) svg: String,
    pub(crate) spots: Vec<Spot>,
    picture: Picture,
}

/// Where a row's point is drawn.
pub(crate) struct Spot {
    /// Its place among all rows.
    pub(crate) row: usize,
    pub(crate) name: String,
    pub(crate) pixel: (i32, i32),
}

enum Picture {
    Plot(Plot),
    HeatMap(HeatMap),
}

/// All figures are shares.
struct Plot {
    title: String,
    y_label: &'static str,
    baseline_name: &'static str,
    baseline: Option<(f64, Interval)>,
    lines: Vec<(String, Vec<Point>)>,
}

struct Point {
    row: usize,
    name: String,
    compression: f64,
    height: f64,
    error: Option<Interval>,
    /// The baseline on this point's own pairs, where those are not all the pairs.
    own_baseline: Option<f64>,
    label: String,
    is_exercised: bool,
}

type Height = fn(&Row) -> Option<f64>;

pub(crate) fn draw_all(analysis: &Analysis) -> Result<Vec<Curve>> {
    plotters::style::register_font(draw::FONT, FontStyle::Normal, dejavu::sans::regular())
        .map_err(|_| anyhow!("the built-in font cannot be read"))?;
    let mut curves: Vec<Curve> = Vec::new();
    for (suite, rows) in grouped(analysis.rows.iter().map(|row| (&row.suite, row))) {
        let first = analysis.rows.iter().take_while(|row| row.suite != *suite).count();
        let plot = plot(suite, first, &rows, analysis.manifest.model.as_ref().map(|model| model.name.as_str()));
        let heat = HeatMap::of(suite, analysis).map(|map| ("heatmap", map.title.clone(), Picture::HeatMap(map)));
        for (kind, title, picture) in [("curve", plot.title.clone(), Picture::Plot(plot))].into_iter().chain(heat) {
            let mut stem = format!("{kind}-{}", suite.replace(|c: char| !c.is_alphanumeric() && c != '-', "_"));
            while curves.iter().any(|curve| curve.stem == stem) {
                stem.push('_');
            }
            let mut svg = String::new();
            let spots = picture.draw(&SVGBackend::with_string(&mut svg, picture.size()).into_drawing_area())?;
            curves.push(Curve { suite: suite.clone(), title, stem, svg, spots, picture });
        }
    }
    Ok(curves)
}

impl Curve {
    pub(crate) fn png(&self) -> Result<Vec<u8>> {
        let file = tempfile::Builder::new().suffix(".png").tempfile().context("cannot create a temporary file")?;
        self.picture.draw(&BitMapBackend::new(file.path(), self.picture.size()).into_drawing_area())?;
        Ok(std::fs::read(file.path())?)
    }
}

impl Picture {
    fn size(&self) -> (u32, u32) {
        if let Picture::HeatMap(map) = self { map.size() } else { SIZE }
    }

    fn draw<B: DrawingBackend>(&self, canvas: &DrawingArea<B, Shift>) -> Result<Vec<Spot>> {
        let drawn = match self {
            Picture::Plot(plot) => draw::draw(plot, canvas),
            Picture::HeatMap(map) => map.draw(canvas).map(|()| Vec::new()),
        };
        drawn.map_err(|error| anyhow!("cannot draw it: {error}"))
    }
}

/// `first` is the place among all rows of the suite's first.
fn plot(suite: &str, first: usize, rows: &[&Row], model: Option<&str>) -> Plot {
    let baseline = rows
        .iter()
        .filter_map(|row| row.figures.compared())
        .map(|(all, _)| all.paired)
        .max_by_key(|paired| paired.pairs);
    let is_agreement =
        rows.iter().any(|row| row.figures.agreement().is_some()) && rows.iter().all(|row| row.figures.all().is_none());
    let measure = if is_agreement { "agreement with the baseline" } else { "accuracy" };
    let (subtitle, y_label, height): (String, _, Height) = match baseline {
        Some(paired) => {
            (format!("{}, {}", quantity(paired.pairs, "pair"), model.unwrap_or_default()), measure, |_| None)
        }
        None if rows.iter().any(|row| row.evidence_visible.is_some()) => {
            ("no accuracy was measured".to_owned(), "answers still visible", |row| row.evidence_visible)
        }
        None => ("no accuracy was measured".to_owned(), "cases exercised", |row| {
            Some(row.exercised as f64 / row.cases as f64)
        }),
    };
    let mut lines = grouped(
        (first..)
            .zip(rows)
            .filter(|(_, row)| is_agreement || row.figures.agreement().is_none())
            .filter_map(|(place, row)| Some((one_line(&row.arm.proxy), point(place, row, height)?))),
    );
    lines.iter_mut().for_each(|(_, points)| points.sort_by(|a, b| a.compression.total_cmp(&b.compression)));
    let title = one_line(&format!("{suite}: {subtitle}"));
    Plot {
        title,
        y_label,
        baseline_name: if is_agreement { "harmless change" } else { "baseline" },
        baseline: baseline.map(|paired| (paired.baseline, paired.baseline_interval())),
        lines,
    }
}

fn point(place: usize, row: &Row, height_without_accuracy: Height) -> Option<Point> {
    let (is_exercised, name) = (row.verdict != Verdict::NotExercised, row.arm.to_string());
    let label =
        if row.arm.level == pressgauge_run::Arm::DEFAULT_LEVEL { String::new() } else { one_line(&row.arm.level) };
    let Some(accuracy) = shown(row) else {
        let (compression, height) = (row.figures.tokens()?.compression(), height_without_accuracy(row)?);
        return Some(Point {
            row: place,
            name,
            compression,
            height,
            error: None,
            own_baseline: None,
            label,
            is_exercised,
        });
    };
    // With pairs but none tested, the saving and the answers would come from different cases.
    if is_exercised && row.figures.compared().is_some_and(|(_, tested)| tested.is_none()) {
        return None;
    }
    let paired = accuracy.paired;
    let is_subset = row.figures.compared().is_some_and(|(all, _)| all.paired.pairs > paired.pairs);
    let around_baseline = |delta: f64| (paired.baseline + delta).clamp(0.0, 1.0);
    Some(Point {
        row: place,
        name,
        compression: accuracy.compression,
        height: paired.arm,
        error: is_exercised.then(|| Interval {
            low: around_baseline(paired.interval.low),
            high: around_baseline(paired.interval.high),
        }),
        own_baseline: is_subset.then_some(paired.baseline),
        label: if is_subset { format!("{label} ({})", quantity(paired.pairs, "pair")) } else { label },
        is_exercised,
    })
}
