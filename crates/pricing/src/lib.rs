//! What a provider charges for a conversation, with and without a proxy. This is the one place where a prompt is priced.
//!
//! Start at [`Invoice`], which gives the baseline: the recorded usage at each model's prices. A [`ProxyLedger`] runs one model
//! of the provider's cache over the prompts as they were sent and as they arrived, and adds the difference to that.
//!
//! Invariants:
//! - It does no I/O.
//! - A proxy that changes nothing costs exactly the baseline.
//! - Every cost says what it rests on, so that no model is silently priced as another.

mod behind_proxy;
mod by_kind;
mod cache;
mod calibration;
mod conditions;
mod episode;
mod fit;
mod grounds;
mod invoice;
mod ledger;
mod model_names;
mod overrides;
mod price_list;
mod recorded_call;
mod shape;
mod tariff;

pub use behind_proxy::{RequestCost, RunningBill};
pub use by_kind::{ByKind, Charge};
pub use episode::EpisodeCost;
pub use fit::{CacheFit, ReadsAndWrites};
pub use grounds::Grounds;
pub use invoice::{Baseline, BaselineCall, Invoice, SentCall, input_cost_in_a_row};
pub use ledger::{ArrivedCall, ArrivedStep, ProxyCharge, ProxyLedger, Reason};
pub use overrides::PriceOverrides;
pub use price_list::{Basis, CallPrices, PriceList, Prices};
pub use recorded_call::RecordedCall;
pub use shape::PromptShape;
pub use tariff::{CacheRule, TOKENS_PER_PRICE, Tariff};
