//! Tells where one call ends and the next begins, and gives each its usage once.
//!
//! Versions of Codex write the parts of a call in different orders:
//! - the usage, and then each item of the reply with its result;
//! - the reply, the usage and the results;
//! - the reply, a `token_usage_record`, the results and the same usage again as a `token_count`.

use std::collections::HashSet;

use pressgauge_pricing::RecordedCall;
use pressgauge_protocol::{BilledUsage, Digest, ServiceTier};
use serde_json::Value;

use super::record::{Item, Payload};
use crate::transcript::Transcript;
use crate::{Call, Notes};

/// A shorter id than a UUID is made up, and may well be in another file too.
const UUID_LENGTH: usize = 36;

#[derive(Default)]
pub(super) struct CallTracker {
    /// The time of the record that is being read.
    pub(super) time: Option<i64>,
    /// Whether that record is a copy from the parent's file, in which its call counts.
    pub(super) is_copy: bool,
    pub(super) model: Option<String>,
    tier: ServiceTier,
    thread: Option<String>,
    first_ancestor: Option<String>,
    turn: Option<String>,
    newest: Option<NewestCall>,
    /// Whether a request is about to be sent, or has been sent and has had no reply yet.
    expects_reply: bool,
    /// Whether the totals go on from another file, so that the first of them may tell of no call in this one.
    inherits_totals: bool,
    /// The latest running total, or the latest usage where the log has no total.
    latest_total: Option<Counts>,
    latest_usage_record: Option<Counts>,
    turn_has_usage_records: bool,
    /// The places of the calls that are no more than a message, with no usage.
    bare_answers: HashSet<usize>,
}

struct NewestCall {
    latest_item: Option<Item>,
    usage: Option<Counts>,
    came_with_usage: bool,
    takes_items: bool,
    is_in_this_turn: bool,
}

/// Tokens as Codex counts them: the input includes the cache's part, and the output includes the reasoning.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Counts([u64; 5]);

impl CallTracker {
    pub(super) fn set_thread(&mut self, id: Option<&str>, inherits_totals: bool) {
        (self.thread, self.inherits_totals) = (id.map(str::to_owned), inherits_totals);
    }

    pub(super) fn is_thread(&self, id: Option<&str>) -> bool {
        self.thread.as_deref() == id
    }

    pub(super) fn set_first_ancestor(&mut self, id: Option<&str>) {
        self.first_ancestor = unique(id);
    }

    pub(super) fn begin_turn(&mut self, id: Option<&str>) {
        self.close_newest();
        (self.turn, self.turn_has_usage_records, self.expects_reply) = (unique(id), false, false);
    }

    /// Reads a `turn_context`, which comes before each turn, and in older versions before each request.
    pub(super) fn expect_request(&mut self, context: &Payload) {
        self.close_newest();
        self.turn = unique(context.turn_id.as_str()).or(self.turn.take());
        self.set_model(&context.model);
        self.tier = tier_of(&context.service_tier).unwrap_or(self.tier);
        self.expects_reply = !self.is_copy;
    }

    pub(super) fn apply_settings(&mut self, settings: &Value) {
        self.set_model(&settings["model"]);
        self.tier = tier_of(&settings["service_tier"]).unwrap_or_default();
    }

    pub(super) fn end_turn(&mut self, has_failed: bool, transcript: &mut Transcript) {
        if has_failed && self.expects_reply {
            self.begin(Some(BilledUsage::default()), transcript);
        } else if has_failed && self.newest.as_ref().is_some_and(|call| call.is_in_this_turn) {
            self.bare_answers.remove(&transcript.conversation.calls.len().saturating_sub(1));
        }
        self.expects_reply = false;
        self.close_newest();
    }

    pub(super) fn is_in_reply(&self) -> bool {
        self.newest.as_ref().is_some_and(|call| call.takes_items)
    }

    pub(super) fn add_output(&mut self, item: Item, transcript: &mut Transcript) {
        if self.is_copy {
            return;
        }
        if !self.is_in_reply() {
            self.bare_answers.insert(transcript.conversation.calls.len());
            self.begin(None, transcript);
        }
        if item != Item::Answer {
            self.bare_answers.remove(&(transcript.conversation.calls.len() - 1));
        }
        self.newest.iter_mut().for_each(|call| call.latest_item = Some(item));
    }

    pub(super) fn add_input(&mut self, item: Item) {
        let Some(call) = &mut self.newest else { return };
        // A tool that is already running can add a message while the reply goes on.
        let ends_reply =
            if item == Item::Result { !call.came_with_usage } else { call.latest_item != Some(Item::ToolCall) };
        call.takes_items &= !ends_reply;
    }

    /// Reads the `info` of a `token_count`. Codex repeats it with each report on the rate limits.
    pub(super) fn add_token_count(&mut self, info: &Value, transcript: &mut Transcript, notes: &mut Notes) {
        let (total, last) = (Counts::of(&info["total_token_usage"]), Counts::of(&info["last_token_usage"]));
        let Some(latest) = total.filter(|total| !total.is_zero()).or(last) else { return };
        let before = self.latest_total.replace(latest);
        let usage = last.unwrap_or_else(|| latest.since(before.unwrap_or_default()));
        let is_inherited = self.inherits_totals && before.is_none() && self.newest.is_none();
        let has_record = self.turn_has_usage_records || self.latest_usage_record == Some(usage);
        // After a compaction Codex reports the size of the context, with no input and no output.
        if before == Some(latest) || is_inherited || has_record || usage.is_zero() {
            return;
        }
        if self.is_copy {
            return notes.leave_out("calls that a fork repeats from its parent", 1);
        }
        // The count of a turn that was aborted while a tool ran can come as late as the next turn.
        let is_owed = |call: &NewestCall| call.is_in_this_turn || call.latest_item == Some(Item::ToolCall);
        let is_for_newest = self.newest.as_ref().is_some_and(|call| call.usage.is_none() && is_owed(call));
        let scope = self.turn.as_ref().or(self.first_ancestor.as_ref());
        let id = scope.map(|scope| format!("codex:{scope}:{}", Digest::of(format!("{latest:?}{usage:?}")).short()));
        if let Some(call) = self.add_usage(usage, is_for_newest, transcript) {
            call.id = id;
        }
    }

    pub(super) fn add_usage_record(&mut self, record: &Payload, transcript: &mut Transcript, notes: &mut Notes) {
        let Some(usage) = Counts::of(&record.usage) else { return notes.leave_out("records of an unknown shape", 1) };
        let newest_usage = self.newest.as_ref().filter(|call| call.is_in_this_turn).map(|call| call.usage);
        let was_counted = !self.turn_has_usage_records && newest_usage == Some(Some(usage));
        (self.latest_usage_record, self.turn_has_usage_records) = (Some(usage), true);
        if self.is_copy {
            return notes.leave_out("calls that a fork repeats from its parent", 1);
        }
        if !was_counted && let Some(call) = self.add_usage(usage, newest_usage == Some(None), transcript) {
            let recorded = &mut call.recorded;
            recorded.model = record.model.as_str().map(str::to_owned).or(recorded.model.take());
            recorded
                .usage
                .iter_mut()
                .for_each(|usage| usage.tier = tier_of(&record.service_tier).unwrap_or(usage.tier));
        }
        self.newest.iter_mut().for_each(|call| call.takes_items = false);
    }

    /// Adds the call that wrote a summary, where nothing else tells of it. Codex's own summaries are ordinary replies.
    pub(super) fn add_compaction(&mut self, is_by_provider: bool, transcript: &mut Transcript) {
        let is_unlogged = self.newest.as_ref().is_some_and(|call| !call.is_in_this_turn || call.latest_item.is_some());
        if is_by_provider && is_unlogged && !self.is_copy {
            self.begin(None, transcript);
        }
        self.close_newest();
    }

    /// Removes the messages that Codex wrote in the model's name, such as the findings of a review by another thread.
    pub(super) fn finish(self, calls: &mut Vec<Call>, notes: &mut Notes) {
        if calls.iter().any(|call| call.recorded.usage.is_some_and(|usage| usage.input() > 0)) {
            let mut places = 0..;
            calls.retain(|_| places.next().is_some_and(|place| !self.bare_answers.contains(&place)));
            notes.leave_out("messages that no call wrote", self.bare_answers.len());
        }
    }

    fn add_usage<'t>(
        &mut self,
        usage: Counts,
        is_for_newest: bool,
        transcript: &'t mut Transcript,
    ) -> Option<&'t mut Call> {
        if !is_for_newest {
            self.begin(None, transcript);
        }
        let newest = self.newest.as_mut()?;
        (newest.usage, newest.came_with_usage, newest.takes_items) = (Some(usage), !is_for_newest, !is_for_newest);
        self.bare_answers.remove(&(transcript.conversation.calls.len() - 1));
        let call = transcript.conversation.calls.last_mut()?;
        call.recorded.usage = Some(usage.billed(self.tier));
        Some(call)
    }

    fn begin(&mut self, usage: Option<BilledUsage>, transcript: &mut Transcript) {
        let (place, time) = (transcript.conversation.calls.len(), self.time);
        let id =
            unique(self.thread.as_deref()).zip(time).map(|(thread, time)| format!("codex:{thread}:{time}:{place}"));
        transcript.begin_call(id, RecordedCall { model: self.model.clone(), time, usage, stated_cost: None });
        self.expects_reply = false;
        self.newest = Some(NewestCall {
            latest_item: None,
            usage: usage.map(|_| Counts::default()),
            came_with_usage: false,
            takes_items: true,
            is_in_this_turn: true,
        });
    }

    fn close_newest(&mut self) {
        self.newest.iter_mut().for_each(|call| (call.takes_items, call.is_in_this_turn) = (false, false));
    }

    fn set_model(&mut self, name: &Value) {
        self.model = name.as_str().filter(|name| !name.is_empty()).map(str::to_owned).or(self.model.take());
    }
}

impl Counts {
    fn of(usage: &Value) -> Option<Counts> {
        let names = [
            "input_tokens",
            "cached_input_tokens",
            "cache_write_input_tokens",
            "output_tokens",
            "reasoning_output_tokens",
        ];
        usage.is_object().then(|| Counts(names.map(|name| BilledUsage::count(&usage[name]).unwrap_or(0))))
    }

    fn is_zero(self) -> bool {
        self == Counts::default()
    }

    /// Subtracts an earlier total. Older versions start their totals anew when a thread is resumed.
    fn since(self, before: Counts) -> Counts {
        let was_reset = self.0[0] < before.0[0];
        if was_reset { self } else { Counts(std::array::from_fn(|at| self.0[at].saturating_sub(before.0[at]))) }
    }

    fn billed(self, tier: ServiceTier) -> BilledUsage {
        let [input, cache_read, cache_write, output, reasoning] =
            self.0.map(|count| count.min(BilledUsage::MAX_TOKENS));
        let (fresh_input, reasoning) = (input.saturating_sub(cache_read + cache_write), reasoning.min(output));
        BilledUsage { fresh_input, cache_read, cache_write, output, reasoning, tier, ..BilledUsage::default() }
    }
}

fn unique(id: Option<&str>) -> Option<String> {
    id.filter(|id| id.len() >= UUID_LENGTH).map(str::to_owned)
}

/// What Codex calls fast is OpenAI's priority processing.
fn tier_of(name: &Value) -> Option<ServiceTier> {
    name.as_str().map(|name| if name == "fast" { ServiceTier::Priority } else { name.parse().unwrap_or_default() })
}
