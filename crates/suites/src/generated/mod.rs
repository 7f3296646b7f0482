//! Seeded tool results, with questions whose answers are computed by code.

mod kinds;
mod payload;
pub(crate) mod scenarios;
mod texts;

use anyhow::Result;
use pressgauge_wire::{Block, Dialect, Part, Reply, Request, Settings, ToolCall};
use serde_json::json;

use self::kinds::{KINDS, Tool};
use self::payload::{Detail, Payload, QUESTIONS_PER_PAYLOAD, Question};
use crate::{Case, Options, Order, Random, ScriptedTurn};

const INSTRUCTION: &str = "Answer each question from the tool result, in one short sentence.";
const ACKNOWLEDGEMENT: &str = "The list is here. Ask me about it.";
const MAX_ANSWER_TOKENS: u64 = 28;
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
const UNIQUE_STREAM: u32 = 6;
const SCENARIO_STREAM: u32 = 7;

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
        cases.extend(ask(&format!("{prefix}-{index}"), kind.tool.request, &[(&kind.tool, payload)], options.order)?);
    }
    // The control asks whether a proxy compresses at all, which takes no model time.
    cases.iter_mut().filter(|_| matches!(size, Size::Control)).for_each(|case| case.key = None);
    Ok(cases)
}

/// A case for each question on the results of tools that were called together for `task`.
fn ask(cluster: &str, task: &str, results: &[(&Tool, Payload)], order: Order) -> Result<Vec<Case>> {
    let tools: Vec<&Tool> = results.iter().map(|(tool, _)| *tool).collect();
    let calls: Vec<ToolCall> = tools.iter().enumerate().map(|(number, tool)| call(tool, number)).collect();
    let answered = calls.iter().zip(results).map(|(call, (_, payload))| Block::result(call, &payload.text));
    let turn: Vec<Block> = calls.iter().map(Block::call).chain(answered).collect();
    let case = |(number, question): (usize, &Question)| {
        let asked = Block::new(Part::User, &question.text);
        let blocks = match order {
            Order::QuestionFirst => [opening(&tools, asked), turn.clone()].concat(),
            Order::QuestionLast => {
                let closing = vec![Block::new(Part::Assistant, ACKNOWLEDGEMENT), asked];
                [opening(&tools, Block::new(Part::User, task)), turn.clone(), closing].concat()
            }
        };
        let case = Case::new(format!("{cluster}-{number}"), write(blocks, Dialect::Chat, false)?, question.key.clone());
        Ok(Case { cluster: cluster.to_owned(), evidence: Some(question.evidence.clone()), ..case })
    };
    results.iter().flat_map(|(_, payload)| &payload.questions).enumerate().map(case).collect()
}

/// The turns of an agent that calls one tool after another, each request repeating the last.
pub fn growing_conversation(seed: u64, dialect: Dialect, stream: bool) -> Result<Vec<ScriptedTurn>> {
    let kind = |turn: usize| &KINDS[turn % KINDS.len()];
    let task = Block::new(Part::User, "Find out why last night's release failed.");
    let mut blocks = opening(&KINDS.each_ref().map(|kind| &kind.tool), task);
    let turn = |turn: usize| {
        let payload =
            Payload::new(kind(turn), 40, Detail::Full, turn, &mut Random::stream(seed, CONVERSATION_STREAM, turn));
        blocks.extend(tool_turn(&kind(turn).tool, turn, &payload.text));
        let reply = Reply { calls: vec![call(&kind(turn + 1).tool, turn + 1)], ..Reply::default() };
        Ok(ScriptedTurn { request: write(blocks.clone(), dialect, stream)?, reply })
    };
    (0..CONVERSATION_TURNS).map(turn).collect()
}

/// A request that ends with a tool result of about 10,000 tokens, which no other index repeats.
pub fn unique_request(seed: u64, index: usize, dialect: Dialect, stream: bool) -> Result<ScriptedTurn> {
    unique_request_of(10_000, seed, index, dialect, stream)
}

/// [`unique_request`], with a tool result of about this many tokens.
pub fn unique_request_of(
    tokens: usize,
    seed: u64,
    index: usize,
    dialect: Dialect,
    stream: bool,
) -> Result<ScriptedTurn> {
    const TOKENS_PER_RECORD: usize = 111;
    let (kind, records) = (&KINDS[0], (tokens / TOKENS_PER_RECORD).max(QUESTIONS_PER_PAYLOAD));
    let payload = Payload::new(kind, records, Detail::Full, index, &mut Random::stream(seed, UNIQUE_STREAM, index));
    let task = Block::new(Part::User, format!("{} This is batch {index}.", kind.tool.request));
    let blocks = [opening(&[&kind.tool], task), tool_turn(&kind.tool, index, &payload.text)].concat();
    Ok(ScriptedTurn { request: write(blocks, dialect, stream)?, reply: Reply::text(ACKNOWLEDGEMENT) })
}

fn opening(tools: &[&Tool], first_message: Block) -> Vec<Block> {
    let definition =
        |tool: &&Tool| Block::definition(tool.name, tool.description, &json!({"type": "object", "properties": {}}));
    tools.iter().map(definition).chain([Block::new(Part::System, INSTRUCTION), first_message]).collect()
}

fn call(tool: &Tool, turn: usize) -> ToolCall {
    ToolCall { id: format!("call_{turn}"), name: tool.name.to_owned(), arguments: "{}".to_owned() }
}

fn tool_turn(tool: &Tool, turn: usize, result: &str) -> Vec<Block> {
    vec![Block::call(&call(tool, turn)), Block::result(&call(tool, turn), result)]
}

fn write(blocks: Vec<Block>, dialect: Dialect, stream: bool) -> Result<String> {
    let settings = Settings {
        model: "gpt-4o-mini".to_owned(),
        max_tokens: Some(MAX_ANSWER_TOKENS),
        temperature: Some(0.0),
        stop: vec!["\n".to_owned()],
        stream,
        ..Settings::default()
    };
    Ok(dialect.write_request(&Request { blocks, settings })?)
}
