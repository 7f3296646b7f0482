//! Logs and the output of builds and tests: keeps failures with what surrounds them, rare lines and the end.

use std::borrow::Cow;

use foldhash::HashMap;

use super::failure_reports::Report;
use super::patterns::Signatures;
use super::{LOSSY_HEADING, best_within, budget_for, failure_list, failure_reports, gap};
use crate::words::Asked;
use crate::{Goal, estimate, time_stamps, words};

const MAX_LINE_BYTES: usize = 600;
/// What a line passes on to the next, to an indented next one such as a frame of a trace, and to the one before.
const AFTER: f32 = 0.7;
const AFTER_INDENTED: f32 = 0.88;
const BEFORE: f32 = 0.75;
/// The score of the only line that has a word of the question.
const ASKED_FOR: f32 = 6.0;
/// Below this, a line is noise even if there is room for it.
const LEAST_SCORE: f32 = 0.05;
/// In tokens.
const GAP_COST: usize = 5;

pub(super) fn shorten(raw: &[&str], ends: &[&str], goal: Goal<'_>) -> Option<String> {
    let lines: Vec<Cow<'_, str>> = raw.iter().map(|line| without_terminal_codes(line)).collect();
    let messages: Vec<&str> = lines.iter().map(|line| without_time(line)).collect();
    let (total, asked) = (lines.iter().map(|line| estimate::tokens(line)).sum(), Asked::new(goal.question));
    let budget = Some(budget_for(&messages, total, goal.level, &asked)).filter(|budget| total > *budget)?;
    let mut is_kept = vec![false; lines.len()];
    let cost = |at: usize| {
        let has_neighbour =
            is_kept.get(at + 1) == Some(&true) || at.checked_sub(1).is_some_and(|before| is_kept[before]);
        is_kept[at] = true;
        estimate::tokens(&abridged(&lines[at])) + if has_neighbour { 1 } else { GAP_COST }
    };
    let reports = failure_reports::in_log(&messages);
    let kept = best_within(&scores(&messages, &reports, &asked), budget, cost);

    let has_codes = lines.iter().zip(raw).any(|(line, raw)| line.len() < raw.len());
    let codes = if has_codes { ", with colour codes and overwritten progress" } else { "" };
    let mut out = format!("{LOSSY_HEADING}{} of {} lines{codes}]\n", lines.len() - kept.len(), lines.len());
    let mut next = 0;
    for at in kept.iter().copied().chain([lines.len()]) {
        if at > next {
            out.extend([&gap(next..at), "\n"]);
        }
        lines.get(at).into_iter().for_each(|line| out.extend([&abridged(line), ends[at]]));
        next = at + 1;
    }
    Some(out + &failure_list::write(&reports, &kept, true))
}

fn scores(messages: &[&str], reports: &[Report], asked: &Asked) -> Vec<f32> {
    let (signatures, relevance) = (Signatures::of(messages), asked.relevance(messages.iter().copied()));
    let (count, odd_ones) = (messages.len() as f32, signatures.odd_ones(messages));
    // A rare line stands out only where most lines are routine.
    let routine = (0..messages.len()).filter(|&at| signatures.count(at) >= 8).count() as f32 / count;
    let longest_number = |message: &str| message.split(|c: char| !c.is_ascii_digit()).map(str::len).max().unwrap_or(0);
    let mut sizes: HashMap<(usize, usize), f32> = HashMap::default();
    messages
        .iter()
        .enumerate()
        .for_each(|(at, message)| *sizes.entry((signatures.group(at), longest_number(message))).or_default() += 1.0);
    let (mut alike, mut same) = (vec![0.0_f32; signatures.group_count()], HashMap::<String, f32>::default());
    let mut kinds: HashMap<Vec<&str>, f32> = HashMap::default();
    let mut score = |at: usize| {
        let (message, group, position) = (messages[at], signatures.group(at), (at + 1) as f32 / count);
        alike[group] += 1.0;
        let severity = words::severity(message);
        // The first report of a failure tells the most, and its repeats ever less.
        let failure = (severity > 0.0).then(|| {
            let repeats = same.entry(message.replace(|c: char| c.is_ascii_digit(), "")).or_default();
            *repeats += 1.0;
            let of_its_kind = kinds.entry(words::complaint(message)).or_default();
            *of_its_kind += 1.0;
            severity * (0.6 + 0.4 * position) / (*repeats * alike[group].powf(0.25) * of_its_kind.sqrt())
        });
        let is_outlier = odd_ones[at]
            || sizes[&(group, longest_number(message))]
                <= (signatures.count(at) as f32 / 50.0).max(f32::from(signatures.count(at) >= 8));
        let rarity = routine.powi(4)
            * if is_outlier { 0.5 } else { 1.0 / (signatures.count(at) as f32).sqrt().min(2.0) / alike[group] };
        let ends = [1.0 / (1 + at) as f32, 2.0 / (count - at as f32).sqrt()];
        (failure.unwrap_or(0.0), [rarity, ends[0], ends[1], ASKED_FOR * relevance[at]].into_iter().fold(0.0, f32::max))
    };
    let (failures, mut scores): (Vec<f32>, Vec<f32>) = (0..messages.len()).map(&mut score).unzip();
    let mut spread = |order: &mut dyn Iterator<Item = usize>, decay: &dyn Fn(&str) -> f32| {
        order.fold(0.0, |carried: f32, at| {
            let passed =
                if messages[at].trim().is_empty() { carried } else { failures[at].max(carried * decay(messages[at])) };
            scores[at] = scores[at].max(passed);
            passed
        });
    };
    spread(&mut (0..messages.len()), &|message| if message.starts_with([' ', '\t']) { AFTER_INDENTED } else { AFTER });
    spread(&mut (0..messages.len()).rev(), &|_| BEFORE);
    inner_repeats(reports).into_iter().for_each(|at| scores[at] = ASKED_FOR * relevance[at]);
    scores.into_iter().map(|score| if score < LEAST_SCORE { 0.0 } else { score }).collect()
}

/// The lines that stand between two reports of the same failure. The ends of such a run tell all of it.
fn inner_repeats(reports: &[Report]) -> Vec<usize> {
    let failures: Vec<(usize, String)> =
        reports.iter().map(|report| (report.place, time_stamps::without(&report.text))).collect();
    let runs =
        failures.chunk_by(|(place, text), (next_place, next_text)| place + 1 == *next_place && text == next_text);
    runs.flat_map(|run| run[0].0 + 1..run[run.len() - 1].0).collect()
}

/// Both ends of a very long line.
pub(super) fn abridged(line: &str) -> Cow<'_, str> {
    if line.len() <= MAX_LINE_BYTES + 100 {
        return line.into();
    }
    let (head, tail) =
        (line.floor_char_boundary(MAX_LINE_BYTES * 2 / 3), line.ceil_char_boundary(line.len() - MAX_LINE_BYTES / 3));
    format!("{}[… {} bytes]{}", &line[..head], tail - head, &line[tail..]).into()
}

/// What a terminal would show. Some logs spell the escape character as `^[`.
fn without_terminal_codes(line: &str) -> Cow<'_, str> {
    let shown = line.rsplit('\r').next().unwrap_or(line);
    if !shown.contains('\u{1b}') && !shown.contains("^[[") {
        return shown.into();
    }
    let spelt = shown.replace("^[[", "\u{1b}[");
    let mut pieces = spelt.split("\u{1b}[");
    let first = pieces.next().unwrap_or_default();
    let after_code = |piece| {
        let rest = str::trim_start_matches(piece, |c: char| c.is_ascii_digit() || c == ';' || c == '?');
        rest.strip_prefix(|c: char| c.is_ascii_alphabetic()).unwrap_or(piece)
    };
    std::iter::once(first).chain(pieces.map(after_code)).collect::<String>().into()
}

/// Without a first word that is a time, so that the message's own indentation shows.
fn without_time(line: &str) -> &str {
    let is_time = |word: &str| word.contains(':') && 2 * word.bytes().filter(u8::is_ascii_digit).count() > word.len();
    line.split_once(' ').filter(|(first, _)| is_time(first)).map_or(line, |(_, message)| message)
}
