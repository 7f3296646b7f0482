//! The figures of a row, in a form that cannot hold an accuracy without a compression.

use pressgauge_stats::{Interval, Paired};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use crate::Tokens;

/// What was measured of one suite on one arm.
///
/// A pair is *tested* if the proxy exercised or failed its case. Only those say anything about the proxy.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Figures {
    /// No request reached the stub, and no model was asked.
    Nothing {
        tokens_before: u64,
    },
    /// There are token counts, but no pair of answers.
    Compression(Tokens),
    Accuracy {
        tokens: Tokens,
        all: Accuracy,
        tested: Option<Accuracy>,
    },
    /// There is no answer key, so the answers are compared with the baseline's.
    Agreement {
        tokens: Tokens,
        all: Agreement,
        tested: Option<Agreement>,
    },
}

/// An accuracy, with the compression of exactly the same cases.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Accuracy {
    pub compression: f64,
    /// The compression once all exchanges are counted.
    pub compression_net: f64,
    pub paired: Paired,
}

/// How often an arm gives the baseline's answer.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Agreement {
    /// In this pairing, `arm` is that share, and `baseline` is the same share under a harmless change.
    pub beside_harmless: Accuracy,
    /// The interval of the arm's share alone.
    pub interval: Interval,
}

/// One figure without the proxy and with it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sides<T> {
    pub baseline: T,
    pub proxy: T,
}

impl<T: std::ops::AddAssign> Sides<T> {
    pub(crate) fn add(&mut self, [baseline, proxy]: [T; 2]) {
        self.baseline += baseline;
        self.proxy += proxy;
    }
}

impl Figures {
    pub fn tokens(&self) -> Option<Tokens> {
        match *self {
            Figures::Nothing { .. } => None,
            Figures::Compression(tokens) | Figures::Accuracy { tokens, .. } | Figures::Agreement { tokens, .. } => {
                Some(tokens)
            }
        }
    }

    /// What the verdict rests on, be it accuracy or agreement: over all pairs, and over the tested ones.
    pub fn compared(&self) -> Option<(Accuracy, Option<Accuracy>)> {
        match *self {
            Figures::Accuracy { all, tested, .. } => Some((all, tested)),
            Figures::Agreement { all, tested, .. } => {
                Some((all.beside_harmless, tested.map(|tested| tested.beside_harmless)))
            }
            _ => None,
        }
    }

    /// Gives the pairs that the verdict rests on. On live tasks those are all pairs, because the agent's own steps decide which
    /// episodes are exercised, so that those are no fair sample. Elsewhere they are the tested pairs, if there are any.
    fn pairs_of_verdict(&self) -> Option<Accuracy> {
        let (all, tested) = self.compared()?;
        let is_live = self.tokens()?.of_baseline.is_some();
        if is_live { Some(all) } else { tested }
    }

    /// Gives the pairs that the verdict rests on or, where there are none, all pairs.
    pub fn deciding_pairs(&self) -> Option<Accuracy> {
        self.pairs_of_verdict().or(self.compared().map(|(all, _)| all))
    }

    /// What is really saved: over all exchanges of the verdict's pairs or, if there are none, of all cases.
    pub fn saving(&self) -> Option<f64> {
        let of_pairs = self.pairs_of_verdict().map(|pairs| pairs.compression_net);
        of_pairs.or(self.tokens().map(|tokens| tokens.net_compression()))
    }

    /// Whether the net saving can differ from the compression, through further exchanges or further steps.
    pub fn has_further_exchanges(&self) -> bool {
        self.tokens().is_some_and(|tokens| tokens.net > tokens.after || tokens.of_baseline.is_some())
    }

    /// The agreement over the tested pairs or, if there are none, over all.
    pub fn agreement(&self) -> Option<Agreement> {
        if let Figures::Agreement { all, tested, .. } = *self { tested.or(Some(all)) } else { None }
    }

    pub fn accuracy_of_all(&self) -> Option<Accuracy> {
        if let Figures::Accuracy { all, .. } = *self { Some(all) } else { None }
    }

    pub fn accuracy_of_tested(&self) -> Option<Accuracy> {
        if let Figures::Accuracy { tested, .. } = *self { tested } else { None }
    }
}

/// Writes the fields that a row of `summary.json` has for them.
impl Serialize for Figures {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let tokens = self.tokens();
        let before = if let Figures::Nothing { tokens_before } = *self {
            Some(tokens_before)
        } else {
            tokens.map(|tokens| tokens.before)
        };
        let compared = self.compared();
        let mut fields = json!({
            "tokens_before": before,
            "tokens_after": tokens.map(|tokens| tokens.after),
            "tokens_net": tokens.map(|tokens| tokens.net),
            "compression": tokens.map(|tokens| tokens.compression()),
            "compression_net": tokens.map(|tokens| tokens.net_compression()),
            "compression_of_minified": tokens.and_then(|tokens| tokens.compression_of_minified()),
            "whitespace_saved": tokens.map(|tokens| tokens.whitespace_saved),
            "compression_of_pairs": compared.map(|(all, _)| all.compression),
        });
        if let Some(of_baseline) = tokens.and_then(|tokens| tokens.of_baseline) {
            fields["tokens_baseline"] = of_baseline.into();
        }
        let tested = compared.and_then(|(_, tested)| tested);
        let mut tested = json!({
            "compression": tested.map(|tested| tested.compression),
            "compression_net": tested.map(|tested| tested.compression_net),
        });
        let agreements =
            if let Figures::Agreement { all, tested, .. } = *self { [Some(all), tested] } else { [None; 2] };
        add_pairs(&mut fields, self.accuracy_of_all(), agreements[0]);
        add_pairs(&mut tested, self.accuracy_of_tested(), agreements[1]);
        fields["tested"] = tested;
        fields.serialize(serializer)
    }
}

fn add_pairs(fields: &mut Value, accuracy: Option<Accuracy>, agreement: Option<Agreement>) {
    let (paired, agreed) =
        (accuracy.map(|accuracy| accuracy.paired), agreement.map(|agreement| agreement.beside_harmless.paired));
    fields["pairs"] = paired.or(agreed).map_or(0, |paired| paired.pairs).into();
    fields["clusters"] = paired.or(agreed).map_or(0, |paired| paired.clusters).into();
    fields["accuracy_baseline"] = paired.map(|paired| paired.baseline).into();
    fields["accuracy"] = paired.map(|paired| paired.arm).into();
    fields["delta"] = paired.map(|paired| paired.delta).into();
    fields["delta_low"] = paired.map(|paired| paired.interval.low).into();
    fields["delta_high"] = paired.map(|paired| paired.interval.high).into();
    fields["agreement"] = agreed.map(|agreed| agreed.arm).into();
    fields["agreement_low"] = agreement.map(|agreement| agreement.interval.low).into();
    fields["agreement_high"] = agreement.map(|agreement| agreement.interval.high).into();
    fields["agreement_harmless"] = agreed.map(|agreed| agreed.baseline).into();
}
