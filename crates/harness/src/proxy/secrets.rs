//! Credentials that a spec hands to its proxy, which the proxy may then print.

use std::path::Path;

use pressgauge_protocol::is_secret_name;
use pressgauge_stub::Exchange;

use crate::ArmPlan;

/// A shorter value is a switch, such as `NO_AUTH=1`, and would match all over a text.
const MIN_LENGTH: usize = 6;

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

    pub(super) fn scrub_file(&self, path: &Path) -> std::io::Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let mut bytes = std::fs::read(path)?;
        self.scrub_bytes(&mut bytes);
        std::fs::write(path, bytes)
    }
}
