//! Seeded tool results, with questions whose answers are computed by code.

pub(crate) mod kinds;
pub(crate) mod needle;
mod payload;
pub(crate) mod scenarios;
mod texts;

use anyhow::Result;
use pressgauge_protocol::{Block, Dialect, Part, Reply};
use pressgauge_support::Random;

use self::kinds::KINDS;
use self::payload::{Detail, QUESTIONS_PER_PAYLOAD};
use crate::framing::{ACKNOWLEDGEMENT, Framing, Payload};
use crate::tasks::scripted_conversation::ScriptedConversation;
use crate::{Case, Options, ScriptedStep};

const CONVERSATION_TURNS: usize = 6;

/// The discriminant keeps the suites' random streams apart.
#[derive(Clone, Copy)]
pub(crate) enum Size {
    Lookup = 1,
    Medium = 2,
    Large = 3,
    Control = 4,
}
const CONVERSATION_STREAM: u32 = 5;
const TOKENS_PER_RECORD: usize = 111;
pub const TOKENS_PER_TURN: usize = QUESTIONS_PER_PAYLOAD * TOKENS_PER_RECORD;
const UNIQUE_STREAM: u32 = 6;
const SCENARIO_STREAM: u32 = 7;
const NEEDLE_STREAM: u32 = 8;

pub(crate) fn cases(size: Size, options: &Options) -> Result<Vec<Case>> {
    let wanted = options.limit.map(|limit| limit.div_ceil(QUESTIONS_PER_PAYLOAD));
    let (prefix, payloads) = match size {
        Size::Lookup => ("lookup", wanted.unwrap_or(150)),
        Size::Medium => ("medium", wanted.unwrap_or(40)),
        Size::Large => ("large", KINDS.len()),
        Size::Control => ("control", 1),
    };
    let mut cases = Vec::new();
    for index in 0..payloads {
        let kind = &KINDS[index % KINDS.len()];
        let mut random = Random::stream(options.seed, size as u32, index);
        let (records, detail) = match size {
            Size::Lookup => (8, Detail::Brief),
            Size::Medium => (60 + random.below(41), Detail::Short),
            Size::Large => (kind.large_size, Detail::Full),
            Size::Control => (100, Detail::Brief),
        };
        let payload = Payload::new(kind, records, detail, index, &mut random);
        cases.extend(Framing::LOOKUP.ask(
            &format!("{prefix}-{index}"),
            kind.tool.request,
            &[(&kind.tool, payload)],
            options.order,
        )?);
    }
    // The control asks whether a proxy compresses at all, which takes no model time.
    cases.iter_mut().filter(|_| matches!(size, Size::Control)).for_each(|case| case.key = None);
    Ok(cases)
}

/// Makes the turns of an agent that calls one tool after another, each request repeating the last.
pub fn growing_conversation(seed: u64, dialect: Dialect, stream: bool) -> Result<ScriptedConversation> {
    let kind = |turn: usize| &KINDS[turn % KINDS.len()];
    let task = Block::new(Part::User, "Find out why last night's release failed.");
    let mut blocks = Framing::LOOKUP.opening(&KINDS.each_ref().map(|kind| &kind.tool), task);
    let turn = |turn: usize| {
        let payload =
            Payload::new(kind(turn), 40, Detail::Full, turn, &mut Random::stream(seed, CONVERSATION_STREAM, turn));
        blocks.extend(kind(turn).tool.turn(turn, &payload.text));
        let reply = Reply { calls: vec![kind(turn + 1).tool.call(turn + 1)], ..Reply::default() };
        Ok(ScriptedStep { request: Framing::LOOKUP.write(blocks.clone(), dialect, stream)?, reply })
    };
    Ok(ScriptedConversation { dialect, steps: (0..CONVERSATION_TURNS).map(turn).collect::<Result<_>>()? })
}

/// Makes the given turns of one long conversation, in which each turn adds a result of about [`TOKENS_PER_TURN`] tokens.
pub fn turns_of_long_conversation(turns: std::ops::Range<usize>, seed: u64) -> Result<Vec<ScriptedStep>> {
    let kind = &KINDS[0];
    let mut blocks = Framing::LOOKUP.opening(&[&kind.tool], Block::new(Part::User, kind.tool.request));
    let mut steps = Vec::new();
    for turn in 1..turns.end {
        let random = &mut Random::stream(seed, CONVERSATION_STREAM, turn);
        blocks
            .extend(kind.tool.turn(turn, &Payload::new(kind, QUESTIONS_PER_PAYLOAD, Detail::Full, turn, random).text));
        if turns.contains(&turn) {
            let request = Framing::LOOKUP.write(blocks.clone(), Dialect::Chat, false)?;
            steps.push(ScriptedStep { request, reply: Reply::text(ACKNOWLEDGEMENT) });
        }
    }
    Ok(steps)
}

/// Makes a request that ends with a tool result of about 10,000 tokens, which no other index repeats.
pub fn unique_request(seed: u64, index: usize, dialect: Dialect, stream: bool) -> Result<ScriptedStep> {
    unique_request_of(10_000, seed, index, dialect, stream)
}

/// Does what [`unique_request`] does, with a tool result of about this many tokens.
pub fn unique_request_of(
    tokens: usize,
    seed: u64,
    index: usize,
    dialect: Dialect,
    stream: bool,
) -> Result<ScriptedStep> {
    let (kind, records) = (&KINDS[0], (tokens / TOKENS_PER_RECORD).max(QUESTIONS_PER_PAYLOAD));
    let payload = Payload::new(kind, records, Detail::Full, index, &mut Random::stream(seed, UNIQUE_STREAM, index));
    let task = Block::new(Part::User, format!("{} This is batch {index}.", kind.tool.request));
    let blocks = [Framing::LOOKUP.opening(&[&kind.tool], task), kind.tool.turn(index, &payload.text)].concat();
    Ok(ScriptedStep { request: Framing::LOOKUP.write(blocks, dialect, stream)?, reply: Reply::text(ACKNOWLEDGEMENT) })
}
