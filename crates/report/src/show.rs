//! One case: what was sent, what arrived, and the answers.

use std::collections::HashMap;
use std::fmt::Write;
use std::time::Duration;

use anyhow::{Result, bail};
use pressgauge_analysis::Inspection;
use pressgauge_grade::{Mark, NoAnswer};
use pressgauge_protocol::{Block, Layer, Reply, Request, compare};
use pressgauge_record::{
    Arm, CaseRecord, Entry, Episode, Exchange, JudgeGrade, JudgeRecord, Outcome, Purpose, RunReader,
};
use pressgauge_support::quantity;
use similar::TextDiff;

use crate::printable;
use crate::timeline::{Timeline, in_words};

const DIFF_TIME: Duration = Duration::from_secs(2);
const MAX_LINES: usize = 24;
const MAX_LINE_CHARS: usize = 600;

/// How much of a long request or difference is shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Length {
    Abridged,
    Full,
}

/// `id` is a case's id, or `SUITE/ID` where two suites share it, as in the run or as published. `arm` keeps one proxy or one level.
pub fn show(run: &RunReader, id: &str, arm: Option<&str>, length: Length) -> Result<String> {
    let is_meant = |suite: &str, case: &str, position: usize| {
        let bare = id.strip_prefix(suite).and_then(|rest| rest.strip_prefix('/')).unwrap_or(id);
        id == case || bare == case || bare == pressgauge_analysis::public_name(position)
    };
    let is_shown = |found: &Arm| arm.is_none_or(|arm| found.goes_by(arm));
    let arms: Vec<&Arm> = run.manifest().arms.iter().map(|info| &info.arm).collect();
    if let Some(arm) = arm.filter(|_| !arms.iter().any(|found| is_shown(found))) {
        let known: Vec<String> = arms.iter().map(ToString::to_string).collect();
        return Err(pressgauge_support::unknown_name("proxy in this run named", arm, known.iter().map(String::as_str)));
    }
    let (mut cases, mut episodes, mut known) = (Vec::new(), Vec::<Episode>::new(), Vec::new());
    let mut cases_seen: HashMap<String, usize> = HashMap::new();
    let (mut judges, mut grades) = (Vec::new(), Vec::new());
    run.for_each_entry(|entry| {
        let is_of_meant_case = |episode: &Episode| {
            cases.iter().any(|case: &CaseRecord| (&case.suite, &case.id) == (&episode.suite, &episode.case))
        };
        match entry {
            Entry::Case(case) => {
                let position = cases_seen.entry(case.suite.clone()).or_default();
                if is_meant(&case.suite, &case.id, *position) {
                    cases.push(case)
                } else {
                    known.push(case.id)
                }
                *position += 1;
            }
            Entry::Episode(episode) if episode.purpose == Purpose::Measure && is_of_meant_case(&episode) => {
                episodes.retain(|earlier| (&earlier.suite, &earlier.arm) != (&episode.suite, &episode.arm));
                episodes.push(episode);
            }
            Entry::Judge(judge) => judges.push(judge),
            Entry::Grade(grade) if cases.iter().any(|case| case.id == grade.case) => grades.push(grade),
            _ => {}
        }
        Ok(())
    })?;
    if cases.is_empty() {
        let known: Vec<&str> = known.iter().map(String::as_str).collect();
        let nearest = pressgauge_support::nearest(id, &known).or(known.first().copied()).unwrap_or_default();
        bail!("{} has no case `{id}`. Did you mean `{nearest}`? cases.parquet lists them all", run.folder().display());
    }
    let mut out = String::new();
    for case in &cases {
        let own =
            episodes.iter().filter(|episode| episode.suite == case.suite && episode.arm.as_ref().is_none_or(is_shown));
        if case.key.as_ref().is_some_and(|key| key.is_live()) {
            describe_live_task(run, case, own.collect(), length, &mut out)?;
            continue;
        }
        let decides = |judge: &JudgeRecord| {
            judge.suite == case.suite && case.key.as_ref().is_some_and(|key| judge.decides_for(key))
        };
        let is_judged = judges.iter().any(decides);
        let counts = |grade: &&JudgeGrade| is_judged && (&grade.suite, &grade.case) == (&case.suite, &case.id);
        describe_case(run, case, own, &Vec::from_iter(grades.iter().filter(counts)), length, &mut out)?;
    }
    Ok(printable(&out))
}

fn describe_live_task(
    run: &RunReader,
    case: &CaseRecord,
    mut episodes: Vec<&Episode>,
    length: Length,
    out: &mut String,
) -> Result<()> {
    writeln!(
        out,
        "== {}/{}\nExpected: {}",
        case.suite,
        case.id,
        case.key.as_ref().map(|key| key.expected()).unwrap_or_default()
    )?;
    episodes.retain(|episode| !episode.is_unasked);
    episodes.sort_by_key(|episode| episode.arm.is_some());
    let mut baseline: Option<Timeline> = None;
    for episode in episodes {
        let timeline = Timeline::of(run, case.dialect, episode)?;
        let ending = if episode.outcome.has_reply() { timeline.ending.clone() } else { episode.outcome.to_string() };
        writeln!(
            out,
            "\n== {}, {}: {ending}",
            Arm::label(episode.arm.as_ref()),
            quantity(timeline.steps.len(), "step")
        )?;
        let parting = baseline.as_ref().and_then(|baseline| baseline.parts_from(&timeline));
        for (place, step) in timeline.steps.iter().enumerate() {
            writeln!(
                out,
                "-- Step {}{}",
                place + 1,
                if parting == Some(place) { ": here it parts from the baseline" } else { "" }
            )?;
            // Until the two part, the agent sends what it sent on the baseline.
            if baseline.is_none() || parting.is_some_and(|parting| place > parting) {
                out.push_str(&length.apply(&transcript_of(&step.seen), |_| ()));
            }
            if !step.changed.is_empty() || !step.arrived_instead.is_empty() {
                writeln!(out, "The proxy changed:")?;
                out.push_str(&difference(&transcript_of(&step.changed), &transcript_of(&step.arrived_instead), length));
            }
            step.fetches.iter().try_for_each(|call| writeln!(out, "Fetches: {call}"))?;
            writeln!(out, "Reply: {}", step.reply.as_ref().map_or("none".to_owned(), in_words))?;
        }
        baseline = baseline.or(episode.arm.is_none().then_some(timeline));
    }
    Ok(())
}

fn describe_case<'a>(
    run: &RunReader,
    case: &CaseRecord,
    episodes: impl Iterator<Item = &'a Episode>,
    grades: &[&JudgeGrade],
    length: Length,
    out: &mut String,
) -> Result<()> {
    let body = run.body(case.request)?;
    let sent = case.dialect.read_request(&body)?;
    let tokens = run.manifest().settings.tokenizer.count_request(&sent);
    writeln!(
        out,
        "== {}/{}: sent as {}, {tokens} tokens\n{}",
        case.suite,
        case.id,
        case.dialect,
        length.apply(&transcript(&sent), |_| ())
    )?;
    if let Some(key) = &case.key {
        writeln!(out, "Expected: {}", key.expected())?;
    }
    for episode in episodes {
        let was_only_replayed = episode.outcome == Outcome::Answered && episode.answer().is_none();
        let outcome = if was_only_replayed { "not put to a model".to_owned() } else { episode.outcome.to_string() };
        writeln!(out, "\n== {}: {outcome}", Arm::label(episode.arm.as_ref()))?;
        let mut previous = (body.clone(), sent.clone());
        for (index, exchange) in episode.exchanges().enumerate().filter(|_| episode.arm.is_some()) {
            write!(out, "Exchange {}{}: ", index + 1, if index > 0 { ", against the one before" } else { "" })?;
            describe_exchange(run, exchange, &mut previous, length, out)?;
        }
        let inspection = Inspection::of(run, case.dialect, episode)?;
        inspection.unshown_changes.iter().try_for_each(|change| writeln!(out, "Not shown to the model: {change}"))?;
        if let Some(rule) = inspection.broken_rule {
            writeln!(out, "Failed: the provider would refuse the request, since {rule}.")?;
            continue;
        }
        let Some(response) = episode.answer() else { continue };
        let reply = case.dialect.read_reply(&run.body(response.body)?)?;
        let mark = mark_in_words(case, &reply, grades).map(|mark| format!(" ({mark})"));
        writeln!(out, "Answer{}: {}", mark.unwrap_or_default(), reply.text)?;
        reply.calls.iter().try_for_each(|call| writeln!(out, "Calls: {}({})", call.name, call.arguments))?;
    }
    Ok(())
}

/// Gives the grade that counts in the rows. `grades` are what a judge that decides has said of this case.
fn mark_in_words(case: &CaseRecord, reply: &Reply, grades: &[&JudgeGrade]) -> Option<String> {
    let Some(key) = case.key.as_ref().filter(|key| !key.compares_with_baseline()) else {
        return NoAnswer::of(reply).map(|_| Mark::NoAnswer.to_string());
    };
    let answer = reply.digest();
    Some(match grades.iter().find(|grade| grade.answer == answer) {
        Some(grade) if grade.accepted && !key.is_informative(reply) => {
            format!("{}: the judge finds it true, but it does not take up the question", Mark::Wrong)
        }
        Some(grade) => format!("{}, by the judge", Mark::of(grade.accepted)),
        None => format!("{}, by code", key.score(reply, None).mark),
    })
}

/// Compares an exchange with `previous`, which it then replaces.
fn describe_exchange(
    run: &RunReader,
    exchange: &Exchange,
    previous: &mut (Vec<u8>, Request),
    length: Length,
    out: &mut String,
) -> Result<()> {
    let body = run.body(exchange.body)?;
    let Ok(arrived) = exchange.dialect.read_request(&body) else {
        return Ok(writeln!(out, "not a request\n{}", String::from_utf8_lossy(&body))?);
    };
    let comparison = compare((&previous.0, &previous.1), (&body, &arrived));
    writeln!(out, "{}, {} tokens", comparison.layer, run.manifest().settings.tokenizer.count_request(&arrived))?;
    comparison.parameters.iter().try_for_each(|change| writeln!(out, "Parameter: {change}"))?;
    if comparison.layer >= Layer::ContentAdded {
        out.push_str(&difference(&transcript(&previous.1), &transcript(&arrived), length));
    }
    *previous = (body, arrived);
    Ok(())
}

fn difference(old: &str, new: &str, length: Length) -> String {
    let difference =
        TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, new).unified_diff().context_radius(1).to_string();
    length.apply(&difference, |line| line.chars().next())
}

fn transcript(request: &Request) -> String {
    transcript_of(&request.joined_blocks())
}

fn transcript_of(blocks: &[Block]) -> String {
    let entry = |block: &Block| {
        let tool = block.part.tool().map(|tool| format!(" {tool}")).unwrap_or_default();
        format!("[{}{tool}]\n{}\n", block.part.role(), block.text)
    };
    blocks.iter().map(entry).collect()
}

impl Length {
    /// Keeps both ends of each long run of lines that are of one `kind`.
    fn apply<K: PartialEq>(self, text: &str, kind: impl Fn(&str) -> K) -> String {
        if self == Length::Full {
            return text.to_owned();
        }
        let whole = |lines: &[&str]| -> String {
            let cut = |line: &&str| match line.char_indices().nth(MAX_LINE_CHARS) {
                Some((at, _)) => format!("{} … (--full shows the rest)\n", &line[..at]),
                None => format!("{line}\n"),
            };
            lines.iter().map(cut).collect()
        };
        let abridge = |run: &[&str]| match run.len().saturating_sub(MAX_LINES) {
            0 | 1 => whole(run),
            hidden => format!(
                "{}… {hidden} more lines (--full shows them)\n{}",
                whole(&run[..MAX_LINES / 2]),
                whole(&run[MAX_LINES / 2 + hidden..])
            ),
        };
        text.lines().collect::<Vec<_>>().chunk_by(|a, b| kind(a) == kind(b)).map(abridge).collect()
    }
}
