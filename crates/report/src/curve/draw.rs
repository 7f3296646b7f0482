//! Draws a plot on any backend.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::plot::{Plot, Point};

pub(super) const FONT: &str = "sans-serif";
/// Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];
const GREY: RGBColor = RGBColor(110, 110, 110);
const LEGEND_WIDTH: u32 = 215;
const LABEL_SIZE: i32 = 14;
const MAX_NAME_CHARS: usize = 26;
/// Rings nearer to no change than this lie on one another, and only the legend names them.
const NAMED_RING_FROM: f64 = 0.02;

/// Where a row's point is drawn.
pub(crate) struct Spot {
    /// The place of the row among all rows.
    pub(crate) row: usize,
    pub(crate) name: String,
    pub(crate) pixel: (i32, i32),
}

type Chart<'a, B> = ChartContext<'a, B, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
pub(super) type Drawn<B, T = ()> = Result<T, DrawingAreaErrorKind<<B as DrawingBackend>::ErrorType>>;

pub(super) fn draw<B: DrawingBackend>(plot: &Plot, canvas: &DrawingArea<B, Shift>) -> Drawn<B, Vec<Spot>> {
    canvas.fill(&WHITE)?;
    let body = canvas.margin(10, 0, 0, 0).titled(&plot.title, (FONT, 20))?;
    let (area, legend) = body.split_horizontally(body.dim_in_pixel().0 - LEGEND_WIDTH);
    let points = || plot.lines.iter().flat_map(|(_, points)| points);
    let left = points().map(|point| point.across).fold(0.0, f64::min) - 0.04;
    let right =
        (points().map(|point| point.across).fold(plot.no_change_at, f64::max) + plot.no_change_at / 5.0).max(1.0);
    let mut chart = ChartBuilder::on(&area)
        .margin(14)
        .x_label_area_size(46)
        .y_label_area_size(62)
        .build_cartesian_2d(left..right, -0.03..1.03)?;
    let as_percent = |share: &f64| pressgauge_support::whole_percent(*share);
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.08))
        .label_style((FONT, 15))
        .axis_desc_style((FONT, 17))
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
    let spot = |point: &Point| Spot {
        row: point.row,
        name: point.name.clone(),
        pixel: chart.backend_coord(&(point.across, point.height)),
    };
    let spots: Vec<Spot> = points().map(spot).collect();
    let mut taken: Vec<[i32; 4]> =
        spots.iter().map(|spot| spot.pixel).map(|(x, y)| [x - 5, y - 5, x + 5, y + 5]).collect();
    for ((_, points), colour) in plot.lines.iter().zip(COLOURS.iter().cycle()) {
        draw_line(&mut chart, points, colour)?;
        let levels = points.iter().filter(|point| point.is_exercised && !point.label.is_empty());
        draw_labels(&chart, canvas, levels.map(|point| (point, point.label.as_str())), colour, &mut taken)?;
    }
    let rings = plot.lines.iter().flat_map(|(proxy, points)| points.iter().map(|point| (point, proxy.as_str())));
    let named =
        rings.filter(|(point, _)| !point.is_exercised && (point.across - plot.no_change_at).abs() >= NAMED_RING_FROM);
    draw_labels(&chart, canvas, named, &GREY, &mut taken)?;
    draw_legend(plot, &legend)?;
    canvas.present().map(|()| spots)
}

fn draw_line<B: DrawingBackend>(chart: &mut Chart<'_, B>, points: &[Point], colour: &RGBColor) -> Drawn<B> {
    let place = |point: &Point| (point.across, point.height);
    chart.draw_series(LineSeries::new(
        points.iter().filter(|point| point.is_exercised).map(place),
        colour.stroke_width(2),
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
        chart.draw_series(point.own_baseline.map(|height| tick(height, 8, GREY.stroke_width(3))))?;
        let (radius, style) = if point.is_exercised { (5, colour.filled()) } else { (7, GREY.stroke_width(2)) };
        chart.draw_series([Circle::new(place(point), radius, style)])?;
    }
    Ok(())
}

/// Writes each label at the first free place around its point. `taken` holds the boxes in use.
fn draw_labels<'a, B: DrawingBackend>(
    chart: &Chart<'_, B>,
    canvas: &DrawingArea<B, Shift>,
    labelled: impl Iterator<Item = (&'a Point, &'a str)>,
    colour: &RGBColor,
    taken: &mut Vec<[i32; 4]>,
) -> Drawn<B> {
    let style = (FONT, LABEL_SIZE).into_font().color(colour);
    let columns = chart.plotting_area().get_pixel_range().0;
    for (pixel, mut labels) in pressgauge_support::grouped(
        labelled.map(|(point, label)| (chart.backend_coord(&(point.across, point.height)), label)),
    ) {
        labels.dedup();
        let text = labels.join(", ");
        let width = canvas.estimate_text_size(&text, &style)?.0.cast_signed();
        if let Some(place) = free_place(pixel, width, &columns, taken) {
            canvas.draw_text(&text, &style, (place[0], place[1]))?;
            taken.push(place);
        }
    }
    Ok(())
}

fn free_place((x, y): (i32, i32), width: i32, columns: &Range<i32>, taken: &[[i32; 4]]) -> Option<[i32; 4]> {
    let overlaps = |a: &[i32; 4], b: &[i32; 4]| a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];
    [-17, 5, -32, 20, -47, 35, -62, 50]
        .into_iter()
        .flat_map(|down| [x + 7, x - 7 - width].map(|left| [left, y + down, left + width, y + down + LABEL_SIZE]))
        .filter(|place| columns.start <= place[0] && place[2] <= columns.end)
        .find(|place| !taken.iter().any(|other| overlaps(place, other)))
}

fn draw_legend<B: DrawingBackend>(plot: &Plot, area: &DrawingArea<B, Shift>) -> Drawn<B> {
    let mut y = 10;
    let mut write = |text: &str| -> Drawn<B, i32> {
        y += 22;
        area.draw_text(
            &text.chars().take(MAX_NAME_CHARS).collect::<String>(),
            &(FONT, 15).into_font().color(&BLACK),
            (28, y - 5),
        )?;
        Ok(y)
    };
    let points = || plot.lines.iter().flat_map(|(_, points)| points);
    for ((proxy, points), colour) in plot.lines.iter().zip(COLOURS.iter().cycle()) {
        if points.iter().any(|point| point.is_exercised) {
            area.draw(&Circle::new((12, write(proxy)?), 5, colour.filled()))?;
        }
    }
    if plot.baseline.is_some() {
        let y = write(&format!("{}, 95% band", plot.baseline_name))?;
        area.draw(&Rectangle::new([(3, y - 7), (21, y + 7)], GREY.mix(0.15).filled()))?;
        area.draw(&PathElement::new([(3, y), (21, y)], GREY))?;
    }
    if points().any(|point| point.error.is_some()) {
        let y = write("95% of the paired change")?;
        area.draw(&PathElement::new(
            [(8, y - 7), (16, y - 7), (12, y - 7), (12, y + 7), (8, y + 7), (16, y + 7)],
            GREY,
        ))?;
    }
    if points().any(|point| point.own_baseline.is_some()) {
        let y = write("the same on those pairs")?;
        area.draw(&PathElement::new([(4, y), (20, y)], GREY.stroke_width(3)))?;
    }
    if points().any(|point| !point.is_exercised) {
        area.draw(&Circle::new((12, write("not exercised:")?), 7, GREY.stroke_width(2)))?;
    }
    for (proxy, points) in &plot.lines {
        match points.iter().filter(|point| !point.is_exercised).collect::<Vec<_>>() {
            idle if idle.len() == points.len() => drop(write(proxy)?),
            idle => idle.iter().try_for_each(|point| write(&format!("{proxy}:{}", point.label)).map(drop))?,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::free_place;

    #[test]
    fn labels_that_crowd_an_edge_stay_inside_the_plot() {
        for x in [110, 590] {
            let mut taken = Vec::new();
            for _ in 0..6 {
                let place = free_place((x, 200), 150, &(100..600), &taken).unwrap();
                assert!(100 <= place[0] && place[2] <= 600, "{place:?}");
                assert!(!taken.contains(&place));
                taken.push(place);
            }
        }
    }
}
