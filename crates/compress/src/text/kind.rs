//! Tells a text's kind from the shape of its lines.

use super::line_groups::LineGroups;
use super::line_shapes::{has_time, hit_path, looks_like_code};

const MIN_LINES: usize = 8;
const LINES_LOOKED_AT: usize = 2000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TextKind {
    Diff,
    /// Lines of `path:line:text`.
    Search,
    /// Logs, and the output of builds and tests.
    Log,
    /// Lines that are each a path.
    Paths,
    /// Rows of values, or a diff that cannot be followed: every line may matter as it is.
    Table,
}

impl TextKind {
    /// Tells the kind of these lines. Returns `None` for source code, prose, and text too short to tell.
    pub(super) fn of(lines: &[&str]) -> Option<TextKind> {
        let is_diff_start = |three: &[&str]| {
            three[0].starts_with("--- ") && three[1].starts_with("+++ ") && three[2].starts_with("@@ -")
        };
        // A log may quote a few lines of a diff.
        let is_mostly_hunks =
            4 * lines.iter().filter(|line| line.starts_with(['+', '-', ' ', '@'])).count() > lines.len();
        if is_mostly_hunks && lines.windows(3).any(is_diff_start) {
            return Some(TextKind::Diff);
        }
        // Hunks without a file's heading are a part of a diff, or the diff of a merge.
        if is_mostly_hunks && lines.iter().any(|line| line.starts_with("@@ -") || line.starts_with("@@@ -")) {
            return Some(TextKind::Table);
        }
        let step = lines.len().div_ceil(LINES_LOOKED_AT).max(1);
        let sampled = lines.iter().step_by(step).map(|line| line.trim());
        let sample: Vec<&str> = sampled.filter(|line| !line.is_empty() && *line != "--").collect();
        let share = |matches: &dyn Fn(&str) -> bool| {
            sample.iter().filter(|line| matches(line)).count() as f32 / sample.len() as f32
        };
        if sample.len() < MIN_LINES || sample[0].starts_with("#!") {
            return None;
        }
        if share(&|line| line.starts_with('{') && line.ends_with('}')) > 0.9 {
            return Some(TextKind::Table);
        }
        if share(&|line| hit_path(line).is_some()) > 0.8 {
            return Some(TextKind::Search);
        }
        if share(&|line| line.contains('/') && !line.contains([' ', ','])) > 0.8 {
            return Some(TextKind::Paths);
        }
        let is_code = share(&looks_like_code) > 0.25;
        if is_table(&sample) && (!is_code || share(&has_time) > 0.5) {
            return Some(TextKind::Table);
        }
        // Markup and statements may be full of times.
        if share(&|line| (line.starts_with('<') && line.ends_with('>')) || line.ends_with(';')) > 0.5 {
            return None;
        }
        if share(&has_time) > 0.5 {
            return Some(TextKind::Log);
        }
        let is_prose = |line: &str| {
            (line.split(' ').count() > 10 && line.ends_with(['.', '?'])) || line.ends_with(['。', '？', '！'])
        };
        if is_code || share(&is_prose) > 0.3 {
            return None;
        }
        let groups = LineGroups::of(&sample);
        let is_routine = |&at: &usize| groups.size_of_group_with(at) >= 4 && groups.has_fixed_word[at];
        (3 * (0..sample.len()).filter(is_routine).count() > sample.len()).then_some(TextKind::Log)
    }
}

fn is_table(sample: &[&str]) -> bool {
    const LEVELS: [&str; 4] = ["DEBUG", "ERROR", "INFO", "WARN"];
    let separators = |line: &str| {
        let cells = line.trim_end_matches(';').split('"').step_by(2);
        cells.map(|unquoted| unquoted.matches([',', ';', '\t', '|']).count()).sum::<usize>()
    };
    let most =
        |matches: &dyn Fn(&str) -> bool| 5 * sample.iter().filter(|line| matches(line)).count() > 4 * sample.len();
    // A title may stand above it, and a log's time may have a comma before its milliseconds.
    let middle = sample[sample.len() / 2];
    let is_log = has_time(sample[0]) && most(&|line| LEVELS.iter().any(|level| line.contains(level)));
    separators(middle) > usize::from(has_time(sample[0]))
        && most(&|line| separators(line) == separators(middle))
        && !is_log
}
