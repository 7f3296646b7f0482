//! Credentials that a proxy or an agent is given, and may then print or send.

use std::path::Path;

use pressgauge_protocol::{is_secret_name, without_credentials};
use pressgauge_stub::Exchange;
use pressgauge_tasks::CommandTask;

use crate::ArmPlan;
use crate::agent::AgentRequest;

/// A shorter value is a switch, such as `NO_AUTH=1`, and would match all over a text.
const MIN_LENGTH: usize = 6;
/// A shorter value may well be a word of a prompt.
const MIN_LENGTH_IN_A_PROMPT: usize = 12;

pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    /// The values of the variables and flags whose names suggest a credential.
    pub(super) fn of(arm: &ArmPlan) -> Secrets {
        let variables = arm.spec.env.iter().chain(&arm.level.env).map(|(name, value)| (name.as_str(), value.as_str()));
        let words: Vec<&str> = arm.spec.program().iter().chain(&arm.level.args).map(String::as_str).collect();
        let flags = words
            .windows(2)
            .filter(|pair| pair[0].starts_with('-') && !pair[1].starts_with('-'))
            .map(|pair| (pair[0], pair[1]));
        let named = variables.chain(flags).chain(words.iter().filter_map(|word| word.split_once('=')));
        let secret = named.filter(|(name, value)| is_secret_name(name) && value.len() >= MIN_LENGTH);
        Secrets(secret.map(|(_, value)| value.to_owned()).collect())
    }

    /// The values of the variables that an agent inherits or is given, if their names suggest a credential.
    pub(crate) fn of_agent(task: &CommandTask) -> Secrets {
        let inherited =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let is_secret = |(name, value): &(String, String)| {
            // A variable such as SSH_AUTH_SOCK holds a path.
            is_secret_name(name) && value.len() >= MIN_LENGTH_IN_A_PROMPT && !value.starts_with('/')
        };
        Secrets(inherited.chain(task.env.clone()).filter(is_secret).map(|(_, value)| value).collect())
    }

    /// Adds the keys of a request, which an agent may have from a file of its own. The name of its model is no secret, whatever
    /// variable it came from.
    pub(crate) fn learn_from(&mut self, request: &AgentRequest) {
        self.0.retain(|known| *known != request.model);
        for key in request.own_keys.values().filter_map(|value| value.to_str().ok()?.rsplit(' ').next()) {
            if key.len() >= MIN_LENGTH_IN_A_PROMPT && self.0.iter().all(|known| known != key) {
                self.0.push(key.to_owned());
            }
        }
    }

    /// What the model itself said is its answer, and no leak, even if a spec has it under a secret name.
    pub(crate) fn not_said_in(&self, exchanges: &[Exchange]) -> Secrets {
        let is_said = |secret: &str| exchanges.iter().any(|seen| String::from_utf8_lossy(&seen.reply).contains(secret));
        Secrets(self.0.iter().filter(|secret| !is_said(secret)).cloned().collect())
    }

    pub(crate) fn scrub(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[redacted]"))
    }

    pub(crate) fn scrub_bytes(&self, bytes: &mut Vec<u8>) {
        let text = String::from_utf8_lossy(bytes);
        if self.0.iter().any(|secret| text.contains(secret)) {
            *bytes = self.scrub(&text).into_bytes();
        }
    }

    pub(crate) fn scrub_exchange(&self, exchange: &mut Exchange) {
        let (mut body, mut reply) = (without_credentials(&exchange.body).into_owned(), exchange.reply.to_vec());
        [&mut body, &mut reply].into_iter().for_each(|bytes| self.scrub_bytes(bytes));
        (exchange.body, exchange.reply) = (body.into(), reply.into());
    }

    pub(super) fn scrub_file(&self, path: &Path) -> std::io::Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let mut bytes = std::fs::read(path)?;
        self.scrub_bytes(&mut bytes);
        std::fs::write(path, bytes)
    }
}
