//! One call of a log, ready to be sent, and what a proxy's version of it keeps.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use foldhash::HashSet;
use pressgauge_backend::Retrieval;
use pressgauge_logs::{Call, Conversation};
use pressgauge_pricing::{PromptShape, SentCall};
use pressgauge_protocol::{AskedService, Block, Dialect, Part, Reply, Request, Tokenizer, UnshownFields};
use pressgauge_stub::Exchange;
use serde_json::Value;

use crate::needs::{Need, Needs};

/// The usage in a log says how these tokens relate to the provider's own.
pub(super) const TOKENIZER: Tokenizer = Tokenizer::O200kBase;
/// JSON that was only written anew, with other whitespace and escapes, keeps at least this share of its other characters.
const KEPT_SHARE_OF_JSON: f64 = 0.95;
/// The model must still see all of its latest few calls, and the short arguments of every call.
const RECENT_CALLS: usize = 3;
const MAX_SHORT_ARGUMENT_BYTES: usize = 200;

pub(crate) struct SentStep {
    pub(super) dialect: Dialect,
    pub(super) body: String,
    pub(super) request: Request,
    pub(super) shape: Arc<PromptShape>,
    pub(super) reply: Option<Reply>,
    pub(super) time: Option<i64>,
    needs: OnceLock<Needs>,
    settings: OnceLock<(Option<UnshownFields>, AskedService)>,
}

impl SentStep {
    /// Gives `None` for a call whose prompt is not in the log, or that is known to have used nothing.
    pub(crate) fn of(conversation: &Conversation, call: &Call) -> Result<Option<SentStep>> {
        let was_billed = call.recorded.usage.is_none_or(|usage| usage.input() > 0);
        let Some((dialect, body)) = conversation.request(call)?.filter(|_| was_billed) else { return Ok(None) };
        let request = dialect.read_request(body.as_bytes())?;
        let shape = PromptShape::of(&request, TOKENIZER).into();
        Ok(Some(SentStep {
            dialect,
            body,
            request,
            shape,
            reply: call.reply.clone(),
            time: call.recorded.time,
            needs: OnceLock::new(),
            settings: OnceLock::new(),
        }))
    }

    pub(crate) fn for_pricing(step: Option<&SentStep>, call: &Call) -> SentCall {
        let reply = step.and_then(|step| step.reply.as_ref()).filter(|_| call.recorded.usage.is_none());
        SentCall {
            recorded: call.recorded.clone(),
            prompt: step.map(|step| step.shape.clone()),
            reply_tokens: reply.map_or(0, |reply| TOKENIZER.count_reply(reply)),
        }
    }

    pub(super) fn needs(&self) -> &Needs {
        self.needs.get_or_init(|| self.reply.as_ref().map(|reply| Needs::of(&self.request, reply)).unwrap_or_default())
    }

    pub(super) fn missing_from(&self, arrived: &Request) -> Vec<&Need> {
        self.needs().missing_from(&self.request, arrived)
    }

    /// The reply that the stub gives, which is the recorded one.
    pub(super) fn scripted_reply(&self, retrieval: Option<&Retrieval>) -> Reply {
        let mut reply = self.reply.clone().unwrap_or_default();
        // A call to the proxy's tool in the log was made behind another run of the proxy, and cannot be redeemed in this one.
        reply.calls.retain(|call| retrieval.is_none_or(|retrieval| retrieval.tool != call.name));
        if reply.blocks().is_empty() { Reply::text("OK") } else { reply }
    }

    /// Whether the client got the reply that the stub gave.
    pub(super) fn is_answered_by(&self, received: &Reply, retrieval: Option<&Retrieval>) -> bool {
        self.scripted_reply(retrieval).is_passed_on_as(received)
    }

    /// Names the first change to anything but the text that can alter an answer or its price.
    pub(super) fn changed_setting(&self, arrived: &Exchange) -> Option<String> {
        let (unshown, service) = self
            .settings
            .get_or_init(|| (self.dialect.unshown(self.body.as_bytes()).ok(), AskedService::of(self.body.as_bytes())));
        let changes = unshown
            .as_ref()
            .zip(arrived.dialect?.unshown(&arrived.body).ok())
            .map(|(sent, arrived)| sent.changes_to(&arrived));
        let other_service = || {
            (*service != AskedService::of(&arrived.body))
                .then(|| "the tier or the region of service changed".to_owned())
        };
        changes.into_iter().flatten().next().or_else(other_service)
    }

    /// Says whether `arrived` has lost any of the instructions, and whether any of what the model itself said earlier.
    /// The instructions are the system prompt, the tools and all that a person typed.
    pub(super) fn has_lost_instructions_and_history(&self, arrived: &Request) -> [bool; 2] {
        let others = || arrived.blocks.iter().filter(|block| !matches!(block.part, Part::Result { .. }));
        let texts = HashSet::from_iter(others().map(|block| block.text.as_str()));
        let size = |block: &Block| block.text.bytes().filter(|byte| !byte.is_ascii_whitespace()).count() as f64;
        // What a later action takes from a long argument is among its needs, so a replay can judge the loss of an old one.
        let calls =
            self.request.blocks.iter().map(|block| &block.part).filter(|part| matches!(part, Part::Call { .. }));
        let old_calls = Vec::from_iter(calls.rev().skip(RECENT_CALLS));
        let is_kept = |block: &Block| match block.part {
            _ if texts.contains(block.text.as_str()) => true,
            Part::System | Part::User | Part::Assistant => texts.iter().any(|text| text.contains(block.text.trim())),
            Part::Definition { .. } | Part::Call { .. } => others().filter(|new| new.part == block.part).any(|new| {
                size(new) >= KEPT_SHARE_OF_JSON * size(block)
                    || (old_calls.contains(&&block.part) && keeps_short_arguments(block, new))
            }),
            Part::Result { .. } | Part::Attachment => true,
        };
        let mut has_lost = [false; 2];
        for (block, _) in self
            .request
            .blocks
            .iter()
            .zip(self.request.observation_flags())
            .filter(|(_, is_observation)| !is_observation)
        {
            let has_lost = &mut has_lost[usize::from(block.part.is_from_model())];
            *has_lost = *has_lost || !is_kept(block);
        }
        has_lost
    }
}

/// Whether a call still says what it did: it has all its fields, and only long texts have changed.
fn keeps_short_arguments(sent: &Block, arrived: &Block) -> bool {
    fn keeps(sent: &Value, arrived: &Value) -> bool {
        match (sent, arrived) {
            (Value::Object(fields), _) => fields.iter().all(|(name, value)| keeps(value, &arrived[name])),
            (Value::Array(items), _) => items.iter().enumerate().all(|(at, item)| keeps(item, &arrived[at])),
            (Value::String(text), Value::String(_)) if text.len() > MAX_SHORT_ARGUMENT_BYTES => true,
            _ => sent == arrived,
        }
    }
    let arguments = |call: &Block| serde_json::from_str::<Value>(&call.text).ok();
    arguments(sent).zip(arguments(arrived)).is_some_and(|(sent, arrived)| keeps(&sent, &arrived))
}
