//! The data from which `report.html` shows a row's cases. `render/cases.js` names its shapes.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use pressgauge_run::{Analysis, Arm, CaseRecord, CaseResult, Fate, Pair, RunReader, Trial};
use pressgauge_wire::{Block, Digest, Request};
use serde::Serialize;

use crate::figures::{count, distinct};
use crate::printable;

/// Keeps the page quick, whatever the size of the run.
const MAX_TEXT_BYTES: usize = 12 << 20;
const UNTOUCHED_CASES_TO_A_ROW: usize = 50;
const MAX_BLOCK_BYTES: usize = 40_000;
/// What is kept of a longer block: at each end, and on each side of its evidence.
const END_BYTES: usize = 8000;
const AROUND_EVIDENCE_BYTES: usize = 1500;
const TRIAL_BYTES: usize = 100;

#[derive(Serialize)]
struct Table<'a> {
    suites: Vec<Suite<'a>>,
    rows: Vec<Row>,
}

#[derive(Serialize)]
struct Suite<'a> {
    name: &'a str,
    ids: Vec<String>,
    tokens: Vec<u64>,
}

/// Each text has a character for each case.
#[derive(Serialize)]
struct Row {
    suite: usize,
    arm: String,
    agreement: bool,
    pairs: String,
    changes: String,
    fates: String,
    saved: Vec<i64>,
}

#[derive(Default, Serialize)]
struct Texts {
    /// Each different one once, with its role.
    blocks: Vec<(String, String)>,
    cases: BTreeMap<String, CaseText>,
    trials: BTreeMap<String, TrialText>,
    #[serde(skip)]
    places: HashMap<Digest, usize>,
    #[serde(skip)]
    bytes: usize,
}

#[derive(Serialize)]
struct CaseText {
    sent: Vec<usize>,
    expected: Option<String>,
    landmarks: Vec<(String, Option<String>)>,
    answer: Option<String>,
}

#[derive(Serialize)]
struct TrialText {
    arrived: Vec<Vec<usize>>,
    answer: Option<String>,
}

/// The counts and marks of every case.
pub(crate) fn table(analysis: &Analysis) -> String {
    let (names, arms) = (suite_names(analysis), by_arm(analysis));
    let suite = |&name: &&'_ str| {
        let cases = dense(arms[&(name, None)]);
        let ids = cases.iter().map(|case| case.map(|case| printable(&case.case)).unwrap_or_default()).collect();
        (ids, cases.iter().map(|case| case.map_or(0, |case| case.tokens.before)).collect::<Vec<u64>>())
    };
    let suites: Vec<Suite<'_>> =
        names.iter().zip(names.iter().map(suite)).map(|(name, (ids, tokens))| Suite { name, ids, tokens }).collect();
    let row = |row: &pressgauge_run::Row| {
        let suite = names.iter().position(|name| *name == row.suite).unwrap_or_default();
        let mut cases = dense(arms[&(row.suite.as_str(), Some(&row.arm))]);
        cases.resize(suites[suite].ids.len(), None);
        let marks = |mark: fn(&CaseResult) -> char| cases.iter().map(|case| case.map_or(' ', mark)).collect();
        Row {
            suite,
            arm: printable(&row.arm.to_string()),
            agreement: row.figures.agreement().is_some(),
            pairs: marks(pair_mark),
            changes: marks(change_mark),
            fates: marks(fate_mark),
            saved: cases.iter().map(|case| case.map_or(0, |case| case.tokens.saved())).collect(),
        }
    };
    let rows = analysis.rows.iter().map(row).collect();
    serde_json::to_string(&Table { suites, rows }).unwrap_or_default()
}

/// The requests and answers of as many cases as fit: first those that a proxy broke or mended, from each row in turn.
pub(crate) fn texts(analysis: &Analysis, run: &RunReader) -> Result<String> {
    let (names, arms) = (suite_names(analysis), by_arm(analysis));
    let mut wanted = Vec::new();
    for (place, row) in analysis.rows.iter().enumerate() {
        let mut ranks = [0; 3];
        for case in arms[&(row.suite.as_str(), Some(&row.arm))] {
            let urgency = match (pair_mark(case), change_mark(case)) {
                ('b' | 'm', _) | (_, 'f') => 0,
                (_, 'x') => 1,
                _ => 2,
            };
            ranks[urgency] += 1;
            wanted.extend((urgency < 2 || ranks[urgency] <= UNTOUCHED_CASES_TO_A_ROW).then_some((
                (urgency, ranks[urgency]),
                place,
                case,
            )));
        }
    }
    wanted.sort_by_key(|&(rank, place, _)| (rank, place));
    let mut texts = Texts::default();
    for (_, place, result) in wanted {
        if texts.bytes > MAX_TEXT_BYTES {
            break;
        }
        let (case, trial) = result.recorded(run)?;
        let name =
            format!("{}/{}", names.iter().position(|name| *name == case.suite).unwrap_or_default(), result.index);
        let baselines = arms[&(&*result.suite, None)];
        if !texts.cases.contains_key(&name)
            && let Ok(at) = baselines.binary_search_by_key(&result.index, |baseline| baseline.index)
        {
            let text = texts.of_case(run, &case, &baselines[at].recorded(run)?.1)?;
            texts.cases.insert(name, text);
        }
        let text = texts.of_trial(run, &case, &trial)?;
        texts.trials.insert(format!("{place}/{}", result.index), text);
    }
    Ok(serde_json::to_string(&texts)?)
}

impl Texts {
    fn of_case(&mut self, run: &RunReader, case: &CaseRecord, baseline: &Trial) -> Result<CaseText> {
        let own = |(key, value): (&str, Option<&str>)| (printable(key), value.map(printable));
        Ok(CaseText {
            sent: self.add_blocks(&case.dialect.read_request(&run.body(case.request)?)?, case),
            expected: case.key.as_ref().map(|key| self.counted(&key.expected())),
            landmarks: landmarks(case).into_iter().map(own).collect(),
            answer: self.answer(run, case, baseline)?,
        })
    }

    fn of_trial(&mut self, run: &RunReader, case: &CaseRecord, trial: &Trial) -> Result<TrialText> {
        let mut arrived = Vec::new();
        for exchange in trial.exchanges() {
            let request = exchange.dialect.read_request(&run.body(exchange.body)?);
            arrived.extend(request.map(|request| self.add_blocks(&request, case)));
        }
        self.bytes += TRIAL_BYTES;
        Ok(TrialText { arrived, answer: self.answer(run, case, trial)? })
    }

    fn answer(&mut self, run: &RunReader, case: &CaseRecord, trial: &Trial) -> Result<Option<String>> {
        let Some(response) = trial.answer() else {
            // The cause may name a local path, and this text can be published.
            return Ok((!trial.outcome.has_reply()).then(|| format!("No answer: {}.", trial.outcome.name())));
        };
        let reply = case.dialect.read_reply(&run.body(response.body)?)?;
        let calls = reply.calls.iter().map(|call| format!("\n{}({})", call.name, call.arguments));
        Ok(Some(self.counted(&abridged((reply.text.clone() + &calls.collect::<String>()).trim(), &[]))))
    }

    fn add_blocks(&mut self, request: &Request, case: &CaseRecord) -> Vec<usize> {
        let add = |block: Block| {
            let role = [block.part.role()].into_iter().chain(block.part.tool()).collect::<Vec<_>>().join(" ");
            let text = abridged(&block.text, &landmarks(case));
            let place = *self.places.entry(Digest::of_all([&role, &text])).or_insert(self.blocks.len());
            if place == self.blocks.len() {
                let block = (self.counted(&role), self.counted(&text));
                self.blocks.push(block);
            }
            self.bytes += size_of::<usize>();
            place
        };
        request.joined_blocks().into_iter().map(add).collect()
    }

    fn counted(&mut self, text: &str) -> String {
        self.bytes += text.len();
        printable(&text.replace("\r\n", "\n"))
    }
}

fn landmarks(case: &CaseRecord) -> Vec<(&str, Option<&str>)> {
    case.evidence.as_ref().map(|evidence| evidence.landmarks()).unwrap_or_default()
}

fn abridged(text: &str, landmarks: &[(&str, Option<&str>)]) -> String {
    if text.len() <= MAX_BLOCK_BYTES {
        return text.to_owned();
    }
    let found = landmarks.iter().filter_map(|(key, _)| text.find(key).map(|at| (at, at + key.len())));
    let around = found.map(|(start, end)| (start.saturating_sub(AROUND_EVIDENCE_BYTES), end + AROUND_EVIDENCE_BYTES));
    let mut kept: Vec<_> = [(0, END_BYTES), (text.len() - END_BYTES, text.len())].into_iter().chain(around).collect();
    kept.sort_unstable();
    let (mut shown, mut done) = (String::new(), 0);
    for (start, end) in kept {
        let [start, end] = [start, end].map(|at| text.floor_char_boundary(at).max(done));
        if start > done {
            shown += &format!("\n\n⋯ {} bytes that this page has no room for ⋯\n\n", count((start - done) as u64));
        }
        shown += &text[start..end];
        done = end;
    }
    shown
}

fn suite_names(analysis: &Analysis) -> Vec<&str> {
    distinct(analysis.rows.iter().map(|row| row.suite.as_str()))
}

fn by_arm(analysis: &Analysis) -> HashMap<(&str, Option<&Arm>), &[CaseResult]> {
    let arms = analysis.cases.chunk_by(|a, b| (&a.suite, &a.arm) == (&b.suite, &b.arm));
    arms.map(|cases| ((&*cases[0].suite, cases[0].arm.as_deref()), cases)).collect()
}

/// Each at its place in its suite.
fn dense(cases: &[CaseResult]) -> Vec<Option<&CaseResult>> {
    let mut placed = vec![None; cases.last().map_or(0, |last| last.index + 1)];
    cases.iter().for_each(|case| placed[case.index] = Some(case));
    placed
}

fn pair_mark(case: &CaseResult) -> char {
    match case.pair {
        Some(Pair { baseline: true, proxy: false }) => 'b',
        Some(Pair { baseline: false, proxy: true }) => 'm',
        Some(Pair { baseline: true, .. }) => 'r',
        Some(_) => 'w',
        None => '-',
    }
}

fn change_mark(case: &CaseResult) -> char {
    match &case.outcome {
        outcome if outcome.is_proxy_failure() => 'f',
        _ if case.is_exercised() => 'x',
        _ => 'u',
    }
}

fn fate_mark(case: &CaseResult) -> char {
    match case.fate {
        Some(Fate::Visible | Fate::ComputedWhole) => 'v',
        Some(Fate::Retrievable | Fate::ComputedRetrievable) => 'r',
        Some(Fate::Lost) => 'l',
        Some(Fate::ComputedPartial) => 'p',
        None => '-',
    }
}
