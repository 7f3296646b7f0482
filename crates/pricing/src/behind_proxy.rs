//! What a conversation that runs behind a proxy costs, and what it would have cost without one.
//!
//! This is the bill the other way round. The usage is that of the prompts as the proxy forwarded them, and the same model of
//! the cache gives the difference to the prompts as the client sent them.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::cache::{PromptCache, SizedPrompt};
use crate::calibration::Calibration;
use crate::conditions::{CacheSigns, Conditions};
use crate::invoice::sized;
use crate::{Basis, ByKind, PriceList, PromptShape, RecordedCall};

const MAX_CONVERSATIONS: usize = 64;
/// The latest few calls are enough to relate our tokens to the provider's.
const MAX_SIZES: usize = 100;

/// Prices each request as it comes, and follows the cache of the latest conversations.
#[derive(Default)]
pub struct RunningBill {
    /// The most recently used comes first.
    conversations: VecDeque<FollowedConversation>,
}

/// The dollars of one request of a client's.
#[derive(Debug, Clone, Copy)]
pub struct RequestCost {
    pub paid: f64,
    pub without_proxy: f64,
    pub basis: Basis,
}

#[derive(Default)]
struct FollowedConversation {
    /// The model, and the hash of the prompt up to the end of its first message.
    name: (Option<String>, u64),
    cache_with_proxy: PromptCache,
    cache_without_proxy: PromptCache,
    /// The size of each forwarded prompt, in our tokens and in the provider's.
    sizes: Vec<[f64; 2]>,
    signs: CacheSigns,
    /// The latest prompt as it was sent and as it was forwarded, with the conditions without the proxy.
    latest: Option<([Arc<PromptShape>; 2], Conditions)>,
}

impl RunningBill {
    /// `rounds` has what the provider said of the forwarded prompt, and then of each further round that fetched something.
    /// It gives `None` unless each has a usage.
    pub fn add(
        &mut self,
        list: &PriceList,
        sent: Arc<PromptShape>,
        forwarded: Arc<PromptShape>,
        rounds: &[RecordedCall],
    ) -> Option<RequestCost> {
        let usages: Vec<ByKind> = rounds
            .iter()
            .map(|round| round.usage.filter(|usage| usage.input() > 0).map(ByKind::from))
            .collect::<Option<_>>()?;
        let (call, recorded, output) = (rounds.first()?, *usages.first()?, usages.last()?.output);
        let paid = rounds
            .iter()
            .zip(&usages)
            .map(|(round, usage)| list.prices_of(round, *usage).charge(*usage).dollars.total())
            .sum();

        let conversation = self.conversation((call.model.clone(), sent.start_of_conversation()));
        let is_first = conversation.sizes.is_empty();
        conversation.sizes.drain(..conversation.sizes.len().saturating_sub(MAX_SIZES));
        conversation.sizes.push([forwarded.tokens() as f64, recorded.input()]);
        conversation.signs.has_marks |= sent.has_marks();
        conversation.signs.was_used |= recorded.cache_read + recorded.written() > 0.0;
        let (with, ratio) = sized(forwarded, Some(recorded.input()), Calibration::of(&conversation.sizes));
        let size = with.size + ratio * (sent.tokens() as f64 - with.shape.tokens() as f64);
        let without = SizedPrompt { shape: sent, size, ..with };

        let prices = list.prices_of(call, recorded);
        let usual = Conditions::usual(&prices.tariff, conversation.signs, call.time);
        let conditions = usual.learn(&conversation.cache_with_proxy, &with, recorded, is_first);
        // After the proxy has changed the history, the usage says next to nothing of a cache that would have held.
        let goes_on =
            |earlier: &PromptShape, later: &PromptShape| u64::from(earlier.shared_tokens(later)) == earlier.tokens();
        let conditions_without = match &conversation.latest {
            Some(([sent, forwarded], earlier)) if goes_on(sent, &without.shape) && !goes_on(forwarded, &with.shape) => {
                usual.as_reliable_as(*earlier)
            }
            _ => conditions,
        };
        conversation.latest = Some(([without.shape.clone(), with.shape.clone()], conditions_without));
        let cost = |input: ByKind| prices.charge(ByKind { output, ..input }).dollars.total();
        let modelled_with = cost(conditions.serve(&mut conversation.cache_with_proxy, &with, &with));
        let modelled_without = cost(conditions_without.serve(&mut conversation.cache_without_proxy, &without, &with));
        Some(RequestCost {
            paid,
            without_proxy: cost(recorded) + (modelled_without - modelled_with),
            basis: prices.basis,
        })
    }

    fn conversation(&mut self, name: (Option<String>, u64)) -> &mut FollowedConversation {
        let place = self.conversations.iter().position(|conversation| conversation.name == name);
        let known = place.and_then(|place| self.conversations.remove(place));
        self.conversations.truncate(MAX_CONVERSATIONS - 1);
        self.conversations
            .push_front(known.unwrap_or(FollowedConversation { name, ..FollowedConversation::default() }));
        &mut self.conversations[0]
    }
}
