//! Which compressor to try, if any.

use pressgauge_record::Arm;
use pressgauge_report::Judgement;
use pressgauge_support::{dollars, floored_percent, percent, quantity, with_commas};
use serde::Serialize;

use crate::row::Row;

#[derive(Debug, Serialize)]
pub(crate) struct Advice {
    pub(crate) worth_trying: Option<Arm>,
    pub(crate) sentence: String,
}

impl Advice {
    pub(crate) fn of(rows: &[Row], is_sample: bool) -> Advice {
        if is_sample && rows.iter().all(|row| row.change_interval.is_none()) {
            return Advice::none("A sample of one conversation says nothing of the others; give a larger --sample.");
        }
        let mut judged = Vec::from_iter(rows.iter().filter_map(|row| Some((row, row.judgement.as_ref()?))));
        let rank = |judgement: &Judgement| match judgement {
            Judgement::WorthTrying => 0,
            Judgement::CannotTell(_) => 1,
            Judgement::NotWorthIt(_) => 2,
        };
        judged.sort_by(|one, other| rank(one.1).cmp(&rank(other.1)).then(one.0.change.total_cmp(&other.0.change)));
        let Some((row, judgement)) = judged.first() else {
            return Advice::none("No compressor was tried; name one with --proxy.");
        };
        let (arm, scope) = (&row.arm, if is_sample { "a sample of these logs" } else { "these logs" });
        Advice::none(match judgement {
            Judgement::WorthTrying => return Advice::to_try(row, is_sample),
            Judgement::CannotTell(reason) => {
                format!("It is unclear from {scope} whether {arm} is worth it: it {reason}.")
            }
            Judgement::NotWorthIt(reason) if judged.len() == 1 => {
                format!("{arm} is not worth it for {scope}: it {reason}.")
            }
            Judgement::NotWorthIt(_) if row.change >= 0.0 && row.steps.failed == 0 => {
                format!("None of these compressors is worth it for {scope}: none saves anything.")
            }
            Judgement::NotWorthIt(reason) => {
                format!("None of these compressors is worth it for {scope}: the cheapest, {arm}, {reason}.")
            }
        })
    }

    fn to_try(row: &Row, is_sample: bool) -> Advice {
        let (saving, share) = (dollars(row.cost.baseline - row.cost.proxy), percent(-row.change));
        let [intact, all] = [row.steps_judged - row.steps.broken, row.steps_judged].map(with_commas);
        let scope = match row.change_interval {
            None => "in this one conversation ",
            Some(_) if is_sample => "going by a sample, ",
            Some(_) => "",
        };
        let sentence = format!(
            "Try {}: {scope}it would have saved {saving} ({share}), with {intact} of {all} steps intact.",
            row.arm
        );
        Advice { worth_trying: Some(row.arm.clone()), sentence }
    }

    pub(crate) fn none(sentence: impl Into<String>) -> Advice {
        Advice { worth_trying: None, sentence: sentence.into() }
    }
}

pub(crate) fn judge(row: &Row) -> Judgement {
    let but = |reason: &str| format!("saves {}, but {reason}", percent(-row.change));
    match (row.steps_intact, row.objections.first()) {
        (_, Some(failure)) if row.steps.failed > 0 => Judgement::NotWorthIt(failure.clone()),
        _ if -row.change < Judgement::MIN_SAVING => Judgement::NotWorthIt(match percent(row.change.abs()) {
            size if size == percent(0.0) => "saves nothing".to_owned(),
            size if row.change > 0.0 => format!("raises the bill by {size}"),
            size => format!("saves only {size}"),
        }),
        (Some(intact), _) if intact < Judgement::MIN_STEPS_INTACT => {
            Judgement::NotWorthIt(but(&format!("leaves only {} of the steps intact", floored_percent(intact))))
        }
        // A broken step costs at least one more, in which the agent looks again.
        _ if row.extra_steps_to_cancel.is_some_and(|steps| steps <= row.steps.broken as f64) => Judgement::NotWorthIt(
            but(&format!("breaks {}, and repeating those would cost as much", quantity(row.steps.broken, "step"))),
        ),
        (_, Some(objection)) => Judgement::CannotTell(but(objection)),
        (None, _) => Judgement::CannotTell(but(
            "no recorded action took anything from an observation, so nothing shows what it breaks",
        )),
        _ if row.change_interval.is_some_and(|interval| interval.high >= 0.0) => {
            Judgement::CannotTell(but("the conversations differ too much to be sure of any saving"))
        }
        _ if row.change_range.is_some_and(|range| -range.high < Judgement::MIN_SAVING) => {
            Judgement::CannotTell(but("that may be far less of a bill that includes the system prompt and the tools"))
        }
        _ => Judgement::WorthTrying,
    }
}
