//! Draws a plot on any backend.

use itertools::Itertools;
use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::labels::{Area, LabelPlaces, nearest_spot};
use super::plot::{Plot, Point};
use super::style::{COLOURS, Drawn, FONT, GREY, darker};
use crate::plain_text::{shorten, wrapped};

const KEY_LINE_HEIGHT: u32 = 20;
const TEXT_SIZE: i32 = 15;
/// The dash of a point's own baseline reaches this far to each side, so that it shows behind the point.
const DASH_REACH: i32 = 12;
/// Rings nearer to no change than this lie on one another, and only the key names them.
const NAMED_RING_FROM: f64 = 0.02;

/// The measures that differ between a wide screen and a phone. All sizes are in pixels.
pub(super) struct Layout {
    width: u32,
    /// The plot is this tall, or taller if its labels need more room.
    least_height: u32,
    height_for_a_label: u32,
    title_size: i32,
    most_labels_across: usize,
    max_label_chars: usize,
    /// The distance of the key's marks from the left edge.
    key_indent: i32,
    key_line_chars: usize,
}

pub(super) const WIDE: Layout = Layout {
    width: 900,
    least_height: 500,
    height_for_a_label: 22,
    title_size: 20,
    most_labels_across: 11,
    max_label_chars: 45,
    key_indent: 90,
    key_line_chars: 110,
};
pub(super) const NARROW: Layout = Layout {
    width: 460,
    least_height: 420,
    height_for_a_label: 36,
    title_size: TEXT_SIZE,
    most_labels_across: 6,
    max_label_chars: 38,
    key_indent: 16,
    key_line_chars: 58,
};

/// Where a row's point and its label are drawn.
pub(crate) struct Spot {
    /// The place of the row among all rows.
    pub(crate) row: usize,
    pub(crate) name: String,
    pub(crate) pixel: (i32, i32),
    pub(crate) label: Option<Area>,
}

type Chart<'a, B> = ChartContext<'a, B, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

/// The marks that the key under a plot explains.
#[derive(Clone, Copy)]
enum Mark {
    Band,
    ErrorBar,
    Dash,
    Ring,
}

pub(super) fn size(plot: &Plot, layout: &Layout) -> (u32, u32) {
    let labels = coloured_points(plot).filter(|(point, _)| has_label(point, plot)).count() as u32;
    (layout.width, layout.least_height.max(labels * layout.height_for_a_label) + key_height(plot, layout))
}

pub(super) fn draw<B: DrawingBackend>(
    plot: &Plot,
    layout: &Layout,
    canvas: &DrawingArea<B, Shift>,
) -> Drawn<B, Vec<Spot>> {
    canvas.fill(&WHITE)?;
    let body = canvas.margin(10, 0, 0, 0).titled(&plot.title, (FONT, layout.title_size))?;
    let (area, key) = body.split_vertically(body.dim_in_pixel().1 - key_height(plot, layout));
    let points = || coloured_points(plot).map(|(point, _)| point);
    let left = points().map(|point| point.across).fold(0.0, f64::min) - 0.04;
    let right =
        (points().map(|point| point.across).fold(plot.no_change_at, f64::max) + plot.no_change_at / 5.0).max(1.0);
    let mut chart = ChartBuilder::on(&area)
        .margin(14)
        .margin_right(26)
        .x_label_area_size(46)
        .y_label_area_size(66)
        .build_cartesian_2d(left..right, -0.03..1.03)?;
    let as_percent = |share: &f64| pressgauge_support::whole_percent(*share);
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.08))
        .label_style((FONT, TEXT_SIZE))
        .axis_desc_style((FONT, 17))
        .x_labels(layout.most_labels_across)
        .x_desc(plot.x_label)
        .y_desc(plot.y_label)
        .x_label_formatter(&as_percent)
        .y_label_formatter(&as_percent)
        .draw()?;
    if let Some((accuracy, band)) = plot.baseline {
        chart.draw_series([Rectangle::new([(left, band.low), (right, band.high)], GREY.mix(0.15).filled())])?;
        chart.draw_series(LineSeries::new([(left, accuracy), (right, accuracy)], GREY))?;
    }
    if plot.no_change_at > 0.0 {
        chart.draw_series(LineSeries::new([(plot.no_change_at, -0.03), (plot.no_change_at, 1.03)], GREY))?;
    }
    for (points, colour) in coloured_lines(plot) {
        draw_line(&mut chart, points, &colour)?;
    }
    let spots = draw_labels(plot, layout, &chart, canvas)?;
    draw_key(plot, layout, &key)?;
    canvas.present().map(|()| spots)
}

/// There are few colours, so a proxy that was never exercised takes none.
fn coloured_lines(plot: &Plot) -> impl Iterator<Item = (&[Point], RGBColor)> {
    let mut colours = COLOURS.into_iter().cycle();
    plot.lines.iter().map(move |(_, points)| {
        let colour = points.iter().any(|point| point.is_exercised).then(|| colours.next()).flatten();
        (points.as_slice(), colour.unwrap_or(GREY))
    })
}

fn coloured_points(plot: &Plot) -> impl Iterator<Item = (&Point, RGBColor)> {
    coloured_lines(plot).flat_map(|(points, colour)| {
        points.iter().map(move |point| (point, if point.is_exercised { colour } else { GREY }))
    })
}

fn has_label(point: &Point, plot: &Plot) -> bool {
    point.is_exercised || (point.across - plot.no_change_at).abs() >= NAMED_RING_FROM
}

fn draw_line<B: DrawingBackend>(chart: &mut Chart<'_, B>, points: &[Point], colour: &RGBColor) -> Drawn<B> {
    let place = |point: &Point| (point.across, point.height);
    chart.draw_series(LineSeries::new(
        points.iter().filter(|point| point.is_exercised).map(place),
        colour.mix(0.6).stroke_width(2),
    ))?;
    for point in points {
        let tick = |height: f64, reach: i32, style: ShapeStyle| {
            EmptyElement::at((point.across, height)) + PathElement::new([(-reach, 0), (reach, 0)], style)
        };
        if let Some(error) = point.error {
            let faint = colour.mix(0.55).stroke_width(1);
            chart.draw_series(LineSeries::new([(point.across, error.low), (point.across, error.high)], faint))?;
            chart.draw_series([tick(error.low, 4, faint), tick(error.high, 4, faint)])?;
        }
        let dash = darker(if point.is_exercised { *colour } else { GREY }).stroke_width(2);
        chart.draw_series(point.own_baseline.map(|height| tick(height, DASH_REACH, dash)))?;
        let (radius, style) = if point.is_exercised { (5, colour.filled()) } else { (7, GREY.stroke_width(2)) };
        chart.draw_series([Circle::new(place(point), radius, style)])?;
    }
    Ok(())
}

/// Writes each label on a patch of its own, with a thin line to its point.
fn draw_labels<B: DrawingBackend>(
    plot: &Plot,
    layout: &Layout,
    chart: &Chart<'_, B>,
    canvas: &DrawingArea<B, Shift>,
) -> Drawn<B, Vec<Spot>> {
    let pixel = |point: &Point| chart.backend_coord(&(point.across, point.height));
    let mut places = places_for_labels(plot, chart);
    let (mut spots, mut labels) = (Vec::new(), Vec::new());
    for (point, colour) in coloured_points(plot) {
        let (text, style) =
            (shorten(&point.label, layout.max_label_chars), (FONT, TEXT_SIZE).into_font().color(&darker(colour)));
        let width = canvas.estimate_text_size(&text, &style)?.0.cast_signed() + 4;
        let label = has_label(point, plot).then(|| places.take(pixel(point), width)).flatten();
        if let Some(area) = label {
            canvas.draw(&PathElement::new([pixel(point), nearest_spot(pixel(point), &area)], darker(colour)))?;
            labels.push((area, text, style));
        }
        spots.push(Spot { row: point.row, name: point.name.clone(), pixel: pixel(point), label });
    }
    for ([left, top, right, bottom], text, style) in labels {
        canvas.draw(&Rectangle::new([(left, top), (right, bottom)], WHITE.mix(0.85).filled()))?;
        canvas.draw_text(&text, &style, (left + 2, top + 3))?;
    }
    Ok(spots)
}

fn places_for_labels<B: DrawingBackend>(plot: &Plot, chart: &Chart<'_, B>) -> LabelPlaces {
    let (columns, rows) = chart.plotting_area().get_pixel_range();
    let around = |across: f64, [low, high]: [f64; 2], reach: i32| {
        let ((x, bottom), (_, top)) = (chart.backend_coord(&(across, low)), chart.backend_coord(&(across, high)));
        [x - reach, top - reach, x + reach, bottom + reach]
    };
    let points = || coloured_points(plot).map(|(point, _)| point);
    let error_bars = points().filter_map(|point| Some(around(point.across, [point.error?.low, point.error?.high], 2)));
    let dashes = points().filter_map(|point| {
        let (x, y) = chart.backend_coord(&(point.across, point.own_baseline?));
        Some([x - DASH_REACH, y - 2, x + DASH_REACH, y + 2])
    });
    LabelPlaces {
        bounds: [columns.start + 2, rows.start, columns.end, rows.end - 2],
        taken: points().map(|point| around(point.across, [point.height; 2], 8)).chain(dashes).collect(),
        lines: error_bars.collect(),
    }
}

/// Gives the lines of the key. A caution has no mark, and nor has a line that goes on from the one before.
fn key_lines(plot: &Plot, layout: &Layout) -> Vec<(Option<Mark>, String)> {
    let points = || coloured_points(plot).map(|(point, _)| point);
    let baseline = plot.baseline_name;
    let idle = points().filter(|point| !point.is_exercised).map(|point| &point.name).join(", ");
    let entries = [
        (plot.baseline.is_some(), Mark::Band, format!("{baseline}, with its 95% band")),
        (
            points().any(|point| point.error.is_some()),
            Mark::ErrorBar,
            "the 95% interval of the change from that".to_owned(),
        ),
        (
            points().any(|point| point.own_baseline.is_some()),
            Mark::Dash,
            format!("{baseline}, on the cases of the point in its colour, which is to be read against it"),
        ),
        (!idle.is_empty(), Mark::Ring, format!("not exercised, so no test: {idle}")),
    ];
    let shown = entries.into_iter().filter(|(is_used, ..)| *is_used).map(|(_, mark, text)| (Some(mark), text));
    let lines_of = |(mut mark, text): (Option<Mark>, String)| {
        wrapped(&text, layout.key_line_chars).into_iter().map(move |line| (mark.take(), line))
    };
    shown.chain(plot.caution.map(|caution| (None, caution.to_owned()))).flat_map(lines_of).collect()
}

fn key_height(plot: &Plot, layout: &Layout) -> u32 {
    key_lines(plot, layout).len() as u32 * KEY_LINE_HEIGHT + 6
}

fn draw_key<B: DrawingBackend>(plot: &Plot, layout: &Layout, area: &DrawingArea<B, Shift>) -> Drawn<B> {
    let x = layout.key_indent;
    for ((mark, text), y) in key_lines(plot, layout).into_iter().zip((8..).step_by(KEY_LINE_HEIGHT as usize)) {
        area.draw_text(&text, &(FONT, TEXT_SIZE).into_font().color(&BLACK), (x + 18, y - 5))?;
        match mark {
            Some(Mark::Band) => {
                area.draw(&Rectangle::new([(x - 9, y - 7), (x + 9, y + 7)], GREY.mix(0.15).filled()))?;
                area.draw(&PathElement::new([(x - 9, y), (x + 9, y)], GREY))?;
            }
            Some(Mark::ErrorBar) => {
                let ends = [(-4, -7), (4, -7), (0, -7), (0, 7), (-4, 7), (4, 7)];
                area.draw(&PathElement::new(ends.map(|(right, down)| (x + right, y + down)), GREY))?;
            }
            Some(Mark::Dash) => {
                area.draw(&PathElement::new([(x - DASH_REACH, y), (x + DASH_REACH, y)], GREY.stroke_width(2)))?
            }
            Some(Mark::Ring) => area.draw(&Circle::new((x, y), 7, GREY.stroke_width(2)))?,
            None => {}
        }
    }
    Ok(())
}
