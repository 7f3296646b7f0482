//! The calls of the main conversation or of one subagent, each gathered from the several lines of its reply.

use std::borrow::Cow;
use std::collections::HashMap;

use pressgauge_pricing::RecordedCall;
use pressgauge_protocol::{BilledUsage, Dialect};
use serde_json::Value;

use super::history::{History, ReplyLine};
use super::record::{Message, Record};
use crate::transcript::Transcript;
use crate::{Call, Conversation, Notes};

/// The model's name on messages that the program wrote itself, such as errors.
const SYNTHETIC: &str = "<synthetic>";
const SHORTEST_RANDOM_ID: usize = 20;

pub(crate) struct Thread {
    transcript: Transcript,
    history: History,
    /// There is one of these for each call.
    replies: Vec<ReplyState>,
    call_by_id: HashMap<String, usize>,
    /// The reply of the newest line, which the next line may go on with.
    current: Option<CurrentReply>,
    compacted_at: Option<i64>,
    /// The time of the calls whose lines give none.
    pub(crate) clock: Option<i64>,
    /// Whether to work out [`ReplyState::size`].
    pub(crate) measures_replies: bool,
}

#[derive(Default)]
pub(crate) struct ReplyState {
    /// Whether the usage was written after the reply had ended.
    pub(crate) is_final: bool,
    /// Whether a stream's `result` line has come since.
    pub(crate) is_in_totals: bool,
    /// The bytes of the reply's content, without white space.
    pub(crate) size: usize,
    side_calls: Vec<RecordedCall>,
}

struct CurrentReply {
    message_id: String,
    request_id: String,
    /// A reply that is only a copy has no call.
    call: Option<usize>,
    /// Whether an earlier part of the file has given this reply's text to its call.
    is_repeat: bool,
}

impl Thread {
    pub(crate) fn new(name: &str) -> Thread {
        Thread {
            transcript: Transcript::new(name, Dialect::Anthropic),
            history: History::default(),
            replies: Vec::new(),
            call_by_id: HashMap::new(),
            current: None,
            compacted_at: None,
            clock: None,
            measures_replies: false,
        }
    }

    /// Adds a record. `whole` is there if its text is wanted, and `prompt` is what a reply to nothing is taken to answer.
    pub(crate) fn add(&mut self, record: &Record<'_>, whole: Option<&Value>, prompt: Option<&str>, notes: &mut Notes) {
        match record.reply() {
            Some(message) if !message.model.is(SYNTHETIC) => {
                return self.add_reply(record, message, whole, prompt, notes);
            }
            Some(message) if record.is_api_error_message.json() == "true" || record.error.text().is_some() => {
                self.add_failed_call(record, message)
            }
            _ if record.subtype.is("compact_boundary") => {
                self.compacted_at = record.time();
                notes.leave_out("calls that compacted a conversation, which have no record of their own", 1);
            }
            _ => {}
        }
        if let Some(whole) = whole {
            self.history.add_other(whole, &mut self.transcript, notes);
        }
    }

    fn add_reply(
        &mut self,
        record: &Record<'_>,
        message: &Message<'_>,
        whole: Option<&Value>,
        prompt: Option<&str>,
        notes: &mut Notes,
    ) {
        let written = BilledUsage::parse(message.usage.json());
        // Every real call has some input. A gateway that cannot count writes zeros, and so does a copy.
        let usage = written.filter(|usage| usage.input() + usage.output > 0);
        if !self.continues_reply(record, message, usage) {
            if let Some(whole) = whole {
                self.history.begin_reply(whole, prompt, &mut self.transcript);
            }
            let (id, time) = (record.call_id(message), record.time().or(self.clock));
            let known = id.as_ref().and_then(|id| self.call_by_id.get(id).copied());
            // A fork opens with the replies that the last compaction kept, and sets their usage to zero.
            let predates_compaction = time.is_some() && time <= self.compacted_at;
            let is_copy = written.is_some() && usage.is_none() && (predates_compaction || message.has_anthropic_id());
            let call = known.or((!is_copy).then_some(self.replies.len()));
            if call == Some(self.replies.len()) {
                let model = message.model.text().map(Cow::into_owned);
                self.transcript.begin_call(id, RecordedCall { model, time, ..RecordedCall::default() });
                self.register_call(record, ReplyState::default());
            } else {
                notes.leave_out("copies of earlier replies", 1);
            }
            let (message_id, request_id) = (message.id.json().to_owned(), record.request().to_owned());
            self.current = Some(CurrentReply { message_id, request_id, call, is_repeat: known.is_some() });
        }
        let Some(&CurrentReply { call, is_repeat, .. }) = self.current.as_ref() else { return };
        if let Some(call) = call {
            let (recorded, reply) = (&mut self.transcript.conversation.calls[call].recorded, &mut self.replies[call]);
            // Each line repeats the usage as it stood when the line was written.
            let progress = |usage: Option<BilledUsage>| usage.map(|usage| (usage.output, usage.input()));
            if progress(usage) >= progress(recorded.usage) {
                let cost = record.cost.json().parse().ok().filter(|cost: &f64| cost.is_finite() && *cost >= 0.0);
                (recorded.usage, recorded.stated_cost) = (usage, cost.or(recorded.stated_cost));
                reply.side_calls = message.side_calls();
            }
            reply.is_final |= message.stop_reason.text().is_some();
            if self.measures_replies {
                reply.size += message.content.json().bytes().filter(|byte| !byte.is_ascii_whitespace()).count();
            }
        }
        if let Some(whole) = whole {
            let is_newest_call = !is_repeat && call.is_some_and(|call| call + 1 == self.replies.len());
            let line = if is_newest_call { ReplyLine::OfNewestCall } else { ReplyLine::Copy };
            self.history.add_reply(whole, line, &mut self.transcript, notes);
        }
    }

    fn continues_reply(&self, record: &Record<'_>, message: &Message<'_>, usage: Option<BilledUsage>) -> bool {
        let Some(current) = &self.current else { return false };
        let input = |usage: Option<BilledUsage>| usage.map(|usage| usage.input()).filter(|&input| input > 0);
        let earlier = current.call.and_then(|call| self.transcript.conversation.calls[call].recorded.usage);
        // A mock may give every reply one id, but a new call has a longer prompt. A gateway, however, may correct its
        // count of the input as the reply ends.
        let has_ended = current.call.is_some_and(|call| self.replies[call].is_final);
        let has_other_prompt = (has_ended || current.message_id.len() < SHORTEST_RANDOM_ID)
            && input(earlier).zip(input(usage)).is_some_and(|(earlier, now)| earlier != now);
        let is_other_call = current.request_id != record.request() || has_other_prompt;
        message.id.text().is_some()
            && current.message_id == message.id.json()
            && (message.has_anthropic_id() || !is_other_call)
    }

    /// A refused request costs nothing and leaves nothing in the cache, so it is not replayed.
    fn add_failed_call(&mut self, record: &Record<'_>, message: &Message<'_>) {
        let id = record.call_id(message);
        if id.as_ref().is_some_and(|id| self.call_by_id.contains_key(id)) {
            return;
        }
        let calls = &mut self.transcript.conversation.calls;
        let (model, time) = (calls.last().and_then(|call| call.recorded.model.clone()), record.time().or(self.clock));
        let recorded = RecordedCall { model, time, usage: Some(BilledUsage::default()), stated_cost: None };
        calls.push(Call { id, recorded, ..Call::default() });
        self.register_call(record, ReplyState { is_final: true, ..ReplyState::default() });
    }

    fn register_call(&mut self, record: &Record<'_>, reply: ReplyState) {
        let conversation = &mut self.transcript.conversation;
        self.call_by_id.extend(conversation.calls.last().and_then(|call| Some((call.id.clone()?, self.replies.len()))));
        self.replies.push(reply);
        if conversation.project.is_none() {
            conversation.project = record.cwd.text().map(Cow::into_owned);
        }
    }

    /// Takes the usage of a stream's `message_delta` event, which may have only the output.
    pub(crate) fn end_reply(&mut self, usage: &Value) {
        let Some(call) = self.current.as_ref().and_then(|current| current.call) else { return };
        let Some(output) = BilledUsage::count(&usage["output_tokens"]) else { return };
        let recorded = &mut self.transcript.conversation.calls[call].recorded;
        let known = recorded.usage.filter(|known| known.input() > 0).or(BilledUsage::parse(&usage.to_string()));
        recorded.usage = known.map(|known| BilledUsage { output, ..known });
        self.replies[call].is_final = true;
    }

    /// Marks the calls that a stream's `result` line is the first to cover, and gives the tokens of their input.
    pub(crate) fn end_turn(&mut self) -> u64 {
        let newest_first = self.replies.iter_mut().zip(&self.transcript.conversation.calls).rev();
        let mut input = 0;
        for (reply, call) in newest_first.take_while(|(reply, _)| !reply.is_in_totals) {
            reply.is_in_totals = true;
            input += call.recorded.usage.map_or(0, |usage| usage.input());
        }
        input
    }

    pub(crate) fn has_unfinished_reply(&self) -> bool {
        let mut replies = self.replies.iter().zip(&self.transcript.conversation.calls);
        replies.any(|(reply, call)| !reply.is_final && call.recorded.usage.is_some())
    }

    /// Gives the conversation, and the state of each of its calls. The provider's side calls come last.
    pub(crate) fn finish(self, notes: &mut Notes) -> (Conversation, Vec<ReplyState>) {
        self.history.finish(notes);
        let (mut conversation, mut replies) = (self.transcript.finish(notes), self.replies);
        for index in 0..replies.len() {
            for (number, recorded) in (1..).zip(std::mem::take(&mut replies[index].side_calls)) {
                let (parent, is_in_totals) = (&conversation.calls[index], replies[index].is_in_totals);
                let id = parent.id.as_ref().map(|id| format!("{id}/{number}"));
                let recorded = RecordedCall { time: parent.recorded.time, ..recorded };
                conversation.calls.push(Call { id, recorded, ..Call::default() });
                replies.push(ReplyState { is_final: true, is_in_totals, ..ReplyState::default() });
            }
        }
        (conversation, replies)
    }
}
