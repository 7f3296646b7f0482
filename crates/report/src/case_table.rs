//! The counts and marks of every case, from which `report.html` lists a row's cases. `render/cases.js` names their shapes.

use pressgauge_analysis::{Analysis, EpisodeResult, EvidenceFate, MeasuredCase, Sides};
use pressgauge_record::{Ending, EntryPlace};
use serde::Serialize;

use crate::printable;

/// The page has no room for the texts of more cases than these in a row, for each degree of interest.
const MAX_CASES_WITH_TEXT: [usize; 3] = [20_000, 20_000, 50];

/// Gathers a few bytes of each case as it passes by. It has one entry for each suite of the manifest.
#[derive(Default)]
pub(crate) struct CaseTable(Vec<SuiteCases>);

/// Each list is indexed by the place of a case in its suite.
#[derive(Default)]
struct SuiteCases {
    ids: Vec<Box<str>>,
    tokens: Vec<u64>,
    lacks_key: Vec<bool>,
    /// There is one entry for each arm of the manifest.
    arms: Vec<ArmCases>,
    /// The results of the cases whose answer has a position, each with the place of its arm after the baseline.
    with_position: Vec<(usize, EpisodeResult)>,
}

#[derive(Default)]
struct ArmCases {
    /// Each case has a letter for its pair, one for its change, and one for its evidence.
    letters: Vec<[u8; 3]>,
    saved: Vec<i64>,
    /// The cases whose texts are wanted: those that the proxy broke, mended or failed, then the exercised, then the rest.
    by_interest: [Vec<CaseInRecord>; 3],
}

/// Where the record has one case, its episode on the baseline, and its episode on one arm.
#[derive(Clone, Copy)]
pub(crate) struct CaseInRecord {
    pub(crate) suite: usize,
    pub(crate) index: usize,
    pub(crate) case: EntryPlace,
    pub(crate) episodes: Sides<EntryPlace>,
}

impl CaseTable {
    pub(crate) fn add(&mut self, case: &MeasuredCase) {
        let Some(baseline) = case.baseline() else { return };
        let suite = slot(&mut self.0, case.suite, SuiteCases::default);
        *slot(&mut suite.ids, case.index, Box::default) = printable(&case.facts.id).into();
        *slot(&mut suite.tokens, case.index, || 0) = baseline.tokens.without_proxy();
        *slot(&mut suite.lacks_key, case.index, || false) = baseline.findings.lacks_key;
        for (place, result) in case.results.iter().enumerate() {
            let Some(result) = result else { continue };
            suite.with_position.extend(result.position.map(|_| (place, result.clone())));
            let Some(arm) = place.checked_sub(1).map(|arm| slot(&mut suite.arms, arm, ArmCases::default)) else {
                continue;
            };
            let letters = [
                pair_letter(tasks_solved(baseline, result).or(case.marks(result))),
                change_letter(result),
                fate_letter(result.findings.fate),
            ];
            *slot(&mut arm.letters, case.index, || [b' '; 3]) = letters;
            *slot(&mut arm.saved, case.index, || 0) = match result.tokens.of_baseline {
                Some(of_baseline) => of_baseline.cast_signed() - result.tokens.net.cast_signed(),
                None => result.tokens.saved(),
            };
            let interest = match letters {
                [b'b' | b'm', ..] | [_, b'f', _] => 0,
                [_, b'x', _] => 1,
                _ => 2,
            };
            if arm.by_interest[interest].len() < MAX_CASES_WITH_TEXT[interest] {
                let episodes = Sides { baseline: baseline.places[1], proxy: result.places[1] };
                arm.by_interest[interest].push(CaseInRecord {
                    suite: case.suite,
                    index: case.index,
                    case: result.places[0],
                    episodes,
                });
            }
        }
    }

    /// The results of a suite's cases whose answer has a position, each with the place of its arm after the baseline.
    pub(crate) fn results_with_position(&self, suite: usize) -> &[(usize, EpisodeResult)] {
        self.0.get(suite).map_or(&[], |suite| &suite.with_position)
    }

    /// Lists the cases whose texts are wanted, each with the number of its row. The most interesting come first, and the
    /// rows take turns.
    pub(crate) fn by_interest(&self, analysis: &Analysis) -> Vec<(usize, CaseInRecord)> {
        let mut wanted = Vec::new();
        for (row, (_, arm)) in self.rows(analysis).enumerate() {
            for (interest, cases) in arm.by_interest.iter().enumerate() {
                wanted.extend(cases.iter().enumerate().map(|(rank, case)| ((interest, rank, row), *case)));
            }
        }
        wanted.sort_by_key(|(order, _)| *order);
        wanted.into_iter().map(|((_, _, row), case)| (row, case)).collect()
    }

    pub(crate) fn to_json(&self, analysis: &Analysis) -> serde_json::Result<String> {
        #[derive(Serialize)]
        struct Table<'a> {
            suites: Vec<Suite<'a>>,
            rows: Vec<Row<'a>>,
        }
        #[derive(Serialize)]
        struct Suite<'a> {
            name: &'a str,
            ids: &'a [Box<str>],
            tokens: &'a [u64],
        }
        #[derive(Serialize)]
        struct Row<'a> {
            suite: usize,
            arm: String,
            agreement: bool,
            #[serde(skip_serializing_if = "std::ops::Not::not")]
            live: bool,
            pairs: String,
            changes: String,
            fates: String,
            saved: &'a [i64],
        }
        let suites = self.0.iter().zip(&analysis.manifest.suites);
        let suites =
            suites.map(|(cases, suite)| Suite { name: &suite.name, ids: &cases.ids, tokens: &cases.tokens }).collect();
        let rows = self.rows(analysis).zip(&analysis.rows).map(|((suite, arm), row)| {
            let (agreement, lacks_key) = (row.figures.agreement().is_some(), &self.0[suite].lacks_key);
            let letters = |kind: usize| {
                (0..lacks_key.len()).map(move |case| arm.letters.get(case).map_or(' ', |letters| letters[kind].into()))
            };
            // A row rests either on the cases with a key or on those without one, and the others are in none of its pairs.
            let pairs = letters(0)
                .zip(lacks_key)
                .map(|(pair, &lacks_key)| if lacks_key == agreement || pair == ' ' { pair } else { '-' });
            let (pairs, changes, fates) = (pairs.collect(), letters(1).collect(), letters(2).collect());
            Row {
                suite,
                arm: printable(&row.arm.to_string()),
                agreement,
                live: row.live.is_some(),
                pairs,
                changes,
                fates,
                saved: &arm.saved,
            }
        });
        serde_json::to_string(&Table { suites, rows: rows.collect() })
    }

    /// Gives the cases of each row, with the place of its suite.
    fn rows(&self, analysis: &Analysis) -> impl Iterator<Item = (usize, &ArmCases)> {
        analysis.rows.iter().filter_map(|row| {
            let suite = analysis.manifest.suites.iter().position(|suite| suite.name == row.suite)?;
            let arm = analysis.manifest.arms.iter().position(|info| info.arm == row.arm)?;
            Some((suite, &self.0[suite].arms[arm]))
        })
    }
}

/// Gives the item at `index`, and first makes the list long enough for it.
fn slot<T>(items: &mut Vec<T>, index: usize, filler: impl FnMut() -> T) -> &mut T {
    items.resize_with(items.len().max(index + 1), filler);
    &mut items[index]
}

/// The work of a script has no marks, and yet a reader wants to find the tasks that it lost.
fn tasks_solved(baseline: &EpisodeResult, proxy: &EpisodeResult) -> Option<Sides<bool>> {
    Some(Sides {
        baseline: baseline.findings.ending? == Ending::Solved,
        proxy: proxy.findings.ending? == Ending::Solved,
    })
}

fn pair_letter(marks: Option<Sides<bool>>) -> u8 {
    match marks {
        Some(Sides { baseline: true, proxy: false }) => b'b',
        Some(Sides { baseline: false, proxy: true }) => b'm',
        Some(Sides { baseline: true, .. }) => b'r',
        Some(_) => b'w',
        None => b'-',
    }
}

fn change_letter(result: &EpisodeResult) -> u8 {
    match &result.findings {
        findings if findings.outcome.is_proxy_failure() => b'f',
        findings if findings.is_exercised() => b'x',
        _ => b'u',
    }
}

fn fate_letter(fate: Option<EvidenceFate>) -> u8 {
    match fate {
        Some(EvidenceFate::Visible | EvidenceFate::ComputedWhole) => b'v',
        Some(EvidenceFate::Retrievable | EvidenceFate::ComputedRetrievable) => b'r',
        Some(EvidenceFate::Lost) => b'l',
        Some(EvidenceFate::ComputedPartial) => b'p',
        None => b'-',
    }
}
