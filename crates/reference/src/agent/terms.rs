//! What a request allows the proxy to do, and what its provider charges for a change.

use std::sync::LazyLock;
use std::time::Duration;

use pressgauge_compress::agent::{Idea, Ideas};
use pressgauge_pricing::{CacheRule, Tariff};
use pressgauge_protocol::{CacheLifetime, Part, Request, RequestOutline, ToolSupport};
use pressgauge_support::pattern;
use regex::Regex;

use crate::context::ClientContext;
use crate::retrieval::TOOL_NAME;

/// Beside definitions of this size, one more tool costs too little to risk the cache for by adding it later.
const LARGE_DEFINITIONS_BYTES: usize = 12_000;
const BYTES_PER_TOKEN: usize = 4;

/// A tool with such a parameter edits or reads by line number.
static TAKES_LINE_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?i)"(?:(?:start|end|insert|from|to|first|last)_?line|line_?(?:number|no|start))":\{"#)
});

pub(super) struct Terms {
    pub(super) ideas: Ideas,
    pub(super) fetching: Fetching,
    pub(super) has_tool_from_start: bool,
    pub(super) has_tool_for_line_numbers: bool,
    /// Whether anything may change that the model has read before.
    pub(super) may_change_history: bool,
    pub(super) may_change_calls: bool,
    /// Whether a later request brings this one's blocks again.
    pub(super) is_repeated_later: bool,
    /// The estimated tokens of the tools and the system prompt.
    pub(super) opening_tokens: usize,
    pub(super) cache: CachePrices,
}

/// Whether the model could fetch what is left out of this request.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Fetching {
    /// It can, if it is given the tool.
    Possible,
    /// The request forces a tool or a format, or the provider holds its history.
    NotNow,
    /// The request has no room for our tool.
    Never,
    /// The agent has no tools at all. It writes commands, and can run them again.
    WithoutTools,
    /// The user has asked for no retrieval, and accepts the loss.
    Waived,
}

/// The prices of a token of the history. Only their ratio matters.
pub(super) struct CachePrices {
    pub(super) read: f64,
    pub(super) write: f64,
    /// It is given if the provider caches only up to a mark, and the request has one.
    pub(super) lifetime_of_marks: Option<Duration>,
}

impl Terms {
    pub(super) fn of(
        context: &ClientContext,
        request: &Request,
        outline: &RequestOutline<'_>,
        has_thinking: bool,
    ) -> Terms {
        let settings = &context.reference.settings;
        // A tool that is loaded later in the conversation must not change how the earlier turns are written.
        let opening =
            || request.blocks.iter().take_while(|block| matches!(block.part, Part::Definition { .. } | Part::System));
        let definitions = || opening().filter(|block| block.part != Part::System);
        let has_tools = outline.may_have_tools(&request.blocks);
        let fetching = match outline.tool_support() {
            _ if !settings.offers_retrieval => Fetching::Waived,
            _ if !has_tools => Fetching::WithoutTools,
            _ if request.offers_tool(TOOL_NAME) => Fetching::Never,
            ToolSupport::Unsupported => Fetching::Never,
            ToolSupport::ListedOnly => Fetching::NotNow,
            ToolSupport::Callable => Fetching::Possible,
        };
        let last_mark = request.blocks.iter().filter_map(|block| block.cache_mark).next_back();
        let definition_bytes: usize = definitions().map(|block| block.text.len()).sum();
        let system_bytes: usize =
            request.blocks.iter().filter(|block| block.part == Part::System).map(|block| block.text.len()).sum();
        // A client that asks for caching expects a long conversation.
        let expects_long_use = last_mark.is_some() || definition_bytes >= LARGE_DEFINITIONS_BYTES;
        let is_repeated_later = !outline.has_history_at_provider();
        Terms {
            // A text that the provider may drop by itself is none to refer to.
            ideas: if outline.may_drop_history() { settings.ideas.and_without(Idea::Repeats) } else { settings.ideas },
            fetching,
            has_tool_from_start: expects_long_use && matches!(fetching, Fetching::Possible | Fetching::NotNow),
            has_tool_for_line_numbers: definitions().any(|block| TAKES_LINE_NUMBER.is_match(&block.text)),
            may_change_history: is_repeated_later && !outline.may_bind_history(has_thinking),
            may_change_calls: !outline.may_have_signed_calls(),
            is_repeated_later,
            opening_tokens: (definition_bytes + system_bytes) / BYTES_PER_TOKEN,
            cache: CachePrices::of(&settings.prices.tariff_of(Some(&request.settings.model)).1, last_mark),
        }
    }
}

impl CachePrices {
    /// `mark` is the last mark of the request, which is the one that covers the history.
    fn of(tariff: &Tariff, mark: Option<CacheLifetime>) -> CachePrices {
        let prices = tariff.input_prices();
        let marked = |write: f64, minutes: u64| CachePrices {
            read: prices.cache_read,
            write,
            lifetime_of_marks: Some(Duration::from_mins(minutes)),
        };
        match (tariff.cache, mark) {
            (Some(CacheRule::Marks) | None, Some(CacheLifetime::FiveMinutes)) => marked(prices.cache_write, 5),
            (Some(CacheRule::Marks) | None, Some(CacheLifetime::OneHour)) => marked(prices.cache_write_1h, 60),
            // A gateway may add the marks that a request lacks, so a cache is assumed in any case.
            _ => CachePrices {
                read: prices.cache_read,
                write: tariff.cache_write.unwrap_or(tariff.input),
                lifetime_of_marks: None,
            },
        }
    }
}
