//! Which tokens of a request count, and where a saving comes from. `Tokenizer` does the counting itself.

use std::borrow::Cow;
use std::collections::BTreeMap;

use pressgauge_protocol::{Block, Part, Request, Tokenizer, minify};
use serde::{Deserialize, Serialize};

/// The input tokens of one or more steps. A step that failed, or never reached the stub, is credited with no saving.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    /// The tokens that the client sent.
    pub before: u64,
    /// The tokens of the first exchange or, if the proxy made several with no fetch between them, of the largest.
    pub after: u64,
    /// The tokens of all exchanges.
    pub net: u64,
    /// What `before` would be with the JSON tool results minified, if there are any.
    pub minified: Option<u64>,
    /// The part of the saving that is whitespace.
    pub whitespace_saved: i64,
    /// On a live task the agent sends other requests without the proxy. These are the tokens of all those exchanges.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub of_baseline: Option<u64>,
}

/// The tokens of one role, and of one tool where the role has tools.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TokensBySource {
    pub role: Cow<'static, str>,
    pub tool: Option<String>,
    pub before: u64,
    pub after: u64,
}

/// Sums tokens by role and tool.
#[derive(Default)]
pub(crate) struct SourceTotals(BTreeMap<(Cow<'static, str>, Option<String>), [u64; 2]>);

impl Tokens {
    pub fn compression(&self) -> f64 {
        share_removed(self.before, self.after)
    }

    pub fn net_compression(&self) -> f64 {
        share_removed(self.without_proxy(), self.net)
    }

    /// The tokens that a net saving is taken from.
    pub fn without_proxy(&self) -> u64 {
        self.of_baseline.unwrap_or(self.before)
    }

    pub fn compression_of_minified(&self) -> Option<f64> {
        self.minified.map(|minified| share_removed(minified, self.after))
    }

    pub fn saved(&self) -> i64 {
        self.before.cast_signed() - self.after.cast_signed()
    }
}

fn share_removed(before: u64, after: u64) -> f64 {
    if before == 0 { 0.0 } else { 1.0 - after as f64 / before as f64 }
}

impl std::iter::Sum for Tokens {
    fn sum<I: Iterator<Item = Tokens>>(all: I) -> Tokens {
        all.fold(Tokens::default(), |sum, next| Tokens {
            before: sum.before + next.before,
            after: sum.after + next.after,
            net: sum.net + next.net,
            minified: sum
                .minified
                .or(next.minified)
                .map(|_| sum.minified.unwrap_or(sum.before) + next.minified.unwrap_or(next.before)),
            whitespace_saved: sum.whitespace_saved + next.whitespace_saved,
            of_baseline: sum.of_baseline.into_iter().chain(next.of_baseline).reduce(u64::saturating_add),
        })
    }
}

impl SourceTotals {
    pub(crate) fn of(sources: impl IntoIterator<Item = TokensBySource>) -> SourceTotals {
        let mut totals = SourceTotals::default();
        sources.into_iter().for_each(|source| totals.add(source));
        totals
    }

    pub(crate) fn add(&mut self, source: TokensBySource) {
        let [before, after] = self.0.entry((source.role, source.tool)).or_default();
        *before += source.before;
        *after += source.after;
    }

    /// Lists the sources whose count the proxy changed.
    pub(crate) fn changed(&self) -> Vec<TokensBySource> {
        let changed = self.0.iter().filter(|(_, [before, after])| before != after);
        changed
            .map(|((role, tool), &[before, after])| TokensBySource {
                role: role.clone(),
                tool: tool.clone(),
                before,
                after,
            })
            .collect()
    }
}

/// Counts a request with its JSON tool results minified, if it has any.
pub(crate) fn minified_tokens(tokenizer: Tokenizer, request: &Request) -> Option<u64> {
    let blocks = request.joined();
    let minified: Vec<Option<String>> =
        blocks.iter().map(|block| matches!(block.part, Part::Result { .. }).then(|| minify(&block.text))?).collect();
    let count = |(block, minified): (&Block, &Option<String>)| {
        minified.as_ref().map_or_else(|| tokenizer.count_block(block), |text| tokenizer.count(text))
    };
    minified.iter().any(Option::is_some).then(|| blocks.iter().zip(&minified).map(count).sum())
}

/// Counts the part of the saving that taking the whitespace out of the changed blocks would have made by itself.
pub(crate) fn whitespace_saved(tokenizer: Tokenizer, sent: &Request, arrived: &Request) -> i64 {
    let squeezed = |text: &str| minify(text).unwrap_or_else(|| text.split_whitespace().collect::<Vec<_>>().join(" "));
    let indentation = |text: &str| {
        text.lines().map(|line| line.len() - line.trim_start().len()).sum::<usize>() as f64 / text.len().max(1) as f64
    };
    let arrived = arrived.joined();
    let mut later = arrived.iter();
    let mut saved = 0;
    for old in sent.joined().iter().filter(|block| !matches!(block.part, Part::Definition { .. })) {
        let Some(new) = later.find(|new| new.part == old.part) else { break };
        // A cut that keeps the layout, such as a truncation, saves no whitespace as such.
        let keeps_layout = || indentation(&new.text) > indentation(&old.text) / 2.0;
        if new.text != old.text && !keeps_layout() {
            let (before, after) = (tokenizer.count(&old.text), tokenizer.count(&new.text));
            saved += before.saturating_sub(after.max(tokenizer.count(&squeezed(&old.text)))).cast_signed();
        }
    }
    saved
}

/// Lists the tokens of each block that was sent, and then of each block that arrived.
pub(crate) fn by_source(tokenizer: Tokenizer, sent: &Request, arrived: &Request) -> Vec<TokensBySource> {
    let source = |block: &Block, before: u64, after: u64| TokensBySource {
        role: block.part.role().into(),
        tool: block.part.tool().map(str::to_owned),
        before,
        after,
    };
    let (sent, arrived) = (sent.joined(), arrived.joined());
    let before = sent.iter().map(|block| source(block, tokenizer.count_block(block), 0));
    before.chain(arrived.iter().map(|block| source(block, 0, tokenizer.count_block(block)))).collect()
}
