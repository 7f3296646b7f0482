//! Names what a proxy did besides compressing, and what limits a row.

use std::collections::HashSet;

use pressgauge_input::quantity;
use pressgauge_stats::Verdict;
use pressgauge_suites::CONTROL;
use pressgauge_wire::Layer;

use super::pairs::{self, Match, Measure};
use super::rows::Basis;
use super::verdict;
use crate::WarningKind::*;
use crate::{Incident, METHOD, Outcome, RetrievalMode, Role, Row, Sides, Warning, WarningKind};

/// Tokenizers differ on the same text by up to about a quarter, which scales a saving. They also
/// differ between the old layout and the new, which adds a little of the whole.
const SAVING_TOLERANCE: f64 = 0.25;
const INPUT_TOLERANCE: f64 = 0.05;
/// For counters that include the framing of each message.
const TOKENS_TOLERATED_PER_CASE: f64 = 2.0;
const STABLE_PREFIX: f64 = 0.98;

type Check = fn(&Basis<'_>, &Row) -> Option<String>;

const CHECKS: [(WarningKind, Check); 33] = [
    (ClaimDiffers, claim_differs),
    (ClaimOmitsExchanges, claim_omits_exchanges),
    (ClaimMissing, |basis, row| {
        let header = basis
            .arm
            .claimed_saved_header
            .as_ref()
            .filter(|_| row.claimed_saved.is_none() && row.exercised > row.errors)?;
        Some(format!("No reply had a number in the header `{header}`, so its claim was not checked."))
    }),
    (AnswersFromCache, answers_from_cache),
    (NeverCallsUpstream, |basis, _| {
        let count =
            of_cases(basis, |found| found.proxy.outcome == Outcome::NeverReachedStub).filter(|_| !has_cache(basis))?;
        Some(format!(
            "It answered {count} itself, and they never reached the stub. That is a failure, not a saving; check its upstream setting."
        ))
    }),
    (CallsMoreThanOnce, |basis, row| {
        let count = of_cases(basis, |found| found.proxy.habits.called_again_unasked)?;
        Some(format!(
            "It called the upstream more than once for {count}, with no retrieval asked for. Its net saving is {}.",
            percent(row.figures.tokens()?.net_compression())
        ))
    }),
    (ChangesModel, |basis, _| {
        let model = basis.results().find_map(|result| result.habits.other_model.as_ref())?;
        Some(format!(
            "It changes the model to `{model}`. That is not a saving, and its effect on answers was not measured."
        ))
    }),
    (ChangesTemperature, |basis, _| {
        let count = of_cases(basis, |found| found.proxy.habits.changed_temperature)?;
        Some(format!(
            "It changes the temperature of {count}. The model was still asked at 0, so the effect was not measured."
        ))
    }),
    (ChangesReply, |basis, _| {
        let count = of_cases(basis, |found| found.proxy.habits.changed_reply)?;
        Some(format!("It changed the model's reply in {count}. What the client received is what was scored."))
    }),
    (UnshownChanges, |basis, _| {
        let (count, changes) =
            (of_cases(basis, |found| !found.proxy.unshown_changes.is_empty())?, verdict::unshown_changes(basis)?);
        Some(format!(
            "In {count} it changed what can affect an answer and the model is not shown, so it cannot pass: {changes}."
        ))
    }),
    (Inflates, |_, row| {
        let tokens = row.figures.tokens().filter(|tokens| tokens.after > tokens.before)?;
        Some(format!("It inflates the requests: {} tokens arrived for {} sent.", tokens.after, tokens.before))
    }),
    (AddsAttachments, |basis, _| {
        let count = of_cases(basis, |found| found.proxy.habits.added_attachment)?;
        Some(format!(
            "It added images or files to {count}. Those can be neither counted nor shown to the model, so no saving is credited."
        ))
    }),
    (Crashed, |basis, _| {
        incidents(basis, "crashed", |incident| if let Incident::Crash(cause) = incident { Some(cause) } else { None })
    }),
    (Hung, |basis, _| {
        incidents(basis, "hung", |incident| if let Incident::Hang(cause) = incident { Some(cause) } else { None })
    }),
    (RateLimited, |basis, _| {
        incidents(basis, "applied a rate limit", |incident| {
            if let Incident::RateLimit(cause) = incident { Some(cause) } else { None }
        })
    }),
    (Garbled, |basis, _| {
        incidents(basis, "gave an error or no readable reply", |incident| {
            if let Incident::Garbage(cause) = incident { Some(cause) } else { None }
        })
    }),
    (ProxyErrors, |basis, _| {
        let is_error = |found: &Match<'_>| found.failed() && found.proxy.outcome != Outcome::NeverReachedStub;
        let first = basis.matches.iter().find(|found| is_error(found))?.proxy;
        Some(format!(
            "It failed {}, which save nothing and count as wrong. The first, {}, ended in {}",
            of_cases(basis, is_error)?,
            first.case,
            first.outcome
        ))
    }),
    (MarkersWithoutTool, |basis, _| {
        let count = of_cases(basis, |found| found.proxy.habits.marker_without_tool)?;
        Some(format!("It left retrieval markers in {count} and offered the model no tool to redeem them."))
    }),
    (RewritesHistory, |_, row| {
        let conversation =
            row.overhead.conversation.filter(|conversation| conversation.prefix_stability < STABLE_PREFIX)?;
        let change =
            |baseline: f64, proxy: f64| format!("{:+.0}%", 100.0 * (proxy / baseline.max(f64::MIN_POSITIVE) - 1.0));
        Some(format!(
            "It rewrites history: only {} of each prompt is a prefix of the next. Over a conversation, tokens change by {} and the bill, with prompt caching, by {}.",
            percent(conversation.prefix_stability),
            change(conversation.tokens.baseline as f64, conversation.tokens.proxy as f64),
            change(conversation.cost.baseline, conversation.cost.proxy),
        ))
    }),
    (LeavesControlAlone, |basis, row| {
        (row.suite == CONTROL && basis.arm.role == Role::UnderTest && row.verdict == Verdict::NotExercised)
            .then(|| "It left even a 100-item JSON tool result alone. Unless this level is meant to, it is misconfigured: check its settings and its log.".to_owned())
    }),
    (AdditionsChangedAccuracy, |basis, _| {
        let only_added = || {
            basis.matches.iter().filter(|found| found.proxy.layer == Some(Layer::ContentAdded) && !found.is_tested())
        };
        let delta =
            pairs::accuracy(only_added()).map(|accuracy| accuracy.paired.delta).filter(|&delta| delta != 0.0)?;
        let measure = if basis.measure == Measure::Agreement { "agreement" } else { "accuracy" };
        Some(format!(
            "Where it only added content, the additions alone changed the {measure} by {:+.0} points.",
            100.0 * delta
        ))
    }),
    (ProxyCaveat, |basis, _| basis.arm.caveat.clone()),
    (ModelErrors, |basis, _| {
        let first = basis
            .matches
            .iter()
            .flat_map(|found| [found.baseline, found.proxy])
            .find(|result| matches!(result.outcome, Outcome::ModelError(_)))?;
        Some(format!(
            "The model failed on {}, which are not scored; the same --out asks again. The first was a {}",
            of_cases(basis, |found| found.has_model_error())?,
            first.outcome
        ))
    }),
    (SuiteCaveat, |basis, _| basis.suite.caveat.clone()),
    (TooFewClusters, |basis, row| {
        let clusters = basis
            .matches
            .iter()
            .filter(|found| found.is_measured() && found.baseline.answer.is_some())
            .map(|found| (&*found.baseline.cluster, (true, true)));
        let flawless = pairs::paired(clusters).filter(|flawless| !flawless.is_within(row.margin.unwrap_or(1.0)))?;
        Some(format!(
            "With {} in {} this suite can show damage or a gain, but even a tie on every pair would not be `{}`.",
            quantity(flawless.pairs, "pair"),
            quantity(flawless.clusters, "cluster"),
            if basis.measure == Measure::Agreement { Verdict::Same } else { Verdict::Preserved }
        ))
    }),
    (Overflowed, |basis, _| {
        let count = of_cases(basis, |found| found.baseline.outcome == Outcome::ContextOverflow)?;
        Some(format!("The model's window is too small for {count}. They have token counts and no accuracy."))
    }),
    (NoAnswer, |_, row| {
        let Sides { baseline, proxy } = row.no_answer.filter(|counts| counts.baseline + counts.proxy > 0)?;
        Some(format!(
            "Replies that were cut off, empty or refused before they gave an answer: {baseline} without the proxy and {proxy} with it. They never count towards a pass."
        ))
    }),
    (CannotTell, |_, row| {
        let Sides { baseline, proxy } = row.cannot_tell.filter(|counts| counts.baseline + counts.proxy > 0)?;
        Some(format!(
            "The grader cannot tell whether {} without the proxy and {proxy} with it are right, so those are in no pair. A key of a few words is graded more surely.",
            quantity(baseline, "answer")
        ))
    }),
    (JudgeUncalibrated, |basis, _| {
        let judge = basis.log.judge.as_ref().filter(|_| basis.log.trusted_judge(basis.measure).is_none())?;
        let why = judge.calibration.as_ref().map_or_else(String::clone, ToString::to_string);
        let basis = if judge.compares {
            "Replies agree only if their words do"
        } else {
            "Accuracy rests on the words that a reply shares with the references, and a guess from those earns no pass"
        };
        Some(format!("The judge is uncalibrated: {why}. {basis}."))
    }),
    (BestCase, |_, row| {
        (row.retrieval == RetrievalMode::Needed)
            .then(|| "Retrieval `needed` fetches exactly when the answer is missing. That is a best case, and never earns `preserved`.".to_owned())
    }),
    (Unfinished, |basis, row| {
        let (done, planned) = (row.cases, basis.suite.cases);
        (basis.matches.len() < planned).then(|| match basis.manifest.shard {
            Some(shard) => {
                format!("This is shard {shard}, with {done} of {planned} cases. Only the merged run decides.")
            }
            None => format!("The run is unfinished: {done} of {planned} cases. The same --out resumes it."),
        })
    }),
    (Rescored, |basis, _| {
        let changes = &basis.manifest.rescored;
        (!changes.is_empty()).then(|| format!("After the answers were known, {}.", changes.join(", and ")))
    }),
    (EarlierMethod, |basis, _| {
        (basis.method < METHOD && basis.manifest.model.is_some()).then(|| {
            "An earlier version scored these answers, by rules that have changed since, so no row can pass. Publish the run folder again to score them anew.".to_owned()
        })
    }),
];

pub(super) fn warnings(basis: &Basis<'_>, row: &Row) -> Vec<Warning> {
    CHECKS.iter().filter_map(|(kind, check)| Some(Warning { kind: *kind, message: check(basis, row)? })).collect()
}

fn claim_differs(basis: &Basis<'_>, row: &Row) -> Option<String> {
    let claimed = row.claimed_saved?;
    let claiming = || basis.matches.iter().filter(|found| found.proxy.claimed_saved.is_some());
    let measured = pairs::tokens(claiming()).saved();
    // On a request that arrived as it was sent, every tokenizer finds a saving of zero.
    let rewritten = pairs::tokens(claiming().filter(|found| found.proxy.is_exercised()));
    // Counters tend to leave out the tool that the proxy injects, so say how much that explains.
    let added: u64 = row.sources.iter().map(|source| source.after.saturating_sub(source.before)).sum();
    let tolerance = SAVING_TOLERANCE * rewritten.saved().abs() as f64
        + INPUT_TOLERANCE * rewritten.before as f64
        + TOKENS_TOLERATED_PER_CASE * claiming().count() as f64;
    ((claimed - measured).abs() as f64 > tolerance).then(|| {
        let additions = if added > 0 { format!(", after the {added} that it added") } else { String::new() };
        format!("It claims to have saved {claimed} tokens, and the wire shows {measured}{additions}. Tokenizers cannot explain that difference.")
    })
}

fn claim_omits_exchanges(_: &Basis<'_>, row: &Row) -> Option<String> {
    let (claimed, tokens) = (row.claimed_saved?, row.figures.tokens().filter(|tokens| tokens.net > tokens.after)?);
    let net = tokens.before.cast_signed() - tokens.net.cast_signed();
    // A counter that does count further exchanges is nearer to the net figure.
    ((claimed - net).abs() > (claimed - tokens.saved()).abs()).then(|| {
        format!("Its claim of {claimed} tokens saved leaves out further exchanges: {} tokens went upstream for {} sent, a net saving of {net}.", tokens.net, tokens.before)
    })
}

fn answers_from_cache(basis: &Basis<'_>, _: &Row) -> Option<String> {
    let lost = of_cases(basis, |found| found.proxy.outcome == Outcome::NeverReachedStub);
    let lost =
        lost.map(|count| format!(" Here {count} never reached the stub, and count as failures.")).unwrap_or_default();
    has_cache(basis).then(|| format!("It answers repeated requests from its own cache. That is not compression, and saves nothing here; turn it off.{lost}"))
}

/// Whether a request that once reached the stub was later answered without it.
fn has_cache(basis: &Basis<'_>) -> bool {
    let request = |found: &Match<'_>| basis.log.cases[found.position].request;
    let reached: HashSet<_> = basis.matches.iter().filter(|found| found.proxy.layer.is_some()).map(request).collect();
    basis.benched.is_some_and(|benched| benched.repeat_was_cached)
        || basis.matches.iter().any(|found| match found.proxy.outcome {
            Outcome::NeverReachedStub => reached.contains(&request(found)),
            _ => found.proxy.habits.skipped_lead_in,
        })
}

fn incidents(basis: &Basis<'_>, verb: &str, cause: fn(&Incident) -> Option<&String>) -> Option<String> {
    let causes: Vec<&String> = basis.results().flat_map(|result| &result.incidents).filter_map(cause).collect();
    let times = if causes.len() == 1 { "once".to_owned() } else { format!("{} times", causes.len()) };
    Some(format!(
        "It {verb} {times}; each such case was tried once more, and its output is in the run's logs folder. The first time, {}",
        causes.first()?
    ))
}

/// "3 of 60 cases", unless there are none.
fn of_cases(basis: &Basis<'_>, is_counted: impl Fn(&Match<'_>) -> bool) -> Option<String> {
    let count = basis.count(|found| is_counted(found));
    (count > 0).then(|| format!("{count} of {}", quantity(basis.matches.len(), "case")))
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}
