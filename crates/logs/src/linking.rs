//! Finds the earlier request of the same conversation, for traffic that does not say which requests belong together.
//!
//! Most clients send the whole history again. Others trim it, mask its old results, or replace it with a summary.
//! Each of those leaves a trace: something that an earlier request or its reply held, and that no other conversation
//! is likely to hold. An opening that requests share, such as a system text or worked examples, is no trace.

use std::collections::HashMap;

use pressgauge_protocol::{Block, Dialect, Digest, Part, Reply, Request};

/// A shorter text, such as "OK" or "Go on", is said in many conversations.
const MIN_TELLING_BYTES: usize = 40;
/// Providers make longer ids at random. A shorter one, such as `call_1`, is a count that each conversation repeats.
const MIN_RANDOM_ID_BYTES: usize = 16;

/// Both tables hold only the start of each digest, since a suite may have a million requests.
#[derive(Default)]
pub struct ConversationLinker {
    /// The latest request with each whole history.
    histories: HashMap<u64, usize>,
    /// The latest request that left each trace.
    traces: HashMap<u64, usize>,
}

/// How a request goes on from an earlier one, which is known by its number.
pub enum Link {
    /// It repeats all of that request, and then this reply.
    Follows(usize, Reply),
    /// Its client changed the history in between.
    Continues(usize),
}

impl ConversationLinker {
    /// Links a request to an earlier one, and remembers it under its `number`. `reply` is what it got, if that is known.
    pub fn add(&mut self, number: usize, dialect: Dialect, request: &Request, reply: Option<&Reply>) -> Option<Link> {
        let mut blocks = request.joined_blocks();
        blocks.retain(|block| !matches!(block.part, Part::Definition { .. } | Part::Attachment));
        let (mut history, mut followed) = (Digest::of(dialect.path()), None);
        // The same history with every result taken for empty, which masking does not change.
        let (mut outline, mut traced) = (history, None);
        for (at, block) in blocks.iter().enumerate() {
            let mut traces = Vec::from_iter(trace_of_tool_use(block));
            if block.part.is_from_model() {
                followed = self.histories.get(&history.first_bits()).map(|&earlier| (earlier, at)).or(followed);
                traces.push(outline);
                traces.extend(traces_of_ending(&blocks[..at]));
                traces.extend(trace_of_answer(&blocks[..at], block));
            } else if block.part == Part::User && at < 2 {
                traces.extend(block.text.lines().filter_map(trace_of_summary));
            }
            traced = traces.iter().find_map(|trace| self.traces.get(&trace.first_bits()).copied()).or(traced);
            history = extended(history, block, &block.text);
            outline =
                extended(outline, block, if matches!(block.part, Part::Result { .. }) { "" } else { &block.text });
        }

        self.histories.insert(history.first_bits(), number);
        let answer = reply.map(Reply::blocks).unwrap_or_default();
        let longest_line = reply.and_then(|reply| reply.text.lines().max_by_key(|line| line.len()));
        let left_behind = (blocks.iter().chain(&answer).filter_map(trace_of_tool_use))
            .chain(traces_of_ending(&blocks))
            .chain(answer.first().and_then(|first| trace_of_answer(&blocks, first)))
            .chain(longest_line.and_then(trace_of_summary))
            .chain(blocks.iter().any(|block| block.part.is_from_model()).then_some(outline));
        self.traces.extend(left_behind.map(|trace| (trace.first_bits(), number)));
        let follows = followed.map(|(earlier, at)| Link::Follows(earlier, Reply::at_start_of(&blocks[at..])));
        follows.or(traced.map(Link::Continues))
    }
}

fn extended(history: Digest, block: &Block, text: &str) -> Digest {
    Digest::of_all([history.as_ref(), block.part.role().as_bytes(), text.as_bytes()])
}

fn trace_of_tool_use(block: &Block) -> Option<Digest> {
    match &block.part {
        Part::Call { id, .. } if id.len() >= MIN_RANDOM_ID_BYTES => Some(digest_of("call", [block].into_iter())),
        Part::Result { id, .. } if id.len() >= MIN_RANDOM_ID_BYTES || block.text.len() >= MIN_TELLING_BYTES => {
            Some(digest_of("result", [block].into_iter()))
        }
        _ => None,
    }
}

/// The last one and the last two messages of a request, which a client that trims its history still sends next time.
fn traces_of_ending(blocks: &[Block]) -> impl Iterator<Item = Digest> {
    [2, 1].into_iter().filter_map(|count| {
        let ending = blocks.get(blocks.len().checked_sub(count)?..)?;
        let is_telling = count > 1 || ending[0].text.len() >= MIN_TELLING_BYTES;
        let is_own = ending.iter().all(|block| block.part != Part::System);
        (is_telling && is_own).then(|| digest_of("ending", ending.iter()))
    })
}

/// A request's last message with the start of its reply, which tells more than a short message alone.
fn trace_of_answer(asked: &[Block], answer: &Block) -> Option<Digest> {
    Some(digest_of("answer", [asked.last()?, answer].into_iter()))
}

/// A client that compacts its history opens the next request with the summary that the model wrote.
fn trace_of_summary(line: &str) -> Option<Digest> {
    (line.trim().len() >= MIN_TELLING_BYTES).then(|| Digest::of_all(["summary", line.trim()]))
}

fn digest_of<'a>(kind: &'a str, blocks: impl Iterator<Item = &'a Block>) -> Digest {
    let id = |block: &'a Block| match &block.part {
        Part::Call { id, .. } | Part::Result { id, .. } => id.as_str(),
        _ => "",
    };
    Digest::of_all([kind].into_iter().chain(blocks.flat_map(|block| [block.part.role(), id(block), &block.text])))
}
