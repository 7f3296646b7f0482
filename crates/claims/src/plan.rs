//! A plan's TOML file.

use std::num::NonZeroUsize;

use anyhow::{Context, Result, bail, ensure};
use pressgauge_probes::{PRIVACY_FAULTS, Probe};
use pressgauge_protocol::Digest;
use pressgauge_record::{Order, RetrievalMode, Settings};
use regex::Regex;
use serde::Deserialize;

const MAX_TOKENS: usize = 1_000_000;
const MAX_RUNS: usize = 1000;

/// A plan lists claims, each with its measurement and thresholds.
pub struct ClaimsPlan {
    pub(super) bytes: Vec<u8>,
    pub(super) file: PlanFile,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PlanFile {
    pub(super) title: Option<String>,
    proxy: Option<String>,
    model: Option<String>,
    pub(super) window: Option<u64>,
    seed: Option<u64>,
    #[serde(default)]
    pub(super) order: Order,
    #[serde(default)]
    pub(super) retrieval: RetrievalMode,
    #[serde(rename = "claim")]
    pub(super) claims: Vec<Claim>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Claim {
    pub(super) name: String,
    counts: Option<bool>,
    script: Option<Script>,
    saving: Option<Saving>,
    answers: Option<Answers>,
    latency: Option<Latency>,
    probe: Option<ProbeClaim>,
}

pub(super) enum Measurement<'a> {
    Script(&'a Script),
    Saving(&'a Saving),
    Answers(&'a Answers),
    Latency(&'a Latency),
    Probe(&'a ProbeClaim),
}

/// A vendor's own script must print these figures.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Script {
    pub(super) command: Vec<String>,
    /// The name of the script in the vendor's folder.
    pub(super) file: Option<String>,
    /// What each of the expected figures is of.
    #[serde(default)]
    pub(super) rows: Vec<String>,
    pub(super) pattern: String,
    pub(super) expected: Vec<f64>,
    pub(super) tolerance: f64,
}

/// Each payload of a suite must shrink by this much.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Saving {
    pub(super) suite: String,
    limit: Option<NonZeroUsize>,
    pub(super) percent: f64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Answers {
    pub(super) suite: String,
    limit: Option<NonZeroUsize>,
    /// This suite is graded too, where the suite does not fit the model's window.
    pub(super) smaller: Option<Smaller>,
    pub(super) verified: AnswerLimits,
    pub(super) partial: AnswerLimits,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Smaller {
    pub(super) suite: String,
    limit: Option<NonZeroUsize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AnswerLimits {
    pub(super) kept_percent: f64,
    pub(super) lost: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Latency {
    /// The first size is graded, and the others are reported.
    pub(super) tokens: Vec<NonZeroUsize>,
    pub(super) runs: NonZeroUsize,
    #[serde(default)]
    pub(super) warm_ups: usize,
    pub(super) verified_ms: f64,
    pub(super) partial_ms: f64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ProbeClaim {
    pub(super) name: Probe,
    /// The kinds of fault that refute the claim; by default, all.
    pub(super) kinds: Option<Vec<String>>,
}

impl ClaimsPlan {
    /// Reads a plan. `origin` names the file in an error.
    pub fn parse(bytes: Vec<u8>, origin: &str) -> Result<ClaimsPlan> {
        let file: PlanFile =
            pressgauge_support::parse_toml(&pressgauge_support::decode(&bytes).context(origin.to_owned())?, origin)?;
        for claim in &file.claims {
            claim.check().with_context(|| format!("{origin}, the claim `{}`", claim.name))?;
        }
        ensure!(file.claims.iter().any(Claim::counts), "{origin}: no claim counts; add a [[claim]] that does");
        file.suites().context(origin.to_owned())?;
        Ok(ClaimsPlan { bytes, file })
    }

    /// The SHA-256 of the plan's file.
    pub fn hash(&self) -> Digest {
        Digest::of(&self.bytes)
    }

    /// The proxy to grade, unless the user names another.
    pub fn proxy(&self) -> Option<&str> {
        self.file.proxy.as_deref()
    }

    /// The model to ask, unless the user names another.
    pub fn model(&self) -> Option<&str> {
        self.file.model.as_deref()
    }
}

impl PlanFile {
    pub(super) fn seed(&self) -> u64 {
        self.seed.unwrap_or(Settings::default().seed)
    }

    /// Lists the suites to run, each once, with its limit.
    pub(super) fn suites(&self) -> Result<Vec<(&str, Option<NonZeroUsize>)>> {
        let mut suites: Vec<(&str, Option<NonZeroUsize>)> = Vec::new();
        for claim in &self.claims {
            let saving = claim.saving.iter().map(|saving| (saving.suite.as_str(), saving.limit));
            let answers = claim.answers.iter().map(|answers| (answers.suite.as_str(), answers.limit));
            let smaller = claim.answers.iter().flat_map(|answers| &answers.smaller);
            let smaller = smaller.map(|smaller| (smaller.suite.as_str(), smaller.limit));
            for (name, limit) in saving.chain(answers).chain(smaller) {
                match suites.iter().find(|(known, _)| *known == name) {
                    Some((_, known)) => ensure!(*known == limit, "the suite `{name}` has two limits; give it one"),
                    None => suites.push((name, limit)),
                }
            }
        }
        Ok(suites)
    }

    pub(super) fn needs_model(&self) -> bool {
        self.claims.iter().any(|claim| claim.answers.is_some())
    }
}

impl Claim {
    pub(super) fn counts(&self) -> bool {
        self.counts.unwrap_or(true)
    }

    pub(super) fn measurement(&self) -> Result<Measurement<'_>> {
        Ok(match (&self.script, &self.saving, &self.answers, &self.latency, &self.probe) {
            (Some(script), None, None, None, None) => Measurement::Script(script),
            (None, Some(saving), None, None, None) => Measurement::Saving(saving),
            (None, None, Some(answers), None, None) => Measurement::Answers(answers),
            (None, None, None, Some(latency), None) => Measurement::Latency(latency),
            (None, None, None, None, Some(probe)) => Measurement::Probe(probe),
            _ => bail!("give exactly one of the tables `script`, `saving`, `answers`, `latency` and `probe`"),
        })
    }

    fn check(&self) -> Result<()> {
        // A share such as 0.6 would be met by nearly anything.
        let is_percent = |percent: f64| (1.0..=100.0).contains(&percent);
        match self.measurement()? {
            Measurement::Script(script) => {
                let pattern = Regex::new(&script.pattern).context("`pattern` is not a regular expression")?;
                ensure!(pattern.captures_len() == 2, "`pattern` needs one group, around the figure");
                let is_whole = !script.command.is_empty() && !script.expected.is_empty();
                ensure!(is_whole, "`command` and `expected` must not be empty");
                ensure!(
                    [0, script.expected.len()].contains(&script.rows.len()),
                    "`rows` must name each figure in `expected`"
                );
                ensure!(script.tolerance >= 0.0, "`tolerance` must not be negative");
            }
            Measurement::Saving(saving) => ensure!(is_percent(saving.percent), "`percent` must be from 1 to 100"),
            Measurement::Answers(Answers { verified, partial, .. }) => {
                let are_percents = is_percent(verified.kept_percent) && is_percent(partial.kept_percent);
                ensure!(are_percents, "`kept_percent` must be from 1 to 100");
                let are_in_order = verified.kept_percent >= partial.kept_percent && verified.lost <= partial.lost;
                ensure!(are_in_order, "`partial` asks more than `verified`; swap them");
            }
            Measurement::Latency(latency) => {
                let is_sound =
                    !latency.tokens.is_empty() && latency.tokens.iter().all(|tokens| tokens.get() <= MAX_TOKENS);
                ensure!(is_sound, "`tokens` must list at least one size, and none over {MAX_TOKENS}");
                let most_runs = latency.runs.get().max(latency.warm_ups);
                ensure!(most_runs <= MAX_RUNS, "`runs` and `warm_ups` may be {MAX_RUNS} at most");
                ensure!(latency.verified_ms <= latency.partial_ms, "`partial_ms` is below `verified_ms`; swap them");
            }
            Measurement::Probe(ProbeClaim { name: Probe::Privacy, kinds: Some(kinds) }) => {
                ensure!(!kinds.is_empty(), "`kinds` is empty, so the claim could not fail; leave it out");
                if let Some(kind) = kinds.iter().find(|kind| !PRIVACY_FAULTS.contains(&kind.as_str())) {
                    return Err(pressgauge_support::unknown_name("kind of fault", kind, PRIVACY_FAULTS));
                }
            }
            Measurement::Probe(probe) => ensure!(probe.kinds.is_none(), "`kinds` is for `privacy` alone; leave it out"),
        }
        Ok(())
    }
}
