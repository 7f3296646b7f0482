//! Reads the entries that format 1 of the run folder wrote in another way.
//!
//! Its other entries, and its bodies, are a part of today's format.

use pressgauge_protocol::Digest;
use serde::Deserialize;

use crate::{Arm, Cause, Entry, Episode, Incident, Outcome, OverheadRecord, Purpose, Step, explain_exchanges};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum EntryOfFormat1 {
    Trial(Box<Trial>),
    Bench(OverheadRecord),
}

/// An episode of one step.
#[derive(Deserialize)]
struct Trial {
    suite: String,
    case: String,
    arm: Option<Arm>,
    purpose: Purpose,
    outcome: Outcome,
    incidents: Vec<Incident>,
    markers: usize,
    can_fetch: bool,
    lead_in: Option<Step>,
    /// The step itself, and then any requests in which the client handed back what it had fetched.
    turns: Vec<Step>,
}

/// Gives `None` for a line that is none of those entries.
pub(crate) fn read_entry(line: &[u8], read_body: impl Fn(Digest) -> Option<Vec<u8>>) -> Option<Entry> {
    match serde_json::from_slice(line).ok()? {
        EntryOfFormat1::Bench(mut overhead) => {
            explain_exchanges(&mut overhead.conversation, read_body);
            Some(Entry::Overhead(overhead))
        }
        EntryOfFormat1::Trial(trial) => {
            let Trial { suite, case, arm, purpose, outcome, incidents, markers, can_fetch, lead_in, mut turns } =
                *trial;
            turns.iter_mut().skip(1).for_each(|turn| turn.cause = Cause::Fetch);
            let lead_in = lead_in.map(|step| Step { cause: Cause::LeadIn, ..step });
            let mut steps: Vec<Step> = lead_in.into_iter().chain(turns).collect();
            explain_exchanges(&mut steps, read_body);
            Some(Entry::Episode(Episode {
                ending: None,
                stray_exchanges: Vec::new(),
                is_unasked: false,
                was_refused_a_fetch: false,
                suite,
                case,
                arm,
                purpose,
                outcome,
                incidents,
                markers,
                can_fetch,
                steps,
            }))
        }
    }
}
