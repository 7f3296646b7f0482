//! Token counts of requests, and where a saving comes from.

use std::collections::BTreeMap;

use anyhow::Result;
use pressgauge_wire::{Block, Part, Reply, Request, Tokenizer, minify};

use crate::{ExchangeRecord, RunReader, Settings, Source};

/// A request that reached the stub and could be read.
pub(super) struct Arrival {
    pub(super) body: Vec<u8>,
    pub(super) request: Request,
    pub(super) tokens: u64,
    pub(super) reply: Option<Reply>,
    /// Whether it hands back what the model asked for in the exchange before.
    pub(super) answers_a_call: bool,
}

pub(super) fn arrivals<'a>(
    run: &RunReader,
    exchanges: impl IntoIterator<Item = &'a ExchangeRecord>,
) -> Result<Vec<Arrival>> {
    let mut arrivals: Vec<Arrival> = Vec::new();
    for record in exchanges {
        let body = run.body(record.body)?;
        if let Ok(request) = record.dialect.read_request(&body) {
            let answers_a_call =
                arrivals.last().and_then(|last| last.reply.as_ref()).is_some_and(|reply| !reply.calls.is_empty())
                    && arrivals.last().is_some_and(|last| last.body != body);
            let reply = record.dialect.read_reply(&run.body(record.reply)?).ok();
            let tokens = run.manifest().settings.tokenizer.count_request(&request);
            arrivals.push(Arrival { body, request, tokens, reply, answers_a_call });
        }
    }
    Ok(arrivals)
}

/// Of several calls with no retrieval between them the largest counts, so that a small one cannot
/// pass for a saving.
pub(super) fn main_call(arrivals: &[Arrival]) -> Option<&Arrival> {
    arrivals.iter().filter(|arrival| !arrival.answers_a_call).max_by_key(|arrival| arrival.tokens)
}

/// What a provider would charge for these prompts in a row, each cached for the next.
pub(super) fn input_cost<'a>(
    settings: &Settings,
    mut previous: Option<&'a Request>,
    requests: impl IntoIterator<Item = &'a Request>,
) -> f64 {
    let cost = |request: &'a Request| {
        let shared =
            previous.replace(request).map_or(0, |previous| settings.tokenizer.count_shared_prefix(previous, request));
        settings.prices.input_cost(settings.tokenizer.count_request(request), shared)
    };
    requests.into_iter().map(cost).sum()
}

/// The request's tokens with its JSON tool results minified; `None` if it has none.
pub(super) fn minified_tokens(tokenizer: Tokenizer, request: &Request) -> Option<u64> {
    let blocks = request.joined();
    let minified: Vec<Option<String>> =
        blocks.iter().map(|block| matches!(block.part, Part::Result { .. }).then(|| minify(&block.text))?).collect();
    let count = |(block, minified): (&Block, &Option<String>)| {
        minified.as_ref().map_or_else(|| tokenizer.count_block(block), |text| tokenizer.count(text))
    };
    minified.iter().any(Option::is_some).then(|| blocks.iter().zip(&minified).map(count).sum())
}

/// The part of the saving that taking the whitespace out of the changed blocks would have made by itself.
pub(super) fn whitespace_saved(tokenizer: Tokenizer, sent: &Request, arrived: &Request) -> i64 {
    let squeezed = |text: &str| minify(text).unwrap_or_else(|| text.split_whitespace().collect::<Vec<_>>().join(" "));
    let indentation = |text: &str| {
        text.lines().map(|line| line.len() - line.trim_start().len()).sum::<usize>() as f64 / text.len().max(1) as f64
    };
    let mut later = arrived.joined_blocks().into_iter();
    let mut saved = 0;
    for old in sent.joined_blocks().iter().filter(|block| !matches!(block.part, Part::Definition { .. })) {
        let Some(new) = later.find(|new| new.part == old.part) else { break };
        // A cut that keeps the layout, such as a truncation, saves no whitespace as such.
        let keeps_layout = indentation(&new.text) > indentation(&old.text) / 2.0;
        if new.text != old.text && !keeps_layout {
            let (before, after) = (tokenizer.count(&old.text), tokenizer.count(&new.text));
            saved += before.saturating_sub(after.max(tokenizer.count(&squeezed(&old.text)))).cast_signed();
        }
    }
    saved
}

pub(super) fn sources(tokenizer: Tokenizer, sent: &Request, arrived: &Request) -> Vec<Source> {
    let source = |block: &Block, before: u64, after: u64| Source {
        role: block.part.role().into(),
        tool: block.part.tool().map(str::to_owned),
        before,
        after,
    };
    let before = sent.joined_blocks().into_iter().map(|block| source(&block, tokenizer.count_block(&block), 0));
    let after = arrived.joined_blocks().into_iter().map(|block| source(&block, 0, tokenizer.count_block(&block)));
    merge(before.chain(after))
}

/// Sums by role and tool, and keeps those whose count changed.
pub(super) fn merge(sources: impl IntoIterator<Item = Source>) -> Vec<Source> {
    let mut sums: BTreeMap<_, (u64, u64)> = BTreeMap::new();
    for source in sources {
        let sum = sums.entry((source.role, source.tool)).or_default();
        *sum = (sum.0 + source.before, sum.1 + source.after);
    }
    let changed = sums.into_iter().filter(|(_, (before, after))| before != after);
    let mut merged: Vec<_> =
        changed.map(|((role, tool), (before, after))| Source { role, tool, before, after }).collect();
    merged.shrink_to_fit();
    merged
}
