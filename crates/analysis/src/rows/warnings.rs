//! The warnings of a row, which name what a proxy did besides compressing, and what limits a row.

use std::collections::HashSet;

use pressgauge_record::{CONTROL, Ending, Incident, Outcome, RetrievalMode, Role};
use pressgauge_stats::Verdict;
use pressgauge_support::{dollars, quantity, whole_percent};

use super::inputs::RowInputs;
use super::pairs::{Marks, Measure, PairKind};
use super::verdict;
use crate::WarningKind::*;
use crate::{Row, SCORING_METHOD, Sides, Warning, WarningKind};

/// Tokenizers differ on the same text by up to about a quarter, which scales a saving. They also
/// differ between the old layout and the new, which adds a little of the whole.
const SAVING_TOLERANCE: f64 = 0.25;
const INPUT_TOLERANCE: f64 = 0.05;
/// This allows for counters that include the framing of each message.
const TOKENS_TOLERATED_PER_CASE: f64 = 2.0;
const STABLE_PREFIX: f64 = 0.98;

type Check = fn(&RowInputs<'_>, &Row) -> Option<String>;

const CHECKS: [(WarningKind, Check); 41] = [
    (ClaimDiffers, claim_differs),
    (ClaimOmitsExchanges, claim_omits_exchanges),
    (ClaimMissing, |inputs, row| {
        let header = inputs
            .arm
            .claimed_saved_header
            .as_ref()
            .filter(|_| row.claimed_saved.is_none() && row.exercised > row.errors)?;
        Some(format!("No reply had a number in the header `{header}`, so its claim was not checked."))
    }),
    (AnswersFromCache, answers_from_cache),
    (NeverCallsUpstream, |inputs, _| {
        let count =
            of_cases(inputs, |kind| kind.proxy.outcome == Outcome::NeverReachedStub).filter(|_| !has_cache(inputs))?;
        Some(format!(
            "It answered {count} itself, and they never reached the stub. That is a failure, not a saving; check its upstream setting."
        ))
    }),
    (CallsMoreThanOnce, |inputs, row| {
        let count = of_cases(inputs, |kind| kind.proxy.behaviour.called_again_unasked)?;
        Some(format!(
            "It called the upstream more than once for {count}, with no retrieval asked for. Its net saving is {}.",
            whole_percent(row.figures.tokens()?.net_compression())
        ))
    }),
    (ChangesModel, |inputs, _| {
        let model = inputs.kinds().find_map(|kind| kind.proxy.behaviour.other_model.as_ref())?;
        let effect = match inputs.manifest.uses_provider() {
            true => "The answers, and what the provider billed, are that model's.",
            false => "That is not a saving, and its effect on answers was not measured.",
        };
        Some(format!("It changes the model to `{model}`. {effect}"))
    }),
    (ChangesTemperature, |inputs, _| {
        let count = of_cases(inputs, |kind| kind.proxy.behaviour.changed_temperature)
            .filter(|_| !inputs.manifest.uses_provider())?;
        Some(format!(
            "It changes the temperature of {count}. The model was still asked at 0, so the effect was not measured."
        ))
    }),
    (ChangesReply, |inputs, _| {
        let count = of_cases(inputs, |kind| kind.proxy.behaviour.changed_reply)?;
        Some(format!("It changed the model's reply in {count}. What the client received is what was scored."))
    }),
    (UnshownChanges, |inputs, _| {
        let (count, changes) =
            (of_cases(inputs, |kind| !kind.proxy.unshown_changes.is_empty())?, verdict::unshown_changes(inputs)?);
        Some(format!(
            "In {count} it changed what can affect an answer and the model is not shown, so it cannot pass: {changes}."
        ))
    }),
    (Inflates, |_, row| {
        let tokens = row.figures.tokens().filter(|tokens| tokens.after > tokens.before)?;
        Some(format!("It inflates the requests: {} tokens arrived for {} sent.", tokens.after, tokens.before))
    }),
    (AddsAttachments, |inputs, _| {
        let count = of_cases(inputs, |kind| kind.proxy.behaviour.added_attachment)?;
        Some(format!(
            "It added images or files to {count}. Those can be neither counted nor shown to the model, so no saving is credited."
        ))
    }),
    (Crashed, |inputs, _| {
        incidents(inputs, "crashed", |incident| if let Incident::Crash(cause) = incident { Some(cause) } else { None })
    }),
    (Hung, |inputs, _| {
        incidents(inputs, "hung", |incident| if let Incident::Hang(cause) = incident { Some(cause) } else { None })
    }),
    (RateLimited, |inputs, _| {
        incidents(inputs, "applied a rate limit", |incident| {
            if let Incident::RateLimit(cause) = incident { Some(cause) } else { None }
        })
    }),
    (Garbled, |inputs, _| {
        incidents(inputs, "gave an error or no readable reply", |incident| {
            if let Incident::Garbage(cause) = incident { Some(cause) } else { None }
        })
    }),
    (ProxyErrors, |inputs, _| {
        let is_error = |kind: &PairKind| kind.failed() && kind.proxy.outcome != Outcome::NeverReachedStub;
        let (first, group) = inputs.groups.iter().find(|(kind, _)| is_error(kind))?;
        Some(format!(
            "It failed {}, which save nothing and count as wrong. The first, {}, ended in {}",
            of_cases(inputs, is_error)?,
            group.first_case.1,
            first.proxy.outcome
        ))
    }),
    (MarkersWithoutTool, |inputs, _| {
        let count = of_cases(inputs, |kind| kind.proxy.behaviour.marker_without_tool)?;
        Some(format!("It left retrieval markers in {count} and offered the model no tool to redeem them."))
    }),
    (RewritesHistory, |_, row| {
        let conversation =
            row.overhead.conversation.filter(|conversation| conversation.prefix_stability < STABLE_PREFIX)?;
        let change =
            |baseline: f64, proxy: f64| format!("{:+.0}%", 100.0 * (proxy / baseline.max(f64::MIN_POSITIVE) - 1.0));
        Some(format!(
            "It rewrites history: only {} of each prompt is a prefix of the next. Over a conversation, tokens change by {} and the bill, with prompt caching, by {}.",
            whole_percent(conversation.prefix_stability),
            change(conversation.tokens.baseline as f64, conversation.tokens.proxy as f64),
            change(conversation.cost.baseline, conversation.cost.proxy),
        ))
    }),
    (LeavesControlAlone, |inputs, row| {
        (row.suite == CONTROL && inputs.arm.role == Role::UnderTest && row.verdict == Verdict::NotExercised)
            .then(|| "It left even a 100-item JSON tool result alone. Unless this level is meant to, it is misconfigured: check its settings and its log.".to_owned())
    }),
    (AdditionsChangedAccuracy, |inputs, _| {
        let only_added = inputs.accuracy(inputs.measure, |kind| kind.has_only_additions() && !kind.is_tested());
        let delta = only_added.map(|accuracy| accuracy.paired.delta).filter(|&delta| delta != 0.0)?;
        let measure = if inputs.measure == Measure::Agreement { "agreement" } else { "accuracy" };
        Some(format!(
            "Where it only added content, the additions alone changed the {measure} by {:+.0} points.",
            100.0 * delta
        ))
    }),
    (GainByJudge, |inputs, row| {
        let has_gained = row.figures.deciding_pairs().is_some_and(|pairs| pairs.paired.delta > 0.0);
        (has_gained && inputs.kinds().any(PairKind::is_gain_by_judge)).then(|| {
            "Do not trust its gain. A model that has lost a part of its prompt tends to say vague truths, which the judge accepts.".to_owned()
        })
    }),
    (ProxyCaveat, |inputs, _| inputs.arm.caveat.clone()),
    (ModelErrors, |inputs, _| {
        let first = inputs
            .kinds()
            .flat_map(|kind| [&kind.baseline, &kind.proxy])
            .find(|result| result.outcome.is_model_error())?;
        Some(format!(
            "The model failed on {}, which are not scored; the same --out asks again. The first was a {}",
            of_cases(inputs, PairKind::has_model_error)?,
            first.outcome
        ))
    }),
    (SuiteCaveat, |inputs, _| inputs.suite.caveat.clone()),
    (Scripted, |_, row| {
        row.live.as_ref().filter(|live| live.scripted)?;
        Some("These rows are scripted: no model was asked, so they give no verdict on accuracy.".to_owned())
    }),
    (SilentAgent, |inputs, _| {
        let count = of_cases(inputs, |kind| kind.baseline.ending.is_some() && kind.baseline.layer.is_none())?;
        Some(format!(
            "In {count} the agent sent no request. It must take its address from OPENAI_BASE_URL or ANTHROPIC_BASE_URL, or be given {{base_url}}. What it printed is in the run's logs folder."
        ))
    }),
    (NothingSolved, |_, row| {
        let live = row.live.as_ref().filter(|live| live.episodes > 0 && live.solved.baseline == 0)?;
        let hint = if live.scripted {
            " With --no-model, a task without a `script` gets only a placeholder for a reply."
        } else {
            ""
        };
        Some(format!(
            "Even without a proxy the agent solved no task, so no damage can show. What the agent and the check printed is in the run's logs folder.{hint}"
        ))
    }),
    (LimitsReached, limits_reached),
    (TooFewClusters, |inputs, row| {
        let could_pair = |kind: &PairKind| kind.own_measure() == inputs.measure && kind.has_baseline_answer;
        let flawless = inputs.paired(|kind| could_pair(kind).then_some(Marks { baseline: true, proxy: true }));
        let flawless = flawless.filter(|_| row.unasked == 0)?;
        if flawless.is_within(row.margin.unwrap_or(1.0)) {
            return None;
        }
        let reach = if row.verdict.is_safe() {
            "it passes only through its gains, since"
        } else {
            "this suite can show damage or a gain, but"
        };
        Some(format!(
            "With {} in {} {reach} even a tie on every pair would not be `{}`.",
            quantity(flawless.pairs, "pair"),
            quantity(flawless.clusters, "cluster"),
            if inputs.measure == Measure::Agreement { Verdict::Same } else { Verdict::Preserved }
        ))
    }),
    (Overflowed, |inputs, _| {
        let count = of_cases(inputs, PairKind::overflowed)?;
        Some(format!("The model's window is too small for {count}. They have token counts and no accuracy."))
    }),
    (NoAnswer, |inputs, row| {
        let Sides { baseline, proxy } = row.no_answer.filter(|counts| counts.baseline + counts.proxy > 0)?;
        let effect = match inputs.kinds().any(PairKind::is_gain_over_refusal) {
            true => "Only a right answer in place of a refusal counts towards a pass.",
            false => "They never count towards a pass.",
        };
        Some(format!(
            "Replies that were cut off, empty or refused before they gave an answer: {baseline} without the proxy and {proxy} with it. {effect}"
        ))
    }),
    (CannotTell, |_, row| {
        let Sides { baseline, proxy } = row.cannot_tell.filter(|counts| counts.baseline + counts.proxy > 0)?;
        Some(format!(
            "The grader cannot tell whether {} without the proxy and {proxy} with it are right, so those are in no pair. A key of a few words is graded more surely.",
            quantity(baseline, "answer")
        ))
    }),
    (JudgeUncalibrated, |inputs, _| {
        let judge = inputs.judge.filter(|_| inputs.trusted_judge().is_none())?;
        let why = judge.calibration.as_ref().map_or_else(String::clone, ToString::to_string);
        let instead = if judge.compares {
            "Replies agree only if their words do"
        } else {
            "Accuracy rests on the words that a reply shares with the references, and a guess from those earns no pass"
        };
        Some(format!("The judge is uncalibrated: {why}. {instead}."))
    }),
    (CostGrounds, |inputs, row| {
        let grounds = row.cost_grounds.as_ref()?;
        let stated = grounds.stated_cost.zip(row.cost).map(|(stated, cost)| {
            format!(
                "The baseline is {}, and the costs that the logs state come to {}.",
                dollars(cost.baseline),
                dollars(stated)
            )
        });
        let sentences = Vec::from_iter(stated.into_iter().chain(grounds.doubts(inputs.manifest.settings.prices)));
        (!sentences.is_empty()).then(|| sentences.join(" "))
    }),
    (BestCase, |_, row| {
        (row.retrieval == RetrievalMode::Needed)
            .then(|| "Retrieval `needed` fetches exactly when the answer is missing. That is a best case, and never earns `preserved`.".to_owned())
    }),
    (FetchesRefused, |inputs, _| {
        let count = Some(inputs.count(|kind| kind.proxy.was_refused_a_fetch)).filter(|&count| count > 0)?;
        Some(format!(
            "The model asked to fetch in {}, and had to answer without. In use that takes a further exchange, which --retrieval live counts.",
            quantity(count, "case")
        ))
    }),
    (StoppedUnsettled, |inputs, row| {
        let is_open = row.unasked > 0 && (inputs.sample.wants_more_answers || inputs.has_gap());
        (is_open && row.verdict != Verdict::NotExercised && !row.verdict.is_harm()).then(|| {
            let unasked = quantity(row.unasked, "case");
            match inputs.suite.rounds {
                0 => format!("This row cannot pass, with {unasked} not put to the model. A new run with --all-cases asks them."),
                _ => format!("The run stopped before this row was settled, with {unasked} not put to the model. The same --out goes on."),
            }
        })
    }),
    (Unfinished, |inputs, row| {
        let (done, planned) = (row.cases, inputs.suite.cases);
        (inputs.count(|_| true) < planned as u64).then(|| match inputs.manifest.shard {
            Some(shard) => {
                format!("This is shard {shard}, with {done} of {planned} cases. Only the merged run decides.")
            }
            None => format!("The run is unfinished: {done} of {planned} cases. The same --out resumes it."),
        })
    }),
    (Rescored, |inputs, _| {
        let changes = &inputs.manifest.rescored;
        (!changes.is_empty()).then(|| format!("After the answers were known, {}.", changes.join(", and ")))
    }),
    (EarlierMethod, |inputs, _| {
        (inputs.method < SCORING_METHOD && inputs.manifest.model.is_some()).then(|| {
            "An earlier version scored these answers, by rules that have changed since, so no row can pass. Publish the run folder again to score them anew.".to_owned()
        })
    }),
];

pub(super) fn of_row(inputs: &RowInputs<'_>, row: &Row) -> Vec<Warning> {
    CHECKS.iter().filter_map(|(kind, check)| Some(Warning { kind: *kind, message: check(inputs, row)? })).collect()
}

fn limits_reached(_: &RowInputs<'_>, row: &Row) -> Option<String> {
    let limits = [
        (Ending::StepLimit, "steps"),
        (Ending::TimeLimit, "time"),
        (Ending::SpendingLimit, "spending"),
        (Ending::WindowLimit, "the model's window"),
    ];
    let endings = &row.live.as_ref()?.endings;
    let describe = |(limit, name): (Ending, &str)| {
        let [baseline, proxy] =
            [&endings.baseline, &endings.proxy].map(|counts| counts.get(&limit).copied().unwrap_or(0));
        (baseline + proxy > 0)
            .then(|| format!("{baseline} without the proxy and {proxy} with it at the limit of {name}"))
    };
    let reached = Vec::from_iter(limits.into_iter().filter_map(describe));
    (!reached.is_empty()).then(|| format!("Episodes that were ended unsolved: {}.", reached.join("; ")))
}

fn claim_differs(inputs: &RowInputs<'_>, row: &Row) -> Option<String> {
    let claimed = row.claimed_saved?;
    let measured = inputs.tokens(|kind| kind.has_claim).saved();
    // On a request that arrived as it was sent, every tokenizer finds a saving of zero.
    let rewritten = inputs.tokens(|kind| kind.has_claim && kind.proxy.is_exercised());
    // Counters tend to leave out the tool that the proxy injects, so say how much that explains.
    let added: u64 = row.sources.iter().map(|source| source.after.saturating_sub(source.before)).sum();
    let tolerance = SAVING_TOLERANCE * rewritten.saved().abs() as f64
        + INPUT_TOLERANCE * rewritten.before as f64
        + TOKENS_TOLERATED_PER_CASE * inputs.count(|kind| kind.has_claim) as f64;
    ((claimed - measured).abs() as f64 > tolerance).then(|| {
        let additions = if added > 0 { format!(", after the {added} that it added") } else { String::new() };
        format!("It claims to have saved {claimed} tokens, and the wire shows {measured}{additions}. Tokenizers cannot explain that difference.")
    })
}

fn claim_omits_exchanges(_: &RowInputs<'_>, row: &Row) -> Option<String> {
    let (claimed, tokens) = (row.claimed_saved?, row.figures.tokens().filter(|tokens| tokens.net > tokens.after)?);
    let net = tokens.before.cast_signed() - tokens.net.cast_signed();
    // A counter that does count further exchanges is nearer to the net figure.
    ((claimed - net).abs() > (claimed - tokens.saved()).abs()).then(|| {
        format!("Its claim of {claimed} tokens saved leaves out further exchanges: {} tokens went upstream for {} sent, a net saving of {net}.", tokens.net, tokens.before)
    })
}

fn answers_from_cache(inputs: &RowInputs<'_>, _: &Row) -> Option<String> {
    let lost = of_cases(inputs, |kind| kind.proxy.outcome == Outcome::NeverReachedStub);
    let lost =
        lost.map(|count| format!(" Here {count} never reached the stub, and count as failures.")).unwrap_or_default();
    has_cache(inputs).then(|| format!("It answers repeated requests from its own cache. That is not compression, and saves nothing here; turn it off.{lost}"))
}

/// Whether a request that once reached the stub was later answered without it.
fn has_cache(inputs: &RowInputs<'_>) -> bool {
    let request = |case: usize| inputs.suite_totals.requests[case];
    let never_reached = |kind: &PairKind| kind.proxy.outcome == Outcome::NeverReachedStub;
    let answered_itself: HashSet<_> = inputs.cases(never_reached).map(request).collect();
    inputs.overhead.is_some_and(|overhead| overhead.repeat_was_cached)
        || inputs.kinds().any(|kind| kind.proxy.behaviour.skipped_lead_in && !never_reached(kind))
        || inputs.cases(|kind| kind.proxy.layer.is_some()).any(|case| answered_itself.contains(&request(case)))
}

fn incidents(inputs: &RowInputs<'_>, verb: &str, cause: fn(&Incident) -> Option<&String>) -> Option<String> {
    let first_cause = inputs.kinds().flat_map(|kind| &kind.proxy.incidents).find_map(cause)?;
    let in_each_case = |kind: &PairKind| kind.proxy.incidents.iter().filter_map(cause).count();
    let count: usize = inputs.groups.iter().map(|(kind, group)| in_each_case(kind) * group.cases.len()).sum();
    let times = if count == 1 { "once".to_owned() } else { format!("{count} times") };
    Some(format!(
        "It {verb} {times}; each such case was tried once more, and its output is in the run's logs folder. The first time, {first_cause}"
    ))
}

/// Counts cases in words, as in "3 of 60 cases", unless there are none.
fn of_cases(inputs: &RowInputs<'_>, is_counted: impl Fn(&PairKind) -> bool) -> Option<String> {
    let count = inputs.count(is_counted);
    let played = inputs.count(|kind| !(kind.proxy.is_live && kind.is_unasked()));
    (count > 0).then(|| format!("{count} of {}", quantity(played, "case")))
}
