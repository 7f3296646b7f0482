//! Shortens logs and the output of builds and tests to the failures with what surrounds them, rare lines and the end.

use std::borrow::Cow;

use foldhash::HashMap;

use super::budget::{best_within, budget_for};
use super::failure_reports::FailureReport;
use super::line_groups::LineGroups;
use super::notices::{LOSSY_HEADING, abridged, gap_notice};
use super::{failure_list, failure_reports};
use crate::collections::count_each;
use crate::question::QuestionTerms;
use crate::words::split_digits;
use crate::{Goal, estimate, failure_words, time_stamps};

/// A failure passes this share of its score on to the next line, which passes it on in turn.
const SHARE_TO_NEXT: f32 = 0.7;
/// An indented line, such as a frame of a trace, gets a larger share.
const SHARE_TO_INDENTED: f32 = 0.88;
const SHARE_TO_PREVIOUS: f32 = 0.75;
/// The score of the only line that has a word of the question.
const QUESTION_SCORE: f32 = 6.0;
/// Below this, a line is noise even if there is room for it.
const MIN_SCORE: f32 = 0.05;
/// A longer log has more routine, and no more to say about its failures.
const MAX_BUDGET: usize = 4000;
const LONG_LINE_BYTES: usize = 200;
/// The notice for a gap between two kept lines costs this many tokens.
const GAP_COST: usize = 5;

pub(super) fn shorten(raw: &[&str], ends: &[&str], goal: Goal<'_>) -> Option<String> {
    let lines: Vec<Cow<'_, str>> = raw.iter().map(|line| without_terminal_codes(line)).collect();
    let messages: Vec<&str> = lines.iter().map(|line| without_time(line)).collect();
    let total = lines.iter().map(|line| estimate::tokens(line)).sum();
    let question = QuestionTerms::new(goal.question);
    let budget =
        Some(budget_for(&messages, total, goal.level, &question).min(MAX_BUDGET)).filter(|budget| total > *budget)?;
    let mut is_kept = vec![false; lines.len()];
    let cost = |at: usize| {
        let has_neighbour = is_kept.get(at + 1) == Some(&true) || (at > 0 && is_kept[at - 1]);
        is_kept[at] = true;
        estimate::tokens(&abridged(&lines[at])) + if has_neighbour { 1 } else { GAP_COST }
    };
    let reports = failure_reports::in_log(&messages);
    let kept = best_within(&scores(&messages, &reports, &question), budget, cost);

    let has_codes = lines.iter().zip(raw).any(|(line, raw)| line.len() < raw.len());
    let codes = if has_codes { ", with colour codes and overwritten progress" } else { "" };
    let has_fine_times = 2 * kept.iter().filter(|&&at| split_fine_time(&lines[at]).is_some()).count() > kept.len();
    let times = if has_fine_times { "; a time is shown to the second, and only where it changes" } else { "" };
    let mut out = format!("{LOSSY_HEADING}{} of {} lines{codes}{times}]\n", lines.len() - kept.len(), lines.len());
    let (mut next, mut latest_time) = (0, ("", ""));
    for at in kept.iter().copied().chain([lines.len()]) {
        if at > next {
            out.extend([&gap_notice(next..at), "\n"]);
        }
        if let Some((time @ (day, second), message)) =
            lines.get(at).and_then(|line| split_fine_time(line)).filter(|_| has_fine_times)
        {
            out.extend([if day == latest_time.0 { "" } else { day }, if time == latest_time { "" } else { second }]);
            out.extend([if time == latest_time { "" } else { " " }, &abridged(message), ends[at]]);
            latest_time = time;
        } else if let Some(line) = lines.get(at) {
            out.extend([&abridged(line), ends[at]]);
        }
        next = at + 1;
    }
    Some(out + &failure_list::write(&reports, &kept, true))
}

fn scores(messages: &[&str], reports: &[FailureReport], question: &QuestionTerms) -> Vec<f32> {
    let groups = LineGroups::of(messages);
    let relevance = question.relevance(messages.iter().copied());
    let has_rare_word = groups.lines_with_rare_word(messages);
    let count = messages.len() as f32;
    // A rare line stands out only where most lines are routine.
    let routine_share = (0..messages.len()).filter(|&at| groups.size_of_group_with(at) >= 8).count() as f32 / count;
    let longest_number = |message: &str| message.split(|c: char| !c.is_ascii_digit()).map(str::len).max().unwrap_or(0);
    let size_class = |at: usize| (groups.of_line[at], longest_number(messages[at]));
    let sizes = count_each((0..messages.len()).map(size_class));
    let mut seen_in_group = vec![0.0_f32; groups.sizes.len()];
    let mut seen_by_message: HashMap<String, f32> = HashMap::default();
    let mut seen_by_phrase: HashMap<Vec<&str>, f32> = HashMap::default();
    let mut score = |at: usize| {
        let (message, group) = (messages[at], groups.of_line[at]);
        let position = (at + 1) as f32 / count;
        seen_in_group[group] += 1.0;
        let severity = failure_words::severity(message);
        // The first report of a failure tells the most, and its repeats ever less.
        let failure = (severity > 0.0).then(|| {
            let repeats = seen_by_message.entry(message.replace(|c: char| c.is_ascii_digit(), "")).or_default();
            *repeats += 1.0;
            let of_its_kind = seen_by_phrase.entry(failure_words::failure_phrase(message)).or_default();
            *of_its_kind += 1.0;
            severity * (0.6 + 0.4 * position) / (*repeats * seen_in_group[group].powf(0.25) * of_its_kind.sqrt())
        });
        let group_size = groups.size_of_group_with(at) as f32;
        let is_outlier =
            has_rare_word[at] || sizes[&size_class(at)] as f32 <= (group_size / 50.0).max(f32::from(group_size >= 8.0));
        let rarity = routine_share.powi(4)
            * if is_outlier { 0.5 } else { 1.0 / group_size.sqrt().min(2.0) / seen_in_group[group] };
        let ends = [1.0 / (1 + at) as f32, 2.0 / (count - at as f32).sqrt()];
        let others = [rarity, ends[0], ends[1], QUESTION_SCORE * relevance[at]];
        (failure.unwrap_or(0.0), others.into_iter().fold(0.0, f32::max))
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
    let share_to_next = |next: &str| if next.starts_with([' ', '\t']) { SHARE_TO_INDENTED } else { SHARE_TO_NEXT };
    spread(&mut (0..messages.len()), &share_to_next);
    spread(&mut (0..messages.len()).rev(), &|_| SHARE_TO_PREVIOUS);
    inner_repeats(reports).into_iter().for_each(|at| scores[at] = QUESTION_SCORE * relevance[at]);
    // A long line takes the room of several, so it must be worth more.
    let for_its_length = |message: &str| (LONG_LINE_BYTES as f32 / message.len().max(LONG_LINE_BYTES) as f32).sqrt();
    let weighed =
        |(score, message): (f32, &&str)| if score < MIN_SCORE { 0.0 } else { score * for_its_length(message) };
    scores.into_iter().zip(messages).map(weighed).collect()
}

/// Finds the lines that stand between two reports of the same failure. The ends of such a run tell all of it.
fn inner_repeats(reports: &[FailureReport]) -> Vec<usize> {
    let failures: Vec<(usize, String)> =
        reports.iter().map(|report| (report.place, time_stamps::remove(&report.text))).collect();
    let runs =
        failures.chunk_by(|(place, text), (next_place, next_text)| place + 1 == *next_place && text == next_text);
    runs.flat_map(|run| run[0].0 + 1..run[run.len() - 1].0).collect()
}

/// Returns what a terminal would show of a line. Some logs spell the escape character as `^[`.
pub(crate) fn without_terminal_codes(line: &str) -> Cow<'_, str> {
    // A return to the start of the line overwrites nothing unless text or a code to erase follows it.
    let overwrites = |part: &&str| part.contains("[K") || part.contains("[2K") || !without_colours(part).is_empty();
    let shown = if line.contains('\r') { line.rsplit('\r').find(overwrites).unwrap_or_default() } else { line };
    without_colours(shown)
}

fn without_colours(shown: &str) -> Cow<'_, str> {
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

/// Removes a first word that is a time, so that the message's own indentation shows.
fn without_time(line: &str) -> &str {
    let is_time = |word: &str| word.contains(':') && 2 * word.bytes().filter(u8::is_ascii_digit).count() > word.len();
    line.split_once(' ').filter(|(first, _)| is_time(first)).map_or(line, |(_, message)| message)
}

/// Splits a line such as `2025-03-04T10:00:07.1234567Z text` into its day and its second, and its text. A build server or a
/// container puts such a time before every line, and it takes more tokens than most of those lines do.
fn split_fine_time(line: &str) -> Option<((&str, &str), &str)> {
    let line = line.strip_prefix('\u{feff}').unwrap_or(line);
    let rest = &line[time_stamps::matched_length(&["0000-00-00T00:00:00.000000"], line)?..];
    let message = split_digits(rest).1.strip_prefix('Z')?;
    let (day, second) = line[..line.find('.')?].split_at(line.find('T')? + 1);
    Some(((day, second), message.strip_prefix(' ').unwrap_or(message)))
}
