//! Puts the text of the records in the order in which Claude Code sends it, through rewinds and compactions.

use std::collections::{HashMap, HashSet};

use pressgauge_protocol::{Block, Dialect, Part};
use serde_json::{Value, json};

use super::openings::Openings;
use super::reminders::reminders_of;
use crate::Notes;
use crate::transcript::{Transcript, blocks_of};

/// The history grows by steps. A step is a reply or a user's message, with the results and reminders that follow it.
/// Parallel calls make the records of a step into a tree, so the conversation can branch only between steps.
#[derive(Default)]
pub(super) struct History {
    openings: Openings,
    step: Step,
    span_of_record: HashMap<String, Span>,
    /// What a compaction has kept, and the record that it is to follow.
    kept: Option<Kept>,
}

/// The step that is being read. Its reply is in the history at once, and the rest waits, to be sent in this order.
#[derive(Default)]
struct Step {
    tip_before: Option<usize>,
    records: HashSet<String>,
    results: Vec<Block>,
    reminders: Vec<Block>,
    messages: Vec<Block>,
}

/// The tips of the history before and after a step.
#[derive(Clone, Copy)]
struct Span {
    before: Option<usize>,
    after: Option<usize>,
}

struct Kept {
    anchor: Value,
    last_record: String,
    blocks: Vec<Block>,
}

pub(super) enum ReplyLine {
    OfNewestCall,
    Copy,
}

impl History {
    /// Makes the history into the prompt that this reply answers.
    pub(super) fn begin_reply(&mut self, record: &Value, missing_prompt: Option<&str>, transcript: &mut Transcript) {
        let may_branch = self.step.results.is_empty();
        self.begin_step(record.get("parentUuid").filter(|_| may_branch), transcript);
        if transcript.history().next().is_none_or(|(_, newest)| newest.part.is_from_model()) {
            transcript.push(missing_prompt.map(|prompt| Block::new(Part::User, prompt)));
        }
        self.openings.choose_for(record, transcript);
    }

    pub(super) fn add_reply(
        &mut self,
        record: &Value,
        line: ReplyLine,
        transcript: &mut Transcript,
        notes: &mut Notes,
    ) {
        if self.is_written_twice(record) {
            return;
        }
        let blocks = read_message("assistant", &record["message"]["content"], notes);
        let is_repeat = record["uuid"].as_str().is_some_and(|uuid| self.span_of_record.contains_key(uuid));
        if is_repeat && !self.step.messages.is_empty() {
            self.begin_step(None, transcript);
        }
        match line {
            ReplyLine::OfNewestCall if !is_repeat => transcript.push_reply(blocks),
            _ => transcript.push(blocks),
        }
        self.join_step(record, transcript);
    }

    /// Adds any record but a model's reply.
    pub(super) fn add_other(&mut self, record: &Value, transcript: &mut Transcript, notes: &mut Notes) {
        if self.is_written_twice(record) {
            return;
        }
        let (content, parent) = (&record["message"]["content"], record.get("parentUuid"));
        let is_error = record["isApiErrorMessage"] == true || record["error"].is_string();
        match (record["type"].as_str().unwrap_or_default(), record["subtype"].as_str()) {
            ("user", _) => self.add_user_message(record, read_message("user", content, notes), transcript),
            ("system", Some("local_command")) => {
                self.add_user_message(record, read_message("user", &record["content"], notes), transcript)
            }
            // Claude Code answers some messages itself, and sends those answers on as the model's.
            ("assistant", _) if !is_error => {
                self.begin_step(parent, transcript);
                transcript.push(read_message("assistant", content, notes));
            }
            _ if self.openings.add(record, transcript) => {}
            ("attachment", _) => {
                let reminders = reminders_of(record);
                notes.leave_out("records of bookkeeping", usize::from(reminders.is_empty()));
                self.step.reminders.extend(reminders);
            }
            (kind, subtype) => {
                notes.leave_out("records of bookkeeping", 1);
                let earlier = parent.and_then(Value::as_str).and_then(|parent| self.span_of_record.get(parent));
                if subtype == Some("compact_boundary") {
                    self.compact(record, transcript);
                } else if let (Some(&span), Some(uuid), "system") = (earlier, record["uuid"].as_str(), kind) {
                    // Such a record may be the first of a branch, but only a message shows that the branch was taken.
                    self.span_of_record.insert(uuid.to_owned(), span);
                    return;
                }
            }
        }
        self.join_step(record, transcript);
    }

    pub(super) fn finish(self, notes: &mut Notes) {
        notes.leave_out("requests whose reply and usage were never logged", self.openings.unanswered_requests());
    }

    fn add_user_message(&mut self, record: &Value, blocks: Vec<Block>, transcript: &mut Transcript) {
        let (results, texts): (Vec<Block>, Vec<Block>) =
            blocks.into_iter().partition(|block| matches!(block.part, Part::Result { .. }));
        // A tool may add a message of its own, such as a skill's text, while other results are still to come.
        let is_from_tool = (record["isMeta"] == true || record["isSynthetic"] == true) && !self.step.results.is_empty();
        if results.is_empty() && !is_from_tool {
            self.begin_step(record.get("parentUuid"), transcript);
        }
        self.step.results.extend(results);
        self.step.messages.extend(texts);
    }

    fn compact(&mut self, boundary: &Value, transcript: &mut Transcript) {
        self.begin_step(None, transcript);
        let in_transcript = (&boundary["compactMetadata"]["preservedSegment"], ["headUuid", "tailUuid", "anchorUuid"]);
        let in_stream = (&boundary["compact_metadata"]["preserved_segment"], ["head_uuid", "tail_uuid", "anchor_uuid"]);
        self.kept = [in_transcript, in_stream].into_iter().find_map(|(segment, [head, tail, anchor])| {
            let (first, last_record) = (self.span_of_record.get(segment[head].as_str()?)?, segment[tail].as_str()?);
            let history = &transcript.conversation.history;
            let backwards = std::iter::successors(self.span_of_record.get(last_record)?.after, |&at| history[at].0);
            let mut blocks =
                Vec::from_iter(backwards.take_while(|&at| Some(at) > first.before).map(|at| history[at].1.clone()));
            blocks.reverse();
            Some(Kept { anchor: segment[anchor].clone(), last_record: last_record.to_owned(), blocks })
        });
        (transcript.tip, self.step.tip_before) = (None, None);
    }

    fn is_written_twice(&self, record: &Value) -> bool {
        record["uuid"].as_str().is_some_and(|uuid| self.step.records.contains(uuid))
    }

    fn join_step(&mut self, record: &Value, transcript: &mut Transcript) {
        self.step.records.extend(record["uuid"].as_str().map(str::to_owned));
        if let Some(kept) = self.kept.take_if(|kept| kept.anchor == record["uuid"]) {
            self.step.messages.extend(kept.blocks);
            self.step.records.insert(kept.last_record);
            self.begin_step(None, transcript);
        }
    }

    /// Ends the step that is being read, and goes back to `parent`. A parent that is not known lies in another file.
    fn begin_step(&mut self, parent: Option<&Value>, transcript: &mut Transcript) {
        let Step { tip_before, records, results, reminders, messages } = std::mem::take(&mut self.step);
        transcript.push(results.into_iter().chain(reminders).chain(messages));
        let span = Span { before: tip_before, after: transcript.tip };
        self.span_of_record.extend(records.into_iter().map(|uuid| (uuid, span)));
        transcript.tip = match parent {
            Some(Value::Null) => None,
            Some(Value::String(parent)) => self.span_of_record.get(parent).map_or(transcript.tip, |span| span.after),
            _ => transcript.tip,
        };
        self.step.tip_before = transcript.tip;
    }
}

/// What the program really sent cannot be mended, so a message that cannot be read is counted and not refused.
fn read_message(role: &str, content: &Value, notes: &mut Notes) -> Vec<Block> {
    let read = blocks_of(Dialect::Anthropic, &json!({"role": role, "content": content}), notes);
    notes.leave_out("messages that cannot be read", usize::from(read.is_err()));
    let mut blocks = read.unwrap_or_default();
    // A result that holds only an image, or only the names of tools to load, still answers its call.
    for result in content.as_array().into_iter().flatten().filter(|part| part["type"] == "tool_result") {
        let part = Part::Result { id: result["tool_use_id"].as_str().unwrap_or_default().into(), tool: String::new() };
        if blocks.iter().all(|block| block.part != part) {
            blocks.push(Block::new(part, ""));
        }
    }
    blocks
}
