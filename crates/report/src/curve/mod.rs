//! The pictures of a report: a curve for each suite, and a heat map for one whose answers have positions.

mod draw;
mod heat;
mod labels;
mod plot;
pub(crate) mod style;

use anyhow::{Context, Result, anyhow};
use plotters::coord::Shift;
use plotters::prelude::{BitMapBackend, DrawingArea, DrawingBackend, IntoDrawingArea, SVGBackend};
use pressgauge_analysis::Analysis;

pub(crate) use self::draw::Spot;
use self::draw::{Layout, NARROW, WIDE};
use self::heat::HeatMap;
use self::plot::{Plot, cost_plot, plot};
use crate::case_table::CaseTable;
use crate::wording::file_stem;
use pressgauge_support::grouped;

pub(crate) struct Curve {
    pub(crate) suite: String,
    pub(crate) title: String,
    /// The name of its files, without the extension.
    pub(crate) stem: String,
    pub(crate) wide: Drawing,
    /// A plot is drawn again for a phone. A heat map is not, and scrolls there.
    pub(crate) narrow: Option<Drawing>,
    picture: Picture,
}

pub(crate) struct Drawing {
    pub(crate) svg: String,
    pub(crate) spots: Vec<Spot>,
}

enum Picture {
    Plot(Plot),
    HeatMap(HeatMap),
}

pub(crate) fn draw_all(analysis: &Analysis, cases: &CaseTable) -> Result<Vec<Curve>> {
    style::load_font()?;
    let mut curves: Vec<Curve> = Vec::new();
    for (suite, rows) in grouped(analysis.rows.iter().map(|row| (&row.suite, row))) {
        let first = analysis.rows.iter().take_while(|row| row.suite != *suite).count();
        let model = analysis.manifest.model.as_ref().map(|model| model.name.as_str());
        // On live tasks the cost is what a saving comes to, so its plot takes the place of the usual one.
        let plot = cost_plot(suite, first, &rows, model).unwrap_or_else(|| plot(suite, first, &rows, model));
        let heat = HeatMap::of(suite, analysis, cases).map(|map| ("heatmap", map.title.clone(), Picture::HeatMap(map)));
        for (kind, title, picture) in [("curve", plot.title.clone(), Picture::Plot(plot))].into_iter().chain(heat) {
            let stem = file_stem(&format!("{kind}-"), suite, "", |stem| curves.iter().any(|curve| curve.stem == stem));
            let narrow = matches!(picture, Picture::Plot(_)).then(|| picture.drawing(&NARROW)).transpose()?;
            curves.push(Curve { suite: suite.clone(), title, stem, wide: picture.drawing(&WIDE)?, narrow, picture });
        }
    }
    Ok(curves)
}

impl Curve {
    pub(crate) fn png(&self) -> Result<Vec<u8>> {
        let file = tempfile::Builder::new().suffix(".png").tempfile().context("cannot create a temporary file")?;
        self.picture.draw(&WIDE, &BitMapBackend::new(file.path(), self.picture.size(&WIDE)).into_drawing_area())?;
        Ok(std::fs::read(file.path())?)
    }
}

impl Picture {
    fn drawing(&self, layout: &Layout) -> Result<Drawing> {
        let mut svg = String::new();
        let spots = self.draw(layout, &SVGBackend::with_string(&mut svg, self.size(layout)).into_drawing_area())?;
        Ok(Drawing { svg, spots })
    }

    fn size(&self, layout: &Layout) -> (u32, u32) {
        match self {
            Picture::Plot(plot) => draw::size(plot, layout),
            Picture::HeatMap(map) => map.size(),
        }
    }

    fn draw<B: DrawingBackend>(&self, layout: &Layout, canvas: &DrawingArea<B, Shift>) -> Result<Vec<Spot>> {
        let drawn = match self {
            Picture::Plot(plot) => draw::draw(plot, layout, canvas),
            Picture::HeatMap(map) => map.draw(canvas).map(|()| Vec::new()),
        };
        drawn.map_err(|error| anyhow!("cannot draw it: {error}"))
    }
}
