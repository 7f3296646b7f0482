//! Picks the calls to a model from the spans of a file, and hands them on in the order of time.
//!
//! Exporters write a span when it ends, so nothing can be decided before the last one. Meanwhile the texts wait on the disk.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;
use pressgauge_pricing::RecordedCall;
use pressgauge_protocol::{
    BilledUsage, Block, CacheLifetime, Dialect, Digest, Part, Reply, Request, Settings, ToolCall,
};
use pressgauge_record::BodyStore;

use crate::formats::traced_messages::{TracedContent, text_of};
use crate::{Call, Conversation, LogFile, Notes, Prompt};

/// A damaged trace may make a span its own ancestor.
const MAX_ANCESTORS: usize = 1000;
/// This is enough for a thought and a call, as in the requests that are rebuilt from a transcript.
const MAX_TOKENS: u64 = 256;

pub(crate) struct Span {
    pub(crate) trace: String,
    pub(crate) id: String,
    pub(crate) parent: String,
    pub(crate) kind: SpanKind,
    pub(crate) has_failed: bool,
    pub(crate) project: Option<String>,
    /// The time at which the span ended, in milliseconds since 1970.
    pub(crate) end: Option<i64>,
    pub(crate) response_id: Option<String>,
    /// The name and the id of the call that a tool's span has run.
    pub(crate) tool: ToolCall,
    pub(crate) recorded: RecordedCall,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SpanKind {
    ModelCall,
    Tool,
    Embedding,
    /// An agent, a chain or a step, whose usage is the sum over the calls in it.
    Agent,
    Other,
}

impl SpanKind {
    pub(crate) fn named(name: &str) -> Option<SpanKind> {
        Some(match name.to_lowercase().as_str() {
            name if name.contains("embed") || name.contains("rerank") => SpanKind::Embedding,
            "llm" | "chat" | "completion" | "text_completion" | "generate_content" | "generation" => {
                SpanKind::ModelCall
            }
            name if name.ends_with(".dogenerate") || name.ends_with(".dostream") => SpanKind::ModelCall,
            "tool" | "execute_tool" | "ai.toolcall" => SpanKind::Tool,
            "agent" | "invoke_agent" | "create_agent" | "invoke_workflow" | "chain" | "workflow" | "task" => {
                SpanKind::Agent
            }
            "ai.generatetext" | "ai.streamtext" | "ai.generateobject" | "ai.streamobject" => SpanKind::Agent,
            _ => return None,
        })
    }
}

pub(crate) struct Spans {
    /// Each span stands under the ids of its trace and of itself.
    spans: IndexMap<(String, String), (Span, Option<StoredContent>)>,
    store: BodyStore,
}

#[derive(Clone, Copy)]
struct StoredContent {
    digest: Digest,
    bytes: usize,
    has_input: bool,
}

/// A call that was made inside another span.
#[derive(Clone, Copy)]
struct InnerCall {
    at: usize,
    /// Whether a tool made it, so that it cannot be the outer call itself.
    is_by_tool: bool,
}

impl Spans {
    pub(crate) fn new(scratch_folder: &Path) -> Result<Spans> {
        Ok(Spans { spans: IndexMap::new(), store: BodyStore::temporary(scratch_folder)? })
    }

    /// Of a span that the file lists twice, the fuller copy is kept.
    pub(crate) fn add(&mut self, mut span: Span, content: &TracedContent) -> Result<()> {
        if span.recorded.model.as_ref().is_some_and(|model| model.contains("embed")) {
            span.kind = SpanKind::Embedding;
        }
        span.recorded.usage.iter_mut().for_each(|usage| usage.is_sum = span.kind == SpanKind::Agent);
        let mut stored = None;
        if matches!(span.kind, SpanKind::ModelCall | SpanKind::Tool) {
            let json = serde_json::to_vec(content)?;
            let has_input = !content.input.is_null();
            stored = Some(StoredContent { digest: self.store.store(&json)?, bytes: json.len(), has_input });
        }
        let id = if span.id.is_empty() { format!("unnamed span {}", self.spans.len()) } else { span.id.clone() };
        let (key, entry) = ((span.trace.clone(), id), (span, stored));
        let fullness = |(span, stored): &(Span, Option<StoredContent>)| {
            (span.recorded.usage.is_some(), stored.map(|stored| stored.bytes))
        };
        if self.spans.get(&key).is_none_or(|earlier| fullness(earlier) <= fullness(&entry)) {
            self.spans.insert(key, entry);
        }
        Ok(())
    }

    pub(crate) fn emit_calls(mut self, log: &mut LogFile<'_>) -> Result<()> {
        let of_kind = |kind| Vec::from_iter((0..self.spans.len()).filter(|&at| self.span(at).kind == kind));
        log.notes.leave_out("calls to embedding and reranking models", of_kind(SpanKind::Embedding).len());
        let tools = of_kind(SpanKind::Tool);
        let mut calls = self.real_calls(log.notes)?;
        if calls.is_empty() {
            log.notes.leave_out("spans that are no call to a model", self.spans.len());
        }
        calls.sort_by_key(|&at| (self.span(at).recorded.time, at));
        let family = |at: usize| (&self.span(at).trace, &self.span(at).parent);
        let tools =
            tools.into_iter().sorted_by_key(|&at| self.span(at).recorded.time).into_group_map_by(|&at| family(at));
        // Only a call that comes before a sibling without input needs to be remembered.
        let last_without_input: HashMap<_, _> =
            calls.iter().filter(|&&at| !self.has_input(at)).map(|&at| (family(at), at)).collect();
        let mut awaited: HashSet<_> = last_without_input.keys().copied().collect();
        let mut earlier_siblings = HashMap::new();
        let wrote_for_an_hour =
            |span: &&Span| span.recorded.usage.is_some_and(|usage| usage.cache_write_for_an_hour > 0);
        let long_lived: HashSet<_> =
            calls.iter().map(|&at| self.span(at)).filter(wrote_for_an_hour).map(|span| &span.trace).collect();
        for &at in &calls {
            let (span, content) = (self.span(at), self.content(at)?);
            let (mut blocks, reply) = (content.prompt(log.notes), content.reply());
            if let (None, Some(earlier), Some(tools)) =
                (&blocks, earlier_siblings.remove(&family(at)), tools.get(&family(at)))
            {
                blocks = self.rebuilt_prompt(span, earlier, tools)?;
                if blocks.is_some() {
                    log.notes.note("A call's input is not in the trace, so it was rebuilt from the call before it and the tools' results.");
                }
            }
            if last_without_input.get(&family(at)) == Some(&at) {
                awaited.remove(&family(at));
            }
            if let Some(blocks) = blocks.as_ref().filter(|_| awaited.contains(&family(at))) {
                earlier_siblings.insert(family(at), (span, blocks.clone(), reply.clone().unwrap_or_default()));
            }
            let lifetime =
                if long_lived.contains(&span.trace) { CacheLifetime::OneHour } else { CacheLifetime::FiveMinutes };
            log.emit(span.lone_call(blocks, reply, lifetime)?)?;
        }
        Ok(())
    }

    /// Lists the spans that stand for one call each. A wrapper gives the call in it whatever that lacks.
    fn real_calls(&mut self, notes: &mut Notes) -> Result<Vec<usize>> {
        let spans = || self.spans.values().map(|(span, _)| span);
        let traces_with_calls: HashSet<_> =
            spans().filter(|span| span.kind == SpanKind::ModelCall).map(|span| &span.trace).collect();
        // An agent that runs elsewhere reports only its total, which is then all that is known of its cost.
        let is_candidate = Vec::from_iter(spans().map(|span| match span.kind {
            SpanKind::Agent => span.recorded.usage.is_some() && !traces_with_calls.contains(&span.trace),
            kind => kind == SpanKind::ModelCall,
        }));
        let parents =
            Vec::from_iter(spans().map(|span| self.spans.get_index_of(&(span.trace.clone(), span.parent.clone()))));
        let ancestors = |at: usize| std::iter::successors(parents[at], |&above| parents[above]).take(MAX_ANCESTORS);
        let candidates = (0..is_candidate.len()).filter(|&at| is_candidate[at]);
        let (mut calls, mut inner_calls) = (Vec::new(), HashMap::<usize, Vec<InnerCall>>::new());
        for at in candidates.sorted_by_cached_key(|&at| Reverse(ancestors(at).count())) {
            let mut inner = inner_calls.remove(&at).unwrap_or_default();
            if self.is_wrapper(at, &inner)? {
                notes.leave_out("spans that repeat a call", 1);
                self.hand_down(at, &inner);
            } else {
                calls.push(at);
                inner.push(InnerCall { at, is_by_tool: false });
            }
            if let Some(outer) = ancestors(at).find(|&above| is_candidate[above]) {
                let is_by_tool = ancestors(at)
                    .take_while(|&above| above != outer)
                    .any(|above| self.span(above).kind == SpanKind::Tool);
                let inner =
                    inner.into_iter().map(|call| InnerCall { is_by_tool: call.is_by_tool || is_by_tool, ..call });
                inner_calls.entry(outer).or_default().extend(inner);
            }
        }
        if calls.iter().any(|&at| self.span(at).kind == SpanKind::Agent) {
            notes.note("A trace has only an agent's total usage, which is counted as one call.");
        }
        // Two tracers may each write a span for one call. Mocks repeat a response's id, but not at the same time.
        calls.sort_by_key(|&at| (self.span(at).recorded.usage.is_none(), !self.has_input(at)));
        let mut seen = HashMap::<_, Vec<_>>::new();
        calls.retain(|&at| {
            let span = self.span(at);
            let (Some(id), Some(start), Some(end)) = (&span.response_id, span.recorded.time, span.end) else {
                return true;
            };
            let times = seen.entry((&span.trace, id)).or_default();
            let is_repeat = id.len() >= 20 && times.iter().any(|&(from, to)| start < to && from < end);
            notes.leave_out("spans that repeat a call", usize::from(is_repeat));
            times.push((start, end));
            !is_repeat
        });
        Ok(calls)
    }

    fn is_wrapper(&self, at: usize, inner: &[InnerCall]) -> Result<bool> {
        let (recorded, own) = (&self.span(at).recorded, || inner.iter().filter(|call| !call.is_by_tool));
        let usage_of = |call: &InnerCall| self.span(call.at).recorded.usage;
        let Some(usage) = recorded.usage.filter(|_| !inner.is_empty()) else {
            return Ok(own().next().is_some() || (!inner.is_empty() && recorded.model.is_none()));
        };
        // One of the two tracers may have left the cache out of its count.
        let sizes = |usage: BilledUsage| (usage.input(), usage.fresh_input);
        let add = |sum: (u64, u64), more: (u64, u64)| (sum.0 + more.0, sum.1 + more.1);
        let sums = [
            own().filter_map(usage_of).map(sizes).fold((0, 0), add),
            inner.iter().filter_map(usage_of).map(sizes).fold((0, 0), add),
        ];
        let mut repeatable = own().filter_map(usage_of).map(sizes).chain(sums);
        if repeatable.any(|(whole, fresh)| whole == usage.input() || (fresh > 0 && fresh == usage.fresh_input))
            || (own().next().is_some() && own().all(|call| usage_of(call).is_none()))
        {
            return Ok(true);
        }
        let last_block =
            |at: usize| anyhow::Ok(self.content(at)?.prompt(&mut Notes::default()).and_then(|mut blocks| blocks.pop()));
        let Some(first) = own().min_by_key(|call| self.span(call.at).recorded.time) else { return Ok(false) };
        // A span with no prompt of its own gives no reason to believe in a further call.
        Ok(match last_block(at)? {
            Some(block) => Some(block) == last_block(first.at)?,
            None => true,
        })
    }

    fn hand_down(&mut self, wrapper: usize, inner: &[InnerCall]) {
        let answered = inner.iter().filter(|call| !call.is_by_tool && !self.span(call.at).has_failed);
        let Ok(&InnerCall { at, .. }) = answered.exactly_one() else { return };
        let (outer, outer_content) = (self.span(wrapper).recorded.clone(), self.spans[wrapper].1);
        if !self.has_input(at) && self.has_input(wrapper) {
            self.spans[at].1 = outer_content;
        }
        let has_other_usage = inner.iter().any(|call| call.at != at && self.span(call.at).recorded.usage.is_some());
        let recorded = &mut self.spans[at].0.recorded;
        recorded.model = recorded.model.take().or(outer.model);
        if !has_other_usage {
            recorded.usage = recorded.usage.or(outer.usage);
            recorded.stated_cost = recorded.stated_cost.or(outer.stated_cost);
        }
    }

    /// Gives the prompt of the call before, its reply and the results of the tools that ran in between, if that fits the usage.
    fn rebuilt_prompt(
        &self,
        span: &Span,
        earlier: (&Span, Vec<Block>, Reply),
        tools: &[usize],
    ) -> Result<Option<Vec<Block>>> {
        let (before, mut blocks, mut reply) = earlier;
        let (known, has_calls, mut results) = (blocks.len(), !reply.calls.is_empty(), Vec::new());
        let mut unanswered = reply.calls.clone();
        for &at in tools
            .iter()
            .filter(|&&at| (before.recorded.time..=span.recorded.time).contains(&self.span(at).recorded.time))
        {
            let (tool, content) = (&self.span(at).tool, self.content(at)?);
            let is_its_call =
                |call: &ToolCall| if tool.id.is_empty() { call.name == tool.name } else { call.id == tool.id };
            if content.output.is_null() {
                return Ok(None);
            } else if let Some(found) = unanswered.iter().position(is_its_call) {
                results.push(Block::result(&unanswered.remove(found), text_of(&content.output)));
            } else if !has_calls {
                let id = if tool.id.is_empty() { format!("traced_span_{at}") } else { tool.id.clone() };
                let arguments = if content.input.is_null() { "{}".to_owned() } else { text_of(&content.input) };
                let call = ToolCall { id, name: tool.name.clone(), arguments };
                results.push(Block::result(&call, text_of(&content.output)));
                reply.calls.push(call);
            }
        }
        if results.is_empty() || !unanswered.is_empty() || before.recorded.model != span.recorded.model {
            return Ok(None);
        }
        blocks.extend(reply.blocks().into_iter().chain(results));
        // A token has about four bytes. A prompt that grew by far more or far less than that was made in another way.
        let expected = blocks[known..].iter().map(|block| block.text.len() as u64).sum::<u64>() / 4;
        let fits = before.recorded.usage.zip(span.recorded.usage).is_none_or(|(before, now)| {
            let growth = now.input().checked_sub(before.input());
            growth.is_some_and(|growth| (expected / 2..=3 * expected + before.output + 500).contains(&growth))
        });
        Ok(fits.then_some(blocks))
    }

    fn span(&self, at: usize) -> &Span {
        &self.spans[at].0
    }

    fn has_input(&self, at: usize) -> bool {
        self.spans[at].1.is_some_and(|stored| stored.has_input)
    }

    fn content(&self, at: usize) -> Result<TracedContent> {
        let Some(stored) = self.spans[at].1 else { return Ok(TracedContent::default()) };
        // What is nested too deeply to be parsed again is no prompt.
        Ok(serde_json::from_slice(&self.store.read(stored.digest)?).unwrap_or_default())
    }
}

impl Span {
    fn lone_call(
        &self,
        blocks: Option<Vec<Block>>,
        reply: Option<Reply>,
        lifetime: CacheLifetime,
    ) -> Result<Conversation> {
        let mut recorded = self.recorded.clone();
        recorded.usage = recorded.usage.or((self.has_failed && reply.is_none()).then(BilledUsage::default));
        let (mut prompt, mut lacks_opening) = (Prompt::Missing, false);
        if let Some(mut blocks) = blocks {
            let model = recorded.model.clone().unwrap_or_else(|| "gpt-4o-mini".to_owned());
            let dialect = if model.to_lowercase().contains("claude") { Dialect::Anthropic } else { Dialect::Chat };
            if dialect == Dialect::Anthropic && recorded.usage.is_some_and(|usage| usage.cached() > 0) {
                let system = blocks.iter().rposition(|block| block.part == Part::System);
                for marked in system.into_iter().chain(blocks.len().checked_sub(1)) {
                    blocks[marked].cache_mark = Some(lifetime);
                }
            }
            let uses_tools = blocks.iter().any(|block| block.part.tool().is_some())
                || reply.as_ref().is_some_and(|reply| !reply.calls.is_empty());
            lacks_opening = uses_tools && !blocks.iter().any(|block| matches!(block.part, Part::Definition { .. }));
            let settings = Settings { model, max_tokens: Some(MAX_TOKENS), ..Settings::default() };
            prompt = Prompt::Whole(dialect, dialect.write_request(&Request { blocks, settings })?);
        }
        // Tracers make these ids at random. The time guards against those that count instead.
        let time = recorded.time.filter(|_| self.id.len() >= 16);
        let id = time.map(|time| format!("{}/{}/{time}", self.trace, self.id));
        let conversation = Conversation::of_lone_call(Call { id, recorded, prompt, reply });
        Ok(Conversation { project: self.project.clone(), lacks_opening, ..conversation })
    }
}
