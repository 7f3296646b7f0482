//! The entries of a session as a tree, and the prompt that pi makes of the path to one of them.

use std::borrow::Cow;
use std::collections::HashMap;
use std::rc::Rc;

use indexmap::IndexMap;
use itertools::Itertools;
use pressgauge_protocol::{Block, Digest, Part, Reply};
use serde_json::Value;

use crate::Notes;
use crate::transcript::Transcript;

const COMPACTION_OPENING: &str = "The conversation history before this point was compacted into the following summary:";
const BRANCH_OPENING: &str = "The following is a summary of a branch that this conversation came back from:";
const MISSING_RESULT: &str = "No result provided";
/// Providers refuse a longer id for a tool call.
const MAX_ID_LENGTH: usize = 64;

#[derive(Default)]
pub(super) struct EntryTree {
    /// What the model said in the newest entry, even if it was cut short.
    pub(super) reply: Option<Reply>,
    /// There is one for each line, the header included, since version 1 refers to entries by their place.
    nodes: Vec<Node>,
    place_of_id: HashMap<String, usize>,
    /// The pi of version 1 sent the text of an aborted reply again. Later ones leave the whole reply out.
    resends_aborted_text: bool,
}

struct Node {
    parent: Option<usize>,
    opening: Rc<Opening>,
    content: Content,
}

enum Content {
    Blocks(Vec<Block>),
    /// The blocks take the place of every entry before the first that is kept.
    Compaction {
        blocks: Vec<Block>,
        first_kept: Option<usize>,
    },
    /// The blocks take the place of an earlier entry's.
    Edit {
        blocks: Vec<Block>,
        target: usize,
    },
}

/// The system prompt and the tools, which newer versions log as a series of changes.
#[derive(Clone, Default)]
struct Opening {
    instructions: Vec<String>,
    sections: IndexMap<String, String>,
    tools: IndexMap<String, Block>,
}

impl EntryTree {
    pub(super) fn add(&mut self, entry: &Value, notes: &mut Notes) {
        let previous = self.nodes.len().checked_sub(1);
        // Version 1 has no ids, and each entry follows the one before it.
        let parent = if entry.get("parentId").is_some_and(Value::is_null) {
            None
        } else {
            self.place_of(&entry["parentId"]).or(previous)
        };
        let mut opening = parent.map(|parent| self.nodes[parent].opening.clone()).unwrap_or_default();
        let content = match text(&entry["type"]) {
            "message" | "message_end" if entry["message"]["role"] == "system" => {
                Rc::make_mut(&mut opening).apply(&entry["message"]);
                Content::Blocks(Vec::new())
            }
            "message" | "message_end" => Content::Blocks(self.read_message(&entry["message"], notes)),
            "custom_message" => Content::Blocks(vec![Block::new(Part::User, text_of(&entry["content"], notes))]),
            "branch_summary" => Content::Blocks(vec![branch_summary(entry)]),
            "compaction" => {
                if entry["systemMessage"].is_object() {
                    opening = Rc::default();
                    Rc::make_mut(&mut opening).apply(&entry["systemMessage"]);
                }
                self.read_compaction(entry, notes)
            }
            "context_edit" => self.read_edit(entry, notes).unwrap_or(Content::Blocks(Vec::new())),
            kind => {
                if kind == "session" {
                    self.resends_aborted_text = entry["version"].as_u64().unwrap_or(1) == 1;
                }
                notes.leave_out("records of bookkeeping", usize::from(kind != "usage"));
                Content::Blocks(Vec::new())
            }
        };
        self.place_of_id.extend(entry["id"].as_str().map(|id| (id.to_owned(), self.nodes.len())));
        self.nodes.push(Node { parent, opening, content });
    }

    /// Makes the transcript's history the prompt that the newest entry replies to.
    pub(super) fn write_prompt(&self, transcript: &mut Transcript) {
        let Some(newest) = self.nodes.last() else { return };
        let prompt = answer_every_call(self.context(newest.parent));
        // The start that this prompt shares with the one before it is stored once.
        let places = Vec::from_iter(std::iter::successors(transcript.tip, |&at| transcript.conversation.history[at].0));
        let is_same = |(at, block): &(&usize, &Cow<'_, Block>)| transcript.conversation.history[**at].1 == ***block;
        let shared = places.iter().rev().zip(&prompt).take_while(is_same).count();
        transcript.tip = places.get(places.len() - shared).copied();
        transcript.push(prompt.into_iter().skip(shared).map(Cow::into_owned));
        transcript.set_opening(newest.opening.blocks());
    }

    /// Lists the blocks of each entry that is in the context at `leaf`, from the first on.
    fn context(&self, leaf: Option<usize>) -> Vec<&[Block]> {
        let (mut entries, mut edits) = (Vec::<&[Block]>::new(), HashMap::<usize, &[Block]>::new());
        let (mut summary, mut first) = (None, 0);
        for at in std::iter::successors(leaf, |&at| self.nodes[at].parent) {
            match &self.nodes[at].content {
                _ if at < first => break,
                Content::Blocks(blocks) => entries.push(edits.get(&at).copied().unwrap_or(blocks)),
                Content::Edit { blocks, target } => drop(edits.entry(*target).or_insert(blocks)),
                Content::Compaction { blocks, first_kept } if summary.is_none() => {
                    (summary, first) = (Some(blocks.as_slice()), first_kept.unwrap_or(at));
                }
                Content::Compaction { .. } => {}
            }
        }
        entries.into_iter().chain(summary).rev().collect()
    }

    fn read_message(&mut self, message: &Value, notes: &mut Notes) -> Vec<Block> {
        let said = |text: String| vec![Block::new(Part::User, text)];
        match text(&message["role"]) {
            "user" | "custom" | "hookMessage" => said(text_of(&message["content"], notes)),
            "assistant" => {
                let mut blocks = reply_blocks(&message["content"], notes);
                self.reply = (!blocks.is_empty()).then(|| Reply::at_start_of(&blocks));
                if matches!(text(&message["stopReason"]), "aborted" | "error") {
                    blocks.retain(|block| self.resends_aborted_text && block.part == Part::Assistant);
                }
                blocks
            }
            "toolResult" => {
                let (id, tool) = (portable_id(&message["toolCallId"]), text(&message["toolName"]).to_owned());
                vec![Block::new(Part::Result { id, tool }, text_of(&message["content"], notes))]
            }
            "bashExecution" if message["excludeFromContext"] != true => said(shell_command(message)),
            "branchSummary" => vec![branch_summary(message)],
            "compactionSummary" => vec![compaction_summary(message)],
            _ => {
                notes.leave_out("messages that were not sent to the model", 1);
                Vec::new()
            }
        }
    }

    fn read_compaction(&mut self, entry: &Value, notes: &mut Notes) -> Content {
        let mut blocks = vec![compaction_summary(entry)];
        blocks.extend(list(&entry["retainedTail"]).iter().flat_map(|message| self.read_message(message, notes)));
        let by_place = entry["firstKeptEntryIndex"].as_u64().and_then(|place| usize::try_from(place).ok());
        let first_kept = self.place_of(&entry["firstKeptEntryId"]).or(by_place);
        Content::Compaction { blocks, first_kept: first_kept.filter(|_| !entry["retainedTail"].is_array()) }
    }

    fn read_edit(&self, entry: &Value, notes: &mut Notes) -> Option<Content> {
        let (target, replacement) = (self.place_of(&entry["targetId"])?, &entry["replacement"]);
        let Content::Blocks(original) = &self.nodes[target].content else { return None };
        let content = replacement.get("content").unwrap_or(replacement);
        let blocks = match &original.first()?.part {
            _ if replacement.is_null() => Vec::new(),
            part if part.is_from_model() => reply_blocks(content, notes),
            part => vec![Block::new(part.clone(), text_of(content, notes))],
        };
        Some(Content::Edit { blocks, target })
    }

    fn place_of(&self, id: &Value) -> Option<usize> {
        self.place_of_id.get(id.as_str()?).copied()
    }
}

impl Opening {
    fn apply(&mut self, message: &Value) {
        self.instructions.push(text_of(&message["content"], &mut Notes::default()));
        for (name, section) in message["sections"].as_object().into_iter().flatten() {
            match section.as_str() {
                Some(section) => self.sections.insert(name.clone(), section.to_owned()),
                None => self.sections.shift_remove(name),
            };
        }
        for tool in list(&message["toolsRemoved"]) {
            self.tools.shift_remove(text(&tool["name"]));
        }
        for tool in list(&message["toolsAdded"]) {
            let name = text(&tool["name"]);
            self.tools
                .insert(name.to_owned(), Block::definition(name, text(&tool["description"]), &tool["parameters"]));
        }
    }

    fn blocks(&self) -> Vec<Block> {
        let system =
            self.instructions.iter().chain(self.sections.values()).filter(|text| !text.is_empty()).join("\n\n");
        self.tools.values().cloned().chain((!system.is_empty()).then(|| Block::new(Part::System, system))).collect()
    }
}

/// Gives each tool call one result before anything else is said, as providers demand. A result of no call is dropped.
fn answer_every_call(entries: Vec<&[Block]>) -> Vec<Cow<'_, Block>> {
    let (mut prompt, mut unanswered) = (Vec::<Cow<'_, Block>>::new(), Vec::<(&String, &String)>::new());
    let missing_result = |(id, tool): (&String, &String)| {
        Cow::Owned(Block::new(Part::Result { id: id.clone(), tool: tool.clone() }, MISSING_RESULT))
    };
    for blocks in entries {
        let mut is_in_reply = false;
        for block in blocks.iter().filter(|block| !block.text.is_empty() || block.part.tool().is_some()) {
            if let Part::Result { id, .. } = &block.part {
                let Some(call) = unanswered.iter().position(|(call, _)| *call == id) else { continue };
                unanswered.remove(call);
            } else if !(is_in_reply && block.part.is_from_model()) {
                prompt.extend(unanswered.drain(..).map(missing_result));
            }
            if let Part::Call { id, tool } = &block.part {
                unanswered.push((id, tool));
            }
            is_in_reply = block.part.is_from_model();
            prompt.push(Cow::Borrowed(block));
        }
    }
    prompt.extend(unanswered.into_iter().map(missing_result));
    prompt
}

fn reply_blocks(content: &Value, notes: &mut Notes) -> Vec<Block> {
    let mut blocks = Vec::from_iter(content.as_str().map(|text| Block::new(Part::Assistant, text)));
    for part in list(content) {
        match text(&part["type"]) {
            "text" if text(&part["text"]).trim().is_empty() => {}
            "text" => blocks.push(Block::new(Part::Assistant, text(&part["text"]))),
            "toolCall" => {
                let call = Part::Call { id: portable_id(&part["id"]), tool: text(&part["name"]).to_owned() };
                let arguments = Some(&part["arguments"]).filter(|arguments| arguments.is_object());
                blocks.push(Block::new(call, arguments.map_or_else(|| "{}".to_owned(), Value::to_string)));
            }
            _ => notes.leave_out("images, reasoning and built-in tools' items", 1),
        }
    }
    blocks
}

fn text_of(content: &Value, notes: &mut Notes) -> String {
    let texts = Vec::from_iter(list(content).iter().filter_map(|part| part["text"].as_str()));
    notes.leave_out("images, reasoning and built-in tools' items", list(content).len() - texts.len());
    content.as_str().map_or_else(|| texts.join("\n"), str::to_owned)
}

/// Pi joins OpenAI's two ids with a bar, which no provider would take.
fn portable_id(id: &Value) -> String {
    let id = text(id);
    let has_plain_letters = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    let is_portable = has_plain_letters && (1..=MAX_ID_LENGTH).contains(&id.len());
    if is_portable { id.to_owned() } else { format!("call_{}", Digest::of(id).short()) }
}

fn compaction_summary(entry: &Value) -> Block {
    Block::new(Part::User, format!("{COMPACTION_OPENING}\n\n<summary>\n{}\n</summary>", text(&entry["summary"])))
}

fn branch_summary(entry: &Value) -> Block {
    Block::new(Part::User, format!("{BRANCH_OPENING}\n\n<summary>\n{}</summary>", text(&entry["summary"])))
}

/// Words a command that the user ran as pi shows it to the model.
fn shell_command(message: &Value) -> String {
    let output = match text(&message["output"]) {
        "" => "(no output)".to_owned(),
        output => format!("```\n{output}\n```"),
    };
    let ending = match message["exitCode"].as_i64() {
        _ if message["cancelled"] == true => Some("(command cancelled)".to_owned()),
        code => code.filter(|&code| code != 0).map(|code| format!("Command exited with code {code}")),
    };
    let whole_output = message["fullOutputPath"].as_str().filter(|_| message["truncated"] == true);
    let truncation = whole_output.map(|path| format!("[Output truncated. Full output: {path}]"));
    let command = format!("Ran `{}`\n{output}", text(&message["command"]));
    [Some(command), ending, truncation].into_iter().flatten().join("\n\n")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}
