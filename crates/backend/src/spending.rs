//! The money that a run has spent at a provider, and the cap that stops it.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use pressgauge_pricing::{PriceList, RecordedCall};
use pressgauge_protocol::{BilledUsage, Reply, Request, Tokenizer};
use pressgauge_support::{PRIVATE_FILE, dollars};

/// Few texts have fewer bytes to a token, so a prompt is seldom larger than this makes it.
const BYTES_PER_TOKEN: u64 = 3;
/// A request that sets no limit is taken to allow a reply of this many tokens.
const DEFAULT_REPLY_LIMIT: u64 = 16_384;
const PAUSE: Duration = Duration::from_millis(50);

pub struct Spending {
    cap: f64,
    prices: PriceList,
    account: Mutex<Account>,
}

#[derive(Default)]
struct Account {
    /// This includes the most that each call under way can cost.
    spent: f64,
    calls_under_way: usize,
    dearest_call: f64,
    /// Each change of `spent` is a line of this file, so that the cap also covers what an interrupted run has spent.
    file: Option<File>,
    stop: Option<SpendingStop>,
}

/// Says why no further call is made.
#[derive(Debug, Clone, thiserror::Error)]
pub enum SpendingStop {
    #[error("the next call could cost {} and take the run past its cap of {}", dollars(*.call), dollars(*.cap))]
    Cap { cap: f64, call: f64 },
    #[error(
        "no price is listed for the model `{0}`, so --max-spend could not hold; give its `input` and `output` under [prices]"
    )]
    UnknownModel(String),
    #[error("cannot note down what a call has cost: {0}; make room, then resume with the same --out")]
    CannotWrite(String),
}

/// The most that one call can cost. It stays spent unless the call is known to have cost less.
pub(crate) struct SetAside<'a> {
    spending: &'a Spending,
    request: &'a Request,
    prompt_tokens: u64,
    reply_limit: u64,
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
        for line in pressgauge_support::read_text(path)?.lines().filter(|line| !line.trim_start_matches('-').is_empty())
        {
            account.spent += line.parse::<f64>().with_context(cannot)?;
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

    /// Fails, now and from now on, if the call could pass the cap. It first waits for the calls under way, which may cost less
    /// than was set aside for them.
    pub(crate) async fn set_aside<'a>(&'a self, request: &'a Request, body_bytes: usize) -> Result<SetAside<'a>> {
        let (model, prompt_tokens) = (&request.settings.model, body_bytes as u64 / BYTES_PER_TOKEN);
        let reply_limit = request.settings.max_tokens.unwrap_or(DEFAULT_REPLY_LIMIT);
        loop {
            if let Some(amount) = self.take(model, self.prices.cost_without_cache(model, prompt_tokens, reply_limit))? {
                return Ok(SetAside { spending: self, request, prompt_tokens, reply_limit, amount });
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    fn take(&self, model: &str, most: f64) -> Result<Option<f64>> {
        let mut account = self.account();
        // A provider may also charge for what no request shows, such as a search.
        let amount = most.max(account.dearest_call);
        let fits = account.spent + amount <= self.cap;
        if !self.prices.knows(model) {
            account.stop.get_or_insert(SpendingStop::UnknownModel(model.to_owned()));
        } else if !fits && account.calls_under_way == 0 {
            account.stop.get_or_insert(SpendingStop::Cap { cap: self.cap, call: amount });
        }
        if let Some(stop) = &account.stop {
            bail!("was not asked, since {stop}");
        }
        if fits {
            account.calls_under_way += 1;
            account.add(amount);
        }
        Ok(fits.then_some(amount))
    }

    fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Account {
    fn add(&mut self, dollars: f64) {
        self.spent += dollars;
        // The line break comes first, so that a line which a crash has cut short cannot run into the next.
        if let Some(Err(error)) = self.file.as_mut().map(|file| file.write_all(format!("\n{dollars}").as_bytes())) {
            self.stop = Some(SpendingStop::CannotWrite(error.to_string()));
        }
    }
}

impl SetAside<'_> {
    /// Charges the usage that a reply states, and estimates what it does not state. A reply that is not `whole` may have
    /// stated its usage before most of its output.
    pub(crate) fn charge(self, body: &[u8], whole: Option<&Reply>) {
        let prices = &self.spending.prices;
        let call = RecordedCall::of_exchange(&self.request.settings.model, Some(body), prices);
        let output = match whole {
            Some(reply) => Tokenizer::default().count_reply(reply),
            None => (body.len() as u64 / BYTES_PER_TOKEN).min(self.reply_limit),
        };
        let usage = match call.usage {
            Some(usage) if whole.is_some() => usage,
            Some(usage) => BilledUsage { output: usage.output.max(output), ..usage },
            None => BilledUsage { fresh_input: self.prompt_tokens, output, ..BilledUsage::default() },
        };
        let cost = prices.prices_of(&call, usage.into()).charge(usage.into()).dollars.total();
        let mut account = self.spending.account();
        account.dearest_call = account.dearest_call.max(cost);
        account.add(cost - self.amount);
    }

    /// Gives the money back, for a call that the provider has not worked on.
    pub(crate) fn refund(self) {
        self.spending.account().add(-self.amount);
    }
}

impl Drop for SetAside<'_> {
    fn drop(&mut self) {
        self.spending.account().calls_under_way -= 1;
    }
}
