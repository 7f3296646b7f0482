//! Whether to turn each proxy on, in words.

use pressgauge_analysis::{Advice, Analysis, FailingLevel, LevelSaving, Need, Recommendation, TokensBySource};
use pressgauge_stats::Verdict;
use pressgauge_support::quantity;

use crate::part::Part;
use crate::wording::{cost_of_solved_task, list};
use pressgauge_support::{percent, whole_percent, with_commas};

const SOURCES_NAMED: usize = 4;

pub(crate) fn recommendations(analysis: &Analysis) -> Vec<Part<'static>> {
    let parts = |advised: &Recommendation| {
        [Part::Paragraph(advice(advised)), Part::List(advised.levels.iter().map(saving).collect())]
    };
    let heading = (!analysis.recommendations.is_empty()).then(|| Part::Heading("Recommendation".to_owned()));
    heading.into_iter().chain(analysis.recommendations.iter().flat_map(parts)).collect()
}

fn advice(advised: &Recommendation) -> String {
    let Recommendation { proxy, level, levels, .. } = advised;
    let stop = advised.stop.as_ref().map(|stop| format!(" {}", stopped(stop, levels))).unwrap_or_default();
    let is_live = levels.iter().any(|level| level.cost_per_solved.is_some());
    match (advised.advice, level) {
        (Advice::TurnOn, Some(level)) if is_live => format!(
            "{proxy}: turn it on, at the level {level}. Tested from the mildest up, that is the strongest to keep the share solved and lower the cost of a solved task.{stop}"
        ),
        (Advice::TurnOn, Some(level)) => format!(
            "{proxy}: turn it on, at the level {level}. Tested from the mildest up, that is the strongest to keep the answers.{stop}"
        ),
        (Advice::Harmful, _) => format!("{proxy}: leave it off.{stop}"),
        (Advice::NoSaving, _) if levels.iter().all(|level| level.exercised == 0) => {
            format!("{proxy}: leave it off. It compressed none of these requests.")
        }
        (Advice::NoSaving, _) if is_live => {
            format!("{proxy}: leave it off. No level lowers the cost of a solved task.")
        }
        (Advice::Unknown, _) if is_live => format!(
            "{proxy}: do not turn it on yet. It has not been shown both to keep the share solved and to lower the cost of a solved task.{stop}"
        ),
        (Advice::NoSaving, _) => {
            format!("{proxy}: leave it off. On these requests no level lowers both the tokens and the bill.")
        }
        _ => {
            format!("{proxy}: do not turn it on yet. It saves tokens, but its answers have not passed the test.{stop}")
        }
    }
}

fn stopped(stop: &FailingLevel, levels: &[LevelSaving]) -> String {
    let FailingLevel { level, suite, verdict, reason, .. } = stop;
    let is_last = levels.last().is_some_and(|last| last.level == *level);
    let stronger = if is_last { "" } else { " Stronger levels do not count until it passes." };
    let needs: Vec<String> = stop.needs.iter().map(need).collect();
    let needs = if needs.is_empty() { String::new() } else { format!(" To know, {}.", needs.join("; ")) };
    let verb = if *verdict == Verdict::Differs { "" } else { "is " };
    format!("The level {level} {verb}{verdict} on {suite}: {reason}.{stronger}{needs}")
}

fn need(need: &Need) -> String {
    match *need {
        Need::Model => "run it again without --no-model".to_owned(),
        // The model's own tokenizer may count more, and the answer needs room too.
        Need::Window { tokens } => format!(
            "name a --model that holds {} tokens, with --window {}",
            with_commas(tokens),
            (tokens + tokens / 2).next_power_of_two()
        ),
        Need::Clusters { has, needs } => format!(
            "give it at least {needs} different conversations or payloads that it compresses, where this run has {has}"
        ),
        Need::StrongerModel => "name a stronger --model".to_owned(),
    }
}

fn saving(saving: &LevelSaving) -> String {
    let LevelSaving { level, requests, tokens_before, tokens_net, cost, .. } = saving;
    let unit = if saving.cost_per_solved.is_some() { "episode" } else { "request" };
    let failures =
        if saving.errors > 0 { format!(" {} failed.", quantity(saving.errors, unit)) } else { String::new() };
    let all = quantity(requests, unit);
    if saving.share_changed == 0.0 && tokens_net == tokens_before {
        return format!("{level}: changes the prompt in none of {all}.{failures}");
    }
    let saved = i128::from(*tokens_before) - i128::from(*tokens_net);
    let share = percent(saved.abs() as f64 / (*tokens_before).max(1) as f64);
    let tokens = match saved {
        0.. => format!("saves {} of {} tokens net ({share})", with_commas(saved), with_commas(*tokens_before)),
        _ => format!("adds {} to {} tokens ({share})", with_commas(-saved), with_commas(*tokens_before)),
    };
    let [before, after] = [cost.baseline, cost.proxy].map(|cost| 1000.0 * cost / *requests as f64);
    let cost = match saving.cost_per_solved {
        Some(cost) => format!("With prompt caching, {}.", cost_of_solved_task(cost)),
        None => format!("A thousand such requests cost ${after:.2} in place of ${before:.2}, with prompt caching."),
    };
    let lost = if saving.answers_lost > 0 {
        format!(
            " In {} the answer, or a record that it is computed from, no longer reaches the model.",
            quantity(saving.answers_lost, "request")
        )
    } else {
        String::new()
    };
    format!(
        "{level}: changes {} of {all} and {tokens}. {cost}{}{}{lost}{failures}",
        whole_percent(saving.share_changed),
        sources("The saving comes from", &saving.sources, |source| source.before.saturating_sub(source.after)),
        sources("It adds to", &saving.sources, |source| source.after.saturating_sub(source.before)),
    )
}

fn sources(opening: &str, sources: &[TokensBySource], tokens: fn(&TokensBySource) -> u64) -> String {
    let mut largest: Vec<&TokensBySource> = sources.iter().filter(|source| tokens(source) > 0).collect();
    largest.sort_by_key(|source| std::cmp::Reverse(tokens(source)));
    let name = |source: &&TokensBySource| match &source.tool {
        Some(tool) => {
            format!("{}s of {tool} ({})", source.role.trim_start_matches("tool "), with_commas(tokens(source)))
        }
        None => format!("{} text ({})", source.role, with_commas(tokens(source))),
    };
    let mut named: Vec<String> = largest.iter().take(SOURCES_NAMED).map(name).collect();
    named.extend((largest.len() > SOURCES_NAMED).then(|| format!("{} more", largest.len() - SOURCES_NAMED)));
    if named.is_empty() { String::new() } else { format!(" {opening} {}.", list(&named)) }
}
