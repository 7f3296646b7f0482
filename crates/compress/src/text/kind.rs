//! Tells a text's kind from the shape of its lines.

use super::patterns::Signatures;
use super::search::Hit;

const MIN_LINES: usize = 8;
const LINES_LOOKED_AT: usize = 2000;
const CODE_OPENINGS: [&str; 14] =
    ["//", "/*", "* ", "#define", "#if", "#include", "class ", "def ", "else", "for ", "if ", "import ", "return", "<"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Diff,
    /// Lines of `path:line:text`.
    Search,
    /// Logs, and the output of builds and tests.
    Log,
    /// A path to a line.
    Paths,
    /// Rows of values, or a diff that cannot be followed: every line may matter as it is.
    Table,
}

impl Kind {
    /// `None` for source code, prose, and text too short to tell.
    pub(super) fn of(lines: &[&str]) -> Option<Kind> {
        let is_diff_start = |three: &[&str]| {
            three[0].starts_with("--- ") && three[1].starts_with("+++ ") && three[2].starts_with("@@ -")
        };
        // A log may quote a few lines of a diff.
        let is_mostly_hunks =
            4 * lines.iter().filter(|line| line.starts_with(['+', '-', ' ', '@'])).count() > lines.len();
        if is_mostly_hunks && lines.windows(3).any(is_diff_start) {
            return Some(Kind::Diff);
        }
        // A part of a diff, or the diff of a merge.
        if is_mostly_hunks && lines.iter().any(|line| line.starts_with("@@ -") || line.starts_with("@@@ -")) {
            return Some(Kind::Table);
        }
        let step = lines.len().div_ceil(LINES_LOOKED_AT).max(1);
        let sample: Vec<&str> = lines
            .iter()
            .step_by(step)
            .map(|line| line.trim())
            .filter(|line| !line.is_empty() && *line != "--")
            .collect();
        let share = |is_so: &dyn Fn(&str) -> bool| {
            sample.iter().filter(|line| is_so(line)).count() as f32 / sample.len() as f32
        };
        if sample.len() < MIN_LINES || sample[0].starts_with("#!") {
            return None;
        }
        if share(&|line| line.starts_with('{') && line.ends_with('}')) > 0.9 {
            return Some(Kind::Table);
        }
        if share(&|line| Hit::of(line).is_some()) > 0.8 {
            return Some(Kind::Search);
        }
        if share(&|line| line.contains('/') && !line.contains([' ', ','])) > 0.8 {
            return Some(Kind::Paths);
        }
        let is_code = share(&looks_like_code) > 0.25;
        if is_table(&sample) && (!is_code || share(&has_time) > 0.5) {
            return Some(Kind::Table);
        }
        // Markup and statements may be full of times.
        if share(&|line| (line.starts_with('<') && line.ends_with('>')) || line.ends_with(';')) > 0.5 {
            return None;
        }
        if share(&has_time) > 0.5 {
            return Some(Kind::Log);
        }
        let is_prose = |line: &str| {
            (line.split(' ').count() > 10 && line.ends_with(['.', '?'])) || line.ends_with(['。', '？', '！'])
        };
        if is_code || share(&is_prose) > 0.3 {
            return None;
        }
        let signatures = Signatures::of(&sample);
        (3 * (0..sample.len()).filter(|&at| signatures.count(at) >= 4 && signatures.has_fixed_word(at)).count()
            > sample.len())
        .then_some(Kind::Log)
    }
}

fn is_table(sample: &[&str]) -> bool {
    const LEVELS: [&str; 4] = ["DEBUG", "ERROR", "INFO", "WARN"];
    let separators = |line: &str| {
        let cells = line.trim_end_matches(';').split('"').step_by(2);
        cells.map(|unquoted| unquoted.matches([',', ';', '\t', '|']).count()).sum::<usize>()
    };
    let most = |is_so: &dyn Fn(&str) -> bool| 5 * sample.iter().filter(|line| is_so(line)).count() > 4 * sample.len();
    // A title may stand above it, and a log's time may have a comma before its milliseconds.
    let middle = sample[sample.len() / 2];
    let is_log = has_time(sample[0]) && most(&|line| LEVELS.iter().any(|level| line.contains(level)));
    separators(middle) > usize::from(has_time(sample[0]))
        && most(&|line| separators(line) == separators(middle))
        && !is_log
}

/// Whether a time of day stands near the start.
pub(super) fn has_time(line: &str) -> bool {
    let is_time = |window: &[u8]| {
        window.iter().enumerate().all(|(at, byte)| if at % 3 == 2 { *byte == b':' } else { byte.is_ascii_digit() })
    };
    line.as_bytes().windows(8).take(48).any(is_time) && !looks_like_field(line)
}

fn looks_like_field(line: &str) -> bool {
    line.starts_with('"') && line.contains("\":")
}

pub(super) fn looks_like_code(line: &str) -> bool {
    // A viewer may number the lines.
    let line = line.trim_start_matches(|c: char| c.is_ascii_digit()).trim_start_matches([':', '|', '→']).trim_start();
    let is_assignment = line.split_once([':', '=']).is_some_and(|(name, _)| {
        !name.trim_end().contains(' ')
            && name.starts_with(char::is_lowercase)
            && !name.contains(['/', ':'])
            && line.len() < 60
    });
    let is_call = line.ends_with(')')
        && line
            .split_once('(')
            .is_some_and(|(name, _)| !name.is_empty() && (!name.contains(' ') || name.contains(" = ")));
    line.ends_with([';', '{', '}', '(', ',', '['])
        || line.ends_with("*/")
        || ["end", "fi", "done"].contains(&line)
        || is_call
        || is_assignment
        || CODE_OPENINGS.iter().any(|opening| line.starts_with(opening))
}
