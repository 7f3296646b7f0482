//! Reads what reached the stub because of one step.

use pressgauge_pricing::{ArrivedCall, PromptShape, Reason};
use pressgauge_protocol::{Request, broken_rule};
use pressgauge_record::{Outcome, ServedBy};
use pressgauge_stub::Exchange;

use super::step::{SentStep, TOKENIZER};

/// A request that reached the stub.
pub(super) struct Arrival {
    /// It is `None` if the request is the one that was sent.
    pub(super) changed: Option<Request>,
    /// The first change to anything but the text, in words.
    pub(super) changed_setting: Option<String>,
    pub(super) call: ArrivedCall,
}

impl Arrival {
    pub(super) fn new(step: &SentStep, changed: Option<Request>, reason: Reason, reply_tokens: u64) -> Arrival {
        let prompt =
            changed.as_ref().map_or_else(|| step.shape.clone(), |request| PromptShape::of(request, TOKENIZER).into());
        Arrival { changed, changed_setting: None, call: ArrivedCall { prompt, reason, reply_tokens } }
    }
}

/// The error says in words why a provider would have refused one of the exchanges.
pub(super) fn inspect(step: &SentStep, exchanges: &[Exchange]) -> Result<Vec<Arrival>, String> {
    let read = |exchange: &Exchange| {
        let dialect = exchange.dialect.unwrap_or(step.dialect);
        if let Some(rule) = broken_rule((step.dialect, step.body.as_bytes()), (dialect, &exchange.body)) {
            return Err(Outcome::InvalidRequest(rule.to_owned()).to_string());
        }
        let changed = (exchange.body != step.body).then(|| dialect.read_request(&exchange.body));
        changed.transpose().map_err(|error| format!("what it sent upstream cannot be read: {error}"))
    };
    let requests = exchanges.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    let follows_fetch =
        std::iter::once(false).chain(exchanges.iter().map(|exchange| exchange.served == ServedBy::Fetch));
    let reasons = Reason::of_each(
        &step.request,
        &Vec::from_iter(requests.iter().map(|changed| changed.as_ref().unwrap_or(&step.request)).zip(follows_fetch)),
    );
    // The reply to a lone call is the step's own, which the baseline has paid for.
    let reply_tokens = |exchange: &Exchange| {
        let dialect = exchange.dialect.filter(|_| exchanges.len() > 1);
        dialect
            .and_then(|dialect| dialect.read_reply(&exchange.reply).ok())
            .map_or(0, |reply| TOKENIZER.count_reply(&reply))
    };
    let arrivals = requests.into_iter().zip(reasons).zip(exchanges);
    let arrival = |((changed, reason), exchange): ((Option<Request>, Reason), &Exchange)| {
        let is_changed_step = changed.is_some() && reason == Reason::Step;
        let changed_setting = is_changed_step.then(|| step.changed_setting(exchange)).flatten();
        Arrival { changed_setting, ..Arrival::new(step, changed, reason, reply_tokens(exchange)) }
    };
    Ok(arrivals.map(arrival).collect())
}
