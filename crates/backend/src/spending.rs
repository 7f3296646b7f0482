//! The money that a run has spent at a provider, and the cap that stops it.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, bail};
use pressgauge_pricing::{PriceList, RecordedCall};
use pressgauge_protocol::Request;
use pressgauge_support::{PRIVATE_FILE, dollars};

/// Few texts have fewer bytes to a token, so a prompt is seldom larger than this makes it.
const BYTES_PER_TOKEN: u64 = 3;
/// Agents allow replies of 100,000 tokens and get far shorter ones. To set that much aside would stop every small run.
const LONGEST_EXPECTED_REPLY: u64 = 4096;

pub struct Spending {
    cap: f64,
    prices: PriceList,
    account: Mutex<Account>,
}

#[derive(Default)]
struct Account {
    spent: f64,
    /// What the calls under way are expected to cost.
    set_aside: f64,
    dearest_call: f64,
    /// The file has a line for each call, so that the cap also covers what an interrupted run has spent.
    file: Option<File>,
    stop: Option<SpendingStop>,
}

/// Says why no further call is made.
#[derive(Debug, Clone, thiserror::Error)]
pub enum SpendingStop {
    #[error("the next call could take the run past its cap of {}", dollars(*.0))]
    Cap(f64),
    #[error(
        "no price is listed for the model `{0}`, so --max-spend could not hold; give its `input` and `output` under [prices]"
    )]
    UnknownModel(String),
    #[error("cannot note down what a call has cost: {0}; make room, then resume with the same --out")]
    CannotWrite(String),
}

/// The money for one call. Whatever was not charged is free again when this is dropped.
pub(crate) struct SetAside<'a> {
    spending: &'a Spending,
    request: &'a Request,
    prompt_tokens: u64,
    amount: f64,
}

impl Spending {
    pub fn new(cap: f64, prices: PriceList) -> Spending {
        Spending { cap, prices, account: Mutex::default() }
    }

    /// Takes up the file in which a run notes its spending.
    pub fn keep_in(&self, path: &Path) -> Result<()> {
        let cannot = || format!("cannot use {}; restore it, or name another folder with --out", path.display());
        let file = File::options().create(true).append(true).mode(PRIVATE_FILE).open(path).with_context(cannot)?;
        let mut account = self.account();
        for line in pressgauge_support::read_text(path)?.lines().filter(|line| !line.is_empty()) {
            account.add(line.parse().with_context(cannot)?);
        }
        account.file = Some(file);
        Ok(())
    }

    pub fn spent(&self) -> f64 {
        self.account().spent
    }

    pub fn stop(&self) -> Option<SpendingStop> {
        self.account().stop.clone()
    }

    /// Fails, now and from now on, if the call could pass the cap.
    pub(crate) fn set_aside<'a>(&'a self, request: &'a Request, body_bytes: usize) -> Result<SetAside<'a>> {
        let (model, prompt_tokens) = (&request.settings.model, body_bytes as u64 / BYTES_PER_TOKEN);
        let reply_tokens = request.settings.max_tokens.unwrap_or(u64::MAX).min(LONGEST_EXPECTED_REPLY);
        let mut account = self.account();
        let amount = self.prices.cost_without_cache(model, prompt_tokens, reply_tokens).max(account.dearest_call);
        if !self.prices.knows(model) {
            account.stop.get_or_insert(SpendingStop::UnknownModel(model.clone()));
        } else if account.spent + account.set_aside + amount > self.cap {
            account.stop.get_or_insert(SpendingStop::Cap(self.cap));
        }
        if let Some(stop) = &account.stop {
            bail!("was not asked, since {stop}");
        }
        account.set_aside += amount;
        Ok(SetAside { spending: self, request, prompt_tokens, amount })
    }

    fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Account {
    fn add(&mut self, cost: f64) {
        self.spent += cost;
        self.dearest_call = self.dearest_call.max(cost);
    }
}

impl SetAside<'_> {
    /// Charges what the reply states or, if it states no usage, an estimate. A reply that broke off is charged too.
    pub(crate) fn charge(self, reply: &[u8]) {
        let (prices, model) = (&self.spending.prices, &self.request.settings.model);
        let call = RecordedCall::of_exchange(model, Some(reply), prices);
        let reply_tokens = (reply.len() as u64 / BYTES_PER_TOKEN).min(LONGEST_EXPECTED_REPLY);
        let cost = match call.usage {
            Some(usage) => prices.prices_of(&call, usage.into()).charge(usage.into()).dollars.total(),
            None => prices.cost_without_cache(model, self.prompt_tokens, reply_tokens),
        };
        let mut account = self.spending.account();
        account.add(cost);
        // The line break comes first, so that a line which a crash has cut short cannot run into the next.
        if let Some(Err(error)) = account.file.as_mut().map(|file| file.write_all(format!("\n{cost}").as_bytes())) {
            account.stop = Some(SpendingStop::CannotWrite(error.to_string()));
        }
    }
}

impl Drop for SetAside<'_> {
    fn drop(&mut self) {
        self.spending.account().set_aside -= self.amount;
    }
}
