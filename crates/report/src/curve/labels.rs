//! Finds a place for each label of a plot, so that none lies on another.

/// The left, top, right and bottom of an area, in pixels.
pub(crate) type Area = [i32; 4];

pub(super) const LABEL_HEIGHT: i32 = 16;
/// A label keeps this far from its point.
const GAP: i32 = 9;
/// A label would move this much further from its point, to keep off one line.
const PIXELS_FOR_A_LINE: i32 = 18;
/// A label is tried at these distances to each side of its point.
const SIDESTEPS: [i32; 6] = [GAP, 30, 70, 130, 240, 400];

pub(super) struct LabelPlaces {
    pub(super) bounds: Area,
    /// No label may lie on these, which are the points, their dashes, and the labels so far.
    pub(super) taken: Vec<Area>,
    /// A label keeps off these where it can.
    pub(super) lines: Vec<Area>,
}

impl LabelPlaces {
    /// Takes the free place that is nearest to the point. There is none only if the plot is full.
    pub(super) fn take(&mut self, point: (i32, i32), width: i32) -> Option<Area> {
        let [left, top, right, bottom] = self.bounds;
        let beside = SIDESTEPS.into_iter().flat_map(|step| [point.0 + step, point.0 - step - width]);
        let columns = beside.chain([point.0 - width / 2]).map(|x| x.min(right - width).max(left));
        let (first_row, step) = (point.1 - LABEL_HEIGHT / 2, LABEL_HEIGHT / 2);
        let rows = (top + (first_row - top).rem_euclid(step)..=bottom - LABEL_HEIGHT).step_by(step as usize);
        let mut places =
            Vec::from_iter(columns.flat_map(|x| rows.clone().map(move |y| [x, y, x + width, y + LABEL_HEIGHT])));
        places.sort_by_cached_key(|place| distance(point, place));

        let mut best: Option<(i32, Area)> = None;
        for place in places {
            if best.is_some_and(|(cost, _)| cost <= distance(point, &place)) {
                break;
            }
            if !self.taken.iter().any(|other| overlap(&place, other)) {
                let crossed = self.lines.iter().filter(|line| overlap(&place, line)).count().min(3) as i32;
                let cost = distance(point, &place) + PIXELS_FOR_A_LINE * crossed;
                best = best.filter(|(least, _)| *least <= cost).or(Some((cost, place)));
            }
        }
        let (_, place) = best?;
        // A later label should not hide the line that joins this one to its point.
        let (x, y) = nearest_spot(point, &place);
        self.lines.push([x.min(point.0) - 1, y.min(point.1) - 1, x.max(point.0) + 1, y.max(point.1) + 1]);
        self.taken.push(place);
        Some(place)
    }
}

/// Gives the spot on a label's edge that is nearest to a point.
pub(super) fn nearest_spot((x, y): (i32, i32), &[left, top, right, bottom]: &Area) -> (i32, i32) {
    (x.clamp(left, right), y.clamp(top, bottom))
}

fn distance(point: (i32, i32), area: &Area) -> i32 {
    let (x, y) = nearest_spot(point, area);
    ((x - point.0).pow(2) + (y - point.1).pow(2)).isqrt()
}

fn overlap(one: &Area, other: &Area) -> bool {
    one[0] < other[2] && other[0] < one[2] && one[1] < other[3] && other[1] < one[3]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_labels_of_one_point_stay_apart_and_inside_the_plot() {
        for point in [(110, 60), (500, 300), (890, 490)] {
            let mut places = LabelPlaces { bounds: [100, 50, 900, 500], taken: Vec::new(), lines: Vec::new() };
            for count in 0..40 {
                let place = places.take(point, 150).unwrap();
                assert!(100 <= place[0] && place[2] <= 900 && 50 <= place[1] && place[3] <= 500, "{place:?}");
                assert!(!places.taken[..count].iter().any(|other| overlap(&place, other)));
            }
        }
    }

    #[test]
    fn a_label_takes_the_side_that_no_line_crosses() {
        let (point, line) = ([495, 295, 505, 305], [540, 100, 542, 500]);
        let mut places = LabelPlaces { bounds: [100, 50, 900, 500], taken: vec![point], lines: vec![line] };
        let place = places.take((500, 300), 150).unwrap();
        assert!(place[2] < 500 && distance((500, 300), &place) <= GAP, "{place:?}");
    }
}
